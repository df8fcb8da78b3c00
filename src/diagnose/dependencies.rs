//! Tracks what each group's evaluation read, to find the groups to re-evaluate after a change or a deadline.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;

use crate::model::aws::AwsKey;
use crate::model::{GroupId, Kind, LabelQuery, ObjectKey, ObjectRef, ReadSet, WorldKey, steps};

#[derive(Default)]
pub(super) struct ReadsByGroup {
    reads: HashMap<GroupId, ReadSet>,
    /// Pairs of an object and a group that read it: one set, since most objects have one reader and some have every
    /// group. `None` is never stored; it sorts first, and so starts a range query.
    readers: BTreeSet<(WorldKey, Option<Arc<GroupId>>)>,
    /// The groups that read each AWS key. Sets, since every group may read one wildcard certificate.
    aws_readers: HashMap<AwsKey, BTreeSet<GroupId>>,
    deadlines: BTreeSet<(Timestamp, GroupId)>,
}

impl ReadsByGroup {
    pub fn record(&mut self, group: &GroupId, reads: ReadSet) {
        self.forget(group);
        let reader = Some(Arc::new(group.clone()));
        for object in &reads.cluster {
            self.readers.insert((object.clone(), reader.clone()));
        }
        for key in &reads.aws {
            self.aws_readers.entry(key.clone()).or_default().insert(group.clone());
        }
        self.deadlines.extend(reads.expires.map(|moment| (moment, group.clone())));
        self.reads.insert(group.clone(), reads);
    }

    pub fn forget(&mut self, group: &GroupId) {
        let Some(reads) = self.reads.remove(group) else { return };
        let reader = Some(Arc::new(group.clone()));
        for object in reads.cluster {
            self.readers.remove(&(object, reader.clone()));
        }
        for key in &reads.aws {
            if self.aws_readers.get_mut(key).is_some_and(|readers| readers.remove(group) && readers.is_empty()) {
                self.aws_readers.remove(key);
            }
        }
        if let Some(moment) = reads.expires {
            self.deadlines.remove(&(moment, group.clone()));
        }
    }

    pub fn readers_of(&self, object: &WorldKey) -> impl Iterator<Item = &GroupId> {
        let pairs = self.readers.range((object.clone(), None)..).take_while(move |(read, _)| read == object);
        pairs.inspect(|_| steps::step()).filter_map(|(_, group)| group.as_deref())
    }

    pub fn readers_in_aws(&self, key: &AwsKey) -> impl Iterator<Item = &GroupId> {
        self.aws_readers.get(key).into_iter().flatten()
    }

    /// The objects of a kind that some group looked up, whether or not they exist.
    pub fn looked_up(&self, kind: Kind) -> impl Iterator<Item = &ObjectKey> {
        let first = WorldKey::Object(ObjectRef::new(kind, ObjectKey::global("")));
        let keys = self.readers.range((first, None)..).map_while(move |(read, _)| match read {
            WorldKey::Object(object) if object.kind == kind => Some(&object.key),
            _ => None,
        });
        keys.dedup()
    }

    /// The queries that some group made. They sort after all other keys.
    pub fn queries(&self) -> impl Iterator<Item = &LabelQuery> {
        self.readers.iter().rev().map_while(|(read, _)| read.query()).dedup()
    }

    pub fn queries_of(&self, group: &GroupId) -> impl Iterator<Item = &LabelQuery> + use<'_> {
        self.reads.get(group).into_iter().flat_map(|reads| reads.cluster.iter().rev().map_while(WorldKey::query))
    }

    pub fn expired(&self, now: Timestamp) -> impl Iterator<Item = &GroupId> {
        self.deadlines.iter().take_while(move |(moment, _)| *moment <= now).map(|(_, group)| group)
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.deadlines.first().map(|(moment, _)| *moment)
    }
}
