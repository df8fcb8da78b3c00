//! A cluster with LBC's webhook, in which the test plays the rest of LBC. All is in namespace `default`.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use itertools::Itertools;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::webhook;
use crate::lab::{Lab, READ, rule};
use crate::terminal::Terminal;

pub const ALB: &str = "alb.ingress.kubernetes.io/";
pub const CLASS: &str = "kubernetes.io/ingress.class";
const ARN: &str = "arn:aws:acm:eu-west-1:111122223333:certificate/";

type Meddler = Box<dyn FnMut(&Lab, &Value) -> Option<String> + Send>;

pub struct Stage {
    pub lab: Arc<Lab>,
    /// It sees albscope's writes while they are admitted, and may deny them.
    meddler: Arc<Mutex<Option<Meddler>>>,
}

/// What albscope has done to the cluster.
#[derive(Debug, Default, PartialEq)]
pub struct Trace {
    /// Its writes in the audit log, whether or not they went through.
    pub requests: Vec<String>,
    /// Each field of an Ingress that differs, as `NAME PATH=VALUE`.
    pub changes: Vec<String>,
}

impl Stage {
    pub fn start() -> Self {
        let stage = Self { lab: Arc::new(Lab::start()), meddler: Arc::default() };
        stage.grant(&["patch", "create", "delete"]);
        let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"},
                             "spec": {"ports": [{"port": 80}]}});
        stage.apply(&[class("alb", "ingress.k8s.aws/alb"), service]);
        let (lab, meddler) = (Arc::downgrade(&stage.lab), Arc::clone(&stage.meddler));
        webhook::register(&stage.lab, move |request| {
            let lab = lab.upgrade()?;
            let meddle = || meddler.lock().unwrap().as_mut()?(&lab, request);
            let is_albscopes = request["userInfo"]["username"] == "viewer";
            webhook::missing_class(&lab, &request["object"]).or_else(|| is_albscopes.then(meddle)?)
        });
        stage
    }

    /// Beside these verbs on Ingresses, albscope may read, and create Events.
    pub fn grant(&self, verbs: &[&str]) {
        self.lab.grant(None, &[rule(READ, &["*"]), rule(verbs, &["ingresses"]), rule(&["create"], &["events"])]);
    }

    pub fn meddle(&self, meddler: impl FnMut(&Lab, &Value) -> Option<String> + Send + 'static) {
        *self.meddler.lock().unwrap() = Some(Box::new(meddler));
    }

    pub fn apply(&self, objects: &[Value]) {
        self.lab.kubectl("create --validate=false -f -", &objects.iter().join("\n"));
    }

    /// Creates Ingresses as they are once LBC has deployed them.
    pub fn serve(&self, ingresses: &[Value]) {
        self.apply(ingresses);
        let by_group =
            ingresses.iter().into_group_map_by(|it| it["metadata"]["annotations"][format!("{ALB}group.name")].as_str());
        for (group, members) in by_group {
            let names = members.iter().map(|it| it["metadata"]["name"].as_str().unwrap()).join(" ");
            self.publish(&names, group.unwrap_or("alone"));
        }
    }

    pub fn publish(&self, names: &str, group: &str) {
        let status = json!({"status": {"loadBalancer": {"ingress": [{"hostname": format!("{group}.elb.invalid")}]}}});
        self.lab.kubectl(&format!("patch ingress {names} --subresource=status --type=merge -p {status}"), "");
    }

    /// LBC's Event about an attempt that has just ended, with this error or none.
    pub fn report(&self, name: &str, error: Option<&str>) {
        let uid = self.lab.kubectl(&format!("get ingress {name} -o jsonpath={{.metadata.uid}}"), "");
        let (kind, reason, message) = match error {
            Some(error) => ("Warning", "FailedBuildModel", format!("Failed build model due to {error}")),
            None => ("Normal", "SuccessfullyReconciled", "Successfully reconciled".into()),
        };
        let now = format!("{:.0}", Timestamp::now());
        self.apply(&[json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"generateName": name},
            "involvedObject": {"kind": "Ingress", "namespace": "default", "name": name, "uid": uid},
            "source": {"component": "ingress"}, "type": kind, "reason": reason, "message": message,
            "count": 1, "firstTimestamp": now, "lastTimestamp": now,
        })]);
    }

    /// The messages of albscope's Events about an Ingress.
    pub fn events(&self, name: &str) -> Vec<String> {
        let query = format!("get events --field-selector reason=OperatorAction,involvedObject.name={name} -o json");
        let list: Value = serde_json::from_str(&self.lab.kubectl(&query, "")).unwrap();
        list["items"].as_array().unwrap().iter().map(|it| it["message"].as_str().unwrap().into()).collect()
    }

    /// `@NAME` stands for the ARN of that Ingress's certificate.
    fn command(&self, line: &str) -> Command {
        self.lab.albscope(&format!("--no-aws {line}").replace('@', ARN).split(' ').collect_vec())
    }

    pub fn terminal(&self, line: &str) -> Terminal {
        Terminal::run(&self.command(line))
    }

    /// Runs albscope without a terminal, and checks its exit status and that it says each of `phrases`.
    #[track_caller]
    pub fn says(&self, line: &str, status: i32, phrases: &[&str]) {
        let output = self.command(line).stdin(Stdio::null()).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let missing = phrases.iter().find(|it| !text.contains(**it));
        assert_eq!((output.status.code(), missing), (Some(status), None), "albscope {line}\n{text}");
    }

    pub fn trace(&self, work: impl FnOnce()) -> Trace {
        let (sent, before) = (self.requests().len(), self.fields());
        work();
        let after = self.fields();
        let differing = before.keys().merge(after.keys()).dedup().filter(|it| before.get(*it) != after.get(*it));
        let changes = differing.map(|it| format!("{it}={}", after.get(it).map_or("-", String::as_str))).collect();
        Trace { requests: self.requests().split_off(sent), changes }
    }

    fn requests(&self) -> Vec<String> {
        let describe = |entry: &Value| {
            let verb = entry["verb"].as_str().filter(|verb| !READ.contains(verb))?;
            let uri = entry["requestURI"].as_str()?;
            let object = uri.split('?').next()?.rsplit("/namespaces/default/").next()?;
            Some(format!("{verb} {object}{}", if uri.contains("dryRun") { " (dry)" } else { "" }))
        };
        self.lab.requests().iter().filter_map(describe).collect()
    }

    fn fields(&self) -> BTreeMap<String, String> {
        let list: Value = serde_json::from_str(&self.lab.kubectl("get ingresses -o json", "")).unwrap();
        let mut fields = BTreeMap::new();
        for ingress in list["items"].as_array().unwrap() {
            let metadata = &ingress["metadata"];
            let annotations = metadata["annotations"].as_object().into_iter().flatten();
            let rest = ["labels", "finalizers", "ownerReferences"].map(|key| (key, &metadata[key]));
            let all = annotations.map(|(key, value)| (key.trim_start_matches(ALB), value)).chain(rest);
            for (key, value) in all.chain([("spec", &ingress["spec"])]).filter(|(_, value)| !value.is_null()) {
                let value = value.as_str().map_or_else(|| value.to_string(), Into::into);
                fields.insert(format!("{} {key}", metadata["name"].as_str().unwrap()), value);
            }
        }
        fields
    }
}

