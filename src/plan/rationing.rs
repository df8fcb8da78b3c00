//! Which stopgaps go without a rule when an ALB has too few slots for them all.
//!
//! A member that is held back has not been given room, so its stopgaps may not fit. Those in front of
//! nothing go first: without them a request gets the listener's 404, which is just as closed.

use itertools::Itertools;

use super::estate::OwnRule;
use super::layout::Entry;
use crate::model::{Conditions, ObjectKey};

/// One listener's rules, as they are and as they are to be.
pub struct Listing<'a> {
    pub port: u16,
    pub live: Vec<OwnRule<'a>>,
    pub entries: Vec<Entry<'a>>,
}

/// A route that asks for auth, has no rule, and so falls through to a sibling's public one.
#[derive(Clone, Debug, PartialEq)]
pub struct Breach {
    pub ingress: ObjectKey,
    port: u16,
    conditions: Conditions,
}

/// What is lost without a stopgap, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Loss {
    Nothing,
    /// A 503 becomes a 404.
    Answer,
    /// A breach that is there already stays.
    Cover,
}

/// Takes out up to `excess` stopgaps. None is taken whose absence would open anything that is closed now.
pub fn ration(listings: &mut [Listing<'_>], excess: usize) -> Vec<Breach> {
    let losses = listings.iter().enumerate().flat_map(|(lane, listing)| {
        (0..listing.entries.len()).filter_map(move |index| Some((listing.loss_without(index)?, (lane, index))))
    });
    let given_up = losses.sorted().take(excess).sorted_by_key(|(_, place)| *place).collect_vec();
    let mut breaches = Vec::new();
    for (loss, (lane, index)) in given_up.into_iter().rev() {
        let Listing { port, entries, .. } = &mut listings[lane];
        if let (Entry::Answer { tenant: Some(tenant), conditions, .. }, Loss::Cover) = (entries.remove(index), loss) {
            breaches.push(Breach { ingress: tenant.key().clone(), port: *port, conditions });
        }
    }
    breaches
}

impl Listing<'_> {
    /// `None` for an entry that has to stay.
    fn loss_without(&self, index: usize) -> Option<Loss> {
        let Entry::Answer { tenant: Some(tenant), conditions, is_stopgap: true, .. } = &self.entries[index] else {
            return None;
        };
        let is_live = self.live.iter().any(|it| it.is_of(tenant.key()) && it.live.conditions.is_like(conditions));
        let heirs = self.entries[index + 1..].iter().filter_map(|entry| entry.public_taker(conditions)).collect_vec();
        match (heirs.is_empty(), is_live) {
            (true, false) => Some(Loss::Nothing),
            (true, true) => Some(Loss::Answer),
            (false, false) if !heirs.contains(&tenant.key().as_str()) => Some(Loss::Cover),
            (false, _) => None,
        }
    }
}
