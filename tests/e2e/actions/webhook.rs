//! An admission webhook on loopback, registered under the name of LBC's.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::{fs, thread};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::lab::Lab;

/// `judge` gets each admission request, and says why it is denied.
pub fn register(lab: &Lab, judge: impl Fn(&Value) -> Option<String> + Send + Sync + 'static) {
    let chain = vec![CertificateDer::from_pem_file(lab.path("server.crt")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(lab.path("server.key")).unwrap();
    let builder = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let (config, judge) = (Arc::new(config.with_single_cert(chain, key).unwrap()), Arc::new(judge));

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = json!({"url": format!("https://{}/", listener.local_addr().unwrap()),
                        "caBundle": BASE64_STANDARD.encode(fs::read(lab.path("ca.crt")).unwrap())});
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let (tls, judge) = (ServerConnection::new(Arc::clone(&config)).unwrap(), Arc::clone(&judge));
            thread::spawn(move || answer(StreamOwned::new(tls, socket), &*judge));
        }
    });
    lab.apply(json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "aws-load-balancer-webhook"},
        "webhooks": [{
            "name": "vingress.elbv2.k8s.aws", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "timeoutSeconds": 30, "clientConfig": client,
            "rules": [{"apiGroups": ["networking.k8s.io"], "apiVersions": ["v1"],
                       "operations": ["CREATE", "UPDATE"], "resources": ["ingresses"]}],
        }],
    }));
}

/// LBC's rule: the class annotation is taken on trust, and `ingressClassName` has to exist.
pub fn missing_class(lab: &Lab, ingress: &Value) -> Option<String> {
    let is_annotated = ingress["metadata"]["annotations"]["kubernetes.io/ingress.class"].is_string();
    let class = ingress["spec"]["ingressClassName"].as_str().filter(|_| !is_annotated)?;
    let is_gone = lab.kubectl(&format!("get ingressclass {class} --ignore-not-found -o name"), "").is_empty();
    is_gone.then(|| format!("invalid ingress class: IngressClass.networking.k8s.io \"{class}\" not found"))
}

fn answer(
    stream: StreamOwned<ServerConnection, TcpStream>,
    judge: &impl Fn(&Value) -> Option<String>,
) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let head = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let length = head.filter_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok()).last();
    let review: Value = serde_json::from_reader(stream.by_ref().take(length.unwrap_or_default()))?;

    let denial = judge(&review["request"]);
    let response = json!({"uid": review["request"]["uid"], "allowed": denial.is_none(), "status": {"message": denial}});
    let body = json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}).to_string();
    let head = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: application/json";
    write!(stream.get_mut(), "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len())?;
    stream.get_mut().flush()
}
