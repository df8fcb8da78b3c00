//! A view with tabs, all about one group or one ALB.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Rect};

use super::filter::RowFilter;
use super::keys::KeyAction;
use super::{ActionTarget, Phrase, Selection, TextRole, View, ViewContext, ViewEffect};

/// The group or ALB that a set of tabs is about.
pub trait TabSubject<const N: usize>: 'static {
    fn name(&self) -> String;

    /// The status shown beside the tabs.
    fn status(&self, cx: &ViewContext) -> Phrase;

    fn selection(&self) -> Selection;

    /// A hook that runs before switching to a tab.
    fn prepare(&self, _tabs: &mut [Box<dyn View>; N], _next: usize, _cx: &ViewContext) {}
}

pub struct Tabs<S, const N: usize> {
    subject: S,
    tabs: [Box<dyn View>; N],
    current: usize,
}

impl<S: TabSubject<N>, const N: usize> Tabs<S, N> {
    pub fn boxed(subject: S, tabs: [Box<dyn View>; N]) -> Box<dyn View> {
        Box::new(Self { subject, tabs, current: 0 })
    }

    fn tab(&self) -> &dyn View {
        self.tabs[self.current].as_ref()
    }

    fn tab_mut(&mut self) -> &mut dyn View {
        self.tabs[self.current].as_mut()
    }

    fn turn_to(&mut self, tab: usize, cx: &ViewContext) {
        if tab < N {
            self.subject.prepare(&mut self.tabs, tab, cx);
            self.current = tab;
        }
    }

    fn draw_tabs(&self, area: Rect, buffer: &mut Buffer, cx: &ViewContext) {
        let tabs = |gap: &str| {
            let each = self.tabs.iter().enumerate().map(|(index, tab)| {
                let (number, name) = (index + 1, tab.name());
                if index == self.current {
                    Phrase::new(TextRole::Badge, format_args!("[{number} {name}]"))
                } else {
                    Phrase::new(TextRole::Key, format_args!(" {number}"))
                        .and(TextRole::Muted, format_args!(" {name}{gap}"))
                }
            });
            Phrase::joined(each, "")
        };
        // The tabs' names go first: the rows below show the status too.
        let status = Phrase::plain(' ').then(self.subject.status(cx));
        let fits = |tabs: &Phrase| tabs.width() + status.width() <= area.width.into();
        let tabs = Some(tabs(" ")).filter(fits).unwrap_or_else(|| tabs(""));
        let room = if fits(&tabs) { status.draw_right(area, buffer, &cx.theme) } else { area };
        tabs.draw(room, buffer, &cx.theme);
    }
}

impl<S: TabSubject<N>, const N: usize> View for Tabs<S, N> {
    fn name(&self) -> String {
        self.subject.name()
    }

    fn sync(&mut self, cx: &ViewContext) {
        self.tab_mut().sync(cx);
    }

    fn offers(&self, action: KeyAction) -> bool {
        matches!(action, KeyAction::NextTab | KeyAction::PreviousTab | KeyAction::Tab(_)) || self.tab().offers(action)
    }

    fn act(&mut self, action: KeyAction, cx: &ViewContext) -> Option<ViewEffect> {
        match action {
            KeyAction::NextTab => self.turn_to((self.current + 1) % N, cx),
            KeyAction::PreviousTab => self.turn_to((self.current + N - 1) % N, cx),
            KeyAction::Tab(tab) => self.turn_to(tab, cx),
            _ => return self.tab_mut().act(action, cx),
        }
        None
    }

    fn filter(&self) -> Option<&RowFilter> {
        self.tab().filter()
    }

    fn set_filter(&mut self, filter: Option<RowFilter>) {
        self.tab_mut().set_filter(filter);
    }

    fn selection(&self) -> Option<Selection> {
        self.tab().selection().or_else(|| Some(self.subject.selection()))
    }

    fn target(&self) -> ActionTarget {
        Some(self.tab().target()).filter(|it| !it.is_empty()).unwrap_or_else(|| self.subject.selection().into())
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &ViewContext) {
        let [tabs, body] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(area);
        self.draw_tabs(tabs.inner(Margin::new(1, 0)), buffer, cx);
        self.tab_mut().draw(body, buffer, cx);
    }
}
