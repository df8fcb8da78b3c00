//! client-go's Event recorder, which merges and rate-limits Events, and the API server's expiry of Events.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::store::{SimStore, stamp};
use crate::model::objects::EventType;
use crate::model::objects::gateway::GATEWAY_CONTROLLER;
use crate::model::{Kind, Object, ObjectKey};

const LIFETIME: SignedDuration = SignedDuration::from_hours(1);
/// The number of distinct messages from which similar Events are merged.
const MERGE_FROM: usize = 10;
const MERGE_WINDOW: SignedDuration = SignedDuration::from_mins(10);
const BURST: f64 = 25.0;
const REFILL: SignedDuration = SignedDuration::from_mins(5);

#[derive(Default)]
pub struct EventRecorder {
    /// The recent messages for each Ingress and reason, and the time of the latest.
    similar: BTreeMap<(ObjectKey, &'static str), (BTreeSet<String>, Timestamp)>,
    /// The Event series by Ingress, reason and message. A merged series has no message.
    series: BTreeMap<(ObjectKey, &'static str, Option<String>), RecordedEventSeries>,
    /// A token bucket for each Ingress and Event type: the tokens left, and the time of the last refill.
    allowances: BTreeMap<(ObjectKey, bool), (f64, Timestamp)>,
}

struct RecordedEventSeries {
    first: Timestamp,
    count: u32,
}

impl EventRecorder {
    pub fn record(
        &mut self,
        store: &mut SimStore,
        ingress: &ObjectKey,
        r#type: EventType,
        reason: &'static str,
        message: &str,
        now: Timestamp,
    ) {
        let merged = self.merges(ingress, reason, message, now);
        let sent = self.may_send(ingress, r#type, now);
        let identity = (ingress.clone(), reason, (!merged).then(|| message.to_owned()));
        let series = self.series.entry(identity).or_insert(RecordedEventSeries { first: now, count: 0 });
        series.count += 1;
        if !sent {
            return;
        }
        let subject = ingress.member_object();
        let involved = store.get(&subject);
        let event = json!({
            "metadata": {
                "namespace": ingress.namespace(),
                "name": format!("{}.{:x}", ingress.name(), series.first.as_nanosecond()),
            },
            "involvedObject": {
                "kind": subject.kind.to_string(),
                "namespace": ingress.namespace(),
                "name": ingress.name(),
                "uid": involved.and_then(|object| object.metadata().uid.as_ref()),
            },
            "type": r#type.to_string(),
            "reason": reason,
            "message": if merged { format!("(combined from similar events): {message}") } else { message.to_owned() },
            "source": {"component": if subject.kind == Kind::Gateway { GATEWAY_CONTROLLER } else { "ingress" }},
            "count": series.count,
            "firstTimestamp": stamp(series.first),
            "lastTimestamp": stamp(now),
        });
        store.put(Kind::Event, event, now);
    }

    fn merges(&mut self, ingress: &ObjectKey, reason: &'static str, message: &str, now: Timestamp) -> bool {
        let (messages, last) = self.similar.entry((ingress.clone(), reason)).or_insert((BTreeSet::new(), now));
        if now.duration_since(*last) > MERGE_WINDOW {
            messages.clear();
        }
        *last = now;
        messages.insert(message.to_owned());
        messages.len() >= MERGE_FROM && messages.pop_first().is_some()
    }

    fn may_send(&mut self, ingress: &ObjectKey, r#type: EventType, now: Timestamp) -> bool {
        let bucket = (ingress.clone(), r#type == EventType::Warning);
        let (left, as_of) = self.allowances.entry(bucket).or_insert((BURST, now));
        *left = (*left + now.duration_since(*as_of).div_duration_f64(REFILL)).min(BURST);
        *as_of = now;
        let allowed = *left >= 1.0;
        if allowed {
            *left -= 1.0;
        }
        allowed
    }
}

/// Removes the Events that have had no update for an hour.
pub fn expire(store: &mut SimStore, now: Timestamp) {
    let is_over = |object: &&Object| matches!(object, Object::Event(event) if event.last_seen().is_some_and(|seen| seen + LIFETIME <= now));
    let expired: Vec<_> = store.all(Kind::Event).filter(is_over).map(Object::reference).collect();
    for event in &expired {
        store.remove(event);
    }
}
