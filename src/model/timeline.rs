//! What a session has seen happen to each group.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{FieldChange, GroupId};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TimelineEntry {
    pub at: Timestamp,
    pub kind: TimelineKind,
    /// The field manager, controller or stack. Empty if it is not known.
    pub by: String,
    pub text: String,
    pub is_failure: bool,
    /// An edit's old and new values, redacted. Empty if the session saw only its result.
    pub changes: Vec<FieldChange>,
}

/// The kinds of entry, in the order in which one causes the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum TimelineKind {
    Action,
    Edit,
    Attempt,
    Stack,
    State,
}

impl TimelineEntry {
    pub fn new(at: Timestamp, kind: TimelineKind, by: &str, text: String) -> Self {
        Self { at, kind, by: by.into(), text, is_failure: false, changes: Vec::new() }
    }
}

type Entries = VecDeque<Arc<TimelineEntry>>;

/// Each group's latest entries, in the order in which they were seen. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Timelines(Arc<BTreeMap<GroupId, Arc<Entries>>>);

impl Timelines {
    const CAPACITY: usize = 200;

    pub fn push(&mut self, group: &GroupId, entry: Arc<TimelineEntry>) {
        let entries = Arc::make_mut(Arc::make_mut(&mut self.0).entry(group.clone()).or_default());
        if entries.len() == Self::CAPACITY {
            entries.pop_front();
        }
        entries.push_back(entry);
    }

    pub fn forget(&mut self, group: &GroupId) {
        Arc::make_mut(&mut self.0).remove(group);
    }

    pub fn of(&self, group: &GroupId) -> impl DoubleEndedIterator<Item = &Arc<TimelineEntry>> + use<'_> {
        self.0.get(group).into_iter().flat_map(|entries| entries.iter())
    }

    pub fn all(&self) -> impl Iterator<Item = (&GroupId, &Arc<TimelineEntry>)> {
        self.0.iter().flat_map(|(group, entries)| entries.iter().map(move |entry| (group, entry)))
    }

    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
