//! Records what happens to each group, and joins it with what the cluster and AWS remember from before.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use itertools::{EitherOrBoth, Itertools};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Feed;
use crate::diagnose::{Analyzer, GroupReport, GroupState, Snapshot};
use crate::model::objects::gateway::GATEWAY_CONTROLLER;
use crate::model::objects::{Event, EventType};
use crate::model::{
    Coverage, FieldChange, GroupId, JournalEntry, Kind, Lookup, Object, ObjectRef, Observation, TimelineEntry,
    TimelineKind, Timelines,
};

/// The most changed fields that one edit keeps.
const MAX_CHANGES: usize = 20;

#[derive(Default)]
pub(super) struct TimelineRecorder {
    /// The edits since the last step, each with the groups that used the object before it.
    edits: Vec<(ObjectRef, BTreeSet<GroupId>, TimelineEntry)>,
}

impl TimelineRecorder {
    /// Notes the edits in an observation that `analyzer` has yet to get.
    pub fn observe(&mut self, observation: &Observation, analyzer: &Analyzer, now: Timestamp) {
        let world = analyzer.world();
        let mut note = |object: ObjectRef, new: Option<&Object>| {
            let (is_known, old) = (!matches!(world.object(&object), Lookup::Unknown(_)), world.object(&object).found());
            if is_edited_by_people(object.kind) && is_known && old != new {
                let entry = edit(&object, old, new, now);
                self.edits.extend(entry.map(|entry| (object.clone(), analyzer.groups_using(&object), entry)));
            }
        };
        match observation {
            Observation::Changed(new) => note(new.reference(), Some(new)),
            Observation::Absent(object) => note(object.clone(), None),
            // A list after a lost watch holds the edits that were missed.
            Observation::Listed {
                kind,
                coverage: coverage @ (Coverage::Complete | Coverage::Namespace(_)),
                objects,
            } if world.coverage(*kind) == coverage => {
                let listed: HashSet<_> = objects.iter().map(Object::key).collect();
                objects.iter().for_each(|new| note(new.reference(), Some(new)));
                world
                    .of_kind(*kind)
                    .filter(|old| !listed.contains(old.key()))
                    .for_each(|old| note(old.reference(), None));
            }
            _ => {}
        }
    }

    /// Records the noted edits, and the attempts and changes of state between two snapshots.
    pub fn step(&mut self, timelines: &mut Timelines, analyzer: &Analyzer, [old, new]: [&Snapshot; 2], now: Timestamp) {
        for (object, mut groups, entry) in self.edits.drain(..) {
            groups.append(&mut analyzer.groups_using(&object));
            let entry = Arc::new(entry);
            groups.iter().for_each(|group| timelines.push(group, Arc::clone(&entry)));
        }
        for pair in old.groups.iter().merge_join_by(&new.groups, |old, new| old.group.id.cmp(&new.group.id)) {
            match pair {
                EitherOrBoth::Both(before, after) if !Arc::ptr_eq(before, after) => {
                    let is_loading = old.loading && before.state == GroupState::Unknown;
                    let attempt = after.events.first().filter(|newest| !before.events.contains(newest));
                    let attempt = attempt.and_then(|event| Some(of_event(event, event.last_seen()?)));
                    let attempt = attempt.filter(|entry| !timelines.of(&after.group.id).any(|known| **known == *entry));
                    let state = (before.state != after.state && !is_loading).then(|| of_state(after, now));
                    attempt.into_iter().chain(state).for_each(|entry| timelines.push(&after.group.id, entry.into()));
                }
                EitherOrBoth::Left(gone) => timelines.forget(&gone.group.id),
                _ => {}
            }
        }
    }
}

pub(super) fn of_action(write: &JournalEntry) -> TimelineEntry {
    let outcome = write.result.as_ref().err().map(|why| format!(": {why}")).unwrap_or_default();
    let entry = TimelineEntry::new(write.at, TimelineKind::Action, "albscope", format!("{}{outcome}", write.what));
    TimelineEntry { is_failure: write.result.is_err(), ..entry }
}

