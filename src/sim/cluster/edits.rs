//! The simulated API server's handling of an operator's edits.

use serde_json::json;

use super::{SimCluster, set_annotation};
use crate::model::Kind;
use crate::ports::{ApiError, IngressEdit, IngressEditor};

impl IngressEditor for SimCluster {
    async fn edit(&self, edit: &IngressEdit, dry_run: bool) -> Result<(), ApiError> {
        let (mut cluster, object) = (self.lock(), edit.key().member_object());
        let is_current = match (edit, cluster.store.get(&object).map(|it| it.metadata())) {
            (IngressEdit::Create(_), stored) => stored.is_none(),
            (_, None) => return Err(ApiError::Gone),
            (IngressEdit::Annotate { version, .. } | IngressEdit::Patch { version, .. }, Some(stored)) => {
                version.is_none() || *version == stored.resource_version
            }
            (IngressEdit::Replace(copy), Some(stored)) => copy.metadata.resource_version == stored.resource_version,
            (IngressEdit::Delete { uid, .. }, Some(stored)) => uid.is_none() || *uid == stored.uid,
        };
        if !is_current {
            return Err(ApiError::Conflict);
        }
        let document = match edit {
            IngressEdit::Annotate { changes, .. } => {
                let mut document = cluster.store.document(&object).cloned().unwrap_or_default();
                changes.iter().for_each(|change| set_annotation(&mut document, change.key, change.new.as_deref()));
                Some(document)
            }
            IngressEdit::Patch { patch, .. } => {
                let mut document = cluster.store.document(&object).cloned().unwrap_or_default();
                patch.changes.iter().try_for_each(|change| change.apply(&mut document)).ok_or(ApiError::Conflict)?;
                Some(document)
            }
            IngressEdit::Create(copy) | IngressEdit::Replace(copy) => Some(json!(copy)),
            IngressEdit::Delete { .. } => None,
        };
        document.iter().try_for_each(|document| cluster.admit(document))?;
        match (edit, document) {
            _ if dry_run => {}
            (_, None) => cluster.delete(&object),
            (IngressEdit::Annotate { .. } | IngressEdit::Patch { .. }, Some(document)) => {
                cluster.edit(&object, |stored| *stored = document)
            }
            (_, Some(document)) => _ = cluster.apply(Kind::Ingress, document),
        }
        Ok(())
    }
}
