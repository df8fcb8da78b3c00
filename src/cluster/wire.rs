//! Parses lists and watch events. Each object is parsed separately, so a malformed object does not fail its list.

use std::time::Duration;

use http::StatusCode;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::error::RequestError;
use crate::model::{Kind, Object, ObjectKey};

/// An object that exists, but could not be parsed.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct MalformedObject {
    pub key: ObjectKey,
    pub cause: String,
}

pub(super) type ListItem = Result<Object, MalformedObject>;

pub(super) fn key_of(item: &ListItem) -> &ObjectKey {
    item.as_ref().map_or_else(|malformed| &malformed.key, Object::key)
}

pub(super) struct ListPage<'a> {
    /// The objects, for [`item`] to parse.
    pub items: Vec<&'a RawValue>,
    pub version: String,
    /// The continue token. Empty on the last page.
    pub next: String,
}

#[derive(Debug, PartialEq)]
pub(super) enum Delta {
    Changed(ListItem),
    Deleted(ObjectKey),
}

pub(super) struct WatchEvent {
    /// `None` for a bookmark.
    pub delta: Option<Delta>,
    pub version: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PartialMetadata {
    name: String,
    namespace: String,
    resource_version: String,
    r#continue: String,
}

/// The fields that are read from any watch event's payload: an object, a bookmark or an error Status.
#[derive(Default, Deserialize)]
#[serde(default)]
struct PartialObject {
    metadata: PartialMetadata,
    code: u16,
    details: StatusDetails,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StatusDetails {
    retry_after_seconds: Option<u64>,
}

impl PartialObject {
    fn of(json: &str) -> Self {
        serde_json::from_str(json).unwrap_or_default()
    }

    fn key(&self) -> ObjectKey {
        ObjectKey::new(&self.metadata.namespace, &self.metadata.name)
    }
}

pub(super) fn page(bytes: &[u8]) -> Result<ListPage<'_>, RequestError> {
    #[derive(Deserialize)]
    struct List<'a> {
        metadata: PartialMetadata,
        // Required, so that a stray JSON answer does not pass for an empty cluster.
        #[serde(borrow, deserialize_with = "Option::deserialize")]
        items: Option<Vec<&'a RawValue>>,
    }
    let list: List<'_> = serde_json::from_slice(bytes).map_err(|_| RequestError::Malformed)?;
    Ok(ListPage {
        items: list.items.unwrap_or_default(),
        version: list.metadata.resource_version,
        next: list.metadata.r#continue,
    })
}

pub(super) fn item(kind: Kind, json: &str) -> ListItem {
    Object::deserialize(kind, &mut serde_json::Deserializer::from_str(json)).map(Object::trimmed).map_err(|error| {
        MalformedObject {
            key: PartialObject::of(json).key(),
            // The parser's message quotes the offending value, so it is withheld for a Secret.
            cause: if kind == Kind::Secret { "unexpected content".into() } else { error.to_string() },
        }
    })
}

pub(super) fn watch_event(kind: Kind, line: &[u8]) -> Result<WatchEvent, RequestError> {
    #[derive(Deserialize)]
    struct RawWatchEvent<'a> {
        r#type: &'a str,
        object: &'a RawValue,
    }
    let line: RawWatchEvent<'_> = serde_json::from_slice(line).map_err(|_| RequestError::Malformed)?;
    let outline = PartialObject::of(line.object.get());
    let delta = match line.r#type {
        "ADDED" | "MODIFIED" => Some(Delta::Changed(item(kind, line.object.get()))),
        "DELETED" => Some(Delta::Deleted(outline.key())),
        "BOOKMARK" => None,
        _ => {
            let status = StatusCode::from_u16(outline.code).map_err(|_| RequestError::Malformed)?;
            return Err(RequestError::from_response(
                status,
                outline.details.retry_after_seconds.map(Duration::from_secs),
            ));
        }
    };
    Ok(WatchEvent { delta, version: outline.metadata.resource_version })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_odd_object_does_not_lose_the_list() {
        let list = br#"{"metadata": {"resourceVersion": "7", "continue": "more"}, "items": [
            {"metadata": {"name": "odd", "namespace": "shop"}, "spec": {"type": "Quantum"}},
            {"metadata": {"name": "cart", "namespace": "shop"}}]}"#;
        let page = page(list).unwrap();
        assert_eq!((page.version.as_str(), page.next.as_str()), ("7", "more"));
        assert_eq!(item(Kind::Service, page.items[0].get()).unwrap_err().key.as_str(), "shop/odd");
        assert_eq!(item(Kind::Service, page.items[1].get()).unwrap().key().as_str(), "shop/cart");
    }

    #[test]
    fn what_is_not_a_list_is_not_an_empty_one() {
        for answer in ["<html>", "{}", r#"{"kind": "Status", "metadata": {}}"#, r#"{"metadata": {}, "items": ["#] {
            assert_eq!(page(answer.as_bytes()).err(), Some(RequestError::Malformed), "{answer}");
        }
        assert!(page(br#"{"metadata": {}, "items": null}"#).unwrap().items.is_empty());
    }

    #[test]
    fn a_nodes_heartbeat_is_no_change() {
        let node = |version: &str| {
            let object = serde_json::json!({"metadata": {"name": "n", "resourceVersion": version}});
            watch_event(Kind::Node, format!(r#"{{"type": "MODIFIED", "object": {object}}}"#).as_bytes()).unwrap()
        };
        assert_eq!((node("1").delta, node("2").version.as_str()), (node("2").delta, "2"));
    }

    #[test]
    fn an_odd_secret_is_not_quoted() {
        let malformed = item(Kind::Secret, r#"{"metadata": {"name": "sso"}, "data": "hunter2"}"#).unwrap_err();
        assert!(!format!("{malformed:?}").contains("hunter2"));
    }

    #[test]
    fn bookmarks_advance_and_expiry_is_recognised() {
        let bookmark = br#"{"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "9"}}}"#;
        let event = watch_event(Kind::Ingress, bookmark).unwrap();
        assert_eq!((event.delta, event.version.as_str()), (None, "9"));
        let expired = br#"{"type": "ERROR", "object": {"kind": "Status", "metadata": {}, "code": 410}}"#;
        assert_eq!(watch_event(Kind::Ingress, expired).err(), Some(RequestError::Expired));
        let throttled = br#"{"type": "ERROR", "object": {"code": 429, "details": {"retryAfterSeconds": 7}}}"#;
        assert_eq!(watch_event(Kind::Ingress, throttled).err().unwrap().wait(), Some(Duration::from_secs(7)));
    }
}
