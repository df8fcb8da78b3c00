//! Incremental diagnosis: re-evaluates only the groups that a change to the World affects.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use super::aws::{AwsReportCache, ClusterIdentity};
use super::change::GroupConfig;
use super::checks::{controller, gateway, kiac, traffic};
use super::dependencies::ReadsByGroup;
use super::evaluate::{EvalContext, Evaluation, evaluate, examine};
use super::group_index::GroupIndex;
use super::history::{EventHistory, open_failures};
use super::hops::{self, RequestUrl, Trace, TraceScope};
use super::unchecked::{self, unchecked};
use super::{CheckedGroup, Finding, GroupReport, Snapshot};
use crate::model::aws::{AwsKey, AwsObservation};
use crate::model::gateway::{gateway_memberships, members_naming, missing_parents};
use crate::model::{
    Controllers, Coverage, CoverageGap, Group, GroupId, GroupModel, GroupProgress, GroupResolver, Kind, LabelQuery,
    LbcVersion, Member, MemberState, Object, ObjectKey, ObjectRef, Observation, Owner, ReadSet, Reader, SeenFailures,
    World, WorldKey,
};

/// The time that a controller is given to apply an Ingress change to AWS.
const SETTLE_TIME: SignedDuration = SignedDuration::from_secs(30);
/// The most lists of pods or nodes that are read at once. Each is a watch, and an outage can affect every Service.
const MAX_QUERIES: usize = 50;

#[derive(Default)]
pub struct Analyzer {
    pub(super) world: World,
    /// The changes observed since the last snapshot.
    changes: Vec<WorldKey>,
    aws_changes: Vec<AwsKey>,
    /// The release of LBC that the operator gave.
    pub(super) given_version: Option<LbcVersion>,
    controllers: Controllers,
    controller_reads: ReadSet,
    pub(super) group_index: GroupIndex,
    /// The routes and ListenerSets that name a parent which was not found.
    parentless: BTreeSet<ObjectKey>,
    /// The findings about those, and about held deletions. `None` after a change to any of Gateway API's objects.
    gateway_findings: Option<Vec<Finding>>,
    /// The time by which AWS should reflect each Ingress's last observed change.
    pub(super) settles_at: HashMap<ObjectKey, Timestamp>,
    /// The time by which AWS should reflect the last departure of a member from each group.
    departures: HashMap<GroupId, Timestamp>,
    /// Whether the first evaluation is done, after which an unseen Ingress counts as newly created.
    has_evaluated: bool,
    identity: ClusterIdentity,
    aws_report: AwsReportCache,
    dependencies: ReadsByGroup,
    pub(super) reports: BTreeMap<GroupId, Arc<GroupReport>>,
    pub(super) failures: HashMap<GroupId, SeenFailures>,
    /// The failures of the TargetGroupBindings that belong to no group.
    pub(super) standalone_failures: SeenFailures,
    /// The engine's progress on each managed group, and the groups whose progress has changed.
    progress: HashMap<GroupId, Arc<GroupProgress>>,
    progress_changed: BTreeSet<GroupId>,
    /// Updates for the engine. `None` until an engine first asks for them.
    updates: Option<EngineUpdates>,
}

