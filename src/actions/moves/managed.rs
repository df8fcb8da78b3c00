//! Moves between the ALBs of a managed group. An annotation requests the move, and the engine carries it out.

use std::sync::Arc;

use itertools::Itertools;

use super::{
    MoveDestination, MoveRequest, MovingMembers, NEW, add_usage, drain_seconds, needing, quota_gauges, with_host_mates,
};
use crate::actions::{ActionContext, ActionRefused, GroupDiff, OrRefused, Postcondition, Proposal};
use crate::diagnose::change::count_target_groups;
use crate::diagnose::{AlbReport, GroupReport};
use crate::model::objects::Ingress;
use crate::model::{AlbIndex, AlbMove, DEFAULT_DRAIN, HoldReason, MOVE, MovePhase, Protocol};
use crate::ports::IngressEdit;
use crate::text::{some_of, span};

pub(super) fn alb_index(alb: &AlbReport) -> Option<AlbIndex> {
    AlbIndex::of_stack(alb.balancer.stack_name()?)
}

fn source<'a>(moving: &MovingMembers<'a>) -> OrRefused<(&'a AlbReport, AlbIndex)> {
    let hold = |key| moving.report.member_progress(key)?.hold.as_ref();
    let held = |key| hold(key).filter(|it| !matches!(it, HoldReason::NoRoom { .. }));
    if let Some((key, hold)) = moving.keys().find_map(|key| Some((key, held(key)?))) {
        refuse!("{key} is held back, and would not get to the destination: {hold}");
    }
    let why = "Its Ingresses are on no ALB that could be read. A move needs AWS, and an Ingress that is served";
    moving.alb.and_then(|alb| Some((alb, alb_index(alb)?))).ok_or_else(|| why.into())
}

pub(super) fn destinations(cx: ActionContext<'_>, moving: &MovingMembers<'_>) -> OrRefused<Vec<MoveDestination>> {
    let (from, _) = source(moving)?;
    let others = cx.albs_of(&moving.report.group.id).filter(|alb| alb.balancer.arn != from.balancer.arn);
    Ok(others.map(Some).chain([None]).map(|alb| destination(cx, moving, from, alb)).collect())
}

fn destination(
    cx: ActionContext<'_>,
    moving: &MovingMembers<'_>,
    from: &AlbReport,
    alb: Option<&AlbReport>,
) -> MoveDestination {
    let usage = alb.and_then(|alb| alb.usage.as_ref());
    let mut before = quota_gauges(cx, usage);
    // The engine keeps one certificate slot free, to add a new certificate before it removes the old one.
    before[0].limit = before[0].limit.saturating_sub(1);

    let config = cx.desired(Some(&moving.group()));
    let attachments = from.usage.iter().flat_map(|usage| &usage.attachments);
    let discovered = attachments
        .filter(|it| it.needed_by.iter().any(|need| !need.explicit && moving.keys().contains(&need.ingress)))
        .map(|it| &it.arn);
    let secure = config.listeners.iter().filter(|it| it.protocol == Protocol::Https);
    let needed =
        secure.flat_map(|it| it.certificates.iter().chain(discovered.clone()).unique().map(|arn| (it.port, arn)));
    let is_there = |(port, arn): &(u16, &String)| {
        usage.iter().flat_map(|it| &it.attachments).any(|it| it.arn == **arn && it.ports.contains(port))
    };
    let certificates = needed.filter(|it| !is_there(it)).count();
    let (gauges, full) =
        add_usage(before, [certificates, config.routes().count(), count_target_groups(&config.listeners)]);

    let refusal = match alb {
        Some(alb) if alb.balancer.scheme != from.balancer.scheme => {
            Some(ActionRefused(format!("It is {}", alb.balancer.scheme)))
        }
        Some(_) if usage.is_none() => Some("Its listeners have yet to be read".into()),
        _ => super::regroup::named_target_group(&config).or(full),
    };
    let (to, label) = alb.map_or((NEW, "a new ALB"), |alb| (&alb.balancer.name, &alb.balancer.name));
    MoveDestination { to: to.into(), label: label.into(), gauges, refusal }
}

pub(super) fn propose(cx: ActionContext<'_>, moving: &MovingMembers<'_>, request: &MoveRequest) -> OrRefused<Proposal> {
    let (id, (from_alb, from)) = (&moving.report.group.id, source(moving)?);
    let is_named = |alb: &&AlbReport| {
        [&alb.balancer.name, &alb.balancer.arn].contains(&&request.to)
            || alb_index(alb).is_some_and(|it| it.to_string() == request.to)
    };
    let alb = cx.albs_of(id).find(is_named);
    let to = match alb.and_then(alb_index) {
        Some(to) if to == from => refuse!("It is there already"),
        Some(to) => to,
        None if request.to == NEW => unused_alb_index(cx, moving.report),
        None => refuse!("{id} has no ALB {}. Name one of its own, or say {NEW}", request.to),
    };
    let MoveDestination { label, gauges, refusal, .. } = destination(cx, moving, from_alb, alb);
    refusal.map_or(Ok(()), Err)?;

    let alb_move = AlbMove { drain_seconds: drain_seconds(request.drain), ..AlbMove::new(from, to, DEFAULT_DRAIN) };
    let mut proposal =
        record(moving.title(&label), moving.members.iter().map(|it| (*it, alb_move.clone())), moving.certificate);
    let lines = gauges
        .iter()
        .map(|(what, gauge, after)| format!("{what} on {label}: {} becomes {after} of {}", gauge.used, gauge.limit));
    proposal.differences.push(GroupDiff::of_notes(id, lines.collect()));
    proposal.later = vec![
        format!("add the certificate, rules and targets to {label}, and read them back"),
        "switch the address once a target there is healthy".into(),
        format!("drain for {}, and until DNS points at {label}", span(request.drain)),
        format!("remove them from {}", from_alb.balancer.name),
    ];
    Ok(proposal)
}

