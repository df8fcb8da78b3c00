//! Redirects that the controller drops, that other rules bypass, or that loop.

use itertools::Itertools;
use url::Url;

use super::reach;
use super::refusals::RULE_REFUSED;
use crate::diagnose::code::codes;
use crate::diagnose::{CheckContext, Finding, Impact};
use crate::model::{Action, Field, GroupModel, Listener, MemberConfig, Protocol, Redirect, Route, redirects_to_itself};

codes! {
    REDIRECT_DROPPED = "redirect-dropped" {
        title: "A redirect changes nothing, and is dropped",
        meaning: "A redirect to one of the rule's own hosts and paths, on the listener's own port and protocol, gets no \
            rule and no Event. Its requests go to a later rule, or get the listener's 404.",
        remedy: "Redirect to another host or path, and keep that host and path out of the redirecting rule.",
    }
    REDIRECT_BYPASSED = "redirect-bypassed" {
        title: "A route is served over HTTP, ahead of the Gateway's redirect to HTTPS",
        meaning: "A parentRef without sectionName or port attaches to the HTTP listener too. There a rule with a \
            hostname or a longer path comes before a general redirect, so its clients stay on plain HTTP.",
        remedy: "Give the route's parentRefs the sectionName of the HTTPS listener.",
    }
    REDIRECT_LOOP = "redirect-loop" {
        title: "A redirect leads back to itself",
        meaning: "The URL that it sends clients to is redirected again, without end, so browsers give up.",
        remedy: "Serve the redirect's destination from an earlier rule, or narrow the redirecting rule.",
    }
}

/// The most redirects that are followed in one group, and the most rules that a listener may then have. Each step
/// tries every rule, and a group beyond these is far past AWS's quota.
const MAX_REDIRECTS: usize = 200;
const MAX_RULES: usize = 300;
const MAX_STEPS: usize = 6;

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    // LBC drops no rule of a Gateway.
    for config in cx.model.configs.iter().filter(|_| !cx.group.id.is_gateway()) {
        findings.extend(config.routing.routes.iter().filter_map(|route| dropped(cx.model, config, route)));
    }
    if cx.model.listeners.iter().any(|listener| listener.rules.len() > MAX_RULES) {
        return;
    }
    if cx.group.id.is_gateway() {
        let plain = cx.model.listeners.iter().filter(|listener| listener.protocol == Protocol::Http);
        findings.extend(plain.flat_map(|listener| bypassing(cx.model, listener)).unique_by(|it| it.culprit.clone()));
    }
    let routes = cx.model.listeners.iter().flat_map(|listener| {
        listener.rules.iter().chain(listener.default.route()).map(move |route| (listener, &**route))
    });
    let redirects = routes.filter(|(_, route)| matches!(route.action, Action::Redirect(_))).take(MAX_REDIRECTS);
    let loops = redirects.filter_map(|(listener, route)| Some((route, looping(cx, listener, route)?)));
    // A redirect that loops on one listener may be refused on another.
    let loops = loops.sorted_by_key(|(_, finding)| finding.severity).unique_by(|(route, _)| route.action_origin());
    findings.extend(loops.map(|(route, finding)| finding.blame_origin(&route.member, &route.action_origin())));
}

/// Whether the redirect names neither a host nor a path, as the usual upgrade to HTTPS does.
fn keeps_address(redirect: &Redirect) -> bool {
    redirect.host.as_deref().is_none_or(|host| host == "#{host}")
        && redirect.path.as_deref().is_none_or(|path| path == "/#{path}")
}

fn dropped(model: &GroupModel, config: &MemberConfig, route: &Route) -> Option<Finding> {
    let Action::Redirect(redirect) = &route.action else { return None };
    let ports = config.listeners.ports();
    let with_rules = ports.filter(|(_, protocol)| model.ssl_redirect.is_none() || *protocol == Protocol::Https);
    let (dropping, keeping): (Vec<_>, Vec<_>) =
        with_rules.partition(|(port, protocol)| redirects_to_itself(route, *port, *protocol));
    let (port, protocol) = dropping.first()?;
    // An upgrade to HTTPS is meant to vanish from the HTTPS listener. The redirect of a second host is not.
    let has_other_host =
        redirect.host.as_ref().is_some_and(|host| !host.contains('#')) && route.conditions.hosts.len() > 1;
    if keeps_address(redirect) || (!keeping.is_empty() && !has_other_host) {
        return None;
    }
    let message = format!(
        "The rule {} would {redirect}, which it matches itself, so {protocol}:{port} gets no such rule",
        route.conditions
    );
    Some(
        Finding::new(REDIRECT_DROPPED, Impact::SilentMisroute, message)
            .blame_origin(&route.member, &route.action_origin()),
    )
}

