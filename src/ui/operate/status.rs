//! The status lines above the footer, for the latest actions and any moves.

use jiff::SignedDuration;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};

use crate::actions::moves::MoveStatus;
use crate::actions::{ActionStatus, RunningAction};
use crate::text::some_of;
use crate::ui::{Phrase, TextRole, ViewContext, words};

const MAX_LINES: usize = 2;
const SUCCESS_TTL: SignedDuration = SignedDuration::from_secs(15);
const FAILURE_TTL: SignedDuration = SignedDuration::from_secs(60);

/// Draws the status lines at the bottom of `area`, and returns the area above them.
pub fn draw(area: Rect, buffer: &mut Buffer, cx: &ViewContext) -> Rect {
    let all = &cx.feed.actions.started;
    // Only the latest finished action is shown: it is often the remedy for an earlier one, whose result is outdated.
    let latest = all.iter().filter(|action| !action.is_open()).max_by_key(|action| action.since);
    let actions = all.iter().rev().filter(|action| action.is_open()).chain(latest);
    let actions = actions.filter(|action| is_shown(action, cx)).map(|action| (outcome(action), true));
    let move_statuses = cx.move_statuses.iter().map(|move_status| (moving(move_status, cx), false));
    let mut rest = area;
    for (line, is_in_journal) in actions.chain(move_statuses).take(MAX_LINES) {
        rest.height = rest.height.saturating_sub(1);
        let mut row = Rect { y: rest.bottom(), height: 1, ..area }.inner(Margin::new(1, 0));
        if is_in_journal && line.width() > row.width.into() {
            row = Phrase::hint('w', "all").draw_right(row, buffer, &cx.theme);
        }
        line.draw(row, buffer, &cx.theme);
    }
    rest
}

/// Returns the colour, the label and the message of an action's status.
pub fn describe(status: &ActionStatus) -> (TextRole, &'static str, &str) {
    match status {
        ActionStatus::Pending(doing) => (TextRole::Pending, "◔ pending", doing),
        ActionStatus::Done(how) => (TextRole::Ok, "✓ worked", how),
        ActionStatus::Failed(why) => (TextRole::Error, "✗ failed", why),
        ActionStatus::Unknown(why) => (TextRole::Unknown, "? unknown", why),
    }
}

fn is_shown(action: &RunningAction, cx: &ViewContext) -> bool {
    let age = cx.now.duration_since(action.since);
    match action.status {
        // A move has a line of its own, whoever began it.
        ActionStatus::Pending(_) => action.awaited_move().is_none_or(|it| cx.move_status(it).is_none()),
        ActionStatus::Done(_) => age < SUCCESS_TTL,
        ActionStatus::Failed(_) | ActionStatus::Unknown(_) => age < FAILURE_TTL,
    }
}

/// An action's status line. The status comes first, because a title can fill the line.
fn outcome(action: &RunningAction) -> Phrase {
    let (role, word, text) = describe(&action.status);
    let text = if action.at_source.is_empty() { text } else { "your change at the source; w shows the patch" };
    Phrase::new(role, format_args!("{word}: {}", words::with_short_names(text)))
        .and(TextRole::Muted, format_args!(" · {}", action.title))
}

fn moving(move_status: &MoveStatus, cx: &ViewContext) -> Phrase {
    let waiting = move_status.waiting(cx.now).map(|what| format!(": {what}")).unwrap_or_default();
    Phrase::new(TextRole::Pending, format_args!("→ moving {} to {}", some_of(&move_status.members), move_status.to))
        .and(TextRole::Text, format_args!(" · {}{waiting}", move_status.name(move_status.stage)))
}
