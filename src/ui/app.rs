//! The console's state: a stack of views and at most one modal. Events go in, effects come out.

use crossterm::event::{Event, KeyEventKind};
use jiff::{SignedDuration, Timestamp};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};

use super::chrome::{self, Notice};
use super::clipboard::LARGEST_COPY;
use super::command::{self, PromptCommand};
use super::editor::Draft;
use super::history::ViewHistory;
use super::keys::{BINDINGS, Key, KeyAction, KeyBinding, ViewFactory};
use super::modal::{CommandPrompt, FilterPrompt, Help, Modal, ModalReply};
use super::operate::{ActionVerb, PendingActionRequest, ScreenUpdate, status};
use super::stack::ViewStack;
use super::table::list;
use super::{Selection, TextRole, Theme, View, ViewContext, ViewEffect, ascii, consent, lease, views};
use crate::actions::Intent;
use crate::actions::moves::MoveStatus;
use crate::diagnose::hops::RequestUrl;
use crate::model::{DEFAULT_DRAIN, ObjectKey};
use crate::runtime::LogBuffer;
use crate::session::{ActionRequest, EngineState, Feed, SourceState, UserRequest, WriteMode};
use crate::text::{printable, span};

const NOTICE_TTL: SignedDuration = SignedDuration::from_secs(6);
const WARNING_TTL: SignedDuration = SignedDuration::from_secs(20);

/// I/O that the terminal loop performs for the console.
#[derive(Clone, Debug, PartialEq)]
pub enum UiEffect {
    Ask(UserRequest),
    Copy(String),
    /// Open the editor on this text, and pass the result to [`ConsoleApp::edited`].
    Edit(String),
    Quit,
}

pub struct ConsoleApp {
    cx: ViewContext,
    stack: ViewStack,
    history: ViewHistory<ViewFactory>,
    modal: Option<Modal>,
    pending_request: PendingActionRequest,
    /// The footer's notice, and when it expires.
    notice: Option<(Notice, Timestamp)>,
    /// The Ingress to open once everything is loaded.
    focus: Option<ObjectKey>,
    /// The selection and the traced request that were last sent to the session.
    last_selection: (Selection, Option<RequestUrl>),
    draft: Option<Draft>,
    /// The wall clock. `cx.now` differs: it is frozen when the data comes from files.
    clock: Timestamp,
    ascii: bool,
}

impl ConsoleApp {
    pub fn new(feed: Feed, log: LogBuffer, theme: Theme, ascii: bool, focus: Option<ObjectKey>) -> Self {
        let clock = Timestamp::UNIX_EPOCH;
        let (move_statuses, drain) = (Vec::new(), DEFAULT_DRAIN);
        let mut app = Self {
            cx: ViewContext { feed: feed.clone(), revision: 0, now: clock, move_statuses, drain, log, theme },
            stack: ViewStack::default(),
            history: ViewHistory::new(list::<views::GroupsView>),
            modal: None,
            pending_request: PendingActionRequest::default(),
            notice: None,
            focus,
            last_selection: Default::default(),
            draft: None,
            clock,
            ascii,
        };
        app.receive(feed);
        app
    }

    pub fn receive(&mut self, feed: Feed) {
        let (old, new) = (&self.cx.feed.source, &feed.source);
        if old.context != new.context {
            // An open dialog or edit is about the cluster before.
            (self.stack, self.pending_request, self.last_selection, self.draft) = Default::default();
            self.modal.take_if(|modal| matches!(modal, Modal::Confirm(_)));
        } else if let Some(outcome) = new.outcome.as_ref().filter(|_| new.outcome != old.outcome) {
            self.show(outcome.result.clone().map_or_else(Notice::Refused, Notice::Done));
        }
        self.pending_request.receive(&feed);
        self.cx.move_statuses = MoveStatus::all(&feed.snapshot, &feed.actions.move_states);
        self.cx.feed = feed;
        self.cx.revision += 1;
    }

    /// Takes the text that the editor has saved, and asks what its changes would do.
    pub fn edited(&mut self, saved: anyhow::Result<String>) -> Option<UiEffect> {
        let draft = self.draft.as_mut()?;
        let patch = saved.map_err(|error| format!("Not edited: {error:#}")).and_then(|text| {
            draft.text = text;
            draft.patch().map_err(|why| format!("{why}. e opens your edit again"))
        });
        match patch {
            Ok(Some(patch)) => return self.ask(UserRequest::Ask(ActionRequest::Preview(Intent::Patch(patch)))),
            Ok(None) => {
                self.draft = None;
                self.show(Notice::Done("Nothing was changed".into()));
            }
            Err(why) => self.show(Notice::Refused(why)),
        }
        None
    }

