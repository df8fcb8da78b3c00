//! One listener's rules before and after a change, and where each rule's requests then go.

use std::collections::{HashMap, HashSet};
use std::slice;

use itertools::Itertools;
use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::{GroupConfig, routes_of};
use crate::diagnose::checks::reach::covers;
use crate::model::{Listener, Route};

/// A rule is the same on both sides if its Ingress and its conditions are. The default backend counts as the last rule.
pub struct ListenerChange<'a> {
    pub port: u16,
    pub before: Option<&'a Listener>,
    pub after: Option<&'a Listener>,
    pub old: Vec<&'a Route>,
    pub new: Vec<&'a Route>,
    /// Each new rule's index among the old ones.
    pub old_index: Vec<Option<usize>>,
}

impl<'a> ListenerChange<'a> {
    /// The ports whose listeners differ.
    pub fn all(before: &'a GroupConfig, after: &'a GroupConfig) -> impl Iterator<Item = Self> {
        let ports = before.listeners.iter().chain(&after.listeners).map(|listener| listener.port).sorted().dedup();
        let pairs = ports.map(|port| (port, before.listener(port), after.listener(port)));
        pairs.filter(|(_, old, new)| old != new).map(|(port, before, after)| Self::new(port, before, after))
    }

    fn new(port: u16, before: Option<&'a Listener>, after: Option<&'a Listener>) -> Self {
        let [old, new] = [before, after]
            .map(|listener| routes_of(listener.map_or(&[], slice::from_ref)).map(|(_, route)| &**route).collect_vec());
        let identity = |route: &'a Route| (&route.member, &route.conditions, route.is_default_backend());
        let mut indexes: HashMap<_, _> =
            old.iter().enumerate().rev().map(|(index, route)| (identity(route), index)).into_group_map();
        let old_index = new.iter().map(|route| indexes.get_mut(&identity(route))?.pop()).collect();
        Self { port, before, after, old, new, old_index }
    }

    /// The indexes of the old rules that are gone.
    pub fn removed(&self) -> impl Iterator<Item = usize> {
        let kept: HashSet<_> = self.old_index.iter().flatten().collect();
        (0..self.old.len()).filter(move |index| !kept.contains(index))
    }

    /// The old indexes of the fewest rules that have to move to give the new order.
    pub fn moved(&self) -> HashSet<usize> {
        let new_order = self.old_index.iter().flatten().copied().collect_vec();
        let old_order = new_order.iter().copied().sorted().collect_vec();
        let steps = capture_diff_slices(Algorithm::Myers, &old_order, &new_order).into_iter();
        steps
            .filter(|step| !matches!(step, DiffOp::Equal { .. }))
            .flat_map(|step| step.old_range())
            .map(|at| old_order[at])
            .collect()
    }

    /// The rules that may now get the requests of an old rule, in order, itself included if it stays. The second value
    /// says whether some may be left for the listener's own default.
    pub fn successors(&self, index: usize) -> (Vec<&'a Route>, bool) {
        let lost = &self.old[index].conditions;
        let mut found = Vec::new();
        for (position, (route, old_index)) in self.new.iter().zip(&self.old_index).enumerate() {
            let is_itself = *old_index == Some(index);
            // A rule that was ahead already had its share of the requests, and a shadowed one gets none.
            let is_out = || {
                old_index.is_some_and(|other| other < index)
                    || !route.conditions.may_overlap(lost)
                    || self.new[..position].iter().any(|earlier| covers(&earlier.conditions, &route.conditions))
            };
            if is_itself || !is_out() {
                found.push(*route);
                if is_itself || covers(&route.conditions, lost) {
                    return (found, false);
                }
            }
        }
        (found, true)
    }
}