/// The routes that reach an HTTP listener only by naming none, and that forward ahead of its redirect to HTTPS.
fn bypassing<'a>(model: &'a GroupModel, listener: &'a Listener) -> impl Iterator<Item = Finding> + 'a {
    let upgrades = |route: &Route| route.action.https_redirect().is_some_and(keeps_address);
    // A route with a login has a finding of its own.
    let served = reach::with_covers(listener).filter(|(route, cover)| cover.is_none() && route.auth.is_none());
    served.filter(|(route, _)| matches!(route.action, Action::Forward(_))).filter_map(move |(route, _)| {
        let config = model.config(&route.member).filter(|it| it.listeners.listens_on(Protocol::Https))?;
        let (index, ..) =
            config.member.route()?.parents().find(|(_, it, _)| it.section_name.is_none() && it.port.is_none())?;
        let redirect =
            listener.rules.iter().find(|it| upgrades(it) && reach::covers(&it.conditions, &route.conditions))?;
        let (port, whose) = (listener.port, &redirect.member);
        let message =
            format!("HTTP port {port} serves {}, ahead of the redirect to HTTPS in {whose}", route.conditions);
        let field = Field::nested(format_args!("spec.parentRefs[{index}]"));
        Some(
            Finding::new(REDIRECT_BYPASSED, Impact::Risk, message).blame(&route.member, field).related([whose.clone()]),
        )
    })
}

fn looping(cx: &CheckContext<'_>, listener: &Listener, route: &Route) -> Option<Finding> {
    let Action::Redirect(redirect) = &route.action else { return None };
    let (port, protocol) = (listener.port, listener.protocol);
    // Only an Ingress's rules are dropped. A default action, or a Gateway's rule, goes to AWS as it is.
    if keeps_address(redirect) && redirects_to_itself(route, port, protocol) && cx.history.success().is_none() {
        let (what, fix) = match (cx.group.id.is_gateway(), route.transforms.is_empty()) {
            (false, _) => (
                "default backend",
                "Give the default backend a Service, and set ssl-redirect for the upgrade to HTTPS.",
            ),
            (true, true) => ("rule", "Attach the redirecting route to the HTTP listener alone, with sectionName."),
            (true, false) => ("rule", "Use ReplaceFullPath, or change the scheme, hostname or port as well."),
        };
        let message = format!("The {what} redirects {protocol}:{port} to itself, which AWS refuses as a loop");
        return Some(Finding::blocking(RULE_REFUSED, message).fix(fix));
    }
    // The first request may be for any host, so the loop is looked for from where the redirect leads.
    let start = redirect.destination(&route.sample_url(listener)?)?;
    let (mut url, mut passed) = (start.clone(), false);
    for _ in 0..MAX_STEPS {
        let (by, next) = step(cx.model, &url)?;
        passed |= by.is_some_and(|by| by == route);
        url = next;
        if passed
            && (url == start || url.path().starts_with(start.path()) && url.host() == start.host() && by == Some(route))
        {
            let message =
                format!("The rule {} redirects to {start}, which leads back to the same rule", route.conditions);
            return Some(Finding::new(REDIRECT_LOOP, Impact::SilentMisroute, message));
        }
    }
    None
}

/// The redirect that the group answers `url` with, and its route. `None` if it does not redirect, or is not known to get
/// the request: a host that no member names may be served elsewhere.
fn step<'a>(model: &'a GroupModel, url: &Url) -> Option<(Option<&'a Route>, Url)> {
    let listener = model.listeners.iter().find(|listener| Some(listener.port) == url.port_or_known_default())?;
    let route = listener.answering(url).map(|(_, route)| route).or(listener.default.route()).map(|route| &**route);
    let is_named = route.is_some_and(|route| !route.conditions.hosts.is_empty())
        || url.host_str() == Some(Route::SAMPLE_HOST)
        || model.configs.iter().any(|config| config.member.hosts().any(|host| url.host_str() == Some(host)));
    match route.map_or_else(|| listener.default.action(), |route| route.action.clone()) {
        Action::Redirect(redirect) if is_named => Some((route, redirect.destination(url)?)),
        _ => None,
    }
}