/// The changes that the reconcile engine has not yet consumed.
#[derive(Default)]
pub struct EngineUpdates {
    /// The managed groups that may have been changed, created or deleted.
    pub groups: BTreeSet<GroupId>,
    pub changes: Vec<WorldKey>,
}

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
    /// Takes LBC for this release, if one is given, whichever is seen.
    pub fn with_version(mut self, given_version: Option<LbcVersion>) -> Self {
        self.changes.push(WorldKey::Coverage(Kind::Deployment));
        Self { given_version, ..self }
    }

    /// Applies an observation to the World. Evaluation waits for the next snapshot.
    pub fn observe(&mut self, observation: Observation) {
        self.world.apply(observation, &mut |change| self.changes.push(change));
    }

    pub fn observe_aws(&mut self, observation: AwsObservation) {
        self.world.aws_mut().apply(observation, &mut |key| self.aws_changes.push(key));
        self.aws_report.invalidate();
    }

    pub fn world(&self) -> &World {
        &self.world
    }

    /// Records the engine's progress on a group. `None` clears it.
    pub fn set_progress(&mut self, group: &GroupId, progress: Option<Arc<GroupProgress>>) {
        if self.progress.get(group) != progress.as_ref() {
            self.progress_changed.insert(group.clone());
            match progress {
                Some(progress) => self.progress.insert(group.clone(), progress),
                None => self.progress.remove(group),
            };
        }
    }

    pub fn progress(&self) -> impl Iterator<Item = (&GroupId, &GroupProgress)> {
        self.progress.iter().map(|(group, progress)| (group, &**progress))
    }

    /// Clears all engine progress, and stops collecting updates for the engine.
    pub fn forget_engine(&mut self) {
        self.progress_changed.extend(self.progress.drain().map(|(group, _)| group));
        self.updates = None;
    }

    /// Returns the changes since the last call, or `None` while an initial list is still loading.
    pub fn take_updates(&mut self, now: Timestamp) -> Option<EngineUpdates> {
        (!self.world.is_loading() && self.catch_up(BTreeSet::new(), now))
            .then(|| self.updates.replace(EngineUpdates::default()).unwrap_or_default())
    }

    pub fn managed_groups(&self) -> impl Iterator<Item = &GroupId> {
        self.reports.keys().filter(|id| id.owner == Owner::Albscope)
    }

    /// Checks a managed group for the engine, with its members as of the last refresh.
    pub fn examine(&self, group: &GroupId, now: Timestamp) -> Option<CheckedGroup> {
        Some(examine(self.reports.get(group)?.group.clone(), &self.world, now))
    }

    pub fn controllers(&self) -> &Controllers {
        &self.controllers
    }

    /// The groups that an Ingress is a member of, its current group first.
    pub fn groups_of(&self, ingress: &ObjectKey) -> &[GroupId] {
        self.group_index.groups_of(ingress)
    }

    /// The time at which an Ingress or its address last changed, if that was after the first evaluation.
    pub fn edited_at(&self, ingress: &ObjectKey) -> Option<Timestamp> {
        self.settles_at.get(ingress).map(|settles_at| *settles_at - SETTLE_TIME)
    }

    /// The groups whose diagnosis depends on an object, or that it is a member of.
    pub fn groups_using(&self, object: &ObjectRef) -> BTreeSet<GroupId> {
        let (key, as_member) = (WorldKey::Object(object.clone()), self.groups_of(&object.member_key()));
        self.dependencies.readers_of(&key).chain(as_member).cloned().collect()
    }

    /// The configuration that a group's owner would deploy next.
    pub fn config(&self, group: &Group, now: Timestamp) -> GroupConfig {
        let context = self.eval_context(&[], now);
        let lbc = self.reports.get(&group.id).map_or_else(|| self.controllers.installation_of(group), |it| &it.lbc);
        let world = &context.reader(&group.id);
        context.check(group, &GroupModel::of(group, &lbc.flags, world), lbc, world, GroupConfig::of)
    }

    /// The deployed configuration, inferred from the members that have an address, including those that are leaving.
    /// If none has one, all count, since a deploy may have partly succeeded. Manifests count as deployed.
    pub fn served_config(&self, group: &Group, now: Timestamp) -> GroupConfig {
        let addressed = group.members.iter().filter(|it| it.address().is_some() && (it.is_active() || it.claimed));
        let members = addressed.map(|member| Member { state: MemberState::Active, ..member.clone() }).collect_vec();
        let is_served = !members.is_empty() || group.members.iter().all(|member| !member.metadata().is_stored());
        let config = match members.is_empty() {
            true => self.config(group, now),
            false => self.config(&Group { id: group.id.clone(), members }, now),
        };
        GroupConfig { scheme: config.deployed_scheme.or(config.scheme.filter(|_| is_served)), ..config }
    }

    /// The path of a request through the groups of the last refresh.
    pub fn trace(&self, request: &RequestUrl, scope: TraceScope, now: Timestamp) -> Trace {
        hops::trace(request, scope, self.reports.values(), &self.eval_context(&[], now))
    }

    /// Whether the account's real quotas are known. Otherwise the checks assume AWS's defaults.
    pub(super) fn knows_quotas(&self, now: Timestamp) -> bool {
        self.identity.is_usable() && Reader::new(&self.world, now).quotas().is_some()
    }

    pub(super) fn eval_context<'a>(&'a self, unclassifiable: &'a [ObjectKey], now: Timestamp) -> EvalContext<'a> {
        let Self { world, controllers, identity, settles_at, departures, progress, failures, .. } = self;
        let (applied, hides_events) = (&[], false);
        EvalContext {
            world,
            controllers,
            unclassifiable,
            identity,
            settles_at,
            departures,
            progress,
            failures,
            applied,
            hides_events,
            now,
        }
    }

    /// Re-evaluates the groups that changed or expired. Returns false until all that can block a group is listed.
    pub fn refresh(&mut self, now: Timestamp) -> bool {
        let progress_changed = std::mem::take(&mut self.progress_changed);
        self.catch_up(progress_changed, now)
    }

    fn catch_up(&mut self, report: BTreeSet<GroupId>, now: Timestamp) -> bool {
        self.world.aws_mut().stamp(now, &mut |key| self.aws_changes.push(key));
        // Incomplete lists would raise false findings, and everything would be evaluated again anyway.
        if Kind::diagnosed()
            .any(|kind| !Kind::BACKENDS.contains(&kind) && *self.world.coverage(kind) == Coverage::Loading)
        {
            return false;
        }
        self.updates.iter_mut().for_each(|updates| updates.changes.extend(self.changes.iter().cloned()));
        let mut work = PendingWork { report, ..self.take_work(now) };
        self.detect_controllers(&mut work, now);
        let settles_at = now.checked_add(SETTLE_TIME).unwrap_or(now);
        self.reindex(&mut work, settles_at);
        self.detect_identity(&mut work);
        self.evaluate(work, now, settles_at);
        self.has_evaluated = true;
        true
    }

    pub fn snapshot(&mut self, now: Timestamp) -> Snapshot {
        if !self.refresh(now) {
            return Snapshot::unread();
        }
        self.aws_report.update(&self.world, &self.identity);

        let by_owner = self.reports.values().dedup_by(|a, b| a.group.id.owner == b.group.id.owner);
        let by_owner: BTreeMap<_, _> = by_owner.map(|report| (report.group.id.owner, &report.lbc)).collect();
        let mut unchecked =
            unchecked(&self.world, &self.controllers, &by_owner.keys().copied().collect_vec(), &self.dependencies);
        let gateways = self.reports.values().filter(|report| report.group.id.is_gateway());
        unchecked::add_gateways(&mut unchecked, &self.world, gateways, &self.parentless, &self.dependencies);
        // An uninstalled LBC leaves its Lease behind, and sometimes its webhook.
        let is_lbc_in_use = self.controllers.sees_lbc() || by_owner.contains_key(&Owner::Lbc);
        let lbc = self.controllers.lbc().iter();
        let of_controllers = controller::check(&self.controllers, is_lbc_in_use);
        let controllers =
            lbc.filter(|_| is_lbc_in_use).chain(by_owner.get(&Owner::AutoMode).copied()).cloned().collect();
        let reader = Reader::new(&self.world, now).remembering(Some(&self.standalone_failures));
        let standalone = traffic::standalone_bindings(&self.world, &reader);
        self.standalone_failures = open_failures(&EventHistory::default(), &standalone);
        let of_kiac = kiac::installation::check(&self.controllers, &self.reports);
        let of_gateways = self.gateway_findings.get_or_insert_with(|| {
            [
                gateway::parents::without_parent(&self.world, self.parentless.iter()),
                gateway::deletion::held(&self.world),
            ]
            .concat()
        });
        let lacks_lists = self.world.is_loading();
        Snapshot {
            loading: lacks_lists || unchecked.iter().any(|it| it.why == CoverageGap::Loading),
            lacks_lists,
            groups: self.reports.values().cloned().collect(),
            controllers,
            cluster_findings: [
                of_controllers,
                of_kiac,
                standalone,
                of_gateways.clone(),
                self.aws_report.findings.clone(),
            ]
            .concat(),
            aws: Arc::clone(&self.aws_report.report),
            unchecked: [unchecked, self.aws_report.unchecked.clone()].concat(),
        }
    }

    /// The time at which the last snapshot goes stale even without a new observation.
    pub fn expires(&self) -> Option<Timestamp> {
        [self.dependencies.next_deadline(), self.controller_reads.expires].into_iter().flatten().min()
    }

    /// The Secrets that the last snapshot looked up. No other Secret needs fetching.
    pub fn wanted_secrets(&self) -> BTreeSet<ObjectKey> {
        self.dependencies.looked_up(Kind::Secret).cloned().collect()
    }

    /// The lists of pods and nodes that the last refresh asked for: those of the `first` groups, and unless these are
    /// `exclusive`, as many others as the limit allows.
    pub fn wanted_queries<'a>(
        &self,
        first: impl IntoIterator<Item = &'a GroupId>,
        exclusive: bool,
    ) -> BTreeSet<LabelQuery> {
        let mut wanted: BTreeSet<_> = first.into_iter().flat_map(|id| self.dependencies.queries_of(id)).collect();
        let room = if exclusive { 0 } else { MAX_QUERIES };
        wanted.extend(self.dependencies.queries().take(room));
        wanted.into_iter().cloned().collect()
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
                    // Backends are checked only once all their kinds are in, and they do not decide membership.
                    let is_backend = Kind::BACKENDS.contains(&kind);
                    work.detect_controllers = true;
                    self.gateway_findings = None;
                    work.reindex_all |= !is_backend;
                    work.evaluate_all |= !is_backend || !self.world.is_loading();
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

    fn evaluate(&mut self, mut work: PendingWork, now: Timestamp, settles_at: Timestamp) {
        if work.evaluate_all {
            work.evaluate.extend(self.group_index.groups().cloned());
        }
        if let Some(updates) = &mut self.updates {
            updates.groups.extend(work.evaluate.iter().filter(|id| id.owner == Owner::Albscope).cloned());
        }
        work.evaluate.append(&mut work.report);
        let unclassifiable = &self.group_index.unclassifiable();
        for id in work.evaluate {
            if let Some(memberships) = self.group_index.memberships(&id) {
                let mut before = self.reports.get(&id).into_iter().flat_map(|report| &report.group.members);
                if before.any(|member| !self.group_index.groups_of(member.key()).contains(&id)) {
                    self.departures.insert(id.clone(), settles_at);
                }
                let Evaluation { report, footprint, reads, failures } =
                    evaluate(&id, memberships, &self.eval_context(unclassifiable, now));
                if let Some(footprint) = footprint {
                    self.aws_report.insert(&id, footprint);
                }
                self.dependencies.record(&id, reads);
                self.failures.insert(id.clone(), failures);
                self.reports.insert(id.clone(), Arc::new(report));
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
