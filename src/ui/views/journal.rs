//! Every write and action of this console with its result, newest first.

use std::sync::Arc;

use itertools::{Either, Itertools};
use jiff::Timestamp;

use crate::actions::{ActionId, RunningAction};
use crate::model::JournalEntry;
use crate::session::{EngineState, WriteMode};
use crate::ui::operate::{self, status};
use crate::ui::{Column, Document, Phrase, Sort, TableSource, TextRole, ViewContext, words};

#[derive(Clone, Default)]
pub struct JournalView;

#[derive(Clone)]
pub enum Row {
    Write(Arc<JournalEntry>),
    /// An operator's action, with its result.
    Action(Box<RunningAction>),
}

impl Row {
    fn at(&self) -> Timestamp {
        match self {
            Self::Write(entry) => entry.at,
            Self::Action(action) => action.since,
        }
    }

    fn group(&self) -> &str {
        if let Self::Write(entry) = self { &entry.group.name } else { "" }
    }

    fn what(&self) -> &str {
        match self {
            Self::Write(entry) => &entry.what,
            Self::Action(action) => &action.title,
        }
    }

    /// The colour, the label and the message of the row's result.
    fn outcome(&self) -> (TextRole, &'static str, &str) {
        match self {
            Self::Write(entry) => match &entry.result {
                Ok(()) => (TextRole::Ok, "✓ done", ""),
                Err(why) => (TextRole::Error, "✗ failed", why),
            },
            Self::Action(action) => status::describe(&action.status),
        }
    }

    fn result(&self) -> Phrase {
        let (role, word, _) = self.outcome();
        Phrase::new(role, word)
    }

    fn remark(&self) -> Phrase {
        let (role, _, text) = self.outcome();
        Phrase::new(role, text)
    }
}

impl TableSource for JournalView {
    type Row = Row;
    type Id = Either<Arc<JournalEntry>, ActionId>;

    const NAME: &'static str = "journal";
    const FOLLOWS_NEWEST: bool = true;

    fn columns(&self) -> Vec<Column<Row>> {
        type C = Column<Row>;
        vec![
            C::new("UTC", |row, _| Phrase::muted(row.at().strftime("%H:%M:%S")))
                .sorts(Sort::Age, |a, b| b.at().cmp(&a.at())),
            C::new("RESULT", |row, _| row.result())
                .sorts(Sort::Status, |a, b| Self::is_fault(b).cmp(&Self::is_fault(a))),
            C::new("GROUP", |row, _| Phrase::strong(words::with_short_names(row.group())))
                .sorts(Sort::Name, |a, b| a.group().cmp(b.group()))
                .shrinks(),
            C::new("WRITE", |row, _| Phrase::joined([Phrase::plain(row.what()), row.remark()], ": "))
                .takes_the_rest(36),
        ]
    }

    fn rows(&self, cx: &ViewContext) -> Vec<Row> {
        let actions = cx.feed.actions.started.iter().rev().map(|action| Row::Action(action.clone().into()));
        actions.chain(cx.feed.journal.entries().rev().cloned().map(Row::Write)).collect()
    }

    fn when_empty(&self, cx: &ViewContext) -> String {
        match (&cx.feed.source.engine, cx.feed.source.mode) {
            (EngineState::Standby { holder, .. }, _) => format!("{holder} does the writing, and has them in its log."),
            (_, WriteMode::Observe) => "Observe mode writes nothing. p shows what act mode would do.".into(),
            (_, WriteMode::Act) => "This console has written nothing yet.".into(),
        }
    }

    fn id(row: &Row) -> Self::Id {
        match row {
            Row::Write(entry) => Either::Left(Arc::clone(entry)),
            Row::Action(action) => Either::Right(action.id),
        }
    }

    fn searchable(row: &Row) -> String {
        format!("{}\n{}\n{}\n{}", row.result(), row.group(), row.what(), row.remark())
    }

    fn title(row: &Row) -> Phrase {
        Phrase::dotted([Phrase::strong(row.group()), row.result(), Phrase::muted(words::date(row.at()))])
    }

    fn detail(row: &Row, _: &ViewContext) -> Document {
        let mut document = Document::default();
        let (what, remark) = if let Row::Write(_) = row { ("Write", "Error") } else { ("Action", "Outcome") };
        document.field(what, Phrase::plain(row.what()));
        document.field(remark, row.remark());
        if let Row::Action(action) = row {
            operate::patches(&mut document, &action.at_source);
        }
        document
    }

    fn copy(row: &Row, _: &ViewContext) -> (&'static str, String) {
        let (.., remark) = row.outcome();
        let outcome = if remark.is_empty() { "done" } else { remark };
        match row {
            Row::Action(it) if !it.at_source.is_empty() => ("the patch", it.at_source.iter().join("\n---\n")),
            _ => ("the entry", format!("{} {} {}: {outcome}", row.at(), row.group(), row.what())),
        }
    }

    fn is_fault(row: &Row) -> bool {
        matches!(row.outcome(), (TextRole::Error | TextRole::Unknown, ..))
    }
}
