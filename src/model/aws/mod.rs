//! AWS resources, as they were last read.

mod balancer;
mod certificate;
mod error;
mod list;
mod network;
mod stack;
mod store;
pub mod tags;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::balancer::{
    AlbContents, AuthKind, BalancerState, LiveAction, LiveHealthCheck, LiveListener, LiveRule, LoadBalancer,
    TargetGroup, TargetHealth, TargetState,
};
pub use self::certificate::{Certificate, CertificateStatus, discover_certificate};
pub use self::error::{AwsError, AwsErrorKind};
pub use self::list::AwsList;
pub use self::network::{InboundRule, NetworkFilter, NetworkName, SecurityGroup, Subnet};
pub use self::stack::{Stack, StackEvent, StackStatus, rollback_obstacle, root_cause};
pub use self::store::{AwsKey, AwsReadUnit, AwsStore};
use super::Quotas;

/// An update from AWS. A list is always complete, and replaces the previous list.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum AwsObservation {
    /// Polling of AWS has started. Until then, every AWS resource is unchecked.
    Opened(AwsScope),
    /// The account's ALB quotas.
    Quotas(Quotas),
    /// Every load balancer of the region, whoever made it.
    LoadBalancers(Vec<LoadBalancer>),
    /// A load balancer's listeners and target groups. `None` if it was deleted while they were being read.
    Contents { load_balancer: String, contents: Option<AlbContents>, at: Timestamp },
    /// The health of one target group's targets.
    Health { target_group: String, targets: Vec<TargetHealth> },
    /// The certificates that ACM lists, in every status and of every key type.
    Certificates(Vec<Certificate>),
    /// A certificate fetched by ARN, since ACM's list omits some. `None` if it does not exist.
    Certificate { arn: String, found: Option<Certificate> },
    /// Every stack of the region that is not deleted.
    Stacks(Vec<Stack>),
    /// The events of a stack's latest operation, newest first.
    StackEvents { stack: String, events: Vec<StackEvent> },
    /// Whether a subnet has this id or Name tag.
    Subnet { name: String, exists: bool },
    /// The security groups with this id or Name tag.
    SecurityGroups { name: String, found: Vec<SecurityGroup> },
    /// A read failed. Cached data stays, but ages. The next successful read of the same part clears the failure.
    Failed { part: AwsReadCategory, error: AwsError },
}

impl AwsObservation {
    /// The part of AWS that this observation read successfully.
    fn part(&self) -> Option<AwsReadCategory> {
        match self {
            Self::Opened(_) | Self::Failed { .. } => None,
            Self::Quotas(_) => Some(AwsReadCategory::Quotas),
            Self::LoadBalancers(_) => Some(AwsReadCategory::LoadBalancers),
            Self::Contents { .. } => Some(AwsReadCategory::Contents),
            Self::Health { .. } => Some(AwsReadCategory::Health),
            Self::Certificates(_) | Self::Certificate { .. } => Some(AwsReadCategory::Certificates),
            Self::Stacks(_) => Some(AwsReadCategory::Stacks),
            Self::StackEvents { .. } => Some(AwsReadCategory::StackEvents),
            Self::Subnet { .. } | Self::SecurityGroups { .. } => Some(AwsReadCategory::Network),
        }
    }
}

/// The region, profile and cluster name with which AWS is read.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AwsScope {
    /// `None` where none is configured or detected, in which case nothing can be read.
    pub region: Option<String>,
    pub profile: Option<String>,
    /// `--cluster-name`, which overrides detection.
    pub cluster_name: Option<String>,
}

/// A category of AWS reads that can fail independently of the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, strum::VariantArray)]
#[serde(rename_all = "camelCase")]
pub enum AwsReadCategory {
    LoadBalancers,
    Contents,
    Health,
    Quotas,
    Certificates,
    Stacks,
    StackEvents,
    Network,
}
