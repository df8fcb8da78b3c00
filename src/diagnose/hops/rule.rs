//! The rule that gets a request, and why another that was meant to does not.

use itertools::Itertools;

use super::{Hop, HopContext, HopKind, HopStatus, RuleMatch};
use crate::diagnose::checks::{drift, reach};
use crate::diagnose::{Finding, GroupState, Impact, Severity, codes};
use crate::model::aws::{AuthKind, LiveAction, LiveRule};
use crate::model::pattern::LetterCase;
use crate::model::{Action, Field, IsolationRecord, Owner, Route, redirects_to_itself};
use crate::text::{shell_word, some_of};

/// The most rules that are explained for not getting the request.
const MAX_MISSED: usize = 5;

/// The rule hop, with what the ALB does next.
pub struct Served {
    pub hop: Hop,
    /// The live action where it differs from the manifests'.
    pub action: Action,
    /// The status that a client without a session gets.
    pub login_status: Option<u16>,
}

/// `None` if neither the manifests nor the ALB have a listener on the port.
pub fn served(path: &HopContext<'_>) -> Option<Served> {
    let live = live_rule(path);
    let Some(matched) = path.matched else {
        let (rule, then) = live?;
        let hop = Hop::new(HopKind::Rule, live_name(rule), HopStatus::Degraded, format!("left over: {}", then.action));
        return Some(Served { hop, action: then.action.clone(), login_status: None });
    };
    let hop = as_written(path, matched);
    let login = matched.route.as_ref().and_then(|route| route.auth.as_ref()).filter(|_| matched.is_authenticated);
    let login_status = login.and_then(|auth| auth.unauthenticated_status());
    let contents = path.alb.and_then(|alb| alb.contents);
    let is_same = |then: &LiveAction| {
        let does_the_same = |it| drift::does_the_same(matched.route.as_deref(), &matched.action, &then.action, it);
        let has_login = then.auth.is_some_and(|kind| kind != AuthKind::Jwt || matched.is_authenticated);
        contents.is_some_and(|contents| does_the_same(contents)) && has_login == matched.is_authenticated
    };
    Some(match live {
        Some((_, then)) if is_same(then) => Served { hop, action: matched.action.clone(), login_status },
        Some((rule, then)) => {
            let login_status = login_status.filter(|_| then.auth.is_some());
            Served { hop: differing(path, matched, rule, then), action: then.action.clone(), login_status }
        }
        None => Served { hop: unconfirmed(path, hop), action: matched.action.clone(), login_status },
    })
}

/// The rule that the ALB has for the request, with its action. Behind KIAC's ALBs, a proxy has the rules.
fn live_rule<'a>(path: &HopContext<'a>) -> Option<(Option<&'a LiveRule>, &'a LiveAction)> {
    let listener = path.alb.filter(|_| path.cx.group.id.owner.forms_groups())?.listener(path.port())?;
    let rule = listener.rules.iter().find(|rule| rule.conditions.match_get(path.url));
    Some((rule, rule.map_or(&listener.default, |rule| &rule.then)))
}

fn live_name(rule: Option<&LiveRule>) -> String {
    rule.map_or_else(|| "default".to_owned(), |rule| format!("{}: {}", rule.priority, rule.conditions))
}

/// The hop as the manifests have it.
fn as_written(path: &HopContext<'_>, matched: &RuleMatch) -> Hop {
    let route = matched.route.as_deref();
    let name = match (route, matched.position.filter(|_| path.report.has_known_priorities())) {
        (Some(route), Some(priority)) => format!("{priority}: {}", route.conditions),
        (Some(route), None) if !route.is_default_backend() => route.conditions.to_string(),
        _ => "default".to_owned(),
    };
    let hop = |status, detail: String| Hop::new(HopKind::Rule, &name, status, detail);
    if let Some(member) = path.member
        && let Some(origin) = IsolationRecord::origin(member.metadata())
    {
        let (key, word) = (member.key(), shell_word(member.key()));
        return hop(HopStatus::Broken, format!("isolated: {key} was taken out of {origin}, so no ALB has its rules"))
            .advising(format!("Once its fault is fixed, give it back: `albscope --act isolate {word} --undo`."));
    }
    let missed = missed(path, matched);
    let hop = match (route, &matched.action) {
        (None, Action::FixedResponse(_)) => {
            let rules = rules_of_host(path).map(|route| &route.conditions).unique().collect_vec();
            hop(HopStatus::Broken, "no rule matches, so the default answers 404".into())
                .with_evidence((!rules.is_empty()).then(|| format!("this host's rules: {}", some_of(rules))))
                .advising(format!("Correct the URL, or give {} a path that matches it.", path.any_member()))
                .answering(Some(404))
        }
        _ => hop(HopStatus::Ok, matched.action.to_string()),
    };
    let source = route.map(|route| format!("from {}, {}", route.member.member_object(), route.field));
    let reasons = missed.iter().map(|(route, why)| format!("{} of {} is {why}", route.conditions, route.member));
    let explains = |finding: &&Finding| finding.severity < Severity::Info && explains(path, route, &missed, finding);
    hop.with_evidence(source.into_iter().chain(login(matched)).chain(reasons))
        .with_findings(path.report.findings.iter().filter(explains))
}

