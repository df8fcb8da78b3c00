//! Changes that a controller accepts, and that take a site down, expose it or take another's requests.

use ipnet::IpNet;
use itertools::Itertools;

use crate::diagnose::change::{ClaimedValue, GroupConfig, ListenerChange};
use crate::diagnose::code::codes;
use crate::diagnose::{Code, Finding, Impact, Severity};
use crate::model::settings::{Scheme, SettingKey, syntax};
use crate::model::{Action, Field, GroupId, ObjectKey, Route};
use crate::text::{quoted, some_of};

codes! {
    ALB_REPLACED = "alb-replaced" {
        title: "The change replaces an ALB that serves",
        meaning: "An ALB's scheme cannot be changed, so the controller deletes it and makes another. Every member is \
            down until the new one is healthy and DNS points at it.",
        remedy: "Keep the scheme, or give the Ingress a group of its own. If it is meant, pass --ignore alb-replaced.",
    }
    ALB_DELETED = "alb-deleted" {
        title: "The change deletes an ALB that serves",
        meaning: "The group's last member goes, or joins another group, and the ALB's address stops working at once.",
        remedy: "Point DNS elsewhere first. Then pass --ignore alb-deleted.",
    }
    ALB_OPENED = "alb-opened" {
        title: "The change lets more clients reach an ALB",
        meaning: "The scheme, source ranges, security groups, web ACL, mutual TLS, TLS policy or HTTPS redirect protect \
            less than before, for every member, or one rule's source ranges do. It is a warning where the ALB \
            keeps a protection that nobody asks for.",
        remedy: "Keep the setting on some member. If it is meant, pass --ignore alb-opened.",
    }
    LOGIN_REMOVED = "login-removed" {
        title: "The change serves requests without the login that they needed",
        meaning: "The rule loses its authentication, or its requests reach another rule that forwards them without any.",
        remedy: "Keep the authentication, on the rule that gets the requests. If it is meant, pass --ignore login-removed.",
    }
    REQUESTS_TAKEN = "requests-taken" {
        title: "The change takes requests from another Ingress",
        meaning: "A new or reordered rule comes ahead of another member's, and matches some of its requests. A \
            fallback, which has no host and takes any path, does not count.",
        remedy: "Narrow the rule, or give it a higher group.order. If it is meant, pass --ignore requests-taken.",
    }
}

/// The settings, other than source ranges, that keep clients out or decide how they have to connect.
const PROTECTIONS: [&str; 8] = [
    "mutual-authentication",
    "security-groups",
    "shield-advanced-protection",
    "ssl-policy",
    "ssl-redirect",
    "waf-acl-id",
    "wafv2-acl-arn",
    "wafv2-acl-name",
];
const SOURCES: [&str; 2] = ["inbound-cidrs", "security-group-prefix-lists"];

/// The hazards of changing a group's ALB from `before` to `after`.
pub fn check(group: &GroupId, before: &GroupConfig, after: &GroupConfig) -> Vec<Finding> {
    let Some(old) = before.scheme else { return Vec::new() };
    let mut found = Vec::new();
    if after.scheme.is_none() {
        let finding = hazard(ALB_DELETED, format!("delete the ALB of {group}, which still serves"));
        found.push(Finding { culprit: before.members.iter().min_by_key(|it| it.member_kind()).cloned(), ..finding });
    } else if let Some(new) = after.scheme.filter(|new| *new != old) {
        let what = format!("replace the {old} ALB of {group} with an {new} one, under a new address");
        let finding = blame(hazard(ALB_REPLACED, what), &SettingKey::new("scheme", None, None), before, after);
        found.push(finding.fix(format!("Keep scheme: {old} {}.", after.place_of_settings())));
    }
    found.extend(opened(&format!("the ALB of {group}"), before, after, after.scheme == before.scheme));
    found.extend(ListenerChange::all(before, after).flat_map(|listener| rerouted(&listener)));
    let distinct = found.into_iter().unique_by(|it| (it.code.name, it.origin.clone(), it.related.clone()));
    let mut found = distinct.map(|finding| Finding { group: Some(group.clone()), ..finding }).collect_vec();
    if group.is_gateway() {
        super::gateway::reword(&mut found);
    }
    found
}

/// The hazards for an Ingress that leaves a group's ALB for that of the group `to`.
pub fn check_move(ingress: &ObjectKey, to: &GroupId, before: &GroupConfig, after: &GroupConfig) -> Vec<Finding> {
    let found =
        opened(&format!("{ingress} in {to}"), before, after, false).into_iter().filter(|_| before.scheme.is_some());
    found.map(|it| Finding { group: Some(to.clone()), ..it }.blame(ingress, Field::alb("group.name"))).collect()
}

