//! Findings: one group's, or all of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{evidence, group};
use crate::diagnose::{Finding, GroupReport, Severity, Snapshot};
use crate::model::{GroupId, Member, ObjectKey, Origin};
use crate::ui::{ActionTarget, Column, Document, Phrase, Sort, TableSource, TextRole, ViewContext, words};

#[derive(Clone, Default)]
pub struct FindingsView {
    /// `None` lists every finding.
    pub group: Option<GroupId>,
}

pub struct Row {
    scope: FindingScope,
    index: usize,
    /// The number of earlier findings with the same code and field. Messages cannot serve as IDs: they may hold a time.
    repeat: usize,
}

#[derive(Clone)]
enum FindingScope {
    Cluster(Arc<Snapshot>),
    Group(Arc<GroupReport>),
}

impl FindingScope {
    fn findings(&self) -> &[Finding] {
        match self {
            Self::Cluster(snapshot) => &snapshot.cluster_findings,
            Self::Group(report) => &report.findings,
        }
    }

    fn rows(self) -> Vec<Row> {
        let mut seen = BTreeMap::new();
        let rows = self.findings().iter().enumerate().map(|(index, finding)| {
            let repeat = seen.entry((finding.code.name, &finding.culprit, &finding.origin)).or_insert(0);
            *repeat += 1;
            Row { scope: self.clone(), index, repeat: *repeat - 1 }
        });
        rows.collect()
    }
}

impl Row {
    fn finding(&self) -> &Finding {
        &self.scope.findings()[self.index]
    }

    fn report(&self) -> Option<&GroupReport> {
        if let FindingScope::Group(report) = &self.scope { Some(report) } else { None }
    }

    fn culprit(&self) -> &str {
        self.finding().culprit.as_ref().map_or("", ObjectKey::as_str)
    }

    fn group(&self) -> &str {
        self.finding().group.as_ref().map_or("", |id| &id.name)
    }

    fn status_key(&self) -> impl Ord {
        (self.finding().severity, self.finding().effect)
    }
}

impl TableSource for FindingsView {
    type Row = Row;
    type Id = (Option<GroupId>, &'static str, Option<ObjectKey>, Option<Origin>, usize);

    const NAME: &'static str = "findings";

    fn columns(&self) -> Vec<Column<Row>> {
        type C = Column<Row>;
        let group = C::new("GROUP", |row, _| Phrase::plain(row.group())).shrinks();
        vec![
            C::new("SEVERITY", |row, _| words::severity(row.finding().severity))
                .sorts(Sort::Status, |a, b| a.status_key().cmp(&b.status_key())),
            if self.group.is_some() { group.wide_only() } else { group.needs(116) },
            C::new("CULPRIT", |row, _| Phrase::strong(row.culprit()))
                .sorts(Sort::Name, |a, b| a.culprit().cmp(b.culprit()))
                .shrinks(),
            C::new("CODE", |row, _| Phrase::new(TextRole::Accent, row.finding().code)).shrinks().needs(96),
            C::new("EFFECT", |row, _| Phrase::muted(row.finding().effect)).needs(150),
            C::new("PROBLEM", |row, _| Phrase::plain(&row.finding().message)).takes_the_rest(30),
        ]
    }

    fn rows(&self, cx: &ViewContext) -> Vec<Row> {
        let snapshot = &cx.feed.snapshot;
        let of_group = |report: &Arc<GroupReport>| FindingScope::Group(report.clone()).rows();
        match &self.group {
            Some(id) => cx.group(id).map(of_group).unwrap_or_default(),
            None => {
                let of_cluster = FindingScope::Cluster(snapshot.clone()).rows();
                of_cluster.into_iter().chain(snapshot.groups.iter().flat_map(of_group)).collect()
            }
        }
    }

    fn when_empty(&self, cx: &ViewContext) -> String {
        match &self.group {
            _ if cx.feed.snapshot.loading => "Still loading…",
            Some(id) if cx.group(id).is_none() => group::GONE,
            _ if cx.feed.snapshot.unchecked.is_empty() => "No findings.",
            _ => "No findings in what could be read. u lists what is unchecked.",
        }
        .into()
    }

    fn id(row: &Row) -> Self::Id {
        let Finding { group, code, culprit, origin, .. } = row.finding();
        (group.clone(), code.name, culprit.clone(), origin.clone(), row.repeat)
    }

    fn searchable(row: &Row) -> String {
        let Finding { code, severity, effect, message, origin, .. } = row.finding();
        let field = origin.as_ref().map(Origin::to_string).unwrap_or_default();
        format!("{}\n{}\n{code}\n{severity}\n{effect}\n{field}\n{message}", row.group(), row.culprit())
    }

    fn title(row: &Row) -> Phrase {
        let finding = row.finding();
        let (role, _) = words::severity_mark(finding.severity);
        Phrase::dotted([Phrase::strong(finding.code), Phrase::new(role, words::effect(finding.effect))])
    }

    fn detail(row: &Row, cx: &ViewContext) -> Document {
        let finding = row.finding();
        let mut document = Document::default();
        evidence::summarize(&mut document, finding, cx);
        evidence::proof(&mut document, finding, row.report());
        document.blank();
        document.field("Group", Phrase::plain(row.group()));
        if let Some(report) = row.report().filter(|_| finding.effect.blocks()) {
            document.field("Waiting", evidence::names(report.waiting()));
        }
        document.field("Why", Phrase::muted(finding.code.meaning));
        document
    }

    fn copy(row: &Row, _: &ViewContext) -> (&'static str, String) {
        ("the fix", row.finding().fix_and_action())
    }

    fn is_fault(row: &Row) -> bool {
        row.finding().severity < Severity::Info
    }

    fn target(row: &Row) -> ActionTarget {
        let ingress = Self::member(row).map(|(_, member)| member.key().clone());
        ActionTarget {
            group: row.finding().group.clone(),
            ingress,
            patch: row.finding().patch.clone(),
            ..ActionTarget::default()
        }
    }

    fn member(row: &Row) -> Option<(&GroupReport, &Member)> {
        let report = row.report()?;
        Some((report, report.group.member(row.finding().culprit.as_ref()?)?))
    }
}
