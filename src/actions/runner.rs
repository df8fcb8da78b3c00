//! Runs confirmed actions: starts their writes, tracks their outcomes, and advances moves between LBC's groups.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::moves::{self, GroupMoveState};
use super::{
    ActionContext, ActionRefused, ActionStatus, EditError, GitOpsPatch, Intent, Postcondition, Proposal, apply_edits,
};
use crate::model::objects::EventType;
use crate::model::{GroupId, JournalEntry, ObjectKey, Owner};
use crate::plan::ClusterWrite;
use crate::ports::{ApiError, ClusterWriter, DnsLookup, IngressEdit, IngressEditor};

/// How often to step without an event, since timeouts and drains depend only on the time.
const TICK: SignedDuration = SignedDuration::from_secs(1);
/// The wait before a move's write is sent again, if it failed or has not come back through the Ingress watch.
const RESEND_INTERVAL: SignedDuration = SignedDuration::from_secs(5);
const LOOKUP_INTERVAL: SignedDuration = SignedDuration::from_secs(30);
const MAX_ENDED_ACTIONS: usize = 50;

#[derive(Default)]
pub struct ActionRunner {
    pub move_scope: MoveScope,
    started: Vec<RunningAction>,
    serial: u64,
    move_states: Vec<GroupMoveState>,
    /// Each move's latest write and when it was answered, by certificate.
    sent: BTreeMap<String, (IngressEdit, Option<Timestamp>)>,
    /// DNS lookups by host and ALB address: whether the host resolved to the address, and when it was looked up.
    lookups: BTreeMap<(String, String), (bool, Timestamp)>,
    journal: Vec<JournalEntry>,
}

/// The moves whose writes an `ActionRunner` makes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum MoveScope {
    #[default]
    Every,
    /// Only the move of this certificate, or none.
    Only(Option<String>),
}

/// A confirmed action and its progress.
#[derive(Clone, Debug, PartialEq)]
pub struct RunningAction {
    pub id: ActionId,
    pub title: String,
    pub status: ActionStatus,
    /// The changes that the operator has to make in Git.
    pub at_source: Vec<GitOpsPatch>,
    /// Whether the action's own writes have finished, successfully or not.
    pub is_written: bool,
    /// When the action reached its current postcondition, or ended.
    pub since: Timestamp,
    /// The action's edits, once they have been applied.
    made: Option<Vec<IngressEdit>>,
    postconditions: Vec<Postcondition>,
    outcomes: Vec<ActionStatus>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ActionId(u64);

/// Why a confirmed action was not started.
#[derive(Clone, Debug, PartialEq)]
pub enum CommitError {
    Refused(ActionRefused),
    /// The cluster has changed since the proposal was shown. This is the new proposal.
    Changed(Box<Proposal>),
}

/// I/O for an action. Effects may run concurrently, and each has exactly one [`ActionOutcome`].
#[derive(Debug)]
pub enum ActionEffect {
    Write { origin: WriteOrigin, edits: Vec<IngressEdit>, events: Vec<ClusterWrite> },
    LookUp { host: String, address: String },
}

#[derive(Debug)]
pub enum ActionOutcome {
    /// `Ok(Some(error))` means that the edits were applied, but posting their Event failed.
    Written { origin: WriteOrigin, edits: Vec<IngressEdit>, result: Result<Option<ApiError>, EditError> },
    /// `leads_there` is whether the host resolves to the address.
    LookedUp { host: String, address: String, leads_there: bool },
}

#[derive(Clone, Debug)]
pub enum WriteOrigin {
    Action(ActionId),
    /// The move of this certificate.
    Move(String),
}

impl ActionEffect {
    pub async fn run(self, cluster: &(impl IngressEditor + ClusterWriter), dns: &impl DnsLookup) -> ActionOutcome {
        match self {
            Self::LookUp { host, address } => {
                ActionOutcome::LookedUp { leads_there: dns.points_at(&host, &address).await, host, address }
            }
            Self::Write { origin, edits, events } => {
                let mut result = apply_edits(cluster, &edits).await.map(|()| None);
                if let Ok(unrecorded) = &mut result {
                    for event in &events {
                        *unrecorded = cluster.write(event).await.err().or(unrecorded.take());
                    }
                }
                ActionOutcome::Written { origin, edits, result }
            }
        }
    }
}

impl ActionRunner {
    /// Proposes the action again, and starts it if it matches `shown`. Without `shown`, only a routine action starts.
    pub fn commit(
        &mut self,
        cx: ActionContext<'_>,
        intent: &Intent,
        shown: Option<&Proposal>,
    ) -> Result<(ActionId, Proposal, ActionEffect), CommitError> {
        let proposal = cx.propose(intent).map_err(CommitError::Refused)?;
        if !shown.map_or(proposal.is_routine && !proposal.is_futile, |shown| proposal.is_as_shown(shown)) {
            return Err(CommitError::Changed(Box::new(proposal)));
        }
        let Proposal { title, edits, at_source, postconditions, .. } = proposal.clone();
        let patched = at_source.iter().map(|it| it.patch.ingress.clone());
        let subjects: BTreeSet<_> = edits.iter().map(IngressEdit::subject).chain(patched).collect();
        let events = subjects.iter().filter_map(|key| event(cx, key, &title)).collect();
        self.serial += 1;
        let (id, status) = (ActionId(self.serial), ActionStatus::Pending("writing".into()));
        self.started.push(RunningAction {
            id,
            title,
            status,
            at_source,
            is_written: false,
            since: cx.now,
            made: None,
            postconditions,
            outcomes: Vec::new(),
        });
        Ok((id, proposal, ActionEffect::Write { origin: WriteOrigin::Action(id), edits, events }))
    }

