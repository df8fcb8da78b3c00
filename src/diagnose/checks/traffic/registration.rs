//! Endpoints that are ready, and still do not become targets that take traffic.

use itertools::Itertools;

use super::Backend;
use crate::diagnose::code::codes;
use crate::diagnose::hops::HopKind;
use crate::diagnose::{CheckContext, Finding, Impact, Severity};
use crate::model::objects::{FARGATE_LABEL, Node, StringMap};
use crate::model::settings::TargetType;
use crate::model::{Field, Kind, Origin, selector_text};
use crate::text::{count, some_of};

codes! {
    NO_ELIGIBLE_NODE = "no-eligible-node" {
        title: "Targets are instances, and no node can be one",
        meaning: "A Fargate node is never registered, nor is one that target-node-labels or a label such as \
            node.kubernetes.io/exclude-from-external-load-balancers leaves out. The target group stays empty.",
        remedy: "Set target-type to ip, or let target-node-labels match some EC2 node.",
    }
    ENDPOINTS_WITHOUT_POD = "endpoints-without-pod" {
        title: "A Service's endpoints name no Pod",
        meaning: "For ip targets LBC skips every endpoint without a targetRef to a Pod, as in an EndpointSlice that \
            was written by hand. The target group stays empty.",
        remedy: "Register the addresses in a target group of your own, and forward to it with an actions annotation.",
    }
    ZONE_NOT_ENABLED = "zone-not-enabled" {
        title: "Pods run in an Availability Zone that the ALB lacks",
        meaning: "An ALB sends requests only to targets in the zones of its own subnets. It is an error if that \
            leaves no pod.",
        remedy: "Give the ALB a subnet in each zone where the pods run, or keep the pods to its zones.",
    }
}

pub fn check(cx: &CheckContext<'_>, backend: &Backend<'_>) -> Option<Finding> {
    match backend.target_type()? {
        _ if backend.has_no_endpoint() => None,
        TargetType::Instance if backend.has_healthy_target() => None,
        TargetType::Instance => no_node(cx, backend),
        TargetType::Ip => without_pod(cx, backend).or_else(|| outside_zones(cx, backend)),
    }
}

fn emptied(finding: Finding) -> Finding {
    finding.severity(Severity::Error).answering(Some(503))
}

fn no_node(cx: &CheckContext<'_>, backend: &Backend<'_>) -> Option<Finding> {
    let (settings, service) = (backend.settings?, backend.key());
    let (labels, everything) = (&settings.node_labels, StringMap::new());
    // All nodes are listed only where there is a reason to doubt them.
    if labels.is_empty() {
        cx.world.nodes(&[FARGATE_LABEL].map(|(key, value)| (key.into(), value.into())).into()).ok()?.next()?;
    }
    let is_eligible = |node: &Node| !node.is_fargate() && node.excluding_label().is_none();
    if cx.world.nodes(labels).ok()?.any(|node| is_eligible(node)) {
        return None;
    }
    let target_type = &settings.target_type.as_ref()?.origin;
    let node_labels = backend.setting("target-node-labels");
    let (why, origin, fix) = if cx.world.nodes(&everything).ok()?.all(|node| !is_eligible(node)) {
        let is_fargate = cx.world.nodes(&everything).ok()?.map(|node| node.is_fargate()).min()?;
        let why = format!("every node is a Fargate node{}", if is_fargate { "" } else { " or labelled as excluded" });
        let is_unset = cx.group.id.is_gateway() && target_type.object.kind == Kind::Service;
        let setting =
            if is_unset { "targetType in a TargetGroupConfiguration".into() } else { target_type.to_string() };
        (why, target_type, format!("Set {setting} to ip."))
    } else {
        let why = format!("target-node-labels {} matches no node that can be one", selector_text(labels));
        (why, &node_labels, "Correct target-node-labels, or label the nodes.".to_owned())
    };
    let message = format!("The targets of Service {service} are instances, but {why}");
    let finding = backend.finding(NO_ELIGIBLE_NODE, Impact::SilentMisroute, HopKind::TargetGroup, message);
    Some(emptied(finding).blame_origin(&backend.member, origin).fix(fix))
}

fn without_pod(cx: &CheckContext<'_>, backend: &Backend<'_>) -> Option<Finding> {
    let counts = backend.endpoints.filter(|counts| counts.without_pod == counts.ready)?;
    // With a selector, Kubernetes writes the slices, and names each pod.
    if !cx.group.id.owner.runs_lbc() || !backend.service.spec.selector.is_empty() || backend.has_healthy_target() {
        return None;
    }
    let (service, endpoints) = (backend.key(), count(counts.ready, "ready endpoint"));
    let message = format!("Service {service} has {endpoints} and none names a Pod, so LBC registers no target");
    let finding = backend.finding(ENDPOINTS_WITHOUT_POD, Impact::SilentMisroute, HopKind::Service, message);
    Some(
        emptied(finding)
            .blame_origin(&backend.member, &Origin::new(Kind::Service, service, Field::At("spec.selector"))),
    )
}

fn outside_zones(cx: &CheckContext<'_>, backend: &Backend<'_>) -> Option<Finding> {
    let config = cx.model.config(&backend.member)?;
    let (alb, counts) = (cx.resources.alb_of(&config.member)?.balancer, backend.endpoints?);
    let outside = counts.zones().filter(|(zone, _)| !alb.zones.iter().any(|enabled| enabled == zone)).collect_vec();
    // A target outside the VPC is registered in all zones.
    if outside.is_empty() || alb.zones.is_empty() || backend.targets().any(|target| target.is_outside_vpc) {
        return None;
    }
    let (unused, zones) = (outside.iter().map(|(_, pods)| pods).sum::<usize>(), some_of(outside.iter().map(|it| it.0)));
    let message = format!(
        "Service {} has {unused} of {} in {zones}, and ALB {} is only in {}",
        backend.key(),
        count(counts.ready, "ready pod"),
        alb.name,
        alb.zones.iter().sorted().join(", ")
    );
    let finding = match unused == counts.ready && !backend.has_healthy_target() {
        true => emptied(backend.finding(ZONE_NOT_ENABLED, Impact::SilentMisroute, HopKind::TargetGroup, message)),
        false => backend.finding(ZONE_NOT_ENABLED, Impact::Risk, HopKind::TargetGroup, message),
    };
    let list = if cx.group.id.is_gateway() { "loadBalancerSubnets" } else { "the subnets annotation" };
    let fix = format!("Add a subnet in {zones} to {list}, or tag one for discovery.");
    Some(finding.blame_origin(&backend.member, &backend.setting("subnets")).fix(fix))
}
