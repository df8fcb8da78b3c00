//! Keys and references that identify Kubernetes objects.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};

use super::Kind;

/// An object's `namespace/name`, or just `name` if it is cluster-scoped.
///
/// Keys sort bytewise as written, which is also how LBC breaks ties in `group.order`.
///
/// A Gateway and its routes often share a name, so [as members of a group](ObjectRef::member_key) they have their kind
/// in front: `HTTPRoute shop/web`. Such a key is shown with the kind, and serialized without it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
pub struct ObjectKey(Arc<str>);

impl ObjectKey {
    pub fn new(namespace: &str, name: &str) -> Self {
        match namespace {
            "" => Self::global(name),
            _ => Self([namespace, "/", name].concat().into()),
        }
    }

    pub fn global(name: &str) -> Self {
        Self(name.into())
    }

    /// The object called `name` in the same namespace.
    pub fn sibling(&self, name: &str) -> Self {
        Self::new(self.namespace(), name)
    }

    /// Empty for a cluster-scoped object.
    pub fn namespace(&self) -> &str {
        self.without_kind().split_once('/').map_or("", |(namespace, _)| namespace)
    }

    pub fn name(&self) -> &str {
        self.0.split_once('/').map_or(&self.0, |(_, name)| name)
    }

    /// The kind of the group member that has this key.
    pub fn member_kind(&self) -> Kind {
        self.split_kind().map_or(Kind::Ingress, |(kind, _)| kind)
    }

    /// The object that is the group member with this key.
    pub fn member_object(&self) -> ObjectRef {
        match self.split_kind() {
            Some((kind, key)) => ObjectRef::new(kind, Self(key.into())),
            None => ObjectRef::new(Kind::Ingress, self.clone()),
        }
    }

    /// Parses `NAMESPACE/NAME`, or `KIND/NAMESPACE/NAME` for one of a Gateway's members.
    pub fn parse_member(text: &str) -> Result<Self, ParseKeyError> {
        let with_kind = text.split_once('/').and_then(|(kind, key)| {
            let kind = Kind::GATEWAY_MEMBERS.into_iter().find(|it| kind.eq_ignore_ascii_case(it.into()))?;
            Some(ObjectRef::new(kind, key.parse().ok()?).member_key())
        });
        with_kind.map_or_else(|| text.parse(), Ok)
    }

    pub fn without_kind(&self) -> &str {
        self.split_kind().map_or(&self.0, |(_, key)| key)
    }

    /// No namespace starts with a capital letter, so most keys are told apart at their first byte.
    fn split_kind(&self) -> Option<(Kind, &str)> {
        let (kind, key) = self.0.starts_with(|c: char| c.is_ascii_uppercase()).then(|| self.0.split_once(' '))??;
        Some((kind.parse().ok().filter(|kind| Kind::GATEWAY_MEMBERS.contains(kind))?, key))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl Serialize for ObjectKey {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.without_kind())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("expected NAMESPACE/NAME")]
pub struct ParseKeyError;

impl FromStr for ObjectKey {
    type Err = ParseKeyError;

    fn from_str(text: &str) -> Result<Self, ParseKeyError> {
        match text.split('/').collect::<Vec<_>>()[..] {
            [namespace, name] if !namespace.is_empty() && !name.is_empty() => Ok(Self(text.into())),
            _ => Err(ParseKeyError),
        }
    }
}

/// A reference to a Kubernetes object, by kind and key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectRef {
    pub kind: Kind,
    pub key: ObjectKey,
}

impl ObjectRef {
    pub fn new(kind: Kind, key: ObjectKey) -> Self {
        Self { kind, key }
    }

    /// The object's key as a member of a group.
    pub fn member_key(&self) -> ObjectKey {
        if self.kind == Kind::Ingress { self.key.clone() } else { ObjectKey(self.to_string().into()) }
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.key)
    }
}
