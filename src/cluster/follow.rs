//! Keeps one stream current: list, then watch, and start over when that fails.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::client::Client;
use super::error::RequestError;
use super::query::{Query, Stream};
use super::wire::{self, Delta, Item};
use crate::model::{Coverage, Gap};

/// The server is asked to end each watch after about this long. One that outlives that by
/// [`WATCH_GRACE`] has died silently.
const WATCH_LENGTH: Duration = Duration::from_secs(60);
const WATCH_GRACE: Duration = Duration::from_secs(5);
/// The least time between two watches, for a server that ends them at once.
const WATCH_REST: Duration = Duration::from_secs(1);
/// Watches expire routinely, so that makes the data stale only if the new list takes longer than this.
const RELIST_GRACE: Duration = Duration::from_secs(2);
/// The least time between two lists, where watching is not possible.
const POLL_INTERVAL: Duration = Duration::from_secs(5);
const LONGEST_AFTER_FAILURE: Duration = Duration::from_secs(10);
const LONGEST_AFTER_DENIAL: Duration = Duration::from_secs(30);
/// A server that has just started denies everything until it has loaded its roles and CRDs,
/// so data is given up only after this many denials in a row. Until then it is stale.
const DENIALS_TO_BELIEVE: u32 = 4;
const ATTEMPTS_WHEN_READING_ONCE: u32 = 3;
const CONCURRENT_LISTS: usize = 16;
/// Each watch takes a connection. Objects wanted by name beyond this many are polled.
const NAMED_WATCHES: usize = 100;

#[derive(Debug)]
pub(super) enum Update {
    Listed(Coverage, Vec<Item>),
    Delta(Delta),
    Denied(Gap),
    Failed(RequestError),
}

/// What the followers of one cluster have in common.
pub(super) struct Shared {
    pub client: Client,
    pub updates: mpsc::Sender<(Stream, Update)>,
    /// Tells every follower to drop what it is doing and list again.
    pub restart: Notify,
    lists: Semaphore,
    named_watches: Arc<Semaphore>,
}

impl Shared {
    pub fn new(client: Client, updates: mpsc::Sender<(Stream, Update)>) -> Self {
        Self {
            client,
            updates,
            restart: Notify::new(),
            lists: Semaphore::new(CONCURRENT_LISTS),
            named_watches: Arc::new(Semaphore::new(NAMED_WATCHES)),
        }
    }
}

pub(super) struct Follower {
    shared: Arc<Shared>,
    stream: Stream,
    queries: Vec<Query>,
    /// Which of them gave the last list.
    rank: Option<usize>,
    has_data: bool,
    has_expired: bool,
    failures: u32,
    denials: u32,
}

/// Where a watch takes over from a list.
struct Cursor {
    query: Query,
    version: String,
}

impl Follower {
    pub fn new(shared: Arc<Shared>, stream: Stream, queries: Vec<Query>) -> Self {
        Self { shared, stream, queries, rank: None, has_data: false, has_expired: false, failures: 0, denials: 0 }
    }

    /// Sends exactly one update.
    pub async fn read_once(self) {
        let mut attempts = 1;
        while let Err(error) = self.list().await {
            if !matches!(error, RequestError::Status(_) | RequestError::Expired)
                || attempts == ATTEMPTS_WHEN_READING_ONCE
            {
                return self.send(error.denial().map_or(Update::Failed(error), Update::Denied)).await;
            }
            sleep(backoff(attempts, LONGEST_AFTER_FAILURE)).await;
            attempts += 1;
        }
    }

    pub async fn follow(mut self) {
        let shared = Arc::clone(&self.shared);
        loop {
            tokio::select! {
                () = self.round() => {}
                () = shared.restart.notified() => {}
            }
        }
    }

    /// From one list until the next is due.
    async fn round(&mut self) {
        let Err(error) = self.list_and_watch().await else { return self.failures = 0 };
        let delay = if let Some(gap) = error.denial() {
            self.denials += 1;
            self.has_data &= self.denials < DENIALS_TO_BELIEVE;
            self.send(if self.has_data { Update::Failed(error) } else { Update::Denied(gap) }).await;
            backoff(self.denials, LONGEST_AFTER_DENIAL)
        } else {
            self.failures += 1;
            self.send(Update::Failed(error)).await;
            backoff(self.failures, LONGEST_AFTER_FAILURE)
        };
        sleep(delay).await;
    }

    async fn list_and_watch(&mut self) -> Result<(), RequestError> {
        let started = Instant::now();
        let (rank, cursor) =
            if std::mem::take(&mut self.has_expired) { self.relist().await } else { self.list().await }?;
        (self.has_data, self.denials) = (true, 0);
        // A right that has only just gone is asked for again soon, and not after a whole watch.
        let is_demoted = self.rank.replace(rank).is_some_and(|before| before < rank);
        let cursor = cursor.filter(|_| !is_demoted);
        // The dearer the list, queueing included, the rarer the poll.
        let next_poll = Instant::now() + POLL_INTERVAL + started.elapsed() * 10;

        if let (Some(cursor), Ok(_permit)) = (cursor, self.permit_to_watch()) {
            match self.watch(cursor).await {
                Err(RequestError::Expired) => {
                    tracing::info!("the watch of {} has expired; listing again", self.stream);
                    self.has_expired = true;
                    sleep_until(started + WATCH_REST).await;
                }
                Err(RequestError::Forbidden | RequestError::Status(http::StatusCode::METHOD_NOT_ALLOWED)) => {
                    sleep_until(next_poll).await;
                }
                outcome => outcome?,
            }
        } else {
            sleep_until(next_poll).await;
        }
        Ok(())
    }

