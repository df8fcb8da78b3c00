//! Renders the progress of albscope's engine, for every view that shows it.

use jiff::SignedDuration;

use crate::diagnose::GroupReport;
use crate::model::{GateKind, GateStatus, GroupProgress, Member, MovePhase};
use crate::text::{count, some_of, span, time_left};
use crate::ui::{Document, Phrase, TextRole, ViewContext};

const MAX_STEPS: usize = 6;
const MAX_MEMBERS: usize = 20;

/// Adds the engine's current activity for a group, its held back members, its moves and its next steps.
pub fn overview(document: &mut Document, report: &GroupReport, cx: &ViewContext) {
    let activity = report.progress.as_ref().and_then(|progress| progress.activity.as_ref());
    let activity = activity.filter(|activity| !report.summary.contains(*activity));
    document.field("Now", activity.map(|activity| Phrase::new(TextRole::Pending, activity)).unwrap_or_default());
    let held = report.held_back();
    if !held.is_empty() {
        let others = report.group.active().filter(|member| !held.contains(member.key())).count();
        let rest =
            if others == 0 { String::new() } else { format!(" · not holding up {}", count(others, "other member")) };
        document.field("Held", Phrase::new(TextRole::Error, some_of(&held)).and(TextRole::Muted, rest));
    }
    let moves = report.group.members.iter().filter_map(|member| {
        Some(Phrase::plain(format_args!("{} ", member.key())).then(move_state(report, member, cx)?))
    });
    document.list("Moving", moves.take(MAX_MEMBERS));
    report.progress.iter().for_each(|progress| steps(document, progress, MAX_STEPS));
}

pub fn steps(document: &mut Document, progress: &GroupProgress, most: usize) {
    let more = progress.steps.len().checked_sub(most).filter(|more| *more > 0);
    let more = more.map(|more| {
        Phrase::muted(format_args!("and {more} more: ")).and(TextRole::Key, 'p').and(TextRole::Muted, " lists them")
    });
    let shown = progress.steps.iter().take(most).map(Phrase::plain);
    document.list(if progress.preview { "Plan" } else { "Next" }, shown.chain(more));
}

/// A move's source and destination ALBs and its phase, with the drain's countdown.
pub fn move_state(report: &GroupReport, member: &Member, cx: &ViewContext) -> Option<Phrase> {
    let alb_move = report.alb_move(member)?;
    let left = alb_move.drained_at().map(|end| time_left(end, cx.now));
    let awaited =
        report.member_progress(member.key()).map(|it| some_of(&it.awaited_hosts)).filter(|hosts| !hosts.is_empty());
    let phase = match (alb_move.phase, left.filter(SignedDuration::is_positive), awaited) {
        (MovePhase::Copying, ..) => Phrase::new(TextRole::Pending, "copying"),
        (MovePhase::Removing, ..) => Phrase::new(TextRole::Pending, "removing from the source"),
        (_, Some(left), _) => Phrase::new(TextRole::Pending, format_args!("draining, {} left", span(left))),
        (_, None, Some(hosts)) => Phrase::new(TextRole::Warning, format_args!("drained, awaiting DNS of {hosts}")),
        (_, None, None) => Phrase::new(TextRole::Pending, "drained"),
    };
    Some(Phrase::plain(format_args!("ALB {} → {} · ", alb_move.from, alb_move.to)).then(phase))
}

/// Adds a member's move, gates and ALB.
pub fn member_detail(document: &mut Document, report: &GroupReport, member: &Member, cx: &ViewContext) {
    document.field("Move", move_state(report, member, cx).unwrap_or_default());
    let Some(progress) = report.member_progress(member.key()) else { return };
    let (open, closed): (Vec<_>, Vec<_>) = progress.gates.iter().partition(|gate| !gate.status.is_blocking());
    let open = open.iter().map(|gate| Phrase::new(TextRole::Ok, "✓ ").and(TextRole::Text, name(gate.kind)));
    let open = Phrase::joined(open, "  ");
    let closed = closed.iter().map(|gate| {
        let softness = if gate.kind.is_soft() { " (soft)" } else { "" };
        Phrase::new(TextRole::Pending, format_args!("◔ {}{softness}", name(gate.kind)))
            .and(TextRole::Text, format_args!(": {}", gate.status.why_closed().unwrap_or_default()))
    });
    document.list("Gates", std::iter::once(open).filter(|open| !open.is_empty()).chain(closed));
    document.list("Home", progress.current_alb.map(|index| Phrase::plain(format_args!("ALB {index} of the group"))));
}

/// The result that `albscope wait` would give for a member.
pub fn readiness(member: &Member, cx: &ViewContext) -> Phrase {
    let Some(readiness) = cx.feed.actions.readiness.get(member.key()) else { return Phrase::default() };
    if let Some(gate) = readiness.obstacle() {
        let held = Phrase::new(TextRole::Pending, "◔ albscope wait would keep waiting")
            .and(TextRole::Text, format_args!(": {}", gate.status.why_closed().unwrap_or("AWS has not been read yet")));
        return match gate.status {
            GateStatus::Closed { .. } if gate.kind.is_soft() && member.gateway().is_none() => {
                held.and(TextRole::Muted, " · ").and(TextRole::Key, 's').and(TextRole::Muted, " skips it")
            }
            _ => held,
        };
    }
    let caveats = readiness.gates.iter().filter_map(|gate| match gate.status {
        GateStatus::Waived { .. } => Some(Phrase::new(TextRole::Warning, format_args!("{} skipped", name(gate.kind)))),
        GateStatus::Unchecked(_) => Some(Phrase::new(TextRole::Unknown, format_args!("{} unchecked", name(gate.kind)))),
        _ => None,
    });
    Phrase::dotted(std::iter::once(Phrase::new(TextRole::Ok, "✓ albscope wait would pass")).chain(caveats))
}

fn name(kind: GateKind) -> String {
    match kind {
        GateKind::AlbActive => "ALB active".into(),
        GateKind::BackendPresent => "Service".into(),
        GateKind::Unknown => "unknown gate".into(),
        _ => kind.to_string().replace('-', " "),
    }
}
