//! Matches LBC's latest failure Event to the checks' findings.

pub(super) mod causes;
mod culprit;
mod gateway;

use std::sync::Arc;

pub use self::causes::CODES;
use self::causes::{ACCESS_DENIED, CERTIFICATE, SECRET_FORBIDDEN};
use self::culprit::{Blame, CulpritSearch, failing_host, words};
use super::{class, deletion};
use crate::diagnose::aws::RequiredCertificates;
use crate::diagnose::history::{LbcEvent, LbcOutcome, LbcStage, MemberEvents, events_of};
use crate::diagnose::{CheckContext, Code, Finding, Impact, Severity};
use crate::model::objects::Ingress;
use crate::model::{Field, Kind, Lookup, Member, ObjectKey, Origin};
use crate::text::{clip, some_of};

/// Attaches LBC's unresolved failure Events to the findings that explain them, or adds a finding if none does. A
/// failure that ends up with no blocking finding has been fixed.
pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    let is_gateway = cx.group.id.is_gateway();
    if !is_gateway {
        check_classes(cx, findings);
    }
    let Some(failure) = cx.history.failure() else { return };
    if let Some(finding) = explanation(failure, findings) {
        finding.event = Some(Arc::clone(failure.event));
    } else if !is_gateway {
        findings.extend(unexplained(cx, failure));
    } else if let Some(finding) = confirm(failure.error(), findings) {
        finding.event = Some(Arc::clone(failure.event));
    } else if cx.group.active().next().is_some() || failure.outcome != LbcOutcome::Failed(LbcStage::Build) {
        findings.extend(gateway::unexplained(cx, failure));
    }
}

/// Makes a blocker of the warning that predicts LBC's error, if there is one.
pub(super) fn confirm<'f>(error: &str, findings: &'f mut [Finding]) -> Option<&'f mut Finding> {
    let finding = findings.iter_mut().find(|finding| finding.effect == Impact::Risk && finding.code.explains(error))?;
    (finding.severity, finding.effect) = (Severity::Error, Impact::BlocksGroup);
    Some(finding)
}

fn explanation<'f>(failure: &LbcEvent<'_>, findings: &'f mut [Finding]) -> Option<&'f mut Finding> {
    let named = failure.named_ingress();
    let could_cause = |finding: &Finding| match failure.outcome {
        LbcOutcome::Failed(LbcStage::RemoveFinalizer) => finding.effect == Impact::BlocksDeletion,
        _ => finding.effect.blocks() || [deletion::PROTECTED, super::gateway::deletion::STUCK].contains(&finding.code),
    };
    let concerns = |finding: &Finding| {
        named.as_ref().is_none_or(|named| finding.culprit.as_ref() == Some(named) || finding.related.contains(named))
    };
    let fitting = findings.iter_mut().filter(|finding| {
        finding.severity == Severity::Error
            && could_cause(finding)
            && concerns(finding)
            && finding.code.explains(failure.error())
    });
    // Among findings with the same code, prefer the one whose field the error names.
    let names_field = |finding: &Finding| {
        finding.origin.as_ref().is_some_and(|origin| failure.error().contains(&origin.field.short()))
    };
    fitting.min_by_key(|finding| (finding.culprit != named, !names_field(finding)))
}

