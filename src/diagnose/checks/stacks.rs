//! CloudFormation stacks that rolled back, failed or hang.

use jiff::{SignedDuration, Timestamp};

use super::kiac::slots::remedies;
use crate::diagnose::aws::{Overflow, RequiredCertificates, stack_report, without_request};
use crate::diagnose::code::codes;
use crate::diagnose::{CheckContext, Finding, Impact, NextRetry, RetryCertainty, Severity, StackReport};
use crate::model::aws::StackStatus::{self, *};
use crate::model::aws::{Stack, StackEvent, rollback_obstacle};
use crate::model::{Field, KiacInstallation, Origin, Owner};
use crate::text::{clip, shell_word};

codes! {
    ROLLED_BACK = "stack-rolled-back" {
        title: "A stack's last update was rolled back",
        meaning: "The load balancer keeps its previous certificates and settings. KIAC publishes an address before the \
            update ends, so an Ingress can point at a load balancer that never got its certificate.",
        remedy: "Remove the root cause, which is the first resource that failed. The owner then updates the stack again.",
    }
    FAILED = "stack-failed" {
        title: "A stack has failed, and takes no update",
        meaning: "Its creation, rollback or deletion failed. CloudFormation refuses updates until the rollback is \
            continued or the stack is deleted, and KIAC never continues a rollback.",
        remedy: "Remove the root cause, then continue the rollback or delete the stack.",
    }
    STUCK = "stack-stuck" {
        title: "A stack's operation has run for over half an hour",
        meaning: "A load balancer's stack takes minutes. No other change goes through until the operation ends.",
        remedy: "Find the resource that is still in progress among the stack's events. An update can be cancelled.",
    }
}

const LONGEST_OPERATION: SignedDuration = SignedDuration::from_mins(30);
/// The time for an operation to show in the list of stacks, beyond KIAC's own polling.
pub(super) const STACK_LIST_LAG: SignedDuration = SignedDuration::from_mins(2);

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    for stack in &cx.resources.stacks {
        let report = stack_report(stack, cx.group.id.clone(), cx.world.stack_events(&stack.id));
        let is_overdue = || stack.changed.checked_add(LONGEST_OPERATION).is_ok_and(|end| cx.world.has_passed(end));
        let is_running = stack.status.is_busy() || stack.status == ReviewInProgress;
        let remedy = cx.resources.kiac.zip(cx.resources.overflow.as_ref()).map(|(kiac, it)| remedies(kiac, it));
        let finding =
            if is_running && is_overdue() { Some(stuck(&report)) } else { failure(&report, remedy.as_deref()) };
        let finding = finding.map(|finding| if is_obsolete(cx, &report) { downgrade(finding) } else { finding });
        findings.extend(finding.map(|finding| match culprit(cx, &report) {
            Some((certs, origin)) => finding.blame_origin(certs.key(), &origin),
            None => finding,
        }));
    }
}

/// Whether the members have stopped asking for the rolled-back change. A stack keeps its status until its next update.
fn is_obsolete(cx: &CheckContext<'_>, report: &StackReport) -> bool {
    let (resources, stack) = (cx.resources, &report.stack);
    let is_older = |moment: Timestamp, age| moment.checked_add(age).is_ok_and(|end| cx.world.has_passed(end));
    // KIAC tries again at every poll, so a poll without an update shows that it wants none.
    let is_left_alone = || {
        let kiac = resources.kiac.filter(|kiac| kiac.outage.is_none());
        let ended = report.events.as_ref().and_then(|events| events.first()).filter(|it| it.status == stack.status);
        kiac.zip(ended).is_some_and(|(kiac, it)| is_older(it.at, kiac.polling_interval.saturating_add(STACK_LIST_LAG)))
    };
    // A rollback on the quota cannot repeat once KIAC's own limit keeps every update within the quota.
    let is_bounded = |kiac: &KiacInstallation| {
        kiac.deployment.is_some() && !kiac.filters_certificates && !Overflow::is_possible(stack, kiac, cx.world)
    };
    let fits_now = || is_about_quota(&report.cause()) && resources.kiac.is_some_and(is_bounded);
    let is_served = |certs: &RequiredCertificates<'_>| {
        let contents = resources.alb_of(certs.member).and_then(|alb| alb.contents);
        let holds = |arn| contents.is_some_and(|contents| contents.all_certificates().any(|held| held == arn));
        certs.is_complete && certs.arns.iter().all(holds)
    };
    matches!(stack.status, UpdateRollbackComplete | ImportRollbackComplete)
        && resources.required_certs.iter().all(is_served)
        && resources.overflow.is_none()
        && (fits_now() || is_left_alone() || is_older(stack.changed, LONGEST_OPERATION))
}

