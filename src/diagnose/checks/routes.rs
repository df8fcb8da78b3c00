//! Paths and backends that cannot be turned into a rule, or not into the one that was meant.

use super::values::CONDITION_INVALID;
use crate::diagnose::code::codes;
use crate::diagnose::hops::HopKind;
use crate::diagnose::{CheckContext, Finding, Impact};
use crate::model::{FieldChange, FieldSegment, LbcFlags, ObjectKey, RouteFault};
use crate::text::quoted;

codes! {
    PATH_WILDCARD = "path-wildcard" {
        title: "An Exact or Prefix path contains a wildcard",
        meaning: "Only ImplementationSpecific paths may hold * or ?. A Prefix path already matches everything below it.",
        remedy: "Drop the wildcard, or set pathType to ImplementationSpecific.",
        fragments: ["path shouldn't contain wildcards"],
    }
    BACKEND_NOT_A_SERVICE = "backend-not-a-service" {
        title: "A backend is a resource, not a Service",
        meaning: "An ALB cannot route to a resource backend.",
        remedy: "Name a Service, or an action with the port name use-annotation.",
        fragments: ["missing required \"service\" field"],
    }
    SERVICE_MISSING = "service-missing" {
        title: "A backend's Service does not exist",
        meaning: "As a route's only target it becomes a fixed 503. As one of several, or with \
            --tolerate-non-existent-backend-service=false, it stops the group. Files may be partial, so without \
            --complete it is reported only if they hold a Service of nearly that name, or of that name in another namespace.",
        remedy: "Create the Service in the Ingress's namespace, or correct the name.",
        fragments: ["Service \""],
    }
    ACTION_MISSING = "action-missing" {
        title: "A use-annotation backend has no actions annotation",
        meaning: "The route becomes a fixed 503. With --tolerate-non-existent-backend-action=false it stops the group.",
        remedy: "Add the actions annotation that the backend names, or correct the name.",
        fragments: ["missing actions."],
    }
    CONDITION_IGNORED = "condition-ignored" {
        title: "A condition has an unknown field, and is dropped",
        meaning: "The rule is created without it, and so matches more requests than it was meant to.",
        remedy: "Set field to host-header, path-pattern, http-header, http-request-method, query-string or source-ip.",
    }
}

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    for config in &cx.model.configs {
        let (faults, similar) = (config.routing.faults.iter(), &config.member.ingress().manifest.similar_services);
        findings.extend(faults.map(|(field, fault)| {
            let finding = describe(fault, cx.flags).blame(config.key(), field.clone());
            match fault {
                RouteFault::ServiceMissing { service, .. } if let Some(meant) = similar.get(service) => {
                    finding.fix(correction(service, meant))
                }
                RouteFault::WildcardInPath { path, path_type } if let Some(stem) = prefix_of(path) => {
                    let mut retype = FieldChange::of(field, Some(path_type.to_string()), Some("Prefix"));
                    retype.path.last_mut().into_iter().for_each(|last| *last = FieldSegment::Key("pathType".into()));
                    let changes = [FieldChange::of(field, Some(path.as_str()), Some(stem)), retype];
                    finding
                        .fix(format!("Use {} with pathType Prefix, which matches everything below it.", quoted(stem)))
                        .patching(changes.into_iter().filter(|change| change.old != change.new))
                }
                _ => finding,
            }
        }));
        for ((service, _), backend) in config.routing.backends.iter().filter(|(_, it)| it.service.is_none()) {
            let Some(meant) = similar.get(service) else { continue };
            let message = format!("The files hold no Service {service}, but they hold {meant}");
            let finding = Finding::new(SERVICE_MISSING, Impact::Tolerated, message).fix(correction(service, meant));
            findings.push(finding.blame(config.key(), backend.named_at.clone()));
        }
    }
}

/// The Prefix path that matches what a path with a final `/*` was meant to.
fn prefix_of(path: &str) -> Option<&str> {
    let stem = path.strip_suffix("/*").filter(|stem| !crate::model::pattern::has_wildcard(stem))?;
    Some(if stem.is_empty() { "/" } else { stem })
}

fn correction(service: &ObjectKey, meant: &ObjectKey) -> String {
    let edit = match service.name() == meant.name() {
        true => "put it and the Ingress in one namespace".to_owned(),
        false => format!("name {} in the backend", meant.name()),
    };
    format!("If Service {meant} is meant, {edit}. Otherwise add Service {service}.")
}

fn describe(fault: &RouteFault, flags: &LbcFlags) -> Finding {
    let absent = |code, tolerated, what: String| match tolerated {
        true => Finding::new(code, Impact::Tolerated, format!("{what}, so the route answers a fixed 503")),
        false => Finding::blocking(code, what),
    };
    match fault {
        RouteFault::NotAService => Finding::blocking(BACKEND_NOT_A_SERVICE, "The backend names no Service"),
        RouteFault::ServiceMissing { service, alone } => absent(
            SERVICE_MISSING,
            *alone && flags.tolerate_missing_service,
            format!("Service {service}{} does not exist", if *alone { "" } else { ", one of several targets," }),
        )
        .at_hop(HopKind::Service, Some(service))
        .fix(format!("Create Service {service}, or correct the name.")),
        RouteFault::ActionMissing { name } => absent(
            ACTION_MISSING,
            flags.tolerate_missing_action,
            format!("The annotation actions.{name} does not exist"),
        )
        .fix(format!("Add alb.ingress.kubernetes.io/actions.{name}, or give the backend a real port.")),
        RouteFault::WildcardInPath { path, path_type } => {
            Finding::blocking(PATH_WILDCARD, format!("The {path_type} path {} has a wildcard", quoted(path)))
        }
        RouteFault::MixedPatterns { part } => Finding::blocking(
            CONDITION_INVALID,
            format!("The rule's {part} mixes plain values with regular expressions"),
        )
        .fix(format!("Use one kind only. The rule's own {part} counts too.")),
        RouteFault::ConditionIgnored { field } => {
            let message =
                format!("The condition on {} is dropped, so the rule matches more than it should", quoted(field));
            Finding::new(CONDITION_IGNORED, Impact::SilentMisroute, message)
        }
    }
}
