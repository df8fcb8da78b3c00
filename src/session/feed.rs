//! The feed that a session publishes to the console and the commands, and the requests that they send back.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;

use crate::actions::moves::{GroupMoveState, MoveDestination, MoveRequest};
use crate::actions::readiness::Readiness;
use crate::actions::{ActionId, ActionRefused, Intent, Proposal, RunningAction};
use crate::diagnose::hops::{RequestUrl, Trace};
use crate::diagnose::{GroupState, Snapshot};
use crate::model::{GroupId, JournalEntry, ObjectKey, Timelines};

/// The latest diagnosis, and where it comes from.
#[derive(Clone, Debug)]
pub struct Feed {
    pub snapshot: Arc<Snapshot>,
    pub source: SourceInfo,
    pub journal: Journal,
    pub timelines: Timelines,
    pub actions: Arc<ActionsState>,
    /// The path of the request that the console shows.
    pub trace: Option<Arc<Trace>>,
}

impl Feed {
    /// Compares by pointer, since a session keeps the allocations of the parts that have not changed.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.snapshot, &other.snapshot)
            && Arc::ptr_eq(&self.actions, &other.actions)
            && Arc::ptr_eq(&self.journal.0, &other.journal.0)
            && self.trace.as_ref().map(Arc::as_ptr) == other.trace.as_ref().map(Arc::as_ptr)
            && self.timelines.is_same(&other.timelines)
            && self.source == other.source
    }

    /// Whether every list has arrived. A Secret may still be loading.
    pub fn has_diagnosis(&self) -> bool {
        !self.snapshot.lacks_lists
    }

    /// Fails, with the reason, unless the diagnosis is loaded and current.
    pub fn check_current(&self) -> Result<(), String> {
        match &self.source.state {
            SourceState::Live if self.has_diagnosis() => Ok(()),
            SourceState::Stale { why, .. } => Err(format!("the cluster's data is stale: {why}")),
            SourceState::Live | SourceState::Connecting | SourceState::Frozen { .. } => {
                Err("the cluster has not been read yet".into())
            }
        }
    }
}

