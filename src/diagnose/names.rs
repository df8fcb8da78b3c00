//! The groups and members that a name on the command line means.

use itertools::Itertools;

use super::Analyzer;
use crate::model::{GroupId, Kind, ObjectKey, ObjectRef};

impl Analyzer {
    /// The groups with this name, or of this member. Groups of different owners can share a name.
    pub fn groups_named(&self, name: &str) -> Vec<GroupId> {
        let keys = ObjectKey::parse_member(name).map(|key| self.members_named(&key)).unwrap_or_default();
        let of_members = keys.iter().flat_map(|key| self.current_groups_of(key)).collect_vec();
        // A Gateway's name means its own group, whichever routes have the same name.
        let is_gateway = self.reports.contains_key(&GroupId::of_gateway(name));
        self.reports
            .keys()
            .filter(|id| *id.name == *name || (of_members.contains(id) && !(is_gateway && id.is_gateway())))
            .cloned()
            .collect()
    }

    /// The members that a name means. Without a kind that is the Ingress, or else every Gateway and route of the name.
    pub fn members_named(&self, name: &ObjectKey) -> Vec<ObjectKey> {
        let exists = |object: &ObjectRef| self.world().object(object).found().is_some();
        let others = Kind::GATEWAY_MEMBERS.map(|kind| ObjectRef::new(kind, name.clone())).into_iter().filter(exists);
        let others = others.map(|object| object.member_key()).collect_vec();
        if others.is_empty() || exists(&name.member_object()) { vec![name.clone()] } else { others }
    }

    /// The groups that serve a member: each of a route's Gateways, but none of the groups that an Ingress is leaving.
    pub fn current_groups_of(&self, member: &ObjectKey) -> impl Iterator<Item = &GroupId> + use<'_> {
        self.groups_of(member).iter().take_while_inclusive(|id| id.is_gateway())
    }
}
