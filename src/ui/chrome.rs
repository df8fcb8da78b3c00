//! What surrounds every view: the header, its banners and the footer.

use std::fmt::Display;

use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::widgets::{Clear, Widget};

use super::keys::Key;
use super::view::draw_lines;
use super::{Document, Phrase, TextRole, Theme, ViewContext, lease, words};
use crate::diagnose::Severity;
use crate::session::{EngineState, PollStatus, SourceState, state_counts};
use crate::text::span;

const SMALLEST: (u16, u16) = (60, 12);
const TALLEST_NOTICE: usize = 4;

/// A temporary message in the footer.
pub enum Notice {
    Done(String),
    Pending(String),
    Warning(String),
    Refused(String),
}

impl Notice {
    /// Draws the notice at the bottom of `area`, on as many rows as it needs.
    pub fn draw(&self, area: Rect, buffer: &mut Buffer, theme: &Theme) {
        let (role, glyph, text) = match self {
            Self::Done(text) => (TextRole::Ok, '✓', text),
            Self::Pending(text) => (TextRole::Pending, '◔', text),
            Self::Warning(text) => (TextRole::Warning, '▲', text),
            Self::Refused(text) => (TextRole::Error, '✗', text),
        };
        let mut document = Document::default();
        document.hanging(Phrase::new(role, format_args!(" {glyph} ")), Phrase::new(role, text));
        let lines = document.lay_out(area.width.into(), TALLEST_NOTICE);
        let height = u16::try_from(lines.len()).unwrap_or(u16::MAX).min(area.height);
        let area = Rect { y: area.bottom() - height, height, ..area };
        Clear.render(area, buffer);
        buffer.set_style(area, theme.style(TextRole::Text));
        draw_lines(lines, area, buffer, theme);
    }
}

pub fn fits(area: Rect) -> bool {
    area.width >= SMALLEST.0 && area.height >= SMALLEST.1
}

pub fn draw_too_small(area: Rect, buffer: &mut Buffer, theme: &Theme) {
    let (width, height) = SMALLEST;
    let text = format!("Too small: {}x{}. albscope needs {width}x{height}. Ctrl-c quits.", area.width, area.height);
    draw_lines(Phrase::plain(text).wrapped(area.width.into()), area, buffer, theme);
}

/// Draws the header, and returns the area below it.
pub fn draw_header(area: Rect, buffer: &mut Buffer, cx: &ViewContext) -> Rect {
    let mut rest = area;
    let mut next_row = || {
        let row = Rect { height: 1, ..rest };
        rest = Rect { y: rest.y + 1, height: rest.height.saturating_sub(1), ..rest };
        row
    };
    draw_source(next_row(), buffer, cx);
    draw_state_counts(next_row().inner(Margin::new(1, 0)), buffer, cx);
    if let Some(poll) = &cx.feed.source.aws {
        draw_aws(poll, next_row().inner(Margin::new(1, 0)), buffer, cx);
    }
    if let Some(engine_state) = lease::explanation(&cx.feed.source) {
        engine_state.draw(next_row().inner(Margin::new(1, 0)), buffer, &cx.theme);
    }
    if let SourceState::Stale { since, why } = &cx.feed.source.state {
        let row = next_row();
        buffer.set_style(row, cx.theme.style(TextRole::Banner));
        let text = format!(" ▲ STALE DATA since {}: {why}", words::clock(*since));
        Phrase::plain(text).draw(row, buffer, &cx.theme);
    }
    // Cluster-wide findings belong to no group, so the list of groups would not show them.
    let worst = cx.feed.snapshot.cluster_findings.iter().min_by_key(|finding| finding.severity);
    if let Some(finding) = worst.filter(|finding| finding.severity < Severity::Info) {
        let (role, glyph) = words::severity_mark(finding.severity);
        let row = next_row().inner(Margin::new(1, 0));
        let row = Phrase::hint('f', "findings").draw_right(row, buffer, &cx.theme);
        Phrase::new(role, format_args!("{glyph} {}", finding.message)).draw(row, buffer, &cx.theme);
    }
    rest
}

fn draw_source(row: Rect, buffer: &mut Buffer, cx: &ViewContext) {
    let source = &cx.feed.source;
    let age = match &source.state {
        SourceState::Connecting if cx.feed.snapshot.groups.is_empty() => Phrase::new(TextRole::Pending, "◔ connecting"),
        SourceState::Connecting => Phrase::new(TextRole::Pending, "◔ loading"),
        SourceState::Live if cx.feed.snapshot.loading => Phrase::new(TextRole::Pending, "◔ loading"),
        SourceState::Live if source.is_polling => Phrase::new(TextRole::Pending, "◔ polling"),
        SourceState::Live if row.width < 80 => Phrase::new(TextRole::Ok, "● live"),
        SourceState::Live => {
            Phrase::new(TextRole::Ok, "● live").and(TextRole::Muted, format_args!(" {}", words::clock(cx.now)))
        }
        SourceState::Stale { since, .. } => {
            Phrase::new(TextRole::Warning, format_args!("▲ {} old", span(cx.now.duration_since(*since))))
        }
        SourceState::Frozen { at } => Phrase::muted(format_args!("as of {}", words::date(*at))),
    };
    let status = Phrase::plain("  ").then(lease::brief(source)).and(TextRole::Muted, " · ").then(age);
    let room = status.and(TextRole::Text, ' ').draw_right(row, buffer, &cx.theme);

    let badge = Phrase::new(TextRole::Badge, " albscope ").and(TextRole::Text, ' ');
    let scope = source.namespace.as_ref().map_or("all namespaces".into(), |name| format!("namespace {name}"));
    let scope = Phrase::muted(format_args!(" · {scope}")).cut(usize::from(room.width) / 2);
    let controllers = cx.feed.snapshot.controllers.iter().map(ToString::to_string).unique();
    let controllers =
        Phrase::muted(controllers.map(|name| format!(" · {name}")).join("")).cut(usize::from(room.width) / 2);
    let name = words::short_context(&source.name);
    let crowded = badge.width() + name.len() + scope.width() + controllers.width() > room.width.into();
    let scope = match (crowded, &source.namespace) {
        (false, _) => scope.then(controllers),
        (true, None) if badge.width() + name.len() + controllers.width() <= room.width.into() => controllers,
        (true, None) => Phrase::default(),
        (true, Some(_)) => scope,
    };
    // The end of a long name is its distinctive part, so the start is cut.
    let name_room = usize::from(room.width).saturating_sub(badge.width() + scope.width());
    let name = match name.char_indices().nth_back(name_room.saturating_sub(2)) {
        Some((start, _)) if name.chars().count() > name_room => format!("…{}", &name[start..]),
        _ => name,
    };
    badge.and(TextRole::Strong, name).then(scope).draw(room, buffer, &cx.theme);
}

