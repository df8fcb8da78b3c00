//! Findings for members that the engine holds back, where no other check gives the reason.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;

use super::limits::{asks_for_redirect, https_required, is_plain_only};
use super::named_groups;
use crate::diagnose::checks::{MOST_RELATED, conflicts, kubectl};
use crate::diagnose::code::codes;
use crate::diagnose::history::last_engine_event;
use crate::diagnose::{CheckContext, Code, Finding, Impact};
use crate::model::settings::CertificateSource;
use crate::model::{
    APPROVE_SCHEME, AlbAddress, AlbIndex, AlbMove, DEFAULT_DRAIN, Field, GroupProgress, HELD_BACK, HoldReason, MOVE,
    MemberConfig, ObjectKey, Origin,
};
use crate::text::{quoted, some_of};

codes! {
    SECRET_UNREADABLE = "secret-unreadable" {
        title: "albscope's engine cannot read an OIDC Secret",
        meaning: "Without it no authenticated rule can be made, so the Ingress is held back.",
        remedy: "Grant the engine get on the Secret.",
    }
    CERTIFICATE_UNAVAILABLE = "certificate-unavailable" {
        title: "albscope's engine finds no issued certificate for an Ingress",
        meaning: "One that it names is missing, unreadable or not issued, or none matches one of its hosts. It is \
            held back.",
        remedy: "Issue the certificate in the ALB's region, or name an issued one in certificate-arn.",
    }
    NAME_UNRESOLVED = "aws-name-unresolved" {
        title: "An Ingress names a subnet, security group or target group that is not found",
        meaning: "A name has to match exactly one resource of the VPC. The Ingress is held back.",
        remedy: "Correct the name, or give the id instead.",
    }
    SCHEME_CHANGE = "scheme-change-unapproved" {
        title: "A change of scheme awaits approval",
        meaning: "An ALB's scheme cannot change, so the whole group has to move to new ALBs with new addresses. \
            albscope's engine holds the Ingress back until an operator agrees.",
        remedy: "Set the annotation albscope.dev/approve-scheme to the new scheme, or go back to the old one.",
    }
    PORT_KEPT_SHUT = "port-kept-shut" {
        title: "A protection that cannot be honoured keeps other members off a port",
        meaning: "CIDRs, security groups, WAF and mutual TLS cover a whole ALB or port. With no deployed value to keep, \
            serving the other members would open what the culprit wants protected.",
        remedy: "Fix the culprit's protection, or move the culprit to another group.",
    }
    NO_ROOM = "alb-no-room" {
        title: "An Ingress's change does not fit on its ALB",
        meaning: "albscope's engine never moves an Ingress unasked, and never exceeds a quota. The Ingress keeps what \
            it has, and is held back.",
        remedy: "Move another Ingress off that ALB, ask for less, or have the quota raised.",
    }
    NO_DENY_RULE = "auth-route-unguarded" {
        title: "A route that asks for auth falls through to another rule, on an ALB with no rule slot left",
        meaning: "Its Ingress is held back, so the route should answer 503, but that takes a rule. Its requests go on \
            reaching a wider rule, as they did before. Its own backend is not reached.",
        remedy: "Free a rule on that ALB, or have the quota raised. The 503 takes the first free slot.",
    }
    HOSTS_SPLIT = "hosts-on-two-albs" {
        title: "An Ingress's hosts overlap those of a member on another ALB",
        meaning: "A host's DNS record points at one ALB, so all that serve it have to be there. The Ingress is held back.",
        remedy: "Take the host out, or move one of the two to the other's ALB.",
    }
    CHANGE_REFUSED = "change-refused" {
        title: "AWS refused an Ingress's change",
        meaning: "albscope's engine goes on with the other members, and tries this one again after its backoff.",
        remedy: "Correct what AWS objects to. An edit is tried at once.",
    }
    REPORTED = "engine-held-back" {
        title: "albscope's engine reports that it holds an Ingress back",
        meaning: "Its latest Event on the Ingress, or its Lease, says so, for a reason that cannot be seen from here.",
        remedy: "Remove the cause that the Event names. With access to AWS, the audit says more.",
    }
}

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    let blockers = findings.iter().filter(|finding| finding.effect.blocks());
    let explained: HashSet<_> = blockers.filter_map(|finding| finding.culprit.clone()).collect();
    let mut waiting = BTreeMap::<_, Vec<_>>::new();
    let engine_view =
        |config: &MemberConfig| cx.progress.and_then(|it| Some((it, it.members.get(config.key())?.hold.as_ref())));
    let unexplained = || cx.model.configs.iter().filter(|config| !explained.contains(config.key()));
    let redirects = unexplained()
        .any(|config| asks_for_redirect(config) && engine_view(config).is_none_or(|(_, hold)| hold.is_none()));
    for config in unexplained() {
        findings.extend(match engine_view(config) {
            _ if redirects && is_plain_only(config) => Some(https_required(config, HoldReason::Redirected)),
            Some((_, Some(HoldReason::Behind { culprit }))) => {
                waiting.entry(culprit).or_default().push(config.key().clone());
                None
            }
            Some((progress, Some(hold))) => describe(cx, progress, config, hold),
            // A preview makes no writes, so only the engine's Events can show that AWS refused one.
            Some((progress, None)) if progress.preview => reported(cx, config).filter(|it| it.code != REPORTED),
            Some((_, None)) => None,
            None => predicted_scheme_change(config).or_else(|| reported(cx, config)),
        });
    }
    let shut = waiting.into_iter().map(|(culprit, waiting)| kept_shut(culprit, waiting, findings)).collect_vec();
    findings.extend(shut);
    let members = cx.progress.into_iter().flat_map(|progress| &progress.members);
    findings.extend(members.filter_map(|(key, member)| Some(missing_deny_rule(key, member.auth_bypass_on?))));
}

