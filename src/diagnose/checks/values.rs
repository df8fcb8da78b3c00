//! Annotations and IngressClassParams whose value the group's controller cannot use.

use crate::diagnose::code::codes;
use crate::diagnose::{CheckContext, Code, Finding};
use crate::model::settings::{InvalidValue, ValueFix};
use crate::model::{Field, ObjectKey};

codes! {
    VALUE_INVALID = "value-invalid" {
        title: "An annotation or a configuration holds a value that the controller refuses",
        meaning: "Values are not trimmed, and words are case-sensitive. One refused value stops the whole group.",
        remedy: "Correct the value; the finding says what is accepted.",
        fragments: [
            "failed to parse bool annotation", "failed to parse int32 annotation", "failed to parse int64 annotation",
            "failed to parse stringMap annotation", "invalid inbound-cidrs settings", "invalid CIDR in IngressClassParams",
            "unknown scheme", "unknown IPAddressType", "cannot be longer than 32 characters", "cannot use empty value for",
            "to set the capacity", "external managed tag key", "unknown targetType", "unsupported targetType",
            "backend protocol must be within", "backend protocol version must be within",
            "healthCheckProtocol must be within", "target control port is not supported",
            "create-acm-cert enabled but no hostnames", "invalid NLB listener port", "invalid ALB listener port",
            "invalid dns_record.client_routing_policy", "EIP allocations can only be set",
            "for Network LoadBalancers", "Either specify all", "QUIC protocol upgrade", "unsupported redirect scheme",
            // If another member has a valid value, LBC reports the invalid one as a conflict.
            "conflicting scheme", "conflicting IPAddressType", "conflicting load balancer name",
        ],
    }
    GROUP_ORDER_INVALID = "group-order-invalid" {
        title: "group.order is not a whole number from -1000 to 1000",
        meaning: "LBC fails to load the group and posts no Event on any member, so the last one may still say that all is well.",
        remedy: "Set group.order to a whole number from -1000 to 1000, or remove it.",
        fragments: ["failed to load Ingress group order", "group order must be within"],
    }
    LISTEN_PORTS_INVALID = "listen-ports-invalid" {
        title: "listen-ports is not a JSON list of protocols and ports",
        meaning: "It takes double quotes, uppercase HTTP or HTTPS, and plain numbers. A Helm value needs toJson.",
        remedy: "Write it as [{\"HTTP\":80},{\"HTTPS\":443}].",
        fragments: ["failed to parse listen-ports", "empty listen-ports", "listen port must be within", "listen protocol must be within"],
    }
    MUTUAL_TLS_INVALID = "mutual-tls-invalid" {
        title: "mutual-authentication is not valid",
        meaning: "Each entry has a port and a mode: off, passthrough or verify. Only verify takes a trust store, and it needs one.",
        remedy: "Correct the entry that the finding names.",
        fragments: ["mutualAuthentication", "Mutual Authentication mode", "advertiseTrustStoreCaNames only supports"],
    }
    ACTION_INVALID = "action-invalid" {
        title: "An actions annotation is not valid",
        meaning: "An action is a forward, a redirect or a fixed response, with the matching config. Status codes and redirect ports are strings.",
        remedy: "Correct the part that the finding names.",
        fragments: [
            "json annotation, alb.ingress.kubernetes.io/actions.", "unknown action type", "FixedResponseConfig",
            "RedirectConfig", "ForwardConfig",
        ],
    }
    CONDITION_INVALID = "condition-invalid" {
        title: "A conditions annotation is not valid",
        meaning: "It is a JSON list; each entry has a field and that field's config. A host or path takes wildcard values \
            or regular expressions, not both, and the rule's own host and path count as values.",
        remedy: "Correct the part that the finding names.",
        fragments: [
            "json annotation, alb.ingress.kubernetes.io/conditions.", "hostHeaderConfig", "pathPatternConfig",
            "httpHeaderConfig", "httpRequestMethodConfig", "queryStringConfig", "sourceIPConfig",
            "must specify exactly one of Values and RegexValues",
        ],
    }
    TRANSFORM_INVALID = "transform-invalid" {
        title: "A transforms annotation is not valid",
        meaning: "It is a JSON list of url-rewrite or host-header-rewrite entries, each with at least one rewrite.",
        remedy: "Correct the part that the finding names.",
        fragments: ["json annotation, alb.ingress.kubernetes.io/transforms.", "unknown transform type", "RewriteConfig"],
    }
    AUTH_INVALID = "auth-invalid" {
        title: "The authentication settings are not valid",
        meaning: "auth-type is none, oidc or cognito, and needs the matching auth-idp annotation. It cannot be combined with jwt-validation.",
        remedy: "Correct the annotation that the finding names.",
        fragments: [
            "json annotation, alb.ingress.kubernetes.io/auth-", "json annotation, alb.ingress.kubernetes.io/jwt-validation",
            "alb.ingress.kubernetes.io/auth-session-timeout", "unknown authType", "missing IDPConfig",
            "can't both be configured", "is a required field for", "values must not be empty",
            "resource name may not be empty",
        ],
    }
}

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    for config in &cx.model.configs {
        findings.extend(config.invalid.iter().map(|it| refused(code_for(&it.origin.field), config.key(), it)));
    }
}

pub(super) fn refused(
    code: Code,
    ingress: &ObjectKey,
    InvalidValue { value: problem, origin }: &InvalidValue,
) -> Finding {
    let fix = match &problem.remedy {
        ValueFix::SetTo(wanted) => format!("Set {origin} to {wanted}."),
        ValueFix::Advice(advice) => format!("In {origin}, {advice}."),
    };
    // A path within one of LBC's configuration kinds is long, and the fix has it whole.
    let place = match &origin.field {
        Field::Nested(path) if !origin.object.kind.is_member() => {
            format!("{} on {}", path.rsplit('.').next().unwrap_or(path), origin.object)
        }
        _ => origin.to_string(),
    };
    Finding::blocking(code, format!("{place}: {}", problem.what)).blame_origin(ingress, origin).fix(fix)
}

fn code_for(field: &Field) -> Code {
    let Field::Alb(name) = field else { return VALUE_INVALID };
    match (name.as_ref(), name.split(['.', '-']).next()) {
        ("group.order", _) => GROUP_ORDER_INVALID,
        ("listen-ports", _) => LISTEN_PORTS_INVALID,
        ("mutual-authentication", _) => MUTUAL_TLS_INVALID,
        (_, Some("actions")) => ACTION_INVALID,
        (_, Some("conditions")) => CONDITION_INVALID,
        (_, Some("transforms")) => TRANSFORM_INVALID,
        (_, Some("auth" | "jwt")) => AUTH_INVALID,
        _ => VALUE_INVALID,
    }
}
