//! The hard gates: what AWS shows of the ALB at a member's address.

use std::sync::Arc;

use itertools::Itertools;

use super::GateSubject;
use crate::diagnose::{AlbReport, AlbUsage, CertificateReport, Finding, Severity, codes};
use crate::model::aws::{AlbContents, AwsErrorKind, AwsReadCategory, AwsReadUnit, BalancerState, LiveListener};
use crate::model::{
    Action, CoverageGap, ForwardTarget, Gate, GateKind, GateStatus, Lookup, ObjectKey, Owner, Protocol, Route,
};
use crate::text::some_of;

pub(super) fn gates(subject: GateSubject<'_>) -> Vec<Gate<Finding>> {
    let reported = subject.reported().iter().filter(|gate| !gate.kind.is_soft()).collect_vec();
    let seen = seen_in_aws(subject);
    if reported.is_empty() {
        return seen;
    }
    let is_listed = subject.cx.analyzer.world().aws().balancers().is_read();
    let is_in_sight = find(subject).is_some() || !is_listed;
    // A gate that the engine reports as open may predate the latest edit, so AWS can overrule it.
    let doubt = |kind| seen.iter().find(|it| is_in_sight && it.kind == kind && it.status.is_blocking()).cloned();
    let reconciled = |gate: &Gate| match gate.status.why_closed() {
        Some(why) => gate.kind.with(GateStatus::closed(why)),
        None => doubt(gate.kind).unwrap_or(gate.kind.with(GateStatus::Open)),
    };
    reported.into_iter().map(reconciled).collect()
}

fn seen_in_aws(subject: GateSubject<'_>) -> Vec<Gate<Finding>> {
    if subject.member.address().is_none() {
        return Vec::new();
    }
    let alb = find(subject).ok_or_else(|| unfound(subject));
    let usage =
        alb.clone().and_then(|alb| alb.usage.as_ref().ok_or_else(|| unread(subject, AwsReadCategory::Contents)));
    let evaluate = |evaluate: fn(GateSubject<'_>, &AlbUsage) -> GateStatus<Finding>| {
        usage.clone().map_or_else(|it| it, |it| evaluate(subject, it))
    };

    let mut gates = vec![GateKind::AlbActive.with(alb.map_or_else(|it| it, activity))];
    let is_secure = subject.report.listeners.iter().any(|it| it.protocol == Protocol::Https);
    if is_secure || subject.owner() == Owner::Kiac {
        gates.push(GateKind::Certificates.with(evaluate(certificates)));
    }
    if routes(subject).next().is_some() && subject.owner().forms_groups() {
        gates.push(GateKind::Rules.with(evaluate(rules)));
    }
    gates
}

pub(super) fn find(subject: GateSubject<'_>) -> Option<&AlbReport> {
    let mut all = subject.cx.snapshot.aws.load_balancers.iter().map(|it| &**it);
    all.find(|alb| subject.member.address().is_some_and(|it| it.eq_ignore_ascii_case(&alb.balancer.dns_name)))
}

/// A gate's status while `part` has not been read from AWS.
pub(super) fn unread(subject: GateSubject<'_>, part: AwsReadCategory) -> GateStatus<Finding> {
    let aws = subject.cx.analyzer.world().aws();
    match aws.failures().get(&part).filter(|error| error.kind != AwsErrorKind::Throttled) {
        _ if aws.scope().is_none() => GateStatus::Unchecked("AWS was not read".into()),
        Some(error) => GateStatus::Unchecked(format!("AWS could not be read: {error}")),
        None => GateStatus::Loading,
    }
}

/// Whether a read is pending that could show why KIAC has placed the Ingress on no stack.
pub(super) fn is_placement_loading(subject: GateSubject<'_>) -> bool {
    let aws = subject.cx.analyzer.world().aws();
    let is_awaited = |it: &Arc<CertificateReport>| {
        it.certificate == Lookup::Unknown(CoverageGap::Loading)
            && it.needed_by.iter().any(|need| need.ingress == *subject.member.key())
    };
    let has_certificates = aws.certificates().is_read() && !subject.cx.snapshot.aws.certificates.iter().any(is_awaited);
    let parts = [
        (AwsReadCategory::LoadBalancers, aws.balancers().is_read()),
        (AwsReadCategory::Stacks, aws.stacks().is_read()),
        (AwsReadCategory::Certificates, has_certificates),
    ];
    parts.into_iter().any(|(part, is_read)| !is_read && unread(subject, part) == GateStatus::Loading)
}

/// A gate's status when no ALB has the Ingress's address. An ALB list read before the address was set proves nothing.
fn unfound(subject: GateSubject<'_>) -> GateStatus<Finding> {
    let analyzer = subject.cx.analyzer;
    match analyzer.world().aws().read_at(&AwsReadUnit::LoadBalancers) {
        Some(read) if Some(read) > analyzer.edited_at(subject.member.key()) => {
            GateStatus::Unchecked("AWS shows no ALB of this cluster's at its address".into())
        }
        _ => unread(subject, AwsReadCategory::LoadBalancers),
    }
}

