//! The desired configuration of a group's ALB, built as the group's owner would build it.
//!
//! LBC stops at the first fault. This build continues, so that every fault can be reported.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;

use super::aws::tags;
use super::deny_rules::deny_routes;
use super::gateway::{self, GatewayModel, SecurePort};
use super::membership::read_order;
use super::objects::{ParamsSpec, PortRef};
use super::optimiser::{optimise, redirects_to_itself};
use super::routing::RouteBuilder;
use super::settings::{
    Annotations, CertificateSource, ClaimCollector, InvalidValue, ListenerSettings, LoadBalancerSettings, ParseState,
    SettingClaim, SslRedirect, ValueError,
};
use super::{
    Action, DefaultAction, ExceededLimit, Group, Kind, LbcChange, LbcFlags, LbcVersion, Listener, Member, MemberRoutes,
    ObjectKey, OmittedRoute, Owner, PARAMS_FIELDS, Protocol, Reader, Route, Sourced, size,
};

#[derive(Debug, Default)]
pub struct GroupModel {
    /// The config of each member in [`Group::staying`], in order.
    pub configs: Vec<MemberConfig>,
    pub listeners: Vec<Listener>,
    /// The port to which every HTTP listener redirects.
    pub ssl_redirect: Option<i32>,
    pub omitted: Vec<OmittedRoute>,
    /// Whether another release of LBC would read some annotation differently.
    pub depends_on_version: bool,
    /// `None` for a group of Ingresses.
    pub gateway: Option<GatewayModel>,
    pub(super) positions: HashMap<ObjectKey, usize>,
    pub(super) positions_by_port: HashMap<u16, Vec<usize>>,
}

/// One member's parsed settings and routes.
#[derive(Debug)]
pub struct MemberConfig {
    pub member: Member,
    pub load_balancer: LoadBalancerSettings,
    pub listeners: ListenerSettings,
    /// Empty where `ssl-redirect` leaves the member no listener with rules.
    pub routing: MemberRoutes,
    pub claims: Vec<SettingClaim>,
    pub invalid: Vec<InvalidValue>,
    /// The size limit that the member exceeds. Its routing is then empty, or in managed groups holds only
    /// [deny rules](super::deny_rules). If the listeners are too large, the member's ports are unknown.
    pub excess: Option<ExceededLimit>,
    /// The HTTPS ports of a Gateway's member. An Ingress has the same hosts and certificates on all of its own.
    pub secure_ports: Vec<SecurePort>,
}

impl MemberConfig {
    pub(super) fn blank(member: &Member, listeners: ListenerSettings) -> Self {
        let (load_balancer, routing, claims, invalid, excess, secure_ports) = Default::default();
        Self { member: member.clone(), load_balancer, listeners, routing, claims, invalid, excess, secure_ports }
    }

    /// The lists of certificates that the member names for its HTTPS listeners.
    pub fn explicit_certificates(&self) -> impl Iterator<Item = &Sourced<Vec<String>>> {
        let own = match &self.listeners.certificates {
            CertificateSource::Explicit(arns) if self.listeners.listens_on(Protocol::Https) => Some(arns),
            _ => None,
        };
        let of_ports = self.secure_ports.iter().filter(|_| self.member.kind() == Kind::Gateway);
        own.into_iter().chain(of_ports.filter_map(|port| port.explicit.as_deref()))
    }

    /// The id in the tags of the target group for one of the member's backends.
    pub fn backend_id(&self, service: &ObjectKey, port: &PortRef) -> String {
        let own = self.routing.backends.get(&(service.clone(), port.clone())).and_then(|backend| backend.id.clone());
        own.unwrap_or_else(|| tags::backend_id(self.key(), service, port))
    }

    pub fn key(&self) -> &ObjectKey {
        self.member.key()
    }

    /// The hosts in the member's rules, `spec.tls` and conditions, duplicates included.
    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        let in_conditions = self.routing.all().flat_map(|route| &route.conditions.hosts.values);
        self.member.hosts().chain(in_conditions.map(String::as_str))
    }
}

