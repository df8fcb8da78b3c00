//! Every write of this console's engine with its result, newest first.

use std::sync::Arc;

use crate::model::JournalEntry;
use crate::ui::document::Document;
use crate::ui::keys::Sort;
use crate::ui::phrase::Phrase;
use crate::ui::port::{Mode, Standing};
use crate::ui::table::{Column, Listing, Table};
use crate::ui::theme::Role;
use crate::ui::view::{Context, View};
use crate::ui::words;

pub fn journal() -> Box<dyn View> {
    Table::boxed(Journal)
}

#[derive(Clone)]
struct Journal;

type Row = Arc<JournalEntry>;

fn result(entry: &JournalEntry) -> Phrase {
    match entry.result {
        Ok(()) => Phrase::new(Role::Ok, "✓ done"),
        Err(_) => Phrase::new(Role::Error, "✗ failed"),
    }
}

fn error(entry: &JournalEntry) -> &str {
    entry.result.as_ref().err().map_or("", String::as_str)
}

impl Listing for Journal {
    type Row = Row;
    type Id = Row;

    const NAME: &'static str = "journal";
    const FOLLOWS_NEWEST: bool = true;

    fn columns(&self) -> Vec<Column<Row>> {
        type C = Column<Row>;
        vec![
            C::new("UTC", |entry, _| Phrase::muted(entry.at.strftime("%H:%M:%S")))
                .sorts(Sort::Age, |a, b| b.at.cmp(&a.at)),
            C::new("RESULT", |entry, _| result(entry))
                .sorts(Sort::Status, |a, b| a.result.is_ok().cmp(&b.result.is_ok())),
            C::new("GROUP", |entry, _| Phrase::new(Role::Strong, &entry.group))
                .sorts(Sort::Name, |a, b| a.group.cmp(&b.group))
                .shrinks(),
            C::new("WRITE", |entry, _| {
                Phrase::joined([Phrase::plain(&entry.what), Phrase::new(Role::Error, error(entry))], ": ")
            })
            .takes_the_rest(36),
        ]
    }

    fn rows(&self, cx: &Context) -> Vec<Row> {
        cx.feed.journal.entries().rev().cloned().collect()
    }

    fn when_empty(&self, cx: &Context) -> String {
        match (&cx.feed.source.engine, cx.feed.source.mode) {
            (Standing::Standby { holder, .. }, _) => format!("{holder} does the writing, and has them in its log."),
            (_, Mode::Observe) => "Observe mode writes nothing. p shows what act mode would do.".into(),
            (_, Mode::Act) => "This console has written nothing yet.".into(),
        }
    }

    fn id(entry: &Row) -> Row {
        Arc::clone(entry)
    }

    fn searchable(entry: &Row) -> String {
        format!("{}\n{}\n{}\n{}", result(entry), entry.group, entry.what, error(entry))
    }

    fn title(entry: &Row) -> Phrase {
        Phrase::joined(
            [Phrase::new(Role::Strong, &entry.group), result(entry), Phrase::muted(words::date(entry.at))],
            " · ",
        )
    }

    fn detail(entry: &Row, _: &Context) -> Document {
        let mut document = Document::default();
        document.field("Write", Phrase::plain(&entry.what));
        document.field("Error", Phrase::new(Role::Error, error(entry)));
        document
    }

    fn copy(entry: &Row) -> (&'static str, String) {
        let outcome = entry.result.as_ref().err().map_or("done", String::as_str);
        ("the entry", format!("{} {} {}: {outcome}", entry.at, entry.group, entry.what))
    }

    fn is_fault(entry: &Row) -> bool {
        entry.result.is_err()
    }
}
