//! The changes between two configurations of an ALB, in words.

use std::fmt::Display;

use itertools::Itertools;

use super::ChangeKind::{Certificate, LoadBalancer, Rule, Setting};
use super::ChangeVerb::{Added, Changed, Removed};
use super::{Change, ChangeKind, ChangeVerb};
use crate::diagnose::change::{ClaimedValue, GroupConfig, ListenerChange};
use crate::model::aws::AlbContents;
use crate::model::gateway::in_gateway_terms;
use crate::model::{Kind, Listener, Route};
use crate::text::{quoted, some_of};

pub fn change(kind: ChangeKind, change: ChangeVerb, text: String) -> Change {
    Change { kind, change, text }
}

pub fn between(before: &GroupConfig, after: &GroupConfig) -> Vec<Change> {
    let none = GroupConfig::default();
    // A group without an ALB serves nothing, whatever its members ask for.
    let before = if before.scheme.is_some() { before } else { &none };
    let mut changes = Vec::from_iter(match (before.scheme, after.scheme) {
        (None, Some(scheme)) => Some(change(LoadBalancer, Added, format!("a new {scheme} ALB is made"))),
        (Some(_), None) => Some(change(LoadBalancer, Removed, "its ALB is deleted".into())),
        (Some(old), Some(new)) if old != new => {
            Some(change(LoadBalancer, Changed, format!("its ALB is replaced: {old} becomes {new}")))
        }
        _ => None,
    });
    for listener in ListenerChange::all(before, after) {
        changes.extend(of_listener(&listener));
        changes.extend(of_rules(&listener));
    }
    let certificate = |verb| {
        move |(port, name): &(u16, String)| change(Certificate, verb, format!("certificate {name} on port {port}"))
    };
    changes.extend(before.certificates.difference(&after.certificates).map(certificate(Removed)));
    changes.extend(after.certificates.difference(&before.certificates).map(certificate(Added)));
    if after.scheme.is_some() {
        let is_gateway = after.members.iter().any(|member| member.member_kind() == Kind::Gateway);
        let reword = |it: Change| if is_gateway { Change { text: in_gateway_terms(&it.text), ..it } } else { it };
        changes.extend(of_settings(before, after).map(reword).chain(of_members(before, after)));
    }
    changes
}

fn of_listener(listener: &ListenerChange<'_>) -> Vec<Change> {
    let name = |it: &Listener| format!("listener {}:{}", it.protocol, it.port);
    let of = |verb, text| change(ChangeKind::Listener, verb, text);
    let (old, new) = match (listener.before, listener.after) {
        (Some(old), Some(new)) => (old, new),
        (None, Some(new)) if new.default.route().is_some() => return vec![of(Added, name(new))],
        (None, Some(new)) => return vec![of(Added, format!("{}, by default: {}", name(new), new.default.action()))],
        (old, None) => return Vec::from_iter(old.map(|old| of(Removed, name(old)))),
    };
    let [old_default, new_default] = [old, new].map(|it| it.default.route().is_none().then(|| it.default.action()));
    let differences = [
        (old.protocol != new.protocol).then(|| format!("{} becomes {}", name(old), new.protocol)),
        new_default
            .filter(|it| old_default.as_ref() != Some(it))
            .map(|action| format!("{}, by default: {action}", name(new))),
        old.certificates
            .first()
            .zip(new.certificates.first())
            .filter(|(old, new)| old != new)
            .map(|(_, arn)| format!("{}, default certificate: {arn}", name(new))),
    ];
    differences.into_iter().flatten().map(|text| of(Changed, text)).collect()
}

fn of_rules(listener: &ListenerChange<'_>) -> Vec<Change> {
    let name = |route: &Route| match route.is_default_backend() {
        true => format!("default backend on port {} of {}", listener.port, route.member),
        false => format!("rule {} on port {} of {}", route.conditions, listener.port, route.member),
    };
    let behaviour = |on: Option<&Listener>, route: &Route| {
        let login = route.auth.as_ref().filter(|_| on.is_some_and(|it| it.authenticates(route)));
        let rewrite = route.transforms.first().map(|_| "rewrite, then ");
        format!(
            "{}{}{}",
            login.map(|auth| format!("{}, then ", auth.name())).unwrap_or_default(),
            rewrite.unwrap_or_default(),
            route.action
        )
    };
    let removed = listener
        .removed()
        .map(|index| change(Rule, Removed, format!("{}: {}", name(listener.old[index]), fate(listener, index))));
    let moved = listener.moved();
    let others = listener.new.iter().zip(&listener.old_index).enumerate().flat_map(|(position, (new, old_index))| {
        let now = behaviour(listener.after, new);
        let Some(index) = *old_index else { return vec![change(Rule, Added, format!("{}: {now}", name(new)))] };
        let (old, was) = (listener.old[index], behaviour(listener.before, listener.old[index]));
        let differences = [
            (was != now).then(|| format!("{was} becomes {now}")),
            (was == now && (old.action != new.action || old.transforms != new.transforms))
                .then(|| format!("details change of {now}")),
            moved.contains(&index).then(|| format!("it moves from position {} to {}", index + 1, position + 1)),
        ];
        differences.into_iter().flatten().map(|text| change(Rule, Changed, format!("{}: {text}", name(new)))).collect()
    });
    removed.chain(others).collect()
}

