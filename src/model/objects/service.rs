//! Services and their endpoints.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Metadata, StringMap, null_as_empty};

/// A port, by number or by name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(untagged, expecting = "a port number or name")]
pub enum PortRef {
    Number(i32),
    Name(String),
}

impl PortRef {
    /// Parses a port as a number if possible, else as a name.
    pub fn parse(text: &str) -> Self {
        text.parse().map_or_else(|_| Self::Name(text.to_owned()), Self::Number)
    }
}

impl fmt::Display for PortRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Service {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: ServiceSpec,
}

impl Service {
    pub fn port(&self, wanted: &PortRef) -> Option<&ServicePort> {
        self.spec.ports.iter().find(|port| match wanted {
            PortRef::Number(number) => port.port == *number,
            PortRef::Name(name) => port.name == *name,
        })
    }

    /// Whether the Service's target groups take IPv6 addresses. A dual-stack Service uses its first IP family.
    pub fn is_ipv6(&self) -> bool {
        self.spec.ip_families.first() == Some(&IpFamily::IPv6)
    }

    /// Whether `port` has a node port, or will be given one when this manifest is applied.
    pub fn has_node_port(&self, port: &ServicePort) -> bool {
        port.node_port.is_some_and(|number| number != 0)
            || match self.spec.r#type {
                ServiceType::NodePort => true,
                ServiceType::LoadBalancer => self.spec.allocate_load_balancer_node_ports != Some(false),
                ServiceType::ClusterIP | ServiceType::ExternalName => false,
            }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServiceSpec {
    pub r#type: ServiceType,
    pub ports: Box<[ServicePort]>,
    /// The pod selector. Empty if the Service's endpoints are managed outside Kubernetes.
    pub selector: StringMap,
    pub ip_families: Vec<IpFamily>,
    pub allocate_load_balancer_node_ports: Option<bool>,
    pub external_traffic_policy: Option<Box<str>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, strum::Display)]
pub enum ServiceType {
    #[default]
    ClusterIP,
    NodePort,
    LoadBalancer,
    ExternalName,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum IpFamily {
    IPv4,
    IPv6,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ServicePort {
    #[serde(default)]
    pub name: String,
    pub port: i32,
    pub target_port: Option<PortRef>,
    pub node_port: Option<i32>,
    pub app_protocol: Option<Box<str>>,
}

impl ServicePort {
    /// The pods' port, which defaults to the Service's.
    pub fn target(&self) -> PortRef {
        self.target_port.clone().filter(|port| *port != PortRef::Number(0)).unwrap_or(PortRef::Number(self.port))
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct EndpointSlice {
    pub metadata: Metadata,
    #[serde(default, deserialize_with = "null_as_empty")]
    pub endpoints: Box<[Endpoint]>,
    #[serde(default, deserialize_with = "null_as_empty")]
    pub ports: Box<[EndpointPort]>,
}

impl EndpointSlice {
    const SERVICE_LABEL: &str = "kubernetes.io/service-name";

    pub fn service_name(&self) -> Option<&str> {
        self.metadata.label(Self::SERVICE_LABEL)
    }

    /// Drops the UID, and the labels that repeat the Service's own.
    pub(super) fn trim(&mut self) {
        self.metadata.uid = None;
        self.metadata.labels.retain(|key, _| key == Self::SERVICE_LABEL);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Endpoint {
    pub addresses: Box<[String]>,
    pub conditions: EndpointConditions,
    pub node_name: Option<Box<str>>,
    pub zone: Option<Box<str>>,
    target_ref: Option<TargetRef>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
struct TargetRef {
    name: Box<str>,
}

impl Endpoint {
    /// The name of the endpoint's pod.
    pub fn pod(&self) -> Option<&str> {
        self.target_ref.as_ref().map(|target| &*target.name)
    }

    /// The API asks that an absent condition be read as ready.
    pub fn is_ready(&self) -> bool {
        self.conditions.ready != Some(false)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct EndpointConditions {
    pub ready: Option<bool>,
    pub terminating: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct EndpointPort {
    pub name: String,
    pub port: Option<i32>,
}
