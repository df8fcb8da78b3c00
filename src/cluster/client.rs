//! Requests that cannot hang, made with credentials that stay fresh.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::{Method, Response, StatusCode, header};
use http_body_util::BodyExt;
use jiff::{SignedDuration, Timestamp};
use kube::client::Body;
use kube::config::ExecConfig;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::error::RequestError;
use super::{Access, ClusterError, Prompt, plugin};

/// How long the server may stay silent over a list.
const LIST_PATIENCE: Duration = Duration::from_secs(20);
/// How long it may stay silent over a request that costs it nothing.
const PROBE_PATIENCE: Duration = Duration::from_secs(5);
const PLUGIN_PATIENCE: Duration = Duration::from_secs(20);
/// The least time between two runs of a credential plugin.
const PLUGIN_REST: Duration = Duration::from_secs(10);
const RENEWAL_MARGIN: SignedDuration = SignedDuration::from_secs(30);

pub(super) struct Payload {
    pub media_type: &'static str,
    pub bytes: Vec<u8>,
}

#[derive(Clone)]
pub(super) struct Client {
    server: Arc<str>,
    login: Arc<Mutex<Login>>,
    request_timeout: Option<Duration>,
    /// Whether any part of a list has arrived since the last [ping](Self::ping) began.
    heard: Arc<AtomicBool>,
}

impl Client {
    pub async fn new(
        mut config: kube::Config,
        access: Access,
        prompt: Prompt,
        request_timeout: Option<Duration>,
    ) -> Result<Self, ClusterError> {
        let url = &config.cluster_url;
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let server = format!("{}{port}", url.host().unwrap_or_default()).into();

        let auth = &mut config.auth_info;
        let plugin = auth.exec.take().filter(|_| auth.token.is_none() && auth.token_file.is_none());
        let login = Login::new(Recipe { config, plugin, access }, prompt).await;
        login.client.as_ref().map_err(|error| ClusterError::Credentials(error.clone()))?;
        let request_timeout = request_timeout.filter(|limit| !limit.is_zero());
        Ok(Self { server, login: Arc::new(Mutex::new(login)), request_timeout, heard: Arc::default() })
    }

    /// Host and port, for messages.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// Fails only if the server cannot be reached, is silent, or rejects the credentials.
    pub async fn ping(&self) -> Result<(), RequestError> {
        self.heard.store(false, Ordering::Relaxed);
        match self.probe("/version").await {
            // Behind long lists on a slow link, it merely waited its turn.
            Err(RequestError::Timeout(_)) if self.heard.load(Ordering::Relaxed) => Ok(()),
            Err(error) if error.is_general() || matches!(error, RequestError::Timeout(_)) => Err(error),
            // Even a refusal shows that the server is there.
            Ok(()) | Err(_) => Ok(()),
        }
    }

    /// Makes a cheap request, to learn whether it succeeds.
    pub async fn probe(&self, path: &str) -> Result<(), RequestError> {
        self.fetch(path, PROBE_PATIENCE).await.map(drop)
    }

    pub async fn get(&self, path: &str) -> Result<Vec<u8>, RequestError> {
        self.fetch(path, LIST_PATIENCE).await
    }

    /// Starts a response whose body goes on for as long as a watch does.
    pub async fn stream(&self, path: &str) -> Result<Body, RequestError> {
        self.open(path, self.request_timeout.unwrap_or(LIST_PATIENCE)).await
    }

    /// Gives the answer whatever its status, since the body of a refusal says why.
    pub async fn exchange(
        &self,
        method: Method,
        path: &str,
        payload: Option<Payload>,
    ) -> Result<(StatusCode, Vec<u8>), RequestError> {
        let patience = self.request_timeout.unwrap_or(LIST_PATIENCE);
        let (head, body) = self.send(method, path, payload, patience).await?.into_parts();
        Ok((head.status, self.drain(body, patience).await?))
    }

