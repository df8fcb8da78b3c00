//! The filters, backends and ListenerRuleConfigurations of a route's rules.

use itertools::Itertools;

use super::super::{auth, backends, capacity, quotas, refusals, routes, values};
use crate::diagnose::code::codes;
use crate::diagnose::hops::HopKind;
use crate::diagnose::{CheckContext, Finding, Impact};
use crate::model::gateway::{BackendFault, GatewayFault};
use crate::model::settings::ValueError;
use crate::model::{Field, Kind, ObjectKey, Quotas, Sourced};
use crate::text::{clip, quoted};

codes! {
    FILTER_REFUSED = "filter-refused" {
        title: "A route's filter is one that LBC cannot build",
        meaning: "LBC knows RequestRedirect, URLRewrite and ExtensionRef, and on a GRPCRoute only the last. Any other \
            filter, or a wildcard in a redirect's path, stops the whole Gateway. The error names no route, and the \
            route reads Accepted.",
        remedy: "Remove or correct the filter.",
        fragments: [
            "Unsupported filter type", "ReplaceFullPath shouldn't", "ReplacePrefixMatch shouldn't",
            "must be provided if RedirectActionConfig",
        ],
    }
    WEIGHT_INVALID = "backend-weight-invalid" {
        title: "A backend's weight is over 999",
        meaning: "LBC stops the whole Gateway before its build, and says so only in its log. The Gateway stays Accepted \
            and Programmed, and cannot be deleted.",
        remedy: "Scale the rule's weights down to 999 at most.",
        fragments: ["must be less than or equal to 999"],
    }
    BACKEND_GATEWAY = "backend-gateway-pending" {
        title: "A backend is a Gateway that is not programmed",
        meaning: "Such backends are meant for NLBs. Until that Gateway has its load balancer, LBC stops this one before \
            its build, with no Event.",
        remedy: "Name a Service as the backend.",
        fragments: ["is not usable yet"],
    }
    BACKEND_DROPPED = "backend-dropped" {
        title: "LBC leaves one of a rule's backends out",
        meaning: "The backend has no port or an unknown kind, or lies in another namespace without a ReferenceGrant \
            there. The rule's other backends take all its traffic, and without any it answers 500.",
        remedy: "Correct the backend, or have its namespace grant the reference.",
    }
    RULE_WITHOUT_BACKEND = "rule-without-backend" {
        title: "A rule has no backend with a weight, and answers 500",
        meaning: "LBC makes a fixed response of it, and every condition reads True.",
        remedy: "Give the rule a backend with a weight above 0, or remove it.",
    }
    CONFIGURATION_UNUSABLE = "rule-configuration-unusable" {
        title: "A rule's ListenerRuleConfiguration cannot be used",
        meaning: "It does not exist, LBC has not accepted it, or the rule names two. The rule answers 500, unless it \
            has a redirect filter, and the rest of the Gateway deploys.",
        remedy: "Name one ListenerRuleConfiguration of the route's namespace.",
    }
    TARGET_GROUP_NAME_TAKEN = "target-group-name-taken" {
        title: "Two target groups get the same name",
        meaning: "Each route has its own target group for each Service port, so one targetGroupName cannot serve two. \
            LBC v3.5.0 also gives one name to two named targetPorts of a Service. The deploy fails.",
        remedy: "Give each its own targetGroupName, or none.",
        fragments: ["DuplicateTargetGroupName"],
    }
}

pub fn too_many(rules: usize) -> Finding {
    let message =
        format!("Its hostnames, matches and ports make {rules} rules, too many for any ALB, so they are unchecked");
    Finding::blocking(quotas::RULES_OVER_QUOTA, message).fix("Use fewer hostnames, matches or listeners.")
}

