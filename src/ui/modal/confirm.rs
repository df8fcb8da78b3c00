//! A question that has to be answered before something is done. It starts on Cancel.

use crossterm::event::Event;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::widgets::{Clear, Widget};

use super::Reply;
use crate::ui::app::Effect;
use crate::ui::document::Document;
use crate::ui::keys::{Action, Key};
use crate::ui::page::{Content, Page};
use crate::ui::phrase::Phrase;
use crate::ui::theme::Role;
use crate::ui::view::{Context, View};

pub struct Confirm {
    body: Page,
    /// What the other button says.
    verb: &'static str,
    effect: Effect,
    is_on_cancel: bool,
}

impl Confirm {
    /// `write` is asked again as the data changes, so that what is agreed to is what is on the screen.
    pub fn new(
        question: impl Into<String>,
        verb: &'static str,
        effect: Effect,
        write: impl Fn(&Context) -> Document + 'static,
    ) -> Self {
        let title = Phrase::new(Role::Warning, question.into());
        let body = Page::new(verb, move |cx| Content { title: title.clone(), document: write(cx), source: None });
        Self { body, verb, effect, is_on_cancel: true }
    }

    pub fn effect(&self) -> &Effect {
        &self.effect
    }

    pub fn handle(&mut self, event: &Event, cx: &Context) -> Reply {
        match event.as_key_event().and_then(Key::of).and_then(Key::action) {
            Some(Action::Open) if !self.is_on_cancel => return Reply::Confirmed(self.effect.clone()),
            Some(Action::Open | Action::Back | Action::Quit) => return Reply::Close,
            Some(Action::NextTab | Action::PreviousTab) => self.is_on_cancel = !self.is_on_cancel,
            Some(motion @ Action::Move(_)) => drop(self.body.act(motion, cx)),
            _ => {}
        }
        Reply::Stay
    }

    pub fn draw(&mut self, body: Rect, footer: Rect, buffer: &mut Buffer, cx: &Context) {
        Clear.render(body, buffer);
        buffer.set_style(body, cx.theme.style(Role::Text));
        self.body.sync(cx);
        self.body.draw(body, buffer, cx);

        let button = |label: &str, is_chosen| match is_chosen {
            true => Phrase::new(Role::Badge, format_args!("[ {label} ]")),
            false => Phrase::plain(format_args!("  {label}  ")),
        };
        let buttons = Phrase::joined([button("Cancel", self.is_on_cancel), button(self.verb, !self.is_on_cancel)], " ");
        let hint =
            |key, word| Phrase::new(Role::Key, format_args!("  {key}")).and(Role::Muted, format_args!(" {word}"));
        let hints = hint("tab", "switch").then(hint("enter", "choose"));
        buttons.draw(hints.draw_right(footer.inner(Margin::new(1, 0)), buffer, &cx.theme), buffer, &cx.theme);
    }
}
