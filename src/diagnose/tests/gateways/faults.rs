//! The faults that the recordings lack, and several at once.

use serde_json::{Value, json};

use super::super::fixtures::{self, SetJsonField, service};
use super::*;
use crate::diagnose::GroupState;
use crate::model::steps;

fn found(objects: impl IntoIterator<Item = Value>) -> Vec<String> {
    faults(&diagnose(objects))
}

fn targets(props: Value) -> Value {
    object(
        Kind::TargetGroupConfiguration,
        "shop/web",
        json!({"targetReference": {"name": "web"}, "defaultConfiguration": props}),
    )
}

fn rules(snapshot: &Snapshot) -> Vec<String> {
    let all = public(snapshot).listeners.iter().flat_map(|listener| &listener.rules);
    all.map(|rule| format!("{}: {}", rule.conditions, rule.action)).collect()
}

#[test]
fn a_manifest_gets_the_api_servers_defaults_in_any_served_version() {
    let older = |object: Value| {
        let version = object["apiVersion"].as_str().unwrap().replace("/v1", "/v1beta1");
        object.with("/apiVersion", version)
    };
    for objects in [[gateway(), settings(), route("a")], [gateway(), settings(), route("a")].map(older)] {
        let snapshot = diagnose(objects);
        assert_eq!(faults(&snapshot), [""; 0]);
        assert_eq!(rules(&snapshot), ["a.example.com /*: forward to shop/web:80"]);
    }
    let closed = gateway().with("/spec/listeners/0/allowedRoutes", Value::Null);
    assert_eq!(found([closed, route("a")]), ["warning route-not-attached HTTPRoute shop/a spec.parentRefs[0]"]);
}

#[test]
fn every_fault_is_reported_at_once_with_those_who_wait() {
    let heavy = route("b").with("/spec/rules/0/backendRefs/0/weight", 1000);
    let snapshot = diagnose([with_filter(route("a"), header_filter()), heavy, route("c")]);
    let expected = [
        "error filter-refused HTTPRoute shop/a spec.rules[0].filters[0]",
        "error backend-weight-invalid HTTPRoute shop/b spec.rules[0].backendRefs[0].weight",
    ];
    assert_eq!(faults(&snapshot), expected);
    let report = public(&snapshot);
    assert_eq!((report.state, report.waiting().iter().join(" ").as_str()), (GroupState::Blocked, "HTTPRoute shop/c"));
    assert!(!format!("{report:?}").contains("hunter2"));
}

#[test]
fn a_routes_faults() {
    let backends = Value::from_iter((0..6).map(|n| json!({"name": format!("web{n}"), "port": 80})));
    let path = json!({"type": "ReplacePrefixMatch", "replacePrefixMatch": "/a*"});
    let redirect = json!({"type": "RequestRedirect", "requestRedirect": {"hostname": "b.example", "path": path}});
    let cases = [
        (
            "matches",
            json!([{"path": {"value": "/a*"}}]),
            "error path-wildcard HTTPRoute shop/a spec.rules[0].matches[0].path",
        ),
        (
            "filters",
            json!([{"type": "CORS", "cors": {}}]),
            "error filter-refused HTTPRoute shop/a spec.rules[0].filters[0]",
        ),
        (
            "filters",
            json!([redirect]),
            "error filter-refused HTTPRoute shop/a spec.rules[0].filters[0].requestRedirect.path",
        ),
        ("backendRefs", backends, "error rule-refused HTTPRoute shop/a spec.rules[0].backendRefs"),
        ("retry", json!({"attempts": 2}), "warning gateway-field-ignored HTTPRoute shop/a spec.rules[0].retry"),
        (
            "sessionPersistence",
            json!({}),
            "warning gateway-field-ignored HTTPRoute shop/a spec.rules[0].sessionPersistence",
        ),
    ];
    for (field, value, expected) in cases {
        let services = (0..6).map(|n| service(&format!("web{n}")));
        let all = found(services.chain([route("a").with(&format!("/spec/rules/0/{field}"), value)]));
        assert_eq!(all.first().map(String::as_str), Some(expected));
    }
}

#[test]
fn a_listeners_faults() {
    let with = |second: Value| gateway().with("/spec/listeners", json!([listener("https", "HTTPS", 443), second]));
    let named = |host: &str| listener("more", "HTTPS", 8443).with("/hostname", host);
    let dropped = "warning listener-dropped Gateway edge/public spec.listeners[1]";
    assert_eq!(found([with(listener("more", "HTTP", 443)), route("a")]), [dropped]);
    let twice = gateway()
        .with("/spec/listeners", json!([named("a.example.com"), named("a.example.com").with("/name", "again")]));
    assert!(found([twice, route("a")]).contains(&dropped.to_owned()));
    assert_eq!(
        found([with(named("10.0.0.1")), route("a")]),
        ["error listener-invalid Gateway edge/public spec.listeners[1].hostname"]
    );
}

