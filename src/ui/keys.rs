//! The table of key bindings, which drives dispatch, commands, hints and help.

use std::fmt;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::View;
use super::operate::ActionVerb;
use super::table::list;
use super::views::{
    AlbsView, CertificatesView, ContextsView, FindingsView, GroupsView, HostsView, JournalView, LogView,
    NamespacesView, PlanView, StacksView, UncheckedView,
};

#[derive(Clone, Copy, Debug)]
pub enum KeyAction {
    Move(Motion),
    Open,
    Back,
    NextTab,
    PreviousTab,
    /// The tab whose number was pressed.
    Tab(usize),
    Operate(ActionVerb),
    Mark,
    /// Shows the drain period of new moves. With an argument, the command sets it.
    Drain,
    /// Opens the path of a request that the selected rule or host gets.
    Route,
    Describe,
    Timeline,
    Yaml,
    Copy,
    Filter,
    Sort(Sort),
    FaultsOnly,
    Wide,
    Go(ViewFactory),
    Earlier,
    Later,
    Last,
    Command,
    Refresh,
    /// Saves a snapshot. With an argument, the command names the file.
    Save,
    AllowWrites,
    TakeLease,
    Help,
    Quit,
}

/// The constructor of a view that can be opened from anywhere.
pub type ViewFactory = fn() -> Box<dyn View>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Up,
    Down,
    PageUp,
    PageDown,
    Top,
    Bottom,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    Status,
    Name,
    Age,
    Retry,
    Order,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    Char(char),
    Ctrl(char),
    Named(KeyCode),
}

pub struct KeyBinding {
    pub action: KeyAction,
    pub help: &'static str,
    pub keys: &'static [Key],
    /// The binding's command names, typed after `:`. Completion offers the first.
    pub commands: &'static [&'static str],
    /// The label in the footer, for the few bindings shown there. An `ActionVerb` picks its own.
    pub hint: Option<&'static str>,
}

/// Hints appear in this order, as far as they fit. Ctrl-d and Ctrl-k stay unbound: in k9s they delete and kill.
pub const BINDINGS: &[KeyBinding] = {
    use Key::{Char, Ctrl, Named};
    use KeyAction::*;
    &[
        bind(Move(Motion::Up), "up", &[Named(KeyCode::Up), Char('k')]),
        bind(Move(Motion::Down), "down", &[Named(KeyCode::Down), Char('j')]),
        bind(Move(Motion::PageUp), "page up", &[Named(KeyCode::PageUp), Ctrl('b')]),
        bind(Move(Motion::PageDown), "page down", &[Named(KeyCode::PageDown), Ctrl('f')]),
        bind(Move(Motion::Top), "top", &[Char('g'), Named(KeyCode::Home)]),
        bind(Move(Motion::Bottom), "bottom", &[Char('G'), Named(KeyCode::End)]),
        bind(Open, "drill in", &[Named(KeyCode::Enter)]).hint("open"),
        bind(Back, "unfilter, or back", &[Named(KeyCode::Esc)]).hint("back"),
        bind(NextTab, "next tab", &[Named(KeyCode::Tab), Named(KeyCode::Right)]).hint("next"),
        bind(PreviousTab, "previous tab", &[Named(KeyCode::BackTab), Named(KeyCode::Left)]),
        bind(Tab(0), "tab by number", &[Char('1'), Char('2'), Char('3'), Char('4'), Char('5'), Char('6'), Char('7')]),
        bind(Operate(ActionVerb::Fix), "apply the offered fix", &[Char('F')]),
        bind(Operate(ActionVerb::Edit), "edit the Ingress", &[Char('e')]),
        bind(Operate(ActionVerb::Retry), "retry now", &[Char('r')]),
        bind(Mark, "mark several rows", &[Char(' ')]),
        bind(Operate(ActionVerb::SkipAwait), "skip await, or undo", &[Char('s')]),
        bind(Operate(ActionVerb::Isolate), "isolate, or undo", &[Char('i')]),
        bind(Operate(ActionVerb::Release), "release a deletion", &[Char('x')]),
        bind(Operate(ActionVerb::Move), "move a certificate", &[Char('m')]),
        bind(Operate(ActionVerb::ConfirmDns), "confirm a move's DNS", &[Char('D')]),
        bind(Operate(ActionVerb::CancelMove), "cancel a move", &[Char('U')]),
        bind(Drain, "the drain of moves", &[]).commands(super::command::DRAIN),
        bind(Route, "follow to the pods", &[Char('o')]).commands(super::command::ROUTE).hint("route"),
        bind(Describe, "describe in full", &[Char('d')]).hint("describe"),
        bind(Timeline, "the group's timeline", &[Char('T')]).hint("timeline"),
        bind(Yaml, "YAML of the member", &[Char('y')]).hint("yaml"),
        bind(Filter, "filter", &[Char('/')]).hint("filter"),
        bind(Copy, "copy", &[Char('c')]).hint("copy"),
        bind(FaultsOnly, "faults only", &[Ctrl('z')]).hint("faults"),
        bind(Wide, "more columns", &[Ctrl('w')]),
        bind(Sort(self::Sort::Status), "sort by status", &[Char('S')]),
        bind(Sort(self::Sort::Name), "sort by name", &[Char('N')]),
        bind(Sort(self::Sort::Age), "sort by age", &[Char('A')]),
        bind(Sort(self::Sort::Retry), "sort by next retry", &[Char('R')]),
        bind(Sort(self::Sort::Order), "sort by rule order", &[Char('O')]),
        bind(Go(list::<GroupsView>), "groups", &[]).commands(&["groups", "g", "ing"]),
        bind(Go(list::<FindingsView>), "all findings", &[Char('f')]).commands(&["findings", "f"]).hint("findings"),
        bind(Go(list::<HostsView>), "hosts", &[Char('h')]).commands(&["hosts"]),
        bind(Go(list::<AlbsView>), "ALBs and quotas", &[Char('a')]).commands(&["albs", "alb", "a", "lb"]),
        bind(Go(list::<CertificatesView>), "TLS certificates", &[Char('t')]).commands(&["certs", "certificates", "t"]),
        bind(Go(list::<StacksView>), "stacks", &[Char('C')]).commands(&["stacks", "s"]),
        bind(Go(list::<PlanView>), "the engine's steps", &[Char('p')]).commands(&["plan", "p"]),
        bind(Go(list::<JournalView>), "journal of writes", &[Char('w')]).commands(&["journal", "writes", "w"]),
        bind(Go(list::<UncheckedView>), "what is unchecked", &[Char('u')]).commands(&["unchecked", "u"]),
        bind(Go(list::<LogView>), "albscope's log", &[Char('l')]).commands(&["log", "l", "logs"]).hint("log"),
        bind(Go(list::<ContextsView>), "switch context", &[]).commands(super::command::CONTEXT),
        bind(Go(list::<NamespacesView>), "switch namespace", &[]).commands(super::command::NAMESPACE),
        bind(Earlier, "back in history", &[Char('[')]),
        bind(Later, "forward in history", &[Char(']')]),
        bind(Last, "the last view", &[Char('-')]),
        bind(Command, "command", &[Char(':')]).hint("command"),
        bind(Refresh, "read it all again", &[Ctrl('r')]).commands(&["refresh"]),
        bind(Save, "save all that is seen", &[]).commands(super::command::SNAPSHOT),
        bind(AllowWrites, "allow writes here", &[]).commands(&["act"]),
        bind(TakeLease, "take the Lease", &[Char('L')]).commands(&["lease"]),
        bind(Help, "help", &[Char('?')]).commands(&["help", "h"]),
        bind(Quit, "quit", &[Char('q'), Key::INTERRUPT]).commands(&["quit", "q", "q!", "exit"]).hint("quit"),
    ]
};

