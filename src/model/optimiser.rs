//! The rules that LBC leaves out: redirects to themselves, and whatever follows a wider redirect.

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
    let mut redirects: Vec<&Arc<Route>> = Vec::new();
    for route in routes {
        let redirect = if let Action::Redirect(redirect) = &route.action { Some(redirect) } else { None };
        if redirect.is_some_and(|redirect| loops(redirect, &route.conditions, port, protocol)) {
            continue;
        }
        if let Some(earlier) = redirects.iter().find(|earlier| is_superset(&earlier.conditions, &route.conditions)) {
            omitted.push(Omitted { protocol, route: Arc::clone(route), behind: Arc::clone(earlier) });
            continue;
        }
        redirects.extend(redirect.map(|_| route));
        rules.push(Arc::clone(route));
    }
    rules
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
    wide.others.is_empty() && hosts && paths()
}
