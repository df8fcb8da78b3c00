//! The diagnosis of one group.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;

use super::aws::{ClusterIdentity, GroupFootprint, GroupResources};
use super::history::{EventHistory, LbcEvent};
use super::{CheckContext, Finding, GroupReport, Impact, checks, history, patches, state};
use crate::model::objects::Ingress;
use crate::model::{
    Controllers, DeployedBy, Group, GroupId, GroupModel, GroupProgress, GroupResolver, Kind, LbcInstallation, Member,
    Membership, Object, ObjectKey, ObjectRef, Owner, ReadSet, Reader, SeenFailures, World,
};

/// The cluster-wide inputs to the evaluation of any group.
pub(super) struct EvalContext<'a> {
    pub world: &'a World,
    pub controllers: &'a Controllers,
    /// The Ingresses that name no class while several classes are the default.
    pub unclassifiable: &'a [ObjectKey],
    pub identity: &'a ClusterIdentity,
    /// The time by which AWS should reflect each Ingress's last observed change.
    pub settles_at: &'a HashMap<ObjectKey, Timestamp>,
    /// The same for the last departure of a member from each group.
    pub departures: &'a HashMap<GroupId, Timestamp>,
    pub progress: &'a HashMap<GroupId, Arc<GroupProgress>>,
    pub failures: &'a HashMap<GroupId, SeenFailures>,
    /// The Ingresses that a forecast assumes to be applied.
    pub applied: &'a [Arc<Ingress>],
    /// Whether a forecast assumes that the Events' cause has ended.
    pub hides_events: bool,
    pub now: Timestamp,
}

/// The result of running every check on a group.
pub(super) struct Evaluation {
    pub report: GroupReport,
    /// `None` unless AWS data is usable.
    pub footprint: Option<GroupFootprint>,
    pub reads: ReadSet,
    pub failures: SeenFailures,
}

impl<'a> EvalContext<'a> {
    pub fn reader(&self, group: &GroupId) -> Reader<'a> {
        Reader::new(self.world, self.now).remembering(self.failures.get(group)).hiding_events(self.hides_events)
    }

    /// Calls `check` with the inputs of a group's checks.
    pub fn check<T>(
        &self,
        group: &Group,
        model: &GroupModel,
        lbc: &LbcInstallation,
        world: &Reader<'_>,
        check: impl FnOnce(&CheckContext<'_>) -> T,
    ) -> T {
        let members = group.members.iter();
        let changes = members.flat_map(|it| [it.metadata().created, self.settles_at.get(it.key()).copied()]);
        let changed = changes.flatten().chain(self.departures.get(&group.id).copied()).max().unwrap_or(Timestamp::MIN);
        let resources = &GroupResources::of(group, model, self.controllers, &lbc.flags, self.identity, world, changed);
        let progress = self.progress.get(&group.id).map(Arc::as_ref);
        check(&CheckContext::new(group, model, resources, self.controllers, lbc, world, progress))
    }

    /// The findings in the members' manifests.
    fn configuration_under(&self, group: &Group, lbc: &LbcInstallation, world: &Reader<'_>) -> Vec<Finding> {
        let mut findings = Vec::new();
        let model = GroupModel::of(group, &lbc.flags, world);
        self.check(group, &model, lbc, world, |cx| checks::configuration(cx, &mut findings));
        findings
    }

    /// The faults in the members' manifests for which `lbc` would fail the group.
    fn blockers_under(&self, group: &Group, lbc: &LbcInstallation, world: &Reader<'_>) -> Vec<Finding> {
        let mut findings = self.configuration_under(group, lbc, world);
        findings.retain(Finding::stops_owner);
        findings
    }

    /// The installation that best explains why LBC has deployed a group which an assumed one would fail.
    fn alternative(&self, report: &GroupReport, world: &Reader<'_>) -> Option<LbcInstallation> {
        let group = &report.group;
        report.findings.iter().find(|finding| finding.stops_owner() && group.id.owner == Owner::Lbc)?;
        let deployed = group
            .members
            .iter()
            .filter(|it| it.seems_deployed() && !it.metadata().is_proposed && !self.applied.contains(it.ingress()));
        let deployed: HashSet<_> = deployed.map(Member::key).collect();
        let is_refuted = |finding: &&Finding| {
            finding.stops_owner() && finding.culprit.as_ref().is_some_and(|it| deployed.contains(it))
        };
        report.findings.iter().find(is_refuted)?;
        // A failing group gets an Event at least every 1000 s, so a running LBC's silence is a success too.
        let is_quiet = report.lbc.outage.is_none() && world.coverage(Kind::Event).gap().is_none();
        if !EventHistory::of(group, world).last_attempt().map_or(is_quiet, LbcEvent::is_success) {
            return None;
        }
        let refuted = |lbc: &LbcInstallation| self.blockers_under(group, lbc, world).iter().filter(is_refuted).count();
        // No release that reads Ingresses more leniently is modelled for Gateways.
        let fits = |lbc: &LbcInstallation| !group.id.is_gateway() || lbc.flags.version == report.lbc.flags.version;
        let scored = report.lbc.alternatives().into_iter().filter(fits).map(|lbc| (refuted(&lbc), lbc));
        scored.min_by_key(|(count, _)| *count).filter(|(count, _)| *count < refuted(&report.lbc)).map(|(_, lbc)| lbc)
    }
}

