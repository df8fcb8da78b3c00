//! The cache of all observed Kubernetes objects and AWS resources.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use strum::VariantArray;

use super::aws::AwsStore;
use super::endpoints::EndpointCounts;
use super::objects::Resource;
use super::selection::index_keys;
use super::{Coverage, CoverageGap, Kind, LabelQuery, Lookup, Object, ObjectKey, ObjectRef, SavedList, SavedObject};

/// An update to Kubernetes objects from a source: the cluster, files or the simulator.
#[derive(Clone, Debug, PartialEq)]
pub enum Observation {
    /// A complete list, which replaces every object of the kind. A partial list would look like deletions.
    Listed { kind: Kind, coverage: Coverage, objects: Vec<Object> },
    /// The object was created or updated.
    Changed(Object),
    /// The object was deleted, or was asked for by name and does not exist.
    Absent(ObjectRef),
    /// The object was asked for by name and could not be read.
    Unreadable(ObjectRef, CoverageGap),
    /// All the objects that a query selects. [`CoverageGap::Loading`] withdraws the answer.
    Answered(LabelQuery, Result<Vec<Object>, CoverageGap>),
}

/// A part of the [`World`] that an observation can change, and that a result can depend on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WorldKey {
    Coverage(Kind),
    /// This object, and the objects that have it as its [subject](Object::subject).
    Object(ObjectRef),
    /// The objects of one kind and namespace that have a certain label.
    Label(u64),
    Query(Arc<LabelQuery>),
}

impl WorldKey {
    pub fn query(&self) -> Option<&LabelQuery> {
        if let Self::Query(query) = self { Some(query) } else { None }
    }
}

#[derive(Clone, Debug)]
struct KindStore {
    coverage: Coverage,
    objects: BTreeMap<ObjectKey, Object>,
    /// The objects that were fetched by name without success, with the reason. `None` if the object does not exist.
    misses: BTreeMap<ObjectKey, Option<CoverageGap>>,
    /// The objects by subject and by label. `None` is never stored; it sorts first, and so starts a range query.
    index: BTreeSet<(WorldKey, Option<ObjectKey>)>,
    /// The endpoint counts by Service. Empty unless the kind is EndpointSlice.
    endpoints: HashMap<ObjectKey, EndpointCounts>,
}

#[derive(Clone, Debug)]
pub struct World {
    stores: [KindStore; Kind::VARIANTS.len()],
    answers: BTreeMap<LabelQuery, Result<Vec<Object>, CoverageGap>>,
    aws: AwsStore,
    /// Why there is no answer to a request that has none: it is loading, unless the World is a snapshot's.
    unanswered: CoverageGap,
}

impl Default for World {
    fn default() -> Self {
        let empty = |index: usize| KindStore {
            coverage: match Kind::VARIANTS[index] {
                kind if Kind::TARGETS.contains(&kind) => Coverage::Unchecked(CoverageGap::NotRead),
                Kind::Gateway => Coverage::Loading,
                // These are listed only where Gateways are.
                kind if kind.is_for_gateways() => Coverage::Unchecked(CoverageGap::NotInstalled),
                _ => Coverage::Loading,
            },
            objects: BTreeMap::new(),
            misses: BTreeMap::new(),
            index: BTreeSet::new(),
            endpoints: HashMap::new(),
        };
        Self {
            stores: std::array::from_fn(empty),
            answers: BTreeMap::new(),
            aws: AwsStore::default(),
            unanswered: CoverageGap::Loading,
        }
    }
}

impl World {
    pub fn aws(&self) -> &AwsStore {
        &self.aws
    }

    pub fn aws_mut(&mut self) -> &mut AwsStore {
        &mut self.aws
    }

    pub fn coverage(&self, kind: Kind) -> &Coverage {
        &self.store(kind).coverage
    }

    /// Whether the first list of some kind has yet to arrive.
    pub fn is_loading(&self) -> bool {
        Kind::diagnosed().any(|kind| *self.coverage(kind) == Coverage::Loading)
    }

    pub fn get<T: Resource>(&self, key: &ObjectKey) -> Lookup<&Arc<T>> {
        match self.lookup(T::KIND, key) {
            Lookup::Found(object) => T::of(object).map_or(Lookup::Missing, Lookup::Found),
            Lookup::Missing => Lookup::Missing,
            Lookup::Unknown(gap) => Lookup::Unknown(gap),
        }
    }

    pub fn object(&self, object: &ObjectRef) -> Lookup<&Object> {
        self.lookup(object.kind, &object.key)
    }

    fn lookup(&self, kind: Kind, key: &ObjectKey) -> Lookup<&Object> {
        let store = self.store(kind);
        if let Some(found) = store.objects.get(key) {
            return Lookup::Found(found);
        }
        let gap = store.misses.get(key).cloned().unwrap_or_else(|| store.coverage.gap_at(key));
        match gap {
            None => Lookup::Missing,
            Some(CoverageGap::Loading) => Lookup::Unknown(self.unanswered.clone()),
            Some(gap) => Lookup::Unknown(gap),
        }
    }

    pub fn saved_lists(&self) -> Vec<SavedList> {
        let list = |(store, &kind): (&KindStore, &Kind)| SavedList {
            kind,
            coverage: store.coverage.clone(),
            objects: store.objects.values().cloned().map(SavedObject).collect(),
            misses: store.misses.clone(),
        };
        self.stores.iter().zip(Kind::VARIANTS).map(list).collect()
    }

    pub fn answers(&self) -> impl Iterator<Item = (&LabelQuery, &Result<Vec<Object>, CoverageGap>)> {
        self.answers.iter()
    }

