//! The operator's actions, from the key press to the result.
//!
//! A key and its [`ActionTarget`] become a request to the session. The response opens a dialog or a picker, and
//! confirming a dialog sends another request. The console itself decides nothing about an action.

mod dialog;
pub mod status;
mod target;
mod verbs;

pub use self::dialog::{command, in_context, patches};
pub use self::target::{ActionTarget, CertificateSet, Mark};
pub use self::verbs::ActionVerb;
use super::chrome::Notice;
use super::modal::Dialog;
use super::{View, ViewContext, views};
use crate::actions::{ActionId, Postcondition, Proposal};
use crate::session::{ActionReply, ActionRequest, ActionResponse, Feed};

/// An action request in flight. Its response is then held here until no modal is open.
#[derive(Default)]
pub struct PendingActionRequest {
    /// The request, and the serial of the previous response.
    asked: Option<(ActionRequest, Option<u64>)>,
    answer: Option<ActionResponse>,
}

/// The change to the screen that an action's response causes.
pub enum ScreenUpdate {
    Dialog(Box<Dialog>),
    Pick(Box<dyn View>),
    /// The action has started, so the pickers close. Holds the page of its move, and a warning to show.
    Begun(Option<Box<dyn View>>, Option<Notice>),
}

impl PendingActionRequest {
    /// Whether a write is in flight. A new request could then replace a response that says why nothing was written.
    pub fn is_writing(&self) -> bool {
        matches!(self.asked, Some((ActionRequest::Act { .. }, _)))
    }

    /// The footer's notice while a request is in flight.
    pub fn pending(&self) -> Option<Notice> {
        let doing = match self.is_writing() {
            true => "Checking it against the cluster…",
            false => "Working out what it would do… Esc cancels",
        };
        self.asked.as_ref().map(|_| Notice::Pending(doing.into()))
    }

    /// Cancels a read-only request, and returns whether there was one.
    pub fn cancel(&mut self) -> bool {
        !self.is_writing() && self.asked.take().is_some()
    }

    pub fn ask(&mut self, question: ActionRequest, feed: &Feed) {
        self.asked = Some((question, feed.actions.answer.as_ref().map(|it| it.serial)));
    }

    pub fn receive(&mut self, feed: &Feed) {
        let Some(answer) = &feed.actions.answer else { return };
        if self.asked.take_if(|(it, before)| *it == answer.question && *before != Some(answer.serial)).is_some() {
            self.answer = Some(answer.clone());
        }
    }

    pub fn respond(&mut self, cx: &ViewContext) -> Option<ScreenUpdate> {
        let ActionResponse { question, reply, .. } = self.answer.take()?;
        Some(match (question, reply) {
            (question, ActionReply::Refused(why)) => ScreenUpdate::Dialog(dialog::refusal(&question, why).into()),
            (ActionRequest::Destinations(request), ActionReply::Destinations(all)) => {
                ScreenUpdate::Pick(views::destinations(request, all, cx))
            }
            (
                ActionRequest::Preview(intent) | ActionRequest::Act { intent, shown: None },
                ActionReply::Proposed(proposal),
            ) => ScreenUpdate::Dialog(dialog::proposal(intent, proposal, false, cx).into()),
            (ActionRequest::Act { intent, .. }, ActionReply::Proposed(proposal)) => {
                ScreenUpdate::Dialog(dialog::proposal(intent, proposal, true, cx).into())
            }
            (ActionRequest::Act { shown, .. }, ActionReply::Begun(action, proposal)) => {
                begun(action, &proposal, shown.is_some())
            }
            _ => return None,
        })
    }
}

fn begun(action: ActionId, proposal: &Proposal, was_shown: bool) -> ScreenUpdate {
    let progress = proposal.postconditions.iter().find_map(|postcondition| match postcondition {
        Postcondition::Move(certificate) => Some(views::move_status(certificate.clone(), Some(action))),
        _ => None,
    });
    let unseen = [&proposal.warnings[..], &proposal.notes].concat();
    let notice = (!was_shown && !unseen.is_empty()).then(|| Notice::Warning(unseen.join(". ")));
    ScreenUpdate::Begun(progress, notice)
}
