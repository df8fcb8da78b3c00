//! The AWS clients of one session.

use std::sync::Arc;

use tokio::sync::Mutex;

use crate::aws::{CallBudgets, PollMode, Poller, Sdk, SdkOptions};
use crate::model::aws::AwsScope;
use crate::ports::ClientAccess;
use crate::session::AwsAccount;
use crate::sim::Demo;

#[derive(Clone, Default)]
pub struct AwsOptions {
    pub profile: Option<String>,
    pub region: Option<String>,
    pub cluster_name: Option<String>,
    pub calls_per_second: f64,
    /// The rate limits to share, if this process reads several contexts.
    pub budgets: Option<CallBudgets>,
}

impl AwsOptions {
    async fn connect(&self, detected_region: Option<String>, access: ClientAccess) -> Sdk {
        let Self { profile, region, calls_per_second, .. } = self.clone();
        let sdk = Sdk::connect(SdkOptions { profile, region, detected_region, calls_per_second, access }).await;
        match &self.budgets {
            Some(budgets) if access == ClientAccess::Observe => sdk.sharing(budgets).await,
            _ => sdk,
        }
    }

    pub fn demo_poller(&self, demo: &Demo, mode: PollMode) -> Poller {
        let (account, cluster_name) = (demo.aws(), self.cluster_name.clone());
        let scope = move |region| AwsScope { region, profile: None, cluster_name: cluster_name.clone() };
        Poller::new(mode, move |region| std::future::ready((account.clone(), scope(region))))
    }
}

/// A read-only AWS client, created on first use. Clones share the client and its rate limit.
#[derive(Clone)]
pub struct SharedAwsReader {
    pub(super) options: AwsOptions,
    sdk: Arc<Mutex<Option<Sdk>>>,
}

impl SharedAwsReader {
    pub fn new(options: AwsOptions) -> Self {
        Self { options, sdk: Arc::default() }
    }

    /// Returns the cached client. One without a region is recreated, since a region may have been detected since.
    async fn connect(&self, detected_region: Option<String>) -> Sdk {
        let mut held = self.sdk.lock().await;
        match held.clone().filter(|sdk| sdk.region().is_some()) {
            Some(sdk) => sdk,
            None => held.insert(self.options.connect(detected_region, ClientAccess::Observe).await).clone(),
        }
    }

    /// Returns the AWS account and the engine's client. A preview gets the shared client, which cannot write.
    pub(super) async fn engine_client(
        self,
        access: ClientAccess,
        region: Option<String>,
    ) -> Result<(AwsAccount, Sdk), String> {
        let sdk = match access {
            ClientAccess::Observe => self.connect(region).await,
            ClientAccess::Act => self.options.connect(region, access).await,
        };
        let remedy = "Check the login and the region; see --profile and --region.";
        let id = sdk.account().await.map_err(|error| format!("the AWS account is not known: {error}\n{remedy}"))?;
        Ok((AwsAccount { id, region: sdk.region().unwrap_or_default().into() }, sdk))
    }

    pub fn poller(self, mode: PollMode) -> Poller {
        Poller::new(mode, move |detected_region| {
            let this = self.clone();
            async move {
                let sdk = this.connect(detected_region).await;
                let AwsOptions { profile, cluster_name, .. } = this.options;
                let profile = profile.or_else(|| std::env::var("AWS_PROFILE").ok().filter(|name| !name.is_empty()));
                let scope = AwsScope { region: sdk.region().map(Into::into), profile, cluster_name };
                (sdk, scope)
            }
        })
    }
}