impl GroupModel {
    /// Empty for an owner that does not read the ALB annotations.
    pub fn of(group: &Group, flags: &LbcFlags, world: &Reader<'_>) -> Self {
        if !group.id.owner.forms_groups() {
            return Self::default();
        }
        if group.id.is_gateway() {
            return gateway::build(group, flags, world).unwrap_or_default();
        }
        let as_read = group.staying().map(|member| as_read_by(flags, member)).collect_vec();
        let members = as_read.iter().collect_vec();
        let notes = members.iter().map(|_| ParseState::default()).collect_vec();
        let annotations = std::iter::zip(&members, &notes)
            .map(|(member, notes)| Annotations::new(member.ingress(), member.params.as_deref(), flags, notes))
            .collect_vec();

        let no_params = ParamsSpec::default();
        let group_params =
            members.first().and_then(|first| first.params.as_ref()).map_or(&no_params, |params| &params.spec);
        let own_security_groups =
            annotations.iter().any(|a| a.list("security-groups").is_some_and(|ids| !ids.value.is_empty()));
        let load_balancers = annotations
            .iter()
            .map(|a| LoadBalancerSettings::read(*a, flags, group_params, own_security_groups))
            .collect_vec();
        let mut listeners = annotations.iter().map(|a| ListenerSettings::read(*a, flags)).collect_vec();
        let measure = |(member, notes, listeners): (&&Member, &ParseState, &mut ListenerSettings)| {
            let in_listeners = ExceededLimit::in_listeners(listeners, notes.bytes_read.get());
            listeners.ports.take_if(|_| in_listeners.is_some());
            in_listeners.or_else(|| ExceededLimit::in_rules(member.ingress(), listeners, group.id.owner))
        };
        let mut excesses = itertools::izip!(&members, &notes, &mut listeners).map(measure).collect_vec();
        size::limit_group(&members, &listeners, &mut excesses);
        let shared_hosts = LazyCell::new(|| -> HashSet<_> {
            members.iter().flat_map(|member| member.rule_hosts().unique()).duplicates().collect()
        });

        let ssl_redirect = redirect_port(&listeners);
        let waf_by_name = load_balancers.iter().any(|settings| settings.wafv2_name.is_some());
        let has_nlb = annotations.iter().any(ClaimCollector::asks_for_frontend);

        let mut orders = HashMap::new();
        let configs = itertools::izip!(&members, &annotations, &notes, load_balancers, listeners, excesses)
            .map(|(member, &annotations, notes, load_balancer, listeners, mut excess)| {
                check_order(annotations, flags, &mut orders);
                let mut claims = ClaimCollector::default();
                claims.compares_overridden = !flags.has(LbcChange::ParamsSettleAttributes);
                claims.add_load_balancer(&load_balancer, group_params, waf_by_name);
                claims.add_listeners(&listeners, group_params);

                let mut routing = MemberRoutes::default();
                if excess.is_none() {
                    let (claimed, noted) = (claims.all.len(), notes.invalid.borrow().len());
                    notes.max_bytes.set(Some(size::bytes_per_port(&listeners)));
                    claims.add_frontend(annotations, &listeners, has_nlb);
                    let secure = listeners.listens_on(Protocol::Https);
                    // Managed groups still need the routes: a held-back member's redirect does not apply.
                    let is_redirected = ssl_redirect.is_some() && group.id.owner != Owner::Albscope;
                    if secure || !is_redirected || listeners.ports.is_none() {
                        routing = RouteBuilder::new(annotations, flags, world, secure).build();
                    }
                    if annotations.is_past_limit() {
                        (excess, routing) = (Some(ExceededLimit::SETTINGS), MemberRoutes::default());
                        claims.all.truncate(claimed);
                        notes.invalid.borrow_mut().truncate(noted);
                    }
                    notes.max_bytes.set(None);
                }
                let invalid = notes.invalid.take().into_iter().sorted().dedup().collect();
                if excess.is_some() && group.id.owner == Owner::Albscope {
                    routing = deny_routes(annotations, world, &shared_hosts);
                }
                let (member, claims) = ((*member).clone(), claims.all);
                MemberConfig {
                    member,
                    load_balancer,
                    listeners,
                    routing,
                    claims,
                    invalid,
                    excess,
                    secure_ports: Vec::new(),
                }
            })
            .collect_vec();

        let mut omitted = Vec::new();
        let listeners = by_port(&configs)
            .into_iter()
            .map(|((port, protocol), configs)| match group.id.owner {
                Owner::Albscope => managed_listener(port, protocol, &configs, ssl_redirect),
                _ => listener(port, protocol, &configs, ssl_redirect, flags.version, &mut omitted),
            })
            .collect();
        let depends_on_version = notes.iter().any(|notes| notes.depends_on_version.get());
        Self { ssl_redirect, omitted, depends_on_version, ..Self::new(configs, listeners) }
    }

    pub(super) fn new(configs: Vec<MemberConfig>, listeners: Vec<Listener>) -> Self {
        let positions = configs.iter().map(|config| config.key().clone()).zip(0..).collect();
        let ports = configs
            .iter()
            .zip(0..)
            .flat_map(|(config, position)| config.listeners.ports().map(move |(port, _)| (port, position)));
        let positions_by_port = ports.into_group_map();
        Self { configs, listeners, positions, positions_by_port, ..Self::default() }
    }

    pub fn config(&self, ingress: &ObjectKey) -> Option<&MemberConfig> {
        self.configs.get(*self.positions.get(ingress)?)
    }

    /// The members' configs, oldest Ingress first.
    pub fn by_age(&self) -> impl Iterator<Item = &MemberConfig> {
        self.configs.iter().sorted_by_key(|config| config.member.age_key())
    }

