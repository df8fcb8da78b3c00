//! The tokio loop that connects a [`Session`] to its data source, to AWS and to the Lease.

mod aws;
mod contexts;
mod dns;
mod executor;
mod leader;
mod live;
mod log_buffer;
mod signal;
mod source;
mod watchdog;

use std::path::PathBuf;
use std::time::Duration;

use futures::future::OptionFuture;
use jiff::Timestamp;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep};

pub use self::aws::{AwsOptions, SharedAwsReader};
pub use self::contexts::ContextSwitcher;
pub use self::dns::resolve;
use self::executor::EffectExecutor;
use self::live::SourceChange;
pub use self::log_buffer::{LogBuffer, LogLine};
pub use self::signal::stop_signal;
pub use self::source::DataSource;
use self::watchdog::BusyTracker;
use crate::actions::MoveScope;
use crate::aws::{PollMode, Poller};
use crate::diagnose::{AdmissionFinding, IngressWrite};
use crate::files::snapshot;
use crate::session::{Feed, Session, SessionEvent, SessionOptions, SourceInfo, UserRequest, WriteMode};

/// The bounds of the pause after each step, in which observations are batched. Within them the pause lasts as long as
/// the step did, which leaves time for the screen under any load.
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

const RECONCILES: &str = "Not switched: this console reconciles the cluster. Open another one";

#[derive(Default)]
pub struct RuntimeOptions {
    pub session: SessionOptions,
    pub aws: AwsOptions,
    /// Whether AWS is read for the diagnosis. The engine makes its own reads.
    pub polls_aws: bool,
    pub lease_duration: Duration,
}

/// Returns the options for reading one namespace, or all.
type OptionsFactory = Box<dyn Fn(Option<String>) -> RuntimeOptions + Send>;

pub struct Runtime {
    pub session: Session,
    pub activity: BusyTracker,
    source: DataSource,
    poller: Option<Poller>,
    executor: EffectExecutor,
    configure: OptionsFactory,
    feed: watch::Sender<Feed>,
    /// Whether the session has had events since its last full step.
    is_step_due: bool,
    /// Whether a slow step marks the data as stale. A one-shot command just waits for the step.
    is_monitored: bool,
}

impl Runtime {
    pub fn new(source: DataSource, configure: impl Fn(Option<String>) -> RuntimeOptions + Send + 'static) -> Self {
        let (session, poller, executor) = open(&source, configure(source.info().namespace));
        let (feed, configure) = (watch::Sender::new(session.feed().clone()), Box::new(configure));
        let (activity, is_step_due, is_monitored) = Default::default();
        Self { session, activity, source, poller, executor, configure, feed, is_step_due, is_monitored }
    }

    /// The kubeconfig context, if the source is one.
    pub fn context(&self) -> Option<String> {
        self.source.info().context
    }

    pub fn subscribe(&self) -> watch::Receiver<Feed> {
        self.feed.subscribe()
    }

    /// Starts marking the feed as stale while a step is stuck. The runtime must not run on a tokio worker thread.
    pub fn monitor(&mut self) {
        self.is_monitored = true;
        tokio::spawn(self.activity.monitor().mark_stale(self.feed.clone()));
    }

    /// The findings against a write to an Ingress, or why they cannot be known.
    pub fn review(&self, write: &IngressWrite) -> Result<Vec<AdmissionFinding>, String> {
        self.feed.borrow().check_current()?;
        let _work = self.activity.begin();
        self.session.review(write, Timestamp::now())
    }

    /// Runs the loop until every sender of `requests` is dropped.
    pub async fn run(mut self, mut requests: mpsc::UnboundedReceiver<UserRequest>) {
        loop {
            self.turn().await;
            tokio::select! {
                () = self.changed() => {}
                request = requests.recv() => match request {
                    Some(request) => self.request(request),
                    None => return self.stop().await,
                }
            }
        }
    }

    /// Runs one step and the pause after it. The engine keeps running during the pause.
    pub async fn turn(&mut self) {
        let started = Instant::now();
        self.step(Timestamp::now());
        let mut pause = std::pin::pin!(sleep(started.elapsed().clamp(SHORTEST_PAUSE, LONGEST_PAUSE)));
        loop {
            tokio::select! {
                biased;
                () = &mut pause => return,
                () = self.executor.changed() => {}
                () = wait_until(self.session.engine_deadline()) => {}
            }
            let (_work, now) = (self.activity.begin(), Timestamp::now());
            self.deliver_events(now);
            self.session.step_engine(now);
            self.start_effects(now);
            self.is_step_due = true;
        }
    }

    /// Waits until a step is due. Cancel safe.
    pub async fn changed(&mut self) {
        if self.is_step_due {
            return;
        }
        tokio::select! {
            switch = self.source.changed() => match switch {
                None => {}
                Some(Ok(SourceChange::Writable)) => self.session.allow_writes(),
                Some(Ok(SourceChange::Namespace)) => {
                    let (mode, options) = (self.session.feed().source.mode, (self.configure)(self.source.info().namespace));
                    (self.session, self.poller, self.executor) = open(&self.source, options);
                    if mode == WriteMode::Act {
                        self.session.allow_writes();
                    }
                }
                Some(Err(why)) => self.session.handle(SessionEvent::Answered(Err(why)), Timestamp::now()),
            },
            Some(()) = OptionFuture::from(self.poller.as_mut().map(Poller::changed)) => {}
            () = self.executor.changed() => {}
            () = self.activity.overran() => {}
            () = wait_until(self.session.deadline()) => {}
        }
    }

