//! What holds up a Gateway or a route, although its conditions read True.

use std::collections::BTreeSet;

use super::GateSubject;
use crate::actions::ActionContext;
use crate::diagnose::{Code, Finding, GroupState, Impact, codes};
use crate::model::objects::{PortRef, Service, ServiceType};
use crate::model::{GateStatus, Kind, ObjectKey, SKIP_AWAIT};
use crate::text::{clip, shell_word};

/// The faults for which LBC deploys a Gateway without part of a member.
const LEAVES_OUT: [Code; 5] = [
    codes::LISTENER_DROPPED,
    codes::NOT_ATTACHED,
    codes::HOSTNAMES_LOST,
    codes::BACKEND_DROPPED,
    codes::CONFIGURATION_UNUSABLE,
];

/// Why LBC does not serve a member of a Gateway's group as it asks, although nothing blocks the group.
pub(super) fn obstacle(subject: GateSubject<'_>) -> Option<GateStatus<Finding>> {
    let GateSubject { member, report, .. } = subject;
    member.gateway()?;
    let key = member.key();
    let is_soft = |it: &Finding| [codes::SERVICE_MISSING, codes::SERVICE_PORT_MISSING].contains(&it.code);
    let is_left_out = |it: &&Finding| LEAVES_OUT.contains(&it.code) && (it.blames(key) || it.related.contains(key));
    if let Some(fault) = report.findings.iter().find(is_left_out) {
        return Some(GateStatus::because("LBC leaves part of it out", Some(fault)));
    }
    let is_overtaken = |it: &&Finding| it.code == codes::RULE_SHADOWED && it.blames(key) && !it.related.is_empty();
    if let Some(fault) = report.findings.iter().find(is_overtaken) {
        return Some(GateStatus::because("another route gets its requests", Some(fault)));
    }
    if report.state == GroupState::Pending {
        return Some(GateStatus::closed(report.summary.clone()));
    }
    let has_rules = || report.listeners.iter().flat_map(|it| &it.rules).any(|rule| rule.member == *key);
    Some(GateStatus::closed(match member.refusal() {
        _ if !member.is_acknowledged() => "LBC has yet to read its last change".to_owned(),
        _ if !member.seems_deployed() => format!("LBC has not accepted {}", report.group.id),
        Some(it) if !subject.own_findings().any(is_soft) => {
            format!("LBC reports {}: {}", clip(&it.reason, 80), clip(&it.message, 300))
        }
        _ if member.route().is_some() && !has_rules() && report.state != GroupState::Unknown => {
            format!("it has no rule on {}", report.group.id)
        }
        _ => return None,
    }))
}

/// The finding about a parent of the member that does not exist.
pub(super) fn stray<'a>(cx: ActionContext<'a>, key: &ObjectKey) -> Option<&'a Finding> {
    let all = cx.snapshot.cluster_findings.iter().filter(|_| key.member_kind() != Kind::Ingress);
    all.filter(|it| it.code == codes::NOT_ATTACHED && it.effect != Impact::Risk).find(|it| it.blames(key))
}

/// The Service ports to which a route sends traffic, including those that LBC leaves out.
pub(super) fn backends(subject: GateSubject<'_>) -> BTreeSet<(ObjectKey, PortRef)> {
    let rules = subject.member.route().into_iter().flat_map(|route| route.rules());
    let all =
        rules.flat_map(|(_, rule)| &rule.backend_refs).filter(|it| it.kind() == "Service" && it.weight != Some(0));
    let all = all.filter_map(|it| Some((it.key(subject.member.key()), PortRef::Number(it.port?))));
    let world = subject.cx.analyzer.world();
    all.filter(|(key, _)| {
        world.get::<Service>(key).found().is_none_or(|it| it.spec.r#type != ServiceType::ExternalName)
    })
    .collect()
}

/// What a name may stand for.
pub(super) fn kinds_meant(cx: ActionContext<'_>, key: &ObjectKey) -> String {
    let has_gateways = cx.analyzer.world().of_kind(Kind::Gateway).next().is_some();
    match key.member_kind() {
        Kind::Ingress if has_gateways => "Ingress, Gateway or route".to_owned(),
        kind => kind.to_string(),
    }
}

pub fn skip_command(route: &ObjectKey) -> String {
    let (namespace, name) = (shell_word(route.namespace()), shell_word(route.name()));
    format!("kubectl annotate {} -n {namespace} {name} {SKIP_AWAIT}=true", route.member_kind().api().plural)
}
