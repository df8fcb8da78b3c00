//! A live cluster as a data source: tracks whether it is current, switches namespace, and gets a client that may write.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, OptionFuture, ready};
use jiff::Timestamp;

use crate::cluster::{Api, Cluster, ClusterError, ClusterWatch, KubeOptions, PluginPrompt};
use crate::files::Manifests;
use crate::ports::ClientAccess;
use crate::session::{SessionEvent, SourceInfo, SourceState, UserRequest};

pub struct LiveCluster {
    pub(super) watch: ClusterWatch,
    /// The cluster as it is written to. The watch may still have the client from before the operator allowed writes.
    cluster: Cluster,
    target: KubeOptions,
    state: SourceState,
    /// Files laid over the cluster, and the moment at which they count as applied.
    overlay: Option<(Arc<Manifests>, Timestamp)>,
    /// A pending change. The current client is kept until the next one has proved to work.
    pending: Option<(SourceChange, BoxFuture<'static, Result<Cluster, ClusterError>>)>,
}

#[derive(Clone, Copy)]
pub(super) enum SourceChange {
    /// Another namespace is read, from the beginning.
    Namespace,
    Writable,
}

impl LiveCluster {
    pub(super) async fn open(
        mut target: KubeOptions,
        access: ClientAccess,
        overlay: Option<Arc<Manifests>>,
        prompt: PluginPrompt,
    ) -> Result<Self, ClusterError> {
        let cluster = Cluster::connect(&target, access, prompt).await?;
        // The context is pinned, since the kubeconfig's current one may change meanwhile.
        target.context = cluster.contexts.contains(&cluster.context).then(|| cluster.context.clone());
        tracing::info!("reading context {}", cluster.context);
        let overlay = overlay.map(|manifests| (manifests, Timestamp::now()));
        let watch = ClusterWatch::follow(cluster.clone());
        Ok(Self { watch, cluster, target, state: SourceState::Connecting, overlay, pending: None })
    }

    pub(super) async fn changed(&mut self) -> Option<Result<SourceChange, String>> {
        let pending = self.pending.as_mut().map(async |(change, cluster)| (*change, cluster.await));
        tokio::select! {
            () = self.watch.changed() => None,
            Some((change, cluster)) = OptionFuture::from(pending) => Some(self.finish(change, cluster)),
        }
    }

    pub(super) fn take(&mut self, now: Timestamp) -> Vec<SessionEvent> {
        let observations = self.watch.take();
        self.update_state(now);
        let observations = observations.into_iter().map(|seen| match &self.overlay {
            Some((files, applied)) => files.overlay(seen, *applied),
            None => seen,
        });
        let (namespace, is_polling) = (self.watch.namespace().map(Into::into), self.watch.is_polling());
        let status = [SessionEvent::SourceState(self.state.clone()), SessionEvent::Watching { namespace, is_polling }];
        observations.map(SessionEvent::Cluster).chain(status).collect()
    }

    fn update_state(&mut self, now: Timestamp) {
        self.state = match (self.watch.error(), &self.state) {
            (Some(error), SourceState::Stale { since, .. }) => SourceState::Stale { since: *since, why: error.brief() },
            (Some(error), _) => {
                tracing::warn!("{error}");
                SourceState::Stale { since: now, why: error.brief() }
            }
            (None, SourceState::Connecting) if !self.watch.has_lists() => SourceState::Connecting,
            (None, SourceState::Stale { .. }) => {
                tracing::info!("the data is no longer stale");
                SourceState::Live
            }
            (None, _) => SourceState::Live,
        };
    }

    pub(super) fn api(&self) -> Api {
        self.cluster.api()
    }

    pub(super) fn request(&mut self, request: &UserRequest) {
        let (change, connecting) = match request {
            UserRequest::Refresh => return self.watch.refresh(),
            // The credentials are reused, since a credential plugin can no longer prompt on the terminal.
            UserRequest::SwitchNamespace(namespace) => {
                (SourceChange::Namespace, ready(self.cluster.clone().within(namespace.as_deref())).boxed())
            }
            UserRequest::AllowWrites => {
                let target = KubeOptions { namespace: self.watch.namespace().map(Into::into), ..self.target.clone() };
                let connecting = async move { Cluster::connect(&target, ClientAccess::Act, PluginPrompt::Never).await };
                (SourceChange::Writable, connecting.boxed())
            }
            _ => return,
        };
        let checked = async {
            let cluster = connecting.await?;
            cluster.check().await.map(|()| cluster)
        };
        self.pending = Some((change, checked.boxed()));
    }

    fn finish(&mut self, change: SourceChange, cluster: Result<Cluster, ClusterError>) -> Result<SourceChange, String> {
        self.pending = None;
        self.cluster = cluster.map_err(|error| {
            tracing::error!("not switched: {error}");
            format!("Not switched: {}", error.brief())
        })?;
        match change {
            SourceChange::Writable => tracing::info!("the operator has allowed writes to {}", self.cluster.context),
            SourceChange::Namespace => {
                (self.watch, self.state) = (ClusterWatch::follow(self.cluster.clone()), SourceState::Connecting);
                tracing::info!("switched to {}", self.watch.namespace().unwrap_or("all namespaces"));
            }
        }
        Ok(change)
    }

    pub(super) fn info(&self) -> SourceInfo {
        let Cluster { context, contexts, .. } = &self.cluster;
        let name = if self.overlay.is_some() { format!("{context} + files") } else { context.clone() };
        SourceInfo {
            namespace: self.watch.namespace().map(Into::into),
            context: self.target.context.clone(),
            contexts: contexts.clone(),
            ..SourceInfo::new(&name, self.state.clone())
        }
    }
}
