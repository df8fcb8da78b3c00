//! Whether an Ingress, a Gateway or a route is ready for traffic, gate by gate, whoever its owner is.
//!
//! An address alone proves little, since no controller ever removes one from an Ingress's status.

mod backends;
mod balancer;
mod gateway;
#[cfg(test)]
mod tests;

use itertools::Itertools;

pub(super) use self::gateway::skip_command;
use super::{ActionContext, Intent, pulumi_advice};
use crate::diagnose::{Code, Finding, GroupReport, GroupState, codes};
use crate::model::{
    Gate, GateKind, GateStatus, IsolationRecord, Kind, Lookup, Member, MemberProgress, ObjectKey, Owner, SKIP_AWAIT,
};

const SKIP_ANNOTATIONS: [&str; 2] = [SKIP_AWAIT, "pulumi.com/skipAwait"];

#[derive(Clone, Debug, PartialEq)]
pub struct Readiness {
    /// The gates that apply, in the order in which they usually open.
    pub gates: Vec<Gate<Finding>>,
    /// Suggestions for the operator while the Ingress is not ready.
    pub advice: Vec<String>,
}

impl Readiness {
    pub fn of(cx: ActionContext<'_>, key: &ObjectKey) -> Self {
        let absent = |why: &str, cause| Self {
            gates: vec![GateKind::Exists.with(GateStatus::because(why, cause))],
            advice: Vec::new(),
        };
        let object = key.member_object();
        match cx.analyzer.world().object(&object) {
            Lookup::Found(found) if found.metadata().is_terminating() => return absent("it is being deleted", None),
            Lookup::Found(_) => {}
            Lookup::Missing => return absent(&format!("there is no such {} yet", gateway::kinds_meant(cx, key)), None),
            Lookup::Unknown(gap) => return absent(&format!("it could not be read ({})", gap.name()), None),
        };
        let reports = cx.analyzer.current_groups_of(key).filter_map(|id| cx.snapshot.group(id));
        let subjects = reports
            .filter_map(|report| Some(GateSubject { cx, member: report.group.member(key)?, report }))
            .collect_vec();
        let stray = gateway::stray(cx, key);
        let Some(subject) = subjects.first().filter(|_| stray.is_none()) else {
            let why = match object.kind {
                Kind::Ingress => "it is in no group",
                Kind::Gateway => "its class is not one of LBC's for ALBs",
                _ if subjects.is_empty() => "it names no Gateway of LBC's that is seen",
                _ => "one of its parents does not exist",
            };
            return absent(why, stray);
        };

        // A route is ready once it is on each of its Gateways.
        let all = subjects.iter().flat_map(|subject| subject.gates()).sorted_by_key(|gate| gate.kind);
        let by_kind = all.chunk_by(|gate| gate.kind);
        let gates = by_kind.into_iter().filter_map(|(kind, gates)| Some(kind.with(worst(gates.map(|it| it.status))?)));
        let gates = gates.collect_vec();
        let waiver = match object.kind {
            Kind::Ingress => Intent::SkipAwait { ingress: key.clone(), undo: false }.command(),
            _ => skip_command(key),
        };
        let skip = is_worth_skipping(&gates).then(|| format!("To waive the soft gates: {waiver}"));
        Self { gates, advice: skip.into_iter().chain(pulumi_advice(subject.member.ingress())).collect() }
    }

    /// Whether skipping the await would open a gate that is known to be closed.
    pub fn is_worth_skipping(&self) -> bool {
        is_worth_skipping(&self.gates)
    }

    pub fn is_waivable(&self) -> bool {
        self.gates.iter().any(|it| it.kind.is_soft() && it.status.why_closed().is_some())
    }

    /// The first gate that holds the Ingress up.
    pub fn obstacle(&self) -> Option<&Gate<Finding>> {
        self.gates.iter().find(|gate| gate.status.is_blocking())
    }

    pub fn is_ready(&self) -> bool {
        self.obstacle().is_none()
    }
}

#[derive(Clone, Copy)]
struct GateSubject<'a> {
    cx: ActionContext<'a>,
    member: &'a Member,
    report: &'a GroupReport,
}

/// Whether only backends that may be empty on purpose are awaited. Otherwise skipping would hide a fault.
fn is_worth_skipping(gates: &[Gate<Finding>]) -> bool {
    let mut closed = gates.iter().filter(|gate| gate.kind.is_soft() && gate.status.is_blocking()).peekable();
    closed.peek().is_some() && closed.all(|gate| backends::may_be_intended(&gate.status))
}

fn worst(all: impl Iterator<Item = GateStatus<Finding>>) -> Option<GateStatus<Finding>> {
    all.min_by_key(|it| (!matches!(it, GateStatus::Closed { .. }), !it.is_blocking(), *it == GateStatus::Open))
}

impl<'a> GateSubject<'a> {
    fn gates(self) -> Vec<Gate<Finding>> {
        let mut gates = vec![
            GateKind::Exists.with(GateStatus::Open),
            GateKind::Reconciled.with(self.reconciled()),
            GateKind::Address.with(self.address()),
        ];
        gates.extend(balancer::gates(self));
        gates.extend(backends::gates(self).into_iter().map(|gate| self.waive(gate)));
        gates
    }

    /// Whether the rules and certificates of a member are awaited. A Gateway awaits those of all its routes.
    fn awaits(self, member: &ObjectKey) -> bool {
        member == self.member.key() || matches!(self.member.kind(), Kind::Gateway | Kind::ListenerSet)
    }

    fn owner(self) -> Owner {
        self.report.group.id.owner
    }

