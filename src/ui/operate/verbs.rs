//! The request that each action key sends, and when the footer suggests the key.

use itertools::Itertools;

use super::{ActionTarget, CertificateSet};
use crate::actions::Intent;
use crate::actions::moves::MoveRequest;
use crate::diagnose::{ActionKind, GroupState, Severity};
use crate::model::{IsolationRecord, Member, ObjectKey, Origin, SKIP_AWAIT};
use crate::session::{ActionRequest, UserRequest, WriteMode};
use crate::ui::{ViewContext, ViewEffect, views};

/// The action keys, in the order of the footer's hints: what ends a fault comes before what works around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ActionVerb {
    Fix,
    Move,
    ConfirmDns,
    CancelMove,
    Release,
    Retry,
    Edit,
    SkipAwait,
    Isolate,
}

impl ActionVerb {
    /// Builds the action's request, or fails with what to select instead. The session decides whether it is allowed.
    pub fn apply(self, target: &ActionTarget, cx: &ViewContext) -> Result<ViewEffect, &'static str> {
        let member = || self.member(target, cx).ok_or("That takes one Ingress. Open its group, and select it");
        let moving =
            || target.move_status(cx).and_then(|it| it.certificates.first().cloned()).ok_or("It is not moving");
        let is_gateway = target.report(cx).is_some_and(|report| report.group.id.is_gateway());
        let intent = match self {
            Self::Fix if is_gateway => return Err("A Gateway's findings have no mechanical fix. Use kubectl edit"),
            Self::Edit if is_gateway => return Err("Only an Ingress can be edited here. Use kubectl edit"),
            Self::Isolate | Self::Release | Self::Move if is_gateway => {
                return Err("That is for Ingresses. On a Gateway, correct the culprit; r retries");
            }
            Self::Fix => {
                Intent::Patch(target.offered_patch(cx).ok_or("No mechanical fix is known here. e edits the Ingress")?)
            }
            Self::Edit => return Ok(ViewEffect::Edit(member()?.ingress().clone())),
            Self::Retry => return retry(target, cx),
            Self::Move => return start_move(target, cx),
            Self::SkipAwait => member().map(|it| Intent::SkipAwait { ingress: it.key().clone(), undo: skips(it) })?,
            Self::Isolate => member().map(|it| Intent::Isolate { ingress: it.key().clone(), undo: is_isolated(it) })?,
            Self::Release => Intent::Release(member()?.key().clone()),
            Self::CancelMove => Intent::CancelMove(moving()?),
            Self::ConfirmDns => Intent::ConfirmDns(moving()?),
        };
        Ok(ask(ActionRequest::Preview(intent)))
    }

    pub fn is_offered(self, target: &ActionTarget, cx: &ViewContext) -> bool {
        match self {
            Self::Fix => target.offered_patch(cx).is_some(),
            Self::CancelMove | Self::ConfirmDns => target.move_status(cx).is_some(),
            _ => !target.is_empty(),
        }
    }

    /// The action's label in the footer, if the action is likely to help with the selection.
    pub fn hint(self, target: &ActionTarget, cx: &ViewContext) -> Option<&'static str> {
        let (report, move_status) = (target.report(cx), target.move_status(cx));
        let is_advised = |shortcut, key: Option<&ObjectKey>| {
            let mut findings = report.iter().flat_map(|it| &it.findings);
            findings.any(|it| it.shortcut() == Some(shortcut) && key.is_none_or(|key| it.culprit.as_ref() == Some(key)))
        };
        let member = self.member(target, cx);
        let resolves = |shortcut| member.is_some_and(|it| is_advised(shortcut, Some(it.key())));
        let is_move_page = target.is_move_page;
        match self {
            _ if self != Self::Retry && report.is_some_and(|it| it.group.id.is_gateway()) => None,
            Self::Fix if !target.marked.is_empty() => None,
            Self::Fix => target.offered_patch(cx).map(|_| "fix"),
            Self::Edit => {
                let is_in_member = |origin: &Origin| member.is_some_and(|it| origin.is_in_member(it.key()));
                let faults = report.iter().flat_map(|it| &it.findings).filter(|it| it.severity < Severity::Info);
                faults.filter_map(|it| it.origin.as_ref()).any(is_in_member).then_some("edit")
            }
            Self::Retry if !target.marked_groups().is_empty() => Some("retry marked"),
            Self::Retry if report.is_some_and(|report| report.certain_blocker().is_some()) => None,
            Self::Retry => {
                let is_due = report.is_some_and(|report| {
                    let (owner, is_blocked) = (report.group.id.owner, report.state == GroupState::Blocked);
                    (owner.forms_groups() && report.retry.is_some()) || (owner.runs_lbc() && is_blocked)
                });
                (is_due || is_advised(ActionKind::Retry, None)).then_some("retry")
            }
            Self::SkipAwait if member.is_some_and(skips) => Some("await"),
            Self::SkipAwait => {
                let readiness = member.and_then(|it| cx.feed.actions.readiness.get(it.key()));
                readiness.filter(|it| it.is_worth_skipping()).map(|_| "skip await")
            }
            Self::Move if !target.marked_certificates().is_empty() => Some("move marked"),
            Self::Move if move_status.is_some() => (!is_move_page).then_some("progress"),
            Self::Move => {
                let is_apt = target.certificate.is_some() && !is_move_page;
                (is_apt || is_advised(ActionKind::Move, target.ingress.as_ref())).then_some("move")
            }
            Self::Isolate if member.is_some_and(is_isolated) => Some("give back"),
            Self::Isolate => resolves(ActionKind::Isolate).then_some("isolate"),
            Self::Release => resolves(ActionKind::Release).then_some("release"),
            Self::CancelMove => move_status.filter(|it| is_move_page && it.can_turn_back()).map(|_| "cancel move"),
            Self::ConfirmDns => move_status.filter(|it| is_move_page && it.needs_dns()).map(|_| "confirm DNS"),
        }
    }

    fn member<'a>(self, target: &ActionTarget, cx: &'a ViewContext) -> Option<&'a Member> {
        target.member(cx, |member| match self {
            Self::SkipAwait => is_at_soft_gate(member, cx),
            Self::Release => member.metadata().is_terminating(),
            _ => false,
        })
    }
}