pub(super) fn evaluate<'a>(
    id: &GroupId,
    memberships: impl Iterator<Item = &'a Membership>,
    context: &EvalContext<'_>,
) -> Evaluation {
    let world = context.reader(id);
    let mut group = Group { id: id.clone(), members: Vec::new() };
    for membership in memberships {
        if let Some((kind, gap)) = &membership.blind_spot {
            world.note_blind_spot(*kind, gap.clone());
        }
        group.members.push(membership.member.clone());
    }
    group.members.sort_by(|a, b| (a.order, a.key()).cmp(&(b.order, b.key())));

    let lbc = Arc::clone(context.controllers.installation_of(&group));
    let mut diagnosis = diagnose(group, lbc, context, &world);
    if let Some(lbc) = context.alternative(&diagnosis.0, &world) {
        diagnosis = diagnose(diagnosis.0.group, Arc::new(lbc), context, &world);
    }
    let (report, footprint, failures) = diagnosis;
    Evaluation { report, footprint, reads: world.finish(), failures }
}

fn diagnose(
    group: Group,
    lbc: Arc<LbcInstallation>,
    context: &EvalContext<'_>,
    world: &Reader<'_>,
) -> (GroupReport, Option<GroupFootprint>, SeenFailures) {
    let mut findings = Vec::new();
    let model = GroupModel::of(&group, &lbc.flags, world);
    let ((state, summary, retry), footprint, network, failures) = context.check(&group, &model, &lbc, world, |cx| {
        if group.id.is_gateway() {
            checks::configuration(cx, &mut findings);
            checks::resources(cx, &mut findings);
        } else {
            checks::class::check(cx, context.unclassifiable, &mut findings);
            checks::unclaimed::check(cx, &mut findings);
            if group.id.owner.forms_groups() {
                checks::configuration(cx, &mut findings);
            }
            let blockers_at = |version| context.blockers_under(&group, &lbc.at(version), world);
            checks::versions::compare_releases(cx, blockers_at, &mut findings);
            checks::resources(cx, &mut findings);
            checks::actions::check(cx, &mut findings);
        }
        normalize(&mut findings, &group);

        let assessment = state::assess(cx, &mut findings);
        normalize(&mut findings, &group);
        checks::conflicts::merge(&mut findings, context.applied);
        checks::actions::suggest_actions(cx, &mut findings);
        let footprint = context.identity.is_usable().then(|| cx.resources.footprint(&group, &model));
        let network = checks::network::names(cx).map(|(name, ..)| name).unique().collect();
        (assessment, footprint, network, history::open_failures(&cx.history, &findings))
    });
    let resolver = || GroupResolver::new(context.world, context.controllers);
    patches::verify(&mut findings, &group, resolver, |patched| context.configuration_under(patched, &lbc, world));
    findings.iter_mut().for_each(|finding| add_authors(finding, context.world));
    let (listeners, events) = (model.listeners, history::group_events(&group, world));
    let progress = context.progress.get(&group.id).cloned();
    (
        GroupReport { group, lbc, state, summary, retry, findings, listeners, events, network, progress },
        footprint,
        failures,
    )
}

/// Notes who last wrote a finding's field, and what deploys the object that has it, or else the culprit.
fn add_authors(finding: &mut Finding, world: &World) {
    let metadata = |object: &ObjectRef| world.object(object).found().map(Object::metadata);
    let holder = finding.origin.as_ref().and_then(|origin| Some((metadata(&origin.object)?, &origin.field)));
    finding.changed = holder.and_then(|(holder, field)| holder.last_write(&field.steps()).cloned());
    let culprit = || metadata(&finding.culprit.as_ref()?.member_object());
    finding.deployed_by = holder.map(|(holder, _)| holder).or_else(culprit).and_then(DeployedBy::of).map(Box::new);
}

/// A managed group with its model and blocking findings: the input of the engine's plan.
pub struct CheckedGroup {
    pub group: Group,
    pub model: GroupModel,
    /// The findings for which a member is held back.
    pub faults: Vec<Finding>,
}

/// Checks a managed group from cluster state alone: the engine reads AWS itself, and LBC's flags do not apply.
pub(super) fn examine(group: Group, world: &World, now: Timestamp) -> CheckedGroup {
    let (world, controllers, identity) =
        (&Reader::new(world, now), &Controllers::default(), &ClusterIdentity::default());
    let lbc = controllers.installation_of(&group);
    let model = GroupModel::of(&group, &lbc.flags, world);
    let resources = &GroupResources::of(&group, &model, controllers, &lbc.flags, identity, world, now);
    let (cx, mut faults) = (&CheckContext::new(&group, &model, resources, controllers, lbc, world, None), Vec::new());
    checks::class::check(cx, &[], &mut faults);
    checks::configuration(cx, &mut faults);
    faults.retain(checks::holds_back);
    CheckedGroup { group, model, faults }
}

/// Sets each finding's group, sorts worst first and drops duplicates. In a group of one, only the Ingress is blocked.
fn normalize(findings: &mut Vec<Finding>, group: &Group) {
    for finding in findings.iter_mut() {
        finding.group = Some(group.id.clone());
        let is_own = finding.culprit.as_ref().is_none_or(|culprit| group.members.iter().all(|it| it.key() == culprit));
        if finding.effect == Impact::BlocksGroup && group.members.len() == 1 && is_own && !group.id.is_gateway() {
            finding.effect = Impact::BlocksIngress;
        }
    }
    checks::actions::drop_copy_duplicates(group, findings);
    findings.sort_by(compare);
    findings.dedup_by(|a, b| compare(a, b).is_eq());
}

fn compare(a: &Finding, b: &Finding) -> Ordering {
    let key = |it: &'_ Finding| (it.severity, it.effect, it.culprit.clone(), it.code);
    key(a).cmp(&key(b)).then_with(|| (&a.origin, &a.message).cmp(&(&b.origin, &b.message)))
}
