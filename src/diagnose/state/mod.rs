//! A group's state, derived from its findings and its controller's latest Events.

mod gateway;
mod managed;

use itertools::Itertools;

use super::checks::{self, actions, class, deletion, events, stacks};
use super::{CheckContext, Finding, GroupState, Impact, NextRetry, Severity, backoff};
use crate::model::{Coverage, CoverageGap, Field, Kind, LbcChange, Member, MemberState, Owner};

const FIXED: &str = "fixed, awaiting retry";

/// Adds the findings about Events, deletions and live ALBs. Returns the group's state, summary and next retry.
pub fn assess(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) -> (GroupState, String, Option<NextRetry>) {
    let CheckContext { group, world, .. } = *cx;
    if !group.id.is_implicit()
        && !group.id.is_gateway()
        && matches!(world.coverage(Kind::Ingress), Coverage::Namespace(_))
    {
        world.note_blind_spot(Kind::Ingress, CoverageGap::OtherNamespaces);
    }

    let assess = match group.id.owner {
        Owner::Albscope => managed::assess,
        _ if group.id.is_gateway() => gateway::assess,
        _ => assess_unmanaged,
    };
    match assess(cx, findings) {
        (GroupState::Ready, _, retry) if group.members.iter().any(|member| member.metadata().is_proposed) => {
            (GroupState::Pending, "not applied yet".to_owned(), retry)
        }
        (GroupState::Ready, summary, retry) if group.id.owner != Owner::Other => match unread_backends(cx) {
            None => (GroupState::Ready, summary, retry),
            Some(CoverageGap::Loading | CoverageGap::OtherNamespaces) => {
                (GroupState::Unknown, format!("{summary}; its backends have not been read"), retry)
            }
            Some(gap) => (GroupState::Ready, format!("{summary}; endpoints unchecked ({})", gap.name()), retry),
        },
        assessment => assessment,
    }
}

/// Why the endpoints of some member cannot be seen. Files are exempt, as they rarely hold any.
fn unread_backends(cx: &CheckContext<'_>) -> Option<CoverageGap> {
    let slices = cx.world.coverage(Kind::EndpointSlice);
    let gap = cx.group.active().filter(|it| it.listeners().is_empty()).find_map(|member| slices.gap_at(member.key()));
    cx.world.is_loading().then_some(CoverageGap::Loading).or(gap).filter(|gap| *gap != CoverageGap::NotInFiles)
}

fn assess_unmanaged(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) -> (GroupState, String, Option<NextRetry>) {
    let CheckContext { group, world, .. } = *cx;
    findings.extend(deletion::own_obstacles(cx));
    if group.id.owner.runs_lbc() {
        events::check(cx, findings);
    }
    let waiting = deletion::waiting(cx, findings);
    findings.extend(waiting);
    if cx.resources.identity.is_usable() && group.id.owner != Owner::Other {
        checks::service(cx, findings);
    }
    checks::traffic::check(cx, findings);

    let is_silent = fails_without_events(cx, findings);
    let is_running = cx.lbc.outage.is_none();
    // Auto Mode's backoff is unconfirmed.
    let is_predictable = is_running && !is_silent && group.id.owner == Owner::Lbc;
    let retry = backoff::next_attempt(&cx.history, cx.flags.version, &|moment| world.has_passed(moment))
        .filter(|_| is_predictable);
    let retry = retry.or_else(|| stacks::next_poll(cx, findings));
    let (state, mut summary) = state_of(cx, findings);
    if is_silent && is_running {
        summary += " (LBC retries this without Events, so no countdown)";
    }
    (state, summary, retry)
}

fn state_of(cx: &CheckContext<'_>, findings: &[Finding]) -> (GroupState, String) {
    // A waiting deletion is only a symptom, so it ranks last. A finding with the controller's Event ranks first.
    let rank = |finding: &&Finding| (finding.code == deletion::BEHIND_SIBLING, finding.event.is_none(), finding.effect);
    if let Some(blocker) = findings.iter().filter(|finding| finding.stops_owner()).min_by_key(rank) {
        return (GroupState::Blocked, summarize(blocker));
    }
    if let Some(isolation) = findings.iter().find(|finding| finding.code == actions::ISOLATED) {
        return (GroupState::Degraded, summarize(isolation));
    }
    if cx.group.active().next().is_none() {
        let slow = findings.iter().find(|finding| finding.code == deletion::SLOW);
        return (GroupState::Pending, slow.map_or_else(|| "being removed".to_owned(), summarize));
    }
    if let Some(unread) = unread(cx).filter(|_| cx.history.success().is_none()) {
        let but = if cx.history.failure().is_some() { "last error fixed, but " } else { "" };
        return (GroupState::Unknown, format!("{but}could not read {unread}"));
    }
    if cx.history.failure().is_some() {
        return (GroupState::Pending, FIXED.to_owned());
    }
    if let Some(member) = undeployed(cx) {
        let summary = match cx.group.id.owner {
            Owner::Lbc if cx.lbc.outage.is_some() => "not deployed yet, and LBC is down".to_owned(),
            Owner::Other => "not checked: another controller's, with no address yet".to_owned(),
            _ => lacks_address(cx, member),
        };
        return (GroupState::Pending, summary);
    }
    match misrouting(findings) {
        Some(fault) => (GroupState::Degraded, summarize(fault)),
        None if is_owner_down(cx) && cx.history.success().is_none() => {
            (GroupState::Unknown, format!("has an address, but {} is down and no success is seen", cx.group.id.owner))
        }
        None if cx.group.id.owner == Owner::Other => {
            (GroupState::Ready, "not checked: another controller's, with an address".into())
        }
        None => (GroupState::Ready, "reconciled".to_owned()),
    }
}

