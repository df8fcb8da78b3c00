//! A request's hops, on the demo and on small clusters.

use std::net::IpAddr;

use itertools::Itertools;
use serde_json::{Value, json};

use super::account::DemoRig;
use super::fixtures::*;
use super::{NOW, analyzer};
use crate::diagnose::Analyzer;
use crate::diagnose::hops::{HopKind, HopStatus, TraceScope, TracedRoute};
use crate::model::aws::AwsObservation;
use crate::model::{Coverage, Kind, Observation};

fn trace(mut analyzer: Analyzer, url: &str) -> TracedRoute {
    analyzer.snapshot(NOW);
    analyzer.trace(&url.parse().unwrap(), TraceScope::Concerned, NOW).routes.into_iter().exactly_one().unwrap()
}

fn on_demo(rig: &DemoRig, url: &str) -> TracedRoute {
    trace(rig.analyzer(rig.readings(NOW)), url)
}

fn statuses(route: &TracedRoute) -> String {
    route.hops.iter().map(|hop| format!("{} {}", hop.kind, hop.status)).join(", ")
}

/// All that the rule hop says.
fn rule(objects: impl IntoIterator<Item = Value>, url: &str) -> String {
    let route = trace(analyzer(objects), url);
    let hop = route.hops.iter().find(|hop| hop.kind == HopKind::Rule).unwrap();
    format!("{} {:?}: {}; {}", hop.status, route.expected_status, hop.detail, hop.evidence.join("; "))
}

#[test]
fn a_healthy_site_is_ok_at_every_hop() {
    let route = on_demo(&DemoRig::new(), "www.example.com/search/shoes");
    let all = "load-balancer ok, listener ok, certificate ok, rule ok, target-group ok, service ok, pods ok";
    assert_eq!((statuses(&route).as_str(), route.expected_status), (all, None));
    assert_eq!(route.hops[5].name, "shop/search");
}

#[test]
fn the_cause_is_broken_and_its_symptoms_are_degraded() {
    let route = on_demo(&DemoRig::new(), "thumbs.example.com");
    assert!(statuses(&route).ends_with("rule ok, target-group degraded, service degraded, pods broken"));
    assert_eq!(route.verdict(), "broken at pods app=thumbnails; a client gets 503");
    assert!(route.culprit().unwrap().fix().unwrap().contains("resources.limits.memory") && route.suspects.is_empty());
}

#[test]
fn beside_unhealthy_targets_a_health_check_mismatch_is_the_cause() {
    let route = on_demo(&DemoRig::new(), "alerts.corp.example.com");
    let hop = route.culprit().unwrap();
    assert_eq!((hop.kind, hop.status, route.expected_status), (HopKind::TargetGroup, HopStatus::Degraded, None));
    assert!(hop.detail.contains("[404]") && hop.fix().unwrap().contains("healthcheck-path to /-/healthy"), "{hop:?}");
}

#[test]
fn what_was_not_read_is_unknown() {
    let rig = DemoRig::new();
    let without_aws = "load-balancer unknown, listener unknown, certificate unknown, rule ok, target-group unknown";
    assert!(statuses(&trace(rig.analyzer([]), "www.example.com")).starts_with(without_aws));
    let readings = rig.readings(NOW).into_iter().filter(|it| !matches!(it, AwsObservation::SecurityGroups { .. }));
    assert!(statuses(&trace(rig.analyzer(readings), "www.example.com")).contains("listener unknown, certificate ok"));
}

#[test]
fn the_live_rule_outranks_the_manifests() {
    let rig = DemoRig::new().listener("support", |listener| drop(listener.rules.remove(0)));
    let route = on_demo(&rig, "chat.example.com");
    assert_eq!(route.verdict(), "broken at rule default; a client gets 404");
    assert!(route.culprit().unwrap().detail.starts_with("not deployed yet"));

    let rig = DemoRig::new().listener("support", |listener| listener.rules[0].then = listener.rules[1].then.clone());
    let route = on_demo(&rig, "chat.example.com");
    assert!(statuses(&route).contains("rule degraded") && route.hops[5].name == "support/help-centre");
}

#[test]
fn faults_before_the_rule_are_found() {
    let closed = DemoRig::new().account(|it| it.security_groups.values_mut().for_each(|group| group.inbound.clear()));
    assert_eq!(on_demo(&closed, "www.example.com").verdict(), "broken at listener HTTPS:443");
    let expired = DemoRig::new().certificate("*.example.com", |it| it.not_after = Some(super::account::minutes(-1)));
    assert_eq!(on_demo(&expired, "www.example.com").verdict(), "broken at certificate www.example.com");
    let verdict = |url| on_demo(&DemoRig::new(), url).verdict();
    assert_eq!(verdict("http://img.example.com"), "broken at listener HTTP:80");
    assert_eq!(verdict("http://img.example.com:443"), "broken at listener HTTPS:443; a client gets 400");
    assert_eq!(verdict("http://www.example.com"), "every hop is ok; a client gets 301");
    assert_eq!(verdict("ci.corp.example.com"), "every hop is ok; a client gets 302");
    assert!(verdict("cart.example.com").contains("But no change deploys to this ALB: payments/invoices"));
}

