//! Nodes, with the fields that matter for load balancer targets.

use serde::{Deserialize, Serialize};

use super::Metadata;
use super::meta::{StatusCondition, condition};
use crate::model::{Kind, ObjectKey, ObjectRef};

/// The label of a Fargate node, which runs one pod and is no EC2 instance.
pub const FARGATE_LABEL: (&str, &str) = ("eks.amazonaws.com/compute-type", "fargate");

/// The labels that exclude a node from load balancers, whatever their value.
const EXCLUDING_LABELS: [&str; 3] = [
    "node.kubernetes.io/exclude-from-external-load-balancers",
    "alpha.service-controller.kubernetes.io/exclude-balancer",
    "node-role.kubernetes.io/master",
];

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Node {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: NodeSpec,
    #[serde(default)]
    pub status: NodeStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct NodeSpec {
    #[serde(rename = "providerID")]
    pub provider_id: String,
    pub taints: Vec<Taint>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Taint {
    pub key: String,
}

impl Node {
    /// The subject that all Nodes share, so that a result can depend on all of them at once.
    pub fn all() -> ObjectRef {
        ObjectRef::new(Kind::Node, ObjectKey::global(""))
    }

    pub fn is_fargate(&self) -> bool {
        self.metadata.label(FARGATE_LABEL.0) == Some(FARGATE_LABEL.1)
    }

    /// The label that keeps the node off load balancers, if it has one.
    pub fn excluding_label(&self) -> Option<&'static str> {
        EXCLUDING_LABELS.into_iter().find(|label| self.metadata.label(label).is_some())
    }

    /// The node's EC2 instance id, if the node can be a target.
    pub fn target_id(&self) -> Option<&str> {
        let excluded = self.excluding_label().is_some()
            || self
                .spec
                .taints
                .iter()
                .any(|taint| matches!(&*taint.key, "ToBeDeletedByClusterAutoscaler" | "karpenter.sh/disrupted"));
        self.spec.provider_id.rsplit('/').next().filter(|id| id.starts_with("i-") && !excluded && self.may_serve())
    }

    /// Whether the node is Ready or Unknown. After a lost heartbeat, the load balancer's health check decides.
    pub fn may_serve(&self) -> bool {
        !matches!(self.readiness(), None | Some("False"))
    }

    pub fn has_lost_heartbeat(&self) -> bool {
        self.readiness() == Some("Unknown")
    }

    fn readiness(&self) -> Option<&str> {
        condition(&self.status.conditions, "Ready").map(|ready| ready.status.as_str())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct NodeStatus {
    pub(super) conditions: Vec<StatusCondition>,
}
