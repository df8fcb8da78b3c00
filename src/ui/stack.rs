//! The open views, of which the top one is drawn and takes the keys.

use std::iter::once;

use super::keys::ViewFactory;
use super::table::list;
use super::{Selection, View, views};
use crate::diagnose::hops::RequestUrl;

/// The open views. Never empty: the list of groups is always at the bottom.
pub struct ViewStack {
    root: Box<dyn View>,
    pub above: Vec<Box<dyn View>>,
    /// The name of the view that [`Self::go`] opened last, which the next one replaces.
    visited: Option<String>,
}

impl Default for ViewStack {
    fn default() -> Self {
        Self { root: list::<views::GroupsView>(), above: Vec::new(), visited: None }
    }
}

impl ViewStack {
    pub fn top(&mut self) -> &mut dyn View {
        self.above.last_mut().unwrap_or(&mut self.root).as_mut()
    }

    pub fn names(&self) -> impl Iterator<Item = String> {
        once(&self.root).chain(&self.above).map(|view| view.name())
    }

    /// The selection of the topmost view that has one.
    pub fn selection(&self) -> Selection {
        self.above.iter().rev().chain([&self.root]).find_map(|view| view.selection()).unwrap_or_default()
    }

    /// The request of the topmost view that traces one.
    pub fn traced(&self) -> Option<&RequestUrl> {
        self.above.iter().rev().find_map(|view| view.traced())
    }

    /// Opens a view on top, and closes an older one of its name, so that the stack cannot grow without end.
    pub fn push(&mut self, view: Box<dyn View>) {
        self.above.retain(|open| open.name() != view.name());
        self.above.push(view);
    }

    /// Opens a view in place of the last one that was opened this way, or returns to it if it is already on the stack.
    pub fn go(&mut self, destination: ViewFactory) {
        let view = destination();
        let open = self.names().position(|name| name == view.name());
        match open {
            Some(depth) => self.above.truncate(depth),
            None => {
                let sibling = self.above.iter().position(|open| Some(open.name()) == self.visited);
                self.above.truncate(sibling.unwrap_or(usize::MAX));
                self.visited = Some(view.name());
                self.above.push(view);
            }
        }
    }
}
