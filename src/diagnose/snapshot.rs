//! The diagnosis at one moment. Immutable, and cheap to hand to a screen or a report.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::{AwsReport, Finding, codes};
use crate::model::aws::NetworkName;
use crate::model::objects::Event;
use crate::model::{
    AlbMove, CoverageGap, Group, GroupId, GroupProgress, HoldReason, Kind, LbcChange, LbcInstallation, Listener,
    Member, MemberProgress, ObjectKey, Owner,
};
use crate::text::count;

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// Whether a list, or a Secret that a group needs, has yet to arrive.
    pub loading: bool,
    /// Whether a list has yet to arrive. Blocked groups may already show, but no group is ready.
    pub lacks_lists: bool,
    /// Sorted by group id.
    pub groups: Vec<Arc<GroupReport>>,
    /// The installations of LBC that were seen or that groups were judged by, and EKS Auto Mode if it has a group.
    pub controllers: Vec<Arc<LbcInstallation>>,
    /// Findings that belong to no one group.
    pub cluster_findings: Vec<Finding>,
    pub aws: Arc<AwsReport>,
    pub unchecked: Vec<UncheckedItem>,
}

impl Snapshot {
    pub fn unread() -> Self {
        Self { loading: true, lacks_lists: true, ..Self::default() }
    }

    pub fn group(&self, id: &GroupId) -> Option<&Arc<GroupReport>> {
        let index = self.groups.binary_search_by(|report| report.group.id.cmp(id)).ok()?;
        self.groups.get(index)
    }

    pub fn group_of(&self, ingress: &ObjectKey) -> Option<&Arc<GroupReport>> {
        self.groups.iter().find(|report| report.group.member(ingress).is_some())
    }

    pub fn managed(&self) -> impl Iterator<Item = &Arc<GroupReport>> {
        self.groups.iter().filter(|report| report.is_managed())
    }

    /// Drops all that is not about these groups or their controllers, and what was left unread for the others.
    pub fn keep_only(&mut self, groups: &BTreeSet<GroupId>) {
        self.groups.retain(|report| groups.contains(&report.group.id));
        let has_lbc = groups.iter().any(|id| id.owner == Owner::Lbc);
        let of_controllers = [Kind::Deployment, Kind::Lease, Kind::ValidatingWebhookConfiguration];
        self.cluster_findings.retain(|it| {
            it.origin
                .as_ref()
                .map_or(has_lbc && it.code == codes::VERSION_UNMODELLED, |it| of_controllers.contains(&it.object.kind))
        });
        self.unchecked.retain(|item| item.why != CoverageGap::Loading);
        let members: BTreeSet<_> = self.groups.iter().flat_map(|it| &it.group.members).map(Member::key).collect();
        let is_kept = |group: &Option<GroupId>| group.as_ref().is_some_and(|id| groups.contains(id));
        let aws = Arc::make_mut(&mut self.aws);
        aws.load_balancers.retain(|alb| is_kept(&alb.group));
        aws.stacks.retain(|stack| is_kept(&stack.group));
        aws.certificates.retain(|certificate| {
            certificate.needed_by.iter().any(|need| members.contains(&need.ingress))
                || aws.load_balancers.iter().any(|alb| certificate.load_balancers.contains(&alb.balancer.name))
        });
    }

