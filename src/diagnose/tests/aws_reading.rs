//! Diagnosis with AWS data that is partial, stale, from the wrong account or missing.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use serde_json::json;

use super::NOW;
use super::account::*;
use crate::diagnose::{GroupState, Snapshot};
use crate::model::aws::{AwsError, AwsErrorKind, AwsObservation, AwsReadCategory, AwsScope};
use crate::model::{CoverageGap, Kind, Object, Observation};

fn codes(snapshot: &Snapshot) -> BTreeSet<String> {
    snapshot.findings().map(|it| format!("{} {:?}", it.code, it.group)).collect()
}

fn unchecked(snapshot: &Snapshot) -> Vec<(CoverageGap, &str)> {
    snapshot.unchecked.iter().filter(|it| it.what == "aws").map(|it| (it.why.clone(), it.detail.as_str())).collect()
}

#[test]
fn no_part_of_a_reading_finds_what_the_whole_does_not() {
    let demo = DemoRig::new();
    let whole = demo.diagnose();
    assert_eq!(unchecked(&whole), []);
    for seed in 0..8 {
        let mut readings = demo.readings(NOW);
        fastrand::Rng::with_seed(seed).shuffle(&mut readings[1..]);
        let mut analyzer = demo.analyzer([]);
        for reading in readings {
            analyzer.observe_aws(reading);
            let extra = &codes(&analyzer.snapshot(NOW)) - &codes(&whole);
            assert!(extra.is_empty(), "seed {seed}: {extra:?}");
        }
        assert_eq!(analyzer.snapshot(NOW).groups, whole.groups, "seed {seed}");
    }
}

#[test]
fn an_edit_is_compared_only_with_a_later_reading() {
    let demo = DemoRig::new();
    let mut analyzer = demo.analyzer(demo.readings(NOW));
    analyzer.snapshot(NOW);
    analyzer.observe(demo.edited("support/chat", |it| it["spec"]["rules"][0]["host"] = json!("talk.example.com")));
    assert_eq!(faults(&analyzer.snapshot(NOW), "support"), [""; 0]);
    demo.readings(minutes(1)).into_iter().for_each(|reading| analyzer.observe_aws(reading));
    assert_eq!(faults(&analyzer.snapshot(minutes(1)), "support"), ["live-rules-differ chat silent-misroute warning"]);
}

#[test]
fn a_manifest_that_is_not_applied_is_not_compared_with_the_alb() {
    let mut demo = DemoRig::new();
    let mut manifest = json!(null);
    demo.edited("support/chat", |it| manifest = it.clone());
    (manifest["apiVersion"], manifest["kind"]) = (json!("networking.k8s.io/v1"), json!("Ingress"));
    manifest["spec"]["rules"][0]["host"] = json!("chat.elsewhere.example");
    let files = crate::files::parse("chat.json", &manifest.to_string());
    demo.cluster = demo.cluster.drain(..).map(|seen| files.overlay(seen, NOW)).collect();
    let snapshot = demo.diagnose();
    assert!(report(&snapshot, "support").group.active().any(|it| it.hosts().contains("chat.elsewhere.example")));
    assert_eq!(faults(&snapshot, "support"), [""; 0]);
}

#[test]
fn a_change_to_one_alb_evaluates_one_group() {
    let demo = DemoRig::new();
    let mut analyzer = demo.analyzer(demo.readings(NOW));
    let before = analyzer.snapshot(NOW);
    let changed = demo.listener("support", |it| it.rules.clear());
    changed.readings(NOW).into_iter().for_each(|reading| analyzer.observe_aws(reading));
    let after = analyzer.snapshot(NOW);
    let fresh = std::iter::zip(&before.groups, &after.groups).filter(|(old, new)| !Arc::ptr_eq(old, new));
    assert_eq!(fresh.map(|(_, new)| &new.group.id).join(" "), "support");
}

#[test]
fn an_account_without_any_of_the_albs_is_the_wrong_one() {
    let demo = DemoRig::new().account(|account| *account = Default::default());
    let snapshot = demo.diagnose();
    let [(CoverageGap::WrongAccount, detail)] = unchecked(&snapshot)[..] else { panic!("{:?}", snapshot.unchecked) };
    assert!(detail.contains("--profile") && detail.contains("--region"), "{detail}");
    assert_eq!(codes(&snapshot), codes(&demo.analyzer([]).snapshot(NOW)));
}

#[test]
fn a_failure_names_its_remedy_and_hides_nothing() {
    let demo = DemoRig::new();
    let scope = AwsScope { region: Some("eu-west-1".into()), profile: Some("prod".into()), cluster_name: None };
    let cases = [
        (AwsErrorKind::Denied, CoverageGap::Forbidden, "Allow acm:ListCertificates"),
        (AwsErrorKind::Expired, CoverageGap::Expired, "aws sso login --profile prod"),
        (AwsErrorKind::NoCredentials, CoverageGap::NoCredentials, "aws configure --profile prod"),
        (AwsErrorKind::Throttled, CoverageGap::Throttled, "acm:ListCertificates"),
    ];
    for (kind, gap, remedy) in cases {
        let error = AwsError { action: "acm:ListCertificates".into(), kind, message: String::new() };
        let failed = AwsObservation::Failed { part: AwsReadCategory::Certificates, error };
        let snapshot = demo.analyzer([AwsObservation::Opened(scope.clone()), failed]).snapshot(NOW);
        let (why, detail) = unchecked(&snapshot).remove(0);
        assert!(why == gap && detail.contains(remedy), "{why:?}: {detail}");
        assert_eq!(codes(&snapshot), codes(&demo.analyzer([]).snapshot(NOW)));
    }
}

#[test]
fn a_discovery_failure_stands_until_acm_has_the_certificate() {
    let mut demo = DemoRig::new();
    let mut ingress = json!(null);
    demo.edited("tenants/cedar", |it| ingress = it["metadata"].clone());
    let event = json!({
        "metadata": {"namespace": "tenants", "name": "cedar.failed"},
        "involvedObject": {"kind": "Ingress", "namespace": "tenants", "name": "cedar", "uid": ingress["uid"]},
        "type": "Warning", "reason": "FailedBuildModel", "lastTimestamp": NOW,
        "message": "Failed build model due to ingress: tenants/cedar: no certificate found for host: app.cedar.example",
    });
    demo.cluster.push(Observation::Changed(Object::deserialize(Kind::Event, event).unwrap()));
    assert_eq!(report(&demo.analyzer([]).snapshot(NOW), "tenants").state, GroupState::Blocked);
    assert_eq!(report(&demo.diagnose(), "tenants").summary, "fixed, awaiting retry");

    let snapshot = demo.certificate("app.cedar.example", |it| it.domains.clear()).diagnose();
    let finding = find(&snapshot, "tenants", "certificate-not-discovered");
    assert!(finding.event.is_some() && finding.message.starts_with("Discovery finds"), "{finding:?}");
}
