//! Console tests, which press keys and read the screen. The data comes from the real analyzer.

mod act;
mod aws;
mod behaviour;
mod incident;
mod manifests;
mod operate;
mod route;
mod screens;

use std::sync::Arc;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;

use super::Theme;
use super::app::{ConsoleApp, UiEffect};
use crate::diagnose::Analyzer;
use crate::model::Observation;
use crate::runtime::LogBuffer;
use crate::session::{EngineMode, Feed, Session, SessionOptions, SourceInfo, SourceState, WriteMode};
use crate::sim::tests::START;

fn feed(observations: Vec<Observation>) -> Feed {
    let contexts = vec!["demo".into(), "production".into(), "staging".into()];
    let options = SessionOptions { mode: EngineMode::Follow, ..SessionOptions::default() };
    let mut session = Session::new(options, SourceInfo { contexts, ..SourceInfo::new("demo", SourceState::Live) });
    observations
        .into_iter()
        .for_each(|observation| session.handle(crate::session::SessionEvent::Cluster(observation), START));
    session.step(START);
    session.feed().clone()
}

fn demo() -> Feed {
    feed(crate::sim::demo::observations(START))
}

fn manifests(text: &str) -> Feed {
    let manifests = crate::files::parse("test", text);
    assert_eq!(manifests.problems().iter().join("\n"), "");
    feed(manifests.observations(false))
}

pub struct TestConsole {
    app: ConsoleApp,
    size: (u16, u16),
    now: Timestamp,
    log: LogBuffer,
    effects: Vec<UiEffect>,
}

impl TestConsole {
    /// Opens a console of 80x24 cells.
    fn new(feed: Feed) -> Self {
        Self::with(feed, false, None)
    }

    fn with(feed: Feed, ascii: bool, focus: Option<&str>) -> Self {
        let (log, theme) = (LogBuffer::default(), Theme::find("dark", None).unwrap());
        let app = ConsoleApp::new(feed, log.clone(), theme, ascii, focus.map(|key| key.parse().unwrap()));
        Self { app, size: (80, 24), now: START, log, effects: Vec::new() }
    }

    fn resize(&mut self, width: u16, height: u16) -> &mut Self {
        self.size = (width, height);
        self
    }

    fn wait(&mut self, seconds: i64) -> &mut Self {
        self.now += SignedDuration::from_secs(seconds);
        self
    }

    /// Presses keys, written as a terminal sends them: `\r` is Enter, `\x1b` Esc and `\x1a` Ctrl-z.
    fn press(&mut self, keys: &str) -> &mut Self {
        for c in keys.chars() {
            let key = match c {
                '\r' => KeyCode::Enter.into(),
                '\t' => KeyCode::Tab.into(),
                '\x1b' => KeyCode::Esc.into(),
                '\x01'..='\x1a' => KeyEvent::new(KeyCode::Char(char::from(c as u8 | 0x60)), KeyModifiers::CONTROL),
                'A'..='Z' => KeyEvent::new(KeyCode::Char(c), KeyModifiers::SHIFT),
                _ => KeyCode::Char(c).into(),
            };
            self.send(&Event::Key(key));
        }
        self
    }

    fn send(&mut self, event: &Event) -> &mut Self {
        self.frame();
        self.effects.extend(self.app.handle(event));
        self
    }

    fn frame(&mut self) -> Buffer {
        self.app.advance(self.now);
        let mut terminal = Terminal::new(TestBackend::new(self.size.0, self.size.1)).unwrap();
        terminal.draw(|frame| self.app.draw(frame)).unwrap().buffer.clone()
    }

    fn screen(&mut self) -> String {
        let frame = self.frame();
        let line = |y| (0..frame.area.width).map(|x| frame[(x, y)].symbol()).collect::<String>().trim_end().to_owned();
        (0..frame.area.height).map(line).join("\n")
    }

    fn selected(&mut self) -> String {
        self.screen().lines().find(|line| line.starts_with("│▌")).unwrap_or_default().to_owned()
    }

    #[track_caller]
    fn sees(&mut self, text: &str) -> &mut Self {
        let screen = self.screen();
        assert!(screen.contains(text), "{text:?} is not on the screen:\n{screen}");
        self
    }

    #[track_caller]
    fn misses(&mut self, text: &str) -> &mut Self {
        let screen = self.screen();
        assert!(!screen.contains(text), "{text:?} is on the screen:\n{screen}");
        self
    }

    #[track_caller]
    fn is_on(&mut self, text: &str) -> &mut Self {
        assert!(self.selected().contains(text), "{text:?} is not selected:\n{}", self.screen());
        self
    }
}
