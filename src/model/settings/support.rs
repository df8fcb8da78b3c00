//! What albscope's own engine makes of each annotation.

use crate::model::{AuthMethod, Demand, Origin};

/// The shared settings that it does not implement, and without which the ALB would be less protected than was asked.
const UNIMPLEMENTED_PROTECTION: &[&str] = &["mutual-authentication", "waf-acl-id", "wafv2-acl-arn", "wafv2-acl-name"];

/// The shared settings that it deploys.
pub const DEPLOYED: &[&str] = &[
    "inbound-cidrs",
    "ip-address-type",
    "listen-ports",
    "listener-attributes",
    "load-balancer-attributes",
    "manage-backend-security-group-rules",
    "scheme",
    "security-group-prefix-lists",
    "security-groups",
    "ssl-policy",
    "ssl-redirect",
    "subnets",
    "tags",
];

/// The shared settings that decide who can reach the load balancer.
pub const PROTECTIVE: &[&str] = &["inbound-cidrs", "security-group-prefix-lists", "security-groups"];

/// Where a member asks for a protection that the engine cannot give.
pub fn unimplemented_protections(demand: &Demand) -> impl Iterator<Item = &Origin> {
    let is_off = |value: &str| matches!(value, "" | "none" | "off");
    let claims = demand
        .claims
        .iter()
        .filter(move |it| UNIMPLEMENTED_PROTECTION.contains(&it.setting.name) && !is_off(&it.value));
    let garbled = demand.invalid.iter().filter(|it| UNIMPLEMENTED_PROTECTION.contains(&&*it.origin.field.short()));
    let jwt =
        demand.routing.all().filter_map(|route| route.auth.as_ref()).filter(|auth| auth.method == AuthMethod::Jwt);
    claims.map(|it| &it.origin).chain(garbled.map(|it| &it.origin)).chain(jwt.map(|auth| &auth.origin))
}

/// CloudFormation would replace `{{resolve:…}}` with a secret, read with the engine's rights.
pub fn is_reference(text: &str) -> bool {
    text.contains("{{")
}
