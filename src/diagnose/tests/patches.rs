//! The patches that findings carry, on random groups.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};

use super::diagnose;
use super::fixtures::{SetJsonField, ingress};
use crate::diagnose::{Finding, Severity, Snapshot};

const ANNOTATIONS: &[(&str, &[&str])] = &[
    ("healthcheck-pth", &["/healthz", "no-slash"]),
    ("healthcheck-path", &["/ready"]),
    ("sheme", &["internal", "internet-facing", "public"]),
    ("scheme", &["internal", "internet-facing"]),
    ("ssl-redirct", &["443"]),
    ("group.ordr", &["1", "first"]),
    ("group.nme", &["other"]),
    ("ip-address-type", &["ipv4", "dualstack"]),
    ("tags", &["team=a", "team=b,tier=web", "tier=api"]),
    (
        "load-balancer-attributes",
        &["idle_timeout.timeout_seconds=60", "idle_timeout.timeout_seconds=300,routing.http2.enabled=true"],
    ),
];

fn member(index: usize, rng: &mut Rng) -> Value {
    let mut pick = |(name, values): &(&'static str, &[&'static str])| {
        (rng.u8(..5) == 0).then(|| (*name, values[rng.usize(..values.len())]))
    };
    let annotations = Vec::from_iter(ANNOTATIONS.iter().filter_map(&mut pick));
    let paths = (0..rng.usize(1..3)).map(|_| {
        let (path, port) = (rng.choice(["/", "/api", "/api", "/api/*", "/*", "/a*/b"]), rng.choice([80, 80, 80, 8080]));
        json!({"path": path, "pathType": "Prefix", "backend": {"service": {"name": "web", "port": {"number": port}}}})
    });
    let member = ingress(&format!("m{index}"), &annotations).with("/spec/rules/0/http/paths", Value::from_iter(paths));
    member.with("/spec/rules/0/host", format!("h{}.example.com", rng.u8(..6)))
}

fn identity(finding: &Finding) -> String {
    format!("{} {:?} {:?}", finding.code, finding.culprit, finding.origin.as_ref().map(ToString::to_string))
}

fn faults(snapshot: &Snapshot) -> BTreeSet<String> {
    snapshot.findings().filter(|finding| finding.severity < Severity::Info).map(identity).collect()
}

#[test]
fn each_patch_ends_its_finding_and_brings_no_other() {
    let mut tried = BTreeMap::<_, usize>::new();
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let members = Vec::from_iter((0..rng.usize(1..5)).map(|index| member(index, &mut rng)));
        let before = diagnose(members.clone());
        for (finding, patch) in before.findings().filter_map(|it| Some((it, it.patch.as_ref()?))) {
            let patched = members.iter().map(|member| match member["metadata"]["name"] == patch.ingress.name() {
                true => {
                    let patched = patch.applied_to(&serde_json::from_value(member.clone()).unwrap()).unwrap();
                    json!(patched).with("/apiVersion", "networking.k8s.io/v1").with("/kind", "Ingress")
                }
                false => member.clone(),
            });
            let (after, case) = (diagnose(patched), format!("seed {seed}, {}: {}", identity(finding), patch.command()));
            assert!(
                after.findings().all(|it| (identity(it), &it.message) != (identity(finding), &finding.message)),
                "{case}"
            );
            assert_eq!(Vec::from_iter(faults(&after).difference(&faults(&before))), [""; 0], "{case}");
            *tried.entry(finding.code.name).or_default() += 1;
        }
    }
    assert!(tried.len() == 4 && tried.values().all(|count| *count >= 20), "{tried:?}");
}
