//! Whether LBC reconciles a Gateway at all, and the failures that only the status of the Gateway or a route reports.

use std::collections::HashSet;

use jiff::SignedDuration;

use super::super::events::{self, causes};
use super::super::{auth, backends, routes};
use super::parents::{CONFIGURATION_MISSING, LISTENER_DROPPED, NOT_ATTACHED};
use super::rules::{BACKEND_DROPPED, CONFIGURATION_UNUSABLE};
use crate::diagnose::code::codes;
use crate::diagnose::{CheckContext, Code, Finding, Impact};
use crate::model::objects::GatewayClass;
use crate::model::objects::gateway::{ConditionStatus, GatewayCondition};
use crate::model::{Coverage, CoverageGap, Field, Kind, LbcChange, Member, ObjectKey, Origin};
use crate::text::{clip, some_of};

codes! {
    DISABLED = "gateways-disabled" {
        title: "LBC has Gateways switched off",
        meaning: "LBC looks for its CRDs once, at its start, and needs each at v1. If one is missing it switches Gateways \
            off with one line in its log. Helm does not upgrade CRDs, so an upgrade to v3.5 can do this to every \
            Gateway, whose conditions stay True.",
        remedy: "Apply the CRDs of Gateway API and LBC's own gateway-crds.yaml, then restart LBC.",
    }
}

const REQUIRED: [Kind; 6] = [
    Kind::GatewayClass,
    Kind::HTTPRoute,
    Kind::GRPCRoute,
    Kind::LoadBalancerConfiguration,
    Kind::TargetGroupConfiguration,
    Kind::ListenerRuleConfiguration,
];
/// The faults for which LBC sets one of a route's conditions to False, or leaves it so.
const REFUSED_FOR: [Code; 7] = [
    BACKEND_DROPPED,
    CONFIGURATION_UNUSABLE,
    LISTENER_DROPPED,
    NOT_ATTACHED,
    auth::OIDC_SECRET_MISSING,
    backends::SERVICE_PORT_MISSING,
    routes::SERVICE_MISSING,
];
/// The time in which a running LBC has surely looked at a new GatewayClass.
const USUAL_WAIT: SignedDuration = SignedDuration::from_mins(2);
/// The message of the Accepted condition after a failed build or deploy.
const SEE_EVENTS: &str = "Check Gateway Events";

pub fn disabled(cx: &CheckContext<'_>) -> Option<Finding> {
    let own = cx.group.members.first()?;
    let is_absent = |kind: &&Kind| *cx.world.coverage(**kind) == Coverage::Unchecked(CoverageGap::NotInstalled);
    let absent = some_of(REQUIRED.iter().filter(is_absent));
    let in_deployment =
        cx.lbc.deployment.as_ref().map(|key| Origin::new(Kind::Deployment, key, Field::At("spec.template")));
    let (finding, origin) = if !cx.flags.gateways {
        let finding = Finding::blocking(DISABLED, "LBC runs with its gate ALBGatewayAPI off");
        (finding.fix("Remove ALBGatewayAPI=false from its --feature-gates."), in_deployment)
    } else if !cx.flags.watches(own.key()) {
        let finding = Finding::blocking(DISABLED, "LBC's --watch-namespace leaves this Gateway out");
        (finding.fix("Remove that flag, or move the Gateway to LBC's namespace."), in_deployment)
    } else if !absent.is_empty() && cx.flags.has(LbcChange::ModelledGateways) {
        let message = format!("The cluster does not serve {absent} at v1, so {} switches Gateways off", cx.lbc);
        // An unseen release that has accepted the Gateway may be an older one, which needs less.
        let may_be_older = cx.lbc.version.is_none() && own.seems_deployed();
        (Finding::new(DISABLED, if may_be_older { Impact::Risk } else { Impact::BlocksGroup }, message), None)
    } else {
        (unseen_class(cx)?, None)
    };
    Some(Finding { culprit: Some(own.key().clone()), origin, ..finding })
}

