//! What a team asks for, in terms that owe nothing to the engine's own reading of an Ingress.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Value, json};
use url::Url;

use crate::model::{ALB_PREFIX, ObjectKey};

pub const CLASS: &str = "albscope";
const NAMESPACE: &str = "teams";

#[derive(Clone, Debug, PartialEq)]
pub struct App {
    pub key: ObjectKey,
    pub group: &'static str,
    pub class: &'static str,
    pub hosts: Vec<String>,
    /// A prefix. With none, its rules have only a host.
    pub path: Option<String>,
    pub service: String,
    pub has_default_backend: bool,
    /// 80 is HTTP, and any other HTTPS.
    pub ports: Vec<u16>,
    /// Empty where they are to be discovered.
    pub certificates: Vec<String>,
    /// The name of its OIDC Secret.
    pub login: Option<String>,
    /// Any other ALB annotations, without their prefix.
    pub settings: BTreeMap<&'static str, String>,
}

pub fn key(name: &str) -> ObjectKey {
    ObjectKey::new(NAMESPACE, name)
}

/// It serves all of `<name>.example.com` over HTTPS, from a Service of its own name, in the group `web`.
pub fn app(name: &str) -> App {
    App {
        key: key(name),
        group: "web",
        class: CLASS,
        hosts: vec![format!("{name}.example.com")],
        path: Some("/".into()),
        service: name.into(),
        has_default_backend: false,
        ports: vec![443],
        certificates: Vec::new(),
        login: None,
        settings: [("target-type", "ip".into())].into(),
    }
}

impl App {
    pub fn with(mut self, name: &'static str, value: &str) -> Self {
        self.settings.insert(name, value.into());
        self
    }

    pub fn setting(&self, name: &str) -> Option<&str> {
        self.settings.get(name).map(String::as_str)
    }

    /// One for each host and port.
    pub fn urls(&self) -> Vec<Url> {
        let url = |(host, port): (&String, &u16)| {
            let scheme = if *port == 80 { "http" } else { "https" };
            Url::parse(&format!("{scheme}://{host}:{port}{}", self.path.as_deref().unwrap_or("/"))).unwrap()
        };
        self.hosts.iter().cartesian_product(&self.ports).map(url).collect()
    }

    pub fn is_secure(&self) -> bool {
        self.ports.iter().any(|port| *port != 80)
    }

    pub fn shares_host_with(&self, other: &Self) -> bool {
        self.hosts.iter().any(|host| other.hosts.contains(host))
    }

    pub fn document(&self) -> Value {
        let port = |port: &u16| if *port == 80 { json!({"HTTP": port}) } else { json!({"HTTPS": port}) };
        let mut settings = BTreeMap::from([
            ("group.name", self.group.to_owned()),
            ("listen-ports", Value::from_iter(self.ports.iter().map(port)).to_string()),
        ]);
        settings.extend((!self.certificates.is_empty()).then(|| ("certificate-arn", self.certificates.join(","))));
        if let Some(secret) = &self.login {
            let at = |path: &str| format!("https://login.example.com{path}");
            let provider = json!({
                "issuer": at(""),
                "authorizationEndpoint": at("/authorize"),
                "tokenEndpoint": at("/token"),
                "userInfoEndpoint": at("/userinfo"),
                "secretName": secret,
            });
            settings.extend([("auth-type", "oidc".into()), ("auth-idp-oidc", provider.to_string())]);
        }
        settings.extend(self.settings.clone());
        let is_action = settings.contains_key(format!("actions.{}", self.service).as_str());
        let annotations: Value = settings.into_iter().map(|(name, it)| (format!("{ALB_PREFIX}{name}"), it)).collect();

        let port = if is_action { json!({"name": "use-annotation"}) } else { json!({"number": 80}) };
        let backend = json!({"service": {"name": self.service, "port": port}});
        let rule = |host| match &self.path {
            Some(path) => {
                json!({"host": host, "http": {"paths": [{"path": path, "pathType": "Prefix", "backend": backend}]}})
            }
            None => json!({"host": host}),
        };
        let mut spec = json!({"ingressClassName": self.class, "rules": Value::from_iter(self.hosts.iter().map(rule))});
        if self.has_default_backend {
            spec["defaultBackend"] = backend.clone();
        }
        json!({"metadata": {"namespace": NAMESPACE, "name": self.key.name(), "annotations": annotations}, "spec": spec})
    }
}
