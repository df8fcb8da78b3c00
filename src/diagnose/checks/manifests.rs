//! Manifests that the API server refuses, and placeholders.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::auth::AUTH_ON_HTTP;
use super::nginx::PATH_NOT_A_REGEX;
use super::refusals::{HEALTH_CHECK_REFUSED, RULE_REFUSED};
use super::shadows::RULE_SHADOWED;
use crate::diagnose::code::codes;
use crate::diagnose::{CheckContext, Code, Finding, Impact, Severity};
use crate::model::objects::{Ingress, Service};
use crate::model::settings::{AnnotationScope, KnownAnnotation};
use crate::model::{Field, Kind, Origin, placeholder};
use crate::text::{quoted, some_of};

codes! {
    API_VERSION_REMOVED = "api-version-removed" {
        title: "The Ingress is written in an API version that Kubernetes has removed",
        meaning: "Since Kubernetes 1.22 the API server refuses extensions/v1beta1 and networking.k8s.io/v1beta1. The \
            other checks judge the Ingress as it would be after conversion.",
        remedy: "Rewrite it as networking.k8s.io/v1, as `kubectl convert` does.",
    }
    PLACEHOLDER = "placeholder" {
        title: "A value is a placeholder",
        meaning: "In files, envsubst, sed or kustomize may yet fill it in, so its field is left unchecked. In a cluster \
            it is an error: the manifest was applied without that step, and the controller takes the text as it is.",
        remedy: "Fill the placeholder in before the manifest is applied or audited.",
    }
}

/// Annotations that can end a finding about another field of any member, each with that finding's code.
const DECIDES_FOR_GROUP: [(&str, Code); 2] = [("ssl-redirect", AUTH_ON_HTTP), ("group.order", RULE_SHADOWED)];
/// As [`DECIDES_FOR_GROUP`], for the fields of the same Ingress.
const DECIDES_FOR_MEMBER: [(&str, Code); 4] = [
    ("healthcheck-interval-seconds", HEALTH_CHECK_REFUSED),
    ("backend-protocol-version", HEALTH_CHECK_REFUSED),
    ("use-regex-path-match", RULE_REFUSED),
    ("use-regex-path-match", PATH_NOT_A_REGEX),
];

/// The finding about an Ingress that the API server refuses, whichever controller it is for.
pub fn removed_api_version(ingress: &Ingress) -> Option<Finding> {
    let message = format!("{} was removed in Kubernetes 1.22", ingress.manifest.removed_api_version.as_ref()?);
    Some(
        Finding::new(API_VERSION_REMOVED, Impact::BlocksIngress, message).blame(ingress.key(), Field::At("apiVersion")),
    )
}

/// Reports placeholders. It runs after the other checks, whose findings about the same fields it drops or explains.
pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    drop_unchecked(cx, findings);
    let mut applied = HashMap::new();
    for ingress in cx.model.configs.iter().map(|config| config.member.ingress()) {
        let (unchecked, others): (Vec<_>, Vec<_>) =
            ingress.placeholders().partition(|(field, _)| ingress.is_unchecked(field));
        if let Some((first, _)) = unchecked.first() {
            let fields = some_of(unchecked.iter().map(|(field, _)| field.short()));
            let finding = Finding::new(PLACEHOLDER, Impact::Risk, format!("A placeholder leaves {fields} unchecked"));
            let fix = "To check the final values, pipe in the manifest once it is filled in.";
            findings.push(finding.severity(Severity::Info).blame(ingress.key(), first.clone()).fix(fix));
        }
        let settings = others.into_iter().filter(|(field, _)| is_setting(field));
        applied.extend(settings.map(|(field, found)| (Origin::member(ingress.key(), field), quoted(found))));
    }
    let mut explained = HashSet::new();
    for finding in findings.iter_mut().filter(|finding| finding.severity == Severity::Error) {
        if let Some((origin, found)) = finding.origin.as_ref().and_then(|origin| applied.get_key_value(origin)) {
            finding.fix += &format!(" {found} is a placeholder that was not filled in.");
            explained.insert(origin);
        }
    }
    findings.extend(applied.iter().filter(|(origin, _)| !explained.contains(origin)).sorted().map(
        |(origin, found)| {
            let message = format!("{origin} holds the placeholder {found}, which was not filled in");
            let finding = Finding::new(PLACEHOLDER, Impact::Risk, message).severity(Severity::Error);
            finding
                .blame_origin(&origin.object.key, origin)
                .fix(format!("Apply it again with the real value in {origin}."))
        },
    ));
}

/// Whether a field is an annotation that has no use for such text. A response's body or a rewrite may.
fn is_setting(field: &Field) -> bool {
    matches!(field, Field::Alb(name) if KnownAnnotation::find(name).is_some_and(|it| it.scope != AnnotationScope::Backend))
}

/// Whether a field of a manifest has yet to get its value.
pub fn is_unchecked(cx: &CheckContext<'_>, origin: &Origin) -> bool {
    let key = &origin.object.key;
    match (origin.object.kind, &origin.field) {
        (Kind::Ingress, field) => cx.model.config(key).is_some_and(|it| it.member.ingress().is_unchecked(field)),
        (Kind::Service, Field::Alb(name)) => cx.world.get::<Service>(key).found().is_some_and(|service| {
            !service.metadata.is_stored() && service.metadata.alb_annotation(name).and_then(placeholder).is_some()
        }),
        _ => false,
    }
}

/// Drops the findings that rest on a field whose value is unknown.
pub fn drop_unchecked(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    let lacks = |ingress: &Ingress, name: &'static str| ingress.is_unchecked(&Field::alb(name));
    let anyone_lacks = |name| cx.model.configs.iter().any(|config| lacks(config.member.ingress(), name));
    let undecided =
        DECIDES_FOR_GROUP.iter().filter(|(name, _)| anyone_lacks(name)).map(|(_, code)| *code).collect_vec();
    findings.retain(|finding| {
        let culprit = finding.culprit.as_ref().and_then(|key| cx.model.config(key));
        let is_undecided = |&(name, code): &(_, Code)| {
            code == finding.code && culprit.is_some_and(|config| lacks(config.member.ingress(), name))
        };
        let is_moot = undecided.contains(&finding.code)
            || DECIDES_FOR_MEMBER.iter().any(is_undecided)
            || finding.origin.as_ref().is_some_and(|origin| is_unchecked(cx, origin));
        finding.code == PLACEHOLDER || !is_moot
    });
}
