//! Certificates that are missing, invalid, expiring or unused.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use super::MOST_RELATED;
use super::events::causes::{CERTIFICATE, NOT_ISSUED, UNDISCOVERED};
use crate::diagnose::aws::RequiredCertificates;
use crate::diagnose::code::codes;
use crate::diagnose::{CheckContext, Finding, Impact, Severity};
use crate::model::aws::{AwsReadUnit, Certificate, CertificateStatus, Stack};
use crate::model::{LbcChange, Lookup, Owner};
use crate::text::{count, shell_word, some_of};

codes! {
    EXPIRED = "certificate-expired" {
        title: "A certificate has expired",
        meaning: "An ALB goes on serving an expired certificate, and clients refuse it.",
        remedy: "Import a renewed certificate under the same ARN, or issue a new one and use that.",
    }
    EXPIRING = "certificate-expiring" {
        title: "A certificate expires within 30 days",
        meaning: "ACM renews its own certificates earlier than that, so this one is imported, or its validation fails.",
        remedy: "Import a renewed certificate under the same ARN, or restore the DNS record that validates it.",
    }
    FROM_ACME = "certificate-from-acme" {
        title: "A certificate was issued through ACME",
        meaning: "Its private key stays with the ACME client, so no ALB can use it. Discovery passes over such a certificate.",
        remedy: "Request a certificate from ACM itself, or import this one with its key, and use that ARN.",
    }
    UNUSED = "certificate-unused" {
        title: "An ALB holds a certificate that no Ingress needs",
        meaning: "It takes one of the ALB's slots. It was attached by hand, or a deploy or clean-up left it behind. \
            Certificates that KIAC is draining do not count.",
        remedy: "If nothing else relies on it, remove it from the listener.",
    }
}

const NOTICE: SignedDuration = SignedDuration::from_hours(30 * 24);

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    if !cx.resources.identity.is_usable() {
        return;
    }
    let mut users = BTreeMap::<&str, Vec<&RequiredCertificates<'_>>>::new();
    for certs in &cx.resources.required_certs {
        findings.extend(undiscovered(cx, certs));
        findings.extend(certs.arns.iter().filter_map(|arn| unusable(cx, certs, arn)));
        for arn in relied_on(cx, certs) {
            users.entry(arn).or_default().push(certs);
        }
    }
    findings.extend(users.iter().filter_map(|(arn, users)| expiry(cx, arn, users)));
}

/// The certificate ARNs on the listeners that should serve a member.
fn attached<'a>(
    cx: &CheckContext<'a>,
    certs: &'a RequiredCertificates<'a>,
) -> impl Iterator<Item = &'a String> + use<'a> {
    let alb = cx.resources.alb_of(certs.member);
    certs.ports.iter().filter_map(move |port| alb?.listener(*port)).flat_map(|it| it.all_certificates())
}

/// The certificates that a member relies on: its required ones, and the attached ones that serve a host in their place.
fn relied_on<'a>(cx: &CheckContext<'a>, certs: &'a RequiredCertificates<'a>) -> BTreeSet<&'a str> {
    let is_awaited = |arn: &&String| !attached(cx, certs).contains(*arn);
    let awaited =
        certs.arns.iter().filter(is_awaited).filter_map(|arn| cx.world.certificate(arn).found()).collect_vec();
    let waiting = certs.hosts.iter().filter(|(host, _)| !certs.is_complete || awaited.iter().any(|it| it.covers(host)));
    let open = waiting.chain(&certs.unmatched).collect_vec();
    let serves = |arn: &&String| {
        open.iter().any(|(host, _)| cx.world.certificate(arn).found().is_some_and(|cert| cert.covers(host)))
    };
    certs.arns.iter().chain(attached(cx, certs).filter(serves)).map(String::as_str).collect()
}

/// The effect of an unusable certificate: KIAC skips the Ingress, and other controllers fail the group.
fn blocking_effect(cx: &CheckContext<'_>) -> Impact {
    if cx.group.id.owner == Owner::Kiac { Impact::BlocksIngress } else { Impact::BlocksGroup }
}

