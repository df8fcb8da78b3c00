//! Resolution of Gateways, ListenerSets and routes to the groups that they are members of.

use std::sync::Arc;

use itertools::Itertools;

use crate::model::objects::{Gateway, GatewayClass, GatewayRoute, ListenerSet, Resource};
use crate::model::{
    Coverage, Field, GatewayMember, GroupId, Kind, Lookup, Member, MemberSource, MemberState, Membership, Object,
    ObjectKey, ObjectRef, World, WorldKey, is_alb_like,
};

/// Words in the names of other implementations' classes. Many create their class themselves, so files lack it.
const OTHER_CLASSES: [&str; 14] = [
    "agentgateway",
    "azure",
    "cilium",
    "contour",
    "eg",
    "envoy",
    "gke",
    "haproxy",
    "istio",
    "kgateway",
    "kong",
    "lattice",
    "nginx",
    "traefik",
];

/// The object's membership of the group of each of LBC's Gateways that it is, or names.
pub fn gateway_memberships(world: &World, object: &Object) -> Vec<Membership> {
    let named = match (object, object.route()) {
        (Object::ListenerSet(set), _) => Vec::from_iter(set.parent()),
        (_, Some(route)) => route.parents().filter_map(|(.., parent)| gateway_of(world, parent)).unique().collect(),
        _ => vec![object.reference()],
    };
    let gateways = named.iter().filter_map(|gateway| world.get::<Gateway>(&gateway.key).found());
    let membership = |gateway: &Arc<Gateway>| {
        let source = GatewayMember {
            key: object.reference().member_key(),
            object: object.clone(),
            gateway: Arc::clone(gateway),
        };
        let state = match (gateway.metadata.is_terminating(), object.kind()) {
            (false, _) => MemberState::Active,
            (true, Kind::Gateway) => MemberState::Terminating,
            (true, _) => MemberState::Leaving,
        };
        let order = Kind::GATEWAY_MEMBERS.iter().position(|kind| *kind == object.kind()).unwrap_or_default() as i32;
        let source = MemberSource::Gateway(Arc::new(source));
        let member = Member { source, params: None, state, claimed: gateway.is_claimed(), order };
        Membership { group: GroupId::of_gateway(gateway.metadata.key.as_str()), member, blind_spot: None }
    };
    gateways.filter(|gateway| is_for_lbc(world, gateway) && is_in_scope(world, gateway)).map(membership).collect()
}

fn gateway_of(world: &World, parent: ObjectRef) -> Option<ObjectRef> {
    if parent.kind == Kind::Gateway { Some(parent) } else { world.get::<ListenerSet>(&parent.key).found()?.parent() }
}

/// Whether a Gateway is meant for one of LBC's ALBs. Without its class, that is a guess from the Gateway itself.
fn is_for_lbc(world: &World, gateway: &Gateway) -> bool {
    let class = &gateway.spec.gateway_class_name;
    let is_nlb = || class.contains("nlb") || gateway.spec.listeners.iter().all(|it| !it.protocol.starts_with("HTTP"));
    let is_configured =
        || gateway.parameters().is_some_and(|it| it.kind.as_deref() == Some("LoadBalancerConfiguration")) && !is_nlb();
    let is_anothers = || !class.contains("aws") && class.split(['-', '.']).any(|word| OTHER_CLASSES.contains(&word));
    gateway.is_claimed()
        || match world.get::<GatewayClass>(&ObjectKey::global(class)) {
            Lookup::Found(class) => class.is_lbcs(),
            _ if is_configured() => true,
            _ if is_anothers() => false,
            _ if is_alb_like(class) => true,
            Lookup::Missing => world.all::<GatewayClass>().any(|class| class.is_lbcs()) && !is_nlb(),
            Lookup::Unknown(_) => false,
        }
}

/// Where one namespace is read, another's Gateway matters only if something in that one names it.
fn is_in_scope(world: &World, gateway: &Gateway) -> bool {
    let Coverage::Namespace(read) = world.coverage(Kind::HTTPRoute) else { return true };
    let gateway = ObjectRef::new(Kind::Gateway, gateway.metadata.key.clone());
    gateway.key.namespace() == read || members_naming(world, &gateway).any(|object| object.key().namespace() == read)
}

