//! The wording that the text and Markdown audits share. Each format does its own escaping.

use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use super::Audit;
use crate::diagnose::{Finding, GroupReport, GroupState, NextRetry, RetryCertainty, Severity, Snapshot, UncheckedItem};
use crate::files::Manifests;
use crate::model::objects::Event;
use crate::model::{CoverageGap, LbcInstallation, Owner};
use crate::text::{clip, count, quoted, some_of, span};

const MAX_SIDES: usize = 8;

/// A label and its text, printed under a group or a finding.
pub type LabelledText = (&'static str, String);

pub fn membership(report: &GroupReport) -> String {
    format!("owner {}, {}", report.group.id.owner, count(report.group.members.len(), "member"))
}

/// The controllers that the groups were judged by, each with its Deployment.
pub fn controllers(snapshot: &Snapshot) -> Option<String> {
    let describe = |lbc: &Arc<LbcInstallation>| {
        lbc.deployment.as_ref().map_or_else(|| lbc.to_string(), |key| format!("{lbc} ({key})"))
    };
    snapshot.controllers.first().map(|_| format!("Judged as {}.", some_of(snapshot.controllers.iter().map(describe))))
}

/// One line for all that files never hold, and the other items.
pub fn fold_unchecked(unchecked: &[UncheckedItem]) -> (Option<String>, Vec<&UncheckedItem>) {
    let is_of_files = unchecked.iter().any(|item| item.why == CoverageGap::NotInFiles);
    let is_usual = |item: &&UncheckedItem| {
        is_of_files
            && matches!(item.why, CoverageGap::NotInFiles | CoverageGap::NotRead | CoverageGap::NotVisible)
            && !Manifests::NOTES.contains(&item.what)
    };
    let (usual, others): (Vec<_>, Vec<_>) = unchecked.iter().partition(is_usual);
    let kinds = usual.iter().map(|item| item.what).unique().join(", ");
    (is_of_files.then(|| format!("Unchecked, as not in the files: {kinds}. --live reads them.")), others)
}

pub fn about_group(report: &GroupReport, now: Timestamp) -> Vec<LabelledText> {
    // A blocked or degraded group's summary repeats its first finding.
    let told_below = !report.findings.is_empty() && matches!(report.state, GroupState::Blocked | GroupState::Degraded);
    let told_below = told_below || super::has_passed(report);
    let details = [
        ("status", if told_below { String::new() } else { report.summary.clone() }),
        (
            "blocked for",
            report.blocked_since().map(|at| format!("{} (estimate)", span(now.duration_since(at)))).unwrap_or_default(),
        ),
        ("blocked by", some_of(report.blockers())),
        ("held back", some_of(report.held_back())),
        ("waiting", some_of(report.waiting())),
        ("next attempt", report.retry.map(|retry| next_attempt(retry, report.group.id.owner, now)).unwrap_or_default()),
    ];
    details.into_iter().filter(|(_, text)| !text.is_empty()).collect()
}

pub fn about_finding(finding: &Finding, now: Timestamp) -> Vec<LabelledText> {
    let mut details = Vec::new();
    details.extend(finding.origin.as_ref().map(|origin| match &finding.culprit {
        Some(culprit) if origin.is_in_member(culprit) => ("field", origin.field.to_string()),
        _ => ("field", format!("{} of {}", origin.field, origin.object)),
    }));
    details.extend(finding.authorship(now).map(|text| ("changed", text)));
    details.extend(finding.other_culprits.first().map(|_| ("likewise", some_of(&finding.other_culprits))));
    details.push(("effect", finding.effect.to_string()));
    for side in finding.sides.iter().take(MAX_SIDES) {
        details.push(("side", format!("{} on {}", quoted(&side.value), some_of(&side.holders))));
    }
    if finding.sides.len() > MAX_SIDES {
        details.push(("side", format!("and {}", count(finding.sides.len() - MAX_SIDES, "other value"))));
    }
    if finding.sides.is_empty() && !finding.related.is_empty() {
        details.push(("related", some_of(&finding.related)));
    }
    details.extend(finding.event.as_deref().map(|event| ("event", describe_event(event, now))));
    details.push(("fix", finding.fix.clone()));
    // A manifest is fixed in its file.
    details.extend(finding.patch.iter().filter(|_| finding.changed.is_some()).map(|patch| ("patch", patch.command())));
    details.extend(finding.action.as_ref().map(|action| ("action", action.to_string())));
    details
}

fn describe_event(event: &Event, now: Timestamp) -> String {
    let age = event.last_seen().map(|seen| format!(", {} ago", span(now.duration_since(seen)))).unwrap_or_default();
    format!("{}{age}: {}", event.reason, clip(&event.message, 500))
}

fn next_attempt(retry: NextRetry, owner: Owner, now: Timestamp) -> String {
    let (at, wait) =
        (retry.at.strftime("%FT%TZ"), span(retry.at.duration_since(now).max(SignedDuration::from_secs(1))));
    let failures = retry.after_failures();
    let basis = if owner == Owner::Kiac { "KIAC's polling interval" } else { "the Events cannot tell" };
    match retry.certainty {
        RetryCertainty::Exact if retry.at <= now => format!("due since {at}{failures}"),
        RetryCertainty::Exact => format!("in {wait}, at {at}{failures}"),
        RetryCertainty::Estimated if retry.at <= now => format!("due since {at} (estimate{failures})"),
        RetryCertainty::Estimated => format!("in about {wait}, at {at} (estimate{failures})"),
        RetryCertainty::UpperBound if retry.at <= now => format!("was due by {at} (upper bound; {basis})"),
        RetryCertainty::UpperBound => format!("within {wait}, by {at} (upper bound; {basis})"),
    }
}

/// The audit's summary line: "3 groups: 1 blocked, 2 ready. 1 error, 0 warnings."
pub fn closing(audit: &Audit<'_>) -> String {
    let groups = &audit.snapshot.groups;
    let states = groups
        .iter()
        .map(|report| (!super::has_passed(report)).then_some(report.state))
        .sorted_by_key(|it| (it.is_none(), *it));
    let states = states.map(|state| state.map_or_else(|| "passed".to_owned(), |it| it.to_string())).dedup_with_count();
    let groups = match groups.len() {
        0 if audit.snapshot.unchecked.iter().any(|it| it.what == "gateways" && it.why == CoverageGap::NotInFiles) => {
            "No groups found, since the routes' Gateways are not in the files".to_owned()
        }
        0 => "No Ingresses found".to_owned(),
        n => format!("{}: {}", count(n, "group"), states.map(|(n, state)| format!("{n} {state}")).join(", ")),
    };
    format!("{groups}. {}", finding_counts(audit))
}

/// "1 error, 0 warnings, 2 ignored."
pub fn finding_counts(audit: &Audit<'_>) -> String {
    let found = |severity| audit.snapshot.findings().filter(|finding| finding.severity == severity).count();
    let mut closing =
        format!("{}, {}", count(found(Severity::Error), "error"), count(found(Severity::Warning), "warning"));
    if let notes @ 1.. = found(Severity::Info) {
        closing += &format!(", {notes} info");
    }
    if let ignored @ 1.. = audit.ignored.len() {
        closing += &format!(", {ignored} ignored");
    }
    if !audit.problems.is_empty() {
        closing += &format!(". Incomplete: {} could not be read", count(audit.problems.len(), "input"));
    }
    closing + "."
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_retry_is_never_stated_as_a_fact() {
        let second = |n| Timestamp::from_second(n).unwrap();
        let phrase = |at, certainty| {
            next_attempt(NextRetry { at: second(at), failures: Some(15), certainty }, Owner::Lbc, second(60))
        };
        assert_eq!(
            phrase(185, RetryCertainty::Estimated),
            "in about 2m05s, at 1970-01-01T00:03:05Z (estimate, after 15 failures)"
        );
        assert!(phrase(0, RetryCertainty::Estimated).contains("estimate"));
        assert!([0, 185].iter().all(|&at| phrase(at, RetryCertainty::UpperBound).contains("upper bound")));
    }
}
