//! The `View` trait, and the context that views read.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::widgets::{Block, BorderType, Widget};

use super::filter::RowFilter;
use super::keys::KeyAction;
use super::{ActionTarget, Phrase, TextRole, Theme};
use crate::actions::moves::MoveStatus;
use crate::diagnose::hops::RequestUrl;
use crate::diagnose::{AlbReport, GroupReport};
use crate::model::objects::Ingress;
use crate::model::{GroupId, ObjectKey};
use crate::runtime::LogBuffer;
use crate::session::{Feed, UserRequest};

/// The data that views render: the feed, the time, the log and the theme.
pub struct ViewContext {
    pub feed: Feed,
    /// A counter of feed updates, so that views rebuild only after one.
    pub revision: u64,
    pub now: Timestamp,
    /// The feed's unfinished moves.
    pub move_statuses: Vec<MoveStatus>,
    /// The drain period of new moves.
    pub drain: SignedDuration,
    pub log: LogBuffer,
    pub theme: Theme,
}

impl ViewContext {
    pub fn group(&self, id: &GroupId) -> Option<&Arc<GroupReport>> {
        self.feed.snapshot.group(id)
    }

    pub fn move_status(&self, certificate: &str) -> Option<&MoveStatus> {
        self.move_statuses.iter().find(|status| status.certificates.iter().any(|arn| arn == certificate))
    }
}

pub trait View {
    /// The view's name in the breadcrumbs.
    fn name(&self) -> String;

    /// Updates the view from the context. Runs before each action and frame, so it must be cheap if nothing changed.
    fn sync(&mut self, cx: &ViewContext);

    /// Whether the action applies to this view, which decides the hints and the help.
    fn offers(&self, action: KeyAction) -> bool;

    fn act(&mut self, action: KeyAction, cx: &ViewContext) -> Option<ViewEffect>;

    fn filter(&self) -> Option<&RowFilter>;

    fn set_filter(&mut self, filter: Option<RowFilter>);

    /// The Ingress that the selection is about.
    fn ingress(&self) -> Option<(GroupId, ObjectKey)> {
        None
    }

    /// The group and ALB that the selection is about.
    fn selection(&self) -> Option<Selection> {
        None
    }

    /// The request whose path the view shows, and which the session traces meanwhile.
    fn traced(&self) -> Option<&RequestUrl> {
        None
    }

    /// The selected objects that an action applies to.
    fn target(&self) -> ActionTarget {
        ActionTarget::default()
    }

    /// Unmarks all rows, and returns whether any were marked.
    fn unmark(&mut self) -> bool {
        false
    }

    /// Whether the view picks an argument of an action, and closes once the action has started.
    fn is_picker(&self) -> bool {
        false
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &ViewContext);
}

/// The selected group and ALB, which the session polls first.
#[derive(Clone, Default, PartialEq)]
pub struct Selection {
    pub group: Option<GroupId>,
    /// The ALB's ARN.
    pub load_balancer: Option<String>,
}

impl Selection {
    pub fn group(id: &GroupId) -> Self {
        Self { group: Some(id.clone()), load_balancer: None }
    }

    pub fn balancer(alb: &AlbReport) -> Self {
        Self { group: alb.group.clone(), load_balancer: Some(alb.balancer.arn.clone()) }
    }
}

impl From<Selection> for ActionTarget {
    fn from(Selection { group, load_balancer }: Selection) -> Self {
        Self { group, load_balancer, ..Self::default() }
    }
}

/// A request from a view to the console.
pub enum ViewEffect {
    Open(Box<dyn View>),
    Copy { what: &'static str, text: String },
    Ask(UserRequest),
    Edit(Arc<Ingress>),
}

/// A bordered box with a title, which frames a table or a page.
pub struct Panel {
    pub title: Phrase,
    /// The text at the bottom right.
    pub footnote: Phrase,
}

impl Panel {
    /// The cells between the text and each side of the panel, the border included.
    pub const MARGIN: u16 = 2;

    /// The area for text inside a panel that fills `area`.
    pub fn inside(area: Rect) -> Rect {
        area.inner(Margin::new(Self::MARGIN, 1))
    }

    pub fn draw(self, area: Rect, buffer: &mut Buffer, theme: &Theme) {
        let style = theme.style(TextRole::Border);
        Block::bordered().border_type(BorderType::Rounded).border_style(style).render(area, buffer);
        let edge = area.inner(Margin::new(1, 0));
        let spaced = |text: Phrase| {
            let room = usize::from(edge.width).saturating_sub(2);
            if text.is_empty() { text } else { Phrase::plain(' ').then(text.cut(room)).and(TextRole::Text, ' ') }
        };
        for (text, y) in [(spaced(self.title), area.y), (spaced(self.footnote), area.bottom().saturating_sub(1))] {
            let width = u16::try_from(text.width()).unwrap_or(u16::MAX).min(edge.width);
            let x = if y == area.y { edge.x } else { edge.right() - width };
            let place = Rect { x, y, width, height: 1 };
            buffer.set_style(place, ratatui::style::Style::reset().patch(theme.style(TextRole::Text)));
            text.draw(place, buffer, theme);
        }
    }
}

/// Draws a line on each row of a panel's inside. A wider line is part of a command, and covers the panel's borders.
pub fn draw_lines(lines: impl IntoIterator<Item = Phrase>, area: Rect, buffer: &mut Buffer, theme: &Theme) {
    for (line, mut row) in lines.into_iter().zip(area.rows()) {
        if line.width() > row.width.into() {
            (row.x, row.width) = (row.x.saturating_sub(Panel::MARGIN), row.width + 2 * Panel::MARGIN);
        }
        line.draw(row, buffer, theme);
    }
}
