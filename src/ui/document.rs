//! Multi-line text that is laid out for the available width.

use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

use super::view::Panel;
use super::{Phrase, TextRole, shell};

const LABEL_WIDTH: usize = 9;
const NARROWEST_COLUMN: usize = 20;
const WIDEST_COLUMN: usize = 56;

#[derive(Clone, Debug, Default)]
pub struct Document {
    blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
enum Block {
    /// Text with a hanging indent: wrapped lines start to the right of the margin.
    Hanging { margin: Phrase, text: Phrase },
    /// As `Hanging`, but a shell command in it gets lines of its own unless it all fits on one.
    Prose { margin: Phrase, text: Phrase },
    /// Text whose indentation matters, such as YAML: wrapped lines are indented further.
    Code { margin: Phrase, text: Phrase },
    /// Columns side by side. Columns that do not fit continue below.
    Columns { margin: Phrase, columns: Vec<Vec<Phrase>> },
}

impl Document {
    pub fn line(&mut self, text: Phrase) {
        self.blocks.push(Block::Prose { margin: Phrase::default(), text });
    }

    pub fn blank(&mut self) {
        self.line(Phrase::default());
    }

    pub fn hanging(&mut self, margin: Phrase, text: Phrase) {
        self.blocks.push(Block::Hanging { margin, text });
    }

    pub fn code(&mut self, margin: Phrase, text: Phrase) {
        self.blocks.push(Block::Code { margin, text });
    }

    /// Adds a labelled value, unless the value is empty.
    pub fn field(&mut self, label: &str, text: Phrase) {
        if !text.is_empty() {
            self.blocks.push(Block::Prose { margin: Self::label(label), text });
        }
    }

    /// Adds several values under one label, one per line.
    pub fn list(&mut self, label: &str, items: impl IntoIterator<Item = Phrase>) {
        for (index, item) in items.into_iter().enumerate() {
            self.field(if index == 0 { label } else { "" }, item);
        }
    }

    pub fn columns(&mut self, margin: Phrase, columns: Vec<Vec<Phrase>>) {
        self.blocks.push(Block::Columns { margin, columns });
    }

    pub fn label(label: &str) -> Phrase {
        Phrase::muted(label).padded(LABEL_WIDTH)
    }

    /// Wraps to `width`. Each value is cut at `tallest` lines, so that a long message cannot hide the fix below it.
    pub fn lay_out(&self, width: usize, tallest: usize) -> Vec<Phrase> {
        let mut lines = Vec::new();
        for block in &self.blocks {
            let (Block::Hanging { margin, .. }
            | Block::Prose { margin, .. }
            | Block::Code { margin, .. }
            | Block::Columns { margin, .. }) = block;
            let margin = margin.clone().cut(width / 2);
            let overhang = if matches!(block, Block::Code { .. }) { 2 } else { 0 };
            let room = width.saturating_sub(margin.width() + overhang);
            let body = match block {
                Block::Hanging { text, .. } | Block::Code { text, .. } => wrap(text, room, tallest),
                Block::Prose { text, .. } => prose(text, room, width, tallest),
                Block::Columns { columns, .. } => side_by_side(columns, room, tallest),
            };
            let indent = Phrase::default().padded(margin.width() + overhang);
            let margins = std::iter::once(margin).chain(std::iter::repeat(indent));
            lines.extend(
                margins.zip(body).map(|(margin, text)| if text.width() > room { text } else { margin.then(text) }),
            );
        }
        lines
    }

    /// The text without wrapping, for the clipboard.
    pub fn plain_text(&self) -> String {
        let block = |block: &Block| match block {
            Block::Hanging { margin, text } | Block::Prose { margin, text } | Block::Code { margin, text } => {
                format!("{margin}{text}")
            }
            Block::Columns { margin, columns } => {
                columns.iter().map(|column| format!("{margin}{}", column.iter().format("  "))).join("\n")
            }
        };
        self.blocks.iter().map(block).join("\n")
    }
}

impl From<Phrase> for Document {
    fn from(text: Phrase) -> Self {
        let mut document = Self::default();
        document.hanging(Phrase::default(), text);
        document
    }
}

/// Wraps to `room`. A command that is wider takes the whole panel, whose inside is `width`, with no border in its lines.
fn prose(text: &Phrase, room: usize, width: usize, tallest: usize) -> Vec<Phrase> {
    let (plain, mut lines, mut done) = (text.to_string(), Vec::new(), 0);
    for (place, command) in shell::commands(&plain).filter(|_| text.width() > room) {
        let before = text.slice(done..place.start);
        // The first line holds the label, even if no text comes before the command.
        if !before.is_empty() || (lines.is_empty() && room < width) {
            lines.extend(wrap(&before, room, tallest));
        }
        let whole = width + 2 * usize::from(Panel::MARGIN);
        let parts = shell::continued(command, whole).into_iter().map(|line| Phrase::new(TextRole::Key, line));
        lines.extend(parts.map(|line| if command.width() > room { line.padded(whole) } else { line }));
        done = place.end;
    }
    let rest = text.slice(done..plain.len());
    if done == 0 || !rest.is_empty() {
        lines.extend(wrap(&rest, room, tallest));
    }
    lines
}

fn wrap(text: &Phrase, width: usize, tallest: usize) -> Vec<Phrase> {
    let mut lines = text.wrapped(width);
    if lines.len() > tallest {
        lines.truncate(tallest);
        let last = lines.pop().unwrap_or_default();
        lines.push(last.and(TextRole::Muted, '…').cut(width));
    }
    lines
}

fn side_by_side(columns: &[Vec<Phrase>], width: usize, tallest: usize) -> Vec<Phrase> {
    const DIVIDER: &str = " │ ";
    const DIVIDER_WIDTH: usize = 3;
    let abreast = ((width + DIVIDER_WIDTH) / (NARROWEST_COLUMN + DIVIDER_WIDTH)).min(columns.len()).max(1);
    let needed = columns.iter().flatten().map(Phrase::width).max().unwrap_or(0);
    let each = ((width + DIVIDER_WIDTH) / abreast - DIVIDER_WIDTH).min(needed).min(WIDEST_COLUMN);
    let mut lines = Vec::new();
    for row in columns.chunks(abreast) {
        let wrapped = |column: &Vec<Phrase>| column.iter().flat_map(|text| wrap(text, each, tallest)).collect_vec();
        let row = row.iter().map(wrapped).collect_vec();
        for index in 0..row.iter().map(Vec::len).max().unwrap_or(0) {
            let cells = row.iter().map(|column| column.get(index).cloned().unwrap_or_default().padded(each));
            lines.extend(cells.reduce(|left, right| left.and(TextRole::Border, DIVIDER).then(right)));
        }
    }
    lines
}
