//! A group's edits, its controller's attempts, its changes of state and the operators' actions, newest first.

use std::sync::Arc;

use itertools::Itertools;

use super::group;
use crate::model::{GroupId, TimelineEntry, TimelineKind};
use crate::ui::{Column, Document, Phrase, Sort, TableSource, TextRole, ViewContext, words};

#[derive(Clone)]
pub struct TimelineView {
    pub group: GroupId,
}

type Row = Arc<TimelineEntry>;

fn kind(entry: &TimelineEntry) -> Phrase {
    let (role, glyph) = match entry.kind {
        _ if entry.is_failure => (TextRole::Error, '✗'),
        TimelineKind::Edit | TimelineKind::Action => (TextRole::Accent, '›'),
        TimelineKind::Attempt | TimelineKind::Stack | TimelineKind::State => (TextRole::Muted, '·'),
    };
    Phrase::new(role, format_args!("{glyph} {}", entry.kind))
}

fn what(entry: &TimelineEntry) -> String {
    std::iter::once(entry.text.clone()).chain(entry.changes.iter().map(ToString::to_string)).join(" · ")
}

impl TableSource for TimelineView {
    type Row = Row;
    type Id = Row;

    const NAME: &'static str = "timeline";
    const FOLLOWS_NEWEST: bool = true;

    fn columns(&self) -> Vec<Column<Row>> {
        type C = Column<Row>;
        vec![
            C::new("AGO", |row, cx| words::age(Some(row.at), cx.now))
                .sorts(Sort::Age, |a, b| b.at.as_second().cmp(&a.at.as_second()))
                .right_aligned(),
            C::new("UTC", |row, _| Phrase::muted(row.at.strftime("%m-%d %H:%M:%S"))).needs(116),
            C::new("KIND", |row, _| kind(row)),
            C::new("BY", |row, _| Phrase::strong(&row.by)).shrinks(),
            C::new("WHAT", |row, _| Phrase::plain(what(row))).takes_the_rest(36),
        ]
    }

    fn rows(&self, cx: &ViewContext) -> Vec<Row> {
        cx.group(&self.group).map(|report| cx.feed.timeline(report)).unwrap_or_default()
    }

    fn when_empty(&self, cx: &ViewContext) -> String {
        cx.group(&self.group).map_or(group::GONE, |_| "Nothing is on record, and nothing has happened since.").into()
    }

    fn id(row: &Row) -> Row {
        Arc::clone(row)
    }

    fn searchable(row: &Row) -> String {
        format!("{}\n{}\n{}", row.kind, row.by, what(row))
    }

    fn title(row: &Row) -> Phrase {
        Phrase::dotted([kind(row), Phrase::muted(words::date(row.at))])
    }

    fn detail(row: &Row, _: &ViewContext) -> Document {
        let mut document = Document::default();
        document.field("What", Phrase::plain(&row.text));
        document.field("By", Phrase::plain(&row.by));
        document.list("Fields", row.changes.iter().map(|change| Phrase::new(TextRole::Accent, change)));
        if row.kind == TimelineKind::Edit && row.changes.is_empty() && row.text.starts_with("changed") {
            document.field("Fields", Phrase::muted("unknown: this was before the console began to watch"));
        }
        document
    }

    fn copy(row: &Row, _: &ViewContext) -> (&'static str, String) {
        ("the entry", format!("{} {} {}", words::date(row.at), row.by, what(row)))
    }

    fn is_fault(row: &Row) -> bool {
        row.is_failure
    }
}