    pub fn set_drain(&mut self, drain: SignedDuration) {
        self.cx.drain = drain;
        self.cx.revision += 1;
    }

    /// Marks live data as stale, because the session has ended and no more feeds will arrive.
    pub fn lose_source(&mut self) {
        self.pending_request = PendingActionRequest::default();
        let state = &mut self.cx.feed.source.state;
        if matches!(state, SourceState::Live | SourceState::Connecting) {
            *state = SourceState::Stale { since: self.clock, why: "albscope has stopped watching; restart it".into() };
        }
    }

    /// Updates the clock and whatever is pending. Call before each event and each frame.
    pub fn advance(&mut self, clock: Timestamp) {
        self.clock = clock;
        self.cx.now = if let SourceState::Frozen { at } = self.cx.feed.source.state { at } else { clock };
        self.notice.take_if(|(_, until)| *until <= clock);
        self.open_focus();
        self.respond();
        self.stack.top().sync(&self.cx);
    }

    /// Returns a request that tells the session the selection, if it has changed. Call after `advance`.
    pub fn attend(&mut self) -> Option<UserRequest> {
        let selection = (self.stack.selection(), self.stack.traced().cloned());
        if selection == self.last_selection {
            return None;
        }
        self.last_selection = selection.clone();
        let (Selection { group, load_balancer }, request) = selection;
        Some(UserRequest::Select { group, load_balancer, request })
    }

