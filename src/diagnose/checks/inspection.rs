//! What the configuration checks get to look at.

use crate::model::settings::Shared;
use crate::model::{AlbAddress, Blueprint, Controllers, Coverage, Group, Kind, LbcFlags, Reader};

pub struct Inspection<'a> {
    pub group: &'a Group,
    pub blueprint: &'a Blueprint,
    pub controllers: &'a Controllers,
    pub world: &'a Reader<'a>,
}

impl Inspection<'_> {
    pub fn flags(&self) -> &LbcFlags {
        &self.controllers.lbc.flags
    }

    /// If not, what no visible member provides may yet come from another.
    pub fn sees_every_member(&self) -> bool {
        self.group.id.is_implicit() || *self.world.coverage(Kind::Ingress) == Coverage::Complete
    }

    fn address(&self) -> Option<AlbAddress<'_>> {
        self.group.active().find_map(|member| AlbAddress::parse(member.ingress.address()?))
    }

    pub fn region(&self) -> Option<&str> {
        self.flags().region.as_deref().or_else(|| Some(self.address()?.region))
    }

    /// The value that the ALB has now, where that can be told.
    pub fn deployed(&self, setting: &Shared) -> Option<String> {
        match setting.name {
            "scheme" => Some(self.address()?.scheme.to_string()),
            _ => None,
        }
    }
}
