//! LBC's reconcile history for a group, parsed from its members' Events.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;

use super::{Finding, GroupReport};
use crate::model::objects::gateway::GATEWAY_CONTROLLER;
use crate::model::objects::{Event, EventType, Ingress};
use crate::model::{Group, HELD_BACK, Kind, Member, ObjectKey, RECONCILE_FAILED, RECONCILED, Reader, SeenFailures};

const COMBINED: &str = "(combined from similar events): ";

/// The result that one of LBC's Events reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LbcOutcome {
    Succeeded,
    /// A reconcile of the whole group failed. Every active member gets the same Event.
    Failed(LbcStage),
    /// LBC could not resolve this Ingress's class or group. This does not count as a reconcile attempt.
    ClassError,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LbcStage {
    AddFinalizer,
    Build,
    Deploy,
    UpdateStatus,
    RemoveFinalizer,
}

/// A parsed Kubernetes Event from LBC, which may aggregate `count` similar occurrences.
#[derive(Clone, Copy, Debug)]
pub struct LbcEvent<'w> {
    pub event: &'w Arc<Event>,
    pub outcome: LbcOutcome,
    pub count: u32,
    pub first: Timestamp,
    pub last: Timestamp,
}

impl<'w> LbcEvent<'w> {
    /// `None` for another component's Event, and for one without a time.
    pub fn read(event: &'w Arc<Event>) -> Option<Self> {
        if !is_lbc_event(event) {
            return None;
        }
        let outcome = match (event.reason.as_str(), event.r#type) {
            ("SuccessfullyReconciled", EventType::Normal) => LbcOutcome::Succeeded,
            // The deploy has succeeded, and LBC will look again whether a Gateway's new ALB is active.
            ("FailedUpdateStatus", _) if is_provisioning(event) => LbcOutcome::Succeeded,
            ("FailedAddFinalizer", _) => LbcOutcome::Failed(LbcStage::AddFinalizer),
            ("FailedBuildModel", _) => LbcOutcome::Failed(LbcStage::Build),
            ("FailedDeployModel", _) => LbcOutcome::Failed(LbcStage::Deploy),
            ("FailedUpdateStatus", _) => LbcOutcome::Failed(LbcStage::UpdateStatus),
            ("FailedRemoveFinalizer", _) => LbcOutcome::Failed(LbcStage::RemoveFinalizer),
            ("FailedLoadGroupID", _) => LbcOutcome::ClassError,
            _ => return None,
        };
        let last = event.last_seen()?;
        let first = event.first_timestamp.map_or(last, |first| first.min(last));
        Some(Self { event, outcome, count: event.count.unwrap_or(1).max(1), first, last })
    }

    pub fn is_failure(&self) -> bool {
        matches!(self.outcome, LbcOutcome::Failed(_))
    }

    pub fn is_success(&self) -> bool {
        self.outcome == LbcOutcome::Succeeded
    }

    /// Whether the Event combines occurrences whose messages differ, such as by a request id.
    pub fn is_combined(&self) -> bool {
        self.event.message.starts_with(COMBINED)
    }

    /// The sort key for an Event's latest update. Timestamps are truncated to the second, so the resourceVersion breaks
    /// ties. Failing that, a success sorts last: a failure after it would be retried at once, and show in a later
    /// second.
    pub fn recency(&self) -> (Timestamp, Option<u64>, bool) {
        (self.last, revision(self.event), self.is_success())
    }

    /// LBC's error, without the words that every such Event starts with.
    pub fn error(&self) -> &'w str {
        let message = self.event.message.strip_prefix(COMBINED).unwrap_or(&self.event.message);
        message.split_once(" due to ").filter(|(lead, _)| !lead.contains(':')).map_or(message, |(_, error)| error)
    }

    /// The Ingress that LBC's error names, if any.
    pub fn named_ingress(&self) -> Option<ObjectKey> {
        self.error().split("ingress: ").skip(1).find_map(|rest| {
            let (key, _) = rest.split_once(": ")?;
            key.parse().ok().filter(|_| !key.contains(' '))
        })
    }
}