    /// Updates the status of every action and move. Moves advance only if `may_write` is set.
    pub fn step(&mut self, cx: ActionContext<'_>, may_write: bool) -> Vec<ActionEffect> {
        let resolved =
            self.lookups.iter().filter(|(_, (leads_there, _))| *leads_there).map(|(it, _)| it.clone()).collect();
        self.move_states = moves::move_states(cx, &resolved);
        self.sent.retain(|certificate, _| self.move_states.iter().any(|it| it.record.certificate == *certificate));
        // A DNS result is valid only during the stage that asked for it.
        let is_asking = self.move_states.iter().any(|it| it.stage >= moves::MoveStage::Dns);
        self.lookups.retain(|_, _| is_asking);
        self.started
            .iter_mut()
            .filter(|action| action.is_written && action.is_open())
            .for_each(|action| action.follow(cx));
        let excess = self.started.iter().filter(|action| !action.is_open()).count().saturating_sub(MAX_ENDED_ACTIONS);
        self.started.extract_if(.., |action| !action.is_open()).take(excess).for_each(drop);

        let mut effects = Vec::new();
        // An action's own writes, especially a cancel, go before any move's.
        let may_write = may_write && self.started.iter().all(|action| action.has_shown(cx));
        let is_ours = |move_state: &&GroupMoveState| match &self.move_scope {
            MoveScope::Every => may_write,
            MoveScope::Only(certificate) => may_write && certificate.as_ref() == Some(&move_state.record.certificate),
        };
        for move_state in self.move_states.iter().filter(is_ours) {
            let certificate = &move_state.record.certificate;
            let is_due = |edit: &&IngressEdit| {
                self.sent.get(certificate).is_none_or(|(last, answered)| {
                    answered.is_some_and(|at| !last.is_like(edit) || cx.now >= at + RESEND_INTERVAL)
                })
            };
            if let Some(edit) = move_state.next.as_ref().filter(is_due) {
                self.sent.insert(certificate.clone(), (edit.clone(), None));
                let origin = WriteOrigin::Move(certificate.clone());
                effects.push(ActionEffect::Write { origin, edits: vec![edit.clone()], events: Vec::new() });
            }
            for pair @ (host, address) in &move_state.lookups {
                if self.lookups.get(pair).is_none_or(|(_, asked)| cx.now >= *asked + LOOKUP_INTERVAL) {
                    self.lookups.insert(pair.clone(), (false, cx.now));
                    effects.push(ActionEffect::LookUp { host: host.clone(), address: address.clone() });
                }
            }
        }
        effects
    }