/// Warns of the rule quota from the manifests, where the ALB's own usage is not read.
pub fn check_headroom(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    let limit = cx.resources.quotas.unwrap_or(Quotas::DEFAULT).rules;
    let shares = cx.model.listeners.iter().flat_map(|it| &it.rules).map(|rule| &rule.member).counts();
    let total: usize = shares.values().sum();
    let is_near = total * 10 >= limit * 9 && total <= limit && cx.resources.own().all(|alb| alb.contents.is_none());
    if let Some((route, share)) = shares.into_iter().max_by_key(|(route, share)| (*share, *route)).filter(|_| is_near) {
        let quota = if cx.resources.quotas.is_some() { "quota" } else { "default quota" };
        let message = format!("The Gateway needs {total} rules, and the {quota} is {limit}. This route makes {share}");
        findings.push(
            Finding::new(capacity::RULES_NEAR_QUOTA, Impact::Risk, message).blame(route, Field::At("spec.rules")),
        );
    }
}

pub fn invalid(fault: &GatewayFault, problem: &ValueError) -> Finding {
    values::refused(
        values::VALUE_INVALID,
        &fault.member,
        &Sourced { value: problem.clone(), origin: fault.origin.clone() },
    )
}

pub fn wildcard_in_prefix(path: &str) -> Finding {
    Finding::blocking(routes::PATH_WILDCARD, format!("The PathPrefix {} contains a wildcard", quoted(path)))
        .fix("Drop the wildcard: a prefix already matches everything below it.")
}

pub fn wildcard_in_redirect(path: &str) -> Finding {
    let message = format!("The redirect's path {} contains a wildcard", quoted(path));
    Finding::blocking(FILTER_REFUSED, message).fix("Drop the * or ?.")
}

pub fn filter_unsupported(fault: &GatewayFault, name: &str) -> Finding {
    let instead = match name {
        "RequestHeaderModifier" | "ResponseHeaderModifier" | "CORS" => {
            " An ALB sets some headers for a whole listener, by listenerAttributes in the LoadBalancerConfiguration."
        }
        _ => "",
    };
    let on = if fault.member.member_kind() == Kind::GRPCRoute { " on a GRPCRoute" } else { "" };
    let finding = Finding::blocking(FILTER_REFUSED, format!("LBC does not support the filter {}{on}", clip(name, 80)));
    finding.fix(format!("Remove {}.{instead}", fault.origin))
}

pub fn redirect_without_filter(fault: &GatewayFault) -> Finding {
    let message =
        format!("{} has a redirect, and the rule that names it has no RequestRedirect filter", fault.origin.object);
    Finding::blocking(FILTER_REFUSED, message)
        .fix("Add a RequestRedirect filter to the rule: the configuration gives only its query.")
}

fn unusable(message: String) -> Finding {
    Finding::new(CONFIGURATION_UNUSABLE, Impact::Tolerated, format!("{message}, so the rule serves no backend"))
}

pub fn configuration_missing(key: &ObjectKey) -> Finding {
    unusable(format!("ListenerRuleConfiguration {key} does not exist"))
        .fix("Create it in the route's namespace, or correct the name.")
}

pub fn several_configurations() -> Finding {
    unusable("The rule names more than one ListenerRuleConfiguration".into()).fix("Merge them into one.")
}

pub fn configuration_refused(fault: &GatewayFault, why: Option<&str>) -> Finding {
    let why = why.map(|why| format!(" ({})", clip(why, 300))).unwrap_or_default();
    unusable(format!("LBC has not accepted {}{why}", fault.origin.object)).fix(
        "Check that its OIDC Secret exists, and that LBC's service account may read it. LBC looks again within 30 s.",
    )
}

pub fn secret_missing(fault: &GatewayFault, secret: &ObjectKey) -> Finding {
    let finding = auth::secret_missing(secret);
    let message = format!("{}, so the rules with {} serve no backend", finding.message, fault.origin.object);
    Finding::new(finding.code, Impact::Tolerated, message).fix(finding.fix)
}

