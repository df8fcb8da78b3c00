//! What a Gateway's objects ask for, and LBC passes over or reads differently without a word.

use super::super::listeners::{BACKEND_SECURITY_GROUP_DISABLED, INBOUND_RULES_IGNORED};
use crate::diagnose::code::codes;
use crate::diagnose::{CheckContext, Finding, Impact, Severity};
use crate::model::gateway::{GatewayFault, IgnoredSetting};
use crate::model::objects::ListenerRuleConfiguration;
use crate::model::objects::gateway::{MatchType, MethodMatch, RouteFilter, RouteMatch, RouteRule};
use crate::model::{ALB_PREFIX, Field, Kind, Member, MemberConfig, ObjectKey, pattern};
use crate::text::{clip, quoted, some_of};

codes! {
    FIELD_IGNORED = "gateway-field-ignored" {
        title: "LBC does not read a field of a Gateway, a route or a configuration",
        meaning: "Among them are certificateRefs, client validation, addresses, timeouts, retries, session persistence, \
            a backend's filters and every Ingress annotation. Some settings are lost when the class's configuration is \
            merged with the Gateway's. Every condition reads True.",
        remedy: "Remove the field, and use the setting that the finding names in its place.",
    }
    EXTENSION_IGNORED = "extension-ignored" {
        title: "An ExtensionRef is skipped, and the rule is served without it",
        meaning: "LBC reads only the group gateway.k8s.aws and the kind ListenerRuleConfiguration, and only among a \
            rule's own filters. It is an error where the configuration of that name has a login or source ranges.",
        remedy: "Set group to gateway.k8s.aws and kind to ListenerRuleConfiguration, in the rule's own filters.",
    }
    MATCH_CHANGED = "match-reinterpreted" {
        title: "A match means something else on an ALB",
        meaning: "A regular expression for a query parameter, or in a GRPCRoute, is used as plain text with wildcards. \
            A comma splits a header's value into alternatives, and * in an Exact path is a wildcard.",
        remedy: "Write the match as an ALB reads it.",
    }
    PROTOCOL_DOWNGRADED = "backend-protocol-downgraded" {
        title: "An HTTP/2 or gRPC backend is spoken to in HTTP/1.1",
        meaning: "A route has one target group for a backend, built for its lowest port. Behind an HTTP listener that \
            is always HTTP1, for the requests of the HTTPS listener too.",
        remedy: "Attach the route to the HTTPS listener alone, with sectionName.",
    }
}

fn ignored(message: impl Into<String>, fix: impl Into<String>) -> Finding {
    Finding::new(FIELD_IGNORED, Impact::Risk, message).fix(fix)
}

pub fn setting(fault: &GatewayFault, setting: &IgnoredSetting) -> Finding {
    let origin = &fault.origin;
    match setting {
        IgnoredSetting::Filter(name) => ignored(
            format!("The filter {} is skipped, since the rule redirects or has a fixed response", clip(name, 80)),
            "Remove it: without that response it would block the whole Gateway.",
        ),
        IgnoredSetting::ListenerEntry(name) => ignored(
            format!("{} has an entry for {}, which fits no listener", origin.object, quoted(name)),
            "Set protocolPort to a listener's protocol and port, such as HTTPS:443.",
        ),
        IgnoredSetting::OverriddenEntry(name, loser) => ignored(
            format!(
                "The entry for {} in {} replaces the one in {loser} whole, certificates included",
                quoted(name),
                origin.object
            ),
            "Put all of that listener's settings in one entry.",
        ),
        IgnoredSetting::Overridden(class) => ignored(
            format!("{origin} has no effect, since the class's configuration {class} sets another value"),
            format!("Set mergingMode to prefer-gateway in {class}, or use a class that leaves the setting open."),
        ),
        IgnoredSetting::Condition(rule) => ignored(
            format!("{origin} names no match of spec.rules[{rule}], so that rule is served to any address"),
            "Count the rule's matches from 0, or remove matchIndexes to restrict them all.",
        ),
        IgnoredSetting::Capacity => ignored(
            "minimumLoadBalancerCapacity is lost, since both the class and the Gateway have a LoadBalancerConfiguration",
            "Use one LoadBalancerConfiguration only.",
        ),
        IgnoredSetting::PrefixLists => ignored(
            "securityGroupPrefixes restricts nobody: without sourceRanges the ALB also admits 0.0.0.0/0",
            "Set sourceRanges too, to an empty list if the prefix lists are all.",
        ),
        IgnoredSetting::Sources => {
            Finding::new(INBOUND_RULES_IGNORED, Impact::Risk, format!("{origin} has no effect beside securityGroups"))
                .fix("Put those sources in the security groups, or remove securityGroups.")
        }
        IgnoredSetting::TargetGroupField => ignored(format!("{origin} never reaches the target group"), "Remove it."),
        IgnoredSetting::Rival(other) => ignored(
            format!("{} and {other} are for the same Service, and LBC applies either one", origin.object),
            "Merge them, with routeConfigurations for what differs by route.",
        ),
    }
}

