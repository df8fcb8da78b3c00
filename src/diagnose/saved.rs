//! Saves all that an analyzer has observed, and restores it.

use std::sync::Arc;

use jiff::Timestamp;

use super::Analyzer;
use crate::model::{GroupId, Kind, Object, ObjectKey, Owner, SavedObject, SnapshotFile, Timelines};

impl Analyzer {
    pub fn save(&self, cluster: &str, timelines: &Timelines, at: Timestamp) -> SnapshotFile {
        let mut kinds = self.world.saved_lists();
        // A failure stands until a success is seen, even if its Event has expired.
        let remembered = self.failures.values().chain([&self.standalone_failures]).flat_map(|it| it.values().flatten());
        let expired =
            remembered.cloned().map(Object::Event).filter(|it| self.world.object(&it.reference()).found().is_none());
        if let Some(events) = kinds.iter_mut().find(|list| list.kind == Kind::Event) {
            events.objects.extend(expired.map(SavedObject));
        }
        let saved = |objects: Vec<Object>| objects.into_iter().map(SavedObject).collect();
        SnapshotFile {
            format: SnapshotFile::FORMAT.into(),
            schema_version: SnapshotFile::VERSION,
            cluster: cluster.into(),
            at,
            controller_version: self.given_version.map(|version| version.to_string()),
            kinds,
            queries: self.world.answers().map(|(query, answer)| (query.clone(), answer.clone().map(saved))).collect(),
            aws: self.world.aws().observations(at),
            settles_at: self.settles_at.iter().map(|(member, at)| (member.to_string(), *at)).collect(),
            progress: self.progress().map(|(id, progress)| (id.name.clone(), Arc::new(progress.clone()))).collect(),
            timeline: timelines.all().map(|(group, entry)| (group.clone(), Arc::clone(entry))).collect(),
        }
    }

    /// Restores all but the [Kubernetes objects](SnapshotFile::observations), which files may be laid over.
    pub fn restore(&mut self, file: &SnapshotFile) {
        for (at, read) in &file.aws {
            self.observe_aws(read.clone());
            self.world.aws_mut().stamp(*at, &mut drop);
        }
        self.world.close();
        self.given_version = self.given_version.or_else(|| file.controller_version.as_ref()?.parse().ok());
        self.settles_at.extend(file.settles_at.iter().map(|(member, at)| (ObjectKey::global(member), *at)));
        for (name, progress) in &file.progress {
            self.set_progress(&GroupId::named(Owner::Albscope, name), Some(Arc::clone(progress)));
        }
    }
}
