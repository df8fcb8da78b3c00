//! The backends of a route's rule: which of them LBC keeps, and their target groups.

use std::sync::Arc;

use super::GatewayFaultKind as Fault;
use super::rules::RouteBuilder;
use super::{BackendFault, targets};
use crate::model::objects::gateway::{BackendRef, GrantParty, RouteRule};
use crate::model::objects::{Gateway, PortRef, Service};
use crate::model::{CoverageGap, Field, ForwardTarget, Kind, Lookup, ObjectKey, Origin, WeightedTarget};

const MAX_WEIGHT: i32 = 999;

/// Why a backend is dropped, and the field to change if that is not the backend's.
type Dropped = (BackendFault, Option<Origin>);

impl RouteBuilder<'_, '_> {
    /// The targets that a rule is left with, and the id of each one's target group. LBC builds those even for a rule
    /// that does not forward.
    pub fn targets(&mut self, rule: &RouteRule, at: &Field, forwards: bool) -> (Vec<WeightedTarget>, Vec<String>) {
        let (mut targets, mut ids, mut dropped) = (Vec::new(), Vec::new(), Vec::new());
        for (index, backend) in rule.backend_refs.iter().enumerate() {
            let (field, weight) = (at.child(format_args!("backendRefs[{index}]")), backend.weight.unwrap_or(1));
            match self.resolve(backend, &field, forwards && weight != 0) {
                Ok((target, id)) => {
                    if weight > MAX_WEIGHT {
                        self.fault(field.child("weight"), Fault::WeightTooHigh(weight));
                    }
                    targets.push(WeightedTarget { target, weight: Some(weight.min(MAX_WEIGHT)) });
                    ids.push(id);
                }
                Err((fault, origin)) => {
                    let origin = origin.unwrap_or_else(|| Origin::member(self.member.key(), field));
                    dropped.push((backend.key(self.member.key()), fault, origin));
                }
            }
        }
        let is_last = forwards && targets.iter().all(|target| target.weight == Some(0));
        for (backend, fault, origin) in dropped {
            self.build.fault(self.member.key(), origin, Fault::BackendDropped { backend, fault, is_last });
        }
        (targets, ids)
    }

    fn resolve(
        &mut self,
        backend: &BackendRef,
        field: &Field,
        takes_traffic: bool,
    ) -> Result<(ForwardTarget, String), Dropped> {
        let kind = match backend.kind() {
            "TargetGroupName" => return Ok((ForwardTarget::GroupName(backend.name.to_string()), String::new())),
            "Service" => Kind::Service,
            "Gateway" => Kind::Gateway,
            other => return Err((BackendFault::UnknownKind(other.to_owned()), None)),
        };
        let (key, number) = (backend.key(self.member.key()), backend.port.ok_or((BackendFault::NoPort, None))?);
        self.check_grant(kind, &key)?;
        if kind == Kind::Gateway {
            return self.gateway_backend(key, field);
        }
        let port = PortRef::Number(number);
        let service = match self.build.world.require::<Service>(&key) {
            Lookup::Missing => return Err((BackendFault::Missing, None)),
            Lookup::Found(found) if found.port(&port).is_none() => {
                return Err((BackendFault::PortMissing(number), None));
            }
            lookup => lookup.found().map(Arc::clone),
        };
        let backend = (key.clone(), port.clone());
        if !self.routing.backends.contains_key(&backend) {
            let config = targets::config(self, &key, service, &port, field);
            self.routing.backends.insert(backend.clone(), config.into());
        }
        let id = self.routing.backends.get_mut(&backend).and_then(|config| {
            config.takes_traffic |= takes_traffic;
            config.id.clone()
        });
        Ok((ForwardTarget::Service { service: key, port }, id.unwrap_or_default()))
    }

    /// A backend in another namespace needs a ReferenceGrant there. Where none could be read, one is assumed.
    fn check_grant(&self, kind: Kind, backend: &ObjectKey) -> Result<(), Dropped> {
        let (world, namespace) = (self.build.world, self.member.key().namespace());
        if backend.namespace() == namespace {
            return Ok(());
        }
        let is = |party: &GrantParty, kind: Kind| party.group == kind.api().group() && party.kind == <&str>::from(kind);
        let mut near = None;
        for grant in world.grants(backend.namespace(), namespace) {
            let mut from = grant.spec.from.iter().filter(|it| it.namespace.as_deref() == Some(namespace));
            let is_from = from.any(|party| is(party, self.member.kind()));
            let mut to = grant.spec.to.iter().filter(|party| is(party, kind));
            let at = |path| Origin::new(Kind::ReferenceGrant, &grant.metadata.key, Field::At(path));
            match (is_from, to.any(|party| party.name.as_deref().is_none_or(|name| name == backend.name()))) {
                (true, true) => return Ok(()),
                (false, true) => near = Some(at("spec.from")),
                (true, false) => near = near.or(Some(at("spec.to"))),
                _ => {}
            }
        }
        match world.coverage(Kind::ReferenceGrant).gap_at(backend) {
            None | Some(CoverageGap::NotInstalled) => Err((BackendFault::NotGranted, near)),
            Some(gap) => {
                world.note_blind_spot(Kind::ReferenceGrant, gap);
                Ok(())
            }
        }
    }

    fn gateway_backend(&self, key: ObjectKey, field: &Field) -> Result<(ForwardTarget, String), Dropped> {
        let is_programmed = match self.build.world.require::<Gateway>(&key) {
            Lookup::Missing => return Err((BackendFault::GatewayMissing, None)),
            Lookup::Unknown(_) => false,
            Lookup::Found(gateway) => {
                match gateway.status.programmed().filter(|it| it.is_true() && !it.message.is_empty()) {
                    // The condition's message is the load balancer's ARN.
                    Some(condition) if condition.message.split('/').nth(1) != Some("app") => {
                        return Err((BackendFault::NotAnAlb, None));
                    }
                    condition => condition.is_some(),
                }
            }
        };
        let target = ForwardTarget::GroupName(format!("Gateway {key}"));
        self.fault(field.clone(), Fault::GatewayAsBackend { gateway: key, is_programmed });
        Ok((target, String::new()))
    }
}
