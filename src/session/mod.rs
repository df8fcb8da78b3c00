//! One cluster's whole state, without I/O: events and the time in; effects, a deadline and the feed out.
//!
//! The runtime, or a test, drives a [`Session`] by repeating these steps:
//!
//! 1. Pass each [`SessionEvent`] to [`Session::handle`].
//! 2. Call [`Session::step`].
//! 3. Start every [`SessionEffect`] from [`Session::take_effects`], and show [`Session::feed`].
//! 4. Wait for another event, or for [`Session::deadline`].

mod actions;
mod changes;
mod effect;
mod engine;
mod feed;
mod options;
mod relay;
#[cfg(test)]
mod tests;
mod timeline;

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

use self::actions::SessionActions;
pub use self::effect::*;
use self::engine::SessionEngine;
pub use self::feed::*;
pub use self::options::{EngineFlags, EngineMode, SessionOptions};
pub use self::relay::EngineStatusRelay;
use self::timeline::TimelineRecorder;
use crate::actions::{ActionContext, MoveScope};
use crate::diagnose::hops::{RequestUrl, TraceScope};
use crate::diagnose::{AdmissionFinding, Analyzer, IngressWrite, Snapshot};
use crate::model::{CoverageGap, Kind, ObjectKey, SnapshotFile, World};
use crate::reconcile::partial_view;

pub struct Session {
    options: SessionOptions,
    analyzer: Analyzer,
    engine: SessionEngine,
    actions: SessionActions,
    recorder: TimelineRecorder,
    outbox: EffectQueue,
    feed: Feed,
    /// The request whose path the console shows.
    traced: Option<RequestUrl>,
    /// Whether the session serves only to wait for Ingresses, so that nothing is read for other groups.
    is_exclusive: bool,
    /// When the diagnosis or an action next changes without an event.
    due: Option<Timestamp>,
}

impl Session {
    pub fn new(options: SessionOptions, mut source: SourceInfo) -> Self {
        source.mode = if options.may_write { WriteMode::Act } else { WriteMode::Observe };
        (source.barrier, source.is_reconciling) = (options.barrier, options.mode == EngineMode::Reconcile);
        let snapshot = Arc::new(Snapshot::unread());
        let analyzer = Analyzer::default().with_version(options.controller_version);
        let (journal, timelines, actions, trace) = Default::default();
        let feed = Feed { snapshot, source, journal, timelines, actions, trace };
        let (engine, actions, recorder, outbox, traced, is_exclusive, due) = Default::default();
        let mut session =
            Self { options, analyzer, engine, actions, recorder, outbox, feed, traced, is_exclusive, due };
        if session.options.mode == EngineMode::Follow {
            session.continue_moves(MoveScope::Only(None));
        }
        session
    }

    /// Records one event. The work that it causes is done in the next step.
    pub fn handle(&mut self, event: SessionEvent, now: Timestamp) {
        let source = &mut self.feed.source;
        match event {
            SessionEvent::Cluster(observation) => {
                self.recorder.observe(&observation, &self.analyzer, now);
                self.analyzer.observe(observation);
            }
            SessionEvent::Restore(file) => {
                self.analyzer.restore(&file);
                let oldest = file.aws.iter().map(|(at, _)| *at).min();
                source.aws = oldest.map(|_| PollStatus { oldest, ..PollStatus::default() });
                file.timeline.iter().for_each(|(group, entry)| self.feed.timelines.push(group, Arc::clone(entry)));
            }
            SessionEvent::Aws(observation) => self.analyzer.observe_aws(observation),
            SessionEvent::SourceState(state) => source.state = state,
            SessionEvent::Watching { namespace, is_polling } => {
                (source.namespace, source.is_polling) = (namespace, is_polling)
            }
            SessionEvent::PollStatus(status) => source.aws = Some(status),
            SessionEvent::Leadership(leadership) => self.engine.set_leadership(leadership),
            SessionEvent::Completed(id, CallResult::Connect(account)) => self.engine.connected(id, account, now),
            SessionEvent::Completed(id, CallResult::Engine(outcome)) => self.engine.complete(id, outcome, now),
            SessionEvent::Completed(_, CallResult::Action(outcome)) => self.actions.outcomes.push(outcome),
            SessionEvent::Request(UserRequest::Ask(request)) => self.actions.requests.push(request),
            SessionEvent::Request(UserRequest::Select { group, request, .. }) => {
                (self.actions.selected, self.traced) = (group, request)
            }
            SessionEvent::Request(UserRequest::TakeLease) => {
                if let Err(why) = self.options.allow_reconciling(self.analyzer.world()) {
                    source.outcome = Some(RequestOutcome { at: now, result: Err(why) });
                }
                source.is_reconciling = self.options.mode == EngineMode::Reconcile;
            }
            SessionEvent::Request(
                UserRequest::Refresh
                | UserRequest::Save(_)
                | UserRequest::AllowWrites
                | UserRequest::SwitchContext(_)
                | UserRequest::SwitchNamespace(_),
            ) => {}
            SessionEvent::Answered(result) => source.outcome = Some(RequestOutcome { at: now, result }),
        }
        self.feed.journal.extend(self.engine.take_journal());
    }

