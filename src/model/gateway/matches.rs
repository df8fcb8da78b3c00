//! A route's matches as the conditions of ALB rules, and the order in which LBC puts those rules.

use std::cmp::Reverse;

use crate::model::objects::gateway::{MatchType, MethodMatch, PathMatch, RouteMatch, ValueMatch};
use crate::model::{Condition, Conditions, Kind, Member, Patterns, QueryPair};

/// One match of a rule, with the API server's defaults.
#[derive(Clone, Copy)]
pub(super) struct RuleMatch<'a> {
    is_grpc: bool,
    /// `None` for a rule without matches.
    written: Option<&'a RouteMatch>,
    /// The match's index in its rule. `None` for a rule that has none, even by default.
    pub index: Option<usize>,
}

/// A rule's place on its listener, lowest first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Precedence<'a> {
    /// Whether there is no host, whether it is a wildcard, its dots and its length.
    host: (bool, bool, Reverse<(usize, usize)>),
    /// Whether there is no path, and its type.
    path_type: (bool, Option<MatchType>),
    /// The length of the path or gRPC service and of the gRPC method, an HTTP method, the headers and the parameters.
    specificity: Reverse<(usize, usize, bool, usize, usize)>,
    route: (i64, &'a str),
    /// The rule's index, the match's, and the host.
    position: (usize, usize, &'a str),
}

impl<'a> RuleMatch<'a> {
    pub fn all(kind: Kind, written: Option<&'a [RouteMatch]>) -> Vec<Self> {
        let is_grpc = kind == Kind::GRPCRoute;
        match written {
            None | Some([]) => {
                vec![Self { is_grpc, written: None, index: (written.is_none() && !is_grpc).then_some(0) }]
            }
            Some(all) => {
                (0..).zip(all).map(|(index, it)| Self { is_grpc, written: Some(it), index: Some(index) }).collect()
            }
        }
    }

    pub fn is_written(self) -> bool {
        self.written.is_some()
    }

    /// The type and value of an HTTPRoute's path.
    pub fn path(self) -> Option<(MatchType, &'a str)> {
        let path: Option<&PathMatch> = self.written.and_then(|it| it.path.as_ref());
        let (r#type, value) = path.map_or((None, None), |path| (path.r#type, path.value.as_deref()));
        (!self.is_grpc && self.index.is_some()).then(|| (r#type.unwrap_or(MatchType::PathPrefix), value.unwrap_or("/")))
    }

    fn method(self) -> Option<&'a MethodMatch> {
        self.written?.method.as_deref()
    }

    fn headers(self) -> &'a [ValueMatch] {
        self.written.map_or(&[], |it| &it.headers)
    }

    fn parameters(self) -> &'a [ValueMatch] {
        self.written.filter(|_| !self.is_grpc).map_or(&[], |it| &it.query_params)
    }

    /// The conditions other than the host.
    pub fn conditions(self) -> Conditions {
        let plain = |values| Patterns { values, regexes: Vec::new() };
        let regex = |value: &str| Patterns { values: Vec::new(), regexes: vec![value.to_owned()] };
        let paths = match (self.path(), self.method()) {
            (Some((MatchType::Exact, path)), _) => plain(vec![path.to_owned()]),
            (Some((MatchType::RegularExpression, path)), _) => regex(path),
            (Some((MatchType::PathPrefix, "/")), _) => plain(vec!["/*".into()]),
            (Some((MatchType::PathPrefix, path)), _) => {
                let stem = path.strip_suffix('/').unwrap_or(path);
                plain(vec![stem.to_owned(), format!("{stem}/*")])
            }
            (None, Some(MethodMatch::Grpc { service, method, .. })) => {
                let [service, method] = [service, method].map(|part| part.as_deref().unwrap_or("*"));
                plain(vec![format!("/{service}/{method}")])
            }
            (None, _) => plain(Vec::from_iter(self.is_grpc.then(|| "/*".into()))),
        };
        let headers = self.headers().iter().map(|header| {
            let is_regex = header.r#type == Some(MatchType::RegularExpression) && !self.is_grpc;
            let patterns = if is_regex { regex(&header.value) } else { plain(header.alternatives()) };
            Condition::Header { name: header.name.clone(), patterns }
        });
        let pair =
            |it: &ValueMatch| Condition::Query(vec![QueryPair { key: Some(it.name.clone()), value: it.value.clone() }]);
        let method = match self.method() {
            Some(MethodMatch::Http(name)) if !self.is_grpc => Some(Condition::Method(vec![name.clone()])),
            _ => None,
        };
        let others = headers.chain(self.parameters().iter().map(pair)).chain(method).collect();
        Conditions { hosts: Patterns::default(), paths, others }
    }

    pub fn precedence(self, member: &'a Member, rule: usize, host: &'a str) -> Precedence<'a> {
        let length = |part: &Option<String>| part.as_ref().map_or(0, String::len);
        let (path_type, first, second) = match (self.path(), self.method()) {
            (Some((r#type, path)), _) => (Some(r#type), path.len(), 0),
            (None, Some(MethodMatch::Grpc { r#type, service, method })) => {
                (Some(r#type.unwrap_or(MatchType::Exact)), length(service), length(method))
            }
            (None, _) => (None, 0, 0),
        };
        let has_method = matches!(self.method(), Some(MethodMatch::Http(_)));
        Precedence {
            host: (host.is_empty(), host.starts_with("*."), Reverse((host.matches('.').count(), host.len()))),
            path_type: (path_type.is_none(), path_type),
            specificity: Reverse((first, second, has_method, self.headers().len(), self.parameters().len())),
            route: (member.age_key().0.as_second(), member.key().without_kind()),
            position: (rule, self.index.unwrap_or(usize::MAX), host),
        }
    }
}

impl ValueMatch {
    /// The values that LBC makes of a header's: it splits at each comma, and a backslash escapes.
    pub fn alternatives(&self) -> Vec<String> {
        let (mut done, mut current, mut characters) = (Vec::new(), String::new(), self.value.chars());
        while let Some(character) = characters.next() {
            match character {
                ',' => done.push(std::mem::take(&mut current)),
                '\\' => current.push(characters.next().unwrap_or('\\')),
                _ => current.push(character),
            }
        }
        done.push(current);
        done
    }
}