/// Returns a finding for a failure that no check explains, or `None` if its cause is visibly fixed.
fn unexplained(cx: &CheckContext<'_>, failure: &LbcEvent<'_>) -> Option<Finding> {
    let error = failure.error();
    let named = failure.named_ingress();
    let member = named.as_ref().and_then(|named| cx.group.member(named)).filter(|member| member.is_active());
    let sees = |named: &ObjectKey| cx.world.get::<Ingress>(named);
    let has_left = named.as_ref().is_some_and(|named| !matches!(sees(named), Lookup::Unknown(_)));
    let nobody_to_release = failure.outcome == LbcOutcome::Failed(LbcStage::RemoveFinalizer)
        && cx.group.members.iter().all(Member::is_active)
        && cx.world.coverage(Kind::Ingress).gap().is_none();
    if (member.is_none() && has_left) || nobody_to_release {
        return None;
    }

    let is_about_secret = error.to_lowercase().contains("secret") || error.contains("missing clientID");
    let oidc: &[&str] = if is_about_secret { &["auth-idp-oidc"] } else { &[] };
    let (code, annotations) = match (causes::outside_cause(error), checked_code(error)) {
        (Some(cause), _) => cause,
        (None, Some(code)) if could_be_hidden(cx, member, is_about_secret) => (code, oidc),
        (None, Some(_)) => return None,
        (None, None) => (causes::last_resort(error), oidc),
    };
    let search = CulpritSearch::new(cx, failure, annotations);
    if was_withdrawn(cx, failure, code, member, &search) {
        return None;
    }

    let mut finding = reported(cx, code, failure);
    match search.blame() {
        Blame::Certain(ingress, origin) => {
            let guess = oidc.first().map(|&name| Origin::member(&ingress, Field::alb(name)));
            finding.origin = secret_origin(cx, failure).cloned().or(origin).or(guess);
            finding.culprit = Some(ingress);
        }
        Blame::Likely(ingress, origin) => {
            finding.message +=
                &format!(". Likely {origin} here: no other member with it was edited since the last success");
            finding = finding.blame_origin(&ingress, &origin);
        }
        Blame::Among(suspects) if suspects.is_empty() => {}
        Blame::Among(suspects) => {
            finding.message += &format!(". It does not say whose: check {}", some_of(&suspects));
            finding.related = suspects;
        }
    }
    Some(match concrete_fix(&finding, error, cx.flags.is_auto_mode) {
        Some(fix) => finding.fix(fix),
        None => finding,
    })
}

/// The code of the check that would detect this error: the one with the longest matching fragment.
fn checked_code(error: &str) -> Option<Code> {
    let recognised =
        |code: &Code| code.fragments.iter().filter(|part| error.contains(*part)).map(|part| part.len()).max();
    let checked = Code::all().filter(|code| !CODES.contains(code) && code.explains(error));
    checked.max_by_key(|code| (recognised(code), !deletion::CODES.contains(code)))
}

/// Whether the checks could have missed the error's cause because some objects were unreadable.
fn could_be_hidden(cx: &CheckContext<'_>, named: Option<&Member>, is_about_secret: bool) -> bool {
    cx.world.blind_spots().iter().any(|(kind, _)| match kind {
        Kind::Secret => is_about_secret,
        Kind::Ingress => named.is_none(),
        // If the error is about a Secret that is known to be valid, an unread class or Service cannot explain it.
        _ => !is_about_secret || named.is_none(),
    })
}

/// Whether the value that the error quotes has since been removed or changed.
fn was_withdrawn(
    cx: &CheckContext<'_>,
    failure: &LbcEvent<'_>,
    code: Code,
    named: Option<&Member>,
    search: &CulpritSearch<'_>,
) -> bool {
    let error = failure.error();
    if let Some((member, host)) = named.zip(failing_host(failure)) {
        let is_found = |certs: &RequiredCertificates<'_>| certs.is_complete && certs.unmatched.is_empty();
        let mut own = cx.resources.required_certs.iter().filter(|certs| certs.key() == member.key());
        let is_discovered = !error.contains("multiple") && own.any(is_found);
        return is_discovered || has_certificates(member) || !member.hosts().any(|its| its == host);
    }
    if named.is_some() && secret_name(error).is_some() {
        // An unread Service may have the annotation that names the Secret.
        let sees_services = cx.world.blind_spots().iter().all(|(kind, _)| *kind != Kind::Service);
        return sees_services && secret_origin(cx, failure).is_none();
    }
    let is_spelt_out = causes::quotes_a_setting(error)
        || (code == CERTIFICATE && error.contains(":certificate/") && cx.group.active().all(has_certificates));
    let sees_everyone = named.is_some() || cx.world.blind_spots().iter().all(|(kind, _)| *kind == Kind::Secret);
    is_spelt_out
        && sees_everyone
        && search.quoted.is_empty()
        && (!search.holders.is_empty() || search.follows_an_edit())
}

fn has_certificates(member: &Member) -> bool {
    member.params.as_ref().is_some_and(|params| !params.spec.certificate_arn.is_empty())
        || member.metadata().alb_annotation("certificate-arn").is_some_and(|arns| !arns.trim().is_empty())
}

fn secret_name(error: &str) -> Option<&str> {
    Some(error.split_once("secrets \"")?.1.split_once('"')?.0)
}

