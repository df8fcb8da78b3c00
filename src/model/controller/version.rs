//! LBC's releases, and how their behaviour differs. The table of annotations has each annotation's first release.

use std::fmt;
use std::str::FromStr;

use crate::model::objects::ParamsSpec;

/// A release of LBC: major, minor and patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LbcVersion(pub u32, pub u32, pub u32);

impl LbcVersion {
    pub const OLDEST: Self = Self(2, 4, 0);
    pub const NEWEST: Self = Self(3, 5, 0);
    /// The last release before [`LbcChange::StrictMaps`].
    pub const LAST_LENIENT: Self = Self(2, 14, 0);

    /// Whether the release's minor version is one of those that are modelled.
    pub fn is_modelled(self) -> bool {
        (Self::OLDEST..=Self::NEWEST).contains(&Self(self.0, self.1, 0))
    }

    pub fn has(self, change: LbcChange) -> bool {
        self >= change.since()
    }
}

/// A change in LBC's behaviour. Each comment says what holds from its release on, and then what held before.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LbcChange {
    /// Old certificates go before new ones come. A swap needed a spare slot.
    RemovesCertificatesFirst,
    /// A rule's paths sort Exact, longest Prefix, the rest. They stayed as written.
    SortsPaths,
    /// `group.order` is from -1000 and may repeat. It was from 1, and unique.
    FreeGroupOrder,
    /// A claimed member with an invalid class fails its group. It left, and lost its rules.
    InvalidClassFailsGroup,
    /// The default IngressClass counts, and two are an error. Neither was read.
    DefaultClass,
    /// All certificates that match a host are attached. Several were an error.
    SeveralCertificatesPerHost,
    /// The leader holds a Lease. It held only a ConfigMap.
    Lease,
    /// The webhook checks the conditions annotations.
    WebhookChecksConditions,
    /// The webhook accepts a rule without `http`. It crashed on one.
    WebhookAcceptsBareRule,
    /// Discovery sees every key type. It saw RSA 1024 and 2048.
    AllKeyTypes,
    /// With an empty `--ingress-class`, other controllers' classes are left alone. 2.5 took them.
    LeavesOtherClasses,
    /// The webhook resolves the class first: it denies a missing one, and skips another controller's. It judged every
    /// Ingress, and the class only when that changed.
    WebhookResolvesClass,
    /// `dualstack-without-public-ipv4` is an address type.
    DualstackWithoutPublicIpv4,
    /// No `mutual-authentication` means no opinion. It meant off, on port 443.
    MutualTlsOptional,
    /// `none` detaches a web ACL, and no annotation leaves it. No annotation detached it.
    WebAclNone,
    /// IngressClassParams settle a conflict of attributes. It failed the group.
    ParamsSettleAttributes,
    /// New rules are made before old ones go, which needs spare quota.
    CreatesRulesFirst,
    /// `advertiseTrustStoreCaNames` is read.
    AdvertisesCaNames,
    /// A default certificate that is named twice also enters the SNI list.
    ListsRepeatedDefaultCertificate,
    /// Warnings and successes each have an allowance of Events. They shared one.
    SeparateEventAllowances,
    /// An action can name a target group by `targetGroupName`.
    TargetGroupNames,
    /// At the rule quota, deletions and creations alternate.
    AlternatesRules,
    /// In `key=value` lists a backslash escapes, and an empty item is an error. Empty items were dropped.
    StrictMaps,
    /// Conditions take `regexValues`.
    RegexConditions,
    /// Regex paths count when rules behind a redirect are dropped. They counted as no path.
    PrunesByRegex,
    /// An early attempt replaces the pending timer. The timer stayed, and the earlier time won.
    ReplacesTimer,
    /// A capacity that is no number is an error. It was 0.
    StrictCapacity,
    /// The default certificate enters the SNI list, and so takes a slot.
    ListsDefaultCertificate,
    /// Gateways behave as they are modelled, and need LBC's CRDs at v1. Their rules and checks changed in most releases.
    ModelledGateways,
    /// A named targetPort goes into the name of a route's target group. It counted as port 1.
    HashesTargetPortName,
}

