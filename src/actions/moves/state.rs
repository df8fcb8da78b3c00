//! The stage of a move between LBC's groups, and its next write.
//!
//! The whole state is read from the cluster, so any process can resume a move that another began.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use super::copies::{self, RulePosition};
use super::regroup::regroup;
use crate::actions::{ActionContext, GitOpsPatch, OrRefused, Postcondition, Proposal};
use crate::diagnose::GroupState;
use crate::diagnose::change::routes_of;
use crate::model::aws::{BalancerState, TargetState, tags};
use crate::model::objects::Ingress;
use crate::model::{
    DeployTool, ForwardTarget, GROUP_MOVE, GROUP_NAME, GROUP_ORDER, GroupId, GroupMove, IsolationRecord, MOVE_SCOPE,
    MovePhase, ObjectKey, Owner, SKIP_AWAIT,
};
use crate::ports::IngressEdit;
use crate::text::{some_of, span};

/// How long a cancelled move's record is kept. Without it, a copy that another process creates late would be missed.
const CANCEL_GRACE: SignedDuration = SignedDuration::from_secs(10);

#[derive(Clone, Debug, PartialEq)]
pub struct GroupMoveState {
    pub record: GroupMove,
    pub stage: MoveStage,
    /// What the stage waits for.
    pub waiting: Option<String>,
    /// The next write, if one is due.
    pub next: Option<IngressEdit>,
    /// The changes that the operator has to make in Git.
    pub at_source: Vec<GitOpsPatch>,
    /// The pending DNS checks, as pairs of a host and the ALB address that it has to resolve to.
    pub lookups: Vec<(String, String)>,
    /// The destination's DNS name, once it has one.
    pub address: Option<String>,
    /// The copy whose annotation holds the move's record.
    holder: Arc<Ingress>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::VariantArray)]
pub enum MoveStage {
    #[strum(serialize = "copy to both groups")]
    Copy,
    #[strum(serialize = "await healthy copies")]
    Verify,
    #[strum(serialize = "switch the address")]
    Switch,
    #[strum(serialize = "drain")]
    Drain,
    #[strum(serialize = "await DNS")]
    Dns,
    #[strum(serialize = "delete the copies")]
    Remove,
}

/// Returns every unfinished move. `resolved` holds the DNS checks that have passed.
pub fn move_states(cx: ActionContext<'_>, resolved: &BTreeSet<(String, String)>) -> Vec<GroupMoveState> {
    // With an incomplete list of Ingresses, originals would look deleted.
    if cx.require_whole_view().is_err() {
        return Vec::new();
    }
    let is_lbcs = |it: &&Arc<Ingress>| cx.analyzer.groups_of(it.key()).iter().any(|id| id.owner == Owner::Lbc);
    let members = cx.analyzer.world().move_holders().filter(is_lbcs);
    let records = members.filter_map(|it| Some((GroupMove::of(&it.metadata)?, it)));
    // While the record is handed from one copy to another, both hold it.
    let is_orphan =
        |record: &GroupMove, it: &Ingress| original(cx, it).is_none() && record.phase != MovePhase::Removing;
    let holders =
        records.sorted_by_key(|(record, it)| (it.metadata.is_terminating(), is_orphan(record, it), it.key().clone()));
    let holders = holders.unique_by(|(record, _)| (record.certificate.clone(), record.began, record.scope()));
    holders.map(|(record, holder)| MovePlanner { cx, record: &record, holder, resolved }.move_state()).collect()
}

fn original<'a>(cx: ActionContext<'a>, copy: &Ingress) -> Option<&'a Arc<Ingress>> {
    cx.ingress(&copy.original()?).ok().filter(|it| !it.metadata.is_terminating())
}

fn is_in(ingress: &Ingress, group: &str) -> bool {
    ingress.metadata.annotation(GROUP_NAME) == Some(group)
}

/// Works out the stage and the next write of one move between groups.
struct MovePlanner<'a> {
    cx: ActionContext<'a>,
    record: &'a GroupMove,
    holder: &'a Arc<Ingress>,
    resolved: &'a BTreeSet<(String, String)>,
}

impl<'a> MovePlanner<'a> {
    fn move_state(&self) -> GroupMoveState {
        let stages = [Self::remove, Self::hold, Self::copy, Self::verify, Self::overtake, Self::switch, Self::drain];
        let unfinished = stages.iter().find_map(|stage| stage(self));
        unfinished.unwrap_or_else(|| self.advance(MoveStage::Remove, MovePhase::Removing))
    }

