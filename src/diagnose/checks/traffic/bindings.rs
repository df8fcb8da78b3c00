//! TargetGroupBindings that LBC cannot reconcile. Their Events are not on the Ingress, which reports success.

use std::sync::Arc;

use itertools::Itertools;

use super::super::kubectl;
use super::Backend;
use crate::diagnose::code::codes;
use crate::diagnose::history::revision;
use crate::diagnose::hops::HopKind;
use crate::diagnose::{CheckContext, Finding, Impact, Severity};
use crate::model::objects::{Event, EventType, Service, TargetGroupBinding};
use crate::model::{Field, ForwardTarget, Kind, Lookup, Origin, Reader, World};
use crate::text::clip;

codes! {
    BINDING_FAILING = "binding-failing" {
        title: "LBC cannot reconcile a TargetGroupBinding",
        meaning: "A binding keeps a target group's targets and security group rules in step with a Service. While it \
            fails, new pods get no traffic. It is an error where an Ingress forwards to the target group and no \
            target is known to be healthy.",
        remedy: "Act on the error in the binding's Event.",
    }
}

/// Fragments of a binding's errors, each with its fix.
const FIXES: [(&str, &str); 6] = [
    (
        "cannot resolve pod ENI",
        "The pods' addresses belong to no network interface of the VPC, as with an overlay CNI. Set target-type to \
         instance and make the Service a NodePort, or give the pods VPC addresses.",
    ),
    (
        "expected exactly one securityGroup tagged",
        "Leave the tag kubernetes.io/cluster/<name> on exactly one security group of each node.",
    ),
    (
        "TargetGroupNotFound",
        "The target group is gone. Correct spec.targetGroupARN, or retry the group so that LBC makes it again.",
    ),
    ("LimitExceeded", "Raise the quota that the error names."),
    ("not authorized to perform", "Allow the action that the error names in the IAM policy of LBC's role."),
    ("service type must be", "Make the Service a NodePort, or use ip targets."),
];

pub fn check(cx: &CheckContext<'_>, backend: &Backend<'_>) -> Option<Finding> {
    let finding = backend.bindings.iter().find_map(|binding| failing(cx.world, binding))?;
    let finding = finding.blame_origin(&backend.member, &backend.named_at);
    if backend.has_healthy_target() {
        return Some(finding);
    }
    // Without the security group rule, the targets are registered and cannot be reached.
    let is_unreachable = finding.event.as_ref().is_some_and(|event| event.reason == "FailedNetworkReconcile");
    let is_empty = backend.target_groups.iter().any(|(_, targets)| targets.is_some_and(<[_]>::is_empty));
    Some(finding.severity(Severity::Error).answering(is_empty.then_some(503).or(is_unreachable.then_some(504))))
}

/// The findings about the bindings that fill the target groups which the members' actions name by ARN.
pub fn of_named_target_groups(cx: &CheckContext<'_>) -> Vec<Finding> {
    let routes = cx.model.configs.iter().flat_map(|config| config.routing.all());
    let named = routes.flat_map(|route| route.action.named_targets().map(move |target| (route, target)));
    let failing = named.unique_by(|(route, target)| (&route.member, *target)).filter_map(|(route, target)| {
        let ForwardTarget::GroupArn(arn) = target else { return None };
        let finding = cx.world.bindings_to(arn).into_iter().find_map(|binding| failing(cx.world, binding))?;
        Some(finding.blame_origin(&route.member, &route.action_origin()))
    });
    failing.collect()
}

/// The findings about the bindings that no controller made, which belong to no group.
pub fn standalone(all: &World, world: &Reader<'_>) -> Vec<Finding> {
    let bindings = all.all::<TargetGroupBinding>().filter(|binding| binding.is_standalone());
    bindings.filter_map(|binding| failing(world, binding)).collect()
}

pub fn failing(world: &Reader<'_>, binding: &TargetGroupBinding) -> Option<Finding> {
    let (key, service, port) = (&binding.metadata.key, binding.service(), &binding.spec.service_ref.port);
    let finding = |what: String, field| {
        let finding = Finding::new(BINDING_FAILING, Impact::SilentMisroute, format!("TargetGroupBinding {key} {what}"));
        let origin = Some(Origin::new(Kind::TargetGroupBinding, key, Field::At(field)));
        Finding { origin, ..finding.at_hop(HopKind::TargetGroup, Some(&service)) }
    };
    let events = || world.events(Kind::TargetGroupBinding, &binding.metadata);
    // LBC empties the target group of a missing backend, and then reports success.
    if let Some(event) = events().find(|event| event.reason == "BackendNotFound")
        && match world.get::<Service>(&service) {
            Lookup::Found(found) => found.port(port).is_none(),
            lookup => lookup == Lookup::Missing,
        }
    {
        let finding = finding(format!("names {service}:{port}, which does not exist"), "spec.serviceRef");
        return Some(Finding { event: Some(Arc::clone(event)), ..finding.fix("Correct spec.serviceRef.") });
    }
    // A write conflict is retried at once, and a retry that changes nothing posts no success.
    let is_attempt =
        |event: &&Arc<Event>| event.reason != "BackendNotFound" && !event.message.contains("has been modified");
    let is_success = |event: &Event| event.r#type == EventType::Normal;
    let last = events().filter(is_attempt).max_by_key(|event| (event.last_seen(), revision(event), is_success(event)));
    let event = last.filter(|event| !is_success(event))?;
    let fix = match FIXES.iter().find(|(fragment, _)| event.message.contains(fragment)) {
        Some((_, fix)) => (*fix).to_owned(),
        None => format!("Act on the error: {}", kubectl::command("describe targetgroupbinding", key)),
    };
    let what = format!("of Service {service} fails with {}: {}", event.reason, clip(&event.message, 400));
    Some(Finding { event: Some(Arc::clone(event)), ..finding(what, "spec").fix(fix) })
}
