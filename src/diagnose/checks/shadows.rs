//! Rules that no request can reach, and paths that match less than they seem to.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use super::{Inspection, MOST_RELATED};
use crate::diagnose::code::codes;
use crate::diagnose::{Effect, Finding};
use crate::model::objects::PathType;
use crate::model::pattern::{self, Case};
use crate::model::{Action, Conditions, Demand, Field, ObjectKey, Patterns, Protocol, Route};
use crate::text::count;

codes! {
    RULE_SHADOWED = "rule-shadowed" {
        title: "An earlier rule takes every request meant for a later one",
        meaning: "Rules are ordered by group.order, then by namespace and name, then as written. Nothing puts the more \
            specific first across rules or Ingresses. The culprit is the rule that comes first.",
        remedy: "Give the wider rule's Ingress a higher group.order, or narrow the rule.",
    }
    ROOT_PATH_ONLY = "root-path-only" {
        title: "The path / matches the root URL and nothing else",
        meaning: "An ALB takes an ImplementationSpecific path literally, so every other URL gets the listener's 404.",
        remedy: "Set pathType to Prefix, or to Exact if the root alone is meant.",
    }
}

pub fn check(group: &Inspection<'_>, findings: &mut Vec<Finding>) {
    let mut hidden = BTreeMap::<(&ObjectKey, &Field), (&Route, Vec<&Route>)>::new();
    let mut note = |wide, narrow| {
        let wide: &Route = wide;
        hidden.entry((&wide.ingress, &wide.field)).or_insert((wide, Vec::new())).1.push(narrow);
    };
    for listener in &group.blueprint.listeners {
        let mut earlier = Earlier::default();
        for route in &listener.rules {
            if let Some(wide) = earlier.covering(route).filter(|wide| matters(listener.protocol, wide, route)) {
                note(wide, &**route);
            }
            earlier.add(route);
        }
    }
    for omitted in group.blueprint.omitted.iter().filter(|it| matters(it.protocol, &it.behind, &it.route)) {
        note(&*omitted.behind, &*omitted.route);
    }
    findings.extend(hidden.into_values().filter_map(|(wide, narrow)| shadowing(wide, narrow)));
    findings.extend(group.blueprint.demands.iter().flat_map(|demand| root_paths(group, demand)));
}

/// Whether a request fares any differently for being taken by `wide`.
fn matters(protocol: Protocol, wide: &Route, narrow: &Route) -> bool {
    let upgrades = |action: &Action| matches!(action, Action::Redirect(to) if to.protocol.as_deref() == Some("HTTPS"));
    let alike = wide.action == narrow.action
        && wide.transforms == narrow.transforms
        && wide.auth.is_some() == narrow.auth.is_some();
    let sent_to_https = protocol == Protocol::Http && upgrades(&wide.action);
    !alike && !sent_to_https
}

fn shadowing(wide: &Route, hidden: Vec<&Route>) -> Option<Finding> {
    let hidden = hidden.into_iter().unique_by(|route| (&route.ingress, &route.field)).collect_vec();
    let (first, rest) = hidden.split_first()?;
    let more = if rest.is_empty() { String::new() } else { format!(" and {}", count(rest.len(), "other rule")) };
    let (whose, fix) = if first.ingress == wide.ingress {
        ("its own".to_owned(), "Put the narrower rule first, or remove one of the two.".to_owned())
    } else {
        let fix = format!("Give {} a higher group.order than {}, or narrow its rule.", wide.ingress, first.ingress);
        (format!("{}'s", first.ingress), fix)
    };
    let message = format!("Its rule {} comes first and hides {whose} {}{more}", wide.conditions, first.conditions);
    let others = hidden.iter().map(|route| &route.ingress).filter(|key| **key != wide.ingress).unique();
    let finding = Finding::new(RULE_SHADOWED, Effect::SilentMisroute, message).blame(&wide.ingress, wide.field.clone());
    Some(finding.related(others.take(MOST_RELATED).cloned()).fix(fix))
}

/// The rules so far, filed by the literal end of each host and the literal start of each path,
/// so that a rule is compared only with those that might cover it.
#[derive(Default)]
struct Earlier<'a> {
    filed: HashMap<&'a str, HashMap<&'a str, File<'a>>>,
    len: usize,
}

