//! The state of a managed group: from the engine's progress, or else from its Events and addresses.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{FIXED, lacks_address, misrouting, summarize, unread};
use crate::diagnose::checks::managed::{errors, holds, moves, named_groups};
use crate::diagnose::checks::{self, deletion, managed};
use crate::diagnose::history::last_engine_event;
use crate::diagnose::{CheckContext, Finding, GroupState, NextRetry, RetryCertainty, held_back};
use crate::model::{
    CoverageGap, EngineLiveness, GroupProgress, HoldReason, Member, NextAttempt, ObjectKey, RECONCILED,
};
use crate::text::count;

pub fn assess(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) -> (GroupState, String, Option<NextRetry>) {
    managed::adjust_effects(findings);
    for check in [holds::check, errors::check, moves::check, named_groups::check] {
        check(cx, findings);
    }
    findings.extend(deletion::own_obstacles(cx));
    let slow = deletion::waiting(cx, findings);
    findings.extend(slow);
    if cx.resources.identity.is_usable() {
        checks::service(cx, findings);
    }
    checks::traffic::check(cx, findings);

    let (state, summary) = state_of(cx, findings);
    let certainty = RetryCertainty::Exact;
    let exact = |NextAttempt { at, failures }| NextRetry { at, failures: Some(failures), certainty };
    let retry = cx.running().and_then(|progress| progress.retry).map(exact);
    (state, summary, retry)
}

fn state_of(cx: &CheckContext<'_>, findings: &[Finding]) -> (GroupState, String) {
    let held = held_back(findings, cx.progress);
    let free = cx.group.active().filter(|member| !held.contains(member.key())).collect_vec();
    let stops = findings.iter().filter(|it| it.stops_owner());
    let rank = |stop: &&Finding| {
        (stop.code != errors::UNATTENDED, stop.culprit.is_some(), stop.code == holds::PORT_KEPT_SHUT, stop.effect)
    };
    if let Some(worst) = stops.min_by_key(rank) {
        let is_serving = free.iter().any(|member| member.address().is_some());
        return match pending_work(cx, &free) {
            _ if worst.blocks_others() || free.is_empty() => (GroupState::Blocked, summarize(worst)),
            Some(work) if !is_serving => (GroupState::Pending, format!("{work}; {}", held_summary(&held))),
            _ => (GroupState::Degraded, summarize(worst)),
        };
    }
    if cx.group.active().next().is_none() {
        let slow = findings.iter().find(|finding| finding.code == deletion::SLOW).map(summarize);
        let activity = cx.running().and_then(|progress| progress.activity.clone());
        return (GroupState::Pending, slow.or(activity).unwrap_or_else(|| "being removed".to_owned()));
    }
    if let Some(error) = cx.running().and_then(GroupProgress::unknown_error) {
        let unknown = || (GroupState::Unknown, error.to_string());
        return misrouting(findings).map_or_else(unknown, |fault| (GroupState::Degraded, summarize(fault)));
    }
    if let Some(unknown) = unknown(cx) {
        return (GroupState::Unknown, unknown);
    }
    if let Some(work) = pending_work(cx, &free) {
        return (GroupState::Pending, work);
    }
    match (misrouting(findings), soft_gate(cx)) {
        (Some(fault), _) => (GroupState::Degraded, summarize(fault)),
        (None, Some(awaited)) => (GroupState::Pending, awaited),
        (None, None) => {
            (GroupState::Ready, cx.running().and_then(|it| it.activity.clone()).unwrap_or_else(|| "reconciled".into()))
        }
    }
}

/// The reason for a closed gate, if any. A new member's address is published before its targets are healthy.
fn soft_gate(cx: &CheckContext<'_>) -> Option<String> {
    let staying = cx.running()?.members.values().filter(|member| member.alb_move.is_none());
    staying.flat_map(|member| &member.gates).find_map(|gate| gate.status.why_closed().map(str::to_owned))
}

fn held_summary(held: &BTreeSet<&ObjectKey>) -> String {
    match held.iter().exactly_one() {
        Ok(only) => format!("{only} is held back"),
        Err(_) if held.is_empty() => "a deletion is stuck".to_owned(),
        Err(_) => format!("{} are held back", count(held.len(), "member")),
    }
}

fn unknown(cx: &CheckContext<'_>) -> Option<String> {
    if cx.running().is_some() {
        return None;
    }
    let is_reconciled =
        |member: &Member| last_engine_event(member.ingress(), cx.world).is_some_and(|it| it.reason == RECONCILED);
    if let Some(unread) = unread(cx).filter(|_| !cx.group.active().all(is_reconciled)) {
        return Some(format!("could not read {unread}"));
    }
    match &cx.controllers.engine {
        EngineLiveness::Unknown(gap) if *gap != CoverageGap::NotInFiles => {
            Some(format!("could not read leases ({}), so an engine may not be running", gap.name().replace('-', " ")))
        }
        _ => None,
    }
}

/// Describes the pending work for the members that are not held back.
fn pending_work(cx: &CheckContext<'_>, free: &[&Member]) -> Option<String> {
    let unpublished = free.iter().find(|member| member.address().is_none()).map(|member| lacks_address(cx, member));
    let Some(progress) = cx.progress else { return unpublished };
    if progress.preview {
        let planned = (!progress.steps.is_empty()).then(|| format!("{} planned", count(progress.steps.len(), "step")));
        return planned.or(unpublished);
    }
    let statuses = || free.iter().filter_map(|member| progress.members.get(member.key()));
    let is_fixed = statuses().any(|member| matches!(member.hold, Some(HoldReason::Fault(_))));
    let hard = statuses().flat_map(|member| &member.gates).filter(|gate| !gate.kind.is_soft());
    let closed_gate = || hard.filter_map(|gate| gate.status.why_closed().map(str::to_owned)).next();
    let step = progress.steps.first().cloned().or_else(closed_gate);
    let work = step.or(unpublished).map(|work| progress.activity.clone().unwrap_or(work));
    let failure = progress.errors.first().filter(|_| progress.retry.is_some()).map(ToString::to_string);
    failure.or(work).or_else(|| is_fixed.then(|| FIXED.to_owned()))
}