impl Trace {
    /// Each of `changes` is the start of a line.
    #[track_caller]
    pub fn is(&self, requests: &[&str], changes: &[&str]) {
        assert_eq!(self.requests, requests);
        let is_alike = self.changes.iter().zip(changes).all(|(line, start)| line.starts_with(start));
        assert!(is_alike && self.changes.len() == changes.len(), "{:#?}", self.changes);
    }
}

pub fn class(name: &str, controller: &str) -> Value {
    json!({"apiVersion": "networking.k8s.io/v1", "kind": "IngressClass", "metadata": {"name": name},
           "spec": {"controller": controller}})
}

/// A member with a host and a certificate of its own. An annotation without a prefix gets LBC's.
pub fn member(group: &str, name: &str, annotations: &[(&str, &str)]) -> Value {
    let certificate = format!("{ARN}{name}");
    let usual = [("group.name", group), ("target-type", "ip"), ("certificate-arn", &certificate)];
    let prefixed = |key: &str| if key.contains('/') { key.to_owned() } else { format!("{ALB}{key}") };
    let annotations: Value = usual.iter().chain(annotations).map(|(key, value)| (prefixed(key), *value)).collect();
    let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
    json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "Ingress",
        "metadata": {"name": name, "annotations": annotations, "finalizers": [format!("group.ingress.k8s.aws/{group}")]},
        "spec": {"ingressClassName": "alb", "rules": [{"host": format!("{name}.invalid"),
                 "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}]},
    })
}

/// A member that blocks its group, for want of the Secret `sso`.
pub fn culprit(group: &str, name: &str, annotations: &[(&str, &str)]) -> Value {
    let url = "https://login.invalid";
    let idp = json!({"issuer": url, "authorizationEndpoint": url, "tokenEndpoint": url, "userInfoEndpoint": url,
                     "secretName": "sso"});
    member(group, name, &[&[("auth-type", "oidc"), ("auth-idp-oidc", &idp.to_string())], annotations].concat())
}

pub fn with(mut object: Value, path: &str, value: Value) -> Value {
    *path.split('.').fold(&mut object, |parent, key| match key.parse::<usize>() {
        Ok(index) => &mut parent[index],
        Err(_) => &mut parent[key],
    }) = value;
    object
}
