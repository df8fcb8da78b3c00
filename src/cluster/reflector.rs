//! The list-and-watch loop that keeps one stream of objects current.
//!
//! This is not kube's runtime (`kube::runtime::watcher`), which needs the rights to list and watch exactly what it is
//! given, and a working watch. This loop falls back by RBAC rights (to one namespace, or to a get by name), polls where
//! watches do not work, and records coverage, so that an unreadable object is never taken for a missing one.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::future::OptionFuture;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::coop::consume_budget;
use tokio::time::{Instant, sleep, sleep_until};

use super::client::ApiClient;
use super::error::RequestError;
use super::query::{ListQuery, WatchStream};
use super::watcher::{WatchCursor, WatchHistory, Watcher};
use super::wire::{self, Delta, ListItem};
use crate::model::{Coverage, CoverageGap};

const MAX_POLL_INTERVAL: Duration = Duration::from_secs(60);
pub(super) const MAX_FAILURE_BACKOFF: Duration = Duration::from_secs(10);
const MAX_DENIAL_BACKOFF: Duration = Duration::from_secs(30);
/// Denials in a row before a stream's data is dropped; until then the data is stale. An API server that has just
/// started denies everything until it has loaded its roles and CRDs.
const DENIAL_THRESHOLD: u32 = 4;
const READ_ONCE_ATTEMPTS: u32 = 3;
const CONCURRENT_LISTS: usize = 16;
/// The limit on watches of single objects, each of which takes a connection. Further objects are polled.
const NAMED_WATCHES: usize = 100;

#[derive(Clone, Copy, Debug)]
pub(super) struct WatchTiming {
    /// The approximate `timeoutSeconds` of a normal watch, and of a trial watch.
    pub watch: Duration,
    pub trial: Duration,
    /// How long a watch may take to open, and how late it may end.
    pub opening: Duration,
    pub ending: Duration,
    /// The minimum time between two successful lists.
    pub poll: Duration,
    /// How long a stream may be behind before its data counts as stale.
    pub grace: Duration,
}

impl WatchTiming {
    pub const DEFAULT: Self = Self {
        watch: Duration::from_secs(60),
        trial: Duration::from_secs(2),
        opening: Duration::from_secs(5),
        ending: Duration::from_secs(3),
        poll: Duration::from_secs(5),
        grace: Duration::from_secs(10),
    };
}

#[derive(Debug)]
pub(super) enum StreamUpdate {
    Listed(Coverage, Vec<ListItem>),
    Delta(Delta),
    Denied(CoverageGap),
    Failed(RequestError),
    /// The watch has resumed after a failure, and missed no event.
    Resumed,
}

#[derive(Debug)]
pub(super) enum ReflectorReport {
    Update(StreamUpdate),
    /// The stream is behind, until it is listed or watched again.
    Interrupted(RequestError),
    /// A watch has proved to work.
    Watched,
    /// Watches do not work, so the stream is polled with lists.
    Polled,
}

/// The client, limits and signals that all reflectors of one cluster share.
pub(super) struct ReflectorContext {
    pub client: ApiClient,
    pub timing: WatchTiming,
    /// Makes every reflector abandon its watch or backoff and list again.
    pub restart: Notify,
    /// Triggers the next heartbeat early, to find out whether the whole server is down.
    pub ping: Notify,
    reports: mpsc::Sender<(WatchStream, ReflectorReport)>,
    last_event: Mutex<Instant>,
    lists: Semaphore,
    named_watches: Arc<Semaphore>,
}

impl ReflectorContext {
    pub fn new(client: ApiClient, timing: WatchTiming, reports: mpsc::Sender<(WatchStream, ReflectorReport)>) -> Self {
        Self {
            client,
            timing,
            restart: Notify::new(),
            ping: Notify::new(),
            reports,
            last_event: Mutex::new(Instant::now()),
            lists: Semaphore::new(CONCURRENT_LISTS),
            named_watches: Arc::new(Semaphore::new(NAMED_WATCHES)),
        }
    }

