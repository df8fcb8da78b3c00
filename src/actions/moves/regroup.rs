//! Checks a move of Ingresses from one LBC group to another, and proposes its first writes.

use std::sync::Arc;

use itertools::Itertools;

use super::{
    MoveDestination, MoveRequest, MovingMembers, QuotaForecast, add_usage, copies, drain_seconds, quota_gauges,
    with_host_mates,
};
use crate::actions::diff::refuse_hazards;
use crate::actions::{ActionContext, ActionRefused, GroupDiff, OrRefused, Postcondition, Proposal};
use crate::diagnose::change::{GroupConfig, count_target_groups};
use crate::diagnose::{Finding, GroupReport, GroupState, codes, hazards};
use crate::model::objects::Ingress;
use crate::model::{
    CLASS_ANNOTATION, DeployTool, GROUP_MOVE, GROUP_NAME, GroupId, GroupMove, LbcChange, MovePhase, Owner,
    is_group_name,
};
use crate::ports::IngressEdit;
use crate::text::{quoted, span};

pub(super) fn destinations(cx: ActionContext<'_>, moving: &MovingMembers<'_>) -> OrRefused<Vec<MoveDestination>> {
    let from = &moving.report.group.id;
    check_movable(cx, moving)?;
    let ids = cx.snapshot.groups.iter().map(|it| &it.group.id);
    let named = ids.filter(|id| id.owner == Owner::Lbc && !id.is_implicit() && !id.is_gateway() && *id != from);
    let stem: String = from.name.replace('/', "-").chars().take(58).collect();
    let fresh =
        (2..).map(|n| GroupId::named(Owner::Lbc, &format!("{stem}-{n}"))).find(|id| cx.snapshot.group(id).is_none());
    let destination = |id: GroupId| {
        let request = MoveRequest::new(moving.certificate, &id.to_string());
        let label =
            if cx.snapshot.group(&id).is_some() { id.to_string() } else { format!("{id} (a new group and ALB)") };
        let (gauges, full) = quotas_after(cx, &id, &moving.members.iter().map(|it| regrouped(it, &id)).collect_vec());
        MoveDestination { label, gauges, refusal: full.or_else(|| propose(cx, moving, &request).err()), to: request.to }
    };
    Ok(fresh.into_iter().chain(named.cloned()).map(destination).collect())
}

pub(super) fn regroup(ingress: &Ingress, to: &str) -> IngressEdit {
    IngressEdit::annotate(ingress, [(GROUP_NAME, Some(to.into()))])
}

/// The Ingress as a new member of `to`, without status, finalizers or creation time.
fn regrouped(ingress: &Ingress, to: &GroupId) -> Arc<Ingress> {
    let mut moved = regroup(ingress, &to.name).applied_to(ingress);
    (moved.status, moved.metadata.finalizers, moved.metadata.created) = Default::default();
    Arc::new(moved)
}

/// Refuses routes that name an existing target group, since AWS lets a target group serve only one ALB.
pub(super) fn named_target_group(config: &GroupConfig) -> Option<ActionRefused> {
    let (_, route) = config.routes().find(|(_, route)| route.action.named_targets().next().is_some())?;
    Some(ActionRefused(format!("An action of {} names a target group, which cannot serve two ALBs", route.member)))
}