    fn is_owner_down(self) -> bool {
        let controllers = self.cx.analyzer.controllers();
        match self.owner() {
            Owner::Lbc => self.report.lbc.outage.is_some(),
            Owner::Kiac => controllers.kiac_for(self.member.ingress()).outage.is_some(),
            Owner::Albscope | Owner::AutoMode | Owner::Other => false,
        }
    }

    fn own_findings(self) -> impl Iterator<Item = &'a Finding> {
        self.report.findings.iter().filter(move |it| it.blames(self.member.key()))
    }

    fn finding(self, code: Code) -> Option<&'a Finding> {
        self.own_findings().find(|it| it.code == code)
    }

    /// The Ingress's progress, as reported by a running albscope engine.
    fn progress(self) -> Option<&'a MemberProgress> {
        self.report.progress.as_ref().filter(|it| !it.preview)?.members.get(self.member.key())
    }

    /// The gates that the engine reports. Empty during a move, when they describe the destination ALB.
    fn reported(self) -> &'a [Gate] {
        self.progress().filter(|it| it.alb_move.is_none()).map(|it| &it.gates[..]).unwrap_or_default()
    }

    fn reconciled(self) -> GateStatus<Finding> {
        let (report, id) = (self.report, &self.report.group.id);
        let own_blocker = self.own_findings().find(|it| it.effect.blocks());
        if let Some(group) = IsolationRecord::origin(self.member.metadata()) {
            return GateStatus::closed(format!("it is isolated from {group}, and not served"));
        }
        if !self.member.is_active() {
            return GateStatus::because("no controller takes it", own_blocker.or(self.own_findings().next()));
        }
        let blocked = || {
            let stale = self.member.address().map(|_| ", so its address may be stale").unwrap_or_default();
            GateStatus::because(
                format!("{id} is blocked{stale}"),
                own_blocker.or(report.findings.iter().find(|it| it.stops_owner())),
            )
        };
        // albscope holds back only the faulty member, so a sibling's fault does not count.
        if self.owner() == Owner::Albscope {
            let hold = self.progress().and_then(|it| it.hold.as_ref());
            let unknown = report.progress.as_ref().and_then(|progress| progress.unknown_error());
            return match (hold, own_blocker) {
                (Some(hold), finding) => GateStatus::because(format!("it is held back: {hold}"), finding),
                (None, Some(finding)) => GateStatus::because("it is held back", Some(finding)),
                (None, None) if report.state == GroupState::Blocked => blocked(),
                (None, None) if let Some(error) = unknown => GateStatus::closed(error.to_string()),
                (None, None) if self.progress().is_some() => GateStatus::Open,
                (None, None) => GateStatus::Unchecked(format!("no engine is seen to reconcile {id}")),
            };
        }
        match report.state {
            GroupState::Blocked => blocked(),
            _ if report.last_attempt_failed() => GateStatus::closed(format!(
                "{}'s last attempt on {id} failed. To cut its wait short: {}",
                id.owner,
                Intent::Retry(vec![id.clone()]).command()
            )),
            _ if self.is_owner_down() => {
                GateStatus::closed(format!("{} is not running, so its latest edits may not be deployed", self.owner()))
            }
            _ if let Some(closed) = gateway::obstacle(self) => closed,
            GroupState::Unknown => GateStatus::Unchecked(report.summary.clone()),
            _ if self.owner() == Owner::Other => GateStatus::Unchecked("albscope does not know its controller".into()),
            GroupState::Degraded | GroupState::Pending | GroupState::Ready => GateStatus::Open,
        }
    }

    fn address(self) -> GateStatus<Finding> {
        let Some(address) = self.member.address() else { return self.missing_address() };
        if let Some(overwritten) = self.finding(codes::ADDRESS_OF_KIAC) {
            return GateStatus::because(format!("{address} is KIAC's"), Some(overwritten));
        }
        if let Some(gone) = self.finding(codes::ALB_GONE) {
            return GateStatus::because(format!("{address} is stale"), Some(gone));
        }
        let ActionContext { analyzer, snapshot, .. } = self.cx;
        let mut left = analyzer
            .groups_of(self.member.key())
            .iter()
            .skip(1)
            .filter(|id| !id.is_gateway())
            .filter_map(|id| snapshot.group(id));
        let former = left
            .find(|it| it.group.active().next().is_none() || it.group.active().any(|it| it.address() == Some(address)));
        let tagged = balancer::find(self).and_then(|alb| alb.group.as_ref()).filter(|_| self.owner() != Owner::Kiac);
        match tagged.or(former.map(|it| &it.group.id)).filter(|id| **id != self.report.group.id) {
            Some(other) => GateStatus::closed(format!("{address} is still that of {other}")),
            None => GateStatus::Open,
        }
    }

    /// The address gate of an Ingress without one. KIAC posts no Events, so only AWS can show why it has none.
    fn missing_address(self) -> GateStatus<Finding> {
        const WHY: &str = "none is published yet";
        if self.owner() != Owner::Kiac {
            return GateStatus::closed(WHY);
        }
        match self.own_findings().find(|it| it.effect.blocks() || it.code == codes::ADDRESS_DELAYED) {
            None if balancer::is_placement_loading(self) => GateStatus::Loading,
            cause => GateStatus::because(WHY, cause),
        }
    }

    fn waive(self, gate: Gate<Finding>) -> Gate<Finding> {
        let waiver = SKIP_ANNOTATIONS.into_iter().find(|key| self.member.metadata().annotation(key) == Some("true"));
        gate.kind.with(match (gate.status, waiver) {
            (GateStatus::Closed { why, .. }, Some(by)) => GateStatus::Waived { why, by },
            (GateStatus::Loading, Some(by)) => GateStatus::Waived { why: "it was not read".into(), by },
            (status, _) => status,
        })
    }
}
