//! CloudFormation stacks, and the timeline of each stack's latest operation.

use std::sync::Arc;

use super::gauges;
use crate::diagnose::{AlbCondition, StackReport};
use crate::model::aws::StackEvent;
use crate::text::span;
use crate::ui::{Column, Document, Phrase, Selection, Sort, TableSource, TextRole, ViewContext, words};

#[derive(Clone, Default)]
pub struct StacksView;

impl TableSource for StacksView {
    type Row = Arc<StackReport>;
    type Id = String;

    const NAME: &'static str = "stacks";

    fn columns(&self) -> Vec<Column<Self::Row>> {
        type C = Column<Arc<StackReport>>;
        vec![
            C::new("STATE", |row, _| brief_status(row)).sorts(Sort::Status, |a, b| a.condition().cmp(&b.condition())),
            C::new("STACK", |row, _| Phrase::strong(words::with_short_names(&row.stack.name)))
                .sorts(Sort::Name, |a, b| a.stack.name.cmp(&b.stack.name))
                .shrinks(),
            C::new("OWNER", |row, _| Phrase::muted(row.owner)).needs(96),
            C::new("CAUSE", |row, _| Phrase::plain(row.cause())).takes_the_rest(20),
            C::new("CHANGED", |row, cx| words::age(Some(row.stack.changed), cx.now))
                .sorts(Sort::Age, |a, b| b.stack.changed.cmp(&a.stack.changed))
                .right_aligned(),
        ]
    }

    fn rows(&self, cx: &ViewContext) -> Vec<Self::Row> {
        cx.feed.snapshot.aws.stacks.clone()
    }

    fn when_empty(&self, cx: &ViewContext) -> String {
        super::empty_message("stacks tagged for this cluster", cx)
    }

    fn id(row: &Self::Row) -> String {
        row.stack.id.clone()
    }

    fn searchable(row: &Self::Row) -> String {
        let reason = row.reason().unwrap_or_default();
        format!("{}\n{}\n{}\n{}\n{reason}", row.stack.name, row.stack.status, brief_status(row), row.owner)
    }

    fn title(row: &Self::Row) -> Phrase {
        Phrase::strong(&row.stack.name)
    }

    fn detail(row: &Self::Row, cx: &ViewContext) -> Document {
        timeline(row, cx)
    }

    fn copy(row: &Self::Row, _: &ViewContext) -> (&'static str, String) {
        ("the stack's name", row.stack.name.clone())
    }

    fn is_fault(row: &Self::Row) -> bool {
        row.condition() != AlbCondition::Active
    }

    fn selection(row: &Self::Row) -> Option<Selection> {
        row.group.as_ref().map(Selection::group)
    }
}

pub fn status(report: &StackReport) -> Phrase {
    gauges::marked(report.condition(), &report.stack.status)
}

pub fn brief_status(report: &StackReport) -> Phrase {
    match report.condition() {
        AlbCondition::Active => gauges::marked(AlbCondition::Active, "complete"),
        AlbCondition::StackFailed => gauges::marked(AlbCondition::StackFailed, "failed"),
        condition => gauges::condition(condition),
    }
}

/// A stack's status, its cause and what happens next, then the timeline, oldest first.
pub fn timeline(report: &StackReport, cx: &ViewContext) -> Document {
    let mut document = Document::default();
    let began = format!(" · began {} ago", span(cx.now.duration_since(report.stack.changed)));
    document.field("Status", status(report).and(TextRole::Muted, began));
    document.field("Cause", Phrase::strong(report.cause()));
    document.field("Next", Phrase::plain(report.outlook.as_deref().unwrap_or_default()));
    let retry = report.group.as_ref().and_then(|id| cx.group(id)?.retry);
    document.field("Retry", retry.map(|retry| words::retry(&retry, report.owner, cx)).unwrap_or_default());
    document.blank();
    match &report.events {
        None => document.field("Timeline", gauges::unknown().and(TextRole::Muted, " · its events have not been read")),
        Some(events) => events.iter().rev().for_each(|event| step(&mut document, event, report)),
    }
    document.blank();
    document.field("Began", Phrase::plain(words::date(report.stack.changed)));
    document.field("Owner", Phrase::plain(report.owner));
    document
}

fn step(document: &mut Document, event: &StackEvent, report: &StackReport) {
    let is_cause = report.root_cause.as_ref() == Some(event);
    let status = &event.status;
    let (role, glyph) = match () {
        () if status.has_failed() => (TextRole::Error, '✗'),
        () if status.is_rollback() => (TextRole::Warning, '▲'),
        () if status.is_busy() => (TextRole::Pending, '◔'),
        () => (TextRole::Ok, '✓'),
    };
    let subject = report.subject(event);
    let line = Phrase::new(role, format_args!("{glyph} {status}")).and(TextRole::Text, format_args!(" {subject} "));
    let time = Phrase::muted(event.at.strftime("%H:%M:%S "));
    document.hanging(time, if is_cause { line.and(TextRole::Highlight, "← root cause") } else { line });
    // The root cause's reason is shown at the top, and the stack's own reason only names that resource again.
    let repeats = |reason: &str| report.root_cause.as_ref().is_some_and(|cause| reason.contains(&cause.logical_id));
    if let Some(reason) = event.reason.as_ref().filter(|it| !is_cause && !event.opens_operation() && !repeats(it)) {
        document.hanging(Document::label("").and(TextRole::Text, "  "), Phrase::muted(reason));
    }
}
