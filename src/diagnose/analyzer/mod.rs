//! Incremental diagnosis: re-evaluates only the groups that a change to the World affects.

mod refresh;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use super::aws::{AwsReportCache, ClusterIdentity};
use super::change::GroupConfig;
use super::checks::{controller, gateway, kiac, traffic};
use super::dependencies::ReadsByGroup;
use super::evaluate::{EvalContext, examine};
use super::group_index::GroupIndex;
use super::history::{EventHistory, open_failures};
use super::hops::{self, RequestUrl, Trace, TraceScope};
use super::unchecked::{self, unchecked};
use super::{CheckedGroup, Finding, GroupReport, Snapshot};
use crate::model::aws::{AwsKey, AwsObservation};
use crate::model::{
    Controllers, CoverageGap, Group, GroupId, GroupModel, GroupProgress, Kind, LabelQuery, LbcVersion, Member,
    MemberState, ObjectKey, ObjectRef, Observation, Owner, ReadSet, Reader, SeenFailures, World, WorldKey,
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
    /// The groups that the first diagnosis left for the next, and its time.
    postponed: Option<(Timestamp, BTreeSet<GroupId>)>,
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

    /// Re-evaluates the groups that changed or expired. Returns false until all that decides membership is listed.
    pub fn refresh(&mut self, now: Timestamp) -> bool {
        let progress_changed = std::mem::take(&mut self.progress_changed);
        self.catch_up(progress_changed, now)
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
        let postponed = self.postponed.as_ref().map(|(at, _)| *at);
        [self.dependencies.next_deadline(), self.controller_reads.expires, postponed].into_iter().flatten().min()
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
}
