//! A simulated LBC: its triggers, its reconciles with exponential backoff, and their results.

mod deploy;
mod failure;
mod gateway;
mod targets;
mod watch;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use self::deploy::LbcResources;
use self::failure::LbcError;
use self::watch::LbcWatch;
use super::Sim;
use super::aws::Account;
use super::cluster::ClusterState;
use super::recorder::EventRecorder;
use crate::diagnose::GroupReport;
use crate::model::objects::EventType;
use crate::model::{GroupId, Kind, Member, Object, ObjectRef, Observation, Owner};

pub struct SimLbc {
    /// The longest that a queued group waits for a worker.
    pub lag: SignedDuration,
    pub rng: fastrand::Rng,
    /// Whether LBC's IAM role lacks permission to associate a web ACL.
    pub is_denied_waf: bool,
    watch: LbcWatch,
    /// The work queue. A group has at most one entry, so an early reconcile cancels its backoff timer.
    queue: BTreeMap<GroupId, LbcQueueEntry>,
    resources: LbcResources,
    recorder: EventRecorder,
}

#[derive(Clone, Copy)]
struct LbcQueueEntry {
    due: Timestamp,
    failures: u32,
}

impl SimLbc {
    /// An LBC that last deployed every group successfully at `now`, even a group that is broken.
    pub fn settled(sim: &Sim, now: Timestamp) -> Self {
        sim.advance(now);
        let (cluster, account) = (&mut *sim.cluster.lock(), &mut *sim.aws.account());
        cluster.store.take_changes();
        let mut lbc = Self {
            lag: SignedDuration::ZERO,
            rng: fastrand::Rng::with_seed(0),
            is_denied_waf: false,
            watch: LbcWatch::new(cluster.store.lists()),
            queue: BTreeMap::new(),
            resources: LbcResources::default(),
            recorder: EventRecorder::default(),
        };
        let timing = account.timing;
        (account.timing.health, account.timing.load_balancer) = Default::default();
        for report in lbc.watch.groups(now).iter().filter(|report| report.group.id.owner == Owner::Lbc) {
            _ = lbc.deploy(report, cluster, account, now);
        }
        account.timing = timing;
        lbc
    }

    /// Runs LBC and `sim` up to `now`. Takes the cluster's changes and returns them.
    pub fn advance(&mut self, sim: &Sim, now: Timestamp) -> Vec<Observation> {
        let mut all_changes = Vec::new();
        loop {
            let at = self.next_due().into_iter().chain(sim.next_due()).fold(now, Timestamp::min);
            sim.advance(at);
            let (cluster, account) = (&mut *sim.cluster.lock(), &mut *sim.aws.account());
            let changes = cluster.store.take_changes();
            self.resources.sync(&changes, cluster, account, at);
            self.watch.observe(&changes, at).into_iter().for_each(|group| self.wake(group, at));
            let due = self.queue.iter().find(|(_, entry)| entry.due <= at).map(|(group, _)| group.clone());
            match due.and_then(|group| self.queue.remove_entry(&group)) {
                Some((group, entry)) => self.work(group, entry.failures, cluster, account, at),
                None if at == now && changes.is_empty() => return all_changes,
                None => {}
            }
            all_changes.extend(changes);
        }
    }

    pub fn next_due(&self) -> Option<Timestamp> {
        self.queue.values().map(|entry| entry.due).chain(self.resources.next_due()).min()
    }

    pub fn wake(&mut self, group: GroupId, now: Timestamp) {
        let due = now + self.lag.mul_f64(self.rng.f64());
        let entry = self.queue.entry(group).or_insert(LbcQueueEntry { due, failures: 0 });
        entry.due = entry.due.min(due);
    }

