//! Target ports that no container has.

use itertools::Itertools;

use super::Backend;
use super::backend::PodDescription;
use crate::diagnose::code::codes;
use crate::diagnose::hops::HopKind;
use crate::diagnose::{Finding, Impact, Severity};
use crate::model::objects::{PortRef, Probe};
use crate::model::settings::TargetType;
use crate::model::{Field, Kind, Origin, placeholder};
use crate::text::some_of;

codes! {
    TARGET_PORT_MISSING = "target-port-missing" {
        title: "A Service's targetPort is no port of its pods",
        meaning: "A name that no container has leaves the port without endpoints. A number that none declares is only \
            a warning, since a container may listen on a port without declaring it. A healthy target overrules both.",
        remedy: "Set the Service's targetPort to the port that the container listens on.",
    }
}

/// A named target port that none of the pods has.
pub fn unknown_name(backend: &Backend<'_>) -> Option<Finding> {
    let target @ PortRef::Name(_) = backend.port.target() else { return None };
    // The API server refuses such a name, so it is a manifest's.
    if placeholder(&target.to_string()).is_some() {
        return None;
    }
    // An injected sidecar can have a port that the template lacks.
    let serving = backend.endpoints.map(|counts| counts.ready_on(&backend.port.name, backend.service.is_ipv6()));
    let pods = backend.descriptions();
    if serving > Some(0) || pods.iter().any(|pod| pod.spec.port_number(&target).is_some()) {
        return None;
    }
    let finding = lacking(backend, pods.first()?, &target, Impact::SilentMisroute);
    let status = backend.target_type().map(|target_type| if target_type == TargetType::Ip { 503 } else { 502 });
    Some(if serving.is_some() { finding.severity(Severity::Error).answering(status) } else { finding })
}

/// A numbered target port that is not among the ports that the pods declare or are probed on.
pub fn undeclared(backend: &Backend<'_>) -> Option<Finding> {
    let target @ PortRef::Number(number) = backend.port.target() else { return None };
    let probed = |pod: &PodDescription<'_>| {
        let probes = pod.spec.all_containers().flat_map(|it| it.readiness_probe.iter().chain(&it.liveness_probe));
        probes.filter_map(|probe| pod.spec.port_number(Probe::port(probe)?)).collect_vec()
    };
    let may_listen = |pod: &PodDescription<'_>| {
        pod.spec.ports().next().is_none()
            || pod.spec.ports().any(|port| port.container_port == number)
            || probed(pod).contains(&number)
    };
    let pods = backend.descriptions();
    let pod = pods.first().filter(|_| !pods.iter().any(may_listen))?;
    // A probe shows that the application does listen elsewhere. Without one, the declaration may be the mistake.
    Some(lacking(backend, pod, &target, if probed(pod).is_empty() { Impact::Risk } else { Impact::SilentMisroute }))
}

fn lacking(backend: &Backend<'_>, pod: &PodDescription<'_>, target: &PortRef, effect: Impact) -> Finding {
    let (service, port) = (backend.key(), backend.port.port);
    let declared = if pod.spec.ports().next().is_some() { some_of(pod.spec.ports()) } else { "no port".into() };
    let message =
        format!("Service {service} sends port {port} to targetPort {target}, and {} declares {declared}", pod.name);
    let fix = match pod.spec.ports().exactly_one() {
        Ok(only) => format!("Set the Service's targetPort to {}, if the container listens there.", only.container_port),
        Err(_) => TARGET_PORT_MISSING.remedy.to_owned(),
    };
    let origin = Origin::new(Kind::Service, service, Field::At("spec.ports"));
    backend
        .finding(TARGET_PORT_MISSING, effect, HopKind::Service, message)
        .blame_origin(&backend.member, &origin)
        .fix(fix)
}
