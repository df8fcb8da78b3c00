//! Every group, worst first: what is stuck, whose fault it is, and when the retry comes.

use std::cmp::Reverse;
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;

use super::aws::gauges;
use super::{evidence, progress};
use crate::diagnose::{AlbReport, Finding, GroupReport, GroupState, Severity};
use crate::model::objects::LabelSelector;
use crate::model::{GroupId, Member, ObjectKey};
use crate::session::SourceState;
use crate::text::{count, some_of};
use crate::ui::filter::RowFilter;
use crate::ui::{
    ActionTarget, Column, Document, Mark, Phrase, Sort, TableSource, TextRole, ViewContext, ViewEffect, words,
};

/// The table width from which the culprit has a column of its own.
const WIDE: u16 = 116;

#[derive(Clone, Default)]
pub struct GroupsView {
    /// The table's filter, which picks a member if it matches hosts.
    filter: Option<RowFilter>,
}

/// A group with its sort keys, which would be slow to work out for each comparison.
pub struct Row {
    report: Arc<GroupReport>,
    /// The sort key for status. Within a state, groups with a culprit come first, then those with more members.
    status_key: (GroupState, Severity, bool, Reverse<usize>),
    created: Option<Timestamp>,
    albs: Vec<Arc<AlbReport>>,
    /// The member that serves the host which the filter asks for.
    serving: Option<ObjectKey>,
}

impl Row {
    fn new(report: &Arc<GroupReport>, albs: Vec<Arc<AlbReport>>, filter: Option<&RowFilter>) -> Self {
        let members = &report.group.members;
        let severity = report.findings.first().map_or(Severity::Info, |finding| finding.severity);
        let affected = if report.state == GroupState::Ready { 0 } else { members.len() };
        Self {
            report: report.clone(),
            status_key: (report.state, severity, evidence::culprit(report).is_none(), Reverse(affected)),
            created: members.iter().filter_map(|member| member.metadata().created).min(),
            albs,
            serving: filter.and_then(|filter| filter.serving(report)).map(|member| member.key().clone()),
        }
    }

    /// The finding to show. Under a filter by host, only one that concerns the Ingress which serves it.
    fn finding(&self) -> Option<&Finding> {
        let Some(serving) = &self.serving else { return evidence::worst(&self.report) };
        let faults = self.report.findings.iter().filter(|finding| finding.severity < Severity::Info);
        let concerns = |finding: &&Finding| {
            finding.blames(serving)
                || finding.related.contains(serving)
                || finding.culprit.is_none()
                || finding.blocks_others()
        };
        faults.filter(concerns).min_by_key(|finding| !finding.blames(serving))
    }

    fn members(&self) -> &[Member] {
        &self.report.group.members
    }

    fn address(&self) -> Option<&str> {
        self.members().iter().find_map(|member| member.address())
    }

    fn hosts(&self) -> impl Iterator<Item = &str> {
        self.members().iter().flat_map(|member| member.rule_hosts())
    }

    /// The sort key for retries: soonest first, and groups without a retry last.
    fn next_attempt(&self) -> Timestamp {
        self.report.retry.map_or(Timestamp::MAX, |retry| retry.at)
    }

    /// The certificate gauge of the group's fullest ALB.
    fn certificates(&self) -> Phrase {
        let fullest =
            self.albs.iter().max_by_key(|alb| alb.usage.as_ref().map_or(usize::MAX, |it| it.certificates.used));
        fullest.map(|alb| gauges::gauge(alb, |usage| usage.certificates, 4)).unwrap_or_default()
    }

    fn culprit(&self) -> Phrase {
        let Some(finding) = self.finding() else { return Phrase::default() };
        let (role, _) = words::severity_mark(finding.severity);
        finding.culprit.as_ref().map(|key| Phrase::new(role, key)).unwrap_or_default()
    }

    /// The group's summary, without the culprit's name at its start.
    fn problem(&self) -> Phrase {
        if let Some(serving) = self.serving.as_ref().filter(|_| self.finding() != evidence::worst(&self.report)) {
            let spared = || Phrase::muted(format_args!("{serving} has this host, and no finding"));
            return self.finding().map_or_else(spared, |finding| Phrase::plain(&finding.message));
        }
        // A ready group's summary would not say why its row names a culprit.
        if let Some(finding) = self.finding().filter(|_| self.report.state == GroupState::Ready) {
            let (role, glyph) = words::severity_mark(finding.severity);
            return Phrase::new(role, format_args!("{glyph} "))
                .and(TextRole::Text, words::with_short_names(&finding.message));
        }
        let summary = self.report.summary.as_str();
        let rest = evidence::worst(&self.report).map(|finding| evidence::without_culprit(summary, finding));
        let role = if self.report.state == GroupState::Ready { TextRole::Muted } else { TextRole::Text };
        Phrase::new(role, words::with_short_names(rest.unwrap_or(summary)))
    }

