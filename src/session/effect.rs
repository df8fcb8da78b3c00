//! A session's inputs and outputs: the events that it handles, and the effects that it asks the runtime for.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{PollStatus, SourceState, UserRequest};
use crate::actions::{ActionEffect, ActionOutcome};
use crate::model::aws::AwsObservation;
use crate::model::{GroupId, LabelQuery, ObjectKey, Observation, RecordedSettings, SnapshotFile};
use crate::ports::ClientAccess;
use crate::reconcile::{EngineEffect, EngineOutcome};

pub enum SessionEvent {
    Cluster(Observation),
    Aws(AwsObservation),
    /// The source is a snapshot, whose Kubernetes objects come as observations.
    Restore(Arc<SnapshotFile>),
    SourceState(SourceState),
    /// The namespace that is read, and whether some kind is relisted periodically because its watch does not work.
    Watching {
        namespace: Option<String>,
        is_polling: bool,
    },
    PollStatus(PollStatus),
    /// The state of the election that [`SessionEffect::StartElection`] began.
    Leadership(Leadership),
    Completed(CallId, CallResult),
    Request(UserRequest),
    /// The result of a request that the runtime handles, such as a switch of the namespace.
    Answered(Result<String, String>),
}

#[derive(Debug)]
pub enum SessionEffect {
    /// Start a call. Calls may run concurrently. Each ends in one [`SessionEvent::Completed`], unless it is cancelled.
    Start(CallId, IoCall),
    /// Abort the call, and send no event for it.
    Cancel(CallId),
    /// Contend for the Lease, and record these settings on it.
    StartElection { lease: ObjectKey, settings: RecordedSettings },
    /// Stop contending. A Lease that is held is left to expire.
    StopElection,
    /// Put the engine's status on the Lease, or take it off.
    PublishStatus(Option<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallId(u64);

#[derive(Debug)]
pub enum IoCall {
    /// Create the engine's AWS clients, and find out which account they reach.
    Connect { access: ClientAccess, region: Option<String> },
    /// One of the engine's reads or writes. It must reach its server within the Lease term in which it was started.
    Engine(EngineEffect),
    /// The writes or the DNS lookup of an operator's action.
    Action(ActionEffect),
}

#[derive(Debug)]
pub enum CallResult {
    Connect(Result<AwsAccount, String>),
    Engine(EngineOutcome),
    Action(ActionOutcome),
}

#[derive(Clone, Debug)]
pub struct AwsAccount {
    pub id: String,
    pub region: String,
}

/// The number of one unbroken term of holding the Lease, or why it is not held.
pub type Leadership = Result<u64, NotRunning>;

/// Why no engine runs in this session.
#[derive(Clone, Debug, PartialEq)]
pub enum NotRunning {
    Starting,
    Standby {
        holder: String,
    },
    /// A transient failure, which is retried.
    Failed(String),
    /// A failure that only other flags or permissions can fix.
    Refused(String),
}

/// The data that a session needs beyond the usual lists.
pub struct ExtraReads {
    pub secrets: BTreeSet<ObjectKey>,
    /// The pods and nodes that the diagnosis asks for.
    pub queries: BTreeSet<LabelQuery>,
    /// Whether all Nodes and Pods are needed.
    pub targets: bool,
    /// The groups whose ALBs a move or a wait depends on.
    pub groups: BTreeSet<GroupId>,
    /// Whether no other group's ALB is needed.
    pub is_exclusive: bool,
}

/// The effects that the runtime has yet to take from a session.
#[derive(Default)]
pub(super) struct EffectQueue {
    pub effects: Vec<SessionEffect>,
    calls_started: u64,
}

impl EffectQueue {
    pub fn start(&mut self, call: IoCall) -> CallId {
        self.calls_started += 1;
        self.effects.push(SessionEffect::Start(CallId(self.calls_started), call));
        CallId(self.calls_started)
    }
}
