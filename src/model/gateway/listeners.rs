//! The listeners of a Gateway and of its ListenerSets, and the routes that attach to each.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::IpAddr;
use std::ops::Range;

use itertools::Itertools;

use super::GatewayFaultKind as Fault;
use super::settings::Configurations;
use super::{Build, ListenerFault, Rejection};
use crate::model::objects::gateway::{Allowed, FromNamespaces, GatewayListener};
use crate::model::objects::{GatewayRoute, LabelSelector, Metadata, Namespace};
use crate::model::settings::ListenerSettings;
use crate::model::{
    CoverageGap, Field, Group, Kind, Lookup, Member, MemberConfig, ObjectKey, ObjectRef, Origin, Protocol, Sourced,
};

#[derive(Default)]
pub(super) struct Listeners<'a> {
    /// In the order in which LBC judges them: the Gateway's, then those of each ListenerSet from the oldest.
    all: Vec<DeclaredListener<'a>>,
    /// The Gateway and the ListenerSets that it allows, each with the range of its listeners.
    owners: Vec<(&'a Member, Range<usize>)>,
    by_parent: HashMap<ObjectRef, Option<Range<usize>>>,
}

struct DeclaredListener<'a> {
    owner: &'a Member,
    index: usize,
    spec: &'a GatewayListener,
    protocol: Result<Protocol, ListenerFault>,
    /// The routes that would attach if the listener were valid.
    routes: Vec<ObjectKey>,
}

/// A hostname of a route's rules, with its index in the route unless it is the listener's.
pub(super) type Host<'a> = (&'a str, Option<usize>);

/// A route on one port of the ALB.
pub(super) struct Attachment<'a> {
    pub port: u16,
    pub protocol: Protocol,
    /// Empty if the route takes any host.
    pub hosts: Vec<Host<'a>>,
}

impl DeclaredListener<'_> {
    fn field(&self, rest: &str) -> Field {
        Field::nested(format_args!("spec.listeners[{}]{rest}", self.index))
    }
}

impl<'a> Listeners<'a> {
    pub fn of(build: &Build<'a>, group: &'a Group) -> Self {
        let (mut listeners, mut protocols, mut hostnames) = (Self::default(), HashMap::new(), HashSet::new());
        let owners = group.members.iter().filter(|member| member.route().is_none());
        for owner in owners.sorted_by_key(|member| (member.order, member.age_key())) {
            let is_allowed = owner.kind() == Kind::Gateway || allows_set(build, owner);
            let start = listeners.all.len();
            for (index, spec) in owner.listeners().iter().enumerate().filter(|_| is_allowed) {
                let protocol = validate(spec, &mut protocols, &mut hostnames);
                listeners.all.push(DeclaredListener { owner, index, spec, protocol, routes: Vec::new() });
            }
            let range = is_allowed.then_some(start..listeners.all.len());
            listeners.owners.extend(range.clone().map(|range| (owner, range)));
            listeners.by_parent.insert(owner.key().member_object(), range);
        }
        listeners
    }

    /// Whether a valid listener has this `protocolPort`.
    pub fn has(&self, name: &str) -> bool {
        let port = name.split_once(':').and_then(|(protocol, port)| Some((protocol, port.parse().ok()?)));
        self.all.iter().any(|it| it.protocol.is_ok() && Some((it.spec.protocol.as_str(), it.spec.port)) == port)
    }

    /// Whether no route of another namespace can attach.
    pub fn admit_only(&self, namespace: &str) -> bool {
        self.all.iter().all(|listener| {
            listener.owner.key().namespace() == namespace
                && from(listener.spec.allowed_routes.as_ref()).is_none_or(|from| from == FromNamespaces::Same)
        })
    }

