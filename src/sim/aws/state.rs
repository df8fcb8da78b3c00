//! What the account holds, each resource by its ARN.

use std::collections::BTreeMap;

use crate::model::Quotas;
use crate::model::aws::{Certificate, LiveListener, LoadBalancer, Stack, StackEvent, TargetGroup, TargetHealth};

pub struct Account {
    pub quotas: Quotas,
    pub load_balancers: BTreeMap<String, Balancer>,
    pub target_groups: BTreeMap<String, Backend>,
    pub certificates: BTreeMap<String, Certificate>,
    pub stacks: BTreeMap<String, StackHistory>,
}

pub struct Balancer {
    pub description: LoadBalancer,
    pub listeners: Vec<LiveListener>,
}

pub struct Backend {
    pub description: TargetGroup,
    /// The ARN of the load balancer that forwards to it.
    pub load_balancer: Option<String>,
    pub targets: Vec<TargetHealth>,
}

pub struct StackHistory {
    pub description: Stack,
    /// Those of its latest operation, oldest first.
    pub events: Vec<StackEvent>,
}

impl Default for Account {
    fn default() -> Self {
        Self {
            quotas: Quotas::DEFAULT,
            load_balancers: BTreeMap::new(),
            target_groups: BTreeMap::new(),
            certificates: BTreeMap::new(),
            stacks: BTreeMap::new(),
        }
    }
}