/// Where the requests of a removed rule go.
fn fate(listener: &ListenerChange<'_>, index: usize) -> String {
    let Some(after) = listener.after else { return "the port closes".into() };
    let (successors, reaches_default) = listener.successors(index);
    let rules = successors.iter().map(|route| format!("{} ({})", route.member, route.action)).unique();
    let default = reaches_default.then(|| format!("the listener's default ({})", after.default.action()));
    format!("its requests go to {}", some_of(rules.chain(default).collect_vec()))
}

fn of_settings<'a>(before: &'a GroupConfig, after: &'a GroupConfig) -> impl Iterator<Item = Change> + 'a {
    let values = |claims: &'a [ClaimedValue]| claims.iter().map(|claim| claim.value.as_str()).sorted().collect_vec();
    let keys = before.settings.keys().merge(after.settings.keys()).dedup();
    let keys = keys.filter(|key| !matches!(key.name(), "scheme" | "listen-ports"));
    keys.filter(|key| key.port().is_none_or(|port| after.listener(port).is_some())).filter_map(move |key| {
        let mut change = setting(key, &values(before.values(key)), &values(after.values(key)))?;
        let is_moot = change.change == Removed || key.name() == "load-balancer-name";
        if is_moot && before.scheme == after.scheme && after.keeps_unset(key) {
            change.text += "; the ALB keeps what it has";
        }
        Some(change)
    })
}

/// The settings of the members that are on both sides. Those of a new member or backend would only repeat its manifest.
fn of_members<'a>(before: &'a GroupConfig, after: &'a GroupConfig) -> impl Iterator<Item = Change> + 'a {
    let keys = before.member_settings.keys().merge(after.member_settings.keys()).dedup();
    keys.filter(|(ingress, _)| before.members.contains(ingress) && after.members.contains(ingress)).filter_map(
        move |key| {
            let [old, new] =
                [before, after].map(|config| Vec::from_iter(config.member_settings.get(key).map(String::as_str)));
            let (ingress, name) = key;
            let comes_with_backend = name.starts_with("target-type") || after.is_gateway;
            setting(format_args!("{name} of {ingress}"), &old, &new)
                .filter(|it| it.change == Changed || !comes_with_backend)
        },
    )
}

fn setting(name: impl Display, old: &[&str], new: &[&str]) -> Option<Change> {
    let show = |values: &[&str]| some_of(values.iter().map(|value| quoted(value)));
    let (verb, values) = match (old, new) {
        _ if old == new => return None,
        ([], _) => (Added, show(new)),
        (_, []) => (Removed, show(old)),
        _ => (Changed, format!("{} becomes {}", show(old), show(new))),
    };
    Some(change(Setting, verb, format!("{name}: {values}")))
}

/// The rule changes that built up while the group was blocked: where the live ALB differs from both configurations.
pub fn queued(live: &AlbContents, before: &GroupConfig, after: &GroupConfig) -> Vec<Change> {
    let mut changes = Vec::new();
    for listener in &live.listeners {
        let port = listener.port;
        let [old, new] =
            [before, after].map(|config| config.listener(port).map(|it| &it.rules[..]).unwrap_or_default());
        let is_live = |route: &Route| listener.rules.iter().any(|rule| rule.conditions.is_like(&route.conditions));
        let was_asked =
            |route: &Route| old.iter().any(|it| (&it.member, &it.conditions) == (&route.member, &route.conditions));
        let added = new.iter().filter(|route| was_asked(route) && !is_live(route));
        changes.extend(
            added.map(|it| {
                change(Rule, Added, format!("queued rule {} on port {port} of {}", it.conditions, it.member))
            }),
        );
        let dropped = listener
            .rules
            .iter()
            .filter(|rule| !old.iter().chain(new).any(|it| it.conditions.is_like(&rule.conditions)));
        changes.extend(
            dropped.map(|rule| change(Rule, Removed, format!("queued removal of {} on port {port}", rule.conditions))),
        );
    }
    changes
}
