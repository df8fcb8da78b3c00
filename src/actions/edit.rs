//! Applies the edits of an operator's action, all or none.

use std::fmt;

use itertools::Itertools;

use crate::model::IngressPatch;
use crate::ports::{ApiError, IngressEdit, IngressEditor};

/// Changes that the operator has to make in Git, because a GitOps tool would revert a live edit.
#[derive(Clone, Debug, PartialEq)]
pub struct GitOpsPatch {
    /// The GitOps tool, such as "Argo CD".
    pub tool: &'static str,
    pub patch: IngressPatch,
}

#[derive(Clone, Debug, PartialEq)]
pub struct EditError {
    pub what: String,
    pub error: ApiError,
    /// Whether the API server never answered, so that the edit may have been applied.
    pub is_in_doubt: bool,
    /// The earlier edits that could not be rolled back.
    pub left: Vec<String>,
}

/// Dry-runs the edits if there are several, then applies them. If one still fails, rolls back the earlier ones.
pub async fn apply_edits(editor: &impl IngressEditor, edits: &[IngressEdit]) -> Result<(), EditError> {
    let failed =
        |edit: &IngressEdit, error| EditError { what: edit.to_string(), error, is_in_doubt: false, left: Vec::new() };
    for edit in edits.iter().filter(|_| edits.len() > 1) {
        editor.edit(edit, true).await.map_err(|error| failed(edit, error))?;
    }
    for (index, edit) in edits.iter().enumerate() {
        let made = &edits[..index];
        let error = match editor.edit(edit, false).await {
            Ok(()) => continue,
            // The name was free in the dry run, so another process has seen the move begin and created this copy.
            Err(ApiError::Conflict)
                if matches!(edit, IngressEdit::Create(_)) && made.iter().any(IngressEdit::begins_move) =>
            {
                continue;
            }
            Err(error) => error,
        };
        // An unanswered edit may have been applied, so it is rolled back too, unless it is the action's only edit.
        let is_unanswered = matches!(error, ApiError::Unreachable(_));
        let is_in_doubt = is_unanswered && (edits.len() == 1 || !roll_back(editor, edit).await);
        let mut left = Vec::new();
        for edit in made.iter().rev() {
            left.extend((!roll_back(editor, edit).await).then(|| edit.to_string()));
        }
        return Err(EditError { is_in_doubt, left, ..failed(edit, error) });
    }
    Ok(())
}

/// Returns whether the edit is known to be undone.
async fn roll_back(editor: &impl IngressEditor, edit: &IngressEdit) -> bool {
    let Some(inverse) = edit.inverse() else { return false };
    matches!(editor.edit(&inverse, false).await, Ok(()) | Err(ApiError::Gone))
}

impl fmt::Display for GitOpsPatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "# Ingress {}, which {} would set back\n{}", self.patch.ingress, self.tool, self.patch.yaml())
    }
}

impl fmt::Display for EditError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Could not {}: {}. ", self.what, self.error.to_string().trim_end_matches('.'))?;
        let doubt = self.is_in_doubt.then(|| "That write may or may not have been made".to_owned());
        let left = self.left.first().map(|_| format!("These could not be taken back: {}", self.left.join("; ")));
        match (&doubt, &left, &self.error) {
            (None, None, ApiError::Conflict) => f.write_str("Nothing was changed; try again"),
            (None, None, _) => f.write_str("Nothing was changed"),
            _ => write!(f, "{}", doubt.iter().chain(&left).format(". ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use futures::FutureExt;

    use super::*;
    use crate::model::objects::{Ingress, Metadata};
    use crate::model::{GROUP_MOVE, ObjectKey};

    /// An editor that fails each write whose description starts with a listed phrase. Dry runs succeed.
    struct FakeEditor {
        errors: Vec<(&'static str, ApiError)>,
        taken: Mutex<Vec<String>>,
    }

    impl IngressEditor for FakeEditor {
        async fn edit(&self, edit: &IngressEdit, dry_run: bool) -> Result<(), ApiError> {
            let what = edit.to_string().replace("Ingress shop/", "");
            match self.errors.iter().find(|(phrase, _)| what.starts_with(phrase)) {
                _ if dry_run => {}
                Some((_, error)) => return Err(error.clone()),
                None => self.taken.lock().unwrap().push(what),
            }
            Ok(())
        }
    }

    /// Begins a move with three copies. Returns the applied writes and the error.
    fn begin_move(errors: Vec<(&'static str, ApiError)>) -> (String, Option<String>) {
        let copies = ["a", "b", "c"].map(|name| {
            let mut metadata = Metadata::named(ObjectKey::new("shop", name));
            metadata.annotations.extend((name == "a").then(|| (GROUP_MOVE.into(), "{}".into())));
            IngressEdit::Create(Arc::new(Ingress {
                metadata,
                spec: Default::default(),
                status: Default::default(),
                manifest: Default::default(),
            }))
        });
        let server = FakeEditor { errors, taken: Mutex::default() };
        let error = apply_edits(&server, &copies).now_or_never().unwrap().err();
        (server.taken.into_inner().unwrap().join(", "), error.map(|it| it.to_string()))
    }

    #[test]
    fn a_copy_that_another_process_got_to_first_counts_as_made() {
        assert_eq!(begin_move(vec![("create b", ApiError::Conflict)]), ("create a, create c".into(), None));
        let (writes, error) = begin_move(vec![("create a", ApiError::Conflict)]);
        assert!(writes.is_empty() && error.unwrap().ends_with("try again"));
    }

    #[test]
    fn an_unanswered_write_is_taken_back_with_the_others() {
        let silence = || ApiError::Unreachable("timed out".into());
        let (writes, error) = begin_move(vec![("create b", silence())]);
        assert_eq!(writes, "create a, delete b, delete a");
        assert!(error.unwrap().ends_with("Nothing was changed"));

        let error = begin_move(vec![("create b", silence()), ("delete", silence())]).1.unwrap();
        assert!(error.ends_with("been made. These could not be taken back: create Ingress shop/a"), "{error}");
    }
}
