//! The checks of a Gateway's own objects. Those of its ALB and its backends are the ones that Ingresses have.

pub mod controller;
pub mod deletion;
pub mod ignored;
pub mod parents;
pub mod rules;

use super::events::causes::{self, UNEXPLAINED};
use super::{auth, backends, capacity, hazards, quotas, redirects, refusals, shadows, traffic};
use crate::diagnose::{CheckContext, Code, Finding, Impact, Severity};
use crate::model::gateway::{GatewayFault, GatewayFaultKind, in_gateway_terms};
use crate::model::{Kind, LbcChange, placeholder};

/// The faults for which LBC stops before its build. It then posts no Event, and cannot delete the Gateway either.
const BEFORE_BUILD: [Code; 6] = [
    controller::DISABLED,
    parents::CLASS_MISSING,
    parents::CONFIGURATION_MISSING,
    parents::LISTENER_INVALID,
    rules::WEIGHT_INVALID,
    rules::BACKEND_GATEWAY,
];

const FEWER_RULES: &str =
    "Each hostname of each match is a rule on each port. Use fewer, another Gateway, or have the quota raised.";

/// The fixes for a Gateway, of the codes whose general fix is an Ingress's.
const REMEDIES: [(Code, &str); 18] = [
    (capacity::RULES_NEAR_QUOTA, FEWER_RULES),
    (quotas::RULES_OVER_QUOTA, FEWER_RULES),
    (hazards::ALB_OPENED, "Keep the setting. If the change is meant, pass --ignore alb-opened."),
    (hazards::REQUESTS_TAKEN, "Narrow the match. If the change is meant, pass --ignore requests-taken."),
    (
        causes::UNDISCOVERED,
        "Issue a certificate for the host in the cluster's region, then retry: ACM does not wake LBC.",
    ),
    (
        auth::AUTH_ON_HTTP,
        "Give the route's parentRefs the sectionName of an HTTPS listener, and redirect HTTP in another route.",
    ),
    (backends::EXTERNAL_NAME_BACKEND, "Route to a Service with pods, or use a RequestRedirect filter."),
    (
        backends::IPV6_NEEDS_DUALSTACK,
        "Give the Service the IPv4 family alone, or set ipAddressType to dualstack in the LoadBalancerConfiguration.",
    ),
    (
        redirects::REDIRECT_LOOP,
        "Attach the redirecting route to the HTTP listener alone, with sectionName, or redirect to another host or path.",
    ),
    (
        traffic::registration::ENDPOINTS_WITHOUT_POD,
        "Register the addresses in a target group of your own, and name it in a backend of the kind TargetGroupName.",
    ),
    (causes::QUOTA, "Raise the quota that the error names in Service Quotas, or move routes to another Gateway."),
    (causes::SUBNETS, "Name two subnets in different zones in loadBalancerSubnets, or tag them for discovery."),
    (causes::TARGET_GROUP, "Correct the name in the backend of the kind TargetGroupName."),
    (
        causes::SECRET_FORBIDDEN,
        "Give LBC's service account get, list and watch on the Secret, with a Role and RoleBinding.",
    ),
    (causes::NOT_ISSUED, "Complete the certificate's validation, or name another."),
    (causes::STRAY_TAG, "Restore the missing tag, or remove gateway.k8s.aws.alb/stack if the resource is not LBC's."),
    (
        causes::AWS_REFUSED,
        "Correct the value that the error names. The route or configuration edited last is the first suspect.",
    ),
    (
        UNEXPLAINED,
        "Search LBC's log for the Gateway's name. The route or configuration edited last is the first suspect.",
    ),
];

/// Runs the checks on the manifests of a Gateway's group.
pub fn configuration(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    let faults = cx.model.gateway.iter().flat_map(|gateway| &gateway.faults);
    findings.extend(faults.map(|fault| describe(cx, fault).blame_origin(&fault.member, &fault.origin)));
    findings.extend(controller::disabled(cx));
    for check in [ignored::check, backends::check, auth::check, refusals::check, quotas::check, redirects::check] {
        check(cx, findings);
    }
    if cx.flags.has(LbcChange::ModelledGateways) {
        rules::check_headroom(cx, findings);
        shadows::check(cx, findings);
    }
}