    pub async fn report(&self, stream: &WatchStream, report: ReflectorReport) {
        // Dropping the receiver aborts the reflectors, so a failed send does not matter.
        let _ = self.reports.send((stream.clone(), report)).await;
    }

    /// The time of the last event on any watch.
    pub fn last_event(&self) -> Instant {
        *self.last_event.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note_event(&self) {
        *self.last_event.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
    }
}

pub(super) struct Reflector {
    shared: Arc<ReflectorContext>,
    stream: WatchStream,
    queries: Vec<ListQuery>,
    /// The index in `queries` of the last successful list.
    rank: Option<usize>,
    has_data: bool,
    /// The error that made the next list necessary.
    cause: Option<RequestError>,
    failures: u32,
    denials: u32,
    watches: WatchHistory,
}

impl Reflector {
    pub fn new(shared: Arc<ReflectorContext>, stream: WatchStream, queries: Vec<ListQuery>) -> Self {
        let (rank, has_data, cause, failures, denials, watches) = Default::default();
        Self { shared, stream, queries, rank, has_data, cause, failures, denials, watches }
    }

    /// Lists without watching, and sends exactly one update.
    pub async fn read_once(self) {
        let mut attempts = 1;
        while let Err(error) = self.list().await {
            if !matches!(error, RequestError::Status(_) | RequestError::Expired) || attempts == READ_ONCE_ATTEMPTS {
                return self.send(error.denial().map_or(StreamUpdate::Failed(error), StreamUpdate::Denied)).await;
            }
            sleep(backoff(attempts, MAX_FAILURE_BACKOFF)).await;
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

    /// Lists and watches once. Returns when the next list is due.
    async fn round(&mut self) {
        let Err(error) = self.list_and_watch().await else { return };
        self.cause = Some(error.clone());
        let delay = if let Some(gap) = error.denial() {
            self.denials += 1;
            self.has_data &= self.denials < DENIAL_THRESHOLD;
            self.send(if self.has_data { StreamUpdate::Failed(error) } else { StreamUpdate::Denied(gap) }).await;
            backoff(self.denials, MAX_DENIAL_BACKOFF)
        } else {
            self.failures += 1;
            let delay = backoff(self.failures, MAX_FAILURE_BACKOFF).max(error.wait().unwrap_or_default());
            if error.is_global() {
                self.shared.ping.notify_one();
            }
            match self.has_data {
                true => self.shared.report(&self.stream, ReflectorReport::Interrupted(error)).await,
                false => self.send(StreamUpdate::Failed(error)).await,
            }
            delay
        };
        sleep(delay).await;
    }

    /// Returns an error only if the list fails. A failed watch just leads to the next list.
    async fn list_and_watch(&mut self) -> Result<(), RequestError> {
        let (timing, started) = (self.shared.timing, Instant::now());
        let cause = self.cause.take().unwrap_or(RequestError::Timeout(timing.grace));
        self.shared.report(&self.stream, ReflectorReport::Interrupted(cause)).await;
        let (rank, cursor) = self.list().await?;
        (self.has_data, self.denials, self.failures) = (true, 0, 0);
        // After a fallback to a narrower query, skip the watch so that the wider query is retried soon.
        let is_demoted = self.rank.replace(rank).is_some_and(|before| before < rank);
        let cursor = cursor.filter(|_| !is_demoted);
        // A slow list (queueing included) lengthens the poll interval, to spare a busy server.
        let next_poll = Instant::now() + (timing.poll + started.elapsed() * 10).min(MAX_POLL_INTERVAL);

        if let (Some(cursor), Ok(_permit)) = (cursor, self.permit_to_watch()) {
            let watcher = Watcher { shared: &self.shared, stream: &self.stream, history: &mut self.watches, cursor };
            self.cause = watcher.run(next_poll, rank > 0).await;
        } else {
            sleep_until(next_poll).await;
        }
        Ok(())
    }

    fn permit_to_watch(&self) -> Result<Option<OwnedSemaphorePermit>, tokio::sync::TryAcquireError> {
        match self.stream {
            WatchStream::Named(_) => Arc::clone(&self.shared.named_watches).try_acquire_owned().map(Some),
            _ => Ok(None),
        }
    }

    /// Lists with the widest query that RBAC allows, sends the result, and returns the query's index.
    async fn list(&self) -> Result<(usize, Option<WatchCursor>), RequestError> {
        let _turn = self.shared.lists.acquire().await;
        // Falling back to a narrower query drops data, so it happens only after several denials in a row.
        let worst = self.rank.filter(|_| self.denials + 1 < DENIAL_THRESHOLD).unwrap_or(usize::MAX);
        for (rank, query) in (0..=worst).zip(&self.queries) {
            let (items, version) = match read(&self.shared.client, query).await {
                Err(RequestError::Forbidden) => continue,
                outcome => outcome?,
            };
            self.send(StreamUpdate::Listed(query.coverage(), items)).await;
            return Ok((rank, version.map(|version| WatchCursor { query: query.clone(), version })));
        }
        if let Some(query) = self.queries.first() {
            // RBAC answers before the server looks for the resource, and most clusters have no Gateway API.
            let is_absent = query.kind.is_for_gateways() && is_unserved(&self.shared.client, query).await;
            return Err(if is_absent { RequestError::NotFound } else { RequestError::Forbidden });
        }
        self.send(StreamUpdate::Listed(Coverage::Complete, Vec::new())).await;
        Ok((0, None))
    }

    async fn send(&self, update: StreamUpdate) {
        self.shared.report(&self.stream, ReflectorReport::Update(update)).await;
    }
}

/// Whether discovery shows that the server does not have the resource that `query` reads.
async fn is_unserved(client: &ApiClient, query: &ListQuery) -> bool {
    match client.get(&query.discovery()).await {
        Ok(bytes) => serde_json::from_slice::<serde_json::Value>(&bytes).is_ok_and(|list| {
            let resources = list["resources"].as_array();
            resources.is_some_and(|all| all.iter().all(|resource| resource["name"] != query.kind.api().plural))
        }),
        Err(error) => error == RequestError::NotFound,
    }
}

/// The objects that `query` selects, and the resource version to watch from (`None` for a get).
async fn read(client: &ApiClient, query: &ListQuery) -> Result<(Vec<ListItem>, Option<String>), RequestError> {
    if let Some(path) = query.single() {
        return match client.get(&path).await {
            Ok(bytes) => Ok((vec![wire::item(query.kind, &String::from_utf8_lossy(&bytes))], None)),
            Err(RequestError::NotFound) => Ok((Vec::new(), None)),
            Err(error) => Err(error),
        };
    }
    let (mut items, mut token, mut bytes) = (Vec::new(), String::new(), Vec::new());
    let mut body = client.open_page(&query.page(&token)).await?;
    loop {
        bytes = client.read_page(body, bytes).await?;
        let page = wire::page(&bytes)?;
        if !page.next.is_empty() && page.next == token {
            return Err(RequestError::Malformed);
        }
        token = page.next;
        // The server encodes the next page while this one is parsed.
        let next = (!token.is_empty()).then_some(async { client.open_page(&query.page(&token)).await });
        let parse = async {
            for json in page.items {
                items.push(wire::item(query.kind, json.get()));
                consume_budget().await;
            }
        };
        match tokio::join!(biased; OptionFuture::from(next), parse) {
            (Some(next), ()) => body = next?,
            (None, ()) => return Ok((items, Some(page.version))),
        }
    }
}

/// The retry delay: half a second after the first failure, doubling up to `longest`, less a little jitter.
pub(super) fn backoff(failures: u32, longest: Duration) -> Duration {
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
