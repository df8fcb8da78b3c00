//! AWS through its SDK.

mod balancers;
mod certificates;
mod failure;
mod guard;
mod listeners;
mod login;
mod operation;
mod pacer;
mod pages;
mod rules;
mod stacks;
#[cfg(test)]
mod tests;
mod whole;

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use aws_config::identity::IdentityCache;
use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_sdk_acm as acm;
use aws_sdk_cloudformation as cloudformation;
use aws_sdk_elasticloadbalancingv2 as elb;
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::DateTime;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use jiff::Timestamp;

use self::failure::Failure;
use self::guard::Guard;
use self::login::{Login, StandardChain};
use self::operation::Operation;
pub use self::operation::iam_actions;
use self::pacer::Pacer;
use self::whole::Whole;
use super::{Answer, AwsReader};
use crate::cluster::Access;
use crate::model::Quotas;
use crate::model::aws::{
    AwsError, AwsErrorKind, Certificate, LiveListener, LoadBalancer, Stack, StackEvent, TargetGroup, TargetHealth,
};
use crate::model::objects::StringMap;

/// How long one attempt may take, once the pacer has let it go.
const PATIENCE: Duration = Duration::from_secs(8);
/// The pauses between attempts, on top of the pacer's.
const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];

#[derive(Clone, Debug)]
pub struct SdkOptions {
    pub profile: Option<String>,
    /// `--region`, which overrides the standard chain.
    pub region: Option<String>,
    /// Used only if the chain has none.
    pub detected_region: Option<String>,
    pub calls_per_second: f64,
    pub access: Access,
}

/// Clones share their connections, credentials and pace.
#[derive(Clone)]
pub struct Sdk {
    elb: elb::Client,
    acm: acm::Client,
    cloudformation: cloudformation::Client,
    region: Option<Region>,
    login: Login,
    pacer: Arc<Pacer>,
    described: Arc<certificates::Described>,
    patience: Duration,
}

impl Sdk {
    /// Fetches no credentials: whatever is wrong shows in the calls.
    pub async fn connect(options: SdkOptions) -> Self {
        let region = login::region(&options).await;
        let login = Login::new(StandardChain { profile: options.profile.clone(), region: region.clone() });
        let mut loader = aws_config::defaults(BehaviorVersion::latest()).region(region).no_credentials();
        if let Some(profile) = &options.profile {
            loader = loader.profile_name(profile);
        }
        Self::new(loader.load().await, login, options.calls_per_second, options.access)
    }

    fn new(config: SdkConfig, login: Login, calls_per_second: f64, access: Access) -> Self {
        let config = config
            .into_builder()
            // `call` retries instead, so that every attempt passes the pacer.
            .retry_config(RetryConfig::disabled())
            .credentials_provider(SharedCredentialsProvider::new(login.clone()))
            .identity_cache(IdentityCache::no_cache())
            .build();
        macro_rules! guarded {
            ($service:ident) => {{
                let config = $service::config::Builder::from(&config).interceptor(Guard(access)).interceptor(Whole);
                $service::Client::from_conf(config.build())
            }};
        }
        Self {
            elb: guarded!(elb),
            acm: guarded!(acm),
            cloudformation: guarded!(cloudformation),
            region: config.region().cloned(),
            login,
            pacer: Arc::new(Pacer::new(calls_per_second)),
            described: Arc::default(),
            patience: PATIENCE,
        }
    }

    pub fn region(&self) -> Option<&str> {
        self.region.as_ref().map(Region::as_ref)
    }

    /// Every request goes through here, to be paced, timed, retried and classified.
    async fn call<T, E, F>(&self, operation: Operation, send: impl Fn() -> F) -> Result<T, AwsError>
    where
        F: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
        E: ProvideErrorMetadata + Error + 'static,
    {
        if self.region.is_none() {
            return Err(Failure::new(AwsErrorKind::NoRegion, "no region is configured").of(operation));
        }
        let mut pauses = RETRY_PAUSES.into_iter();
        loop {
            // A call that cannot be signed should not queue for its turn.
            self.login.credentials().await.map_err(|failure| failure.of(operation))?;
            self.pacer.turn().await;
            tracing::trace!("calling {}", operation.action());
            // Boxed, because the SDK's futures are large enough to overflow a stack when nested.
            let failure = match tokio::time::timeout(self.patience, Box::pin(send())).await {
                Ok(Ok(output)) => return Ok(output),
                Ok(Err(error)) => Failure::from_call(&error),
                Err(_) => return Err(Failure::silence("AWS", self.patience).of(operation)),
            };
            match failure.kind {
                AwsErrorKind::Throttled => self.pacer.slow_down(),
                AwsErrorKind::Expired => self.login.doubt().await,
                _ => {}
            }
            match pauses.next().filter(|_| failure.may_pass()) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return Err(failure.of(operation)),
            }
        }
    }
}

impl AwsReader for Sdk {
    fn quotas(&self) -> impl Answer<Quotas> {
        balancers::quotas(self)
    }

    fn load_balancers(&self) -> impl Answer<Vec<LoadBalancer>> {
        balancers::list(self)
    }

    fn tags(&self, arns: &[String]) -> impl Answer<BTreeMap<String, StringMap>> {
        balancers::tags(self, arns)
    }

    fn listeners(&self, load_balancer: &str) -> impl Answer<Vec<LiveListener>> {
        listeners::list(self, load_balancer)
    }

    fn target_groups(&self, load_balancer: Option<&str>) -> impl Answer<Vec<TargetGroup>> {
        balancers::target_groups(self, load_balancer)
    }

    fn target_health(&self, target_group: &str) -> impl Answer<Vec<TargetHealth>> {
        balancers::target_health(self, target_group)
    }

    fn certificates(&self) -> impl Answer<Vec<Certificate>> {
        certificates::list(self)
    }

    fn certificate(&self, arn: &str) -> impl Answer<Certificate> {
        certificates::describe(self, arn)
    }

    fn stacks(&self) -> impl Answer<Vec<Stack>> {
        stacks::list(self)
    }

    fn stack_events(&self, stack: &str) -> impl Answer<Vec<StackEvent>> {
        stacks::latest_events(self, stack)
    }
}

fn timestamp(time: DateTime) -> Option<Timestamp> {
    Timestamp::from_millisecond(time.to_millis().ok()?).ok()
}

/// The SDK's open enums and ours share AWS's spelling.
fn parsed<T: std::str::FromStr>(word: Option<impl AsRef<str>>) -> Option<T> {
    word?.as_ref().parse().ok()
}

fn string_map(pairs: impl IntoIterator<Item = (Option<String>, Option<String>)>) -> StringMap {
    pairs.into_iter().filter_map(|(key, value)| Some((key?, value.unwrap_or_default()))).collect()
}
