//! Checks whether an action worked, from what the cluster shows afterwards.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::{ActionContext, moves};
use crate::diagnose::{GroupReport, GroupState, is_lbc_event, is_provisioning};
use crate::model::objects::{Event, EventType, Ingress};
use crate::model::{
    GROUP_MOVE, GROUP_NAME, GroupId, IngressPatch, Kind, Lookup, MOVE, NextAttempt, ObjectKey, ObjectRef, Owner,
};
use crate::text::some_of;

/// How long to wait for an Event from LBC. It reconciles at once, but is silent while it creates an ALB.
const LBC_TIMEOUT: SignedDuration = SignedDuration::from_secs(150);
const BLOCKED_TIMEOUT: SignedDuration = SignedDuration::from_secs(20);
const DELETION_TIMEOUT: SignedDuration = SignedDuration::from_mins(5);

/// A condition that holds once an action has worked. A proposal's postconditions are checked in order.
#[derive(Clone, Debug, PartialEq)]
pub enum Postcondition {
    /// The Ingress has the new values, whether from a live edit or from Git.
    Patched(IngressPatch),
    /// The group's owner has reconciled again. `events` and `retry` are the baseline from before the action.
    Attempt { group: GroupId, events: Vec<Arc<Event>>, retry: Option<NextAttempt> },
    /// The Ingress with this uid is gone.
    Deletion { ingress: ObjectKey, uid: Option<String> },
    /// This Ingress carries the record of a move.
    MoveStarted(ObjectKey),
    /// The move of this certificate has ended, completed or cancelled.
    Move(String),
    /// The members are in group `to`, which tells a completed move from a cancelled one.
    Regrouped { members: Vec<ObjectKey>, to: String },
    /// KIAC has replaced the address `from` with that of a load balancer for this Ingress alone.
    Dedicated { ingress: ObjectKey, from: Option<String> },
}

#[derive(Clone, Debug, PartialEq)]
pub enum ActionStatus {
    Pending(String),
    Done(String),
    Failed(String),
    /// The wait timed out with no sign of success or failure.
    Unknown(String),
}

impl ActionStatus {
    /// Returns the worse of the two statuses, with both messages.
    pub(super) fn and(self, other: Self) -> Self {
        let worse = match (&self, &other) {
            (Self::Pending(_), _) | (_, Self::Pending(_)) => Self::Pending,
            (Self::Failed(_), _) | (_, Self::Failed(_)) => Self::Failed,
            (Self::Unknown(_), _) | (_, Self::Unknown(_)) => Self::Unknown,
            (Self::Done(_), Self::Done(_)) => Self::Done,
        };
        let words = |(Self::Pending(text) | Self::Done(text) | Self::Failed(text) | Self::Unknown(text))| text;
        worse(format!("{}; {}", words(self), words(other)))
    }
}

impl Postcondition {
    pub(super) fn attempt(report: &GroupReport) -> Self {
        let retry = report.progress.as_ref().and_then(|progress| progress.retry);
        Self::Attempt { group: report.group.id.clone(), events: report.events.clone(), retry }
    }

    /// Like `attempt`, for a group that `ingress` will join. The Ingress's old Events are part of the baseline.
    pub(super) fn attempt_with(cx: ActionContext<'_>, report: &GroupReport, ingress: &ObjectKey) -> Self {
        let mut attempt = Self::attempt(report);
        if let Self::Attempt { events, .. } = &mut attempt {
            events.extend(cx.reader().about::<Event>(ObjectRef::new(Kind::Ingress, ingress.clone())).cloned());
        }
        attempt
    }

    /// Resets the baseline of an `Attempt` to the current state.
    pub(super) fn rebase(&mut self, cx: ActionContext<'_>) {
        if let Self::Attempt { group, events, retry } = self
            && let Some(report) = cx.snapshot.group(group)
        {
            events.retain(|old| report.events.iter().all(|it| it.metadata.key != old.metadata.key));
            events.extend(report.events.iter().cloned());
            *retry = report.progress.as_ref().and_then(|progress| progress.retry);
        }
    }