fn missing_deny_rule(key: &ObjectKey, alb: AlbIndex) -> Finding {
    let message =
        format!("ALB {alb} of the group has no rule slot for its 503, so another rule answers without a login");
    Finding::new(NO_DENY_RULE, Impact::SilentMisroute, message).blame(key, Field::alb("auth-type"))
}

fn held(code: Code, message: impl ToString) -> Finding {
    Finding::new(code, Impact::BlocksIngress, message.to_string())
}

fn describe(
    cx: &CheckContext<'_>,
    progress: &GroupProgress,
    config: &MemberConfig,
    hold: &HoldReason,
) -> Option<Finding> {
    let key = config.key();
    let own = |field| Origin::member(key, field);
    let claim = |setting: &str| config.claims.iter().find(|claim| claim.setting.to_string() == setting);
    let certificates = || match &config.listeners.certificates {
        CertificateSource::Explicit(arns) => arns.origin.clone(),
        CertificateSource::Discovered | CertificateSource::Created(_) => own(Field::At("spec.rules")),
    };
    let (finding, origin) = match hold {
        // A `Fault` that no check finds has been fixed. The engine may be able to read a Secret that a preview cannot.
        HoldReason::Fault(_) | HoldReason::Unclaimed | HoldReason::Behind { .. } => return None,
        HoldReason::Redirected => return is_plain_only(config).then(|| https_required(config, hold)),
        HoldReason::Unread(_) if progress.preview => return None,
        HoldReason::Unread(what) => {
            let finding = held(SECRET_UNREADABLE, hold).fix(format!("Grant the engine get on {what}."));
            (finding, own(Field::alb("auth-idp-oidc")))
        }
        HoldReason::Certificate(_) => (held(CERTIFICATE_UNAVAILABLE, hold), certificates()),
        HoldReason::Unresolved { annotation, .. } => {
            let field =
                if annotation == "actions" { named_groups::field(config) } else { Field::alb(annotation.clone()) };
            let origin = claim(annotation).map_or_else(|| own(field), |claim| claim.origin.clone());
            (held(NAME_UNRESOLVED, hold).fix(format!("Correct the name in {origin}, or give an id instead.")), origin)
        }
        HoldReason::Dissent { setting, standing } => {
            let claim = claim(setting).filter(|claim| claim.value != *standing)?;
            let (setting, asked, standing) = (claim.setting.describe(), quoted(&claim.value), quoted(standing));
            let message = format!("{setting} is {asked} here, but has to stay {standing}");
            let fix = format!(
                "Set {setting} to {standing} here, or remove it. A deployed value stays while a member that is held \
                 back may rely on it, so to change it, fix those first."
            );
            (held(conflicts::SETTING_CONFLICT, message).fix(fix), claim.origin.clone())
        }
        HoldReason::SchemeChange { from, to } => (scheme_change(key, from, to), claim("scheme")?.origin.clone()),
        HoldReason::NoRoom { alb, lacking } => {
            let origin = if lacking == "certificates" { certificates() } else { own(Field::At("spec.rules")) };
            (held(NO_ROOM, hold).fix(make_room(cx, progress, key, *alb, lacking)), origin)
        }
        HoldReason::Oversized { annotation } => {
            let claim = config.claims.iter().find(|claim| claim.setting.name() == annotation)?;
            let fix = format!("Shorten {}, or move {key} to another group.", claim.origin);
            (held(NO_ROOM, hold).fix(fix), claim.origin.clone())
        }
        HoldReason::Overlap { with } => {
            let alb_of = |key| progress.members.get(key)?.current_alb;
            let join = alb_of(with).zip(alb_of(key)).map(|(from, to)| start_move(with, from, to));
            let join =
                join.map_or_else(|| "move its neighbours onto one ALB".into(), |it| format!("bring {with} over: {it}"));
            let finding = held(HOSTS_SPLIT, hold).fix(format!("Take the shared host out, or {join}"));
            (finding.related([with.clone()]), own(Field::At("spec.rules")))
        }
        HoldReason::TargetGroupInUse(_) => (held(named_groups::IN_USE, hold), own(named_groups::field(config))),
        HoldReason::Unknown(_) => {
            (held(REPORTED, hold).fix("Run the release of albscope that the engine runs."), own(Field::At("spec")))
        }
        HoldReason::Refused(why) => {
            let is_quoted = |value: &str| value.len() > 5 && why.contains(value);
            let setting = config.claims.iter().find(|claim| is_quoted(&claim.value)).map(|claim| claim.origin.clone());
            let certificate = why.to_lowercase().contains("certificate").then(certificates);
            (held(CHANGE_REFUSED, hold), setting.or(certificate).unwrap_or_else(|| own(Field::At("spec"))))
        }
    };
    Some(finding.blame_origin(key, &origin))
}

