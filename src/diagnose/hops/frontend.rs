//! The hops before any rule: DNS, the load balancer, its listener and the certificate.

use std::collections::BTreeSet;
use std::net::IpAddr;

use itertools::Itertools;

use super::selection::scheme_of;
use super::{Hop, HopContext, HopKind, HopStatus};
use crate::diagnose::aws::AlbOfGroup;
use crate::diagnose::{Code, Finding, Severity, codes};
use crate::model::aws::{BalancerState, Certificate, LiveListener};
use crate::model::{Kind, ObjectKey, Owner, Protocol};
use crate::text::{count, some_of};

pub fn hops(path: &HopContext<'_>) -> Vec<Hop> {
    let mut hops = vec![load_balancer(path)];
    // Another controller's listeners are not known.
    if path.cx.group.id.owner != Owner::Other {
        hops.push(listener(path));
        let is_secure = path.matched.is_some_and(|it| it.protocol == Protocol::Https) && path.url.scheme() == "https";
        hops.extend(is_secure.then(|| certificate(path)));
    }
    hops
}

pub fn dns(host: &str, address: Option<&str>, of_host: &BTreeSet<IpAddr>, of_alb: &BTreeSet<IpAddr>) -> Hop {
    let hop = |status, detail: String| Hop::new(HopKind::Dns, host, status, detail);
    let (resolves, alb) = (format!("resolves to {}", some_of(of_host)), address.unwrap_or("the ALB"));
    match (of_host.is_empty(), of_alb.is_empty()) {
        // Neither name resolves, so the fault may be this machine's.
        (true, true) => hop(HopStatus::Unknown, format!("does not resolve from here, and neither does {alb}")),
        (true, false) => hop(HopStatus::Broken, "does not resolve from here".into())
            .advising(format!("Create an alias or CNAME record for {host} that points at {alb}.")),
        (false, true) => hop(HopStatus::Unknown, format!("{resolves}, and {alb} does not resolve from here")),
        _ if of_host.is_subset(of_alb) => hop(HopStatus::Ok, format!("{resolves}, as the ALB does")),
        _ => hop(HopStatus::Degraded, format!("{resolves}, and {alb} to {}", some_of(of_alb)))
            .advising(format!("Point the record for {host} at {alb}, unless a CDN or another ALB is meant to get it.")),
    }
}

/// The findings with this code that blame the member.
fn of_member<'a>(path: &HopContext<'a>, code: Code) -> impl Iterator<Item = &'a Finding> {
    let member = path.member.map(|member| member.key());
    let is_own = move |culprit: Option<&ObjectKey>| {
        culprit == member || culprit.is_some_and(|it| it.member_kind() == Kind::Gateway)
    };
    path.report.findings.iter().filter(move |finding| finding.code == code && is_own(finding.culprit.as_ref()))
}

