//! Operator actions, shared by the console's keys and the commands.
//!
//! An [`Intent`] becomes either a [`Proposal`], which lists the writes and their consequences, or an
//! [`ActionRefused`]. Actions write only to Kubernetes objects.

/// Returns an [`ActionRefused`] with this message, as `anyhow::bail!` returns an error.
macro_rules! refuse {
    ($($message:tt)+) => { return Err($crate::actions::ActionRefused(format!($($message)+))) };
}

mod deploy_tool;
mod diff;
mod display;
mod edit;
mod gateway;
mod isolate;
pub mod moves;
mod patch;
mod postcondition;
pub mod readiness;
mod release;
mod resume;
mod retry;
mod runner;
mod skip;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use jiff::Timestamp;

pub use self::diff::{Change, ChangeVerb, ClusterDiff, GaugeChange, GroupDiff};
pub use self::edit::*;
use self::moves::MoveRequest;
pub use self::postcondition::{ActionStatus, Postcondition};
pub use self::runner::*;
pub use self::skip::pulumi_advice;
use crate::diagnose::{AlbReport, Analyzer, GroupReport, Snapshot};
use crate::model::objects::Ingress;
use crate::model::{Coverage, DeployTool, GroupId, IngressPatch, Kind, Lookup, ObjectKey, Reader, WebhookRegistration};
use crate::ports::IngressEdit;

/// An action that the operator asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Intent {
    /// Makes each group's owner reconcile now.
    Retry(Vec<GroupId>),
    /// Waives the Ingress's soft gates.
    SkipAwait { ingress: ObjectKey, undo: bool },
    /// Takes the Ingress out of its LBC group.
    Isolate { ingress: ObjectKey, undo: bool },
    /// Unblocks the deletion of an Ingress whose class is gone.
    Release(ObjectKey),
    /// Changes an Ingress: with a finding's patch, or as the operator has edited it.
    Patch(Arc<IngressPatch>),
    /// Moves a certificate, with its Ingresses, to another ALB.
    Move(MoveRequest),
    /// Cancels the move of this certificate.
    CancelMove(String),
    /// Confirms that the DNS of a moving certificate's hosts points at the destination.
    ConfirmDns(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Proposal {
    pub title: String,
    /// The writes to make now, in order.
    pub edits: Vec<IngressEdit>,
    /// Edits that a GitOps tool would revert, so the operator has to make them in Git.
    pub at_source: Vec<GitOpsPatch>,
    /// Descriptions of the writes that follow later, without another confirmation.
    pub later: Vec<String>,
    pub differences: Vec<GroupDiff>,
    /// The headlines of the findings that the action ends.
    pub resolved: Vec<String>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
    /// Whether the action is harmless enough to need no confirmation.
    pub is_routine: bool,
    /// Whether the action is known to fail. A person is then asked, even if it is routine.
    pub is_futile: bool,
    /// The checks, in order, that tell whether the action worked.
    pub postconditions: Vec<Postcondition>,
}

/// The reason why an action is refused, with the alternative if there is one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ActionRefused(pub String);

type OrRefused<T> = Result<T, ActionRefused>;

impl From<&str> for ActionRefused {
    fn from(why: &str) -> Self {
        Self(why.into())
    }
}

impl Proposal {
    fn new(title: String) -> Self {
        Self { title, ..Self::default() }
    }

    /// Whether the operator's confirmation of `shown` holds for this proposal. Resource versions and times may differ.
    pub fn is_as_shown(&self, shown: &Self) -> bool {
        let gist = |it: &Self| {
            (it.edits.iter().map(IngressEdit::gist).collect::<Vec<_>>(), it.differences.clone(), it.later.clone())
        };
        gist(self) == gist(shown)
            && self.at_source == shown.at_source
            && self.is_routine >= shown.is_routine
            && self.is_futile <= shown.is_futile
    }

    /// Adds an edit of a user's Ingress, or a patch for Git if a GitOps tool would revert it, and a postcondition.
    fn add_edit(&mut self, ingress: &Ingress, edit: IngressEdit) {
        let arrival = Postcondition::Patched(edit.patch());
        self.postconditions.push(arrival);
        let tool = DeployTool::of(&ingress.metadata);
        match tool.patch_for(ingress, &edit) {
            Some(patch) => self.at_source.push(patch),
            None => {
                self.warnings.extend(tool.warning(ingress, &edit));
                self.edits.push(edit);
            }
        }
    }
}

/// The cluster state and the time that an action is evaluated against. `snapshot` is the analyzer's latest.
#[derive(Clone, Copy)]
pub struct ActionContext<'a> {
    pub analyzer: &'a Analyzer,
    pub snapshot: &'a Snapshot,
    pub now: Timestamp,
}

