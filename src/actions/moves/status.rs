//! The status of an unfinished move, in one form for LBC's groups and managed groups.

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use super::{GroupMoveState, MoveStage, certificates_by_ingress};
use crate::actions::GitOpsPatch;
use crate::diagnose::{GroupReport, Snapshot};
use crate::model::{AlbMove, GroupId, Member, MemberProgress, MovePhase, ObjectKey};
use crate::text::{some_of, span, time_left};

#[derive(Clone, Debug)]
pub struct MoveStatus {
    /// The ARNs of the moving certificates. Any one of them identifies the move.
    pub certificates: Vec<String>,
    pub members: Vec<ObjectKey>,
    pub groups: Vec<GroupId>,
    pub from: String,
    pub to: String,
    /// The destination's DNS name, once it has one.
    pub address: Option<String>,
    /// Whether the engine carries out the move. Otherwise any console in act mode does.
    pub is_managed: bool,
    pub is_return: bool,
    pub stage: MoveStage,
    waiting: Option<String>,
    pub drain: SignedDuration,
    drained_at: Option<Timestamp>,
    pub is_confirmed: bool,
    pub at_source: Vec<GitOpsPatch>,
}

impl MoveStatus {
    pub fn all(snapshot: &Snapshot, group_moves: &[GroupMoveState]) -> Vec<Self> {
        let mut all = group_moves.iter().map(Self::between_groups).collect_vec();
        let members = snapshot.managed().flat_map(|report| report.group.staying().map(move |member| (report, member)));
        let movers = members.filter_map(|(report, it)| Some((report, it, report.alb_move(it)?))).collect_vec();
        if movers.is_empty() {
            return all;
        }
        let certificates = certificates_by_ingress(snapshot);
        for (report, member, alb_move) in movers {
            let Some(own) = certificates.get(member.key()) else { continue };
            let mut albs =
                snapshot.aws.load_balancers.iter().filter(|alb| alb.group.as_ref() == Some(&report.group.id));
            let destination = albs.find(|alb| super::managed::alb_index(alb) == Some(alb_move.to));
            let address = destination.map(|alb| alb.balancer.dns_name.clone());
            let move_status = Self { address, ..Self::within_group(report, member, &alb_move, own) };
            let shares =
                |it: &&mut Self| it.is_managed && it.certificates.iter().any(|arn| own.contains(&arn.as_str()));
            match all.iter_mut().find(shares) {
                Some(known) => known.join(move_status),
                None => all.push(move_status),
            }
        }
        all
    }

    fn between_groups(GroupMoveState { record, stage, waiting, at_source, address, .. }: &GroupMoveState) -> Self {
        Self {
            certificates: vec![record.certificate.clone()],
            members: record.members.clone(),
            groups: vec![record.source(), record.destination()],
            from: record.from.clone(),
            to: record.to.clone(),
            address: address.clone(),
            is_managed: false,
            is_return: record.is_return,
            stage: *stage,
            waiting: waiting.as_ref().map(|what| format!("waiting for {what}")),
            drain: record.drain(),
            drained_at: record.drained_at(),
            is_confirmed: record.confirmed,
            at_source: at_source.clone(),
        }
    }

    fn within_group(report: &GroupReport, member: &Member, alb_move: &AlbMove, certificates: &[&str]) -> Self {
        let progress = report.member_progress(member.key());
        let gate = progress.and_then(MemberProgress::closed_gate);
        let hosts = progress.map(|it| some_of(&it.awaited_hosts)).filter(|hosts| !hosts.is_empty());
        let address = member.address().unwrap_or("its address");
        let why_closed = gate.and_then(|gate| gate.status.why_closed().map(str::to_owned));
        let (stage, waiting) = match (alb_move.phase, hosts) {
            (MovePhase::Copying, _) if progress.is_none_or(|it| it.gates.is_empty()) => {
                (MoveStage::Copy, progress.and_then(|it| it.hold.as_ref()).map(ToString::to_string))
            }
            (MovePhase::Copying, _) => match gate {
                Some(gate) if gate.kind.is_soft() => (MoveStage::Verify, why_closed),
                Some(_) => (MoveStage::Copy, why_closed),
                None => (MoveStage::Switch, None),
            },
            (MovePhase::DrainingSince(_), None) => (MoveStage::Drain, why_closed),
            (MovePhase::DrainingSince(_), Some(hosts)) => {
                (MoveStage::Dns, Some(format!("waiting for {hosts} to point at {address}, or your word that it does")))
            }
            (MovePhase::Removing, _) => (MoveStage::Remove, None),
        };
        Self {
            certificates: certificates.iter().map(|&arn| arn.into()).collect(),
            members: vec![member.key().clone()],
            groups: vec![report.group.id.clone()],
            from: format!("ALB {} of {}", alb_move.from, report.group.id),
            to: format!("ALB {}", alb_move.to),
            address: None,
            is_managed: true,
            is_return: alb_move.is_return,
            stage,
            waiting,
            drain: alb_move.drain(),
            drained_at: alb_move.drained_at(),
            is_confirmed: alb_move.confirmed,
            at_source: Vec::new(),
        }
    }

    /// Merges another member's status into this move, whose stage is that of its slowest member.
    fn join(&mut self, other: Self) {
        self.members.extend(other.members);
        self.certificates = self.certificates.iter().chain(&other.certificates).unique().cloned().collect();
        if (other.stage, self.drained_at) < (self.stage, other.drained_at) {
            (self.stage, self.waiting, self.drained_at) = (other.stage, other.waiting, other.drained_at);
        }
    }

    pub fn name(&self, stage: MoveStage) -> String {
        match stage {
            MoveStage::Copy if self.is_managed => "add to the destination".into(),
            MoveStage::Verify if self.is_managed => "await a healthy target".into(),
            MoveStage::Remove if self.is_managed => "remove from the source".into(),
            _ => stage.to_string(),
        }
    }

    /// What the current stage of the move is waiting for.
    pub fn waiting(&self, now: Timestamp) -> Option<String> {
        let left = self.drained_at.map(|end| time_left(end, now));
        let left = left.filter(|left| left.is_positive() && self.stage == MoveStage::Drain);
        left.map(|left| format!("{} left", span(left))).or_else(|| self.waiting.clone())
    }

    pub fn can_turn_back(&self) -> bool {
        self.stage != MoveStage::Remove
    }

    /// Whether the address has switched, and the source ALB keeps serving until DNS points at the destination.
    pub fn needs_dns(&self) -> bool {
        matches!(self.stage, MoveStage::Drain | MoveStage::Dns) && !self.is_confirmed
    }
}
