//! The picker for a move's destination, with each destination's quota usage before and after.

use std::sync::Arc;

use itertools::Itertools;

use crate::actions::Intent;
use crate::actions::moves::{DEDICATED, MoveDestination, MoveRequest};
use crate::diagnose::QuotaGauge;
use crate::session::{ActionRequest, UserRequest};
use crate::text::span;
use crate::ui::views::aws::gauges;
use crate::ui::views::evidence;
use crate::ui::{
    ActionTarget, Column, Document, Mark, Phrase, Table, TableSource, TextRole, View, ViewContext, ViewEffect, operate,
};

const BAR: usize = 10;

pub fn destinations(request: MoveRequest, all: Vec<MoveDestination>, cx: &ViewContext) -> Box<dyn View> {
    let marked = request.more.iter().chain([&request.certificate]).cloned().map(Mark::Certificate).collect();
    let mut sets = ActionTarget { marked, ..ActionTarget::default() }.certificate_sets(cx);
    sets.retain(|set| request.from.as_ref().is_none_or(|from| set.source == *from));
    let moving = match sets.first() {
        Some(first) => evidence::names(sets.iter().flat_map(|set| &set.needed_by).unique())
            .and(TextRole::Muted, format_args!(" from {}", first.source)),
        None => Phrase::plain(super::certificate_name(&request.certificate, cx)),
    };
    Table::boxed(DestinationPicker { request, moving, all: all.into() })
}

#[derive(Clone)]
struct DestinationPicker {
    request: MoveRequest,
    /// The Ingresses that move, and their source.
    moving: Phrase,
    all: Arc<[MoveDestination]>,
}

struct Row {
    destination: MoveDestination,
    wanted: MoveRequest,
    moving: Phrase,
    command: String,
}

impl Row {
    fn is_open(&self) -> bool {
        self.destination.refusal.is_none()
    }

    fn name(&self) -> Phrase {
        let (glyph, role) = if self.is_open() {
            (Phrase::new(TextRole::Ok, "✓"), TextRole::Strong)
        } else {
            (Phrase::muted("✗"), TextRole::Muted)
        };
        glyph.and(TextRole::Text, ' ').and(role, &self.destination.label)
    }

    /// A quota's usage before and after the move, as in "3→5/25".
    fn gauge(&self, index: usize) -> Phrase {
        let Some(&(_, before, after)) = self.destination.gauges.get(index) else { return Phrase::default() };
        let after = gauges::figures(filled(before, after));
        Phrase::muted(format_args!("{}→", before.used)).then(if self.is_open() { after } else { Phrase::muted(after) })
    }

    fn reason(&self) -> Phrase {
        self.destination.refusal.as_ref().map(Phrase::muted).unwrap_or_default()
    }
}

fn filled(gauge: QuotaGauge, used: usize) -> QuotaGauge {
    QuotaGauge { used, wanted: None, ..gauge }
}

impl TableSource for DestinationPicker {
    type Row = Row;
    type Id = String;

    const NAME: &'static str = "destinations";
    const IS_PICKER: bool = true;

    fn columns(&self) -> Vec<Column<Row>> {
        type C = Column<Row>;
        let mut columns = vec![C::new("  TO", |row, _| row.name()).shrinks()];
        if self.all.iter().any(|it| !it.gauges.is_empty()) {
            columns.extend([
                C::new("CERTS", |row, _| row.gauge(0)).right_aligned(),
                C::new("RULES", |row, _| row.gauge(1)).right_aligned(),
                C::new("TARGET GROUPS", |row, _| row.gauge(2)).right_aligned().needs(116),
            ]);
        }
        if self.all.iter().any(|it| it.refusal.is_some()) {
            columns.push(C::new("WHY NOT", |row, _| row.reason()).takes_the_rest(24));
        }
        columns
    }

    fn rows(&self, cx: &ViewContext) -> Vec<Row> {
        let row = |destination: &MoveDestination| {
            let wanted = MoveRequest { to: destination.to.clone(), drain: cx.drain, ..self.request.clone() };
            let command = operate::command(&Intent::Move(wanted.clone()), &cx.feed.source);
            Row { destination: destination.clone(), wanted, moving: self.moving.clone(), command }
        };
        self.all.iter().map(row).collect()
    }

    fn when_empty(&self, _: &ViewContext) -> String {
        "There is nowhere to move it to.".into()
    }

    fn id(row: &Row) -> String {
        row.destination.to.clone()
    }

    fn searchable(row: &Row) -> String {
        format!("{}\n{}", row.destination.label, row.reason())
    }

    fn title(row: &Row) -> Phrase {
        Phrase::strong(&row.destination.label)
    }

    fn detail(Row { destination, wanted, moving, .. }: &Row, _: &ViewContext) -> Document {
        let mut document = Document::default();
        document.list("Refused", destination.refusal.iter().map(|why| Phrase::new(TextRole::Error, why)));
        document.field("Moves", moving.clone());
        let gauges = destination.gauges.iter().map(|&(what, before, after)| {
            let side = |used| {
                let gauge = filled(before, used);
                gauges::bar(gauge, BAR).and(TextRole::Text, ' ').then(gauges::figures(gauge).padded(8))
            };
            Phrase::plain(what).padded(15).then(side(before.used)).and(TextRole::Muted, "→  ").then(side(after))
        });
        document.list("Room", gauges);
        if wanted.to == DEDICATED && destination.gauges.is_empty() {
            let why = "KIAC places certificates anew at every poll, and would undo a move to any other ALB.";
            document.field("Why", Phrase::plain(why));
        } else {
            let change = Phrase::muted(" · ").and(TextRole::Key, ":drain 10m").and(TextRole::Muted, " changes it");
            document.field("Drain", Phrase::plain(span(wanted.drain)).then(change));
        }
        document
    }

    fn copy(row: &Row, _: &ViewContext) -> (&'static str, String) {
        ("the command", row.command.clone())
    }

    fn is_fault(row: &Row) -> bool {
        !row.is_open()
    }

    fn open(row: &Row) -> Option<ViewEffect> {
        Some(ViewEffect::Ask(UserRequest::Ask(ActionRequest::Preview(Intent::Move(row.wanted.clone())))))
    }
}
