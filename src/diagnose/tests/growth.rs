//! Large inputs: four times as much takes about four times the steps, and what fails shows first.

use itertools::Itertools;
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::fixtures::*;
use super::{NOW, analyzer};
use crate::diagnose::GroupState::{Blocked, Ready, Unknown};
use crate::diagnose::Snapshot;
use crate::model::{ALB_PREFIX, Coverage, Kind, Observation, steps};

const REDIRECT: &str = r#"{"type":"redirect","redirectConfig":{"host":"example.org","statusCode":"HTTP_301"}}"#;

#[track_caller]
fn assert_linear(what: &str, steps_for: impl Fn(usize) -> usize) {
    let (small, large) = (steps_for(100), steps_for(400));
    assert!(small > 0 && large <= 6 * small, "{what}: {small} steps, then {large}");
}

fn steps_to_diagnose(objects: impl IntoIterator<Item = Value>) -> usize {
    let mut analyzer = analyzer(objects);
    steps::taken_by(|| _ = analyzer.snapshot(NOW))
}

fn with_rules(name: &str, rules: impl Iterator<Item = (String, Value)>) -> Value {
    let rules = rules.map(|(host, path)| json!({"host": host, "http": {"paths": [path]}}));
    ingress(name, &[]).with("/spec/rules", Value::from_iter(rules))
}

#[test]
fn wildcards_anywhere_in_a_host_or_path() {
    let shapes = [
        ("a.example.com", "/*/p#"),
        ("a.example.com", "/*/p#/*"),
        ("a.example.com", "/?/p#"),
        ("", "/*.p#"),
        ("*.h#.example.com", "/*"),
        ("h#.*.example.com", "/*"),
    ];
    for (host, pattern) in shapes {
        let rule = |n: usize| (host.replace('#', &n.to_string()), path(&pattern.replace('#', &n.to_string()), "web"));
        let member = |n| with_rules(&format!("m{n}"), [rule(n)].into_iter());
        assert_linear(pattern, |size| steps_to_diagnose([with_rules("a", (0..size).map(rule))]));
        assert_linear(pattern, |size| steps_to_diagnose((0..size).map(member)));
    }
}

#[test]
fn redirects_on_one_host() {
    let redirecting = |name: &str, numbers: std::ops::Range<usize>| {
        let backend = |n| json!({"service": {"name": format!("r{n}"), "port": {"name": "use-annotation"}}});
        let rule = |n| ("a.example.com".to_owned(), path(&format!("/p{n}"), "").with("/backend", backend(n)));
        let mut ingress = with_rules(name, numbers.clone().map(rule));
        numbers.for_each(|n| ingress["metadata"]["annotations"][format!("{ALB_PREFIX}actions.r{n}")] = REDIRECT.into());
        ingress
    };
    assert_linear("one Ingress", |size| steps_to_diagnose([redirecting("a", 0..size)]));
    assert_linear("a group", |size| steps_to_diagnose((0..size).map(|n| redirecting(&format!("m{n}"), n..n + 1))));
}

#[test]
fn rules_that_differ_only_in_their_last_condition() {
    let header = |name: &str, value: usize| json!({"field": "http-header", "httpHeaderConfig": {"httpHeaderName": name, "values": [value.to_string()]}});
    let member = |n| {
        let conditions = json!([header("Same", 0), header("Own", n)]).to_string();
        ingress(&format!("m{n}"), &[("conditions.web", &conditions)]).with("/spec/rules/0/host", "a.example.com")
    };
    assert_linear("headers", |size| steps_to_diagnose((0..size).map(member)));
}

#[test]
fn ingresses_on_one_service_with_many_endpoint_slices() {
    let alone = |n| ingress(&format!("m{n}"), &[("group.name", &format!("g{n}"))]);
    assert_linear("slices", |size| {
        let mut analyzer = analyzer((0..size).flat_map(|n| [alone(n), slice(n, false)]));
        steps::taken_by(|| {
            for (ready, idle) in [(false, size), (true, 0), (false, size)] {
                (0..size).for_each(|n| analyzer.observe(changed(Kind::EndpointSlice, slice(n, ready))));
                let snapshot = analyzer.snapshot(NOW);
                assert_eq!(snapshot.findings().filter(|it| it.code.name == "no-ready-endpoints").count(), idle);
            }
        })
    });
}

#[test]
fn members_with_a_port_and_a_default_backend_each() {
    let member = |n: usize| {
        ingress(&format!("m{n}"), &[("listen-ports", &http_ports(n + 1..n + 2))])
            .with("/spec/defaultBackend", path("", "web")["backend"].clone())
    };
    assert_linear("ports", |size| steps_to_diagnose((0..size).map(member)));
}

#[test]
fn members_with_a_fault_each() {
    let member = |n: usize| ingress(&format!("m{n}"), &[("scheme", "public")]).with("/metadata/uid", n.to_string());
    // Use large groups: in small ones, each member's other steps would hide a quadratic search for it.
    let (small, large) = (steps_to_diagnose((0..250).map(member)), steps_to_diagnose((0..1000).map(member)));
    assert!(large <= 5 * small, "{small} steps, then {large}");
}

#[test]
fn an_ingress_is_a_member_of_few_groups_whatever_its_finalizers() {
    let finalizers =
        (0..500).map(|n| format!("group.ingress.k8s.aws/g{n}")).chain(["group.ingress.k8s.aws/edge".into()]);
    let snapshot = super::diagnose([ingress("a", &[]).with("/metadata/finalizers", Value::from_iter(finalizers))]);
    assert!(snapshot.groups.len() <= 21, "{} groups", snapshot.groups.len());
    assert!(snapshot.groups.iter().all(|report| report.group.members[0].claimed));
}

#[test]
fn a_large_cluster_shows_its_failing_groups_first_and_none_as_ready() {
    let groups = (0..300).map(|n| published(ingress(&format!("app{n}"), &[("group.name", &format!("g{n}"))])));
    let failure = json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"namespace": "shop", "name": "failure"},
        "involvedObject": {"kind": "Ingress", "namespace": "shop", "name": "app7"}, "source": {"component": "ingress"},
        "type": "Warning", "reason": "FailedDeployModel", "message": "Failed deploy model due to a mishap", "lastTimestamp": NOW,
    });
    let mut analyzer = analyzer(groups.chain([failure]));
    let slices = |coverage| Observation::Listed { kind: Kind::EndpointSlice, coverage, objects: Vec::new() };
    let states =
        |snapshot: Snapshot| snapshot.groups.iter().map(|it| it.state).sorted().dedup_with_count().collect_vec();
    let later = NOW + SignedDuration::from_millis(1);

    analyzer.observe(slices(Coverage::Loading));
    assert_eq!(states(analyzer.snapshot(NOW)), [(1, Blocked)]);
    assert_eq!(analyzer.expires(), Some(NOW));
    assert_eq!(states(analyzer.snapshot(later)), [(1, Blocked), (299, Unknown)]);
    analyzer.observe(slices(Coverage::Complete));
    assert_eq!(states(analyzer.snapshot(later)), [(1, Blocked), (299, Ready)]);
}
