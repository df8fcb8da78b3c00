//! Who last wrote an object's annotations and the fields of its spec, from `metadata.managedFields`.

use std::borrow::Cow;
use std::fmt;

use jiff::Timestamp;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::Metadata;
use crate::model::{ALB_PREFIX, FieldSegment};

/// One manager's last write. Its time is that of the manager's last change to any of its fields.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct FieldWrite {
    pub by: Box<str>,
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct FieldManager {
    #[serde(flatten)]
    pub write: FieldWrite,
    /// The annotations without [`ALB_PREFIX`], then `|`, then the spec's fields, each followed by a space. One string
    /// takes a twentieth of the memory of the API's tree.
    fields: Box<str>,
}

impl FieldManager {
    fn owns(&self, path: &[FieldSegment<'_>]) -> bool {
        let (annotations, spec) = self.fields.split_once('|').unwrap_or_default();
        let mut keys = path.iter().map_while(FieldSegment::key);
        let (owned, name) = match [keys.next(), keys.next(), keys.next()] {
            [Some("metadata"), Some("annotations"), Some(key)] => (annotations, short(key)),
            [Some("spec"), Some(name), _] => (spec, name),
            _ => return false,
        };
        owned.split(' ').any(|other| other == name)
    }
}

impl Metadata {
    /// The last write to the field at `path`. `None` for a manifest, and for a field that is not set.
    pub fn last_write(&self, path: &[FieldSegment<'_>]) -> Option<&FieldWrite> {
        let owners = self.managers.iter().filter(|manager| !self.is_proposed && manager.owns(path));
        owners.map(|manager| &manager.write).max_by_key(|write| write.at)
    }
}

fn short(annotation: &str) -> &str {
    annotation.strip_prefix(ALB_PREFIX).unwrap_or(annotation)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct WireManager {
    manager: Box<str>,
    time: Option<Timestamp>,
    fields_v1: WireFields,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireFields {
    #[serde(rename = "f:metadata")]
    metadata: WireMetadataFields,
    #[serde(rename = "f:spec")]
    spec: FieldNames,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireMetadataFields {
    #[serde(rename = "f:annotations")]
    annotations: FieldNames,
}

impl WireManager {
    /// `None` for a manager of only a status, labels or finalizers.
    pub(super) fn into_manager(self) -> Option<FieldManager> {
        let fields = [self.fields_v1.metadata.annotations.0, self.fields_v1.spec.0].join("|");
        let write = FieldWrite { by: self.manager, at: self.time? };
        (fields != "|").then(|| FieldManager { write, fields: fields.into() })
    }
}

/// The names at one level of the tree, each followed by a space. What lies below them is skipped unread.
#[derive(Default)]
struct FieldNames(String);

impl<'de> Deserialize<'de> for FieldNames {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for FieldNames {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        #[derive(Deserialize)]
        #[serde(transparent)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

        while let Some((Key(key), IgnoredAny)) = entries.next_entry()? {
            self.0.extend(key.strip_prefix("f:").into_iter().flat_map(|name| [short(name), " "]));
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::Field;

    #[test]
    fn a_field_has_the_latest_of_its_managers() {
        let entry = |manager, hour, fields| json!({"manager": manager, "time": format!("2026-01-05T0{hour}:00:00Z"), "fieldsV1": fields});
        let scheme = json!({"f:annotations": {".": {}, "f:alb.ingress.kubernetes.io/scheme": {}}});
        let managers = [
            entry("helm", 1, json!({"f:metadata": scheme, "f:spec": {"f:rules": {}}})),
            entry("kubectl-edit", 2, json!({"f:metadata": scheme})),
            entry("controller", 3, json!({"f:status": {"f:loadBalancer": {}}})),
        ];
        let metadata: Metadata = serde_json::from_value(json!({"name": "web", "managedFields": managers})).unwrap();
        let by = |field: Field| metadata.last_write(&field.steps()).map(|write| &*write.by);
        assert_eq!(by(Field::alb("scheme")), Some("kubectl-edit"));
        assert_eq!(by(Field::Path { rule: 0, path: 1 }), Some("helm"));
        assert_eq!([by(Field::alb("rules")), by(Field::At("spec.tls"))], [None, None]);
        assert_eq!(metadata.managers.len(), 2);
    }
}