fn is_about_quota(cause: &str) -> bool {
    ["TooManyCertificates", "maximum number of certificates"].iter().any(|it| cause.contains(it))
}

fn downgrade(finding: Finding) -> Finding {
    let message = format!(
        "{}. No update has been tried since, and no member lacks a certificate",
        finding.message.trim_end_matches('.')
    );
    let fix =
        "Nothing, unless the change that failed is still wanted. The stack keeps this status until its next update.";
    Finding { effect: Impact::Risk, severity: Severity::Warning, message, ..finding.fix(fix) }
}

/// An upper bound on when KIAC retries a failed stack. KIAC has no backoff, and its last poll time is unknown.
pub fn next_poll(cx: &CheckContext<'_>, findings: &[Finding]) -> Option<NextRetry> {
    let kiac = cx.resources.kiac.filter(|kiac| kiac.outage.is_none())?;
    let is_retried =
        |stack: &&Stack| matches!(stack.status, UpdateRollbackComplete | ImportRollbackComplete | DeleteFailed);
    cx.resources.stacks.iter().map(|stack| &***stack).filter(|stack| kiac.manages(stack)).find(is_retried)?;
    findings.iter().find(|it| CODES.contains(&it.code) && it.effect.blocks())?;
    let at = cx.world.after(kiac.polling_interval)?;
    Some(NextRetry { at, failures: None, certainty: RetryCertainty::UpperBound })
}

/// The finding for a stack that has failed or rolled back. `quota_remedy` is what ends KIAC's overflow, if one is seen.
pub fn failure(report: &StackReport, quota_remedy: Option<&str>) -> Option<Finding> {
    let stack = &report.stack;
    let command = |verb| format!("aws cloudformation {verb} --stack-name {}", shell_word(&stack.name));
    let (code, step) = match stack.status {
        UpdateRollbackInProgress | UpdateRollbackCompleteCleanupInProgress | UpdateRollbackComplete => {
            (ROLLED_BACK, None)
        }
        ImportRollbackInProgress | ImportRollbackComplete | RollbackInProgress => (ROLLED_BACK, None),
        UpdateRollbackFailed => (FAILED, Some(command("continue-update-rollback"))),
        UpdateFailed => (FAILED, Some(command("rollback-stack"))),
        CreateFailed | RollbackComplete | RollbackFailed | DeleteFailed => (FAILED, Some(command("delete-stack"))),
        ImportRollbackFailed => (FAILED, None),
        _ => return None,
    };
    let cause = match (&report.root_cause, &stack.reason) {
        (Some(event), _) => failed(event),
        (None, Some(reason)) => without_request(reason).into_owned(),
        (None, None) if report.events.is_some() => "its events name no cause".to_owned(),
        (None, None) => "its events have not been read".to_owned(),
    };
    // The events may be unread, or already those of KIAC's next attempt.
    let is_about_quota = is_about_quota(&cause) || (report.root_cause.is_none() && quota_remedy.is_some());
    let obstacle = report.events.as_deref().and_then(rollback_obstacle);
    let obstacle = obstacle.filter(|it| code == FAILED && report.root_cause.as_ref() != Some(*it));
    let repair = match report.owner {
        _ if obstacle.is_some() => "Remove what stopped the rollback, as well as the first cause",
        Owner::Kiac if is_about_quota => quota_remedy.unwrap_or(
            "No Ingress that was read overfills it now. If it rolls back again, have the certificate quota raised",
        ),
        _ if is_about_quota => "Move a certificate to another ALB, or have the quota raised",
        _ => "Remove that cause",
    };
    let step = step.filter(|_| report.owner == Owner::Kiac).map(|command| format!(", then run `{command}`"));
    let fix = format!("{repair}{}. {}", step.unwrap_or_default(), report.outlook.as_deref().unwrap_or_default());
    let in_rollback = obstacle.map(|it| format!(". In the rollback, {}", clip(&failed(it), 600))).unwrap_or_default();
    let message = format!("Stack {} is {}: {}{in_rollback}", stack.name, stack.status, clip(&cause, 600));
    Some(Finding::blocking(code, message).fix(fix.trim_end()))
}

fn failed(event: &StackEvent) -> String {
    format!("{} failed: {}", event.logical_id, without_request(event.reason.as_deref().unwrap_or("no reason given")))
}

fn stuck(report: &StackReport) -> Finding {
    let stack = &report.stack;
    let latest = report.events.iter().flat_map(|events| events.iter()).find(|it| it.logical_id != stack.name);
    let latest = latest.map(|it| format!("; its latest event is {} {}", it.logical_id, it.status)).unwrap_or_default();
    let message = format!("Stack {} has been {} since {:.0}{latest}", stack.name, stack.status, stack.changed);
    let verb = if stack.status == UpdateInProgress { "cancel-update-stack" } else { "describe-stack-events" };
    let name = shell_word(&stack.name);
    let fix = format!(
        "{} waits until the operation ends. Run `aws cloudformation {verb} --stack-name {name}`.",
        report.owner
    );
    Finding::new(STUCK, Impact::BlocksGroup, message).fix(fix)
}