    /// The culprit and the problem in one cell. The culprit is left out for an implicit group, which is named after it,
    /// and for a pending or unknown group, whose summary is not about a culprit.
    fn culprit_and_problem(&self) -> Phrase {
        let named = matches!(self.report.state, GroupState::Blocked | GroupState::Degraded)
            && !self.report.group.id.is_implicit();
        Phrase::joined([if named { self.culprit() } else { Phrase::default() }, self.problem()], ": ")
    }
}

impl TableSource for GroupsView {
    type Row = Row;
    type Id = GroupId;

    const NAME: &'static str = "groups";

    fn columns(&self) -> Vec<Column<Row>> {
        type C = Column<Row>;
        vec![
            C::new("STATE", |row, _| words::group_state(&row.report))
                .sorts(Sort::Status, |a, b| a.status_key.cmp(&b.status_key)),
            C::new("GROUP", |row, _| Phrase::strong(words::with_short_names(&row.report.group.id.name)))
                .sorts(Sort::Name, |a, b| a.report.group.id.cmp(&b.report.group.id))
                .shrinks(),
            C::new("OWNER", |row, _| Phrase::muted(row.report.group.id.owner)).needs(WIDE),
            C::new("SIZE", |row, _| Phrase::plain(row.members().len())).right_aligned().below(WIDE),
            C::new("MEMBERS", |row, _| Phrase::plain(row.members().len())).right_aligned().needs(WIDE),
            C::new("CULPRIT", |row, _| row.culprit()).shrinks().needs(WIDE),
            C::new("SUMMARY", |row, _| row.problem()).takes_the_rest(21).needs(WIDE),
            C::new("SUMMARY", |row, _| row.culprit_and_problem()).takes_the_rest(30).below(WIDE),
            C::new("CERTS", |row, _| row.certificates()).needs(WIDE + 10).only_if(|cx| cx.feed.source.aws.is_some()),
            C::new("ADDRESS", |row, _| Phrase::muted(row.address().unwrap_or_default())).shrinks().wide_only(),
            C::new("AGE", |row, cx| words::age(row.created, cx.now))
                .sorts(Sort::Age, |a, b| b.created.cmp(&a.created))
                .right_aligned()
                .needs(140),
            C::new("RETRY", |row, cx| row.report.retry.map(|retry| words::countdown(&retry, cx)).unwrap_or_default())
                .sorts(Sort::Retry, |a, b| a.next_attempt().cmp(&b.next_attempt()))
                .right_aligned(),
        ]
    }

    fn rows(&self, cx: &ViewContext) -> Vec<Row> {
        let snapshot = &cx.feed.snapshot;
        let tagged = snapshot.aws.load_balancers.iter().filter_map(|alb| Some((alb.group.as_ref()?, alb.clone())));
        let mut albs = tagged.into_group_map();
        let groups = snapshot.groups.iter();
        groups
            .map(|report| Row::new(report, albs.remove(&report.group.id).unwrap_or_default(), self.filter.as_ref()))
            .collect()
    }

    fn filtered_by(&mut self, filter: Option<&RowFilter>) -> bool {
        self.filter = filter.cloned();
        true
    }

    fn when_empty(&self, cx: &ViewContext) -> String {
        let (source, snapshot) = (&cx.feed.source, &cx.feed.snapshot);
        let unread = snapshot.unchecked.iter().find(|gap| gap.what == "ingresses");
        match (&source.state, unread) {
            (SourceState::Connecting, _) => format!("Connecting to {}…", source.name),
            (SourceState::Stale { why, .. }, _) => format!("Cannot read {}: {why}", source.name),
            _ if snapshot.loading => format!("Loading Ingresses from {}…", source.name),
            (_, Some(gap)) => format!("No Ingresses seen, which does not mean that there are none. {}", gap.detail),
            _ if source.namespace.is_some() => "No Ingresses in this namespace. :ns all shows every one.".into(),
            _ => format!("No Ingresses in {}.", source.name),
        }
    }

    fn id(row: &Row) -> GroupId {
        row.report.group.id.clone()
    }

