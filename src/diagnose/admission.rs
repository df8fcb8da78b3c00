//! Whether a write to an Ingress would newly block a group, or is a hazard.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;

use super::change::added_findings;
use super::checks::hazards;
use super::{Analyzer, Finding, GroupReport, Impact, checks};
use crate::model::objects::Ingress;
use crate::model::{ClassFault, GroupId, GroupResolver, MemberState, Membership, ObjectKey};
use crate::text::some_of;

/// An Ingress create or update, sent to the admission webhook, that can change what is served.
#[derive(Clone, Debug)]
pub struct IngressWrite {
    old: Option<Arc<Ingress>>,
    new: Arc<Ingress>,
}

/// A blocking finding or a hazard that an Ingress write would add to a group.
#[derive(Debug)]
pub struct AdmissionFinding {
    /// Whether the finding is certain enough to deny the write. Polled AWS data may be stale, so it never is.
    pub is_certain: bool,
    group: GroupId,
    finding: Finding,
    submitted: ObjectKey,
    /// The names of the first few other members that would be blocked too.
    siblings: String,
}

impl IngressWrite {
    /// Returns `None` for a write that is always admitted: a terminating Ingress, or unchanged spec and annotations.
    pub fn new(old: Option<Ingress>, mut new: Ingress) -> Option<Self> {
        let is_as_before = |old: &Ingress| old.spec == new.spec && old.metadata.annotations == new.metadata.annotations;
        if new.metadata.is_terminating() || old.as_ref().is_some_and(is_as_before) {
            return None;
        }
        // A new Ingress must sort as the newest. Its creation time, in whole seconds, could tie with a sibling's.
        new.metadata.created.take_if(|_| old.is_none());
        Some(Self { old: old.map(Arc::new), new: Arc::new(new) })
    }

    fn key(&self) -> &ObjectKey {
        self.new.key()
    }

    /// Returns the blocking findings and the hazards that the write would add, the certain ones first.
    pub fn objections(&self, analyzer: &Analyzer, now: Timestamp) -> Vec<AdmissionFinding> {
        let resolver = GroupResolver::new(analyzer.world(), analyzer.controllers());
        let memberships = resolver.memberships(&self.new);
        if memberships.first().is_none_or(is_foreign) {
            return Vec::new();
        }
        let left = self.old.iter().flat_map(|old| resolver.memberships(old));
        let groups = memberships.into_iter().chain(left).map(|membership| membership.group).unique();
        let objections =
            groups.filter(|id| id.owner.forms_groups()).flat_map(|id| self.objections_in(&id, analyzer, now));
        objections.sorted_by_key(|objection| !objection.is_certain).collect()
    }

    fn objections_in(&self, group: &GroupId, analyzer: &Analyzer, now: Timestamp) -> Vec<AdmissionFinding> {
        let Some(after) = analyzer.forecast(group, std::slice::from_ref(&self.new), now) else { return Vec::new() };
        // Use the request's old object, since the watch may be one write behind.
        let before = analyzer.forecast(group, self.old.as_slice(), now);
        let knows_quotas = analyzer.knows_quotas(now);
        let siblings = some_of(after.group.active().map(|member| member.key()).filter(|key| *key != self.key()));
        let objection = |finding: &Finding| {
            let stops_all = finding.effect == Impact::BlocksGroup && group.owner.runs_lbc();
            AdmissionFinding {
                is_certain: checks::is_certain(finding.code, knows_quotas),
                group: group.clone(),
                finding: finding.clone(),
                submitted: self.key().clone(),
                siblings: if stops_all { siblings.clone() } else { String::new() },
            }
        };
        let blockers = added_findings(before.iter().flat_map(faults).collect(), faults(&after).collect());
        let found = before.as_ref().filter(|_| blockers.is_empty()).map(|before| {
            hazards::check(group, &analyzer.served_config(&before.group, now), &analyzer.config(&after.group, now))
        });
        blockers.into_iter().chain(found.iter().flatten()).map(objection).collect()
    }
}

/// Whether the Ingress is another controller's, or may be: it has no finalizer and its IngressClass is missing.
fn is_foreign(Membership { group, member, .. }: &Membership) -> bool {
    let is_classless = matches!(member.state, MemberState::InvalidClass(ClassFault::ClassMissing { .. }));
    !group.owner.forms_groups() || (is_classless && !member.claimed)
}

fn faults(report: &GroupReport) -> impl Iterator<Item = &Finding> {
    report.findings.iter().filter(|finding| finding.effect.blocks())
}

impl fmt::Display for AdmissionFinding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { is_certain, group, finding, submitted, siblings } = self;
        let culprit = finding.culprit.as_ref().unwrap_or(submitted);
        if !finding.effect.blocks() {
            return write!(f, "{} [{}]. {}", finding.message, finding.code.name, finding.fix);
        }
        let would = if *is_certain { "would" } else { "may" };
        match siblings.as_str() {
            "" => write!(f, "this {would} block {culprit}")?,
            _ => write!(f, "this {would} block group {group}, and with it {siblings}")?,
        }
        finding.origin.iter().try_for_each(|origin| write!(f, ". At {} of {}", origin.field, origin.object))?;
        write!(f, ": {} [{}]", finding.message, finding.code.name)?;
        // The fix is addressed to the culprit, so show it only to the culprit's author.
        if culprit == submitted { write!(f, ". {}", finding.fix_and_action()) } else { Ok(()) }
    }
}