    pub fn handle(&mut self, event: &Event) -> Option<UiEffect> {
        let key = match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => Key::of(*key),
            Event::Paste(_) => None,
            _ => return None,
        };
        if key == Some(Key::INTERRUPT) {
            return self.quit();
        }
        self.notice = None;
        let Some(modal) = &mut self.modal else { return self.act(key?.action()?) };
        let reply = modal.handle(event, self.stack.top(), &self.cx);
        self.modal.take_if(|_| !matches!(reply, ModalReply::Stay | ModalReply::Copy(..)));
        match reply {
            ModalReply::Stay | ModalReply::Close => None,
            ModalReply::Run(typed) => self.run(&typed),
            ModalReply::Confirmed(UiEffect::Ask(request @ UserRequest::Ask(_))) => self.ask(request),
            ModalReply::Confirmed(effect) => Some(effect),
            ModalReply::Copy(what, text) => self.copy(what, &text),
        }
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>) {
        let (area, buffer) = (frame.area(), frame.buffer_mut());
        buffer.set_style(area, self.cx.theme.style(TextRole::Text));
        if !chrome::fits(area) {
            return chrome::draw_too_small(area, buffer, &self.cx.theme);
        }
        let rest = chrome::draw_header(area, buffer, &self.cx);
        let [body, footer] = Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(rest);
        let room = status::draw(body, buffer, &self.cx);
        self.stack.top().draw(room, buffer, &self.cx);

        let cursor = self.modal.as_mut().and_then(|modal| modal.draw(body, footer, buffer, &self.cx));
        let pending = self.pending_request.pending();
        match (self.notice.as_ref().map(|(notice, _)| notice).or(pending.as_ref()), &self.modal) {
            // Keep the notice from hiding a dialog's buttons.
            (Some(notice), Some(Modal::Confirm(_))) => notice.draw(body, buffer, &self.cx.theme),
            (Some(notice), None) => notice.draw(rest, buffer, &self.cx.theme),
            (None, None) => {
                let hints = self.hints();
                chrome::draw_footer(self.stack.names().collect(), hints, footer, buffer, &self.cx.theme);
            }
            (_, Some(_)) => {}
        }
        if self.ascii {
            ascii::replace_glyphs(buffer);
        }
        if let Some(cursor) = cursor {
            frame.set_cursor_position(cursor);
        }
    }

    /// The key bindings that apply to the current view and selection.
    fn offered(&mut self) -> Vec<&'static KeyBinding> {
        let deep = !self.stack.above.is_empty();
        let can_take_lease = lease::can_take(&self.cx.feed.source);
        let top = self.stack.top();
        let target = top.target();
        let offers = |binding: &&KeyBinding| match binding.action {
            KeyAction::Back => deep || top.filter().is_some() || !target.marked.is_empty(),
            KeyAction::Operate(verb) => verb.is_offered(&target, &self.cx),
            KeyAction::Drain => top.is_picker(),
            KeyAction::Go(_) | KeyAction::Earlier | KeyAction::Later | KeyAction::Last => true,
            KeyAction::Command | KeyAction::Refresh | KeyAction::Save | KeyAction::Help | KeyAction::Quit => true,
            KeyAction::TakeLease => can_take_lease,
            KeyAction::AllowWrites => self.cx.feed.source.awaits_consent(),
            KeyAction::Timeline => target.group.is_some() && top.name() != "timeline",
            action => top.offers(action),
        };
        BINDINGS.iter().filter(offers).collect()
    }

    /// The footer's key hints, with the actions on the selection first, and among them the one that helps.
    fn hints(&mut self) -> Vec<(Key, &'static str)> {
        let (mut offered, target) = (self.offered(), self.stack.top().target());
        offered.sort_by_key(|binding| if let KeyAction::Operate(verb) = binding.action { Ok(verb) } else { Err(()) });
        let word = |binding: &KeyBinding| match binding.action {
            KeyAction::Operate(verb) => verb.hint(&target, &self.cx),
            _ => binding.hint,
        };
        offered.into_iter().filter_map(|binding| Some((*binding.keys.first()?, word(binding)?))).collect()
    }

    fn act(&mut self, action: KeyAction) -> Option<UiEffect> {
        match action {
            KeyAction::Quit => return self.quit(),
            KeyAction::TakeLease if lease::can_take(&self.cx.feed.source) => {
                self.modal = Some(Modal::confirm(lease::ask_to_take()));
            }
            KeyAction::TakeLease => self.show(Notice::Refused(lease::why_not(&self.cx.feed.source))),
            KeyAction::AllowWrites => match &self.cx.feed.source {
                source if source.awaits_consent() => self.modal = Some(Modal::confirm(consent::ask())),
                source if source.mode == WriteMode::Act => self.show(Notice::Done("Writes are allowed already".into())),
                source => self.show(Notice::Refused(source.barrier.to_string())),
            },
            KeyAction::Save => return self.ask(UserRequest::Save(None)),
            KeyAction::Timeline => {
                let group = self.stack.top().target().group.filter(|_| self.stack.top().name() != "timeline")?;
                self.stack.push(views::timeline(group));
            }
            KeyAction::Refresh => return self.ask(UserRequest::Refresh),
            KeyAction::Help => self.modal = Some(Modal::Help(Help::new(self.offered()).into())),
            KeyAction::Command => self.modal = Some(Modal::Command(CommandPrompt::default())),
            KeyAction::Filter => self.modal = Some(Modal::Filter(FilterPrompt::new(self.stack.top()).into())),
            KeyAction::Operate(verb) => return self.operate(verb),
            KeyAction::Drain => self.show(Notice::Done(format!("Moves begun here drain for {}", span(self.cx.drain)))),
            KeyAction::Back if self.pending_request.cancel() => {}
            KeyAction::Back if self.stack.top().filter().is_some() => self.stack.top().set_filter(None),
            KeyAction::Back if self.stack.top().unmark() => {}
            KeyAction::Back => drop(self.stack.above.pop()),
            KeyAction::Go(destination) => {
                self.history.visit(destination);
                self.stack.go(destination);
            }
            KeyAction::Earlier => self.stack.go(self.history.back()?),
            KeyAction::Later => self.stack.go(self.history.forward()?),
            KeyAction::Last => return self.act(KeyAction::Go(self.history.last())),
            _ if !self.stack.top().offers(action) => {}
            _ => return self.stack.top().act(action, &self.cx).and_then(|outcome| self.follow(outcome)),
        }
        None
    }

    /// Quits, after a warning if this console holds the Lease. Ctrl-c at the warning quits at once.
    fn quit(&mut self) -> Option<UiEffect> {
        let is_warned = matches!(&self.modal, Some(Modal::Confirm(it)) if it.effect() == Some(&UiEffect::Quit));
        if is_warned || self.cx.feed.source.engine != EngineState::Leading {
            return Some(UiEffect::Quit);
        }
        self.modal = Some(Modal::confirm(lease::ask_to_quit()));
        None
    }

    fn run(&mut self, typed: &str) -> Option<UiEffect> {
        match command::parse(typed, &self.cx.feed) {
            Ok(PromptCommand::Do(action)) => self.act(action),
            Ok(PromptCommand::Drain(drain)) => {
                self.set_drain(drain);
                self.act(KeyAction::Drain)
            }
            Ok(PromptCommand::Route(request)) => self.follow(ViewEffect::Open(views::route(request))),
            Ok(PromptCommand::Ask(request)) => self.ask(request),
            Err(error) => {
                self.show(Notice::Refused(error.to_string()));
                None
            }
        }
    }

    fn operate(&mut self, verb: ActionVerb) -> Option<UiEffect> {
        let outcome = verb.apply(&self.stack.top().target(), &self.cx);
        let outcome = outcome.map_err(|why| self.show(Notice::Refused(why.into()))).ok()?;
        let effect = self.follow(outcome);
        if verb == ActionVerb::Retry && effect.is_some() {
            self.stack.top().unmark();
        }
        effect
    }

    fn follow(&mut self, outcome: ViewEffect) -> Option<UiEffect> {
        match outcome {
            ViewEffect::Open(view) => self.stack.push(view),
            ViewEffect::Copy { what, text } => return self.copy(what, &text),
            ViewEffect::Ask(request) => return self.ask(request),
            ViewEffect::Edit(ingress) => {
                let draft = Draft::of(&ingress, self.draft.take());
                return Some(UiEffect::Edit(self.draft.insert(draft).text.clone()));
            }
        }
        None
    }

    /// Shows the response to an action request. Waits until no modal is open, so that stray typing cannot confirm it.
    fn respond(&mut self) {
        match self.modal.is_none().then(|| self.pending_request.respond(&self.cx)).flatten() {
            None => {}
            Some(ScreenUpdate::Dialog(dialog)) => self.modal = Some(Modal::Confirm(dialog)),
            Some(ScreenUpdate::Pick(view)) => self.stack.push(view),
            Some(ScreenUpdate::Begun(progress, notice)) => {
                let is_done_with =
                    |view: &dyn View| view.is_picker() || (progress.is_some() && view.target().is_move_page);
                self.stack.above.retain(|view| !is_done_with(view.as_ref()));
                self.stack.above.extend(progress);
                notice.into_iter().for_each(|notice| self.show(notice));
            }
        }
    }

    fn ask(&mut self, request: UserRequest) -> Option<UiEffect> {
        match &request {
            UserRequest::Ask(_) if self.pending_request.is_writing() => {
                self.show(Notice::Refused("Not done: the action before has yet to be answered".into()));
                return None;
            }
            UserRequest::Ask(question) => self.pending_request.ask(question.clone(), &self.cx.feed),
            UserRequest::Refresh => self.show(Notice::Done("Asked for fresh data".into())),
            UserRequest::Save(_) | UserRequest::AllowWrites => {}
            _ => (self.stack, self.pending_request) = (ViewStack::default(), PendingActionRequest::default()),
        }
        // A session that restarts has forgotten the selection.
        if !matches!(request, UserRequest::Ask(_)) {
            self.last_selection = Default::default();
        }
        Some(UiEffect::Ask(request))
    }

    fn copy(&mut self, what: &str, text: &str) -> Option<UiEffect> {
        // The text may be pasted into a terminal, so control characters are replaced.
        let text = text.split('\n').map(printable).collect::<Vec<_>>().join("\n");
        if text.len() > LARGEST_COPY {
            self.show(Notice::Refused(format!("Too large for a terminal's clipboard: {} bytes", text.len())));
            return None;
        }
        // Terminals do not acknowledge OSC 52, so "copied" would be a guess.
        self.show(Notice::Done(format!("Sent {what} to the clipboard")));
        Some(UiEffect::Copy(text))
    }

    fn show(&mut self, notice: Notice) {
        let ttl = if matches!(notice, Notice::Warning(_)) { WARNING_TTL } else { NOTICE_TTL };
        self.notice = Some((notice, self.clock + ttl));
    }

    fn open_focus(&mut self) {
        let Feed { snapshot, source, .. } = &self.cx.feed;
        let Some(key) = self.focus.take_if(|_| !snapshot.loading && source.state != SourceState::Connecting) else {
            return;
        };
        match snapshot.group_of(&key) {
            Some(report) => self.stack.push(views::group(report.group.id.clone(), Some(key))),
            None => self.show(Notice::Refused(format!("Ingress {key} is in none of these groups"))),
        }
    }
}
