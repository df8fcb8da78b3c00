//! The conditions of listener rules.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use url::Url;

use super::pattern;

/// A listener rule's conditions. The rule matches a request when all of them do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Conditions {
    pub hosts: Patterns,
    pub paths: Patterns,
    pub others: Vec<Condition>,
}

/// A condition's values, any of which may match. AWS takes wildcard values or regular expressions, never both.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Patterns {
    pub values: Vec<String>,
    pub regexes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Condition {
    Header { name: String, patterns: Patterns },
    Method(Vec<String>),
    Query(Vec<QueryPair>),
    SourceIp(Vec<String>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(default)]
pub struct QueryPair {
    pub key: Option<String>,
    pub value: String,
}

/// A rewrite of the request before it is forwarded.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Transform {
    pub part: TransformedPart,
    /// Pairs of a regular expression and its replacement.
    pub rewrites: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum TransformedPart {
    Url,
    Host,
}

impl Patterns {
    pub fn len(&self) -> usize {
        self.values.len() + self.regexes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = &String> {
        self.values.iter().chain(&self.regexes)
    }

    pub fn extend(&mut self, more: Self) {
        self.values.extend(more.values);
        self.regexes.extend(more.regexes);
    }

    /// Whether any pattern matches `text`. An empty set matches everything.
    pub fn matches(&self, text: &str, case: pattern::LetterCase) -> bool {
        self.is_empty()
            || self.values.iter().any(|value| pattern::matches(value, text, case))
            || self.regexes.iter().any(|regex| pattern::regex_matches(regex, text, case))
    }
}

impl Conditions {
    /// The clients that the rule is limited to. `None` if it takes any.
    pub fn source_ranges(&self) -> Option<&[String]> {
        self.others.iter().find_map(|it| if let Condition::SourceIp(ranges) = it { Some(&**ranges) } else { None })
    }

    /// AWS takes five values of 128 characters in one rule.
    pub(super) const MAX_BYTES: usize = 5 * 128;

    /// Whether the conditions are small enough that AWS might accept them in one rule.
    pub(super) fn is_rule_sized(&self) -> bool {
        let values = |other: &Condition| match other {
            Condition::Header { patterns, .. } => patterns.len(),
            Condition::Method(values) | Condition::SourceIp(values) => values.len(),
            Condition::Query(pairs) => pairs.len(),
        };
        self.hosts.len() + self.paths.len() + self.others.iter().map(values).sum::<usize>() <= 10
            && self.pattern_bytes() <= Self::MAX_BYTES
    }

    /// The length of all hosts and paths.
    pub(super) fn pattern_bytes(&self) -> usize {
        self.hosts.iter().chain(self.paths.iter()).map(String::len).sum()
    }

    /// Whether one request could match both sets of conditions, by host and path. True when in doubt.
    pub fn may_overlap(&self, other: &Self) -> bool {
        let meet = |a: &Patterns, b: &Patterns, case| {
            let is_open = |patterns: &Patterns| patterns.values.is_empty() || !patterns.regexes.is_empty();
            is_open(a)
                || is_open(b)
                || a.values.iter().cartesian_product(&b.values).any(|(a, b)| pattern::may_overlap(a, b, case))
        };
        meet(&self.hosts, &other.hosts, pattern::LetterCase::Ignored)
            && meet(&self.paths, &other.paths, pattern::LetterCase::Exact)
    }

    /// Whether both sets of conditions match the same requests. AWS keeps neither the order of values nor the case of
    /// hosts, and ignores case in headers and queries.
    pub fn is_like(&self, other: &Self) -> bool {
        let alike = |a: &Patterns, b: &Patterns, same: fn(&String, &String) -> bool| {
            same_set(&a.values, &b.values, same) && same_set(&a.regexes, &b.regexes, String::eq)
        };
        let same_condition = |a: &Condition, b: &Condition| match (a, b) {
            (Condition::Header { name, patterns }, Condition::Header { name: other_name, patterns: others }) => {
                name.eq_ignore_ascii_case(other_name) && alike(patterns, others, |a, b| a.eq_ignore_ascii_case(b))
            }
            (Condition::Method(a), Condition::Method(b)) | (Condition::SourceIp(a), Condition::SourceIp(b)) => {
                same_set(a, b, String::eq)
            }
            (Condition::Query(a), Condition::Query(b)) => same_set(a, b, |a, b| {
                let key = |pair: &QueryPair| pair.key.as_deref().map(str::to_ascii_lowercase);
                key(a) == key(b) && a.value.eq_ignore_ascii_case(&b.value)
            }),
            _ => false,
        };
        alike(&self.hosts, &other.hosts, |a, b| a.eq_ignore_ascii_case(b))
            && alike(&self.paths, &other.paths, String::eq)
            && same_set(&self.others, &other.others, same_condition)
    }

    /// Whether a GET of `url` matches, sent with no further headers from an unknown address.
    pub fn match_get(&self, url: &Url) -> bool {
        let other_matches = |condition: &Condition| match condition {
            Condition::Header { .. } => false,
            Condition::Method(methods) => methods.iter().any(|method| method == "GET"),
            Condition::Query(pairs) => pairs.iter().any(|pair| pair.is_in(url)),
            Condition::SourceIp(ranges) => ranges.iter().any(|range| range == "0.0.0.0/0"),
        };
        self.hosts.matches(url.host_str().unwrap_or_default(), pattern::LetterCase::Ignored)
            && self.paths.matches(url.path(), pattern::LetterCase::Exact)
            && self.others.iter().all(other_matches)
    }
}

pub(super) fn same_set<T>(a: &[T], b: &[T], same: impl Fn(&T, &T) -> bool) -> bool {
    let within = |some: &[T], all: &[T]| some.iter().all(|one| all.iter().any(|other| same(one, other)));
    within(a, b) && within(b, a)
}

impl QueryPair {
    fn is_in(&self, url: &Url) -> bool {
        let matches = |wanted: &str, text: &str| pattern::matches(wanted, text, pattern::LetterCase::Ignored);
        url.query_pairs().any(|(key, value)| {
            self.key.as_ref().is_none_or(|wanted| matches(wanted, &key)) && matches(&self.value, &value)
        })
    }
}

impl fmt::Display for Patterns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let regexes = self.regexes.iter().map(|regex| format!("~{regex}"));
        self.values.iter().cloned().chain(regexes).format(" | ").fmt(f)
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Header { name, patterns } => write!(f, "header {name}: {patterns}"),
            Self::Method(methods) => write!(f, "method {}", methods.iter().format(" | ")),
            Self::SourceIp(ranges) => write!(f, "from {}", ranges.iter().format(" | ")),
            Self::Query(pairs) => {
                let pair = |pair: &QueryPair| format!("{}={}", pair.key.as_deref().unwrap_or("*"), pair.value);
                write!(f, "query {}", pairs.iter().map(pair).format(" | "))
            }
        }
    }
}

impl fmt::Display for Conditions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = if self.hosts.is_empty() { "any host".into() } else { self.hosts.to_string() };
        let path = if self.paths.is_empty() { "/*".into() } else { self.paths.to_string() };
        write!(f, "{host} {path}")?;
        self.others.iter().try_for_each(|other| write!(f, ", {other}"))
    }
}
