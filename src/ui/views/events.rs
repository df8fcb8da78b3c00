//! The Events of a group's members, newest first.

use std::sync::Arc;

use super::group;
use crate::diagnose::GroupReport;
use crate::model::objects::{Event, EventType};
use crate::model::{GroupId, Member, ObjectKey};
use crate::ui::{Column, Document, Phrase, Sort, TableSource, TextRole, ViewContext, words};

#[derive(Clone)]
pub struct EventsView {
    pub group: GroupId,
}

pub struct Row {
    report: Arc<GroupReport>,
    event: Arc<Event>,
    about: ObjectKey,
}

impl Row {
    fn reason(&self) -> Phrase {
        match self.event.r#type {
            EventType::Warning => Phrase::new(TextRole::Warning, format_args!("▲ {}", self.event.reason)),
            EventType::Normal => Phrase::new(TextRole::Ok, format_args!("✓ {}", self.event.reason)),
        }
    }
}

impl TableSource for EventsView {
    type Row = Row;
    type Id = ObjectKey;

    const NAME: &'static str = "events";

    fn columns(&self) -> Vec<Column<Row>> {
        type C = Column<Row>;
        vec![
            C::new("SEEN", |row, cx| words::age(row.event.last_seen(), cx.now))
                .sorts(Sort::Age, |a, b| b.event.last_seen().cmp(&a.event.last_seen()))
                .right_aligned(),
            C::new("REASON", |row, _| row.reason())
                .sorts(Sort::Status, |a, b| Self::is_fault(b).cmp(&Self::is_fault(a)))
                .shrinks(),
            C::new(if self.group.is_gateway() { "GATEWAY" } else { "INGRESS" }, |row, _| Phrase::strong(&row.about))
                .sorts(Sort::Name, |a, b| a.about.cmp(&b.about))
                .shrinks(),
            C::new("COUNT", |row, _| Phrase::plain(row.event.count.unwrap_or(1))).right_aligned().needs(96),
            C::new("MESSAGE", |row, _| Phrase::plain(&row.event.message)).takes_the_rest(20),
        ]
    }

    fn rows(&self, cx: &ViewContext) -> Vec<Row> {
        let Some(report) = cx.group(&self.group) else { return Vec::new() };
        let row = |event: &Arc<Event>| {
            let about = ObjectKey::new(&event.involved_object.namespace, &event.involved_object.name);
            Row { report: report.clone(), event: event.clone(), about }
        };
        report.events.iter().map(row).collect()
    }

    fn when_empty(&self, cx: &ViewContext) -> String {
        match cx.feed.snapshot.unchecked.iter().find(|gap| gap.what == "events") {
            _ if cx.group(&self.group).is_none() => group::GONE.into(),
            Some(gap) => format!("Events are unchecked. {}", gap.detail),
            None => "No Events. By default, Kubernetes drops them after an hour.".into(),
        }
    }

    fn id(row: &Row) -> ObjectKey {
        row.event.metadata.key.clone()
    }

    fn searchable(row: &Row) -> String {
        let Event { r#type, reason, message, .. } = &*row.event;
        format!("{}\n{type}\n{reason}\n{message}", row.about)
    }

    fn title(row: &Row) -> Phrase {
        Phrase::dotted([Phrase::strong(&row.about), row.reason()])
    }

    fn detail(row: &Row, _: &ViewContext) -> Document {
        let event = &row.event;
        let date = |at: Option<_>| Phrase::plain(at.map(words::date).unwrap_or_default());
        let mut document = Document::default();
        document.field("Message", Phrase::plain(&event.message));
        let is_same = |own: &Event| own.reason == event.reason && own.message == event.message;
        if let Some(finding) = row.report.findings.iter().find(|it| it.event.as_deref().is_some_and(is_same)) {
            let culprit = finding.culprit.iter().map(|key| Phrase::new(TextRole::Error, key));
            document.field("Cause", Phrase::dotted(culprit.chain([Phrase::new(TextRole::Accent, finding.code)])));
        }
        document.field("Last", date(event.last_seen()));
        document.field("First", date(event.first_timestamp));
        document.field("Count", Phrase::plain(event.count.unwrap_or(1)));
        document.field("Type", Phrase::plain(event.r#type));
        document.field("Source", Phrase::plain(&event.source.component));
        document
    }

    fn copy(row: &Row, _: &ViewContext) -> (&'static str, String) {
        ("the message", row.event.message.clone())
    }

    fn is_fault(row: &Row) -> bool {
        row.event.r#type == EventType::Warning
    }

    fn member(row: &Row) -> Option<(&GroupReport, &Member)> {
        Some((&row.report, row.report.group.member(&row.event.subject()?.member_key())?))
    }
}
