//! Gateways, on small manifests that leave out what the API server would add.

mod faults;
mod files;
mod recordings;
mod status;

use itertools::Itertools;
use serde_json::{Value, json};

use super::fixtures::{SetJsonField, service};
use super::{NOW, from_files};
use crate::diagnose::{Analyzer, GroupReport, Snapshot};
use crate::model::Kind;

pub fn object(kind: Kind, key: &str, spec: Value) -> Value {
    let (namespace, name) = key.split_once('/').unwrap_or(("", key));
    let metadata = json!({"namespace": namespace, "name": name});
    json!({"apiVersion": kind.api().api_version, "kind": kind.to_string(), "metadata": metadata, "spec": spec})
}

pub fn listener(name: &str, protocol: &str, port: u16) -> Value {
    json!({"name": name, "protocol": protocol, "port": port, "allowedRoutes": {"namespaces": {"from": "All"}}})
}

/// `edge/public`, with one HTTPS listener and the [`settings`].
pub fn gateway() -> Value {
    let parameters = json!({"group": "gateway.k8s.aws", "kind": "LoadBalancerConfiguration", "name": "settings"});
    let listeners = [listener("https", "HTTPS", 443)];
    let spec =
        json!({"gatewayClassName": "alb", "infrastructure": {"parametersRef": parameters}, "listeners": listeners});
    object(Kind::Gateway, "edge/public", spec)
}

pub fn settings() -> Value {
    let ports = json!([{"protocolPort": "HTTPS:443", "defaultCertificate": super::fixtures::CERTIFICATE}]);
    let spec = json!({"listenerConfigurations": ports, "defaultTargetGroupConfiguration": {"name": "pods"}});
    object(Kind::LoadBalancerConfiguration, "edge/settings", spec)
}

/// `shop/<name>`, serving `<name>.example.com` from the Service `web`.
pub fn route(name: &str) -> Value {
    let spec = json!({
        "parentRefs": [{"namespace": "edge", "name": "public"}],
        "hostnames": [format!("{name}.example.com")],
        "rules": [{"backendRefs": [{"name": "web", "port": 80}]}],
    });
    object(Kind::HTTPRoute, &format!("shop/{name}"), spec)
}

pub fn with_filter(route: Value, filter: Value) -> Value {
    route.with("/spec/rules/0/filters", json!([filter]))
}

/// A route that redirects to HTTPS.
fn upgrade(name: &str) -> Value {
    let filter = json!({"type": "RequestRedirect", "requestRedirect": {"scheme": "https"}});
    route(name).with("/spec/rules", json!([{"filters": [filter]}]))
}

/// The ListenerRuleConfiguration of an [`extended`] route.
fn extension(spec: Value) -> Value {
    object(Kind::ListenerRuleConfiguration, "shop/extra", spec)
}

fn extended(route: Value) -> Value {
    let reference = json!({"group": "gateway.k8s.aws", "kind": "ListenerRuleConfiguration", "name": "extra"});
    with_filter(route, json!({"type": "ExtensionRef", "extensionRef": reference}))
}

pub fn header_filter() -> Value {
    json!({"type": "RequestHeaderModifier", "requestHeaderModifier": {"set": [{"name": "Authorization", "value": "hunter2"}]}})
}

/// The Gateway with all that it needs, the Service `web`, and `objects`, which may replace them.
pub fn cluster(objects: impl IntoIterator<Item = Value>) -> String {
    let class = object(Kind::GatewayClass, "alb", json!({"controllerName": "gateway.k8s.aws/alb"}));
    let pods =
        object(Kind::TargetGroupConfiguration, "edge/pods", json!({"defaultConfiguration": {"targetType": "ip"}}));
    [class, gateway(), settings(), pods, service("web")].into_iter().chain(objects).join("\n---\n")
}

pub fn analyzer(objects: impl IntoIterator<Item = Value>) -> Analyzer {
    from_files(&cluster(objects), true)
}

fn diagnose(objects: impl IntoIterator<Item = Value>) -> Snapshot {
    analyzer(objects).snapshot(NOW)
}

fn public(snapshot: &Snapshot) -> &GroupReport {
    super::account::report(snapshot, "edge/public")
}

/// Each finding, as "severity code subject field".
fn faults(snapshot: &Snapshot) -> Vec<String> {
    let line = |it: &crate::diagnose::Finding| {
        let field = it.origin.as_ref().map(|origin| format!(" {}", origin.field)).unwrap_or_default();
        format!("{} {} {}{field}", it.severity, it.code, it.subject().iter().format(""))
    };
    snapshot.findings().map(line).collect()
}

/// An object as the API server holds it, at this generation.
pub fn stored(object: Value, generation: u64) -> Value {
    object.with("/metadata/creationTimestamp", "2026-01-01T00:00:00Z").with("/metadata/generation", generation)
}

pub fn condition(name: &str, status: &str, message: &str) -> Value {
    json!({"type": name, "status": status, "message": message, "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z"})
}

/// A Gateway that LBC has deployed at its first generation.
pub fn programmed(gateway: Value) -> Value {
    let conditions = [condition("Accepted", "True", ""), condition("Programmed", "True", "")];
    let status =
        json!({"addresses": [{"value": "internal-a-1.eu-west-1.elb.amazonaws.com"}], "conditions": conditions});
    stored(gateway, 1).with("/metadata/finalizers", json!(["gateway.k8s.aws/alb"])).with("/status", status)
}

/// A route that LBC has accepted at its first generation.
pub fn accepted(route: Value) -> Value {
    let conditions = [condition("Accepted", "True", ""), condition("ResolvedRefs", "True", "")];
    let report =
        |parent| json!({"parentRef": parent, "controllerName": "gateway.k8s.aws/alb", "conditions": conditions});
    let parents = Value::from_iter(route["spec"]["parentRefs"].as_array().unwrap().iter().map(report));
    stored(route, 1).with("/status", json!({"parents": parents}))
}

/// LBC's Event on a Gateway, last seen `ago` seconds before [`NOW`].
pub fn event(gateway: &str, reason: &str, message: &str, count: u32, ago: i64) -> Value {
    let (namespace, name) = gateway.split_once('/').unwrap();
    let last = NOW - jiff::SignedDuration::from_secs(ago);
    json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"namespace": namespace, "name": format!("{name}.{}", reason.to_lowercase())},
        "involvedObject": {"kind": "Gateway", "namespace": namespace, "name": name}, "source": {"component": "gateway.k8s.aws/alb"},
        "type": if reason.starts_with("Failed") { "Warning" } else { "Normal" }, "reason": reason, "message": message, "count": count,
        "firstTimestamp": last - jiff::SignedDuration::from_millis(5 << (count - 1)), "lastTimestamp": last,
    })
}