impl<'a> ActionContext<'a> {
    pub fn propose(self, intent: &Intent) -> OrRefused<Proposal> {
        if self.snapshot.lacks_lists {
            refuse!("The cluster is still being read. Try again in a moment");
        }
        let proposal = match intent {
            Intent::Retry(groups) => retry::propose(self, groups),
            Intent::SkipAwait { ingress, undo } => skip::propose(self, ingress, *undo),
            Intent::Isolate { ingress, undo: false } => isolate::propose(self, ingress),
            Intent::Isolate { ingress, undo: true } => isolate::propose_undo(self, ingress),
            Intent::Release(ingress) => release::propose(self, ingress),
            Intent::Patch(patch) => patch::propose(self, patch),
            Intent::Move(request) => resume::propose(self, request).map_or_else(|| moves::propose(self, request), Ok),
            Intent::CancelMove(certificate) => moves::propose_cancel(self, certificate),
            Intent::ConfirmDns(certificate) => moves::propose_confirm(self, certificate),
        }?;
        let is_stopped = |edit: &IngressEdit| {
            self.analyzer.controllers().lbc().iter().any(|lbc| match &lbc.admission {
                WebhookRegistration::Registered(webhook) if webhook.fails_closed && webhook.fault.is_some() => {
                    self.ingress(edit.key()).is_ok_and(|it| webhook.selects(it, &self.reader()) == Some(true))
                }
                _ => false,
            })
        };
        if proposal.edits.iter().any(is_stopped) {
            refuse!(
                "LBC's webhook cannot be called, so the API server refuses every write to an Ingress. Repair it first"
            );
        }
        Ok(proposal)
    }

    fn reader(self) -> Reader<'a> {
        Reader::new(self.analyzer.world(), self.now)
    }

    fn ingress(self, key: &ObjectKey) -> OrRefused<&'a Arc<Ingress>> {
        match self.analyzer.world().get(key) {
            Lookup::Found(ingress) => Ok(ingress),
            _ if let Some(refusal) = gateway::refusal(self, key) => Err(refusal),
            Lookup::Missing => Err(ActionRefused(format!("There is no Ingress {key}"))),
            Lookup::Unknown(gap) => Err(ActionRefused(format!("Ingress {key} could not be read ({})", gap.name()))),
        }
    }

    fn group(self, id: &GroupId) -> OrRefused<&'a GroupReport> {
        self.snapshot.group(id).map(|it| &**it).ok_or_else(|| ActionRefused(format!("There is no group {id}")))
    }

    fn group_of(self, ingress: &ObjectKey) -> OrRefused<&'a GroupReport> {
        self.ingress(ingress)?;
        let Some(id) = self.analyzer.groups_of(ingress).first() else { refuse!("{ingress} is in no group") };
        self.group(id)
    }

    fn albs_of(self, group: &GroupId) -> impl Iterator<Item = &'a AlbReport> {
        self.snapshot.aws.load_balancers.iter().map(|it| &**it).filter(move |alb| alb.group.as_ref() == Some(group))
    }

    /// Refuses unless all Ingresses are visible: an unseen member may set the scheme, or own a catch-all route.
    fn require_whole_view(self) -> OrRefused<()> {
        match self.analyzer.world().coverage(Kind::Ingress) {
            Coverage::Complete => Ok(()),
            _ => Err("Only part of the group is visible, so the outcome cannot be told. It takes the right to list Ingresses in all namespaces, and no -n".into()),
        }
    }
}
