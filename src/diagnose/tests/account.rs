//! A cluster and the account behind it, for the tests of the AWS side.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::NOW;
use crate::diagnose::{Analyzer, Finding, GroupReport, Snapshot};
use crate::model::aws::{AwsObservation, Certificate, LiveListener, Stack};
use crate::model::{Kind, Object, ObjectKey, Observation};
use crate::sim::Demo;
use crate::sim::aws::names::certificate_arn;
use crate::sim::aws::{Account, SimAws};

/// The demo's initial cluster and AWS account, for a test to modify.
pub struct DemoRig {
    pub cluster: Vec<Observation>,
    aws: SimAws,
}

impl DemoRig {
    pub fn new() -> Self {
        let mut demo = Demo::new(NOW);
        Self { cluster: demo.advance(NOW), aws: demo.aws() }
    }

    pub fn account(self, alter: impl FnOnce(&mut Account)) -> Self {
        alter(&mut self.aws.account());
        self
    }

    /// Alters the HTTPS listener of an LBC group's ALB.
    pub fn listener(self, group: &str, alter: impl FnOnce(&mut LiveListener)) -> Self {
        self.account(|account| {
            let prefix = format!("k8s-{group}-");
            let alb = account.load_balancers.values_mut().find(|alb| alb.description.name.starts_with(&prefix));
            alter(alb.unwrap().listeners.iter_mut().find(|it| it.port == 443).unwrap());
        })
    }

    pub fn certificate(self, domain: &str, alter: impl FnOnce(&mut Certificate)) -> Self {
        self.account(|account| alter(account.certificates.get_mut(&certificate_arn(domain)).unwrap()))
    }

    /// Alters the stack that has rolled back.
    pub fn stack(self, alter: impl FnOnce(&mut Stack)) -> Self {
        self.account(|account| {
            alter(
                account
                    .stacks
                    .values_mut()
                    .map(|it| &mut it.description)
                    .find(|it| !it.status.has_succeeded())
                    .unwrap(),
            );
        })
    }

    pub fn ingress(mut self, key: &str, alter: impl FnOnce(&mut Value)) -> Self {
        let edited = self.edited(key, alter);
        self.cluster.push(edited);
        self
    }

    pub fn edited(&self, key: &str, alter: impl FnOnce(&mut Value)) -> Observation {
        let key: ObjectKey = key.parse().unwrap();
        let mut objects = self.cluster.iter().flat_map(|observation| match observation {
            Observation::Listed { objects, .. } => &objects[..],
            _ => &[],
        });
        let found = objects.find_map(|object| match object {
            Object::Ingress(ingress) if *ingress.key() == key => Some(ingress),
            _ => None,
        });
        let mut document = json!(**found.unwrap());
        alter(&mut document);
        Observation::Changed(Object::deserialize(Kind::Ingress, document).unwrap())
    }

    pub fn readings(&self, at: Timestamp) -> Vec<AwsObservation> {
        self.aws.observations(at)
    }

    pub fn analyzer(&self, readings: impl IntoIterator<Item = AwsObservation>) -> Analyzer {
        let mut analyzer = Analyzer::default();
        self.cluster.iter().cloned().for_each(|observation| analyzer.observe(observation));
        readings.into_iter().for_each(|observation| analyzer.observe_aws(observation));
        analyzer
    }

    pub fn diagnose(&self) -> Snapshot {
        self.analyzer(self.readings(NOW)).snapshot(NOW)
    }

    pub fn faults(&self, group: &str) -> Vec<String> {
        faults(&self.diagnose(), group)
    }
}

/// The group with this name or this member.
pub fn report<'a>(snapshot: &'a Snapshot, group: &str) -> &'a GroupReport {
    let has_member = |report: &GroupReport| report.group.members.iter().any(|member| member.key().as_str() == group);
    snapshot.groups.iter().find(|report| *report.group.id.name == *group || has_member(report)).unwrap()
}

/// Each finding, as "code culprit effect severity".
pub fn faults(snapshot: &Snapshot, group: &str) -> Vec<String> {
    report(snapshot, group).findings.iter().map(line).collect()
}

pub fn line(finding: &Finding) -> String {
    let culprit = finding.culprit.as_ref().map_or("-", ObjectKey::name);
    format!("{} {culprit} {} {}", finding.code, finding.effect, finding.severity)
}

pub fn find<'a>(snapshot: &'a Snapshot, group: &str, code: &str) -> &'a Finding {
    report(snapshot, group).findings.iter().find(|it| it.code.name == code).unwrap()
}

pub fn annotate(ingress: &mut Value, name: &str, value: &str) {
    ingress["metadata"]["annotations"][format!("{}{name}", crate::model::ALB_PREFIX)] = json!(value);
}

pub fn minutes(count: i64) -> Timestamp {
    NOW + SignedDuration::from_mins(count)
}
