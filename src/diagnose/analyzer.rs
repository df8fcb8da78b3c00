//! Keeps the diagnosis of a changing world current.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::Snapshot;
use crate::model::{ObjectKey, Observation, World};

#[derive(Default)]
pub struct Analyzer {
    world: World,
}

impl Analyzer {
    /// Takes in news. The work that it causes waits for the next snapshot.
    pub fn observe(&mut self, observation: Observation) {
        self.world.apply(observation, &mut |_| ());
    }

    /// Re-evaluates the groups that changed or expired, and only those.
    pub fn snapshot(&mut self, _now: Timestamp) -> Snapshot {
        Snapshot::default()
    }

    /// When the last snapshot goes out of date if nothing is observed.
    pub fn expires(&self) -> Option<Timestamp> {
        None
    }

    /// The Secrets that the last snapshot looked up. No others need be read.
    pub fn wanted_secrets(&self) -> BTreeSet<ObjectKey> {
        BTreeSet::new()
    }
}