    /// Steps only the engine. This is much cheaper than a full step, which must follow.
    pub fn step_engine(&mut self, now: Timestamp) {
        let (at, source) = (self.data_time(now), &mut self.feed.source);
        let Self { options, analyzer, outbox, .. } = self;
        self.engine.step(&mut engine::EngineStepContext { options, analyzer, outbox, source: &source.state, at, now });
        source.engine = self.engine.state().cloned().unwrap_or_default();
        self.feed.journal.extend(self.engine.take_journal());
    }

    /// Brings the diagnosis, the engine and the operator's actions up to `now`.
    pub fn step(&mut self, now: Timestamp) {
        self.step_engine(now);
        let at = self.data_time(now);
        let snapshot = self.analyzer.snapshot(at);
        self.recorder.step(&mut self.feed.timelines, &self.analyzer, [&self.feed.snapshot, &snapshot], at);
        if !changes::is_same(&self.feed.snapshot, &snapshot) {
            changes::log(&self.feed.snapshot, &snapshot);
            changes::log_plans(&self.feed.snapshot, &snapshot);
            self.feed.snapshot = Arc::new(snapshot);
        }

        let trace = self.traced.as_ref().map(|request| self.analyzer.trace(request, TraceScope::Concerned, at));
        if trace.as_ref() != self.feed.trace.as_deref() {
            self.feed.trace = trace.map(Arc::new);
        }

        let obstacle = self.check_writable().err();
        let context = ActionContext { analyzer: &self.analyzer, snapshot: &self.feed.snapshot, now: at };
        let state = self.actions.step(context, obstacle.as_deref(), &mut self.outbox);
        if state != *self.feed.actions {
            self.feed.actions = Arc::new(state);
        }
        let writes = self.actions.runner.take_journal();
        for write in writes.iter().filter(|write| self.feed.snapshot.group(&write.group).is_some()) {
            self.feed.timelines.push(&write.group, timeline::of_action(write).into());
        }
        self.feed.journal.extend(writes);
        let is_clock_running = matches!(self.feed.source.state, SourceState::Connecting | SourceState::Live);
        let expires = self.analyzer.expires().filter(|_| is_clock_running);
        self.due = expires.into_iter().chain(self.actions.runner.deadline(at).filter(|due| *due > now)).min();
    }

    pub fn take_effects(&mut self) -> Vec<SessionEffect> {
        std::mem::take(&mut self.outbox.effects)
    }

