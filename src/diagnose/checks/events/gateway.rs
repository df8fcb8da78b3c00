//! Tracing an error on a Gateway back to an object. LBC's messages name no route, but some quote a value.

use std::collections::HashSet;

use itertools::Itertools;

use super::culprit::{failing_host, words};
use super::{causes, checked_code, concrete_fix, reported};
use crate::diagnose::checks::MOST_RELATED;
use crate::diagnose::history::LbcEvent;
use crate::diagnose::{CheckContext, Finding};
use crate::model::{ForwardTarget, LbcChange, MemberConfig, ObjectKey, Origin};
use crate::text::some_of;

/// A value that LBC passes to AWS, under the name that the setting has as an Ingress's annotation.
struct Suspect<'a> {
    member: &'a ObjectKey,
    setting: &'a str,
    value: &'a str,
    origin: Origin,
}

/// Returns a finding for a failure that no check explains, or `None` if its cause is visibly fixed.
pub fn unexplained(cx: &CheckContext<'_>, failure: &LbcEvent<'_>) -> Option<Finding> {
    let error = failure.error();
    let is_about_secret = error.to_lowercase().contains("secret");
    let could_be_hidden = !cx.sees_whole_group()
        || !cx.flags.has(LbcChange::ModelledGateways)
        || (is_about_secret && !cx.world.blind_spots().is_empty());
    let (code, settings) = match (causes::outside_cause(error), checked_code(error)) {
        (Some(cause), _) => cause,
        (None, Some(code)) => could_be_hidden.then_some((code, &[][..]))?,
        (None, None) => (causes::last_resort(error), &[][..]),
    };
    let finding = reported(cx, code, failure);
    let finding = match concrete_fix(&finding, error, false) {
        Some(fix) => finding.fix(fix),
        None => finding,
    };
    if let Some(host) = failing_host(failure) {
        let mut required = cx.resources.required_certs.iter().filter(|certs| certs.named_at.is_none());
        let holder = required.find_map(|certs| Some((certs, &certs.hosts.iter().find(|(its, _)| *its == host)?.1)));
        return match holder {
            Some((certs, _)) if certs.is_complete && certs.unmatched.is_empty() => None,
            Some((certs, field)) => Some(finding.blame(certs.key(), field.clone())),
            None => could_be_hidden.then_some(finding),
        };
    }
    let quoted: HashSet<_> = words(error).collect();
    let suspects = cx.model.configs.iter().flat_map(suspects).collect_vec();
    let is_cause = |it: &&Suspect<'_>| settings.contains(&it.setting);
    // A short value, such as a number, occurs in many an error by chance.
    let is_quoted =
        |it: &&Suspect<'_>| words(it.value).any(|word| quoted.contains(word) && (is_cause(it) || word.len() > 12));
    let sole_holder = || suspects.iter().filter(is_cause).unique_by(|it| &it.origin).exactly_one().ok();
    Some(match suspects.iter().find(is_quoted).or_else(sole_holder) {
        Some(suspect) => finding.blame_origin(suspect.member, &suspect.origin),
        None => {
            let holders = suspects.iter().filter(is_cause).map(|it| it.member.clone()).unique().collect_vec();
            let likely = if holders.is_empty() { edited_since_success(cx) } else { holders };
            let hint = likely.first().map(|_| format!(". It does not say whose: check {}", some_of(&likely)));
            let message = format!("{}{}", finding.message, hint.unwrap_or_default());
            Finding { message, ..finding.related(likely.into_iter().take(MOST_RELATED)) }
        }
    })
}

/// The routes whose conditions LBC has rewritten since its last success, as it does for each new spec.
fn edited_since_success(cx: &CheckContext<'_>) -> Vec<ObjectKey> {
    let succeeded = cx.history.by_member.iter().find_map(|events| events.last_success()).map(|report| report.last);
    let is_newer = |at| succeeded.is_some_and(|succeeded| at > succeeded);
    let edited = cx
        .group
        .members
        .iter()
        .filter(|it| it.route_conditions().filter_map(|it| it.last_transition_time).any(is_newer));
    edited.map(|member| member.key().clone()).collect()
}

fn suspects(config: &MemberConfig) -> Vec<Suspect<'_>> {
    let suspect =
        |setting, value, origin: &Origin| Suspect { member: config.key(), setting, value, origin: origin.clone() };
    let claims = config.claims.iter().flat_map(|claim| {
        let texts = [claim.value.as_str()].into_iter().chain(claim.setting.entry());
        texts.map(|text| suspect(claim.setting.name(), text, &claim.origin))
    });
    let certificates = config.explicit_certificates();
    let certificates =
        certificates.flat_map(|arns| arns.value.iter().map(|arn| suspect("certificate-arn", arn, &arns.origin)));
    let attributes = config.routing.backends.values().flat_map(|backend| &backend.settings.attributes);
    let attributes = attributes.map(|(key, value)| suspect("target-group-attributes", key, &value.origin));
    let of_routes = config.routing.routes.iter().flat_map(|route| {
        let named = route.action.named_targets().filter_map(move |target| match target {
            ForwardTarget::GroupName(name) => Some(suspect("actions.", name, &route.action_origin())),
            _ => None,
        });
        named.chain(route.oidc().map(|oidc| suspect("auth-idp-oidc", &oidc.value.secret_name, &oidc.origin)))
    });
    claims.chain(certificates).chain(attributes).chain(of_routes).collect()
}
