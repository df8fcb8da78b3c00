//! albscope's own log, newest first.

use std::sync::Arc;

use tracing::Level;

use crate::runtime::LogLine;
use crate::ui::{Column, Document, Phrase, Sort, TableSource, TextRole, ViewContext, words};

#[derive(Clone, Default)]
pub struct LogView;

/// A line and its serial number.
type Row = (u64, Arc<LogLine>);

fn level(line: &LogLine) -> Phrase {
    let role = match line.level {
        Level::ERROR => TextRole::Error,
        Level::WARN => TextRole::Warning,
        Level::INFO => TextRole::Ok,
        _ => TextRole::Muted,
    };
    Phrase::new(role, line.level)
}

impl TableSource for LogView {
    type Row = Row;
    type Id = u64;

    const NAME: &'static str = "log";
    const FOLLOWS_NEWEST: bool = true;

    fn columns(&self) -> Vec<Column<Row>> {
        type C = Column<Row>;
        vec![
            C::new("UTC", |(_, line), _| Phrase::muted(line.at.strftime("%H:%M:%S")))
                .sorts(Sort::Age, |a, b| b.0.cmp(&a.0)),
            C::new("LEVEL", |(_, line), _| level(line)).sorts(Sort::Status, |a, b| a.1.level.cmp(&b.1.level)),
            C::new("MESSAGE", |(_, line), _| Phrase::plain(&line.text)).takes_the_rest(20),
        ]
    }

    fn rows(&self, cx: &ViewContext) -> Vec<Row> {
        cx.log.lines()
    }

    fn when_empty(&self, _: &ViewContext) -> String {
        "Nothing has been logged.".into()
    }

    fn id((serial, _): &Row) -> u64 {
        *serial
    }

    fn searchable((_, line): &Row) -> String {
        format!("{}\n{}", line.level, line.text)
    }

    fn title((_, line): &Row) -> Phrase {
        Phrase::dotted([level(line), Phrase::muted(words::date(line.at))])
    }

    fn detail((_, line): &Row, _: &ViewContext) -> Document {
        Phrase::plain(&line.text).into()
    }

    fn copy((_, line): &Row, _: &ViewContext) -> (&'static str, String) {
        ("the line", format!("{} {} {}", line.at, line.level, line.text))
    }

    fn revision(cx: &ViewContext) -> u64 {
        cx.log.written()
    }

    fn is_fault((_, line): &Row) -> bool {
        line.level <= Level::WARN
    }
}
