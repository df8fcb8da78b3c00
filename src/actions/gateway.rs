//! What the actions do differently for a Gateway. Only a retry applies to one.

use super::{ActionContext, ActionRefused, OrRefused, readiness};
use crate::diagnose::{GroupReport, codes};
use crate::model::{Coverage, Kind, Member, ObjectKey};

/// Whether an annotation on the member makes LBC reconcile, and is likely to be allowed. Any write to the Gateway or to
/// a route does, so a tenant who reads one namespace uses a route of their own.
pub(super) fn wakes_lbc(cx: ActionContext<'_>, report: &GroupReport, member: &Member) -> bool {
    let is_own = |member: &Member| match cx.analyzer.world().coverage(Kind::HTTPRoute) {
        Coverage::Namespace(read) => member.key().namespace() == read,
        _ => true,
    };
    let mut candidates = report.group.members.iter().filter(|it| it.kind() != Kind::ListenerSet);
    member.kind() != Kind::ListenerSet && (is_own(member) || !candidates.any(is_own))
}

/// Refuses to retry a Gateway that LBC does not look at.
pub(super) fn require_running(report: &GroupReport) -> OrRefused<()> {
    let is_unseen = |code| [codes::GATEWAYS_DISABLED, codes::GATEWAY_CLASS_MISSING].contains(&code);
    match report.findings.iter().find(|finding| finding.stops_owner() && is_unseen(finding.code)) {
        Some(fault) => {
            refuse!("Nothing would retry {}. {}. {}", report.group.id, fault.message, fault.fix.trim_end_matches('.'))
        }
        None => Ok(()),
    }
}

/// The refusal of an action for Ingresses, if `name` is a Gateway's or a route's.
pub(super) fn refusal(cx: ActionContext<'_>, name: &ObjectKey) -> Option<ActionRefused> {
    let member = cx.analyzer.members_named(name).pop().filter(|member| member.member_kind() != Kind::Ingress)?;
    Some(ActionRefused(format!(
        "{member} is no Ingress. Of the actions, only a retry applies to Gateways and their routes"
    )))
}

/// Refuses to skip a route's await, and says how to do that by hand.
pub(super) fn refuse_skip(cx: ActionContext<'_>, name: &ObjectKey) -> OrRefused<()> {
    match cx.analyzer.members_named(name).iter().find(|member| Kind::ROUTES.contains(&member.member_kind())) {
        Some(route) => refuse!("{route} is no Ingress. To waive its soft gates: {}", readiness::skip_command(route)),
        None => Ok(()),
    }
}
