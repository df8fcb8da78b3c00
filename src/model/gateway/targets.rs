//! The settings of one target group, from the TargetGroupConfigurations of its Service and of the Gateway.

use std::sync::Arc;

use super::GatewayFaultKind::{self as Fault, Ignored, Invalid};
use super::rules::RouteBuilder;
use super::{Build, IgnoredSetting};
use crate::model::aws::tags;
use crate::model::objects::gateway::{HealthCheckConfig, RouteConfiguration, TargetGroupProps};
use crate::model::objects::{
    Gateway, GatewayClass, PortRef, Service, ServicePort, StringMap, TargetGroupConfiguration,
};
use crate::model::settings::{
    HealthCheck, ProtocolVersion, SourcedMap, TargetSettings, TargetType, ValueError, keyed, pairs, reserved_tags,
};
use crate::model::{
    CoverageGap, Field, Kind, LbcChange, Member, ObjectKey, ObjectRef, Origin, Protocol, Sourced, TargetGroupConfig,
};
use crate::text::quoted;

/// The sets of properties that apply to a target group, the one that wins first.
struct Layers<'a>(Vec<Sourced<&'a TargetGroupProps>>);

impl<'a> Layers<'a> {
    fn add(&mut self, configuration: &'a TargetGroupConfiguration, route: Option<&Member>) {
        let at = |field| Origin::new(Kind::TargetGroupConfiguration, &configuration.metadata.key, field);
        let entries = configuration.spec.route_configurations.iter().enumerate();
        let ranked = entries.filter_map(|(index, entry)| Some((rank(entry, route?)?, index, entry)));
        if let Some((_, index, entry)) = ranked.min_by_key(|(rank, index, _)| (*rank, *index)) {
            let origin = at(Field::nested(format_args!("spec.routeConfigurations[{index}].targetGroupProps")));
            self.0.push(Sourced { value: &entry.target_group_props, origin });
        }
        self.0.push(Sourced {
            value: &configuration.spec.default_configuration,
            origin: at(Field::At("spec.defaultConfiguration")),
        });
    }

