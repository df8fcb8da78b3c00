//! The writes of an operator's action, and how to make all of them or none.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use serde_json::Value;

use crate::engine::ClusterFault;
use crate::model::objects::Ingress;
use crate::model::{COPY_OF, ObjectKey, REGROUPING, RETRY_AT};
use crate::text::quoted;

#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    /// With a `version`, it fails unless the Ingress is still at that resource version.
    Annotate {
        ingress: ObjectKey,
        version: Option<String>,
        changes: Vec<AnnotationChange>,
    },
    Create(Arc<Ingress>),
    /// Sets the spec and annotations of a copy, at the resource version in its metadata.
    Replace(Arc<Ingress>),
    /// With a `uid`, only that very object.
    Delete {
        ingress: ObjectKey,
        uid: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct AnnotationChange {
    pub key: &'static str,
    pub old: Option<String>,
    pub new: Option<String>,
}

/// A change to make where an Ingress is declared.
#[derive(Clone, Debug, PartialEq)]
pub struct SourcePatch {
    pub ingress: ObjectKey,
    /// Such as "Argo CD".
    pub tool: &'static str,
    pub changes: Vec<AnnotationChange>,
}

pub trait Editor: Send + Sync {
    /// A dry run goes through RBAC, validation and the webhooks, and stores nothing.
    fn edit(&self, edit: &Edit, dry_run: bool) -> impl Future<Output = Result<(), ClusterFault>> + Send;
}

#[derive(Clone, Debug, PartialEq)]
pub struct EditError {
    pub what: String,
    pub fault: ClusterFault,
    /// Whether the edit went unanswered, and so may stand.
    pub is_in_doubt: bool,
    /// The earlier edits that could not be taken back.
    pub left: Vec<String>,
}

/// Tries every edit dry first. If one still fails, takes back those before it.
pub async fn carry_out(editor: &impl Editor, edits: &[Edit]) -> Result<(), EditError> {
    let failed = |edit: &Edit, fault| EditError { what: edit.to_string(), fault, is_in_doubt: false, left: Vec::new() };
    for edit in edits.iter().filter(|_| edits.len() > 1) {
        editor.edit(edit, true).await.map_err(|fault| failed(edit, fault))?;
    }
    for (index, edit) in edits.iter().enumerate() {
        let made = &edits[..index];
        let fault = match editor.edit(edit, false).await {
            Ok(()) => continue,
            // The name was free a moment ago: another process has seen the move begin, and made this copy.
            Err(ClusterFault::Conflict) if matches!(edit, Edit::Create(_)) && made.iter().any(Edit::begins_move) => {
                continue;
            }
            Err(fault) => fault,
        };
        // Alone it is whole either way. Without the others it would be half a change.
        let is_unanswered = matches!(fault, ClusterFault::Unreachable(_));
        let is_in_doubt = is_unanswered && (edits.len() == 1 || !take_back(editor, edit).await);
        let mut left = Vec::new();
        for edit in made.iter().rev() {
            left.extend((!take_back(editor, edit).await).then(|| edit.to_string()));
        }
        return Err(EditError { is_in_doubt, left, ..failed(edit, fault) });
    }
    Ok(())
}

/// Says whether nothing of the edit stands.
async fn take_back(editor: &impl Editor, edit: &Edit) -> bool {
    let Some(inverse) = edit.inverse() else { return false };
    matches!(editor.edit(&inverse, false).await, Ok(()) | Err(ClusterFault::Gone))
}

impl Edit {
    pub(super) fn annotate<const N: usize>(ingress: &Ingress, values: [(&'static str, Option<String>); N]) -> Self {
        let change = |(key, new)| AnnotationChange { key, old: ingress.metadata.annotation(key).map(Into::into), new };
        let version = ingress.metadata.resource_version.clone();
        Self::Annotate { ingress: ingress.key().clone(), version, changes: values.map(change).into() }
    }

    pub(super) fn delete(ingress: &Ingress) -> Self {
        Self::Delete { ingress: ingress.key().clone(), uid: ingress.metadata.uid.clone() }
    }

    pub fn key(&self) -> &ObjectKey {
        match self {
            Self::Annotate { ingress, .. } | Self::Delete { ingress, .. } => ingress,
            Self::Create(ingress) | Self::Replace(ingress) => ingress.key(),
        }
    }

    /// The user's own Ingress that it is about.
    pub(super) fn subject(&self) -> ObjectKey {
        let original =
            if let Self::Create(copy) | Self::Replace(copy) = self { copy.metadata.annotation(COPY_OF) } else { None };
        original.map_or_else(|| self.key().clone(), |name| self.key().sibling(name))
    }

    /// Whether they do the same to the same version, but for the time that they record.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Annotate { version, .. }, Self::Annotate { version: other_version, .. }) => {
                version == other_version && self.gist() == other.gist()
            }
            _ => self == other,
        }
    }

    pub(super) fn changes(&self) -> &[AnnotationChange] {
        if let Self::Annotate { changes, .. } = self { changes } else { &[] }
    }

    /// The Ingress as it would be.
    pub(super) fn applied_to(&self, ingress: &Ingress) -> Ingress {
        let mut edited = ingress.clone();
        for AnnotationChange { key, new, .. } in self.changes() {
            match new {
                Some(value) => edited.metadata.annotations.insert((*key).into(), value.clone()),
                None => edited.metadata.annotations.remove(*key),
            };
        }
        edited
    }

    fn begins_move(&self) -> bool {
        matches!(self, Self::Create(copy) if copy.metadata.annotation(REGROUPING).is_some())
    }

    fn inverse(&self) -> Option<Self> {
        let back = |AnnotationChange { key, old, new }: AnnotationChange| AnnotationChange { key, old: new, new: old };
        match self.clone() {
            Self::Annotate { ingress, changes, .. } => {
                Some(Self::Annotate { ingress, version: None, changes: changes.into_iter().map(back).collect() })
            }
            Self::Create(copy) => Some(Self::Delete { ingress: copy.key().clone(), uid: None }),
            Self::Replace(_) | Self::Delete { .. } => None,
        }
    }

    /// All of it that does not change with the time alone.
    pub(super) fn gist(&self) -> String {
        let lasting = |key: &str| key != RETRY_AT && key != REGROUPING;
        match self {
            Self::Annotate { ingress, changes, .. } => {
                format!("{ingress} {}", changes.iter().filter(|it| lasting(it.key)).format(" "))
            }
            Self::Create(copy) | Self::Replace(copy) => {
                let annotations = copy.metadata.annotations.iter().filter(|(key, _)| lasting(key)).collect_vec();
                format!("{} {annotations:?} {:?}", copy.key(), copy.spec)
            }
            Self::Delete { .. } => self.to_string(),
        }
    }
}

