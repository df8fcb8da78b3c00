//! The kubeconfig's contexts, with the state of those that are watched.

use crate::session::{ContextStatus, UserRequest, WriteMode};
use crate::ui::{Column, Document, Phrase, TableSource, TextRole, ViewContext, ViewEffect, words};

#[derive(Clone, Default)]
pub struct ContextsView;

pub struct Row {
    name: String,
    is_current: bool,
    /// `None` if the context is neither on screen nor watched.
    status: Option<ContextStatus>,
}

impl Row {
    fn groups(&self) -> Phrase {
        match &self.status {
            None => Phrase::muted("not watched"),
            Some(ContextStatus::Loading) => Phrase::new(TextRole::Pending, "◔ loading"),
            Some(ContextStatus::Failed(why)) => Phrase::new(TextRole::Unknown, format_args!("? unknown: {why}")),
            Some(ContextStatus::Read { counts, .. }) if counts.is_empty() => Phrase::muted("no groups"),
            Some(ContextStatus::Read { counts, .. }) => words::state_counts(counts),
        }
    }

    fn marks(&self) -> Phrase {
        let acts = matches!(self.status, Some(ContextStatus::Read { mode: WriteMode::Act, .. }));
        let current = self.is_current.then(|| Phrase::new(TextRole::Ok, "● current"));
        Phrase::dotted(current.into_iter().chain(acts.then(|| Phrase::new(TextRole::Warning, "ACT"))))
    }
}

impl TableSource for ContextsView {
    type Row = Row;
    type Id = String;

    const NAME: &'static str = "contexts";

    fn columns(&self) -> Vec<Column<Row>> {
        type C = Column<Row>;
        vec![
            C::new("NAME", |row, _| Phrase::strong(words::short_context(&row.name))).shrinks(),
            C::new("", |row, _| row.marks()),
            C::new("GROUPS", |row, _| row.groups()).takes_the_rest(30),
        ]
    }

    fn rows(&self, cx: &ViewContext) -> Vec<Row> {
        let source = &cx.feed.source;
        let row = |name: &String| Row {
            name: name.clone(),
            is_current: source.context.as_ref() == Some(name),
            status: source.statuses.get(name).cloned(),
        };
        source.contexts.iter().map(row).collect()
    }

    fn when_empty(&self, cx: &ViewContext) -> String {
        format!("There are no contexts to switch to from {}.", cx.feed.source.name)
    }

    fn id(row: &Row) -> String {
        row.name.clone()
    }

    fn searchable(row: &Row) -> String {
        format!("{}\n{}", row.name, row.groups())
    }

    fn title(row: &Row) -> Phrase {
        Phrase::strong(words::short_context(&row.name))
    }

    fn detail(row: &Row, _: &ViewContext) -> Document {
        let mut document = Document::default();
        document.field("Name", Phrase::plain(&row.name));
        document.field("Groups", row.groups());
        document.blank();
        document.line(Phrase::muted("Enter switches albscope to this context. Your kubeconfig is not changed."));
        if row.status.is_none() {
            document.line(Phrase::muted("To see its groups here, give it watch = true in the settings file."));
        }
        document
    }

    fn copy(row: &Row, _: &ViewContext) -> (&'static str, String) {
        ("the name", row.name.clone())
    }

    fn opens_on(&self, row: &Row) -> bool {
        row.is_current
    }

    fn open(row: &Row) -> Option<ViewEffect> {
        Some(ViewEffect::Ask(UserRequest::SwitchContext(row.name.clone())))
    }
}
