//! Compares the desired listeners with the actual ones in AWS.

use std::collections::HashMap;
use std::fmt;

use itertools::{EitherOrBoth, Itertools};

use crate::model::aws::{AlbContents, LiveListener, LiveRule, TargetGroup};
use crate::model::{Action, Condition, Conditions, ForwardTarget, Listener, Redirect, Route, WeightedTarget};

/// One difference between a desired listener and the actual one. Each variant has the listener's port.
pub enum ListenerDiff<'a> {
    ListenerMissing(u16),
    ListenerLeft(u16),
    Default(u16, Option<&'a Route>),
    Missing(u16, &'a Route),
    Changed(u16, &'a Route),
    Unauthenticated(u16, &'a Route),
    Left(u16, &'a LiveRule),
    Order(u16),
}

type TargetGroups<'a> = HashMap<&'a str, &'a TargetGroup>;

pub fn differences<'a>(wanted: &'a [Listener], contents: &'a AlbContents) -> Vec<ListenerDiff<'a>> {
    let groups = by_arn(contents);
    let live = contents.listeners.iter().sorted_by_key(|it| it.port);
    let pairs = wanted.iter().merge_join_by(live, |a, b| (a.port, a.protocol).cmp(&(b.port, b.protocol)));
    let found = pairs.flat_map(|pair| match pair {
        EitherOrBoth::Left(wanted) => vec![ListenerDiff::ListenerMissing(wanted.port)],
        EitherOrBoth::Right(live) => vec![ListenerDiff::ListenerLeft(live.port)],
        EitherOrBoth::Both(wanted, live) => on_listener(wanted, live, &groups),
    });
    found.collect()
}

fn on_listener<'a>(wanted: &'a Listener, live: &'a LiveListener, groups: &TargetGroups<'_>) -> Vec<ListenerDiff<'a>> {
    let port = wanted.port;
    let by_priority = live.rules.iter().sorted_by_key(|rule| rule.priority);
    let mut unmatched = by_priority.rev().into_group_map_by(|rule| canonical(&rule.conditions));
    let (mut found, mut priorities) = (Vec::new(), Vec::new());
    for route in &wanted.rules {
        let Some(rule) = unmatched.get_mut(&canonical(&route.conditions)).and_then(Vec::pop) else {
            found.push(ListenerDiff::Missing(port, route));
            continue;
        };
        priorities.push(rule.priority);
        let is_same =
            route.transforms == rule.transforms && same_action(Some(route), &route.action, &rule.then.action, groups);
        match (wanted.authenticates(route), rule.then.auth.is_some()) {
            (true, false) => found.push(ListenerDiff::Unauthenticated(port, route)),
            (asked, given) if asked != given || !is_same => found.push(ListenerDiff::Changed(port, route)),
            _ => {}
        }
    }
    let left = unmatched.into_values().flatten().sorted_by_key(|rule| rule.priority);
    found.extend(left.map(|rule| ListenerDiff::Left(port, rule)));
    found.extend((!priorities.is_sorted()).then_some(ListenerDiff::Order(port)));

    let route = wanted.default.route().map(|route| &**route);
    match route {
        Some(route) if wanted.authenticates(route) && live.default.auth.is_none() => {
            found.push(ListenerDiff::Unauthenticated(port, route));
        }
        _ if same_action(route, &wanted.default.action(), &live.default.action, groups) => {}
        _ => found.push(ListenerDiff::Default(port, route)),
    }
    found
}

/// Puts conditions in a comparable form, since AWS reorders both conditions and their values.
fn canonical(conditions: &Conditions) -> Vec<(String, Vec<String>)> {
    let lower = |values: &mut dyn Iterator<Item = &String>| values.map(|it| it.to_lowercase()).collect_vec();
    let others = conditions.others.iter().map(|condition| match condition {
        Condition::Header { name, patterns } => {
            (format!("header {}", name.to_lowercase()), lower(&mut patterns.iter()))
        }
        Condition::Method(methods) => ("method".into(), methods.clone()),
        Condition::SourceIp(ranges) => ("source".into(), ranges.clone()),
        Condition::Query(pairs) => {
            let pairs = pairs.iter().map(|it| format!("{}={}", it.key.as_deref().unwrap_or_default(), it.value));
            ("query".into(), pairs.map(|pair| pair.to_lowercase()).collect())
        }
    });
    let hosts = ("host".into(), lower(&mut conditions.hosts.iter()));
    let paths = ("path".into(), conditions.paths.iter().cloned().collect());
    let all = others.chain([hosts, paths]);
    all.map(|(kind, values)| (kind, values.into_iter().sorted().dedup().collect())).sorted().collect()
}

/// Whether a live action is the desired one. `route` is the route that asks for it, if any does.
pub fn does_the_same(route: Option<&Route>, wanted: &Action, live: &Action, contents: &AlbContents) -> bool {
    same_action(route, wanted, live, &by_arn(contents))
}

fn by_arn(contents: &AlbContents) -> TargetGroups<'_> {
    contents.target_groups.iter().map(|group| (group.arn.as_str(), group)).collect()
}

fn same_action(route: Option<&Route>, wanted: &Action, live: &Action, groups: &TargetGroups<'_>) -> bool {
    match (wanted, live) {
        (Action::Forward(wanted), Action::Forward(live)) => {
            let is_alone = wanted.targets.len() == 1;
            let is_live = |ours: &WeightedTarget| {
                let mut alike =
                    live.targets.iter().filter(|it| is_alone || ours.weight.is_none() || it.weight == ours.weight);
                alike.any(|theirs| may_be(route, &ours.target, &theirs.target, groups))
            };
            wanted.targets.len() == live.targets.len() && wanted.targets.iter().all(is_live)
        }
        (Action::Redirect(wanted), Action::Redirect(live)) => spelt_out(wanted) == spelt_out(live),
        (Action::FixedResponse(wanted), Action::FixedResponse(live)) => {
            wanted.status == live.status
                && wanted.body.as_deref().unwrap_or_default() == live.body.as_deref().unwrap_or_default()
        }
        _ => false,
    }
}

/// Whether the actual target can be the desired one. A target group with unread tags matches any Service.
fn may_be(route: Option<&Route>, wanted: &ForwardTarget, live: &ForwardTarget, groups: &TargetGroups<'_>) -> bool {
    let group = if let ForwardTarget::GroupArn(arn) = live { groups.get(arn.as_str()) } else { None };
    match wanted {
        ForwardTarget::GroupArn(_) => wanted == live,
        ForwardTarget::GroupName(name) => group.is_none_or(|group| group.name == *name),
        ForwardTarget::Service { service, port } => {
            let made_for = group.and_then(|group| group.backend());
            made_for.zip(route).is_none_or(|(id, route)| id == route.backend_id(service, port))
        }
    }
}

fn spelt_out(redirect: &Redirect) -> [&str; 6] {
    let Redirect { status, protocol, host, port, path, query } = redirect;
    [
        status,
        protocol.as_deref().unwrap_or("#{protocol}"),
        host.as_deref().unwrap_or("#{host}"),
        port.as_deref().unwrap_or("#{port}"),
        path.as_deref().unwrap_or("/#{path}"),
        query.as_deref().unwrap_or("#{query}"),
    ]
}

impl<'a> ListenerDiff<'a> {
    pub fn route(&self) -> Option<&'a Route> {
        match *self {
            Self::Missing(_, route) | Self::Changed(_, route) | Self::Unauthenticated(_, route) => Some(route),
            Self::Default(_, route) => route,
            Self::ListenerMissing(_) | Self::ListenerLeft(_) | Self::Left(..) | Self::Order(_) => None,
        }
    }
}

impl fmt::Display for ListenerDiff<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ListenerMissing(port) => write!(f, "port {port} lacks its listener"),
            Self::ListenerLeft(port) => write!(f, "port {port} has a listener that nobody asks for"),
            Self::Default(port, _) => write!(f, "port {port} has another default action"),
            Self::Missing(port, route) => write!(f, "port {port} has no rule for {}", route.conditions),
            Self::Changed(port, route) => write!(f, "port {port} has another action for {}", route.conditions),
            Self::Unauthenticated(port, route) => {
                write!(f, "port {port} serves {} without authentication", route.conditions)
            }
            Self::Left(port, rule) => write!(f, "port {port} still serves {}", rule.conditions),
            Self::Order(port) => write!(f, "port {port} has its rules in another order"),
        }
    }
}
