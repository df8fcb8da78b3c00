//! The kinds of Gateway API, and the three with which LBC configures a Gateway.
//!
//! A field that the API server would default is optional here, since a manifest may leave it out.

mod configuration;
mod document;
mod route;

use jiff::Timestamp;
use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize};

pub use self::configuration::*;
pub use self::route::*;
use super::{Kind, LabelOperator, LabelSelector, Metadata};
use crate::model::{ObjectKey, ObjectRef};

/// The `controllerName` of LBC's classes for ALBs, which is also its finalizer and the source of its Events.
pub const GATEWAY_CONTROLLER: &str = "gateway.k8s.aws/alb";

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct GatewayClass {
    pub metadata: Metadata,
    pub spec: GatewayClassSpec,
    #[serde(default)]
    pub status: GatewayStatus,
}

impl GatewayClass {
    /// Whether the class is for LBC's ALBs.
    pub fn is_lbcs(&self) -> bool {
        self.spec.controller_name == GATEWAY_CONTROLLER
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GatewayClassSpec {
    pub controller_name: String,
    pub parameters_ref: Option<Reference>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Gateway {
    pub metadata: Metadata,
    pub spec: GatewaySpec,
    #[serde(default)]
    pub status: GatewayStatus,
}

impl Gateway {
    pub fn address(&self) -> Option<&str> {
        self.status.addresses.first().map(|address| address.value.as_str()).filter(|address| !address.is_empty())
    }

    pub fn parameters(&self) -> Option<&Reference> {
        self.spec.infrastructure.as_ref()?.parameters_ref.as_ref()
    }

    /// Whether LBC has its finalizer on the Gateway, which it adds after the first build.
    pub fn is_claimed(&self) -> bool {
        self.metadata.finalizers.iter().any(|finalizer| finalizer == GATEWAY_CONTROLLER)
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GatewaySpec {
    pub gateway_class_name: String,
    #[serde(deserialize_with = "bounded")]
    pub listeners: Box<[GatewayListener]>,
    pub infrastructure: Option<Infrastructure>,
    pub allowed_listeners: Option<Allowed>,
    #[serde(default)]
    pub addresses: Box<[GatewayAddress]>,
    pub tls: Option<Present>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Infrastructure {
    pub parameters_ref: Option<Reference>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct GatewayAddress {
    pub value: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GatewayListener {
    pub name: String,
    pub port: u16,
    pub protocol: String,
    pub hostname: Option<String>,
    pub allowed_routes: Option<Allowed>,
    pub tls: Option<ListenerTls>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListenerTls {
    pub certificate_refs: Box<[Reference]>,
}

/// The routes that a listener takes, or the ListenerSets that a Gateway takes.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Allowed {
    pub namespaces: Option<AllowedNamespaces>,
    pub kinds: Box<[AllowedKind]>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct AllowedNamespaces {
    pub from: Option<FromNamespaces>,
    pub selector: Option<LabelSelector>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum FromNamespaces {
    All,
    Selector,
    Same,
    None,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct AllowedKind {
    pub kind: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct GatewayStatus {
    pub addresses: Box<[GatewayAddress]>,
    pub conditions: Box<[GatewayCondition]>,
}

impl GatewayStatus {
    pub fn accepted(&self) -> Option<&GatewayCondition> {
        self.conditions.iter().find(|condition| &*condition.r#type == "Accepted")
    }

    pub fn programmed(&self) -> Option<&GatewayCondition> {
        self.conditions.iter().find(|condition| &*condition.r#type == "Programmed")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GatewayCondition {
    pub r#type: Box<str>,
    pub status: ConditionStatus,
    pub reason: Box<str>,
    pub message: Box<str>,
    pub observed_generation: Option<u64>,
    pub last_transition_time: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
pub enum ConditionStatus {
    True,
    False,
    #[default]
    Unknown,
}

impl GatewayCondition {
    pub fn is_true(&self) -> bool {
        self.status == ConditionStatus::True
    }

    /// Whether the condition was set for the spec that the object has now.
    pub fn is_current(&self, object: &Metadata) -> bool {
        self.observed_generation.is_none_or(|seen| seen >= object.generation.into())
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct ListenerSet {
    pub metadata: Metadata,
    pub spec: ListenerSetSpec,
    #[serde(default)]
    pub status: GatewayStatus,
}

impl ListenerSet {
    pub fn parent(&self) -> Option<ObjectRef> {
        self.spec.parent_ref.parent(&self.metadata.key).filter(|parent| parent.kind == Kind::Gateway)
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListenerSetSpec {
    pub parent_ref: Reference,
    #[serde(deserialize_with = "bounded")]
    pub listeners: Box<[GatewayListener]>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct ReferenceGrant {
    pub metadata: Metadata,
    pub spec: GrantSpec,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct GrantSpec {
    pub from: Box<[GrantParty]>,
    pub to: Box<[GrantParty]>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct GrantParty {
    #[serde(default)]
    pub group: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
}

/// A reference to another object: a parent, parameters, a certificate, an extension or a target.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reference {
    pub group: Option<Box<str>>,
    pub kind: Option<Box<str>>,
    pub namespace: Option<Box<str>>,
    pub name: Box<str>,
    pub section_name: Option<Box<str>>,
    pub port: Option<u16>,
}

impl Reference {
    /// The key of the object that is meant, where `from` holds the reference.
    pub fn key(&self, from: &ObjectKey) -> ObjectKey {
        ObjectKey::new(self.namespace.as_deref().unwrap_or(from.namespace()), &self.name)
    }

    /// The Gateway or ListenerSet that a parent reference names. LBC ignores the API group.
    pub fn parent(&self, from: &ObjectKey) -> Option<ObjectRef> {
        let kind = self.kind.as_deref().map_or(Some(Kind::Gateway), |kind| kind.parse().ok())?;
        matches!(kind, Kind::Gateway | Kind::ListenerSet).then(|| ObjectRef::new(kind, self.key(from)))
    }
}

/// A mapping that LBC does not read, so that only its presence is kept.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Present {}

impl<'de> Deserialize<'de> for Present {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        IgnoredAny::deserialize(from).map(|_| Self {})
    }
}

/// Deserializes a list whose length multiplies the work. The limit is four times the highest in Gateway API's schemas.
fn bounded<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Box<[T]>, D::Error> {
    const MAX_ITEMS: usize = 256;
    let list = Box::<[T]>::deserialize(from)?;
    match list.len() {
        ..=MAX_ITEMS => Ok(list),
        length => Err(D::Error::custom(format!("it has {length} items, far more than the API server admits"))),
    }
}

impl LabelSelector {
    /// Whether Kubernetes can parse the selector, which the schema of a custom resource does not ensure.
    pub fn is_valid(&self) -> bool {
        let is_value = |text: &str| {
            let is_plain = |c: char| c.is_ascii_alphanumeric();
            text.len() <= 63
                && text.chars().all(|c| is_plain(c) || "-_.".contains(c))
                && (text.is_empty() || (text.starts_with(is_plain) && text.ends_with(is_plain)))
        };
        let is_key = |key: &str| {
            let (prefix, name) = key.split_once('/').unwrap_or(("none", key));
            prefix.split('.').chain([name]).all(|part| !part.is_empty() && is_value(part))
        };
        self.match_labels.iter().all(|(key, value)| is_key(key) && is_value(value))
            && self.match_expressions.iter().all(|it| {
                let takes_values = matches!(it.operator, LabelOperator::In | LabelOperator::NotIn);
                it.operator != LabelOperator::Invalid
                    && takes_values != it.values.is_empty()
                    && is_key(&it.key)
                    && it.values.iter().all(|value| is_value(value))
            })
    }
}
