//! A group's members: which are at fault, and which only wait.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;

use super::{evidence, group, progress};
use crate::diagnose::{Finding, GroupReport, GroupState, Severity, codes};
use crate::model::{GroupId, Member, MemberProgress, MemberState, ObjectKey};
use crate::text::some_of;
use crate::ui::{Column, Document, Phrase, Sort, TableSource, TextRole, ViewContext, ViewEffect, words};

const HELD_BACK: &str = "What it has on the ALB stays, and its targets still follow its pods.";

#[derive(Clone)]
pub struct MembersView {
    pub group: GroupId,
    pub selected: Option<ObjectKey>,
}

pub struct Row {
    report: Arc<GroupReport>,
    /// The member's index in the group, which is also the order of the members' rules.
    position: usize,
    /// The index of the member's worst finding.
    finding: Option<usize>,
    waiting: bool,
    held_back: bool,
}

/// A member's status in the list, worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum MemberRowState {
    Culprit,
    /// albscope's engine reconciles the group without this member.
    HeldBack,
    AtFault(Severity),
    Waiting,
    Moving,
    /// albscope's engine has not yet deployed the member's desired state.
    Undeployed,
    /// Another member is at fault, and this member is not held up.
    Unaffected,
    NoFault(GroupState),
    Served,
}

impl Row {
    fn member(&self) -> &Member {
        &self.report.group.members[self.position]
    }

    fn finding(&self) -> Option<&Finding> {
        self.report.findings.get(self.finding?)
    }

    fn member_state(&self) -> MemberRowState {
        match (self.finding(), self.report.state) {
            _ if self.held_back => MemberRowState::HeldBack,
            (Some(finding), _) if finding.effect.blocks() => MemberRowState::Culprit,
            (Some(finding), _) => MemberRowState::AtFault(finding.severity),
            (None, state) if self.report.is_managed() && state != GroupState::Unknown => self.managed_state(),
            (None, _) if self.waiting => MemberRowState::Waiting,
            (None, GroupState::Blocked | GroupState::Degraded) => MemberRowState::Unaffected,
            (None, state) => MemberRowState::NoFault(state),
        }
    }

    fn managed_state(&self) -> MemberRowState {
        let (report, member) = (&*self.report, self.member());
        let is_shut = self.progress().and_then(MemberProgress::closed_gate).is_some_and(|gate| !gate.kind.is_soft());
        match report.alb_move(member) {
            Some(_) => MemberRowState::Moving,
            None if is_shut || !member.is_active() || member.address().is_none() => MemberRowState::Undeployed,
            None if report.state == GroupState::Blocked => MemberRowState::Unaffected,
            None => MemberRowState::Served,
        }
    }

    fn status(&self) -> Phrase {
        match self.member_state() {
            MemberRowState::Culprit => Phrase::new(TextRole::Error, "✗ culprit"),
            MemberRowState::HeldBack => Phrase::new(TextRole::Error, "✗ held back"),
            MemberRowState::Moving => Phrase::new(TextRole::Pending, "→ moving"),
            MemberRowState::Undeployed => words::state(GroupState::Pending),
            MemberRowState::Served => Phrase::new(TextRole::Ok, "✓ served"),
            MemberRowState::AtFault(_) if self.finding().is_some_and(|it| it.code == codes::ISOLATED) => {
                Phrase::new(TextRole::Warning, "▲ isolated")
            }
            MemberRowState::AtFault(severity) => words::severity(severity),
            MemberRowState::Waiting => Phrase::new(TextRole::Pending, "◔ waiting"),
            MemberRowState::Unaffected => Phrase::muted("○ no fault"),
            MemberRowState::NoFault(state) => words::state(state),
        }
    }

