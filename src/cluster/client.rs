//! The API server client: every request has a timeout, and credentials are renewed as they expire.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::{HeaderMap, Method, Response, StatusCode, header};
use http_body_util::BodyExt;
use jiff::fmt::rfc2822::DateTimeParser;
use jiff::{SignedDuration, Timestamp};
use kube::client::Body;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::error::RequestError;
use super::{ClusterError, KubeOptions, PluginPrompt, plugin};
use crate::ports::ClientAccess;

/// The idle timeout of a list, and the longest total `Retry-After` wait of any request.
const LIST_TIMEOUT: Duration = Duration::from_secs(20);
/// The idle timeout of a cheap request, such as a ping.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// The minimum time between two renewals of the credentials.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(10);
const RENEWAL_MARGIN: SignedDuration = SignedDuration::from_secs(30);
static DATES: DateTimeParser = DateTimeParser::new();

#[derive(Clone)]
pub(super) struct RequestBody {
    pub media_type: &'static str,
    pub bytes: Vec<u8>,
}

#[derive(Clone)]
pub(super) struct ApiClient {
    server: Arc<str>,
    auth: Arc<Mutex<AuthState>>,
    request_timeout: Option<Duration>,
    /// Whether any part of a list has arrived since the last [ping](Self::ping) began.
    got_data: Arc<AtomicBool>,
}

impl ApiClient {
    /// `origin` holds the flags that `config` was loaded with, so that the kubeconfig can be reloaded.
    pub async fn new(
        config: kube::Config,
        access: ClientAccess,
        prompt: PluginPrompt,
        origin: Option<KubeOptions>,
    ) -> Result<Self, ClusterError> {
        let url = &config.cluster_url;
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let server = format!("{}{port}", url.host().unwrap_or_default()).into();

        let settings = ClientSettings { config, origin, access };
        let request_timeout = settings.request_timeout();
        let auth = AuthState::new(settings, prompt).await;
        auth.client.as_ref().map_err(|error| ClusterError::Credentials(error.clone()))?;
        Ok(Self { server, auth: Arc::new(Mutex::new(auth)), request_timeout, got_data: Arc::default() })
    }

    /// Host and port, for messages.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// Fails only if the server is unreachable, times out, or rejects the credentials. Returns its `Retry-After`, or
    /// zero.
    pub async fn ping(&self) -> Result<Duration, RequestError> {
        self.got_data.store(false, Ordering::Relaxed);
        match self.fetch("/version", PROBE_TIMEOUT).await {
            // Data is still arriving, so the server is up: the ping was queued behind long lists on a slow link.
            Err(RequestError::Timeout(_)) if self.got_data.load(Ordering::Relaxed) => Ok(Duration::ZERO),
            Err(error) if error.is_global() || matches!(error, RequestError::Timeout(_)) => Err(error),
            // Even an error status shows that the server is up.
            outcome => Ok(outcome.err().and_then(|error| error.wait()).unwrap_or_default()),
        }
    }

    pub async fn probe(&self, path: &str) -> Result<(), RequestError> {
        self.retrying(|| self.fetch(path, PROBE_TIMEOUT)).await.map(drop)
    }

    pub async fn get(&self, path: &str) -> Result<Vec<u8>, RequestError> {
        self.retrying(|| self.fetch(path, LIST_TIMEOUT)).await
    }

    /// Requests a page of a list, and returns as soon as the server begins to answer.
    pub async fn open_page(&self, path: &str) -> Result<Body, RequestError> {
        self.retrying(|| self.open(path, self.request_timeout.unwrap_or(LIST_TIMEOUT))).await
    }

    /// Reads a page into the buffer of the one before, since each takes megabytes.
    pub async fn read_page(&self, body: Body, mut buffer: Vec<u8>) -> Result<Vec<u8>, RequestError> {
        buffer.clear();
        self.read_body(body, self.request_timeout.unwrap_or(LIST_TIMEOUT), buffer).await
    }

    /// Opens a watch's response body within `limit`, which includes running the credential plugin. `--request-timeout`
    /// does not apply: a long timeout would delay the fallback to polling, which waits for the watch to fail.
    pub async fn stream(&self, path: &str, limit: Duration) -> Result<Body, RequestError> {
        timeout(limit, self.open(path, limit)).await.unwrap_or(Err(RequestError::Timeout(limit)))
    }

