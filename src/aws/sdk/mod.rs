//! The real [`AwsReader`] and [`AwsWriter`]: the AWS SDK with rate limiting, timeouts and retries.

mod access;
mod balancers;
mod certificates;
mod credentials;
mod ec2;
mod error;
mod listeners;
mod network;
mod operation;
mod pages;
mod rate_limiter;
mod requests;
mod rules;
mod stacks;
#[cfg(test)]
mod tests;
mod truncation;
mod writes;

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use aws_config::identity::IdentityCache;
use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_sdk_acm as acm;
use aws_sdk_cloudformation as cloudformation;
use aws_sdk_elasticloadbalancingv2 as elb;
use aws_sdk_sts as sts;
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::DateTime;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use jiff::Timestamp;

use self::access::AccessCheck;
use self::credentials::{CredentialsCache, DefaultChain};
use self::ec2::Ec2Client;
use self::error::CallError;
use self::operation::Operation;
pub use self::operation::{CallPurpose, iam_actions};
pub use self::rate_limiter::CallBudgets;
use self::rate_limiter::RateLimiter;
use self::truncation::XmlTruncationCheck;
use crate::model::aws::{
    AwsError, AwsErrorKind, Certificate, LiveListener, LoadBalancer, NetworkFilter, SecurityGroup, Stack, StackEvent,
    Subnet, TargetGroup, TargetHealth,
};
use crate::model::objects::StringMap;
use crate::model::{OidcClient, Quotas};
use crate::plan::AwsWrite;
use crate::ports::{AwsFuture, AwsReader, AwsWriter, ClientAccess};

/// The timeout of one attempt, not counting the wait for the rate limiter.
const CALL_TIMEOUT: Duration = Duration::from_secs(8);
/// The delays before each retry, on top of the rate limiter's.
const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];
/// The minimum calls per second in act mode: the rate at which ELBv2 refills an account's token bucket.
const ACTING_RATE: f64 = 10.0;

#[derive(Clone, Debug)]
pub struct SdkOptions {
    pub profile: Option<String>,
    /// `--region`, which overrides the environment and the profile.
    pub region: Option<String>,
    /// The region detected from the cluster. Used only if no region is configured.
    pub detected_region: Option<String>,
    /// The rate limit. In act mode it is at least [`ACTING_RATE`].
    pub calls_per_second: f64,
    pub access: ClientAccess,
}

/// The client for all AWS services. Clones share their connections, credentials and rate limiters.
#[derive(Clone)]
pub struct Sdk {
    elb: elb::Client,
    acm: acm::Client,
    cloudformation: cloudformation::Client,
    sts: sts::Client,
    ec2: Ec2Client,
    region: Option<Region>,
    credentials: CredentialsCache,
    limiter: Arc<RateLimiter>,
    /// In act mode, a separate rate limiter for calls about targets, so that they do not queue behind other calls.
    target_limiter: Option<Arc<RateLimiter>>,
    described: Arc<certificates::CertificateCache>,
    timeout: Duration,
    /// Whether a call has succeeded since one last gave up on a timeout. Timeouts are retried only while this is true.
    is_answering: Arc<AtomicBool>,
}

impl Sdk {
    /// Creates the clients. Credentials are fetched, and their errors reported, by the first call.
    pub async fn connect(options: SdkOptions) -> Self {
        let region = credentials::region(&options).await;
        let credentials =
            CredentialsCache::new(DefaultChain { profile: options.profile.clone(), region: region.clone() });
        let mut loader = aws_config::defaults(BehaviorVersion::latest()).region(region).no_credentials();
        if let Some(profile) = &options.profile {
            loader = loader.profile_name(profile);
        }
        Self::new(loader.load().await, credentials, options.calls_per_second, options.access)
    }

    fn new(config: SdkConfig, credentials: CredentialsCache, calls_per_second: f64, access: ClientAccess) -> Self {
        let config = config
            .into_builder()
            // `call` retries instead, so that every attempt passes the rate limiter.
            .retry_config(RetryConfig::disabled())
            .credentials_provider(SharedCredentialsProvider::new(credentials.clone()))
            .identity_cache(IdentityCache::no_cache())
            .build();
        macro_rules! guarded {
            ($service:ident) => {{
                let config = $service::config::Builder::from(&config).interceptor(AccessCheck(access));
                $service::Client::from_conf(config.interceptor(XmlTruncationCheck).build())
            }};
        }
        let acts = access == ClientAccess::Act;
        let limiter =
            || Arc::new(RateLimiter::new(if acts { calls_per_second.max(ACTING_RATE) } else { calls_per_second }));
        Self {
            elb: guarded!(elb),
            acm: guarded!(acm),
            cloudformation: guarded!(cloudformation),
            sts: guarded!(sts),
            ec2: Ec2Client::new(&config, access, credentials.clone()),
            region: config.region().cloned(),
            credentials,
            limiter: limiter(),
            target_limiter: acts.then(limiter),
            described: Arc::default(),
            timeout: CALL_TIMEOUT,
            is_answering: Arc::default(),
        }
    }

    /// The same clients under the rate limit of their account. Clients whose account is unknown share one too.
    pub async fn sharing(self, budgets: &CallBudgets) -> Self {
        Self { limiter: budgets.of(self.account().await.ok(), &self.limiter), ..self }
    }

    pub fn region(&self) -> Option<&str> {
        self.region.as_ref().map(Region::as_ref)
    }

