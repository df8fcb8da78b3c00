//! LBC's settings for a Gateway's load balancer, its target groups and its rules.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Present, Reference};
use crate::model::objects::{KeyValue, LabelSelector, Metadata, StringMap};
use crate::model::{ObjectKey, ObjectRef};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct LoadBalancerConfiguration {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: LoadBalancerSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LoadBalancerSpec {
    pub merging_mode: Option<String>,
    pub load_balancer_name: Option<String>,
    pub scheme: Option<String>,
    pub ip_address_type: Option<String>,
    pub customer_owned_ipv4_pool: Option<String>,
    #[serde(rename = "ipv4IPAMPoolId")]
    pub ipam_pool: Option<String>,
    pub load_balancer_subnets: Option<Vec<SubnetConfiguration>>,
    pub load_balancer_subnets_selector: Option<BTreeMap<String, Vec<String>>>,
    pub listener_configurations: Vec<ListenerConfiguration>,
    pub security_groups: Option<Vec<String>>,
    pub security_group_prefixes: Option<Vec<String>>,
    pub source_ranges: Option<Vec<String>>,
    pub load_balancer_attributes: Vec<KeyValue>,
    pub tags: StringMap,
    pub manage_backend_security_group_rules: Option<bool>,
    pub minimum_load_balancer_capacity: Option<Capacity>,
    pub waf_v2: Option<WebAcl>,
    pub shield_configuration: Option<Shield>,
    pub default_target_group_configuration: Option<Reference>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SubnetConfiguration {
    pub identifier: String,
    pub eip_allocation: Option<String>,
    #[serde(rename = "privateIPv4Allocation")]
    pub private_ipv4_allocation: Option<String>,
    pub ipv6_allocation: Option<String>,
    #[serde(rename = "sourceNatIPv6Prefix")]
    pub source_nat_ipv6_prefix: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListenerConfiguration {
    pub protocol_port: String,
    pub default_certificate: Option<String>,
    #[serde(default)]
    pub certificates: Vec<String>,
    pub ssl_policy: Option<String>,
    pub mutual_authentication: Option<MutualAuthentication>,
    #[serde(default)]
    pub listener_attributes: Vec<KeyValue>,
    pub quic_enabled: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MutualAuthentication {
    pub mode: String,
    pub trust_store: Option<String>,
    pub ignore_client_certificate_expiry: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Capacity {
    pub capacity_units: i32,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct WebAcl {
    #[serde(rename = "webACL")]
    pub web_acl: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Shield {
    pub enabled: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct TargetGroupConfiguration {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: TargetGroupSpec,
}

impl TargetGroupConfiguration {
    /// The object that it configures. `None` for a Gateway's defaults.
    pub fn target(&self) -> Option<ObjectRef> {
        let reference = self.spec.target_reference.as_ref()?;
        let kind = reference.kind.as_deref().unwrap_or("Service").parse().ok()?;
        Some(ObjectRef::new(kind, self.metadata.key.sibling(&reference.name)))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TargetGroupSpec {
    pub target_reference: Option<Reference>,
    pub default_configuration: TargetGroupProps,
    pub route_configurations: Box<[RouteConfiguration]>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RouteConfiguration {
    pub route_identifier: RouteIdentifier,
    pub target_group_props: TargetGroupProps,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct RouteIdentifier {
    pub kind: Option<String>,
    pub namespace: Option<String>,
    pub name: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TargetGroupProps {
    pub target_group_name: Option<Box<str>>,
    pub ip_address_type: Option<Box<str>>,
    pub health_check_config: Option<Box<HealthCheckConfig>>,
    pub node_selector: Option<Box<LabelSelector>>,
    pub target_group_attributes: Box<[KeyValue]>,
    pub target_type: Option<Box<str>>,
    pub protocol: Option<Box<str>>,
    pub protocol_version: Option<Box<str>>,
    pub target_control_port: Option<i32>,
    pub tags: StringMap,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HealthCheckConfig {
    pub health_check_port: Option<String>,
    pub health_check_protocol: Option<String>,
    pub health_check_path: Option<String>,
    pub health_check_interval: Option<i32>,
    pub health_check_timeout: Option<i32>,
    pub healthy_threshold_count: Option<i32>,
    pub unhealthy_threshold_count: Option<i32>,
    pub matcher: Option<HealthCheckMatcher>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HealthCheckMatcher {
    pub http_code: Option<String>,
    pub grpc_code: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct ListenerRuleConfiguration {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: RuleSpec,
    pub status: Option<RuleStatus>,
}

impl ListenerRuleConfiguration {
    /// The OIDC Secret that it needs.
    pub fn secret(&self) -> Option<ObjectKey> {
        let oidc = self.spec.actions.iter().find_map(|action| action.authenticate_oidc_config.as_ref())?;
        Some(self.metadata.key.sibling(&oidc.secret.name))
    }

    pub fn authenticates(&self) -> bool {
        self.spec.actions.iter().any(RuleAction::authenticates)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct RuleSpec {
    #[serde(deserialize_with = "super::bounded")]
    pub actions: Box<[RuleAction]>,
    #[serde(deserialize_with = "super::bounded")]
    pub conditions: Box<[RuleCondition]>,
    pub tags: StringMap,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct RuleStatus {
    pub accepted: Option<bool>,
    pub message: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RuleAction {
    pub r#type: String,
    pub forward_config: Option<ForwardConfig>,
    pub redirect_config: Option<RedirectConfig>,
    pub fixed_response_config: Option<FixedResponseConfig>,
    pub authenticate_cognito_config: Option<CognitoConfig>,
    #[serde(rename = "authenticateOIDCConfig")]
    pub authenticate_oidc_config: Option<OidcConfig>,
    pub jwt_validation_config: Option<Present>,
}

impl RuleAction {
    pub fn authenticates(&self) -> bool {
        matches!(self.r#type.as_str(), "authenticate-oidc" | "authenticate-cognito" | "jwt-validation")
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ForwardConfig {
    pub target_group_stickiness_config: Option<Stickiness>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Stickiness {
    pub enabled: Option<bool>,
    pub duration_seconds: Option<i32>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct RedirectConfig {
    pub query: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FixedResponseConfig {
    pub status_code: i32,
    pub content_type: Option<String>,
    pub message_body: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CognitoConfig {
    pub user_pool_arn: String,
    pub user_pool_client_id: String,
    pub user_pool_domain: String,
    pub on_unauthenticated_request: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OidcConfig {
    pub issuer: String,
    pub authorization_endpoint: String,
    pub token_endpoint: String,
    pub user_info_endpoint: String,
    pub secret: Reference,
    pub on_unauthenticated_request: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RuleCondition {
    #[serde(rename = "sourceIPConfig")]
    pub source_ip_config: Option<SourceIps>,
    pub match_indexes: Option<Vec<usize>>,
}

impl RuleCondition {
    /// Whether the condition joins a rule's match, which has this index if the rule has any.
    pub fn applies_to(&self, index: Option<usize>) -> bool {
        self.match_indexes.as_ref().is_none_or(|all| index.is_some_and(|index| all.contains(&index)))
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct SourceIps {
    #[serde(deserialize_with = "super::bounded")]
    pub values: Box<[String]>,
}
