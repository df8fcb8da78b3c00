//! The diff of two sets of manifests.

use itertools::Itertools;
use serde_json::{Value, json};

use super::ClusterDiff;
use crate::actions::ActionContext;
use crate::diagnose::tests::fixtures::*;
use crate::diagnose::tests::{NOW, from_files};
use crate::diagnose::{Analyzer, Snapshot};

fn diagnosed(objects: &[Value]) -> (Analyzer, Snapshot) {
    let mut analyzer = from_files(&cluster(objects.iter().cloned().chain([service("api")])), true);
    let snapshot = analyzer.snapshot(NOW);
    (analyzer, snapshot)
}

fn between(before: &(Analyzer, Snapshot), after: &(Analyzer, Snapshot)) -> ClusterDiff {
    let [before, after] = [before, after].map(|(analyzer, snapshot)| ActionContext { analyzer, snapshot, now: NOW });
    ClusterDiff::between(before, after, None)
}

fn diff(before: &[Value], after: &[Value]) -> ClusterDiff {
    between(&diagnosed(before), &diagnosed(after))
}

fn added(before: &[Value], after: &[Value]) -> String {
    diff(before, after).added.iter().map(|it| format!("{} {}", it.severity, it.code)).join(", ")
}

fn lines(before: &[Value], after: &[Value]) -> Vec<String> {
    diff(before, after).groups.iter().flat_map(|group| group.lines()).collect()
}

fn on(host: &str, paths: &[&str], ingress: Value) -> Value {
    let paths = Value::from_iter(paths.iter().map(|it| path(it, "api")));
    ingress.with("/spec/rules", json!([{"host": host, "http": {"paths": paths}}]))
}

#[test]
fn only_a_setting_that_protects_less_opens_the_alb() {
    let (opened, kept) = ("error alb-opened", "warning alb-opened");
    let verify = r#"[{"port":443,"mode":"verify","trustStore":"t"}]"#;
    let passthrough = r#"[{"port":443,"mode":"passthrough"}]"#;
    let (modern, older) = ("ELBSecurityPolicy-TLS13-1-2-2021-06", "ELBSecurityPolicy-2016-08");
    for (name, old, new, expected) in [
        ("inbound-cidrs", "10.0.0.0/8", "10.1.0.0/16", ""),
        ("inbound-cidrs", "10.0.0.0/8", "10.0.0.0/8,192.0.2.0/24", opened),
        ("inbound-cidrs", "10.0.0.0/8", "", opened),
        ("inbound-cidrs", "0.0.0.0/0", "", ""),
        ("security-group-prefix-lists", "pl-1,pl-2", "pl-1", ""),
        ("security-group-prefix-lists", "pl-1", "pl-2", opened),
        ("ssl-policy", older, modern, ""),
        ("ssl-policy", modern, older, opened),
        ("ssl-policy", modern, "", opened),
        ("mutual-authentication", passthrough, verify, ""),
        ("mutual-authentication", verify, passthrough, opened),
        ("wafv2-acl-name", "strict", "none", opened),
        ("wafv2-acl-name", "strict", "", kept),
        ("scheme", "internet-facing", "internal", "error alb-replaced"),
        ("scheme", "", "internet-facing", "error alb-replaced, error alb-opened"),
        ("scheme", "internal", "", ""),
    ] {
        let with = |value: &str| {
            let set = [CERTIFIED, (name, value)];
            [ingress("a", &set[..if value.is_empty() { 1 } else { 2 }]), ingress("b", &[CERTIFIED])]
        };
        assert_eq!(added(&with(old), &with(new)), expected, "{name}: {old} to {new}");
    }
}

#[test]
fn an_ingress_that_changes_group_is_compared_with_its_old_alb() {
    let public = ingress("b", &[("group.name", "public"), ("scheme", "internet-facing")]);
    let moved = [ingress("a", &[("group.name", "public")]), public.clone()];
    assert_eq!(added(&[ingress("a", &[]), public], &moved), "error alb-deleted, error alb-opened");
}

#[test]
fn a_login_goes_with_its_annotation_or_with_its_rule() {
    let admin = |annotations: &[_]| on("x.example.com", &["/admin"], ingress("a", annotations));
    let rest = ingress("b", &[CERTIFIED]).with("/spec/rules/0/host", "x.example.com");
    let before = [admin(&[CERTIFIED, JWT]), rest.clone()];
    assert_eq!(added(&before, &[admin(&[CERTIFIED]), rest.clone()]), "error login-removed");
    assert_eq!(added(&before, &[rest]), "error login-removed");
    assert_eq!(added(&before, &[ingress("b", &[CERTIFIED])]), "");
}

