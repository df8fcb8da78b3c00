//! What the status of a Gateway and of its routes shows of LBC's progress.

use std::sync::Arc;

use itertools::Itertools;

use crate::model::objects::gateway::{ConditionStatus, Gateway, GatewayCondition};
use crate::model::{Kind, Member, Object};

impl Member {
    /// LBC's conditions on a route, for the Gateway of this group or for a ListenerSet.
    pub fn route_conditions(&self) -> impl Iterator<Item = &GatewayCondition> {
        let gateway = self.gateway().map(|gateway| &gateway.metadata.key);
        let reports = self.route().into_iter().flat_map(|route| {
            route.reports().filter(|(parent, _)| route.parents().map(|(.., named)| named).contains(parent))
        });
        let own = reports.filter(move |(parent, _)| parent.kind == Kind::ListenerSet || Some(&parent.key) == gateway);
        own.flat_map(|(_, conditions)| conditions)
    }

    /// The condition in which LBC refuses a route, or one of its backends, as the route is now.
    pub fn refusal(&self) -> Option<&GatewayCondition> {
        let is_false = |it: &&GatewayCondition| it.status == ConditionStatus::False && it.is_current(self.metadata());
        self.route_conditions().find(is_false).filter(|_| !self.metadata().is_proposed)
    }

    /// Whether LBC has read the spec that the member has now. It says so before it deploys.
    pub fn is_acknowledged(&self) -> bool {
        let is_current = |condition: &GatewayCondition| condition.is_current(self.metadata());
        !self.metadata().is_proposed
            && match self.object() {
                Object::Gateway(gateway) => gateway.status.accepted().is_some_and(is_current),
                Object::ListenerSet(set) => set.status.accepted().is_some_and(is_current),
                Object::HTTPRoute(_) | Object::GRPCRoute(_) => self.route_conditions().any(is_current),
                _ => true,
            }
    }

    /// Whether the status suggests that AWS has accepted the member. A Gateway keeps its address through any failure.
    pub fn seems_deployed(&self) -> bool {
        let is_accepted = |gateway: &Arc<Gateway>| {
            gateway.status.accepted().is_some_and(GatewayCondition::is_true) && self.is_acknowledged()
        };
        self.address().is_some() && self.gateway().is_none_or(is_accepted)
    }
}