fn describe(cx: &CheckContext<'_>, fault: &GatewayFault) -> Finding {
    use GatewayFaultKind::*;
    match &fault.kind {
        ClassMissing(class) => parents::class_missing(class, None),
        ClassForeign(class, controller) => parents::class_missing(class, Some(controller)),
        ConfigurationMissing(object) => parents::configuration_missing(object),
        ParametersWithoutNamespace => parents::parameters_without_namespace(fault),
        DefaultsHaveTarget(key) => parents::defaults_have_target(key),
        SelectorInvalid => parents::selector_invalid(),
        HostnameInvalid(host) => parents::hostname_invalid(host),
        ListenerDropped { name, fault, routes } => parents::listener_dropped(name, fault, routes),
        NotAttached { parent, why } => parents::not_attached(cx, &fault.member, parent, *why),
        HostnamesLost { port, route, lost } => parents::hostnames_lost(*port, route, lost),
        HostnamesUnserved(lost) => parents::hostnames_unserved(lost),
        NoCertificate(port) => parents::no_certificate(fault, *port),
        TooManyRules(rules) => rules::too_many(*rules),
        Invalid(problem) => rules::invalid(fault, problem),
        Ignored(setting) => ignored::setting(fault, setting),
        WildcardInPrefix(path) => rules::wildcard_in_prefix(path),
        WildcardInRedirect(path) => rules::wildcard_in_redirect(path),
        FilterUnsupported(name) => rules::filter_unsupported(fault, name),
        RedirectWithoutFilter => rules::redirect_without_filter(fault),
        RuleConfigurationMissing(key) => rules::configuration_missing(key),
        SeveralRuleConfigurations => rules::several_configurations(),
        RuleConfigurationRefused(why) => rules::configuration_refused(fault, why.as_deref()),
        SecretMissing(secret) => rules::secret_missing(fault, secret),
        BackendDropped { backend, fault: why, is_last } => rules::backend_dropped(fault, backend, why, *is_last),
        WeightTooHigh(weight) => rules::weight_too_high(*weight),
        GatewayAsBackend { gateway, is_programmed } => rules::gateway_as_backend(gateway, *is_programmed),
        NoBackend { has_weightless } => rules::no_backend(*has_weightless),
        TargetGroupNameTaken(name) => rules::name_taken(name.as_deref()),
        TargetGroupNameShared(name, gateway) => rules::name_shared(name, gateway),
        Downgraded { service, port } => ignored::downgraded(service, *port),
    }
}

pub fn stops_before_build(finding: &Finding) -> bool {
    finding.stops_owner()
        && (BEFORE_BUILD.contains(&finding.code) || finding.code == deletion::STUCK && finding.event.is_none())
}

/// Makes a warning of each error that rests on a placeholder, or on v3.5's behaviour where an older release runs. LBC's
/// own report of the fault makes it an error again.
pub fn soften_uncertain(cx: &CheckContext<'_>, findings: &mut [Finding]) {
    let is_older = !cx.flags.has(LbcChange::ModelledGateways);
    let is_manifest = |finding: &Finding| {
        let culprit = finding.culprit.as_ref().and_then(|key| cx.model.config(key));
        culprit.is_some_and(|config| !config.member.metadata().is_stored())
    };
    let is_grpc = |finding: &Finding| finding.culprit.as_ref().is_some_and(|key| key.member_kind() == Kind::GRPCRoute);
    for finding in findings.iter_mut().filter(|finding| finding.severity == Severity::Error) {
        let why = match finding.code {
            _ if is_manifest(finding) && placeholder(&finding.message).is_some() => {
                "unless that placeholder is filled in"
            }
            code if [controller::DISABLED, parents::CLASS_MISSING].contains(&code) => continue,
            // Only a regular expression gets such a character into a gRPC method. LBC passes it on, and no refusal is recorded.
            code if code == refusals::RULE_REFUSED && is_grpc(finding) && finding.message.contains(" in the path ") => {
                "by its documentation"
            }
            _ if is_older && finding.effect.blocks() => "which blocks a Gateway of v3.5, and may on this release",
            _ => continue,
        };
        finding.message += &format!(", {why}");
        (finding.severity, finding.effect) = (Severity::Warning, Impact::Risk);
    }
}

/// Puts the findings of the shared checks in a Gateway's words. LBC's own words stay as they are.
pub fn reword(findings: &mut [Finding]) {
    for finding in findings.iter_mut().filter(|finding| finding.code != ignored::FIELD_IGNORED) {
        let own = REMEDIES.iter().find(|(code, _)| *code == finding.code && finding.fix == code.remedy);
        finding.fix = own.map_or_else(|| in_gateway_terms(&finding.fix), |(_, fix)| (*fix).to_owned());
        if !causes::CODES.contains(&finding.code) || finding.event.is_none() {
            finding.message = in_gateway_terms(&finding.message);
        }
    }
}
