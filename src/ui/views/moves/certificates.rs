//! The picker for the certificate to move and its source ALB, when the selection matches several.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;

use crate::text::some_of;
use crate::ui::operate::CertificateSet;
use crate::ui::views::evidence;
use crate::ui::{Column, Document, Mark, Phrase, Table, TableSource, TextRole, View, ViewContext, ViewEffect};

pub fn certificate_picker(all: Vec<CertificateSet>) -> Box<dyn View> {
    Table::boxed(CertificatePicker(all.into()))
}

#[derive(Clone)]
struct CertificatePicker(Arc<[CertificateSet]>);

struct Row {
    set: CertificateSet,
    /// The names of the set's certificates, sorted.
    names: Vec<String>,
}

impl Row {
    fn heading(&self) -> Phrase {
        let more = Some(self.set.companions.len()).filter(|more| *more > 0).map(|more| format!(" +{more}"));
        Phrase::strong(self.names.iter().take(1).join("")).and(TextRole::Muted, more.unwrap_or_default())
    }
}

impl TableSource for CertificatePicker {
    type Row = Row;
    type Id = CertificateSet;

    const NAME: &'static str = "what to move";
    const IS_PICKER: bool = true;

    fn columns(&self) -> Vec<Column<Row>> {
        type C = Column<Row>;
        vec![
            C::new("CERTIFICATE", |row, _| row.heading()).shrinks(),
            C::new("NEEDED BY", |row, _| Phrase::plain(some_of(&row.set.needed_by))).shrinks(),
            C::new("FROM", |row, _| Phrase::muted(&row.set.source)).shrinks(),
        ]
    }

    fn rows(&self, cx: &ViewContext) -> Vec<Row> {
        let row = |set: &CertificateSet| {
            let all = set.companions.iter().chain([&set.certificate]);
            Row { names: all.map(|arn| super::certificate_name(arn, cx)).sorted().collect(), set: set.clone() }
        };
        self.0.iter().map(row).collect()
    }

    fn when_empty(&self, _: &ViewContext) -> String {
        "There is no certificate to move.".into()
    }

    fn id(row: &Row) -> CertificateSet {
        row.set.clone()
    }

    fn searchable(Row { set, names }: &Row) -> String {
        let words = names.iter().chain(&set.companions).chain([&set.certificate, &set.source]).map(String::as_str);
        words.chain(set.needed_by.iter().map(|key| key.as_str())).join("\n")
    }

    fn title(row: &Row) -> Phrase {
        row.heading()
    }

    fn detail(Row { set, names }: &Row, _: &ViewContext) -> Document {
        let mut document = Document::default();
        document.field("Moves", evidence::names(&set.needed_by));
        document.field("", Phrase::muted("with all its certificates, and any Ingress that shares a host"));
        document.field("Domains", Phrase::plain(names.join(", ")));
        document.field("From", Phrase::plain(&set.source));
        document.field("ARN", Phrase::muted(&set.certificate));
        document
    }

    fn copy(row: &Row, _: &ViewContext) -> (&'static str, String) {
        ("the certificate's ARN", row.set.certificate.clone())
    }

    fn open(row: &Row) -> Option<ViewEffect> {
        CertificateSet::ask_destinations([&row.set])
    }

    fn heading(&self, _: &ViewContext) -> Option<Phrase> {
        let advised =
            if self.0.iter().any(|set| set.is_advised) { "It opened with the advised ones marked. " } else { "" };
        Some(Phrase::muted(format_args!("{advised}Space marks several, and Enter moves the marked ones together.")))
    }

    fn mark(row: &Row) -> Option<Mark> {
        Some(Mark::Certificate(row.set.certificate.clone()))
    }

    fn marked_at_first(&self) -> BTreeSet<Mark> {
        self.0.iter().filter(|set| set.is_advised).map(|set| Mark::Certificate(set.certificate.clone())).collect()
    }

    fn open_marked(&self, marked: &BTreeSet<Mark>) -> Option<ViewEffect> {
        CertificateSet::ask_destinations(
            self.0.iter().filter(|set| marked.contains(&Mark::Certificate(set.certificate.clone()))),
        )
    }
}
