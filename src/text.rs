//! Making untrusted text safe to show, and the few phrases that every output shares.

use std::borrow::Cow;
use std::fmt::Display;

use itertools::Itertools;
use jiff::SignedDuration;

/// Replaces whatever could steer a terminal or reorder a line. The result is one line.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let visible = |c| match c {
        '\n' | '\r' | '\t' => ' ',
        c if is_unsafe(c) => char::REPLACEMENT_CHARACTER,
        c => c,
    };
    text.chars().map(visible).collect()
}

pub fn is_unsafe(c: char) -> bool {
    let steers_direction =
        matches!(c, '\u{061c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    c.is_control() || steers_direction
}

/// At most `limit` characters of `text`, with an ellipsis where it was cut.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// A value from the cluster, as a message cites it: short, and with its edges visible.
pub fn quoted(value: &str) -> String {
    format!("\"{}\"", printable(&clip(value, 120)))
}

/// One word of a suggested shell command.
pub fn shell_word(word: impl Display) -> String {
    let word = printable(&word.to_string()).into_owned();
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=@,".contains(c);
    if !word.is_empty() && word.chars().all(plain) { word } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// "1 rule", "3 rules".
pub fn count(n: usize, noun: &str) -> String {
    match n {
        1 => format!("1 {noun}"),
        _ if noun.ends_with('s') => format!("{n} {noun}es"),
        _ => format!("{n} {noun}s"),
    }
}

/// "a, b, c and 4 more".
pub fn some_of(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(3).join(", ");
    match items.count() {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

/// "45s", "2m05s", "3h10m", "12d". Negative spans read as zero.
pub fn span(duration: SignedDuration) -> String {
    match duration.as_secs().max(0) {
        s @ ..60 => format!("{s}s"),
        s @ ..3600 => format!("{}m{:02}s", s / 60, s % 60),
        s @ ..172_800 => format!("{}h{:02}m", s / 3600, s % 3600 / 60),
        s => format!("{}d", s / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_direction_overrides_lose_their_power() {
        assert_eq!(printable("a\x1b[2Jb\u{9b}c\u{202e}d\ne"), "a�[2Jb�c�d e");
    }

    #[test]
    fn shell_words_cannot_break_out() {
        assert_eq!(shell_word("shop/web"), "shop/web");
        assert_eq!(shell_word("a'; rm $x"), r"'a'\''; rm $x'");
        assert_eq!(shell_word(""), "''");
    }

    #[test]
    fn spans_keep_two_units() {
        let spans = [-3, 59, 125, 11_400, 1_036_800].map(|s| span(SignedDuration::from_secs(s)));
        assert_eq!(spans, ["0s", "59s", "2m05s", "3h10m", "12d"]);
    }

    #[test]
    fn clipping_respects_character_boundaries() {
        assert_eq!(clip("日本語", 2), "日本…");
        assert_eq!(clip("日本", 2), "日本");
    }
}