    /// Reconciles a queued group, and requeues it with backoff on an error.
    fn work(&mut self, group: GroupId, failures: u32, cluster: &mut ClusterState, aws: &mut Account, now: Timestamp) {
        let Some(report) = self.watch.groups(now).into_iter().find(|report| report.group.id == group) else { return };
        let Err(failure) = self.attempt(&report, cluster, aws, now) else { return };
        if let Some((reason, message)) = failure.event(now) {
            gateway::report_failure(&report, cluster, now);
            self.emit_event(&report, cluster, EventType::Warning, reason, &message, now);
        }
        let due = now + SignedDuration::from_millis((5 << failures.min(18)).min(1_000_000));
        self.queue.insert(group, LbcQueueEntry { due, failures: failures + 1 });
    }

    /// Reconciles a group once, stopping at the first error.
    fn attempt(
        &mut self,
        report: &GroupReport,
        cluster: &mut ClusterState,
        account: &mut Account,
        now: Timestamp,
    ) -> Result<(), LbcError> {
        failure::on_loading(report)?;
        gateway::accept_routes(report, cluster, now);
        for member in ingresses(report).filter(|member| !member.claimed) {
            set_claim(cluster, &report.group.id, member, true)?;
        }
        failure::on_building(report, account)?;
        self.deploy(report, cluster, account, now)
    }

    fn deploy(
        &mut self,
        report: &GroupReport,
        cluster: &mut ClusterState,
        account: &mut Account,
        now: Timestamp,
    ) -> Result<(), LbcError> {
        let address = self.resources.deploy(report, cluster, account, now)?;
        let asks_for_waf = |member: &Member| deploy::annotation(member.ingress(), "wafv2-acl-arn").map(str::to_owned);
        if let Some(acl) = report.group.active().find_map(asks_for_waf).filter(|_| self.is_denied_waf) {
            return Err(LbcError::waf_denied(&acl));
        }
        self.watch.follow_secrets(report);
        // A member that has left the group keeps its old address.
        gateway::report_success(report, address.as_deref(), self.resources.balancer(&report.group.id), cluster, now);
        for member in ingresses(report).filter(|member| member.address() != address.as_deref()) {
            let status = json!({"loadBalancer": {"ingress": [{"hostname": address}]}});
            cluster.edit(&reference(member), |ingress| ingress["status"] = status);
        }
        for member in report
            .group
            .members
            .iter()
            .filter(|member| member.claimed && !member.is_active() && member.gateway().is_none())
        {
            set_claim(cluster, &report.group.id, member, false)?;
        }
        self.emit_event(report, cluster, EventType::Normal, "SuccessfullyReconciled", "Successfully reconciled", now);
        Ok(())
    }

    /// Records the same Event on every active Ingress, or on the Gateway.
    fn emit_event(
        &mut self,
        report: &GroupReport,
        cluster: &mut ClusterState,
        r#type: EventType,
        reason: &'static str,
        message: &str,
        now: Timestamp,
    ) {
        for member in report.group.active().filter(|it| matches!(it.kind(), Kind::Ingress | Kind::Gateway)) {
            self.recorder.record(&mut cluster.store, member.key(), r#type, reason, message, now);
        }
    }
}

fn ingresses(report: &GroupReport) -> impl Iterator<Item = &Member> {
    report.group.active().filter(|member| member.kind() == Kind::Ingress)
}

fn reference(member: &Member) -> ObjectRef {
    member.key().member_object()
}

/// Adds or removes the group's finalizer. LBC's own webhook validates this write too.
fn set_claim(cluster: &mut ClusterState, group: &GroupId, member: &Member, is_claimed: bool) -> Result<(), LbcError> {
    let (own, held) = (group.finalizer(), cluster.store.get(&reference(member)).map(Object::metadata));
    let others = held.iter().flat_map(|it| &it.finalizers).filter(|it| Some(*it) != own.as_ref());
    let finalizers = json!(Vec::from_iter(others.chain(own.iter().filter(|_| is_claimed))));
    let result = cluster.update(&reference(member), |ingress| ingress["metadata"]["finalizers"] = finalizers);
    result.map_err(|denial| LbcError::Finalizer { is_added: is_claimed, denial: denial.to_string() })
}
