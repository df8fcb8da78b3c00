//! LBC's link between a target group and a Service.

use serde::Deserialize;

use super::{Metadata, PortRef};

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct TargetGroupBinding {
    pub metadata: Metadata,
    pub spec: BindingSpec,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BindingSpec {
    pub service_ref: ServiceReference,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct ServiceReference {
    pub name: String,
    pub port: PortRef,
}
