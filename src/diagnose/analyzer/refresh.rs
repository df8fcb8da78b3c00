//! Works out which groups a batch of changes affects, and evaluates them again.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use rayon::prelude::*;

use super::{Analyzer, SETTLE_TIME};
use crate::diagnose::aws::ClusterIdentity;
use crate::diagnose::evaluate::{Evaluation, evaluate};
use crate::model::aws::AwsKey;
use crate::model::gateway::{gateway_memberships, members_naming, missing_parents};
use crate::model::objects::{Event, EventType};
use crate::model::{
    Controllers, Coverage, GroupId, GroupResolver, Kind, Member, Object, ObjectKey, Owner, Reader, WorldKey,
};

/// The fewest groups that are worth another thread, and the most that the first diagnosis waits for.
const MANY_GROUPS: usize = 100;

/// The re-indexing and re-evaluation that a batch of changes requires.
#[derive(Default)]
struct PendingWork {
    detect_controllers: bool,
    reindex_all: bool,
    reindex: BTreeSet<ObjectKey>,
    detect_identity: bool,
    evaluate_all: bool,
    evaluate: BTreeSet<GroupId>,
    /// The groups in which only the engine's progress changed. They are re-evaluated without notifying the engine.
    report: BTreeSet<GroupId>,
}

impl Analyzer {
    pub(super) fn catch_up(&mut self, report: BTreeSet<GroupId>, now: Timestamp) -> bool {
        self.world.aws_mut().stamp(now, &mut |key| self.aws_changes.push(key));
        // Incomplete lists would raise false findings, and everything would be evaluated again anyway.
        if Kind::diagnosed().any(|kind| !kind.is_listed_late() && *self.world.coverage(kind) == Coverage::Loading) {
            return false;
        }
        self.updates.iter_mut().for_each(|updates| updates.changes.extend(self.changes.iter().cloned()));
        let mut work = PendingWork { report, ..self.take_work(now) };
        self.detect_controllers(&mut work, now);
        let settles_at = now.checked_add(SETTLE_TIME).unwrap_or(now);
        self.reindex(&mut work, settles_at);
        self.detect_identity(&mut work);
        if work.evaluate_all {
            work.evaluate.extend(self.group_index.groups().cloned());
        }
        self.put_failing_first(&mut work.evaluate, now);
        self.evaluate(work, now, settles_at);
        self.has_evaluated = true;
        true
    }

    fn take_work(&mut self, now: Timestamp) -> PendingWork {
        let mut work = PendingWork {
            detect_controllers: self.controller_reads.expires.is_some_and(|moment| moment <= now),
            evaluate: self.dependencies.expired(now).cloned().collect(),
            ..PendingWork::default()
        };
        // Each EndpointSlice of a Service reports the Service as changed.
        for change in std::mem::take(&mut self.changes).into_iter().sorted_unstable().dedup() {
            work.evaluate.extend(self.dependencies.readers_of(&change).cloned());
            work.detect_controllers |= self.controller_reads.cluster.binary_search(&change).is_ok();
            let object = match change {
                WorldKey::Object(object) => object,
                WorldKey::Label(_) | WorldKey::Query(_) => continue,
                WorldKey::Coverage(kind) => {
                    work.detect_controllers = true;
                    self.gateway_findings = None;
                    work.reindex_all |= !kind.is_listed_late();
                    // Backends are checked only once all their kinds are in.
                    work.evaluate_all |= !Kind::BACKENDS.contains(&kind) || !self.world.is_loading();
                    continue;
                }
            };
            self.gateway_findings.take_if(|_| object.kind.is_for_gateways());
            match object.kind {
                Kind::Gateway | Kind::ListenerSet => {
                    let children = members_naming(&self.world, &object).map(Object::reference);
                    work.reindex.extend(children.chain([object.clone()]).map(|it| it.member_key()));
                }
                Kind::Ingress | Kind::HTTPRoute | Kind::GRPCRoute => _ = work.reindex.insert(object.member_key()),
                Kind::GatewayClass => work.reindex_all = true,
                Kind::IngressClass => (work.detect_controllers, work.reindex_all) = (true, true),
                Kind::IngressClassParams | Kind::AutoModeParams | Kind::Namespace => work.reindex_all = true,
                Kind::Deployment | Kind::Lease | Kind::ValidatingWebhookConfiguration => work.detect_controllers = true,
                _ => {}
            }
        }
        for key in std::mem::take(&mut self.aws_changes) {
            work.evaluate.extend(self.dependencies.readers_in_aws(&key).cloned());
            work.evaluate_all |= key == AwsKey::Everything;
            // KIAC's groups are defined by its stacks, so a change in AWS can regroup Ingresses.
            work.reindex_all |= matches!(key, AwsKey::Everything | AwsKey::Address(_) | AwsKey::Group(_));
        }
        work
    }

    fn detect_controllers(&mut self, work: &mut PendingWork, now: Timestamp) {
        if !work.detect_controllers {
            return;
        }
        let reader = Reader::new(&self.world, now);
        let detected = Controllers::detect(&self.world, &reader, self.given_version);
        self.controller_reads = reader.finish();
        if detected != self.controllers {
            self.controllers = detected;
            (work.reindex_all, work.evaluate_all) = (true, true);
        }
    }

