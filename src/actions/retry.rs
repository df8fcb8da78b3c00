//! Retry now: LBC and albscope both take any change of an annotation as a reason to reconcile.

use super::diff::GroupDiff;
use super::{ActionContext, ActionRefused, OrRefused, Postcondition, Proposal, gateway};
use crate::diagnose::{GroupReport, GroupState, codes, hazards};
use crate::model::aws::StackStatus;
use crate::model::objects::IngressClass;
use crate::model::{CLASS_ANNOTATION, DeployTool, GroupId, LbcChange, Lookup, Member, ObjectKey, Owner, RETRY_AT};
use crate::ports::IngressEdit;
use crate::text::{shell_word, some_of, span};

pub(super) fn propose(cx: ActionContext<'_>, groups: &[GroupId]) -> OrRefused<Proposal> {
    let mut proposal = Proposal { is_routine: true, ..Proposal::new(format!("Retry {}", some_of(groups))) };
    for group in groups {
        match add(cx, cx.group(group)?, &mut proposal) {
            Err(refusal) if groups.len() == 1 => return Err(refusal),
            Err(refusal) => proposal.warnings.push(format!("{group} is left out. {refusal}")),
            Ok(()) => {}
        }
    }
    let is_all_refused = proposal.edits.is_empty() && proposal.notes.is_empty() && !proposal.warnings.is_empty();
    if is_all_refused { Err(ActionRefused(proposal.warnings.join(". "))) } else { Ok(proposal) }
}

fn add(cx: ActionContext<'_>, report: &GroupReport, proposal: &mut Proposal) -> OrRefused<()> {
    let id = &report.group.id;
    match id.owner {
        Owner::Other => refuse!("{id} belongs to a controller that albscope does not know"),
        Owner::Kiac
            if report.group.active().any(|it| cx.analyzer.controllers().kiac_for(it.ingress()).outage.is_some()) =>
        {
            refuse!("KIAC is not running, so nothing would retry")
        }
        Owner::Kiac => {
            proposal.notes.extend(advice(cx, report));
            return Ok(());
        }
        Owner::Lbc if report.lbc.outage.is_some() => {
            refuse!("LBC is not running, so nothing would retry")
        }
        Owner::Lbc | Owner::AutoMode | Owner::Albscope => {}
    }
    let admitted = report.group.members.iter().filter(|member| match id.is_gateway() {
        true => gateway::wakes_lbc(cx, report, member),
        false => is_admitted(cx, report, member),
    });
    // Prefer the culprit, so that no other team's Ingress is touched, and then one that no tool's diff would show.
    let blockers = report.blockers();
    let Some(member) = admitted.min_by_key(|member| {
        (!member.is_active(), !blockers.contains(member.key()), member.kind(), DeployTool::of(member.metadata()))
    }) else {
        refuse!("LBC's webhook would deny a change to any member of {id}. Fix what blocks it: {}", report.summary);
    };
    gateway::require_running(report)?;
    if let Some(fault) = report.certain_blocker() {
        proposal.is_futile = true;
        proposal.warnings.push(format!(
            "This retry of {id} will fail{}. {}",
            cost_of_failing(report),
            fault.headline()
        ));
    }
    if id.owner.runs_lbc() {
        add_warnings(cx, report, proposal);
    }
    proposal.edits.push(IngressEdit::annotate_member(
        member.key(),
        member.metadata(),
        [(RETRY_AT, Some(format!("{:.3}", cx.now)))],
    ));
    proposal.postconditions.push(Postcondition::attempt(report));
    Ok(())
}

/// What a failed early attempt does to the next one, as the end of a sentence.
pub(super) fn cost_of_failing(report: &GroupReport) -> &'static str {
    let doubles = report.group.id.owner == Owner::Lbc && report.lbc.flags.has(LbcChange::ReplacesTimer);
    if doubles { ", and a failed retry doubles LBC's wait" } else { "" }
}

fn add_warnings(cx: ActionContext<'_>, report: &GroupReport, proposal: &mut Proposal) {
    let id = &report.group.id;
    if report.state == GroupState::Blocked && report.certain_blocker().is_none() {
        let cost = cost_of_failing(report);
        proposal.warnings.push(format!("Only this retry can show whether the fault of {id} is gone{cost}"));
    }
    let (before, after) = (cx.served(id), cx.desired(Some(&report.group)));
    let mut found = hazards::check(id, &before, &after).into_iter();
    if let Some(hazard) = found.find(|it| [hazards::ALB_REPLACED, hazards::ALB_OPENED].contains(&it.code)) {
        proposal.is_routine = false;
        proposal.warnings.push(format!("An edit is pending. {}. {}", hazard.message, hazard.fix));
        proposal.differences.push(GroupDiff::of(cx, id, &before, &after, Some(report)));
    }
}

fn is_admitted(cx: ActionContext<'_>, report: &GroupReport, member: &Member) -> bool {
    if !member.is_active() && !member.claimed {
        return false;
    }
    let lbc = cx.analyzer.controllers().lbc_for(member.ingress());
    let class = member.ingress().spec.ingress_class_name.as_deref();
    let class = class.filter(|_| member.metadata().annotation(CLASS_ANNOTATION).is_none());
    let is_gone =
        class.is_some_and(|name| cx.analyzer.world().get::<IngressClass>(&ObjectKey::global(name)) == Lookup::Missing);
    let denials = [codes::CONDITION_INVALID, codes::BACKEND_NOT_A_SERVICE, codes::CLASS_GONE, codes::DELETION_REFUSED];
    let mut own = report.findings.iter().filter(|finding| finding.culprit.as_ref() == Some(member.key()));
    let is_invalid = report.group.id.owner == Owner::Lbc && own.any(|finding| denials.contains(&finding.code));
    let is_denied = (is_gone && lbc.webhook_has(LbcChange::WebhookResolvesClass))
        || (is_invalid && lbc.webhook_has(LbcChange::WebhookChecksConditions));
    !is_denied
}

/// Notes in place of a retry for a KIAC group, since KIAC has no backoff to cut short.
fn advice(cx: ActionContext<'_>, report: &GroupReport) -> Vec<String> {
    let id = &report.group.id;
    let interval =
        report.group.members.first().map(|it| cx.analyzer.controllers().kiac_for(it.ingress()).polling_interval);
    let mut notes =
        Vec::from_iter(interval.map(|it| format!("KIAC cannot be hurried. It polls {id} again within {}", span(it))));
    let stacks = cx.snapshot.aws.stacks.iter().filter(|it| it.group.as_ref() == Some(id));
    notes.extend(stacks.filter(|it| it.stack.status == StackStatus::UpdateRollbackFailed).map(|it| {
        let region = cx.snapshot.aws.region.as_ref().map(|it| format!(" --region {}", shell_word(it))).unwrap_or_default();
        let name = shell_word(&it.stack.name);
        format!("KIAC never continues a failed rollback. Run: aws cloudformation continue-update-rollback --stack-name {name}{region}")
    }));
    notes
}
