//! The findings that one diagnosis has and another lacks.

use std::collections::HashMap;

use itertools::Itertools;

use crate::diagnose::{Finding, Severity};
use crate::model::Field;

/// Returns the new findings in `after`. An old one that is reworded, moved or blamed on another member is not new.
pub fn added_findings<'a>(mut before: Vec<&'a Finding>, after: Vec<&'a Finding>) -> Vec<&'a Finding> {
    let (mut conflicts, mut others): (Vec<_>, Vec<_>) = after.into_iter().partition(|it| !it.sides.is_empty());
    // Ending a conflict takes a member changing sides, so that is allowed. Only an additional side counts as new.
    let sides = |finding: &'a Finding| finding.sides.iter().map(move |side| (kind(finding), &side.value));
    let old_sides = before.iter().flat_map(|&old| sides(old).map(move |side| (side, old.sides.len())));
    let most_sides: HashMap<_, _> = old_sides.into_grouping_map().max();
    conflicts.retain(|&new| !sides(new).any(|side| most_sides.get(&side).is_some_and(|most| new.sides.len() <= *most)));
    // Each old finding cancels at most one new one. The closest matches go first, so that the added finding remains.
    for (by_culprit, by_message) in [(true, true), (true, false), (false, false)] {
        let likeness =
            |it: &'a Finding| (kind(it), by_culprit.then_some(&it.culprit), by_message.then_some(&it.message));
        let mut known = before.into_iter().into_group_map_by(|&old| likeness(old));
        others.retain(|&new| known.get_mut(&likeness(new)).and_then(Vec::pop).is_none());
        before = known.into_values().flatten().collect();
    }
    [conflicts, others].concat()
}

/// A finding's code, severity and field, for matching. Fields under `spec.rules` are omitted, since their indexes shift.
fn kind(finding: &Finding) -> (&'static str, Severity, Option<&Field>) {
    let field = finding.origin.as_ref().map(|origin| &origin.field);
    let is_indexed = |field: &Field| {
        matches!(field, Field::Host { .. } | Field::Path { .. } | Field::Backend { .. } | Field::Nested(_))
    };
    (finding.code.name, finding.severity, field.filter(|field| !is_indexed(field)))
}
