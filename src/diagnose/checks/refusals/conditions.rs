//! A rule's conditions: how many values they hold, and which characters.

use itertools::Itertools;

use super::{RULE_REFUSED, RefusalCollector, rules};
use crate::model::objects::Ingress;
use crate::model::settings::{ValueError, syntax};
use crate::model::{Condition, Conditions, Field, Kind, MemberConfig, Origin, Patterns, Route};
use crate::text::quoted;

const VALUES_PER_RULE: usize = 5;
/// A limit that only AWS's user guide gives. The API reference and the quotas page have only the per-rule limit.
const VALUES_PER_CONDITION: usize = 3;
/// The wildcard limit, which differs between editions of AWS's quotas page.
const WILDCARDS_PER_RULE: [usize; 2] = [5, 6];
const LONGEST_VALUE: usize = 128;
const LONGEST_NAME: usize = 40;
const HOST_PUNCTUATION: &str = "-_.*?";
const PATH_PUNCTUATION: &str = "_-.$/~\"'@:+&*?";
/// The punctuation that an HTTP token allows.
const HEADER_PUNCTUATION: &str = "!#$%&'*+-.^_`|~";
const HOST_HEADER: &str = "AWS refuses a header condition on Host";

pub(super) fn check(route: &Route, config: &MemberConfig, refusals: &mut RefusalCollector<'_>) {
    let (all, ingress) = (&route.conditions, config.member.ingress());
    let annotation = || rules::origin(route, config, "conditions");
    let is_served = config.member.seems_deployed();
    let miswritten = miswritten(route, ingress)
        .map(|(field, problem)| (field.map_or_else(annotation, |field| Origin::member(&route.member, field)), problem));
    let [_, most_wildcards] = WILDCARDS_PER_RULE;
    let crowded = || too_many_wildcards(all, most_wildcards).filter(|_| !is_served);
    let refusal = miswritten
        .or_else(|| of_gateway(route, config))
        .or_else(|| refusal(all).or_else(crowded).map(|problem| (annotation(), problem)));
    match refusal {
        Some((origin, problem)) => refusals.add(RULE_REFUSED, &origin, Some(problem)),
        // The Ingress has an address, which shows that AWS accepts the rule.
        None if is_served => {}
        None => disputed_limit(all).into_iter().for_each(|problem| refusals.warn(RULE_REFUSED, &annotation(), problem)),
    }
}

/// Whether AWS is certain to accept a rule with these conditions.
pub fn aws_accepts(all: &Conditions) -> bool {
    let is_mixed = |patterns: &Patterns| !patterns.values.is_empty() && !patterns.regexes.is_empty();
    refusal(all).or_else(|| disputed_limit(all)).is_none()
        && all.hosts.values.iter().all(|host| bad_host(host).is_none())
        && all.paths.values.iter().all(|path| bad_path(path).is_none())
        && !is_mixed(&all.hosts)
        && !is_mixed(&all.paths)
}

fn lists(all: &Conditions) -> Vec<Vec<&String>> {
    let others = all.others.iter().map(|condition| match condition {
        Condition::Header { patterns, .. } => patterns.iter().collect_vec(),
        Condition::Method(values) | Condition::SourceIp(values) => values.iter().collect(),
        Condition::Query(pairs) => pairs.iter().map(|pair| &pair.value).collect(),
    });
    [&all.hosts, &all.paths].into_iter().map(|patterns| patterns.iter().collect()).chain(others).collect()
}

fn too_many(what: String) -> ValueError {
    ValueError::advising(what, "use fewer, or spread them over several paths")
}

