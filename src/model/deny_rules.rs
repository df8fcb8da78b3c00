//! Deny rules for an Ingress that is too large to build: albscope's engine answers 503 on its routes that require auth.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::objects::{IngressBackend, Service};
use super::routing::{backend_key, with_path};
use super::settings::{self, Annotations};
use super::size::MAX_MANAGED_RULES;
use super::{Action, Auth, Conditions, Field, ForwardTarget, MemberRoutes, Patterns, Reader, Route, pattern};

/// The most routes that keep their exact conditions. More would not fit on an ALB.
const MAX_EXACT: usize = 50;
/// The longest path prefix. AWS allows 128 characters in a path, and the closing `*` takes one.
const MAX_PREFIX_LEN: usize = 127;
/// The longest name that DNS allows, so a longer host matches no request.
const MAX_HOST_LEN: usize = 253;

/// Builds the Ingress's deny rules. `shared_hosts` are the hosts for which several members of the group have rules.
pub(super) fn deny_routes(
    annotations: Annotations<'_>,
    world: &Reader<'_>,
    shared_hosts: &HashSet<&str>,
) -> MemberRoutes {
    let ingress = annotations.ingress();
    let (mut auths, mut annotated) = (HashMap::new(), HashMap::new());
    let mut deny = |backend: &'_ IngressBackend, field: Field| {
        let key = backend_key(backend);
        let auth = auths.entry(key.clone()).or_insert_with(|| backend_auth(annotations, world, backend)).clone()?;
        let name = key.map(|(name, _)| name).unwrap_or_default();
        let conditions = annotated.entry(name.clone()).or_insert_with(|| conditions(annotations, &name)).clone();
        let (ingress, action) = (ingress.key().clone(), Action::plain_text("503", None));
        Some(Route {
            member: ingress,
            field,
            backend: name,
            conditions,
            transforms: Vec::new(),
            auth: Some(auth),
            action,
            backend_ids: Default::default(),
        })
    };
    let mut routes = Vec::new();
    for (rule, written) in ingress.spec.rules.iter().enumerate().filter(|(_, rule)| rule.host.len() <= MAX_HOST_LEN) {
        for (index, path) in written.http.iter().flat_map(|http| &http.paths).enumerate() {
            routes.extend(deny(&path.backend, Field::Path { rule, path: index }).map(|mut route| {
                with_path(&mut route.conditions, annotations, &written.host, path);
                route
            }));
        }
    }
    if routes.len() > MAX_EXACT {
        routes = widened(routes, shared_hosts);
    }
    let default = ingress.spec.default_backend.as_ref().and_then(|it| deny(it, Field::At("spec.defaultBackend")));
    routes.extend(default.map(|route| Route { conditions: Conditions::default(), ..route }));
    let routes: Vec<_> = routes.into_iter().map(Arc::new).collect();
    MemberRoutes { invalid: routes.clone(), ordered: routes, ..MemberRoutes::default() }
}

fn backend_auth(annotations: Annotations<'_>, world: &Reader<'_>, backend: &IngressBackend) -> Option<Arc<Auth>> {
    let ingress = annotations.ingress().key();
    let of_action = || {
        let text = annotations.text(format!("actions.{}", backend.service.as_ref()?.name))?;
        let action = settings::read_action(text.value, ingress, annotations.version()).ok()?;
        let [only] = action.targets() else { return None };
        if let ForwardTarget::Service { service, .. } = &only.target { Some(service.clone()) } else { None }
    };
    let service = backend.service_port().map(|(name, _)| ingress.sibling(name)).or_else(of_action);
    let service = service.and_then(|key| world.require::<Service>(&key).found());
    settings::requested_auth(annotations.under(service.map(|it| &**it))).map(Arc::new)
}

/// Reads a backend's `conditions` annotation, ignoring it if it is invalid or too large for AWS.
fn conditions(annotations: Annotations<'_>, backend: &str) -> Conditions {
    let list = annotations
        .text(format!("conditions.{backend}"))
        .map(|text| settings::read_conditions(text.value, annotations.version()));
    list.and_then(Result::ok).map(|list| list.conditions).filter(Conditions::is_rule_sized).unwrap_or_default()
}

/// Merges the routes into one per host, on their paths' common prefix. Where that would match every request of
/// another member, the routes stay as they are, and the engine deploys as many as fit.
fn widened(routes: Vec<Route>, shared_hosts: &HashSet<&str>) -> Vec<Route> {
    let mut prefixes = BTreeMap::<&str, (&Route, &str)>::new();
    for route in &routes {
        let Conditions { hosts, paths, .. } = &route.conditions;
        let starts = paths.values.iter().map(|path| path.split(['*', '?']).next().unwrap_or_default());
        let own = starts.reduce(common_prefix).filter(|_| paths.regexes.is_empty()).unwrap_or_default();
        for host in plain_hosts(hosts) {
            let (_, prefix) = prefixes.entry(host).or_insert((route, own));
            *prefix = common_prefix(prefix, own);
        }
    }
    let is_private = |host: &str| !host.is_empty() && !pattern::has_wildcard(host) && !shared_hosts.contains(host);
    prefixes.retain(|host, (_, prefix)| is_private(host) || prefix.len() > "/".len());

    let is_covered = |Route { conditions: Conditions { hosts, .. }, .. }: &Route| {
        hosts.regexes.is_empty() && plain_hosts(hosts).all(|host| prefixes.contains_key(host))
    };
    let wide = prefixes.iter().map(|(host, (first, prefix))| {
        let only = |value: String| Patterns { values: vec![value], regexes: Vec::new() };
        let hosts = if host.is_empty() { Patterns::default() } else { only((*host).to_owned()) };
        let prefix = if prefix.is_empty() { "/" } else { &prefix[..prefix.floor_char_boundary(MAX_PREFIX_LEN)] };
        let conditions = Conditions { hosts, paths: only(format!("{prefix}*")), others: Vec::new() };
        Route { conditions, ..Route::clone(first) }
    });
    wide.chain(routes.iter().filter(|route| !is_covered(route)).take(MAX_MANAGED_RULES).cloned()).collect()
}

/// The hosts that are not regular expressions. An empty string means any host.
fn plain_hosts(hosts: &Patterns) -> impl Iterator<Item = &str> {
    hosts.values.iter().map(String::as_str).chain(hosts.is_empty().then_some(""))
}

fn common_prefix<'a>(a: &'a str, b: &'a str) -> &'a str {
    &a[..a.floor_char_boundary(a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count())]
}
