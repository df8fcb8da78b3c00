//! Every stream of one cluster, and the health of the connection to it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};

use super::error::RequestError;
use super::follow::{Follower, Shared, Update};
use super::lease::Strangers;
use super::merge::Merger;
use super::query::Stream;
use super::task::Task;
use super::{Cluster, ClusterError};
use crate::model::{Coverage, Gap, Kind, ObjectKey, ObjectRef, Observation};

/// A quiet watch and a dead one look alike, so the server is also asked a trivial question this often.
const HEARTBEAT: Duration = Duration::from_secs(5);
const HEARTBEAT_WHEN_DOWN: Duration = Duration::from_secs(1);
/// How many updates may wait. Beyond that, the followers stop reading.
const BACKLOG: usize = 4096;

/// Reads a cluster in the background until it is dropped.
pub struct Watch {
    cluster: Cluster,
    mode: Mode,
    shared: Arc<Shared>,
    updates: mpsc::Receiver<(Stream, Update)>,
    followers: BTreeMap<Stream, Task>,
    secrets: BTreeSet<ObjectKey>,
    webhook_streams: BTreeSet<Stream>,
    strangers: Option<Strangers>,
    merger: Merger,
    outage: watch::Receiver<Option<RequestError>>,
    _heartbeat: Task,
}

#[derive(Clone, Copy)]
enum Mode {
    Once,
    Follow,
}

impl Watch {
    /// Lists everything and keeps it current. See [`Self::changed`].
    pub fn follow(cluster: Cluster) -> Self {
        Self::start(cluster, Mode::Follow)
    }

    /// Lists everything once. See [`Self::settle`].
    pub fn once(cluster: Cluster) -> Self {
        Self::start(cluster, Mode::Once)
    }

