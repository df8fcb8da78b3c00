//! Logging: to the console's log view and a file, or to standard error when headless.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use anyhow::Context as _;
use etcetera::BaseStrategy;
use jiff::Timestamp;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::FormatFields;
use tracing_subscriber::fmt::format::{DefaultFields, Writer};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use super::args::LogFormat;
use super::stderr::StderrQueue;
use crate::runtime::{LogBuffer, LogLine};
use crate::text::{count, printable};

const LEVEL_VARIABLE: &str = "ALBSCOPE_LOG";
/// The size at which the log file is rotated. One old file is kept.
const LARGEST_FILE: u64 = 5 << 20;

/// Starts logging to `chosen`, or else to the default file. Failing to open the default file is not an error.
pub fn init(chosen: Option<&Path>) -> anyhow::Result<LogBuffer> {
    let level = level()?;
    let (file, problem) = match chosen {
        Some(path) => {
            let file = LogFile::open(path.into(), LARGEST_FILE);
            (Some(file.with_context(|| format!("cannot write {}; pass another --log-file", path.display()))?), None)
        }
        None => usual_file().map_or_else(|error| (None, Some(error)), |file| (Some(file), None)),
    };
    let buffer = LogBuffer::default();
    let recorder = LogSink::Console(buffer.clone(), file.map(Mutex::new));
    tracing::subscriber::set_global_default(subscriber(level, recorder))?;
    if let Some(problem) = problem {
        tracing::info!("there is no log file ({problem}); pass --log-file to keep one");
    }
    Ok(buffer)
}

/// Starts logging to standard error.
pub fn init_headless(format: LogFormat, queue: StderrQueue) -> anyhow::Result<()> {
    let recorder = LogSink::Stderr { format, queue, dropped: AtomicUsize::new(0) };
    Ok(tracing::subscriber::set_global_default(subscriber(level()?, recorder))?)
}

fn level() -> anyhow::Result<LevelFilter> {
    match std::env::var(LEVEL_VARIABLE).ok().filter(|level| !level.is_empty()) {
        Some(level) => level.parse().with_context(|| format!("{LEVEL_VARIABLE} is not a log level")),
        None => Ok(LevelFilter::INFO),
    }
}

fn usual_file() -> io::Result<LogFile> {
    let base = etcetera::choose_base_strategy().map_err(io::Error::other)?;
    let folder = base.state_dir().unwrap_or_else(|| base.cache_dir()).join("albscope");
    fs::create_dir_all(&folder)?;
    LogFile::open(folder.join("albscope.log"), LARGEST_FILE)
}

/// Builds a subscriber that silences dependencies, since some log headers and bodies at their most verbose.
fn subscriber(level: LevelFilter, recorder: LogSink) -> impl Subscriber {
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    tracing_subscriber::registry().with(recorder).with(ours)
}

