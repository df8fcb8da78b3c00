//! Whether an Ingress is ready for traffic, gate by gate, whoever its owner is.
//!
//! An address alone proves little, since no controller ever removes one from an Ingress's status.

mod backends;
mod balancer;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use super::{ActionContext, Intent, pulumi_advice};
use crate::diagnose::{Code, Finding, GroupReport, GroupState, codes};
use crate::model::objects::Ingress;
use crate::model::{
    Gate, GateKind, GateStatus, IsolationRecord, Lookup, Member, MemberProgress, ObjectKey, Owner, SKIP_AWAIT,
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
        let absent =
            |why: &str| Self { gates: vec![GateKind::Exists.with(GateStatus::closed(why))], advice: Vec::new() };
        let ingress = match cx.analyzer.world().get::<Ingress>(key) {
            Lookup::Found(ingress) if ingress.metadata.is_terminating() => return absent("it is being deleted"),
            Lookup::Found(ingress) => ingress,
            Lookup::Missing => return absent("there is no such Ingress yet"),
            Lookup::Unknown(gap) => return absent(&format!("it could not be read ({})", gap.name())),
        };
        let report = cx.analyzer.groups_of(key).first().and_then(|id| cx.snapshot.group(id));
        let Some(report) = report else { return absent("it is in no group") };
        let subject = GateSubject { cx, ingress, report };

        let mut gates = vec![
            GateKind::Exists.with(GateStatus::Open),
            GateKind::Reconciled.with(subject.reconciled()),
            GateKind::Address.with(subject.address()),
        ];
        gates.extend(balancer::gates(subject));
        gates.extend(backends::gates(subject).into_iter().map(|gate| subject.waive(gate)));

        let skip = Intent::SkipAwait { ingress: key.clone(), undo: false };
        let skip = is_worth_skipping(&gates).then(|| format!("To waive the soft gates: {}", skip.command()));
        Self { gates, advice: skip.into_iter().chain(pulumi_advice(ingress)).collect() }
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
    ingress: &'a Arc<Ingress>,
    report: &'a GroupReport,
}

/// Whether only backends that may be empty on purpose are awaited. Otherwise skipping would hide a fault.
fn is_worth_skipping(gates: &[Gate<Finding>]) -> bool {
    let mut closed = gates.iter().filter(|gate| gate.kind.is_soft() && gate.status.is_blocking()).peekable();
    closed.peek().is_some() && closed.all(|gate| backends::may_be_intended(&gate.status))
}

impl<'a> GateSubject<'a> {
    fn owner(self) -> Owner {
        self.report.group.id.owner
    }

    fn is_owner_down(self) -> bool {
        let controllers = self.cx.analyzer.controllers();
        match self.owner() {
            Owner::Lbc => self.report.lbc.outage.is_some(),
            Owner::Kiac => controllers.kiac_for(self.ingress).outage.is_some(),
            Owner::Albscope | Owner::AutoMode | Owner::Other => false,
        }
    }

    fn own_findings(self) -> impl Iterator<Item = &'a Finding> {
        self.report.findings.iter().filter(move |it| it.blames(self.ingress.key()))
    }

    fn finding(self, code: Code) -> Option<&'a Finding> {
        self.own_findings().find(|it| it.code == code)
    }

    /// The Ingress's progress, as reported by a running albscope engine.
    fn progress(self) -> Option<&'a MemberProgress> {
        self.report.progress.as_ref().filter(|it| !it.preview)?.members.get(self.ingress.key())
    }

    /// The gates that the engine reports. Empty during a move, when they describe the destination ALB.
    fn reported(self) -> &'a [Gate] {
        self.progress().filter(|it| it.alb_move.is_none()).map(|it| &it.gates[..]).unwrap_or_default()
    }

    fn reconciled(self) -> GateStatus<Finding> {
        let (report, id) = (self.report, &self.report.group.id);
        let own_blocker = self.own_findings().find(|it| it.effect.blocks());
        if let Some(group) = IsolationRecord::origin(&self.ingress.metadata) {
            return GateStatus::closed(format!("it is isolated from {group}, and not served"));
        }
        if !report.group.member(self.ingress.key()).is_some_and(Member::is_active) {
            return GateStatus::because("no controller takes it", own_blocker.or(self.own_findings().next()));
        }
        let blocked = || {
            let stale = self.ingress.address().map(|_| ", so its address may be stale").unwrap_or_default();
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
            GroupState::Unknown => GateStatus::Unchecked(report.summary.clone()),
            _ if self.owner() == Owner::Other => GateStatus::Unchecked("albscope does not know its controller".into()),
            GroupState::Degraded | GroupState::Pending | GroupState::Ready => GateStatus::Open,
        }
    }

    fn address(self) -> GateStatus<Finding> {
        let Some(address) = self.ingress.address() else { return self.missing_address() };
        if let Some(overwritten) = self.finding(codes::ADDRESS_OF_KIAC) {
            return GateStatus::because(format!("{address} is KIAC's"), Some(overwritten));
        }
        if let Some(gone) = self.finding(codes::ALB_GONE) {
            return GateStatus::because(format!("{address} is stale"), Some(gone));
        }
        let ActionContext { analyzer, snapshot, .. } = self.cx;
        let mut left = analyzer.groups_of(self.ingress.key()).iter().skip(1).filter_map(|id| snapshot.group(id));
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
        let waiver = SKIP_ANNOTATIONS.into_iter().find(|key| self.ingress.metadata.annotation(key) == Some("true"));
        gate.kind.with(match (gate.status, waiver) {
            (GateStatus::Closed { why, .. }, Some(by)) => GateStatus::Waived { why, by },
            (GateStatus::Loading, Some(by)) => GateStatus::Waived { why: "it was not read".into(), by },
            (status, _) => status,
        })
    }
}
