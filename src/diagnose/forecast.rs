//! The diagnosis that a group would have once some Ingresses are applied.

use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;

use super::evaluate::{EvalContext, evaluate};
use super::{Analyzer, Finding, GroupReport, GroupState, codes};
use crate::model::objects::Ingress;
use crate::model::{GroupId, GroupResolver, ObjectKey};

/// What a change does to a failure that only the controller's Event reports.
enum EventOutlook {
    Stands,
    Ends,
    Unknown,
}

impl Analyzer {
    /// Returns the report that `group` would have with these Ingresses applied, or `None` if it would be empty.
    pub fn forecast(&self, group: &GroupId, applied: &[Arc<Ingress>], now: Timestamp) -> Option<GroupReport> {
        let resolver = GroupResolver::new(self.world(), self.controllers());
        let new = applied.iter().flat_map(|ingress| resolver.memberships(ingress));
        let new = new.filter(|membership| membership.group == *group).collect_vec();
        let old = self.group_index.memberships(group).into_iter().flatten();
        let kept = old.filter(|membership| applied.iter().all(|ingress| ingress.key() != membership.member.key()));
        let memberships = kept.chain(&new).collect_vec();
        memberships.first()?;
        let unclassifiable = &self.group_index.unclassifiable();
        let report = |hides_events| {
            let context = EvalContext { applied, hides_events, ..self.eval_context(unclassifiable, now) };
            evaluate(group, memberships.iter().copied(), &context).report
        };

        let with_events = report(false);
        let Some(reported) = with_events.findings.iter().find(|it| it.is_only_reported) else {
            return Some(with_events);
        };
        Some(match self.outlook(reported, &with_events, applied) {
            EventOutlook::Stands => with_events,
            EventOutlook::Ends => report(true),
            EventOutlook::Unknown => match report(true) {
                blocked if blocked.state == GroupState::Blocked => blocked,
                other => {
                    let summary = format!("only its next attempt can show whether this ends. {}", reported.message);
                    GroupReport { state: GroupState::Unknown, summary, ..other }
                }
            },
        })
    }

    fn outlook(&self, reported: &Finding, forecast: &GroupReport, applied: &[Arc<Ingress>]) -> EventOutlook {
        let subject = reported.event.as_ref().and_then(|event| event.subject()).map(|object| object.key);
        let failed = subject.iter().flat_map(|key| self.groups_of(key)).filter_map(|id| self.reports.get(id));
        let is_checked = |finding: &Finding| !finding.is_only_reported && finding.event.is_some();
        // A check explains the Event today, and no longer finds that fault in the forecast.
        if failed.flat_map(|report| &report.findings).any(is_checked) {
            return EventOutlook::Ends;
        }
        let was_member = |key: &ObjectKey| self.groups_of(key).contains(&forecast.group.id);
        let may_be_the_cause = |key: &ObjectKey| {
            let is_edited = was_member(key) && forecast.group.active().any(|member| member.key() == key);
            reported.related.contains(key) || (is_edited && reported.culprit.as_ref().is_none_or(|it| it == key))
        };
        let is_about_old_group = reported.culprit.is_none() && subject.is_some_and(|key| !was_member(&key));
        match reported.code == codes::AWS_QUOTA
            || is_about_old_group
            || applied.iter().any(|it| may_be_the_cause(it.key()))
        {
            true => EventOutlook::Unknown,
            false => EventOutlook::Stands,
        }
    }
}
