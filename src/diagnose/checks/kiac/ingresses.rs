//! Ingresses that lack KIAC's address, and those that have it wrongly. KIAC explains itself only in its log.

use itertools::Itertools;

use crate::diagnose::aws::{RequiredCertificates, stacks_holding};
use crate::diagnose::checks::kubectl;
use crate::diagnose::checks::stacks::STACK_LIST_LAG;
use crate::diagnose::code::codes;
use crate::diagnose::hops::HopKind;
use crate::diagnose::{CheckContext, Finding, Impact, Severity};
use crate::model::aws::{AwsKey, AwsReadUnit, StackStatus};
use crate::model::{Field, KiacInstallation, KiacSettings, Member, Owner};
use crate::text::{some_of, span};

codes! {
    SKIPPED = "kiac-skips-ingress" {
        title: "KIAC gives an Ingress no load balancer",
        meaning: "KIAC skips an Ingress that has no host, that asks for an NLB with a security group or a web ACL, or \
            whose certificate it does not list or cannot verify. It says so only in its log.",
        remedy: "Correct the field that the finding names, or read KIAC's log.",
    }
    ADDRESS_DELAYED = "kiac-delays-address" {
        title: "KIAC waits before it publishes a new load balancer's address",
        meaning: "It publishes an address only once the stack is complete and the load balancer is as old as \
            --min-load-balancer-age, 6 minutes by default, so that the targets are registered first.",
        remedy: "Wait.",
    }
    ADDRESS_OF_KIAC = "address-of-kiac" {
        title: "Another controller's Ingress has the address of one of KIAC's load balancers",
        meaning: "DNS records made from the status lead to KIAC's proxy, not to the owner's ALB with its scheme and \
            authentication. LBC does not react to a change of status, so the address stays after KIAC has let go.",
        remedy: "Keep the Ingress's class out of KIAC's --ingress-class-filter, then make the owner reconcile.",
    }
}

pub(super) fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    match cx.resources.kiac {
        Some(kiac) => {
            let check = |certs| skipped(cx, kiac, certs).or_else(|| unpublished(cx, kiac, certs));
            findings.extend(cx.resources.required_certs.iter().filter_map(check));
        }
        None if cx.group.id.owner.forms_groups() && cx.resources.identity.is_usable() => {
            findings.extend(cx.group.active().filter_map(|member| overwritten(cx, member)));
        }
        None => {}
    }
}

fn skipped(cx: &CheckContext<'_>, kiac: &KiacInstallation, certs: &RequiredCertificates<'_>) -> Option<Finding> {
    let skip = |why: &str| Finding::new(SKIPPED, Impact::BlocksIngress, format!("KIAC skips it, since {why}"));
    if let Err(annotation) = KiacSettings::of(certs.member.ingress(), kiac) {
        let finding = skip(&format!("it asks for an NLB and sets {annotation}"));
        let fix = "Remove that annotation, or set zalando.org/aws-load-balancer-type to \"alb\".";
        return Some(finding.blame(certs.key(), Field::Annotation(annotation.into())).fix(fix));
    }
    if certs.hosts.is_empty() {
        let fix = "Give a rule a host. Without one, the proxy serves it only through other Ingresses' load balancers.";
        let finding = skip("none of its rules has a host").severity(Severity::Warning);
        return Some(finding.blame(certs.key(), Field::At("spec.rules")).fix(fix));
    }
    let (origin, arn) = (certs.named_at.as_ref()?, certs.arns.first()?);
    let is_placed = || cx.resources.stacks.iter().any(|stack| stack.placed_certificates().contains_key(arn.as_str()));
    let finding = if kiac.blacklist.contains(arn) {
        skip(&format!("its certificate {arn} is on KIAC's blacklist"))
            .fix("Name another certificate, or take this one out of --blacklist-certificate-arns.")
    } else {
        let unseen = cx.world.certificate(arn).found().filter(|it| it.is_usable() && !kiac.sees(it) && !is_placed())?;
        skip(&format!("its certificate {arn} has the key type {}", unseen.key_type))
            .fix("Name an RSA 2048 certificate: KIAC lists no larger or elliptic key.")
    };
    Some(finding.blame_origin(certs.key(), origin))
}