pub fn backend_dropped(fault: &GatewayFault, backend: &ObjectKey, why: &BackendFault, is_last: bool) -> Finding {
    let (kind, from, to) = (fault.member.member_kind(), fault.member.namespace(), backend.namespace());
    let (code, what, fix) = match why {
        BackendFault::Missing => (
            routes::SERVICE_MISSING,
            format!("Service {backend} does not exist"),
            format!("Create Service {backend}, or correct the name."),
        ),
        BackendFault::PortMissing(port) => (
            backends::SERVICE_PORT_MISSING,
            format!("Service {backend} has no port {port}"),
            "Name one of the Service's ports: its port, not its targetPort.".into(),
        ),
        BackendFault::UnknownKind(kind) => (
            BACKEND_DROPPED,
            format!("LBC knows no backend of the kind {}", quoted(kind)),
            "Name a Service, or a TargetGroupName.".into(),
        ),
        BackendFault::NoPort => {
            (BACKEND_DROPPED, format!("The backend {backend} has no port"), "Add the Service's port.".into())
        }
        BackendFault::NotGranted => (
            BACKEND_DROPPED,
            format!("No ReferenceGrant in {to} lets the {kind}s of {from} use {backend}"),
            match fault.origin.field {
                Field::At("spec.to") => format!("Add {} to {}.", backend.name(), fault.origin),
                _ => format!(
                    "Have a ReferenceGrant in {to} name the group {}, the kind {kind} and the namespace {from}.",
                    kind.api().group()
                ),
            },
        ),
        BackendFault::GatewayMissing => {
            (BACKEND_DROPPED, format!("Gateway {backend} does not exist"), "Name a Service.".into())
        }
        BackendFault::NotAnAlb => {
            (BACKEND_DROPPED, format!("Gateway {backend} is not an ALB"), "Name a Service.".into())
        }
    };
    let outcome = if is_last { "the rule answers 500" } else { "it gets none of the rule's traffic" };
    let finding = Finding::new(code, Impact::Tolerated, format!("{what}, so {outcome}")).fix(fix);
    finding.at_hop(HopKind::Service, Some(backend)).answering(is_last.then_some(500))
}

pub fn weight_too_high(weight: i32) -> Finding {
    Finding::blocking(WEIGHT_INVALID, format!("A backend's weight is {weight}, and LBC takes 999 at most"))
}

pub fn gateway_as_backend(gateway: &ObjectKey, is_programmed: bool) -> Finding {
    if is_programmed {
        let message = format!("The backend is Gateway {gateway}, and AWS lets only an NLB forward to an ALB");
        return Finding::blocking(refusals::RULE_REFUSED, message).fix(BACKEND_GATEWAY.remedy);
    }
    Finding::blocking(BACKEND_GATEWAY, format!("The backend is Gateway {gateway}, which is not seen to be programmed"))
}

pub fn no_backend(has_weightless: bool) -> Finding {
    let what = if has_weightless { "Every backend of a rule has the weight 0" } else { "A rule has no backend" };
    Finding::new(RULE_WITHOUT_BACKEND, Impact::SilentMisroute, format!("{what}, so it answers 500"))
}

pub fn name_taken(name: Option<&str>) -> Finding {
    match name {
        Some(name) => {
            let message = format!("The targetGroupName {} also serves another route or port", quoted(name));
            Finding::blocking(TARGET_GROUP_NAME_TAKEN, message)
                .fix("Remove it, or set it for one route in routeConfigurations.")
        }
        None => Finding::blocking(
            TARGET_GROUP_NAME_TAKEN,
            "It uses two named targetPorts of one Service, which get one name",
        )
        .fix("Give the Service's ports a number as their targetPort, or use a route for each."),
    }
}

/// A warning, since the Gateway that deploys first keeps the name, and which that is cannot be told.
pub fn name_shared(name: &str, gateway: &ObjectKey) -> Finding {
    let message = format!(
        "The route is also on Gateway {gateway}, and only one of the two can deploy the targetGroupName {}",
        quoted(name)
    );
    Finding::new(TARGET_GROUP_NAME_TAKEN, Impact::Risk, message).fix("Remove it: a target group serves one ALB.")
}