    /// Adds a finding to its group, or to the cluster's if the group is gone.
    pub fn add(&mut self, finding: Finding) {
        let index = finding.group.as_ref().and_then(|id| self.groups.binary_search_by(|it| it.group.id.cmp(id)).ok());
        let findings =
            index.map_or(&mut self.cluster_findings, |index| &mut Arc::make_mut(&mut self.groups[index]).findings);
        findings.insert(findings.partition_point(|other| other.severity <= finding.severity), finding);
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.cluster_findings.iter().chain(self.groups.iter().flat_map(|report| &report.findings))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct GroupReport {
    pub group: Group,
    /// The installation that the group was judged by. It has the defaults if the owner does not run LBC.
    pub lbc: Arc<LbcInstallation>,
    pub state: GroupState,
    /// The state in one line: the blocking error, "fixed, awaiting retry", or what is unknown.
    pub summary: String,
    pub retry: Option<NextRetry>,
    /// Sorted worst first.
    pub findings: Vec<Finding>,
    /// The desired listeners. While the group is blocked, the ALB serves an older configuration.
    pub listeners: Vec<Listener>,
    /// The members' Events, newest first.
    pub events: Vec<Arc<Event>>,
    /// The subnets and security groups that the members name, for the poller to look up.
    pub network: Vec<NetworkName>,
    /// The engine's progress, for a managed group.
    pub progress: Option<Arc<GroupProgress>>,
}

impl GroupReport {
    pub fn is_managed(&self) -> bool {
        self.group.id.owner == Owner::Albscope
    }

    /// The owner's name, with LBC's release.
    pub fn controller(&self) -> String {
        if self.group.id.owner.runs_lbc() { self.lbc.to_string() } else { self.group.id.owner.to_string() }
    }

    /// Whether the group is another controller's, of which nothing is known but that it has an address.
    pub fn is_unchecked(&self) -> bool {
        self.group.id.owner == Owner::Other && self.state == GroupState::Ready
    }

    /// Whether a rule's priority is its position. A managed group's have gaps, and Auto Mode's are unconfirmed.
    pub fn has_known_priorities(&self) -> bool {
        !matches!(self.group.id.owner, Owner::Albscope | Owner::AutoMode) && self.has_known_order()
    }

    /// Whether the rules are in the order that the controller gives them. For Gateways that changed with each release.
    pub fn has_known_order(&self) -> bool {
        !self.group.id.is_gateway() || self.lbc.flags.has(LbcChange::ModelledGateways)
    }

    /// Whether some member is a manifest that no controller has seen.
    pub fn is_proposal(&self) -> bool {
        let is_manifest = |member: &Member| member.metadata().created.is_none() && member.address().is_none();
        self.group.members.iter().any(|member| member.metadata().is_proposed || is_manifest(member))
    }

    pub fn member_progress(&self, key: &ObjectKey) -> Option<&MemberProgress> {
        self.progress.as_ref()?.members.get(key)
    }

    /// The member's move between ALBs. Its annotation outranks the engine's progress, which needs a running engine.
    pub fn alb_move(&self, member: &Member) -> Option<AlbMove> {
        let reported = || self.member_progress(member.key())?.alb_move.clone();
        AlbMove::of(member.metadata()).or_else(reported).filter(|_| self.is_managed())
    }

    /// A fault that a check still finds, and that the owner's next attempt therefore fails on.
    pub fn certain_blocker(&self) -> Option<&Finding> {
        let mut blockers =
            self.findings.iter().filter(|it| it.stops_owner() && it.effect.blocks() && !it.is_only_reported);
        // The engine's own errors, such as a refused call, show only in its next attempt.
        blockers.find(|it| self.group.id.owner.runs_lbc() || super::checks::is_certain(it.code, true))
    }

    /// The culprits whose findings block the other members.
    pub fn blockers(&self) -> BTreeSet<&ObjectKey> {
        self.findings.iter().filter(|finding| finding.blocks_others()).flat_map(Finding::culprits).collect()
    }

    /// The members that are blocked only by another's finding, in rule order.
    pub fn waiting(&self) -> Vec<&ObjectKey> {
        if !self.findings.iter().any(Finding::blocks_others) {
            return Vec::new();
        }
        let (blockers, held_back) = (self.blockers(), self.held_back());
        let members = self.group.members.iter().filter(|it| it.kind() != Kind::Gateway).map(Member::key);
        members.filter(|key| !blockers.contains(key) && !held_back.contains(key)).collect()
    }

    /// The members that albscope's engine skips while it reconciles the rest. Empty for other controllers' groups.
    pub fn held_back(&self) -> BTreeSet<&ObjectKey> {
        if self.is_managed() { held_back(&self.findings, self.progress.as_deref()) } else { BTreeSet::new() }
    }
}

pub(super) fn held_back<'a>(findings: &'a [Finding], progress: Option<&'a GroupProgress>) -> BTreeSet<&'a ObjectKey> {
    let culprits = findings.iter().filter(|it| it.effect == super::Impact::BlocksIngress).flat_map(Finding::culprits);
    // Members that wait behind a culprit have no finding of their own.
    let members = progress.into_iter().flat_map(|progress| &progress.members);
    let behind = members.filter(|(_, member)| matches!(member.hold, Some(HoldReason::Behind { .. })));
    culprits.chain(behind.map(|(key, _)| key)).collect()
}

/// A group's overall state, ordered worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum GroupState {
    /// The controller's next attempt will fail.
    Blocked,
    /// The controller has succeeded, but some traffic goes wrong.
    Degraded,
    /// Nothing blocks the group, but its controller has not yet reconciled it.
    Pending,
    /// An object that could block the group was unreadable, and the controller's Events show no success.
    Unknown,
    /// The controller has succeeded and no check objects.
    Ready,
}

/// The time at which the controller next retries a failing group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NextRetry {
    pub at: Timestamp,
    /// The number of consecutive failures so far, if known.
    pub failures: Option<u32>,
    pub certainty: RetryCertainty,
}

impl NextRetry {
    /// Returns ", after 3 failures", or an empty string if the number is unknown.
    pub fn after_failures(&self) -> String {
        self.failures.map(|n| format!(", after {}", count(n as usize, "failure"))).unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum RetryCertainty {
    /// The deadline that albscope's own engine has set.
    Exact,
    /// Worked out from the controller's Events.
    Estimated,
    /// The Events cannot tell: the attempt comes at this time or sooner.
    UpperBound,
}

/// A part of the cluster or of AWS that could not be read, and so was not checked.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UncheckedItem {
    /// A kind's plural, such as `secrets`; or `controller`.
    pub what: &'static str,
    pub why: CoverageGap,
    /// A description of what remains unknown, and how to make it readable.
    pub detail: String,
}