/// The member whose value the root cause quotes or, for a certificate error, the newest member missing a certificate.
fn culprit<'a>(cx: &CheckContext<'a>, report: &StackReport) -> Option<(&'a RequiredCertificates<'a>, Origin)> {
    let reason = report.root_cause.as_ref()?.reason.as_deref()?;
    let newest_first = || cx.resources.required_certs.iter().rev();
    let by_arn = newest_first().find(|certs| certs.arns.iter().any(|arn| reason.contains(arn)));
    let by_setting = || {
        newest_first().find_map(|certs| {
            let mut annotations = certs.member.metadata().annotations.iter();
            let (key, _) = annotations.find(|(key, value)| names_a_resource(key, value) && reason.contains(*value))?;
            Some((certs, Origin::member(certs.key(), Field::Annotation(key.clone().into()))))
        })
    };
    let lacking = || {
        let alb = cx.resources.own().find(|alb| alb.stack.is_some_and(|stack| stack.id == report.stack.id))?;
        let held: Vec<_> = alb.contents?.all_certificates().collect();
        let certs = cx.resources.certs_on(alb).filter(|certs| certs.arns.iter().any(|arn| !held.contains(&arn))).last();
        certs.filter(|_| reason.to_lowercase().contains("certificate"))
    };
    let at_origin = |certs: &'a RequiredCertificates<'a>| (certs, certs.origin());
    by_arn.map(at_origin).or_else(by_setting).or_else(|| lacking().map(at_origin))
}

fn names_a_resource(annotation: &str, value: &str) -> bool {
    let suffixes = ["security-group", "security-groups", "subnets", "ssl-policy", "acl-id", "acl-arn"];
    !value.is_empty() && suffixes.iter().any(|suffix| annotation.ends_with(suffix))
}

/// The controller's next step for a stack that has failed or rolled back.
pub fn outlook(status: &StackStatus, owner: Owner) -> Option<&'static str> {
    let (kiac, albscope) = match status {
        UpdateRollbackComplete | ImportRollbackComplete => (
            "KIAC tries the update again at every poll, for as long as the stack differs from what its Ingresses need.",
            "albscope updates it again, without the member that caused this.",
        ),
        UpdateRollbackInProgress | UpdateRollbackCompleteCleanupInProgress | ImportRollbackInProgress => (
            "KIAC waits for the rollback to end, and tries again at its next poll.",
            "albscope waits for the rollback to end, and updates it again.",
        ),
        UpdateRollbackFailed | UpdateFailed => (
            "KIAC never continues a rollback, and goes on placing Ingresses on this stack.",
            "albscope continues the rollback.",
        ),
        CreateFailed | RollbackInProgress | RollbackComplete | RollbackFailed => (
            "KIAC cannot update a stack that was never created, and makes a new one only once this is deleted.",
            "albscope replaces the stack.",
        ),
        DeleteFailed => ("KIAC tries the deletion again at every poll.", "albscope tries the deletion again."),
        ImportRollbackFailed => ("KIAC leaves it to an operator.", "albscope leaves it to an operator."),
        _ => return None,
    };
    Some(if owner == Owner::Kiac { kiac } else { albscope })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::aws::root_cause;

    #[test]
    fn a_failed_rollback_names_what_stopped_it_and_no_request() {
        let at = Timestamp::UNIX_EPOCH;
        let event = |id: &str, status, words: &str| StackEvent {
            at,
            logical_id: id.into(),
            resource_type: format!("AWS::CloudFormation::{id}"),
            status,
            reason: Some(format!("{words} (Service: ELB; Error Code: No; Request ID: 1)")),
        };
        let events = [
            event("Listener", UpdateFailed, "Gone"),
            event("Stack", UpdateRollbackInProgress, ""),
            event("Certificate", CreateFailed, "Full"),
        ];
        let (id, tags, outputs) = Default::default();
        let stack =
            Stack { id, name: "s".into(), status: UpdateRollbackFailed, reason: None, changed: at, tags, outputs };
        let report = StackReport {
            stack: stack.into(),
            owner: Owner::Kiac,
            group: None,
            root_cause: root_cause(&events).cloned(),
            events: Some(events.into()),
            outlook: None,
        };
        let causes = "Certificate failed: Full (No). In the rollback, Listener failed: Gone (No)";
        assert_eq!(failure(&report, None).unwrap().message, format!("Stack s is UPDATE_ROLLBACK_FAILED: {causes}"));
    }
}
