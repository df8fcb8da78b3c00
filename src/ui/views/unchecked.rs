//! The resources that could not be read, and the checks that were skipped as a result.

use crate::diagnose::UncheckedItem;
use crate::model::CoverageGap;
use crate::ui::{Column, Document, Phrase, Sort, TableSource, TextRole, ViewContext};

#[derive(Clone, Default)]
pub struct UncheckedView;

impl TableSource for UncheckedView {
    type Row = UncheckedItem;
    type Id = (&'static str, &'static str);

    const NAME: &'static str = "unchecked";

    fn columns(&self) -> Vec<Column<UncheckedItem>> {
        type C = Column<UncheckedItem>;
        vec![
            C::new("WHAT", |row, _| Self::title(row)).sorts(Sort::Name, |a, b| a.what.cmp(b.what)),
            C::new("WHY", |row, _| Phrase::new(TextRole::Unknown, row.why.name())),
            C::new("DETAIL", |row, _| Phrase::plain(&row.detail)).takes_the_rest(20),
        ]
    }

    fn rows(&self, cx: &ViewContext) -> Vec<UncheckedItem> {
        cx.feed.snapshot.unchecked.clone()
    }

    fn when_empty(&self, cx: &ViewContext) -> String {
        if cx.feed.snapshot.loading { "Still loading…" } else { "Nothing is unchecked." }.into()
    }

    fn id(row: &UncheckedItem) -> Self::Id {
        (row.what, row.why.name())
    }

    fn searchable(row: &UncheckedItem) -> String {
        [row.what, row.why.name(), &row.detail].join("\n")
    }

    fn title(row: &UncheckedItem) -> Phrase {
        Phrase::strong(row.what)
    }

    fn detail(row: &UncheckedItem, _: &ViewContext) -> Document {
        let mut document = Document::default();
        document.field("Why", Phrase::new(TextRole::Unknown, row.why.name()));
        if let CoverageGap::Failed(error) = &row.why {
            document.field("Error", Phrase::plain(error));
        }
        document.field("Detail", Phrase::plain(&row.detail));
        document
    }

    fn copy(row: &UncheckedItem, _: &ViewContext) -> (&'static str, String) {
        ("the detail", row.detail.clone())
    }
}
