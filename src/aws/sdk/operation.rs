//! The calls that albscope makes, and so the IAM actions that it needs.

use std::collections::BTreeSet;

use strum::VariantArray;

#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
pub(super) enum Operation {
    DescribeAccountLimits,
    DescribeLoadBalancers,
    DescribeTags,
    DescribeListeners,
    DescribeListenerCertificates,
    DescribeRules,
    DescribeTargetGroups,
    DescribeTargetHealth,
    ListCertificates,
    DescribeCertificate,
    DescribeStacks,
    DescribeStackEvents,
}

impl Operation {
    pub fn action(self) -> &'static str {
        match self {
            Self::DescribeAccountLimits => "elasticloadbalancing:DescribeAccountLimits",
            Self::DescribeLoadBalancers => "elasticloadbalancing:DescribeLoadBalancers",
            Self::DescribeTags => "elasticloadbalancing:DescribeTags",
            Self::DescribeListeners => "elasticloadbalancing:DescribeListeners",
            Self::DescribeListenerCertificates => "elasticloadbalancing:DescribeListenerCertificates",
            Self::DescribeRules => "elasticloadbalancing:DescribeRules",
            Self::DescribeTargetGroups => "elasticloadbalancing:DescribeTargetGroups",
            Self::DescribeTargetHealth => "elasticloadbalancing:DescribeTargetHealth",
            Self::ListCertificates => "acm:ListCertificates",
            Self::DescribeCertificate => "acm:DescribeCertificate",
            Self::DescribeStacks => "cloudformation:DescribeStacks",
            Self::DescribeStackEvents => "cloudformation:DescribeStackEvents",
        }
    }

    /// A second action that IAM demands for the call. DescribeStacks has one when it names no stack.
    pub fn implied_action(self) -> Option<&'static str> {
        (self == Self::DescribeStacks).then_some("cloudformation:ListStacks")
    }
}

/// All that a policy must allow.
pub fn iam_actions() -> BTreeSet<&'static str> {
    Operation::VARIANTS.iter().flat_map(|call| [Some(call.action()), call.implied_action()]).flatten().collect()
}