fn activity(alb: &AlbReport) -> GateStatus<Finding> {
    let what = format!("{} is {}", alb.balancer.label(), alb.balancer.state);
    match alb.balancer.state {
        BalancerState::Active | BalancerState::ActiveImpaired => GateStatus::Open,
        BalancerState::Provisioning | BalancerState::Failed => GateStatus::closed(what),
        BalancerState::Unknown => GateStatus::Unchecked(what),
    }
}

/// Checks that the ALB has every explicit certificate of the Ingress, and a discovered one for each host.
fn certificates(subject: GateSubject<'_>, usage: &AlbUsage) -> GateStatus<Finding> {
    let (group, all) = (&subject.report.group, &subject.cx.snapshot.aws.certificates);
    let is_own = |member: &ObjectKey| subject.awaits(member) && group.member(member).is_some();
    let needed = |explicit| {
        all.iter().filter(move |it| it.needed_by.iter().any(|need| is_own(&need.ingress) && need.explicit == explicit))
    };
    let is_held = |it: &CertificateReport| usage.contents.all_certificates().contains(&it.arn);
    let is_bare = |host: &&str| {
        let covering = needed(false).filter(|it| matches!(&it.certificate, Lookup::Found(it) if it.covers(host)));
        covering.map(|it| is_held(it)).max() == Some(false)
    };
    // A route's other Gateways may name other certificates.
    let is_named =
        |arn| !group.id.is_gateway() || subject.report.listeners.iter().any(|it| it.certificates.contains(arn));
    let absent = needed(true).filter(|it| is_named(&it.arn) && !is_held(it)).map(|it| it.arn.clone());
    let bare = subject.member.hosts().unique().filter(is_bare).map(|host| format!("a certificate for {host}"));
    let lacking = absent.chain(bare).collect_vec();
    let finding = subject.finding(codes::LACKS_CERTIFICATE);
    match finding {
        _ if !lacking.is_empty() => GateStatus::because(format!("its ALB lacks {}", some_of(lacking)), finding),
        Some(it) if it.severity == Severity::Error => GateStatus::because("its ALB cannot serve a host", finding),
        _ if needed(true).next().is_some() || subject.cx.analyzer.world().aws().certificates().is_read() => {
            GateStatus::Open
        }
        _ => unread(subject, AwsReadCategory::Certificates),
    }
}

pub(super) fn routes(subject: GateSubject<'_>) -> impl Iterator<Item = (u16, &Route)> {
    let all = subject.report.listeners.iter().flat_map(|it| it.rules.iter().map(|route| (it.port, &**route)));
    all.filter(move |(_, route)| subject.awaits(&route.member))
}

fn rules(subject: GateSubject<'_>, usage: &AlbUsage) -> GateStatus<Finding> {
    let is_live = |(port, route): &(u16, &Route)| {
        let mut listeners = usage.contents.listeners.iter();
        listeners.find(|it| it.port == *port).is_some_and(|it| serves(subject, &usage.contents, it, route))
    };
    match routes(subject).find(|it| !is_live(it)) {
        Some((port, route)) => GateStatus::because(
            format!("its ALB does not yet serve {} on port {port} as it asks", route.conditions),
            subject.report.findings.iter().find(|it| it.code == codes::RULES_DIFFER),
        ),
        None => GateStatus::Open,
    }
}

/// Whether a live rule implements `route`. A rule that still forwards to a previous backend does not count.
fn serves(subject: GateSubject<'_>, contents: &AlbContents, listener: &LiveListener, route: &Route) -> bool {
    let desired = route.action.targets().iter().filter_map(|it| match &it.target {
        ForwardTarget::Service { service, port } => Some(route.backend_id(service, port)),
        ForwardTarget::GroupArn(_) | ForwardTarget::GroupName(_) => None,
    });
    let desired = desired.collect_vec();
    // albscope redirects plain HTTP requests for a route with auth.
    let is_redirected =
        subject.owner() == Owner::Albscope && route.auth.is_some() && listener.protocol == Protocol::Http;
    listener.rules.iter().filter(|rule| rule.conditions.is_like(&route.conditions)).any(|rule| {
        let backend = |target: &ForwardTarget| {
            let ForwardTarget::GroupArn(arn) = target else { return None };
            contents.target_groups.iter().find(|it| it.arn == *arn)?.backend()
        };
        let led_to = rule.then.action.targets().iter().map(|it| backend(&it.target)).collect_vec();
        // A target group that could not be read is assumed to be the right one.
        let is_opaque = led_to.contains(&None) || (led_to.is_empty() && matches!(rule.then.action, Action::Forward(_)));
        let leads_there = is_opaque || desired.iter().all(|id| led_to.iter().flatten().contains(id));
        let has_auth = route.auth.is_none() || listener.protocol == Protocol::Http || rule.then.auth.is_some();
        is_redirected || (leads_there && has_auth)
    })
}