    fn permit_to_watch(&self) -> Result<Option<OwnedSemaphorePermit>, tokio::sync::TryAcquireError> {
        match self.stream {
            Stream::Named(_) => Arc::clone(&self.shared.named_watches).try_acquire_owned().map(Some),
            Stream::Kind(_) | Stream::Endpoints(_) => Ok(None),
        }
    }

    async fn relist(&self) -> Result<(usize, Option<Cursor>), RequestError> {
        let overdue = async {
            sleep(RELIST_GRACE).await;
            self.send(Update::Failed(RequestError::Expired)).await;
            std::future::pending().await
        };
        // The list's answer must not be followed by the word that it is overdue.
        tokio::select! {
            biased;
            outcome = self.list() => outcome,
            never = overdue => never,
        }
    }

    /// Sends the answer to the best query that is allowed, and gives that query's rank.
    async fn list(&self) -> Result<(usize, Option<Cursor>), RequestError> {
        let _turn = self.shared.lists.acquire().await;
        // To settle for less is to give up data too.
        let worst = self.rank.filter(|_| self.denials + 1 < DENIALS_TO_BELIEVE).unwrap_or(usize::MAX);
        for (rank, query) in (0..=worst).zip(&self.queries) {
            let (items, version) = match read(&self.shared.client, query).await {
                Err(RequestError::Forbidden) => continue,
                outcome => outcome?,
            };
            self.send(Update::Listed(query.coverage(), items)).await;
            return Ok((rank, version.map(|version| Cursor { query: query.clone(), version })));
        }
        if !self.queries.is_empty() {
            return Err(RequestError::Forbidden);
        }
        self.send(Update::Listed(Coverage::Complete, Vec::new())).await;
        Ok((0, None))
    }

    /// Goes on until it fails, unless this is a second-best query: then it ends, to try for a better one.
    async fn watch(&mut self, mut cursor: Cursor) -> Result<(), RequestError> {
        loop {
            let opened = Instant::now();
            let length = WATCH_LENGTH.mul_f64(1.0 - fastrand::f64() / 4.0);
            let body = self.shared.client.stream(&cursor.query.watch(&cursor.version, length)).await?;
            match timeout_at(opened + length + WATCH_GRACE, self.relay(body, &mut cursor)).await {
                Ok(outcome) => outcome?,
                Err(_) => tracing::debug!("the watch of {} went silent", self.stream),
            }
            self.failures = 0;
            sleep_until(opened + WATCH_REST).await;
            if self.queries.first() != Some(&cursor.query) {
                return Ok(());
            }
        }
    }

    /// A broken connection is just the end of a watch: proxies cut them routinely, and the next
    /// one finds out whether the server is still there.
    async fn relay(&self, mut body: kube::client::Body, cursor: &mut Cursor) -> Result<(), RequestError> {
        let mut line = Vec::new();
        while let Some(Ok(frame)) = body.frame().await {
            let Some(data) = frame.data_ref() else { continue };
            for piece in data.split_inclusive(|&byte| byte == b'\n') {
                line.extend_from_slice(piece);
                if !line.ends_with(b"\n") || line.trim_ascii().is_empty() {
                    continue;
                }
                let event = wire::watch_event(cursor.query.kind, &std::mem::take(&mut line))?;
                if let Some(delta) = event.delta {
                    self.send(Update::Delta(delta)).await;
                }
                if !event.version.is_empty() {
                    cursor.version = event.version;
                }
            }
        }
        Ok(())
    }

    async fn send(&self, update: Update) {
        // The receiver aborts this task when it goes.
        let _ = self.shared.updates.send((self.stream.clone(), update)).await;
    }
}

/// Everything that `query` selects, and the version to watch from if it can be watched.
async fn read(client: &Client, query: &Query) -> Result<(Vec<Item>, Option<String>), RequestError> {
    if let Some(path) = query.single() {
        return match client.get(&path).await {
            Ok(bytes) => Ok((vec![wire::item(query.kind, &String::from_utf8_lossy(&bytes))], None)),
            Err(RequestError::NotFound) => Ok((Vec::new(), None)),
            Err(error) => Err(error),
        };
    }
    let (mut items, mut token) = (Vec::new(), String::new());
    loop {
        let page = wire::page(query.kind, &client.get(&query.page(&token)).await?)?;
        items.extend(page.items);
        if page.next.is_empty() {
            return Ok((items, Some(page.version)));
        }
        if page.next == token {
            return Err(RequestError::Malformed);
        }
        token = page.next;
    }
}

/// Half a second after the first failure, doubling up to `longest`, less a little jitter.
fn backoff(failures: u32, longest: Duration) -> Duration {
    let delay = Duration::from_millis(250).saturating_mul(2u32.saturating_pow(failures));
    delay.min(longest).mul_f64(1.0 - fastrand::f64() / 10.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_starts_short_and_stays_capped() {
        let longest = Duration::from_secs(10);
        assert!(backoff(1, longest) <= Duration::from_millis(500));
        for failures in [6, 32, 1000, u32::MAX] {
            assert!((longest.mul_f64(0.9)..=longest).contains(&backoff(failures, longest)));
        }
    }
}