impl Feed {
    /// A group's timeline, newest first.
    pub fn timeline(&self, report: &GroupReport) -> Vec<Arc<TimelineEntry>> {
        let edits = report.group.members.iter().flat_map(|member| {
            let (object, metadata) = (member.object().reference(), member.metadata());
            metadata.managers.iter().map(move |manager| {
                let verb = if Some(manager.write.at) == metadata.created { "created" } else { "changed" };
                TimelineEntry::new(manager.write.at, TimelineKind::Edit, &manager.write.by, format!("{verb} {object}"))
            })
        });
        let attempts = report.events.iter().flat_map(|event| {
            [event.first_timestamp, event.last_seen()].into_iter().flatten().map(|at| of_event(event, at))
        });
        let stacks = self.snapshot.aws.stacks.iter().filter(|it| it.group.as_ref() == Some(&report.group.id));
        let operations = stacks.flat_map(|it| it.events.iter().flat_map(|events| events.iter().rev())).map(|event| {
            let reason = event.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            let text = format!("{} {}{reason}", event.logical_id, event.status);
            let entry = TimelineEntry::new(event.at, TimelineKind::Stack, "CloudFormation", text);
            TimelineEntry { is_failure: event.status.has_failed(), ..entry }
        });

        let mut all = self.timelines.of(&report.group.id).cloned().collect_vec();
        let identity = |entry: &TimelineEntry| (entry.at.as_second(), entry.kind, entry.text.clone());
        let mut known: HashSet<_> = all.iter().map(|entry| identity(entry)).collect();
        all.extend(edits.chain(attempts).chain(operations).filter(|entry| known.insert(identity(entry))).map(Arc::new));
        // The cluster's times are whole seconds, so within one the kind decides.
        all.reverse();
        all.sort_by_key(|entry| Reverse((entry.at.as_second(), entry.kind)));
        all
    }
}

fn is_edited_by_people(kind: Kind) -> bool {
    use Kind::{AutoModeParams, Ingress, IngressClass, IngressClassParams, NetworkPolicy, Secret, Service};
    kind.is_for_gateways()
        || matches!(
            kind,
            Ingress | IngressClass | IngressClassParams | AutoModeParams | Service | Secret | NetworkPolicy
        )
}

/// `None` if only the status, labels or finalizers differ.
fn edit(object: &ObjectRef, old: Option<&Object>, new: Option<&Object>, now: Timestamp) -> Option<TimelineEntry> {
    let written = |object: &Object| {
        let mut document = json!(object);
        let [spec, keys] = ["spec", "data"].map(|part| document.get_mut(part).map_or(Value::Null, Value::take));
        json!({"metadata": {"annotations": object.metadata().annotations}, "spec": spec, "data": keys})
    };
    let (verb, changes) = match (old, new) {
        (None, _) => ("created", Vec::new()),
        (Some(old), None) if old.metadata().is_terminating() => ("finished deleting", Vec::new()),
        (Some(old), Some(new)) if old.metadata().deleted == new.metadata().deleted => {
            ("changed", Some(FieldChange::between(&written(old), &written(new))).filter(|all| !all.is_empty())?)
        }
        _ => ("deleted", Vec::new()),
    };
    let writes = |object: Option<&Object>| object.iter().flat_map(|it| it.metadata().managers.to_vec()).collect_vec();
    let (before, after) = (writes(old), writes(new));
    let fresh = after.iter().filter(|manager| before.iter().all(|old| old.write != manager.write));
    let of_field = || new?.metadata().last_write(&changes.first()?.path);
    let write = fresh.map(|manager| &manager.write).max_by_key(|write| write.at).or_else(of_field);
    let (at, by) = write.map_or((now, ""), |write| (write.at, &*write.by));
    let changes = changes.iter().take(MAX_CHANGES).map(FieldChange::redacted).collect();
    Some(TimelineEntry { changes, ..TimelineEntry::new(at, TimelineKind::Edit, by, format!("{verb} {object}")) })
}

fn of_event(event: &Event, at: Timestamp) -> TimelineEntry {
    let (kind, text) = match event.reason.as_str() {
        "OperatorAction" => (TimelineKind::Action, event.message.clone()),
        reason => (TimelineKind::Attempt, format!("{reason}: {}", event.message)),
    };
    let by = if matches!(&*event.source.component, "ingress" | GATEWAY_CONTROLLER) {
        "LBC"
    } else {
        &event.source.component
    };
    TimelineEntry { is_failure: event.r#type == EventType::Warning, ..TimelineEntry::new(at, kind, by, text) }
}

fn of_state(GroupReport { state, summary, .. }: &GroupReport, now: Timestamp) -> TimelineEntry {
    let entry = TimelineEntry::new(now, TimelineKind::State, "", format!("{state}: {summary}"));
    TimelineEntry { is_failure: *state <= GroupState::Degraded, ..entry }
}
