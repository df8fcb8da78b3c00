//! Renders a finding, for every view that shows one.

use itertools::Itertools;

use super::manifest;
use crate::diagnose::{ConflictSide, Finding, GroupReport, GroupState, Severity, SuggestedAction};
use crate::model::{ObjectKey, TimelineKind};
use crate::text::{count, span};
use crate::ui::{Document, Phrase, TextRole, ViewContext, words};

const MAX_NAMES: usize = 6;
const MAX_SIDES: usize = 12;
const MAX_HOLDERS: usize = 3;
const MAX_OTHER_FINDINGS: usize = 20;

/// The finding that the group's summary quotes, else its worst finding. Never one of severity info.
pub fn worst(report: &GroupReport) -> Option<&Finding> {
    let is_quoted = |finding: &&Finding| without_culprit(&report.summary, finding).starts_with(&finding.message);
    let finding = report.findings.iter().find(is_quoted).or(report.findings.first());
    finding.filter(|finding| finding.severity < Severity::Info)
}

/// Strips the culprit's name from the start of `summary`.
pub fn without_culprit<'a>(summary: &'a str, finding: &Finding) -> &'a str {
    let rest = finding.culprit.as_ref().and_then(|key| summary.strip_prefix(key.as_str())?.strip_prefix(": "));
    rest.unwrap_or(summary)
}

pub fn culprit(report: &GroupReport) -> Option<&ObjectKey> {
    worst(report)?.culprit.as_ref()
}

/// The time of the group's next retry, or "no estimate" for a blocked group whose retry time is unknown.
pub fn retry(report: &GroupReport, cx: &ViewContext) -> Phrase {
    match (&report.retry, worst(report)) {
        (Some(retry), _) => words::retry(retry, report.group.id.owner, cx),
        (None, Some(finding)) if !report.is_managed() && report.findings.iter().any(|it| it.effect.blocks()) => {
            // The summary may go on to say why.
            let why = without_culprit(&report.summary, finding).strip_prefix(&finding.message);
            Phrase::muted(format_args!("no estimate{}", why.unwrap_or_default()))
        }
        (None, _) => Phrase::default(),
    }
}

/// How long a group has been blocked: since the console saw it become so, or else as estimated from Events.
pub fn blocked_for(report: &GroupReport, cx: &ViewContext) -> Option<String> {
    let seen = cx.feed.timelines.of(&report.group.id).rfind(|entry| entry.kind == TimelineKind::State);
    let exact = seen.filter(|_| report.state == GroupState::Blocked).map(|entry| span(cx.now.duration_since(entry.at)));
    match report.blocked_since() {
        Some(since) => exact.or_else(|| Some(format!("~{}", span(cx.now.duration_since(since))))),
        // A fault in AWS may be older than its first reading.
        None => exact.map(|time| format!("at least {time}")),
    }
}

/// Adds a finding's culprit, field, message and fix.
pub fn summarize(document: &mut Document, finding: &Finding, cx: &ViewContext) {
    let (role, _) = words::severity_mark(finding.severity);
    let who = finding.culprit.iter().map(|key| Phrase::new(role, key));
    let field = finding.origin.iter().map(|origin| Phrase::new(TextRole::Accent, origin));
    document.field("Culprit", Phrase::dotted(who.chain(field)));
    document.field("Problem", Phrase::plain(&finding.message));
    document.list("Changed", finding.authorship(cx.now).map(Phrase::plain));
    document.field("Likewise", names(&finding.other_culprits));
    sides(document, finding);
    let by_key = |purpose, key| Phrase::new(TextRole::Ok, format_args!("{purpose}: ")).and(TextRole::Key, key);
    let patch = finding.patch.as_ref().map(|_| by_key("To preview and apply that", 'F'));
    let action = finding.action.as_ref().map(SuggestedAction::parts).map(|(purpose, key, _)| by_key(purpose, key));
    let advice = finding.fix.lines().take(40).map(|line| Phrase::new(TextRole::Ok, line));
    document.list("Fix", advice.chain(patch).chain(action));
}

/// Adds the culprit's offending YAML lines, and the controller's Event.
pub fn proof(document: &mut Document, finding: &Finding, report: Option<&GroupReport>) {
    if let Some((origin, report)) = finding.origin.as_ref().zip(report)
        && let Some(member) =
            report.group.member(&origin.object.member_key()).filter(|it| origin.is_in_member(it.key()))
    {
        manifest::excerpt(document, member, &origin.field);
    }
    if let Some(event) = &finding.event {
        document.blank();
        let reason = Phrase::new(TextRole::Warning, &event.reason);
        document.field("Event", reason.and(TextRole::Text, ' ').and(TextRole::Muted, &event.message));
    }
}

/// Adds further findings, one line each.
pub fn others<'a>(document: &mut Document, findings: impl Iterator<Item = &'a Finding>) {
    let mut findings = findings.peekable();
    if findings.peek().is_some() {
        document.blank();
    }
    let line = |finding: &Finding| {
        let (role, glyph) = words::severity_mark(finding.severity);
        let who = finding.culprit.as_ref().map(|key| format!("{key} ")).unwrap_or_default();
        Phrase::new(role, format_args!("{glyph} {who}")).and(TextRole::Text, &finding.message)
    };
    let mut lines = findings.by_ref().take(MAX_OTHER_FINDINGS).map(line).collect_vec();
    if let rest @ 1.. = findings.count() {
        lines.push(Phrase::muted(format_args!("and {}", count(rest, "more finding"))));
    }
    document.list("Also", lines);
}

pub fn names<'a>(keys: impl IntoIterator<Item = &'a ObjectKey>) -> Phrase {
    let mut keys = keys.into_iter();
    let shown = Phrase::plain(keys.by_ref().take(MAX_NAMES).join(", "));
    match keys.count() {
        0 => shown,
        rest => shown.and(TextRole::Muted, format_args!(" and {rest} more")),
    }
}

/// Adds a column for each value in a conflict, with the Ingresses that set it, the culprit first.
fn sides(document: &mut Document, finding: &Finding) {
    if finding.sides.is_empty() {
        return document.field("Against", names(&finding.related));
    }
    let is_culprit = |key: &ObjectKey| finding.culprit.as_ref() == Some(key);
    let column = |side: &ConflictSide| {
        let culprit = side.holders.iter().find(|key| is_culprit(key));
        let value = Phrase::new(if culprit.is_some() { TextRole::Highlight } else { TextRole::Strong }, &side.value);
        let marked = culprit.map(|key| Phrase::new(TextRole::Error, format_args!("✗ {key}")));
        let rest = side.holders.iter().filter(|key| !is_culprit(key)).map(Phrase::plain);
        let more = side.holders.len().checked_sub(MAX_HOLDERS).filter(|more| *more > 0);
        let holders = marked.into_iter().chain(rest).take(MAX_HOLDERS);
        let more = more.map(|more| Phrase::muted(format_args!("and {more} more")));
        std::iter::once(value).chain(holders).chain(more).collect()
    };
    document.columns(Document::label("Sides"), finding.sides.iter().take(MAX_SIDES).map(column).collect());
    if let more @ 1.. = finding.sides.len().saturating_sub(MAX_SIDES) {
        document.field("", Phrase::muted(format_args!("and {}", count(more, "more value"))));
    }
}
