//! Derives from a snapshot which AWS resources to poll, at what priority and how often.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;

use super::job::PollJob;
use crate::diagnose::{AlbReport, CertificateReport, GroupReport, GroupState, Snapshot, StackReport};
use crate::model::aws::{BalancerState, NetworkName, TargetHealth, TargetState};
use crate::model::{CoverageGap, GroupId, Lookup};

/// The groups and the ALB that are polled first: selected in the console, or waited for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PollFocus {
    pub group: Option<GroupId>,
    /// The selected ALB's ARN or name.
    pub load_balancer: Option<String>,
    /// The groups whose ALBs a move or a `wait` is waiting for.
    pub awaited: BTreeSet<GroupId>,
    /// Whether nothing is read for groups that are not awaited.
    pub is_exclusive: bool,
    /// The only target groups whose health is read. `None` for all.
    pub target_groups: Option<BTreeSet<String>>,
}

/// Most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PollPriority {
    List,
    Awaited,
    AwaitedHealth,
    Selected,
    SelectedHealth,
    Failing,
    Routine,
    FailingHealth,
    RoutineHealth,
}

impl PollPriority {
    /// This priority's fraction of the call budget. All but the two `Awaited` priorities add up to one half.
    pub fn share(self) -> f64 {
        match self {
            Self::List => 0.06,
            Self::Awaited => 0.25,
            Self::AwaitedHealth => 0.2,
            Self::Selected => 0.12,
            Self::SelectedHealth => 0.04,
            Self::Failing => 0.08,
            Self::Routine => 0.14,
            Self::FailingHealth | Self::RoutineHealth => 0.03,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PollPolicy {
    pub priority: PollPriority,
    /// The time between polls, if the call budget allows.
    pub interval: SignedDuration,
}

impl PollPolicy {
    pub const fn new(priority: PollPriority, seconds: i64) -> Self {
        Self { priority, interval: SignedDuration::from_secs(seconds) }
    }
}

pub type PollSet = BTreeMap<PollJob, PollPolicy>;

/// The jobs that a snapshot needs. `describe` selects the certificates to read individually.
pub fn poll_set(snapshot: &Snapshot, focus: &PollFocus, describe: impl Fn(&CertificateReport) -> bool) -> PollSet {
    let aws = &snapshot.aws;
    let any_busy = aws.stacks.iter().any(|report| report.stack.status.is_busy());
    let mut jobs = PollSet::from([
        (PollJob::Inventory, PollPolicy::new(PollPriority::List, 60)),
        (PollJob::Quotas, PollPolicy::new(PollPriority::List, 3600)),
        (PollJob::Certificates, PollPolicy::new(PollPriority::List, 300)),
        (PollJob::Stacks, PollPolicy::new(PollPriority::List, if any_busy { 15 } else { 60 })),
    ]);

    let selected = AlbsOfGroups::by(focus.group.iter().filter_map(|id| snapshot.group(id)).map(AsRef::as_ref));
    let awaited = AlbsOfGroups::by(focus.awaited.iter().filter_map(|id| snapshot.group(id)).map(AsRef::as_ref));
    let failing =
        snapshot.groups.iter().filter(|report| matches!(report.state, GroupState::Blocked | GroupState::Degraded));
    let failing = AlbsOfGroups::by(failing.map(AsRef::as_ref));
    let mut selected_stacks = BTreeSet::new();
    let is_read = |group: &GroupId| !focus.is_exclusive || focus.awaited.contains(group);
    let albs = || aws.load_balancers.iter().filter(|alb| !focus.is_exclusive || awaited.includes(alb));
    for alb in albs() {
        let chosen = focus.load_balancer.as_ref().is_some_and(|id| *id == alb.balancer.arn || *id == alb.balancer.name);
        let is_awaited = awaited.includes(alb);
        let (contents, health) = if is_awaited || chosen || selected.includes(alb) {
            selected_stacks.extend(alb.stack.iter().map(|report| &report.stack.id));
            let (priority, seconds) =
                if is_awaited { (PollPriority::Awaited, 10) } else { (PollPriority::Selected, 20) };
            let groups = alb.balancer.security_groups.iter().cloned().map(NetworkName::SecurityGroup);
            jobs.extend(groups.map(|name| (PollJob::Network(name), PollPolicy::new(PollPriority::Selected, 120))));
            (PollPolicy::new(priority, seconds), PollPolicy::new(PollPriority::SelectedHealth, 20))
        } else if failing.includes(alb) || is_failing(alb) {
            (PollPolicy::new(PollPriority::Failing, 60), PollPolicy::new(PollPriority::FailingHealth, 60))
        } else {
            (PollPolicy::new(PollPriority::Routine, 300), PollPolicy::new(PollPriority::RoutineHealth, 300))
        };
        jobs.insert(PollJob::Contents(alb.balancer.arn.clone()), contents);
        jobs.extend(health_jobs(alb).map(|job| (job, health)));
        if is_awaited {
            jobs.extend(awaited_jobs(alb));
        }
    }

    if let Some(only) = &focus.target_groups {
        jobs.retain(|job, _| !matches!(job, PollJob::Health(arn) if !only.contains(arn)));
    }
    for report in snapshot.groups.iter().filter(|report| is_read(&report.group.id)) {
        // Once the missing resource has been made, the finding should not linger.
        let policy = match report.state {
            GroupState::Blocked => PollPolicy::new(PollPriority::Failing, 60),
            _ => PollPolicy::new(PollPriority::Routine, 600),
        };
        for name in &report.network {
            let known = jobs.entry(PollJob::Network(name.clone())).or_insert(policy);
            *known = policy.min(*known);
        }
    }

    let is_needed = |certificate: &CertificateReport| {
        let mut groups = focus.awaited.iter().filter_map(|id| snapshot.group(id));
        !focus.is_exclusive
            || albs().any(|alb| certificate.load_balancers.contains(&alb.balancer.name))
            || groups
                .any(|report| certificate.needed_by.iter().any(|need| report.group.member(&need.ingress).is_some()))
    };
    for report in aws.certificates.iter().filter(|report| describe(report) && is_needed(report)) {
        jobs.insert(PollJob::Certificate(report.arn.clone()), PollPolicy::new(PollPriority::Routine, 600));
    }
    let stacks = aws.stacks.iter().filter(|report| report.group.as_ref().map_or(!focus.is_exclusive, is_read));
    for StackReport { stack, group, .. } in stacks.map(AsRef::as_ref) {
        let selected = selected_stacks.contains(&stack.id) || (group.is_some() && *group == focus.group);
        if selected || !stack.status.has_succeeded() {
            // A finished operation's events do not change, and the stack list shows when a new operation starts.
            let seconds = if stack.status.is_busy() { 15 } else { 3600 };
            let priority = if selected { PollPriority::Selected } else { PollPriority::Failing };
            jobs.insert(PollJob::StackEvents(stack.id.clone()), PollPolicy::new(priority, seconds));
        }
    }
    jobs
}

/// The faster polls for an awaited ALB: target groups without a healthy target, and the ALB list while it provisions.
fn awaited_jobs(alb: &AlbReport) -> impl Iterator<Item = (PollJob, PollPolicy)> {
    let health = unhealthy_jobs(alb).map(|job| (job, PollPolicy::new(PollPriority::AwaitedHealth, 5)));
    let is_new = alb.balancer.state == BalancerState::Provisioning;
    health.chain(is_new.then_some((PollJob::Inventory, PollPolicy::new(PollPriority::Awaited, 10))))
}

/// The health jobs of the ALB's target groups that are not known to have a healthy target.
pub fn unhealthy_jobs(alb: &AlbReport) -> impl Iterator<Item = PollJob> {
    let any_healthy = |targets: &[TargetHealth]| targets.iter().any(|target| target.state == TargetState::Healthy);
    let backends = alb.usage.iter().flat_map(|usage| &usage.backends);
    let unhealthy = backends.filter(move |backend| !backend.targets.as_deref().is_some_and(any_healthy));
    unhealthy.map(|backend| PollJob::Health(backend.target_group.clone()))
}

/// Whether to describe the certificate by ARN. Includes failed lookups, since one error fails all pending lookups.
pub fn needs_describe(report: &CertificateReport) -> bool {
    matches!(
        report.certificate,
        Lookup::Unknown(CoverageGap::Loading | CoverageGap::Forbidden | CoverageGap::Failed(_))
    ) && report.arn.split(':').nth(2) == Some("acm")
}

pub fn health_jobs(alb: &AlbReport) -> impl Iterator<Item = PollJob> {
    alb.usage.iter().flat_map(|usage| &usage.contents.target_groups).map(|group| PollJob::Health(group.arn.clone()))
}

fn is_failing(alb: &AlbReport) -> bool {
    let mut gauges = alb.usage.iter().flat_map(|usage| usage.gauges());
    gauges.any(|gauge| gauge.wanted.unwrap_or(gauge.used) > gauge.limit)
        || alb.stack.as_ref().is_some_and(|report| !report.stack.status.has_succeeded())
}

/// Matches the ALBs of some groups: by the group's tag, or by the address in a member's status.
pub struct AlbsOfGroups<'a> {
    groups: BTreeSet<&'a GroupId>,
    addresses: BTreeSet<&'a str>,
}

impl<'a> AlbsOfGroups<'a> {
    pub fn by(groups: impl Iterator<Item = &'a GroupReport> + Clone) -> Self {
        Self {
            groups: groups.clone().map(|report| &report.group.id).collect(),
            addresses: groups.flat_map(addresses).collect(),
        }
    }

    pub fn includes(&self, alb: &AlbReport) -> bool {
        alb.group.as_ref().is_some_and(|id| self.groups.contains(id))
            || self.addresses.contains(alb.balancer.dns_name.as_str())
    }
}

pub fn addresses(report: &GroupReport) -> impl Iterator<Item = &str> {
    report.group.members.iter().filter_map(|member| member.address())
}
