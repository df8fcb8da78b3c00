//! Secrets, without their values.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize, Serializer};

use super::Metadata;

/// A Secret's metadata and key names. Values are skipped, and annotations, which can repeat them, are dropped.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(from = "WireSecret")]
pub struct Secret {
    pub metadata: Metadata,
    #[serde(rename = "data", serialize_with = "without_values")]
    pub keys: BTreeSet<String>,
}

fn without_values<S: Serializer>(keys: &BTreeSet<String>, to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(keys.iter().map(|key| (key, "")))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireSecret {
    metadata: Metadata,
    #[serde(default)]
    data: BTreeMap<String, IgnoredAny>,
    #[serde(default)]
    string_data: BTreeMap<String, IgnoredAny>,
}

impl From<WireSecret> for Secret {
    fn from(mut wire: WireSecret) -> Self {
        (wire.metadata.annotations, wire.metadata.undeclared, wire.metadata.managers) = Default::default();
        let keys = wire.data.into_keys().chain(wire.string_data.into_keys()).collect();
        Self { metadata: wire.metadata, keys }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_key_names_survive() {
        let secret: Secret = serde_json::from_str(
            r#"{"metadata": {"name": "sso", "annotations": {"copy": "hunter2"}},
                "data": {"clientID": "hunter2"}, "stringData": {"clientSecret": "hunter2"}}"#,
        )
        .unwrap();
        assert_eq!(Vec::from_iter(&secret.keys), ["clientID", "clientSecret"]);
        assert!(!format!("{secret:?}").contains("hunter2"));
    }
}
