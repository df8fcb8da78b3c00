//! Gateways, classes and configurations whose deletion is stuck.

use std::cell::LazyCell;
use std::collections::HashMap;

use itertools::Itertools;

use super::super::{controller, deletion, kubectl};
use crate::diagnose::code::codes;
use crate::diagnose::{CheckContext, Finding, Impact, Severity};
use crate::model::settings::{support, syntax};
use crate::model::{Field, Kind, Object, ObjectRef, Origin, World};
use crate::text::{shell_word, some_of};

codes! {
    STUCK = "gateway-deletion-stuck" {
        title: "A Gateway's deletion is stuck",
        meaning: "LBC deletes the ALB only if the Gateway's class exists, its configuration and routes load, and \
            deletion protection is off. Until then the ALB keeps serving.",
        remedy: "Remove the cause that the finding names. Do not strip the finalizer: that leaves the ALB behind.",
        fragments: ["because deletion protection is enabled"],
    }
    IN_USE = "deletion-in-use" {
        title: "A deleted GatewayClass or configuration is held by LBC's finalizer",
        meaning: "LBC keeps it, and goes on using it, while something names it. It says so only in its log, and looks \
            again on a backoff of its own, not when the last user goes.",
        remedy: "Remove what names it. Once nothing does, any annotation on it makes LBC look again.",
    }
}

/// Replaces the findings of a Gateway that is being deleted by those that hold its deletion up.
pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    let Some(config) = cx.model.configs.first().filter(|config| config.member.metadata().is_terminating()) else {
        return;
    };
    let (own, stuck) =
        (&config.member, |why| Finding::new(STUCK, Impact::BlocksDeletion, format!("Cannot finish deleting: {why}")));
    // LBC builds a deleted Gateway again only to remove an add-on, such as a web ACL.
    let mut annotations = own.metadata().annotations.iter();
    let has_add_on = annotations.any(|(key, value)| key.starts_with("gateway.k8s.aws.addon.") && value == "true");
    let holds = |it: &Finding| own.claimed && (super::stops_before_build(it) || (has_add_on && it.stops_owner()));
    findings.retain(holds);
    for finding in findings.iter_mut() {
        let Finding { message, fix, culprit, origin, .. } = finding.clone();
        *finding = Finding { culprit, origin, ..stuck(message).fix(format!("{fix} LBC then finishes the deletion.")) };
    }
    let protection = config.load_balancer.attributes.get(support::DELETION_PROTECTION);
    if let Some(on) = protection.filter(|it| own.claimed && syntax::boolean(&it.value) == Ok(true)) {
        let fix = format!("If it is meant to go, set {} to false in {}.", support::DELETION_PROTECTION, on.origin);
        findings.push(stuck("deletion protection is on".into()).blame_origin(own.key(), &on.origin).fix(fix));
    }
    if let Some(cause) = cx.lbc.outage.as_ref().filter(|_| own.claimed).map(controller::outage_finding) {
        findings.push(stuck(cause.message).blame(own.key(), deletion::FINALIZERS).fix(cause.fix));
    }
    if findings.is_empty() {
        findings.extend(deletion::slow(cx, own));
    }
}

/// The findings about the deleted classes and configurations that LBC still holds.
pub fn held(world: &World) -> Vec<Finding> {
    const KINDS: [Kind; 4] = [
        Kind::GatewayClass,
        Kind::LoadBalancerConfiguration,
        Kind::TargetGroupConfiguration,
        Kind::ListenerRuleConfiguration,
    ];
    let is_held = |object: &&Object| {
        let metadata = object.metadata();
        metadata.is_terminating() && metadata.finalizers.iter().any(|it| it.starts_with("gateway.k8s.aws/"))
    };
    let users = LazyCell::new(|| users(world));
    let finding = |object: &Object| {
        let reference = object.reference();
        let target = if let Object::TargetGroupConfiguration(it) = object { it.target() } else { None };
        let target = target.filter(|target| world.object(target).found().is_some());
        let (why, fix) = match users.get(target.as_ref().unwrap_or(&reference)) {
            Some(users) => {
                let users = some_of(users.iter().unique());
                (
                    format!("it is still in use by {users}"),
                    format!("Stop {users} using it, or restore it if it is needed."),
                )
            }
            None => {
                let verb = format!("annotate --overwrite {}", object.kind().to_string().to_lowercase());
                let command = match object.kind() {
                    Kind::GatewayClass => format!("kubectl {verb} {}", shell_word(object.key())),
                    _ => kubectl::command(&verb, object.key()),
                };
                let fix = format!("Make LBC look again: `{command} rechecked=\"$(date +%s)\"`");
                ("nothing is seen to use it, and LBC has yet to look again".to_owned(), fix)
            }
        };
        let finding =
            Finding::new(IN_USE, Impact::BlocksDeletion, format!("{reference} cannot finish deleting: {why}"));
        let origin = Some(Origin::new(reference.kind, &reference.key, Field::At("metadata.finalizers")));
        Finding { origin, ..finding.severity(Severity::Warning).fix(fix) }
    };
    KINDS.into_iter().flat_map(|kind| world.of_kind(kind)).filter(is_held).map(finding).collect()
}

/// The objects that name each class, configuration and Service.
fn users(world: &World) -> HashMap<ObjectRef, Vec<ObjectRef>> {
    let kinds = [Kind::GatewayClass, Kind::Gateway, Kind::LoadBalancerConfiguration, Kind::HTTPRoute, Kind::GRPCRoute];
    let objects = kinds.into_iter().flat_map(|kind| world.of_kind(kind));
    objects
        .flat_map(|user| user.gateway_references().into_iter().map(|named| (named, user.reference())))
        .into_group_map()
}