/// Why a part of the ALB is unknown.
pub fn unread(path: &HopContext<'_>) -> &'static str {
    match path.alb {
        _ if path.cx.group.id.owner == Owner::Other => "another controller serves this, and is not checked",
        _ if !path.cx.resources.identity.is_usable() => "AWS was not read",
        None => "no ALB was found in AWS",
        Some(_) => "not read from AWS",
    }
}

fn load_balancer(path: &HopContext<'_>) -> Hop {
    let name = path.alb.map(|alb| alb.name()).or(path.address()).unwrap_or(&path.cx.group.id.name);
    let hop = |status, detail: &str| Hop::new(HopKind::LoadBalancer, name, status, detail);
    let is_applied = path.cx.group.members.iter().any(|member| member.metadata().is_stored());
    let hop = match path.alb.map(|alb| alb.balancer) {
        Some(alb) => {
            let status = match alb.state {
                BalancerState::Active => HopStatus::Ok,
                BalancerState::ActiveImpaired => HopStatus::Degraded,
                BalancerState::Provisioning | BalancerState::Failed => HopStatus::Broken,
                BalancerState::Unknown => HopStatus::Unknown,
            };
            let zones = (!alb.zones.is_empty()).then(|| format!("in {}", alb.zones.iter().sorted().join(", ")));
            hop(status, &format!("{}, {}", alb.state, alb.scheme))
                .with_evidence([format!("DNS name {}", alb.dns_name)].into_iter().chain(zones))
        }
        None if path.address().is_some() => hop(HopStatus::Unknown, unread(path)),
        None if !is_applied => hop(HopStatus::Unknown, "a manifest names no ALB"),
        None => match path.blockers().next() {
            Some(blocker) => hop(HopStatus::Broken, &format!("no address, since {}", blocker.headline()))
                .with_findings(path.blockers()),
            None => hop(HopStatus::Unknown, &path.report.summary),
        },
    };
    hop.with_findings(of_member(path, codes::ALB_GONE))
}

fn listener(path: &HopContext<'_>) -> Hop {
    let (port, scheme) = (path.port(), scheme_of(path.url));
    let live = path.alb.and_then(|alb| alb.listener(port));
    let protocol = live.map(|live| live.protocol).or(path.matched.map(|matched| matched.protocol));
    let name = format!("{}:{port}", protocol.unwrap_or(scheme));
    let hop = |status, detail: String| Hop::new(HopKind::Listener, &name, status, detail);
    let Some(protocol) = protocol else {
        let ports = path.report.listeners.iter().map(|it| format!("{}:{}", it.protocol, it.port)).collect_vec();
        let others = if ports.is_empty() { String::new() } else { format!(", only on {}", some_of(ports)) };
        return hop(HopStatus::Broken, format!("the group does not listen on port {port}{others}"))
            .advising(match path.cx.group.id.is_gateway() {
                true => "Use one of its ports. A Gateway's listener opens only once a route attaches to it.",
                false => "Use one of its ports, or add this one to the Ingress's listen-ports.",
            })
            .with_findings(path.blockers());
    };
    match (path.alb, live) {
        _ if protocol != scheme => hop(HopStatus::Broken, format!("port {port} speaks {protocol}, not {scheme}"))
            .advising(format!("Use a URL that starts with {}://.", protocol.to_string().to_lowercase()))
            .answering((protocol == Protocol::Https).then_some(400)),
        (Some(alb), Some(_)) => admitted(path, alb, hop),
        (Some(alb), None) if alb.contents.is_some() => {
            hop(HopStatus::Broken, format!("not deployed yet: the ALB has no listener on port {port}"))
                .with_findings(path.blockers())
        }
        _ => hop(HopStatus::Unknown, unread(path).into()),
    }
}

/// The hop of a listener that exists, by what the ALB's security groups admit on its port.
fn admitted(path: &HopContext<'_>, alb: &AlbOfGroup<'_>, hop: impl Fn(HopStatus, String) -> Hop) -> Hop {
    let (port, ids) = (path.port(), &alb.balancer.security_groups);
    let read = ids.iter().map(|id| path.cx.world.security_groups(id).filter(|found| !found.is_empty()));
    let Some(groups) = read.collect::<Option<Vec<_>>>().filter(|groups| !groups.is_empty()) else {
        return hop(HopStatus::Unknown, "exists, but its security groups were not read".into());
    };
    let sources = groups.into_iter().flatten().flat_map(|group| group.sources(port)).unique().collect_vec();
    let evidence = [format!("{}: {}", count(ids.len(), "security group"), some_of(ids))];
    match &sources[..] {
        [] => hop(HopStatus::Broken, format!("no inbound rule of {} admits port {port}", some_of(ids)))
            .advising(format!("Add an inbound rule for port {port}. Until then, connections time out."))
            .with_findings(path.report.findings.iter().filter(|finding| finding.code == codes::LISTENER_PORT_CLOSED)),
        _ if sources.contains(&"0.0.0.0/0") => hop(HopStatus::Ok, "admits any address".into()).with_evidence(evidence),
        _ => hop(HopStatus::Ok, format!("admits only {}", some_of(&sources))).with_evidence(evidence),
    }
}

fn certificate(path: &HopContext<'_>) -> Hop {
    let (host, world) = (path.request.host(), path.cx.world);
    let hop = |status, detail: String| Hop::new(HopKind::Certificate, host, status, detail);
    let Some(live) = path.alb.and_then(|alb| alb.listener(path.port())) else {
        return hop(HopStatus::Unknown, unread(path).into());
    };
    let held = LiveListener::all_certificates(live).unique().map(|arn| world.certificate(arn).found()).collect_vec();
    let covering = held.iter().flatten().filter(|certificate| certificate.covers(host));
    let lacking = of_member(path, codes::LACKS_CERTIFICATE);
    match covering.max_by_key(|certificate| certificate.not_after).map(|certificate| &***certificate) {
        Some(Certificate { arn, domains, not_after, .. }) => {
            let until = not_after.map(|end| format!(" {}", end.strftime("%Y-%m-%d"))).unwrap_or_default();
            let hop = match not_after {
                Some(end) if world.has_passed(*end) => hop(HopStatus::Broken, format!("expired on{until}"))
                    .advising("Renew the certificate, or name another."),
                Some(_) => hop(HopStatus::Ok, format!("{}, valid until{until}", some_of(domains))),
                None => hop(HopStatus::Ok, some_of(domains)),
            };
            hop.with_evidence([arn.clone()])
        }
        None if held.contains(&None) => {
            hop(HopStatus::Unknown, "not all of the listener's certificates were read".into()).with_findings(lacking)
        }
        None => {
            // Behind a CDN the ALB's certificate need not cover the host, and the finding is then a warning.
            let lacking = lacking.collect_vec();
            let may_be_meant = lacking.iter().any(|finding| finding.severity != Severity::Error);
            let status = if may_be_meant { HopStatus::Degraded } else { HopStatus::Broken };
            hop(status, format!("the listener has {}, and none covers this host", count(held.len(), "certificate")))
                .advising(format!("Give {} of the group the host {host}, and a certificate for it.", path.any_member()))
                .with_findings(lacking)
        }
    }
}
