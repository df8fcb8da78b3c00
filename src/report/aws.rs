//! The AWS tables of the text and Markdown audits. Each format does its own layout and escaping.

use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;

use super::Audit;
use crate::diagnose::{
    AlbCondition, AlbReport, AlbUsage, AttachedCert, AwsReport, CertValidity, MemberNeedingCert, QuotaGauge,
    StackReport,
};
use crate::model::Lookup;
use crate::model::aws::{Certificate, StackEvent};
use crate::text::{clip, count, some_of};

const UNKNOWN: &str = "unknown";

pub struct AuditTable {
    pub title: String,
    pub columns: &'static [&'static str],
    pub rows: Vec<Vec<String>>,
    /// Lines printed below the table.
    pub notes: Vec<String>,
}

/// Returns the tables of the ALBs, their certificates, and each unhealthy stack.
pub fn sections(audit: &Audit<'_>) -> impl Iterator<Item = AuditTable> {
    let (aws, now) = (&*audit.snapshot.aws, audit.now);
    let albs = aws.load_balancers.iter().map(AsRef::as_ref).sorted_by_cached_key(|alb: &&AlbReport| alb.condition(now));
    let albs = albs.collect_vec();
    let stacks = aws.stacks.iter().filter(|report| report.condition() != AlbCondition::Active);
    let all = [load_balancers(&albs, now), certificates(aws, &albs, now)].into_iter().chain(stacks.map(|it| stack(it)));
    all.filter(|section| !section.rows.is_empty() || !section.notes.is_empty())
}

fn load_balancers(albs: &[&AlbReport], now: Timestamp) -> AuditTable {
    let row = |alb: &&AlbReport| {
        let known = |figure: Option<String>| figure.unwrap_or_else(|| UNKNOWN.into());
        let gauge =
            |which: fn(&AlbUsage) -> QuotaGauge| known(alb.usage.as_ref().map(|usage| which(usage).to_string()));
        vec![
            alb.balancer.name.clone(),
            alb.condition(now).to_string(),
            alb.owner.to_string(),
            gauge(|usage| usage.certificates),
            gauge(|usage| usage.rules),
            gauge(|usage| usage.target_groups),
            known(alb.usage.as_ref().and_then(|usage| usage.targets).map(|gauge| gauge.to_string())),
            known(alb.usage.as_ref().and_then(health)),
            alb.stack.as_ref().map(|report| report.stack.status.to_string()).unwrap_or_default(),
        ]
    };
    let gauges = || albs.iter().flat_map(|alb| &alb.usage).flat_map(AlbUsage::gauges);
    let legend = [
        (gauges().any(|it| it.wanted.is_some()), "A + counts what the members ask for beyond what is there."),
        (gauges().any(|it| it.assumed), "A ~ marks AWS's default limit, assumed because the account's is unknown."),
    ];
    AuditTable {
        title: "Load balancers".into(),
        columns: &["ALB", "State", "Owner", "Certs", "Rules", "TGroups", "Targets", "Healthy", "Stack"],
        rows: albs.iter().map(row).collect(),
        notes: legend.into_iter().filter(|(is_used, _)| *is_used).map(|(_, meaning)| meaning.into()).collect(),
    }
}

/// The healthy target count, plus the target groups that are down: an empty target group would not show in the count.
fn health(usage: &AlbUsage) -> Option<String> {
    let targets = usage.health_count()?;
    Some(match usage.down().count() {
        0 => targets.to_string(),
        groups => format!("{targets}, {} down", count(groups, "target group")),
    })
}

/// The certificate table: first the required certificates that were seen on no ALB, then each ALB's.
fn certificates(aws: &AwsReport, albs: &[&AlbReport], now: Timestamp) -> AuditTable {
    let row = |alb: &str, role: &str, arn: &str, lookup: &Lookup<Arc<Certificate>>, purpose: String| {
        let found = lookup.clone().found();
        let expiry = found.as_ref().and_then(|it| it.not_after).map(|end| end.strftime("%F").to_string());
        vec![
            alb.to_owned(),
            found.as_ref().map_or_else(|| arn.rsplit(':').next().unwrap_or(arn).into(), |it| some_of(&it.domains)),
            CertValidity::of(lookup, now).to_string(),
            expiry.unwrap_or_default(),
            role.to_owned(),
            purpose,
        ]
    };
    let nowhere = if aws.is_read_in_full() { "none" } else { UNKNOWN };
    let unplaced = aws.certificates.iter().filter(|it| it.load_balancers.is_empty());
    let mut rows = unplaced.map(|it| row(nowhere, "", &it.arn, &it.certificate, users(&it.needed_by))).collect_vec();
    for alb in albs {
        let attachments = alb.usage.iter().flat_map(|usage| &usage.attachments);
        let own = attachments.map(|it| row(&alb.balancer.name, it.role(), &it.arn, &it.certificate, purpose(it)));
        rows.extend(own.sorted());
    }
    let columns = &["ALB", "Domains", "State", "Expires", "As", "Needed by"];
    AuditTable { title: "Certificates".into(), columns, rows, notes: Vec::new() }
}

fn purpose(attachment: &AttachedCert) -> String {
    let draining = attachment.draining_until.map(|until| format!("draining until {}", until.strftime("%FT%TZ")));
    [users(&attachment.needed_by)].into_iter().filter(|users| !users.is_empty()).chain(draining).join("; ")
}

fn users(needs: &[MemberNeedingCert]) -> String {
    let by_source =
        needs.iter().into_group_map_by(|need| need.source()).into_iter().sorted_by_key(|(source, _)| *source);
    by_source.map(|(source, needs)| format!("{} ({source})", some_of(needs.iter().map(|it| &it.ingress)))).join("; ")
}

/// The timeline of the stack's latest operation, oldest first.
fn stack(report: &StackReport) -> AuditTable {
    let row = |event: &StackEvent| {
        let is_cause = report.root_cause.as_ref() == Some(event);
        vec![
            event.at.strftime("%FT%TZ").to_string(),
            event.status.to_string(),
            report.subject(event).into_owned(),
            if is_cause { "root cause".into() } else { String::new() },
        ]
    };
    let notes = [
        report.events.is_none().then(|| "Its events have not been read.".to_owned()),
        report.reason().map(|_| format!("Cause: {}", clip(&report.cause(), 500))),
        report.outlook.as_ref().map(|outlook| format!("Next: {outlook}")),
    ];
    AuditTable {
        title: format!("Stack {}: {}", report.stack.name, report.stack.status),
        columns: &["Time", "Status", "Resource", ""],
        rows: report.events.iter().flat_map(|events| events.iter().rev()).map(row).collect(),
        notes: notes.into_iter().flatten().collect(),
    }
}
