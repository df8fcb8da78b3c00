//! One Ingress's settings for the load balancer as a whole.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Annotations, InvalidValue, ValueError, syntax};
use crate::model::objects::{KeyValue, ParamsSpec, StringMap, SubnetSelector};
use crate::model::{LbcChange, LbcFlags, LbcVersion, Sourced};
use crate::text::quoted;

const MAX_NAME_LEN: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
#[derive(strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Scheme {
    Internal,
    InternetFacing,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[serde(rename_all = "camelCase")]
pub enum IpAddressType {
    #[strum(serialize = "ipv4")]
    Ipv4,
    #[strum(serialize = "dualstack")]
    Dualstack,
    #[strum(serialize = "dualstack-without-public-ipv4")]
    DualstackWithoutPublicIpv4,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SubnetSetting {
    /// Subnet ids or Name tags, from the annotation.
    Listed(Vec<String>),
    /// A selector from IngressClassParams. LBC never treats it as equal to a list, even if both give the same subnets.
    Selected(SubnetSelector),
}

impl fmt::Display for SubnetSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Listed(names) => names.iter().sorted().format(", ").fmt(f),
            Self::Selected(SubnetSelector { ids, tags }) => {
                let tags = tags.iter().map(|(key, values)| format!("{key}={}", values.iter().sorted().format("|")));
                write!(f, "{} (from Params)", ids.iter().sorted().cloned().chain(tags).format(", "))
            }
        }
    }
}

/// A string map in which each entry has its own origin.
pub type SourcedMap = BTreeMap<String, Sourced<String>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LoadBalancerSettings {
    pub name: Option<Sourced<String>>,
    pub scheme: Option<Sourced<Scheme>>,
    pub ip_address_type: Option<Sourced<IpAddressType>>,
    pub subnets: Option<Sourced<SubnetSetting>>,
    pub security_groups: Option<Sourced<Vec<String>>>,
    pub manage_backend_rules: Option<Sourced<bool>>,
    pub customer_owned_pool: Option<Sourced<String>>,
    pub ipam_pool: Option<Sourced<String>>,
    pub minimum_capacity: Option<Sourced<i32>>,
    /// The attributes from the annotation only. Those in IngressClassParams apply to the group, not to a member.
    pub attributes: SourcedMap,
    pub tags: SourcedMap,
    pub wafv2_arn: Option<Sourced<String>>,
    pub wafv2_name: Option<Sourced<String>>,
    pub waf_classic: Option<Sourced<String>>,
    pub shield: Option<Sourced<bool>>,
}

impl LoadBalancerSettings {
    /// `group_params` are the first member's Params. `own_security_groups` says if any member names security groups.
    pub fn read(
        annotations: Annotations<'_>,
        flags: &LbcFlags,
        group_params: &ParamsSpec,
        own_security_groups: bool,
    ) -> Self {
        let a = annotations;
        let reads_capacity = group_params.minimum_load_balancer_capacity.is_none();
        let capacity = reads_capacity.then(|| a.parsed_by_version("minimum-load-balancer-capacity", read_capacity));
        let name = a.overridable("load-balancer-name", "spec.loadBalancerName", |p| Some(&p.load_balancer_name));
        let scheme = a.overridable("scheme", "spec.scheme", |p| p.scheme.as_ref());
        let ip_address_type = a.overridable("ip-address-type", "spec.ipAddressType", |p| p.ip_address_type.as_ref());
        let selected = a.param("spec.subnets", |p| p.subnets.clone().map(SubnetSetting::Selected));
        let wafv2_arn = a.overridable("wafv2-acl-arn", "spec.wafv2AclArn", |p| Some(&p.wafv2_acl_arn));
        let wafv2_name = a.overridable("wafv2-acl-name", "spec.wafv2AclName", |p| Some(&p.wafv2_acl_name));
        let manage = own_security_groups.then(|| a.parsed("manage-backend-security-group-rules", syntax::boolean));
        let filled =
            |text: Option<Sourced<&str>>| text.filter(|text| !text.value.is_empty()).map(|t| t.map(Into::into));
        Self {
            name: a.check(name, read_name),
            scheme: a.check(scheme, syntax::choice),
            ip_address_type: a.check(ip_address_type, |text| match syntax::choice(text)? {
                IpAddressType::DualstackWithoutPublicIpv4 => {
                    since(LbcChange::DualstackWithoutPublicIpv4, flags, text, "dualstack")
                        .map(|()| IpAddressType::DualstackWithoutPublicIpv4)
                }
                known => Ok(known),
            }),
            subnets: selected.or_else(|| a.list("subnets").map(|names| names.map(SubnetSetting::Listed))),
            security_groups: a.list("security-groups"),
            manage_backend_rules: manage.flatten(),
            customer_owned_pool: a.parsed("customer-owned-ipv4-pool", |pool| match pool {
                "" => Err(ValueError::new("it is empty", "the id of a pool")),
                _ => Ok(pool.to_owned()),
            }),
            ipam_pool: filled(a.text("ipam-ipv4-pool-id")),
            minimum_capacity: capacity.flatten().and_then(Sourced::transpose),
            attributes: keyed(a.map("load-balancer-attributes")),
            tags: read_tags(a, flags),
            wafv2_arn: a.check(wafv2_arn, |arn| match arn {
                "none" => since(LbcChange::WebAclNone, flags, arn, "an ARN, or remove it").map(|()| arn.into()),
                _ => Ok(arn.into()),
            }),
            wafv2_name: filled(wafv2_name),
            waf_classic: filled(a.text("waf-acl-id").or_else(|| a.text("web-acl-id"))),
            shield: a.parsed("shield-advanced-protection", syntax::boolean),
        }
    }
}