/// Refuses members that cannot move to any destination.
fn check_movable(cx: ActionContext<'_>, moving: &MovingMembers<'_>) -> OrRefused<()> {
    let (group, movers) = (&moving.report.group, moving.group());
    for member in &movers.members {
        let (key, has) = (member.key(), |name| member.metadata().annotation(name).is_some());
        let is_moving = || group.members.iter().any(|it| copies::is_copy_of(it.ingress(), key));
        if let Some(params) = member.params.as_ref().filter(|params| params.spec.group.is_some()) {
            refuse!("IngressClassParams {} fix the group of {key}", params.metadata.key);
        } else if member.ingress().original().is_some() || is_moving() {
            refuse!("{key} is part of another move");
        } else if has("alb.ingress.kubernetes.io/load-balancer-name") {
            refuse!("{key} names its load balancer, and two cannot have one name");
        } else if group.id.is_implicit() && member.address().is_some() {
            refuse!("That would delete the ALB of {key}, which still serves: no copy can join a group without a name");
        }
    }
    let flags = &moving.report.lbc.flags;
    if flags.disable_group_name_annotation {
        refuse!("LBC runs with --disable-ingress-group-name-annotation");
    } else if flags.disable_class_annotation
        && moving.members.iter().any(|it| it.metadata.annotation(CLASS_ANNOTATION).is_some())
    {
        refuse!(
            "LBC runs with --disable-ingress-class-annotation, so it would refuse the copies. Use spec.ingressClassName"
        );
    } else if !flags.has(LbcChange::FreeGroupOrder) {
        refuse!(
            "LBC {} refuses the group.order that the copies need. Upgrade to {}",
            flags.version,
            LbcChange::FreeGroupOrder.since()
        );
    }
    named_target_group(&cx.desired(Some(&movers))).map_or(Ok(()), Err)
}

pub(super) fn propose(cx: ActionContext<'_>, moving: &MovingMembers<'_>, request: &MoveRequest) -> OrRefused<Proposal> {
    let (from, to) = (&moving.report.group.id, &GroupId::named(Owner::Lbc, &request.to));
    check_movable(cx, moving)?;
    match cx.snapshot.group(to) {
        _ if to == from => refuse!("It is there already"),
        _ if !is_group_name(&request.to) => refuse!("{} cannot be a group's name", quoted(&request.to)),
        Some(report) if report.state == GroupState::Blocked => refuse!("{to} is blocked: {}", report.summary),
        _ => {}
    }
    let mut proposal = Proposal::new(moving.title(to));
    let moved = moving.members.iter().map(|it| regrouped(it, to)).collect_vec();
    quotas_after(cx, to, &moved).1.map_or(Ok(()), Err)?;
    add_forecast(cx, moving, to, &moved, &mut proposal)?;

    // An Ingress that was never served has no traffic, so it needs no copies.
    let served = with_host_mates(&moving.members, |it| it.address().is_some());
    let unserved = moving.members.iter().filter(|it| !served.contains(it)).collect_vec();
    for ingress in &unserved {
        proposal.add_edit(ingress, regroup(ingress, &request.to));
    }
    if served.is_empty() {
        let some_stay = moving.report.group.active().count() > unserved.len();
        proposal.postconditions.extend(some_stay.then(|| Postcondition::attempt(moving.report)));
        return Ok(proposal);
    }
    let gone = unserved.iter().map(|it| regrouped(it, to)).collect_vec();
    if let Some(rest) = cx.analyzer.forecast(from, &gone, cx.now).filter(|it| it.state == GroupState::Blocked) {
        refuse!(
            "A served Ingress moves by a copy, and {from} deploys none while it is blocked. First undo what blocks it, then move, then redo that. {}",
            rest.summary
        );
    }
    let mut all = plan_copies(cx, moving, &served, to, &gone)?;
    let members = served.iter().map(|it| it.key().clone()).collect();
    let record = GroupMove {
        certificate: moving.certificate.into(),
        began: cx.now,
        from: from.to_string(),
        to: to.to_string(),
        members,
        phase: MovePhase::Copying,
        drain_seconds: drain_seconds(request.drain),
        confirmed: false,
        is_return: false,
        may_switch: false,
        cancelled: None,
    };
    all.iter_mut().for_each(|copy| record.annotate_scope(&mut Arc::make_mut(copy).metadata));
    if let Some(holder) = all.first_mut().map(Arc::make_mut) {
        holder.metadata.annotations.insert(GROUP_MOVE.into(), record.annotation());
        proposal.postconditions.push(Postcondition::MoveStarted(holder.key().clone()));
    }
    proposal.postconditions.push(Postcondition::Move(moving.certificate.into()));
    proposal.postconditions.push(Postcondition::Regrouped { members: record.members, to: record.to });
    proposal.edits.extend(all.into_iter().map(IngressEdit::Create));
    for ingress in &served {
        let (edit, tool) = (regroup(ingress, &request.to), DeployTool::of(&ingress.metadata));
        proposal.later.push(match tool.patch_for(ingress, &edit).map(|patch| patch.tool) {
            Some(by) => {
                format!("once the copies are healthy, ask you to {edit} at the source, as {by} would set it back")
            }
            None => format!("once the copies are healthy, {edit}"),
        });
        proposal.warnings.extend(tool.warning(ingress, &edit).filter(|_| tool < DeployTool::ArgoCd));
    }
    proposal.later.push(format!("drain for {}, and until DNS points at the ALB of {to}", span(request.drain)));
    proposal.later.push("delete the copies".into());
    Ok(proposal)
}

