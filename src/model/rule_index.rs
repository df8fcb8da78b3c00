//! An index of rules by host, path and other conditions, so that a rule is compared only with those that may shadow it.
//!
//! A search does a bounded amount of work. It may therefore miss a rule, but only when dozens nearly match.

use std::collections::HashMap;
use std::iter::once;
use std::sync::Arc;

use itertools::Itertools;

use super::{Condition, Conditions, Patterns, Route, steps};

/// How many candidates one search tries, and how many patterns it follows at once.
const MAX_TRIED: usize = 64;
/// One search's budget: comparing two patterns costs the product of their lengths. Any two valid rules fit in it.
const MAX_BYTE_PAIRS: usize = 1 << 19;
/// How many of a rule's own values one search starts from.
const MAX_STARTS: usize = 10;

/// Rules with their positions, in order.
type IndexedRules<'a> = Vec<(usize, &'a Arc<Route>)>;

#[derive(Default)]
pub struct RuleIndex<'a> {
    patterns: Trie,
    /// The rules, by the trie node of their host and path, and by one of their other conditions.
    rules: HashMap<(NodeId, Option<&'a Condition>), IndexedRules<'a>>,
    len: usize,
}

impl<'a> RuleIndex<'a> {
    /// Adds a rule, unless it is far larger than AWS accepts. `any_host` and `any_path` make the rule a candidate
    /// for every host or path, whatever its own values.
    pub fn add(&mut self, route: &'a Arc<Route>, any_host: bool, any_path: bool) {
        let Conditions { hosts, paths, others } = &route.conditions;
        if !route.conditions.is_rule_sized() {
            return;
        }
        let keys =
            |patterns: &'a Patterns, any| if any { vec!["*"] } else { patterns.iter().map(String::as_str).collect() };
        for (host, path) in keys(hosts, any_host).into_iter().cartesian_product(keys(paths, any_path)) {
            let end = self.patterns.insert(symbols(host, path));
            // This rule shadows only rules that have all of its other conditions, so indexing by the rarest is enough.
            let rarest = others.iter().min_by_key(|other| self.rules.get(&(end, Some(*other))).map_or(0, Vec::len));
            self.rules.entry((end, rarest)).or_default().push((self.len, route));
        }
        self.len += 1;
    }

    /// Returns the first rule that `covers` accepts, among the rules whose hosts and paths include `narrow`'s.
    pub fn first(&self, narrow: &Conditions, covers: impl Fn(&Conditions) -> bool) -> Option<&'a Arc<Route>> {
        if self.len == 0 {
            return None;
        }
        // A shadowing rule matches each of `narrow`'s hosts and paths, so search from any pair with few candidates.
        let starts = samples(&narrow.hosts).into_iter().cartesian_product(samples(&narrow.paths)).take(MAX_STARTS);
        let lists = starts
            .map(|(host, path)| self.candidates(host, path, &narrow.others))
            .find_or_first(|lists| lists.iter().map(|list| list.len()).sum::<usize>() <= MAX_TRIED)?;
        let (narrow_bytes, mut byte_pairs) = (narrow.pattern_bytes(), 0);
        let in_order = lists.into_iter().kmerge_by(|a, b| a.0 < b.0).take(MAX_TRIED).map(|(_, wide)| *wide);
        let mut affordable = in_order.take_while(|wide| {
            byte_pairs += wide.conditions.pattern_bytes() * narrow_bytes;
            byte_pairs <= MAX_BYTE_PAIRS
        });
        affordable.find(|wide| covers(&wide.conditions))
    }

    fn candidates<'s>(&'s self, host: &str, path: &str, others: &'s [Condition]) -> Vec<&'s IndexedRules<'a>> {
        let others = others.iter().take(MAX_STARTS).map(Some).chain([None]);
        let rules: &'s HashMap<(NodeId, Option<&'s Condition>), IndexedRules<'a>> = &self.rules;
        let keys = self.patterns.matching(symbols(host, path)).into_iter().cartesian_product(others);
        keys.filter_map(|key| rules.get(&key)).collect()
    }
}

/// The values to search from. If none is short enough, returns "", which finds only rules that match any value.
fn samples(patterns: &Patterns) -> Vec<&str> {
    let short = patterns.iter().map(String::as_str).filter(|value| value.len() <= Conditions::MAX_BYTES);
    short.take(MAX_STARTS).pad_using(1, |_| "").collect()
}

/// A byte, or [`SEPARATOR`].
type Symbol = u16;
type NodeId = usize;