#[test]
fn every_owner_is_followed_to_the_pods() {
    let rig = DemoRig::new();
    let snapshot = rig.diagnose();
    for owner in snapshot.groups.iter().map(|report| report.group.id.owner).unique() {
        let mut ready = snapshot.groups.iter().filter(|it| it.group.id.owner == owner).flat_map(|it| it.group.active());
        let reaches_pods = |host: &str| statuses(&on_demo(&rig, host)).ends_with("service ok, pods ok");
        assert!(ready.any(|member| member.rule_hosts().next().is_some_and(reaches_pods)), "{owner}");
    }
}

#[test]
fn a_rule_that_was_meant_to_match_says_why_it_does_not() {
    let with_path = |name, path| {
        published(ingress(name, &[]))
            .with("/spec/rules/0/host", "a.example.com")
            .with("/spec/rules/0/http/paths", json!([path]))
    };
    let shadowed = rule(
        [with_path("a", path("/*", "web")), with_path("b", path("/api", "api")), service("api")],
        "a.example.com/api",
    );
    assert!(shadowed.starts_with("degraded None") && shadowed.contains("/api of shop/b is shadowed"), "{shadowed}");
    let unmatched = rule([with_path("a", path("/api", "web"))], "a.example.com/api/v1");
    assert!(
        unmatched.starts_with("broken Some(404)") && unmatched.contains("rules: a.example.com /api"),
        "{unmatched}"
    );

    let action = r#"{"type":"redirect","redirectConfig":{"path":"/in","statusCode":"HTTP_301"}}"#;
    let backend = json!({"service": {"name": "go", "port": {"name": "use-annotation"}}});
    let redirect = published(ingress("a", &[("actions.go", action)]))
        .with("/spec/rules/0/http/paths", json!([{"path": "/in", "pathType": "Exact", "backend": backend}]));
    assert!(rule([redirect], "a.example.com/in").contains("is dropped"));

    let header = r#"[{"field":"http-header","httpHeaderConfig":{"httpHeaderName":"X-Beta","values":["1"]}}]"#;
    assert!(rule([ingress("a", &[("conditions.web", header)])], "a.example.com").contains("its other conditions"));

    let blocked = created(published(ingress("a", &[("scheme", "wrong")])), 1);
    let newcomer = rule([blocked, created(ingress("b", &[]), 2).with("/metadata/uid", "b")], "b.example.com");
    assert!(newcomer.starts_with("broken") && newcomer.contains("not deployed yet"), "{newcomer}");
}

#[test]
fn a_missing_service_breaks_the_service_hop() {
    let typo = published(ingress("a", &[])).with("/spec/rules/0/http/paths", json!([path("/*", "wbe")]));
    assert_eq!(trace(analyzer([typo]), "a.example.com").verdict(), "broken at service shop/wbe; a client gets 503");
}

#[test]
fn dns_is_compared_with_the_albs_addresses() {
    let healthy = on_demo(&DemoRig::new(), "www.example.com");
    let ips = |last: &[u8]| last.iter().map(|&last| IpAddr::from([192, 0, 2, last])).collect();
    let status = |of_host: &[u8], of_alb: &[u8]| {
        let mut route = healthy.clone();
        route.add_dns("www.example.com", &ips(of_host), &ips(of_alb));
        route.hops[0].status
    };
    let found = [status(&[1], &[1, 2]), status(&[3], &[1]), status(&[], &[1]), status(&[], &[])];
    assert_eq!(found, [HopStatus::Ok, HopStatus::Degraded, HopStatus::Broken, HopStatus::Unknown]);
}

#[test]
fn a_trace_asks_for_its_own_groups_services_in_namespaces_that_were_not_listed() {
    let moved = |name: &str, group| ingress(name, &[("group.name", group)]).with("/metadata/namespace", name);
    let mut analyzer = analyzer([ingress("a", &[]), moved("sibling", "edge"), moved("stranger", "other")]);
    let (coverage, objects) = (Coverage::Namespace("shop".into()), Vec::new());
    analyzer.observe(Observation::Listed { kind: Kind::Service, coverage, objects });
    analyzer.refresh(NOW);
    let trace = analyzer.trace(&"a.example.com".parse().unwrap(), TraceScope::Listening, NOW);
    assert_eq!(trace.unread_services.iter().join(" "), "sibling/web");
}
