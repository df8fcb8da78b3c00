//! The console's I/O: terminal setup and the event loop.

use std::io::{self, BufWriter, Stdout, Write};
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, ensure};
use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste, EventStream};
use crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode};
use crossterm::{cursor, execute};
use futures::future::OptionFuture;
use futures::{FutureExt, StreamExt};
use jiff::{SignedDuration, Timestamp};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use tokio::sync::{mpsc, watch};

use super::app::{ConsoleApp, UiEffect};
use super::clipboard::{self, Multiplexer};
use super::job::{JobControl, JobSignal};
use super::{Theme, editor};
use crate::model::ObjectKey;
use crate::runtime::{LogBuffer, stop_signal};
use crate::session::{Feed, UserRequest};

const NO_TERMINAL: &str = "cannot set up the terminal; `albscope audit` needs none";

/// The channels and settings that the console is started with.
pub struct ConsoleOptions {
    pub feed: watch::Receiver<Feed>,
    pub requests: mpsc::UnboundedSender<UserRequest>,
    pub log: LogBuffer,
    pub theme: Theme,
    /// Draw with ASCII glyphs only.
    pub ascii: bool,
    /// Open this Ingress's group once it is loaded.
    pub focus: Option<ObjectKey>,
    /// The drain period of moves started in this console, until the operator sets another.
    pub drain: SignedDuration,
}

/// Runs until the operator quits or a signal says to stop. However it ends, the terminal is restored.
pub async fn run(console: ConsoleOptions) -> anyhow::Result<()> {
    let ConsoleOptions { mut feed, requests, log, theme, ascii, focus, drain } = console;
    let mut app = ConsoleApp::new(feed.borrow_and_update().clone(), log, theme, ascii, focus);
    app.set_drain(drain);
    let mut stop = std::pin::pin!(stop_signal().context("cannot listen for signals")?);
    let mut job = JobControl::listen().context("cannot listen for signals")?;
    let mut screen = Screen::new().context(NO_TERMINAL)?;
    // `None` while the shell has the terminal.
    let mut events = None;
    let mut feeding = true;
    loop {
        if events.is_none() && job.is_in_foreground() {
            screen.take().context(NO_TERMINAL)?;
            events = Some(EventStream::new());
        }
        ensure!(events.is_none() || TAKEN.load(Ordering::SeqCst), "the console stopped after the internal error above");
        app.advance(Timestamp::now());
        if let Some(request) = app.attend() {
            requests.send(request).unwrap_or_else(|_| app.lose_source());
        }
        if events.is_some() {
            screen.0.draw(|frame| app.draw(frame)).context("cannot draw on the terminal")?;
        }
        tokio::select! {
            () = &mut stop => return Ok(()),
            signal = job.next() => {
                // After an uncatchable SIGSTOP the shell has reset the terminal, so SIGCONT also sets it up again.
                events = None;
                restore();
                if signal == JobSignal::Suspend {
                    job.suspend().await;
                }
            }
            Some(event) = OptionFuture::from(events.as_mut().map(StreamExt::next)) => {
                let Some(event) = event.transpose().context("cannot read the keyboard")? else { return Ok(()) };
                match app.handle(&event) {
                    Some(UiEffect::Quit) => return Ok(()),
                    Some(UiEffect::Copy(text)) => screen.copy(&text).context("cannot write to the terminal")?,
                    Some(UiEffect::Ask(request)) => requests.send(request).unwrap_or_else(|_| app.lose_source()),
                    Some(UiEffect::Edit(text)) => {
                        events = None;
                        restore();
                        let Some(saved) = edit(&text, &mut job, stop.as_mut()).await else { return Ok(()) };
                        // The old listener may have heard a Ctrl-C that was meant for the editor.
                        stop.set(stop_signal().context("cannot listen for signals")?);
                        app.receive(feed.borrow_and_update().clone());
                        app.advance(Timestamp::now());
                        if let Some(UiEffect::Ask(request)) = app.edited(saved) {
                            requests.send(request).unwrap_or_else(|_| app.lose_source());
                        }
                    }
                    None => {}
                }
            }
            changed = feed.changed(), if feeding => match changed {
                Ok(()) => app.receive(feed.borrow_and_update().clone()),
                Err(_) => {
                    feeding = false;
                    app.lose_source();
                }
            },
            () = tokio::time::sleep(until_next_second()) => {}
        }
    }
}

/// Runs the editor, which has the terminal meanwhile. `None` if a signal says to stop.
async fn edit(text: &str, job: &mut JobControl, mut stop: Pin<&mut impl Future>) -> Option<anyhow::Result<String>> {
    let mut editing = std::pin::pin!(editor::edit(text).then(async |saved| {
        // The Ctrl-C that ended the editor may be heard a moment later, and must not then end the console.
        tokio::time::sleep(Duration::from_millis(if saved.is_err() { 500 } else { 0 })).await;
        saved
    }));
    loop {
        tokio::select! {
            biased;
            _ = tokio::signal::ctrl_c() => return Some(Err(anyhow::anyhow!("it was interrupted"))),
            saved = &mut editing => return Some(saved),
            _ = &mut stop => return None,
            // The shell gets the terminal back only once the console has stopped with its editor.
            signal = job.next() => if signal == JobSignal::Suspend {
                job.suspend().await;
            },
        }
    }
}

fn until_next_second() -> Duration {
    Duration::from_secs(1) - Duration::from_nanos(Timestamp::now().subsec_nanosecond().unsigned_abs().into())
}

/// Whether the terminal is in raw mode and on its alternate screen. A panic on any thread restores it.
static TAKEN: AtomicBool = AtomicBool::new(false);

/// The ratatui terminal. It is never dropped: after a hang-up its `Drop` would print to the closed terminal, and panic.
struct Screen(ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>);

impl Screen {
    fn new() -> io::Result<Self> {
        static PANIC_HOOK: Once = Once::new();
        PANIC_HOOK.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                restore();
                report(panic);
            }));
        });
        let output = BufWriter::with_capacity(64 * 1024, io::stdout());
        Ok(Self(ManuallyDrop::new(Terminal::new(CrosstermBackend::new(output))?)))
    }

    fn take(&mut self) -> io::Result<()> {
        enable_raw_mode()?;
        TAKEN.store(true, Ordering::SeqCst);
        // Bracketed paste keeps pasted text from being taken for keys.
        execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste)?;
        // Resizing forces a full redraw. `clear` would too, but waits for the terminal to report its cursor.
        let size = self.0.size()?;
        self.0.resize(size.into())
    }

    fn copy(&mut self, text: &str) -> io::Result<()> {
        let output = self.0.backend_mut();
        output.write_all(clipboard::sequence(text, Multiplexer::detect()).as_bytes())?;
        output.flush()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

fn restore() {
    if TAKEN.swap(false, Ordering::SeqCst) {
        // If these fail the terminal is gone, and there is nowhere left to say so.
        let _ = execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
        let _ = disable_raw_mode();
    }
}
