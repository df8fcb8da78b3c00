//! What a VPC offers a load balancer.

use crate::model::objects::StringMap;

#[derive(Clone, Debug, PartialEq)]
pub struct Subnet {
    pub id: String,
    pub zone: String,
    pub free_addresses: u32,
    pub tags: StringMap,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SecurityGroup {
    pub id: String,
    pub tags: StringMap,
}