/// Refuses a value that only a later release accepts.
fn since(change: LbcChange, flags: &LbcFlags, value: &str, instead: &str) -> Result<(), ValueError> {
    let what = || format!("{} needs LBC {}, and this is {}", quoted(value), change.since(), flags.version);
    if flags.has(change) { Ok(()) } else { Err(ValueError::new(what(), instead)) }
}

fn read_name(name: &str) -> Result<String, ValueError> {
    if name.len() > MAX_NAME_LEN {
        let what = format!("{} has {} characters", quoted(name), name.len());
        return Err(ValueError::new(what, format!("a name of at most {MAX_NAME_LEN} characters")));
    }
    Ok(name.to_owned())
}

fn read_capacity(text: &str, version: LbcVersion) -> Result<Option<i32>, ValueError> {
    const FORM: &str = "CapacityUnits=<number>";
    let mut units = None;
    for (key, value) in syntax::map(text, version).map_err(|problem| ValueError::new(problem.what, FORM))? {
        if key != "CapacityUnits" {
            return Err(ValueError::new(format!("{} is not a capacity key", quoted(&key)), FORM));
        }
        units = Some(
            syntax::integer(&value)
                .or_else(|error| if version.has(LbcChange::StrictCapacity) { Err(error) } else { Ok(0) })?,
        );
    }
    Ok(units)
}

/// The annotation's tags, overlaid with those of the Params.
pub(super) fn read_tags(annotations: Annotations<'_>, flags: &LbcFlags) -> SourcedMap {
    let mut tags = keyed(annotations.map("tags"));
    tags.extend(keyed(annotations.param("spec.tags", |params| Some(pairs(&params.tags)))));
    reserved_tags(&tags, flags).for_each(|invalid| annotations.refuse(invalid.origin, invalid.value));
    tags
}

pub fn reserved_tags(tags: &SourcedMap, flags: &LbcFlags) -> impl Iterator<Item = InvalidValue> {
    tags.iter().filter(|(key, _)| flags.external_managed_tags.contains(*key)).map(|(key, tag)| {
        let what = format!("the controller's --external-managed-tags reserves the key {}", quoted(key));
        Sourced { value: ValueError::advising(what, "remove that key"), origin: tag.origin.clone() }
    })
}

pub fn pairs(list: &[KeyValue]) -> StringMap {
    list.iter().map(|pair| (pair.key.clone(), pair.value.clone())).collect()
}

pub fn keyed(map: Option<Sourced<StringMap>>) -> SourcedMap {
    let Some(Sourced { value: map, origin }) = map else { return SourcedMap::new() };
    map.into_iter().map(|(key, value)| (key, Sourced { value, origin: origin.clone() })).collect()
}
