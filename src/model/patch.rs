//! A patch of one Ingress, as a finding offers it or an operator has edited it.

use itertools::Itertools;
use serde_json::{Value, json};

use super::objects::Ingress;
use super::{FieldChange, ObjectKey};
use crate::text::shell_word;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IngressPatch {
    pub ingress: ObjectKey,
    pub changes: Vec<FieldChange>,
}

#[derive(Debug, thiserror::Error)]
pub enum PatchError {
    #[error("{0} has been changed meanwhile. Look at it again")]
    Outdated(String),
    #[error("Only labels, annotations and the spec can be changed, and {0} is none of them")]
    Forbidden(String),
    #[error("An Ingress has no field {0}")]
    UnknownField(String),
    #[error("That is no valid Ingress: {0}")]
    Invalid(#[from] serde_path_to_error::Error<serde_json::Error>),
}

impl IngressPatch {
    pub fn applied_to(&self, ingress: &Ingress) -> Result<Ingress, PatchError> {
        let mut document = json!(ingress);
        for change in &self.changes {
            let pointer = change.pointer() + "/";
            if !["/metadata/labels/", "/metadata/annotations/", "/spec/"].iter().any(|part| pointer.starts_with(part)) {
                return Err(PatchError::Forbidden(change.field()));
            }
            change.apply(&mut document).ok_or_else(|| PatchError::Outdated(change.field()))?;
        }
        let parsed: Ingress = serde_path_to_error::deserialize(&document)?;
        // Parsing skips a misspelt field, as the API server would.
        let is_empty = |value: &Value| [json!(""), json!([]), json!({})].contains(value);
        let mut skipped = FieldChange::between(&document, &json!(parsed)).into_iter();
        if let Some(unknown) = skipped.find(|it| it.new.is_none() && !it.old.iter().all(is_empty)) {
            return Err(PatchError::UnknownField(unknown.field()));
        }
        let mut patched = Ingress { spec: parsed.spec, ..ingress.clone() };
        (patched.metadata.labels, patched.metadata.annotations) = (parsed.metadata.labels, parsed.metadata.annotations);
        Ok(patched)
    }

    /// Whether the Ingress has the new values. A part of the spec need only differ from the old: the server adds defaults.
    pub fn is_applied_to(&self, ingress: &Ingress) -> bool {
        let document = json!(ingress);
        self.changes.iter().all(|change| match (document.pointer(&change.pointer()), change.annotation()) {
            (found, Some(_)) => found == change.new.as_ref(),
            (found, None) => found != change.old.as_ref(),
        })
    }

    /// The operations of a JSON Patch. Each field in a list is tested first, since the list may have been reordered.
    pub fn operations(&self) -> Vec<Value> {
        let each = self.changes.iter().flat_map(|change| {
            let (path, is_indexed) = (change.pointer(), change.path.iter().any(|step| step.key().is_none()));
            let test =
                change.old.as_ref().filter(|_| is_indexed).map(|old| json!({"op": "test", "path": path, "value": old}));
            test.into_iter().chain([match (&change.old, &change.new) {
                (_, None) => json!({"op": "remove", "path": path}),
                (old, Some(new)) => {
                    json!({"op": if old.is_some() { "replace" } else { "add" }, "path": path, "value": new})
                }
            }])
        });
        each.collect()
    }

    /// The annotations and their new values, if nothing else changes.
    fn annotations(&self) -> Option<Vec<(&str, &Option<Value>)>> {
        self.changes.iter().map(|change| Some((change.annotation()?, &change.new))).collect()
    }

    pub fn command(&self) -> String {
        let (kind, patch) = match self.annotations() {
            Some(all) => (
                "merge",
                json!({"metadata": {"annotations": Value::from_iter(all.into_iter().map(|(key, new)| (key, json!(new))))}}),
            ),
            None => ("json", self.operations().into()),
        };
        let [namespace, name] = [self.ingress.namespace(), self.ingress.name()].map(shell_word);
        format!("kubectl -n {namespace} patch ingress {name} --type={kind} -p {}", shell_word(patch))
    }

    /// The patch as YAML for the Ingress's source: a merge patch of annotations, or else a JSON Patch. JSON is valid YAML.
    pub fn yaml(&self) -> String {
        match self.annotations() {
            Some(all) => {
                let lines = all.into_iter().map(|(key, new)| format!("\n    {key}: {}", json!(new)));
                format!("metadata:\n  annotations:{}", lines.format(""))
            }
            None => {
                let operations = self.operations().into_iter().filter(|operation| operation["op"] != "test");
                let fields = |it: Value| {
                    it.as_object().into_iter().flatten().map(|(key, value)| format!("{key}: {value}")).join("\n  ")
                };
                operations.map(|operation| format!("- {}", fields(operation))).join("\n")
            }
        }
    }
}
