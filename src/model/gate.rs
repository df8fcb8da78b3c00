//! The conditions that an Ingress has to meet before it is ready for traffic.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A readiness condition and its status. `F` is the finding behind a closed gate: only `albscope wait` has one.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(bound = "")]
pub struct Gate<F = ()> {
    pub kind: GateKind,
    #[serde(rename = "waiting")]
    pub status: GateStatus<F>,
}

/// The gates, in the order in which they usually open. The engine neither evaluates nor stores the first three.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum GateKind {
    #[serde(skip_deserializing)]
    Exists,
    /// The owning controller accepts the Ingress, and is not failing.
    #[serde(skip_deserializing)]
    Reconciled,
    #[serde(skip_deserializing)]
    Address,
    AlbActive,
    Certificates,
    Rules,
    BackendPresent,
    HealthyTarget,
    /// A gate from a later release of albscope. It cannot be skipped.
    #[serde(other)]
    Unknown,
}

/// A gate's status. The engine's gates are only open or closed, and are stored as null or as the reason.
#[derive(Clone, Debug, PartialEq)]
pub enum GateStatus<F = ()> {
    /// The gate's condition is met.
    Open,
    /// The gate's condition is not met.
    Closed { why: String, finding: Option<Box<F>> },
    /// A read from AWS is pending.
    Loading,
    /// The gate would be closed, but the annotation `by` skips it.
    Waived { why: String, by: &'static str },
    /// The status cannot be determined, which does not block readiness.
    Unchecked(String),
}

impl GateKind {
    pub fn with<F>(self, status: GateStatus<F>) -> Gate<F> {
        Gate { kind: self, status }
    }

    /// Whether the gate is soft, which means that an operator can skip it.
    pub fn is_soft(self) -> bool {
        matches!(self, Self::BackendPresent | Self::HealthyTarget)
    }
}

impl<F: Clone> GateStatus<F> {
    pub fn because(why: impl Into<String>, finding: Option<&F>) -> Self {
        Self::Closed { why: why.into(), finding: finding.cloned().map(Box::new) }
    }
}

impl<F> GateStatus<F> {
    pub fn closed(why: impl Into<String>) -> Self {
        Self::Closed { why: why.into(), finding: None }
    }

    pub fn why_closed(&self) -> Option<&str> {
        if let Self::Closed { why, .. } = self { Some(why) } else { None }
    }

    pub fn is_blocking(&self) -> bool {
        matches!(self, Self::Closed { .. } | Self::Loading)
    }
}

impl<F> Serialize for GateStatus<F> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.why_closed().serialize(to)
    }
}

impl<'de, F> Deserialize<'de> for GateStatus<F> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(Option::<String>::deserialize(from)?.map_or(Self::Open, Self::closed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_is_a_kind_and_a_reason() {
        let stored = r#"[{"kind":"alb-active","waiting":null},{"kind":"healthy-target","waiting":"none"}]"#;
        let gates: Vec<Gate> = serde_json::from_str(stored).unwrap();
        assert_eq!(gates[1], GateKind::HealthyTarget.with(GateStatus::closed("none")));
        assert_eq!(serde_json::to_string(&gates).unwrap(), stored);

        let later: Vec<Gate> = serde_json::from_str(r#"[{"kind":"warm-up"},{"kind":"address"}]"#).unwrap();
        assert_eq!(later, vec![GateKind::Unknown.with(GateStatus::Open); 2]);
        assert!(!GateKind::Unknown.is_soft());
    }
}
