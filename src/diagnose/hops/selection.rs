//! The groups that may get a request, and the rule that each one's manifests have for it.

use std::sync::Arc;

use itertools::Itertools;
use url::Url;

use super::RequestUrl;
use crate::diagnose::GroupReport;
use crate::model::objects::{HttpPath, IngressBackend, PathType};
use crate::model::pattern::{LetterCase, matches};
use crate::model::{Action, Conditions, DefaultAction, Field, ForwardTarget, Member, Owner, Patterns, Protocol, Route};

/// The rule, or default action, that a group's manifests have for a request.
#[derive(Clone, Debug, PartialEq)]
pub struct RuleMatch {
    pub protocol: Protocol,
    /// The rule's position on the listener, from 1. `None` for the default action, and where a proxy routes.
    pub position: Option<u32>,
    pub route: Option<Arc<Route>>,
    pub action: Action,
    pub is_authenticated: bool,
}

pub(super) struct Candidate<'a> {
    pub report: &'a Arc<GroupReport>,
    pub matched: Option<RuleMatch>,
    pub is_concerned: bool,
}

/// Returns the URL that is meant, with the groups that name its host or listen on its port.
pub(super) fn candidates<'a>(
    request: &RequestUrl,
    reports: impl Iterator<Item = &'a Arc<GroupReport>>,
) -> (Url, Vec<Candidate<'a>>) {
    let reports = reports.map(|report| (report, names_host(request, report))).collect_vec();
    let is_named = reports.iter().any(|(_, names)| *names);
    let url = request
        .meant(|url| reports.iter().filter(|(_, names)| *names == is_named).map(|(report, _)| fit(report, url)).max());
    let candidates = reports.iter().filter_map(|&(report, names)| {
        let matched = matching(report, url);
        let is_concerned = names || (!is_named && matched.as_ref().is_some_and(|matched| matched.route.is_some()));
        let listens = matched.is_some() && report.group.id.owner.forms_groups();
        (is_concerned || listens).then_some(Candidate { report, matched, is_concerned })
    });
    (url.clone(), candidates.collect())
}

pub(super) fn scheme_of(url: &Url) -> Protocol {
    if url.scheme() == "https" { Protocol::Https } else { Protocol::Http }
}

/// Whether the group has a rule for the URL. `None` if it does not even listen for it.
fn fit(report: &GroupReport, url: &Url) -> Option<bool> {
    matching(report, url).filter(|matched| matched.protocol == scheme_of(url)).map(|matched| matched.route.is_some())
}

fn names_host(request: &RequestUrl, report: &GroupReport) -> bool {
    let in_conditions = |route: &Arc<Route>| {
        let hosts = &route.conditions.hosts;
        !hosts.is_empty() && hosts.matches(request.host(), LetterCase::Ignored)
    };
    report.group.members.iter().any(|member| request.is_named_by(member))
        || report.listeners.iter().flat_map(|listener| &listener.rules).any(in_conditions)
}

/// The member whose rule gets a request, or else the first that names its host.
pub fn serving_member<'a>(request: &RequestUrl, report: &'a GroupReport) -> Option<&'a Member> {
    let member = member_for(request, report, matching(report, request.meant(|url| fit(report, url))).as_ref());
    member.filter(|_| names_host(request, report))
}

pub(super) fn member_for<'a>(
    request: &RequestUrl,
    report: &'a GroupReport,
    matched: Option<&RuleMatch>,
) -> Option<&'a Member> {
    let of_rule = matched.and_then(|matched| report.group.member(&matched.route.as_ref()?.member));
    let naming = || report.group.members.iter().filter(|member| request.is_named_by(member));
    // A route says more than the Gateway, whose listener or address names the host too.
    let names_host = |member: &&Member| member.route().is_some() && member.hosts().next().is_some();
    of_rule.or_else(|| naming().find(names_host).or(naming().next()))
}

fn matching(report: &GroupReport, url: &Url) -> Option<RuleMatch> {
    if !report.group.id.owner.forms_groups() {
        return by_proxy(report, url);
    }
    let listener = report.listeners.iter().find(|listener| Some(listener.port) == url.port_or_known_default())?;
    let (position, route) = listener.answering(url).unzip();
    let route = route.or(listener.default.route()).cloned();
    let action = route.as_ref().map_or_else(|| listener.default.action(), |route| route.action.clone());
    let is_authenticated = route.as_ref().is_some_and(|route| listener.authenticates(route));
    Some(RuleMatch { protocol: listener.protocol, position, route, action, is_authenticated })
}

/// The path that an ingress proxy picks, by Kubernetes's rules: one with a host, then the longest, then an Exact one.
fn by_proxy(report: &GroupReport, url: &Url) -> Option<RuleMatch> {
    if report.group.id.owner == Owner::Kiac && url.port().is_some() {
        return None;
    }
    let paths = report.group.active().flat_map(|member| member.ingress().paths().map(move |path| (member, path)));
    let fitting = paths.filter(|(_, (.., host, written))| fits(host, written, url));
    let best = fitting.min_by_key(|(_, (.., host, written))| {
        (host.is_empty(), host.starts_with('*'), std::cmp::Reverse(written.path.len()), written.path_type)
    });
    let of_path = best.and_then(|(member, (rule, path, host, written))| {
        let patterns = |value: &str| Patterns {
            values: Vec::from_iter((!value.is_empty()).then(|| value.to_owned())),
            ..Patterns::default()
        };
        let conditions = Conditions { hosts: patterns(host), paths: patterns(&written.path), others: Vec::new() };
        proxied(member, Field::Path { rule, path }, conditions, &written.backend)
    });
    let default = || {
        report.group.active().find_map(|member| {
            let backend = member.ingress().spec.default_backend.as_ref()?;
            proxied(member, Field::At("spec.defaultBackend"), Conditions::default(), backend)
        })
    };
    let route = of_path.or_else(default).map(Arc::new);
    let action = route.as_ref().map_or_else(|| DefaultAction::NotFound.action(), |route| route.action.clone());
    Some(RuleMatch { protocol: scheme_of(url), position: None, route, action, is_authenticated: false })
}

fn fits(host: &str, written: &HttpPath, url: &Url) -> bool {
    let below = url.path().strip_prefix(written.path.trim_end_matches(['/', '*']));
    (host.is_empty() || matches(host, url.host_str().unwrap_or_default(), LetterCase::Ignored))
        && match written.path_type {
            PathType::Exact => url.path() == written.path,
            PathType::Prefix => below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/')),
            PathType::ImplementationSpecific => below.is_some(),
        }
}

fn proxied(member: &Member, field: Field, conditions: Conditions, backend: &IngressBackend) -> Option<Route> {
    let (name, port) = backend.service_port()?;
    let action = Action::forward_to(ForwardTarget::Service { service: member.key().sibling(name), port });
    let (ingress, backend) = (member.key().clone(), name.to_owned());
    Some(Route {
        member: ingress,
        field,
        backend,
        conditions,
        transforms: Vec::new(),
        auth: None,
        action,
        backend_ids: Default::default(),
    })
}
