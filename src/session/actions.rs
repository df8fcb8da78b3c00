//! Operator actions within a session: answers requests, and starts the writes.

use std::collections::BTreeSet;

use super::{ActionReply, ActionRequest, ActionResponse, ActionsState, EffectQueue, IoCall};
use crate::actions::readiness::Readiness;
use crate::actions::{ActionContext, ActionOutcome, ActionRefused, ActionRunner, CommitError, moves};
use crate::diagnose::Analyzer;
use crate::model::{GroupId, ObjectKey};

#[derive(Default)]
pub(super) struct SessionActions {
    pub runner: ActionRunner,
    /// The Ingresses, Gateways and routes that a command waits for.
    pub awaited: BTreeSet<ObjectKey>,
    /// The group that the operator is looking at.
    pub selected: Option<GroupId>,
    /// Requests and outcomes are queued until the next step, which has the newest diagnosis.
    pub requests: Vec<ActionRequest>,
    pub outcomes: Vec<ActionOutcome>,
    response: Option<ActionResponse>,
}

impl SessionActions {
    pub fn awaited_groups(&self, analyzer: &Analyzer) -> BTreeSet<GroupId> {
        let moving = self.runner.move_states().iter().flat_map(|it| [it.record.source(), it.record.destination()]);
        let awaited = self.awaited.iter().flat_map(|name| analyzer.members_named(name));
        moving.chain(awaited.flat_map(|key| analyzer.current_groups_of(&key).cloned())).collect()
    }

    /// Handles the queued outcomes and requests. `obstacle` is the reason why nothing may be written now, if any.
    pub fn step(&mut self, cx: ActionContext<'_>, obstacle: Option<&str>, outbox: &mut EffectQueue) -> ActionsState {
        self.outcomes.drain(..).for_each(|outcome| self.runner.complete(outcome, cx));
        for question in std::mem::take(&mut self.requests) {
            let reply = self.reply(cx, &question, obstacle, outbox).unwrap_or_else(ActionReply::Refused);
            let serial = self.response.as_ref().map_or(0, |last| last.serial) + 1;
            self.response = Some(ActionResponse { serial, question, reply });
        }
        for effect in self.runner.step(cx, obstacle.is_none()) {
            outbox.start(IoCall::Action(effect));
        }
        let selected = self.selected.iter().filter_map(|id| cx.snapshot.group(id));
        let gated = selected.flat_map(|report| &report.group.members).map(|member| member.key().clone());
        let gated = gated.chain(self.awaited.iter().flat_map(|name| cx.analyzer.members_named(name)));
        ActionsState {
            readiness: gated.map(|key| (key.clone(), Readiness::of(cx, &key))).collect(),
            answer: self.response.clone(),
            started: self.runner.started().to_vec(),
            move_states: self.runner.move_states().to_vec(),
        }
    }

    fn reply(
        &mut self,
        cx: ActionContext<'_>,
        request: &ActionRequest,
        obstacle: Option<&str>,
        outbox: &mut EffectQueue,
    ) -> Result<ActionReply, ActionRefused> {
        match (request, obstacle) {
            (ActionRequest::Destinations(request), _) => {
                moves::destinations(cx, request).map(ActionReply::Destinations)
            }
            (ActionRequest::Preview(intent), _) => Ok(ActionReply::Proposed(cx.propose(intent)?.into())),
            (ActionRequest::Act { .. }, Some(why)) => Err(why.into()),
            (ActionRequest::Act { intent, shown }, None) => match self.runner.commit(cx, intent, shown.as_deref()) {
                Ok((id, proposal, effect)) => {
                    outbox.start(IoCall::Action(effect));
                    Ok(ActionReply::Begun(id, proposal.into()))
                }
                Err(CommitError::Changed(proposal)) => Ok(ActionReply::Proposed(proposal.into())),
                Err(CommitError::Refused(why)) => Err(why),
            },
        }
    }
}
