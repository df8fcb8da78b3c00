//! IngressClasses and their parameters.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::{LabelSelector, Metadata, TypedReference};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct IngressClass {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: IngressClassSpec,
}

impl IngressClass {
    pub fn is_default(&self) -> bool {
        self.metadata.annotation("ingressclass.kubernetes.io/is-default-class") == Some("true")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct IngressClassSpec {
    pub controller: String,
    pub parameters: Option<TypedReference>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct IngressClassParams {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: ParamsSpec,
}

/// EKS Auto Mode's IngressClassParams, with its fields under LBC's names.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct AutoModeParams {
    pub metadata: Metadata,
    #[serde(default, deserialize_with = "auto_mode_spec", serialize_with = "as_auto_mode_spec")]
    pub spec: ParamsSpec,
}

fn auto_mode_spec<'de, D: Deserializer<'de>>(from: D) -> Result<ParamsSpec, D::Error> {
    let mut spec = Map::deserialize(from)?;
    rename_fields(&mut spec, |own, of_lbc| (own, of_lbc));
    // Subnets are only compared between members, so the selector is kept as text.
    if let Some(subnets) = spec.get_mut("subnets").and_then(Value::as_object_mut)
        && let Some(tags) = subnets.remove("matchTags")
    {
        subnets.insert("tags".into(), json!({"matchTags": [tags.to_string()]}));
    }
    ParamsSpec::deserialize(Value::Object(spec)).map_err(serde::de::Error::custom)
}

fn as_auto_mode_spec<S: Serializer>(spec: &ParamsSpec, to: S) -> Result<S::Ok, S::Error> {
    let mut spec = json!(spec);
    spec.as_object_mut().into_iter().for_each(|spec| rename_fields(spec, |own, of_lbc| (of_lbc, own)));
    spec.serialize(to)
}

/// `direction` takes a field's name in Auto Mode and in LBC, and returns its old and its new name.
fn rename_fields(
    spec: &mut Map<String, Value>,
    direction: fn(&'static str, &'static str) -> (&'static str, &'static str),
) {
    let rename = |object: &mut Map<String, Value>, (old, new): (&str, &str)| {
        object.remove(new);
        object.remove(old).map(|value| object.insert(new.into(), value));
    };
    rename(spec, direction("certificateARNs", "certificateArn"));
    let listeners = spec.get_mut("listeners").and_then(Value::as_array_mut).into_iter().flatten();
    listeners.filter_map(Value::as_object_mut).for_each(|it| rename(it, direction("attributes", "listenerAttributes")));
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ParamsSpec {
    pub namespace_selector: LabelSelector,
    pub group: Option<ParamsGroup>,
    pub scheme: Option<String>,
    pub ip_address_type: Option<String>,
    pub load_balancer_name: String,
    pub ssl_policy: String,
    pub ssl_redirect_port: String,
    #[serde(rename = "inboundCIDRs")]
    pub inbound_cidrs: Vec<String>,
    pub certificate_arn: Vec<String>,
    #[serde(rename = "prefixListsIDs")]
    pub prefix_lists: Vec<String>,
    #[serde(rename = "PrefixListsIDs")]
    pub legacy_prefix_lists: Vec<String>,
    pub wafv2_acl_arn: String,
    pub wafv2_acl_name: String,
    pub target_type: String,
    pub subnets: Option<SubnetSelector>,
    pub tags: Vec<KeyValue>,
    pub load_balancer_attributes: Vec<KeyValue>,
    pub listeners: Vec<ParamsListener>,
    pub minimum_load_balancer_capacity: Option<ParamsCapacity>,
    pub ipam_configuration: Option<ParamsIpam>,
}

impl ParamsSpec {
    pub fn listener_attributes(&self, port: u16, protocol: &str) -> &[KeyValue] {
        let listener = self.listeners.iter().find(|it| it.port == i32::from(port) && it.protocol == protocol);
        listener.map_or(&[], |listener| &listener.listener_attributes)
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct ParamsGroup {
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct SubnetSelector {
    pub ids: Vec<String>,
    pub tags: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, serde::Serialize)]
#[serde(default)]
pub struct KeyValue {
    pub key: String,
    pub value: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ParamsListener {
    pub protocol: String,
    pub port: i32,
    pub listener_attributes: Vec<KeyValue>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ParamsCapacity {
    pub capacity_units: i32,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct ParamsIpam {
    #[serde(rename = "ipv4IPAMPoolId")]
    pub ipv4_pool: Option<String>,
}
