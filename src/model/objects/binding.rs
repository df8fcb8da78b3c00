//! LBC's link between a target group and a Service.

use serde::{Deserialize, Serialize};

use super::{ApiInfo, Metadata, PortRef};
use crate::model::{GroupId, ObjectKey, Owner};

/// EKS Auto Mode's bindings, which are read as further objects of the same kind.
pub const AUTO_MODE_BINDINGS: ApiInfo =
    ApiInfo { api_version: "eks.amazonaws.com/v1", plural: "targetgroupbindings", namespaced: true };

/// The labels that name the group of a binding: one with a name, or the Ingress of one without.
const STACK_LABELS: [&str; 2] = ["ingress.k8s.aws/stack", "ingress.k8s.aws/stack-name"];
/// The same for Auto Mode, by analogy with its tags. A binding without them is still reported, for the whole cluster.
const AUTO_MODE_LABELS: [&str; 2] = ["ingress.eks.amazonaws.com/stack", "ingress.eks.amazonaws.com/stack-name"];
/// The labels with the name and the namespace of a binding's Gateway.
const GATEWAY_LABELS: [&str; 2] = ["gateway.k8s.aws.alb/stack-name", "gateway.k8s.aws.alb/stack-namespace"];

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct TargetGroupBinding {
    pub metadata: Metadata,
    pub spec: BindingSpec,
}

impl TargetGroupBinding {
    pub fn service(&self) -> ObjectKey {
        self.metadata.key.sibling(&self.spec.service_ref.name)
    }

    /// The label that names the binding's group.
    pub fn stack(&self) -> Option<(&'static str, &str)> {
        STACK_LABELS
            .into_iter()
            .chain(AUTO_MODE_LABELS)
            .chain([GATEWAY_LABELS[0]])
            .find_map(|key| Some((key, self.metadata.label(key)?)))
    }

    pub fn stack_of(group: &GroupId) -> (&'static str, &str) {
        let [named, implicit] = if group.owner == Owner::AutoMode { AUTO_MODE_LABELS } else { STACK_LABELS };
        let label = if group.is_gateway() { GATEWAY_LABELS[0] } else { implicit };
        group.name.split_once('/').map_or((named, &group.name), |(_, name)| (label, name))
    }

    /// Whether the binding is not for a Gateway of another namespace than the group's.
    pub fn fits_namespace_of(&self, group: &GroupId) -> bool {
        self.metadata.label(GATEWAY_LABELS[1]).is_none_or(|namespace| group.name.split('/').next() == Some(namespace))
    }

    /// Whether a person wrote the binding. LBC labels those that it makes for Ingresses, Services and Gateways.
    pub fn is_standalone(&self) -> bool {
        self.stack().is_none()
            && !self.metadata.labels.keys().any(|key| key.contains(".k8s.aws") && key.contains("/stack"))
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BindingSpec {
    pub service_ref: ServiceReference,
    #[serde(default, rename = "targetGroupARN")]
    pub target_group_arn: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct ServiceReference {
    pub name: String,
    pub port: PortRef,
}