/// The finding for an Ingress that has certificates and no address.
fn unpublished(cx: &CheckContext<'_>, kiac: &KiacInstallation, certs: &RequiredCertificates<'_>) -> Option<Finding> {
    let (ingress, world) = (certs.member.ingress(), cx.world);
    let is_awaited = ingress.address().is_none() && ingress.metadata.created.is_some() && kiac.outage.is_none();
    let arns = certs.arns.iter().filter(|arn| world.certificate(arn).found().is_some_and(|it| it.is_usable()));
    let arns = arns.collect_vec();
    if !is_awaited || arns.is_empty() || !cx.resources.is_trusted() || !world.has_stacks() {
        return None;
    }
    let holders = stacks_holding(&arns, cx.resources.identity, world);
    if holders.is_empty() {
        let due = cx.resources.changed.checked_add(kiac.polling_interval.saturating_add(STACK_LIST_LAG)).ok()?;
        let message = format!("KIAC has put its certificate {} on no stack", some_of(arns));
        let fix = "Read KIAC's log. It passes over a certificate whose chain it cannot verify, such as a self-signed \
            one, and by default finds a new certificate only within 30 minutes. It also waits for a stack that is \
            busy or has failed.";
        let finding = Finding::new(SKIPPED, Impact::BlocksIngress, message).severity(Severity::Warning).fix(fix);
        return world.has_passed(due).then(|| finding.blame_origin(certs.key(), &certs.origin()));
    }
    // The load balancer is made soon after its stack, and KIAC then needs one more poll.
    let wait = kiac.min_balancer_age.saturating_add(kiac.polling_interval);
    let (stack, _) = holders.into_iter().find(|(stack, _)| match stack.status {
        StackStatus::CreateInProgress => true,
        StackStatus::CreateComplete => stack.changed.checked_add(wait).is_ok_and(|end| !world.has_passed(end)),
        _ => false,
    })?;
    let message = format!(
        "Its stack {} was begun at {:.0}. KIAC publishes the address once the load balancer is active and {} old \
         (--min-load-balancer-age)",
        stack.name,
        stack.changed,
        span(kiac.min_balancer_age)
    );
    let finding = Finding::new(ADDRESS_DELAYED, Impact::Risk, message).severity(Severity::Info);
    Some(finding.blame(certs.key(), Field::At("status.loadBalancer")))
}

fn overwritten(cx: &CheckContext<'_>, member: &Member) -> Option<Finding> {
    let (world, owner, address) = (cx.world, cx.group.id.owner, AwsKey::address(member.address()?));
    let balancer = world.balancers(address.clone()).next()?;
    let ownership = balancer.ownership().or_else(|| world.stacks(address).next()?.ownership())?;
    let kiac = cx.controllers.kiac_for(member.ingress());
    let is_claimed = kiac.outage.is_none() && kiac.claims(member.ingress()) == Some(true);
    // An Ingress that is changing over from KIAC rightly keeps its address until the owner has an ALB for it.
    let is_overdue = || cx.resources.own().next().is_some() && cx.is_current(AwsReadUnit::LoadBalancers);
    if ownership.group.owner != Owner::Kiac || !(is_claimed || is_overdue()) {
        return None;
    }
    let release = if is_claimed { "Keep its class out of KIAC's --ingress-class-filter first. " } else { "" };
    let annotate = kubectl::command("annotate --overwrite ingress", member.key());
    let fix = format!(
        "{release}Any edit makes {owner} publish its own address again: `{annotate} redeployed=\"$(date +%s)\"`. Then \
         check that DNS follows."
    );
    let message = format!("Its address is KIAC's {} ({}), not {owner}'s ALB", balancer.label(), balancer.scheme);
    let finding = Finding::new(ADDRESS_OF_KIAC, Impact::SilentMisroute, message).severity(Severity::Error);
    Some(finding.at_hop(HopKind::LoadBalancer, None).blame(member.key(), Field::At("status.loadBalancer")).fix(fix))
}
