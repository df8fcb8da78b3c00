//! One group, in tabs: its members, findings, rules, Events and YAML.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Rect};

use super::events::Events;
use super::findings::Findings;
use super::members::Members;
use super::rules::Rules;
use crate::model::{GroupId, ObjectKey};
use crate::ui::filter::Filter;
use crate::ui::keys::Action;
use crate::ui::phrase::Phrase;
use crate::ui::table::Table;
use crate::ui::theme::Role;
use crate::ui::view::{Context, Outcome, View};
use crate::ui::words;

const TABS: usize = 5;
const MEMBERS: usize = 0;
const YAML: usize = TABS - 1;

/// What a tab says once its group has been deleted.
pub const GONE: &str = "This group is no longer there. Esc goes back.";

/// Opens on the member `selected`, or else the first.
pub fn group(id: GroupId, selected: Option<ObjectKey>) -> Box<dyn View> {
    let tabs = [
        Table::boxed(Members { group: id.clone(), selected }),
        Table::boxed(Findings { group: Some(id.clone()) }),
        Table::boxed(Rules { group: id.clone() }),
        Table::boxed(Events { group: id.clone() }),
        // It is replaced whenever it is turned to.
        super::manifest(id.clone(), ObjectKey::global("")),
    ];
    Box::new(GroupView { id, tabs, current: MEMBERS })
}

struct GroupView {
    id: GroupId,
    tabs: [Box<dyn View>; TABS],
    current: usize,
}

impl GroupView {
    fn tab(&self) -> &dyn View {
        self.tabs[self.current].as_ref()
    }

    fn tab_mut(&mut self) -> &mut dyn View {
        self.tabs[self.current].as_mut()
    }

    /// The YAML tab shows the selected member.
    fn turn_to(&mut self, tab: usize, cx: &Context) {
        self.current = tab % TABS;
        self.tabs[MEMBERS].sync(cx);
        if let Some((group, key)) = self.tabs[MEMBERS].ingress().filter(|_| self.current == YAML) {
            self.tabs[YAML] = super::manifest(group, key);
        }
    }

    fn draw_tabs(&self, area: Rect, buffer: &mut Buffer, cx: &Context) {
        let tabs = self.tabs.iter().enumerate().map(|(index, tab)| {
            let (number, name) = (index + 1, tab.name());
            if index == self.current {
                Phrase::new(Role::Badge, format_args!("[{number} {name}]"))
            } else {
                Phrase::new(Role::Key, format_args!(" {number}")).and(Role::Muted, format_args!(" {name} "))
            }
        });
        let tabs = Phrase::joined(tabs, "");
        let status = cx.group(&self.id).map(|report| {
            let retry = report.retry.map(|retry| words::countdown(&retry, cx)).unwrap_or_default();
            Phrase::joined([words::state(report.state), retry], " · ")
        });
        let room = Phrase::plain(' ').then(status.unwrap_or_default()).draw_right(area, buffer, &cx.theme);
        tabs.draw(room, buffer, &cx.theme);
    }
}

impl View for GroupView {
    fn name(&self) -> String {
        format!("group {}", self.id)
    }

    fn sync(&mut self, cx: &Context) {
        self.tab_mut().sync(cx);
    }

    fn offers(&self, action: Action) -> bool {
        matches!(action, Action::NextTab | Action::PreviousTab | Action::Tab(_)) || self.tab().offers(action)
    }

    fn act(&mut self, action: Action, cx: &Context) -> Option<Outcome> {
        match action {
            Action::NextTab => self.turn_to(self.current + 1, cx),
            Action::PreviousTab => self.turn_to(self.current + TABS - 1, cx),
            Action::Tab(tab) => self.turn_to(tab, cx),
            _ => return self.tab_mut().act(action, cx),
        }
        None
    }

    fn filter(&self) -> Option<&Filter> {
        self.tab().filter()
    }

    fn set_filter(&mut self, filter: Option<Filter>) {
        self.tab_mut().set_filter(filter);
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &Context) {
        let [tabs, body] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(area);
        self.draw_tabs(tabs.inner(Margin::new(1, 0)), buffer, cx);
        self.tab_mut().draw(body, buffer, cx);
    }
}