/// Rules with their positions, in order.
type File<'a> = Vec<(usize, &'a Route)>;

impl<'a> Earlier<'a> {
    fn add(&mut self, route: &'a Route) {
        for host in anchors(&route.conditions.hosts, |host| host.rsplit(['*', '?']).next()) {
            for path in anchors(&route.conditions.paths, |path| path.split(['*', '?']).next()) {
                self.filed.entry(host).or_default().entry(path).or_default().push((self.len, route));
            }
        }
        self.len += 1;
    }

    fn covering(&self, route: &Route) -> Option<&'a Route> {
        let Conditions { hosts, paths, .. } = &route.conditions;
        let (host, path) = (sample(hosts), sample(paths));
        let by_host = (0..=host.len()).filter_map(|start| self.filed.get(host.get(start..)?));
        let files = by_host.flat_map(|by_path| (0..=path.len()).filter_map(|end| by_path.get(path.get(..end)?)));
        let firsts = files.filter_map(|file| file.iter().find(|(_, wide)| covers(&wide.conditions, &route.conditions)));
        firsts.min_by_key(|(position, _)| *position).map(|(_, wide)| *wide)
    }
}

fn anchors<'a>(patterns: &'a Patterns, literal: impl Fn(&'a str) -> Option<&'a str>) -> Vec<&'a str> {
    let literals = patterns.values.iter().filter_map(|value| literal(value)).map(|it| if it == "/" { "" } else { it });
    literals.pad_using(1, |_| "").collect()
}

/// Whatever covers all the patterns covers the first. AWS takes none longer than 128 characters.
fn sample(patterns: &Patterns) -> &str {
    patterns.values.first().map(String::as_str).filter(|value| value.len() <= 128).unwrap_or_default()
}

fn covers(wide: &Conditions, narrow: &Conditions) -> bool {
    covers_all(&wide.hosts, &narrow.hosts, "*", Case::Ignored)
        && covers_all(&wide.paths, &narrow.paths, "/*", Case::Exact)
        && wide.others.iter().all(|condition| narrow.others.contains(condition))
}

fn covers_all(wide: &Patterns, narrow: &Patterns, everything: &str, case: Case) -> bool {
    let is_covered = |narrow: &str| wide.values.iter().any(|wide| pattern::covers(wide, narrow, case));
    wide.is_empty()
        || is_covered(everything)
        || (!narrow.is_empty()
            && narrow.values.iter().all(|value| is_covered(value))
            && narrow.regexes.iter().all(|regex| wide.regexes.contains(regex)))
}

fn root_paths<'a>(group: &'a Inspection<'_>, demand: &'a Demand) -> impl Iterator<Item = Finding> + 'a {
    let is_literal_root = |route: &Route| {
        let Field::Path { rule, path } = route.field else { return false };
        let written = demand.member.ingress.spec.rules.get(rule).and_then(|rule| rule.http.as_ref()?.paths.get(path));
        written.is_some_and(|path| path.path_type == PathType::ImplementationSpecific)
            && route.conditions.paths.values == ["/"]
            && matches!(route.action, Action::Forward(_))
    };
    // With a wildcard path beside it, or something else to take the rest, the root alone may be meant.
    let is_deliberate = move |root: &Route| {
        let rest = Conditions { hosts: root.conditions.hosts.clone(), ..Conditions::default() };
        let uses_wildcards =
            demand.member.ingress.spec.rules.iter().flat_map(|rule| &rule.http).flat_map(|it| &it.paths);
        uses_wildcards.into_iter().any(|it| pattern::has_wildcard(&it.path))
            || group.blueprint.listeners.iter().any(|listener| {
                let takes_rest =
                    |rule: &Route| matches!(rule.action, Action::Forward(_)) && covers(&rule.conditions, &rest);
                listener.default.route().is_some() || listener.rules.iter().any(|rule| takes_rest(rule))
            })
    };
    demand.routing.routes.iter().filter(move |route| is_literal_root(route) && !is_deliberate(route)).map(|route| {
        let message = "The ImplementationSpecific path / matches the root URL only; other URLs get a 404";
        Finding::new(ROOT_PATH_ONLY, Effect::SilentMisroute, message).blame(&route.ingress, route.field.clone())
    })
}
