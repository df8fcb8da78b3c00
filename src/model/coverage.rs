//! How much of the cluster could be read, which distinguishes a missing object from an unknown one.

use serde::{Deserialize, Serialize};

use super::ObjectKey;

/// The extent to which the objects of one Kubernetes kind have been read.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Coverage {
    /// The first list has yet to arrive.
    Loading,
    /// All objects were listed, so an object that is not cached does not exist.
    Complete,
    /// All objects in this namespace were listed.
    Namespace(String),
    /// Objects are read on demand, by name or by selector.
    OnRequest,
    /// The kind was not listed, though some of its objects may be cached.
    Unchecked(CoverageGap),
}

/// The reason why a Kubernetes or AWS resource could not be read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "kebab-case")]
pub enum CoverageGap {
    Loading,
    Forbidden,
    /// The API does not serve the kind: its CRD is missing.
    NotInstalled,
    NotInFiles,
    /// Only one namespace was read.
    OtherNamespaces,
    /// The resource was not found, but may exist where albscope cannot see it.
    NotVisible,
    /// No attempt was made to read the resource.
    NotRead,
    NoRegion,
    NoCredentials,
    /// The AWS credentials have expired.
    Expired,
    Throttled,
    /// The account or region that was read seems not to be the cluster's.
    WrongAccount,
    Failed(String),
}

impl CoverageGap {
    /// The reason's stable name in reports.
    pub fn name(&self) -> &'static str {
        self.into()
    }
}

impl Coverage {
    /// Returns the reason why an object that is absent from the cache might still exist, if there is one.
    pub fn gap_at(&self, key: &ObjectKey) -> Option<CoverageGap> {
        match self {
            Self::Namespace(namespace) if namespace == key.namespace() => None,
            Self::OnRequest => Some(CoverageGap::Loading),
            _ => self.gap(),
        }
    }

    /// Returns the reason why the cached objects might be incomplete, if there is one.
    pub fn gap(&self) -> Option<CoverageGap> {
        match self {
            Self::Complete | Self::OnRequest => None,
            Self::Loading => Some(CoverageGap::Loading),
            Self::Namespace(_) => Some(CoverageGap::OtherNamespaces),
            Self::Unchecked(gap) => Some(gap.clone()),
        }
    }
}

/// The result of looking up an object by name.
#[derive(Clone, Debug, PartialEq)]
pub enum Lookup<T> {
    Found(T),
    Missing,
    Unknown(CoverageGap),
}

impl<T: Clone> Lookup<&T> {
    pub fn cloned(self) -> Lookup<T> {
        self.map(T::clone)
    }
}

impl<T> Lookup<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Lookup<U> {
        match self {
            Self::Found(found) => Lookup::Found(convert(found)),
            Self::Missing => Lookup::Missing,
            Self::Unknown(gap) => Lookup::Unknown(gap),
        }
    }

    pub fn found(self) -> Option<T> {
        match self {
            Self::Found(found) => Some(found),
            Self::Missing | Self::Unknown(_) => None,
        }
    }
}
