//! Agreement with what the real controller made of 84 Gateways.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::super::recordings::{actions, conditions};
use super::super::{fixtures, from_files};
use crate::diagnose::{Analyzer, Finding, GroupReport, GroupState, Severity, Snapshot};
use crate::model::aws::{AwsObservation, AwsScope, Certificate, CertificateStatus};
use crate::model::{Action, Listener, Route, TransformedPart};

#[derive(Deserialize)]
struct RecordedGateway {
    gateway: String,
    edit: String,
    expected: String,
    verdict: String,
    error: Option<String>,
    culprit: Option<String>,
    route: Option<String>,
    objects: Vec<Value>,
    #[serde(default)]
    flags: Vec<String>,
    #[serde(default)]
    events: Vec<Value>,
    acm: BTreeMap<String, Vec<String>>,
    listeners: Vec<Value>,
    wanted: Option<Vec<Value>>,
}

/// The edits whose fault shows only in ACM, and those that show only in other parts of AWS.
const IN_ACM: [&str; 4] = [
    "listener-set-without-certificate",
    "certificate-quota-discovered",
    "host-below-wildcard",
    "host-without-certificate",
];
const IN_AWS: [&str; 3] = ["target-group-unknown", "security-group-unknown", "subnet-unknown"];

/// A time after the recordings were made.
const LATER: Timestamp = Timestamp::constant(1_798_400_000, 0);

fn recordings() -> impl Iterator<Item = RecordedGateway> {
    include_str!("../../../../tests/data/recordings/gateways.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
}

impl RecordedGateway {
    fn analyzer(&self, objects: impl Iterator<Item = Value>) -> Analyzer {
        let controller = self.flags.iter().map(|flag| fixtures::release("3.5.0", flag));
        from_files(&objects.chain(controller).join("\n---\n"), true)
    }

    fn without_status(&self) -> Analyzer {
        self.analyzer(
            self.objects.iter().cloned().update(|object| _ = object.as_object_mut().unwrap().remove("status")),
        )
    }

    fn report<'a>(&self, snapshot: &'a Snapshot) -> &'a GroupReport {
        super::super::account::report(snapshot, &self.gateway)
    }

    fn is_culprit_of(&self, finding: &Finding) -> bool {
        finding.subject().map(|subject| subject.to_string()) == self.culprit
    }

    /// How the diagnosis differs from the controller's verdict and from the known culprit.
    fn disagreement(&self, snapshot: &Snapshot) -> Option<String> {
        let blockers = self.report(snapshot).findings.iter().filter(|it| it.stops_owner()).collect_vec();
        let is_route = |key: &crate::model::ObjectKey| self.route.as_deref() == Some(key.as_str());
        let agrees = match (self.verdict.as_str(), self.expected.as_str()) {
            ("deployed", "valid") => snapshot.findings().all(|it| it.severity != Severity::Error),
            // The newer of two equal rules is the one that gets no request, whichever was edited.
            ("deployed", _) => {
                blockers.is_empty()
                    && snapshot.findings().any(|it| self.is_culprit_of(it) || it.related.iter().any(is_route))
            }
            _ => !blockers.is_empty() && blockers.iter().all(|it| self.is_culprit_of(it)),
        };
        let ours = super::faults(snapshot).join("; ");
        (!agrees).then(|| format!("{}: LBC said {:?} {:?}; we say {ours}", self.edit, self.culprit, self.error))
    }
}

#[test]
fn the_manifests_alone_give_the_same_verdicts_and_culprits() {
    let is_in_manifests = |it: &RecordedGateway| {
        !IN_ACM.iter().chain(&IN_AWS).chain(&["host-outside-explicit-certificate"]).contains(&it.edit.as_str())
    };
    let (shown, hidden): (Vec<_>, Vec<_>) = recordings().partition(is_in_manifests);
    let disagreements = shown.iter().filter_map(|it| it.disagreement(&it.without_status().snapshot(LATER))).join("\n");
    assert!(disagreements.is_empty(), "{disagreements}");
    assert_eq!((shown.len(), hidden.len()), (76, 8));
    for recorded in hidden {
        let snapshot = recorded.without_status().snapshot(LATER);
        assert!(!snapshot.findings().any(Finding::stops_owner), "{}", recorded.edit);
    }
}