    fn pick<T>(&self, name: &str, get: impl Fn(&'a TargetGroupProps) -> Option<T>) -> Option<Sourced<T>> {
        self.0.iter().find_map(|layer| Some(Sourced { value: get(layer.value)?, origin: layer.origin.child(name) }))
    }

    fn merged(&self, name: &str, get: impl Fn(&TargetGroupProps) -> StringMap) -> SourcedMap {
        let maps = self.0.iter().rev().map(|layer| (get(layer.value), layer)).filter(|(map, _)| !map.is_empty());
        maps.flat_map(|(value, layer)| keyed(Some(Sourced { value, origin: layer.origin.child(name) }))).collect()
    }
}

/// How closely an entry names a route, closest first. `None` if it is for others.
fn rank(entry: &RouteConfiguration, route: &Member) -> Option<u8> {
    let id = &entry.route_identifier;
    let [kind, namespace, name] = [&id.kind, &id.namespace, &id.name].map(|part| part.as_deref().unwrap_or_default());
    match (namespace, name) {
        _ if kind.parse() != Ok(route.kind()) => None,
        ("", "") => Some(2),
        _ if namespace != route.key().namespace() => None,
        (_, "") => Some(1),
        _ => (name == route.key().name()).then_some(0),
    }
}

/// The target group for one port of a Service, which the route first names at `named_at`.
pub(super) fn config(
    route: &RouteBuilder<'_, '_>,
    key: &ObjectKey,
    service: Option<Arc<Service>>,
    port: &PortRef,
    named_at: &Field,
) -> TargetGroupConfig {
    let (build, member) = (route.build, route.member.key());
    let layers = layers(route, key);
    let fault = |origin, fault| build.fault(member, origin, fault);
    let service_port = service.as_ref().and_then(|service| service.port(port));

    let written_type = layers.pick("targetType", |props| props.target_type.as_deref());
    let origin = Origin::new(Kind::Service, key, Field::At("spec.type"));
    let target_type = written_type.unwrap_or(Sourced { value: &build.flags.default_target_type, origin });
    let target_type = build.choice::<TargetType>(member, Some(target_type));
    let on_nodes = target_type.as_ref().is_some_and(|it| it.value == TargetType::Instance);
    if let Some(Sourced { origin, .. }) = layers.pick("targetControlPort", |props| props.target_control_port) {
        let needs_ip = ValueError::advising("it needs ip targets", "set targetType to ip, or remove it");
        fault(
            origin,
            if on_nodes && route.configurations.is_whole {
                Invalid(needs_ip)
            } else {
                Ignored(IgnoredSetting::TargetGroupField)
            },
        );
    }
    let is_ipv6 = service.as_ref().is_some_and(|service| service.is_ipv6());
    let family = layers.pick("ipAddressType", |props| props.ip_address_type.as_deref());
    if let Some(family) = family.filter(|family| service.is_some() && (family.value == "ipv6") != is_ipv6) {
        fault(family.origin, Ignored(IgnoredSetting::TargetGroupField));
    }
    let tags = layers.merged("tags", |props| props.tags.clone());
    reserved_tags(&tags, build.flags).for_each(|invalid| fault(invalid.origin, Invalid(invalid.value)));

    let version = version(route, &layers, key, service_port, named_at);
    let is_grpc = version.as_ref().is_some_and(|version| version.value == ProtocolVersion::Grpc);
    let mut health_check =
        health_check(route, layers.pick("healthCheckConfig", |props| props.health_check_config.as_deref()), is_grpc);
    if !is_grpc {
        let origin = Origin::member(member, named_at.clone());
        health_check.success_codes.get_or_insert(Sourced { value: "200-399".into(), origin });
    }
    let protocol = build.choice(member, layers.pick("protocol", |props| props.protocol.as_deref()));
    let nodes = layers.pick("nodeSelector", |props| props.node_selector.as_deref()).filter(|_| on_nodes);
    let settings = TargetSettings {
        target_type,
        protocol: protocol.map_or(Protocol::Http, |protocol| protocol.value),
        version,
        health_check,
        attributes: layers.merged("targetGroupAttributes", |props| pairs(&props.target_group_attributes)),
        tags,
        node_labels: nodes.map(|selector| selector.value.match_labels.clone()).unwrap_or_default(),
    };
    let id = service_port.map(|port| tags::route_backend_id(&build.gateway.metadata.key, member, key, &port.target()));
    let config = TargetGroupConfig { service, named_at: named_at.clone(), takes_traffic: false, settings, id };
    check_name(route, &layers, key, port, &config);
    config
}

fn layers<'a>(route: &RouteBuilder<'a, '_>, service: &ObjectKey) -> Layers<'a> {
    let (build, mut layers) = (route.build, Layers(Vec::new()));
    let mut own = build.world.about::<TargetGroupConfiguration>(ObjectRef::new(Kind::Service, service.clone()));
    match (own.next(), own.next(), build.world.coverage(Kind::TargetGroupConfiguration).gap_at(service)) {
        (Some(first), second, _) => {
            layers.add(first, Some(route.member));
            if let Some(second) = second {
                let origin = Origin::new(
                    Kind::TargetGroupConfiguration,
                    &second.metadata.key,
                    Field::At("spec.targetReference"),
                );
                build.fault(route.member.key(), origin, Ignored(IgnoredSetting::Rival(first.metadata.key.clone())));
            }
        }
        // Most Services have none, so files are not expected to say so.
        (None, _, None | Some(CoverageGap::NotInFiles)) => {}
        (None, _, Some(gap)) => build.world.note_blind_spot(Kind::TargetGroupConfiguration, gap),
    }
    // Of two defaults, only the winner keeps its entries for routes.
    for (position, defaults) in route.configurations.defaults.iter().enumerate() {
        layers.add(defaults, (position == 0).then_some(route.member));
    }
    layers
}

/// The protocol version, unless it is HTTP1. LBC builds a target group once, for the route's lowest port.
fn version(
    route: &RouteBuilder<'_, '_>,
    layers: &Layers<'_>,
    service: &ObjectKey,
    port: Option<&ServicePort>,
    named_at: &Field,
) -> Option<Sourced<ProtocolVersion>> {
    let (build, member) = (route.build, route.member.key());
    let implied = match route.member.kind() {
        Kind::GRPCRoute => Some(ProtocolVersion::Grpc),
        _ => port
            .is_some_and(|port| port.app_protocol.as_deref() == Some("kubernetes.io/h2c"))
            .then_some(ProtocolVersion::Http2),
    };
    let written = build.choice(member, layers.pick("protocolVersion", |props| props.protocol_version.as_deref()));
    let asked = written.or_else(|| Some(Sourced { value: implied?, origin: Origin::member(member, named_at.clone()) }));
    let asked = asked.filter(|asked| asked.value != ProtocolVersion::Http1)?;
    let lowest = route.attachments.first()?;
    if lowest.protocol == Protocol::Http {
        route.fault(named_at.clone(), Fault::Downgraded { service: service.clone(), port: lowest.port });
        return None;
    }
    Some(asked)
}

fn health_check(
    route: &RouteBuilder<'_, '_>,
    config: Option<Sourced<&HealthCheckConfig>>,
    is_grpc: bool,
) -> HealthCheck {
    fn field<T>(value: Option<T>, origin: &Origin, name: &str) -> Option<Sourced<T>> {
        value.map(|value| Sourced { value, origin: origin.child(name) })
    }
    let Some(Sourced { value: config, origin: at }) = &config else { return HealthCheck::default() };
    let protocol = field(config.health_check_protocol.as_deref(), at, "healthCheckProtocol");
    let codes =
        config.matcher.as_ref().and_then(|it| if is_grpc { it.grpc_code.clone() } else { it.http_code.clone() });
    let port = config.health_check_port.as_deref().filter(|port| *port != "traffic-port");
    HealthCheck {
        port: field(port.map(PortRef::parse), at, "healthCheckPort"),
        protocol: route.build.choice(route.member.key(), protocol).map(|protocol| protocol.value),
        path: field(config.health_check_path.clone(), at, "healthCheckPath"),
        interval: field(config.health_check_interval, at, "healthCheckInterval"),
        timeout: field(config.health_check_timeout, at, "healthCheckTimeout"),
        healthy_threshold: field(config.healthy_threshold_count, at, "healthyThresholdCount"),
        unhealthy_threshold: field(config.unhealthy_threshold_count, at, "unhealthyThresholdCount"),
        success_codes: field(codes, at, "matcher"),
    }
}

/// Notes a target group whose name another one has, whether it is given or generated.
fn check_name<'a>(
    route: &RouteBuilder<'a, '_>,
    layers: &Layers<'a>,
    service: &ObjectKey,
    port: &PortRef,
    config: &TargetGroupConfig,
) {
    let (build, Some(id)) = (route.build, &config.id) else { return };
    if let Some(name) = layers.pick("targetGroupName", |props| props.target_group_name.as_deref()) {
        let is_taken = build.target_group_names.borrow_mut().entry(name.value).or_insert_with(|| id.clone()) != id;
        let is_default = route.configurations.defaults.iter().any(|it| it.metadata.key == name.origin.object.key);
        let fault = match name_problem(name.value) {
            Some(problem) => Some(Invalid(problem)),
            None if is_taken => Some(Fault::TargetGroupNameTaken(Some(name.value.to_owned()))),
            None if is_default => None,
            None => other_gateway(route).map(|other| Fault::TargetGroupNameShared(name.value.to_owned(), other)),
        };
        if let Some(fault) = fault {
            build.fault(route.member.key(), name.origin, fault);
        }
        return;
    }
    let has_named_port = |config: &TargetGroupConfig, port: &PortRef| {
        let target = config.service.as_ref().and_then(|service| service.port(port)).map(ServicePort::target);
        config.settings.target_type() == Some(TargetType::Ip) && matches!(target, Some(PortRef::Name(_)))
    };
    if has_named_port(config, port) && !build.flags.has(LbcChange::HashesTargetPortName) {
        let siblings = route.routing.backends.range((service.clone(), PortRef::Number(i32::MIN))..);
        let mut siblings = siblings.take_while(|((other, _), _)| other == service);
        let version = config.settings.version();
        if siblings
            .any(|((_, port), it)| has_named_port(it, port) && it.id != config.id && it.settings.version() == version)
        {
            route.fault(config.named_at.clone(), Fault::TargetGroupNameTaken(None));
        }
    }
}

fn name_problem(name: &str) -> Option<ValueError> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') && name.trim_matches('-') == name;
    (name.len() > 32 || !is_plain).then(|| {
        let wanted = "at most 32 letters, digits and hyphens, with no hyphen at either end";
        ValueError::new(format!("AWS refuses the name {}", quoted(name)), wanted)
    })
}

/// Another Gateway that the route names, and that has a class of LBC's.
fn other_gateway(route: &RouteBuilder<'_, '_>) -> Option<ObjectKey> {
    let Build { world, gateway: own, .. } = route.build;
    let is_lbcs = |key: &ObjectKey| {
        let class = ObjectKey::global(&world.get::<Gateway>(key).found()?.spec.gateway_class_name);
        Some(world.get::<GatewayClass>(&class).found()?.is_lbcs())
    };
    let parents = route.member.route()?.parents().filter(|(.., parent)| parent.kind == Kind::Gateway);
    parents.map(|(.., parent)| parent.key).find(|key| *key != own.metadata.key && is_lbcs(key) == Some(true))
}
