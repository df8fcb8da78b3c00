//! The index from groups to their member Ingresses, and back.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::model::objects::Ingress;
use crate::model::{ClassFault, GroupId, MemberState, Membership, ObjectKey, Owner};

#[derive(Default)]
pub(super) struct GroupIndex {
    groups: HashMap<GroupId, BTreeMap<ObjectKey, Membership>>,
    groups_of: HashMap<ObjectKey, Vec<GroupId>>,
    unclassifiable: BTreeSet<ObjectKey>,
}

impl GroupIndex {
    /// Replaces an Ingress's memberships, and adds the affected groups to `changed`.
    pub fn update(&mut self, ingress: &ObjectKey, memberships: Vec<Membership>, changed: &mut BTreeSet<GroupId>) {
        let groups: Vec<_> = memberships.iter().map(|membership| membership.group.clone()).collect();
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
        for membership in memberships {
            if let MemberState::InvalidClass(ClassFault::SeveralDefaults { .. }) = membership.member.state {
                self.unclassifiable.insert(ingress.clone());
            }
            let members = self.groups.entry(membership.group.clone()).or_default();
            if members.get(ingress) != Some(&membership) {
                changed.insert(membership.group.clone());
                members.insert(ingress.clone(), membership);
            }
        }
    }

    pub fn ingresses(&self) -> impl Iterator<Item = &ObjectKey> {
        self.groups_of.keys()
    }

    /// The Ingress as it was when last indexed.
    pub fn ingress(&self, key: &ObjectKey) -> Option<&Ingress> {
        Some(&self.groups.get(self.groups_of.get(key)?.first()?)?.get(key)?.member.ingress())
    }

    /// The addresses in the status of LBC's, KIAC's and albscope's Ingresses.
    pub fn addresses(&self) -> BTreeSet<&str> {
        let known = self.groups.iter().filter(|(id, _)| id.owner != Owner::Other);
        known.flat_map(|(_, members)| members.values()).filter_map(|it| it.member.address()).collect()
    }

    pub fn groups_of(&self, ingress: &ObjectKey) -> &[GroupId] {
        self.groups_of.get(ingress).map_or(&[], Vec::as_slice)
    }

    pub fn groups(&self) -> impl Iterator<Item = &GroupId> {
        self.groups.keys()
    }

    /// Returns `None` for a group without members.
    pub fn memberships(&self, group: &GroupId) -> Option<impl Iterator<Item = &Membership>> {
        self.groups.get(group).map(BTreeMap::values)
    }

    pub fn unclassifiable(&self) -> Vec<ObjectKey> {
        self.unclassifiable.iter().cloned().collect()
    }
}
