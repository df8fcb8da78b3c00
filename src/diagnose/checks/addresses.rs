//! Addresses that look healthy, and lead nowhere or to the wrong certificate.

use itertools::Itertools;

use super::kubectl;
use crate::diagnose::aws::{AlbOfGroup, RequiredCertificates, stacks_holding};
use crate::diagnose::code::codes;
use crate::diagnose::hops::HopKind;
use crate::diagnose::{CheckContext, Finding, Impact, Severity};
use crate::model::aws::{AwsKey, AwsReadUnit, Certificate, CertificateStatus};
use crate::model::{AlbAddress, Field, GateKind, Kind, Lookup, Member, Origin, Owner};
use crate::text::some_of;

codes! {
    ALB_GONE = "address-alb-gone" {
        title: "An Ingress's address names an ALB that does not exist",
        meaning: "The ALB was deleted or replaced, and the status still names it. DNS records made from the status \
            lead nowhere. It is reported only when the account and region that were read are the cluster's.",
        remedy: "Make the owner reconcile the group, then check that DNS follows the new address.",
    }
    LACKS_CERTIFICATE = "address-lacks-certificate" {
        title: "An Ingress's address names an ALB without a certificate for its host",
        meaning: "The ALB answers with its default certificate, so clients see a name mismatch while AWS and the \
            Ingress report nothing. It is a warning where the ALB holds all that the Ingress asks for, as behind a \
            CDN, or holds certificates whose domains cannot be read.",
        remedy: "Remove what keeps the certificate off the ALB, or name one that covers the host.",
    }
}

const ADDRESS: Field = Field::At("status.loadBalancer");

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    findings.extend(
        cx.group
            .active()
            .filter(|it| matches!(it.kind(), Kind::Ingress | Kind::Gateway))
            .filter_map(|member| gone(cx, member)),
    );
    findings.extend(cx.resources.required_certs.iter().filter_map(|certs| uncertified(cx, certs)));
}

fn gone(cx: &CheckContext<'_>, member: &Member) -> Option<Finding> {
    let (resources, address) = (cx.resources, member.address()?);
    let is_gone = resources.is_trusted()
        && Some(AlbAddress::parse(address)?.region) == resources.identity.region.as_deref()
        && cx.world.balancers(AwsKey::address(address)).next().is_none()
        && cx.is_current(AwsReadUnit::LoadBalancers);
    if !is_gone {
        return None;
    }
    let annotate =
        kubectl::command(&format!("annotate --overwrite {}", member.kind().to_string().to_lowercase()), member.key());
    let successor = resources.alb_of(member).map(|alb| format!("The group's ALB is now {}. ", alb.balancer.dns_name));
    let step = match cx.group.id.owner {
        Owner::Kiac => "KIAC publishes a new address once a stack holds its certificates; if not, read its log".into(),
        Owner::Albscope => "A running engine makes it again at its next pass, and publishes the new address".into(),
        owner => format!(
            "Unless the group is blocked, any edit makes {owner} deploy it again: `{annotate} redeployed=\"$(date +%s)\"`"
        ),
    };
    let finding = Finding::new(ALB_GONE, Impact::SilentMisroute, format!("Its address {address} names no ALB"))
        .severity(Severity::Error)
        .at_hop(HopKind::LoadBalancer, None)
        .blame(member.key(), if member.kind() == Kind::Gateway { Field::At("status.addresses") } else { ADDRESS })
        .fix(format!("{}{step}. Then check that DNS follows.", successor.unwrap_or_default()));
    Some(finding)
}

fn uncertified(cx: &CheckContext<'_>, certs: &RequiredCertificates<'_>) -> Option<Finding> {
    let alb = cx.resources.pointed_at(certs.member).filter(|_| !is_attaching(cx, certs))?;
    // A Gateway's address outlasts a failed deploy, so it promises a newcomer nothing.
    certs.member.seems_deployed().then_some(())?;
    let finding = certs.ports.iter().find_map(|port| on_port(cx, certs, alb, *port))?;
    cx.has_current_contents(alb).then_some(finding)
}

/// Whether albscope's engine is still attaching the member's certificates.
fn is_attaching(cx: &CheckContext<'_>, certs: &RequiredCertificates<'_>) -> bool {
    let status = cx.running().and_then(|progress| progress.members.get(certs.key()));
    let mut gates = status.filter(|it| it.alb_move.is_none()).into_iter().flat_map(|it| &it.gates);
    gates.any(|gate| gate.kind == GateKind::Certificates && gate.status.is_blocking())
}