fn refusal(all: &Conditions) -> Option<ValueError> {
    let values = lists(all).concat();
    let total = values.len();
    if values.iter().any(|value| value.is_empty()) {
        let advice = "give it a value (* matches any), or drop the condition";
        Some(ValueError::advising("AWS refuses an empty match value", advice))
    } else if let Some(long) = values.iter().find(|value| value.chars().count() > LONGEST_VALUE) {
        Some(ValueError::advising(
            format!("{} is too long", quoted(long)),
            format!("keep to {LONGEST_VALUE} characters"),
        ))
    } else if total > VALUES_PER_RULE {
        let what =
            format!("the rule has {total} match values, host and path included, and AWS takes {VALUES_PER_RULE}");
        Some(too_many(what))
    } else {
        other_conditions(&all.others)
    }
}

/// Checks the limits on which AWS's documentation disagrees, and which AWS therefore may not enforce.
fn disputed_limit(all: &Conditions) -> Option<ValueError> {
    let most = lists(all).iter().map(Vec::len).max().unwrap_or_default();
    let [fewest_wildcards, _] = WILDCARDS_PER_RULE;
    let crowded = (most > VALUES_PER_CONDITION).then(|| {
        too_many(format!("one condition has {most} values, and AWS documents a limit of {VALUES_PER_CONDITION}"))
    });
    let problem = crowded.or_else(|| too_many_wildcards(all, fewest_wildcards))?;
    Some(ValueError { what: format!("{}, which it may not enforce", problem.what), ..problem })
}

fn too_many_wildcards(all: &Conditions, limit: usize) -> Option<ValueError> {
    let values = all.hosts.values.iter().chain(&all.paths.values);
    let wildcards = values.flat_map(|value| value.matches(['*', '?'])).count();
    (wildcards > limit)
        .then(|| too_many(format!("the rule has {wildcards} wildcards, and AWS documents a limit of {limit}")))
}

/// The first host or path that AWS refuses, with its field unless it comes from a `conditions` annotation.
/// Regular expressions may hold any character.
fn miswritten(route: &Route, ingress: &Ingress) -> Option<(Option<Field>, ValueError)> {
    let Field::Path { rule, path } = route.field else {
        let Conditions { hosts, paths, .. } = route.field.route_position().map(|_| &route.conditions)?;
        let host = hosts.values.iter().find_map(|host| bad_host(host));
        let host = host.map(|it| {
            (Field::At("spec.hostnames"), ValueError::advising(it.what, "use a name such as app.example.com"))
        });
        let path = paths.values.iter().find_map(|path| bad_path(path));
        let path = path.map(|it| (route.field.clone(), ValueError::advising(it.what, "use a RegularExpression match")));
        return host.or(path).map(|(field, problem)| (Some(field), problem));
    };
    let written = ingress.spec.rules.get(rule)?;
    let own_path = &written.http.as_ref()?.paths.get(path)?.path;
    // The API server admits only DNS names, so any other host in the spec is a template placeholder.
    let is_admitted = |host: &&String| {
        **host != written.host || bad_char(host, "-.*").is_none() && !host.contains(|c: char| c.is_ascii_uppercase())
    };
    let Conditions { hosts, paths, .. } = &route.conditions;
    let mut hosts = hosts.values.iter().filter(is_admitted);
    let host = hosts.find_map(|host| Some(((*host == written.host).then_some(Field::Host { rule }), bad_host(host)?)));
    host.or_else(|| {
        let (value, problem) = paths.values.iter().find_map(|value| Some((value, bad_path(value)?)))?;
        let is_own = value.trim_end_matches('/') == own_path.trim_end_matches('/');
        Some((is_own.then(|| route.field.clone()), problem))
    })
}

/// The refusals that a Gateway's rule has to mend elsewhere than an Ingress does.
fn of_gateway(route: &Route, config: &MemberConfig) -> Option<(Origin, ValueError)> {
    let (index, _) = route.field.route_position()?;
    let others = &route.conditions.others;
    if others.iter().any(|it| matches!(it, Condition::Header { name, .. } if name.eq_ignore_ascii_case("host"))) {
        let problem = ValueError::advising(HOST_HEADER, "drop that header, and name the host in spec.hostnames");
        return Some((Origin::member(&route.member, route.field.clone()), problem));
    }
    let sources = others.iter().filter(|it| matches!(it, Condition::SourceIp(_))).cloned().collect_vec();
    let problem = other_conditions(&sources)?;
    let name = config.member.route()?.rules().nth(index)?.1.filters.iter().find_map(|it| it.rule_configuration())?;
    Some((
        Origin::new(Kind::ListenerRuleConfiguration, &route.member.sibling(name), Field::At("spec.conditions")),
        problem,
    ))
}

