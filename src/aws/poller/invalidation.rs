//! Finds the poll results that a change invalidates. Old AWS data beside new Kubernetes data would raise false alarms.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::{EitherOrBoth, Itertools};

use super::job::PollJob;
use super::poll_set::{AlbsOfGroups, addresses, unhealthy_jobs};
use crate::diagnose::{GroupReport, Snapshot, StackReport};
use crate::model::Owner;

/// The jobs whose last result may be out of date, given how the snapshot has changed.
pub fn invalidated(old: &Snapshot, new: &Snapshot) -> BTreeSet<PollJob> {
    let mut jobs = BTreeSet::new();
    let known: BTreeSet<_> = new.aws.load_balancers.iter().map(|alb| alb.balancer.dns_name.as_str()).collect();
    let mut changed = Vec::new();
    for pair in old.groups.iter().merge_join_by(&new.groups, |old, new| old.group.id.cmp(&new.group.id)) {
        if matches!(&pair, EitherOrBoth::Both(old, new) if !was_touched(old, new)) {
            continue;
        }
        let (before, after) = pair.map_any(AsRef::<GroupReport>::as_ref, AsRef::as_ref).left_and_right();
        let had: BTreeSet<_> = before.into_iter().flat_map(addresses).collect();
        let has: BTreeSet<_> = after.into_iter().flat_map(addresses).collect();
        // List the ALBs again: a new address points to an unknown ALB, or a removed one's ALB may be deleted.
        if has.difference(&had).any(|address| !known.contains(address)) || !had.is_subset(&has) {
            jobs.insert(PollJob::Inventory);
        }
        // A new host often comes with a new certificate.
        if !hosts(after).is_subset(&hosts(before)) {
            jobs.insert(PollJob::Certificates);
        }
        jobs.extend(after.iter().flat_map(|report| &report.network).cloned().map(PollJob::Network));
        changed.extend(after.or(before));
    }
    if changed.iter().any(|report| matches!(report.group.id.owner, Owner::Kiac | Owner::Albscope)) {
        jobs.insert(PollJob::Stacks);
    }

    let before: BTreeMap<_, _> = old.aws.stacks.iter().map(|report| (&report.stack.id, &report.stack)).collect();
    let has_moved = |report: &StackReport| before.get(&report.stack.id).is_some_and(|old| **old != report.stack);
    for report in new.aws.stacks.iter().filter(|report| has_moved(report)) {
        jobs.extend([PollJob::Inventory, PollJob::StackEvents(report.stack.id.clone())]);
    }
    let served = AlbsOfGroups::by(changed.into_iter());
    for alb in &new.aws.load_balancers {
        if served.includes(alb) || alb.stack.as_deref().is_some_and(has_moved) {
            jobs.insert(PollJob::Contents(alb.balancer.arn.clone()));
        }
        // Only unhealthy target groups: polling all of a large ALB's on each change would take the whole call budget.
        if served.includes(alb) {
            jobs.extend(unhealthy_jobs(alb));
        }
    }
    jobs
}

/// Whether a group's manifests changed or its owner acted. Findings do not count, because polling changes them.
fn was_touched(old: &Arc<GroupReport>, new: &Arc<GroupReport>) -> bool {
    !Arc::ptr_eq(old, new)
        && (old.group != new.group || old.listeners != new.listeners || old.events.first() != new.events.first())
}

fn hosts(report: Option<&GroupReport>) -> BTreeSet<&str> {
    report.iter().flat_map(|report| &report.group.members).flat_map(|member| member.hosts()).collect()
}
