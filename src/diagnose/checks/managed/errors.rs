//! Engine errors that affect a whole managed group and have no culprit.

use std::sync::Arc;

use crate::diagnose::code::codes;
use crate::diagnose::history::last_engine_event;
use crate::diagnose::{CheckContext, Finding, Impact, Severity};
use crate::model::{CoverageGap, EngineLiveness, Field, GroupProgress, Kind, Origin, RECONCILE_FAILED, ReconcileError};
use crate::text::shell_word;

codes! {
    UNATTENDED = "group-unattended" {
        title: "Nobody is reconciling one of albscope's own groups",
        meaning: "No engine holds albscope's Lease. ALBs keep serving what they have, but no change is deployed, no new \
            pod becomes a target and no deletion finishes. Files cannot tell this, so it is never raised from them.",
        remedy: "Run `albscope run --act` in the cluster, or take the Lease in `albscope --act`.",
    }
    CALL_FAILED = "engine-call-failed" {
        title: "A read or a write of albscope's engine failed",
        meaning: "The engine tries again on its backoff. It is a warning during the first three quick tries.",
        remedy: "Remove the cause that the error names. For a denied call, compare the role with `albscope iam-policy`.",
    }
    STACK_FAILED = "engine-stack-failed" {
        title: "A stack's operation failed, and no member is to blame",
        meaning: "The engine tries the stack again on its backoff. Targets go on being updated meanwhile.",
        remedy: "Remove the root cause, which is the first resource that failed.",
    }
    NO_SUBNETS = "subnets-undiscovered" {
        title: "No subnets are found for a new ALB",
        meaning: "An ALB needs subnets in two zones. They come from Params, the subnets annotation, --subnets or tags.",
        remedy: "Tag subnets in two zones kubernetes.io/role/elb=1 (internal-elb for an internal ALB), or name them in \
            the subnets annotation or --subnets.",
    }
    PROTECTED = "alb-deletion-protected" {
        title: "An ALB that is no longer needed has deletion protection",
        meaning: "albscope never switches it off, so the ALB stays, and the group's last member keeps its finalizer.",
        remedy: "If the ALB is meant to go, switch deletion protection off in AWS.",
    }
    FOREIGN = "stack-foreign" {
        title: "A stack has the group's name, and is not this engine's to change",
        meaning: "Another cluster of the same name made it, or a later release of albscope. The group is left alone.",
        remedy: "Give each cluster its own --cluster-name, or run the release that made the stack.",
    }
    PROGRESS_UNKNOWN = "engine-progress-unknown" {
        title: "albscope's engine reports something that this release cannot read",
        meaning: "A later release runs the engine, or its Lease was edited. The rest of its report is shown. What is \
            missing may be what blocks the group, so the group is never ready and `albscope wait` does not pass.",
        remedy: "Run the release of albscope that the engine runs.",
    }
}

/// The number of attempts that the default backoff makes within two seconds.
const QUICK_TRIES: u32 = 3;

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    findings.extend(unattended(cx));
    if let Some(progress) = cx.progress {
        findings.extend(progress.errors.iter().map(|error| describe(error, progress)));
    }
    if cx.running().is_none() {
        findings.extend(reported(cx));
    }
}

fn unattended(cx: &CheckContext<'_>) -> Option<Finding> {
    let has_work = cx.group.members.iter().any(|member| member.is_active() || member.claimed);
    let is_from_files = cx.world.coverage(Kind::Lease).gap() == Some(CoverageGap::NotInFiles);
    // A new engine may report progress before the watch shows that it holds the Lease, so progress counts as running.
    if !has_work || cx.running().is_some() || is_from_files {
        return None;
    }
    let (why, origin) = match &cx.controllers.engine {
        EngineLiveness::Running { .. } | EngineLiveness::Unknown(_) => return None,
        EngineLiveness::Nobody => ("no engine holds the Lease".to_owned(), None),
        EngineLiveness::Expired { holder, lease, renewed } => (
            format!("{holder} last renewed the Lease at {renewed:.0}"),
            Some(Origin::new(Kind::Lease, lease, Field::At("spec.renewTime"))),
        ),
    };
    Some(Finding { origin, ..Finding::blocking(UNATTENDED, format!("Nobody is reconciling it: {why}")) })
}

fn describe(error: &ReconcileError, progress: &GroupProgress) -> Finding {
    let blocking = |code| Finding::blocking(code, error.to_string());
    let transient = |code| Finding::new(code, Impact::Risk, error.to_string());
    match error {
        // The call failed in this preview, which says nothing about the engine that reconciles.
        ReconcileError::Call { .. } if progress.preview => {
            Finding::new(CALL_FAILED, Impact::Risk, format!("The plan is incomplete. {error}")).severity(Severity::Info)
        }
        ReconcileError::Call { .. } => match progress.retry {
            Some(retry) if retry.failures <= QUICK_TRIES => transient(CALL_FAILED),
            Some(_) => blocking(CALL_FAILED),
            // No retry is pending, so passes succeed and the failed call was a target update.
            None => Finding::new(CALL_FAILED, Impact::Tolerated, error.to_string()).severity(Severity::Error),
        },
        ReconcileError::Stack { stack, .. } => blocking(STACK_FAILED).fix(format!(
            "Remove that cause. To see the whole operation: aws cloudformation describe-stack-events --stack-name {}",
            shell_word(stack)
        )),
        ReconcileError::Subnets(_) => blocking(NO_SUBNETS),
        ReconcileError::Protected { load_balancer } => {
            Finding::new(PROTECTED, Impact::BlocksDeletion, error.to_string()).fix(format!(
                "If it is meant to go: aws elbv2 modify-load-balancer-attributes --load-balancer-arn {} \
                 --attributes Key=deletion_protection.enabled,Value=false",
                shell_word(load_balancer)
            ))
        }
        ReconcileError::Foreign { .. } => blocking(FOREIGN),
        ReconcileError::Unknown(_) => transient(PROGRESS_UNKNOWN),
    }
}

fn reported(cx: &CheckContext<'_>) -> Option<Finding> {
    let events = cx.group.staying().filter_map(|member| last_engine_event(member.ingress(), cx.world));
    let event = events.filter(|event| event.reason == RECONCILE_FAILED).max_by_key(|event| event.last_seen())?;
    let finding = Finding::blocking(CALL_FAILED, format!("The engine last reported: {}", event.message));
    Some(Finding { event: Some(Arc::clone(event)), ..finding })
}
