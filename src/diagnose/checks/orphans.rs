//! ALBs and stacks that are tagged for this cluster but serve none of its Ingresses.

use std::collections::HashSet;

use super::stacks;
use crate::diagnose::code::codes;
use crate::diagnose::{AlbReport, AwsReport, Finding, Impact, Severity};
use crate::model::objects::{Gateway, Ingress};
use crate::model::{Coverage, GroupId, Kind, Owner, World};
use crate::text::shell_word;

codes! {
    ORPHANED = "alb-orphaned" {
        title: "An ALB is tagged for this cluster, and no Ingress uses it",
        meaning: "Its group has no member left, usually because a finalizer was stripped. It still costs money, holds \
            its certificates and answers requests. It is reported only when every namespace was read.",
        remedy: "Check that no DNS record points at it and that no other cluster has this name, then delete it.",
    }
}

/// `is_alive` says whether a group has members, or lost them so recently that AWS may still show its resources.
pub fn check(report: &AwsReport, world: &World, is_alive: impl Fn(&GroupId) -> bool) -> Vec<Finding> {
    let is_listed = |kinds: &[Kind]| kinds.iter().all(|kind| *world.coverage(*kind) == Coverage::Complete);
    let is_known = |group: &GroupId| {
        is_listed(if group.is_gateway() { &[Kind::Gateway, Kind::GatewayClass] } else { &[Kind::Ingress] })
    };
    let is_orphaned = |group: &Option<GroupId>| group.as_ref().is_some_and(|group| is_known(group) && !is_alive(group));
    let failed = report.stacks.iter().filter(|it| is_orphaned(&it.group)).filter_map(|it| stacks::failure(it, None));
    let failed = failed.map(|finding| Finding { effect: Impact::Risk, ..finding }.severity(Severity::Warning));

    let mut orphaned: Vec<_> = report.load_balancers.iter().filter(|alb| is_orphaned(&alb.group)).collect();
    if !orphaned.is_empty() {
        // The Ingresses of a second installation count as another controller's, so check every Ingress's address.
        let published = world.all::<Ingress>().filter_map(|ingress| ingress.address());
        let published = published.chain(world.all::<Gateway>().filter_map(|gateway| gateway.address()));
        let published: HashSet<_> = published.map(str::to_ascii_lowercase).collect();
        orphaned.retain(|alb| !published.contains(&alb.balancer.dns_name));
    }
    failed.chain(orphaned.into_iter().filter_map(|alb| orphan(alb))).collect()
}

fn orphan(alb: &AlbReport) -> Option<Finding> {
    let (name, group) = (&alb.balancer.name, alb.group.as_ref()?);
    let stack = alb.stack.as_ref().map(|it| &it.stack);
    if stack.is_some_and(|stack| stack.status.is_busy()) {
        return None;
    }
    if alb.owner == Owner::Kiac {
        let message =
            format!("No Ingress points at {}. It may be new, be draining, or serve RouteGroups", alb.balancer.label());
        let fix = format!("KIAC deletes stack {group} once its certificates have drained. If KIAC is gone, delete it.");
        return Some(Finding::new(ORPHANED, Impact::Risk, message).severity(Severity::Info).fix(fix));
    }
    let removal = match stack {
        Some(stack) => format!("`aws cloudformation delete-stack --stack-name {}`", shell_word(&stack.name)),
        None => format!(
            "`aws elbv2 delete-load-balancer --load-balancer-arn {}`, and delete its target groups and security group",
            shell_word(&alb.balancer.arn)
        ),
    };
    let message = match group.is_gateway() {
        true => format!("ALB {name} is tagged for Gateway {group}, which is gone or no longer LBC's"),
        false => format!("ALB {name} is tagged for {}'s group {group}, which has no Ingress", alb.owner),
    };
    let fix = format!(
        "If no DNS record points at {} and no other cluster has this name, run {removal}.",
        alb.balancer.dns_name
    );
    Some(Finding::new(ORPHANED, Impact::Risk, message).fix(fix))
}
