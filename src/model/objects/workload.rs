//! Deployments, StatefulSets and DaemonSets: the pods that they want, and their templates.

use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::meta::{StatusCondition, condition};
use super::{Metadata, PodSpec, StringMap};

macro_rules! workload_kinds {
    ($($kind:ident),*) => {$(
        #[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
        #[serde(transparent)]
        pub struct $kind(Workload);

        impl Deref for $kind {
            type Target = Workload;

            fn deref(&self) -> &Workload {
                &self.0
            }
        }

        impl DerefMut for $kind {
            fn deref_mut(&mut self) -> &mut Workload {
                &mut self.0
            }
        }
    )*};
}

workload_kinds!(Deployment, StatefulSet, DaemonSet);

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Workload {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: WorkloadSpec,
    /// Absent from a manifest.
    pub status: Option<WorkloadStatus>,
}

impl Workload {
    /// Drops what only an ingress controller's Deployment is read for.
    pub(super) fn trim(&mut self) {
        self.metadata = Metadata::named(self.metadata.key.clone());
        self.spec.template.spec.forget_commands_except(None);
    }

    pub fn pod_labels(&self) -> &StringMap {
        &self.spec.template.metadata.labels
    }

    pub fn wanted_pods(&self) -> u32 {
        self.spec.replicas.or_else(|| self.status.as_ref()?.desired_number_scheduled).unwrap_or(1)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct WorkloadSpec {
    pub replicas: Option<u32>,
    pub template: PodTemplate,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct PodTemplate {
    metadata: TemplateMetadata,
    pub spec: PodSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
struct TemplateMetadata {
    labels: StringMap,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkloadStatus {
    pub observed_generation: Option<i64>,
    pub replicas: Option<u32>,
    pub ready_replicas: Option<u32>,
    desired_number_scheduled: Option<u32>,
    /// Why pods cannot be created, such as a quota that is used up.
    #[serde(rename = "conditions", deserialize_with = "replica_failure", serialize_with = "as_conditions")]
    pub replica_failure: Option<Box<str>>,
}

fn replica_failure<'de, D: Deserializer<'de>>(conditions: D) -> Result<Option<Box<str>>, D::Error> {
    let conditions = Option::<Vec<StatusCondition>>::deserialize(conditions)?.unwrap_or_default();
    let failure = condition(&conditions, "ReplicaFailure").filter(|failure| failure.status == "True");
    Ok(failure.map(|failure| failure.message.clone()))
}

fn as_conditions<S: Serializer>(failure: &Option<Box<str>>, to: S) -> Result<S::Ok, S::Error> {
    let condition = |message| serde_json::json!({"type": "ReplicaFailure", "status": "True", "message": message});
    to.collect_seq(failure.iter().map(condition))
}