    /// Checks the condition, which has been pending since `since`. It can time out, so call this about every second.
    pub fn evaluate(&self, cx: ActionContext<'_>, since: Timestamp) -> ActionStatus {
        let waited = cx.now.duration_since(since);
        let is_unread = |key| matches!(cx.analyzer.world().get::<Ingress>(key), Lookup::Unknown(_));
        match self {
            Self::Deletion { ingress, .. } if is_unread(ingress) => {
                ActionStatus::Unknown(format!("{ingress} can no longer be read"))
            }
            Self::Patched(patch @ IngressPatch { ingress, .. }) => match cx.ingress(ingress) {
                Err(refusal) => ActionStatus::Failed(refusal.0),
                Ok(it) if patch.is_applied_to(it) => ActionStatus::Done(format!("{ingress} is changed")),
                Ok(_) => ActionStatus::Pending(format!("waiting for the change to reach {ingress}")),
            },
            Self::Attempt { group, events, retry } => match cx.snapshot.group(group) {
                None => ActionStatus::Done(format!("{group} is gone")),
                Some(report) if group.owner == Owner::Albscope => engine_attempt(report, *retry),
                Some(report) => lbc_attempt(report, events, waited),
            },
            Self::Deletion { ingress, uid } => match cx.ingress(ingress).ok().filter(|it| it.metadata.uid == *uid) {
                None => ActionStatus::Done(format!("{ingress} is gone")),
                Some(it) if waited < DELETION_TIMEOUT => {
                    ActionStatus::Pending(format!("{ingress} waits for {}", some_of(&it.metadata.finalizers)))
                }
                Some(it) => ActionStatus::Unknown(format!(
                    "{ingress} is still held by {}. Is its controller running?",
                    some_of(&it.metadata.finalizers)
                )),
            },
            Self::MoveStarted(ingress) => {
                let metadata = cx.ingress(ingress).map(|it| &it.metadata);
                let has_record = metadata.is_ok_and(|it| it.annotation(MOVE).or(it.annotation(GROUP_MOVE)).is_some());
                match has_record || waited >= BLOCKED_TIMEOUT {
                    true => ActionStatus::Done("the move has begun".into()),
                    false => ActionStatus::Pending("waiting for the move to show".into()),
                }
            }
            Self::Move(certificate) => match cx.moving(certificate) {
                Some(doing) => ActionStatus::Pending(doing),
                None if cx.require_whole_view().is_ok() => ActionStatus::Done("the move is over".into()),
                None => ActionStatus::Unknown("Not all Ingresses can be read, so the move is out of sight".into()),
            },
            Self::Dedicated { ingress, from } => moves::dedicated_arrival(cx, ingress, from.as_deref(), waited),
            Self::Regrouped { members, to } => {
                let mut all = members.iter().filter_map(|key| cx.ingress(key).ok());
                match all.find(|it| it.metadata.annotation(GROUP_NAME) != Some(to)) {
                    Some(it) => ActionStatus::Failed(format!("the move has ended, and {} is not in {to}", it.key())),
                    None => ActionStatus::Done("the move is over".into()),
                }
            }
        }
    }
}

fn engine_attempt(report: &GroupReport, before: Option<NextAttempt>) -> ActionStatus {
    let id = &report.group.id;
    match report.progress.as_deref().filter(|progress| !progress.preview) {
        None => ActionStatus::Unknown(format!("No engine is seen to reconcile {id}")),
        Some(progress) => match (progress.retry, &progress.activity) {
            (None, None) => ActionStatus::Done(format!("{id} is reconciled")),
            (None, Some(activity)) => ActionStatus::Pending(format!("{id}: {activity}")),
            (retry, _) if retry == before => ActionStatus::Pending(format!("waiting for the attempt on {id}")),
            (Some(_), _) => ActionStatus::Failed(format!("{id} failed again: {}", report.summary)),
        },
    }
}

fn lbc_attempt(report: &GroupReport, before: &[Arc<Event>], waited: SignedDuration) -> ActionStatus {
    let id = &report.group.id;
    let (owner, is_blocked) = (id.owner, report.state == GroupState::Blocked);
    let mut fresh = report.events.iter().filter(|event| is_lbc_event(event) && !before.contains(event));
    if report.state == GroupState::Pending && fresh.clone().any(|event| is_provisioning(event)) {
        return ActionStatus::Done(format!("{owner} has reconciled {id}, whose ALB is provisioning"));
    }
    match fresh.clone().find(|event| event.r#type == EventType::Normal).filter(|_| !is_blocked).or_else(|| fresh.next())
    {
        Some(event) if event.r#type == EventType::Normal => ActionStatus::Done(format!("{owner} has reconciled {id}")),
        Some(event) => ActionStatus::Failed(format!("{owner} failed on {id} again: {}", event.message)),
        None if is_blocked && waited >= BLOCKED_TIMEOUT => ActionStatus::Unknown(format!(
            "{id} is still blocked, and {owner} said nothing. It throttles its warnings, and has none for some faults"
        )),
        None if waited >= LBC_TIMEOUT => {
            ActionStatus::Unknown(format!("{owner} has said nothing about {id}. Read its log"))
        }
        None => ActionStatus::Pending(format!("waiting for {owner} to report on {id}")),
    }
}