/// Whether LBC or EKS Auto Mode may have posted an Event. Auto Mode's source component is unconfirmed.
pub fn is_lbc_event(event: &Event) -> bool {
    matches!(event.source.component.as_str(), "ingress" | GATEWAY_CONTROLLER | "")
        || event.source.component.starts_with("eks")
}

pub fn is_provisioning(event: &Event) -> bool {
    event.message.ends_with("Monitoring provisioning state")
}

pub fn revision(event: &Event) -> Option<u64> {
    event.metadata.resource_version.as_ref()?.parse().ok()
}

pub fn events_of<'w>(ingress: &Ingress, world: &Reader<'w>) -> impl Iterator<Item = &'w Arc<Event>> {
    world.events(Kind::Ingress, &ingress.metadata)
}

/// The Events of an Ingress or a Gateway. LBC posts none on a route.
fn member_events<'w>(member: &Member, world: &Reader<'w>) -> impl Iterator<Item = &'w Arc<Event>> {
    let has_events = matches!(member.kind(), Kind::Ingress | Kind::Gateway);
    has_events.then(|| world.events(member.kind(), member.metadata())).into_iter().flatten()
}

/// The latest Event that albscope's own engine posted on `ingress`.
pub fn last_engine_event<'w>(ingress: &Ingress, world: &Reader<'w>) -> Option<&'w Arc<Event>> {
    let own = events_of(ingress, world).filter(|event| is_engine_event(event));
    own.max_by_key(|event| (event.last_seen(), revision(event)))
}

/// Whether the Event is the engine's report on a member. Operator actions post Events from the same component.
pub fn is_engine_event(event: &Event) -> bool {
    event.source.component == Event::OWN_SOURCE
        && [HELD_BACK, RECONCILED, RECONCILE_FAILED].contains(&event.reason.as_str())
}

/// Every member's Events, whoever sent them, newest first.
pub fn group_events(group: &Group, world: &Reader<'_>) -> Vec<Arc<Event>> {
    let mut events: Vec<_> = group.members.iter().flat_map(|member| member_events(member, world)).cloned().collect();
    events.sort_by_cached_key(|event| Reverse((event.last_seen(), revision(event))));
    events
}

/// The failures to remember until a success is seen: LBC's latest on each member, and those of TargetGroupBindings.
pub fn open_failures(history: &EventHistory<'_>, findings: &[Finding]) -> SeenFailures {
    let members = history.failure().into_iter().flat_map(|_| &history.by_member);
    let of_members = members.filter_map(|events| events.open_failures().pop()).map(|failure| failure.event);
    let of_bindings = findings.iter().filter(|finding| finding.hop.is_some()).filter_map(|it| it.event.as_ref());
    let events = of_members.chain(of_bindings).unique_by(|event| &event.metadata.key);
    events.filter_map(|event| Some((event.subject()?, Arc::clone(event)))).into_group_map()
}

impl GroupReport {
    /// An estimate of when a blocked group's failures began, from LBC's Events. Older ones may have expired.
    pub fn blocked_since(&self) -> Option<Timestamp> {
        let blocker = self.findings.iter().find(|finding| finding.stops_owner())?;
        let events = MemberEvents::new(&self.events);
        let success = events.last_success().map(|report| report.last);
        let is_since_success = |at: &Timestamp| success.is_none_or(|success| success <= *at);
        // An Event that recurs keeps its first time, though there was a success in between.
        let failures = events.open_failures().into_iter().flat_map(|report| [report.first, report.last]);
        let edit = blocker.changed.as_ref().map(|write| write.at).filter(|_| success.is_some());
        let deleted = blocker.culprit.as_ref().and_then(|key| self.group.member(key)?.metadata().deleted);
        failures.chain(edit).chain(deleted).filter(is_since_success).min()
    }

