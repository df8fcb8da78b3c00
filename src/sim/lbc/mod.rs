//! LBC as it looks from outside: attempts on a doubling backoff, and the Events that they leave.

mod deploy;

use jiff::{SignedDuration, Timestamp};

pub use self::deploy::deploy;
use super::recorder::Recorder;
use super::store::Store;
use crate::model::objects::EventType;
use crate::model::{GroupId, ObjectKey};

/// The error that a group's attempts end in, for as long as something blocks it.
#[derive(Clone, Copy)]
pub enum Failure {
    Build(&'static str),
    /// AWS refuses a call. Each refusal carries a request id of its own.
    Aws {
        operation: &'static str,
        refusal: &'static str,
    },
}

/// A group that LBC is retrying.
pub struct Retrying {
    pub group: GroupId,
    /// The active members, which are the ones that get Events.
    pub members: Vec<ObjectKey>,
    pub failure: Failure,
    pub failures: u32,
    pub due: Timestamp,
}

#[derive(Default)]
pub struct Lbc {
    recorder: Recorder,
    queue: Vec<Retrying>,
}

impl Lbc {
    pub fn enqueue(&mut self, retrying: Retrying) {
        self.queue.push(retrying);
    }

    pub fn next_due(&self) -> Option<Timestamp> {
        self.queue.iter().map(|retrying| retrying.due).min()
    }

    /// Takes the group whose turn comes first, if it has come.
    pub fn pop_due(&mut self, now: Timestamp) -> Option<Retrying> {
        let due = self.next_due().filter(|&due| due <= now)?;
        let index = self.queue.iter().position(|retrying| retrying.due == due)?;
        Some(self.queue.remove(index))
    }

    /// Fails the attempt that is due, and schedules the next.
    pub fn fail(&mut self, store: &mut Store, mut attempt: Retrying) {
        let (reason, message) = match attempt.failure {
            Failure::Build(error) => ("FailedBuildModel", format!("Failed build model due to {error}")),
            Failure::Aws { operation, refusal } => {
                let id = fastrand::Rng::with_seed(attempt.due.as_microsecond().unsigned_abs()).u64(..);
                let response = format!("https response error StatusCode: 400, RequestID: {id:016x}");
                let error = format!("operation error {operation}, {response}, {refusal}");
                ("FailedDeployModel", format!("Failed deploy model due to {error}"))
            }
        };
        for member in &attempt.members {
            self.recorder.record(store, member, EventType::Warning, reason, &message, attempt.due);
        }
        attempt.due += SignedDuration::from_millis((5 << attempt.failures.min(18)).min(1_000_000));
        attempt.failures += 1;
        self.enqueue(attempt);
    }

    pub fn succeed(&mut self, store: &mut Store, members: &[ObjectKey], now: Timestamp) {
        for member in members {
            let (reason, message) = ("SuccessfullyReconciled", "Successfully reconciled");
            self.recorder.record(store, member, EventType::Normal, reason, message, now);
        }
    }
}