    /// Returns the status and body even of an error response, whose body has the reason. Throttling is an `Err`.
    pub async fn exchange(
        &self,
        method: Method,
        path: &str,
        payload: Option<RequestBody>,
    ) -> Result<(StatusCode, Vec<u8>), RequestError> {
        let limit = self.request_timeout.unwrap_or(LIST_TIMEOUT);
        let attempt = || async {
            let (head, body) = self.send(method.clone(), path, payload.clone(), limit).await?.into_parts();
            // After any other status a write may have been made, and must not be sent again.
            let is_throttled = matches!(head.status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
            match response_error(head.status, &head.headers) {
                error @ RequestError::Throttled { .. } if is_throttled => Err(error),
                _ => Ok((head.status, self.read_body(body, limit, Vec::new()).await?)),
            }
        };
        self.retrying(attempt).await
    }

    /// Retries after each `Retry-After`, unless the wait would exceed the request's timeout.
    async fn retrying<T, F>(&self, attempt: impl Fn() -> F) -> Result<T, RequestError>
    where
        F: Future<Output = Result<T, RequestError>>,
    {
        let (started, limit) = (Instant::now(), self.request_timeout.unwrap_or(LIST_TIMEOUT));
        loop {
            match attempt().await {
                Err(RequestError::Throttled { wait, .. }) if started.elapsed() + wait <= limit => sleep(wait).await,
                outcome => return outcome,
            }
        }
    }

    async fn fetch(&self, path: &str, limit: Duration) -> Result<Vec<u8>, RequestError> {
        let limit = self.request_timeout.unwrap_or(limit);
        self.read_body(self.open(path, limit).await?, limit, Vec::new()).await
    }

    /// Reads a whole body. `limit` is an idle timeout, so a long list survives a slow connection.
    async fn read_body(&self, mut body: Body, limit: Duration, mut bytes: Vec<u8>) -> Result<Vec<u8>, RequestError> {
        while let Some(frame) = timeout(limit, body.frame()).await.map_err(|_| RequestError::Timeout(limit))? {
            if let Some(data) = frame?.data_ref() {
                bytes.extend_from_slice(data);
                self.got_data.store(true, Ordering::Relaxed);
            }
        }
        Ok(bytes)
    }

    async fn open(&self, path: &str, limit: Duration) -> Result<Body, RequestError> {
        let (head, body) = self.send(Method::GET, path, None, limit).await?.into_parts();
        if head.status.is_success() { Ok(body) } else { Err(response_error(head.status, &head.headers)) }
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        payload: Option<RequestBody>,
        limit: Duration,
    ) -> Result<Response<Body>, RequestError> {
        let head = http::Request::builder()
            .method(&method)
            .uri(path)
            .header(header::ACCEPT, "application/json")
            .header(header::USER_AGENT, concat!("albscope/", env!("CARGO_PKG_VERSION")));
        let request = match payload {
            Some(RequestBody { media_type, bytes }) => head.header(header::CONTENT_TYPE, media_type).body(bytes.into()),
            None => head.body(Body::empty()),
        };
        let request = request.map_err(|error| RequestError::Unreachable(error.to_string()))?;
        let client = self.authenticated().await.map_err(RequestError::Credentials)?;
        let response = timeout(limit, client.send(request)).await.map_err(|_| RequestError::Timeout(limit))??;
        let status = response.status();
        tracing::trace!("{method} {path}: {status}");
        if status == StatusCode::UNAUTHORIZED
            && let Ok(mut auth) = self.auth.try_lock()
        {
            auth.is_rejected = true;
        }
        Ok(response)
    }

    async fn authenticated(&self) -> Result<kube::Client, String> {
        let mut auth = Arc::clone(&self.auth).lock_owned().await;
        if !auth.is_due() {
            return auth.client.clone();
        }
        // A separate task holds the lock until the credential plugin exits, even if this request is cancelled.
        let renewal = tokio::spawn(async move {
            let mut settings = auth.settings.clone();
            if auth.has_failed() {
                settings.reload().await;
            }
            *auth = AuthState::new(settings, PluginPrompt::Never).await;
            auth.client.clone()
        });
        renewal.await.map_err(|error| error.to_string()).flatten()
    }
}

/// The error for a failed response. `Retry-After` holds seconds or, from a proxy, perhaps a date.
fn response_error(status: StatusCode, headers: &HeaderMap) -> RequestError {
    let wait = headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()).and_then(|text| {
        let until = |date| Timestamp::now().duration_until(date).try_into().unwrap_or_default();
        text.parse().ok().map(Duration::from_secs).or_else(|| DATES.parse_timestamp(text).ok().map(until))
    });
    RequestError::from_response(status, wait)
}

