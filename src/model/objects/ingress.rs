//! The Ingress.

use serde::{Deserialize, Serialize};

use super::{Metadata, PortRef};
use crate::model::{ManifestFacts, ObjectKey};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Ingress {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: IngressSpec,
    #[serde(default, skip_serializing_if = "IngressStatus::is_empty")]
    pub status: IngressStatus,
    #[serde(skip)]
    pub manifest: ManifestFacts,
}

impl Ingress {
    pub fn key(&self) -> &ObjectKey {
        &self.metadata.key
    }

    /// The load balancer's address, from the Ingress's status.
    pub fn address(&self) -> Option<&str> {
        let first = self.status.load_balancer.ingress.first()?;
        first.hostname.as_deref().or(first.ip.as_deref()).filter(|address| !address.is_empty())
    }

    /// Each path, after the index of its rule, its own index and its rule's host.
    pub fn paths(&self) -> impl Iterator<Item = (usize, usize, &str, &HttpPath)> {
        self.spec.rules.iter().enumerate().flat_map(|(index, rule)| {
            let paths = rule.http.iter().flat_map(|http| &http.paths).enumerate();
            paths.map(move |(position, path)| (index, position, rule.host.as_str(), path))
        })
    }

    pub fn backends(&self) -> impl Iterator<Item = &IngressBackend> {
        self.paths().map(|(.., path)| &path.backend).chain(&self.spec.default_backend)
    }

    /// The hosts in the Ingress's rules, duplicates included.
    pub fn rule_hosts(&self) -> impl Iterator<Item = &str> {
        self.spec.rules.iter().map(|rule| rule.host.as_str()).filter(|host| !host.is_empty())
    }

    /// The hosts in the Ingress's rules and `spec.tls`, duplicates included.
    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        self.rule_hosts().chain(self.spec.tls.iter().flat_map(|tls| &tls.hosts).map(String::as_str))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct IngressSpec {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ingress_class_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_backend: Option<IngressBackend>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tls: Vec<IngressTls>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<IngressRule>,
}

impl IngressSpec {
    /// Most lists have one entry, and the parser leaves room for four.
    pub(super) fn shrink_to_fit(&mut self) {
        self.tls.shrink_to_fit();
        self.rules.shrink_to_fit();
        self.rules.iter_mut().flat_map(|rule| &mut rule.http).for_each(|http| http.paths.shrink_to_fit());
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct IngressTls {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_name: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct IngressRule {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub host: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub http: Option<HttpRule>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct HttpRule {
    pub paths: Vec<HttpPath>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HttpPath {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub path: String,
    #[serde(default)]
    pub path_type: PathType,
    pub backend: IngressBackend,
}

/// The path types, in the order in which the paths of one rule are evaluated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, strum::Display)]
pub enum PathType {
    Exact,
    Prefix,
    #[default]
    ImplementationSpecific,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct IngressBackend {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<ServiceBackend>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<Box<TypedReference>>,
}

impl IngressBackend {
    /// The Service's name and port. `None` if the backend is a resource or an `actions.<name>` annotation.
    pub fn service_port(&self) -> Option<(&str, PortRef)> {
        let ServiceBackend { name, port } = self.service.as_ref()?;
        match port.name.as_deref() {
            Some("use-annotation") => None,
            None | Some("") => Some((name, PortRef::Number(port.number.unwrap_or_default()))),
            Some(port) => Some((name, PortRef::Name(port.to_owned()))),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct ServiceBackend {
    pub name: String,
    #[serde(default)]
    pub port: BackendPort,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct BackendPort {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub number: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TypedReference {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_group: Option<String>,
    pub kind: String,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct IngressStatus {
    pub load_balancer: LoadBalancerStatus,
}

impl IngressStatus {
    fn is_empty(&self) -> bool {
        self.load_balancer.ingress.is_empty()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct LoadBalancerStatus {
    pub ingress: Vec<PublishedAddress>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct PublishedAddress {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hostname: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ip: Option<String>,
}