    /// The members that listen on a port.
    pub fn configs_on(&self, port: u16) -> impl Iterator<Item = &MemberConfig> {
        let positions = self.positions_by_port.get(&port).into_iter().flatten();
        positions.inspect(|_| super::steps::step()).map(|position| &self.configs[*position])
    }
}

/// The member without the fields of its IngressClassParams that the controller does not read.
fn as_read_by(flags: &LbcFlags, member: &Member) -> Member {
    let mut member = member.clone();
    for field in PARAMS_FIELDS.iter().filter(|field| !flags.reads_field(field)) {
        member.params.iter_mut().for_each(|params| _ = (field.take)(&mut Arc::make_mut(params).spec));
    }
    member
}

/// Notes an invalid `group.order`. `taken` has the orders of the members so far.
fn check_order<'a>(annotations: Annotations<'a>, flags: &LbcFlags, taken: &mut HashMap<i32, &'a ObjectKey>) {
    // Whether Auto Mode reads it is unknown.
    let order =
        (!flags.is_auto_mode).then(|| annotations.parsed("group.order", |text| read_order(text, flags.version)));
    if let Some(order) = order.flatten().filter(|_| !flags.has(LbcChange::FreeGroupOrder))
        && let Some(other) = taken.insert(order.value, annotations.ingress().key())
    {
        let what = format!("{other} has {} too, which LBC {} refuses", order.value, flags.version);
        annotations.refuse(order.origin, ValueError::new(what, "a number that no other member has"));
    }
}

fn redirect_port(settings: &[ListenerSettings]) -> Option<i32> {
    let asked =
        settings.iter().filter_map(|settings| settings.ssl_redirect.as_ref()).map(|redirect| match redirect.value {
            SslRedirect::ToPort(port) => Some(port),
            SslRedirect::NotANumber => None,
        });
    asked.collect::<Option<Vec<_>>>()?.first().copied()
}

/// Groups the members by listener. Where members disagree on a port's protocol, the first member wins.
fn by_port(configs: &[MemberConfig]) -> BTreeMap<(u16, Protocol), Vec<&MemberConfig>> {
    let mut protocols = BTreeMap::new();
    let mut ports = BTreeMap::<_, Vec<_>>::new();
    for config in configs {
        for (port, protocol) in config.listeners.ports() {
            if *protocols.entry(port).or_insert(protocol) == protocol {
                ports.entry((port, protocol)).or_default().push(config);
            }
        }
    }
    ports
}

fn listener(
    port: u16,
    protocol: Protocol,
    configs: &[&MemberConfig],
    ssl_redirect: Option<i32>,
    version: LbcVersion,
    omitted: &mut Vec<OmittedRoute>,
) -> Listener {
    let bare =
        Listener { port, protocol, certificates: Vec::new(), rules: Vec::new(), default: DefaultAction::NotFound };
    if let (Protocol::Http, Some(target)) = (protocol, ssl_redirect) {
        return Listener { default: DefaultAction::RedirectToHttps(target.try_into().unwrap_or_default()), ..bare };
    }
    let certified = configs.iter().filter(|_| protocol == Protocol::Https);
    let routes = configs.iter().flat_map(|config| &config.routing.routes);
    let default = configs.iter().find_map(|config| config.routing.default.as_ref());
    Listener {
        certificates: certified.flat_map(|config| config.listeners.certificates.explicit()).unique().cloned().collect(),
        rules: optimise(port, protocol, routes, version, omitted),
        default: default.map_or(DefaultAction::NotFound, |route| DefaultAction::Backend(Arc::clone(route))),
        ..bare
    }
}

/// Builds a managed group's listener. Unlike LBC's, it keeps shadowed rules, and on HTTP redirects routes with auth.
fn managed_listener(port: u16, protocol: Protocol, configs: &[&MemberConfig], ssl_redirect: Option<i32>) -> Listener {
    let usual = listener(port, protocol, configs, ssl_redirect, LbcVersion::NEWEST, &mut Vec::new());
    if matches!(usual.default, DefaultAction::RedirectToHttps(_)) {
        return usual;
    }
    let served = |config: &MemberConfig, route: &Arc<Route>| {
        if protocol == Protocol::Https || route.auth.is_none() || matches!(route.action, Action::Redirect(_)) {
            return Arc::clone(route);
        }
        let secure = config.listeners.ports().find(|(_, protocol)| *protocol == Protocol::Https);
        let action = match secure {
            Some((port, _)) => DefaultAction::RedirectToHttps(port).action(),
            None => Action::plain_text("503", None),
        };
        Arc::new(Route { action, auth: None, transforms: Vec::new(), ..Route::clone(route) })
    };
    let rules = configs.iter().flat_map(|config| config.routing.routes.iter().map(|route| served(config, route)));
    let default = configs.iter().find_map(|config| Some(served(config, config.routing.default.as_ref()?)));
    Listener {
        rules: rules.filter(|route| !redirects_to_itself(route, port, protocol)).collect(),
        default: default.map_or(DefaultAction::NotFound, DefaultAction::Backend),
        ..usual
    }
}
