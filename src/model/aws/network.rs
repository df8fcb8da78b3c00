//! A VPC's subnets and security groups.

use serde::{Deserialize, Serialize};

use crate::model::objects::StringMap;

#[derive(Clone, Debug, PartialEq)]
pub struct Subnet {
    pub id: String,
    pub zone: String,
    /// Whether the subnet is in a Local Zone, in a Wavelength Zone or on an Outpost.
    pub is_edge: bool,
    pub free_addresses: u32,
    pub tags: StringMap,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SecurityGroup {
    pub id: String,
    pub tags: StringMap,
    /// The rules that admit TCP, one for each source.
    pub inbound: Vec<InboundRule>,
}

impl SecurityGroup {
    /// The sources that may connect to a port.
    pub fn sources(&self, port: u16) -> impl Iterator<Item = &str> {
        let rules = self.inbound.iter().filter(move |rule| (rule.ports.0..=rule.ports.1).contains(&port));
        rules.map(|rule| rule.source.as_str())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InboundRule {
    pub ports: (u16, u16),
    /// A CIDR, a prefix list or a security group.
    pub source: String,
}

/// A subnet or security group as an annotation names it: by id, or else by its Name tag.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum NetworkName {
    Subnet(String),
    SecurityGroup(String),
}

/// The subnets or security groups to list.
#[derive(Clone, Copy, Debug)]
pub enum NetworkFilter<'a> {
    Vpc(&'a str),
    /// An id, or else a Name tag.
    Name(&'a str),
}
