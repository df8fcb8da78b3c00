//! One team's application: an Ingress, and the objects behind it.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::model::{ALB_PREFIX, GroupId, Kind, ObjectKey, ObjectRef, Owner};
use crate::sim::store::{Store, stamp};

pub struct App {
    pub key: ObjectKey,
    host: &'static str,
    path: &'static str,
    class: &'static str,
    annotations: BTreeMap<String, String>,
    ready_pods: u8,
    /// How long ago it was created, if that matters to the story.
    age: Option<SignedDuration>,
    /// How long ago it was deleted.
    pub deleted: Option<SignedDuration>,
}

/// An application that serves `url`, given as a host and an optional path prefix.
pub fn app(namespace: &str, name: &str, url: &'static str) -> App {
    let (host, path) = url.find('/').map_or((url, "/"), |slash| url.split_at(slash));
    let key = ObjectKey::new(namespace, name);
    App { key, host, path, class: "alb", annotations: BTreeMap::new(), ready_pods: 3, age: None, deleted: None }
}

impl App {
    /// Sets an ALB annotation.
    pub fn with(mut self, name: &str, value: impl Into<String>) -> Self {
        self.annotations.insert(format!("{ALB_PREFIX}{name}"), value.into());
        self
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

    pub fn ready_pods(self, ready_pods: u8) -> Self {
        Self { ready_pods, ..self }
    }

    pub fn created(self, ago: SignedDuration) -> Self {
        Self { age: Some(ago), ..self }
    }

    pub fn deleted(self, ago: SignedDuration) -> Self {
        Self { deleted: Some(ago), ..self }
    }

    /// Puts it in the store as its owner left it after the last success.
    pub fn deploy(mut self, store: &mut Store, group: &GroupId, now: Timestamp) {
        let days = i64::from(digest(self.key.as_str()) % 300) + 20;
        let created = now - self.age.unwrap_or(SignedDuration::from_hours(24 * days));
        let finalizer = match group.owner {
            Owner::Lbc if group.is_implicit() => Some("ingress.k8s.aws/resources".to_owned()),
            Owner::Lbc => Some(format!("group.ingress.k8s.aws/{group}")),
            _ => self.deleted.map(|_| "foregroundDeletion".to_owned()),
        };
        if group.owner == Owner::Lbc {
            self.add_usual_annotations(group);
            store.put(Kind::TargetGroupBinding, self.binding(), created);
        }
        put_service(store, &self.key, 80, self.ready_pods, created);
        let backend = json!({"service": {"name": self.key.name(), "port": {"number": 80}}});
        let paths = json!([{"path": self.path, "pathType": "Prefix", "backend": backend}]);
        let ingress = json!({
            "metadata": {
                "namespace": self.key.namespace(),
                "name": self.key.name(),
                "labels": {"app.kubernetes.io/name": self.key.name()},
                "annotations": self.annotations,
                "finalizers": Vec::from_iter(finalizer),
                "deletionTimestamp": self.deleted.map(|ago| stamp(now - ago)),
            },
            "spec": {"ingressClassName": self.class, "rules": [{"host": self.host, "http": {"paths": paths}}]},
            "status": {"loadBalancer": {"ingress": [{"hostname": address(group)}]}},
        });
        store.put(Kind::Ingress, ingress, created);
    }

    fn add_usual_annotations(&mut self, group: &GroupId) {
        let id = digest(&group.name);
        let certificate = format!("arn:aws:acm:eu-west-1:111122223333:certificate/{id:08x}-52c1-4e0b-9a7d-{id:012x}");
        let usual = [("listen-ports", r#"[{"HTTPS":443}]"#.to_owned()), ("certificate-arn", certificate)];
        let name = (!group.is_implicit()).then(|| ("group.name", group.to_string()));
        for (name, value) in usual.into_iter().chain(name) {
            self.annotations.entry(format!("{ALB_PREFIX}{name}")).or_insert(value);
        }
    }

    fn binding(&self) -> Value {
        let (namespace, name) = (self.key.namespace(), self.key.name());
        let target_group = format!("k8s-{}-{}-{:010x}", stem(namespace, 8), stem(name, 8), digest(self.key.as_str()));
        json!({
            "metadata": {"namespace": namespace, "name": target_group},
            "spec": {"serviceRef": {"name": name, "port": 80}},
        })
    }
}

/// A Service of three pods or fewer, with its Namespace and endpoints.
pub fn put_service(store: &mut Store, key: &ObjectKey, port: u16, ready_pods: u8, created: Timestamp) {
    let (namespace, name) = (key.namespace(), key.name());
    if store.get(&ObjectRef::new(Kind::Namespace, ObjectKey::global(namespace))).is_none() {
        let labels = json!({"kubernetes.io/metadata.name": namespace});
        store.put(Kind::Namespace, json!({"metadata": {"name": namespace, "labels": labels}}), created);
    }
    let service = json!({
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"ports": [{"name": "http", "port": port, "targetPort": 8080}]},
    });
    store.put(Kind::Service, service, created);
    let subnet = digest(key.as_str()) % 250;
    let pod = |n| json!({"addresses": [format!("10.0.{subnet}.{}", 10 + n)], "conditions": {"ready": n < ready_pods}});
    let slice = json!({
        "metadata": {"namespace": namespace, "name": format!("{name}-x7k2p"), "labels": {"kubernetes.io/service-name": name}},
        "endpoints": Vec::from_iter((0..ready_pods.max(2)).map(pod)),
        "ports": [{"name": "http", "port": 8080}],
    });
    store.put(Kind::EndpointSlice, slice, created);
}

fn address(group: &GroupId) -> String {
    let id = digest(&group.name);
    format!("k8s-{}-{id:010x}-{}.eu-west-1.elb.amazonaws.com", stem(&group.name, 17), id % 1_000_000_000)
}

fn stem(name: &str, length: usize) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).take(length).collect()
}

/// Varied from name to name, and the same on every run.
fn digest(name: &str) -> u32 {
    Sha256::digest(name).iter().take(4).fold(0, |number, &byte| number << 8 | u32::from(byte))
}