impl CertificateSet {
    /// Asks where these sets can move to together. `None` if there are none.
    pub fn ask_destinations<'a>(sets: impl IntoIterator<Item = &'a Self>) -> Option<ViewEffect> {
        let mut sets = sets.into_iter();
        let first = sets.next()?;
        let (from, more) =
            ((!first.is_only_source).then(|| first.source.clone()), sets.map(|set| set.certificate.clone()));
        Some(ask(ActionRequest::Destinations(MoveRequest {
            from,
            more: more.collect(),
            ..MoveRequest::new(&first.certificate, "")
        })))
    }
}

fn ask(question: ActionRequest) -> ViewEffect {
    ViewEffect::Ask(UserRequest::Ask(question))
}

fn retry(target: &ActionTarget, cx: &ViewContext) -> Result<ViewEffect, &'static str> {
    let groups = match &target.marked_groups()[..] {
        [] => vec![target.report(cx).ok_or("That takes a group. Select one")?.group.id.clone()],
        marked => marked.to_vec(),
    };
    // A retry of a KIAC group writes nothing: it only returns advice.
    let writes = cx.feed.source.mode == WriteMode::Act && groups.iter().any(|id| id.owner.forms_groups());
    let intent = Intent::Retry(groups);
    Ok(ask(if writes { ActionRequest::Act { intent, shown: None } } else { ActionRequest::Preview(intent) }))
}

fn start_move(target: &ActionTarget, cx: &ViewContext) -> Result<ViewEffect, &'static str> {
    if target.is_move_page {
        return Err("This is the move. Esc goes back");
    }
    if let Some(certificate) = target.move_status(cx).and_then(|it| it.certificates.first()) {
        return Ok(ViewEffect::Open(views::move_status(certificate.clone(), None)));
    }
    let sets = target.certificate_sets(cx);
    let is_chosen =
        sets.len() == 1 || (!target.marked_certificates().is_empty() && sets.iter().map(|set| &set.source).all_equal());
    match CertificateSet::ask_destinations(&sets) {
        None if cx.feed.source.aws.is_none() => {
            Err("No certificate is named here, and discovered ones show only with AWS")
        }
        None => Err("No Ingress here is seen to need a certificate"),
        Some(question) if is_chosen => Ok(question),
        Some(_) => Ok(ViewEffect::Open(views::certificate_picker(sets))),
    }
}

fn skips(member: &Member) -> bool {
    member.metadata().annotation(SKIP_AWAIT) == Some("true")
}

fn is_isolated(member: &Member) -> bool {
    IsolationRecord::origin(member.metadata()).is_some()
}

fn is_at_soft_gate(member: &Member, cx: &ViewContext) -> bool {
    cx.feed.actions.readiness.get(member.key()).is_some_and(|it| it.is_waivable())
}