enum LogSink {
    Console(LogBuffer, Option<Mutex<LogFile>>),
    Stderr { format: LogFormat, queue: StderrQueue, dropped: AtomicUsize },
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for LogSink {
    /// Keeps a span's fields, as the prefix of the lines within it.
    fn on_new_span(&self, fields: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut text = String::new();
        if let (Ok(()), Some(span)) =
            (DefaultFields::new().format_fields(Writer::new(&mut text), fields), context.span(id))
        {
            span.extensions_mut().insert(text + " ");
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let prefix = context.event_span(event).and_then(|span| span.extensions().get::<String>().cloned());
        let mut text = prefix.unwrap_or_default();
        if DefaultFields::new().format_fields(Writer::new(&mut text), event).is_err() {
            return;
        }
        let text = printable(&text.replace('\n', ". ")).into_owned();
        let line = LogLine { at: Timestamp::now(), level: *event.metadata().level(), text };
        match self {
            Self::Stderr { format, queue, dropped } => {
                let missed = dropped.swap(0, Ordering::Relaxed);
                let notice = (missed > 0).then(|| {
                    let text = format!("dropped {} while standard error was not read", count(missed, "log line"));
                    LogLine { at: line.at, level: Level::WARN, text }
                });
                let render = if *format == LogFormat::Json { as_json } else { as_text };
                if !queue.push(notice.iter().chain([&line]).map(render).collect()) {
                    dropped.fetch_add(missed + 1, Ordering::Relaxed);
                }
            }
            // Write errors are ignored: a full disk must not stop the work, and there is nowhere to report it.
            Self::Console(buffer, file) => {
                file.iter().for_each(|file| _ = file.lock().unwrap_or_else(PoisonError::into_inner).append(&line));
                buffer.push(line);
            }
        }
    }
}

fn as_text(LogLine { at, level, text }: &LogLine) -> String {
    format!("{at:.3} {level:5} {text}\n")
}

fn as_json(LogLine { at, level, text }: &LogLine) -> String {
    let line = serde_json::json!({"time": format!("{at:.3}"), "level": level.as_str().to_lowercase(), "message": text});
    format!("{line}\n")
}

struct LogFile {
    path: PathBuf,
    file: File,
    largest: u64,
}

impl LogFile {
    fn open(path: PathBuf, largest: u64) -> io::Result<Self> {
        let mut options = File::options();
        options.create(true).append(true);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        Ok(Self { file: options.open(&path)?, path, largest })
    }

    fn append(&mut self, line: &LogLine) -> io::Result<()> {
        if self.file.metadata()?.len() >= self.largest {
            // Another console may share the file, and have rotated it already.
            if fs::metadata(&self.path).is_ok_and(|current| current.len() >= self.largest) {
                fs::rename(&self.path, self.path.with_added_extension("1"))?;
            }
            *self = Self::open(self.path.clone(), self.largest)?;
        }
        self.file.write_all(as_text(line).as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log_into(folder: &Path, largest: u64, write: impl FnOnce()) -> String {
        let path = folder.join("log");
        let file = LogFile::open(path.clone(), largest).unwrap();
        let recorder = LogSink::Console(LogBuffer::default(), Some(file.into()));
        tracing::subscriber::with_default(subscriber(LevelFilter::TRACE, recorder), write);
        fs::read_to_string(path).unwrap()
    }

    #[test]
    fn dependencies_are_silent_and_text_stays_text() {
        let log = log_into(tempfile::tempdir().unwrap().path(), LARGEST_FILE, || {
            tracing::error!(target: "kube_client::client", "Bearer hunter2");
            tracing::trace!("group {}", "\x1b[2Jshop\nforged");
        });
        assert!(log.contains("shop") && !log.contains("hunter2") && !log.contains('\x1b'), "{log}");
        assert_eq!(log.lines().count(), 1);
    }

    #[test]
    fn lines_that_nobody_reads_are_dropped_and_counted() {
        use std::io::BufRead;
        const LINES: usize = 20_000;
        let (reader, writer) = io::pipe().unwrap();
        let recorder =
            LogSink::Stderr { format: LogFormat::Text, queue: StderrQueue::to(writer).unwrap(), dropped: 0.into() };
        let mut log = io::BufReader::new(reader).lines().map(Result::unwrap);
        let mut lines = tracing::subscriber::with_default(subscriber(LevelFilter::INFO, recorder), || {
            (1..LINES).for_each(|_| tracing::info!("one of many"));
            let first: Vec<_> = log.by_ref().take(4000).collect();
            tracing::info!("the last");
            first
        });
        lines.extend(log);
        assert!(lines.last().unwrap().ends_with("the last"));
        let dropped = |line: &String| line.split_once("dropped ")?.1.split(' ').next()?.parse::<usize>().ok();
        assert!(lines.len() < LINES);
        assert_eq!(lines.iter().map(|line| dropped(line).unwrap_or(1)).sum::<usize>(), LINES);
    }

    #[test]
    fn the_files_stay_bounded_and_keep_the_newest_lines() {
        let folder = tempfile::tempdir().unwrap();
        let log = log_into(folder.path(), 1000, || (0..500).for_each(|n| tracing::info!("line {n}")));
        assert!(log.ends_with("line 499\n"));
        let sizes: Vec<_> =
            fs::read_dir(&folder).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).collect();
        assert!(sizes.len() == 2 && sizes.iter().all(|&size| size < 1100), "{sizes:?}");
    }
}
