//! Renders states, severities and times. Each state has a glyph and a word, so colour is never needed.

use std::borrow::Cow;
use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use regex::Regex;

use super::{Phrase, TextRole, ViewContext};
use crate::diagnose::hops::HopStatus;
use crate::diagnose::{GroupReport, GroupState, Impact, NextRetry, RetryCertainty, Severity};
use crate::model::Owner;
use crate::session::{SourceState, StateCounts};
use crate::text::{span, time_left};

/// The delay before a retry counts as overdue: the attempt takes a moment, and so does its Event.
const GRACE: SignedDuration = SignedDuration::from_secs(15);

pub fn state_mark(state: GroupState) -> (TextRole, char) {
    match state {
        GroupState::Blocked => (TextRole::Error, '✗'),
        GroupState::Degraded => (TextRole::Warning, '▲'),
        GroupState::Pending => (TextRole::Pending, '◔'),
        GroupState::Unknown => (TextRole::Unknown, '?'),
        GroupState::Ready => (TextRole::Ok, '✓'),
    }
}

pub fn state(state: GroupState) -> Phrase {
    let (role, glyph) = state_mark(state);
    Phrase::new(role, format_args!("{glyph} {state}"))
}

pub fn state_counts(counts: &StateCounts) -> Phrase {
    let each = counts.iter().map(|(state, groups)| {
        let (role, glyph) = state_mark(*state);
        Phrase::new(role, format_args!("{glyph} {groups} {state}"))
    });
    Phrase::joined(each, "  ")
}

pub fn group_state(report: &GroupReport) -> Phrase {
    if report.is_unchecked() { Phrase::muted("○ not checked") } else { state(report.state) }
}

pub fn hop_mark(status: HopStatus) -> (TextRole, char) {
    state_mark(match status {
        HopStatus::Broken => GroupState::Blocked,
        HopStatus::Degraded => GroupState::Degraded,
        HopStatus::Unknown => GroupState::Unknown,
        HopStatus::Ok => GroupState::Ready,
    })
}

pub fn hop_status(status: HopStatus) -> Phrase {
    let (role, glyph) = hop_mark(status);
    Phrase::new(role, format_args!("{glyph} {status}"))
}

pub fn severity_mark(severity: Severity) -> (TextRole, char) {
    match severity {
        Severity::Error => (TextRole::Error, '✗'),
        Severity::Warning => (TextRole::Warning, '▲'),
        Severity::Info => (TextRole::Muted, '○'),
    }
}

pub fn severity(severity: Severity) -> Phrase {
    let (role, glyph) = severity_mark(severity);
    Phrase::new(role, format_args!("{glyph} {severity}"))
}

pub fn effect(effect: Impact) -> &'static str {
    match effect {
        Impact::BlocksGroup => "blocks the whole group",
        Impact::BlocksIngress => "blocks this Ingress",
        Impact::BlocksDeletion => "blocks deletion",
        Impact::SilentMisroute => "misroutes silently",
        Impact::Tolerated => "tolerated",
        Impact::Risk => "a risk",
    }
}

/// A group's next retry, relative to the current time.
enum RetryTiming {
    Ahead(SignedDuration),
    Due,
    Overdue,
    /// The retry time has passed, but the data is stale and would not show an attempt.
    Unseen,
}

impl RetryTiming {
    fn of(retry: &NextRetry, cx: &ViewContext) -> Self {
        let left = time_left(retry.at, cx.now);
        match cx.feed.source.state {
            _ if left.is_positive() => Self::Ahead(left),
            SourceState::Stale { .. } => Self::Unseen,
            _ if left < -GRACE => Self::Overdue,
            _ => Self::Due,
        }
    }
}

/// "~3m12s" for an estimate, "≤16m40s" for an upper bound, "#5 in 12s" for a deadline and its attempt.
pub fn countdown(retry: &NextRetry, cx: &ViewContext) -> Phrase {
    let attempt = || retry.failures.map(|failures| format!("#{} in ", failures.saturating_add(1))).unwrap_or_default();
    let pending = |text: &str| Phrase::new(TextRole::Pending, text);
    match (RetryTiming::of(retry, cx), retry.certainty) {
        (RetryTiming::Ahead(left), RetryCertainty::Exact) => {
            Phrase::muted(attempt()).and(TextRole::Pending, span(left))
        }
        (RetryTiming::Due, RetryCertainty::Exact) => pending("now"),
        (RetryTiming::Ahead(left), RetryCertainty::Estimated) => pending(&format!("~{}", span(left))),
        (RetryTiming::Ahead(left), RetryCertainty::UpperBound) => pending(&format!("≤{}", span(left))),
        (RetryTiming::Due, _) => pending("~now"),
        (RetryTiming::Overdue, _) => Phrase::new(TextRole::Warning, "overdue"),
        (RetryTiming::Unseen, _) => Phrase::new(TextRole::Unknown, "unknown"),
    }
}

/// The retry's countdown, and how certain it is.
pub fn retry(retry: &NextRetry, owner: Owner, cx: &ViewContext) -> Phrase {
    let at = clock(retry.at);
    let after = retry.after_failures();
    let basis = match (RetryTiming::of(retry, cx), retry.certainty) {
        (RetryTiming::Unseen, _) => format!("expected by {at}, but the data is stale"),
        (RetryTiming::Overdue, RetryCertainty::Exact) => format!("due at {at}, and the engine has yet to report on it"),
        (_, RetryCertainty::Exact) => format!("at {at}{after}, or as soon as the cause changes"),
        (RetryTiming::Overdue, _) => format!("expected by {at}, but no Event has shown an attempt"),
        (_, RetryCertainty::Estimated) => format!("estimated for {at}{after}"),
        (_, RetryCertainty::UpperBound) if owner == Owner::Kiac => format!("by {at}, at KIAC's next poll"),
        (_, RetryCertainty::UpperBound) => format!("by {at} at the latest; the Events cannot tell when"),
    };
    countdown(retry, cx).and(TextRole::Muted, format_args!(" · {basis}"))
}

pub fn clock(at: Timestamp) -> String {
    at.strftime("%H:%M:%S UTC").to_string()
}

pub fn date(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

pub fn age(since: Option<Timestamp>, now: Timestamp) -> Phrase {
    since.map(|since| Phrase::muted(span(now.duration_since(since)))).unwrap_or_default()
}

/// Shortens the names of KIAC's stacks, and so of its groups, for a table cell. Only their ends differ.
pub fn with_short_names(text: &str) -> Cow<'_, str> {
    static STACK: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = "kube-ingress-aws-controller-[[:alnum:]-]+(?:-[0-9a-f]{4}){3}-[0-9a-f]{4}([0-9a-f]{8})";
        Regex::new(pattern).expect("the pattern is valid")
    });
    STACK.replace_all(text, "kube-ingress…$1")
}

/// Shortens the name that the AWS CLI gives a context, which is the cluster's ARN.
pub fn short_context(name: &str) -> String {
    match name.splitn(6, ':').collect::<Vec<_>>()[..] {
        ["arn", _, "eks", region, _, cluster] => format!("{} ({region})", cluster.trim_start_matches("cluster/")),
        _ => name.into(),
    }
}
