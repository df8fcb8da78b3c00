//! ALBs that serve something other than the manifests ask for.

mod compare;

use itertools::Itertools;

pub use self::compare::does_the_same;
use self::compare::{ListenerDiff, differences};
use super::MOST_RELATED;
use crate::diagnose::code::codes;
use crate::diagnose::history::{LbcOutcome, LbcStage};
use crate::diagnose::{CheckContext, Finding, Impact, Severity};
use crate::model::{LbcChange, MemberState, Origin};
use crate::text::some_of;

codes! {
    RULES_DIFFER = "live-rules-differ" {
        title: "An ALB's rules differ from the manifests",
        meaning: "A blocked group goes on serving its last configuration, and a deploy that fails leaves one half \
            applied. In a group that LBC has reconciled, the ALB was changed by hand. It is an error where a rule \
            lacks the authentication that its Ingress asks for.",
        remedy: "Remove what blocks the group. LBC's next successful deploy rewrites the rules.",
    }
}

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    findings.extend(drift(cx, findings));
}

fn drift(cx: &CheckContext<'_>, findings: &[Finding]) -> Option<Finding> {
    if !cx.group.id.owner.runs_lbc() || cx.group.active().next().is_none() || !cx.sees_whole_group() {
        return None;
    }
    // The desired rules of a Gateway are unknown without all its settings, and on a release that is not modelled.
    if cx.model.gateway.as_ref().is_some_and(|it| !it.has_all_settings || !cx.flags.has(LbcChange::ModelledGateways)) {
        return None;
    }
    // The desired rules of a member with an invalid class are unknown.
    if cx.group.members.iter().any(|member| matches!(member.state, MemberState::InvalidClass(_))) {
        return None;
    }
    let blocker = findings.iter().filter(|it| it.effect.blocks() && it.severity == Severity::Error);
    let blocker = blocker.min_by_key(|it| it.event.is_none());
    let failure = cx.history.failure().map(|report| report.outcome);
    let is_down = cx.lbc.outage.is_some();
    let is_settled = cx.group.members.iter().all(|it| it.is_active() && it.address().is_some())
        && cx.model.configs.iter().all(|it| it.routing.routes.is_empty() || it.member.seems_deployed());
    let (cause, fix) = match (failure, blocker) {
        (Some(LbcOutcome::Failed(LbcStage::Deploy)), _) => {
            ("LBC's last deploy failed, and may be half applied", "Remove the cause; the next deploy completes it.")
        }
        (_, Some(_)) => (
            "The group is blocked, so it serves an older configuration",
            "Remove what blocks the group; the next deploy brings the ALB up to date.",
        ),
        (Some(_), None) => (
            "It serves an older configuration until LBC retries",
            "Wait for the retry, or edit any member to cause one.",
        ),
        (None, None) if is_down => ("LBC is down, so it serves an older configuration", "Bring LBC back."),
        // A member is joining or leaving, so LBC is still reconciling.
        (None, None) if !is_settled => return None,
        (None, None) => (
            "LBC reports no failure, so the ALB may have been changed by hand",
            "Put any change that is to stay in the manifests. Then edit any member, which makes LBC rewrite the rules.",
        ),
    };

    let alb = cx.resources.own().next()?;
    let mut found = differences(&cx.model.listeners, alb.contents?);
    // The order of Auto Mode's rules is unconfirmed.
    found.retain(|it| !(cx.flags.is_auto_mode && matches!(it, ListenerDiff::Order(_))));
    if found.is_empty() || !cx.has_current_contents(alb) {
        return None;
    }
    found.sort_by_key(|it| !matches!(it, ListenerDiff::Unauthenticated(..)));
    let [cause, fix] = [cause, fix].map(|text| text.replace("LBC", &cx.group.id.owner.to_string()));
    let message = format!("ALB {} differs from the manifests: {}. {cause}", alb.name(), some_of(&found));
    let is_exposed = matches!(found.first(), Some(ListenerDiff::Unauthenticated(..)));
    let severity = if is_exposed { Severity::Error } else { Severity::Warning };
    let finding = Finding::new(RULES_DIFFER, Impact::SilentMisroute, message).severity(severity).fix(fix);

    // If the group is blocked, blame its culprit, not the members whose rules are waiting.
    let routes = || found.iter().filter_map(ListenerDiff::route);
    let (culprit, origin) = match blocker {
        Some(blocker) => (blocker.culprit.clone(), blocker.origin.clone()),
        None => routes().next().map(|it| (it.member.clone(), Origin::member(&it.member, it.field.clone()))).unzip(),
    };
    let affected = routes().map(|route| &route.member).filter(|key| Some(*key) != culprit.as_ref()).unique();
    let related = affected.take(MOST_RELATED).cloned().collect();
    Some(Finding { culprit, origin, related, ..finding })
}
