//! States and findings, from documents through the real analyzer.

mod controller;
mod deletions;
mod events;
mod recordings;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use strum::VariantArray;

use crate::diagnose::tests::fixtures::{CERTIFICATE, SetJsonField, class, ingress, service};
use crate::diagnose::{Analyzer, GroupReport, GroupState, Snapshot};
use crate::model::{Coverage, CoverageGap, Kind, Object, Observation};

fn now() -> Timestamp {
    "2026-01-05T10:00:00Z".parse().unwrap()
}

fn ago(seconds: i64) -> Timestamp {
    now() - SignedDuration::from_secs(seconds)
}

/// A cluster with the class `alb`, in which every kind can be read until said otherwise.
struct ClusterRig {
    documents: Vec<(Kind, Value)>,
    coverage: Vec<(Kind, Coverage)>,
}

impl ClusterRig {
    fn new() -> Self {
        Self { documents: vec![(Kind::IngressClass, class("alb"))], coverage: Vec::new() }
    }

    fn with(mut self, kind: Kind, document: Value) -> Self {
        self.documents.push((kind, document));
        self
    }

    fn covering(mut self, kind: Kind, coverage: Coverage) -> Self {
        self.coverage.push((kind, coverage));
        self
    }

    fn forbidding(mut self, kind: Kind) -> Self {
        self.documents.retain(|(its, _)| *its != kind);
        self.covering(kind, Coverage::Unchecked(CoverageGap::Forbidden))
    }

    /// A deployed member of the group `shop`, with its Service.
    fn member(self, name: &str, annotations: &[(&str, &str)]) -> Self {
        let ingress =
            ingress(name, &[&[("group.name", "shop"), ("certificate-arn", CERTIFICATE)], annotations].concat())
                .with("/metadata/uid", name)
                .with("/metadata/finalizers", json!(["group.ingress.k8s.aws/shop"]))
                .with("/spec/rules/0/http/paths/0/backend/service/name", name)
                .with("/status", json!({"loadBalancer": {"ingress": [{"hostname": "shop.elb.example.com"}]}}));
        self.with(Kind::Service, service(name)).with(Kind::Ingress, ingress)
    }

    /// Changes the document that was added last.
    fn set(mut self, path: &str, value: Value) -> Self {
        let (_, document) = self.documents.last_mut().unwrap();
        *path.split('.').fold(document, |parent, key| &mut parent[key]) = value;
        self
    }

    fn deleted(self, seconds_ago: i64) -> Self {
        self.set("metadata.deletionTimestamp", json!(ago(seconds_ago)))
    }

    fn event(self, member: &str, reason: &str, message: &str, seconds_ago: i64) -> Self {
        let is_success = reason == "SuccessfullyReconciled";
        let event = json!({
            "metadata": {"namespace": "shop", "name": format!("{member}.{}", self.documents.len())},
            "involvedObject": {"kind": "Ingress", "namespace": "shop", "name": member, "uid": member},
            "type": if is_success { "Normal" } else { "Warning" },
            "reason": reason, "message": message, "source": {"component": "ingress"},
            "count": if is_success { 1 } else { 15 },
            "firstTimestamp": ago(seconds_ago + if is_success { 0 } else { 82 }), "lastTimestamp": ago(seconds_ago),
        });
        self.with(Kind::Event, event)
    }

    fn failed(self, member: &str, error: &str) -> Self {
        self.event(member, "FailedBuildModel", &format!("Failed build model due to {error}"), 10)
    }

    fn succeeded(self, member: &str, seconds_ago: i64) -> Self {
        self.event(member, "SuccessfullyReconciled", "Successfully reconciled", seconds_ago)
    }

    fn snapshot(&self) -> Snapshot {
        let mut analyzer = Analyzer::default();
        for &kind in Kind::VARIANTS {
            let documents = self.documents.iter().filter(|(its, _)| *its == kind);
            let objects = documents.map(|(_, document)| Object::deserialize(kind, document).unwrap()).collect();
            let coverage = self.coverage.iter().find(|(its, _)| *its == kind);
            let coverage = coverage.map_or(Coverage::Complete, |(_, coverage)| coverage.clone());
            analyzer.observe(Observation::Listed { kind, coverage, objects });
        }
        analyzer.snapshot(now())
    }

    fn report(&self) -> GroupReport {
        let groups = self.snapshot().groups;
        assert_eq!(groups.len(), 1);
        GroupReport::clone(&groups[0])
    }

    fn outcome(&self) -> String {
        outcome(&self.report())
    }
}

/// The state, then each finding's code and culprit.
fn outcome(report: &GroupReport) -> String {
    report.findings.iter().fold(report.state.to_string(), |text, finding| {
        format!("{text}, {} {}", finding.code, finding.culprit.as_ref().map_or("-", |key| key.name()))
    })
}

#[test]
fn an_address_counts_as_a_success_and_a_manifest_has_none() {
    assert_eq!(ClusterRig::new().member("web", &[]).outcome(), "ready");
    assert_eq!(ClusterRig::new().member("web", &[]).set("status", json!({})).outcome(), "pending");
}

#[test]
fn an_earlier_success_does_not_cover_a_new_member() {
    let cluster = ClusterRig::new().member("web", &[]).succeeded("web", 60).member("new", &[]).set("status", json!({}));
    let report = cluster.set("metadata.creationTimestamp", json!(ago(5))).report();
    assert_eq!((report.state, report.summary.as_str()), (GroupState::Pending, "shop/new has no address yet"));
}

#[test]
fn what_was_not_read_is_unknown_until_a_success_settles_it() {
    let partial = || ClusterRig::new().member("web", &[]).covering(Kind::Ingress, Coverage::Namespace("shop".into()));
    assert_eq!(partial().report().summary, "could not read ingresses (other namespaces)");
    assert_eq!(partial().outcome(), "unknown");
    assert_eq!(partial().succeeded("web", 60).outcome(), "ready");
    assert_eq!(ClusterRig::new().member("web", &[]).forbidding(Kind::Event).outcome(), "unknown");
}

#[test]
fn a_fault_without_events_has_no_countdown() {
    let report = ClusterRig::new().member("web", &[("group.order", "first")]).failed("web", "conflicting tag").report();
    assert_eq!((report.state, report.retry), (GroupState::Blocked, None));
    assert!(report.summary.ends_with("no countdown)"), "{}", report.summary);
}