fn undiscovered(cx: &CheckContext<'_>, certs: &RequiredCertificates<'_>) -> Option<Finding> {
    let (world, kiac) = (cx.world, cx.resources.kiac);
    // ACM's list omits some certificates, and KIAC also discovers certificates in IAM.
    let may_be_served = |host: &str| {
        attached(cx, certs).any(|arn| match world.certificate(arn) {
            _ if kiac.is_some_and(|kiac| kiac.blacklist.contains(arn)) => false,
            Lookup::Found(cert) => cert.covers(host) && cert.status == CertificateStatus::Issued,
            Lookup::Missing | Lookup::Unknown(_) => kiac.is_some(),
        })
    };
    let unmatched = certs.unmatched.iter().filter(|(host, _)| !may_be_served(host)).collect_vec();
    let (host, field) = unmatched.first()?;
    if !world.was_read_since(AwsReadUnit::Certificates, cx.resources.changed) {
        return None;
    }
    let hosts = some_of(unmatched.iter().map(|(host, _)| host));
    let region = cx.resources.identity.region.as_deref().unwrap_or("the ALB's region");
    // One explicit certificate would end discovery for all of a Gateway's hosts on the port.
    let pin = if kiac.is_some() || cx.group.id.is_gateway() { "" } else { ", or name one in certificate-arn" };
    let issue = format!("Issue a certificate for {hosts} in {region}{pin}.");
    let (hint, fix) = match world.certificates_for(host).first() {
        None => (String::new(), issue),
        Some(near) if near.is_acme => (format!("; {} was issued through ACME, so no ALB can use it", near.arn), issue),
        Some(near) if near.status == CertificateStatus::PendingValidation => {
            (format!("; {} is {}", near.arn, near.status), validation(near))
        }
        Some(near) if near.status != CertificateStatus::Issued => (format!("; {} is {}", near.arn, near.status), issue),
        Some(near) if kiac.is_some_and(|kiac| kiac.blacklist.contains(&near.arn)) => (
            format!("; {} is on KIAC's blacklist, so KIAC removes it from its load balancer", near.arn),
            format!("Issue another certificate for {hosts}, or take that one out of --blacklist-certificate-arns."),
        ),
        Some(near) if kiac.is_none() => (
            format!("; {} has a key type that this release of LBC does not list", near.arn),
            format!("Name it in certificate-arn, or upgrade LBC to {}.", LbcChange::AllKeyTypes.since()),
        ),
        Some(near) => (
            format!("; KIAC passes over {}", near.arn),
            format!("Issue an RSA 2048 certificate for {hosts}: KIAC lists no larger or elliptic key."),
        ),
    };
    let message = format!("Discovery finds no issued ACM certificate for {hosts}{hint}");
    let finding = match kiac {
        None => Finding::blocking(UNDISCOVERED, message),
        Some(_) => {
            let is_skipped = certs.arns.is_empty() && certs.member.address().is_none();
            let effect = if is_skipped { Impact::BlocksIngress } else { Impact::Tolerated };
            Finding::new(UNDISCOVERED, effect, format!("{message}. Certificates in IAM were not read"))
                .severity(Severity::Warning)
        }
    };
    Some(finding.blame(certs.key(), field.clone()).fix(fix))
}

fn validation(certificate: &Certificate) -> String {
    let arn = shell_word(&certificate.arn);
    format!("Create the validation records that `aws acm describe-certificate --certificate-arn {arn}` lists.")
}

/// The finding for an explicit certificate that AWS will not attach.
fn unusable(cx: &CheckContext<'_>, certs: &RequiredCertificates<'_>, arn: &str) -> Option<Finding> {
    let origin = certs.named_at.as_ref().filter(|_| cx.resources.is_trusted())?;
    let replace = format!("Replace it in {origin} with an issued certificate.");
    let (code, message, fix) = match cx.world.certificate(arn) {
        Lookup::Unknown(_) => return None,
        Lookup::Missing => {
            (CERTIFICATE, format!("ACM has no certificate {arn}: it was deleted, or never existed"), replace)
        }
        Lookup::Found(cert) if cert.is_acme => {
            let fix =
                format!("Replace it in {origin} with one that is requested from ACM itself, or imported with its key.");
            (FROM_ACME, format!("{} was issued through ACME, so no ALB can use it", label(cert)), fix)
        }
        Lookup::Found(cert) => {
            let fix = match cert.status {
                CertificateStatus::Issued | CertificateStatus::Expired => return None,
                CertificateStatus::PendingValidation => validation(cert),
                CertificateStatus::Other(_) => replace,
            };
            (NOT_ISSUED, format!("{} is {}", label(cert), cert.status), fix)
        }
    };
    // LBC attaches a certificate only once, so one that is already attached cannot fail its deploy.
    let may_be_listed = cx.resources.alb_of(certs.member).is_some_and(|alb| {
        let lists =
            |port: &u16| alb.listener(*port).is_some_and(|live| live.certificates.iter().any(|held| held == arn));
        alb.contents.is_none() || certs.ports.iter().all(lists)
    });
    let effect = if may_be_listed && cx.group.id.owner != Owner::Albscope { Impact::Risk } else { blocking_effect(cx) };
    Some(Finding::new(code, effect, message).blame_origin(certs.key(), origin).fix(fix))
}

