//! An engine for one term of the Lease, and its pending calls.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::EngineStepContext;
use crate::model::JournalEntry;
use crate::model::aws::{AwsError, AwsErrorKind};
use crate::plan::EngineWrite;
use crate::ports::ApiError;
use crate::reconcile::{Engine, EngineEffect, EngineOutcome};
use crate::session::{CallId, IoCall, SessionEffect};
use crate::text::count;

/// Timeouts for whole calls, in addition to each HTTP request's own. They leave time to queue for the rate limit.
const CALL_TIMEOUT: SignedDuration = SignedDuration::from_secs(120);
const READ_TIMEOUT: SignedDuration = SignedDuration::from_secs(900);

pub(super) struct EngineRun {
    pub engine: Engine,
    pub term: u64,
    /// The pending calls, each with its deadline and the outcome to report on a timeout.
    calls: BTreeMap<CallId, (Timestamp, EngineOutcome)>,
}

impl EngineRun {
    pub fn new(engine: Engine, term: u64) -> Self {
        Self { engine, term, calls: BTreeMap::new() }
    }

    pub fn step(&mut self, cx: &mut EngineStepContext<'_>) {
        for effect in self.engine.step(cx.analyzer, cx.now) {
            let (timeout, outcome) = timeout_of(&effect);
            self.calls.insert(cx.outbox.start(IoCall::Engine(effect)), (cx.now + timeout, outcome));
        }
    }

    /// Passes a call's outcome to the engine, unless the call has timed out or an earlier engine made it.
    pub fn complete(&mut self, id: CallId, outcome: EngineOutcome, now: Timestamp) -> Vec<JournalEntry> {
        if self.calls.remove(&id).is_some() {
            self.engine.complete(outcome, now);
        }
        self.engine.take_journal()
    }

    pub fn next_timeout(&self) -> Option<Timestamp> {
        self.calls.values().map(|(deadline, _)| *deadline).min()
    }

    pub fn time_out_calls(&mut self, cx: &mut EngineStepContext<'_>) -> Vec<JournalEntry> {
        for (id, (_, outcome)) in self.calls.extract_if(.., |_, (deadline, _)| *deadline <= cx.now) {
            cx.outbox.effects.push(SessionEffect::Cancel(id));
            self.engine.complete(outcome, cx.now);
        }
        self.engine.take_journal()
    }

    pub fn stop(self, cx: &mut EngineStepContext<'_>) {
        let writes = self.calls.values().filter(|(_, outcome)| matches!(outcome, EngineOutcome::Written { .. }));
        if let writes @ 1.. = writes.count() {
            let writes = count(writes, "write");
            tracing::warn!("gave up {writes} under way; the next engine reads back what became of them");
        }
        cx.outbox.effects.extend(self.calls.into_keys().map(SessionEffect::Cancel));
        cx.analyzer.forget_engine();
    }
}

/// An effect's timeout, and the outcome that the engine gets if it times out.
fn timeout_of(effect: &EngineEffect) -> (SignedDuration, EngineOutcome) {
    let timeout = if matches!(effect, EngineEffect::Read(_)) { READ_TIMEOUT } else { CALL_TIMEOUT };
    let message = format!("no answer in {}s", timeout.as_secs());
    let error = AwsError { action: "AWS".into(), kind: AwsErrorKind::Unreachable, message: message.clone() };
    let outcome = match effect {
        EngineEffect::Read(request) => EngineOutcome::Read {
            states: request.groups.iter().map(|desired| (desired.group.clone(), Err(error.clone().into()))).collect(),
            orphans: BTreeSet::new(),
        },
        EngineEffect::Health { target_group } => {
            EngineOutcome::Health { target_group: target_group.clone(), result: Err(error) }
        }
        EngineEffect::Write { author, write } => {
            let error =
                if matches!(write, EngineWrite::Aws(_)) { error.into() } else { ApiError::Unreachable(message).into() };
            EngineOutcome::Written { author: author.clone(), result: Err(error) }
        }
    };
    (timeout, outcome)
}
