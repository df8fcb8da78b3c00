//! One team's application: an Ingress, and the objects behind it.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::pods::{DemoPods, put_service};
use crate::model::aws::{Certificate, CertificateStatus};
use crate::model::{ALB_PREFIX, GroupId, Kind, ObjectKey, Owner};
use crate::sim::aws::Account;
use crate::sim::aws::names::{certificate_arn, digest};
use crate::sim::store::{SimStore, stamp};

pub struct DemoApp {
    pub key: ObjectKey,
    /// The URLs, each a host and an optional path prefix.
    urls: Vec<String>,
    /// A host that has a rule without paths.
    reserved: Option<&'static str>,
    /// The annotation action that replaces the Service as the backend.
    action: Option<&'static str>,
    /// Whether each host has its own certificate, which the controller has to discover.
    discovers: bool,
    /// The address in the Ingress's status. Unset under LBC, which publishes the address itself.
    address: Option<String>,
    class: &'static str,
    annotations: BTreeMap<String, String>,
    pods: DemoPods<'static>,
    /// The Ingress's age, if the scenario depends on it.
    age: Option<SignedDuration>,
    /// How long ago its Helm release was upgraded, if the scenario depends on it.
    upgraded: Option<SignedDuration>,
    /// How long ago the Ingress was deleted.
    pub deleted: Option<SignedDuration>,
}

pub fn app(namespace: &str, name: &str, url: &str) -> DemoApp {
    DemoApp {
        key: ObjectKey::new(namespace, name),
        urls: vec![url.to_owned()],
        reserved: None,
        action: None,
        discovers: false,
        address: None,
        class: "alb",
        annotations: BTreeMap::new(),
        pods: DemoPods::default(),
        age: None,
        upgraded: None,
        deleted: None,
    }
}

impl DemoApp {
    pub fn with(self, name: &str, value: impl Into<String>) -> Self {
        self.annotated(&format!("{ALB_PREFIX}{name}"), value)
    }

    pub fn annotated(mut self, name: &str, value: impl Into<String>) -> Self {
        self.annotations.insert(name.to_owned(), value.into());
        self
    }

    pub fn also(mut self, urls: impl IntoIterator<Item = String>) -> Self {
        self.urls.extend(urls);
        self
    }

    pub fn reserving(self, host: &'static str) -> Self {
        Self { reserved: Some(host), ..self }
    }

    pub fn answered_by(self, action: &'static str) -> Self {
        Self { action: Some(action), ..self }
    }

    pub fn discovering(self) -> Self {
        Self { discovers: true, ..self }
    }

