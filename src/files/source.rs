//! One input's text.

use std::ops::Range;
use std::sync::OnceLock;

use encoding_rs::{Encoding, UTF_8};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("not UTF-8 text, nor UTF-16 with a byte-order mark (see line {line}); save it as UTF-8")]
pub struct NotText {
    line: usize,
}

/// Decodes UTF-8, or UTF-16 with a byte-order mark. The mark is dropped.
pub fn decode(bytes: &[u8]) -> Result<String, NotText> {
    let (text, _, malformed) = Encoding::decode(UTF_8, bytes);
    let undecoded = malformed.then(|| text.find(char::REPLACEMENT_CHARACTER)).flatten();
    match undecoded.or_else(|| text.find('\0')) {
        Some(offset) => Err(NotText { line: text[..offset].split('\n').count() }),
        None => Ok(text.into_owned()),
    }
}

pub(super) struct Source {
    pub name: String,
    /// Its lines end in `\n` alone.
    pub text: String,
    /// Whether it merely lay in a folder, where YAML that is no manifest is ordinary.
    pub incidental: bool,
    /// Built only for an input that something has to point into.
    line_starts: OnceLock<Vec<usize>>,
}

pub(super) struct Line {
    /// From 1.
    pub number: usize,
    /// Without its ending.
    pub span: Range<usize>,
}

impl Source {
    pub fn new(name: String, mut text: String) -> Self {
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        // Joining files leaves their byte-order marks in the middle.
        if text.contains('\u{feff}') {
            text = text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n");
        }
        if text.trim_start().starts_with(['{', '[']) && text.contains(only_json_allows) {
            let escaped = |c| format!("\\u{:04x}", u32::from(c));
            let parts = text.split_inclusive(only_json_allows).map(|part| match part.chars().next_back() {
                Some(last) if only_json_allows(last) => part.replace(last, &escaped(last)),
                _ => part.to_owned(),
            });
            text = parts.collect();
        }
        Self { name, text, incidental: false, line_starts: OnceLock::new() }
    }

    pub fn line_at(&self, offset: usize) -> Line {
        let later_starts = || self.text.match_indices('\n').map(|(ending, _)| ending + 1);
        let starts = self.line_starts.get_or_init(|| std::iter::once(0).chain(later_starts()).collect());
        let number = starts.partition_point(|&start| start <= offset);
        let end = starts.get(number).map_or(self.text.len(), |next| next - 1);
        Line { number, span: starts[number - 1]..end }
    }
}

/// One parser reads both formats, and it takes these characters only as escapes.
fn only_json_allows(c: char) -> bool {
    matches!(c, '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}')
}

#[cfg(test)]
mod tests {
    use super::*;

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
        assert_eq!(decode(b"a: 1\nb: caf\xe9\n"), Err(NotText { line: 2 }));
        assert_eq!(decode(b"a\0:\0"), Err(NotText { line: 1 }));
    }
}