#[test]
fn the_accounts_certificates_give_the_culprits_of_failed_discoveries() {
    for recorded in recordings().filter(|it| IN_ACM.contains(&it.edit.as_str())) {
        let certificate = |(arn, domains): (&String, &Vec<String>)| Certificate {
            arn: arn.clone(),
            domains: domains.clone(),
            status: CertificateStatus::Issued,
            not_after: None,
            key_type: "RSA_2048".into(),
            is_acme: false,
        };
        let mut analyzer = recorded.without_status();
        let scope = AwsScope { region: Some("eu-west-1".into()), profile: None, cluster_name: Some("lab".into()) };
        analyzer.observe_aws(AwsObservation::Opened(scope));
        analyzer.observe_aws(AwsObservation::LoadBalancers(Vec::new()));
        analyzer.observe_aws(AwsObservation::Certificates(recorded.acm.iter().map(certificate).collect()));
        assert_eq!(recorded.disagreement(&analyzer.snapshot(LATER)), None);
    }
}

#[test]
fn status_and_events_give_every_verdict_although_each_gateway_reads_programmed() {
    let mut disagreements = Vec::new();
    for recorded in recordings() {
        let events = recorded.events.iter().map(|it| {
            let reason = it["reason"].as_str().unwrap();
            // A Gateway that ends up blocked may have had a success since the edit, but none since it failed.
            let ago = if reason.starts_with("Failed") == (recorded.verdict == "blocked") { 1 } else { 5 };
            super::event(&recorded.gateway, reason, it["message"].as_str().unwrap(), 1, ago)
        });
        let snapshot = recorded.analyzer(recorded.objects.iter().cloned().chain(events)).snapshot(LATER);
        let report = recorded.report(&snapshot);
        let is_served = matches!(report.state, GroupState::Ready | GroupState::Degraded);
        let agrees = match recorded.verdict.as_str() {
            "deployed" => is_served,
            // The error names no value, and only ACM shows how many certificates each route needs.
            _ if recorded.edit == "certificate-quota-discovered" => report.state == GroupState::Blocked,
            _ => {
                report.state == GroupState::Blocked
                    && report.findings.iter().any(|it| it.stops_owner() && recorded.is_culprit_of(it))
            }
        };
        disagreements.extend((!agrees).then(|| format!("{}: {} {}", recorded.edit, report.state, report.summary)));
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}

#[test]
fn every_listener_has_the_same_rules_in_the_same_order() {
    let mut compared = 0;
    for recorded in recordings() {
        let deployed = (recorded.verdict == "deployed").then_some(&recorded.listeners);
        let Some(theirs) = recorded.wanted.as_ref().or(deployed) else { continue };
        let theirs = theirs.iter().cloned().sorted_by_key(|listener| listener["port"].as_u64());
        let theirs = theirs
            .update(|listener| listener.as_object_mut().unwrap().retain(|key, _| !key.starts_with("certificate")));
        let snapshot = recorded.without_status().snapshot(LATER);
        let ours = Value::from_iter(recorded.report(&snapshot).listeners.iter().map(listener));
        assert_eq!(ours.to_string(), Value::from_iter(theirs).to_string(), "{}", recorded.edit);
        compared += 1;
    }
    assert_eq!(compared, 40 + 9);
}

fn listener(listener: &Listener) -> Value {
    let rules = listener.prioritised().map(|(priority, route)| rule(listener, priority, route)).collect_vec();
    let default = json!([{"type": "fixed-response", "status": "404"}]);
    json!({"port": listener.port, "protocol": listener.protocol.to_string(), "rules": rules, "default": default})
}

fn rule(listener: &Listener, priority: u32, route: &Route) -> Value {
    let (mut conditions, mut actions) = (conditions(&route.conditions), actions(listener, route));
    conditions.rotate_left(route.conditions.others.len());
    let last = actions.last_mut().unwrap();
    match &route.action {
        Action::Forward(forward) => {
            last["weights"] = forward.targets.iter().map(|target| target.weight).collect();
            last["targetGroups"] = json!(route.backend_ids);
        }
        Action::Redirect(to) => {
            let parts = [
                ("protocol", &to.protocol),
                ("host", &to.host),
                ("port", &to.port),
                ("path", &to.path),
                ("query", &to.query),
            ];
            last["to"] = parts.into_iter().filter_map(|(name, value)| Some((name, value.clone()?))).collect();
        }
        Action::FixedResponse(_) => {}
    }
    let mut rule = json!({"priority": priority, "conditions": conditions, "actions": actions});
    let transforms = route.transforms.iter().map(|transform| {
        let rewrites =
            Value::from_iter(transform.rewrites.iter().map(|(regex, to)| json!({"regex": regex, "replace": to})));
        match transform.part {
            TransformedPart::Url => json!({"type": "url-rewrite", "urlRewriteConfig": {"rewrites": rewrites}}),
            _ => json!({"type": "host-header-rewrite", "hostHeaderRewriteConfig": {"rewrites": rewrites}}),
        }
    });
    if !route.transforms.is_empty() {
        rule["transforms"] = transforms.collect();
    }
    rule
}
