//! A view of rows: selection, sorting and filtering, for any [`TableSource`].

mod column;
mod draw;
mod source;

use std::collections::BTreeSet;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

pub use self::column::Column;
use self::column::RowComparator;
pub use self::source::TableSource;
use super::filter::{FilterKind, RowFilter};
use super::keys::KeyAction;
use super::{ActionTarget, Mark, PageContent, Selection, Sort, TextPage, View, ViewContext, ViewEffect, views};
use crate::diagnose::hops::RequestUrl;
use crate::model::{GroupId, ObjectKey};

pub struct Table<L: TableSource> {
    listing: L,
    columns: Vec<Column<L::Row>>,
    /// All rows, sorted.
    rows: Vec<L::Row>,
    /// The revision that `rows` were built from. `None` forces a rebuild.
    revision: Option<u64>,
    /// Each row's [`TableSource::searchable`], made when a filter first needs them.
    searchable: Vec<String>,
    /// The rows that pass the filters, by index.
    shown: Vec<usize>,
    /// The selected row, as an index into `shown`.
    cursor: usize,
    /// The selected row's ID. It is kept when the row disappears, since a filter or a reload may bring the row back.
    followed: Option<L::Id>,
    top: usize,
    page: usize,
    sort: Option<Sort>,
    reversed: bool,
    filter: Option<RowFilter>,
    faults_only: bool,
    wide: bool,
    marked: BTreeSet<Mark>,
}

/// Creates a table from a [`TableSource`] that takes no argument, for a key binding.
pub fn list<L: TableSource + Default>() -> Box<dyn View> {
    Table::boxed(L::default())
}

impl<L: TableSource> Table<L> {
    pub fn boxed(listing: L) -> Box<dyn View> {
        let columns = listing.columns();
        Box::new(Self {
            sort: columns.iter().find_map(|column| Some(column.sort?.0)),
            marked: listing.marked_at_first(),
            listing,
            columns,
            rows: Vec::new(),
            revision: None,
            searchable: Vec::new(),
            shown: Vec::new(),
            cursor: 0,
            followed: None,
            top: 0,
            page: 1,
            reversed: false,
            filter: None,
            faults_only: false,
            wide: false,
        })
    }

    fn shown_rows(&self) -> impl Iterator<Item = &L::Row> {
        self.shown.iter().map(|index| &self.rows[*index])
    }

    fn selected(&self) -> Option<&L::Row> {
        self.rows.get(*self.shown.get(self.cursor)?)
    }

    fn comparison(&self, wanted: Sort) -> Option<RowComparator<L::Row>> {
        self.columns.iter().filter_map(|column| column.sort).find(|(sort, _)| *sort == wanted).map(|(_, by)| by)
    }

    fn select(&mut self, cursor: usize) {
        self.cursor = cursor;
        self.followed = self.selected().filter(|_| cursor > 0 || !L::FOLLOWS_NEWEST).map(L::id);
    }

    fn apply_filters(&mut self) {
        if matches!(self.filter, Some(RowFilter { test: FilterKind::Text(_), .. })) && self.searchable.is_empty() {
            self.searchable = self.rows.iter().map(L::searchable).collect();
        }
        let passes = |index: &usize| {
            let row = &self.rows[*index];
            let tested = |filter: &RowFilter| match &filter.test {
                FilterKind::Text(regex) => regex.is_match(&self.searchable[*index]),
                FilterKind::Labels(selector) => L::is_labelled(row, selector),
            };
            (!self.faults_only || L::is_fault(row)) && self.filter.as_ref().is_none_or(|f| f.keeps(tested(f)))
        };
        self.shown = (0..self.rows.len()).filter(passes).collect();
        let found = match &self.followed {
            Some(id) => self.shown_rows().position(|row| L::id(row) == *id),
            None => self.shown_rows().position(|row| self.listing.opens_on(row)),
        };
        self.cursor = found.unwrap_or(self.cursor).min(self.shown.len().saturating_sub(1));
    }

    /// Applies changed filters, and selects the same row if it is still shown, else the first.
    fn refilter(&mut self) {
        self.cursor = 0;
        self.apply_filters();
        if self.selected().is_some() {
            self.select(self.cursor);
        }
    }

    /// Opens the row's detail on a page of its own, which follows updates.
    fn describe(&self, row: &L::Row) -> ViewEffect {
        let (listing, id) = (self.listing.clone(), L::id(row));
        let page = TextPage::new("describe", move |cx| {
            let row = listing.rows(cx).into_iter().find(|row| L::id(row) == id);
            row.map_or_else(PageContent::gone, |row| PageContent::new(L::title(&row), L::detail(&row, cx)))
        });
        ViewEffect::Open(Box::new(page.about(L::target(row))))
    }
}