    /// Tries each of a route's references to this Gateway. Returns the ports that it ends up on, lowest first.
    pub fn attach(&mut self, build: &Build<'a>, member: &'a Member, route: &'a GatewayRoute) -> Vec<Attachment<'a>> {
        let mut tried = BTreeMap::new();
        for (index, reference, parent) in route.parents() {
            let Some(range) = self.by_parent.get(&parent) else { continue };
            let fitting = range.clone().into_iter().flatten().filter(|position| {
                let spec = self.all[*position].spec;
                reference.section_name.as_deref().is_none_or(|name| name == spec.name)
                    && reference.port.is_none_or(|port| port == spec.port)
            });
            let outcomes = fitting.map(|position| {
                let outcome = tried.entry(position).or_insert_with(|| admit(build, &self.all[position], member, route));
                outcome.as_ref().err().copied()
            });
            let rejections: Vec<_> = outcomes.collect();
            if !rejections.contains(&None) {
                let unfit = if range.is_some() { Rejection::NoSuchListener } else { Rejection::ParentNotAllowed };
                reject(build, member, index, parent, rejections.into_iter().flatten().max().unwrap_or(unfit));
            }
        }
        let admitted = tried.into_iter().filter_map(|(position, hosts)| Some((position, hosts.ok()?))).collect_vec();
        // A route of several Gateways may have a hostname for each.
        if route.parents().all(|(.., parent)| self.by_parent.contains_key(&parent)) {
            note_unserved(build, member, route, &admitted);
        }
        let by_port = admitted.into_iter().into_group_map_by(|(position, _)| self.all[*position].spec.port);
        let by_port = by_port.into_iter().sorted_by_key(|(port, _)| *port);
        by_port.filter_map(|(port, admitted)| self.on_port(build, member, route, port, admitted)).collect()
    }

    /// Joins a route's listeners of one port. LBC keeps the hostnames that any of them narrowed, if there are some.
    fn on_port(
        &mut self,
        build: &Build<'a>,
        member: &Member,
        route: &'a GatewayRoute,
        port: u16,
        admitted: Vec<(usize, Vec<Host<'a>>)>,
    ) -> Option<Attachment<'a>> {
        let Some(protocol) = admitted.iter().find_map(|(position, _)| self.all[*position].protocol.clone().ok()) else {
            admitted.iter().for_each(|(position, _)| self.all[*position].routes.push(member.key().clone()));
            return None;
        };
        let own = route.spec.hostnames.iter().zip(0..).map(|(host, index)| (host.as_str(), Some(index)));
        let Some((narrowing, _)) = admitted.iter().find(|(_, hosts)| !hosts.is_empty()) else {
            return Some(Attachment { port, protocol, hosts: own.collect() });
        };
        let hosts = admitted.iter().flat_map(|(_, hosts)| hosts).copied().unique_by(|(host, _)| *host).collect_vec();
        if admitted.iter().any(|(position, hosts)| hosts.is_empty() && self.all[*position].protocol.is_ok()) {
            let lost = own.filter(|(host, _)| hosts.iter().all(|(kept, _)| kept != host));
            let lost = lost.map(|(host, _)| host.to_owned()).collect_vec();
            if !lost.is_empty() || route.spec.hostnames.is_empty() {
                let (listener, route) = (&self.all[*narrowing], member.key().clone());
                build.fault_at(
                    listener.owner.key(),
                    listener.field(".hostname"),
                    Fault::HostnamesLost { port, route, lost },
                );
            }
        }
        Some(Attachment { port, protocol, hosts })
    }

    /// The configs of the Gateway and of its ListenerSets, once the `routes` are attached to the ALB's `ports`.
    pub fn owner_configs(
        &self,
        build: &Build<'a>,
        configurations: &Configurations<'_>,
        ports: &BTreeMap<u16, Protocol>,
        routes: &[MemberConfig],
    ) -> Vec<MemberConfig> {
        for listener in &self.all {
            let Err(fault) = listener.protocol.clone() else { continue };
            let (name, routes) = (listener.spec.name.clone(), listener.routes.clone());
            build.fault_at(listener.owner.key(), listener.field(""), Fault::ListenerDropped { name, fault, routes });
        }
        let is_secure = |port: &u16| ports.get(port) == Some(&Protocol::Https);
        let config = |(owner, range): &(&Member, Range<usize>)| {
            let valid = self.all[range.clone()].iter().filter(|listener| listener.protocol.is_ok());
            let mut hosts = valid.into_group_map_by(|listener| listener.spec.port);
            // The Gateway holds the certificates of every port, a ListenerSet's included.
            let own = match owner.kind() {
                Kind::Gateway => ports.clone(),
                _ => hosts.keys().filter_map(|port| Some((*port, *ports.get(port)?))).collect(),
            };
            let secure = own.keys().copied().filter(is_secure).map(|port| {
                let named = hosts.remove(&port).into_iter().flatten();
                let named = named.filter_map(|it| Some((it.spec.hostname.clone()?, it.field(".hostname"))));
                configurations.secure_port(port, named.collect())
            });
            let secure_ports = secure.collect();
            let origin = Origin::member(owner.key(), Field::At("spec.listeners"));
            MemberConfig {
                secure_ports,
                ..MemberConfig::blank(owner, ListenerSettings::on(Sourced { value: own, origin }))
            }
        };
        let owners = self.owners.iter().map(config).collect_vec();

        let secure = owners.iter().chain(routes).flat_map(|config| &config.secure_ports);
        let certified: HashSet<_> =
            secure.filter(|it| it.explicit.is_some() || !it.hosts.is_empty()).map(|it| it.port).collect();
        let mut bare: HashSet<_> = ports.keys().filter(|port| is_secure(port) && !certified.contains(port)).collect();
        bare.retain(|_| configurations.is_whole);
        // The Gateway's own listener did no harm until a route attached, whereas a ListenerSet comes with its routes.
        for listener in self.all.iter().filter(|it| it.protocol.is_ok() && bare.remove(&it.spec.port)) {
            let port = listener.spec.port;
            let first = routes.iter().find(|config| config.secure_ports.iter().any(|it| it.port == port));
            match first.filter(|_| listener.owner.kind() == Kind::Gateway) {
                _ if let Some(entry) = configurations.discarding.get(&format!("HTTPS:{port}")) => {
                    build.fault(build.key, entry.clone(), Fault::NoCertificate(port))
                }
                Some(route) => build.fault_at(route.key(), Field::At("spec.hostnames"), Fault::NoCertificate(port)),
                None => build.fault_at(listener.owner.key(), listener.field(""), Fault::NoCertificate(port)),
            }
        }
        owners
    }
}

fn validate<'a>(
    spec: &'a GatewayListener,
    protocols: &mut HashMap<u16, Protocol>,
    hostnames: &mut HashSet<(u16, &'a str)>,
) -> Result<Protocol, ListenerFault> {
    let mut kinds = spec.allowed_routes.iter().flat_map(|allowed| &allowed.kinds);
    if let Some(other) = kinds.find(|it| !it.kind.parse().is_ok_and(|kind| Kind::ROUTES.contains(&kind))) {
        return Err(ListenerFault::Kind(other.kind.clone()));
    }
    let protocol = spec.protocol.parse().map_err(|_| ListenerFault::Protocol(spec.protocol.clone()))?;
    let first = *protocols.entry(spec.port).or_insert(protocol);
    match &spec.hostname {
        Some(host) if !hostnames.insert((spec.port, host)) => {
            Err(ListenerFault::HostnameTaken(spec.port, host.clone()))
        }
        _ if first != protocol => Err(ListenerFault::PortTaken(spec.port, first)),
        _ => Ok(protocol),
    }
}

fn reject(build: &Build<'_>, route: &Member, index: usize, parent: ObjectRef, why: Rejection) {
    let origin = match why {
        Rejection::Hostname => Origin::member(route.key(), Field::At("spec.hostnames")),
        Rejection::Unlabelled => {
            Origin::new(Kind::Namespace, &ObjectKey::global(route.key().namespace()), Field::At("metadata.labels"))
        }
        _ => Origin::member(route.key(), Field::nested(format_args!("spec.parentRefs[{index}]"))),
    };
    build.fault(route.key(), origin, Fault::NotAttached { parent, why });
}

/// Notes the hostnames of a route that fit none of the listeners which take its others.
fn note_unserved(build: &Build<'_>, member: &Member, route: &GatewayRoute, admitted: &[(usize, Vec<Host<'_>>)]) {
    if admitted.is_empty() || admitted.iter().any(|(_, narrowed)| narrowed.is_empty()) {
        return;
    }
    let kept = admitted.iter().flat_map(|(_, hosts)| hosts).map(|(host, _)| *host).unique().collect_vec();
    let is_lost = |own: &&String| !kept.iter().any(|host| host == own || is_below(host, own));
    let lost = route.spec.hostnames.iter().filter(is_lost).cloned().collect_vec();
    if !lost.is_empty() {
        build.fault_at(member.key(), Field::At("spec.hostnames"), Fault::HostnamesUnserved(lost));
    }
}

