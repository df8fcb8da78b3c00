//! Services that exist, but cannot be a target group as they are used.

use std::fmt;

use itertools::Itertools;
use serde_json::json;

use crate::diagnose::code::codes;
use crate::diagnose::hops::HopKind;
use crate::diagnose::{CheckContext, Finding, Impact};
use crate::model::objects::{Ingress, IngressBackend, IpFamily, PortRef, Service, ServiceType};
use crate::model::settings::{IpAddressType, TargetType};
use crate::model::{Field, FieldChange, Kind, Lookup, ObjectKey, Origin, Owner, TargetGroupConfig};
use crate::text::{clip, some_of};

codes! {
    SERVICE_PORT_MISSING = "service-port-missing" {
        title: "A Service lacks the port that a backend or health check names",
        meaning: "A missing Service is tolerated, but a missing port on one that exists stops the group. A \
            Gateway's route only loses that backend.",
        remedy: "Name one of the Service's ports (port, not targetPort), or add the port to the Service.",
        fragments: ["unable to find port"],
    }
    NODE_PORT_MISSING = "node-port-missing" {
        title: "Instance targets need a node port, and the Service has none",
        meaning: "target-type defaults to instance, which sends traffic to a port on every node. A ClusterIP Service has none.",
        remedy: "Set target-type to ip, or make the Service a NodePort. For a Gateway, set targetType in a \
            TargetGroupConfiguration.",
        fragments: ["TargetGroup port is empty", "CreateTargetGroupInput.Port", "Value '0' at 'port'"],
    }
    HEALTH_PORT_UNRESOLVABLE = "health-port-unresolvable" {
        title: "A named health-check port leads to another name",
        meaning: "With ip targets the health check needs one number, but a named targetPort can differ from pod to pod.",
        remedy: "Set healthcheck-port to the container port's number.",
        fragments: ["cannot use named healthCheckPort"],
    }
    IPV6_NEEDS_DUALSTACK = "ipv6-needs-dualstack" {
        title: "An IPv6 Service is behind an IPv4 load balancer",
        meaning: "A Service with an IPv6 family gets an IPv6 target group, which only a dualstack ALB can reach.",
        remedy: "Set ip-address-type to dualstack.",
        fragments: ["lb not dual-stack"],
    }
    EXTERNAL_NAME_BACKEND = "external-name-backend" {
        title: "A backend is an ExternalName Service",
        meaning: "An ALB sends traffic to addresses, not names. Such a Service has no endpoints, so the target group stays empty.",
        remedy: "Route to a Service with pods, or use a redirect action.",
    }
}

/// The most backends that are searched for one patch. Without a bound, cost would grow quadratically.
const MOST_BACKENDS_PATCHED: usize = 200;

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    let mut families = cx.model.configs.iter().filter_map(|it| it.load_balancer.ip_address_type.as_ref());
    let dualstack = families.any(|family| family.value != IpAddressType::Ipv4);
    // A configuration that was not read may make a Gateway's ALB dualstack.
    let dualstack = dualstack || cx.model.gateway.as_ref().is_some_and(|gateway| !gateway.has_all_settings);
    for config in &cx.model.configs {
        for ((_, port), backend) in &config.routing.backends {
            let Some(service) = &backend.service else { continue };
            let used = UsedServicePort { ingress: config.key(), service, port, backend };
            let is_empty = || cx.world.endpoints(used.name()).is_none_or(|counts| counts.ready == 0);
            let fault = used.unreachable(cx, config.member.ingress());
            let fault = fault.or_else(|| used.external_name().filter(|_| is_empty()));
            findings.extend([fault, used.health_port(), used.family(dualstack)].into_iter().flatten());
        }
    }
}

/// One Ingress's use of one port of a Service.
struct UsedServicePort<'a> {
    ingress: &'a ObjectKey,
    service: &'a Service,
    port: &'a PortRef,
    backend: &'a TargetGroupConfig,
}