#[derive(Clone)]
struct ClientSettings {
    config: kube::Config,
    origin: Option<KubeOptions>,
    access: ClientAccess,
}

impl ClientSettings {
    fn request_timeout(&self) -> Option<Duration> {
        self.origin.as_ref().and_then(|origin| origin.request_timeout).filter(|limit| !limit.is_zero())
    }

    /// Reloads the credentials from the kubeconfig, unless its context now points to another server.
    async fn reload(&mut self) {
        if let Some(origin) = &self.origin
            && let Ok(resolved) = origin.resolve().await
            && resolved.config.cluster_url == self.config.cluster_url
        {
            self.config.auth_info = resolved.config.auth_info;
        }
    }
}

struct AuthState {
    settings: ClientSettings,
    client: Result<kube::Client, String>,
    expires: Option<Timestamp>,
    is_rejected: bool,
    created: Instant,
}

impl AuthState {
    async fn new(settings: ClientSettings, prompt: PluginPrompt) -> Self {
        let mut expires = None;
        let client = async {
            let mut config = settings.config.clone();
            let auth = &mut config.auth_info;
            if let Some(plugin) = auth.exec.take().filter(|_| auth.token.is_none() && auth.token_file.is_none()) {
                let credential = plugin::run(&plugin, prompt, settings.request_timeout()).await?;
                expires = credential.expires;
                credential.install(auth);
            }
            let client = settings.access.client(config);
            client.map_err(|error| format!("the kubeconfig's credentials are unusable: {}", RequestError::from(error)))
        };
        Self { client: client.await, settings, expires, is_rejected: false, created: Instant::now() }
    }

    fn has_failed(&self) -> bool {
        self.is_rejected || self.client.is_err()
    }

    fn is_due(&self) -> bool {
        let expiring = self.expires.is_some_and(|at| Timestamp::now().duration_until(at) < RENEWAL_MARGIN);
        (expiring || self.has_failed()) && self.created.elapsed() >= RENEWAL_INTERVAL
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_read_from_seconds_or_a_date_and_kept_within_bounds() {
        let wait = |status: u16, text: &str| {
            let headers = HeaderMap::from_iter([(header::RETRY_AFTER, text.parse().unwrap())]);
            response_error(StatusCode::from_u16(status).unwrap(), &headers).wait().map(|wait| wait.as_secs())
        };
        let cases = [(429, "7", Some(7)), (503, "7", Some(7)), (429, "0", Some(1)), (429, "soon", Some(1))];
        let bounds = [(429, "18446744073709551615", Some(300)), (503, "soon", None), (403, "7", None)];
        let dates =
            [(503, "Tue, 01 Jan 2999 00:00:00 GMT", Some(300)), (503, "Thu, 01 Jan 1970 00:00:00 GMT", Some(1))];
        for (status, text, expected) in [&cases[..], &bounds, &dates].concat() {
            assert_eq!(wait(status, text), expected, "{status} {text}");
        }
    }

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
        let kubeconfig = Some(file.path().into());
        let origin = KubeOptions { kubeconfig, context: Some("prod".into()), ..KubeOptions::default() };
        let config = origin.resolve().await.unwrap().config;
        let mut settings = ClientSettings { config, origin: Some(origin), access: ClientAccess::Observe };
        for (port, expected) in [(2, "old"), (1, "new")] {
            sign_in(port, "new");
            settings.reload().await;
            assert_eq!(settings.config.auth_info.username.as_deref(), Some(expected));
        }
    }
}
