//! Target groups that receive traffic and have no healthy target.

use itertools::Itertools;

use super::{Backend, BackendResolver, Symptom};
use crate::diagnose::code::codes;
use crate::diagnose::hops::HopKind;
use crate::diagnose::{CheckContext, Finding, Impact};
use crate::model::aws::{AwsReadUnit, TargetGroup, TargetHealth, TargetState};
use crate::text::{clip, count, shell_word};

codes! {
    NO_HEALTHY_TARGET = "no-healthy-target" {
        title: "A target group has no healthy target",
        meaning: "With no target registered, the ALB answers 503. With all of them unhealthy, it sends requests to \
            them anyway, and cannot tell a broken pod from a working one.",
        remedy: "Act on AWS's reason: correct the health check, or let the ALB's security group reach the targets.",
    }
}

pub(super) fn unhealthy(cx: &CheckContext<'_>, backend: &Backend<'_>) -> Option<Symptom> {
    let whose = format!(", of Service {},", backend.key());
    let Symptom { finding, reason } =
        backend.target_groups.iter().find_map(|(group, targets)| failing(cx, group, (*targets)?, &whose))?;
    let mut finding = finding.blame_origin(&backend.member, &backend.named_at);
    finding.hop.iter_mut().for_each(|hop| hop.service = Some(backend.key().clone()));
    Some(Symptom { finding, reason })
}

/// The findings about the target groups in use that were made for no Ingress's backend.
pub fn unowned(cx: &CheckContext<'_>, resolver: &BackendResolver<'_>) -> Vec<Finding> {
    resolver.target_groups.get(&None).into_iter().flatten().filter_map(|group| without_backend(cx, group)).collect()
}

pub fn without_backend(cx: &CheckContext<'_>, group: &TargetGroup) -> Option<Finding> {
    Some(failing(cx, group, cx.world.health(&group.arn)?, "")?.finding)
}

/// Whether a target has not failed: it is healthy, starting, or not health-checked.
fn may_serve(target: &TargetHealth) -> bool {
    matches!(target.state, TargetState::Healthy | TargetState::Initial | TargetState::Unavailable)
}

fn failing(cx: &CheckContext<'_>, group: &TargetGroup, targets: &[TargetHealth], whose: &str) -> Option<Symptom> {
    if targets.iter().any(may_serve) || !cx.is_current(AwsReadUnit::Health(group.arn.clone())) {
        return None;
    }
    let reasons = targets.iter().map(|it| it.reason.clone().unwrap_or_else(|| it.state.to_string())).counts();
    let reason = reasons.into_iter().map(|(reason, times)| (times, reason)).max().map(|(_, reason)| reason);
    let (state, advice) = match &reason {
        None => (
            "has no registered target".to_owned(),
            "Check that the Service has ready pods, and read the controller's log for why it registers none",
        ),
        Some(reason) => {
            (format!("has {} and none healthy: {}", count(targets.len(), "target"), clip(reason, 300)), advice(reason))
        }
    };
    // With only unhealthy targets the ALB tries them anyway, and a request fails as the check does on its port.
    let checks_traffic_port = group.probe.as_ref().is_none_or(|probe| probe.port.is_none());
    let answers = match reason.as_deref().and_then(|reason| reason.split(':').next()) {
        // An NLB gives no HTTP status.
        _ if cx.resources.own().any(|alb| !alb.balancer.is_application) => None,
        _ if targets.iter().all(|target| target.state != TargetState::Unhealthy) => Some(503),
        Some("Target.Timeout") if checks_traffic_port => Some(504),
        Some("Target.FailedHealthChecks") if checks_traffic_port => Some(502),
        _ => None,
    };
    let arn = shell_word(&group.arn);
    let finding =
        Finding::new(NO_HEALTHY_TARGET, Impact::Tolerated, format!("Target group {}{whose} {state}", group.name))
            .fix(format!("{advice}. To see each target: `aws elbv2 describe-target-health --target-group-arn {arn}`."));
    Some(Symptom {
        finding: finding.at_hop(HopKind::TargetGroup, None).answering(answers),
        reason: reason.unwrap_or_default(),
    })
}

/// What to do about AWS's reason for a target that is not healthy.
pub(super) fn advice(reason: &str) -> &'static str {
    match reason.split(':').next() {
        Some("Target.ResponseCodeMismatch") => {
            "Make the health check's path and success codes match what the targets answer"
        }
        Some("Target.Timeout") => "Let the ALB's security group reach the targets on the health check's port",
        Some("Target.NotInUse") => "Give the ALB a subnet in each zone where targets run",
        _ => "Check that the targets run, and answer on the health check's port and protocol",
    }
}