fn is_owner_down(cx: &CheckContext<'_>) -> bool {
    match cx.resources.kiac {
        Some(kiac) => kiac.outage.is_some(),
        None => cx.lbc.outage.is_some(),
    }
}

fn lacks_address(cx: &CheckContext<'_>, member: &Member) -> String {
    match cx.group.members.len() {
        1 => "no address yet".to_owned(),
        _ => format!("{} has no address yet", member.key()),
    }
}

/// The worst finding that makes some traffic go wrong.
fn misrouting(findings: &[Finding]) -> Option<&Finding> {
    let misroutes = |finding: &&Finding| {
        matches!(finding.effect, Impact::SilentMisroute | Impact::Tolerated) && finding.severity <= Severity::Warning
    };
    findings.iter().filter(misroutes).min_by_key(|finding| (finding.severity, finding.effect))
}

/// The finding's headline, without naming the culprit twice.
fn summarize(finding: &Finding) -> String {
    let names_culprit = finding.culprit.as_ref().is_some_and(|culprit| finding.message.starts_with(culprit.as_str()));
    if names_culprit { finding.message.clone() } else { finding.headline() }
}

/// Lists the unreadable kinds that could hide a blocking finding.
fn unread(cx: &CheckContext<'_>) -> Option<String> {
    let mut spots = cx.world.blind_spots();
    // Only Events reveal LBC's failures in AWS, so unread Events count too. Files are exempt, as they rarely hold any.
    if let (Owner::Lbc | Owner::AutoMode, Coverage::Unchecked(gap)) =
        (cx.group.id.owner, cx.world.coverage(Kind::Event))
    {
        spots.extend((*gap != CoverageGap::NotInFiles).then(|| (Kind::Event, gap.clone())));
    }
    let describe =
        |(kind, gap): &(Kind, CoverageGap)| format!("{} ({})", kind.api().plural, gap.name().replace('-', " "));
    (!spots.is_empty()).then(|| spots.iter().map(describe).join(", "))
}

/// The first active member that the controller has not yet deployed.
fn undeployed<'a>(cx: &CheckContext<'a>) -> Option<&'a Member> {
    let succeeded = cx.history.success().map(|report| report.last);
    let is_deployed = |index: usize, member: &Member| {
        member.address().is_some()
            || cx.history.by_member.get(index).is_some_and(|events| events.last_success().is_some())
            || member.metadata().created.zip(succeeded).is_some_and(|(created, succeeded)| created < succeeded)
    };
    cx.group.active().enumerate().find(|(index, member)| !is_deployed(*index, member)).map(|(_, member)| member)
}

/// Whether LBC fails on the group without posting Events, so that existing Events are stale. That happens when it fails
/// while loading the members, or when no active member is left to post on.
fn fails_without_events(cx: &CheckContext<'_>, findings: &[Finding]) -> bool {
    let members = &cx.group.members;
    let at_load = |finding: &Finding| {
        let is_order = finding.origin.as_ref().is_some_and(|origin| origin.field == Field::alb("group.order"));
        let is_class = finding.event.as_ref().is_some_and(|event| event.reason == "FailedLoadGroupID");
        (finding.effect.blocks() && is_order)
            || (finding.effect == Impact::BlocksGroup && is_class)
            || finding.code == class::SEVERAL_DEFAULT_CLASSES
    };
    let fails_load = |member: &Member| {
        member.claimed
            && matches!(member.state, MemberState::InvalidClass(_))
            && cx.flags.has(LbcChange::InvalidClassFailsGroup)
    };
    let is_stuck = |finding: &Finding| finding.effect == Impact::BlocksDeletion && finding.severity == Severity::Error;
    cx.group.id.owner == Owner::Lbc
        && members.iter().any(|member| member.claimed)
        && (members.iter().any(fails_load)
            || findings.iter().any(at_load)
            || (cx.group.active().next().is_none() && findings.iter().any(is_stuck)))
}

#[cfg(test)]
mod tests;
