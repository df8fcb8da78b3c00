//! What the engine reads of the cluster only for some members: an OIDC Secret's values, and Nodes.

use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::proxy::{self, Fate};
use crate::site::Site;

const CERTIFICATE: &str = "arn:aws:iam::000000000000:server-certificate/wiki";
/// ministack lacks this call.
const ATTACHED: &str = "<DescribeListenerCertificatesResponse><DescribeListenerCertificatesResult><Certificates><member>\
    <CertificateArn>arn:aws:iam::000000000000:server-certificate/wiki</CertificateArn><IsDefault>false</IsDefault>\
    </member></Certificates></DescribeListenerCertificatesResult></DescribeListenerCertificatesResponse>";

#[test]
#[ignore = "needs a kube-apiserver and ministack: run with --ignored"]
fn a_login_follows_its_secret_and_instance_targets_follow_the_nodes() {
    let mut site = Site::start();
    let heard = Arc::new(Mutex::new(String::new()));
    let record = Arc::clone(&heard);
    site.gateway = proxy::start(&site.gateway, move |bytes| {
        let text = String::from_utf8_lossy(bytes);
        record.lock().unwrap().push_str(&text);
        if text.contains("Action=DescribeListenerCertificates") { Fate::Answer(200, ATTACHED) } else { Fate::Pass }
    });
    let set_secret = |value: &str| {
        site.lab.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "sso"},
                              "stringData": {"clientID": "wiki", "clientSecret": format!("{value}\n")}}));
    };
    let add_node = |id: &str| {
        site.lab.apply(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": id},
                              "spec": {"providerID": format!("aws:///eu-west-1a/{id}")},
                              "status": {"conditions": [{"type": "Ready", "status": "True"}]}}));
    };
    let at = "https://login.example.com";
    let provider = json!({"issuer": at, "authorizationEndpoint": at, "tokenEndpoint": at, "userInfoEndpoint": at,
                          "secretName": "sso"});
    let annotations = json!({
        "alb.ingress.kubernetes.io/certificate-arn": CERTIFICATE,
        "alb.ingress.kubernetes.io/auth-type": "oidc",
        "alb.ingress.kubernetes.io/auth-idp-oidc": provider.to_string(),
    });
    let path =
        json!({"path": "/", "pathType": "Prefix", "backend": {"service": {"name": "wiki", "port": {"number": 80}}}});
    site.lab.apply(json!({"apiVersion": "v1", "kind": "List", "items": [
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "wiki"},
         "spec": {"type": "NodePort", "ports": [{"port": 80, "nodePort": 30080}]}},
        {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": "wiki", "annotations": annotations},
         "spec": {"ingressClassName": "edge", "rules": [{"host": "wiki.example.com", "http": {"paths": [path]}}]}},
    ]}));
    set_secret("hunter2");
    add_node("i-0a");

    let engine = site.spawn("engine", site.configured(&["run", "--act"]).env("ALBSCOPE_LOG", "trace"));
    let was_sent = |value: &str| heard.lock().unwrap().contains(&format!(".ClientSecret={value}&")).then_some(());
    engine.until("an address", || site.address("wiki"));
    assert!(was_sent("hunter2").is_some());
    let pool = site.aws.elb("DescribeTargetGroups", json!({})).first("TargetGroupArn");
    let targets = || site.aws.elb("DescribeTargetHealth", json!({"TargetGroupArn": pool}));
    assert_eq!((targets().all("Id"), targets().first("Port")), (vec!["i-0a".to_owned()], "30080".to_owned()));

    set_secret("hunter3");
    add_node("i-0b");
    site.lab.kubectl("delete node i-0a", "");
    engine.until("the new secret", || was_sent("hunter3"));
    engine.until("the new node alone", || (targets().all("Id") == ["i-0b"]).then_some(()));
    let told = format!("{}{}{}", engine.log(), site.get("events"), site.lease());
    assert!(!told.contains("hunter"), "{told}");
}
