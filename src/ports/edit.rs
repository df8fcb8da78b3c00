//! One write of an operator's action.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use serde_json::Value;

use crate::model::objects::{Ingress, Metadata};
use crate::model::{COPY_OF, Field, FieldChange, GROUP_MOVE, IngressPatch, ObjectKey, RETRY_AT};
use crate::text::quoted;

#[derive(Clone, Debug, PartialEq)]
pub enum IngressEdit {
    /// Changes annotations. With a `version`, it fails unless the Ingress is still at that resource version.
    Annotate { ingress: ObjectKey, version: Option<String>, changes: Vec<AnnotationChange> },
    /// Changes labels, annotations or the spec, with a `version` as for `Annotate`.
    Patch { patch: IngressPatch, version: Option<String> },
    /// Creates the temporary copy of an Ingress for a move.
    Create(Arc<Ingress>),
    /// Sets the spec and annotations of a copy, at the resource version in its metadata.
    Replace(Arc<Ingress>),
    /// Deletes an Ingress. A `uid` is sent as a precondition.
    Delete { ingress: ObjectKey, uid: Option<String> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct AnnotationChange {
    pub key: &'static str,
    pub old: Option<String>,
    pub new: Option<String>,
}

impl IngressEdit {
    pub fn annotate<const N: usize>(ingress: &Ingress, values: [(&'static str, Option<String>); N]) -> Self {
        Self::annotate_member(ingress.key(), &ingress.metadata, values)
    }

    /// As [`Self::annotate`], for any member of a group.
    pub fn annotate_member<const N: usize>(
        member: &ObjectKey,
        metadata: &Metadata,
        values: [(&'static str, Option<String>); N],
    ) -> Self {
        let change = |(key, new)| AnnotationChange { key, old: metadata.annotation(key).map(Into::into), new };
        Self::Annotate {
            ingress: member.clone(),
            version: metadata.resource_version.clone(),
            changes: values.map(change).into(),
        }
    }

    pub fn delete(ingress: &Ingress) -> Self {
        Self::Delete { ingress: ingress.key().clone(), uid: ingress.metadata.uid.clone() }
    }

    pub fn key(&self) -> &ObjectKey {
        match self {
            Self::Annotate { ingress, .. } | Self::Delete { ingress, .. } => ingress,
            Self::Patch { patch, .. } => &patch.ingress,
            Self::Create(ingress) | Self::Replace(ingress) => ingress.key(),
        }
    }

    /// The user's Ingress that the edit concerns: for a temporary copy, the original.
    pub fn subject(&self) -> ObjectKey {
        let original =
            if let Self::Create(copy) | Self::Replace(copy) = self { copy.metadata.annotation(COPY_OF) } else { None };
        original.map_or_else(|| self.key().clone(), |name| self.key().sibling(name))
    }

    /// Whether both edits make the same change to the same resource version, apart from recorded timestamps.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Annotate { version, .. }, Self::Annotate { version: other_version, .. }) => {
                version == other_version && self.gist() == other.gist()
            }
            _ => self == other,
        }
    }

    pub fn changes(&self) -> &[AnnotationChange] {
        if let Self::Annotate { changes, .. } = self { changes } else { &[] }
    }

    /// The edit's changes of fields. Empty for an edit of a whole Ingress.
    pub fn patch(&self) -> IngressPatch {
        if let Self::Patch { patch, .. } = self {
            return patch.clone();
        }
        let change =
            |it: &AnnotationChange| FieldChange::of(&Field::Annotation(it.key.into()), it.old.clone(), it.new.clone());
        IngressPatch { ingress: self.key().clone(), changes: self.changes().iter().map(change).collect() }
    }

    /// The Ingress with the edit's annotation changes applied.
    pub fn applied_to(&self, ingress: &Ingress) -> Ingress {
        let mut edited = ingress.clone();
        for AnnotationChange { key, new, .. } in self.changes() {
            match new {
                Some(value) => edited.metadata.annotations.insert((*key).into(), value.clone()),
                None => edited.metadata.annotations.remove(key),
            };
        }
        edited
    }

    pub fn begins_move(&self) -> bool {
        matches!(self, Self::Create(copy) if copy.metadata.annotation(GROUP_MOVE).is_some())
    }

    pub fn inverse(&self) -> Option<Self> {
        let back = |AnnotationChange { key, old, new }: AnnotationChange| AnnotationChange { key, old: new, new: old };
        match self.clone() {
            Self::Annotate { ingress, changes, .. } => {
                Some(Self::Annotate { ingress, version: None, changes: changes.into_iter().map(back).collect() })
            }
            Self::Create(copy) => Some(Self::Delete { ingress: copy.key().clone(), uid: None }),
            Self::Patch { .. } | Self::Replace(_) | Self::Delete { .. } => None,
        }
    }

    /// A summary of the edit for comparisons, without the annotations that hold timestamps.
    pub fn gist(&self) -> String {
        let lasting = |key: &str| key != RETRY_AT && key != GROUP_MOVE;
        match self {
            Self::Annotate { ingress, changes, .. } => {
                format!("{ingress} {}", changes.iter().filter(|it| lasting(it.key)).format(" "))
            }
            Self::Create(copy) | Self::Replace(copy) => {
                let annotations = copy.metadata.annotations.iter().filter(|(key, _)| lasting(key)).collect_vec();
                format!("{} {annotations:?} {:?}", copy.key(), copy.spec)
            }
            Self::Patch { .. } | Self::Delete { .. } => self.to_string(),
        }
    }
}

impl fmt::Display for AnnotationChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.old, &self.new) {
            (_, None) => write!(f, "remove {}", self.key),
            (Some(old), Some(new))
                if let Some(fields) = changed_fields(old, new).filter(|_| self.key == GROUP_MOVE) =>
            {
                write!(f, "set {fields} in {}", self.key)
            }
            (Some(old), Some(new)) if !self.key.starts_with("albscope.dev/") => {
                write!(f, "set {}={new} (was {})", self.key, quoted(old))
            }
            (_, Some(new)) => write!(f, "set {}={new}", self.key),
        }
    }
}

/// The fields that differ between two JSON objects. A move's annotation is too long to show in full at each step.
fn changed_fields(old: &str, new: &str) -> Option<String> {
    let (old, new): (Value, Value) = serde_json::from_str(old).ok().zip(serde_json::from_str(new).ok())?;
    let names = old.as_object()?.keys().chain(new.as_object()?.keys()).sorted().dedup();
    let fields = names.filter(|name| old[name] != new[name]).map(|name| format!("{name}={}", new[name])).join(" ");
    Some(fields).filter(|it| !it.is_empty())
}

impl fmt::Display for IngressEdit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Annotate { ingress, changes, .. } => {
                write!(f, "annotate {}: {}", ingress.member_object(), changes.iter().format(", "))
            }
            Self::Patch { patch, .. } => {
                write!(f, "patch Ingress {}: {}", patch.ingress, patch.changes.iter().format("; "))
            }
            Self::Create(copy) => write!(f, "create Ingress {}", copy.key()),
            Self::Replace(copy) => write!(f, "bring Ingress {} in line with its original", copy.key()),
            Self::Delete { ingress, .. } => write!(f, "delete Ingress {ingress}"),
        }
    }
}