    fn at(&self, stage: MoveStage) -> GroupMoveState {
        let (record, holder) = (self.record.clone(), Arc::clone(self.holder));
        let (address, (waiting, next, at_source, lookups)) = (self.address().map(Into::into), Default::default());
        GroupMoveState { record, stage, waiting, next, at_source, lookups, address, holder }
    }

    fn write(&self, stage: MoveStage, edit: IngressEdit) -> GroupMoveState {
        GroupMoveState { next: Some(edit), ..self.at(stage) }
    }

    fn wait(&self, stage: MoveStage, what: String) -> GroupMoveState {
        GroupMoveState { waiting: Some(what), ..self.at(stage) }
    }

    fn advance(&self, stage: MoveStage, phase: MovePhase) -> GroupMoveState {
        self.write(stage, write_record(self.holder, &GroupMove { phase, ..self.record.clone() }))
    }

    /// The Ingresses that the record lists, including any that it may not write to.
    fn listed(&self) -> impl Iterator<Item = &'a Arc<Ingress>> + Clone {
        let existing = self.record.members.iter().filter_map(|key| self.cx.ingress(key).ok());
        existing.filter(|it| !it.metadata.is_terminating())
    }

    fn originals(&self) -> impl Iterator<Item = &'a Arc<Ingress>> + Clone {
        self.listed().filter(|it| self.may_write_to(it.key()))
    }

    fn is_beside_holder(&self, key: &ObjectKey) -> bool {
        key.namespace() == self.holder.key().namespace()
    }

    /// Whether the move may write to `original`. Whoever wrote the move's record had write access to its namespace.
    /// In any other namespace, a copy that belongs to this move has to prove that access.
    fn may_write_to(&self, original: &ObjectKey) -> bool {
        self.is_beside_holder(original) || self.copies().iter().any(|it| copies::is_copy_of(it, original))
    }

    fn members(&self, group: &GroupId) -> impl Iterator<Item = &'a Arc<Ingress>> + use<'a> {
        self.cx.snapshot.group(group).into_iter().flat_map(|report| copies::ingresses(&report.group.members))
    }

    fn copies(&self) -> Vec<&'a Arc<Ingress>> {
        let all =
            self.members(&self.record.source()).chain(self.members(&self.record.destination())).chain([self.holder]);
        let scope = self.record.scope();
        all.filter(|it| it.original().is_some_and(|key| self.record.members.contains(&key)))
            .filter(|it| self.is_beside_holder(it.key()) || it.metadata.annotation(MOVE_SCOPE) == Some(&scope))
            .unique_by(|it| it.key())
            .collect()
    }

    fn copy_in(&self, group: &GroupId, original: &ObjectKey) -> Option<&'a Arc<Ingress>> {
        self.members(group).find(|it| copies::is_copy_of(it, original) && is_in(it, &group.name))
    }

    /// Deletes copies in reverse rule order, or a catch-all's copy would be left ahead of a route with auth.
    /// The record's holder is deleted last. A copy whose original is gone is deleted at once.
    fn remove(&self) -> Option<GroupMoveState> {
        let all = self.copies();
        let standing = || all.iter().filter(|it| !it.metadata.is_terminating());
        if self.record.phase == MovePhase::Removing {
            let is_holder = |copy: &Ingress| copy.key() == self.holder.key();
            let is_early = self.record.cancelled.is_some_and(|at| self.cx.now.duration_since(at) < CANCEL_GRACE);
            return Some(match standing().min_by_key(|it| (is_holder(it), Reverse(RulePosition::of(it)))) {
                Some(copy) if is_holder(copy) && is_early => {
                    self.wait(MoveStage::Remove, "writes that are under way".into())
                }
                Some(copy) => self.write(MoveStage::Remove, IngressEdit::delete(copy)),
                None => self.wait(MoveStage::Remove, "LBC to let the copies go".into()),
            });
        }
        if self.holder.metadata.is_terminating() || original(self.cx, self.holder).is_none() {
            return Some(match standing().find(|it| original(self.cx, it).is_some()) {
                Some(successor) => self.write(MoveStage::Copy, write_record(successor, self.record)),
                None => self.advance(MoveStage::Remove, MovePhase::Removing),
            });
        }
        let orphan = standing().find(|it| original(self.cx, it).is_none())?;
        Some(self.write(MoveStage::Copy, IngressEdit::delete(orphan)))
    }

    /// Pauses the move if a member was isolated, was put into a third group, or is one that the move may not write to.
    /// A copy must not follow its original into isolation, since the isolation was checked with the copy in place.
    fn hold(&self) -> Option<GroupMoveState> {
        let GroupMove { from, to, may_switch, .. } = self.record;
        let unreached = self.listed().find(|it| !is_in(it, to) && !self.may_write_to(it.key())).map(|it| {
            let way =
                if *may_switch { format!("set its group.name to {to}") } else { "cancel, and begin again".into() };
            format!("a copy of {}, which a record in another namespace may not make. If none comes, {way}", it.key())
        });
        let isolated = || {
            let found =
                self.originals().chain(self.copies()).find(|it| IsolationRecord::origin(&it.metadata).is_some());
            found.map(|it| format!("the isolation of {} to be undone", it.key()))
        };
        let strayed = || {
            let found = self.originals().find(|it| !is_in(it, from) && !is_in(it, to));
            found.map(|it| format!("{} to be back in {from} or {to}", it.key()))
        };
        unreached.or_else(isolated).or_else(strayed).map(|what| self.wait(MoveStage::Copy, what))
    }

    /// Creates missing copies and updates outdated ones, which would otherwise keep serving a removed route.
    fn copy(&self) -> Option<GroupMoveState> {
        let (source, destination) = (self.record.source(), self.record.destination());
        let neighbours = self.members(&destination).chain(self.originals()).map(|it| &**it).collect_vec();
        self.originals().cartesian_product([&destination, &source]).find_map(|(original, group)| {
            let Some(copy) = self.copy_in(group, original.key()) else {
                let position =
                    if *group == source { copies::behind(original) } else { copies::ahead(original, &neighbours) };
                return Some(match position.filter(|position| self.cx.ingress(&position.key).is_err()) {
                    Some(position) => {
                        let mut copy = copies::copy(original, &group.name, &position);
                        self.record.annotate_scope(&mut copy.metadata);
                        self.write(MoveStage::Copy, IngressEdit::Create(Arc::new(copy)))
                    }
                    None => {
                        self.wait(MoveStage::Copy, format!("a place for the copy of {} in {group}", original.key()))
                    }
                });
            };
            if copy.metadata.is_terminating() {
                return Some(self.wait(MoveStage::Copy, format!("{} to go, so that it can be made again", copy.key())));
            }
            let mut desired = copies::copy(original, &group.name, &RulePosition::of(copy));
            // Annotations that others have added to the copy are kept.
            let kept = copy.metadata.annotations.iter().filter(|(key, _)| !copies::is_read_by_lbc(key));
            desired.metadata.annotations.extend(kept.map(|(key, value)| (key.clone(), value.clone())));
            desired.metadata.resource_version = copy.metadata.resource_version.clone();
            let is_outdated =
                (&desired.spec, &desired.metadata.annotations) != (&copy.spec, &copy.metadata.annotations);
            is_outdated.then(|| self.write(MoveStage::Copy, IngressEdit::Replace(Arc::new(desired))))
        })
    }

    fn verify(&self) -> Option<GroupMoveState> {
        let GroupMove { to, began, is_return, may_switch, .. } = self.record;
        // Once one original has switched, DNS may move the other members' hosts too, so the rest switch without checks.
        let has_begun = self.originals().any(|it| is_in(it, to));
        // A move back may be due to a fault in the group that it leaves, so that group's copy is not verified.
        let groups = [Some(self.record.destination()), (!is_return).then(|| self.record.source())];
        let mut pairs = self.originals().filter(|_| !has_begun).cartesian_product(groups.into_iter().flatten());
        let unready = pairs.find_map(|(original, group)| {
            self.unready(self.copy_in(&group, original.key())?, original, &group, *began)
        });
        let cleared = || write_record(self.holder, &GroupMove { may_switch: true, ..self.record.clone() });
        let wait = unready.map(|what| self.wait(MoveStage::Verify, what));
        wait.or_else(|| (!may_switch).then(|| self.write(MoveStage::Switch, cleared())))
    }

    /// The edits that put each copy ahead of its original, whose new target group starts empty. A move back needs them.
    /// They are made in rule order, so that the copies keep their order. Fails with an original that cannot be passed.
    fn overtakings(&self) -> Result<Vec<IngressEdit>, &'a ObjectKey> {
        let destination = self.record.destination();
        let is_staying = |it: &&Arc<Ingress>| !self.record.members.contains(it.key());
        let staying = self.members(&destination).filter(is_staying).map(|it| &**it).collect_vec();
        let pairs = self.originals().filter_map(|it| Some((it, self.copy_in(&destination, it.key())?)));
        let behind = pairs.filter(|(original, copy)| RulePosition::of(copy) > RulePosition::of(original)).collect_vec();
        if behind.iter().all(|(original, _)| is_in(original, &self.record.to)) {
            return Ok(Vec::new());
        }
        let overtake = |(original, copy): (&'a Arc<Ingress>, &Arc<Ingress>)| {
            let position = copies::overtaking(copy, original, &staying).ok_or(original.key())?;
            Ok(IngressEdit::annotate(copy, [(GROUP_ORDER, Some(position.order.to_string()))]))
        };
        behind.into_iter().sorted_by_key(|(original, _)| RulePosition::of(original)).map(overtake).collect()
    }

    fn overtake(&self) -> Option<GroupMoveState> {
        match self.overtakings() {
            Ok(edits) => edits.into_iter().next().map(|edit| self.write(MoveStage::Switch, edit)),
            Err(key) => {
                Some(self.wait(MoveStage::Switch, format!("{key} to get a group.order that its copy can pass")))
            }
        }
    }

    fn switch(&self) -> Option<GroupMoveState> {
        let to = &self.record.to;
        let behind = self.originals().filter(|it| !is_in(it, to)).map(|it| (it, regroup(it, to)));
        let (at_source, direct): (Vec<_>, Vec<_>) =
            behind.partition_map(|(it, edit)| match DeployTool::of(&it.metadata).patch_for(it, &edit) {
                Some(patch) => itertools::Either::Left(patch),
                None => itertools::Either::Right(edit),
            });
        if let Some(edit) = direct.into_iter().next() {
            // The drain restarts if an original's group.name was reverted.
            let restart =
                (self.record.phase != MovePhase::Copying).then(|| self.advance(MoveStage::Switch, MovePhase::Copying));
            return restart.or_else(|| Some(self.write(MoveStage::Switch, edit)));
        }
        if !at_source.is_empty() {
            let ingresses = some_of(at_source.iter().map(|it| &it.patch.ingress));
            let what = format!("group.name: {to} to be set at the source of {ingresses}");
            return Some(GroupMoveState { at_source, ..self.wait(MoveStage::Switch, what) });
        }
        let stale = self.originals().find(|it| it.address().is_none() || it.address() != self.address());
        stale.map(|it| self.wait(MoveStage::Switch, format!("LBC to give {} the address of {to}", it.key())))
    }

    fn address(&self) -> Option<&'a str> {
        self.originals().find_map(|it| self.copy_in(&self.record.destination(), it.key())?.address())
    }

    fn drain(&self) -> Option<GroupMoveState> {
        let (MovePhase::DrainingSince(since), Some(end)) = (self.record.phase, self.record.drained_at()) else {
            return Some(self.advance(MoveStage::Drain, MovePhase::DrainingSince(self.cx.now)));
        };
        if end > self.cx.now {
            return Some(self.wait(MoveStage::Drain, format!("{} more", span(end.duration_since(self.cx.now)))));
        }
        if let Some(what) = self.originals().find_map(|it| self.unready(it, it, &self.record.destination(), since)) {
            return Some(self.wait(MoveStage::Drain, what));
        }
        let address = self.address().unwrap_or_default();
        let hosts =
            self.originals().flat_map(|it| it.rule_hosts()).unique().map(|host| (host.to_owned(), address.to_owned()));
        // A rule without a host is reached through DNS names that albscope cannot know.
        let is_nameless = self.originals().any(|it| it.spec.rules.is_empty() || copies::takes_any_host(it));
        let lookups = hosts.filter(|it| !self.resolved.contains(it)).collect_vec();
        let names = if is_nameless { "its clients".to_owned() } else { some_of(lookups.iter().map(|(host, _)| host)) };
        let is_awaited = !self.record.confirmed && (is_nameless || !lookups.is_empty());
        is_awaited.then(|| GroupMoveState {
            lookups,
            ..self.wait(MoveStage::Dns, format!("{names} to point at {address}, or your word that it does"))
        })
    }

    /// Why `ingress` cannot yet take its original's traffic in `group`, judged by AWS reads made since `since`.
    fn unready(&self, ingress: &Ingress, original: &Ingress, group: &GroupId, since: Timestamp) -> Option<String> {
        let (key, report) = (ingress.key(), self.cx.snapshot.group(group)?);
        if report.state == GroupState::Blocked {
            return Some(format!("{group} to be unblocked: {}", report.summary));
        }
        // LBC publishes an address only after a deploy has gone through.
        let Some(address) = ingress.address() else { return Some(format!("LBC to deploy {key}")) };
        let alb = self.cx.albs_of(group).find(|alb| alb.balancer.dns_name == address);
        // If AWS is being read, an ALB that is not listed yet has only just been created.
        let is_new = alb.is_none() && !self.cx.snapshot.aws.load_balancers.is_empty();
        if is_new || alb.is_some_and(|alb| alb.balancer.state == BalancerState::Provisioning) {
            return Some(format!("the ALB of {group} to be active"));
        }
        if original.metadata.annotation(SKIP_AWAIT) == Some("true") {
            return None;
        }
        let Some(usage) = alb.and_then(|alb| alb.usage.as_ref()).filter(|usage| usage.read_at >= since) else {
            let original = original.key();
            return Some(format!("the ALB of {group} to be read from AWS. Without AWS, skip the await of {original}"));
        };
        let routes = routes_of(&report.listeners).map(|(_, route)| route).filter(|it| it.member == *key);
        let targets = routes.flat_map(|route| route.action.targets()).filter(|it| it.weight != Some(0));
        targets.into_iter().find_map(|each| {
            let ForwardTarget::Service { service, port } = &each.target else { return None };
            let id = Some(tags::backend_id(key, service, port));
            let target_groups = usage.contents.target_groups.iter().filter(|it| it.backend() == id);
            let mut health = target_groups
                .filter_map(|it| self.cx.analyzer.world().aws().health(&it.arn))
                .flat_map(|all| all.iter());
            (!health.any(|target| target.state == TargetState::Healthy))
                .then(|| format!("a healthy target of Service {service} for {key}"))
        })
    }
}