    async fn fetch(&self, path: &str, patience: Duration) -> Result<Vec<u8>, RequestError> {
        let patience = self.request_timeout.unwrap_or(patience);
        self.drain(self.open(path, patience).await?, patience).await
    }

    /// Only silence counts against `patience`, so a long list gets through a slow link.
    async fn drain(&self, mut body: Body, patience: Duration) -> Result<Vec<u8>, RequestError> {
        let mut bytes = Vec::new();
        while let Some(frame) = timeout(patience, body.frame()).await.map_err(|_| RequestError::Timeout(patience))? {
            if let Some(data) = frame?.data_ref() {
                bytes.extend_from_slice(data);
                self.heard.store(true, Ordering::Relaxed);
            }
        }
        Ok(bytes)
    }

    async fn open(&self, path: &str, patience: Duration) -> Result<Body, RequestError> {
        let response = self.send(Method::GET, path, None, patience).await?;
        if response.status().is_success() { Ok(response.into_body()) } else { Err(response.status().into()) }
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        payload: Option<Payload>,
        patience: Duration,
    ) -> Result<Response<Body>, RequestError> {
        let head = http::Request::builder()
            .method(&method)
            .uri(path)
            .header(header::ACCEPT, "application/json")
            .header(header::USER_AGENT, concat!("albscope/", env!("CARGO_PKG_VERSION")));
        let request = match payload {
            Some(Payload { media_type, bytes }) => head.header(header::CONTENT_TYPE, media_type).body(bytes.into()),
            None => head.body(Body::empty()),
        };
        let request = request.map_err(|error| RequestError::Unreachable(error.to_string()))?;
        let client = timeout(PLUGIN_PATIENCE, self.signed_in())
            .await
            .unwrap_or_else(|_| Err("the credential plugin has not answered".into()))
            .map_err(RequestError::Credentials)?;
        let response = timeout(patience, client.send(request)).await.map_err(|_| RequestError::Timeout(patience))??;
        let status = response.status();
        tracing::trace!("{method} {path}: {status}");
        if status == StatusCode::UNAUTHORIZED
            && let Ok(mut login) = self.login.try_lock()
        {
            login.expires = Some(Timestamp::now());
        }
        Ok(response)
    }

    async fn signed_in(&self) -> Result<kube::Client, String> {
        let mut login = Arc::clone(&self.login).lock_owned().await;
        if !login.is_due() {
            return login.client.clone();
        }
        // A task of its own holds the lock until the plugin ends, even if this request is given up.
        let renewal = tokio::spawn(async move {
            *login = Login::new(login.recipe.clone(), Prompt::Never).await;
            login.client.clone()
        });
        renewal.await.map_err(|error| error.to_string()).flatten()
    }
}

#[derive(Clone)]
struct Recipe {
    config: kube::Config,
    plugin: Option<ExecConfig>,
    access: Access,
}

struct Login {
    recipe: Recipe,
    client: Result<kube::Client, String>,
    expires: Option<Timestamp>,
    made: Instant,
}

impl Login {
    async fn new(recipe: Recipe, prompt: Prompt) -> Self {
        let mut expires = None;
        let client = async {
            let mut config = recipe.config.clone();
            if let Some(plugin) = &recipe.plugin {
                let credential = plugin::run(plugin, prompt).await?;
                expires = credential.expires;
                credential.install(&mut config.auth_info);
            }
            let client = recipe.access.client(config);
            client.map_err(|error| format!("the kubeconfig's credentials are unusable: {}", RequestError::from(error)))
        };
        Self { client: client.await, recipe, expires, made: Instant::now() }
    }

    fn is_due(&self) -> bool {
        let expiring = self.expires.is_some_and(|at| Timestamp::now().duration_until(at) < RENEWAL_MARGIN);
        self.recipe.plugin.is_some() && (expiring || self.client.is_err()) && self.made.elapsed() >= PLUGIN_REST
    }
}
