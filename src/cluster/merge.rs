//! Turns the updates of many streams into one series of observations. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::error::RequestError;
use super::query::WatchStream;
use super::reflector::StreamUpdate;
use super::wire::{Delta, ListItem, MalformedObject, key_of};
use crate::model::{Coverage, CoverageGap, Kind, LabelQuery, Object, ObjectKey, ObjectRef, Observation};

#[derive(Default)]
pub(super) struct WatchStreamMerger {
    /// The streams that have sent at least one update.
    streams: BTreeMap<WatchStream, StreamCoverage>,
    /// The objects of streams that are narrower than a kind. A list of the kind must not remove these objects.
    extras: BTreeMap<WatchStream, BTreeMap<ObjectKey, Object>>,
    /// The queries whose answers have changed since the last `take`, so that a burst of updates sends each once.
    changed_queries: BTreeSet<LabelQuery>,
    /// The Services behind each webhook configuration that concerns Ingresses.
    webhooks: BTreeMap<ObjectKey, Vec<ObjectKey>>,
    observations: Vec<Observation>,
}

struct StreamCoverage {
    coverage: Coverage,
    failure: Option<RequestError>,
}

impl WatchStreamMerger {
    pub fn apply(&mut self, stream: &WatchStream, update: StreamUpdate) {
        if let WatchStream::Query(query) = stream {
            self.changed_queries.insert(query.clone());
        }
        match update {
            StreamUpdate::Listed(coverage, items) => self.replace(stream, coverage, items),
            StreamUpdate::Denied(gap) => self.replace(stream, Coverage::Unchecked(gap), Vec::new()),
            StreamUpdate::Delta(Delta::Changed(item)) => self.change(stream, item),
            StreamUpdate::Delta(Delta::Deleted(key)) => self.delete(stream, key),
            StreamUpdate::Failed(error) => self.fail(stream, error),
            StreamUpdate::Resumed => self.streams.get_mut(stream).into_iter().for_each(|status| status.failure = None),
        }
    }

    /// Forgets a stream that is no longer watched, so that its old data is never taken for current.
    pub fn forget(&mut self, stream: &WatchStream) {
        self.streams.remove(stream);
        self.extras.remove(stream);
        match stream {
            WatchStream::Named(object @ ObjectRef { kind: Kind::Secret, .. }) => {
                self.push(Observation::Unreadable(object.clone(), CoverageGap::Loading));
            }
            WatchStream::Kind(kind) => self.replace_kind(*kind, Coverage::OnRequest, Vec::new()),
            WatchStream::Query(query) => _ = self.changed_queries.insert(query.clone()),
            WatchStream::Named(_)
            | WatchStream::Part(_)
            | WatchStream::EventsOf(_)
            | WatchStream::Beta(_)
            | WatchStream::AutoModeBindings => {}
        }
    }

    /// After an outage, no stream counts as current until it has been listed again.
    pub fn fail_all(&mut self, error: &RequestError) {
        self.streams.values_mut().for_each(|status| status.failure = Some(error.clone()));
    }

    pub fn push(&mut self, observation: Observation) {
        self.observations.push(observation);
    }

    pub fn take(&mut self) -> Vec<Observation> {
        for query in std::mem::take(&mut self.changed_queries) {
            let stream = WatchStream::Query(query.clone());
            let answer = match self.streams.get(&stream).map(|status| &status.coverage) {
                None | Some(Coverage::Loading) => Err(CoverageGap::Loading),
                Some(Coverage::Unchecked(gap)) => Err(gap.clone()),
                Some(_) => Ok(self.extras.get(&stream).into_iter().flat_map(BTreeMap::values).cloned().collect()),
            };
            self.push(Observation::Answered(query, answer));
        }
        std::mem::take(&mut self.observations)
    }

    pub fn has_result(&self, stream: &WatchStream) -> bool {
        self.streams.contains_key(stream)
    }

    pub fn coverage(&self, kind: Kind) -> &Coverage {
        self.streams.get(&WatchStream::Kind(kind)).map_or(&Coverage::Loading, |status| &status.coverage)
    }

    /// The failures that make data stale or prevent listing Ingresses. Other kinds that were never read are left out.
    pub fn failures(&self) -> impl Iterator<Item = (&WatchStream, &RequestError)> {
        self.streams.iter().filter_map(|(stream, status)| {
            let matters = stream.kind() == Kind::Ingress || !matches!(status.coverage, Coverage::Unchecked(_));
            status.failure.as_ref().filter(|_| matters).map(|error| (stream, error))
        })
    }

    /// The Service and EndpointSlice streams of the webhooks that run outside the listed namespace.
    pub fn webhook_streams(&self) -> BTreeSet<WatchStream> {
        let beyond = |stream: &WatchStream, service: &ObjectKey| matches!(self.coverage(stream.kind()), Coverage::Namespace(read) if read != service.namespace());
        let streams = self.webhooks.values().flatten().flat_map(|service| {
            let named = WatchStream::Named(ObjectRef::new(Kind::Service, service.clone()));
            let selector = format!("kubernetes.io/service-name={}", service.name());
            let slices = WatchStream::Part(LabelQuery::new(Kind::EndpointSlice, service.namespace(), selector));
            [named, slices].into_iter().filter(move |stream| beyond(stream, service))
        });
        streams.collect()
    }