/// The state of operator actions, moves and gates, as published in the feed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ActionsState {
    /// The response to the latest [`UserRequest::Ask`].
    pub answer: Option<ActionResponse>,
    /// The actions started by this process, oldest first.
    pub started: Vec<RunningAction>,
    /// The unfinished moves between LBC's groups, whoever began them.
    pub move_states: Vec<GroupMoveState>,
    /// The gates of the selected group's members, and of the Ingresses that a command waits for.
    pub readiness: BTreeMap<ObjectKey, Readiness>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ActionRequest {
    /// Return the action's proposal. This writes nothing, in any mode.
    Preview(Intent),
    /// Start the action if its proposal still matches `shown`. Without `shown`, start it only if it is routine.
    Act { intent: Intent, shown: Option<Arc<Proposal>> },
    /// List the ALBs or groups that the request's certificates could move to. Its own destination is ignored.
    Destinations(MoveRequest),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ActionResponse {
    /// A counter that tells one response from the next.
    pub serial: u64,
    pub question: ActionRequest,
    pub reply: ActionReply,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ActionReply {
    /// The proposal needs the operator's confirmation, for the first time or because it has changed.
    Proposed(Arc<Proposal>),
    Begun(ActionId, Arc<Proposal>),
    Destinations(Vec<MoveDestination>),
    Refused(ActionRefused),
}

/// The latest writes of this process's engine and actions, oldest first. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Journal(Arc<VecDeque<Arc<JournalEntry>>>);

impl Journal {
    const CAPACITY: usize = 2000;

    /// Appends the entries, and logs them.
    pub fn extend(&mut self, new: impl IntoIterator<Item = JournalEntry>) {
        for entry in new {
            let JournalEntry { group, what, result, .. } = &entry;
            match result {
                Ok(()) => tracing::info!("group {group}: {what}: done"),
                Err(error) => tracing::warn!("group {group}: {what}: failed: {error}"),
            }
            let entries = Arc::make_mut(&mut self.0);
            if entries.len() == Self::CAPACITY {
                entries.pop_front();
            }
            entries.push_back(Arc::new(entry));
        }
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Arc<JournalEntry>> + ExactSizeIterator {
        self.0.iter()
    }
}

/// What this process does about managed groups.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum EngineState {
    /// There is nothing to reconcile or to plan, or the engine has not started yet.
    #[default]
    Idle,
    /// The process can neither reconcile nor plan, for example without settings. `why` includes the remedy.
    Absent { why: String },
    /// The process shows the planned steps, and runs none.
    Previewing,
    /// The process could reconcile, but only previews until it gets [`UserRequest::TakeLease`].
    AwaitingConsent,
    /// `holder` has the Lease, and its steps are shown. `contending` is whether this process will take over from it.
    /// In act mode, [`UserRequest::TakeLease`] starts contending.
    Standby { holder: String, contending: bool },
    /// The process holds the Lease, and reconciles.
    Leading,
    /// The process should reconcile, but currently cannot. `why` includes the remedy.
    Halted { why: String },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SourceInfo {
    /// The kubeconfig context, "demo", or the names of the files.
    pub name: String,
    pub namespace: Option<String>,
    /// The kubeconfig context, if the source is one.
    pub context: Option<String>,
    /// The contexts that the operator can switch to.
    pub contexts: Vec<String>,
    /// The status of this context and of the watched ones.
    pub statuses: BTreeMap<String, ContextStatus>,
    pub mode: WriteMode,
    /// Why the mode is observe.
    pub barrier: WriteBarrier,
    pub engine: EngineState,
    /// Whether this process reconciles, or will once it has the Lease.
    pub is_reconciling: bool,
    pub state: SourceState,
    /// Whether some kind is relisted periodically, because its watch is not known to work.
    pub is_polling: bool,
    /// `None` if AWS is not read.
    pub aws: Option<PollStatus>,
    /// The result of the last request that has one to show.
    pub outcome: Option<RequestOutcome>,
}

impl SourceInfo {
    pub fn new(name: &str, state: SourceState) -> Self {
        Self { name: name.into(), state, ..Self::default() }
    }

    /// Whether [`UserRequest::AllowWrites`] would turn on act mode.
    pub fn awaits_consent(&self) -> bool {
        self.mode == WriteMode::Observe && self.barrier == WriteBarrier::NoConsent
    }
}

/// The diagnosis of one context, in brief.
#[derive(Clone, Debug, PartialEq)]
pub enum ContextStatus {
    Loading,
    Failed(String),
    Read { counts: StateCounts, mode: WriteMode },
}

impl ContextStatus {
    pub fn of(feed: &Feed) -> Self {
        match &feed.source.state {
            SourceState::Stale { why, .. } => Self::Failed(why.clone()),
            _ if !feed.has_diagnosis() => Self::Loading,
            _ => Self::Read { counts: state_counts(&feed.snapshot), mode: feed.source.mode },
        }
    }
}

pub type StateCounts = BTreeMap<GroupState, usize>;

/// The number of groups in each state, without those of controllers that are not checked.
pub fn state_counts(snapshot: &Snapshot) -> StateCounts {
    let checked = snapshot.groups.iter().filter(|report| !report.is_unchecked());
    checked.map(|report| report.state).sorted().dedup_with_count().map(|(groups, state)| (state, groups)).collect()
}

/// The reason why a session only observes, with the remedy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, thiserror::Error)]
pub enum WriteBarrier {
    #[default]
    #[error("Writing needs --act. Start the console with it")]
    NoFlag,
    #[error("This context starts in observe mode. :act allows writes to it")]
    NoConsent,
    #[error("This context is read-only, and no flag lifts that")]
    ReadOnly,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RequestOutcome {
    /// The time, which tells apart two results that read the same.
    pub at: Timestamp,
    pub result: Result<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum WriteMode {
    #[default]
    Observe,
    Act,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum SourceState {
    /// The first lists have not arrived yet.
    #[default]
    Connecting,
    /// Watches or lists keep the data current.
    Live,
    /// The data has not been kept current since `since`.
    Stale { since: Timestamp, why: String },
    /// The data comes from files, and the clock stands at `at`.
    Frozen { at: Timestamp },
}

/// The progress and health of AWS polling.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PollStatus {
    /// Reads done and reads known so far, during the first poll.
    pub progress: Option<(usize, usize)>,
    /// When the oldest of the data on the ALBs was read.
    pub oldest: Option<Timestamp>,
    pub throttled: bool,
    /// Why some part of AWS cannot be read.
    pub error: Option<String>,
}

/// A request from the console or a command to the runtime.
#[derive(Clone, Debug, PartialEq)]
pub enum UserRequest {
    Ask(ActionRequest),
    Refresh,
    /// Save a snapshot to this file, or under a name of its own.
    Save(Option<PathBuf>),
    /// Reconcile from here, as soon as nobody else holds the Lease.
    TakeLease,
    /// Turn on act mode, in a context that [awaits consent](SourceInfo::awaits_consent).
    AllowWrites,
    SwitchContext(String),
    /// `None` is every namespace.
    SwitchNamespace(Option<String>),
    /// The console's selection, which is polled first and more often.
    Select {
        group: Option<GroupId>,
        /// The selected ALB's ARN or name.
        load_balancer: Option<String>,
        /// The request whose path is on screen.
        request: Option<RequestUrl>,
    },
}