fn hazard(code: Code, what: String) -> Finding {
    Finding::new(code, Impact::SilentMisroute, format!("This would {what}")).severity(Severity::Error)
}

/// Blames the member that sets the new value, or else the one that set the old.
fn blame(finding: Finding, key: &SettingKey, before: &GroupConfig, after: &GroupConfig) -> Finding {
    let is_new = |claim: &&ClaimedValue| before.values(key).iter().all(|old| old.value != claim.value);
    match after.values(key).iter().find(is_new).or(before.values(key).first()) {
        Some(claim) => finding.blame_origin(&claim.ingress, &claim.origin),
        None => finding,
    }
}

fn opened(what: &str, before: &GroupConfig, after: &GroupConfig, is_same_alb: bool) -> Vec<Finding> {
    let wider = |key: &SettingKey, how: String| {
        blame(hazard(ALB_OPENED, format!("weaken the protection of {what}: {how}")), key, before, after)
    };
    let (mut found, place) = (Vec::new(), after.place_of_settings());
    if (before.scheme, after.scheme) == (Some(Scheme::Internal), Some(Scheme::InternetFacing)) {
        let finding = hazard(ALB_OPENED, format!("put {what} on the internet, with {}", some_of(&after.members)));
        found.push(
            blame(finding, &SettingKey::new("scheme", None, None), before, after).fix("Keep the scheme internal."),
        );
    }
    found.extend(
        after
            .listeners
            .iter()
            .find_map(|listener| wider_sources(before, after, listener.port))
            .map(|(key, how)| wider(&key, how)),
    );

    let is_served =
        |key: &SettingKey| after.scheme.is_some() && key.port().is_none_or(|port| after.listener(port).is_some());
    for (key, claims) in before.settings.iter().filter(|(key, _)| PROTECTIONS.contains(&key.name()) && is_served(key)) {
        let new = after.values(key);
        let Some(old) = claims.iter().map(|claim| &claim.value).find(|old| !is_upheld(key.name(), old, new)) else {
            continue;
        };
        found.push(match new.first() {
            None if is_same_alb && after.keeps_unset(key) => {
                let message = format!(
                    "No member would set {key} any more. The ALB keeps {}, and a replaced one would lack it",
                    quoted(old)
                );
                let finding = Finding::new(ALB_OPENED, Impact::Risk, message)
                    .fix(format!("Keep it {place}, or switch it off explicitly."));
                blame(finding, key, before, after)
            }
            None => wider(key, format!("it would lose {key} {}", quoted(old))).fix(format!("Set it {place}.")),
            Some(new) => wider(key, format!("{key} {} becomes {}", quoted(old), quoted(&new.value))),
        });
    }
    found
}

fn is_upheld(name: &str, old: &str, new: &[ClaimedValue]) -> bool {
    let oldest_tls = |policy: &str| ["-1-1", "-1-2", "-1-3"].iter().rposition(|version| policy.contains(version));
    let holds = |new: &str| match name {
        "ssl-policy" => oldest_tls(new) >= oldest_tls(old),
        "ssl-redirect" => true,
        "security-groups" => !new.is_empty() && syntax::list(new).iter().all(|group| syntax::list(old).contains(group)),
        "mutual-authentication" if old == "passthrough" => new != "off",
        _ => new == old,
    };
    let is_default =
        matches!(old, "" | "none" | "off" | "false") || (name == "ssl-policy" && oldest_tls(old).is_none());
    is_default || (!new.is_empty() && new.iter().all(|claim| holds(&claim.value)))
}

/// The CIDRs and prefix lists that a port admits, each with its setting. Empty if it admits anyone.
fn sources(config: &GroupConfig, port: u16) -> Vec<(SettingKey, String)> {
    let of_setting = |name| {
        let key = SettingKey::new(name, Some(port), None);
        config
            .values(&key)
            .iter()
            .flat_map(|claim| syntax::list(&claim.value))
            .map(|item| (key.clone(), item))
            .collect_vec()
    };
    let all = SOURCES.into_iter().flat_map(of_setting).collect_vec();
    if all.iter().any(|(_, source)| source == "0.0.0.0/0") { Vec::new() } else { all }
}