const fn bind(action: KeyAction, help: &'static str, keys: &'static [Key]) -> KeyBinding {
    KeyBinding { action, help, keys, commands: &[], hint: None }
}

impl KeyBinding {
    const fn commands(self, commands: &'static [&'static str]) -> Self {
        Self { commands, ..self }
    }

    const fn hint(self, hint: &'static str) -> Self {
        Self { hint: Some(hint), ..self }
    }
}

impl Key {
    /// Ctrl-c, which quits even from a prompt.
    pub const INTERRUPT: Self = Self::Ctrl('c');

    pub fn of(event: KeyEvent) -> Option<Self> {
        match (event.code, event.modifiers - KeyModifiers::SHIFT) {
            (KeyCode::Char(c), KeyModifiers::NONE) => Some(Self::Char(c)),
            (KeyCode::Char(c), KeyModifiers::CONTROL) => Some(Self::Ctrl(c)),
            (code, KeyModifiers::NONE) => Some(Self::Named(code)),
            _ => None,
        }
    }

    pub fn action(self) -> Option<KeyAction> {
        BINDINGS.iter().find_map(|binding| {
            let position = binding.keys.iter().position(|key| *key == self)?;
            Some(if let KeyAction::Tab(_) = binding.action { KeyAction::Tab(position) } else { binding.action })
        })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Char(' ') => f.write_str("space"),
            Self::Char(c) => write!(f, "{c}"),
            Self::Ctrl(c) => write!(f, "ctrl-{c}"),
            Self::Named(code) => f.write_str(&match code {
                KeyCode::Up => "↑".into(),
                KeyCode::Down => "↓".into(),
                KeyCode::Left => "←".into(),
                KeyCode::Right => "→".into(),
                KeyCode::PageUp => "pgup".into(),
                KeyCode::PageDown => "pgdn".into(),
                KeyCode::BackTab => "shift-tab".into(),
                KeyCode::Enter => "enter".into(),
                other => other.to_string().to_lowercase(),
            }),
        }
    }
}

impl Motion {
    /// Returns the position after this motion, at most `last`.
    pub fn apply(self, position: usize, page: usize, last: usize) -> usize {
        let target = match self {
            Self::Up => position.saturating_sub(1),
            Self::Down => position + 1,
            Self::PageUp => position.saturating_sub(page),
            Self::PageDown => position + page,
            Self::Top => 0,
            Self::Bottom => last,
        };
        target.min(last)
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn nothing_is_bound_twice() {
        assert!(BINDINGS.iter().flat_map(|binding| binding.keys).all_unique());
        assert!(BINDINGS.iter().flat_map(|binding| binding.commands).all_unique());
    }

    #[test]
    fn keys_that_destroy_in_k9s_do_nothing() {
        assert!([Key::Ctrl('d'), Key::Ctrl('k')].iter().all(|key| key.action().is_none()));
    }

    #[test]
    fn the_docs_list_every_key_and_command() {
        let docs = include_str!("../../docs/use/console.md");
        let keys = BINDINGS.iter().flat_map(|binding| binding.keys).map(|key| format!("`{key}`"));
        let commands = BINDINGS.iter().flat_map(|binding| binding.commands).map(|name| format!("`:{name}`"));
        assert_eq!(keys.chain(commands).filter(|name| !docs.contains(name)).collect_vec(), [""; 0]);
    }
}
