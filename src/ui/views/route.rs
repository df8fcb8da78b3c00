//! A request's path, hop by hop, as it is now.

use std::sync::Arc;

use super::{evidence, group};
use crate::diagnose::GroupReport;
use crate::diagnose::hops::{Hop, HopKind, HopStatus, RequestUrl, Trace, TracedRoute};
use crate::model::{GroupId, Member};
use crate::ui::{
    Column, Document, Phrase, Selection, Table, TableSource, TextRole, View, ViewContext, ViewEffect, words,
};

#[derive(Clone)]
struct RouteView {
    request: RequestUrl,
}

pub fn route(request: RequestUrl) -> Box<dyn View> {
    Table::boxed(RouteView { request })
}

struct Row {
    trace: Arc<Trace>,
    route: usize,
    hop: usize,
}

impl Row {
    fn route(&self) -> &TracedRoute {
        &self.trace.routes[self.route]
    }

    fn hop(&self) -> &Hop {
        &self.route().hops[self.hop]
    }

    fn kind(&self) -> Phrase {
        Phrase::muted(if self.hop == 0 { "" } else { "→ " }).and(TextRole::Text, self.hop().kind)
    }
}

impl RouteView {
    /// The session's trace, once it is that of this request.
    fn trace<'a>(&self, cx: &'a ViewContext) -> Option<&'a Arc<Trace>> {
        cx.feed.trace.as_ref().filter(|trace| trace.request == self.request)
    }
}

impl TableSource for RouteView {
    type Row = Row;
    type Id = (GroupId, usize);

    const NAME: &'static str = "hops";
    const FOLLOWS_OPENING_ROW: bool = true;

    fn columns(&self) -> Vec<Column<Row>> {
        type C = Column<Row>;
        vec![
            C::new("GROUP", |row, _| Phrase::muted(words::with_short_names(&row.route().report.group.id.name)))
                .shrinks()
                .only_if(|cx| cx.feed.trace.as_ref().is_some_and(|trace| trace.routes.len() > 1)),
            C::new("STATUS", |row, _| words::hop_status(row.hop().status)),
            C::new("HOP", |row, _| row.kind()),
            C::new("NAME", |row, _| Phrase::strong(&row.hop().name)).shrinks(),
            C::new("DETAIL", |row, _| {
                let is_fine = row.hop().status > HopStatus::Degraded;
                Phrase::new(if is_fine { TextRole::Muted } else { TextRole::Text }, &row.hop().detail)
            })
            .takes_the_rest(24),
        ]
    }

    fn rows(&self, cx: &ViewContext) -> Vec<Row> {
        let Some(trace) = self.trace(cx) else { return Vec::new() };
        let places =
            trace.routes.iter().enumerate().flat_map(|(route, it)| (0..it.hops.len()).map(move |hop| (route, hop)));
        places.map(|(route, hop)| Row { trace: Arc::clone(trace), route, hop }).collect()
    }

    fn heading(&self, cx: &ViewContext) -> Option<Phrase> {
        let trace = self.trace(cx)?;
        let verdict = trace.routes.iter().min_by_key(|route| route.status()).map(|route| {
            let (role, glyph) = words::hop_mark(route.status());
            Phrase::new(role, format_args!("{glyph} {}", route.verdict()))
        });
        Some(Phrase::dotted([Phrase::strong(&trace.url)].into_iter().chain(verdict)))
    }

    fn when_empty(&self, cx: &ViewContext) -> String {
        match self.trace(cx).filter(|_| !cx.feed.snapshot.lacks_lists) {
            None => format!("Following {}…", self.request),
            Some(_) => {
                format!("No Ingress has the host {}, or a rule for any host. h lists them.", self.request.host())
            }
        }
    }

    fn id(row: &Row) -> Self::Id {
        (row.route().report.group.id.clone(), row.hop)
    }

    fn searchable(row: &Row) -> String {
        let Hop { kind, name, status, detail, .. } = row.hop();
        format!("{kind}\n{name}\n{status}\n{detail}")
    }

    fn title(row: &Row) -> Phrase {
        let hop = row.hop();
        let code = hop.cause().map(|finding| Phrase::muted(finding.code));
        let name = Phrase::strong(format_args!("{} {}", hop.kind, hop.name));
        Phrase::dotted([name, words::hop_status(hop.status)].into_iter().chain(code))
    }

    fn detail(row: &Row, cx: &ViewContext) -> Document {
        let (route, hop) = (row.route(), row.hop());
        let mut document = Document::default();
        if hop.cause().is_none_or(|cause| cause.message != hop.detail) {
            document.field("Status", Phrase::plain(&hop.detail));
        }
        match hop.cause() {
            Some(cause) => evidence::summarize(&mut document, cause, cx),
            None => document.list("Fix", hop.advice.iter().map(|advice| Phrase::new(TextRole::Ok, advice))),
        }
        document.list("Evidence", hop.evidence.iter().map(Phrase::plain));
        if hop.kind == HopKind::Rule {
            document.list("Note", route.notes.iter().map(|note| Phrase::new(TextRole::Warning, note)));
        }
        if let Some(cause) = hop.cause() {
            evidence::proof(&mut document, cause, Some(&route.report));
        }
        evidence::others(&mut document, hop.findings.iter().skip(hop.cause().iter().len()));
        if row.hop + 1 == route.hops.len() && !route.suspects.is_empty() {
            document.blank();
            document.line(Phrase::muted("If requests fail all the same, these causes cannot be checked from here:"));
            route.suspects.iter().for_each(|suspect| document.hanging(Phrase::muted("- "), Phrase::plain(suspect)));
        }
        document
    }

    fn copy(row: &Row, _: &ViewContext) -> (&'static str, String) {
        row.hop().fix().map_or_else(|| ("the hop's name", row.hop().name.clone()), |fix| ("the fix", fix))
    }

    fn is_fault(row: &Row) -> bool {
        row.hop().status != HopStatus::Ok
    }

    fn opens_on(&self, row: &Row) -> bool {
        let worst = row.trace.routes.iter().min_by_key(|route| route.status());
        let hop = worst.and_then(|route| route.culprit().or(route.hops.last()));
        hop.is_some_and(|hop| std::ptr::eq(hop, row.hop()))
    }

    fn open(row: &Row) -> Option<ViewEffect> {
        let (report, member) = Self::member(row).filter(|_| row.hop().kind == HopKind::Rule)?;
        Some(ViewEffect::Open(group(report.group.id.clone(), Some(member.key().clone()))))
    }

    fn member(row: &Row) -> Option<(&GroupReport, &Member)> {
        let TracedRoute { report, matched, .. } = row.route();
        let culprit = row.hop().cause().and_then(|finding| finding.culprit.as_ref());
        let key = culprit.or_else(|| Some(&matched.as_ref()?.route.as_ref()?.member))?;
        Some((report, report.group.member(key)?))
    }

    fn selection(row: &Row) -> Option<Selection> {
        Some(Selection::group(&row.route().report.group.id))
    }

    fn traced(&self) -> Option<&RequestUrl> {
        Some(&self.request)
    }
}
