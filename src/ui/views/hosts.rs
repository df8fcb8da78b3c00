//! Every host, with the member that serves it and its worst fault.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;

use super::{evidence, route};
use crate::diagnose::hops::RequestUrl;
use crate::diagnose::{Finding, GroupReport, GroupState, Impact, Severity};
use crate::model::{Field, GroupId, Member, ObjectKey};
use crate::text::some_of;
use crate::ui::{Column, Document, Phrase, Sort, TableSource, TextRole, ViewContext, ViewEffect, words};

#[derive(Clone, Default)]
pub struct HostsView;

/// One member's rules for one host.
pub struct Row {
    report: Arc<GroupReport>,
    member: usize,
    /// The index of the host's first mention in the member.
    mention: usize,
    /// The index of the worst finding that concerns the host.
    finding: Option<usize>,
}

impl Row {
    fn member(&self) -> &Member {
        &self.report.group.members[self.member]
    }

    fn host(&self) -> &str {
        self.member().rule_hosts().nth(self.mention).unwrap_or_default()
    }

    fn paths(&self) -> impl Iterator<Item = &str> {
        let own = self.member().ingress().paths().filter(|(.., host, _)| *host == self.host());
        let matches = self
            .member()
            .route()
            .into_iter()
            .flat_map(|route| route.rules())
            .flat_map(|(_, rule)| rule.matches.iter().flatten());
        let of_route = matches.filter_map(|it| it.path.as_ref()?.value.as_deref());
        own.map(|(.., written)| if written.path.is_empty() { "/" } else { &written.path }).chain(of_route)
    }

    fn finding(&self) -> Option<&Finding> {
        self.report.findings.get(self.finding?)
    }

    /// The group's state, except that a host is not degraded by another host's fault.
    fn state(&self) -> GroupState {
        match self.report.state {
            GroupState::Degraded if self.finding.is_none() => GroupState::Ready,
            state => state,
        }
    }

    fn problem(&self) -> Phrase {
        match self.finding() {
            Some(finding) => Phrase::plain(&finding.message),
            None if self.state() == GroupState::Ready => Phrase::default(),
            None => Phrase::muted(&self.report.summary),
        }
    }
}

/// Whether a finding against the member can concern this host. One that blames another host's rule does not, unless
/// the two share a backend, which is blamed only where it is first named.
fn concerns(finding: &Finding, member: &Member, host: &str) -> bool {
    let rule = finding.origin.as_ref().and_then(|origin| match origin.field {
        Field::Host { rule } | Field::Path { rule, .. } | Field::Backend { rule, .. } => {
            member.ingress().spec.rules.get(rule)
        }
        _ => None,
    });
    let service = finding.hop.as_ref().and_then(|hop| hop.service.as_ref());
    let mut backends =
        member.ingress().paths().filter(|(.., own, _)| *own == host).map(|(.., it)| it.backend.service_port());
    match service {
        _ if member.gateway().is_some() => true,
        Some(service) => backends.any(|backend| backend.is_none_or(|(name, _)| name == service.name())),
        None => rule.is_none_or(|rule| rule.host == host),
    }
}

impl TableSource for HostsView {
    type Row = Row;
    type Id = (GroupId, ObjectKey, usize);

    const NAME: &'static str = "hosts";

    fn columns(&self) -> Vec<Column<Row>> {
        type C = Column<Row>;
        vec![
            C::new("STATE", |row, _| words::state(row.state()))
                .sorts(Sort::Status, |a, b| (a.state(), a.host()).cmp(&(b.state(), b.host()))),
            C::new("HOST", |row, _| Phrase::strong(row.host()))
                .sorts(Sort::Name, |a, b| a.host().cmp(b.host()))
                .shrinks(),
            C::new("MEMBER", |row, _| Phrase::plain(row.member().key())).shrinks(),
            C::new("GROUP", |row, _| Phrase::muted(words::with_short_names(&row.report.group.id.name)))
                .shrinks()
                .needs(116),
            C::new("PROBLEM", |row, _| row.problem()).takes_the_rest(20),
        ]
    }

    fn rows(&self, cx: &ViewContext) -> Vec<Row> {
        let mut rows = Vec::new();
        for report in &cx.feed.snapshot.groups {
            let faults = report.findings.iter().enumerate();
            let faults =
                faults.filter(|(_, finding)| finding.severity < Severity::Info && finding.effect != Impact::Risk);
            let blamed = faults.flat_map(|(index, finding)| {
                // A finding without a culprit concerns every member, and a shadowing rule those that it hides.
                let named = finding.culprits().chain(&finding.related).map(Some);
                named.chain(finding.culprit.is_none().then_some(None)).map(move |key| (key, (index, finding)))
            });
            let blamed: HashMap<_, _> = blamed.into_group_map();
            for (index, member) in report.group.members.iter().enumerate() {
                rows.extend(member.rule_hosts().enumerate().unique_by(|(_, host)| *host).map(|(mention, host)| {
                    let mut against =
                        [Some(member.key()), None].into_iter().filter_map(|key| blamed.get(&key)).flatten();
                    let finding = against.find(|(_, it)| !it.blames(member.key()) || concerns(it, member, host));
                    Row {
                        report: Arc::clone(report),
                        member: index,
                        mention,
                        finding: finding.map(|(index, _)| *index),
                    }
                }));
            }
        }
        rows
    }

    fn when_empty(&self, cx: &ViewContext) -> String {
        if cx.feed.snapshot.loading { "Still loading…" } else { "No Ingress or route names a host." }.into()
    }

    fn id(row: &Row) -> Self::Id {
        (row.report.group.id.clone(), row.member().key().clone(), row.mention)
    }

    fn searchable(row: &Row) -> String {
        format!("{}\n{}\n{}\n{}", row.host(), row.member().key(), row.report.group.id, row.state())
    }

    fn title(row: &Row) -> Phrase {
        Phrase::dotted([Phrase::strong(row.host()), words::state(row.state())])
    }

    fn detail(row: &Row, cx: &ViewContext) -> Document {
        let mut document = Document::default();
        match row.finding() {
            Some(finding) => evidence::summarize(&mut document, finding, cx),
            None => document.field("Status", row.problem()),
        }
        document.field("Member", Phrase::plain(row.member().key()));
        document.field("Paths", Phrase::new(TextRole::Accent, some_of(row.paths())));
        document.field("Group", Phrase::dotted([Phrase::plain(&row.report.group.id), words::state(row.report.state)]));
        document.field("Address", Phrase::plain(row.member().address().unwrap_or_default()));
        document
    }

    fn copy(row: &Row, _: &ViewContext) -> (&'static str, String) {
        ("the host", row.host().to_owned())
    }

    fn is_fault(row: &Row) -> bool {
        row.state() != GroupState::Ready
    }

    fn open(row: &Row) -> Option<ViewEffect> {
        Self::request(row).map(|request| ViewEffect::Open(route(request)))
    }

    fn member(row: &Row) -> Option<(&GroupReport, &Member)> {
        Some((&row.report, row.member()))
    }

    fn request(row: &Row) -> Option<RequestUrl> {
        let path = row.paths().next().unwrap_or("/").replace('*', "");
        format!("{}{path}", row.host().replace('*', "x")).parse().ok()
    }
}
