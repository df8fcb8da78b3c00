//! The flags of a process that is left running, and of the manifests that install one.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, ValueEnum, ValueHint};

use super::SubcommandFiles;
use crate::model::ObjectKey;

#[derive(Debug, Args)]
pub struct RunArgs {
    /// Serve /healthz, /readyz and /metrics here, such as 127.0.0.1:8080
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    pub listen: Option<SocketAddr>,

    /// Serve the validating webhook here, over TLS
    #[arg(long, value_name = "ADDRESS", value_parser = address, requires_all = ["webhook_cert", "webhook_key"])]
    pub webhook_listen: Option<SocketAddr>,

    /// The webhook's certificate chain, in PEM; a change takes effect at once
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, requires = "webhook_listen")]
    pub webhook_cert: Option<PathBuf>,

    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, requires = "webhook_listen")]
    pub webhook_key: Option<PathBuf>,

    /// Make the webhook warn where it would refuse
    #[arg(long, requires = "webhook_listen")]
    pub webhook_warn: bool,

    /// The format of the log on standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,

    #[command(flatten)]
    pub(super) late: SubcommandFiles,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Debug, Args)]
pub struct ManifestsArgs {
    /// The container image
    #[arg(long, value_name = "IMAGE", value_parser = NonEmptyStringValueParser::new(),
          default_value = concat!("albscope:", env!("CARGO_PKG_VERSION")))]
    pub image: String,

    /// The IAM role of the service account, where EKS Pod Identity does not supply one
    #[arg(long, value_name = "ARN", value_parser = NonEmptyStringValueParser::new())]
    pub role_arn: Option<String>,

    /// Let it read this OIDC Secret; repeatable
    #[arg(long = "secret", value_name = "NS/NAME")]
    pub secrets: Vec<ObjectKey>,

    /// Let it read every Secret
    #[arg(long, conflicts_with = "secrets")]
    pub all_secrets: bool,

    /// Add the validating webhook, with a certificate from cert-manager
    #[arg(long)]
    pub webhook: bool,

    /// Make the webhook warn where it would refuse
    #[arg(long, requires = "webhook")]
    pub webhook_warn: bool,

    /// Do without cert-manager: the authority, in PEM, behind your own Secret albscope-webhook
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, requires = "webhook")]
    pub webhook_ca: Option<PathBuf>,

    /// Add a Service, a ServiceMonitor and alert rules, for the Prometheus Operator
    #[arg(long)]
    pub monitoring: bool,

    /// Print only the ClusterRoles, to bind to people
    #[arg(long, conflicts_with_all = ["image", "role_arn", "secrets", "all_secrets", "webhook", "monitoring"])]
    pub roles_only: bool,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.parse().map_err(|_| "expected an IP address and a port, such as 127.0.0.1:8080 or [::]:8080")
}