fn write_record(holder: &Ingress, record: &GroupMove) -> IngressEdit {
    IngressEdit::annotate(holder, [(GROUP_MOVE, Some(record.annotation()))])
}

impl GroupMoveState {
    pub fn doing(&self) -> String {
        match &self.waiting {
            Some(what) if self.stage == MoveStage::Drain => format!("draining: {what}"),
            Some(what) => format!("waiting for {what}"),
            None => self.stage.to_string(),
        }
    }

    fn propose(&self, title: String, record: GroupMove) -> OrRefused<Proposal> {
        if self.record.phase == MovePhase::Removing {
            refuse!("The copies are already being deleted. Move it back once that is over");
        }
        let postconditions = vec![Postcondition::Move(record.certificate.clone())];
        Ok(Proposal { edits: vec![write_record(&self.holder, &record)], postconditions, ..Proposal::new(title) })
    }

    pub(super) fn propose_confirm(&self) -> OrRefused<Proposal> {
        let title = format!("Confirm the DNS of {}", some_of(&self.record.members));
        self.propose(title, GroupMove { confirmed: true, ..self.record.clone() })
    }

    /// Cancels the move. Before the switch, this deletes the copies. After it, DNS may have moved, so members return.
    pub(super) fn propose_cancel(&self, cx: ActionContext<'_>) -> OrRefused<Proposal> {
        let (record, title) = (&self.record, format!("Cancel the move of {}", some_of(&self.record.members)));
        let planner = MovePlanner { cx, record, holder: &self.holder, resolved: &BTreeSet::new() };
        if !record.may_switch && planner.originals().all(|it| !is_in(it, &record.to)) {
            let ended = GroupMove { phase: MovePhase::Removing, cancelled: Some(cx.now), ..record.clone() };
            return Ok(Proposal { later: vec!["delete the copies".into()], ..self.propose(title, ended)? });
        }
        let (from, to, phase) = (record.to.clone(), record.from.clone(), MovePhase::Copying);
        let back = GroupMove { from, to, phase, confirmed: false, is_return: true, may_switch: true, ..record.clone() };
        let mut proposal = self.propose(title, back.clone())?;
        if let Err(key) = (MovePlanner { record: &back, ..planner }).overtakings() {
            refuse!("{key} cannot return without losing requests. Let the move finish, then move it back");
        }
        proposal.later = vec![
            format!("switch the address back to {}", record.from),
            "drain, and await DNS".into(),
            "delete the copies".into(),
        ];
        Ok(proposal)
    }
}
