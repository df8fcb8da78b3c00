//! Builds a runtime and its options from the flags.

use std::sync::Arc;

use super::args::{AwsArgs, EngineArgs, SourceArgs};
use crate::aws::CallBudgets;
use crate::cluster::{ClusterError, KubeOptions, PluginPrompt};
use crate::files::Manifests;
use crate::ports::ClientAccess;
use crate::runtime::{AwsOptions, DataSource, Runtime, RuntimeOptions};
use crate::session::{EngineFlags, EngineMode, SessionOptions};

impl SourceArgs {
    pub fn target(&self) -> KubeOptions {
        KubeOptions {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
            namespace: self.scope().map(Into::into),
            impersonate: self.impersonate.clone(),
            request_timeout: self.request_timeout(),
            lease_namespace: self.engine.lease_namespace.clone(),
        }
    }

    pub fn access(&self) -> ClientAccess {
        if self.engine.act { ClientAccess::Act } else { ClientAccess::Observe }
    }

    pub async fn cluster(
        &self,
        overlay: Option<Arc<Manifests>>,
        prompt: PluginPrompt,
    ) -> Result<DataSource, ClusterError> {
        DataSource::cluster(self.target(), self.access(), overlay, prompt).await
    }

    /// Returns a runtime on the demo, or on a cluster whose Ingresses can be listed.
    pub async fn connect(&self, mode: EngineMode) -> Result<Runtime, ClusterError> {
        let source = if self.demo { DataSource::demo() } else { self.cluster(None, PluginPrompt::Allowed).await? };
        source.check().await?;
        Ok(self.runtime(source, mode, None))
    }

    /// With `budgets`, the runtime's AWS calls count against its account's rate limit there.
    pub fn runtime(&self, source: DataSource, mode: EngineMode, budgets: Option<CallBudgets>) -> Runtime {
        let args = self.clone();
        Runtime::new(source, move |namespace| {
            let mut options = args.within(namespace).options(mode);
            options.aws.budgets.clone_from(&budgets);
            options
        })
    }

    fn options(&self, mode: EngineMode) -> RuntimeOptions {
        let EngineArgs { act, vpc_id, subnets, node_security_group, backoff, lease_namespace, .. } =
            self.engine.clone();
        let (cluster_name, backoff) = (self.aws.cluster_name.clone(), backoff.unwrap_or_default());
        let engine = EngineFlags { cluster_name, vpc_id, subnets, node_security_group, backoff, lease_namespace };
        let obstacle = self.check_whole_view().err();
        RuntimeOptions {
            session: SessionOptions {
                mode,
                may_write: act,
                barrier: self.barrier,
                controller_version: self.controller_version,
                engine,
                obstacle,
                seed: fastrand::u64(..),
            },
            aws: self.aws.options(mode == EngineMode::Plan),
            polls_aws: self.aws().is_some() && mode != EngineMode::Plan,
            lease_duration: self.engine.lease_duration(),
        }
    }
}

impl AwsArgs {
    /// A command that reads once may use half of the account's refill rate, which the controllers share.
    pub fn options(&self, reads_once: bool) -> AwsOptions {
        let Self { profile, region, cluster_name, aws_rate, .. } = self.clone();
        let calls_per_second = aws_rate.unwrap_or(if reads_once { 5.0 } else { 2.0 });
        AwsOptions { profile, region, cluster_name, calls_per_second, budgets: None }
    }
}
