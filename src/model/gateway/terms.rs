//! The names that settings have for a Gateway. The checks of an ALB, which both kinds of group share, use an Ingress's.

use itertools::Itertools;

/// Each annotation, or value of one, with its counterpart in Gateway API or in LBC's configuration kinds.
const TERMS: [(&str, &str); 28] = [
    ("backend-protocol", "protocol"),
    ("backend-protocol-version", "protocolVersion"),
    ("certificate-arn", "listenerConfigurations"),
    ("customer-owned-ipv4-pool", "customerOwnedIpv4Pool"),
    ("healthcheck-interval-seconds", "healthCheckInterval"),
    ("healthcheck-path", "healthCheckPath"),
    ("healthcheck-port", "healthCheckPort"),
    ("healthcheck-protocol", "healthCheckProtocol"),
    ("healthcheck-timeout-seconds", "healthCheckTimeout"),
    ("inbound-cidrs", "sourceRanges"),
    ("ip-address-type", "ipAddressType"),
    ("ipam-ipv4-pool-id", "ipv4IPAMPoolId"),
    ("listener-attributes", "listenerAttributes"),
    ("load-balancer-attributes", "loadBalancerAttributes"),
    ("load-balancer-name", "loadBalancerName"),
    ("manage-backend-security-group-rules", "manageBackendSecurityGroupRules"),
    ("minimum-load-balancer-capacity", "minimumLoadBalancerCapacity"),
    ("mutual-authentication", "mutualAuthentication"),
    ("security-group-prefix-lists", "securityGroupPrefixes"),
    ("security-groups", "securityGroups"),
    ("shield-advanced-protection", "shieldConfiguration"),
    ("ssl-policy", "sslPolicy"),
    ("success-codes", "matcher"),
    ("target-node-labels", "nodeSelector"),
    ("target-type", "targetType"),
    ("wafv2-acl-arn", "wafV2"),
    ("HTTP_301", "301"),
    ("HTTP_302", "302"),
];

/// Renames the settings in a sentence. Only a word on its own counts, so an object's name or a quoted value stays.
pub fn in_gateway_terms(text: &str) -> String {
    let rename = |word: &str| {
        let (name, rest) = word.split_at(word.find([',', '.', ':', '/']).unwrap_or(word.len()));
        let term = TERMS.iter().find(|(annotation, _)| *annotation == name);
        term.map_or_else(|| word.to_owned(), |(_, term)| format!("{term}{rest}"))
    };
    text.split(' ').map(rename).join(" ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_settings_name_is_renamed() {
        let text = r#"Set target-type, or ssl-policy:443 of shop/target-type to "ssl-policy" with --certificate-arn."#;
        assert_eq!(
            super::in_gateway_terms(text),
            text.replacen("target-type", "targetType", 1).replace("ssl-policy:", "sslPolicy:")
        );
    }
}