impl fmt::Display for AnnotationChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.old, &self.new) {
            (_, None) => write!(f, "remove {}", self.key),
            (Some(old), Some(new))
                if let Some(fields) = changed_fields(old, new).filter(|_| self.key == REGROUPING) =>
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

/// How one JSON record differs from another. A move's is too long to take in whole at each step.
fn changed_fields(old: &str, new: &str) -> Option<String> {
    let (old, new): (Value, Value) = serde_json::from_str(old).ok().zip(serde_json::from_str(new).ok())?;
    let names = old.as_object()?.keys().chain(new.as_object()?.keys()).sorted().dedup();
    let fields = names.filter(|name| old[name] != new[name]).map(|name| format!("{name}={}", new[name])).join(" ");
    Some(fields).filter(|it| !it.is_empty())
}

impl fmt::Display for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Annotate { ingress, changes, .. } => {
                write!(f, "annotate Ingress {ingress}: {}", changes.iter().format(", "))
            }
            Self::Create(copy) => write!(f, "create Ingress {}", copy.key()),
            Self::Replace(copy) => write!(f, "bring Ingress {} in line with its original", copy.key()),
            Self::Delete { ingress, .. } => write!(f, "delete Ingress {ingress}"),
        }
    }
}

impl fmt::Display for SourcePatch {
    /// As a merge patch in YAML. JSON's strings are YAML's too.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "# Ingress {}, which {} would set back\nmetadata:\n  annotations:", self.ingress, self.tool)?;
        self.changes.iter().try_for_each(|change| write!(f, "\n    {}: {}", change.key, serde_json::json!(change.new)))
    }
}

impl fmt::Display for EditError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Could not {}: {}. ", self.what, self.fault.to_string().trim_end_matches('.'))?;
        let doubt = self.is_in_doubt.then(|| "That write may or may not have been made".to_owned());
        let left = self.left.first().map(|_| format!("These could not be taken back: {}", self.left.join("; ")));
        match (&doubt, &left, &self.fault) {
            (None, None, ClusterFault::Conflict) => f.write_str("Nothing was changed; try again"),
            (None, None, _) => f.write_str("Nothing was changed"),
            _ => write!(f, "{}", doubt.iter().chain(&left).format(". ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use futures::FutureExt;

    use super::*;
    use crate::model::objects::Metadata;

    /// Fails the real writes that begin with one of its phrases.
    struct Server {
        faults: Vec<(&'static str, ClusterFault)>,
        taken: Mutex<Vec<String>>,
    }

    impl Editor for Server {
        async fn edit(&self, edit: &Edit, dry_run: bool) -> Result<(), ClusterFault> {
            let what = edit.to_string().replace("Ingress shop/", "");
            match self.faults.iter().find(|(phrase, _)| what.starts_with(phrase)) {
                _ if dry_run => {}
                Some((_, fault)) => return Err(fault.clone()),
                None => self.taken.lock().unwrap().push(what),
            }
            Ok(())
        }
    }

    /// The writes that went through for a move of three copies, and the error.
    fn begin_move(faults: Vec<(&'static str, ClusterFault)>) -> (String, Option<String>) {
        let copies = ["a", "b", "c"].map(|name| {
            let mut metadata = Metadata::named(ObjectKey::new("shop", name));
            metadata.annotations.extend((name == "a").then(|| (REGROUPING.into(), "{}".into())));
            Edit::Create(Arc::new(Ingress { metadata, spec: Default::default(), status: Default::default() }))
        });
        let server = Server { faults, taken: Mutex::default() };
        let error = carry_out(&server, &copies).now_or_never().unwrap().err();
        (server.taken.into_inner().unwrap().join(", "), error.map(|it| it.to_string()))
    }

    #[test]
    fn a_copy_that_another_process_got_to_first_counts_as_made() {
        assert_eq!(begin_move(vec![("create b", ClusterFault::Conflict)]), ("create a, create c".into(), None));
        let (writes, error) = begin_move(vec![("create a", ClusterFault::Conflict)]);
        assert!(writes.is_empty() && error.unwrap().ends_with("try again"));
    }

    #[test]
    fn an_unanswered_write_is_taken_back_with_the_others() {
        let silence = || ClusterFault::Unreachable("timed out".into());
        let (writes, error) = begin_move(vec![("create b", silence())]);
        assert_eq!(writes, "create a, delete b, delete a");
        assert!(error.unwrap().ends_with("Nothing was changed"));

        let error = begin_move(vec![("create b", silence()), ("delete", silence())]).1.unwrap();
        assert!(error.ends_with("been made. These could not be taken back: create Ingress shop/a"), "{error}");
    }
}
