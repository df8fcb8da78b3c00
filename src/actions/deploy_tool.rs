//! Whether the tool that deploys an Ingress would revert a live edit.

use super::GitOpsPatch;
use crate::model::objects::Ingress;
use crate::model::{CLASS_ANNOTATION, DeployTool, IsolationRecord, RETRY_AT};
use crate::ports::{AnnotationChange, IngressEdit};

impl DeployTool {
    /// The patch to make in Git instead of `edit`, if Argo CD or Flux would revert it. Neither reverts an addition.
    pub fn patch_for(self, ingress: &Ingress, edit: &IngressEdit) -> Option<GitOpsPatch> {
        let is_declared = declared(ingress, edit).is_some() || matches!(edit, IngressEdit::Patch { .. });
        let reverts = self.reverts_edits() && is_declared && !ingress.metadata.is_terminating();
        reverts.then(|| GitOpsPatch { tool: self.into(), patch: edit.patch() })
    }

    pub fn warning(self, ingress: &Ingress, edit: &IngressEdit) -> Option<String> {
        let lasts = edit.patch().changes.iter().any(|it| it.annotation() != Some(RETRY_AT))
            && !ingress.metadata.is_terminating();
        let is_undo = IsolationRecord::of(&ingress.metadata).is_some();
        let (key, tool): (_, &str) = (ingress.key(), self.into());
        match self {
            _ if !lasts => None,
            // The edit takes the field over, and neither tool forces a conflict by default.
            Self::Unknown | Self::Helm | Self::Pulumi
                if let Some(annotation) = declared(ingress, edit).filter(|_| !is_undo) =>
            {
                let who = if self == Self::Unknown { String::new() } else { format!("{tool} deploys {key}. ") };
                Some(format!(
                    "{who}Until the source of {key} has this {annotation}, a server-side apply of it fails with a conflict, as in Helm 4, and any other undoes it"
                ))
            }
            Self::Unknown if matches!(edit, IngressEdit::Patch { .. }) => {
                Some(format!("Make the change in the source of {key} too, or its next apply may undo it"))
            }
            Self::Unknown => None,
            Self::Helm | Self::Pulumi => {
                Some(format!("{tool} deploys {key}, and its next run may undo this. Make the change there too"))
            }
            Self::ArgoCd | Self::Flux => Some(format!(
                "{tool} deploys {key}. It leaves an added annotation alone, unless it replaces the Ingress"
            )),
        }
    }
}

/// The first annotation in `edit` that the Ingress's source declares, and that the edit sets to something else.
fn declared(ingress: &Ingress, edit: &IngressEdit) -> Option<&'static str> {
    let isolation = IsolationRecord::of(&ingress.metadata);
    let is_ours = |change: &AnnotationChange| {
        change.key.starts_with("albscope.dev/")
            || (change.key == CLASS_ANNOTATION && isolation.as_ref().is_some_and(|it| it.class.is_none()))
    };
    edit.changes().iter().find(|change| change.old.is_some() && !is_ours(change)).map(|change| change.key)
}
