//! A Gateway's state. `Programmed` stays True through every failure, so it takes more to count as reconciled.

use jiff::{SignedDuration, Timestamp};

use super::{FIXED, misrouting, summarize, unread};
use crate::diagnose::checks::gateway::{self, controller};
use crate::diagnose::checks::{self, events};
use crate::diagnose::history::revision;
use crate::diagnose::{CheckContext, Finding, GroupState, NextRetry, backoff};
use crate::model::objects::gateway::GatewayCondition;
use crate::model::{LbcChange, Member};
use crate::text::clip;

const DRY_RUN: &str = "gateway.k8s.aws/dry-run";
/// How long LBC's Event about a deploy is awaited. It limits its Events, so one may never come.
const USUAL_DEPLOY: SignedDuration = SignedDuration::from_secs(30);

pub fn assess(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) -> (GroupState, String, Option<NextRetry>) {
    gateway::soften_uncertain(cx, findings);
    controller::check_status(cx, findings);
    controller::check_routes(cx, findings);
    gateway::deletion::check(cx, findings);
    if controller::load_error(cx).is_none() {
        events::check(cx, findings);
    }
    if cx.resources.identity.is_usable() {
        checks::service(cx, findings);
    }
    checks::traffic::check(cx, findings);
    gateway::reword(findings);

    let is_silent = findings.iter().any(gateway::stops_before_build) || controller::load_error(cx).is_some();
    let retry = backoff::next_attempt(&cx.history, cx.flags.version, &|moment| cx.world.has_passed(moment));
    let (state, mut summary) = state_of(cx, findings);
    if state == GroupState::Blocked && is_silent {
        summary += " (LBC posts no Event for this, so no countdown)";
    }
    (state, summary, retry.filter(|_| !is_silent && cx.lbc.outage.is_none()))
}

fn state_of(cx: &CheckContext<'_>, findings: &[Finding]) -> (GroupState, String) {
    let rank = |it: &&Finding| (!gateway::stops_before_build(it), it.event.is_none());
    if let Some(blocker) = findings.iter().filter(|finding| finding.stops_owner()).min_by_key(rank) {
        return (GroupState::Blocked, summarize(blocker));
    }
    if cx.group.active().next().is_none() {
        return (GroupState::Pending, findings.first().map_or_else(|| "being removed".to_owned(), summarize));
    }
    let (has_failed, success) = (cx.history.failure().is_some(), cx.history.success());
    // The status shows what LBC has yet to do, whatever else is unread.
    let is_awaited = cx.group.gateway().is_some_and(|it| it.address().is_some()) && awaited(cx).is_some();
    if let Some(unread) = unread(cx).filter(|_| (success.is_none() && !is_awaited) || controller::failure(cx).is_some())
    {
        let but = if has_failed { "last error fixed, but " } else { "" };
        return (GroupState::Unknown, format!("{but}could not read {unread}"));
    }
    if has_failed || controller::load_error(cx).is_some() {
        return (GroupState::Pending, FIXED.to_owned());
    }
    if controller::failure(cx).is_some() {
        return (GroupState::Unknown, "LBC's last attempt failed, and no Event that says why is seen".to_owned());
    }
    if let Some(awaited) = awaited(cx) {
        let down = if cx.lbc.outage.is_some() { ", and LBC is down" } else { "" };
        return (GroupState::Pending, format!("{awaited}{down}"));
    }
    match misrouting(findings) {
        Some(fault) => (GroupState::Degraded, summarize(fault)),
        None if let Some((route, refusal)) = controller::unexplained_refusals(cx, findings).first() => {
            let (route, reason) = (route.key(), clip(&refusal.reason, 80));
            (GroupState::Pending, format!("LBC still reports {reason} for {route}, of which no cause is seen; retry"))
        }
        None if cx.lbc.outage.is_some() && success.is_none() => {
            (GroupState::Unknown, "has an address, but LBC is down and no success is seen".to_owned())
        }
        None if let Some(doubt) = findings.iter().find(|it| it.code == controller::DISABLED && success.is_none()) => {
            (GroupState::Unknown, summarize(doubt))
        }
        None if let Some(unread) = unread(cx) => (GroupState::Ready, format!("reconciled; could not read {unread}")),
        None if cx.model.listeners.is_empty() => (GroupState::Ready, "reconciled; no route, so no listener".to_owned()),
        None if cx.flags.has(LbcChange::ModelledGateways) => (GroupState::Ready, "reconciled".to_owned()),
        None => (GroupState::Ready, format!("reconciled; rule order unchecked on {}", cx.lbc)),
    }
}

/// What LBC has yet to do, by the status of the Gateway and of its routes.
fn awaited(cx: &CheckContext<'_>) -> Option<String> {
    let gateway = cx.group.gateway()?;
    if gateway.metadata.annotation(DRY_RUN) == Some("true") && !gateway.is_claimed() {
        return Some(format!("a dry run: LBC deploys nothing until {DRY_RUN} is removed"));
    }
    if gateway.address().is_none() {
        return Some("no address yet".to_owned());
    }
    if !gateway.status.programmed().is_some_and(GatewayCondition::is_true) {
        return Some("its ALB is provisioning".to_owned());
    }
    // LBC reports only on the routes of valid listeners.
    let reported = cx.model.configs.iter().filter(|it| it.member.route().is_none() || !it.routing.routes.is_empty());
    let mut members = reported.map(|config| &config.member);
    match members.clone().find(|member| !member.is_acknowledged()) {
        Some(member) if member.metadata().is_proposed => Some("not applied yet".to_owned()),
        Some(member) => Some(format!("LBC has yet to read the last change to {}", member.key())),
        None => members.find(|member| is_deploying(cx, member)).map(|it| format!("LBC is deploying {}", it.key())),
    }
}

/// Whether LBC has just accepted a route, which it does before its build, and has not reported on the deploy.
fn is_deploying(cx: &CheckContext<'_>, route: &Member) -> bool {
    let Some(accepted) = route.route_conditions().filter_map(|it| it.last_transition_time).max() else { return false };
    let version = route.metadata().resource_version.as_ref().and_then(|text| text.parse().ok());
    let is_reported =
        cx.history.success().is_some_and(|report| (report.last, revision(report.event)) >= (accepted, version));
    !is_reported && !cx.world.has_passed(accepted.checked_add(USUAL_DEPLOY).unwrap_or(Timestamp::MAX))
}