/// The first character that is no ASCII letter, digit or one of `punctuation`.
fn bad_char(text: &str, punctuation: &str) -> Option<char> {
    text.chars().find(|character| !character.is_ascii_alphanumeric() && !punctuation.contains(*character))
}

fn refuses(character: char, kind: &str, value: &str) -> String {
    format!("AWS refuses {} in the {kind} {}", quoted(&character.to_string()), quoted(value))
}

fn bad_host(host: &str) -> Option<ValueError> {
    let ends_in_letters =
        |label: &str| !label.is_empty() && label.chars().all(|c| c.is_ascii_alphabetic() || "*?".contains(c));
    let what = match (bad_char(host, HOST_PUNCTUATION), host.rsplit_once('.')) {
        (Some(character), _) => refuses(character, "host", host),
        (None, Some((_, label))) if ends_in_letters(label) => return None,
        (None, _) => format!("AWS refuses the host {}: it needs a dot, and only letters after the last", quoted(host)),
    };
    Some(ValueError::advising(what, "use a name such as app.example.com, or regexValues in a host-header condition"))
}

fn bad_path(path: &str) -> Option<ValueError> {
    let character = bad_char(path, PATH_PUNCTUATION)?;
    let advice = match "()[]{}|^\\".contains(character) {
        true => "write a Prefix path, since an ALB reads a path as a regex only with use-regex-path-match",
        false => "put the wildcard ? or * in its place, or set use-regex-path-match",
    };
    Some(ValueError::advising(refuses(character, "path", path), advice))
}

fn other_conditions(others: &[Condition]) -> Option<ValueError> {
    let single = others.iter().filter(|it| matches!(it, Condition::Method(_) | Condition::SourceIp(_)));
    if !single.map(std::mem::discriminant).all_unique() {
        let what = "a rule takes one method and one source-ip condition";
        return Some(ValueError::advising(what, "merge the repeated ones"));
    }
    others.iter().find_map(|condition| match condition {
        Condition::Header { name, .. } => bad_header(name),
        Condition::Method(names) => names.iter().find_map(|name| bad_method(name)),
        Condition::SourceIp(ranges) => {
            let range = ranges.iter().find(|range| !syntax::is_cidr(range))?;
            let what = format!("{} is not a CIDR", quoted(range));
            Some(ValueError::advising(what, "write a single address as 203.0.113.7/32"))
        }
        Condition::Query(_) => None,
    })
}

fn bad_header(name: &str) -> Option<ValueError> {
    if name.is_empty() {
        Some(ValueError::advising("a header condition names no header", "add httpHeaderName"))
    } else if name.eq_ignore_ascii_case("host") {
        Some(ValueError::advising(HOST_HEADER, "use a host-header condition"))
    } else if let Some(character) = bad_char(name, HEADER_PUNCTUATION) {
        Some(ValueError::advising(refuses(character, "header name", name), "give just the name, such as X-Tenant"))
    } else {
        let advice = format!("keep a header name to {LONGEST_NAME} characters");
        (name.len() > LONGEST_NAME).then(|| ValueError::advising(format!("{} is too long", quoted(name)), advice))
    }
}

fn bad_method(name: &str) -> Option<ValueError> {
    let is_valid = name.len() <= LONGEST_NAME && name.chars().all(|c| c.is_ascii_uppercase() || "-_".contains(c));
    let advice =
        || format!("write each method on its own, in at most {LONGEST_NAME} capitals, hyphens and underscores");
    (!is_valid).then(|| ValueError::advising(format!("AWS refuses the method {}", quoted(name)), advice()))
}