impl<L: TableSource> View for Table<L> {
    fn name(&self) -> String {
        L::NAME.into()
    }

    fn sync(&mut self, cx: &ViewContext) {
        let revision = Some(L::revision(cx));
        if self.revision == revision {
            return;
        }
        self.revision = revision;
        self.rows = self.listing.rows(cx);
        if let Some(compare) = self.sort.and_then(|sort| self.comparison(sort)) {
            self.rows.sort_by(|a, b| if self.reversed { compare(b, a) } else { compare(a, b) });
        }
        self.searchable.clear();
        if !self.marked.is_empty() {
            self.marked = self.rows.iter().filter_map(L::mark).filter(|mark| self.marked.contains(mark)).collect();
        }
        self.apply_filters();
        // While the initial lists load, the first row is arbitrary and a missing row may still arrive.
        if !cx.feed.snapshot.loading && !L::FOLLOWS_OPENING_ROW && self.selected().is_some() {
            self.select(self.cursor);
        }
    }

    fn offers(&self, action: KeyAction) -> bool {
        match action {
            KeyAction::Move(_) | KeyAction::Filter | KeyAction::FaultsOnly | KeyAction::Wide => true,
            KeyAction::Open | KeyAction::Describe | KeyAction::Copy => self.selected().is_some(),
            KeyAction::Mark => self.selected().and_then(L::mark).is_some(),
            KeyAction::Yaml => self.ingress().is_some(),
            KeyAction::Route => self.selected().and_then(L::request).is_some(),
            KeyAction::Sort(sort) => self.comparison(sort).is_some(),
            _ => false,
        }
    }

    fn act(&mut self, action: KeyAction, cx: &ViewContext) -> Option<ViewEffect> {
        match action {
            KeyAction::Move(motion) => {
                self.select(motion.apply(self.cursor, self.page, self.shown.len().saturating_sub(1)));
            }
            KeyAction::Sort(sort) => {
                self.reversed = self.sort == Some(sort) && !self.reversed;
                (self.sort, self.revision) = (Some(sort), None);
            }
            KeyAction::FaultsOnly => {
                self.faults_only = !self.faults_only;
                self.refilter();
            }
            KeyAction::Wide => self.wide = !self.wide,
            KeyAction::Mark => {
                let mark = L::mark(self.selected()?)?;
                if !self.marked.remove(&mark) {
                    self.marked.insert(mark);
                }
            }
            KeyAction::Open if let Some(effect) = self.listing.open_marked(&self.marked) => return Some(effect),
            KeyAction::Open => return self.selected().map(|row| L::open(row).unwrap_or_else(|| self.describe(row))),
            KeyAction::Describe => return self.selected().map(|row| self.describe(row)),
            KeyAction::Yaml => return self.ingress().map(|(group, key)| ViewEffect::Open(views::manifest(group, key))),
            KeyAction::Route => return L::request(self.selected()?).map(|it| ViewEffect::Open(views::route(it))),
            KeyAction::Copy => {
                return self.selected().map(|row| L::copy(row, cx)).map(|(what, text)| ViewEffect::Copy { what, text });
            }
            _ => {}
        }
        None
    }

    fn filter(&self) -> Option<&RowFilter> {
        self.filter.as_ref()
    }

    fn set_filter(&mut self, filter: Option<RowFilter>) {
        if self.listing.filtered_by(filter.as_ref()) {
            self.revision = None;
        }
        self.filter = filter;
        self.refilter();
    }

    fn ingress(&self) -> Option<(GroupId, ObjectKey)> {
        let (report, member) = L::member(self.selected()?)?;
        Some((report.group.id.clone(), member.key().clone()))
    }

    fn selection(&self) -> Option<Selection> {
        L::selection(self.selected()?)
    }

    fn traced(&self) -> Option<&RequestUrl> {
        self.listing.traced()
    }

    fn target(&self) -> ActionTarget {
        let marked = self.marked.iter().cloned().collect();
        ActionTarget { marked, ..self.selected().map(L::target).unwrap_or_default() }
    }

    fn unmark(&mut self) -> bool {
        !std::mem::take(&mut self.marked).is_empty()
    }

    fn is_picker(&self) -> bool {
        L::IS_PICKER
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &ViewContext) {
        let area = self.draw_heading(area, buffer, cx);
        let (list, detail) = self.split(area);
        self.draw_list(list, buffer, cx);
        if let Some(area) = detail {
            self.draw_detail(area, buffer, cx);
        }
    }
}
