//! Object metadata and label selectors.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::StringMap;
use super::managed_fields::{FieldManager, WireManager};
use crate::model::{ALB_PREFIX, ObjectKey, steps};

/// kubectl's copy of the whole object. It is dropped: it would double the size and, for a Secret, hold the values.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(from = "WireMetadata", into = "WireMetadata")]
pub struct Metadata {
    pub key: ObjectKey,
    pub uid: Option<String>,
    pub resource_version: Option<String>,
    /// The count of changes to the spec, which Gateway API's conditions refer to. 0 for other kinds and for manifests.
    pub generation: u32,
    pub created: Option<Timestamp>,
    pub deleted: Option<Timestamp>,
    pub labels: StringMap,
    pub annotations: StringMap,
    pub finalizers: Vec<String>,
    pub managers: Box<[FieldManager]>,
    /// The annotations that the last `kubectl apply` did not declare, and the next would keep. `None` without one.
    pub undeclared: Option<Box<[String]>>,
    /// Whether the object is a local manifest overlaid on the cluster, which no controller has seen.
    pub is_proposed: bool,
}

impl Metadata {
    pub fn named(key: ObjectKey) -> Self {
        Self { key, ..WireMetadata::default().into() }
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    /// Looks up an ALB annotation by its name without the prefix. Most objects have a few annotations and get dozens
    /// of lookups, so comparing lengths first is faster than building the full key.
    pub fn alb_annotation(&self, name: &str) -> Option<&str> {
        if self.annotations.len() > 32 {
            return self.annotation(&format!("{ALB_PREFIX}{name}"));
        }
        let is_it =
            |key: &str| key.len() == ALB_PREFIX.len() + name.len() && key.strip_prefix(ALB_PREFIX) == Some(name);
        let found = self.annotations.iter().inspect(|_| steps::step()).find(|(key, _)| is_it(key));
        found.map(|(_, value)| value.as_str())
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    pub fn has_labels(&self, wanted: &StringMap) -> bool {
        wanted.iter().all(|(key, value)| self.label(key) == Some(value))
    }

    /// Whether the object is as an API server holds it, and no manifest.
    pub fn is_stored(&self) -> bool {
        self.created.is_some() && !self.is_proposed
    }

    pub fn is_terminating(&self) -> bool {
        self.deleted.is_some()
    }
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase", expecting = "object metadata")]
struct WireMetadata {
    name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    namespace: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    uid: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    generation: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    creation_timestamp: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deletion_timestamp: Option<Timestamp>,
    #[serde(skip_serializing_if = "StringMap::is_empty")]
    labels: StringMap,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    annotations: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    finalizers: Vec<String>,
    #[serde(skip_serializing)]
    managed_fields: Vec<WireManager>,
}

impl From<WireMetadata> for Metadata {
    fn from(mut wire: WireMetadata) -> Self {
        let applied = wire.annotations.remove(LAST_APPLIED);
        let undeclared = |applied: String| {
            wire.annotations.keys().filter(|key| !applied.contains(&format!("\"{key}\":"))).cloned().collect()
        };
        Self {
            undeclared: applied.map(undeclared),
            key: ObjectKey::new(&wire.namespace, &wire.name),
            is_proposed: false,
            uid: wire.uid,
            resource_version: wire.resource_version,
            generation: wire.generation.and_then(|count| count.try_into().ok()).unwrap_or_default(),
            created: wire.creation_timestamp,
            deleted: wire.deletion_timestamp,
            labels: wire.labels,
            annotations: wire.annotations.into(),
            finalizers: wire.finalizers,
            managers: wire.managed_fields.into_iter().filter_map(WireManager::into_manager).collect(),
        }
    }
}

impl From<Metadata> for WireMetadata {
    fn from(metadata: Metadata) -> Self {
        Self {
            name: metadata.key.name().to_owned(),
            namespace: metadata.key.namespace().to_owned(),
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            generation: (metadata.generation > 0).then_some(metadata.generation.into()),
            creation_timestamp: metadata.created,
            deletion_timestamp: metadata.deleted,
            labels: metadata.labels,
            annotations: metadata.annotations.into_iter().collect(),
            finalizers: metadata.finalizers,
            managed_fields: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Namespace {
    pub metadata: Metadata,
}

impl Namespace {
    /// The labels, plus the name label that the API server adds to every Namespace and a manifest lacks.
    pub fn labels(&self) -> StringMap {
        let mut labels = self.metadata.labels.clone();
        labels.insert("kubernetes.io/metadata.name".into(), self.metadata.key.to_string());
        labels
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StatusCondition {
    pub r#type: String,
    pub status: String,
    pub reason: Box<str>,
    pub message: Box<str>,
    pub last_transition_time: Option<Timestamp>,
}

pub(super) fn condition<'a>(conditions: &'a [StatusCondition], r#type: &str) -> Option<&'a StatusCondition> {
    conditions.iter().find(|condition| condition.r#type == r#type)
}

/// An empty selector matches everything.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    pub match_labels: StringMap,
    pub match_expressions: Vec<LabelRequirement>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct LabelRequirement {
    pub key: String,
    pub operator: LabelOperator,
    #[serde(default)]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum LabelOperator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    /// An unknown operator, which a custom resource's schema lets through. Such a selector matches nothing.
    #[serde(other)]
    Invalid,
}

impl LabelSelector {
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    pub fn matches(&self, labels: &StringMap) -> bool {
        let meets = |wanted: &LabelRequirement| {
            let value = labels.get(&wanted.key);
            let listed = value.is_some_and(|value| wanted.values.contains(value));
            match wanted.operator {
                LabelOperator::In => listed,
                LabelOperator::NotIn => !listed,
                LabelOperator::Exists => value.is_some(),
                LabelOperator::DoesNotExist => value.is_none(),
                LabelOperator::Invalid => false,
            }
        };
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(meets)
    }
}
