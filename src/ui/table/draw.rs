//! Draws a table and its detail pane. Only the visible rows are built.

use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};

use super::column::{GAP, share};
use super::{Column, Table, TableSource};
use crate::ui::view::{Panel, draw_lines};
use crate::ui::{Document, Phrase, TextRole, ViewContext};

/// The height of the two borders and the column titles.
const FRAME_HEIGHT: u16 = 3;
/// The least height at which a table has a detail pane.
const HEIGHT_FOR_DETAIL: u16 = 14;
const TALLEST_DETAIL: u16 = 20;

impl<L: TableSource> Table<L> {
    /// Splits `area` into the list and the detail pane below, which also gets the rows that a short list leaves.
    pub(super) fn split(&self, area: Rect) -> (Rect, Option<Rect>) {
        if area.height < HEIGHT_FOR_DETAIL || self.selected().is_none() {
            return (area, None);
        }
        let needed = u16::try_from(self.shown.len()).unwrap_or(u16::MAX).saturating_add(FRAME_HEIGHT);
        let height = needed.min(area.height - (area.height / 2).min(TALLEST_DETAIL));
        (Rect { height, ..area }, Some(Rect { y: area.y + height, height: area.height - height, ..area }))
    }

    /// Draws the heading, if there is one, and returns the area below it.
    pub(super) fn draw_heading(&self, area: Rect, buffer: &mut Buffer, cx: &ViewContext) -> Rect {
        let room = area.inner(Margin::new(1, 0));
        let lines = self.listing.heading(cx).map(|heading| Document::from(heading).lay_out(room.width.into(), 2));
        let height = lines.as_ref().map_or(0, |lines| lines.len() as u16).min(area.height);
        draw_lines(lines.into_iter().flatten(), room, buffer, &cx.theme);
        Rect { y: area.y + height, height: area.height - height, ..area }
    }

    pub(super) fn draw_list(&mut self, area: Rect, buffer: &mut Buffer, cx: &ViewContext) {
        let inside = Panel::inside(area);
        self.page = usize::from(area.height.saturating_sub(FRAME_HEIGHT)).max(1);
        let last_top = self.shown.len().saturating_sub(self.page);
        self.top = self.top.clamp((self.cursor + 1).saturating_sub(self.page), self.cursor).min(last_top);

        let position = (last_top > 0).then(|| Phrase::muted(format!("{} of {}", self.cursor + 1, self.shown.len())));
        Panel { title: self.title(), footnote: position.unwrap_or_default() }.draw(area, buffer, &cx.theme);
        if self.shown.is_empty() {
            let lines = Phrase::muted(self.why_empty(cx)).wrapped(inside.width.into());
            return draw_lines(lines, inside.inner(Margin::new(0, 1)), buffer, &cx.theme);
        }
        draw_lines(self.lines(inside.width, cx), inside, buffer, &cx.theme);

        if let Some(row) = area.inner(Margin::new(1, 1)).rows().nth(self.cursor - self.top + 1) {
            Phrase::new(TextRole::Accent, '▌').draw(row, buffer, &cx.theme);
            buffer.set_style(row, cx.theme.style(TextRole::Selection));
        }
        let places = area.inner(Margin::new(1, 1)).rows().skip(1);
        for (row, place) in self.shown_rows().skip(self.top).zip(places).filter(|_| !self.marked.is_empty()) {
            if L::mark(row).is_some_and(|mark| self.marked.contains(&mark)) {
                Phrase::new(TextRole::Key, '●').draw(place, buffer, &cx.theme);
            }
        }
    }

    pub(super) fn draw_detail(&self, area: Rect, buffer: &mut Buffer, cx: &ViewContext) {
        let Some(row) = self.selected() else { return };
        let inside = Panel::inside(area);
        let height = usize::from(inside.height);
        let document = L::detail(row, cx);
        let whole = document.lay_out(inside.width.into(), usize::MAX);
        let (lines, footnote) = if whole.len() <= height {
            (whole, Phrase::default())
        } else {
            let more = Phrase::new(TextRole::Key, 'd').and(TextRole::Muted, " shows all");
            (document.lay_out(inside.width.into(), (height / 2).max(2)), more)
        };
        Panel { title: L::title(row), footnote }.draw(area, buffer, &cx.theme);
        draw_lines(lines, inside, buffer, &cx.theme);
    }

    /// Returns the column titles, then the visible rows.
    fn lines(&mut self, width: u16, cx: &ViewContext) -> Vec<Phrase> {
        let in_sight = self.shown.iter().skip(self.top).take(self.page).map(|index| &self.rows[*index]).collect_vec();
        let arrow = if self.reversed { '↓' } else { '↑' };
        let mut columns: Vec<(&Column<L::Row>, Vec<Phrase>)> = Vec::new();
        for column in self.columns.iter_mut().filter(|column| (column.applies)(cx)) {
            let sorted = column.sort.is_some_and(|(sort, _)| self.sort == Some(sort));
            if !sorted && !column.is_shown(width, self.wide) {
                continue;
            }
            let title = Phrase::muted(column.title);
            let title = if sorted { title.and(TextRole::Key, arrow) } else { title };
            let cells = std::iter::once(title).chain(in_sight.iter().map(|row| (column.cell)(row, cx))).collect_vec();
            column.widest = cells.iter().map(Phrase::width).fold(column.widest, usize::max);
            columns.push((column, cells));
        }

        let widths = share(width.into(), &columns.iter().map(|(column, _)| (column.size, column.widest)).collect_vec());
        let mut lines = vec![Phrase::default(); in_sight.len() + 1];
        for (index, ((column, cells), width)) in columns.into_iter().zip(widths).enumerate() {
            for (line, cell) in lines.iter_mut().zip(cells) {
                let lead = if column.right_aligned { width.saturating_sub(cell.width()) } else { 0 };
                let gap = " ".repeat(if index == 0 { lead } else { lead + GAP });
                *line = std::mem::take(line).and(TextRole::Text, gap).then(cell.padded(width - lead));
            }
        }
        lines
    }

    fn title(&self) -> Phrase {
        let count = match (self.shown.len(), self.rows.len()) {
            (shown, all) if shown == all => format!(" {all}"),
            (shown, all) => format!(" {shown} of {all}"),
        };
        let notes = [
            Some(Phrase::strong(L::NAME).and(TextRole::Muted, count)),
            self.filter.as_ref().map(|filter| Phrase::new(TextRole::Key, format!("/{}", filter.typed))),
            self.faults_only.then(|| Phrase::new(TextRole::Key, "faults only")),
            (!self.marked.is_empty()).then(|| Phrase::new(TextRole::Key, format_args!("{} marked", self.marked.len()))),
            self.wide.then(|| Phrase::new(TextRole::Key, "wide")),
        ];
        Phrase::dotted(notes.into_iter().flatten())
    }

    fn why_empty(&self, cx: &ViewContext) -> String {
        match (self.rows.is_empty(), &self.filter) {
            (true, _) => self.listing.when_empty(cx),
            (false, Some(_)) => "Nothing matches the filter. Esc clears it.".into(),
            (false, None) => "No faults among these. Ctrl-z shows them all.".into(),
        }
    }
}