impl LbcChange {
    pub const fn since(self) -> LbcVersion {
        match self {
            Self::RemovesCertificatesFirst => LbcVersion(2, 4, 1),
            Self::SortsPaths | Self::FreeGroupOrder | Self::InvalidClassFailsGroup => LbcVersion(2, 4, 3),
            Self::DefaultClass | Self::SeveralCertificatesPerHost => LbcVersion(2, 5, 0),
            Self::Lease | Self::WebhookChecksConditions => LbcVersion(2, 5, 0),
            Self::WebhookAcceptsBareRule => LbcVersion(2, 5, 1),
            Self::AllKeyTypes | Self::LeavesOtherClasses | Self::WebhookResolvesClass => LbcVersion(2, 6, 0),
            Self::DualstackWithoutPublicIpv4 => LbcVersion(2, 8, 0),
            Self::MutualTlsOptional => LbcVersion(2, 8, 1),
            Self::WebAclNone => LbcVersion(2, 8, 2),
            Self::ParamsSettleAttributes => LbcVersion(2, 10, 1),
            Self::CreatesRulesFirst | Self::AdvertisesCaNames => LbcVersion(2, 12, 0),
            Self::ListsRepeatedDefaultCertificate | Self::SeparateEventAllowances => LbcVersion(2, 13, 0),
            Self::TargetGroupNames => LbcVersion(2, 14, 0),
            Self::AlternatesRules | Self::StrictMaps | Self::RegexConditions => LbcVersion(2, 14, 1),
            Self::PrunesByRegex => LbcVersion(3, 1, 0),
            Self::ReplacesTimer => LbcVersion(3, 2, 0),
            Self::StrictCapacity => LbcVersion(3, 4, 0),
            Self::ListsDefaultCertificate => LbcVersion(3, 4, 1),
            Self::ModelledGateways => LbcVersion(3, 5, 0),
            Self::HashesTargetPortName => LbcVersion(3, 5, 1),
        }
    }
}

/// A field of IngressClassParams that not every controller reads.
pub struct ParamsField {
    pub path: &'static str,
    pub since: LbcVersion,
    pub is_in_auto_mode: bool,
    /// Whether the field restricts who can reach the ALB.
    pub is_protection: bool,
    /// Clears the field, and returns whether it was set.
    pub take: fn(&mut ParamsSpec) -> bool,
}

macro_rules! params_fields {
    ($($field:ident: $path:literal, $since:expr, auto_mode = $auto:literal, protection = $protection:literal;)*) => {
        &[$(ParamsField {
            path: concat!("spec.", $path),
            since: LbcVersion($since.0, $since.1, $since.2),
            is_in_auto_mode: $auto,
            is_protection: $protection,
            take: |spec| std::mem::take(&mut spec.$field) != ParamsSpec::default().$field,
        }),*]
    };
}

pub const PARAMS_FIELDS: &[ParamsField] = params_fields! {
    subnets: "subnets", (2, 5, 0), auto_mode = true, protection = false;
    ssl_policy: "sslPolicy", (2, 5, 0), auto_mode = true, protection = true;
    inbound_cidrs: "inboundCIDRs", (2, 5, 0), auto_mode = true, protection = true;
    certificate_arn: "certificateArn", (2, 8, 0), auto_mode = true, protection = false;
    listeners: "listeners", (2, 10, 1), auto_mode = true, protection = false;
    minimum_load_balancer_capacity: "minimumLoadBalancerCapacity", (2, 11, 0), auto_mode = true, protection = false;
    ipam_configuration: "ipamConfiguration", (2, 12, 0), auto_mode = true, protection = false;
    target_type: "targetType", (2, 13, 0), auto_mode = true, protection = false;
    legacy_prefix_lists: "PrefixListsIDs", (2, 13, 0), auto_mode = false, protection = true;
    prefix_lists: "prefixListsIDs", (2, 14, 0), auto_mode = true, protection = true;
    load_balancer_name: "loadBalancerName", (2, 14, 0), auto_mode = true, protection = false;
    ssl_redirect_port: "sslRedirectPort", (2, 14, 0), auto_mode = false, protection = false;
    wafv2_acl_arn: "wafv2AclArn", (2, 14, 0), auto_mode = false, protection = true;
    wafv2_acl_name: "wafv2AclName", (2, 14, 0), auto_mode = false, protection = true;
};

/// The annotations that EKS Auto Mode does not support.
pub const NOT_IN_AUTO_MODE: [&str; 6] =
    ["group.name", "waf-acl-id", "web-acl-id", "dry-run-plan", "create-acm-cert", "acm-pca-arn"];

impl FromStr for LbcVersion {
    type Err = &'static str;

    /// Parses `v2.13.3`, `2.13` and tags with a suffix, such as `v2.7.1-eksbuild.1`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let release = text.strip_prefix('v').unwrap_or(text).split(['-', '+', '_']).next().unwrap_or_default();
        match release.split('.').map(str::parse).collect::<Result<Vec<_>, _>>().as_deref() {
            Ok(&[major, minor]) => Ok(Self(major, minor, 0)),
            Ok(&[major, minor, patch]) => Ok(Self(major, minor, patch)),
            _ => Err("expected a release of LBC, such as 2.13.3"),
        }
    }
}

impl fmt::Display for LbcVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}.{}.{}", self.0, self.1, self.2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_gives_its_patch_release() {
        let parsed = |text: &str| text.parse::<LbcVersion>().ok().map(|version| version.to_string());
        assert_eq!(["v2.7.1-eksbuild.1", "2.7.1", "v2.7.1-linux_arm64"].map(|tag| parsed(tag).unwrap()), ["v2.7.1"; 3]);
        assert_eq!(["latest", "2", "v2.x", "", "1.2.3.4"].map(parsed), [const { None }; 5]);
        let modelled = [(2, 3, 1), (2, 4, 0), (3, 5, 7), (3, 6, 0)].map(|(a, b, c)| LbcVersion(a, b, c).is_modelled());
        assert_eq!(modelled, [false, true, true, false]);
    }
}
