//! What the demo's cluster runs before any team deploys: LBC, its webhook and the classes.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::app;
use crate::model::{Kind, ObjectKey, ObjectRef};
use crate::sim::store::Store;

const NAMESPACE: &str = "kube-system";
const NAME: &str = "aws-load-balancer-controller";
const LEASE: &str = "aws-load-balancer-controller-leader";
const WEBHOOK_SERVICE: &str = "aws-load-balancer-webhook-service";

pub fn install(store: &mut Store, now: Timestamp) {
    let installed = now - SignedDuration::from_hours(24 * 400);
    let mut put = |kind, document| store.put(kind, document, installed);
    let params = json!({"apiGroup": "elbv2.k8s.aws", "kind": "IngressClassParams", "name": "alb"});
    put(Kind::IngressClassParams, json!({"metadata": {"name": "alb"}}));
    put(
        Kind::IngressClass,
        json!({"metadata": {"name": "alb"}, "spec": {"controller": "ingress.k8s.aws/alb", "parameters": params}}),
    );
    put(
        Kind::IngressClass,
        json!({"metadata": {"name": "traefik"}, "spec": {"controller": "traefik.io/ingress-controller"}}),
    );
    put(
        Kind::Deployment,
        json!({
            "metadata": {"namespace": NAMESPACE, "name": NAME, "labels": {"app.kubernetes.io/name": NAME}},
            "spec": {"replicas": 2, "template": {"spec": {"containers": [{
                "image": "registry.example.com/eks/aws-load-balancer-controller:v3.5.0",
                "args": ["--cluster-name=demo", "--ingress-class=alb", "--aws-region=eu-west-1", "--default-target-type=ip"],
            }]}}},
            "status": {"observedGeneration": 7, "readyReplicas": 2},
        }),
    );
    put(
        Kind::Lease,
        json!({
            "metadata": {"namespace": NAMESPACE, "name": LEASE},
            "spec": {
                "holderIdentity": format!("{NAME}-7c9d6b58f4-x2lqp_3f6c1b0e"),
                "leaseDurationSeconds": 15,
                "acquireTime": now - SignedDuration::from_hours(24 * 9),
                "renewTime": now,
            },
        }),
    );
    put(
        Kind::ValidatingWebhookConfiguration,
        json!({
            "metadata": {"name": "aws-load-balancer-webhook"},
            "webhooks": [{
                "name": "vingress.elbv2.k8s.aws",
                "clientConfig": {"service": {"namespace": NAMESPACE, "name": WEBHOOK_SERVICE}},
                "failurePolicy": "Fail",
                "rules": [{"apiGroups": ["networking.k8s.io"], "operations": ["CREATE", "UPDATE"], "resources": ["ingresses"]}],
            }],
        }),
    );
    app::put_service(store, &ObjectKey::new(NAMESPACE, WEBHOOK_SERVICE), 443, 2, installed);
}

pub fn renew_lease(store: &mut Store, now: Timestamp) {
    let lease = ObjectRef::new(Kind::Lease, ObjectKey::new(NAMESPACE, LEASE));
    store.edit(&lease, now, |lease| lease["spec"]["renewTime"] = json!(now));
}
