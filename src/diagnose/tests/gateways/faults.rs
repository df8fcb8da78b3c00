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

fn both_ports() -> Value {
    gateway().with("/spec/listeners", json!([listener("https", "HTTPS", 443), listener("http", "HTTP", 80)]))
}

#[test]
fn a_hostname_that_no_listener_takes_is_reported_unless_another_gateway_may() {
    let wild = gateway().with("/spec/listeners/0/hostname", "*.example.com");
    let hosts = |names: &[&str]| route("a").with("/spec/hostnames", json!(names));
    let apex = hosts(&["example.com", "www.example.com"]);
    assert_eq!(found([wild.clone(), apex.clone()]), ["warning route-not-attached HTTPRoute shop/a spec.hostnames"]);
    assert_eq!(found([wild.clone(), hosts(&["*.com", "www.example.com"])]), [""; 0]);
    let parents = json!([{"namespace": "edge", "name": "public"}, {"namespace": "edge", "name": "apex"}]);
    let second = gateway().with("/metadata/name", "apex").with("/spec/listeners/0/hostname", "example.com");
    assert_eq!(found([wild, second, apex.with("/spec/parentRefs", parents)]), [""; 0]);
}

#[test]
fn a_redirect_to_https_that_is_bypassed_or_loops() {
    let on = |section: &str, route: Value| route.with("/spec/parentRefs/0/sectionName", section);
    let everywhere = upgrade("to-https").with("/spec/hostnames", json!([]));
    let redirect = on("http", everywhere.clone());
    let bypassed = "warning redirect-bypassed HTTPRoute shop/a spec.parentRefs[0]";
    assert_eq!(found([both_ports(), redirect.clone(), route("a")]), [bypassed]);
    assert_eq!(found([both_ports(), redirect, on("https", route("a")), on("http", route("acme"))]), [""; 0]);

    let snapshot = diagnose([both_ports(), everywhere]);
    let refusal = snapshot.findings().find(|it| it.stops_owner()).unwrap();
    assert!(refusal.message.starts_with("The rule redirects HTTPS:443") && refusal.fix.contains("sectionName"));
}

#[test]
fn a_login_on_http_is_not_excused_by_a_redirect_that_wins_only_by_name() {
    let cognito = json!({"userPoolArn": "arn", "userPoolClientId": "id", "userPoolDomain": "login"});
    let login = extension(json!({"actions": [{"type": "authenticate-cognito", "authenticateCognitoConfig": cognito}]}));
    let redirect = upgrade("a").with("/spec/parentRefs/0/sectionName", "http");
    let protected = extended(route("a")).with("/metadata/name", "b");
    let objects = [both_ports(), login, redirect, protected];
    assert!(found(objects.clone())[0].starts_with("warning auth-on-http"));
    assert_eq!(found(objects.map(|object| stored(object, 1))), [""; 0]);
}

#[test]
fn a_grpc_route_behind_an_http_route_to_the_same_port_is_shadowed() {
    let grpc = route("a").with("/kind", "GRPCRoute");
    assert_eq!(found([route("a"), grpc]), ["warning rule-shadowed GRPCRoute shop/a spec.rules[0]"]);
}

#[test]
fn what_the_classs_configuration_overrides_is_blamed_there_or_reported() {
    let reference = json!({"namespace": "edge", "name": "shared"});
    let class = json!({"controllerName": "gateway.k8s.aws/alb", "parametersRef": reference});
    let with = |shared: Value, route: Value| {
        let shared = object(Kind::LoadBalancerConfiguration, "edge/shared", shared);
        found([
            object(Kind::GatewayClass, "alb", class.clone()),
            shared,
            settings().with("/spec/scheme", "internal"),
            route,
        ])
    };
    let lost = "warning gateway-field-ignored LoadBalancerConfiguration edge/settings spec.scheme";
    assert_eq!(with(json!({"scheme": "internet-facing"}), route("a")), [lost]);
    assert_eq!(with(json!({"scheme": "internet-facing", "mergingMode": "prefer-gateway"}), route("a")), [""; 0]);
    let entry = json!({"listenerConfigurations": [{"protocolPort": "HTTPS:443"}]});
    assert_eq!(
        with(entry, route("a").with("/spec/hostnames", json!([])))[0],
        "error https-without-certificate LoadBalancerConfiguration edge/shared spec.listenerConfigurations[0]"
    );
}

#[test]
fn a_source_range_is_blamed_in_its_configuration() {
    let with = |range: &str, indexes: Value| {
        let condition = json!({"sourceIPConfig": {"values": [range]}, "matchIndexes": indexes});
        found([extension(json!({"conditions": [condition]})), extended(route("a"))])
    };
    assert_eq!(with("10.0.0.0/8", json!([0])), [""; 0]);
    assert_eq!(
        with("10.0.0.1", json!([0])),
        ["error rule-refused ListenerRuleConfiguration shop/extra spec.conditions"]
    );
    assert_eq!(
        with("10.0.0.0/8", json!([1])),
        ["warning gateway-field-ignored ListenerRuleConfiguration shop/extra spec.conditions[0].matchIndexes"]
    );
}

#[test]
fn a_target_groups_name_has_to_be_valid_and_on_one_gateway() {
    let named = |name: &str| targets(json!({"targetGroupName": name}));
    for name in ["with_underscore", "-edge", &"x".repeat(33)] {
        assert!(found([named(name), route("a")])[0].starts_with("error value-invalid TargetGroupConfiguration"));
    }
    let parents = json!([{"namespace": "edge", "name": "public"}, {"namespace": "edge", "name": "second"}]);
    let all =
        found([named("web"), gateway().with("/metadata/name", "second"), route("a").with("/spec/parentRefs", parents)]);
    assert!(all.len() == 2 && all.iter().all(|it| it.starts_with("warning target-group-name-taken")), "{all:?}");
}

#[test]
fn a_grant_for_another_service_is_blamed() {
    let from = json!([{"group": "gateway.networking.k8s.io", "kind": "HTTPRoute", "namespace": "blog"}]);
    let grant =
        object(Kind::ReferenceGrant, "shop/blog", json!({"from": from, "to": [{"kind": "Service", "name": "cart"}]}));
    let route = route("a").with("/metadata/namespace", "blog").with("/spec/rules/0/backendRefs/0/namespace", "shop");
    assert_eq!(found([grant, route]), ["warning backend-dropped ReferenceGrant shop/blog spec.to"]);
}
