//! Validating admission webhooks, which can block the deletion of an Ingress.

use serde::{Deserialize, Serialize};

use super::{LabelSelector, Metadata};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct ValidatingWebhookConfiguration {
    pub metadata: Metadata,
    #[serde(default)]
    pub webhooks: Vec<Webhook>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Webhook {
    pub name: String,
    pub client_config: WebhookClient,
    pub failure_policy: FailurePolicy,
    pub namespace_selector: LabelSelector,
    pub object_selector: LabelSelector,
    pub rules: Vec<WebhookRule>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
pub enum FailurePolicy {
    #[default]
    Fail,
    Ignore,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WebhookClient {
    pub service: Option<WebhookService>,
    /// The CA bundle, as base64-encoded PEM.
    pub ca_bundle: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct WebhookService {
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WebhookRule {
    pub api_groups: Vec<String>,
    pub operations: Vec<String>,
    pub resources: Vec<String>,
}
