//! Authentication that cannot be configured, or that is silently skipped.

use std::sync::Arc;

use itertools::Itertools;

use super::values::{AUTH_INVALID, refused};
use super::{kubectl, reach};
use crate::diagnose::code::codes;
use crate::diagnose::{CheckContext, Finding, Impact, Severity};
use crate::model::objects::Secret;
use crate::model::settings::ValueError;
use crate::model::{Action, Field, Kind, Lookup, ObjectKey, Oidc, Origin, Protocol, Route, Sourced};
use crate::text::quoted;

codes! {
    OIDC_SECRET_MISSING = "oidc-secret-missing" {
        title: "The OIDC Secret does not exist",
        meaning: "LBC reads it from the Ingress's own namespace, and stops the whole group without it. It does not watch \
            a Secret that it has never read, so creating it changes nothing until the next retry. On a \
            Gateway it costs only the rules that need it, which answer 500.",
        remedy: "Create the Secret with the keys clientID and clientSecret.",
        fragments: ["secrets \""],
    }
    OIDC_SECRET_INCOMPLETE = "oidc-secret-incomplete" {
        title: "The OIDC Secret lacks a key or a required label",
        meaning: "It needs the keys clientID (or clientId) and clientSecret, and the label that --required-secrets-label names.",
        remedy: "Add what is missing to the Secret.",
        fragments: ["missing clientID", "missing clientSecret", "is missing required label"],
    }
    AUTH_ON_HTTP = "auth-on-http" {
        title: "A route asks for authentication, and is served over HTTP without it",
        meaning: "An ALB authenticates only on HTTPS listeners. On HTTP, LBC leaves the step out without a word.",
        remedy: "Listen on HTTPS only, or set ssl-redirect so that HTTP serves nothing but a redirect. Attach a \
            Gateway's route to the HTTPS listener alone.",
    }
}

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    for config in cx.model.configs.iter().filter(|config| config.listeners.listens_on(Protocol::Https)) {
        let distinct = config.routing.all().unique_by(|route| route.auth.as_ref().map(Arc::as_ptr));
        let providers = distinct.filter_map(|route| route.oidc());
        findings.extend(providers.dedup().filter_map(|oidc| secret(cx, config.key(), oidc)));
    }

    let plain = cx.model.listeners.iter().filter(|listener| listener.protocol == Protocol::Http);
    let routes = plain.flat_map(|listener| reach::with_covers(listener).map(|found| (listener.port, found)));
    let exposed = routes.filter_map(|(port, (route, cover))| match cover {
        None => unprotected(port, route),
        Some(cover) => unprotected(port, route).filter(|_| is_ahead_by_name(cx, cover, route)).map(|finding| {
            let message = format!("{}, unless {} is created first", finding.message, cover.member);
            Finding { message, effect: Impact::Risk, severity: Severity::Warning, ..finding }
        }),
    });
    findings.extend(exposed.unique_by(|finding| finding.origin.clone()));
}

/// Whether two of a Gateway's rules are ordered by their routes' ages, which manifests do not have.
fn is_ahead_by_name(cx: &CheckContext<'_>, first: &Route, second: &Route) -> bool {
    let is_manifest =
        |route: &Route| cx.model.config(&route.member).is_some_and(|it| !it.member.metadata().is_stored());
    let is_tie = cx.group.id.is_gateway() && first.member != second.member && first.conditions == second.conditions;
    is_tie && is_manifest(first) && is_manifest(second)
}

fn secret(cx: &CheckContext<'_>, ingress: &ObjectKey, oidc: &Sourced<Oidc>) -> Option<Finding> {
    if oidc.value.secret_name.is_empty() {
        let problem =
            ValueError::advising("secretName is missing", "name the Secret that holds clientID and clientSecret");
        return Some(refused(AUTH_INVALID, ingress, &Sourced { value: problem, origin: oidc.origin.clone() }));
    }
    let key = ingress.sibling(&oidc.value.secret_name);
    let finding = match cx.world.require::<Secret>(&key) {
        Lookup::Unknown(_) => return None,
        Lookup::Missing => secret_missing(&key),
        Lookup::Found(secret) => {
            let has = |name| secret.keys.contains(name);
            let required = cx.flags.required_secret_label.as_ref().filter(|_| !cx.group.id.is_gateway());
            let label = required.filter(|(label, value)| secret.metadata.label(label) != Some(value));
            let lacking = [
                (!has("clientID") && !has("clientId")).then(|| "the key clientID".to_owned()),
                (!has("clientSecret")).then(|| "the key clientSecret".to_owned()),
                label.map(|(label, value)| format!("the label {label}={value}")),
            ];
            let lacking = Some(lacking.into_iter().flatten().join(" and ")).filter(|text| !text.is_empty())?;
            Finding::blocking(OIDC_SECRET_INCOMPLETE, format!("OIDC Secret {key} lacks {lacking}"))
                .fix(format!("Add {lacking} to Secret {key}."))
        }
    };
    let in_secret = Origin::new(Kind::Secret, &key, Field::At("data"));
    Some(finding.blame_origin(ingress, if cx.group.id.is_gateway() { &in_secret } else { &oidc.origin }))
}

pub(super) fn secret_missing(key: &ObjectKey) -> Finding {
    if !is_object_name(key.name()) {
        return Finding::blocking(OIDC_SECRET_MISSING, format!("OIDC Secret {} does not exist", quoted(key.name())))
            .fix("Correct secretName: no Secret can have that name. It takes lowercase letters, digits, - and dots.");
    }
    Finding::blocking(OIDC_SECRET_MISSING, format!("OIDC Secret {key} does not exist")).fix(format!(
        "Create it: {} --from-literal=clientID=ID --from-literal=clientSecret=SECRET",
        kubectl::command("create secret generic", key),
    ))
}

/// Whether `name` is a DNS subdomain, as the API server requires.
fn is_object_name(name: &str) -> bool {
    let is_label = |label: &str| {
        let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        !label.is_empty() && !label.starts_with('-') && !label.ends_with('-') && label.chars().all(is_allowed)
    };
    name.len() <= 253 && name.split('.').all(is_label)
}

fn unprotected(port: u16, route: &Route) -> Option<Finding> {
    // A redirect exposes no content, and is how older manifests send HTTP to HTTPS.
    let auth = route.auth.as_ref().filter(|_| !matches!(route.action, Action::Redirect(_)))?;
    let message = format!("It asks for {}, but HTTP port {port} serves it to anyone", auth.name());
    let finding = Finding::new(AUTH_ON_HTTP, Impact::SilentMisroute, message).severity(Severity::Error);
    Some(finding.blame_origin(&route.member, &auth.origin))
}