fn draw_state_counts(row: Rect, buffer: &mut Buffer, cx: &ViewContext) {
    let unchecked = &cx.feed.snapshot.unchecked;
    let key = || Phrase::new(TextRole::Key, "  u ");
    let kinds = unchecked.iter().map(|gap| gap.what).unique().map(|what| Phrase::new(TextRole::Unknown, what));
    let named = key().and(TextRole::Unknown, "unchecked: ").then(Phrase::joined(kinds, ", "));
    let counted = key().and(TextRole::Unknown, format_args!("{} unchecked", unchecked.len()));
    let states = words::state_counts(&state_counts(&cx.feed.snapshot));
    let others = cx.feed.snapshot.groups.iter().filter(|report| report.is_unchecked()).count();
    let others = (others > 0).then(|| Phrase::muted(format_args!("○ {others} not checked")));
    let others = others.filter(|others| states.width() + others.width() + counted.width() + 2 <= row.width.into());
    let states = Phrase::joined([states].into_iter().chain(others), "  ");
    let room = match unchecked.len() {
        0 => row,
        _ if states.width() + named.width() <= row.width.into() => named.draw_right(row, buffer, &cx.theme),
        _ => counted.draw_right(row, buffer, &cx.theme),
    };
    states.draw(room, buffer, &cx.theme);
}

/// Draws the AWS row: account and region, then the poll's error or else the keys of the AWS views, then the data's age.
fn draw_aws(poll: &PollStatus, row: Rect, buffer: &mut Buffer, cx: &ViewContext) {
    let age = poll.oldest.map(|oldest| span(cx.now.duration_since(oldest)));
    let reading = match (poll.progress, age) {
        (Some((done, all)), _) if poll.error.is_none() => {
            Phrase::new(TextRole::Pending, format_args!("◔ reading {done}/{all}"))
        }
        (_, Some(age)) => Phrase::muted(format_args!("{age} old")),
        (_, None) => Phrase::default(),
    };
    let throttled = Phrase::new(TextRole::Warning, if poll.throttled { "▲ throttled" } else { "" });
    let room = Phrase::plain("  ").then(Phrase::dotted([throttled, reading])).draw_right(row, buffer, &cx.theme);

    let aws = &cx.feed.snapshot.aws;
    let place = [&aws.account, &aws.region].into_iter().flatten().map(Phrase::plain);
    let place = Phrase::joined([Phrase::muted("aws")].into_iter().chain(place), " ");
    let keys = Phrase::hint('a', "albs").then(Phrase::hint('t', "certs")).then(Phrase::hint('C', "stacks"));
    let keys = match cx.feed.source.engine {
        EngineState::Idle | EngineState::Absent { .. } => keys,
        EngineState::Leading | EngineState::Halted { .. } => keys.then(Phrase::hint('w', "writes")),
        _ => keys.then(Phrase::hint('p', "plan")),
    };
    let rest = match &poll.error {
        Some(error) => Phrase::new(TextRole::Warning, format_args!("  ▲ {error}")),
        None if place.width() + keys.width() <= room.width.into() => keys,
        None => Phrase::default(),
    };
    place.then(rest).draw(room, buffer, &cx.theme);
}

/// Draws breadcrumbs on the left, and as many key hints as fit on the right.
pub fn draw_footer(crumbs: Vec<String>, hints: Vec<(Key, &str)>, area: Rect, buffer: &mut Buffer, theme: &Theme) {
    let area = area.inner(Margin::new(1, 0));
    let width = usize::from(area.width);
    let last = crumbs.len().saturating_sub(1);
    let role = |depth: usize| if depth == last { TextRole::Accent } else { TextRole::Muted };
    let crumbs = crumbs.iter().enumerate().map(|(depth, name)| Phrase::new(role(depth), name).cut(width / 4));
    let crumbs = Phrase::joined(crumbs, " › ");

    let help = self::hints([('?', "help")], width);
    let hints = self::hints(hints, width.saturating_sub(crumbs.width() + help.width()));
    let room = hints.then(help).draw_right(area, buffer, theme);
    crumbs.draw(room, buffer, theme);
}

/// Returns as many of the leading key hints as fit in `width`.
pub fn hints<'a>(all: impl IntoIterator<Item = (impl Display, &'a str)>, width: usize) -> Phrase {
    let mut hints = Phrase::default();
    for (key, word) in all {
        let next = Phrase::plain("  ").and(TextRole::Key, key).and(TextRole::Muted, format_args!(" {word}"));
        if hints.width() + next.width() > width {
            break;
        }
        hints = hints.then(next);
    }
    hints
}