/// The annotation through which the error's Ingress references the error's Secret.
fn secret_origin<'a>(cx: &CheckContext<'a>, failure: &LbcEvent<'_>) -> Option<&'a Origin> {
    let (ingress, secret) = failure.named_ingress().zip(secret_name(failure.error()))?;
    let routes = cx.model.listeners.iter().flat_map(|listener| listener.rules.iter().chain(listener.default.route()));
    let mut providers = routes.filter(|route| route.member == ingress).filter_map(|route| route.oidc());
    providers.find(|oidc| oidc.value.secret_name == secret).map(|oidc| &oidc.origin)
}

fn concrete_fix(finding: &Finding, error: &str, is_auto_mode: bool) -> Option<String> {
    let (role, subject) = if is_auto_mode {
        ("the cluster's role", "the group eks:managed")
    } else {
        ("LBC's role", "LBC's service account")
    };
    if finding.code == ACCESS_DENIED {
        let action = words(error.split_once("to perform: ")?.1).next()?;
        return Some(format!(
            "Allow {action} in the IAM policy of {role}, and check that no boundary or SCP denies it."
        ));
    }
    let secret = finding.culprit.as_ref()?.sibling(secret_name(error)?);
    if finding.code == SECRET_FORBIDDEN {
        Some(format!("Give {subject} get, list and watch on Secret {secret}, with a Role and RoleBinding."))
    } else {
        error.contains("not found").then(|| format!("Create Secret {secret} with the keys clientID and clientSecret."))
    }
}

fn reported(cx: &CheckContext<'_>, code: Code, report: &LbcEvent<'_>) -> Finding {
    let message = format!("{} reports: {}", cx.group.id.owner, clip(&short_error(report), 600));
    Finding { event: Some(Arc::clone(report.event)), is_only_reported: true, ..Finding::blocking(code, message) }
}

/// LBC's error without the Ingress's name, which the finding has, and without the request id, which changes on every
/// attempt and pushes the cause off the line.
fn short_error(report: &LbcEvent<'_>) -> String {
    let prefix = report.named_ingress().map(|named| format!("ingress: {named}: "));
    let error = prefix.and_then(|prefix| report.error().strip_prefix(&prefix)).unwrap_or(report.error());
    // Before v2.9.0, the status code and the request id are on a second line.
    let error = error.split_once("\n\tstatus code:").map_or(error, |(cause, _)| cause);
    let is_noise =
        |part: &&str| ["https response error", "RequestID:", "request id:"].iter().any(|noise| part.starts_with(noise));
    let parts: Vec<_> = error.split(", ").filter(|part| !is_noise(part)).collect();
    parts.join(", ").replace("operation error ", "").replace("api error ", "")
}

/// Uses the Event that LBC posts on an Ingress with an invalid class. It helps users who cannot read IngressClasses.
fn check_classes(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    let is_class = |kind| matches!(kind, Kind::IngressClass | Kind::IngressClassParams | Kind::Namespace);
    if cx.world.blind_spots().iter().any(|(kind, _)| is_class(*kind)) {
        for (member, events) in cx.group.active().zip(&cx.history.by_member) {
            let Some(report) = events.class_error() else { continue };
            let code = match report.error() {
                error if error.contains("IngressClass.networking.k8s.io") => class::CLASS_MISSING,
                error => checked_code(error).unwrap_or(causes::UNEXPLAINED),
            };
            let effect = if member.claimed { Impact::BlocksGroup } else { Impact::BlocksIngress };
            let finding = Finding { effect, ..reported(cx, code, report) };
            findings.push(finding.blame(member.key(), class::CLASS_NAME));
        }
    }
    let is_about_class = |origin: &Origin| is_class(origin.object.kind) || origin.field == class::CLASS_NAME;
    let is_class_fault = |it: &&mut Finding| it.event.is_none() && it.origin.as_ref().is_some_and(is_about_class);
    for finding in findings.iter_mut().filter(is_class_fault) {
        let Some(ingress) = finding.culprit.as_ref().and_then(|key| cx.world.get::<Ingress>(key).found()) else {
            continue;
        };
        let events = MemberEvents::new(events_of(ingress, cx.world));
        let report = events.class_error().filter(|report| finding.code.explains(report.error()));
        finding.event = report.map(|report| Arc::clone(report.event));
    }
}