    fn reindex(&mut self, work: &mut PendingWork, settles_at: Timestamp) {
        if work.reindex_all {
            let held =
                [Kind::Ingress].into_iter().chain(Kind::GATEWAY_MEMBERS).flat_map(|kind| self.world.of_kind(kind));
            let known = self.group_index.keys().chain(&self.parentless).cloned();
            work.reindex.extend(held.map(|object| object.reference().member_key()).chain(known));
        }
        let unclassifiable = self.group_index.unclassifiable();
        let resolver = GroupResolver::new(&self.world, &self.controllers);
        for key in &work.reindex {
            let object = self.world.object(&key.member_object()).found();
            let memberships = match object {
                Some(Object::Ingress(ingress)) => resolver.memberships(ingress),
                Some(other) => gateway_memberships(&self.world, other),
                None => Vec::new(),
            };
            match object.is_some_and(|object| !missing_parents(&self.world, object).is_empty()) {
                true => self.parentless.insert(key.clone()),
                false => self.parentless.remove(key),
            };
            let (old, new) = (self.group_index.member(key), memberships.first().map(|it| &it.member));
            work.detect_identity |= old.and_then(Member::address) != new.and_then(Member::address);
            match new {
                None => _ = self.settles_at.remove(key),
                Some(new) if self.has_evaluated && old.is_none_or(|old| is_edited(old, new)) => {
                    self.settles_at.insert(key.clone(), settles_at);
                }
                Some(_) => {}
            }
            self.group_index.update(key, memberships, &mut work.evaluate);
        }
        work.evaluate_all |= unclassifiable != self.group_index.unclassifiable();
    }

    fn detect_identity(&mut self, work: &mut PendingWork) {
        if work.detect_identity || work.reindex_all {
            let identity = ClusterIdentity::detect(self.world.aws(), &self.controllers, &self.group_index.addresses());
            work.evaluate_all |= identity != self.identity && (identity.is_usable() || self.identity.is_usable());
            self.identity = identity;
            self.aws_report.invalidate();
        }
    }

    /// Limits the first diagnosis of a large cluster to the groups with a Warning Event, so that they show sooner.
    fn put_failing_first(&mut self, groups: &mut BTreeSet<GroupId>, now: Timestamp) {
        let is_loading = self.world.is_loading();
        if is_loading && !self.has_evaluated && groups.len() > MANY_GROUPS {
            let warnings = self.world.all::<Event>().filter(|event| event.r#type == EventType::Warning);
            let members = warnings.filter_map(|event| event.subject()).map(|subject| subject.member_key());
            let failing = members.flat_map(|member| self.groups_of(&member)).cloned().collect();
            let all = std::mem::replace(groups, failing);
            self.postponed = Some((now, &all - groups));
        } else if let Some((_, mut rest)) = self.postponed.take_if(|(at, _)| *at != now || !is_loading) {
            groups.append(&mut rest);
        }
    }

    fn evaluate(&mut self, mut work: PendingWork, now: Timestamp, settles_at: Timestamp) {
        if let Some(updates) = &mut self.updates {
            updates.groups.extend(work.evaluate.iter().filter(|id| id.owner == Owner::Albscope).cloned());
        }
        work.evaluate.append(&mut work.report);
        for id in &work.evaluate {
            let mut before = self.reports.get(id).into_iter().flat_map(|report| &report.group.members);
            if before.any(|member| !self.group_index.groups_of(member.key()).contains(id)) {
                self.departures.insert(id.clone(), settles_at);
            }
        }
        let (ids, unclassifiable) = (Vec::from_iter(work.evaluate), self.group_index.unclassifiable());
        let context = self.eval_context(&unclassifiable, now);
        let of_group = |id| {
            let mut evaluation = evaluate(id, self.group_index.memberships(id)?, &context);
            // Equal rules are shared with the last report, which the screen still holds.
            if let Some(old) = self.reports.get(id).filter(|old| old.listeners == evaluation.report.listeners) {
                evaluation.report.listeners.clone_from(&old.listeners);
            }
            Some(evaluation)
        };
        let evaluations: Vec<_> = ids.par_iter().with_min_len(MANY_GROUPS).map(of_group).collect();
        for (id, evaluation) in ids.into_iter().zip(evaluations) {
            if let Some(Evaluation { report, footprint, reads, failures }) = evaluation {
                if let Some(footprint) = footprint {
                    self.aws_report.insert(&id, footprint);
                }
                self.dependencies.record(&id, reads);
                self.failures.insert(id.clone(), failures);
                self.reports.insert(id, Arc::new(report));
            } else {
                self.dependencies.forget(&id);
                self.aws_report.remove(&id, settles_at);
                self.failures.remove(&id);
                self.departures.remove(&id);
                self.reports.remove(&id);
            }
        }
    }
}

/// Whether a member's update can require a change in AWS, or (through its status) report one.
fn is_edited(old: &Member, new: &Member) -> bool {
    match (old.object(), new.object()) {
        (Object::Ingress(old), Object::Ingress(new)) => {
            (&old.spec, &old.status, &old.metadata.annotations, old.metadata.deleted)
                != (&new.spec, &new.status, &new.metadata.annotations, new.metadata.deleted)
        }
        (old, new) => old != new,
    }
}