    fn note(&self, cx: &ViewContext) -> Phrase {
        let state = match self.member().state {
            MemberState::Active => "",
            MemberState::Terminating => "being deleted",
            MemberState::Leaving => "leaving the group",
            MemberState::InvalidClass(_) => "class unusable",
            MemberState::InvalidGroupName(_) => "ignored",
        };
        let note = match (self.finding(), self.member_state()) {
            // The state says that it is being deleted, and the cell is short.
            (Some(finding), _) => Phrase::plain(finding.message.trim_start_matches("Cannot finish deleting: ")),
            (None, MemberRowState::HeldBack) => {
                self.progress().and_then(|it| it.hold.as_ref()).map(Phrase::plain).unwrap_or_default()
            }
            (None, MemberRowState::Moving) => progress::move_state(&self.report, self.member(), cx).unwrap_or_default(),
            (None, MemberRowState::Undeployed | MemberRowState::Served) => {
                let awaited = self.progress().and_then(|it| it.closed_gate()?.status.why_closed());
                let unpublished = self.member().is_active() && self.member().address().is_none();
                Phrase::plain(awaited.unwrap_or(if unpublished { "no address yet" } else { "" }))
            }
            (None, MemberRowState::Waiting) => match evidence::culprit(&self.report) {
                Some(culprit) => Phrase::muted(format_args!("behind {culprit}")),
                None => Phrase::muted(&self.report.summary),
            },
            (None, MemberRowState::NoFault(GroupState::Pending | GroupState::Unknown)) => {
                Phrase::plain(&self.report.summary)
            }
            _ => Phrase::default(),
        };
        let copy = self.member().ingress().original().map(|key| Phrase::muted(format_args!("a move's copy of {key}")));
        Phrase::dotted([Phrase::new(TextRole::Warning, state), copy.unwrap_or_default(), note])
    }

    fn progress(&self) -> Option<&MemberProgress> {
        self.report.member_progress(self.member().key())
    }

    fn hosts(&self) -> Phrase {
        Phrase::plain(some_of(self.member().rule_hosts().unique()))
    }
}

impl TableSource for MembersView {
    type Row = Row;
    type Id = ObjectKey;

    const NAME: &'static str = "members";

    fn columns(&self) -> Vec<Column<Row>> {
        type C = Column<Row>;
        let is_gateway = self.group.is_gateway();
        let mut columns = vec![
            C::new("STATUS", |row, _| row.status()).sorts(Sort::Status, |a, b| a.member_state().cmp(&b.member_state())),
            C::new(if is_gateway { "MEMBER" } else { "INGRESS" }, |row, _| Phrase::strong(row.member().key()))
                .sorts(Sort::Name, |a, b| a.member().key().cmp(b.member().key()))
                .shrinks(),
            C::new("ORDER", |row, _| Phrase::plain(row.member().order))
                .sorts(Sort::Order, |a, b| a.position.cmp(&b.position))
                .right_aligned(),
            C::new("HOSTS", |row, _| row.hosts()).shrinks().needs(116),
            C::new("NOTE", |row, cx| row.note(cx)).takes_the_rest(24),
            C::new("AGE", |row, cx| words::age(row.member().metadata().created, cx.now))
                .sorts(Sort::Age, |a, b| b.member().metadata().created.cmp(&a.member().metadata().created))
                .right_aligned()
                .needs(96),
        ];
        // A route has no order of its own: its rules are ranked one by one.
        columns.extract_if(2..3, |_| is_gateway).for_each(drop);
        columns
    }

    fn rows(&self, cx: &ViewContext) -> Vec<Row> {
        let Some(report) = cx.group(&self.group) else { return Vec::new() };
        let (waiting, held_back): (HashSet<_>, _) = (report.waiting().into_iter().collect(), report.held_back());
        let mut worst = HashMap::new();
        let faults = report.findings.iter().enumerate().filter(|(_, finding)| finding.severity < Severity::Info);
        for (index, finding) in faults.sorted_by_key(|(_, finding)| !finding.effect.blocks()) {
            finding.culprits().for_each(|culprit| _ = worst.entry(culprit).or_insert(index));
        }
        let row = |(position, member): (usize, &Member)| Row {
            report: report.clone(),
            position,
            waiting: waiting.contains(member.key()),
            held_back: held_back.contains(member.key()),
            finding: worst.get(member.key()).copied(),
        };
        report.group.members.iter().enumerate().map(row).collect()
    }