/// Forecasts both groups after the move. Refuses hazards, and adds the diffs to `proposal`.
fn add_forecast(
    cx: ActionContext<'_>,
    moving: &MovingMembers<'_>,
    to: &GroupId,
    moved: &[Arc<Ingress>],
    proposal: &mut Proposal,
) -> OrRefused<()> {
    let from = &moving.report.group.id;
    let [left, joined] = [from, to].map(|id| cx.analyzer.forecast(id, moved, cx.now));
    let [old_source, old_destination] = [from, to].map(|id| cx.served(id));
    let [source, destination] = [&left, &joined].map(|report| cx.desired(report.as_ref().map(|it| &it.group)));

    let asked = old_source.scheme.or(cx.desired(Some(&moving.report.group)).scheme);
    if let Some((old, new)) = asked.zip(old_destination.scheme.or(destination.scheme)).filter(|(old, new)| old != new) {
        refuse!("{to} is {new}, and {from} is {old}");
    }
    let current = cx.snapshot.group(to).map(|it| &**it);
    if let Some(finding) = joined.as_ref().and_then(|report| new_problem(report, current, moving.report)) {
        refuse!("In {to}: {}", finding.message);
    }
    refuse_hazards(
        moving.keys().take(1).flat_map(|key| hazards::check_move(key, to, &old_source, &destination)).collect(),
    )?;
    refuse_hazards(hazards::check(to, &old_destination, &destination))?;
    // An ALB that all members leave is deleted only after the drain, when it no longer serves.
    if !source.members.is_empty() {
        refuse_hazards(hazards::check(from, &old_source, &source))?;
    }
    proposal.differences.push(GroupDiff::of(cx, from, &old_source, &source, left.as_ref()));
    proposal.differences.push(GroupDiff::of(cx, to, &old_destination, &destination, joined.as_ref()));
    Ok(())
}

/// A forecast finding that would block the destination, or misroute traffic in a way that neither group does now.
fn new_problem<'a>(
    forecast: &'a GroupReport,
    destination: Option<&GroupReport>,
    source: &GroupReport,
) -> Option<&'a Finding> {
    let misroutes = [codes::RULE_SHADOWED, codes::SSL_REDIRECT_DROPS_ROUTES, codes::AUTH_ON_HTTP];
    let known = destination.into_iter().chain([source]).flat_map(|report| &report.findings).collect_vec();
    let is_new = |finding: &Finding| known.iter().all(|it| (it.code, &it.origin) != (finding.code, &finding.origin));
    forecast.findings.iter().find(|it| it.effect.blocks() || (misroutes.contains(&it.code) && is_new(it)))
}