#[test]
fn a_backends_faults() {
    let named = targets(json!({"targetGroupName": "fixed"}));
    assert_eq!(found([named.clone(), route("a")]), [""; 0]);
    let taken =
        "error target-group-name-taken TargetGroupConfiguration shop/web spec.defaultConfiguration.targetGroupName";
    assert_eq!(found([named.clone(), route("a"), route("b")]), [taken]);
    let rival = named.clone().with("/metadata/name", "web-2");
    assert!(found([named, rival, route("a")])[0].starts_with("warning gateway-field-ignored TargetGroupConfiguration"));

    let headless = service("web").with("/spec/clusterIP", "None");
    assert!(found([headless, route("a")])[0].starts_with("error ipv6-needs-dualstack Service shop/web"));
    let unknown_port = targets(json!({"healthCheckConfig": {"healthCheckPort": "metrics"}}));
    assert!(found([unknown_port, route("a")])[0].starts_with("error service-port-missing TargetGroupConfiguration"));
}

#[test]
fn a_configurations_faults() {
    let with = |field: &str, value: Value| found([settings().with(&format!("/spec/{field}"), value), route("a")]);
    let attribute = |key| with("loadBalancerAttributes", json!([{"key": key, "value": "60"}]));
    for key in ["idle_timeout.seconds", "idle_timeout_timeout_seconds", "acces_logs.s3.prefix"] {
        assert!(attribute(key)[0].starts_with("error setting-refused LoadBalancerConfiguration"), "{key}");
    }
    for key in ["idle_timeout.timeout_seconds", "connection_logs.s3.prefix", "routing.http3.streams"] {
        assert_eq!(attribute(key), [""; 0]);
    }
    assert!(with("securityGroupPrefixes", json!(["pl-1"]))[0].starts_with("warning gateway-field-ignored"));
    let aimed = object(Kind::TargetGroupConfiguration, "edge/pods", json!({"targetReference": {"name": "web"}}));
    assert!(found([aimed, route("a")])[0].starts_with("error gateway-configuration-missing"));
}

#[test]
fn the_rule_quota_counts_hostnames_times_matches_before_it_is_hit() {
    let wide = |matches: usize| {
        let hosts = Value::from_iter((0..10).map(|n| format!("h{n}.example.com")));
        let matches = Value::from_iter((0..matches).map(|n| json!({"path": {"value": format!("/p{n}")}})));
        found([route("a").with("/spec/hostnames", hosts).with("/spec/rules/0/matches", matches)])
    };
    assert_eq!(wide(7), [""; 0]);
    assert!(wide(10)[0].contains("rules-near-quota"), "{:?}", wide(10));
    assert_eq!(wide(11), ["error rules-over-quota HTTPRoute shop/a spec.rules"]);
}

#[test]
fn an_older_release_gets_no_order_and_no_error_of_its_own() {
    let objects = [
        fixtures::release("3.1.0", "--cluster-name=c"),
        with_filter(route("a"), header_filter()),
        route("a2").with("/spec/hostnames", json!(["a.example.com"])),
    ];
    let snapshot = diagnose(objects);
    assert_eq!(faults(&snapshot), ["warning filter-refused HTTPRoute shop/a spec.rules[0].filters[0]"]);
    assert!(!public(&snapshot).has_known_order() && snapshot.unchecked.iter().any(|it| it.what == "gateway-rules"));
}

#[test]
fn another_controllers_gateway_is_left_alone() {
    let class = object(Kind::GatewayClass, "alb", json!({"controllerName": "istio.io/gateway-controller"}));
    let snapshot = diagnose([class, with_filter(route("a"), header_filter())]);
    assert_eq!((snapshot.groups.len(), snapshot.findings().count()), (0, 0));
}

#[test]
fn four_times_the_routes_take_about_four_times_the_steps() {
    let taken = |size: usize| {
        let on_one_host = |n| {
            route(&format!("r{n}"))
                .with("/spec/hostnames", json!(["a.example.com"]))
                .with("/spec/rules/0/matches", json!([{"path": {"value": format!("/p{n}")}}]))
        };
        let mut analyzer = analyzer((0..size).map(on_one_host));
        steps::taken_by(|| _ = analyzer.snapshot(NOW))
    };
    let (small, large) = (taken(100), taken(400));
    assert!(small > 0 && large <= 6 * small, "{small} steps, then {large}");
}