/// The symbol between the host and the path. No wildcard matches it.
const SEPARATOR: Symbol = 256;
const STAR: Symbol = b'*' as Symbol;
const ANY_ONE: Symbol = b'?' as Symbol;
const ROOT: NodeId = 0;

fn symbols(host: &str, path: &str) -> impl Iterator<Item = Symbol> {
    let host = host.bytes().map(|byte| byte.to_ascii_lowercase().into());
    host.chain(once(SEPARATOR)).chain(path.bytes().map(Symbol::from))
}

/// A prefix tree of wildcard patterns, which are all matched in one pass over a text.
struct Trie(Vec<TrieNode>);

/// A node of the trie. The root is never a child or a sibling, so a link to [`ROOT`] means none.
#[derive(Clone, Copy, Default)]
struct TrieNode {
    symbol: Symbol,
    first_child: NodeId,
    next_sibling: NodeId,
}

impl Default for Trie {
    fn default() -> Self {
        Self(vec![TrieNode::default()])
    }
}

impl Trie {
    fn child(&self, parent: NodeId, symbol: Symbol) -> Option<NodeId> {
        let mut child = self.0[parent].first_child;
        while child != ROOT && self.0[child].symbol != symbol {
            child = self.0[child].next_sibling;
        }
        (child != ROOT).then_some(child)
    }

    /// Inserts a pattern, and returns the node at which it ends.
    fn insert(&mut self, pattern: impl Iterator<Item = Symbol>) -> NodeId {
        pattern.dedup_by(|a, b| *a == STAR && *b == STAR).fold(ROOT, |parent, symbol| {
            self.child(parent, symbol).unwrap_or_else(|| {
                let child = self.0.len();
                let next_sibling = std::mem::replace(&mut self.0[parent].first_child, child);
                self.0.push(TrieNode { symbol, first_child: ROOT, next_sibling });
                child
            })
        })
    }

    /// The nodes at which a pattern that matches `text` would end.
    fn matching(&self, text: impl Iterator<Item = Symbol>) -> Vec<NodeId> {
        // A star may match nothing.
        let enter = |node, nodes: &mut Vec<NodeId>| {
            nodes.push(node);
            nodes.extend(self.child(node, STAR));
        };
        let (mut active, mut next) = (Vec::new(), Vec::new());
        enter(ROOT, &mut active);
        for symbol in text {
            for node in active.drain(..) {
                steps::step();
                if let Some(child) = self.child(node, symbol) {
                    enter(child, &mut next);
                }
                if symbol != SEPARATOR {
                    next.extend((self.0[node].symbol == STAR).then_some(node));
                    if let Some(child) = self.child(node, ANY_ONE) {
                        enter(child, &mut next);
                    }
                }
            }
            next.sort_unstable();
            next.dedup();
            next.truncate(MAX_TRIED);
            std::mem::swap(&mut active, &mut next);
        }
        active
    }
}

/// Random routes that often shadow each other, for testing indexed searches against brute force.
#[cfg(test)]
pub fn random_routes(seed: u64) -> Vec<Arc<Route>> {
    use super::{Action, Field, ObjectKey, Redirect};

    let rng = &mut fastrand::Rng::with_seed(seed);
    let patterns = |rng: &mut fastrand::Rng, start: &str| {
        let word = |rng: &mut fastrand::Rng| {
            let letters = (0..rng.usize(..4)).filter_map(|_| rng.choice(["a", "a", "b", "A", "*", "?", ".", ".*"]));
            format!("{start}{}", letters.format(""))
        };
        let words = (0..rng.choice([0, 1, 1, 1, 1, 2]).unwrap()).map(|_| word(rng)).collect();
        match rng.u8(..8) {
            0 => Patterns { values: Vec::new(), regexes: words },
            _ => Patterns { values: words, regexes: Vec::new() },
        }
    };
    let route = |path| {
        let (hosts, paths) = (patterns(rng, ""), patterns(rng, "/"));
        let others =
            ["GET", "PUT"].into_iter().filter(|_| rng.u8(..4) == 0).map(|it| Condition::Method(vec![it.into()]));
        let conditions = Conditions { hosts, paths, others: others.collect() };
        let redirect = Redirect { host: Some("example.org".into()), ..Redirect::default() };
        let action = if rng.bool() { Action::Redirect(Box::new(redirect)) } else { Action::plain_text("200", None) };
        let (ingress, field) = (ObjectKey::new("shop", "a"), Field::Path { rule: 0, path });
        Arc::new(Route {
            member: ingress,
            backend_ids: Arc::default(),
            field,
            backend: String::new(),
            conditions,
            transforms: Vec::new(),
            auth: None,
            action,
        })
    };
    (0..25).map(route).collect()
}
