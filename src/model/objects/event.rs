//! Events, as the core API serves them.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Metadata;
use crate::model::{ObjectKey, ObjectRef};
use crate::text::redact;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(remote = "Self", rename_all = "camelCase")]
pub struct Event {
    pub metadata: Metadata,
    #[serde(default)]
    pub involved_object: InvolvedObject,
    #[serde(default)]
    pub r#type: EventType,
    #[serde(default)]
    pub reason: String,
    #[serde(default)]
    pub message: String,
    #[serde(default)]
    pub source: EventSource,
    pub count: Option<u32>,
    pub first_timestamp: Option<Timestamp>,
    pub last_timestamp: Option<Timestamp>,
    pub event_time: Option<Timestamp>,
}

/// Redacts the message, since LBC's errors quote the annotation that it could not parse. albscope's own Events were
/// redacted when written, and stay unchanged because the engine compares them with the Events it is about to write.
impl<'de> Deserialize<'de> for Event {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut event = Self::deserialize(from)?;
        if event.source.component != Self::OWN_SOURCE {
            event.message = redact(&event.message).into_owned();
        }
        Ok(event)
    }
}

impl Serialize for Event {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, to)
    }
}

impl Event {
    /// The `source.component` of the Events that albscope's engine writes.
    pub const OWN_SOURCE: &'static str = "albscope";

    pub fn subject(&self) -> Option<ObjectRef> {
        let InvolvedObject { kind, namespace, name, .. } = &self.involved_object;
        Some(ObjectRef::new(kind.parse().ok()?, ObjectKey::new(namespace, name)))
    }

    pub fn last_seen(&self) -> Option<Timestamp> {
        self.last_timestamp.or(self.event_time).or(self.first_timestamp).or(self.metadata.created)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct InvolvedObject {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub uid: Option<String>,
    /// The object's version when the Event was first reported. Updates of the Event do not change it.
    #[serde(rename = "resourceVersion")]
    pub resource_version: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, strum::Display)]
pub enum EventType {
    Warning,
    #[default]
    #[serde(other)]
    Normal,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct EventSource {
    pub component: String,
}