    pub fn request(&mut self, request: UserRequest) {
        match (&request, &mut self.poller) {
            (UserRequest::Refresh, Some(poller)) => poller.refresh(),
            (UserRequest::Select { group, load_balancer, .. }, Some(poller)) => {
                poller.set_focus(group.clone(), load_balancer.clone())
            }
            _ => {}
        }
        let (info, now) = (&self.session.feed().source, Timestamp::now());
        let answer = match &request {
            UserRequest::SwitchNamespace(_) if info.is_reconciling => Some(Err(RECONCILES.into())),
            UserRequest::AllowWrites if !info.awaits_consent() => Some(Err(info.barrier.to_string())),
            UserRequest::Save(path) => Some(self.save(path.clone(), now).map_err(|why| format!("Not saved: {why}"))),
            _ => self.source.request(&request).err().map(Err),
        };
        self.session.handle(answer.map_or(SessionEvent::Request(request), SessionEvent::Answered), now);
    }

    fn save(&self, path: Option<PathBuf>, now: Timestamp) -> Result<String, String> {
        let file = self.session.save(now)?;
        let cluster = file.cluster.rsplit('/').next().unwrap_or_default().replace(|c: char| !c.is_alphanumeric(), "-");
        let path = path.unwrap_or_else(|| format!("albscope-{cluster}-{}.json", now.strftime("%Y%m%dT%H%M%SZ")).into());
        let name = path.display();
        // The error's own text names the temporary file.
        snapshot::save(&path, &file).map_err(|error| match error.kind() {
            std::io::ErrorKind::AlreadyExists => format!("{name} exists. :snapshot takes another path"),
            std::io::ErrorKind::NotFound => format!("the folder of {name} does not exist"),
            other => format!("{name}: {other}. :snapshot takes another path"),
        })?;
        Ok(format!("Saved {name}. albscope -f opens it"))
    }

    /// Waits for the pending writes of operator actions, and stops advancing moves.
    pub async fn finish_actions(&mut self) {
        self.session.continue_moves(MoveScope::Only(None));
        self.executor.finish_actions().await;
    }

    /// Waits for pending writes, and releases the Lease.
    pub async fn stop(mut self) {
        self.executor.finish_actions().await;
        self.executor.stop().await;
        self.executor.take_events().into_iter().for_each(|event| self.session.handle(event, Timestamp::now()));
    }

    /// Steps the session, and publishes its feed if that has changed.
    pub fn step(&mut self, now: Timestamp) {
        let work = self.activity.begin();
        self.deliver_events(now);
        self.session.step(now);
        self.start_effects(now);
        self.is_step_due = false;

        let interest = self.session.interest();
        self.source.watch(&interest);
        if let Some(poller) = &mut self.poller {
            poller.await_groups(interest.groups, interest.is_exclusive);
            poller.review(&self.session.feed().snapshot);
            self.session.handle(SessionEvent::PollStatus(poller.status()), now);
        }
        let mut feed = self.session.feed().clone();
        if self.is_monitored {
            work.age(&mut feed.source.state);
        }
        if !feed.is_same(&self.feed.borrow()) {
            self.feed.send_replace(feed);
        }
    }

    fn deliver_events(&mut self, now: Timestamp) {
        let polled = self.poller.iter_mut().flat_map(Poller::take).map(SessionEvent::Aws);
        for event in self.source.take(now).into_iter().chain(polled).chain(self.executor.take_events()) {
            self.session.handle(event, now);
        }
    }

    fn start_effects(&mut self, now: Timestamp) {
        self.session.take_effects().into_iter().for_each(|effect| self.executor.start(effect, &mut self.source, now));
    }
}

fn open(source: &DataSource, options: RuntimeOptions) -> (Session, Option<Poller>, EffectExecutor) {
    let mode = PollMode::Follow { calls_per_second: options.aws.calls_per_second };
    let reader = SharedAwsReader::new(options.aws);
    let poller = options.polls_aws.then(|| match source {
        DataSource::Demo(demo) => reader.options.demo_poller(demo, mode),
        DataSource::Cluster(_) | DataSource::Files { .. } => reader.clone().poller(mode),
    });
    let info = SourceInfo { aws: poller.as_ref().map(Poller::status), ..source.info() };
    (Session::new(options.session, info), poller, EffectExecutor::new(reader, options.lease_duration))
}

/// Sleeps until `moment`, or forever if it is `None`.
async fn wait_until(moment: Option<Timestamp>) {
    match moment {
        Some(moment) => sleep(Timestamp::now().duration_until(moment).try_into().unwrap_or_default()).await,
        None => std::future::pending().await,
    }
}
