//! The annotations that exist, without their prefix.

pub const EXACT: &[&str] = &[
    "acm-pca-arn",
    "auth-idp-cognito",
    "auth-idp-oidc",
    "auth-on-unauthenticated-request",
    "auth-scope",
    "auth-session-cookie",
    "auth-session-timeout",
    "auth-type",
    "backend-protocol",
    "backend-protocol-version",
    "certificate-arn",
    "create-acm-cert",
    "customer-owned-ipv4-pool",
    "dry-run-plan",
    "enable-frontend-nlb",
    "frontend-nlb-attributes",
    "frontend-nlb-eip-allocations",
    "frontend-nlb-healthcheck-healthy-threshold-count",
    "frontend-nlb-healthcheck-interval-seconds",
    "frontend-nlb-healthcheck-path",
    "frontend-nlb-healthcheck-port",
    "frontend-nlb-healthcheck-protocol",
    "frontend-nlb-healthcheck-success-codes",
    "frontend-nlb-healthcheck-timeout-seconds",
    "frontend-nlb-healthcheck-unhealthy-threshold-count",
    "frontend-nlb-listener-port-mapping",
    "frontend-nlb-scheme",
    "frontend-nlb-security-groups",
    "frontend-nlb-subnets",
    "frontend-nlb-tags",
    "group.name",
    "group.order",
    "healthcheck-interval-seconds",
    "healthcheck-path",
    "healthcheck-port",
    "healthcheck-protocol",
    "healthcheck-timeout-seconds",
    "healthy-threshold-count",
    "inbound-cidrs",
    "ip-address-type",
    "ipam-ipv4-pool-id",
    "jwt-validation",
    "listen-ports",
    "load-balancer-attributes",
    "load-balancer-name",
    "manage-backend-security-group-rules",
    "minimum-load-balancer-capacity",
    "multi-cluster-target-group",
    "mutual-authentication",
    "scheme",
    "security-group-prefix-lists",
    "security-groups",
    "shield-advanced-protection",
    "ssl-policy",
    "ssl-redirect",
    "subnets",
    "success-codes",
    "tags",
    "target-group-attributes",
    "target-node-labels",
    "target-type",
    "unhealthy-threshold-count",
    "use-regex-path-match",
    "waf-acl-id",
    "wafv2-acl-arn",
    "wafv2-acl-name",
    "web-acl-id",
];

/// These are followed by a dot and the name of a backend.
pub const PER_BACKEND: &[&str] = &["actions", "conditions", "transforms"];

/// These are followed by a dot and a port.
pub const PER_PORT: &[&str] = &["listener-attributes", "target-control-port"];

pub fn exists(name: &str) -> bool {
    let in_family = |(family, _)| PER_BACKEND.contains(&family) || PER_PORT.contains(&family);
    EXACT.binary_search(&name).is_ok() || name.split_once('.').is_some_and(in_family)
}

/// The real name that `typo` is closest to, if it is close to any.
pub fn nearest(typo: &str) -> Option<String> {
    let lowercase = typo.to_lowercase();
    let in_families = typo
        .split_once('.')
        .into_iter()
        .flat_map(|(_, rest)| PER_BACKEND.iter().chain(PER_PORT).map(move |family| format!("{family}.{rest}")));
    let similarity = |name: &String| strsim::normalized_damerau_levenshtein(&lowercase, &name.to_lowercase());
    let scored = EXACT.iter().map(|name| (*name).to_owned()).chain(in_families).map(|name| (similarity(&name), name));
    scored
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .filter(|(score, _)| *score >= 0.65)
        .map(|(_, name)| name)
        .or_else(|| abbreviated(&lowercase).map(Into::into))
}

/// The name that `short` leaves words out of, or cuts words of: the shortest that begins so, else the only one.
fn abbreviated(short: &str) -> Option<&'static str> {
    const GAPS: [char; 3] = ['-', '.', '_'];
    let fits = |name: &&str| {
        let mut words = name.split(GAPS);
        short.split(GAPS).all(|part| part.len() >= 3 && words.any(|word| word.starts_with(part)))
    };
    let names: Vec<_> = EXACT.iter().copied().filter(fits).collect();
    let begun = names.iter().filter(|name| name.starts_with(short)).min_by_key(|name| name.len());
    begun.or(names.first().filter(|_| names.len() == 1)).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_can_be_searched() {
        assert!(EXACT.is_sorted());
    }

    #[test]
    fn a_typo_leads_to_the_real_name() {
        assert_eq!(nearest("certificate-arns").as_deref(), Some("certificate-arn"));
        assert_eq!(nearest("group-name").as_deref(), Some("group.name"));
        assert_eq!(nearest("schema").as_deref(), Some("scheme"));
        assert_eq!(nearest("action.login").as_deref(), Some("actions.login"));
        assert_eq!(nearest("group").as_deref(), Some("group.name"));
        assert_eq!(nearest("order").as_deref(), Some("group.order"));
        assert_eq!(nearest("cert-arn").as_deref(), Some("certificate-arn"));
        assert_eq!([nearest("owner"), nearest("name")], [None, None]);
    }
}
