//! Requests that cannot hang, made with credentials that stay fresh.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::{Method, Response, StatusCode, header};
use http_body_util::BodyExt;
use jiff::{SignedDuration, Timestamp};
use kube::client::Body;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::error::RequestError;
use super::{Access, ClusterError, Prompt, Target, plugin};

/// How long the server may stay silent over a list.
const LIST_PATIENCE: Duration = Duration::from_secs(20);
/// How long it may stay silent over a request that costs it nothing.
const PROBE_PATIENCE: Duration = Duration::from_secs(5);
const PLUGIN_PATIENCE: Duration = Duration::from_secs(20);
/// The least time between two renewals of the credentials.
const RENEWAL_REST: Duration = Duration::from_secs(10);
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
    /// `origin` is where `config` came from.
    pub async fn new(
        config: kube::Config,
        access: Access,
        prompt: Prompt,
        origin: Option<Target>,
    ) -> Result<Self, ClusterError> {
        let url = &config.cluster_url;
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let server = format!("{}{port}", url.host().unwrap_or_default()).into();

        let request_timeout = origin.as_ref().and_then(|it| it.request_timeout).filter(|limit| !limit.is_zero());
        let login = Login::new(Recipe { config, origin, access }, prompt).await;
        login.client.as_ref().map_err(|error| ClusterError::Credentials(error.clone()))?;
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
            login.is_rejected = true;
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
            let mut recipe = login.recipe.clone();
            if login.has_failed() {
                recipe.reread().await;
            }
            *login = Login::new(recipe, Prompt::Never).await;
            login.client.clone()
        });
        renewal.await.map_err(|error| error.to_string()).flatten()
    }
}

#[derive(Clone)]
struct Recipe {
    config: kube::Config,
    origin: Option<Target>,
    access: Access,
}

impl Recipe {
    /// Takes up a sign-in that has rewritten the kubeconfig. Credentials for another server are not sent to this one.
    async fn reread(&mut self) {
        if let Some(origin) = &self.origin
            && let Ok(resolved) = origin.resolve().await
            && resolved.config.cluster_url == self.config.cluster_url
        {
            self.config.auth_info = resolved.config.auth_info;
        }
    }
}

struct Login {
    recipe: Recipe,
    client: Result<kube::Client, String>,
    expires: Option<Timestamp>,
    is_rejected: bool,
    made: Instant,
}

impl Login {
    async fn new(recipe: Recipe, prompt: Prompt) -> Self {
        let mut expires = None;
        let client = async {
            let mut config = recipe.config.clone();
            let auth = &mut config.auth_info;
            if let Some(plugin) = auth.exec.take().filter(|_| auth.token.is_none() && auth.token_file.is_none()) {
                let credential = plugin::run(&plugin, prompt).await?;
                expires = credential.expires;
                credential.install(auth);
            }
            let client = recipe.access.client(config);
            client.map_err(|error| format!("the kubeconfig's credentials are unusable: {}", RequestError::from(error)))
        };
        Self { client: client.await, recipe, expires, is_rejected: false, made: Instant::now() }
    }

    fn has_failed(&self) -> bool {
        self.is_rejected || self.client.is_err()
    }

    fn is_due(&self) -> bool {
        let expiring = self.expires.is_some_and(|at| Timestamp::now().duration_until(at) < RENEWAL_MARGIN);
        (expiring || self.has_failed()) && self.made.elapsed() >= RENEWAL_REST
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_new_sign_in_is_taken_up_only_for_the_same_server() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let sign_in = |port: u16, user: &str| {
            let text = format!(
                "clusters: [{{name: c, cluster: {{server: 'http://127.0.0.1:{port}'}}}}]\n\
                 users: [{{name: u, user: {{username: {user}}}}}]\n\
                 contexts: [{{name: prod, context: {{cluster: c, user: u}}}}]\n"
            );
            std::fs::write(&file, text).unwrap();
        };
        sign_in(1, "old");
        let origin = Target { kubeconfig: Some(file.path().into()), context: Some("prod".into()), ..Target::default() };
        let config = origin.resolve().await.unwrap().config;
        let mut recipe = Recipe { config, origin: Some(origin), access: Access::Observe };
        for (port, expected) in [(2, "old"), (1, "new")] {
            sign_in(port, "new");
            recipe.reread().await;
            assert_eq!(recipe.config.auth_info.username.as_deref(), Some(expected));
        }
    }
}