    fn when_empty(&self, _: &ViewContext) -> String {
        group::GONE.into()
    }

    fn id(row: &Row) -> ObjectKey {
        row.member().key().clone()
    }

    fn searchable(row: &Row) -> String {
        let hosts = row.member().hosts().format("\n");
        let message = row.finding().map_or("", |finding| &finding.message);
        format!("{}\n{}\n{hosts}\n{message}", row.member().key(), row.status())
    }

    fn title(row: &Row) -> Phrase {
        Phrase::dotted([Phrase::strong(row.member().key()), row.status()])
    }

    fn detail(row: &Row, cx: &ViewContext) -> Document {
        let (report, member) = (&*row.report, row.member());
        let mut document = Document::default();
        match row.finding() {
            Some(finding) => {
                evidence::summarize(&mut document, finding, cx);
                if row.held_back {
                    document.field("Held", Phrase::plain(HELD_BACK));
                }
                progress::member_detail(&mut document, report, row.member(), cx);
                evidence::proof(&mut document, finding, Some(report));
            }
            None if row.progress().is_some() && !row.held_back => {
                progress::member_detail(&mut document, report, row.member(), cx);
            }
            None if row.member_state() == MemberRowState::Waiting => {
                let blockers = some_of(report.blockers());
                let cause = if blockers.is_empty() { &report.summary } else { &blockers };
                let text = Phrase::plain("No change to it reaches the ALB until this is fixed: ");
                document.field("Waiting", text.and(TextRole::Error, cause));
            }
            None => document.field("Status", row.note(cx)),
        }
        document.field("Wait", progress::readiness(row.member(), cx));
        let findings = report.findings.iter().enumerate();
        let own = findings.filter(|(index, finding)| finding.blames(member.key()) && row.finding != Some(*index));
        evidence::others(&mut document, own.map(|(_, finding)| finding));
        if row.finding.is_some() {
            document.blank();
        }
        let metadata = member.metadata();
        let class =
            member.ingress().spec.ingress_class_name.as_deref().or(metadata.annotation("kubernetes.io/ingress.class"));
        let class = member.gateway().map_or(class, |gateway| Some(&gateway.spec.gateway_class_name));
        if !matches!(row.member_state(), MemberRowState::Served | MemberRowState::Moving) {
            document.field("Retry", evidence::retry(report, cx));
        }
        document.field("Hosts", row.hosts());
        document.field("Class", Phrase::plain(class.unwrap_or_default()));
        document.field("Address", Phrase::plain(member.address().unwrap_or("none published")));
        document.field("Created", Phrase::plain(metadata.created.map(words::date).unwrap_or_default()));
        if let Some(deleted) = metadata.deleted {
            document.field("Deleted", Phrase::plain(words::date(deleted)));
            document.list("Held by", metadata.finalizers.iter().map(Phrase::plain));
        }
        document
    }

    fn copy(row: &Row, _: &ViewContext) -> (&'static str, String) {
        let whose = if row.member().gateway().is_some() { "its name" } else { "the Ingress's name" };
        (whose, row.member().key().without_kind().to_owned())
    }

    fn is_fault(row: &Row) -> bool {
        row.finding.is_some() || row.held_back
    }

    fn opens_on(&self, row: &Row) -> bool {
        self.selected.as_ref() == Some(row.member().key())
    }

    fn open(row: &Row) -> Option<ViewEffect> {
        // A member without a finding has little to describe.
        let yaml = || ViewEffect::Open(super::manifest(row.report.group.id.clone(), Self::id(row)));
        row.finding.is_none().then(yaml)
    }

    fn member(row: &Row) -> Option<(&GroupReport, &Member)> {
        Some((&row.report, row.member()))
    }
}
