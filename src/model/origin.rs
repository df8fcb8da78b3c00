//! The object and field that a setting's value came from.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Kind, ObjectKey, ObjectRef};

/// The prefix of every annotation that configures an ALB.
pub const ALB_PREFIX: &str = "alb.ingress.kubernetes.io/";

/// A field of an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Field {
    /// An annotation, by its name without [`ALB_PREFIX`].
    Alb(Cow<'static, str>),
    /// Any other annotation, by its full key.
    Annotation(Cow<'static, str>),
    /// A dotted path from the object's root, such as `spec.ingressClassName`.
    At(&'static str),
    /// A dotted path that passes through lists, such as `spec.rules[0].filters[1]`.
    Nested(Arc<str>),
    /// The `host` of one of an Ingress's rules.
    Host { rule: usize },
    /// The `path` of one of a rule's HTTP paths.
    Path { rule: usize, path: usize },
    /// The `backend` of one of a rule's HTTP paths.
    Backend { rule: usize, path: usize },
}

/// One segment of the path from an object's root to a field.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(untagged)]
pub enum FieldSegment<'a> {
    Key(Cow<'a, str>),
    Index(usize),
}

impl FieldSegment<'_> {
    pub fn key(&self) -> Option<&str> {
        if let Self::Key(key) = self { Some(key) } else { None }
    }

    pub fn into_owned(self) -> FieldSegment<'static> {
        match self {
            Self::Key(key) => FieldSegment::Key(key.into_owned().into()),
            Self::Index(index) => FieldSegment::Index(index),
        }
    }
}

impl Field {
    pub fn alb(name: impl Into<Cow<'static, str>>) -> Self {
        Self::Alb(name.into())
    }

    pub fn nested(path: impl fmt::Display) -> Self {
        Self::Nested(path.to_string().into())
    }

    /// The field `name` within this one.
    pub fn child(&self, name: impl fmt::Display) -> Self {
        Self::nested(format_args!("{self}.{name}"))
    }

    /// The index of the route's rule that the field lies in, and of the rule's match if it lies in one.
    pub fn route_position(&self) -> Option<(usize, Option<usize>)> {
        let Self::Nested(path) = self else { return None };
        let (rule, rest) = path.strip_prefix("spec.rules[")?.split_once(']')?;
        let position = rest.strip_prefix(".matches[").and_then(|rest| rest.split_once(']')?.0.parse().ok());
        Some((rule.parse().ok()?, position))
    }

    pub fn annotation_key(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::Alb(name) => Some(format!("{ALB_PREFIX}{name}").into()),
            Self::Annotation(key) => Some(Cow::Borrowed(key)),
            _ => None,
        }
    }

    /// The path to this field, for finding it in a YAML document.
    pub fn steps(&self) -> Vec<FieldSegment<'_>> {
        let keys = |path: &'static str| path.split('.').map(|key| FieldSegment::Key(key.into()));
        let in_rule = |rule| keys("spec.rules").chain([FieldSegment::Index(rule)]);
        let in_path = |rule, path| in_rule(rule).chain(keys("http.paths")).chain([FieldSegment::Index(path)]);
        match *self {
            Self::Alb(_) | Self::Annotation(_) => {
                keys("metadata.annotations").chain(self.annotation_key().map(FieldSegment::Key)).collect()
            }
            Self::At(path) => keys(path).collect(),
            Self::Nested(ref path) => {
                let parts = path.split(['.', '[', ']']).filter(|part| !part.is_empty());
                parts.map(|part| part.parse().map_or(FieldSegment::Key(part.into()), FieldSegment::Index)).collect()
            }
            Self::Host { rule } => in_rule(rule).chain(keys("host")).collect(),
            Self::Path { rule, path } => in_path(rule, path).chain(keys("path")).collect(),
            Self::Backend { rule, path } => in_path(rule, path).chain(keys("backend")).collect(),
        }
    }

    /// The field's name for use in a message: an annotation loses its prefix.
    pub fn short(&self) -> String {
        match self {
            Self::Alb(name) | Self::Annotation(name) => name.to_string(),
            _ => self.to_string(),
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Alb(name) => write!(f, "metadata.annotations[{ALB_PREFIX}{name}]"),
            Self::Annotation(key) => write!(f, "metadata.annotations[{key}]"),
            Self::At(path) => f.write_str(path),
            Self::Nested(path) => f.write_str(path),
            Self::Host { rule } => write!(f, "spec.rules[{rule}].host"),
            Self::Path { rule, path } => write!(f, "spec.rules[{rule}].http.paths[{path}].path"),
            Self::Backend { rule, path } => write!(f, "spec.rules[{rule}].http.paths[{path}].backend"),
        }
    }
}

/// A field of a particular object: a member of a group, or an object that configures it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin {
    pub object: ObjectRef,
    pub field: Field,
    /// The document that has the field, where files define the object more than once.
    pub definition: Option<Definition>,
}

/// One document of the files that were read, by its position among them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Definition(pub u32);

impl Origin {
    pub fn new(kind: Kind, key: &ObjectKey, field: Field) -> Self {
        Self { object: ObjectRef::new(kind, key.clone()), field, definition: None }
    }

    /// A field of the group member with this key.
    pub fn member(key: &ObjectKey, field: Field) -> Self {
        Self { object: key.member_object(), field, definition: None }
    }

    /// The field `name` within this one.
    pub fn child(&self, name: impl fmt::Display) -> Self {
        Self { field: self.field.child(name), ..self.clone() }
    }

    pub fn is_in_member(&self, key: &ObjectKey) -> bool {
        self.object.kind == key.member_kind() && self.object.key.as_str() == key.without_kind()
    }
}

/// The text goes in a sentence about a member, so it names the object only if that is of another kind.
impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.object.kind {
            kind if kind.is_member() => f.write_str(&self.field.short()),
            _ => write!(f, "{} on {}", self.field.short(), self.object),
        }
    }
}

/// A setting's value, with the object and field that it came from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sourced<T> {
    pub value: T,
    pub origin: Origin,
}

impl<T> Sourced<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Sourced<U> {
        Sourced { value: convert(self.value), origin: self.origin }
    }
}

impl<T> Sourced<Option<T>> {
    pub fn transpose(self) -> Option<Sourced<T>> {
        Some(Sourced { value: self.value?, origin: self.origin })
    }
}
