//! What the status of a Gateway and of its routes shows of LBC's progress.

use std::sync::Arc;

use itertools::Itertools;

use crate::model::objects::gateway::{Gateway, GatewayCondition};
use crate::model::{Kind, Member};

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

    /// Whether LBC has read the spec that a Gateway or a route has now. It says so before it deploys.
    pub fn is_acknowledged(&self) -> bool {
        let is_current = |condition: &GatewayCondition| condition.is_current(self.metadata());
        !self.metadata().is_proposed
            && match self.kind() {
                Kind::Gateway => self.gateway().and_then(|it| it.status.accepted()).is_some_and(is_current),
                Kind::HTTPRoute | Kind::GRPCRoute => self.route_conditions().any(is_current),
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