fn unused_alb_index(cx: ActionContext<'_>, report: &GroupReport) -> AlbIndex {
    let stacks = cx.snapshot.aws.stacks.iter().filter(|it| it.group.as_ref() == Some(&report.group.id));
    let of_stacks = stacks.filter_map(|it| AlbIndex::of_stack(&it.stack.name));
    let built = of_stacks.chain(cx.albs_of(&report.group.id).filter_map(alb_index));
    let planned = report.group.members.iter().filter_map(|it| AlbMove::of(it.metadata())).map(|it| it.to);
    AlbIndex::after(built.chain(planned))
}

fn record<'a>(title: String, moves: impl Iterator<Item = (&'a Arc<Ingress>, AlbMove)>, certificate: &str) -> Proposal {
    let edits = moves
        .map(|(ingress, alb_move)| IngressEdit::annotate(ingress, [(MOVE, Some(alb_move.annotation()))]))
        .collect_vec();
    let departure = edits.first().map(|edit| Postcondition::MoveStarted(edit.key().clone()));
    let postconditions = departure.into_iter().chain([Postcondition::Move(certificate.into())]).collect();
    Proposal { edits, postconditions, ..Proposal::new(title) }
}

/// The moving Ingresses that need the certificate or share a host with one that does, each with its move.
fn movers<'a>(cx: ActionContext<'a>, certificate: &str) -> Vec<(&'a Arc<Ingress>, AlbMove)> {
    let members = cx.snapshot.managed().flat_map(|report| report.group.staying()).map(|it| it.ingress());
    let moving = members.filter(|it| it.metadata.annotation(MOVE).is_some()).collect_vec();
    if moving.is_empty() {
        return Vec::new();
    }
    let needing = needing(cx, certificate);
    let ingresses = with_host_mates(&moving, |it| needing.contains(it.key()));
    ingresses.into_iter().filter_map(|it| Some((it, AlbMove::of(&it.metadata)?))).collect()
}

pub(super) fn doing(cx: ActionContext<'_>, certificate: &str) -> Option<String> {
    let (ingress, alb_move) = movers(cx, certificate).into_iter().next()?;
    let progress = cx.group_of(ingress.key()).ok()?.progress.as_ref();
    let fallback = || format!("{} waits for an engine to move it to ALB {}", ingress.key(), alb_move.to);
    Some(progress.and_then(|it| it.activity.clone()).unwrap_or_else(fallback))
}

fn under_way<'a>(cx: ActionContext<'a>, certificate: &str) -> OrRefused<Vec<(&'a Arc<Ingress>, AlbMove)>> {
    let movers = movers(cx, certificate);
    match movers.iter().map(|(_, it)| it.phase).contains(&MovePhase::Removing) {
        _ if movers.is_empty() => Err(ActionRefused(format!("{certificate} is not being moved"))),
        true => Err("The source is already giving it up. Move it back once that is over".into()),
        false => Ok(movers),
    }
}

/// Cancels a move. Once the address has switched, this is a move back, since DNS may point at the destination.
pub(super) fn propose_cancel(cx: ActionContext<'_>, certificate: &str) -> OrRefused<Proposal> {
    let movers = under_way(cx, certificate)?;
    let is_on_source = |(ingress, it): &(&Arc<Ingress>, AlbMove)| {
        let mut albs =
            cx.snapshot.aws.load_balancers.iter().filter(|alb| ingress.address() == Some(&alb.balancer.dns_name));
        it.phase == MovePhase::Copying && !it.is_return && albs.any(|alb| alb_index(alb) == Some(it.from))
    };
    let never_left = movers.iter().all(is_on_source);
    let back = |it: &AlbMove| if never_left { it.withdrawn() } else { it.reversed() };
    let title = format!("Cancel the move of {}", some_of(movers.iter().map(|(it, _)| it.key())));
    let mut proposal = record(title, movers.iter().map(|(ingress, it)| (*ingress, back(it))), certificate);
    proposal.later.push(match never_left {
        true => "remove what was added to the destination".into(),
        false => "switch the address back, drain, then remove them from the destination".into(),
    });
    Ok(proposal)
}

pub(super) fn propose_confirm(cx: ActionContext<'_>, certificate: &str) -> OrRefused<Proposal> {
    let movers = under_way(cx, certificate)?;
    let title = format!("Confirm the DNS of {}", some_of(movers.iter().flat_map(|(it, _)| it.rule_hosts()).unique()));
    Ok(record(title, movers.into_iter().map(|(ingress, it)| (ingress, AlbMove { confirmed: true, ..it })), certificate))
}
