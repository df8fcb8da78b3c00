//! The targets that a target group is to have.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::estate::Binding;
use super::write::Endpoint;
use crate::model::objects::{EndpointSlice, Node, Pod, Service};
use crate::model::settings::TargetType;
use crate::model::{Kind, Lookup, ObjectRef, World};

/// Each with its pod, if that is waiting at its readiness gate.
pub type Targets = BTreeMap<Endpoint, Option<Arc<Pod>>>;

/// `None` where that cannot be told, in which case the targets stay as they are.
pub fn wanted_targets(binding: &Binding, world: &World) -> Option<Targets> {
    let service = match world.get::<Service>(&binding.service) {
        Lookup::Found(service) => service,
        Lookup::Missing => return Some(Targets::new()),
        Lookup::Unknown(_) => return None,
    };
    // A port that was renamed holds its Ingress back, and the pods behind it still serve.
    let port = service.port(&binding.port).or(service.spec.ports.first().filter(|_| service.spec.ports.len() == 1))?;
    let complete = |kind| world.coverage(kind).gap().is_none().then_some(());

    if binding.target_type == TargetType::Instance {
        complete(Kind::Node)?;
        let port = port.node_port?.try_into().ok()?;
        let selected =
            |node: &&Arc<Node>| binding.node_labels.iter().all(|(key, value)| node.metadata.label(key) == Some(value));
        let ids = world.all::<Node>().filter(selected).filter_map(|node| node.target_id());
        return Some(ids.map(|id| (Endpoint { id: id.into(), port }, None)).collect());
    }

    complete(Kind::EndpointSlice)?;
    let mut targets = Targets::new();
    for slice in world.about::<EndpointSlice>(&ObjectRef::new(Kind::Service, binding.service.clone())) {
        let number = slice.ports.iter().find(|it| it.name == port.name).and_then(|it| u16::try_from(it.port?).ok());
        for (endpoint, port) in slice.endpoints.iter().filter_map(|endpoint| Some((endpoint, number?))) {
            let pod = endpoint.pod().and_then(|name| world.get::<Pod>(&binding.service.sibling(name)).found());
            let gated = pod.filter(|pod| pod.is_at_gate() && endpoint.conditions.terminating != Some(true));
            let address = endpoint
                .addresses
                .first()
                .filter(|it| it.parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_ipv6() == binding.ipv6));
            if let Some(address) = address.filter(|_| endpoint.is_ready() || gated.is_some()) {
                targets.insert(
                    Endpoint { id: address.clone(), port },
                    gated.filter(|pod| !pod.has_passed_gate()).cloned(),
                );
            }
        }
    }
    Some(targets)
}
