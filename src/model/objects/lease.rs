//! The Leases by which controllers elect a leader.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Metadata;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Lease {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: LeaseSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LeaseSpec {
    pub holder_identity: Option<String>,
    pub lease_duration_seconds: Option<u32>,
    pub acquire_time: Option<Timestamp>,
    pub renew_time: Option<Timestamp>,
}
