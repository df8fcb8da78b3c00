//! The console's contexts: one on screen, and the watched ones in the background, each with a runtime of its own.

use std::collections::{BTreeMap, BTreeSet};

use futures::FutureExt;
use futures::future::{BoxFuture, select_all};
use jiff::Timestamp;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::{JoinError, JoinSet, spawn_blocking};
use tracing::Instrument;

use super::Runtime;
use crate::cluster::ClusterError;
use crate::session::{ContextStatus, Feed, RequestOutcome, UserRequest};

type Opening = BoxFuture<'static, Result<Runtime, ClusterError>>;

/// Passes the console's requests to the context on screen, and that context's feed to the console.
pub struct ContextSwitcher {
    /// Opens a context in observe mode.
    open: Box<dyn Fn(&str) -> Opening>,
    watched: BTreeSet<String>,
    /// The context on screen, which is always among the running ones.
    current: String,
    /// The context to switch to. The current one stays until this has proved readable.
    wanted: Option<String>,
    running: BTreeMap<String, RunningContext>,
    opening: JoinSet<(String, Result<Runtime, ClusterError>)>,
    /// Why each watched context that is not running could not be opened.
    failures: BTreeMap<String, String>,
    /// A task for each runtime, which ends when it does.
    runtimes: JoinSet<Result<(), JoinError>>,
    refusal: Option<RequestOutcome>,
    feed: watch::Sender<Feed>,
}

/// The channels of a runtime, which stops when they are dropped.
struct RunningContext {
    requests: mpsc::UnboundedSender<UserRequest>,
    feed: watch::Receiver<Feed>,
    _stop: oneshot::Sender<()>,
}

impl ContextSwitcher {
    pub fn new(first: Runtime, watched: BTreeSet<String>, open: impl Fn(&str) -> Opening + 'static) -> Self {
        let (current, feed) = (first.context().unwrap_or_default(), watch::Sender::new(first.session.feed().clone()));
        let (wanted, running, opening, failures, runtimes, refusal) = Default::default();
        let open = Box::new(open);
        let mut this = Self { open, watched, current, wanted, running, opening, failures, runtimes, refusal, feed };
        this.start(this.current.clone(), first);
        for context in this.watched.iter().filter(|context| **context != this.current).cloned() {
            this.opening.spawn((this.open)(&context).map(|runtime| (context, runtime)));
        }
        this
    }

    pub fn subscribe(&self) -> watch::Receiver<Feed> {
        self.feed.subscribe()
    }

    /// Runs until every sender of `requests` is dropped and the runtimes have ended. Fails if one panics.
    pub async fn run(mut self, mut requests: mpsc::UnboundedReceiver<UserRequest>) -> Result<(), JoinError> {
        loop {
            self.publish();
            tokio::select! {
                biased;
                Some(ended) = self.runtimes.join_next() => ended??,
                request = requests.recv() => match request {
                    Some(UserRequest::SwitchContext(context)) => self.switch(context),
                    Some(request) => _ = self.running[&self.current].requests.send(request),
                    None => break,
                },
                Some(opened) = self.opening.join_next() => self.accept(opened?),
                Ok(()) = any_change(&mut self.running) => {}
            }
        }
        self.running.clear();
        self.runtimes.join_all().await.into_iter().collect()
    }

    fn start(&mut self, context: String, mut runtime: Runtime) {
        let ((requests, inbox), (_stop, stopped)) = (mpsc::unbounded_channel(), oneshot::channel());
        let (feed, watchdog) = (runtime.subscribe(), runtime.activity.monitor());
        runtime.monitor();
        // The contexts share one log, so its lines name theirs.
        let span = if self.watched.is_empty() { tracing::Span::none() } else { tracing::error_span!("", context) };
        // On a worker thread, a long evaluation would hold up signals and timers.
        let thread = spawn_blocking(|| Handle::current().block_on(runtime.run(inbox).instrument(span)));
        self.runtimes.spawn(async {
            tokio::select! {
                ended = thread => ended,
                () = stopped.then(|_| watchdog.stuck()) => Ok(()),
            }
        });
        self.failures.remove(&context);
        self.running.insert(context, RunningContext { requests, feed, _stop });
    }

    fn switch(&mut self, context: String) {
        self.wanted = None;
        if self.running[&self.current].feed.borrow().source.is_reconciling {
            self.refuse(super::RECONCILES.into());
        } else if self.running.contains_key(&context) {
            self.show(context);
        } else {
            let opening = (self.open)(&context);
            let checked = async {
                let runtime = opening.await?;
                runtime.source.check().await?;
                Ok(runtime)
            };
            self.wanted = Some(context.clone());
            self.opening.spawn(checked.map(|runtime| (context, runtime)));
        }
    }

    fn accept(&mut self, (context, opened): (String, Result<Runtime, ClusterError>)) {
        let is_wanted = self.wanted.take_if(|wanted| *wanted == context).is_some();
        match opened {
            Ok(_) if self.running.contains_key(&context) => {}
            Ok(runtime) if is_wanted || self.watched.contains(&context) => self.start(context.clone(), runtime),
            Ok(_) => {}
            Err(error) if is_wanted => {
                tracing::error!("not switched: {error}");
                return self.refuse(format!("Not switched: {}", error.brief()));
            }
            Err(error) => {
                tracing::warn!("context {context} is not watched: {error}");
                self.failures.insert(context.clone(), error.brief());
            }
        }
        if is_wanted {
            self.switch(context);
        }
    }

    fn show(&mut self, context: String) {
        tracing::info!("switched to context {context}");
        self.current = context;
        self.running.retain(|context, _| *context == self.current || self.watched.contains(context));
    }

    fn refuse(&mut self, why: String) {
        self.refusal = Some(RequestOutcome { at: Timestamp::now(), result: Err(why) });
    }

    fn publish(&mut self) {
        let mut feed = self.running[&self.current].feed.borrow().clone();
        let status = |context: &String| match (self.running.get(context), self.failures.get(context)) {
            (Some(running), _) => ContextStatus::of(&running.feed.borrow()),
            (None, Some(why)) => ContextStatus::Failed(why.clone()),
            (None, None) => ContextStatus::Loading,
        };
        let contexts = self.watched.iter().chain([&self.current]);
        feed.source.statuses = contexts.map(|context| (context.clone(), status(context))).collect();
        feed.source.outcome = feed.source.outcome.into_iter().chain(self.refusal.clone()).max_by_key(|it| it.at);
        if !feed.is_same(&self.feed.borrow()) {
            self.feed.send_replace(feed);
        }
    }
}

async fn any_change(running: &mut BTreeMap<String, RunningContext>) -> Result<(), watch::error::RecvError> {
    select_all(running.values_mut().map(|context| context.feed.changed().boxed())).await.0
}