    pub fn published(self, address: &str) -> Self {
        Self { address: Some(address.to_owned()), ..self }
    }

    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        self.urls.iter().map(|url| host_and_path(url).0).chain(self.reserved)
    }

    pub fn oidc(self, secret: &str) -> Self {
        let provider = json!({
            "issuer": "https://login.example.com",
            "authorizationEndpoint": "https://login.example.com/authorize",
            "tokenEndpoint": "https://login.example.com/token",
            "userInfoEndpoint": "https://login.example.com/userinfo",
            "secretName": secret,
        });
        self.with("auth-type", "oidc").with("auth-idp-oidc", provider.to_string())
    }

    pub fn class(self, class: &'static str) -> Self {
        Self { class, ..self }
    }

    pub fn pods(self, pods: DemoPods<'static>) -> Self {
        Self { pods, ..self }
    }

    pub fn created(self, ago: SignedDuration) -> Self {
        Self { age: Some(ago), ..self }
    }

    pub fn upgraded(self, ago: SignedDuration) -> Self {
        Self { upgraded: Some(ago), ..self }
    }

    pub fn deleted(self, ago: SignedDuration) -> Self {
        Self { deleted: Some(ago), ..self }
    }

    /// Stores the app's objects, not yet deleted, and adds its certificates to the account.
    pub fn deploy(mut self, store: &mut SimStore, account: &mut Account, group: &GroupId, now: Timestamp) {
        let days = i64::from(digest(self.key.as_str()) % 300) + 20;
        let created = now - self.age.unwrap_or(SignedDuration::from_hours(24 * days));
        let finalizer = match group.owner {
            Owner::Lbc if group.is_implicit() => Some("ingress.k8s.aws/resources".to_owned()),
            Owner::Lbc => Some(format!("group.ingress.k8s.aws/{group}")),
            _ => self.deleted.map(|_| "foregroundDeletion".to_owned()),
        };
        if self.discovers {
            for host in self.hosts() {
                issue(account, host, now);
            }
        }
        if group.owner.forms_groups() {
            self.add_usual_annotations(account, group, now);
        }
        let backend = if let Some(action) = self.action {
            json!({"service": {"name": action, "port": {"name": "use-annotation"}}})
        } else {
            let checked = self.annotations.get(&format!("{ALB_PREFIX}healthcheck-path"));
            let probe = self.pods.probe.or(checked.map(String::as_str));
            put_service(
                store,
                &self.key,
                80,
                &DemoPods { probe, is_managed: group.owner == Owner::Albscope, ..self.pods },
                created,
            );
            json!({"service": {"name": self.key.name(), "port": {"number": 80}}})
        };
        let rule = |(host, path)| json!({"host": host, "http": {"paths": [{"path": path, "pathType": "Prefix", "backend": backend}]}});
        let host_only = self.reserved.map(|host| json!({"host": host}));
        let rules = Vec::from_iter(self.urls.iter().map(|url| rule(host_and_path(url))).chain(host_only));
        let addresses = Vec::from_iter(self.address.iter().map(|address| json!({"hostname": address})));
        let fields = Value::from_iter(self.annotations.keys().map(|key| (format!("f:{key}"), json!({}))));
        let manager = json!({
            "manager": "helm",
            "time": stamp(self.upgraded.map_or(created, |ago| now - ago)),
            "fieldsV1": {"f:metadata": {"f:annotations": fields}, "f:spec": {"f:ingressClassName": {}, "f:rules": {}}},
        });
        self.annotations.extend(self.upgraded.map(|_| ("meta.helm.sh/release-name".into(), self.key.name().into())));
        let ingress = json!({
            "metadata": {
                "namespace": self.key.namespace(),
                "name": self.key.name(),
                "labels": {"app.kubernetes.io/name": self.key.name()},
                "annotations": self.annotations,
                "finalizers": Vec::from_iter(finalizer),
                "managedFields": [manager],
            },
            "spec": {"ingressClassName": self.class, "rules": rules},
            "status": {"loadBalancer": {"ingress": addresses}},
        });
        store.put(Kind::Ingress, ingress, created);
    }

    fn add_usual_annotations(&mut self, account: &mut Account, group: &GroupId, now: Timestamp) {
        let domain = self.hosts().find_map(|host| host.split_once('.')).filter(|_| !self.discovers);
        let certificate = domain.map(|(_, parent)| ("certificate-arn", issue(account, &format!("*.{parent}"), now)));
        let name = (!group.is_implicit()).then(|| ("group.name", group.to_string()));
        let ports = ("listen-ports", r#"[{"HTTPS":443}]"#.to_owned());
        for (name, value) in [ports].into_iter().chain(certificate).chain(name) {
            self.annotations.entry(format!("{ALB_PREFIX}{name}")).or_insert(value);
        }
    }
}

fn host_and_path(url: &str) -> (&str, &str) {
    url.find('/').map_or((url, "/"), |slash| url.split_at(slash))
}

/// Returns the ARN of a domain's certificate. A new certificate is valid for months.
pub fn issue(account: &mut Account, domain: &str, now: Timestamp) -> String {
    let left = SignedDuration::from_hours(24 * i64::from(digest(domain) % 300 + 70));
    issue_until(account, domain, now + left)
}

pub fn issue_until(account: &mut Account, domain: &str, expiry: Timestamp) -> String {
    let arn = certificate_arn(domain);
    account.certificates.entry(arn.clone()).or_insert_with(|| Certificate {
        arn: arn.clone(),
        domains: vec![domain.to_owned()],
        status: CertificateStatus::Issued,
        not_after: Some(expiry),
        key_type: "RSA_2048".to_owned(),
        is_acme: false,
    });
    arn
}
