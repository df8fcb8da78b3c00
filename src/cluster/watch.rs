//! Runs the reflectors of one cluster, and tracks the health of the connection.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::error::RequestError;
use super::foreign_leases::ForeignLeases;
use super::freshness::Freshness;
use super::merge::WatchStreamMerger;
use super::query::WatchStream;
use super::reflector::{Reflector, ReflectorContext, ReflectorReport, StreamUpdate, WatchTiming};
use super::{Cluster, ClusterError, ScopedTask};
use crate::model::{Coverage, CoverageGap, Kind, LabelQuery, ObjectKey, ObjectRef, Observation};

/// The interval between pings of the API server, which are needed because a dead watch looks like a quiet one.
const HEARTBEAT: Duration = Duration::from_secs(5);
/// The interval between pings while the server is down or other requests fail.
const MIN_HEARTBEAT: Duration = Duration::from_secs(1);
/// The capacity of the reflectors' channel. When it is full, the reflectors stop reading.
const BACKLOG: usize = 4096;

/// Lists and watches a cluster in the background, until dropped.
pub struct ClusterWatch {
    cluster: Cluster,
    mode: WatchMode,
    shared: Arc<ReflectorContext>,
    reports: mpsc::Receiver<(WatchStream, ReflectorReport)>,
    reflectors: BTreeMap<WatchStream, ScopedTask>,
    /// The streams that are yet to start, in batches. The last batch is the next.
    deferred: Vec<Vec<WatchStream>>,
    /// The single objects and the queries that the diagnosis asks for.
    wanted: BTreeSet<WatchStream>,
    webhook_streams: BTreeSet<WatchStream>,
    foreign_leases: Option<ForeignLeases>,
    freshness: Freshness,
    merger: WatchStreamMerger,
    outage: watch::Receiver<Option<RequestError>>,
    _heartbeat: ScopedTask,
}

#[derive(Clone, Copy)]
pub(super) enum WatchMode {
    Once,
    Follow,
}

impl ClusterWatch {
    /// Lists everything and keeps it current. See [`Self::changed`] and [`Self::want`].
    pub fn follow(cluster: Cluster) -> Self {
        Self::start(cluster, WatchMode::Follow, WatchTiming::DEFAULT)
    }

    /// Lists once all but the [late kinds](Kind::is_listed_late). See [`Self::settle`] and [`Self::list_backends`].
    pub fn once(cluster: Cluster) -> Self {
        Self::start(cluster, WatchMode::Once, WatchTiming::DEFAULT)
    }

    pub(super) fn start(cluster: Cluster, mode: WatchMode, timing: WatchTiming) -> Self {
        let (sender, reports) = mpsc::channel(BACKLOG);
        let shared = Arc::new(ReflectorContext::new(cluster.client.clone(), timing, sender));
        let (report, outage) = watch::channel(None);
        let mut this = Self {
            _heartbeat: ScopedTask::spawn(heartbeat(Arc::clone(&shared), report)),
            foreign_leases: cluster.lease_namespace.clone().map(ForeignLeases::outside),
            cluster,
            mode,
            shared,
            reports,
            reflectors: BTreeMap::new(),
            deferred: Vec::new(),
            wanted: BTreeSet::new(),
            webhook_streams: BTreeSet::new(),
            freshness: Freshness::new(timing.grace),
            merger: WatchStreamMerger::default(),
            outage,
        };
        for kind in [Kind::Secret].into_iter().chain(Kind::TARGETS) {
            this.merger.push(Observation::Listed { kind, coverage: Coverage::OnRequest, objects: Vec::new() });
        }
        let first = Kind::diagnosed().filter(|kind| *kind != Kind::Secret && !kind.is_listed_late());
        let first = first.filter(|kind| *kind == Kind::Gateway || !kind.is_for_gateways());
        WatchStream::controllers().into_iter().chain(first.map(WatchStream::Kind)).for_each(|stream| this.add(stream));
        // The bindings follow their Events, so that a failing binding never shows as a working one.
        let bindings = WatchStream::Kind(Kind::TargetGroupBinding);
        let backends = Kind::BACKENDS.map(WatchStream::Kind).into_iter().filter(|stream| *stream != bindings);
        this.deferred = vec![
            vec![bindings.clone(), WatchStream::AutoModeBindings],
            backends.chain([WatchStream::EventsOf(Kind::TargetGroupBinding)]).collect(),
            vec![WatchStream::Kind(Kind::Service)],
        ];
        this
    }