#[test]
fn requests_are_taken_only_by_a_rule_that_comes_first() {
    let owner = ingress("m", &[]);
    let beside = |name, host| [owner.clone(), on(host, &["/api"], ingress(name, &[]))];
    let alone = std::slice::from_ref(&owner);
    assert_eq!(added(alone, &beside("a", "m.example.com")), "error requests-taken");
    assert_eq!(added(alone, &beside("a", "other.example.com")), "");
    assert_eq!(added(alone, &beside("z", "m.example.com")), "warning rule-shadowed");
    let fallback = owner.clone().with("/spec/rules/0/host", "");
    assert_eq!(added(std::slice::from_ref(&fallback), &[fallback.clone(), ingress("a", &[])]), "");
}

#[test]
fn a_rule_is_known_by_its_conditions_and_not_by_its_index() {
    let with = |paths: &[&str]| [on("x.example.com", paths, ingress("a", &[]))];
    insta::assert_debug_snapshot!(lines(
        &with(&["/a", "/b", "/c", "/d/1", "/d/*"]),
        &with(&["/new", "/c", "/a", "/b", "/d/*"])
    ));
}

#[test]
fn a_change_that_blocks_deploys_nothing_and_another_teams_fault_is_not_the_changes() {
    let (broken, valid) = (ingress("a", &[("listen-ports", "[")]), ingress("a", &[]));
    assert_eq!(added(std::slice::from_ref(&valid), std::slice::from_ref(&broken)), "error listen-ports-invalid");
    let elsewhere = ingress("b", &[("group.name", "other")]);
    let diff = diff(std::slice::from_ref(&broken), &[broken.clone(), elsewhere]);
    assert_eq!((diff.added.len(), diff.touched().len()), (0, 1));
}

fn random_members(random: &mut fastrand::Rng) -> Vec<Value> {
    let member = |name| {
        let options =
            [("group.order", "1"), ("group.order", "-1"), ("group.name", "other"), BOTH, JWT, ("ssl-redirect", "443")];
        let chosen = options.into_iter().filter(|_| random.u8(..5) == 0).chain([CERTIFIED]).collect_vec();
        let host = random.choice(["x.example.com", "y.example.com", "*.example.com", ""]).unwrap();
        let paths = (0..3)
            .map(|_| path(random.choice(["/*", "/a", "/a/*", "/b"]).unwrap(), random.choice(["web", "api"]).unwrap()));
        ingress(name, &chosen).with("/spec/rules", json!([{"host": host, "http": {"paths": Value::from_iter(paths)}}]))
    };
    ["a", "b", "c"].map(member).into()
}

/// What each group does with a range of requests, as `route` reports it.
fn answers(snapshot: &Snapshot) -> Vec<String> {
    let urls = itertools::iproduct!(
        ["http", "https"],
        ["x.example.com", "y.example.com", "z.test"],
        ["/", "/a", "/a/1", "/b"]
    );
    let of_groups = urls.cartesian_product(&snapshot.groups).filter_map(|((scheme, host, path), report)| {
        let url: url::Url = format!("{scheme}://{host}{path}").parse().unwrap();
        let listener = report.listeners.iter().find(|it| Some(it.port) == url.port_or_known_default())?;
        let rule = listener.answering(&url).map(|(_, it)| (&it.member, &it.action, listener.authenticates(it)));
        Some(format!("{} {url} {rule:?} {:?}", report.group.id, rule.is_none().then(|| listener.default.action())))
    });
    of_groups.collect()
}

#[test]
fn equal_inputs_give_no_change_and_a_different_answer_always_gives_one() {
    let mut differing = 0;
    for seed in 0..300 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let (old, others) = (random_members(random), random_members(random));
        let mut new = old.clone();
        let (index, part) =
            (random.usize(..3), random.choice(["/metadata", "/spec", "/spec/rules/0/http/paths/1"]).unwrap());
        *new[index].pointer_mut(part).unwrap() = others[index].pointer(part).unwrap().clone();
        new.truncate(random.usize(2..6));
        let (before, after) = (diagnosed(&old), diagnosed(&new));
        let same = between(&before, &diagnosed(&old));
        assert!(same.touched().is_empty(), "seed {seed}: {same:?}");
        if answers(&before.1) != answers(&after.1) {
            assert!(between(&before, &after).groups.iter().any(|group| !group.changes.is_empty()), "seed {seed}");
            differing += 1;
        }
    }
    assert!(differing > 100, "{differing}");
}
