//! A view of the world that remembers what it was asked.
//!
//! Whatever evaluates a group reads through one of these. What it read is, by construction,
//! exactly what the result depends on, so no check has to declare its dependencies.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::objects::Resource;
use super::{Coverage, Gap, Kind, Lookup, ObjectKey, ObjectRef, World};

pub struct Reader<'w> {
    world: &'w World,
    now: Timestamp,
    objects: RefCell<Vec<ObjectRef>>,
    blind_spots: RefCell<BTreeSet<(Kind, Gap)>>,
    expires: Cell<Option<Timestamp>>,
}

/// What a result depends on.
#[derive(Clone, Debug, Default)]
pub struct Reads {
    /// Sorted and without repeats.
    pub objects: Vec<ObjectRef>,
    /// When the passing of time alone may change it.
    pub expires: Option<Timestamp>,
}

impl<'w> Reader<'w> {
    pub fn new(world: &'w World, now: Timestamp) -> Self {
        Self { world, now, objects: RefCell::default(), blind_spots: RefCell::default(), expires: Cell::default() }
    }

    /// Looks up an object that could block the group. An unknown answer is a blind spot.
    pub fn require<T: Resource>(&self, key: &ObjectKey) -> Lookup<&'w Arc<T>> {
        let lookup = self.get(key);
        if let Lookup::Unknown(gap) = &lookup {
            self.note_blind_spot(T::KIND, gap.clone());
        }
        lookup
    }

    pub fn get<T: Resource>(&self, key: &ObjectKey) -> Lookup<&'w Arc<T>> {
        self.objects.borrow_mut().push(ObjectRef::new(T::KIND, key.clone()));
        self.world.get(key)
    }

    /// The Events of an object, or the EndpointSlices or TargetGroupBindings of a Service.
    pub fn about<T: Resource>(&self, subject: ObjectRef) -> impl Iterator<Item = &'w Arc<T>> + use<'w, T> {
        let found = self.world.about(&subject);
        self.objects.borrow_mut().push(subject);
        found
    }

    pub fn coverage(&self, kind: Kind) -> &'w Coverage {
        self.world.coverage(kind)
    }

    /// Whether `moment` has come. If not, the result is evaluated again when it does.
    ///
    /// This is the only clock, so a result cannot depend on the time without saying so.
    pub fn has_passed(&self, moment: Timestamp) -> bool {
        if moment > self.now {
            self.expires.set(Some(self.expires.get().map_or(moment, |earlier| earlier.min(moment))));
        }
        moment <= self.now
    }

    pub fn note_blind_spot(&self, kind: Kind, gap: Gap) {
        self.blind_spots.borrow_mut().insert((kind, gap));
    }

    /// What could block the group and could not be read, so far.
    pub fn blind_spots(&self) -> Vec<(Kind, Gap)> {
        self.blind_spots.borrow().iter().cloned().collect()
    }

    pub fn finish(self) -> Reads {
        let mut objects = self.objects.into_inner();
        objects.sort_unstable();
        objects.dedup();
        objects.shrink_to_fit();
        Reads { objects, expires: self.expires.get() }
    }
}
