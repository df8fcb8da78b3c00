//! What a table needs to know about its rows.

use std::collections::BTreeSet;

use crate::diagnose::GroupReport;
use crate::diagnose::hops::RequestUrl;
use crate::model::Member;
use crate::model::objects::LabelSelector;

use super::Column;
use crate::ui::filter::RowFilter;
use crate::ui::{ActionTarget, Document, Mark, Phrase, Selection, ViewContext, ViewEffect};

/// The rows and columns of a view. A [`Table`](super::Table) adds selection, sorting, filtering and the detail pane.
pub trait TableSource: Clone + 'static {
    type Row;
    /// A row's identity across updates, which the selection follows.
    type Id: PartialEq + 'static;

    /// The view's name: a plural, in lower case.
    const NAME: &'static str;
    /// Whether a selection on the first row stays there as rows arrive above it.
    const FOLLOWS_NEWEST: bool = false;
    /// Whether the selection moves with the row that the table [opens on](Self::opens_on), until the user moves it.
    const FOLLOWS_OPENING_ROW: bool = false;
    /// See [`View::is_picker`](crate::ui::view::View::is_picker).
    const IS_PICKER: bool = false;

    /// The columns. The first sortable one sets the initial order.
    fn columns(&self) -> Vec<Column<Self::Row>>;

    /// Takes note of the table's filter, and returns whether that changes the rows.
    fn filtered_by(&mut self, _filter: Option<&RowFilter>) -> bool {
        false
    }

    /// The rows. Sorting is stable, so ties keep this order.
    fn rows(&self, cx: &ViewContext) -> Vec<Self::Row>;

    /// The message to show when there are no rows.
    fn when_empty(&self, cx: &ViewContext) -> String;

    fn id(row: &Self::Row) -> Self::Id;

    /// The values that a text filter searches, one per line.
    fn searchable(row: &Self::Row) -> String;

    /// The title of the row's detail pane.
    fn title(row: &Self::Row) -> Phrase;

    /// The row's detail, most important first: the pane shows only the beginning.
    fn detail(row: &Self::Row, cx: &ViewContext) -> Document;

    /// The description and the text of what `c` copies.
    fn copy(row: &Self::Row, cx: &ViewContext) -> (&'static str, String);

    /// A number that changes whenever the rows may have changed.
    fn revision(cx: &ViewContext) -> u64 {
        cx.revision
    }

    /// The line above the table.
    fn heading(&self, _cx: &ViewContext) -> Option<Phrase> {
        None
    }

    /// See [`View::traced`](crate::ui::view::View::traced).
    fn traced(&self) -> Option<&RequestUrl> {
        None
    }

    /// A request that the row's rule or host gets.
    fn request(_row: &Self::Row) -> Option<RequestUrl> {
        None
    }

    /// What the row stands for once it is marked. `None` if it cannot be.
    fn mark(_row: &Self::Row) -> Option<Mark> {
        None
    }

    /// The marks that the table opens with.
    fn marked_at_first(&self) -> BTreeSet<Mark> {
        BTreeSet::new()
    }

    /// The effect of Enter while rows are marked, if the marks change it.
    fn open_marked(&self, _marked: &BTreeSet<Mark>) -> Option<ViewEffect> {
        None
    }

    fn is_fault(_row: &Self::Row) -> bool {
        true
    }

    /// Whether the table opens on this row rather than the first.
    fn opens_on(&self, _row: &Self::Row) -> bool {
        false
    }

    /// The effect of Enter on the row. `None` opens the row's detail.
    fn open(_row: &Self::Row) -> Option<ViewEffect> {
        None
    }

    /// The Ingress that the row is about.
    fn member(_row: &Self::Row) -> Option<(&GroupReport, &Member)> {
        None
    }

    fn selection(row: &Self::Row) -> Option<Selection> {
        Self::member(row).map(|(report, _)| Selection::group(&report.group.id))
    }

    fn target(row: &Self::Row) -> ActionTarget {
        let ingress = Self::member(row).map(|(_, member)| member.key().clone());
        ActionTarget { ingress, ..Self::selection(row).unwrap_or_default().into() }
    }

    fn is_labelled(row: &Self::Row, selector: &LabelSelector) -> bool {
        Self::member(row).is_some_and(|(_, member)| selector.matches(&member.metadata().labels))
    }
}