pub fn downgraded(service: &ObjectKey, port: u16) -> Finding {
    let message =
        format!("Service {service} gets HTTP/1.1 and not HTTP/2 or gRPC, since the route is on HTTP port {port}");
    Finding::new(PROTOCOL_DOWNGRADED, Impact::SilentMisroute, message)
}

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    // What a route that attaches to nothing asks for does not matter.
    let in_use = |config: &&MemberConfig| config.member.route().is_none() || !config.routing.routes.is_empty();
    for config in cx.model.configs.iter().filter(in_use) {
        let member = &config.member;
        let mut add = |field, finding: Finding| findings.push(finding.blame(member.key(), field));
        if let Some(name) = member.metadata().annotations.keys().find_map(|key| key.strip_prefix(ALB_PREFIX)) {
            let fix = "Move the setting to a LoadBalancerConfiguration, TargetGroupConfiguration or ListenerRuleConfiguration.";
            add(
                Field::alb(name.to_owned()),
                ignored(format!("LBC reads no Ingress annotation on a {}", member.kind()), fix),
            );
        }
        of_listeners(member, &mut add);
        for (index, rule) in member.route().into_iter().flat_map(|route| route.rules()) {
            of_rule(cx, member, rule, &mut |rest, finding| {
                add(Field::nested(format_args!("spec.rules[{index}].{rest}")), finding)
            });
        }
        let settings = &config.load_balancer;
        let manages =
            settings.manage_backend_rules.as_ref().filter(|it| it.value && settings.security_groups.is_some());
        if let Some(manages) = manages.filter(|_| !cx.flags.backend_security_group) {
            let message = "manageBackendSecurityGroupRules needs LBC's backend security group, which is off";
            findings.push(
                Finding::blocking(BACKEND_SECURITY_GROUP_DISABLED, message).blame_origin(member.key(), &manages.origin),
            );
        }
    }
}

fn of_listeners(member: &Member, add: &mut impl FnMut(Field, Finding)) {
    let has_refs =
        member.listeners().iter().position(|it| it.tls.as_ref().is_some_and(|tls| !tls.certificate_refs.is_empty()));
    if let Some(index) = has_refs {
        let fix = "Name ACM certificates in the LoadBalancerConfiguration, or let LBC discover them by hostname.";
        add(
            Field::nested(format_args!("spec.listeners[{index}].tls.certificateRefs")),
            ignored("LBC does not read certificateRefs", fix),
        );
    }
    let Some(gateway) = member.gateway().filter(|_| member.kind() == Kind::Gateway) else { return };
    if gateway.spec.tls.is_some() {
        let fix = "For client certificates, set mutualAuthentication in the LoadBalancerConfiguration.";
        add(
            Field::At("spec.tls"),
            ignored("LBC does not read spec.tls, so it makes no client show a certificate", fix),
        );
    }
    if !gateway.spec.addresses.is_empty() {
        add(Field::At("spec.addresses"), ignored("LBC does not read addresses: AWS chooses an ALB's", "Remove them."));
    }
}

