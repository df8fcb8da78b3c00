//! Where a session's Kubernetes objects come from.

use std::sync::Arc;

use futures::future::OptionFuture;
use jiff::Timestamp;

use super::live::{LiveCluster, SourceChange};
use crate::cluster::{ClusterError, KubeOptions, PluginPrompt};
use crate::files::Manifests;
use crate::ports::ClientAccess;
use crate::session::{ExtraReads, SessionEvent, SourceInfo, SourceState, UserRequest};
use crate::sim::Demo;

pub enum DataSource {
    Cluster(Box<LiveCluster>),
    Demo(Box<Demo>),
    Files { name: String, unread: Vec<SessionEvent>, at: Timestamp },
}

impl DataSource {
    /// Connects to a cluster, with `overlay` laid over it.
    pub async fn cluster(
        target: KubeOptions,
        access: ClientAccess,
        overlay: Option<Arc<Manifests>>,
        prompt: PluginPrompt,
    ) -> Result<Self, ClusterError> {
        Ok(Self::Cluster(Box::new(LiveCluster::open(target, access, overlay, prompt).await?)))
    }

    pub fn demo() -> Self {
        Self::Demo(Box::new(Demo::new(Timestamp::now())))
    }

    /// Fails if the source is a cluster whose Ingresses cannot be listed.
    pub fn check(&self) -> impl Future<Output = Result<(), ClusterError>> + use<> {
        let cluster = if let Self::Cluster(cluster) = self { Some(cluster.watch.cluster().clone()) } else { None };
        async { OptionFuture::from(cluster.map(async |cluster| cluster.check().await)).await.unwrap_or(Ok(())) }
    }

    /// Waits until there may be events to take, or returns the result of a requested change. Cancel safe.
    pub(super) async fn changed(&mut self) -> Option<Result<SourceChange, String>> {
        match self {
            Self::Cluster(cluster) => return cluster.changed().await,
            Self::Demo(demo) => super::wait_until(demo.next_due()).await,
            Self::Files { .. } => std::future::pending().await,
        }
        None
    }

    pub(super) fn take(&mut self, now: Timestamp) -> Vec<SessionEvent> {
        match self {
            Self::Cluster(cluster) => cluster.take(now),
            Self::Demo(demo) => demo.advance(now).into_iter().map(SessionEvent::Cluster).collect(),
            Self::Files { unread, .. } => std::mem::take(unread),
        }
    }

    /// Tells a live cluster what to read beyond its usual lists.
    pub(super) fn watch(&mut self, reads: &ExtraReads) {
        if let Self::Cluster(cluster) = self {
            cluster.watch.want(&reads.secrets, &Default::default(), &reads.queries);
            cluster.watch.want_targets(reads.targets);
        }
    }

    pub(super) fn request(&mut self, request: &UserRequest) -> Result<(), String> {
        match (self, request) {
            (Self::Cluster(cluster), _) => cluster.request(request),
            (_, UserRequest::SwitchNamespace(_)) => {
                return Err("Switching needs a live cluster. Filter with / instead".into());
            }
            _ => {}
        }
        Ok(())
    }

    pub fn info(&self) -> SourceInfo {
        match self {
            Self::Cluster(cluster) => cluster.info(),
            Self::Demo(_) => SourceInfo::new("demo", SourceState::Live),
            Self::Files { name, at, .. } => SourceInfo::new(name, SourceState::Frozen { at: *at }),
        }
    }
}
