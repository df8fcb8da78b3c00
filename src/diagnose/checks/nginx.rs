//! Paths and annotations that were written for ingress-nginx, and mean something else or nothing on an ALB.

use itertools::Itertools;

use crate::diagnose::code::codes;
use crate::diagnose::{CheckContext, Finding, Impact, Severity};
use crate::model::objects::Ingress;
use crate::model::{ALB_PREFIX, Action, Field, MemberConfig, Route};
use crate::text::{clip, quoted, some_of};

codes! {
    PATH_NOT_A_REGEX = "path-not-a-regex" {
        title: "A path looks like a regular expression, and the ALB takes it literally",
        meaning: "In an ALB's path only * and ? are special, so /api/.* matches just what starts with /api/ and a dot.",
        remedy: "Write a Prefix path, or set use-regex-path-match.",
    }
    NGINX_ANNOTATION = "nginx-annotation-ignored" {
        title: "An ingress-nginx annotation has no effect on an ALB",
        meaning: "It is a warning where the annotation asks for a rewrite, a protection or a protocol that no ALB \
            annotation gives. Other leftovers are a note.",
        remedy: "Use the ALB's own annotation, and remove this one.",
    }
}

const PREFIX: &str = "nginx.ingress.kubernetes.io/";

/// The annotations whose loss matters: each with what is lost, and the ALB annotations that would make up for it.
const LOSSES: [(&str, &str, &[&str]); 7] = [
    ("auth-url", "no login is required", &["auth-type", "jwt-validation"]),
    ("auth-type", "no login is required", &["auth-type", "jwt-validation"]),
    ("auth-tls-secret", "no client certificate is required", &["mutual-authentication"]),
    ("whitelist-source-range", "any address may connect", &["inbound-cidrs", "security-groups", "conditions."]),
    ("allowlist-source-range", "any address may connect", &["inbound-cidrs", "security-groups", "conditions."]),
    (
        "backend-protocol",
        "the ALB speaks plain HTTP/1.1 to the pods",
        &["backend-protocol", "backend-protocol-version"],
    ),
    ("rewrite-target", "the pods get each path as it was requested", &["transforms."]),
];

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    for config in &cx.model.configs {
        findings.extend(config.routing.routes.iter().filter_map(|route| literal_regex(route)));
        annotations(config, findings);
    }
}

fn literal_regex(route: &Route) -> Option<Finding> {
    // A fixed response for /.* may well be meant to hide dotfiles.
    let mut paths = route.conditions.paths.values.iter().filter(|_| matches!(route.action, Action::Forward(_)));
    let path = paths.find(|path| path.ends_with("/.*") || path.ends_with("/.+") || path.ends_with('$'))?;
    let stem = path.trim_end_matches('$').trim_end_matches(".*").trim_end_matches(".+").trim_end_matches('/');
    let message =
        format!("The path {} is no regex to an ALB, which matches its characters as they stand", quoted(path));
    let path_type = if path.ends_with('$') && !path.contains(['*', '+']) { "Exact" } else { "Prefix" };
    let fix = format!("Use {} with pathType {path_type}.", quoted(if stem.is_empty() { "/" } else { stem }));
    Some(
        Finding::new(PATH_NOT_A_REGEX, Impact::SilentMisroute, message)
            .blame(&route.member, route.field.clone())
            .fix(fix),
    )
}

fn annotations(config: &MemberConfig, findings: &mut Vec<Finding>) {
    let ingress = config.member.ingress();
    let written =
        ingress.metadata.annotations.iter().filter_map(|(key, value)| Some((key.strip_prefix(PREFIX)?, value)));
    let field = |name: &str| Field::Annotation(format!("{PREFIX}{name}").into());
    let mut leftovers = Vec::new();
    for (name, value) in written {
        match loss(config, name, value) {
            Some(finding) => findings.push(finding.blame(config.key(), field(name))),
            None => leftovers.push(name),
        }
    }
    if let Some(first) = leftovers.first() {
        let message =
            format!("An ALB ignores ingress-nginx's {}", some_of(leftovers.iter().map(|name| clip(name, 80))));
        let finding = Finding::new(NGINX_ANNOTATION, Impact::Risk, message).severity(Severity::Info);
        findings.push(finding.blame(config.key(), field(first)));
    }
}

fn loss(config: &MemberConfig, name: &str, value: &str) -> Option<Finding> {
    let (_, lost, instead) = LOSSES.iter().find(|(known, ..)| *known == name)?;
    let ingress = config.member.ingress();
    let objects = config.routing.services().map(|service| &service.metadata).chain([&ingress.metadata]);
    let mut own =
        objects.flat_map(|metadata| metadata.annotations.keys()).filter_map(|key| key.strip_prefix(ALB_PREFIX));
    let is_harmless = match name {
        "backend-protocol" => value.eq_ignore_ascii_case("HTTP"),
        "rewrite-target" => !value.contains('$') && only_root(ingress),
        _ => value == "0.0.0.0/0",
    };
    if is_harmless || own.any(|own| instead.iter().any(|stem| own.starts_with(stem))) {
        return None;
    }
    let instead = instead.iter().map(|stem| stem.replace('.', ".<backend>")).join(" or ");
    let (effect, message, fix) = match name == "rewrite-target" && value.contains('$') {
        true => (
            Impact::SilentMisroute,
            format!(
                "An ALB ignores rewrite-target {} and has no regex groups to fill it from, so {lost}",
                quoted(value)
            ),
            format!("Use Prefix paths, and rewrite them with a url-rewrite in {instead}."),
        ),
        false => (
            Impact::Risk,
            format!("An ALB ignores ingress-nginx's {name}, so {lost}"),
            format!("Use {instead}, or remove it."),
        ),
    };
    Some(Finding::new(NGINX_ANNOTATION, effect, message).fix(fix))
}

/// Whether every path is the root, so that a rewrite to a fixed path was a copied habit rather than a need.
fn only_root(ingress: &Ingress) -> bool {
    ingress.paths().all(|(.., written)| matches!(&*written.path, "" | "/" | "/*"))
}
