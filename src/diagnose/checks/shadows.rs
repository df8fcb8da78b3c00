//! Rules that no request can reach, and paths that match less than they seem to.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::MOST_RELATED;
use super::reach::{self, EarlierRules};
use crate::diagnose::code::codes;
use crate::diagnose::{CheckContext, Finding, Impact, Severity};
use crate::model::objects::PathType;
use crate::model::{Action, Conditions, Field, GroupModel, Kind, MemberConfig, ObjectKey, Protocol, Route, pattern};
use crate::text::count;

codes! {
    RULE_SHADOWED = "rule-shadowed" {
        title: "An earlier rule takes every request meant for a later one",
        meaning: "Rules are ordered by group.order, then by namespace and name, then as written. Nothing puts the more \
            specific first across rules or Ingresses. The culprit is the rule that comes first. A Gateway's rules \
            go by their matches and then by age, and the culprit is the rule that loses.",
        remedy: "Give the wider rule's Ingress a higher group.order, or narrow the rule. On a Gateway, make the \
            losing match more specific.",
    }
    ROOT_PATH_ONLY = "root-path-only" {
        title: "The path / matches the root URL and nothing else",
        meaning: "An ALB takes an ImplementationSpecific path literally, so every other URL gets the listener's 404.",
        remedy: "Set pathType to Prefix, or to Exact if the root alone is meant.",
    }
}

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    root_paths(cx.model, findings);
    // The order of Auto Mode's rules is unconfirmed.
    if cx.flags.is_auto_mode {
        return;
    }
    let mut hidden = BTreeMap::<(&ObjectKey, &Field), (&Route, Vec<&Route>)>::new();
    let mut note = |wide, narrow| {
        let (wide, narrow): (&Route, &Route) = (wide, narrow);
        let culprit = if cx.group.id.is_gateway() { narrow } else { wide };
        hidden.entry((&culprit.member, &culprit.field)).or_insert((wide, Vec::new())).1.push(narrow);
    };
    let model = cx.model;
    for listener in &model.listeners {
        // A default backend behind a catch-all rule is only a fallback, so it is not reported.
        for (route, wide) in reach::with_covers(listener).take(listener.rules.len()) {
            if let Some(wide) = wide.filter(|wide| matters(model, listener.protocol, wide, route)) {
                note(wide, route);
            }
        }
    }
    for omitted in model.omitted.iter().filter(|it| matters(model, it.protocol, &it.behind, &it.route)) {
        note(&*omitted.behind, &*omitted.route);
    }
    findings.extend(hidden.into_values().filter_map(|(wide, narrow)| shadowing(wide, narrow)));
}

/// Whether a request is handled differently when `wide` matches it instead of `narrow`.
fn matters(model: &GroupModel, protocol: Protocol, wide: &Route, narrow: &Route) -> bool {
    let upgrades = |action: &Action| action.https_redirect().is_some();
    // A GRPCRoute and an HTTPRoute have target groups of different protocol versions.
    let alike = wide.action == narrow.action
        && wide.member.member_kind() == narrow.member.member_kind()
        && wide.transforms == narrow.transforms
        && wide.auth.is_some() == narrow.auth.is_some();
    // A redirect to HTTPS is harmless if the route is also served on HTTPS, or is such a redirect itself.
    let arrives = || {
        upgrades(&narrow.action)
            || model.config(&narrow.member).is_some_and(|it| it.listeners.listens_on(Protocol::Https))
    };
    let sent_to_https = protocol == Protocol::Http && upgrades(&wide.action) && arrives();
    !alike && !sent_to_https
}

/// The name of `narrow`'s auth, if `wide` forwards its requests to the same target without auth.
fn bypassed(wide: &Route, narrow: &Route) -> Option<&'static str> {
    // AWS allows at most five targets in an action, so the first five are enough.
    let mut targets = wide.action.targets().iter().take(5).cartesian_product(narrow.action.targets());
    let exposed = wide.auth.is_none() && targets.any(|(a, b)| a.target == b.target);
    narrow.auth.as_ref().filter(|_| exposed).map(|auth| auth.name())
}