    fn start(cluster: Cluster, mode: Mode) -> Self {
        let (sender, updates) = mpsc::channel(BACKLOG);
        let shared = Arc::new(Shared::new(cluster.client.clone(), sender));
        let (report, outage) = watch::channel(None);
        let mut this = Self {
            _heartbeat: Task::spawn(heartbeat(Arc::clone(&shared), report)),
            strangers: cluster.lease_namespace.clone().map(Strangers::outside),
            cluster,
            mode,
            shared,
            updates,
            followers: BTreeMap::new(),
            secrets: BTreeSet::new(),
            webhook_streams: BTreeSet::new(),
            merger: Merger::default(),
            outage,
        };
        for kind in Kind::diagnosed() {
            match kind {
                Kind::Secret => {
                    this.merger.push(Observation::Listed { kind, coverage: Coverage::OnRequest, objects: Vec::new() });
                }
                _ => this.add(Stream::Kind(kind)),
            }
        }
        this
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The one namespace whose Ingresses are read, whether it was chosen or is all that is allowed.
    pub fn namespace(&self) -> Option<&str> {
        match self.merger.coverage(Kind::Ingress) {
            Coverage::Namespace(namespace) => Some(namespace),
            _ => self.cluster.scope.chosen.as_deref(),
        }
    }

    /// Whether every kind has been listed, or found to be unreadable.
    pub fn has_lists(&self) -> bool {
        Kind::diagnosed().all(|kind| kind == Kind::Secret || *self.merger.coverage(kind) != Coverage::Loading)
    }

    /// Reads these Secrets from now on, and no others. Returns whether that changes anything.
    pub fn want_secrets(&mut self, wanted: BTreeSet<ObjectKey>) -> bool {
        let stream = |key: &ObjectKey| Stream::Named(ObjectRef::new(Kind::Secret, key.clone()));
        let before = std::mem::take(&mut self.secrets);
        before.difference(&wanted).for_each(|key| self.remove(&stream(key)));
        wanted.difference(&before).for_each(|key| self.add(stream(key)));
        self.secrets = wanted;
        self.secrets != before
    }

    /// Whether to read Nodes and Pods from now on.
    pub fn want_targets(&mut self, wanted: bool) {
        for kind in Kind::TARGETS {
            match (wanted, self.followers.contains_key(&Stream::Kind(kind))) {
                (true, false) => self.add(Stream::Kind(kind)),
                (false, true) => self.remove(&Stream::Kind(kind)),
                _ => {}
            }
        }
    }

    /// Lists everything again, without waiting out any backoff.
    pub fn refresh(&self) {
        self.shared.restart.notify_waiters();
    }

    /// Waits until there may be something to [take](Self::take), or the [trouble](Self::trouble)
    /// may have changed. Nothing is lost if it is cancelled.
    pub async fn changed(&mut self) {
        tokio::select! {
            Some((stream, update)) = self.updates.recv() => self.apply(&stream, update),
            Ok(()) = self.outage.changed() => if let Some(error) = self.outage.borrow().as_ref() {
                self.merger.doubt_all(error);
            },
        }
    }

    /// All the news so far.
    pub fn take(&mut self) -> Vec<Observation> {
        self.catch_up();
        self.merger.take()
    }

    /// Waits until everything asked for has been answered, and fails if that leaves nothing to go on.
    pub async fn settle(&mut self) -> Result<Vec<Observation>, ClusterError> {
        loop {
            self.catch_up();
            if let Some(error) = self.trouble() {
                return Err(error);
            }
            if self.followers.keys().all(|stream| self.merger.has_heard(stream)) {
                return Ok(self.merger.take());
            }
            self.changed().await;
        }
    }

    /// Why what has been observed is out of date, or why there are no Ingresses to show.
    pub fn trouble(&self) -> Option<ClusterError> {
        if let Some(error) = self.outage.borrow().clone() {
            return Some(self.cluster.unusable(error));
        }
        if let Some((stream, error)) = self.merger.failures().next() {
            return Some(match error {
                RequestError::Forbidden | RequestError::NotFound | RequestError::Expired => {
                    ClusterError::Lost { what: stream.to_string(), error: error.clone() }
                }
                _ => self.cluster.unusable(error.clone()),
            });
        }
        match self.merger.coverage(Kind::Ingress) {
            Coverage::Unchecked(Gap::Forbidden) => Some(self.cluster.no_ingresses(RequestError::Forbidden)),
            Coverage::Unchecked(_) => Some(self.cluster.no_ingresses(RequestError::NotFound)),
            _ => None,
        }
    }

    /// Takes only what is waiting now, so that a flood cannot hold the caller.
    fn catch_up(&mut self) {
        for _ in 0..self.updates.len() {
            if let Ok((stream, update)) = self.updates.try_recv() {
                self.apply(&stream, update);
            }
        }
    }

    fn apply(&mut self, stream: &Stream, update: Update) {
        let update = match &mut self.strangers {
            Some(strangers) if stream.kind() == Kind::Lease => strangers.sift(update),
            _ => Some(update),
        };
        let Some(update) = update.filter(|_| self.followers.contains_key(stream)) else { return };
        let may_move_webhooks =
            stream.kind() == Kind::ValidatingWebhookConfiguration || !matches!(update, Update::Delta(_));
        self.merger.apply(stream, update);
        if may_move_webhooks {
            let wanted = self.merger.webhook_streams();
            let before = std::mem::take(&mut self.webhook_streams);
            before.difference(&wanted).for_each(|stream| self.remove(stream));
            wanted.difference(&before).for_each(|stream| self.add(stream.clone()));
            self.webhook_streams = wanted;
        }
    }

    fn add(&mut self, stream: Stream) {
        let follower = Follower::new(Arc::clone(&self.shared), stream.clone(), self.cluster.scope.queries(&stream));
        let task = match self.mode {
            Mode::Once => Task::spawn(follower.read_once()),
            Mode::Follow => Task::spawn(follower.follow()),
        };
        self.followers.insert(stream, task);
    }

    fn remove(&mut self, stream: &Stream) {
        self.followers.remove(stream);
        self.merger.forget(stream);
    }
}

async fn heartbeat(shared: Arc<Shared>, outage: watch::Sender<Option<RequestError>>) {
    loop {
        let error = shared.client.ping().await.err();
        let pause = if error.is_some() { HEARTBEAT_WHEN_DOWN } else { HEARTBEAT };
        if *outage.borrow() != error {
            if error.is_none() {
                // The old watches may have died unnoticed.
                shared.restart.notify_waiters();
            }
            outage.send_replace(error);
        }
        tokio::time::sleep(pause).await;
    }
}