    /// Declares that nothing more will be read, so that what is missing is unread and not loading.
    pub fn close(&mut self) {
        self.unanswered = CoverageGap::NotRead;
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.store(kind).objects.values()
    }

    /// Every object of a kind, in key order.
    pub fn all<T: Resource>(&self) -> impl Iterator<Item = &Arc<T>> {
        self.of_kind(T::KIND).filter_map(T::of)
    }

    /// The objects of a kind whose [subject](Object::subject) is `subject`, in key order.
    pub fn about<T: Resource>(&self, subject: &ObjectRef) -> impl Iterator<Item = &Arc<T>> + use<'_, T> {
        self.indexed(T::KIND, WorldKey::Object(subject.clone())).filter_map(T::of)
    }

    pub(super) fn indexed(&self, kind: Kind, key: WorldKey) -> impl Iterator<Item = &Object> {
        let store = self.store(kind);
        let entries = store.index.range((key.clone(), None)..).take_while(move |(indexed, _)| *indexed == key);
        entries.inspect(|_| super::steps::step()).filter_map(|(_, object)| store.objects.get(object.as_ref()?))
    }

    /// A Service's endpoint counts. `None` if it has no EndpointSlice.
    pub fn endpoints(&self, service: &ObjectKey) -> Option<&EndpointCounts> {
        self.store(Kind::EndpointSlice).endpoints.get(service)
    }

    pub fn answer(&self, query: &LabelQuery) -> Result<&[Object], CoverageGap> {
        self.answers.get(query).ok_or_else(|| self.unanswered.clone())?.as_deref().map_err(CoverageGap::clone)
    }

    /// Applies an observation, and reports only actual changes: a relist mostly changes nothing.
    pub fn apply(&mut self, observation: Observation, changed: &mut impl FnMut(WorldKey)) {
        match observation {
            Observation::Listed { kind, coverage, objects } => {
                let store = self.store_mut(kind);
                if store.coverage == coverage {
                    store.replace(objects, changed);
                } else {
                    store.coverage = coverage;
                    store.misses.clear();
                    store.replace(objects, &mut |_| ());
                    store.compact();
                    changed(WorldKey::Coverage(kind));
                }
            }
            Observation::Changed(object) => self.store_mut(object.kind()).insert(object, changed),
            Observation::Absent(object) => self.store_mut(object.kind).record_miss(object, None, changed),
            Observation::Unreadable(object, gap) => self.store_mut(object.kind).record_miss(object, Some(gap), changed),
            Observation::Answered(query, answer) => {
                if self.answers.remove(&query).unwrap_or(Err(CoverageGap::Loading)) != answer {
                    changed(WorldKey::Query(Arc::new(query.clone())));
                }
                self.answers.extend((answer != Err(CoverageGap::Loading)).then_some((query, answer)));
            }
        }
    }

    fn store(&self, kind: Kind) -> &KindStore {
        &self.stores[kind as usize]
    }

    fn store_mut(&mut self, kind: Kind) -> &mut KindStore {
        &mut self.stores[kind as usize]
    }
}

impl KindStore {
    fn replace(&mut self, objects: Vec<Object>, changed: &mut impl FnMut(WorldKey)) {
        let mut gone: BTreeSet<_> = self.objects.keys().cloned().collect();
        for object in objects {
            gone.remove(object.key());
            self.insert(object, changed);
        }
        for key in gone {
            self.remove(&key, changed);
        }
    }

    /// Rebuilds the trees with full nodes. A list arrives in order, which leaves each node half empty.
    fn compact(&mut self) {
        self.objects = std::mem::take(&mut self.objects).into_iter().collect();
        self.index = std::mem::take(&mut self.index).into_iter().collect();
    }

    fn insert(&mut self, object: Object, changed: &mut impl FnMut(WorldKey)) {
        let key = object.key().clone();
        match self.objects.get(&key) {
            Some(cached) if *cached == object => return,
            Some(_) => self.remove(&key, changed),
            None => changed(WorldKey::Object(object.reference())),
        }
        if let (Object::EndpointSlice(slice), Some(service)) = (&object, object.subject()) {
            self.endpoints.entry(service.key).or_default().add(slice);
        }
        for under in keys_of(&object) {
            self.index.insert((under.clone(), Some(key.clone())));
            changed(under);
        }
        self.misses.remove(&key);
        self.objects.insert(key, object);
    }

    fn remove(&mut self, key: &ObjectKey, changed: &mut impl FnMut(WorldKey)) {
        let Some(object) = self.objects.remove(key) else { return };
        changed(WorldKey::Object(object.reference()));
        if let (Object::EndpointSlice(slice), Some(service)) = (&object, object.subject())
            && let Some(counts) = self.endpoints.get_mut(&service.key)
        {
            counts.remove(slice);
            if counts.slices == 0 {
                self.endpoints.remove(&service.key);
            }
        }
        for under in keys_of(&object) {
            self.index.remove(&(under.clone(), Some(key.clone())));
            changed(under);
        }
    }

    fn record_miss(&mut self, object: ObjectRef, gap: Option<CoverageGap>, changed: &mut impl FnMut(WorldKey)) {
        self.remove(&object.key, changed);
        // Store only results that the coverage does not already imply, so that deletions do not accumulate.
        let previous = if self.coverage.gap_at(&object.key) == gap {
            self.misses.remove(&object.key).unwrap_or_else(|| gap.clone())
        } else {
            self.misses.insert(object.key.clone(), gap.clone()).unwrap_or_else(|| self.coverage.gap_at(&object.key))
        };
        if previous != gap {
            changed(WorldKey::Object(object));
        }
    }
}

fn keys_of(object: &Object) -> impl Iterator<Item = WorldKey> {
    object.subject().map(WorldKey::Object).into_iter().chain(index_keys(object))
}