    fn replace(&mut self, stream: &WatchStream, coverage: Coverage, items: Vec<ListItem>) {
        let before = self.streams.insert(stream.clone(), StreamCoverage { coverage: coverage.clone(), failure: None });
        if before.is_none_or(|before| before.coverage != coverage) {
            log_coverage(stream, &coverage, items.len());
        }
        match (stream, coverage) {
            (WatchStream::Kind(kind), coverage) => self.replace_kind(*kind, coverage, items),
            (WatchStream::Named(object), coverage) if items.is_empty() => {
                self.extras.remove(stream);
                self.push(match coverage {
                    Coverage::Unchecked(gap) => Observation::Unreadable(object.clone(), gap),
                    _ => Observation::Absent(object.clone()),
                });
            }
            _ => {
                let mut gone = self.extras.remove(stream).unwrap_or_default();
                for item in items {
                    gone.remove(key_of(&item));
                    self.change(stream, item);
                }
                gone.into_keys().for_each(|key| self.delete(stream, key));
            }
        }
    }

    fn replace_kind(&mut self, kind: Kind, coverage: Coverage, items: Vec<ListItem>) {
        let (listed, malformed): (Vec<_>, Vec<_>) = items.into_iter().partition_result();
        if kind == Kind::ValidatingWebhookConfiguration {
            self.webhooks = listed.iter().map(|object| (object.key().clone(), webhook_services(object))).collect();
        }
        let is_beyond = |stream: &WatchStream| match stream {
            WatchStream::EventsOf(_) => !matches!(coverage, Coverage::Unchecked(_)),
            WatchStream::AutoModeBindings => true,
            WatchStream::Beta(_) => matches!(coverage, Coverage::Unchecked(_)),
            WatchStream::Query(_) => false,
            _ => coverage != Coverage::Complete,
        };
        let extras = self.extras.iter().filter(|(stream, _)| stream.kind() == kind && is_beyond(stream));
        let objects = extras.flat_map(|(_, held)| held.values().cloned()).chain(listed).collect();
        self.push(Observation::Listed { kind, coverage, objects });
        malformed.into_iter().for_each(|malformed| self.mark_unreadable(kind, malformed));
    }

    fn change(&mut self, stream: &WatchStream, item: ListItem) {
        let object = match item {
            Ok(object) => object,
            Err(malformed) => return self.mark_unreadable(stream.kind(), malformed),
        };
        match stream {
            WatchStream::Kind(Kind::ValidatingWebhookConfiguration) => {
                self.webhooks.insert(object.key().clone(), webhook_services(&object));
            }
            WatchStream::Kind(_) => {}
            _ => drop(self.extras.entry(stream.clone()).or_default().insert(object.key().clone(), object.clone())),
        }
        if !matches!(stream, WatchStream::Query(_)) {
            self.push(Observation::Changed(object));
        }
    }

    fn delete(&mut self, stream: &WatchStream, key: ObjectKey) {
        if let Some(held) = self.extras.get_mut(stream) {
            held.remove(&key);
        }
        if stream.kind() == Kind::ValidatingWebhookConfiguration {
            self.webhooks.remove(&key);
        }
        if !matches!(stream, WatchStream::Query(_)) {
            self.push(Observation::Absent(ObjectRef::new(stream.kind(), key)));
        }
    }

    fn mark_unreadable(&mut self, kind: Kind, MalformedObject { key, cause }: MalformedObject) {
        let object = ObjectRef::new(kind, key);
        tracing::warn!("{object} is not understood, and is left unchecked: {cause}");
        self.push(Observation::Unreadable(object, CoverageGap::Failed(cause)));
    }

    /// Records a stream's failure, and keeps the objects that were read earlier.
    fn fail(&mut self, stream: &WatchStream, error: RequestError) {
        tracing::debug!("reading {stream} failed: {error}");
        let loading = self.streams.get(stream).is_none_or(|status| status.coverage == Coverage::Loading);
        if loading && !error.is_global() {
            self.replace(stream, Coverage::Unchecked(CoverageGap::Failed(error.to_string())), Vec::new());
        }
        let status = self.streams.entry(stream.clone());
        status.or_insert(StreamCoverage { coverage: Coverage::Loading, failure: None }).failure = Some(error);
    }
}

fn webhook_services(object: &Object) -> Vec<ObjectKey> {
    let Object::ValidatingWebhookConfiguration(configuration) = object else { return Vec::new() };
    let covers_ingresses = |resource: &String| resource == "ingresses" || resource.starts_with('*');
    let webhooks = configuration.webhooks.iter();
    webhooks
        .filter(|webhook| webhook.rules.iter().flat_map(|rule| &rule.resources).any(covers_ingresses))
        .filter_map(|webhook| webhook.client_config.service.as_ref())
        .map(|service| ObjectKey::new(&service.namespace, &service.name))
        .collect()
}

