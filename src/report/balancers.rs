//! The AWS side of the audit for people: one table, and a few notes below it.

use itertools::Itertools;

use super::Audit;
use crate::diagnose::{AlbReport, Condition, Gauge, Usage};
use crate::text::clip;

pub const TITLE: &str = "Load balancers";
pub const COLUMNS: [&str; 7] = ["ALB", "Owner", "Certs", "Rules", "Target groups", "Healthy", "State"];

/// Worst first.
pub fn rows(audit: &Audit<'_>) -> Vec<[String; COLUMNS.len()]> {
    let row = |(condition, alb): (Condition, &AlbReport)| {
        let known = |figure: Option<String>| figure.unwrap_or_else(|| "unknown".into());
        let gauge = |which: fn(&Usage) -> Gauge| known(alb.usage.as_ref().map(|usage| which(usage).to_string()));
        [
            alb.balancer.name.clone(),
            alb.owner.to_string(),
            gauge(|usage| usage.certificates),
            gauge(|usage| usage.rules),
            gauge(|usage| usage.target_groups),
            known(alb.usage.as_ref().and_then(Usage::headcount).map(|count| count.to_string())),
            condition.to_string(),
        ]
    };
    let judged = audit.snapshot.aws.load_balancers.iter().map(|alb| (alb.condition(audit.now), &**alb));
    judged.sorted_by_key(|(condition, _)| *condition).map(row).collect()
}

/// The stacks that are not in order, and the meaning of the marks that the table uses.
pub fn notes(audit: &Audit<'_>) -> Vec<String> {
    let aws = &audit.snapshot.aws;
    let stacks = aws.stacks.iter().filter(|report| report.condition() != Condition::Active).map(|report| {
        let reason = report.reason().map(|reason| format!(": {}", clip(reason, 500))).unwrap_or_default();
        format!("Stack {} is {}{reason}", report.stack.name, report.stack.status)
    });
    let gauges = || aws.load_balancers.iter().flat_map(|alb| &alb.usage).flat_map(Usage::gauges);
    let legend = [
        gauges()
            .any(|gauge| gauge.wanted.is_some())
            .then_some("A + counts what the members ask for beyond what is there"),
        gauges()
            .any(|gauge| gauge.assumed)
            .then_some("A ~ marks AWS's default limit, assumed because the account's is unknown"),
    ];
    stacks.chain(legend.into_iter().flatten().map(str::to_owned)).collect()
}