fn on_port(
    cx: &CheckContext<'_>,
    certs: &RequiredCertificates<'_>,
    alb: &AlbOfGroup<'_>,
    port: u16,
) -> Option<Finding> {
    let held = alb.listener(port).into_iter().flat_map(|listener| listener.all_certificates()).collect_vec();
    let known = held.iter().filter_map(|arn| cx.world.certificate(arn).found()).collect_vec();
    let required = certs.arns.iter().filter_map(|arn| cx.world.certificate(arn).found()).collect_vec();
    let is_expired = |cert: &Certificate| {
        cert.status == CertificateStatus::Expired || cert.not_after.is_some_and(|end| cx.world.has_passed(end))
    };
    // An expired certificate without a successor has a finding of its own, and the ALB lacks nothing.
    let is_served = |host: &str| {
        let has_successor = || required.iter().any(|cert| cert.covers(host) && !is_expired(cert));
        known.iter().any(|cert| cert.covers(host) && !(is_expired(cert) && has_successor()))
    };
    let bare = certs.hosts.iter().filter(|(host, _)| !is_served(host)).collect_vec();
    let (_, field) = bare.first()?;
    let hosts = some_of(bare.iter().map(|(host, _)| host));
    let would_help = |arn: &&String| match cx.world.certificate(arn) {
        Lookup::Found(certificate) => bare.iter().any(|(host, _)| certificate.covers(host)),
        Lookup::Missing | Lookup::Unknown(_) => true,
    };
    let absent = certs.arns.iter().filter(|arn| !held.contains(arn)).filter(would_help).collect_vec();

    // An unread certificate may cover the host. If the ALB has one, report only a missing required certificate.
    let is_certain = known.len() == held.len();
    let is_deliberate = absent.is_empty() && certs.named_at.is_some();
    let valid = if bare.iter().any(|(host, _)| known.iter().any(|cert| cert.covers(host))) { "valid " } else { "" };
    let (lack, origin) = match (is_certain, absent.first()) {
        (true, _) => (format!("holds no {valid}certificate for {hosts}"), Origin::member(certs.key(), field.clone())),
        (false, Some(arn)) => (format!("lacks {arn}, its certificate for {hosts},"), certs.origin()),
        (false, None) => return None,
    };
    let elsewhere = held_elsewhere(cx, alb, &absent).unwrap_or_default();
    let message = format!("Its address is {}, which {lack} on port {port}{elsewhere}", alb.balancer.label());
    let fix = match (&absent[..], alb.stack.filter(|stack| !stack.status.has_succeeded())) {
        ([], _) if is_deliberate => format!(
            "Name a certificate that covers {hosts} in {}, unless clients only reach it through a CDN.",
            certs.origin()
        ),
        ([], _) => format!("Issue an ACM certificate for {hosts} in the ALB's region."),
        (_, Some(stack)) => format!(
            "Get stack {} to update, so that it attaches {}. Until then, keep DNS off this load balancer.",
            stack.name,
            some_of(absent)
        ),
        (_, None) if cx.resources.kiac.is_some() => format!("KIAC has yet to attach {}.", some_of(absent)),
        (_, None) => format!(
            "{} has yet to attach {}: remove what blocks the group, or free a certificate slot.",
            cx.group.id.owner,
            some_of(absent)
        ),
    };
    let severity = if is_certain && !is_deliberate { Severity::Error } else { Severity::Warning };
    let finding = Finding::new(LACKS_CERTIFICATE, Impact::SilentMisroute, message).severity(severity);
    let finding = finding.at_hop(HopKind::Certificate, None);
    Some(finding.blame_origin(certs.key(), &origin).fix(fix))
}

/// The sentence about another of KIAC's load balancers that still has the certificate, and so can serve the host.
fn held_elsewhere(cx: &CheckContext<'_>, alb: &AlbOfGroup<'_>, absent: &[&String]) -> Option<String> {
    cx.resources.kiac?;
    let holders = stacks_holding(absent, cx.resources.identity, cx.world);
    holders.into_iter().filter(|(stack, _)| !stack.holds(alb.balancer)).find_map(|(stack, drained)| {
        let address = stack.address().filter(|_| drained.is_none_or(|end| !cx.world.has_passed(end)))?;
        let until = drained.map(|end| format!(", until {end:.0}")).unwrap_or_default();
        Some(format!(". The load balancer at {address} still holds it{until}"))
    })
}
