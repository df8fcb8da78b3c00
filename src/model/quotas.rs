//! The AWS quotas of one ALB.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Quotas {
    /// Certificates attached to listeners, not counting default certificates.
    pub certificates: usize,
    /// Listener rules, not counting default rules.
    pub rules: usize,
    pub target_groups: usize,
    /// Targets across all of the ALB's target groups. A node that is in two counts twice.
    pub targets: usize,
}

impl Quotas {
    /// AWS's default quotas, before any increase.
    pub const DEFAULT: Self = Self { certificates: 25, rules: 100, target_groups: 100, targets: 1000 };
    pub const NLB_DEFAULT: Self = Self { targets: 3000, ..Self::DEFAULT };
}
