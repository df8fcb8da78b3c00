//! Changes an Ingress, after a forecast of what that does to its groups.

use std::sync::Arc;

use itertools::Itertools;

use super::{ActionContext, ActionRefused, GroupDiff, OrRefused, Postcondition, Proposal};
use crate::diagnose::change::added_findings;
use crate::diagnose::{Finding, GroupReport, Severity, describes_live_state, hazards};
use crate::model::{GroupResolver, IngressPatch};
use crate::ports::IngressEdit;

pub(super) fn propose(cx: ActionContext<'_>, patch: &IngressPatch) -> OrRefused<Proposal> {
    let (key, ingress) = (&patch.ingress, cx.ingress(&patch.ingress)?);
    let mut values = patch.changes.iter().map(|change| change.redacted().new);
    if values.any(|value| value.is_some_and(|value| value.to_string().contains("<redacted>"))) {
        refuse!("A new value holds a client secret. Remove it: the controller reads that from a Secret");
    }
    let patched = [Arc::new(patch.applied_to(ingress).map_err(|error| ActionRefused(error.to_string()))?)];
    let mut proposal = Proposal::new(format!("Change Ingress {key}"));
    let version = ingress.metadata.resource_version.clone();
    proposal.add_edit(ingress, IngressEdit::Patch { patch: patch.clone(), version });

    let joined = GroupResolver::new(cx.analyzer.world(), cx.analyzer.controllers()).memberships(&patched[0]);
    let left = cx.analyzer.groups_of(key);
    for id in left.iter().chain(joined.iter().map(|membership| &membership.group)).unique() {
        let (current, forecast) = (cx.snapshot.group(id).map(|it| &**it), cx.analyzer.forecast(id, &patched, cx.now));
        let (old, new) = (faults(current), faults(forecast.as_ref()));
        let is_judged = |finding: &&&Finding| !finding.is_only_reported;
        proposal
            .resolved
            .extend(added_findings(new.clone(), old.clone()).iter().filter(is_judged).map(|it| it.headline()));
        let (before, after) = (cx.served(id), cx.desired(forecast.as_ref().map(|report| &report.group)));
        let mut hazards = hazards::check(id, &before, &after);
        if let Some(from) = left.first().filter(|_| !left.contains(id)) {
            hazards.extend(hazards::check_move(key, id, &cx.served(from), &after));
        }
        let added = added_findings(old, new).into_iter().chain(&hazards);
        proposal.warnings.splice(..0, added.map(|finding| format!("It adds {}: {}", finding.code, finding.headline())));
        proposal.differences.push(GroupDiff::of(cx, id, &before, &after, forecast.as_ref()));
        let reconciles = current.filter(|_| id.owner.forms_groups() && forecast.is_some());
        proposal.postconditions.extend(reconciles.map(Postcondition::attempt));
    }
    // A hazard needs a deployed value to compare with, and in a conflict there may be none.
    for change in patch.changes.iter().filter(|it| it.old.is_some() && it.is_protection()) {
        proposal
            .warnings
            .insert(0, format!("{} decides who can reach {key}. Check that its owners agree", change.field()));
    }
    if cx.require_whole_view().is_err() {
        proposal.warnings.push("Only part of the cluster is visible, so the forecast may miss a conflict".into());
    }
    Ok(proposal)
}

fn faults(report: Option<&GroupReport>) -> Vec<&Finding> {
    let findings = report.into_iter().flat_map(|report| &report.findings);
    findings.filter(|finding| finding.severity < Severity::Info && !describes_live_state(finding.code)).collect()
}
