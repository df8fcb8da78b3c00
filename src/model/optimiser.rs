//! The rules that LBC leaves out: redirects to themselves, and whatever follows a wider redirect.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Action, Conditions, Protocol, Redirect, Route};

/// A route that gets no rule on a listener, because an earlier redirect is taken to cover it.
#[derive(Clone, Debug)]
pub struct Omitted {
    pub protocol: Protocol,
    pub route: Arc<Route>,
    pub behind: Arc<Route>,
}

pub(super) fn optimise<'a>(
    port: u16,
    protocol: Protocol,
    routes: impl Iterator<Item = &'a Arc<Route>>,
    omitted: &mut Vec<Omitted>,
) -> Vec<Arc<Route>> {
    let mut rules = Vec::new();
    let mut redirects = Redirects::default();
    for route in routes {
        if redirects_to_itself(route, port, protocol) {
            continue;
        }
        if let Some(earlier) = redirects.covering(&route.conditions) {
            omitted.push(Omitted { protocol, route: Arc::clone(route), behind: Arc::clone(earlier) });
            continue;
        }
        if matches!(route.action, Action::Redirect(_)) && route.conditions.others.is_empty() {
            redirects.add(rules.len(), route);
        }
        rules.push(Arc::clone(route));
    }
    rules
}

/// The redirects that match on host and path alone, by host, each with its position.
#[derive(Default)]
struct Redirects<'a>(HashMap<Option<&'a String>, Vec<(usize, &'a Arc<Route>)>>);

impl<'a> Redirects<'a> {
    fn add(&mut self, position: usize, route: &'a Arc<Route>) {
        let hosts = &route.conditions.hosts.values;
        for host in hosts.iter().map(Some).chain(hosts.is_empty().then_some(None)) {
            self.0.entry(host).or_default().push((position, route));
        }
    }

    fn covering(&self, narrow: &'a Conditions) -> Option<&'a Arc<Route>> {
        let candidates = [None, narrow.hosts.values.first()].into_iter().filter_map(|host| self.0.get(&host));
        let firsts = candidates.filter_map(|list| list.iter().find(|(_, wide)| is_superset(&wide.conditions, narrow)));
        firsts.min_by_key(|(position, _)| *position).map(|(_, wide)| *wide)
    }
}

/// AWS refuses such a rule.
pub fn redirects_to_itself(route: &Route, port: u16, protocol: Protocol) -> bool {
    matches!(&route.action, Action::Redirect(redirect) if loops(redirect, &route.conditions, port, protocol))
}

fn loops(redirect: &Redirect, conditions: &Conditions, port: u16, protocol: Protocol) -> bool {
    let keeps = |part: &Option<String>, placeholder: &str, own: &[String]| {
        part.as_ref().is_none_or(|part| part == placeholder || own.contains(part))
    };
    conditions.paths.regexes.is_empty()
        && keeps(&redirect.host, "#{host}", &conditions.hosts.values)
        && keeps(&redirect.path, "/#{path}", &conditions.paths.values)
        && keeps(&redirect.port, "#{port}", &[port.to_string()])
        && keeps(&redirect.protocol, "#{protocol}", &[protocol.to_string()])
        && keeps(&redirect.query, "#{query}", &[])
}

/// LBC compares values literally, and does not see a host given as a regular expression.
fn is_superset(wide: &Conditions, narrow: &Conditions) -> bool {
    let hosts = wide.hosts.values.is_empty()
        || (!narrow.hosts.values.is_empty() && narrow.hosts.values.iter().all(|host| wide.hosts.values.contains(host)));
    let has_path = |path: &str| wide.paths.iter().any(|own| own == path);
    let paths = || {
        wide.paths.is_empty()
            || has_path("/*")
            || (!narrow.paths.is_empty() && narrow.paths.iter().all(|it| has_path(it)))
    };
    hosts && paths()
}
