//! A change of one field of an object, with the old and the new value.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::settings::KnownAnnotation;
use super::{ALB_PREFIX, Field, FieldSegment};
use crate::text::{clip, redact};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct FieldChange {
    pub path: Vec<FieldSegment<'static>>,
    /// `None` where the field is not set.
    pub old: Option<Value>,
    pub new: Option<Value>,
}

impl FieldChange {
    pub fn of(field: &Field, old: Option<impl Into<Value>>, new: Option<impl Into<Value>>) -> Self {
        let path = field.steps().into_iter().map(FieldSegment::into_owned).collect();
        Self { path, old: old.map(Into::into), new: new.map(Into::into) }
    }

    /// The smallest changes that turn one document into another. A list whose length differs changes as a whole, and
    /// null counts as not set.
    pub fn between(old: &Value, new: &Value) -> Vec<Self> {
        let mut changes = Vec::new();
        compare(old, new, &mut Vec::new(), &mut changes);
        changes
    }

    /// The field's JSON Pointer.
    pub fn pointer(&self) -> String {
        let token = |step: &FieldSegment<'_>| match step {
            FieldSegment::Key(key) => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
            FieldSegment::Index(index) => format!("/{index}"),
        };
        self.path.iter().map(token).collect()
    }

    /// The annotation's key, if the field is one.
    pub fn annotation(&self) -> Option<&str> {
        let ("metadata", "annotations", key) = self.path.iter().map_while(FieldSegment::key).collect_tuple()? else {
            return None;
        };
        Some(key)
    }

    /// Whether the field is an annotation that restricts who can reach the Ingress.
    pub fn is_protection(&self) -> bool {
        let name = self.annotation().and_then(|key| key.strip_prefix(ALB_PREFIX));
        name == Some("scheme") || name.and_then(KnownAnnotation::find).is_some_and(KnownAnnotation::is_protection)
    }

    /// The field's name in a message: an annotation of the ALB loses its prefix.
    pub fn field(&self) -> String {
        let step = |step: &FieldSegment<'_>| match step {
            FieldSegment::Key(key) => format!(".{key}"),
            FieldSegment::Index(index) => format!("[{index}]"),
        };
        match self.annotation() {
            Some(key) => key.trim_start_matches(ALB_PREFIX).into(),
            None => self.path.iter().map(step).join("").trim_start_matches('.').into(),
        }
    }

    /// Sets the field. Returns `None`, and changes nothing, unless it has the old value, redacted or not.
    pub fn apply(&self, document: &mut Value) -> Option<()> {
        let found = document.pointer(&self.pointer());
        (found == self.old.as_ref() || found.map(redacted) == self.old).then_some(())?;
        let (last, parents) = self.path.split_last()?;
        let parent = parents.iter().try_fold(document, |within, step| match step {
            FieldSegment::Key(key) => Some(within.as_object_mut()?.entry(&**key).or_insert(serde_json::json!({}))),
            FieldSegment::Index(index) => within.get_mut(index),
        })?;
        match (last, self.new.clone()) {
            (FieldSegment::Key(key), Some(new)) => _ = parent.as_object_mut()?.insert(key.to_string(), new),
            (FieldSegment::Key(key), None) => _ = parent.as_object_mut()?.remove(&**key),
            (FieldSegment::Index(index), new) => *parent.get_mut(index)? = new.unwrap_or_default(),
        }
        Some(())
    }

    /// The same change without the client secrets that its values hold.
    pub fn redacted(&self) -> Self {
        Self { path: self.path.clone(), old: self.old.as_ref().map(redacted), new: self.new.as_ref().map(redacted) }
    }
}

fn redacted(value: &Value) -> Value {
    match value {
        Value::String(text) => redact(text).into(),
        Value::Array(items) => items.iter().map(redacted).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key, redacted(value))).collect(),
        other => other.clone(),
    }
}

fn compare(old: &Value, new: &Value, path: &mut Vec<FieldSegment<'static>>, changes: &mut Vec<FieldChange>) {
    let steps = match (old, new) {
        _ if old == new => return,
        (Value::Object(old), Value::Object(new)) => {
            old.keys().chain(new.keys()).sorted().dedup().map(|key| FieldSegment::Key(key.clone().into())).collect()
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            (0..old.len()).map(FieldSegment::Index).collect_vec()
        }
        _ => {
            let [old, new] = [old, new].map(|value| Some(value).filter(|value| !value.is_null()).cloned());
            return changes.push(FieldChange { path: path.clone(), old, new });
        }
    };
    for step in steps {
        let [old, new] = [old, new].map(|value| match &step {
            FieldSegment::Key(key) => &value[&**key],
            FieldSegment::Index(index) => &value[index],
        });
        path.push(step);
        compare(old, new, path, changes);
        path.pop();
    }
}

impl fmt::Display for FieldChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |value: Value| match value {
            Value::String(text) => format!("\"{}\"", clip(&text, 600)),
            other => clip(&other.to_string(), 600).into_owned(),
        };
        let (field, Self { old, new, .. }) = (self.field(), self.redacted());
        match (old.map(shown), new.map(shown)) {
            (Some(old), Some(new)) => write!(f, "{field}: {old} → {new}"),
            (None, new) => write!(f, "{field}: set to {}", new.unwrap_or_default()),
            (Some(old), None) => write!(f, "{field}: removed, was {old}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_changes_between_two_documents_turn_one_into_the_other() {
        let mut old = json!({"a": {"b/c": "1", "gone": 2}, "list": [{"x": 1}, {"x": 2}], "grows": [1]});
        let new = json!({"a": {"b/c": "2", "new": 3}, "list": [{"x": 1}, {"x": 3}], "grows": [1, 2]});
        let changes = FieldChange::between(&old, &new);
        assert_eq!(changes.iter().map(FieldChange::pointer).join(" "), "/a/b~1c /a/gone /a/new /grows /list/1/x");
        assert!(changes.iter().all(|change| change.apply(&mut old).is_some()) && old == new);
        assert!(changes.iter().all(|change| change.apply(&mut old).is_none()) && old == new);
    }

    #[test]
    fn a_client_secret_is_not_shown() {
        let change = FieldChange::of(&Field::alb("auth-idp-oidc"), Some(r#"{"clientSecret": "hunter2"}"#), Some("{}"));
        assert_eq!(change.to_string(), r#"auth-idp-oidc: "{"clientSecret": "<redacted>"}" → "{}""#);
    }
}
