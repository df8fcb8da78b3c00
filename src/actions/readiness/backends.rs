//! The soft gates: whether a member's Services exist and have a healthy target.

use super::{GateSubject, balancer, gateway};
use crate::diagnose::{AlbCondition, BackendHealth, Finding, Severity, codes};
use crate::model::aws::{AwsReadCategory, TargetState, tags};
use crate::model::objects::{PortRef, Service};
use crate::model::{CoverageGap, ForwardTarget, Gate, GateKind, GateStatus, Lookup, ObjectKey, Owner, Reader, Route};
use crate::plan::awaited_backends;

pub(super) fn gates(subject: GateSubject<'_>) -> Vec<Gate<Finding>> {
    let mut backends = awaited_backends(subject.member.ingress(), subject.cx.analyzer.world());
    backends.extend(gateway::backends(subject));
    let worst = |kind: GateKind, evaluate: fn(GateSubject<'_>, &ObjectKey, &PortRef) -> GateStatus<Finding>| {
        let all = backends.iter().map(|(service, port)| evaluate(subject, service, port));
        super::worst(all).map(|status| kind.with(status))
    };
    worst(GateKind::BackendPresent, presence).into_iter().chain(worst(GateKind::HealthyTarget, health)).collect()
}

fn presence(subject: GateSubject<'_>, service: &ObjectKey, port: &PortRef) -> GateStatus<Finding> {
    match subject.cx.analyzer.world().get::<Service>(service) {
        Lookup::Found(found) if found.port(port).is_some() => GateStatus::Open,
        Lookup::Found(_) => GateStatus::closed(format!("Service {service} has no port {port}")),
        Lookup::Missing => {
            GateStatus::because(format!("Service {service} does not exist"), subject.finding(codes::SERVICE_MISSING))
        }
        Lookup::Unknown(gap) => GateStatus::Unchecked(format!("Service {service} could not be read ({})", gap.name())),
    }
}

/// Whether a closed gate may stay closed on purpose, so that waiting for it is the mistake.
pub(super) fn may_be_intended(status: &GateStatus<Finding>) -> bool {
    let GateStatus::Closed { finding, .. } = status else { return false };
    finding.as_ref().is_some_and(|finding| {
        finding.code == codes::SERVICE_MISSING || finding.hop.as_ref().is_none_or(|hop| hop.may_be_intended)
    })
}

fn health(subject: GateSubject<'_>, service: &ObjectKey, port: &PortRef) -> GateStatus<Finding> {
    // A mere prediction does not hold up a deploy.
    let is_observed = |finding: &Finding| {
        let codes = [codes::NO_READY_ENDPOINTS, codes::NO_HEALTHY_TARGET, codes::BINDING_FAILING, codes::GATE_STUCK];
        finding.breaks_hop() || codes.contains(&finding.code)
    };
    let is_about = |finding: &&Finding| finding.hop.as_ref().is_some_and(|hop| hop.service.as_ref() == Some(service));
    let cause = subject.own_findings().filter(is_about).find(|finding| is_observed(finding));
    let is_missing = subject.cx.analyzer.world().get::<Service>(service) == Lookup::Missing;
    let cause = if is_missing { subject.finding(codes::SERVICE_MISSING) } else { cause };
    match (targets(subject, service, port), cause) {
        (GateStatus::Closed { why, finding }, cause) => GateStatus::because(why, finding.as_deref().or(cause)),
        // A healthy target outranks endpoints that are unready for no known fault.
        (status, Some(cause))
            if status != GateStatus::Open
                || cause.code != codes::NO_READY_ENDPOINTS
                || cause.severity == Severity::Error =>
        {
            GateStatus::because(format!("Service {service} has the fault {}", cause.code), Some(cause))
        }
        (status, _) => rollout(subject, service).unwrap_or(status),
    }
}

