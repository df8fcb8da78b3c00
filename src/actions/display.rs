//! Actions as text, shared by the console and the commands.

use std::iter::once;

use itertools::Itertools;

use super::moves::MoveRequest;
use super::{GitOpsPatch, Intent};
use crate::model::DEFAULT_DRAIN;
use crate::text::{printable, shell_word};

impl Intent {
    /// The equivalent shell command, for the current kubeconfig context.
    pub fn command(&self) -> String {
        let flag = |name: &str, is_set: bool| is_set.then(|| name.to_owned());
        let (verb, words) = match self {
            Self::Retry(groups) => ("retry", groups.iter().map(shell_word).collect_vec()),
            Self::SkipAwait { ingress, undo } => {
                ("skip-await", once(shell_word(ingress)).chain(flag("--undo", *undo)).collect())
            }
            Self::Isolate { ingress, undo } => {
                ("isolate", once(shell_word(ingress)).chain(flag("--undo", *undo)).collect())
            }
            Self::Patch(patch) => return patch.command(),
            Self::Release(ingress) => ("release", vec![shell_word(ingress)]),
            Self::Move(MoveRequest { certificate, more, from, to, drain }) => {
                let mut words = once(certificate).chain(more).map(shell_word).collect_vec();
                words.extend(["--to".into(), shell_word(to)]);
                words.extend(from.iter().flat_map(|from| ["--from".into(), shell_word(from)]));
                if *drain != DEFAULT_DRAIN {
                    words.extend(["--drain".into(), format!("{}s", drain.as_secs())]);
                }
                ("move-cert", words)
            }
            Self::CancelMove(certificate) => ("move-cert", vec![shell_word(certificate), "--cancel".into()]),
            Self::ConfirmDns(certificate) => ("move-cert", vec![shell_word(certificate), "--confirm-dns".into()]),
        };
        format!("albscope --act {verb} {}", words.join(" "))
    }
}

impl GitOpsPatch {
    pub fn lines(&self) -> Vec<String> {
        self.to_string().lines().map(|line| printable(line).into_owned()).collect()
    }
}
