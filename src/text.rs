//! Sanitising of untrusted text for display, and the formatting helpers that every output shares.

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use regex::Regex;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("not UTF-8 text, nor UTF-16 with a byte-order mark (see line {line}); save it as UTF-8")]
pub struct DecodeError {
    line: usize,
}

/// Decodes UTF-8, or UTF-16 with a byte-order mark. The mark is dropped.
pub fn decode(bytes: &[u8]) -> Result<String, DecodeError> {
    let (text, _, malformed) = Encoding::decode(UTF_8, bytes);
    let undecoded = malformed.then(|| text.find(char::REPLACEMENT_CHARACTER)).flatten();
    match undecoded.or_else(|| text.find('\0')) {
        Some(offset) => Err(DecodeError { line: text[..offset].split('\n').count() }),
        None => Ok(text.into_owned()),
    }
}

/// Replaces terminal control characters and bidirectional overrides. The result is one line.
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

/// Escapes every character of a JSON text that could control a terminal. serde alone escapes only the first 32.
pub fn json_printable(json: &str) -> Cow<'_, str> {
    let needs_escape = |c| c != '\n' && is_unsafe(c);
    if !json.contains(needs_escape) {
        return json.into();
    }
    let parts = json.split_inclusive(needs_escape).map(|part| match part.chars().next_back() {
        Some(last) if needs_escape(last) => part.replace(last, &format!("\\u{:04x}", u32::from(last))),
        _ => part.to_owned(),
    });
    parts.collect()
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

/// Quotes a value from the cluster for a message: clipped, redacted and printable.
pub fn quoted(value: &str) -> String {
    format!("\"{}\"", printable(&redact(&clip(value, 120))))
}

/// Hides the value of every `clientSecret` that is written inline, in JSON or YAML, escaped or not. Where the end of
/// the value is uncertain, the rest of the text is hidden too.
pub fn redact(text: &str) -> Cow<'_, str> {
    const HIDDEN: &str = "<redacted>";
    // A Secret may well be named client-secret, so the lower-case spelling is redacted only where it is a key.
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        let spellings = [
            r#"(?i:client_?secret)\s*[:=]"#,
            r#"(?i:client[-_]?secret)\\*["']+\s*[:=]"#,
            r#"(?im:(?:^|[{,"'])\s*client-secret)\s*[:=]"#,
            r#"(?:[cC]lient_?Secret|client_secret)\\*["']"#,
            r#"[{,"']\s*[cC]lientSecret\s"#,
        ];
        Regex::new(&spellings.join("|")).expect("the pattern is valid")
    });
    // A string without escapes, before another key or the end of its object. Its quotes may be escaped, all alike.
    static STRING: LazyLock<Regex> = LazyLock::new(|| {
        let string = |quote| format!(r#"^ *{quote}([^"\\\n]*){quote}\s*(?:,\s*{quote}\w+{quote}\s*:|\}})"#);
        Regex::new(&["\"", r#"\\""#].map(string).join("|")).expect("the pattern is valid")
    });
    let (mut shown, mut rest) = (String::new(), text);
    while let Some(key) = KEY.find(rest) {
        let (before, after) = rest.split_at(key.end());
        let Some(value) = STRING.captures(after).and_then(|string| string.get(1).or(string.get(2))) else {
            return format!("{shown}{before} {HIDDEN}").into();
        };
        shown.extend([before, &after[..value.start()], HIDDEN]);
        rest = &after[value.end()..];
    }
    if shown.is_empty() { text.into() } else { (shown + rest).into() }
}

/// Quotes a name for a suggested shell command. Even quoted, `-x` is read as an option, and `file://x` makes the AWS
/// CLI read a file. No real resource has such a name, so it is replaced by a placeholder.
pub fn shell_word(word: impl Display) -> String {
    let word = printable(&word.to_string()).into_owned();
    if ["-", "file://", "fileb://"].iter().any(|start| word.starts_with(start)) {
        return "'<invalid name>'".into();
    }
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=@,".contains(c);
    if !word.is_empty() && word.chars().all(plain) { word } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// Formats a count with its noun: "1 rule", "3 rules".
pub fn count(n: usize, noun: &str) -> String {
    match n {
        1 => format!("1 {noun}"),
        _ if noun.ends_with('s') => format!("{n} {noun}es"),
        _ => format!("{n} {noun}s"),
    }
}

/// Lists the first three items: "a, b, c and 4 more".
pub fn some_of(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(3).join(", ");
    match items.count() {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

/// The time until `end`, in whole clock seconds so that every countdown ticks at the same moment.
pub fn time_left(end: Timestamp, now: Timestamp) -> SignedDuration {
    SignedDuration::from_secs(end.as_second() - now.as_second())
}

/// Formats a duration: "45s", "2m05s", "3h10m", "12d". A negative duration shows as zero.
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
        assert_eq!(["--server=x", "-n", "file:///etc/passwd"].map(shell_word), ["'<invalid name>'"; 3]);
    }

    #[test]
    fn only_the_value_of_a_client_secret_is_redacted() {
        let json = r#"{"clientSecret": "a b", "x": {\"client_secret\":\"c\"}}"#;
        assert_eq!(redact(json), json.replace("a b", "<redacted>").replace(r#""c\"#, r#""<redacted>\"#));
        assert_eq!(redact("a\nclientSecret: |\n  b"), "a\nclientSecret: <redacted>");
        assert_eq!(redact("{client-secret: b}"), "{client-secret: <redacted>");
        let harmless = [
            r#"{"secretName":"oidc-client-secret"}"#,
            r#"ingress: shop/client-secret: secrets "clientsecret" not found"#,
            "missing clientSecret, secret: shop/sso",
        ];
        assert_eq!(harmless.map(redact), harmless);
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

    #[test]
    fn a_byte_order_mark_chooses_the_encoding() {
        let units = || "\u{feff}a: é".encode_utf16();
        let little: Vec<_> = units().flat_map(u16::to_le_bytes).collect();
        let big: Vec<_> = units().flat_map(u16::to_be_bytes).collect();
        for bytes in [&little, &big, "\u{feff}a: é".as_bytes()] {
            assert_eq!(decode(bytes).as_deref(), Ok("a: é"));
        }
    }

    #[test]
    fn other_encodings_are_refused_with_their_line() {
        assert_eq!(decode(b"a: 1\nb: caf\xe9\n"), Err(DecodeError { line: 2 }));
        assert_eq!(decode(b"a\0:\0"), Err(DecodeError { line: 1 }));
    }
}
