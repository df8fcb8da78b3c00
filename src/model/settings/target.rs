//! The settings of one target group: one port of one Service, as one Ingress uses it.

use super::load_balancer::{keyed, read_tags};
use super::{Annotations, SourcedMap, ValueError, syntax};
use crate::model::objects::{PortRef, Service, StringMap};
use crate::model::{LbcFlags, Protocol, Sourced};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum TargetType {
    Instance,
    Ip,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "UPPERCASE")]
pub enum ProtocolVersion {
    Http1,
    Http2,
    Grpc,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TargetSettings {
    /// The target type, or `None` if invalid. Unless overridden, its origin is the annotation, even if that is not set.
    pub target_type: Option<Sourced<TargetType>>,
    pub protocol: Protocol,
    pub version: Option<Sourced<ProtocolVersion>>,
    pub health_check: HealthCheck,
    pub attributes: SourcedMap,
    pub tags: SourcedMap,
    pub node_labels: StringMap,
}

/// A target group's health check annotations. Unset fields are `None`, and the methods supply the defaults.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HealthCheck {
    /// The health check's port. `None` means the traffic port.
    pub port: Option<Sourced<PortRef>>,
    pub protocol: Option<Protocol>,
    pub path: Option<Sourced<String>>,
    pub interval: Option<Sourced<i32>>,
    pub timeout: Option<Sourced<i32>>,
    pub healthy_threshold: Option<Sourced<i32>>,
    pub unhealthy_threshold: Option<Sourced<i32>>,
    pub success_codes: Option<Sourced<String>>,
}

impl TargetSettings {
    pub fn read(ingress: Annotations<'_>, service: Option<&Service>, port: &PortRef, flags: &LbcFlags) -> Self {
        let a = ingress.under(service);
        let default_type = || Sourced { value: flags.default_target_type.as_str(), origin: a.origin("target-type") };
        let written_type = a.overridable("target-type", "spec.targetType", |p| Some(&p.target_type));
        let target_type =
            a.check(Some(written_type.unwrap_or_else(default_type)), |text| match syntax::choice(text)? {
                TargetType::Ip if !flags.ip_targets => {
                    Err(ValueError::new("the controller's gate EnableIPTargetType is off", "instance"))
                }
                allowed => Ok(allowed),
            });
        let on_nodes = target_type.as_ref().is_some_and(|it| it.value == TargetType::Instance);

        if let Some(service) = service {
            a.parsed(format!("target-control-port.{}.{port}", service.metadata.key.name()), |text| {
                let port = syntax::integer::<i32>(text)?;
                if on_nodes { Err(ValueError::advising("it needs ip targets", "use target-type ip")) } else { Ok(port) }
            });
        }
        if !ingress.parsed("multi-cluster-target-group", syntax::boolean).is_some_and(|it| it.value) {
            a.parsed("multi-cluster-target-group", syntax::boolean);
        }
        let mut tags = read_tags(ingress, flags);
        tags.extend(read_tags(a, flags));
        let node_labels = on_nodes.then(|| a.map("target-node-labels")).flatten();

        Self {
            target_type,
            protocol: a.parsed("backend-protocol", syntax::choice).map_or(Protocol::Http, |it| it.value),
            version: a.parsed("backend-protocol-version", syntax::choice),
            health_check: HealthCheck::read(a),
            attributes: keyed(a.map("target-group-attributes")),
            tags,
            node_labels: node_labels.map(|labels| labels.value).unwrap_or_default(),
        }
    }

    pub fn target_type(&self) -> Option<TargetType> {
        self.target_type.as_ref().map(|it| it.value)
    }

    pub fn version(&self) -> ProtocolVersion {
        self.version.as_ref().map_or(ProtocolVersion::Http1, |it| it.value)
    }

    pub fn health_path(&self) -> &str {
        let default = if self.version() == ProtocolVersion::Grpc { "/AWS.ALB/healthcheck" } else { "/" };
        self.health_check.path.as_ref().map_or(default, |path| &path.value)
    }

    pub fn success_codes(&self) -> &str {
        let default = if self.version() == ProtocolVersion::Grpc { "12" } else { "200" };
        self.health_check.success_codes.as_ref().map_or(default, |codes| &codes.value)
    }
}

impl HealthCheck {
    fn read(a: Annotations<'_>) -> Self {
        let port = a.text("healthcheck-port").filter(|port| port.value != "traffic-port");
        Self {
            port: port.map(|port| port.map(PortRef::parse)),
            protocol: a.parsed("healthcheck-protocol", syntax::choice).map(|it| it.value),
            path: a.string("healthcheck-path"),
            interval: a.parsed("healthcheck-interval-seconds", syntax::integer),
            timeout: a.parsed("healthcheck-timeout-seconds", syntax::integer),
            healthy_threshold: a.parsed("healthy-threshold-count", syntax::integer),
            unhealthy_threshold: a.parsed("unhealthy-threshold-count", syntax::integer),
            success_codes: a.string("success-codes"),
        }
    }

    pub fn interval_seconds(&self) -> i32 {
        self.interval.as_ref().map_or(15, |it| it.value)
    }

    pub fn timeout_seconds(&self) -> i32 {
        self.timeout.as_ref().map_or(5, |it| it.value)
    }
}
