//! What takes the keyboard from the views for a moment.

mod help;
mod prompt;

use crossterm::event::Event;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use self::help::Help;
use self::prompt::{CommandPrompt, FilterPrompt};
use super::keys::Binding;
use super::view::{Context, View};

pub enum Modal {
    Help(Box<Help>),
    Filter(FilterPrompt),
    Command(CommandPrompt),
}

pub enum Reply {
    Stay,
    Close,
    /// Close, and run this command.
    Run(String),
}

impl Modal {
    pub fn help(offered: Vec<&'static Binding>) -> Self {
        Self::Help(Box::new(Help::new(offered)))
    }

    pub fn filter(view: &dyn View) -> Self {
        Self::Filter(FilterPrompt::new(view))
    }

    pub fn command() -> Self {
        Self::Command(CommandPrompt::default())
    }

    /// `view` is the one beneath.
    pub fn handle(&mut self, event: &Event, view: &mut dyn View, cx: &Context) -> Reply {
        match self {
            Self::Help(help) => help.handle(event, cx),
            Self::Filter(prompt) => prompt.handle(event, view),
            Self::Command(prompt) => prompt.handle(event, cx),
        }
    }

    /// It owns the footer and may cover the body. Returns where the cursor goes.
    pub fn draw(&mut self, body: Rect, footer: Rect, buffer: &mut Buffer, cx: &Context) -> Option<Position> {
        match self {
            Self::Help(help) => {
                help.draw(body, footer, buffer, cx);
                None
            }
            Self::Filter(prompt) => Some(prompt.draw(footer, buffer, cx)),
            Self::Command(prompt) => Some(prompt.draw(footer, buffer, cx)),
        }
    }
}
