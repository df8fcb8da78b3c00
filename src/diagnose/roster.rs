//! Who sits in which group.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::model::objects::Ingress;
use crate::model::{ClassFault, GroupId, ObjectKey, Owner, Seat, Standing};

#[derive(Default)]
pub(super) struct Roster {
    groups: HashMap<GroupId, BTreeMap<ObjectKey, Seat>>,
    groups_of: HashMap<ObjectKey, Vec<GroupId>>,
    unclassifiable: BTreeSet<ObjectKey>,
}

impl Roster {
    /// Replaces an Ingress's seats, and adds the groups for which that is news to `changed`.
    pub fn seat(&mut self, ingress: &ObjectKey, seats: Vec<Seat>, changed: &mut BTreeSet<GroupId>) {
        let groups: Vec<_> = seats.iter().map(|seat| seat.group.clone()).collect();
        for left in self.groups_of.remove(ingress).into_iter().flatten().filter(|group| !groups.contains(group)) {
            if let Some(members) = self.groups.get_mut(&left) {
                members.remove(ingress);
                if members.is_empty() {
                    self.groups.remove(&left);
                }
            }
            changed.insert(left);
        }
        if !groups.is_empty() {
            self.groups_of.insert(ingress.clone(), groups);
        }

        self.unclassifiable.remove(ingress);
        for seat in seats {
            if let Standing::InvalidClass(ClassFault::SeveralDefaults { .. }) = seat.member.standing {
                self.unclassifiable.insert(ingress.clone());
            }
            let members = self.groups.entry(seat.group.clone()).or_default();
            if members.get(ingress) != Some(&seat) {
                changed.insert(seat.group.clone());
                members.insert(ingress.clone(), seat);
            }
        }
    }

    pub fn ingresses(&self) -> impl Iterator<Item = &ObjectKey> {
        self.groups_of.keys()
    }

    /// An Ingress as it was when last seated.
    pub fn ingress(&self, key: &ObjectKey) -> Option<&Ingress> {
        Some(&self.groups.get(self.groups_of.get(key)?.first()?)?.get(key)?.member.ingress)
    }

    /// The addresses that the known owners have published.
    pub fn addresses(&self) -> BTreeSet<&str> {
        let seats = self.groups.iter().filter(|(id, _)| id.owner != Owner::Other).flat_map(|(_, seats)| seats.values());
        seats.filter_map(|seat| seat.member.ingress.address()).collect()
    }

    pub fn groups_of(&self, ingress: &ObjectKey) -> &[GroupId] {
        self.groups_of.get(ingress).map_or(&[], Vec::as_slice)
    }

    pub fn groups(&self) -> impl Iterator<Item = &GroupId> {
        self.groups.keys()
    }

    /// `None` for a group that no longer has any.
    pub fn seats(&self, group: &GroupId) -> Option<impl Iterator<Item = &Seat>> {
        self.groups.get(group).map(BTreeMap::values)
    }

    /// The Ingresses caught between several default classes.
    pub fn unclassifiable(&self) -> Vec<ObjectKey> {
        self.unclassifiable.iter().cloned().collect()
    }
}