fn log_coverage(stream: &WatchStream, coverage: &Coverage, count: usize) {
    match (stream, coverage) {
        (WatchStream::Part(_) | WatchStream::AutoModeBindings | WatchStream::Beta(_), _)
        | (WatchStream::Kind(Kind::Gateway), Coverage::Unchecked(CoverageGap::NotInstalled))
        | (WatchStream::Kind(Kind::AutoModeParams), Coverage::Unchecked(_)) => {
            tracing::debug!("read {stream}: {coverage:?}")
        }
        (_, Coverage::Unchecked(CoverageGap::Failed(cause))) => tracing::warn!("cannot read {stream}: {cause}"),
        (_, Coverage::Unchecked(CoverageGap::NotInstalled)) => tracing::info!("this cluster has no {stream}"),
        (_, Coverage::Unchecked(gap)) => tracing::warn!("cannot read {stream}: {}", gap.name()),
        (WatchStream::Kind(_), Coverage::Namespace(name)) => tracing::info!("listed {stream} in {name}: {count}"),
        (WatchStream::Kind(_), _) => tracing::info!("listed {stream}: {count}"),
        _ => tracing::debug!("read {stream}"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::wire;
    use crate::model::objects::Service;
    use crate::model::{Lookup, World};

    const SERVICES: WatchStream = WatchStream::Kind(Kind::Service);

    fn service(namespace: &str, name: &str) -> ListItem {
        wire::item(Kind::Service, &json!({"metadata": {"namespace": namespace, "name": name}}).to_string())
    }

    fn look_up(merger: &mut WatchStreamMerger, key: &str) -> Lookup<()> {
        let mut world = World::default();
        merger.observations.iter().for_each(|observation| world.apply(observation.clone(), &mut |_| ()));
        match world.get::<Service>(&key.parse().unwrap()) {
            Lookup::Found(_) => Lookup::Found(()),
            Lookup::Missing => Lookup::Missing,
            Lookup::Unknown(gap) => Lookup::Unknown(gap),
        }
    }

    #[test]
    fn a_failure_keeps_the_data_until_the_next_list() {
        let mut merger = WatchStreamMerger::default();
        merger.apply(&SERVICES, StreamUpdate::Listed(Coverage::Complete, vec![service("shop", "cart")]));
        merger.apply(&SERVICES, StreamUpdate::Failed(RequestError::Malformed));
        assert_eq!((look_up(&mut merger, "shop/cart"), merger.failures().count()), (Lookup::Found(()), 1));
        merger.apply(&SERVICES, StreamUpdate::Listed(Coverage::Complete, Vec::new()));
        assert_eq!((look_up(&mut merger, "shop/cart"), merger.failures().count()), (Lookup::Missing, 0));
    }

    #[test]
    fn a_kind_that_never_loads_is_unchecked_rather_than_stale() {
        let mut merger = WatchStreamMerger::default();
        merger.apply(&SERVICES, StreamUpdate::Failed(http::StatusCode::INTERNAL_SERVER_ERROR.into()));
        assert!(matches!(look_up(&mut merger, "shop/cart"), Lookup::Unknown(CoverageGap::Failed(_))));
        assert_eq!(merger.failures().count(), 0);
    }

    #[test]
    fn a_garbled_object_is_unknown_rather_than_missing() {
        let mut merger = WatchStreamMerger::default();
        let malformed = MalformedObject { key: ObjectKey::new("shop", "cart"), cause: "odd".into() };
        merger.apply(&SERVICES, StreamUpdate::Listed(Coverage::Complete, vec![Err(malformed)]));
        assert_eq!(look_up(&mut merger, "shop/cart"), Lookup::Unknown(CoverageGap::Failed("odd".into())));
    }

    #[test]
    fn a_webhooks_service_is_followed_outside_the_namespace_and_outlives_a_relist() {
        let kind = Kind::ValidatingWebhookConfiguration;
        let configuration = json!({"metadata": {"name": "lbc"}, "webhooks": [{
            "clientConfig": {"service": {"namespace": "kube-system", "name": "hook"}},
            "rules": [{"resources": ["ingresses"]}]}]});
        let shop = || StreamUpdate::Listed(Coverage::Namespace("shop".into()), Vec::new());
        let mut merger = WatchStreamMerger::default();
        let items = vec![wire::item(kind, &configuration.to_string())];
        merger.apply(&WatchStream::Kind(kind), StreamUpdate::Listed(Coverage::Complete, items));
        merger.apply(&SERVICES, shop());

        let hook = merger.webhook_streams().into_iter().exactly_one().unwrap();
        merger.apply(&hook, StreamUpdate::Listed(Coverage::Complete, vec![service("kube-system", "hook")]));
        merger.apply(&SERVICES, shop());
        assert_eq!(look_up(&mut merger, "kube-system/hook"), Lookup::Found(()));
    }
}
