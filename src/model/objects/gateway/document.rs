//! Gateway API's objects as documents, to be compared or shown whatever their kind.

use std::sync::Arc;

use serde_json::{Value, json, to_value};

use crate::model::Object;
use crate::model::objects::Resource;

/// What the API server fills in: the key of the mapping or of its list, the field and the value.
const DEFAULTS: [(&str, &str, &str); 20] = [
    ("parentRefs", "group", "gateway.networking.k8s.io"),
    ("parentRefs", "kind", "Gateway"),
    ("parentRef", "group", "gateway.networking.k8s.io"),
    ("parentRef", "kind", "Gateway"),
    ("backendRefs", "kind", "Service"),
    ("backendRefs", "weight", "1"),
    ("path", "type", "PathPrefix"),
    ("path", "value", "/"),
    ("headers", "type", "Exact"),
    ("queryParams", "type", "Exact"),
    ("method", "type", "Exact"),
    ("requestRedirect", "statusCode", "302"),
    ("namespaces", "from", "Same"),
    ("certificateRefs", "group", ""),
    ("certificateRefs", "kind", "Secret"),
    ("targetReference", "group", ""),
    ("targetReference", "kind", "Service"),
    ("fixedResponseConfig", "contentType", "text/plain"),
    ("authenticateOIDCConfig", "onUnauthenticatedRequest", "authenticate"),
    ("authenticateCognitoConfig", "onUnauthenticatedRequest", "authenticate"),
];

impl Object {
    /// The fields that are kept of one of a Gateway's objects, without the empty ones. `None` for any other kind.
    pub fn gateway_document(&self) -> Option<Value> {
        let document = match self {
            Self::Gateway(object) => to_value(&**object),
            Self::GatewayClass(object) => to_value(&**object),
            Self::ListenerSet(object) => to_value(&**object),
            Self::ReferenceGrant(object) => to_value(&**object),
            Self::LoadBalancerConfiguration(object) => to_value(&**object),
            Self::TargetGroupConfiguration(object) => to_value(&**object),
            Self::ListenerRuleConfiguration(object) => to_value(&**object),
            other => to_value(other.route()?),
        };
        Some(pruned(document.ok()?, "", &[]))
    }

    /// The spec without the API server's defaults, so that a manifest equals the object that was made from it.
    pub fn gateway_spec(&self) -> Option<Value> {
        Some(pruned(self.gateway_document()?["spec"].take(), "", &DEFAULTS))
    }

    /// Gives one of a Gateway's objects the status of `live`, or none.
    pub fn take_gateway_status(&mut self, live: Option<&Self>) {
        fn status<T: Resource, S: Default>(live: Option<&Object>, get: fn(&T) -> S) -> S {
            live.and_then(T::of).map(|live| get(live)).unwrap_or_default()
        }
        macro_rules! take {
            ($($kind:ident),*) => {
                match self {
                    $(Self::$kind(new) => Arc::make_mut(new).status = status::<super::$kind, _>(live, |it| it.status.clone()),)*
                    _ => {}
                }
            };
        }
        take!(Gateway, GatewayClass, ListenerSet, HTTPRoute, GRPCRoute, ListenerRuleConfiguration);
    }
}

/// `value`, which is found under `key`, without its empty fields and those that have their default.
fn pruned(value: Value, key: &str, defaults: &[(&str, &str, &str)]) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(|item| pruned(item, key, defaults)).collect(),
        Value::Object(fields) => {
            let is_kept = |(name, value): &(String, Value)| {
                let text = || value.as_str().map_or_else(|| value.to_string(), String::from);
                // A mapping that LBC does not read is kept empty, to show that it is there.
                let is_marker = ["timeouts", "retry", "sessionPersistence"].contains(&name.as_str());
                let is_default = (name == "matches" && *value == json!([{}]) && !defaults.is_empty())
                    || defaults
                        .iter()
                        .any(|(parent, field, default)| (*parent, *field) == (key, name) && text() == *default);
                !is_default && !value.is_null() && *value != json!([]) && (is_marker || *value != json!({}))
            };
            let fields = fields.into_iter().map(|(name, value)| (pruned(value, &name, defaults), name));
            Value::Object(fields.map(|(value, name)| (name, value)).filter(is_kept).collect())
        }
        scalar => scalar,
    }
}
