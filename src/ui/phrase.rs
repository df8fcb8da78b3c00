//! Styled text that is safe to show. Everything on the screen passes through here.

use std::fmt::{self, Display};

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use unicode_width::UnicodeWidthChar;

use super::{TextRole, Theme};
use crate::text::{clip, printable};

/// The limit on a piece's length: more than anyone reads, and little enough to lay out on every key press.
const LONGEST_PIECE: usize = 8000;

/// One line of styled text, in pieces that each have a role. Always [`printable`] and of bounded length.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Phrase(Vec<(TextRole, String)>);

impl Phrase {
    pub fn new(role: TextRole, text: impl Display) -> Self {
        Self::default().and(role, text)
    }

    pub fn plain(text: impl Display) -> Self {
        Self::new(TextRole::Text, text)
    }

    pub fn muted(text: impl Display) -> Self {
        Self::new(TextRole::Muted, text)
    }

    pub fn strong(text: impl Display) -> Self {
        Self::new(TextRole::Strong, text)
    }

    /// A key and what it does, set off from the text before.
    pub fn hint(key: char, word: &str) -> Self {
        Self::new(TextRole::Key, format_args!("  {key}")).and(TextRole::Muted, format_args!(" {word}"))
    }

    pub fn and(mut self, role: TextRole, text: impl Display) -> Self {
        self.0.push((role, printable(&clip(&text.to_string(), LONGEST_PIECE)).into_owned()));
        self
    }

    pub fn then(mut self, rest: Phrase) -> Self {
        self.0.extend(rest.0);
        self
    }

    /// The phrases that are not empty, with `separator` between them.
    pub fn joined(phrases: impl IntoIterator<Item = Phrase>, separator: &str) -> Self {
        let phrases = phrases.into_iter().filter(|phrase| !phrase.is_empty());
        phrases.reduce(|all, next| all.and(TextRole::Muted, separator).then(next)).unwrap_or_default()
    }

    pub fn dotted(phrases: impl IntoIterator<Item = Phrase>) -> Self {
        Self::joined(phrases, " · ")
    }

    pub fn is_empty(&self) -> bool {
        self.chars().next().is_none()
    }

    pub fn has(&self, role: TextRole) -> bool {
        self.0.iter().any(|(own, _)| *own == role)
    }

    /// The width in terminal cells.
    pub fn width(&self) -> usize {
        self.chars().map(|(_, c)| cells(c)).sum()
    }

    /// Truncates to at most `width` cells, with an ellipsis.
    pub fn cut(self, width: usize) -> Self {
        let within = |limit: usize| {
            self.chars().scan(0, move |used, (role, c)| {
                *used += cells(c);
                (*used <= limit).then_some((role, c))
            })
        };
        if self.width() <= width {
            return self;
        }
        let kept: Self = within(width.saturating_sub(1)).collect();
        let role = kept.0.last().map_or(TextRole::Muted, |(role, _)| *role);
        if width == 0 { kept } else { kept.and(role, '…') }
    }

    /// The part at these byte offsets of the phrase's text.
    pub fn slice(&self, bytes: std::ops::Range<usize>) -> Self {
        let offsets = self
            .chars()
            .scan(0, |offset, (role, c)| Some((std::mem::replace(offset, *offset + c.len_utf8()), (role, c))));
        offsets.filter(|(offset, _)| bytes.contains(offset)).map(|(_, styled)| styled).collect()
    }

    /// Pads or truncates to exactly `width` cells.
    pub fn padded(self, width: usize) -> Self {
        let cut = self.cut(width);
        let room = width.saturating_sub(cut.width());
        cut.and(TextRole::Text, " ".repeat(room))
    }

    /// Wraps into at least one line of at most `width` cells, breaking at a nearby space if there is one.
    pub fn wrapped(&self, width: usize) -> Vec<Self> {
        let mut lines = Vec::new();
        let mut line: Vec<(TextRole, char)> = Vec::new();
        let mut used = 0;
        for (role, c) in self.chars() {
            let overflows = used + cells(c) > width;
            while used + cells(c) > width && !line.is_empty() {
                let space = line.iter().rposition(|(_, c)| *c == ' ').filter(|at| c != ' ' && *at >= line.len() / 3);
                let rest = line.split_off(space.map_or(line.len(), |at| at + 1));
                lines.push(std::mem::replace(&mut line, rest).into_iter().collect());
                used = line.iter().map(|(_, c)| cells(*c)).sum();
            }
            if overflows && c == ' ' {
                continue;
            }
            line.push((role, c));
            used += cells(c);
        }
        lines.push(line.into_iter().collect());
        lines
    }

    /// Draws the phrase on the first row of `area`, keeping the background.
    pub fn draw(self, area: Rect, buffer: &mut Buffer, theme: &Theme) {
        let area = area.intersection(buffer.area);
        if area.is_empty() {
            return;
        }
        let mut x = area.x;
        for (role, text) in self.cut(area.width.into()).0 {
            // The whole screen has the text style already, and a selected row has its own on top.
            let style = if role == TextRole::Text { Style::new() } else { theme.style(role) };
            (x, _) = buffer.set_stringn(x, area.y, text, usize::from(area.right() - x), style);
        }
    }

    /// Draws the phrase right-aligned, and returns the area to its left.
    pub fn draw_right(self, area: Rect, buffer: &mut Buffer, theme: &Theme) -> Rect {
        let width = u16::try_from(self.width()).unwrap_or(u16::MAX).min(area.width);
        self.draw(Rect { x: area.right() - width, width, ..area }, buffer, theme);
        Rect { width: area.width - width, ..area }
    }

    fn chars(&self) -> impl Iterator<Item = (TextRole, char)> {
        self.0.iter().flat_map(|(role, text)| text.chars().map(|c| (*role, c)))
    }
}

fn cells(c: char) -> usize {
    c.width().unwrap_or(0)
}

impl FromIterator<(TextRole, char)> for Phrase {
    fn from_iter<T: IntoIterator<Item = (TextRole, char)>>(chars: T) -> Self {
        let mut pieces: Vec<(TextRole, String)> = Vec::new();
        for (role, c) in chars {
            match pieces.last_mut() {
                Some((last, text)) if *last == role => text.push(c),
                _ => pieces.push((role, c.into())),
            }
        }
        pieces.into_iter().fold(Self::default(), |phrase, (role, text)| phrase.and(role, text))
    }
}

impl Display for Phrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(_, text)| f.write_str(text))
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn cutting_counts_cells() {
        assert_eq!(Phrase::plain("日本語").cut(6).to_string(), "日本語");
        assert_eq!(Phrase::plain("日本語").padded(4).to_string(), "日… ");
        assert_eq!(Phrase::plain("abc").cut(0).to_string(), "");
    }

    #[test]
    fn wrapping_prefers_spaces() {
        let lines = Phrase::plain("create the ").and(TextRole::Accent, "Secret abcdefghijklmnop").wrapped(10);
        assert_eq!(lines.iter().join("|"), "create the|Secret |abcdefghij|klmnop");
    }

    #[test]
    fn wrapping_loses_nothing_and_never_overflows() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let text: String =
                (0..random.usize(..80)).filter_map(|_| random.choice(['a', 'b', ' ', '語', '\u{301}'])).collect();
            let width = random.usize(2..20);
            let lines = Phrase::plain(&text).wrapped(width);
            assert!(lines.iter().all(|line| line.width() <= width), "{text:?} in {width}");
            assert_eq!(lines.iter().join("").replace(' ', ""), text.replace(' ', ""));
        }
    }
}
