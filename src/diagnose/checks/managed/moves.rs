//! Unfinished moves between a managed group's ALBs.

use crate::diagnose::checks::kubectl;
use crate::diagnose::code::codes;
use crate::diagnose::{CheckContext, Finding, Impact, Severity};
use crate::model::{AlbMove, Field, MOVE, Member, MovePhase};
use crate::text::some_of;

codes! {
    UNFINISHED = "move-unfinished" {
        title: "An Ingress is moving between two ALBs",
        meaning: "It takes room on both until the old one has drained and its hosts' DNS points at the new one. In \
            albscope's groups the engine carries the move on; between LBC's, any console in act mode does. It is a \
            warning once the drain is over, if the move cannot be read, or if LBC's copies are not healthy in 20 minutes.",
        remedy: "Point the hosts' DNS at the new address. Where that cannot be seen, confirm it with `albscope --act move-cert ARN --confirm-dns`.",
    }
}

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    let blamed = |member: &Member| Some(unfinished(cx, member)?.blame(member.key(), Field::Annotation(MOVE.into())));
    findings.extend(cx.group.staying().filter_map(blamed));
}

fn unfinished(cx: &CheckContext<'_>, member: &Member) -> Option<Finding> {
    let (key, metadata) = (member.key(), member.metadata());
    let status = cx.progress.and_then(|progress| progress.members.get(key));
    let Some(alb_move) = AlbMove::of(metadata).or_else(|| status?.alb_move.clone()) else {
        let fix = format!("Correct it, or remove it: {}", kubectl::overwrite(key, format_args!("{MOVE}-")));
        let finding = Finding::new(UNFINISHED, Impact::Risk, format!("{MOVE} is not a move, and is ignored")).fix(fix);
        return metadata.annotation(MOVE).map(|_| finding);
    };
    let AlbMove { from, to, .. } = alb_move;
    let at = |stage: &str| {
        Finding::new(UNFINISHED, Impact::Risk, format!("It is moving from ALB {from} to ALB {to}: {stage}"))
    };
    let address = member.address().unwrap_or("its address");
    let on_course = match (alb_move.phase, alb_move.drained_at()) {
        (MovePhase::Copying, _) => at("the address switches once every gate is open")
            .fix("Wait. Then point its hosts' DNS at the new address."),
        (_, Some(end)) if !cx.world.has_passed(end) => {
            at(&format!("the old one drains until {end:.0}")).fix(format!("Point its hosts' DNS at {address}."))
        }
        (_, Some(_)) if !alb_move.confirmed => {
            let awaited = status.map(|it| some_of(&it.awaited_hosts)).filter(|hosts| !hosts.is_empty());
            let hosts = awaited.unwrap_or_else(|| "its hosts".to_owned());
            let confirmed = AlbMove { confirmed: true, ..alb_move }.annotation();
            let confirm = kubectl::overwrite(key, format_args!("{MOVE}={confirmed}"));
            let finding = at(&format!("the old one has drained, and stays until the DNS of {hosts} is seen to follow"));
            return Some(finding.fix(format!(
                "Point {hosts} at {address}. If that is done, confirm it with D in the console, or: {confirm}"
            )));
        }
        _ => at("the old one is giving it up").fix("Wait, with an engine running."),
    };
    Some(on_course.severity(Severity::Info))
}