/// Builds the copies in rule order, the destination's first. `gone` are the members that leave without copies.
fn plan_copies(
    cx: ActionContext<'_>,
    moving: &MovingMembers<'_>,
    served: &[&Arc<Ingress>],
    to: &GroupId,
    gone: &[Arc<Ingress>],
) -> OrRefused<Vec<Arc<Ingress>>> {
    let from = &moving.report.group.id;
    let placed = cx.snapshot.group(to).into_iter().flat_map(|it| copies::ingresses(&it.group.members));
    let neighbours = placed.chain(moving.members.iter().copied()).map(|it| &**it).collect_vec();
    let siblings = copies::ingresses(&moving.report.group.members).map(|it| &**it).collect_vec();
    let (mut ahead, mut behind) = (Vec::new(), Vec::new());
    for original in served {
        let unplaced = |group| {
            ActionRefused(format!(
                "No copy of {} can keep its place among the rules of {group}. Give it a group.order of its own",
                original.key()
            ))
        };
        let there = copies::ahead(original, &neighbours).ok_or_else(|| unplaced(to))?;
        let here = copies::behind(original).filter(|it| copies::keeps_order(it, original, &siblings));
        let here = here.ok_or_else(|| unplaced(from))?;
        if let Some(taken) = [&there, &here].into_iter().find(|place| cx.ingress(&place.key).is_ok()) {
            refuse!("The name of a copy is taken: {}", taken.key);
        }
        ahead.push(Arc::new(copies::copy(original, &to.name, &there)));
        behind.push(Arc::new(copies::copy(original, &from.name, &here)));
    }

    // Each group has both the original and its copy for a time.
    let arrived = moving.members.iter().map(|it| regrouped(it, to));
    for (id, applied) in [(from, [&behind, gone].concat()), (to, ahead.iter().cloned().chain(arrived).collect())] {
        let lacks = |why: &dyn std::fmt::Display| ActionRefused(format!("{id} cannot take a copy. {why}"));
        quotas_after(cx, id, &applied).1.map_or(Ok(()), |full| Err(lacks(&full)))?;
        let forecast = cx.analyzer.forecast(id, &applied, cx.now);
        let mut findings = forecast.iter().flat_map(|it| &it.findings);
        findings.find(|it| it.effect.blocks()).map_or(Ok(()), |finding| Err(lacks(&finding.message)))?;
    }
    Ok([ahead, behind].concat())
}

/// Forecasts the group's quota usage with `applied`. Current usage comes from AWS, or else from the manifests.
fn quotas_after(
    cx: ActionContext<'_>,
    group: &GroupId,
    applied: &[Arc<Ingress>],
) -> (QuotaForecast, Option<ActionRefused>) {
    let load = |report: Option<&GroupReport>| {
        let listeners = report.map(|it| &it.listeners[..]).unwrap_or_default();
        let free = usize::from(report.is_some_and(|it| !it.lbc.flags.lists_default_certificate(false)));
        let certificates = listeners.iter().map(|it| it.certificates.len().saturating_sub(free)).sum();
        [certificates, listeners.iter().map(|it| it.rules.len()).sum(), count_target_groups(listeners)]
    };
    let old = load(cx.snapshot.group(group).map(|it| &**it));
    let mut new = load(cx.analyzer.forecast(group, applied, cx.now).as_ref());
    let usage = cx.albs_of(group).find_map(|alb| alb.usage.as_ref());
    let is_needed = |needs: &[crate::diagnose::MemberNeedingCert]| {
        needs.iter().any(|need| !need.explicit && applied.iter().any(|it| *it.key() == need.ingress))
    };
    let discovered = cx.snapshot.aws.certificates.iter().filter(|it| is_needed(&it.needed_by));
    let is_attached = |arn: &str| usage.is_some_and(|usage| usage.attachments.iter().any(|it| it.arn == arn));
    new[0] += discovered.filter(|it| !is_attached(&it.arn)).count();

    let mut before = quota_gauges(cx, usage);
    before.iter_mut().zip(old).filter(|_| usage.is_none()).for_each(|(gauge, used)| gauge.used = used);
    add_usage(before, std::array::from_fn(|index| new[index].saturating_sub(old[index])))
}
