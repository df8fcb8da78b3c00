//! The progress page of one move.

use std::cmp::Ordering;

use itertools::Itertools;
use strum::VariantArray;

use crate::actions::moves::{MoveRequest, MoveStage, MoveStatus};
use crate::actions::{ActionId, Intent};
use crate::session::{EngineState, WriteMode};
use crate::text::span;
use crate::ui::operate::{self, status};
use crate::ui::views::evidence;
use crate::ui::{ActionTarget, Document, PageContent, Phrase, TextPage, TextRole, View, ViewContext};

const STEP_WIDTH: usize = 26;

/// Opens a move's page. `action` just started or changed the move; its status shows while the feed lacks the move.
pub fn move_status(certificate: String, action: Option<ActionId>) -> Box<dyn View> {
    let target = ActionTarget { certificate: Some(certificate.clone()), is_move_page: true, ..ActionTarget::default() };
    let page = TextPage::new("move", move |cx| {
        let title = Phrase::strong(format_args!("move of certificate {}", super::certificate_name(&certificate, cx)));
        let Some(move_status) = cx.move_status(&certificate) else {
            return PageContent::new(title, action_status(action, cx));
        };
        let patches = (!move_status.at_source.is_empty()).then(|| move_status.at_source.iter().join("\n---\n"));
        PageContent { title, document: move_state(move_status, &certificate, cx), source: patches }
    });
    Box::new(page.about(target))
}

fn action_status(action: Option<ActionId>, cx: &ViewContext) -> Document {
    let Some(action) = cx.feed.actions.started.iter().find(|it| Some(it.id) == action) else {
        return Phrase::plain("It is no longer moving. Esc goes back.").into();
    };
    let (role, word, text) = status::describe(&action.status);
    let mut document = Document::from(Phrase::new(role, format_args!("{word}: {text}")));
    document.blank();
    document.field("Action", Phrase::plain(&action.title));
    operate::patches(&mut document, &action.at_source);
    document
}

fn move_state(move_status: &MoveStatus, certificate: &str, cx: &ViewContext) -> Document {
    let mut document = Document::default();
    document.field("Moves", evidence::names(&move_status.members));
    let back = if move_status.is_return { " · on its way back, after a cancel" } else { "" };
    let ends = Phrase::plain(&move_status.from).and(TextRole::Muted, " to ").and(TextRole::Strong, &move_status.to);
    document.field("From", ends.and(TextRole::Muted, back));
    let address = move_status.address.as_ref().map(|address| Phrase::new(TextRole::Accent, address));
    document.field("New DNS", address.unwrap_or_else(|| Phrase::muted("the destination has no name yet")));
    document.blank();
    for &stage in MoveStage::VARIANTS {
        let planned = match stage {
            MoveStage::Drain => span(move_status.drain),
            MoveStage::Dns if move_status.is_confirmed => "confirmed".into(),
            _ => String::new(),
        };
        let (role, glyph, note) = match stage.cmp(&move_status.stage) {
            // A move that is cancelled before its switch goes straight to the last step.
            Ordering::Less if move_status.stage == MoveStage::Remove => (TextRole::Muted, '·', Phrase::default()),
            Ordering::Less => (TextRole::Ok, '✓', Phrase::muted(planned)),
            Ordering::Equal => (TextRole::Pending, '◔', Phrase::plain(move_status.waiting(cx.now).unwrap_or_default())),
            Ordering::Greater => (TextRole::Muted, '○', Phrase::muted(planned)),
        };
        document
            .hanging(Phrase::new(role, format_args!("{glyph} {}", move_status.name(stage))).padded(STEP_WIDTH), note);
    }
    document.blank();
    operate::patches(&mut document, &move_status.at_source);
    let latest = cx.feed.journal.entries().rev().find(|entry| move_status.groups.contains(&entry.group));
    document
        .list("Failing", latest.and_then(|it| it.result.as_ref().err()).map(|why| Phrase::new(TextRole::Error, why)));
    document.field("Run by", run_by(move_status, certificate, cx));
    document
}

/// The process that is driving the move, or how to resume the move.
fn run_by(move_status: &MoveStatus, certificate: &str, cx: &ViewContext) -> Phrase {
    let source = &cx.feed.source;
    match (move_status.is_managed, &source.engine, source.mode) {
        (true, EngineState::Leading, _) | (false, _, WriteMode::Act) => {
            Phrase::plain("this console").and(TextRole::Muted, " · any later one in act mode can resume it")
        }
        (true, EngineState::Standby { holder, .. }, _) => {
            Phrase::plain(format_args!("{holder}, which holds the Lease"))
        }
        (true, ..) => {
            Phrase::new(TextRole::Warning, "no engine that is seen from here. Whichever takes the Lease resumes it")
        }
        (false, _, WriteMode::Observe) => {
            let again = MoveRequest::new(certificate, &move_status.to);
            Phrase::new(TextRole::Warning, "not this console, which needs --act for that. To resume it: ")
                .and(TextRole::Key, operate::command(&Intent::Move(again), source))
        }
    }
}
