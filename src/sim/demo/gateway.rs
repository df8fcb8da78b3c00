//! The demo's Gateway, which one team's header filter freezes.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::app::issue;
use super::pods::{DemoPods, put_service};
use crate::model::objects::gateway::GATEWAY_CONTROLLER;
use crate::model::{Kind, ObjectKey, ObjectRef};
use crate::sim::aws::Account;
use crate::sim::store::{SimStore, stamp};

const NAMESPACE: &str = "www";
const NAME: &str = "public";

fn put(store: &mut SimStore, kind: Kind, namespace: &str, name: &str, spec: Value, at: Timestamp) -> ObjectRef {
    store.put(kind, json!({"metadata": {"namespace": namespace, "name": name, "generation": 1}, "spec": spec}), at)
}

fn rule(path: &str, service: &str) -> Value {
    json!({"matches": [{"path": {"type": "PathPrefix", "value": path}}], "backendRefs": [{"name": service, "port": 80}]})
}

/// Stores a route, and a Service of the same name.
fn put_route(
    store: &mut SimStore,
    kind: Kind,
    (namespace, name): (&str, &str),
    host: &str,
    rules: Value,
    at: Timestamp,
) {
    put_service(store, &ObjectKey::new(namespace, name), 80, &DemoPods::default(), at);
    let parents = json!([{"namespace": NAMESPACE, "name": NAME}]);
    put(store, kind, namespace, name, json!({"parentRefs": parents, "hostnames": [host], "rules": rules}), at);
}

pub fn install(store: &mut SimStore, account: &mut Account, now: Timestamp) {
    let days_ago = |days: i64| now - SignedDuration::from_hours(24 * days);
    let at = days_ago(90);
    let class = put(store, Kind::GatewayClass, "", "alb", json!({"controllerName": GATEWAY_CONTROLLER}), at);
    store.edit(&class, at, |it| it["status"] = json!({"conditions": [{"type": "Accepted", "status": "True"}]}));
    let certificate = issue(account, "*.example.com", now);
    let ports =
        [443, 8443].map(|port| json!({"protocolPort": format!("HTTPS:{port}"), "defaultCertificate": certificate}));
    put(
        store,
        Kind::LoadBalancerConfiguration,
        NAMESPACE,
        NAME,
        json!({"scheme": "internet-facing", "listenerConfigurations": ports}),
        at,
    );
    let listener = |name: &str, port: u16| json!({"name": name, "port": port, "protocol": "HTTPS", "allowedRoutes": {"namespaces": {"from": "All"}}});
    let gateway = json!({
        "gatewayClassName": "alb",
        "infrastructure": {"parametersRef": {"group": "gateway.k8s.aws", "kind": "LoadBalancerConfiguration", "name": NAME}},
        "allowedListeners": {"namespaces": {"from": "All"}},
        "listeners": [listener("https", 443)],
    });
    put(store, Kind::Gateway, NAMESPACE, NAME, gateway, at);

    // A page that the platform team serves for everyone, and one that needs no pods.
    put_service(store, &ObjectKey::new(NAMESPACE, "pages"), 80, &DemoPods::default(), at);
    let from = json!([{"group": Kind::HTTPRoute.api().group(), "kind": "HTTPRoute", "namespace": "recipes"}]);
    put(
        store,
        Kind::ReferenceGrant,
        NAMESPACE,
        "pages",
        json!({"from": from, "to": [{"group": "", "kind": "Service"}]}),
        at,
    );
    let gone = json!({"actions": [{"type": "fixed-response", "fixedResponseConfig": {"statusCode": 410}}]});
    let gone = put(store, Kind::ListenerRuleConfiguration, "recipes", "gone", gone, at);
    store.edit(&gone, at, |it| it["status"] = json!({"accepted": true}));
    let mut pages = rule("/about", "pages");
    pages["backendRefs"][0]["namespace"] = json!(NAMESPACE);
    let extension = json!({"group": "gateway.k8s.aws", "kind": "ListenerRuleConfiguration", "name": "gone"});
    let retired = json!({"matches": [{"path": {"value": "/v1"}}], "filters": [{"type": "ExtensionRef", "extensionRef": extension}]});
    let rules = json!([rule("/", "recipes"), pages, retired]);
    put_route(store, Kind::HTTPRoute, ("recipes", "recipes"), "recipes.example.com", rules, days_ago(80));

    let rules = json!([rule("/", "promos"), rule("/spring", "promos")]);
    put_route(store, Kind::HTTPRoute, ("growth", "promos"), "promos.example.com", rules, days_ago(30));
    let checked = json!({"targetReference": {"name": "promos"}, "defaultConfiguration": {"healthCheckConfig": {"healthCheckInterval": 10}}});
    put(store, Kind::TargetGroupConfiguration, "growth", "promos", checked, days_ago(30));

    // A team with a port of its own.
    let (at, parent) = (days_ago(12), json!({"namespace": NAMESPACE, "name": NAME}));
    put(
        store,
        Kind::ListenerSet,
        "maps",
        "grpc",
        json!({"parentRef": parent, "listeners": [listener("grpc", 8443)]}),
        at,
    );
    let rules =
        json!([{"matches": [{"method": {"service": "maps.Tiles"}}], "backendRefs": [{"name": "tiles", "port": 80}]}]);
    put_route(store, Kind::GRPCRoute, ("maps", "tiles"), "tiles.example.com", rules, at);
    let tiles = ObjectRef::new(Kind::GRPCRoute, ObjectKey::new("maps", "tiles"));
    store.edit(&tiles, at, |it| it["spec"]["parentRefs"] = json!([{"kind": "ListenerSet", "name": "grpc"}]));
}

/// An upgrade adds a filter that most other controllers support.
pub fn add_filter(store: &mut SimStore, at: Timestamp) {
    let filter = json!({"type": "RequestHeaderModifier", "requestHeaderModifier": {"set": [{"name": "X-Campaign", "value": "spring"}]}});
    store.edit(&ObjectRef::new(Kind::HTTPRoute, ObjectKey::new("growth", "promos")), at, |route| {
        route["spec"]["rules"][1]["filters"] = json!([filter]);
        route["metadata"]["generation"] = json!(2);
        route["metadata"]["managedFields"] =
            json!([{"manager": "helm", "time": stamp(at), "fieldsV1": {"f:spec": {"f:rules": {}}}}]);
    });
}

/// Another team's new route reads Accepted, and gets no rule.
pub fn add_newcomer(store: &mut SimStore, at: Timestamp) {
    put_route(store, Kind::HTTPRoute, ("gifts", "cards"), "gifts.example.com", json!([rule("/", "cards")]), at);
}