impl UsedServicePort<'_> {
    fn name(&self) -> &ObjectKey {
        &self.service.metadata.key
    }

    fn named_at(&self) -> Origin {
        Origin::member(self.ingress, self.backend.named_at.clone())
    }

    fn no_such_port(&self, port: &PortRef, origin: &Origin) -> Finding {
        let ports = &self.service.spec.ports;
        // Format lazily, since only the first few ports are shown.
        let known = ports.iter().map(|known| {
            fmt::from_fn(move |f| match known.name.as_str() {
                "" => write!(f, "{}", known.port),
                name => write!(f, "{} ({name})", known.port),
            })
        });
        let fix = match ports.iter().find(|known| known.target_port.as_ref() == Some(port)) {
            Some(meant) => format!("Name the Service's port, {}; {port} is its targetPort.", meant.port),
            None if ports.is_empty() => format!("Add port {port} to Service {}, which lists none.", self.name()),
            None => format!("Name one of its ports: {}. Or add port {port} to the Service.", some_of(known)),
        };
        let message = format!("Service {} has no port {port}", self.name());
        Finding::blocking(SERVICE_PORT_MISSING, message).blame_origin(self.ingress, origin).fix(fix)
    }

    /// The changes that make each backend name the Service's port, where it names that port's targetPort.
    fn port_corrections(&self, ingress: &Ingress) -> Vec<FieldChange> {
        let meant = self.service.spec.ports.iter().filter(|known| known.target_port.as_ref() == Some(self.port));
        let Ok(meant) = meant.exactly_one() else { return Vec::new() };
        let paths = ingress.paths().map(|(rule, path, _, it)| (Field::Backend { rule, path }, &it.backend));
        let default = ingress.spec.default_backend.iter().map(|backend| (Field::At("spec.defaultBackend"), backend));
        let backends = default.chain(paths).take(MOST_BACKENDS_PATCHED);
        let wrong = backends.filter(|(_, it)| it.service_port() == Some((self.name().name(), self.port.clone())));
        let correct = |(field, backend): (Field, &IngressBackend)| {
            let old = backend.service.as_ref().map(|service| json!(service.port));
            FieldChange::of(&field.child("service.port"), old, Some(json!({"number": meant.port})))
        };
        wrong.map(correct).collect()
    }

    fn unreachable(&self, cx: &CheckContext<'_>, ingress: &Ingress) -> Option<Finding> {
        let Some(port) = self.service.port(self.port) else {
            return Some(self.no_such_port(self.port, &self.named_at()).patching(self.port_corrections(ingress)));
        };
        let target_type = self.backend.settings.target_type.as_ref()?;
        (target_type.value == TargetType::Instance && !self.service.has_node_port(port)).then(|| {
            let (name, kind) = (self.name(), self.service.spec.r#type);
            let lack = format!("{kind} Service {name} has no node port");
            let Origin { object, field, .. } = &target_type.origin;
            if cx.group.id.is_gateway() && object.kind == Kind::Service {
                return self.unconfigured(cx, &lack, &target_type.origin);
            }
            let is_written = object.kind != Kind::Ingress
                || field.annotation_key().is_some_and(|key| ingress.metadata.annotation(&key).is_some());
            let finding = if !is_written && cx.is_excerpt() {
                let unless = "unless the class's Params or the controller's default say ip";
                Finding::new(NODE_PORT_MISSING, Impact::Risk, format!("{lack}, and targets are instances {unless}"))
            } else {
                let is_assumed = !is_written && cx.group.id.owner == Owner::Lbc && cx.lbc.deployment.is_none();
                let assuming = if is_assumed { " (assuming LBC's default target type)" } else { "" };
                Finding::blocking(NODE_PORT_MISSING, format!("Targets are instances, but {lack}{assuming}"))
            };
            finding
                .blame_origin(self.ingress, &target_type.origin)
                .fix(format!("Set {} to ip, or make Service {name} a NodePort.", target_type.origin))
        })
    }

    /// The finding for a Gateway's backend that has instance targets only by default.
    fn unconfigured(&self, cx: &CheckContext<'_>, lack: &str, origin: &Origin) -> Finding {
        const KIND: Kind = Kind::TargetGroupConfiguration;
        let (name, gap) = (self.name(), cx.world.coverage(KIND).gap_at(self.name()));
        let is_certain = gap.is_none() && cx.model.gateway.as_ref().is_some_and(|gateway| gateway.has_all_settings);
        gap.into_iter().for_each(|gap| cx.world.note_blind_spot(KIND, gap));
        let assuming = if cx.lbc.deployment.is_none() { " (assuming LBC's default target type)" } else { "" };
        let finding = match is_certain {
            true => Finding::blocking(NODE_PORT_MISSING, format!("Targets are instances, but {lack}{assuming}")),
            false => {
                let message =
                    format!("{lack}, and targets are instances unless a configuration that was not read says ip");
                Finding::new(NODE_PORT_MISSING, Impact::Risk, message)
            }
        };
        let misaimed = cx.world.target_configurations(name.namespace()).find_map(|configuration| {
            let target = configuration.target().filter(|it| it.key != *name)?.key;
            let is_near = strsim::osa_distance(&clip(target.name(), 70), &clip(name.name(), 70)) <= 2
                || configuration.metadata.key.name().starts_with(name.name());
            (is_near && cx.world.get::<Service>(&target) == Lookup::Missing).then_some((configuration, target))
        });
        if let Some((configuration, target)) = misaimed {
            let origin = Origin::new(KIND, &configuration.metadata.key, Field::At("spec.targetReference"));
            let fix = format!("{} names {target}, which does not exist. Make it name {}.", origin.object, name.name());
            return finding.blame_origin(self.ingress, &origin).fix(fix);
        }
        let annotated =
            self.service.metadata.alb_annotation("target-type").map(|_| " Its annotation counts only for Ingresses.");
        let fix =
            format!("Give Service {name} a TargetGroupConfiguration with the targetType ip, or make it a NodePort.");
        finding.blame_origin(self.ingress, origin).fix(fix + annotated.unwrap_or_default())
    }

    fn external_name(&self) -> Option<Finding> {
        (self.backend.takes_traffic && self.service.spec.r#type == ServiceType::ExternalName).then(|| {
            let message = format!("Service {} is an ExternalName, so its target group stays empty", self.name());
            let finding = Finding::new(EXTERNAL_NAME_BACKEND, Impact::SilentMisroute, message);
            let finding = finding.at_hop(HopKind::Service, Some(self.name())).answering(Some(503));
            finding.blame_origin(self.ingress, &self.named_at())
        })
    }

    fn health_port(&self) -> Option<Finding> {
        let settings = &self.backend.settings;
        let named = settings.health_check.port.as_ref().filter(|port| matches!(port.value, PortRef::Name(_)))?;
        let Some(port) = self.service.port(&named.value) else {
            return Some(self.no_such_port(&named.value, &named.origin));
        };
        let (Some(PortRef::Name(target)), Some(TargetType::Ip)) = (&port.target_port, settings.target_type()) else {
            return None;
        };
        let message =
            format!("Health-check port {} of Service {} leads to the name {target}", named.value, self.name());
        Some(Finding::blocking(HEALTH_PORT_UNRESOLVABLE, message).blame_origin(self.ingress, &named.origin))
    }

    fn family(&self, dualstack: bool) -> Option<Finding> {
        (!dualstack && self.service.spec.ip_families.contains(&IpFamily::IPv6)).then(|| {
            let message = format!("Service {} has an IPv6 family, but the ALB is IPv4 only", self.name());
            let origin = match self.ingress.member_kind() {
                Kind::Ingress => Origin::member(self.ingress, Field::alb("ip-address-type")),
                _ => Origin::new(Kind::Service, self.name(), Field::At("spec.ipFamilies")),
            };
            Finding::blocking(IPV6_NEEDS_DUALSTACK, message).blame_origin(self.ingress, &origin)
        })
    }
}
