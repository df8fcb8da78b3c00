//! How states and times read on the screen. Each has a glyph and a word, so colour is never needed.

use jiff::{SignedDuration, Timestamp};

use super::phrase::Phrase;
use super::theme::Role;
use crate::diagnose::{Certainty, Effect, Retry, Severity, State};
use crate::text::{count, span};

/// An attempt takes a moment, and so does its Event.
const GRACE: SignedDuration = SignedDuration::from_secs(15);

pub fn state_mark(state: State) -> (Role, char) {
    match state {
        State::Blocked => (Role::Error, '✗'),
        State::Degraded => (Role::Warning, '▲'),
        State::Pending => (Role::Pending, '◔'),
        State::Unknown => (Role::Unknown, '?'),
        State::Ready => (Role::Ok, '✓'),
    }
}

pub fn state(state: State) -> Phrase {
    let (role, glyph) = state_mark(state);
    Phrase::new(role, format_args!("{glyph} {state}"))
}

pub fn severity_mark(severity: Severity) -> (Role, char) {
    match severity {
        Severity::Error => (Role::Error, '✗'),
        Severity::Warning => (Role::Warning, '▲'),
        Severity::Info => (Role::Muted, '○'),
    }
}

pub fn severity(severity: Severity) -> Phrase {
    let (role, glyph) = severity_mark(severity);
    Phrase::new(role, format_args!("{glyph} {severity}"))
}

pub fn effect(effect: Effect) -> &'static str {
    match effect {
        Effect::BlocksGroup => "blocks the whole group",
        Effect::BlocksIngress => "blocks this Ingress",
        Effect::BlocksDeletion => "blocks deletion",
        Effect::SilentMisroute => "misroutes silently",
        Effect::Tolerated => "tolerated",
        Effect::Risk => "a risk",
    }
}

/// "~3m12s" for an estimate, "≤16m40s" for an upper bound.
pub fn countdown(retry: &Retry, now: Timestamp) -> Phrase {
    let left = time_left(retry, now);
    match retry.certainty {
        _ if left < -GRACE => Phrase::new(Role::Warning, "overdue"),
        _ if !left.is_positive() => Phrase::new(Role::Pending, "~now"),
        Certainty::Estimated => Phrase::new(Role::Pending, format_args!("~{}", span(left))),
        Certainty::UpperBound => Phrase::new(Role::Pending, format_args!("≤{}", span(left))),
    }
}

/// The countdown, and how far to trust it.
pub fn retry(retry: &Retry, now: Timestamp) -> Phrase {
    let at = clock(retry.at);
    let after = retry.failures.map(|n| format!(", after {}", count(n as usize, "failure"))).unwrap_or_default();
    let basis = match retry.certainty {
        _ if time_left(retry, now) < -GRACE => format!("expected by {at}, but no Event has shown an attempt"),
        Certainty::Estimated => format!("estimated for {at}{after}"),
        Certainty::UpperBound => format!("by {at} at the latest; the Events cannot tell when"),
    };
    countdown(retry, now).and(Role::Muted, format_args!(" · {basis}"))
}

/// In the clock's whole seconds, so that every countdown steps at the same moment.
fn time_left(retry: &Retry, now: Timestamp) -> SignedDuration {
    SignedDuration::from_secs(retry.at.as_second() - now.as_second())
}

pub fn clock(at: Timestamp) -> String {
    at.strftime("%H:%M:%S UTC").to_string()
}

pub fn date(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

pub fn age(since: Option<Timestamp>, now: Timestamp) -> Phrase {
    since.map(|since| Phrase::muted(span(now.duration_since(since)))).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_countdown_says_how_sure_it_is() {
        let shown = |left: i64, certainty| {
            let retry = Retry { at: Timestamp::from_second(left).unwrap(), failures: None, certainty };
            countdown(&retry, Timestamp::UNIX_EPOCH).to_string()
        };
        assert_eq!(shown(192, Certainty::Estimated), "~3m12s");
        assert_eq!(shown(1000, Certainty::UpperBound), "≤16m40s");
        assert_eq!(shown(-2, Certainty::Estimated), "~now");
        assert_eq!(shown(-60, Certainty::UpperBound), "overdue");
    }
}
