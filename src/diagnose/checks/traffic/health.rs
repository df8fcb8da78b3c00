//! Health checks that ask for something other than the pods are known to answer.

use super::Backend;
use super::backend::PodDescription;
use crate::diagnose::code::codes;
use crate::diagnose::hops::HopKind;
use crate::diagnose::{Finding, Impact, Severity};
use crate::model::objects::{PortRef, Probe};
use crate::model::settings::{ProtocolVersion, TargetSettings, TargetType};
use crate::model::{Kind, Origin, Sourced};

codes! {
    HEALTH_CHECK_MISMATCH = "health-check-mismatch" {
        title: "A health check or the backend's protocol differs from the pods' readiness probe",
        meaning: "LBC does not read probes: unless told otherwise the ALB checks / on the traffic port. The application \
            may answer both, so this is only a note. Beside unhealthy targets it is given as their cause.",
        remedy: "Set healthcheck-path, healthcheck-port and the protocol to what the probe uses.",
    }
}

/// What the ALB does, what the pods are known to answer, and the annotations that would make the two agree.
struct Mismatch<'a> {
    alb: String,
    pods: String,
    /// The first annotation to change, with its origin if it is written.
    field: (&'static str, Option<&'a Origin>),
    change: String,
}

pub fn mismatch(backend: &Backend<'_>) -> Option<Finding> {
    let settings = backend.settings?;
    let found = grpc_codes(settings).or_else(|| {
        // With several workloads, one that agrees is enough.
        let all = backend.descriptions().into_iter().map(|pod| against_probe(backend, settings, &pod));
        all.collect::<Option<Vec<_>>>()?.into_iter().next()
    });
    let Mismatch { alb, pods, field: (name, written), change } = found?;
    let message = format!("The ALB {alb} of Service {}, and {pods}", backend.key());
    let origin = written.cloned().unwrap_or_else(|| backend.setting(name));
    let fix = match backend.member.member_kind() {
        Kind::Ingress => {
            format!("Set {change}: on the Ingress, or on Service {} if other backends differ.", backend.key())
        }
        _ => format!("Set {change} in the TargetGroupConfiguration of Service {}.", backend.key()),
    };
    let finding = backend.finding(HEALTH_CHECK_MISMATCH, Impact::Risk, HopKind::TargetGroup, message);
    Some(finding.severity(Severity::Info).blame_origin(&backend.member, &origin).fix(fix))
}

fn origin<T>(written: Option<&Sourced<T>>) -> Option<&Origin> {
    written.map(|written| &written.origin)
}

/// A gRPC server answers the default path with 12, unimplemented, and the standard health service with 0.
fn grpc_codes(settings: &TargetSettings) -> Option<Mismatch<'_>> {
    let health = &settings.health_check;
    let (path, codes) = (settings.health_path(), settings.success_codes());
    let answer = match path {
        _ if settings.version() != ProtocolVersion::Grpc => return None,
        "/grpc.health.v1.Health/Check" => 0,
        _ => health.path.is_none().then_some(12)?,
    };
    let ranges = codes.split(',').map(|range| range.split_once('-').unwrap_or((range, range)));
    let ranges = ranges.map(|(first, last)| Some(first.trim().parse::<u8>().ok()?..=last.trim().parse().ok()?));
    (!ranges.collect::<Option<Vec<_>>>()?.iter().any(|range| range.contains(&answer) || *range.end() > 99)).then(|| {
        Mismatch {
            alb: format!("expects gRPC status {codes} from {path}"),
            pods: format!("a gRPC server answers that with {answer}"),
            field: ("success-codes", origin(health.success_codes.as_ref())),
            change: format!("success-codes to {answer}"),
        }
    })
}

fn against_probe<'a>(
    backend: &Backend<'_>,
    settings: &'a TargetSettings,
    pod: &PodDescription<'_>,
) -> Option<Mismatch<'a>> {
    let health = &settings.health_check;
    let traffic = pod.spec.port_number(&backend.port.target())?;
    let container = pod.spec.container_on(traffic)?;
    let probe = container.readiness_probe.as_deref()?;
    let probed = pod.spec.port_number(probe.port()?)?;
    let pods = format!("the readiness probe of {} is {probe}", pod.name);
    let protocol = health.protocol.unwrap_or(settings.protocol);
    let (scheme, path) = match probe {
        Probe::Grpc(_) if probed == traffic && settings.version() == ProtocolVersion::Http1 => {
            let (field, change) = (
                ("backend-protocol-version", origin(settings.version.as_ref())),
                "backend-protocol-version to GRPC".into(),
            );
            return Some(Mismatch { alb: format!("speaks HTTP/1.1 to port {traffic}"), pods, field, change });
        }
        Probe::Http { protocol, .. } if probed == traffic && *protocol != settings.protocol => {
            let (alb, change) =
                (format!("speaks {} to port {traffic}", settings.protocol), format!("backend-protocol to {protocol}"));
            return Some(Mismatch { alb, pods, field: ("backend-protocol", None), change });
        }
        Probe::Http { protocol, path, .. } if settings.version() != ProtocolVersion::Grpc => (*protocol, &**path),
        _ => return None,
    };

    let checked = checked_port(backend, settings, pod, traffic);
    let checked_path = settings.health_path().split('?').next().unwrap_or_default();
    let is_checked = |probe: &Probe| {
        matches!(probe, Probe::Http { protocol: scheme, port, path }
            if *scheme == protocol && **path == *checked_path && pod.spec.port_number(port) == checked)
    };
    let mut probes = pod.spec.all_containers().flat_map(|it| it.readiness_probe.iter().chain(&it.liveness_probe));
    if probes.any(|probe| is_checked(probe)) {
        return None;
    }
    // An instance target is checked on a port of the node, which only a port of the Service leads from.
    let port = match settings.target_type() {
        Some(TargetType::Instance) if probed == traffic => "traffic-port".to_owned(),
        Some(TargetType::Instance) => format!("the name of a Service port that leads to {probed}"),
        _ => probed.to_string(),
    };
    let changes = [
        (path != checked_path, "healthcheck-path", origin(health.path.as_ref()), path.to_owned()),
        (checked != Some(probed), "healthcheck-port", origin(health.port.as_ref()), port),
        (scheme != protocol, "healthcheck-protocol", None, scheme.to_string()),
    ];
    let changes = Vec::from_iter(changes.into_iter().filter(|(differs, ..)| *differs));
    let (_, name, written, _) = *changes.first()?;
    let change = Vec::from_iter(changes.iter().map(|(_, name, _, value)| format!("{name} to {value}"))).join(" and ");
    let on = checked.map_or_else(|| "a node port that is none".to_owned(), |port| format!("port {port}"));
    Some(Mismatch { alb: format!("checks {protocol} {checked_path} on {on}"), pods, field: (name, written), change })
}

/// The pod's port at which the health check arrives, if it arrives at one.
fn checked_port(
    backend: &Backend<'_>,
    settings: &TargetSettings,
    pod: &PodDescription<'_>,
    traffic: i32,
) -> Option<i32> {
    let port = match settings.health_check.port.as_ref().map(|port| &port.value) {
        None => return Some(traffic),
        Some(PortRef::Number(number)) if settings.target_type() == Some(TargetType::Ip) => return Some(*number),
        Some(PortRef::Number(number)) => backend.service.spec.ports.iter().find(|port| port.node_port == Some(*number)),
        Some(name) => backend.service.port(name),
    };
    pod.spec.port_number(&port?.target())
}