/// How a port admits more sources than before. A new port is compared with all the old ones.
fn wider_sources(before: &GroupConfig, after: &GroupConfig, port: u16) -> Option<(SettingKey, String)> {
    let groups = SettingKey::new("security-groups", None, None);
    let ports = before.listeners.iter().map(|it| it.port).filter(|old| *old == port || before.listener(port).is_none());
    let old = ports.map(|port| sources(before, port)).collect_vec();
    // With security-groups, the ranges have no effect.
    if !before.values(&groups).is_empty() || old.iter().any(Vec::is_empty) {
        return None;
    }
    let (old, new) = (old.concat(), sources(after, port));
    let (key, shown) = (&old.first()?.0, some_of(old.iter().map(|(_, source)| source).unique()));
    if !after.values(&groups).is_empty() {
        Some((groups, format!("security-groups would override {key}")))
    } else if new.is_empty() {
        Some((key.clone(), format!("port {port} would admit anyone, where {} admits {shown}", key.name())))
    } else {
        let (key, source) = new.into_iter().find(|(_, source)| old.iter().all(|(_, known)| !admits(known, source)))?;
        let how = format!("{} would admit {source} on port {port}, beyond {shown}", key.name());
        Some((key, how))
    }
}

fn admits(wide: &str, narrow: &str) -> bool {
    match (wide.parse::<IpNet>(), narrow.parse::<IpNet>()) {
        (Ok(wide), Ok(narrow)) => wide.contains(&narrow),
        _ => wide == narrow,
    }
}

/// The hazard of a rule that forwards the same hosts and paths as `old`, for clients outside its source ranges.
fn wider_rule(old: &Route, new: &Route) -> Option<Finding> {
    let (before, after) = (&old.conditions, &new.conditions);
    let allowed = before.source_ranges().filter(|_| (&before.hosts, &before.paths) == (&after.hosts, &after.paths))?;
    let clients = match after.source_ranges() {
        Some(ranges) => ranges.iter().find(|range| allowed.iter().all(|known| !admits(known, range)))?,
        None => "anyone",
    };
    let what = format!("admit {clients} to the rule {before} of {}", old.member);
    let fix = "Keep its source ranges. If the change is meant, pass --ignore alb-opened.";
    Some(hazard(ALB_OPENED, what).blame(&new.member, new.field.clone()).fix(fix))
}

/// The logins and source ranges that go, and the requests that one Ingress takes from another.
fn rerouted(change: &ListenerChange<'_>) -> Vec<Finding> {
    let (Some(before), Some(after)) = (change.before, change.after) else { return Vec::new() };
    let has_login = |route: &Route| route.auth.as_ref().is_some_and(|auth| auth.unauthenticated_status().is_some());
    let forwards = |route: &Route| matches!(route.action, Action::Forward(_));
    let mut found = Vec::new();
    for (index, old) in change.old.iter().enumerate() {
        let (successors, _) = change.successors(index);
        let is_open = |route: &&&Route| forwards(route) && !(after.authenticates(route) && has_login(route));
        if let Some(open) = successors.iter().find(is_open).filter(|_| before.authenticates(old) && has_login(old)) {
            let what = match open.member == old.member {
                true => format!("serve {} without the login that it has now", open.conditions),
                false => {
                    format!("let {}, which asks for auth, fall through to {} without any", old.conditions, open.member)
                }
            };
            found.extend(
                old.auth.as_ref().map(|auth| hazard(LOGIN_REMOVED, what).blame_origin(&old.member, &auth.origin)),
            );
        }
        if forwards(old) && old.conditions.source_ranges().is_some() {
            let replacements = successors.iter().filter(|new| new.member == old.member && forwards(new));
            let added = replacements.filter(|new| change.old.iter().all(|known| known.conditions != new.conditions));
            found.extend(added.filter_map(|new| wider_rule(old, new)));
        }
        let is_fallback = old.conditions.hosts.is_empty() && old.conditions.paths.iter().all(|path| path == "/*");
        let upgrades = |route: &Route| route.action.https_redirect().is_some_and(|to| to.host.is_none());
        if change.old_index.contains(&Some(index)) && forwards(old) && !is_fallback {
            let takers = successors
                .iter()
                .filter(|route| route.member != old.member && route.action != old.action && !upgrades(route));
            found.extend(takers.map(|taker| {
                let what = format!(
                    "send requests for {} of {} to the rule {} of {}",
                    old.conditions, old.member, taker.conditions, taker.member
                );
                hazard(REQUESTS_TAKEN, what).blame(&taker.member, taker.field.clone()).related([old.member.clone()])
            }));
        }
    }
    found
}
