//! Loads the kubeconfig and selects a context, by kubectl's rules.

use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::ClusterError;
use crate::text::quoted;

/// The flags that select the cluster, the namespace and the user.
#[derive(Clone, Debug, Default)]
pub struct KubeOptions {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// `None` for all namespaces.
    pub namespace: Option<String>,
    pub impersonate: Option<String>,
    pub request_timeout: Option<Duration>,
    pub lease_namespace: Option<String>,
}

pub(super) struct KubeContext {
    pub config: Config,
    pub context: String,
    pub contexts: Vec<String>,
}

impl KubeOptions {
    /// The name of the context that a connection would use. `None` without a usable kubeconfig.
    pub fn context_name(&self) -> Option<String> {
        self.context.clone().or_else(|| merge(&self.paths()).ok()??.current_context)
    }

    fn paths(&self) -> Vec<PathBuf> {
        self.kubeconfig.clone().map_or_else(default_paths, |path| vec![path])
    }

    pub(super) async fn resolve(&self) -> Result<KubeContext, ClusterError> {
        let paths = self.paths();
        let mut resolved = match merge(&paths)? {
            Some(kubeconfig) => self.select(kubeconfig).await?,
            None => self
                .in_cluster()
                .ok_or_else(|| ClusterError::NoKubeconfig(paths.iter().map(|path| path.display()).join(" or ")))?,
        };
        if let Some(user) = &self.impersonate {
            resolved.config.auth_info.impersonate = Some(user.clone());
        }
        // kube would silently retry for minutes, while the screen showed the data as live.
        resolved.config.default_retry = false;
        Ok(resolved)
    }

    async fn select(&self, kubeconfig: Kubeconfig) -> Result<KubeContext, ClusterError> {
        let contexts: Vec<_> = kubeconfig.contexts.iter().map(|context| context.name.clone()).collect();
        let unusable = |problem| Err(ClusterError::Context { problem, known: contexts.clone() });
        let context = match self.context.as_ref().or(kubeconfig.current_context.as_ref()) {
            Some(name) if contexts.contains(name) => name.clone(),
            Some(name) if !name.is_empty() => {
                return unusable(format!("the kubeconfig has no context {}", quoted(name)));
            }
            _ => return unusable("the kubeconfig has no current context".into()),
        };
        let options = KubeConfigOptions { context: Some(context.clone()), ..KubeConfigOptions::default() };
        let config = Config::from_custom_kubeconfig(kubeconfig, &options).await;
        let config = config.map_err(|error| ClusterError::Kubeconfig(error.to_string()))?;
        Ok(KubeContext { config, context, contexts })
    }

    /// The Pod's service account, unless `--kubeconfig` or `--context` is given.
    fn in_cluster(&self) -> Option<KubeContext> {
        if self.kubeconfig.is_some() || self.context.is_some() {
            return None;
        }
        Some(KubeContext { config: Config::incluster().ok()?, context: "in-cluster".into(), contexts: Vec::new() })
    }
}

fn default_paths() -> Vec<PathBuf> {
    let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let paths: Vec<_> = std::env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty()).collect();
    if paths.is_empty() { vec![std::env::home_dir().unwrap_or_default().join(".kube/config")] } else { paths }
}

/// Merges kubeconfig files. Missing files are skipped, and the first file to set a value wins.
fn merge(paths: &[PathBuf]) -> Result<Option<Kubeconfig>, ClusterError> {
    let mut merged: Option<Kubeconfig> = None;
    for path in paths.iter().filter(|path| path.try_exists().unwrap_or(true)) {
        let next = Kubeconfig::read_from(path).and_then(|next| merged.unwrap_or_default().merge(next));
        merged = Some(next.map_err(|error| unreadable(path, &error))?);
    }
    Ok(merged)
}

fn unreadable(path: &Path, error: &KubeconfigError) -> ClusterError {
    let path = path.display();
    ClusterError::Kubeconfig(match error {
        // The parser's own message quotes the lines nearby, and those can hold a token.
        KubeconfigError::Parse(error) => match error.location() {
            Some(location) => format!("{path} is malformed at line {}", location.line()),
            None => format!("{path} is malformed"),
        },
        KubeconfigError::ReadConfig(error, _) => format!("{path}: {error}"),
        _ => format!("{path}: {error}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(folder: &Path, name: &str) -> PathBuf {
        let text = format!(
            "current-context: {name}\n\
             clusters: [{{name: {name}, cluster: {{server: 'http://127.0.0.1:1/{name}'}}}}]\n\
             users: [{{name: {name}, user: {{token: t}}}}]\n\
             contexts: [{{name: {name}, context: {{cluster: {name}, user: {name}}}}}]\n"
        );
        std::fs::write(folder.join(name), text).unwrap();
        folder.join(name)
    }

    #[test]
    fn files_merge_as_in_kubectl() {
        let folder = tempfile::tempdir().unwrap();
        let paths = [folder.path().join("absent"), write(folder.path(), "staging"), write(folder.path(), "prod")];
        let merged = merge(&paths).unwrap().unwrap();
        assert_eq!(merged.current_context.as_deref(), Some("staging"));
        assert_eq!(merged.contexts.len(), 2);
    }

    #[tokio::test]
    async fn an_unknown_context_lists_the_known_ones() {
        let folder = tempfile::tempdir().unwrap();
        let kubeconfig = Some(write(folder.path(), "staging"));
        let target = KubeOptions { kubeconfig, context: Some("prod".into()), ..KubeOptions::default() };
        let message = target.resolve().await.err().unwrap().to_string();
        assert!(message.contains("prod") && message.contains("one of: staging"), "{message}");
    }

    #[test]
    fn a_malformed_file_is_not_quoted() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("config");
        std::fs::write(&path, "users:\n- name: me\n  user: {token: hunter2\ncontexts: 3\n").unwrap();
        let message = merge(&[path]).unwrap_err().to_string();
        assert!(message.contains("malformed at line") && !message.contains("hunter2"), "{message}");
    }
}
