//! Ingresses with a Service each. In every fiftieth group, the first names an OIDC Secret that does not exist.

use serde_json::{Value, json};

pub const ALB: &str = "alb.ingress.kubernetes.io/";
const NAMESPACES: usize = 100;
const PODS: usize = 2;

#[derive(Clone, Copy)]
pub struct Fleet {
    pub ingresses: usize,
    pub group_size: usize,
}

pub fn metadata(index: usize) -> Value {
    json!({"name": format!("app-{index:05}"), "namespace": format!("team-{:02}", index % NAMESPACES)})
}

impl Fleet {
    /// The culprits.
    pub fn broken(self) -> impl Iterator<Item = usize> {
        (0..self.ingresses).step_by(self.group_size * 50)
    }

    pub fn foundations() -> Vec<Value> {
        let namespace =
            |n| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": format!("team-{n:02}")}});
        let class = json!({
            "apiVersion": "networking.k8s.io/v1", "kind": "IngressClass", "metadata": {"name": "alb"},
            "spec": {"controller": "ingress.k8s.aws/alb"},
        });
        (0..NAMESPACES).map(namespace).chain([class]).collect()
    }

    pub fn apps(self) -> impl Iterator<Item = Value> {
        (0..self.ingresses).flat_map(move |index| [service(index), self.ingress(index)])
    }

    /// A Deployment, its pods and an EndpointSlice for each Service.
    pub fn workloads(self) -> impl Iterator<Item = Value> {
        (0..self.ingresses).flat_map(workload)
    }

    pub fn yaml(self) -> String {
        let document = |object: Value| format!("---\n{}", serde_saphyr::to_string(&object).unwrap());
        Self::foundations().into_iter().chain(self.apps()).map(document).collect()
    }

    pub fn ingress(self, index: usize) -> Value {
        let mut metadata = metadata(index);
        let name = metadata["name"].as_str().unwrap().to_owned();
        let mut annotate = |key: &str, value: String| metadata["annotations"][format!("{ALB}{key}")] = value.into();
        annotate("group.name", format!("edge-{:04}", index / self.group_size));
        annotate("scheme", "internet-facing".into());
        annotate("target-type", "ip".into());
        annotate("listen-ports", r#"[{"HTTPS": 443}]"#.into());
        annotate(
            "certificate-arn",
            format!("arn:aws:acm:us-east-1:111122223333:certificate/00000000-0000-4000-8000-{:012}", index / 2),
        );
        if index.is_multiple_of(self.group_size * 50) {
            let at = |path| format!("https://login.example.com{path}");
            let provider = json!({
                "issuer": at(""), "authorizationEndpoint": at("/auth"), "tokenEndpoint": at("/token"),
                "userInfoEndpoint": at("/me"), "secretName": "absent-oidc",
            });
            annotate("auth-type", "oidc".into());
            annotate("auth-idp-oidc", provider.to_string());
        }
        let path =
            json!({"path": "/", "pathType": "Prefix", "backend": {"service": {"name": name, "port": {"number": 80}}}});
        json!({
            "apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": metadata,
            "spec": {"ingressClassName": "alb", "rules": [{"host": format!("{name}.example.com"), "http": {"paths": [path]}}]},
        })
    }

    /// LBC's complaints, so that the broken groups count down.
    pub fn events(self) -> impl Iterator<Item = Value> {
        let now = jiff::Timestamp::now();
        let complaint = move |member: usize| {
            let mut about = metadata(member);
            about["kind"] = "Ingress".into();
            json!({
                "apiVersion": "v1", "kind": "Event", "metadata": metadata(member), "involvedObject": about,
                "type": "Warning", "reason": "FailedBuildModel", "source": {"component": "ingress"}, "count": 19,
                "message": "Failed build model due to secrets \"absent-oidc\" not found",
                "firstTimestamp": format!("{:.0}", now - jiff::SignedDuration::from_secs(1311)),
                "lastTimestamp": format!("{now:.0}"),
            })
        };
        self.broken().flat_map(move |first| first..first + self.group_size).map(complaint)
    }
}

pub fn service(index: usize) -> Value {
    let spec = json!({"selector": {"app": metadata(index)["name"]}, "ports": [{"port": 80, "targetPort": 8080}]});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata(index), "spec": spec})
}

fn workload(index: usize) -> Vec<Value> {
    let (own, name) = (metadata(index), format!("app-{index:05}"));
    let (namespace, labels) = (&own["namespace"], json!({"app": name}));
    let env = Vec::from_iter((0..10).map(|n| json!({"name": format!("SETTING_{n}"), "value": "value"})));
    let spec = json!({"containers": [{
        "name": "app", "image": format!("registry.example.com/{name}:1"), "ports": [{"containerPort": 8080}], "env": env,
        "readinessProbe": {"httpGet": {"path": "/", "port": 8080}},
    }]});
    let pod = |n| {
        let metadata = json!({"name": format!("{name}-{n}"), "namespace": namespace, "labels": labels});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    };
    let endpoint = |n| {
        json!({
            "addresses": [format!("10.{}.{}.{}", n + 1, index / 250, index % 250 + 1)], "conditions": {"ready": true},
            "targetRef": {"kind": "Pod", "namespace": namespace, "name": format!("{name}-{n}")},
        })
    };
    let template = json!({"metadata": {"labels": labels}, "spec": spec});
    let deployment = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": own,
        "spec": {"replicas": PODS, "selector": {"matchLabels": labels}, "template": template},
    });
    let slice = json!({
        "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4",
        "metadata": {"name": name, "namespace": namespace, "labels": {"kubernetes.io/service-name": name}},
        "endpoints": Vec::from_iter((0..PODS).map(endpoint)), "ports": [{"name": "", "port": 8080}],
    });
    (0..PODS).map(pod).chain([deployment, slice]).collect()
}