fn allows_set(build: &Build<'_>, set: &Member) -> bool {
    let allowed = build.gateway.spec.allowed_listeners.as_ref();
    let at = || Origin::member(build.key, Field::At("spec.allowedListeners.namespaces.selector"));
    let is_allowed =
        build.flags.listener_sets && admits(build, allowed, FromNamespaces::None, build.key, set.key(), at);
    if !is_allowed {
        let fault = Fault::NotAttached { parent: build.key.member_object(), why: Rejection::Namespace };
        build.fault_at(set.key(), Field::At("spec.parentRef"), fault);
    }
    is_allowed
}

/// Whether a listener takes a route. Returns the route's hostnames if the listener narrows them, and else none.
fn admit<'a>(
    build: &Build<'_>,
    listener: &DeclaredListener<'a>,
    member: &Member,
    route: &'a GatewayRoute,
) -> Result<Vec<Host<'a>>, Rejection> {
    let (spec, owner) = (listener.spec, listener.owner.key());
    let at = || Origin::member(owner, listener.field(".allowedRoutes.namespaces.selector"));
    if !admits(build, spec.allowed_routes.as_ref(), FromNamespaces::Same, owner, member.key(), at) {
        let from = spec.allowed_routes.as_ref().and_then(|allowed| allowed.namespaces.as_ref()?.from);
        return Err(if from == Some(FromNamespaces::Selector) { Rejection::Unlabelled } else { Rejection::Namespace });
    }
    let takes_kind = match spec.allowed_routes.as_ref().map_or(&[][..], |allowed| &allowed.kinds) {
        [] => spec.protocol == "HTTPS" || (spec.protocol == "HTTP" && member.kind() == Kind::HTTPRoute),
        kinds => kinds.iter().any(|it| it.kind.parse() == Ok(member.kind())),
    };
    let own = match spec.hostname.as_deref() {
        _ if !takes_kind => return Err(Rejection::Kind),
        None => return Ok(Vec::new()),
        Some(own) if route.spec.hostnames.is_empty() => return Ok(vec![(own, None)]),
        Some(own) => own,
    };
    if !is_hostname(own) {
        build.fault_at(owner, listener.field(".hostname"), Fault::HostnameInvalid(own.to_owned()));
    }
    let valid = route.spec.hostnames.iter().enumerate().filter(|(_, host)| is_hostname(host));
    let common = valid.filter_map(|(index, host)| match host.as_str() {
        host if host == own || is_below(own, host) => Some((own, None)),
        host => is_below(host, own).then_some((host, Some(index))),
    });
    Some(common.collect_vec()).filter(|hosts| !hosts.is_empty()).ok_or(Rejection::Hostname)
}

