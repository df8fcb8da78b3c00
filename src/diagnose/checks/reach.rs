//! Which earlier rule takes every request that a later one matches. It may miss one, but never invents one.

use std::collections::HashMap;

use itertools::Itertools;

use crate::model::pattern::{self, Case};
use crate::model::{Condition, Conditions, Listener, Patterns, Route};

const ANY_HOST: &str = "*";
const ANY_PATH: &str = "/*";

/// A listener's rules and then its default backend, each with the first rule that covers it.
pub(super) fn with_covers(listener: &Listener) -> impl Iterator<Item = (&Route, Option<&Route>)> {
    let mut earlier = Earlier::default();
    listener.rules.iter().chain(listener.default.route()).map(move |route| {
        let wide = earlier.covering(&route.conditions);
        earlier.add(route);
        (&**route, wide)
    })
}

/// The rules so far, filed by the literal end of each host, the literal start of each path and the
/// first other condition, so that a rule is compared only with those that might cover it.
#[derive(Default)]
pub(super) struct Earlier<'a> {
    filed: HashMap<&'a str, HashMap<&'a str, Drawer<'a>>>,
    len: usize,
}

/// Rules with their positions, in order.
type Drawer<'a> = HashMap<Option<&'a Condition>, Vec<(usize, &'a Route)>>;

impl<'a> Earlier<'a> {
    pub fn add(&mut self, route: &'a Route) {
        let Conditions { hosts, paths, others } = &route.conditions;
        for host in anchors(hosts, ANY_HOST, |host| host.rsplit(['*', '?']).next()) {
            for path in anchors(paths, ANY_PATH, |path| path.split(['*', '?']).next()) {
                let drawer = self.filed.entry(host).or_default().entry(path).or_default();
                drawer.entry(others.first()).or_default().push((self.len, route));
            }
        }
        self.len += 1;
    }

    pub fn covering(&self, narrow: &Conditions) -> Option<&'a Route> {
        let (host, path) = (sample(&narrow.hosts), sample(&narrow.paths));
        let by_host = (0..=host.len()).filter_map(|start| self.filed.get(host.get(start..)?));
        let drawers = by_host.flat_map(|by_path| (0..=path.len()).filter_map(|end| by_path.get(path.get(..end)?)));
        let others = || narrow.others.iter().map(Some).chain([None]);
        let files = drawers.flat_map(|drawer| others().filter_map(|other| drawer.get(&other)));
        let firsts = files.filter_map(|file| file.iter().find(|(_, wide)| covers(&wide.conditions, narrow)));
        firsts.min_by_key(|(position, _)| *position).map(|(_, wide)| *wide)
    }
}

fn anchors<'a>(patterns: &'a Patterns, any: &str, literal: impl Fn(&'a str) -> Option<&'a str>) -> Vec<&'a str> {
    if admits(patterns, any) {
        return vec![""];
    }
    let regexes = patterns.regexes.iter().map(String::as_str);
    patterns.values.iter().filter_map(|value| literal(value)).chain(regexes).unique().collect()
}

/// Whatever covers all the patterns covers the first. AWS takes none longer than 128 characters.
fn sample(patterns: &Patterns) -> &str {
    patterns.iter().next().map(String::as_str).filter(|value| value.len() <= 128).unwrap_or_default()
}

pub(super) fn covers(wide: &Conditions, narrow: &Conditions) -> bool {
    covers_all(&wide.hosts, &narrow.hosts, ANY_HOST, Case::Ignored)
        && covers_all(&wide.paths, &narrow.paths, ANY_PATH, Case::Exact)
        && wide.others.iter().all(|condition| narrow.others.contains(condition))
}

fn covers_all(wide: &Patterns, narrow: &Patterns, any: &str, case: Case) -> bool {
    let is_covered = |narrow: &str| wide.values.iter().any(|wide| pattern::covers(wide, narrow, case));
    admits(wide, any)
        || (!narrow.is_empty()
            && narrow.values.iter().all(|value| is_covered(value))
            && narrow.regexes.iter().all(|regex| wide.regexes.contains(regex)))
}

/// Whether the patterns leave out no host, or no path.
fn admits(patterns: &Patterns, any: &str) -> bool {
    let is_any = |regex: &String| {
        let bare = regex.trim_start_matches('^').trim_end_matches('$').replace("(.*)", "*").replace(".*", "*");
        regex.contains(".*") && (bare == "*" || bare == any)
    };
    patterns.is_empty()
        || patterns.values.iter().any(|value| pattern::covers(value, any, Case::Exact))
        || patterns.regexes.iter().any(is_any)
}
