//! HTTPRoutes and GRPCRoutes, which differ only in how a match names its method.

use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};

use super::{GATEWAY_CONTROLLER, GatewayCondition, Present, Reference, bounded};
use crate::model::objects::Metadata;
use crate::model::{ObjectKey, ObjectRef};

macro_rules! route_kinds {
    ($($kind:ident),*) => {$(
        #[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
        #[serde(transparent)]
        pub struct $kind(GatewayRoute);

        impl Deref for $kind {
            type Target = GatewayRoute;

            fn deref(&self) -> &GatewayRoute {
                &self.0
            }
        }

        impl DerefMut for $kind {
            fn deref_mut(&mut self) -> &mut GatewayRoute {
                &mut self.0
            }
        }
    )*};
}

route_kinds!(HTTPRoute, GRPCRoute);

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct GatewayRoute {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: RouteSpec,
    #[serde(default)]
    pub status: RouteStatus,
}

impl GatewayRoute {
    /// The Gateways and ListenerSets that the route names, each with its index in `parentRefs`.
    pub fn parents(&self) -> impl Iterator<Item = (usize, &Reference, ObjectRef)> {
        let references = self.spec.parent_refs.iter().enumerate();
        references.filter_map(|(index, reference)| Some((index, reference, reference.parent(&self.metadata.key)?)))
    }

    /// LBC's conditions for each parent, which may be one that the route no longer names.
    pub fn reports(&self) -> impl Iterator<Item = (ObjectRef, &[GatewayCondition])> {
        let own = self.status.parents.iter().filter(|it| &*it.controller_name == GATEWAY_CONTROLLER);
        own.filter_map(|it| Some((it.parent_ref.parent(&self.metadata.key)?, &*it.conditions)))
    }

    pub fn rules(&self) -> impl Iterator<Item = (usize, &RouteRule)> {
        self.spec.rules.iter().flatten().enumerate()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RouteSpec {
    #[serde(deserialize_with = "bounded")]
    pub parent_refs: Box<[Reference]>,
    #[serde(deserialize_with = "bounded")]
    pub hostnames: Box<[String]>,
    pub rules: Option<Box<[RouteRule]>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RouteRule {
    /// An HTTPRoute's default is the path prefix `/`, which an empty list does not get.
    pub matches: Option<Box<[RouteMatch]>>,
    #[serde(deserialize_with = "bounded")]
    pub filters: Box<[RouteFilter]>,
    #[serde(deserialize_with = "bounded")]
    pub backend_refs: Box<[BackendRef]>,
    pub timeouts: Option<Present>,
    pub retry: Option<Present>,
    pub session_persistence: Option<Present>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RouteMatch {
    pub path: Option<PathMatch>,
    #[serde(deserialize_with = "bounded")]
    pub headers: Box<[ValueMatch]>,
    #[serde(deserialize_with = "bounded")]
    pub query_params: Box<[ValueMatch]>,
    pub method: Option<Box<MethodMatch>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct PathMatch {
    pub r#type: Option<MatchType>,
    pub value: Option<Box<str>>,
}

/// The types of match, in the order of their precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum MatchType {
    Exact,
    PathPrefix,
    RegularExpression,
}

/// A match on a header or a query parameter.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct ValueMatch {
    pub r#type: Option<MatchType>,
    pub name: String,
    pub value: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(untagged, expecting = "an HTTP method, or a gRPC service and method")]
pub enum MethodMatch {
    Http(String),
    Grpc { r#type: Option<MatchType>, service: Option<String>, method: Option<String> },
}

/// A filter. Of those that LBC does not support only the type is kept, since a header's value may be a credential.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RouteFilter {
    pub r#type: String,
    pub request_redirect: Option<UrlChange>,
    pub url_rewrite: Option<UrlChange>,
    pub extension_ref: Option<Reference>,
}

/// What a redirect or a rewrite changes.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct UrlChange {
    pub scheme: Option<String>,
    pub hostname: Option<String>,
    pub port: Option<u16>,
    pub path: Option<PathChange>,
    pub status_code: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PathChange {
    pub r#type: Option<String>,
    pub replace_full_path: Option<String>,
    pub replace_prefix_match: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct BackendRef {
    pub kind: Option<Box<str>>,
    pub namespace: Option<Box<str>>,
    pub name: Box<str>,
    pub port: Option<i32>,
    pub weight: Option<i32>,
    #[serde(default)]
    pub filters: Box<[RouteFilter]>,
}

impl BackendRef {
    pub fn kind(&self) -> &str {
        self.kind.as_deref().unwrap_or("Service")
    }

    pub fn key(&self, route: &ObjectKey) -> ObjectKey {
        ObjectKey::new(self.namespace.as_deref().unwrap_or(route.namespace()), &self.name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct RouteStatus {
    pub parents: Box<[ParentStatus]>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ParentStatus {
    pub parent_ref: Reference,
    #[serde(default)]
    pub controller_name: Box<str>,
    #[serde(default)]
    pub conditions: Box<[GatewayCondition]>,
}