fn start_move(ingress: &ObjectKey, from: AlbIndex, to: AlbIndex) -> String {
    kubectl::overwrite(ingress, format_args!("{MOVE}={}", AlbMove::new(from, to, DEFAULT_DRAIN).annotation()))
}

/// The fix for a full ALB. A held-back member cannot move, so it suggests moving the ALB's newest other member.
fn make_room(
    cx: &CheckContext<'_>,
    progress: &GroupProgress,
    key: &ObjectKey,
    alb: Option<AlbIndex>,
    what: &str,
) -> String {
    let can_go = |config: &&MemberConfig| {
        let member = progress.members.get(config.key());
        member.is_some_and(|it| it.current_alb == alb && it.hold.is_none() && it.alb_move.is_none())
    };
    let in_use = progress
        .members
        .values()
        .flat_map(|member| [member.current_alb, member.alb_move.as_ref().map(|it| it.to)])
        .flatten();
    match (alb, cx.model.by_age().filter(can_go).last()) {
        (Some(from), Some(mover)) => {
            let to = AlbIndex::after(in_use);
            format!("Move a neighbour to a new ALB, such as {}: {}", mover.key(), start_move(mover.key(), from, to))
        }
        _ => format!("Split {key} into Ingresses with different hosts and fewer {what}, or have the quota raised."),
    }
}

fn scheme_change(key: &ObjectKey, from: &str, to: &str) -> Finding {
    let approve = kubectl::overwrite(key, format_args!("{APPROVE_SCHEME}={to}"));
    held(SCHEME_CHANGE, HoldReason::SchemeChange { from: from.into(), to: to.into() })
        .fix(format!("Go back to {from}, or move the whole group to new {to} ALBs: {approve}"))
}

/// Predicts a scheme change without the engine: an ALB's hostname reveals its current scheme.
fn predicted_scheme_change(config: &MemberConfig) -> Option<Finding> {
    let (ingress, asked) = (config.member.ingress(), config.load_balancer.scheme.as_ref()?);
    let from = AlbAddress::parse(ingress.address().filter(|_| config.member.claimed)?)?.scheme.to_string();
    let to = asked.value.to_string();
    let is_under_way =
        ingress.metadata.annotation(APPROVE_SCHEME) == Some(&to) || AlbMove::of(&ingress.metadata).is_some();
    (from != to && !is_under_way)
        .then(|| scheme_change(config.key(), &from, &to).blame_origin(config.key(), &asked.origin))
}

fn kept_shut(culprit: &ObjectKey, waiting: Vec<ObjectKey>, findings: &[Finding]) -> Finding {
    let message = format!("Its protection cannot be honoured, which also keeps out {}", some_of(&waiting));
    let cause = findings.iter().find(|it| it.effect.blocks() && it.culprit.as_ref() == Some(culprit));
    let finding = held(PORT_KEPT_SHUT, message)
        .fix(format!("Fix {culprit}, or move it to another group."))
        .related(waiting.into_iter().take(MOST_RELATED));
    Finding { culprit: Some(culprit.clone()), origin: cause.and_then(|it| it.origin.clone()), ..finding }
}

fn reported(cx: &CheckContext<'_>, config: &MemberConfig) -> Option<Finding> {
    let event = last_engine_event(config.member.ingress(), cx.world).filter(|event| event.reason == HELD_BACK)?;
    let finding = match event.message.starts_with(&HoldReason::Refused(String::new()).to_string()) {
        true => held(CHANGE_REFUSED, &event.message),
        false => held(REPORTED, format_args!("The engine last reported: {}", event.message)),
    };
    Some(Finding { event: Some(Arc::clone(event)), ..finding.blame(config.key(), Field::At("spec")) })
}