fn login(matched: &RuleMatch) -> Option<String> {
    let name = matched.route.as_ref()?.auth.as_ref()?.name();
    Some(match matched.action {
        _ if matched.is_authenticated => format!("auth {name}"),
        Action::Redirect(_) => "auth none: it only redirects".to_owned(),
        _ => format!("auth none: {name} is asked for, but HTTP does not enforce it"),
    })
}

/// The routes of any member whose host conditions admit the request's host.
fn rules_of_host<'a>(path: &HopContext<'a>) -> impl Iterator<Item = &'a Route> {
    let routes = path.cx.model.configs.iter().flat_map(|it| it.routing.routes.iter().chain(&it.routing.invalid));
    let host = path.request.host();
    routes.map(|route| &**route).filter(move |route| route.conditions.hosts.matches(host, LetterCase::Ignored))
}

/// The routes that have the request's host and path and do not get it, each with the reason.
fn missed<'a>(path: &HopContext<'a>, matched: &RuleMatch) -> Vec<(&'a Route, String)> {
    let (winner, port) = (matched.route.as_deref(), path.port());
    let why = |route: &Route| {
        let config = path.cx.model.config(&route.member)?;
        // A wider rule behind the one that matched is a fallback, and was not meant for this request.
        let is_meant = winner.is_none_or(|winner| reach::covers(&winner.conditions, &route.conditions));
        Some(match () {
            () if !is_meant || matches!(matched.action, Action::Redirect(_)) && winner.is_none() => return None,
            () if config.routing.invalid.iter().any(|invalid| **invalid == *route) => "invalid".to_owned(),
            () if config.listeners.ports().all(|(own, _)| own != port) => format!("not on port {port}"),
            () if redirects_to_itself(route, port, matched.protocol) => "dropped: it redirects to itself".to_owned(),
            () if !route.conditions.match_get(path.url) => "for requests that meet its other conditions".to_owned(),
            () if winner.is_some() => "shadowed by this rule".to_owned(),
            () => "dropped: LBC takes an earlier redirect to cover it".to_owned(),
        })
    };
    let others = rules_of_host(path).filter(|route| winner.is_none_or(|winner| !is_same_path(winner, route)));
    let fitting = others.filter(|route| route.conditions.paths.matches(path.url.path(), LetterCase::Exact));
    fitting.filter_map(|route| Some((route, why(route)?))).take(MAX_MISSED).collect()
}

fn is_same_path(a: &Route, b: &Route) -> bool {
    (&a.member, &a.field) == (&b.member, &b.field)
}

/// Whether a finding says why this request goes wrong at its rule.
fn explains(path: &HopContext<'_>, winner: Option<&Route>, missed: &[(&Route, String)], finding: &Finding) -> bool {
    let blames_member = path.member.is_some_and(|member| finding.blames(member.key()));
    match finding.code {
        _ if finding.hop.is_some() => false,
        code if code == codes::RULE_SHADOWED && !path.cx.group.id.is_gateway() => {
            !missed.is_empty() && winner.is_some_and(|it| is_about(finding, it))
        }
        code if code == codes::NOT_ATTACHED => winner.is_none() && blames_member,
        code if [codes::LISTENER_DROPPED, codes::HOSTNAMES_LOST].contains(&code) => {
            winner.is_none() && path.member.is_some_and(|member| finding.related.contains(member.key()))
        }
        code if code == codes::ROOT_PATH_ONLY || code == codes::PATH_NOT_A_REGEX => winner.is_none() && blames_member,
        code if code == codes::SSL_REDIRECT_DROPS_ROUTES || code == codes::TOO_LARGE => blames_member,
        code if code == codes::NGINX_ANNOTATION => blames_member && finding.effect == Impact::SilentMisroute,
        _ => winner.into_iter().chain(missed.iter().map(|(route, _)| *route)).any(|route| is_about(finding, route)),
    }
}

/// Whether a finding blames a route's path, its backend, or one of its backend's annotations.
pub fn is_about(finding: &Finding, route: &Route) -> bool {
    let origin = finding.origin.iter().find(|it| it.is_in_member(&route.member));
    if let Some((rule, position)) = route.field.route_position() {
        // A fault in an object that the route uses concerns the rules which it leaves with nothing but a 500.
        let is_emptied = matches!(&route.action, Action::FixedResponse(response) if response.status == "500");
        let at = origin.and_then(|origin| origin.field.route_position());
        return at.is_some_and(|at| at.0 == rule && (at.1.is_none() || at.1 == position))
            || (origin.is_none()
                && is_emptied
                && finding.blames(&route.member)
                && finding.effect == Impact::Tolerated);
    }
    origin.is_some_and(|origin| match &origin.field {
        Field::Backend { rule, path } => route.field == Field::Path { rule: *rule, path: *path },
        Field::Alb(name) => name.split_once('.').is_some_and(|(_, backend)| backend == route.backend),
        field => *field == route.field,
    })
}

