//! The check that a finding's patch ends it, and brings no other.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;

use super::{Finding, Severity};
use crate::model::{Group, GroupResolver, IngressPatch};

/// The most patches that one group offers at a time, since each costs an evaluation.
const MOST_PATCHES: usize = 8;

/// Withdraws the patches that would not work. `check` gives the findings in a group's manifests.
pub(super) fn verify<'a>(
    findings: &mut [Finding],
    group: &Group,
    resolver: impl FnOnce() -> GroupResolver<'a>,
    check: impl Fn(&Group) -> Vec<Finding>,
) {
    let resolver = LazyCell::new(resolver);
    let known =
        LazyCell::new(|| findings.iter().map(|it| (it.code.name, &it.culprit, &it.origin)).collect::<HashSet<_>>());
    let works = |finding: &Finding| {
        let remains =
            |it: &Finding| (it.code, &it.origin, &it.message) == (finding.code, &finding.origin, &finding.message);
        let is_new =
            |it: &Finding| it.severity < Severity::Info && !known.contains(&(it.code.name, &it.culprit, &it.origin));
        let group = finding.patch.as_ref().and_then(|patch| patched(group, patch, &resolver));
        group.is_some_and(|group| !check(&group).iter().any(|it| remains(it) || is_new(it)))
    };
    let worst = findings.iter().positions(|it| it.patch.is_some()).sorted_by_key(|&index| findings[index].severity);
    let kept = worst.take(MOST_PATCHES).filter(|&index| works(&findings[index])).collect_vec();
    drop(known);
    for (index, finding) in findings.iter_mut().enumerate() {
        finding.patch.take_if(|_| !kept.contains(&index));
    }
}

/// `None` if the patch would change an address, by another group or a new scheme. That is no mechanical fix.
fn patched(group: &Group, patch: &IngressPatch, resolver: &GroupResolver<'_>) -> Option<Group> {
    let old = group.member(&patch.ingress)?;
    let adds_scheme = patch.changes.iter().any(|change| change.old.is_none() && change.field() == "scheme");
    (!adds_scheme || group.members.iter().all(|member| member.address().is_none())).then_some(())?;
    let memberships = resolver.memberships(&Arc::new(patch.applied_to(old.ingress()).ok()?));
    let new = memberships.into_iter().find(|it| it.group == group.id && it.member.state == old.state)?.member;
    let members = group.members.iter().filter(|member| member.key() != old.key()).cloned().chain([new]);
    let members = members.sorted_by(|a, b| (a.order, a.key()).cmp(&(b.order, b.key()))).collect();
    Some(Group { id: group.id.clone(), members })
}
