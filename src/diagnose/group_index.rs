//! The index from groups to their members, and back.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::model::{ClassFault, GroupId, Member, MemberState, Membership, ObjectKey, Owner};

#[derive(Default)]
pub(super) struct GroupIndex {
    /// Boxed, since half of a tree's slots are empty.
    groups: HashMap<GroupId, BTreeMap<ObjectKey, Box<Membership>>>,
    groups_of: HashMap<ObjectKey, Vec<GroupId>>,
    unclassifiable: BTreeSet<ObjectKey>,
}

impl GroupIndex {
    /// Replaces an object's memberships, and adds the affected groups to `changed`.
    pub fn update(&mut self, key: &ObjectKey, memberships: Vec<Membership>, changed: &mut BTreeSet<GroupId>) {
        let groups: Vec<_> = memberships.iter().map(|membership| membership.group.clone()).collect();
        for left in self.groups_of.remove(key).into_iter().flatten().filter(|group| !groups.contains(group)) {
            if let Some(members) = self.groups.get_mut(&left) {
                members.remove(key);
                if members.is_empty() {
                    self.groups.remove(&left);
                }
            }
            changed.insert(left);
        }
        if !groups.is_empty() {
            self.groups_of.insert(key.clone(), groups);
        }

        self.unclassifiable.remove(key);
        for membership in memberships {
            if let MemberState::InvalidClass(ClassFault::SeveralDefaults { .. }) = membership.member.state {
                self.unclassifiable.insert(key.clone());
            }
            let members = self.groups.entry(membership.group.clone()).or_default();
            if members.get(key).is_none_or(|known| **known != membership) {
                changed.insert(membership.group.clone());
                members.insert(key.clone(), membership.into());
            }
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &ObjectKey> {
        self.groups_of.keys()
    }

    /// The member as it was when last indexed.
    pub fn member(&self, key: &ObjectKey) -> Option<&Member> {
        Some(&self.groups.get(self.groups_of.get(key)?.first()?)?.get(key)?.member)
    }

    /// The addresses in the status of LBC's, KIAC's and albscope's Ingresses, and of Gateways.
    pub fn addresses(&self) -> BTreeSet<&str> {
        let known = self.groups.iter().filter(|(id, _)| id.owner != Owner::Other);
        known.flat_map(|(_, members)| members.values()).filter_map(|it| it.member.address()).collect()
    }

    pub fn groups_of(&self, key: &ObjectKey) -> &[GroupId] {
        self.groups_of.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn groups(&self) -> impl Iterator<Item = &GroupId> {
        self.groups.keys()
    }

    /// Returns `None` for a group without members.
    pub fn memberships(&self, group: &GroupId) -> Option<impl Iterator<Item = &Membership>> {
        Some(self.groups.get(group)?.values().map(AsRef::as_ref))
    }

    pub fn unclassifiable(&self) -> Vec<ObjectKey> {
        self.unclassifiable.iter().cloned().collect()
    }
}