/// The hop where the ALB does something other than the manifests ask for.
fn differing(path: &HopContext<'_>, matched: &RuleMatch, rule: Option<&LiveRule>, then: &LiveAction) -> Hop {
    let refusal = match &then.action {
        Action::FixedResponse(response) => response.status.parse().ok().filter(|status| *status >= 400),
        _ => None,
    };
    let wanted = matched.route.as_ref().map_or_else(|| "no rule".to_owned(), |it| format!("{} asks", it.member));
    let login = if matched.is_authenticated { " after a login" } else { "" };
    let live = match &then.action {
        Action::Forward(_) if then.auth.is_none() && matched.is_authenticated => "forward without a login".to_owned(),
        Action::Forward(_) => "forward to the target group below".to_owned(),
        action => action.to_string(),
    };
    let detail = match matched.route {
        Some(_) => format!("not deployed yet: {wanted} to {}{login}, and the ALB's rule is to {live}", matched.action),
        None => format!("left over: the manifests have {wanted} for this, and the ALB's rule is to {live}"),
    };
    let status = if refusal.is_some() { HopStatus::Broken } else { HopStatus::Degraded };
    let drift = path.report.findings.iter().filter(|finding| finding.code == codes::RULES_DIFFER);
    let mut hop = Hop::new(HopKind::Rule, live_name(rule), status, detail).answering(refusal);
    hop.findings.extend(path.blockers().chain(drift).cloned());
    hop.advising(format!("Wait for {} to deploy the group.", path.cx.group.id.owner))
}

/// The manifests' hop where the ALB's rules were not read, so that only the owner's success vouches for it.
fn unconfirmed(path: &HopContext<'_>, hop: Hop) -> Hop {
    let never_deployed = path
        .member
        .filter(|member| member.address().is_none() && member.metadata().is_stored() && path.address().is_some());
    let blockers = path.blockers().filter(|blocker| !hop.findings.contains(blocker)).collect_vec();
    match (never_deployed, staleness(path)) {
        _ if hop.status == HopStatus::Broken => hop,
        (Some(member), _) if !blockers.is_empty() => {
            let detail = format!("not deployed yet: {} has no address, and the group is blocked", member.key());
            hop.lowered(HopStatus::Broken, detail).with_findings(blockers)
        }
        (_, Some(_)) => Hop { status: hop.status.min(HopStatus::Unknown), ..hop }.with_findings(blockers),
        (_, None) => hop,
    }
}

/// Why the ALB may not have what the manifests ask for.
fn staleness(path: &HopContext<'_>) -> Option<&'static str> {
    let route = path.matched.and_then(|matched| matched.route.as_ref());
    let is_held = route.is_some_and(|route| path.report.held_back().contains(&route.member));
    match path.report.state {
        _ if is_held && path.matched.is_some_and(|matched| matched.is_authenticated) => {
            Some("its Ingress is held back, so the ALB keeps an older authenticated rule, or answers 503")
        }
        _ if is_held => Some("its Ingress is held back, so the ALB serves something older, or nothing yet"),
        GroupState::Blocked => Some("the group is blocked, so the ALB serves something older, or nothing yet"),
        GroupState::Pending => Some("the owner has yet to deploy this, so the ALB may serve something older"),
        GroupState::Unknown => Some("whether the owner has deployed this is unknown"),
        GroupState::Degraded | GroupState::Ready => None,
    }
}

/// The reasons why the ALB may respond differently from the manifests.
pub fn caveats(path: &HopContext<'_>) -> Vec<String> {
    let proxy = matches!(path.cx.group.id.owner, Owner::Kiac | Owner::Other).then_some(
        "an ingress proxy applies the rules: they are matched as Kubernetes specifies, without its annotations",
    );
    let protocol =
        path.matched.map(|matched| matched.protocol).filter(|it| *it != super::selection::scheme_of(path.url));
    let mismatch =
        protocol.map(|it| format!("port {} speaks {it}, so this request fails before any rule", path.port()));
    let order =
        path.cx.flags.is_auto_mode.then_some("the order of Auto Mode's rules is unconfirmed, so LBC's is assumed");
    let release =
        (!path.report.has_known_order()).then_some("this release's order of rules is unchecked, so v3.5's is assumed");
    staleness(path).into_iter().chain(proxy).chain(order).chain(release).map(String::from).chain(mismatch).collect()
}
