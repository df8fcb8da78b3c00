//! Editing an Ingress in the operator's editor: the text that it opens on, and the patch that its result stands for.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use tokio::process::Command;

use super::yaml;
use crate::model::objects::Ingress;
use crate::model::{FieldChange, IngressPatch, ObjectKey, PatchError};
use crate::text::{decode, redact};

const HEADING: &str = "# Save and quit to see what the change would do. Nothing is written before you agree.\n\
                       # An empty file drops the edit.\n";
const LARGEST_TEXT: usize = 4 << 20;

/// An edit that has not been written. It is kept, so that a mistake in it loses nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct Draft {
    ingress: ObjectKey,
    original: Value,
    pub text: String,
}

impl Draft {
    /// The `earlier` draft, if it still applies to this Ingress, and otherwise a new one.
    pub fn of(ingress: &Ingress, earlier: Option<Self>) -> Self {
        let (key, metadata) = (ingress.key(), &ingress.metadata);
        let annotations = Value::from_iter(metadata.annotations.iter().map(|(key, value)| (key, redact(value))));
        let original = json!({
            "apiVersion": "networking.k8s.io/v1",
            "kind": "Ingress",
            "metadata": {"name": key.name(), "namespace": key.namespace(), "labels": metadata.labels, "annotations": annotations},
            "spec": ingress.spec,
        });
        let is_outdated = |patch: Arc<IngressPatch>| matches!(patch.applied_to(ingress), Err(PatchError::Outdated(_)));
        let applies =
            |draft: &Self| draft.ingress == *key && draft.patch().map_or(true, |it| !it.is_none_or(is_outdated));
        earlier.filter(applies).unwrap_or_else(|| Self {
            ingress: key.clone(),
            text: format!("{HEADING}{}", yaml::of(&original)),
            original,
        })
    }

    /// The patch that the text stands for, or `None` if it changes nothing.
    pub fn patch(&self) -> Result<Option<Arc<IngressPatch>>, String> {
        // The parser's own message would quote the text.
        let mut edited: Value = serde_saphyr::from_str(&self.text).map_err(|error| match error.location() {
            Some(location) => format!("That is not valid YAML: see line {}", location.line()),
            None => "That is not one valid YAML document".into(),
        })?;
        if edited.is_null() {
            return Ok(None);
        }
        let metadata = edited.get_mut("metadata").and_then(Value::as_object_mut).ok_or("That has no metadata")?;
        for part in ["labels", "annotations"] {
            let entries = metadata.entry(part).or_insert(Value::Null);
            *entries = Some(entries.take()).filter(|entries| !entries.is_null()).unwrap_or(json!({}));
        }
        let changes = FieldChange::between(&self.original, &edited);
        Ok((!changes.is_empty()).then(|| Arc::new(IngressPatch { ingress: self.ingress.clone(), changes })))
    }
}

/// Runs the editor that kubectl would on `text`, and returns the text that was saved.
pub async fn edit(text: &str) -> anyhow::Result<String> {
    let chosen =
        ["KUBE_EDITOR", "EDITOR"].into_iter().find_map(|name| std::env::var(name).ok().filter(|it| !it.is_empty()));
    let editor = chosen.as_deref().unwrap_or("vi");
    let create = || {
        let mut file = tempfile::Builder::new().prefix("albscope-").suffix(".yaml").tempfile()?;
        file.write_all(text.as_bytes()).map(|()| file)
    };
    let file = create().context("cannot write a temporary file; check TMPDIR")?;
    // A shell runs it, since the variable may hold arguments.
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(file.path()).kill_on_drop(true);
    let status = command.status().await.with_context(|| format!("cannot run {editor}"))?;
    ensure!(status.success(), "{editor} ended with {status}. EDITOR chooses another");
    let saved = std::fs::read(file.path()).context("cannot read the edited file")?;
    ensure!(saved.len() <= LARGEST_TEXT, "the file is larger than the limit of {} MiB", LARGEST_TEXT >> 20);
    Ok(decode(&saved)?)
}
