//! Services without a ready endpoint, and why.

use super::super::kubectl;
use super::{Backend, gates, pods, selector};
use crate::diagnose::code::codes;
use crate::diagnose::hops::HopKind;
use crate::diagnose::{CheckContext, Finding, Impact, Severity};
use crate::model::objects::ServiceType;
use crate::model::settings::TargetType;
use crate::model::{Field, Kind, Origin, WorkloadRef, selector_text};
use crate::text::{clip, count};

codes! {
    NO_READY_ENDPOINTS = "no-ready-endpoints" {
        title: "A backend's Service has no ready endpoint",
        meaning: "The group reconciles, but the route has nowhere to send requests. The finding gives the cause: a \
            selector that matches no pod, pods that crash, cannot pull their image, cannot be scheduled or fail their \
            probe, or a workload that is scaled to zero. It is an error where a workload wants pods and none serves.",
        remedy: "Check that the Service's selector matches pods, and that those are ready.",
    }
    SELECTOR_MISSES_WORKLOAD = "selector-misses-workload" {
        title: "A Service's selector does not match the workload of the same name",
        meaning: "No EndpointSlice shows what the Service selects, as in manifests. Unless other pods carry these \
            labels, it will have no endpoints.",
        remedy: "Give the Service's selector the labels of the pod template.",
    }
}

/// Why a Service has no ready endpoint.
pub(super) struct Cause {
    pub what: String,
    pub fix: String,
    pub hop: HopKind,
    /// The field to change, if that is not the Ingress's backend.
    pub origin: Option<Origin>,
    pub weight: CauseWeight,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum CauseWeight {
    /// Pods are wanted, and none serves.
    Fault,
    /// Pods are on their way.
    Passing,
    /// No pod may be wanted.
    MayBeIntended,
}

pub fn check(cx: &CheckContext<'_>, backend: &Backend<'_>) -> Option<Finding> {
    if backend.service.spec.r#type == ServiceType::ExternalName {
        return None;
    }
    let Some(counts) = backend.endpoints else { return predicted(cx, backend) };
    // LBC registers a pod that waits only for its readiness gate, so that the gate's own finding says more.
    if counts.ready > 0 || backend.live_pods().any(|pod| pod.closed_gates().any(gates::is_target_gate)) {
        return None;
    }
    let Cause { what, fix, hop, origin, weight } = cause(cx, backend);
    let message = format!("Service {} has no ready endpoint: {what}", backend.key());
    // A node refuses the connection, where an empty group of ip targets leaves the ALB nothing to connect to.
    let status = backend.target_type().map(|target_type| if target_type == TargetType::Ip { 503 } else { 502 });
    let mut finding = backend.finding(NO_READY_ENDPOINTS, Impact::Tolerated, hop, message).answering(status).fix(fix);
    finding.origin = origin.or(finding.origin);
    finding.hop.iter_mut().for_each(|hop| hop.may_be_intended = weight == CauseWeight::MayBeIntended);
    Some(finding.severity(if weight == CauseWeight::Fault { Severity::Error } else { Severity::Warning }))
}

fn cause(cx: &CheckContext<'_>, backend: &Backend<'_>) -> Cause {
    let describe = kubectl::command("describe service", backend.key());
    let unknown = |what: String, hop| {
        let fix = format!("Check its selector and its pods: {describe}");
        Cause { what, fix, hop, origin: None, weight: CauseWeight::MayBeIntended }
    };
    let unready = backend.endpoints.map_or(0, |counts| counts.unready);
    let sees_workloads = cx.world.coverage(Kind::Deployment).gap_at(backend.key()).is_none();
    if backend.service.spec.selector.is_empty() {
        let fix = "Give the Service a selector, or add ready addresses to its EndpointSlices.".into();
        Cause { fix, ..unknown("it has no selector".into(), HopKind::Service) }
    } else if let Some(cause) = pods::cause(cx, backend) {
        cause
    } else if let Some(workload) = backend.workloads.iter().max_by_key(|workload| workload.1.wanted_pods()) {
        of_workload(backend, *workload)
    } else if unready > 0 {
        let cause = unknown(format!("it has {}, not ready", count(unready, "endpoint")), HopKind::Pods);
        Cause { weight: CauseWeight::Passing, ..cause }
    } else if backend.pods.is_ok() || sees_workloads {
        selector::cause(cx, backend)
    } else {
        let labels = clip(&selector_text(&backend.service.spec.selector), 300).into_owned();
        unknown(format!("no running pod has the labels {labels}"), HopKind::Service)
    }
}

/// The cause as a workload shows it, where its pods are absent or were not read.
fn of_workload(backend: &Backend<'_>, found @ WorkloadRef(kind, workload): WorkloadRef<'_>) -> Cause {
    let (key, noun) = (&workload.metadata.key, kind.to_string().to_lowercase());
    let describe = kubectl::command(&format!("describe {noun}"), key);
    let cause = |what, fix| Cause { what, fix, hop: HopKind::Pods, origin: None, weight: CauseWeight::Fault };
    let wants = format!("{found} wants {}", count(workload.wanted_pods() as usize, "pod"));
    let failure = workload.status.as_ref().and_then(|status| status.replica_failure.as_ref());
    match (workload.wanted_pods(), failure) {
        (0, _) if kind == Kind::DaemonSet => {
            cause(format!("{found} fits no node"), format!("Check its nodeSelector and tolerations: {describe}"))
        }
        (0, _) => {
            let scale = kubectl::command(&format!("scale {noun}"), key);
            let cause =
                cause(format!("{found} is scaled to zero"), format!("If it should serve: {scale} --replicas=1"));
            let origin = Some(Origin::new(kind, key, Field::At("spec.replicas")));
            Cause { origin, weight: CauseWeight::MayBeIntended, ..cause }
        }
        (_, Some(failure)) => cause(
            format!("{wants}, and cannot create them: {}", clip(failure, 300)),
            format!("Remove what refuses the pods: {describe}"),
        ),
        (_, None) if backend.pods.is_ok() => cause(
            format!("{wants}, and none with {} exists", selector_text(&backend.service.spec.selector)),
            format!("See why it creates none: {describe}"),
        ),
        (_, None) => cause(format!("{wants}, and none is ready"), format!("See why: {describe}")),
    }
}

/// The finding from manifests alone, which may lack the workload that the selector does match.
fn predicted(cx: &CheckContext<'_>, backend: &Backend<'_>) -> Option<Finding> {
    if backend.service.spec.selector.is_empty() || !backend.workloads.is_empty() || backend.live_pods().next().is_some()
    {
        return None;
    }
    let (what, fix) = selector::misses_namesake(cx, backend)?;
    let message = format!("Service {} may select no pod: {what}", backend.key());
    let finding = backend.finding(SELECTOR_MISSES_WORKLOAD, Impact::SilentMisroute, HopKind::Service, message);
    Some(finding.blame_origin(&backend.member, &selector::origin(backend)).fix(fix))
}