/// The gate's status while new pods wait for their targets to become healthy. Healthy old pods would hide that.
fn rollout(subject: GateSubject<'_>, service: &ObjectKey) -> Option<GateStatus<Finding>> {
    let world = Reader::new(subject.cx.analyzer.world(), subject.cx.now);
    world.endpoints(service).filter(|counts| counts.unready > 0 && subject.owner().forms_groups())?;
    let selector = Some(&world.get::<Service>(service).found()?.spec.selector).filter(|labels| !labels.is_empty())?;
    match world.pods(service.namespace(), selector) {
        Err(gap) => (gap == CoverageGap::Loading).then_some(GateStatus::Loading),
        Ok(pods) => {
            let pod = pods.into_iter().find(|pod| pod.closed_gates().any(codes::is_target_gate))?;
            Some(GateStatus::closed(format!("pod {} waits for its readiness gate", pod.metadata.key)))
        }
    }
}

fn targets(subject: GateSubject<'_>, service: &ObjectKey, port: &PortRef) -> GateStatus<Finding> {
    if subject.owner() == Owner::Kiac {
        return proxy(subject, service);
    }
    let world = subject.cx.analyzer.world();
    let is_vouched_for =
        subject.reported().iter().any(|it| it.kind == GateKind::HealthyTarget && it.status == GateStatus::Open);
    let is_for = |route: &&Route| {
        route.action.targets().iter().any(
            |it| matches!(&it.target, ForwardTarget::Service { service: to, port: at } if (to, at) == (service, port)),
        )
    };
    let route = balancer::routes(subject).map(|(_, route)| route).find(is_for);
    let id = Some(
        route.map_or_else(|| tags::backend_id(subject.member.key(), service, port), |it| it.backend_id(service, port)),
    );
    let usage = balancer::find(subject).and_then(|alb| alb.usage.as_ref());
    let target_group = usage.and_then(|usage| usage.contents.target_groups.iter().find(|it| it.backend() == id));
    // A pod with a readiness gate is unready until its target is healthy, so the engine's report outranks endpoints.
    let Some(target_group) = target_group else {
        return if is_vouched_for { GateStatus::Open } else { endpoints(subject, service) };
    };
    let Some(targets) = world.aws().health(&target_group.arn) else {
        return match balancer::unread(subject, AwsReadCategory::Health) {
            GateStatus::Loading => GateStatus::Loading,
            _ => endpoints(subject, service),
        };
    };
    match targets.iter().map(|target| target.state).min() {
        Some(TargetState::Healthy) => GateStatus::Open,
        Some(TargetState::Unavailable) => endpoints(subject, service),
        _ => GateStatus::closed(format!("Service {service} has no healthy target")),
    }
}

/// The health gate behind KIAC's load balancer, whose targets are the ingress proxy and not the Service's pods.
fn proxy(subject: GateSubject<'_>, service: &ObjectKey) -> GateStatus<Finding> {
    let usage = balancer::find(subject).and_then(|alb| alb.usage.as_ref());
    let backends = usage.map(|usage| &usage.backends[..]).unwrap_or_default();
    let has_ready_pod = subject.cx.analyzer.world().endpoints(service).is_some_and(|counts| counts.ready > 0);
    let is_loading = backends.iter().any(|it| it.targets.is_none())
        && balancer::unread(subject, AwsReadCategory::Health) == GateStatus::Loading;
    match backends.iter().map(BackendHealth::condition).min() {
        Some(AlbCondition::Unhealthy | AlbCondition::Changing) => GateStatus::because(
            "its load balancer has no healthy target",
            subject.report.findings.iter().find(|it| it.code == codes::NO_HEALTHY_TARGET),
        ),
        Some(AlbCondition::Active) if has_ready_pod => GateStatus::Open,
        _ if is_loading => GateStatus::Loading,
        _ => endpoints(subject, service),
    }
}

/// The health gate from EndpointSlices alone: without a ready endpoint, no target is healthy.
fn endpoints(subject: GateSubject<'_>, service: &ObjectKey) -> GateStatus<Finding> {
    let world = subject.cx.analyzer.world();
    match world.endpoints(service).map(|counts| counts.ready > 0) {
        _ if world.get::<Service>(service) == Lookup::Missing => {
            GateStatus::closed(format!("Service {service} does not exist"))
        }
        Some(true) => GateStatus::Unchecked("a pod is ready, but no ALB's health check was read".into()),
        Some(false) => GateStatus::closed(format!("Service {service} has no ready endpoint")),
        None => GateStatus::Unchecked(format!("no EndpointSlice of Service {service} is seen")),
    }
}