fn is_below(host: &str, wide: &str) -> bool {
    wide.starts_with("*.") && host.ends_with(&wide[1..])
}

fn is_hostname(host: &str) -> bool {
    host.parse::<IpAddr>().is_err() && host.split('.').all(|label| (1..=63).contains(&label.len()))
}

fn from(allowed: Option<&Allowed>) -> Option<FromNamespaces> {
    allowed?.namespaces.as_ref()?.from
}

/// Whether `parent` admits objects from the namespace of `child`. A namespace whose labels are unknown is admitted.
fn admits(
    build: &Build<'_>,
    allowed: Option<&Allowed>,
    default: FromNamespaces,
    parent: &ObjectKey,
    child: &ObjectKey,
    selector_at: impl Fn() -> Origin,
) -> bool {
    let selector = allowed.and_then(|allowed| allowed.namespaces.as_ref()?.selector.as_ref());
    match (from(allowed).unwrap_or(default), selector) {
        (FromNamespaces::All, _) => true,
        (FromNamespaces::Same, _) => parent.namespace() == child.namespace(),
        (FromNamespaces::None, _) | (FromNamespaces::Selector, None) => false,
        (FromNamespaces::Selector, Some(selector)) if !selector.is_valid() => {
            build.fault(parent, selector_at(), Fault::SelectorInvalid);
            true
        }
        (FromNamespaces::Selector, Some(selector)) => selects(build, selector, ObjectKey::global(child.namespace())),
    }
}

fn selects(build: &Build<'_>, selector: &LabelSelector, namespace: ObjectKey) -> bool {
    let gap = match build.world.get::<Namespace>(&namespace) {
        Lookup::Found(found) => return selector.matches(&found.labels()),
        // Every object has a Namespace, so a missing one was just left out of the files.
        Lookup::Missing => CoverageGap::NotInFiles,
        Lookup::Unknown(gap) => gap,
    };
    let by_name = Namespace { metadata: Metadata::named(namespace) }.labels();
    let mut keys = selector.match_labels.keys().chain(selector.match_expressions.iter().map(|it| &it.key));
    if keys.all(|key| by_name.contains_key(key)) {
        return selector.matches(&by_name);
    }
    build.world.note_blind_spot(Kind::Namespace, gap);
    true
}
