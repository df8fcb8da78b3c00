//! Which certificate to move, and from which ALB, where the selection leaves that open.

use std::sync::Arc;

use itertools::Itertools;

use crate::text::some_of;
use crate::ui::document::Document;
use crate::ui::operate::Cargo;
use crate::ui::phrase::Phrase;
use crate::ui::table::{Column, Listing, Table};
use crate::ui::theme::Role;
use crate::ui::view::{Context, Outcome, View};
use crate::ui::views::evidence;

pub fn cargoes(all: Vec<Cargo>) -> Box<dyn View> {
    Table::boxed(Cargoes(all.into()))
}

#[derive(Clone)]
struct Cargoes(Arc<[Cargo]>);

struct Row {
    cargo: Cargo,
    name: String,
}

impl Listing for Cargoes {
    type Row = Row;
    type Id = Cargo;

    const NAME: &'static str = "certificates to move";
    const IS_PICKER: bool = true;

    fn columns(&self) -> Vec<Column<Row>> {
        type C = Column<Row>;
        vec![
            C::new("CERTIFICATE", |row, _| Phrase::new(Role::Strong, &row.name)).shrinks(),
            C::new("NEEDED BY", |row, _| Phrase::plain(some_of(&row.cargo.needed_by))).shrinks(),
            C::new("FROM", |row, _| Phrase::muted(&row.cargo.source)).shrinks(),
        ]
    }

    fn rows(&self, cx: &Context) -> Vec<Row> {
        let row = |cargo: &Cargo| Row { name: super::certificate_name(&cargo.certificate, cx), cargo: cargo.clone() };
        self.0.iter().map(row).collect()
    }

    fn when_empty(&self, _: &Context) -> String {
        "There is no certificate to move.".into()
    }

    fn id(row: &Row) -> Cargo {
        row.cargo.clone()
    }

    fn searchable(Row { cargo, name }: &Row) -> String {
        format!("{name}\n{}\n{}\n{}", cargo.certificate, cargo.source, cargo.needed_by.iter().format("\n"))
    }

    fn title(row: &Row) -> Phrase {
        Phrase::new(Role::Strong, &row.name)
    }

    fn detail(Row { cargo, .. }: &Row, _: &Context) -> Document {
        let mut document = Document::default();
        document.field("Moves", evidence::names(&cargo.needed_by));
        document.field("", Phrase::muted("with their other certificates, and any Ingress that shares a host"));
        document.field("From", Phrase::plain(&cargo.source));
        document.field("ARN", Phrase::muted(&cargo.certificate));
        document
    }

    fn copy(row: &Row) -> (&'static str, String) {
        ("the certificate's ARN", row.cargo.certificate.clone())
    }

    fn open(row: &Row) -> Option<Outcome> {
        Some(row.cargo.ask_destinations())
    }
}
