//! Settings that the running controller does not have, and faults that depend on its release.

use std::collections::BTreeSet;

use super::events::causes::UNDISCOVERED;
use crate::diagnose::aws::discovered_by_lbc;
use crate::diagnose::code::codes;
use crate::diagnose::{CheckContext, Finding, Impact, Severity};
use crate::model::settings::{AnnotationScope, KnownAnnotation};
use crate::model::{
    ALB_PREFIX, Field, Kind, LbcChange, LbcInstallation, LbcVersion, Member, MemberConfig, Origin, Owner,
    PARAMS_FIELDS, Quotas,
};
use crate::text::some_of;

codes! {
    UNSUPPORTED = "setting-unsupported" {
        title: "The controller ignores an annotation or a field of its Params",
        meaning: "The setting is newer than the LBC that runs, or EKS Auto Mode does not support it. No Event says so. \
            It is an error where the setting is a protection, since the ALB then serves without it.",
        remedy: "Upgrade LBC with its CRDs, or do without the setting.",
    }
    FAILS_AFTER_UPGRADE = "fails-after-upgrade" {
        title: "The newest LBC would refuse what this one accepts",
        meaning: "Later releases parse more strictly, and read settings that this one ignores. After an upgrade the \
            group would be blocked.",
        remedy: "Correct the value before you upgrade.",
    }
    VERSION_UNMODELLED = "controller-version-unmodelled" {
        title: "LBC's release is outside those that albscope models",
        meaning: "Its groups are judged as by the nearest release that is modelled, so any verdict may be wrong.",
        remedy: "Upgrade LBC if it is older, or albscope if it is newer.",
    }
}

pub fn unmodelled(lbc: &LbcInstallation) -> Option<Finding> {
    let version = lbc.version.filter(|version| !version.is_modelled())?;
    let (relation, nearest, fix) = if version < LbcVersion::OLDEST {
        ("older", LbcVersion::OLDEST, "Upgrade LBC. This release ignores settings that albscope takes to apply.")
    } else {
        ("newer", LbcVersion::NEWEST, "Upgrade albscope, or read the release's notes for what has changed.")
    };
    let message =
        format!("LBC {version} is {relation} than any release that albscope models, and is judged as {nearest}");
    let origin = lbc.deployment.as_ref().map(|key| Origin::new(Kind::Deployment, key, Field::At("spec.template")));
    Some(Finding { origin, ..Finding::new(VERSION_UNMODELLED, Impact::Risk, message).fix(fix) })
}

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    if cx.flags.is_auto_mode || cx.flags.version < LbcVersion::NEWEST {
        findings.extend(cx.model.configs.iter().flat_map(|config| ignored_annotations(cx, config)));
        findings.extend(cx.group.active().flat_map(|member| ignored_params(cx, member)));
    }
    if !cx.flags.has(LbcChange::SeveralCertificatesPerHost) {
        ambiguous_certificates(cx, findings);
    }
}

fn ignored_annotations(cx: &CheckContext<'_>, config: &MemberConfig) -> Vec<Finding> {
    let own = std::iter::once((Kind::Ingress, config.member.metadata()));
    let objects = own.chain(config.routing.services().map(|service| (Kind::Service, &service.metadata)));
    let annotations =
        objects.flat_map(|(kind, metadata)| metadata.annotations.iter().map(move |it| (kind, metadata, it)));
    let params_group = config.member.params.as_ref().and_then(|params| params.spec.group.as_ref());
    let findings = annotations.filter_map(|(kind, metadata, (key, value))| {
        let name = key.strip_prefix(ALB_PREFIX)?;
        let known = KnownAnnotation::find(name).filter(|known| !cx.flags.reads(known))?;
        let is_moot = match name {
            // The controller itself writes it.
            "dry-run-plan" => true,
            "group.name" => params_group.is_some_and(|group| group.name == *value),
            "mutual-authentication" => !value.contains("verify") && !value.contains("passthrough"),
            _ => matches!(value.trim(), "" | "none" | "false"),
        };
        let origin = Origin::new(kind, &metadata.key, Field::alb(name.to_owned()));
        let finding = ignored(cx, &origin, known.since, known.is_protection()).blame_origin(config.key(), &origin);
        (!is_moot).then(|| match (name, known.scope) {
            ("group.name", _) => Finding { effect: Impact::SilentMisroute, ..finding }.fix(
                "To share an ALB, set spec.group.name in the IngressClassParams of the class. Otherwise remove the annotation.",
            ),
            (_, AnnotationScope::Backend | AnnotationScope::Ingress) => Finding { effect: Impact::SilentMisroute, ..finding },
            _ => finding,
        })
    });
    findings.collect()
}