    /// Records the outcome of an effect. Call `step` afterwards.
    pub fn complete(&mut self, outcome: ActionOutcome, cx: ActionContext<'_>) {
        let (origin, edits, result) = match outcome {
            ActionOutcome::Written { origin, edits, result } => (origin, edits, result),
            ActionOutcome::LookedUp { host, address, leads_there } => {
                return self.lookups.get_mut(&(host, address)).into_iter().for_each(|(seen, _)| *seen = leads_there);
            }
        };
        let is_stale = result.as_ref().is_err_and(|it| matches!(it.error, ApiError::Conflict | ApiError::Gone));
        match origin {
            WriteOrigin::Move(certificate) => {
                self.sent.get_mut(&certificate).into_iter().for_each(|(_, answered)| *answered = Some(cx.now));
                // Another process may be advancing the same move.
                if is_stale {
                    return;
                }
            }
            WriteOrigin::Action(id) => {
                for action in self.started.iter_mut().filter(|action| action.id == id) {
                    (action.is_written, action.since) = (true, cx.now);
                    action.made = result.is_ok().then(|| edits.clone());
                    match &result {
                        Ok(_) => action.follow(cx),
                        Err(error) => action.status = ActionStatus::Failed(error.to_string()),
                    }
                }
            }
        }
        let entry = |edit: &IngressEdit, what, result| {
            let subject = edit.subject();
            let group = cx.analyzer.groups_of(&subject).first().cloned();
            let group = group.unwrap_or_else(|| GroupId::implicit(Owner::Other, &subject));
            JournalEntry { at: cx.now, group, what, result }
        };
        let outcome = result.as_ref().map(drop).map_err(ToString::to_string);
        self.journal.extend(edits.iter().map(|edit| entry(edit, edit.to_string(), outcome.clone())));
        if let (Ok(Some(error)), Some(edit)) = (result, edits.first()) {
            let why = format!("The action went through, but left no Event: {error}");
            self.journal.push(entry(edit, "post an Event".into(), Err(why)));
        }
    }

    pub fn deadline(&self, now: Timestamp) -> Option<Timestamp> {
        (!self.move_states.is_empty() || self.started.iter().any(RunningAction::is_open)).then(|| now + TICK)
    }

    /// The running and recently ended actions, oldest first.
    pub fn started(&self) -> &[RunningAction] {
        &self.started
    }

    pub fn move_states(&self) -> &[GroupMoveState] {
        &self.move_states
    }

    pub fn take_journal(&mut self) -> Vec<JournalEntry> {
        std::mem::take(&mut self.journal)
    }
}

impl RunningAction {
    pub fn is_open(&self) -> bool {
        matches!(self.status, ActionStatus::Pending(_))
    }

    /// The certificate whose move this action is waiting for.
    pub fn awaited_move(&self) -> Option<&str> {
        if let Some(Postcondition::Move(certificate)) = self.postconditions.first() { Some(certificate) } else { None }
    }

    /// Whether the action's writes failed or are still pending.
    pub fn is_unwritten(&self) -> bool {
        self.made.is_none()
    }

    /// Whether the Ingress watch has shown this action's writes. Until then, a cancelled move would seem to go on.
    fn has_shown(&self, cx: ActionContext<'_>) -> bool {
        let is_behind = |edit: &IngressEdit| {
            let IngressEdit::Annotate { ingress, version, changes } = edit else { return false };
            changes.iter().any(|it| it.old != it.new)
                && version.is_some()
                && cx.ingress(ingress).is_ok_and(|it| it.metadata.resource_version == *version)
        };
        self.is_written && !self.made.iter().flatten().any(is_behind)
    }

    fn follow(&mut self, cx: ActionContext<'_>) {
        while let Some((postcondition, later)) = self.postconditions.split_first_mut() {
            let status = postcondition.evaluate(cx, self.since);
            let is_premise = matches!(
                postcondition,
                Postcondition::Patched(_) | Postcondition::MoveStarted(_) | Postcondition::Move(_)
            );
            if let ActionStatus::Pending(_) = status {
                // If the change has to come from Git, only reconciles after its arrival show whether it worked.
                later.iter_mut().filter(|_| is_premise && !self.at_source.is_empty()).for_each(|it| it.rebase(cx));
                return self.status = status;
            }
            let has_worked = matches!(status, ActionStatus::Done(_));
            self.postconditions.drain(..if is_premise && !has_worked { self.postconditions.len() } else { 1 });
            self.outcomes.extend(Some(status).filter(|_| !is_premise || self.postconditions.is_empty()));
            self.since = cx.now;
        }
        self.at_source.clear();
        let all = self.outcomes.drain(..).reduce(ActionStatus::and);
        self.status = all.unwrap_or_else(|| ActionStatus::Done("there was nothing to write".into()));
    }
}

fn event(cx: ActionContext<'_>, key: &ObjectKey, title: &str) -> Option<ClusterWrite> {
    let uid = cx.ingress(key).ok()?.metadata.uid.clone()?;
    let (ingress, message) = (key.clone(), title.into());
    Some(ClusterWrite::Event { ingress, uid, r#type: EventType::Normal, reason: "OperatorAction", message })
}
