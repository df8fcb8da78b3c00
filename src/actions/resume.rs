//! Resumes an unfinished move when the same move is requested again.

use strum::VariantArray;

use super::moves::{GroupMoveState, MoveRequest, MoveStage, NEW};
use super::{ActionContext, Postcondition, Proposal};
use crate::model::{AlbIndex, AlbMove};
use crate::text::some_of;

/// Returns `None` unless the same move is in progress.
pub(super) fn propose(cx: ActionContext<'_>, request: &MoveRequest) -> Option<Proposal> {
    let doing = cx.moving(&request.certificate)?;
    let mut proposal = match cx.move_state(&request.certificate) {
        Some(GroupMoveState { record, stage, .. }) if record.to == request.to => Proposal {
            later: MoveStage::VARIANTS.iter().filter(|it| **it >= stage).map(ToString::to_string).collect(),
            postconditions: vec![Postcondition::Regrouped { members: record.members.clone(), to: record.to.clone() }],
            ..Proposal::new(format!("Resume the move of {} to {}", some_of(&record.members), record.to))
        },
        // The engine makes all of this move's writes, so the action only watches.
        None if is_bound_for(cx, &request.to) => {
            Proposal { is_routine: true, ..Proposal::new("Follow the move that is under way".into()) }
        }
        _ => return None,
    };
    proposal.notes.push(format!("It keeps the drain that it began with. Now: {doing}"));
    proposal.postconditions.insert(0, Postcondition::Move(request.certificate.clone()));
    Some(proposal)
}

fn is_bound_for(cx: ActionContext<'_>, to: &str) -> bool {
    let groups = cx.snapshot.managed().map(|it| &it.group);
    let mut moves = groups
        .flat_map(|group| group.members.iter().filter_map(|it| Some((&group.id, AlbMove::of(it.metadata())?.to))));
    moves.any(|(group, alb_index)| {
        let mut named = cx.albs_of(group).map(|alb| &alb.balancer).filter(|it| it.name == to || it.arn == to);
        [NEW, &alb_index.to_string()].contains(&to)
            || named.any(|it| it.stack_name().and_then(AlbIndex::of_stack) == Some(alb_index))
    })
}