    /// When another step is due, if no event comes before.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.due.into_iter().chain(self.engine_deadline()).min()
    }

    /// When [`Self::step_engine`] is next due.
    pub fn engine_deadline(&self) -> Option<Timestamp> {
        self.engine.deadline()
    }

    pub fn feed(&self) -> &Feed {
        &self.feed
    }

    /// What the sources should read beyond their usual lists, as of the last step.
    pub fn interest(&self) -> ExtraReads {
        let groups = self.actions.awaited_groups(&self.analyzer);
        let first = groups.iter().chain(&self.actions.selected);
        let mut queries = self.analyzer.wanted_queries(first, self.is_exclusive);
        queries.extend(self.feed.trace.iter().flat_map(|trace| &trace.queries).cloned());
        let (secrets, targets) = (self.analyzer.wanted_secrets(), self.engine.is_running());
        ExtraReads { secrets, queries, targets, groups, is_exclusive: self.is_exclusive }
    }

    /// Stops reading the ALBs and pods of groups that are not [awaited](Self::await_ingresses).
    pub fn read_only_awaited(&mut self) {
        self.is_exclusive = true;
    }

    /// The diagnosis of the last step, with the objects behind it.
    pub fn context(&self, now: Timestamp) -> ActionContext<'_> {
        ActionContext { analyzer: &self.analyzer, snapshot: &self.feed.snapshot, now: self.data_time(now) }
    }

    /// All that has been observed, or why that is too little.
    pub fn save(&self, now: Timestamp) -> Result<SnapshotFile, &'static str> {
        let file = || self.analyzer.save(&self.feed.source.name, &self.feed.timelines, self.data_time(now));
        self.feed.has_diagnosis().then(file).ok_or("the cluster is still being read")
    }

    pub fn engine(&self) -> &SessionEngine {
        &self.engine
    }

    /// Turns on act mode, once the source has a client that may write.
    pub fn allow_writes(&mut self) {
        (self.options.may_write, self.options.mode) = (true, EngineMode::Offer);
        self.feed.source.mode = WriteMode::Act;
    }

    /// Puts the gates of these Ingresses into the feed, and has their ALBs read more often.
    pub fn await_ingresses(&mut self, ingresses: BTreeSet<ObjectKey>) {
        self.actions.awaited = ingresses;
    }

    /// Sets which moves between LBC's groups this session makes the writes for.
    pub fn continue_moves(&mut self, scope: MoveScope) {
        self.actions.runner.move_scope = scope;
    }

    /// The findings against a write to an Ingress, or why they cannot be known.
    pub fn review(&self, write: &IngressWrite, now: Timestamp) -> Result<Vec<AdmissionFinding>, String> {
        let world = self.analyzer.world();
        // Deployments hold the controller's flags, without which a valid Ingress could be refused.
        let gap = partial_view(world).or_else(|| read_failure(world, Kind::Deployment));
        gap.map_or_else(|| Ok(write.objections(&self.analyzer, now)), Err)
    }

    /// Why a controller's latest attempt cannot be known: Events, Deployments or Leases cannot be read.
    pub fn missing_evidence(&self) -> Option<String> {
        let kinds = [Kind::Event, Kind::Deployment, Kind::Lease];
        kinds.into_iter().find_map(|kind| read_failure(self.analyzer.world(), kind))
    }

    fn check_writable(&self) -> Result<(), String> {
        match &self.feed.source.state {
            _ if !self.options.may_write => Err(self.options.barrier.to_string()),
            SourceState::Stale { why, .. } => Err(format!("Nothing is written from stale data: {why}")),
            SourceState::Connecting | SourceState::Frozen { .. } => Err("The cluster has not been read".into()),
            SourceState::Live => {
                self.missing_evidence().map_or(Ok(()), |why| Err(format!("Nothing is written while {why}")))
            }
        }
    }

    /// The time to evaluate at. For stale data it is when the data was last current, or Leases would seem to expire.
    fn data_time(&self, now: Timestamp) -> Timestamp {
        match self.feed.source.state {
            SourceState::Stale { since: at, .. } | SourceState::Frozen { at } => at,
            SourceState::Connecting | SourceState::Live => now,
        }
    }
}

/// Why reading a kind currently fails. A forbidden kind does not count.
fn read_failure(world: &World, kind: Kind) -> Option<String> {
    let CoverageGap::Failed(cause) = world.coverage(kind).gap()? else { return None };
    Some(format!("{} cannot be read: {cause}", kind.api().plural))
}