/// The finding for an expired or expiring certificate. The members that use it share one, which blames the oldest.
fn expiry(cx: &CheckContext<'_>, arn: &str, users: &[&RequiredCertificates<'_>]) -> Option<Finding> {
    let world = cx.world;
    let ends_within = |certificate: &Certificate, span| {
        let moment = |end: Timestamp| end.checked_sub(span).unwrap_or(end);
        certificate.status == CertificateStatus::Expired
            || certificate.not_after.is_some_and(|end| world.has_passed(moment(end)))
    };
    let certificate = world.certificate(arn).found().filter(|it| ends_within(it, NOTICE))?;
    let is_superseded = |certs: &&RequiredCertificates<'_>| {
        let others = attached(cx, certs).filter_map(|arn| world.certificate(arn).found());
        let lasting: Vec<&Arc<Certificate>> = others.filter(|it| !ends_within(it, NOTICE)).collect();
        let mut served = certs.hosts.iter().filter(|(host, _)| certificate.covers(host)).peekable();
        served.peek().is_some() && served.all(|(host, _)| lasting.iter().any(|cert| cert.covers(host)))
    };
    let date = certificate.not_after.map(|end| format!(" on {}", end.strftime("%F at %R UTC"))).unwrap_or_default();
    let finding = if ends_within(certificate, SignedDuration::ZERO) {
        Finding::new(EXPIRED, Impact::SilentMisroute, format!("{} expired{date}", label(certificate)))
            .severity(Severity::Error)
    } else {
        Finding::new(EXPIRING, Impact::Risk, format!("{} expires{date}", label(certificate)))
    };
    let finding = if users.iter().all(is_superseded) {
        let message = format!("{}, and the ALB already holds a successor", finding.message);
        Finding::new(finding.code, Impact::Risk, message).severity(Severity::Info).fix("Stop using it, and delete it.")
    } else if let Some(successor) = successor(cx, certificate, users) {
        finding.fix(format!("Its successor {successor} is not on the load balancer yet: see what keeps it off."))
    } else {
        finding.fix(format!(
            "If it is imported, renew it with `aws acm import-certificate --certificate-arn {}`. If not, restore the \
             DNS record that validates it, or issue a new one.",
            shell_word(arn)
        ))
    };
    let (oldest, rest) = users.split_first()?;
    let related = rest.iter().take(MOST_RELATED).map(|user| user.key().clone());
    Some(finding.blame_origin(oldest.key(), &oldest.origin()).related(related))
}

/// The certificate that takes the place of one that none of its users asks for any more.
fn successor<'a>(
    cx: &CheckContext<'_>,
    old: &Certificate,
    users: &[&'a RequiredCertificates<'_>],
) -> Option<&'a String> {
    let certs = users.first().filter(|_| users.iter().all(|certs| !certs.arns.contains(&old.arn)))?;
    let replaces = |new: &Arc<Certificate>| certs.hosts.iter().any(|(host, _)| old.covers(host) && new.covers(host));
    certs.arns.iter().find(|arn| cx.world.certificate(arn).found().is_some_and(replaces))
}

fn label(certificate: &Certificate) -> String {
    format!("The certificate for {} ({})", some_of(&certificate.domains), certificate.arn)
}

pub fn check_unused(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    let resources = cx.resources;
    // albscope's engine detaches unused certificates itself, and keeps some for a move or a held-back member.
    let knows_every_need = cx.group.id.owner != Owner::Albscope
        && cx.sees_whole_group()
        && cx.group.members.iter().all(|member| member.is_active())
        && cx.model.configs.iter().all(|config| config.listeners.ports.is_some())
        && resources.required_certs.iter().all(|certs| certs.is_complete);
    for alb in resources.own().filter(|alb| knows_every_need && alb.stack.is_none_or(|it| !it.status.is_busy())) {
        let mut needed: BTreeSet<_> = resources.certs_on(alb).flat_map(|certs| relied_on(cx, certs)).collect();
        // A certificate in KIAC's stack is either draining or serving a RouteGroup.
        needed.extend(alb.stack.into_iter().flat_map(|stack| Stack::placed_certificates(stack).into_keys()));
        if resources.kiac.is_some() && alb.stack.is_none() {
            continue;
        }
        for listener in alb.contents.iter().flat_map(|contents| &contents.listeners) {
            let is_spare =
                |arn: &&String| !needed.contains(arn.as_str()) && listener.default_certificate.as_ref() != Some(arn);
            let spare = listener.certificates.iter().filter(is_spare).collect_vec();
            let Some(first) = spare.first().filter(|_| cx.has_current_contents(alb)) else { continue };
            let name = |arn: &&String| {
                let domain = cx.world.certificate(arn).found().and_then(|it| it.domains.first());
                domain.unwrap_or(arn).clone()
            };
            let message = format!(
                "Port {} of {} holds {} that no {} needs: {}",
                listener.port,
                alb.balancer.label(),
                count(spare.len(), "certificate"),
                if cx.group.id.is_gateway() { "listener or route" } else { "Ingress" },
                some_of(spare.iter().map(name))
            );
            let fix = format!(
                "If nothing else relies on one, free its slot: `aws elbv2 remove-listener-certificates --listener-arn {} \
                 --certificates CertificateArn={}`.",
                shell_word(&listener.arn),
                shell_word(first)
            );
            findings.push(Finding::new(UNUSED, Impact::Risk, message).severity(Severity::Info).fix(fix));
        }
    }
}