fn of_rule(cx: &CheckContext<'_>, route: &Member, rule: &RouteRule, add: &mut impl FnMut(String, Finding)) {
    let unread = [
        ("timeouts", &rule.timeouts, "An ALB has only idle_timeout.timeout_seconds, in loadBalancerAttributes."),
        ("retry", &rule.retry, "An ALB does not retry: leave that to the client."),
        ("sessionPersistence", &rule.session_persistence, "Set stickiness in a TargetGroupConfiguration's attributes."),
    ];
    for (name, _, instead) in unread.into_iter().filter(|(_, value, _)| value.is_some()) {
        add(name.into(), ignored(format!("LBC does not read a rule's {name}"), format!("Remove it. {instead}")));
    }
    for (index, filter) in rule.filters.iter().enumerate().filter(|(_, it)| it.rule_configuration().is_none()) {
        if let Some(finding) = skipped_extension(cx, route, filter, "has another group or kind than LBC's") {
            add(format!("filters[{index}].extensionRef"), finding);
        }
    }
    let keeps_prefix =
        |filter: &RouteFilter| filter.request_redirect.as_ref()?.path.as_ref()?.replace_prefix_match.as_ref().map(drop);
    if let Some(index) = rule.filters.iter().position(|filter| keeps_prefix(filter).is_some()) {
        let message = "LBC makes a URL rewrite of ReplacePrefixMatch and gives the redirect no path, so it may keep the request's";
        let fix = "Check where it leads. ReplaceFullPath does set the redirect's path.";
        add(format!("filters[{index}].requestRedirect.path"), ignored(message, fix));
    }
    for (index, backend) in rule.backend_refs.iter().enumerate().filter(|(_, it)| !it.filters.is_empty()) {
        let extension = backend.filters.iter().find_map(|it| skipped_extension(cx, route, it, "is on a backend"));
        let types = some_of(backend.filters.iter().map(|filter| clip(&filter.r#type, 80)));
        let other = || ignored(format!("LBC does not read a backend's filters: {types}"), "Remove them.");
        add(format!("backendRefs[{index}].filters"), extension.unwrap_or_else(other));
    }
    for (index, written) in rule.matches.iter().flatten().enumerate() {
        if let Some((part, message, fix)) = reinterpreted(written, route.kind() == Kind::GRPCRoute) {
            add(format!("matches[{index}].{part}"), Finding::new(MATCH_CHANGED, Impact::Risk, message).fix(fix));
        }
    }
}

fn skipped_extension(cx: &CheckContext<'_>, route: &Member, filter: &RouteFilter, why: &str) -> Option<Finding> {
    let name = &filter.extension_ref.as_ref()?.name;
    let meant = cx.world.get::<ListenerRuleConfiguration>(&route.key().sibling(name)).found();
    let (severity, without) = match meant {
        Some(meant) if meant.authenticates() => (Severity::Error, "to anyone, without its login"),
        Some(meant) if !meant.spec.conditions.is_empty() => (Severity::Error, "to anyone, without its source ranges"),
        _ => (Severity::Warning, "without it"),
    };
    let message = format!("The ExtensionRef to {} {why}, so the rule is served {without}", quoted(name));
    Some(Finding::new(EXTENSION_IGNORED, Impact::SilentMisroute, message).severity(severity))
}

/// The first part of a match that an ALB reads differently, with the message and the fix.
fn reinterpreted(written: &RouteMatch, is_grpc: bool) -> Option<(String, String, &'static str)> {
    const REGEX: Option<MatchType> = Some(MatchType::RegularExpression);
    let as_text = |part: String, value: &str| {
        let message = format!("The regular expression {} is used as plain text", quoted(value));
        (part, message, "Use an Exact match, in which * and ? are wildcards.")
    };
    let method = match written.method.as_deref() {
        Some(MethodMatch::Grpc { r#type: REGEX, service, method }) => service.as_ref().or(method.as_ref()),
        _ => None,
    };
    let query = written.query_params.iter().enumerate().find(|(_, it)| it.r#type == REGEX);
    let header = written.headers.iter().enumerate().find_map(|(index, header)| {
        let part = || format!("headers[{index}]");
        if header.r#type == REGEX {
            return is_grpc.then(|| as_text(part(), &header.value));
        }
        let message = || format!("The header value {} is split at its commas into alternatives", quoted(&header.value));
        (header.alternatives().len() > 1)
            .then(|| (part(), message(), "If the comma is part of the value, write it as \\,."))
    });
    let exact = written.path.as_ref().filter(|path| path.r#type == Some(MatchType::Exact));
    let path = exact.and_then(|path| path.value.as_deref()).filter(|path| pattern::has_wildcard(path)).map(|path| {
        (
            "path".to_owned(),
            format!("The Exact path {} has a wildcard", quoted(path)),
            "If it is meant as one, nothing needs to change.",
        )
    });
    let query = query.map(|(index, it)| as_text(format!("queryParams[{index}]"), &it.value));
    method.map(|value| as_text("method".into(), value)).or(query).or(header).or(path)
}