/// The ListenerSets and routes that name a parent, and the routes that name those ListenerSets.
pub fn members_naming<'w>(world: &'w World, parent: &ObjectRef) -> impl Iterator<Item = &'w Object> + use<'w> {
    let naming = move |kind, parent: ObjectRef| world.indexed(kind, WorldKey::Object(parent));
    let routes = move |parent: ObjectRef| Kind::ROUTES.into_iter().flat_map(move |kind| naming(kind, parent.clone()));
    let sets = naming(Kind::ListenerSet, parent.clone());
    routes(parent.clone()).chain(sets.flat_map(move |set| [set].into_iter().chain(routes(set.reference()))))
}

/// The parents of a route or ListenerSet that were not found, each with its field and whether it surely does not exist.
pub fn missing_parents(world: &World, object: &Object) -> Vec<(Field, ObjectRef, bool)> {
    let is_standard = |group: Option<&str>| group.is_none_or(|group| group == Kind::Gateway.api().group());
    let of_route = object.route().into_iter().flat_map(GatewayRoute::parents);
    let of_route = of_route.filter(|(_, reference, _)| is_standard(reference.group.as_deref()));
    let of_set = ListenerSet::of(object).and_then(|set| Some((None, set.parent()?)));
    let missing =
        of_route.map(|(index, _, parent)| (Some(index), parent)).chain(of_set).filter_map(|(index, parent)| {
            let is_certain = match world.object(&parent) {
                Lookup::Found(_) => return None,
                lookup => lookup == Lookup::Missing,
            };
            let field = index
                .map_or(Field::At("spec.parentRef"), |index| Field::nested(format_args!("spec.parentRefs[{index}]")));
            Some((field, parent, is_certain))
        });
    missing.collect()
}

impl Object {
    /// The objects that one of a Gateway's objects names: parents, classes, configurations, Services and Secrets.
    pub fn gateway_references(&self) -> Vec<ObjectRef> {
        let (key, new) = (self.key(), ObjectRef::new);
        let beside = |kind, name: &str| new(kind, key.sibling(name));
        match self {
            Self::GatewayClass(class) => Vec::from_iter(
                class.spec.parameters_ref.as_ref().map(|it| new(Kind::LoadBalancerConfiguration, it.key(key))),
            ),
            Self::Gateway(gateway) => {
                let own = gateway.parameters().map(|it| beside(Kind::LoadBalancerConfiguration, &it.name));
                own.into_iter()
                    .chain([new(Kind::GatewayClass, ObjectKey::global(&gateway.spec.gateway_class_name))])
                    .collect()
            }
            Self::ListenerSet(set) => Vec::from_iter(set.parent()),
            Self::LoadBalancerConfiguration(it) => Vec::from_iter(
                it.spec
                    .default_target_group_configuration
                    .as_ref()
                    .map(|it| beside(Kind::TargetGroupConfiguration, &it.name)),
            ),
            Self::ListenerRuleConfiguration(it) => Vec::from_iter(it.secret().map(|secret| new(Kind::Secret, secret))),
            _ => {
                let rules = self.route().into_iter().flat_map(GatewayRoute::rules).map(|(_, rule)| rule);
                let named = rules.flat_map(|rule| {
                    let services = rule.backend_refs.iter().filter(|backend| backend.kind() == "Service");
                    let extensions = rule.filters.iter().filter_map(|filter| filter.extension_ref.as_ref());
                    let extensions = extensions.map(move |it| beside(Kind::ListenerRuleConfiguration, &it.name));
                    services.map(move |backend| new(Kind::Service, backend.key(key))).chain(extensions)
                });
                self.route()
                    .into_iter()
                    .flat_map(GatewayRoute::parents)
                    .map(|(.., parent)| parent)
                    .chain(named)
                    .collect()
            }
        }
    }
}