fn shadowing(wide: &Route, hidden: Vec<&Route>) -> Option<Finding> {
    let distinct = hidden.into_iter().unique_by(|route| (&route.member, &route.field));
    let hidden = distinct.sorted_by_key(|route| bypassed(wide, route).is_none()).collect_vec();
    let (first, rest) = hidden.split_first()?;
    let more = if rest.is_empty() { String::new() } else { format!(" and {}", count(rest.len(), "other rule")) };
    let (whose, fix) = if first.member == wide.member {
        ("its own".to_owned(), "Put the narrower rule first, or remove one of the two.".to_owned())
    } else {
        let fix = format!("Give {} a higher group.order than {}, or narrow its rule.", wide.member, first.member);
        (format!("{}'s", first.member), fix)
    };
    let message = format!("Its rule {} comes first and hides {whose} {}{more}", wide.conditions, first.conditions);
    let others = hidden.iter().map(|route| &route.member).filter(|key| **key != wide.member).unique();
    let finding = |why: &str| Finding::new(RULE_SHADOWED, Impact::SilentMisroute, format!("{message}{why}"));
    let finding = match bypassed(wide, first) {
        Some(auth) => finding(&format!(", so that backend is served without {auth}")).severity(Severity::Error),
        None if reach::covers(&wide.conditions, &first.conditions) => finding(""),
        None if wide.conditions.paths.regexes.is_empty() => {
            finding(", because LBC takes a redirect with a regex host to cover every host")
        }
        None => finding(", because LBC takes a redirect with a regex to cover more than it does"),
    };
    // A Gateway's order follows from the matches and the routes' ages, so the route that loses has to change.
    if first.member.member_kind() != Kind::Ingress {
        let whose = if first.member == wide.member { "its own".to_owned() } else { format!("{}'s", wide.member) };
        let exposed =
            bypassed(wide, first).map(|auth| format!(", so that backend is served without {auth}")).unwrap_or_default();
        let message = format!(
            "Its rule {} gets no request, since {whose} {} comes first{exposed}",
            first.conditions, wide.conditions
        );
        let fix = match first.conditions.paths.regexes.len() > wide.conditions.paths.regexes.len() {
            true => {
                "Use an Exact or PathPrefix match, or make the wider one a regular expression too: those come last."
            }
            false => {
                "Make the match more specific, or remove one of the two. Exact comes before PathPrefix, and between \
                 equals the older route wins."
            }
        };
        let winner = (first.member != wide.member).then(|| wide.member.clone());
        return Some(Finding { message, ..finding }.blame(&first.member, first.field.clone()).related(winner).fix(fix));
    }
    let finding = finding.blame(&wide.member, wide.field.clone());
    Some(finding.related(others.take(MOST_RELATED).cloned()).fix(fix))
}

fn root_paths(model: &GroupModel, findings: &mut Vec<Finding>) {
    // Matching only `/` may be intended if the Ingress also has a wildcard path, or a default backend takes other URLs.
    let roots = model.configs.iter().filter(|it| !uses_wildcards(it)).flat_map(literal_roots).collect_vec();
    if roots.is_empty() || model.listeners.iter().any(|listener| listener.default.route().is_some()) {
        return;
    }
    let mut forwards = EarlierRules::default();
    let rules = model.listeners.iter().flat_map(|listener| &listener.rules);
    rules.filter(|rule| matches!(rule.action, Action::Forward(_))).for_each(|rule| forwards.add(rule));
    for root in roots {
        let rest = Conditions { hosts: root.conditions.hosts.clone(), ..Conditions::default() };
        if forwards.covering(&rest).is_none() {
            let message = "The ImplementationSpecific path / matches the root URL only; other URLs get a 404";
            let finding = Finding::new(ROOT_PATH_ONLY, Impact::SilentMisroute, message);
            findings.push(finding.blame(&root.member, root.field.clone()));
        }
    }
}

fn uses_wildcards(config: &MemberConfig) -> bool {
    let mut paths = config.member.ingress().spec.rules.iter().flat_map(|rule| &rule.http).flat_map(|it| &it.paths);
    paths.any(|it| pattern::has_wildcard(&it.path))
}

fn literal_roots(config: &MemberConfig) -> impl Iterator<Item = &Route> {
    config.routing.routes.iter().map(|route| &**route).filter(|route| {
        let Field::Path { rule, path } = route.field else { return false };
        let written = config.member.ingress().spec.rules.get(rule).and_then(|rule| rule.http.as_ref()?.paths.get(path));
        written.is_some_and(|path| path.path_type == PathType::ImplementationSpecific)
            && route.conditions.paths.values == ["/"]
            && matches!(route.action, Action::Forward(_))
    })
}
