//! The latest diagnosis in Prometheus's text format. An unknown value has no sample.

use std::fmt::Display;

use itertools::Itertools;
use strum::VariantArray;

use super::webhook::{AdmissionCounts, ReviewOutcome};
use crate::diagnose::{Finding, GroupReport, GroupState, QuotaGauge, Snapshot};
use crate::model::ObjectKey;
use crate::session::{EngineState, Feed};
use crate::text::printable;

pub(super) fn render(feed: &Feed, admissions: Option<&AdmissionCounts>) -> String {
    let mut page = MetricsText::default();
    process(&mut page, feed);
    if feed.has_diagnosis() {
        groups(&mut page, &feed.snapshot);
        load_balancers(&mut page, &feed.snapshot);
    }
    if let Some(admissions) = admissions {
        let counts = ReviewOutcome::VARIANTS.iter().map(|it| (label("outcome", it), admissions.count(*it)));
        page.family("admissions_total", "counter", "Admission reviews answered.", counts);
    }
    page.0
}

fn process(page: &mut MetricsText, feed: &Feed) {
    let source = &feed.source;
    let about = [label("version", env!("CARGO_PKG_VERSION")), label("mode", source.mode)].join(",");
    page.gauge("info", "This process.", [(about, 1)]);
    let mut flag =
        |name, help, is_so: Option<bool>| page.gauge(name, help, is_so.map(|it| (String::new(), u8::from(it))));
    flag("cluster_current", "Whether the cluster's data is loaded and current.", Some(feed.check_current().is_ok()));
    flag("aws_failing", "Whether a part of AWS cannot be read.", source.aws.as_ref().map(|it| it.error.is_some()));
    flag("engine_leading", "Whether it holds the Lease and reconciles.", Some(source.engine == EngineState::Leading));
    let is_halted = matches!(source.engine, EngineState::Halted { .. });
    flag("engine_halted", "Whether it is meant to reconcile and cannot.", Some(is_halted));
    let gaps = feed.snapshot.unchecked.iter().map(|it| [label("what", it.what), label("why", it.why.name())].join(","));
    page.gauge("unchecked", "What could not be checked.", gaps.unique().map(|labels| (labels, 1)));
}

fn groups(page: &mut MetricsText, snapshot: &Snapshot) {
    let named = |GroupReport { group, .. }: &GroupReport| {
        let owner = serde_json::json!(group.id.owner);
        // An Ingress's own group can have the name of a Gateway's. Its series keep the labels that they always had.
        let kind = group.id.is_gateway().then(|| label("kind", "Gateway"));
        [label("group", &group.id), label("owner", owner.as_str().unwrap_or_default())]
            .into_iter()
            .chain(kind)
            .join(",")
    };
    let groups = snapshot.groups.iter().map(|report| (named(report), report)).collect_vec();

    let count = |state| groups.iter().filter(|(_, report)| report.state == state).count();
    page.gauge(
        "groups",
        "Groups in each state.",
        GroupState::VARIANTS.iter().map(|it| (label("state", it), count(*it))),
    );
    let states = groups.iter().map(|(name, report)| (format!("{name},{}", label("state", report.state)), 1));
    page.gauge("group_state", "The state that a group is in.", states);
    let failures = groups.iter().filter_map(|(name, report)| {
        let has_succeeded = matches!(report.state, GroupState::Ready | GroupState::Degraded);
        Some((name.clone(), report.retry.map_or(has_succeeded.then_some(0), |retry| retry.failures)?))
    });
    page.gauge("group_failures", "The owner's failures in a row.", failures);
    let retries = groups.iter().filter_map(|(name, report)| {
        report.retry.map(|retry| (format!("{name},{}", label("certainty", retry.certainty)), retry.at.as_second()))
    });
    page.gauge("group_next_retry_timestamp_seconds", "When the owner tries again.", retries);
    let findings = snapshot.findings().map(|it| (it.code.name, it.severity)).sorted().dedup_with_count();
    let findings =
        findings.map(|(n, (code, severity))| ([label("code", code), label("severity", severity)].join(","), n));
    page.gauge("findings", "Findings of each kind.", findings);
    let blockers = snapshot.findings().filter(|finding| finding.stops_owner()).flat_map(blocker_labels);
    page.gauge("blocking_finding", "A finding that blocks, for each culprit.", blockers.unique().map(|it| (it, 1)));
}

/// The labels for each of a finding's culprits. Without one, `namespace` and `culprit` are empty.
fn blocker_labels(finding: &Finding) -> Vec<String> {
    let group = finding.group.as_ref().map(ToString::to_string).unwrap_or_default();
    let labels = |culprit: Option<&ObjectKey>| {
        let (namespace, culprit) = culprit.map(|key| (key.namespace(), key.as_str())).unwrap_or_default();
        let all = [("group", &*group), ("namespace", namespace), ("culprit", culprit), ("code", finding.code.name)];
        all.map(|(name, value)| label(name, value)).join(",")
    };
    finding.culprits().map(Some).pad_using(1, |_| None).map(labels).collect()
}

fn load_balancers(page: &mut MetricsText, snapshot: &Snapshot) {
    let albs = snapshot.aws.load_balancers.iter().filter_map(|alb| {
        let group = alb.group.as_ref().map(ToString::to_string).unwrap_or_default();
        Some(([label("load_balancer", &alb.balancer.name), label("group", group)].join(","), alb.usage.as_ref()?))
    });
    let gauges: Vec<(String, QuotaGauge)> = (albs.clone())
        .flat_map(|(name, usage)| {
            std::iter::zip(["certificates", "rules", "target-groups", "targets"], usage.gauges())
                .map(move |(quota, gauge)| (format!("{name},{}", label("quota", quota)), gauge))
        })
        .collect();
    let used = gauges.iter().map(|(name, gauge)| (name.clone(), gauge.used));
    page.gauge("alb_quota_used", "How much of a quota an ALB uses.", used);
    let limits = gauges.iter().map(|(name, it)| (format!("{name},{}", label("assumed", it.assumed)), it.limit));
    page.gauge("alb_quota_limit", "The quota. An assumed one is AWS's default.", limits);
    let times = albs.map(|(name, usage)| (name, usage.read_at.as_second()));
    page.gauge("alb_read_timestamp_seconds", "When an ALB's usage was read.", times);
}

#[derive(Default)]
struct MetricsText(String);

impl MetricsText {
    fn gauge(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (String, impl Display)>) {
        self.family(name, "gauge", help, samples);
    }

    fn family(
        &mut self,
        name: &str,
        kind: &str,
        help: &str,
        samples: impl IntoIterator<Item = (String, impl Display)>,
    ) {
        self.0 += &format!("# HELP albscope_{name} {help}\n# TYPE albscope_{name} {kind}\n");
        self.0.extend(samples.into_iter().map(|(labels, value)| match labels.as_str() {
            "" => format!("albscope_{name} {value}\n"),
            _ => format!("albscope_{name}{{{labels}}} {value}\n"),
        }));
    }
}

fn label(name: &str, value: impl Display) -> String {
    format!("{name}=\"{}\"", printable(&value.to_string()).replace('\\', r"\\").replace('"', "\\\""))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_label_cannot_end_its_sample() {
        assert_eq!(super::label("group", "a\\\"} 1\nb"), r#"group="a\\\"} 1 b""#);
    }
}
