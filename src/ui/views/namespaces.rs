//! The picker that switches the namespace.

use std::collections::BTreeSet;

use crate::session::{Feed, UserRequest};
use crate::ui::{Column, Document, Phrase, TableSource, TextRole, ViewContext, ViewEffect};

/// The name that means every namespace, as in k9s.
pub const ALL_NAMESPACES: &str = "all";

/// Returns "all", then the current namespace and every namespace with a known Ingress.
pub fn known_namespaces(feed: &Feed) -> impl Iterator<Item = &str> {
    let members = feed.snapshot.groups.iter().flat_map(|report| &report.group.members);
    let seen = members.map(|member| member.key().namespace()).chain(feed.source.namespace.as_deref());
    std::iter::once(ALL_NAMESPACES).chain(seen.collect::<BTreeSet<_>>())
}

#[derive(Clone, Default)]
pub struct NamespacesView;

pub struct Row {
    name: String,
    current: bool,
}

impl TableSource for NamespacesView {
    type Row = Row;
    type Id = String;

    const NAME: &'static str = "namespaces";

    fn columns(&self) -> Vec<Column<Row>> {
        let name = |row: &Row, _: &ViewContext| {
            Phrase::plain(&row.name).and(TextRole::Ok, if row.current { "  ● current" } else { "" })
        };
        vec![Column::new("NAME", name).takes_the_rest(20)]
    }

    fn rows(&self, cx: &ViewContext) -> Vec<Row> {
        let current = cx.feed.source.namespace.as_deref().unwrap_or(ALL_NAMESPACES);
        known_namespaces(&cx.feed).map(|name| Row { name: name.into(), current: name == current }).collect()
    }

    fn when_empty(&self, cx: &ViewContext) -> String {
        format!("There are no namespaces to switch to from {}.", cx.feed.source.name)
    }

    fn id(row: &Row) -> String {
        row.name.clone()
    }

    fn searchable(row: &Row) -> String {
        row.name.clone()
    }

    fn title(row: &Row) -> Phrase {
        Phrase::strong(&row.name)
    }

    fn detail(_: &Row, _: &ViewContext) -> Document {
        let advice = "Enter switches to it, and :ns NAME to one that is not listed. \
            A group can span namespaces, so in a single one its culprit may be out of sight.";
        Phrase::muted(advice).into()
    }

    fn copy(row: &Row, _: &ViewContext) -> (&'static str, String) {
        ("the name", row.name.clone())
    }

    fn opens_on(&self, row: &Row) -> bool {
        row.current
    }

    fn open(row: &Row) -> Option<ViewEffect> {
        Some(ViewEffect::Ask(UserRequest::SwitchNamespace((row.name != ALL_NAMESPACES).then(|| row.name.clone()))))
    }
}