    fn searchable(row: &Row) -> String {
        let GroupReport { group, state, summary, findings, .. } = &*row.report;
        let (state, owner) = (state.to_string(), group.id.owner.to_string());
        let members = group.members.iter().map(|member| member.key().as_str());
        let codes = findings.iter().map(|finding| finding.code.name);
        let own = [&*group.id.name, &state, &owner, summary];
        own.into_iter().chain(members).chain(row.hosts()).chain(row.address()).chain(codes).collect_vec().join("\n")
    }

    fn title(row: &Row) -> Phrase {
        let code = row.finding().map(|finding| match row.report.findings.len() {
            ..=1 => Phrase::muted(finding.code),
            all => Phrase::muted(format_args!("{} and {} more", finding.code, all - 1)),
        });
        let kind = Phrase::muted(if row.report.group.id.is_gateway() { "Gateway " } else { "" });
        let name = kind.and(TextRole::Strong, words::with_short_names(&row.report.group.id.name));
        Phrase::dotted([name, words::group_state(&row.report)].into_iter().chain(code))
    }

    fn detail(row: &Row, cx: &ViewContext) -> Document {
        let report = &*row.report;
        let worst = row.finding();
        let mut document = Document::default();
        document.list("Serves", row.serving.iter().map(Phrase::strong));
        if evidence::worst(report).is_none() || matches!(report.state, GroupState::Pending | GroupState::Unknown) {
            document.field("Status", Phrase::plain(&report.summary));
        }
        if let Some(finding) = worst {
            evidence::summarize(&mut document, finding, cx);
        }
        let since = evidence::blocked_for(report, cx).map(|time| Phrase::muted(format_args!("blocked for {time}")));
        document.field("Retry", Phrase::dotted([evidence::retry(report, cx)].into_iter().chain(since)));
        progress::overview(&mut document, report, cx);
        match &report.waiting()[..] {
            [] => document.field("Members", evidence::names(row.members().iter().map(Member::key))),
            waiting => document.field("Waiting", evidence::names(waiting.iter().copied())),
        }
        if let Some(finding) = worst {
            evidence::proof(&mut document, finding, Some(report));
        }
        let is_shown = |finding| worst.is_some_and(|worst| std::ptr::eq(worst, finding));
        evidence::others(&mut document, report.findings.iter().filter(|finding| !is_shown(*finding)));

        if worst.is_some() {
            document.blank();
        }
        let listeners = report.listeners.iter().map(|listener| {
            Phrase::plain(format_args!("{}:{}", listener.protocol, listener.port))
                .and(TextRole::Muted, format_args!(" {}", count(listener.rules.len(), "rule")))
        });
        document.list("ALB", row.albs.iter().map(|alb| gauges::summary(alb)));
        document.field("Hosts", Phrase::plain(some_of(row.hosts().unique())));
        document.field("Listens", Phrase::dotted(listeners.take(50)));
        let addresses = row.members().iter().filter_map(|member| member.address()).unique();
        document.list("Address", addresses.take(10).map(Phrase::plain));
        document.field(
            "Owner",
            Phrase::dotted(
                [Phrase::plain(report.controller())].into_iter().chain(report.lbc.deployment.iter().map(Phrase::muted)),
            ),
        );
        document
    }

    fn copy(row: &Row, cx: &ViewContext) -> (&'static str, String) {
        ("a note on the group", super::note::note(&row.report, cx))
    }

    fn mark(row: &Row) -> Option<Mark> {
        Some(Mark::Group(Self::id(row)))
    }

    fn is_fault(row: &Row) -> bool {
        row.report.state != GroupState::Ready || evidence::worst(&row.report).is_some()
    }

    fn open(row: &Row) -> Option<ViewEffect> {
        Some(ViewEffect::Open(super::group(
            Self::id(row),
            row.serving.as_ref().or(evidence::culprit(&row.report)).cloned(),
        )))
    }

    fn member(row: &Row) -> Option<(&GroupReport, &Member)> {
        let culprit =
            row.serving.as_ref().or(evidence::culprit(&row.report)).and_then(|key| row.report.group.member(key));
        Some((&row.report, culprit.or(row.members().first())?))
    }

    fn target(row: &Row) -> ActionTarget {
        ActionTarget::group(&row.report.group.id)
    }

    fn is_labelled(row: &Row, selector: &LabelSelector) -> bool {
        row.members().iter().any(|member| selector.matches(&member.metadata().labels))
    }
}
