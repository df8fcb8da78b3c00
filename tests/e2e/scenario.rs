//! Group `edge`, whose member `finance/ledger` needs Secret `ledger-sso`, and what LBC does about it.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::lab::Lab;

pub const CULPRIT: &str = "finance/ledger";
/// The Secret's value, which must never be seen again.
pub const MARKER: &str = "marker-7f3a9c1e";
const MEMBERS: [(&str, &str); 2] = [("finance", "ledger"), ("shop", "catalog")];

/// A lab in which the Secret is missing.
pub fn broken_group() -> Lab {
    let lab = Lab::start();
    lab.kubectl("apply --validate=false -f tests/data/cases/oidc-secret-missing.yaml", "");
    lab
}

/// Applying it also copies the values into an annotation.
pub fn secret() -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "finance", "name": "ledger-sso"},
           "stringData": {"clientID": MARKER, "clientSecret": MARKER}})
}

/// The sixteenth failure in a row, just now. LBC doubles its delay from 5 ms, so the failures
/// began 164 s ago and the next attempt is as far ahead.
pub fn lbc_fails(lab: &Lab) {
    let message = format!(r#"Failed build model due to ingress: {CULPRIT}: secrets "ledger-sso" not found"#);
    let last = Timestamp::now() - SignedDuration::from_secs(2);
    let event = json!({"type": "Warning", "reason": "FailedBuildModel", "message": message, "count": 16});
    post(lab, "failure", &event, last - SignedDuration::from_secs(164), last);
}

pub fn lbc_succeeds(lab: &Lab) {
    let finalizer = json!({"metadata": {"finalizers": ["group.ingress.k8s.aws/edge"]}});
    let status = json!({"status": {"loadBalancer": {"ingress": [{"hostname": "k8s-edge.elb.example.com"}]}}});
    for (namespace, name) in MEMBERS {
        let patch = format!("patch ingress {name} -n {namespace} --type=merge");
        lab.kubectl(&format!("{patch} -p {finalizer}"), "");
        lab.kubectl(&format!("{patch} --subresource=status -p {status}"), "");
    }
    let event =
        json!({"type": "Normal", "reason": "SuccessfullyReconciled", "message": "Successfully reconciled", "count": 1});
    post(lab, "success", &event, Timestamp::now(), Timestamp::now());
}

/// Every member gets the same Event.
fn post(lab: &Lab, suffix: &str, event: &Value, first: Timestamp, last: Timestamp) {
    let events = MEMBERS.map(|(namespace, name)| {
        let uid = lab.kubectl(&format!("get ingress {name} -n {namespace} -o jsonpath={{.metadata.uid}}"), "");
        json!({
            "apiVersion": "v1", "kind": "Event",
            "metadata": {"namespace": namespace, "name": format!("{name}.{suffix}")},
            "involvedObject": {"kind": "Ingress", "namespace": namespace, "name": name, "uid": uid},
            "source": {"component": "ingress"},
            "type": event["type"], "reason": event["reason"], "message": event["message"], "count": event["count"],
            "firstTimestamp": format!("{first:.0}"), "lastTimestamp": format!("{last:.0}"),
        })
    });
    lab.apply(json!({"apiVersion": "v1", "kind": "List", "items": events}));
}
