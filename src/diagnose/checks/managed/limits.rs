//! Member settings that albscope's engine does not support.

use itertools::Itertools;

use crate::diagnose::code::codes;
use crate::diagnose::{CheckContext, Finding, Impact};
use crate::model::settings::support;
use crate::model::{Action, Field, HoldReason, MemberConfig, Origin, Protocol};

codes! {
    PROTECTION_UNSUPPORTED = "protection-unsupported" {
        title: "It asks for a protection that albscope's engine does not implement",
        meaning: "WAF, mutual TLS and JWT validation are not implemented. Serving the Ingress without them would leave it \
            more open than was asked, so it is held back.",
        remedy: "Remove the annotation, or keep the Ingress on a class whose controller implements it.",
    }
    UNIMPLEMENTED = "annotation-unimplemented" {
        title: "It sets something that albscope's engine does not implement",
        meaning: "The Ingress is served as if the setting were absent.",
        remedy: "Remove it, or keep the Ingress on a class whose controller implements it.",
    }
    HTTPS_REQUIRED = "https-required" {
        title: "It listens on HTTP only, where it cannot be served",
        meaning: "An ALB authenticates only on HTTPS, and under the group's ssl-redirect HTTP serves nothing but a redirect.",
        remedy: "Add an HTTPS port to listen-ports.",
    }
    TEMPLATE_REFERENCE = "template-reference" {
        title: "A value reads like a CloudFormation dynamic reference",
        meaning: "CloudFormation would replace text in double braces with a stored secret, so it never enters a template.",
        remedy: "Remove the double braces.",
    }
}

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    if !cx.is_managed() {
        return;
    }
    for config in &cx.model.configs {
        let blame = |finding: Finding, origin: &Origin| finding.blame_origin(config.key(), origin);
        findings.extend(support::unimplemented_protections(config).unique().map(|origin| {
            let message =
                format!("albscope does not implement {}, and will not serve it without", origin.field.short());
            blame(Finding::blocking(PROTECTION_UNSUPPORTED, message), origin)
        }));
        findings.extend(support::ignored(config).unique().map(|origin| {
            let message = format!("albscope does not implement {origin}, and serves it without");
            blame(Finding::new(UNIMPLEMENTED, Impact::Risk, message), &origin)
        }));
        findings.extend(references(config).map(|origin| {
            let message = format!("{} holds double braces", origin.field.short());
            blame(Finding::blocking(TEMPLATE_REFERENCE, message), &origin)
        }));
        findings.extend(needs_https(config));
    }
}

fn references(config: &MemberConfig) -> impl Iterator<Item = Origin> {
    let deployed = config.claims.iter().filter(|claim| support::is_deployed(&claim.setting));
    let claims = deployed.filter(|claim| support::holds_reference(claim));
    let in_arn = config.listeners.certificates.explicit().iter().any(|arn| support::is_reference(arn));
    let certificates = in_arn.then(|| Origin::member(config.key(), Field::alb("certificate-arn")));
    claims.map(|claim| claim.origin.clone()).chain(certificates).unique()
}

pub(super) fn is_plain_only(config: &MemberConfig) -> bool {
    config.listeners.ports.is_some() && !config.listeners.listens_on(Protocol::Https)
}

pub(super) fn asks_for_redirect(config: &MemberConfig) -> bool {
    config.claims.iter().any(|claim| claim.setting.name() == "ssl-redirect")
}

pub(super) fn https_required(config: &MemberConfig, why: impl ToString) -> Finding {
    Finding::new(HTTPS_REQUIRED, Impact::BlocksIngress, why.to_string()).blame(config.key(), Field::alb("listen-ports"))
}

/// Checks that a member with auth or its own `ssl-redirect` listens on HTTPS. `holds` checks a sibling's redirect.
fn needs_https(config: &MemberConfig) -> Option<Finding> {
    if !is_plain_only(config) {
        return None;
    }
    let served = config.routing.all().filter(|route| !matches!(route.action, Action::Redirect(_)));
    match served.filter_map(|route| route.auth.as_ref()).next() {
        Some(auth) => {
            Some(https_required(config, format_args!("It asks for {}, which takes an HTTPS listener", auth.name())))
        }
        None => asks_for_redirect(config).then(|| https_required(config, HoldReason::Redirected)),
    }
}
