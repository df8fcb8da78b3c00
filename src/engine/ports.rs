//! The three things that the engine acts through, and how an effect is carried out on them.

use super::{ClusterFault, Effect, Failure, Outcome, inquiry};
use crate::aws::AwsBuilder;
use crate::model::aws::AwsErrorKind;
use crate::model::{ObjectKey, OidcClient};
use crate::plan::{AwsWrite, ClusterWrite, Write};

pub trait ClusterWriter: Send + Sync {
    fn write(&self, write: &ClusterWrite) -> impl Future<Output = Result<(), ClusterFault>> + Send;

    /// Reads `clientID` (or `clientId`) and `clientSecret`, each without white space around it.
    fn oidc_client(&self, secret: &ObjectKey) -> impl Future<Output = Result<OidcClient, ClusterFault>> + Send;
}

pub trait Dns: Send + Sync {
    /// Whether `host`, which may be a wildcard, is seen to lead to the load balancer at `address`.
    fn points_at(&self, host: &str, address: &str) -> impl Future<Output = bool> + Send;
}

#[derive(Clone)]
pub struct Ports<A, C, D> {
    pub aws: A,
    pub cluster: C,
    pub dns: D,
}

impl<A: AwsBuilder, C: ClusterWriter, D: Dns> Ports<A, C, D> {
    pub async fn perform(&self, effect: Effect) -> Outcome {
        match effect {
            Effect::Survey(inquiry) => inquiry::answer(&inquiry, &self.aws, &self.dns).await,
            Effect::Health { target_group } => {
                Outcome::Health { result: self.aws.target_health(&target_group).await, target_group }
            }
            Effect::Write { author, write: Write::Aws(write) } => {
                Outcome::Written { author, result: self.write_aws(&write).await }
            }
            Effect::Write { author, write: Write::Cluster(write) } => {
                Outcome::Written { author, result: self.cluster.write(&write).await.map_err(Failure::Cluster) }
            }
        }
    }

    async fn write_aws(&self, write: &AwsWrite) -> Result<(), Failure> {
        let client = match write.secret() {
            Some(secret) => Some(self.cluster.oidc_client(secret).await.map_err(Failure::Secret)?),
            None => None,
        };
        match self.aws.write(write, client.as_ref()).await {
            Ok(()) => Ok(()),
            Err(error) if error.kind == AwsErrorKind::NotFound && write.is_removal() => Ok(()),
            Err(mut error) => {
                // AWS quotes the values that it refuses.
                for value in client.iter().flat_map(|client| [&client.secret, &client.id]).filter(|it| !it.is_empty()) {
                    error.message = error.message.replace(value, "[redacted]");
                }
                Err(error.into())
            }
        }
    }
}