    /// The id of the account that the credentials belong to.
    pub async fn account(&self) -> Result<String, AwsError> {
        let operation = Operation::GetCallerIdentity;
        let identity = self.call(operation, || self.sts.get_caller_identity().send()).await?;
        identity.account.ok_or_else(|| CallError::lacking("an account").of(operation))
    }

    async fn call<T, E, F>(&self, operation: Operation, send: impl Fn() -> F) -> Result<T, AwsError>
    where
        F: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
        E: ProvideErrorMetadata + Error + 'static,
    {
        self.call_with(operation, None, send).await
    }

    /// Sends a request with rate limiting, a timeout and retries, and classifies its error. Every request goes through
    /// here. The values of `client` are redacted from the error.
    async fn call_with<T, E, F>(
        &self,
        operation: Operation,
        client: Option<&OidcClient>,
        send: impl Fn() -> F,
    ) -> Result<T, AwsError>
    where
        F: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
        E: ProvideErrorMetadata + Error + 'static,
    {
        if self.region.is_none() {
            return Err(CallError::new(AwsErrorKind::NoRegion, "no region is configured").of(operation));
        }
        let limiter = self.target_limiter.as_ref().filter(|_| operation.is_about_targets()).unwrap_or(&self.limiter);
        let mut delays = RETRY_DELAYS.into_iter();
        loop {
            // Get credentials first, so that a call without any fails before it waits for the rate limiter.
            self.credentials.get().await.map_err(|failure| failure.of(operation))?;
            limiter.acquire().await;
            tracing::trace!("calling {}", operation.action());
            // Boxed, because the SDK's futures are large enough to overflow a stack when nested.
            let failure = match tokio::time::timeout(self.timeout, Box::pin(send())).await {
                Ok(Ok(output)) => {
                    self.is_answering.store(true, Ordering::Relaxed);
                    return Ok(output);
                }
                Ok(Err(error)) => CallError::from_call(&error, client),
                Err(_) if delays.len() > 0 && self.is_answering.load(Ordering::Relaxed) => {
                    CallError::timed_out("AWS", self.timeout)
                }
                Err(_) => {
                    self.is_answering.store(false, Ordering::Relaxed);
                    return Err(CallError::timed_out("AWS", self.timeout).of(operation));
                }
            };
            match failure.kind {
                // The account has one limit, so throttled target calls slow the other calls too.
                AwsErrorKind::Throttled => [limiter, &self.limiter].into_iter().for_each(|limiter| limiter.slow_down()),
                AwsErrorKind::Expired => self.credentials.invalidate().await,
                _ => {}
            }
            match delays.next().filter(|_| failure.is_retryable(operation)) {
                Some(delay) => tokio::time::sleep(delay).await,
                None => return Err(failure.of(operation)),
            }
        }
    }
}

impl AwsReader for Sdk {
    fn quotas(&self) -> impl AwsFuture<Quotas> {
        balancers::quotas(self)
    }

    fn load_balancers(&self) -> impl AwsFuture<Vec<LoadBalancer>> {
        balancers::list(self)
    }

    fn tags(&self, arns: &[String]) -> impl AwsFuture<BTreeMap<String, StringMap>> {
        balancers::tags(self, arns)
    }

    fn listeners(&self, load_balancer: &str) -> impl AwsFuture<Vec<LiveListener>> {
        listeners::list(self, load_balancer)
    }

    fn target_groups(&self, load_balancer: Option<&str>) -> impl AwsFuture<Vec<TargetGroup>> {
        balancers::target_groups(self, load_balancer)
    }

    fn target_health(&self, target_group: &str) -> impl AwsFuture<Vec<TargetHealth>> {
        balancers::target_health(self, target_group)
    }

    fn certificates(&self) -> impl AwsFuture<Vec<Certificate>> {
        certificates::list(self)
    }

    fn certificate(&self, arn: &str) -> impl AwsFuture<Certificate> {
        certificates::describe(self, arn)
    }

    fn stacks(&self) -> impl AwsFuture<Vec<Stack>> {
        stacks::list(self)
    }

    fn stack_events(&self, stack: &str) -> impl AwsFuture<Vec<StackEvent>> {
        stacks::latest_events(self, stack)
    }

    fn subnets(&self, filter: NetworkFilter<'_>) -> impl AwsFuture<Vec<Subnet>> {
        network::subnets(self, filter)
    }

    fn security_groups(&self, filter: NetworkFilter<'_>) -> impl AwsFuture<Vec<SecurityGroup>> {
        network::security_groups(self, filter)
    }
}

impl AwsWriter for Sdk {
    fn template(&self, stack: &str) -> impl AwsFuture<String> {
        stacks::template(self, stack)
    }

    fn is_deletion_protected(&self, load_balancer: &str) -> impl AwsFuture<bool> {
        balancers::is_deletion_protected(self, load_balancer)
    }

    fn write(&self, write: &AwsWrite, client: Option<&OidcClient>) -> impl AwsFuture<()> {
        // Boxed, because the future holds the state of every kind of write.
        Box::pin(writes::make(self, write, client))
    }
}

fn timestamp(time: DateTime) -> Option<Timestamp> {
    Timestamp::from_millisecond(time.to_millis().ok()?).ok()
}

/// Converts an SDK enum to the model's, by way of the AWS spelling that both share.
fn parsed<T: std::str::FromStr>(word: Option<impl AsRef<str>>) -> Option<T> {
    word?.as_ref().parse().ok()
}

fn string_map(pairs: impl IntoIterator<Item = (Option<String>, Option<String>)>) -> StringMap {
    pairs.into_iter().filter_map(|(key, value)| Some((key?, value.unwrap_or_default()))).collect()
}
