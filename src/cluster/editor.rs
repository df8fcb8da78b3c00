//! An operator's edits, as requests to the API server.

use serde_json::{Map, Value, json};

use super::{Api, Patch};
use crate::model::Kind;
use crate::model::objects::Ingress;
use crate::ports::{ApiError, IngressEdit, IngressEditor};

impl IngressEditor for Api {
    async fn edit(&self, edit: &IngressEdit, dry_run: bool) -> Result<(), ApiError> {
        let (api, object) = (Self { dry_run, ..self.clone() }, &edit.key().member_object());
        match edit {
            IngressEdit::Annotate { version, changes, .. } => {
                let annotations: Map<_, _> = changes.iter().map(|it| (it.key.into(), json!(it.new))).collect();
                let mut metadata = json!({"annotations": annotations});
                version.iter().for_each(|version| metadata["resourceVersion"] = json!(version));
                api.patch(object, &Patch::Merge(json!({"metadata": metadata}))).await.map(drop)
            }
            IngressEdit::Patch { patch, version } => {
                let live = self.get(object).await?;
                let mut wanted = live.clone();
                patch.changes.iter().try_for_each(|change| change.apply(&mut wanted)).ok_or(ApiError::Conflict)?;
                let mut metadata = json!({"resourceVersion": version});
                for part in ["labels", "annotations"] {
                    metadata[part] = merge_patch(&live["metadata"][part], wanted["metadata"][part].take());
                }
                let spec = merge_patch(&live["spec"], wanted["spec"].take());
                api.patch(object, &Patch::Merge(json!({"metadata": metadata, "spec": spec}))).await.map(drop)
            }
            IngressEdit::Create(copy) => api.create(object, &manifest(copy)).await.map(drop),
            IngressEdit::Replace(copy) => {
                let live = self.get(object).await?;
                let mut metadata = json!({"resourceVersion": copy.metadata.resource_version});
                metadata["annotations"] =
                    merge_patch(&live["metadata"]["annotations"], json!(copy.metadata.annotations));
                let spec = merge_patch(&live["spec"], json!(copy.spec));
                api.patch(object, &Patch::Merge(json!({"metadata": metadata, "spec": spec}))).await.map(drop)
            }
            IngressEdit::Delete { uid: Some(uid), .. } => api.delete(object, uid).await,
            IngressEdit::Delete { uid: None, .. } => {
                let live = self.get(object).await?;
                api.delete(object, live["metadata"]["uid"].as_str().unwrap_or_default()).await
            }
        }
    }
}

fn manifest(ingress: &Ingress) -> Value {
    let mut manifest = json!(ingress);
    manifest["apiVersion"] = Kind::Ingress.api().api_version.into();
    manifest["kind"] = Kind::Ingress.to_string().into();
    manifest
}

/// The merge patch that turns `old` into `new`.
fn merge_patch(old: &Value, mut new: Value) -> Value {
    if let (Some(old), Some(fields)) = (old.as_object(), new.as_object_mut()) {
        for (key, was) in old {
            let field = fields.entry(key).or_insert(Value::Null);
            *field = merge_patch(was, field.take());
        }
    }
    new
}