    /// Whether LBC's latest reconcile Event on an active member is a failure.
    pub fn last_attempt_failed(&self) -> bool {
        if let Some(own) = self.group.members.first().filter(|_| self.group.id.is_gateway()) {
            return EventHistory { by_member: vec![MemberEvents::of_gateway(own, &self.events)] }.failure().is_some();
        }
        let active: HashSet<_> = self.group.active().map(|member| member.key()).collect();
        let is_current = |event: &&Arc<Event>| event.subject().is_some_and(|it| active.contains(&it.key));
        EventHistory { by_member: vec![MemberEvents::new(self.events.iter().filter(is_current))] }.failure().is_some()
    }
}

/// LBC's Events on one Ingress, oldest first.
#[derive(Clone, Debug)]
pub struct MemberEvents<'w>(Vec<LbcEvent<'w>>);

impl<'w> MemberEvents<'w> {
    pub fn new(events: impl IntoIterator<Item = &'w Arc<Event>>) -> Self {
        let mut reports: Vec<_> = events.into_iter().filter_map(LbcEvent::read).collect();
        reports.sort_by_cached_key(LbcEvent::recency);
        Self(reports)
    }

    /// The Events of a Gateway, without the failures that came before its status turned to Accepted again.
    fn of_gateway(own: &Member, events: impl IntoIterator<Item = &'w Arc<Event>>) -> Self {
        let accepted = own.gateway().and_then(|gateway| gateway.status.accepted()).filter(|it| it.is_true());
        let recovered = accepted.and_then(|condition| condition.last_transition_time);
        let mut all = Self::new(events);
        all.0.retain(|report| !report.is_failure() || recovered.is_none_or(|recovered| recovered <= report.last));
        all
    }

    pub fn reports(&self) -> &[LbcEvent<'w>] {
        &self.0
    }

    pub fn last_success(&self) -> Option<&LbcEvent<'w>> {
        self.0.iter().rfind(|report| report.is_success())
    }

    /// The failures since the last success, oldest first.
    pub fn open_failures(&self) -> Vec<LbcEvent<'w>> {
        let since_success = self.0.rsplit(LbcEvent::is_success).next().unwrap_or_default();
        since_success.iter().copied().filter(LbcEvent::is_failure).collect()
    }

    /// LBC's failure to resolve the Ingress's class or group, if that is its latest Event.
    pub fn class_error(&self) -> Option<&LbcEvent<'w>> {
        self.0.last().filter(|report| report.outcome == LbcOutcome::ClassError)
    }
}

/// LBC's Events on each active member of a group. Other members' Events are stale, or concern another group.
#[derive(Default)]
pub struct EventHistory<'w> {
    pub by_member: Vec<MemberEvents<'w>>,
}

impl<'w> EventHistory<'w> {
    pub fn of(group: &Group, world: &Reader<'w>) -> Self {
        let Some(own) = group.members.first().filter(|_| group.id.is_gateway()) else {
            return Self { by_member: group.active().map(|it| MemberEvents::new(member_events(it, world))).collect() };
        };
        Self { by_member: vec![MemberEvents::of_gateway(own, member_events(own, world))] }
    }

    /// The Event of the latest reconcile attempt that posted one.
    pub fn last_attempt(&self) -> Option<&LbcEvent<'w>> {
        let reports = self.by_member.iter().flat_map(MemberEvents::reports);
        reports.filter(|report| report.outcome != LbcOutcome::ClassError).max_by_key(|report| report.recency())
    }

    pub fn failure(&self) -> Option<&LbcEvent<'w>> {
        self.last_attempt().filter(|report| report.is_failure())
    }

    pub fn success(&self) -> Option<&LbcEvent<'w>> {
        self.last_attempt().filter(|report| report.is_success())
    }
}
