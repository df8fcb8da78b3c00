//! What albscope's own engine cannot do for a member.

use itertools::Itertools;

use crate::diagnose::checks::Inspection;
use crate::diagnose::code::codes;
use crate::diagnose::{Effect, Finding};
use crate::model::settings::support;
use crate::model::{Action, Demand, Field, Hold, Origin, Protocol};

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

pub fn check(group: &Inspection<'_>, findings: &mut Vec<Finding>) {
    if !group.is_native() {
        return;
    }
    for demand in &group.blueprint.demands {
        let blame = |finding: Finding, origin: &Origin| finding.blame_origin(demand.key(), origin);
        findings.extend(support::unimplemented_protections(demand).unique().map(|origin| {
            let message =
                format!("albscope does not implement {}, and will not serve it without", origin.field.short());
            blame(Finding::blocking(PROTECTION_UNSUPPORTED, message), origin)
        }));
        findings.extend(support::ignored(demand).unique().map(|origin| {
            let message = format!("albscope does not implement {origin}, and serves it without");
            blame(Finding::new(UNIMPLEMENTED, Effect::Risk, message), &origin)
        }));
        findings.extend(references(demand).map(|origin| {
            blame(
                Finding::blocking(TEMPLATE_REFERENCE, format!("{} holds double braces", origin.field.short())),
                &origin,
            )
        }));
        findings.extend(needs_https(demand));
    }
}

fn references(demand: &Demand) -> impl Iterator<Item = Origin> {
    let deployed = demand.claims.iter().filter(|claim| support::DEPLOYED.contains(&claim.setting.name));
    let claims = deployed.filter(|claim| support::holds_reference(claim));
    let in_arn = demand.listeners.certificates.explicit().iter().any(|arn| support::is_reference(arn));
    let certificates = in_arn.then(|| Origin::ingress(demand.key(), Field::alb("certificate-arn")));
    claims.map(|claim| claim.origin.clone()).chain(certificates).unique()
}

pub(super) fn is_plain_only(demand: &Demand) -> bool {
    demand.listeners.ports.is_some() && !demand.listeners.listens_on(Protocol::Https)
}

pub(super) fn asks_for_redirect(demand: &Demand) -> bool {
    demand.claims.iter().any(|claim| claim.setting.name == "ssl-redirect")
}

pub(super) fn https_required(demand: &Demand, why: impl ToString) -> Finding {
    Finding::new(HTTPS_REQUIRED, Effect::BlocksIngress, why.to_string()).blame(demand.key(), Field::alb("listen-ports"))
}

/// A sibling's redirect counts only if that sibling is served, which is for `holds` to say.
fn needs_https(demand: &Demand) -> Option<Finding> {
    if !is_plain_only(demand) {
        return None;
    }
    let served = demand.routing.all().filter(|route| !matches!(route.action, Action::Redirect(_)));
    match served.filter_map(|route| route.auth.as_ref()).next() {
        Some(auth) => {
            Some(https_required(demand, format_args!("It asks for {}, which takes an HTTPS listener", auth.name())))
        }
        None => asks_for_redirect(demand).then(|| https_required(demand, Hold::Redirected)),
    }
}
