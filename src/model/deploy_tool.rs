//! The tool that deploys an object, from the marks that it leaves.

use std::fmt;

use serde::Serialize;

use super::objects::Metadata;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
pub enum DeployTool {
    Unknown,
    Helm,
    Pulumi,
    #[strum(serialize = "Argo CD")]
    ArgoCd,
    Flux,
}

/// The Helm release or GitOps application that an object belongs to.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DeployedBy {
    pub tool: DeployTool,
    /// The tool's own word, such as `release` or `Kustomization`.
    pub kind: &'static str,
    pub name: String,
}

impl DeployTool {
    pub fn of(metadata: &Metadata) -> Self {
        let manager = metadata.label("app.kubernetes.io/managed-by").unwrap_or_default();
        match DeployedBy::of(metadata).map(|deployed| deployed.tool) {
            Some(tool) if tool.reverts_edits() => tool,
            _ if manager == "pulumi" || metadata.annotations.keys().any(|key| key.starts_with("pulumi.com/")) => {
                Self::Pulumi
            }
            Some(tool) => tool,
            None if manager == "Helm" => Self::Helm,
            None => Self::Unknown,
        }
    }

    pub fn reverts_edits(self) -> bool {
        matches!(self, Self::ArgoCd | Self::Flux)
    }
}

impl DeployedBy {
    pub fn of(metadata: &Metadata) -> Option<Self> {
        let has = |key| metadata.label(key).or(metadata.annotation(key));
        let found = |tool, kind, name: &str| Self { tool, kind, name: name.into() };
        // Argo CD's default mark is a label that every chart sets, so it counts only beside Argo CD's field manager.
        let is_argos = metadata.managers.iter().any(|manager| manager.write.by.starts_with("argocd"));
        let application = (has("argocd.argoproj.io/tracking-id").and_then(|id| id.split(':').next()))
            .or(has("argocd.argoproj.io/instance"))
            .or(has("app.kubernetes.io/instance").filter(|_| is_argos));
        let flux = |kind, key| {
            let is_suspended = has("kustomize.toolkit.fluxcd.io/reconcile") == Some("disabled");
            has(key).filter(|_| !is_suspended).map(|name| found(DeployTool::Flux, kind, name))
        };
        (application.map(|name| found(DeployTool::ArgoCd, "application", name)))
            .or_else(|| flux("HelmRelease", "helm.toolkit.fluxcd.io/name"))
            .or_else(|| flux("Kustomization", "kustomize.toolkit.fluxcd.io/name"))
            .or_else(|| has("meta.helm.sh/release-name").map(|name| found(DeployTool::Helm, "release", name)))
    }
}

impl fmt::Display for DeployedBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", <&str>::from(self.tool), self.kind, self.name)
    }
}