    /// Starts the lists of the Services and of what stands behind them, in one namespace or wherever Ingresses are read.
    pub fn list_backends(&mut self, only: Option<&str>) {
        self.cluster.scope.of_backends = only.map(Into::into);
        std::mem::take(&mut self.deferred).into_iter().flatten().for_each(|stream| self.add(stream));
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The namespace that Ingresses are read from, whether chosen or the RBAC fallback. `None` for all namespaces.
    pub fn namespace(&self) -> Option<&str> {
        match self.merger.coverage(Kind::Ingress) {
            Coverage::Namespace(namespace) => Some(namespace),
            _ => self.cluster.scope.chosen.as_deref(),
        }
    }

    /// Whether every kind has been listed, or found to be unreadable.
    pub fn has_lists(&self) -> bool {
        let is_unread = |kind: Kind| kind.is_for_gateways() && !self.reflectors.contains_key(&WatchStream::Kind(kind));
        Kind::diagnosed()
            .all(|kind| kind == Kind::Secret || is_unread(kind) || *self.merger.coverage(kind) != Coverage::Loading)
    }

    /// Whether some kind is polled, because no watch of it has proved to work.
    pub fn is_polling(&self) -> bool {
        self.freshness.is_polling()
    }

    /// Sets the single objects and the queries to watch. Returns whether they changed.
    pub fn want(
        &mut self,
        secrets: &BTreeSet<ObjectKey>,
        services: &BTreeSet<ObjectKey>,
        queries: &BTreeSet<LabelQuery>,
    ) -> bool {
        let named = |kind, key: &ObjectKey| WatchStream::Named(ObjectRef::new(kind, key.clone()));
        let secrets = secrets.iter().map(|key| named(Kind::Secret, key));
        let wanted = secrets
            .chain(services.iter().map(|key| named(Kind::Service, key)))
            .chain(queries.iter().cloned().map(WatchStream::Query))
            .collect();
        let before = std::mem::take(&mut self.wanted);
        self.replace_streams(&before, &wanted);
        self.wanted = wanted;
        self.wanted != before
    }

    /// Starts or stops watching Nodes and Pods.
    pub fn want_targets(&mut self, wanted: bool) {
        for kind in Kind::TARGETS {
            match (wanted, self.reflectors.contains_key(&WatchStream::Kind(kind))) {
                (true, false) => self.add(WatchStream::Kind(kind)),
                (false, true) => self.remove(&WatchStream::Kind(kind)),
                _ => {}
            }
        }
    }

    /// Lists everything again, without waiting out any backoff.
    pub fn refresh(&self) {
        self.shared.restart.notify_waiters();
    }

    /// Waits until there may be observations to [take](Self::take), or [`Self::error`] may have changed. Cancel safe.
    pub async fn changed(&mut self) {
        tokio::select! {
            Some((stream, report)) = self.reports.recv() => self.receive(&stream, report),
            Some(()) = OptionFuture::from(self.freshness.deadline().map(sleep_until)) => self.catch_up(),
            Ok(()) = self.outage.changed() => if let Some(error) = self.outage.borrow().as_ref() {
                self.merger.fail_all(error);
            },
        }
    }

    /// Takes the pending observations.
    ///
    /// Each batch of deferred lists starts here, once the one before is in. At once they would compete for the server's
    /// time, and delay the first screen.
    pub fn take(&mut self) -> Vec<Observation> {
        self.catch_up();
        if !self.deferred.is_empty() && self.is_settled() {
            self.deferred.pop().into_iter().flatten().for_each(|stream| self.add(stream));
        }
        let controllers = WatchStream::controllers();
        // Without these, such as the controllers' flags, the first diagnosis could show faults that are none or miss some.
        let is_needed = |stream: &&WatchStream| {
            matches!(stream, WatchStream::Beta(_) | WatchStream::EventsOf(Kind::Gateway))
                || controllers.contains(stream)
        };
        let is_awaited = self.reflectors.keys().filter(is_needed).any(|stream| !self.merger.has_result(stream));
        if is_awaited { Vec::new() } else { self.merger.take() }
    }

    fn is_settled(&self) -> bool {
        self.reflectors.keys().all(|stream| self.merger.has_result(stream))
    }

    /// Waits for a result from every stream, and returns the observations. Fails on any [`Self::error`].
    pub async fn settle(&mut self) -> Result<Vec<Observation>, ClusterError> {
        loop {
            self.catch_up();
            if let Some(error) = self.error() {
                return Err(error);
            }
            if self.is_settled() {
                return Ok(self.merger.take());
            }
            self.changed().await;
        }
    }

    /// The error that makes the data stale, or that leaves no Ingresses to show.
    pub fn error(&self) -> Option<ClusterError> {
        if let Some(error) = self.outage.borrow().clone() {
            return Some(self.cluster.unusable(error));
        }
        if let Some((stream, error)) = self.merger.failures().next() {
            return Some(match error {
                RequestError::Forbidden
                | RequestError::NotFound
                | RequestError::Expired
                | RequestError::WatchCut
                | RequestError::WatchSilent => ClusterError::Lost { what: stream.to_string(), error: error.clone() },
                _ => self.cluster.unusable(error.clone()),
            });
        }
        match self.merger.coverage(Kind::Ingress) {
            Coverage::Unchecked(CoverageGap::Forbidden) => Some(self.cluster.no_ingresses(RequestError::Forbidden)),
            Coverage::Unchecked(_) => Some(self.cluster.no_ingresses(RequestError::NotFound)),
            _ => None,
        }
    }

    /// Processes only the reports that are already queued, so that a flood cannot block the caller.
    fn catch_up(&mut self) {
        for _ in 0..self.reports.len() {
            if let Ok((stream, report)) = self.reports.try_recv() {
                self.receive(&stream, report);
            }
        }
        let is_down = self.outage.borrow().is_some();
        for (stream, update) in self.freshness.take_overdue(Instant::now(), is_down) {
            self.apply(&stream, update);
        }
    }

    fn receive(&mut self, stream: &WatchStream, report: ReflectorReport) {
        let is_down = self.outage.borrow().is_some();
        if self.reflectors.contains_key(stream)
            && let Some(update) = self.freshness.apply(stream, report, Instant::now(), is_down)
        {
            self.apply(stream, update);
        }
    }

    fn apply(&mut self, stream: &WatchStream, update: StreamUpdate) {
        let update = match &mut self.foreign_leases {
            Some(foreign_leases) if stream.kind() == Kind::Lease => foreign_leases.filter(update),
            _ => Some(update),
        };
        let Some(update) = update.filter(|_| self.reflectors.contains_key(stream)) else { return };
        let may_move_webhooks =
            stream.kind() == Kind::ValidatingWebhookConfiguration || !matches!(update, StreamUpdate::Delta(_));
        self.merger.apply(stream, update);
        if stream.kind().is_for_gateways() {
            self.follow_gateways(stream);
        }
        if may_move_webhooks {
            let wanted = self.merger.webhook_streams();
            let before = std::mem::take(&mut self.webhook_streams);
            self.replace_streams(&before, &wanted);
            self.webhook_streams = wanted;
        }
        if *stream == WatchStream::Kind(Kind::Deployment)
            && *self.merger.coverage(Kind::Deployment) != Coverage::Loading
            && self.cluster.scope.of_backends.is_none()
        {
            WatchStream::controllers().iter().for_each(|stream| self.remove(stream));
        }
    }

    /// Starts the streams that the result of `stream` calls for, so that a cluster without Gateway API is asked for one.
    fn follow_gateways(&mut self, stream: &WatchStream) {
        let coverage = self.merger.coverage(stream.kind()).clone();
        let is_read = matches!(coverage, Coverage::Complete | Coverage::Namespace(_));
        if stream.kind() == Kind::Gateway
            && is_read
            && !self.reflectors.contains_key(&WatchStream::EventsOf(Kind::Gateway))
        {
            for stream in WatchStream::for_gateways() {
                if let WatchStream::Kind(kind) = stream {
                    self.merger.push(Observation::Listed { kind, coverage: Coverage::Loading, objects: Vec::new() });
                }
                self.add(stream);
            }
        }
        match stream.older() {
            Some(older) if is_read && self.reflectors.contains_key(&older) => self.remove(&older),
            Some(older)
                if coverage.gap() == Some(CoverageGap::NotInstalled) && !self.reflectors.contains_key(&older) =>
            {
                self.add(older);
            }
            _ => {}
        }
    }

    fn replace_streams(&mut self, before: &BTreeSet<WatchStream>, wanted: &BTreeSet<WatchStream>) {
        before.difference(wanted).for_each(|stream| self.remove(stream));
        wanted.difference(before).for_each(|stream| self.add(stream.clone()));
    }

    fn add(&mut self, stream: WatchStream) {
        let reflector = Reflector::new(Arc::clone(&self.shared), stream.clone(), self.cluster.scope.queries(&stream));
        let task = match self.mode {
            WatchMode::Once => ScopedTask::spawn(reflector.read_once()),
            WatchMode::Follow => ScopedTask::spawn(reflector.follow()),
        };
        self.reflectors.insert(stream, task);
    }

    fn remove(&mut self, stream: &WatchStream) {
        self.reflectors.remove(stream);
        self.freshness.forget(stream);
        self.merger.forget(stream);
    }
}

async fn heartbeat(shared: Arc<ReflectorContext>, outage: watch::Sender<Option<RequestError>>) {
    loop {
        let answer = shared.client.ping().await;
        let pause = answer.as_ref().map_or(MIN_HEARTBEAT, |wait| MIN_HEARTBEAT.max(*wait));
        let error = answer.err();
        if *outage.borrow() != error {
            if error.is_none() {
                // Watches opened before the outage may have died unnoticed.
                shared.restart.notify_waiters();
            }
            outage.send_replace(error);
        }
        sleep(pause).await;
        if outage.borrow().is_none() {
            _ = timeout(HEARTBEAT.saturating_sub(pause), shared.ping.notified()).await;
        }
    }
}