fn ignored_params(cx: &CheckContext<'_>, member: &Member) -> Vec<Finding> {
    let Some(params) = &member.params else { return Vec::new() };
    let mut spec = params.spec.clone();
    let set = PARAMS_FIELDS.iter().filter(|field| !cx.flags.reads_field(field) && (field.take)(&mut spec));
    let findings = set.map(|field| {
        let origin = Origin::new(cx.flags.params_kind(), &params.metadata.key, Field::At(field.path));
        ignored(cx, &origin, field.since, field.is_protection).blame_origin(member.key(), &origin)
    });
    findings.collect()
}

fn ignored(cx: &CheckContext<'_>, origin: &Origin, since: LbcVersion, is_protection: bool) -> Finding {
    let lbc = cx.lbc;
    let (message, fix) = if lbc.flags.is_auto_mode {
        (format!("{lbc} ignores {origin}"), "Remove it, and use a setting that Auto Mode supports.".to_owned())
    } else {
        (
            format!("{lbc} ignores {origin}, which needs {since}"),
            format!("Upgrade LBC and its CRDs to {since} or later."),
        )
    };
    let finding = if is_protection {
        Finding::new(UNSUPPORTED, Impact::SilentMisroute, format!("{message}, so the ALB lacks that protection"))
            .severity(Severity::Error)
    } else {
        Finding::new(UNSUPPORTED, Impact::Risk, message)
    };
    finding.fix(fix)
}

fn ambiguous_certificates(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    for certs in cx.resources.required_certs.iter().filter(|certs| certs.is_complete && certs.named_at.is_none()) {
        findings.extend(certs.hosts.iter().find_map(|(host, field)| {
            let arns = Vec::from_iter(discovered_by_lbc(host, cx.flags, cx.world).map(|certificate| &certificate.arn));
            let message = format!("Several certificates cover {host}, which {} refuses: {}", cx.lbc, some_of(&arns));
            let finding = Finding::blocking(UNDISCOVERED, message).fix("Name one of them in certificate-arn.");
            (arns.len() > 1).then(|| finding.blame(certs.key(), field.clone()))
        }));
    }
}

/// Warns of what an upgrade would block, and marks the errors that rest on an assumed release. `blockers_at` gives the
/// group's blocking findings under another release.
pub fn compare_releases(
    cx: &CheckContext<'_>,
    blockers_at: impl Fn(LbcVersion) -> Vec<Finding>,
    findings: &mut Vec<Finding>,
) {
    let certificates =
        cx.resources.required_certs.iter().map(|certs| certs.arns.len() * certs.ports.len()).sum::<usize>();
    let may_differ = cx.model.depends_on_version
        || cx.group.active().any(|member| member.params.as_ref().is_some_and(|it| it.spec != Default::default()))
        || certificates > cx.resources.quotas.unwrap_or(Quotas::DEFAULT).certificates;
    if cx.group.id.owner != Owner::Lbc || !may_differ {
        return;
    }
    let identity = |finding: &Finding| (finding.code, finding.origin.clone());
    if cx.flags.version < LbcVersion::NEWEST {
        let current: BTreeSet<_> = findings.iter().filter(|it| it.stops_owner()).map(identity).collect();
        let added = blockers_at(LbcVersion::NEWEST).into_iter().filter(|finding| !current.contains(&identity(finding)));
        findings.extend(added.map(|finding| {
            let message = format!("{} accepts this, and {} would not. {}", cx.lbc, LbcVersion::NEWEST, finding.message);
            Finding { code: FAILS_AFTER_UPGRADE, effect: Impact::Risk, message, ..finding }.severity(Severity::Warning)
        }));
    } else if cx.lbc.version.is_none() && findings.iter().any(Finding::stops_owner) {
        let regardless: BTreeSet<_> = blockers_at(LbcVersion::LAST_LENIENT).iter().map(identity).collect();
        let is_assumed = |finding: &&mut Finding| {
            finding.stops_owner()
                && !super::class::CODES.contains(&finding.code)
                && !regardless.contains(&identity(finding))
        };
        for finding in findings.iter_mut().filter(is_assumed) {
            finding.message +=
                &format!(" (assuming LBC {}; --controller-version gives the release)", LbcVersion::NEWEST);
        }
    }
}