/// A class that still has the status which the API server gave it, although LBC is up.
fn unseen_class(cx: &CheckContext<'_>) -> Option<Finding> {
    let name = &cx.group.gateway()?.spec.gateway_class_name;
    let class = cx.world.get::<GatewayClass>(&ObjectKey::global(name)).found().filter(|it| it.metadata.is_stored())?;
    let is_unseen = class.status.accepted()?.status == ConditionStatus::Unknown && cx.lbc.outage.is_none();
    (is_unseen && cx.world.has_passed(class.metadata.created?.checked_add(USUAL_WAIT).ok()?)).then(|| {
        let message = format!("LBC has not looked at GatewayClass {name}, so it may have started before the CRDs came");
        Finding::new(DISABLED, Impact::Risk, message)
            .fix("Restart LBC, which looks for the CRDs only at its start. An older release also needs the gate ALBGatewayAPI.")
    })
}

/// The Gateway's Accepted condition, if it says that LBC's last attempt failed. One with no message says only that no
/// listener is valid.
pub fn failure<'a>(cx: &CheckContext<'a>) -> Option<&'a GatewayCondition> {
    let accepted = cx.group.gateway()?.status.accepted();
    accepted.filter(|it| it.status == ConditionStatus::False && !it.message.is_empty())
}

/// The error of an attempt that failed before its build. No Event has it.
pub fn load_error<'a>(cx: &CheckContext<'a>) -> Option<&'a str> {
    failure(cx).map(|condition| &*condition.message).filter(|message| !message.starts_with(SEE_EVENTS))
}

/// Adds a finding for that error, unless a check explains it or its cause is visibly fixed.
pub fn check_status(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    let (Some(error), Some(own)) = (load_error(cx), cx.group.members.first()) else { return };
    let is_stopped = findings.iter().any(super::stops_before_build);
    if is_stopped || events::confirm(error, findings).is_some() || !own.is_acknowledged() {
        return;
    }
    let class = cx
        .group
        .gateway()
        .and_then(|it| cx.world.get::<GatewayClass>(&ObjectKey::global(&it.spec.gateway_class_name)).found());
    let refusal = class.and_then(|class| class.status.accepted()).filter(|it| it.status == ConditionStatus::False);
    let code = super::BEFORE_BUILD.into_iter().find(|code| code.explains(error));
    let is_fixed =
        code.is_some() && cx.sees_whole_group() && (code != Some(CONFIGURATION_MISSING) || refusal.is_none());
    // LBC's class controller catches up within a moment.
    if !is_fixed && !error.contains("hasn't processed latest") {
        let why = refusal.map(|it| format!(" ({})", clip(&it.message, 300))).unwrap_or_default();
        let finding =
            Finding::blocking(code.unwrap_or(causes::UNEXPLAINED), format!("LBC reports: {}{why}", clip(error, 600)));
        let route = cx
            .group
            .members
            .iter()
            .find(|it| error.contains(&format!("({}, {}:{})", it.kind(), it.key().namespace(), it.key().name())));
        findings.push(Finding { culprit: route.map(|route| route.key().clone()), ..finding });
    }
}

/// The routes that LBC refuses in whole or in part, where no finding says why.
pub fn unexplained_refusals<'a>(
    cx: &CheckContext<'a>,
    findings: &[Finding],
) -> Vec<(&'a Member, &'a GatewayCondition)> {
    let causes = findings.iter().filter(|it| REFUSED_FOR.contains(&it.code));
    let explained: HashSet<_> = causes.flat_map(|it| it.culprits().chain(&it.related)).collect();
    cx.group.active().filter(|it| !explained.contains(it.key())).filter_map(|it| Some((it, it.refusal()?))).collect()
}

/// Adds a finding for each of those, if its cause may lie in what was not read. Otherwise the cause is gone.
pub fn check_routes(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    if cx.world.blind_spots().is_empty() || findings.iter().any(super::stops_before_build) {
        return;
    }
    for (route, GatewayCondition { reason, message, .. }) in unexplained_refusals(cx, findings) {
        let (code, field) = match &**reason {
            "NotAllowedByListeners" | "NoMatchingListenerHostname" | "NoMatchingParent" => {
                (NOT_ATTACHED, "spec.parentRefs")
            }
            "IncompatibleFilters" => (CONFIGURATION_UNUSABLE, "spec.rules"),
            _ => (BACKEND_DROPPED, "spec.rules"),
        };
        let message = format!("LBC reports {}: {}", clip(reason, 80), clip(message, 300));
        findings.push(Finding::new(code, Impact::Tolerated, message).blame(route.key(), Field::At(field)));
    }
}
