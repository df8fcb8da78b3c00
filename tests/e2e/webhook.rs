//! The validating webhook, as the API server calls it.

use std::fs;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::json;

use crate::lab::Lab;
use crate::scenario::{self, CULPRIT};
use crate::site::Engine;

const BREAK: &str = "annotate --overwrite ingress catalog -n shop alb.ingress.kubernetes.io/listen-ports=eighty";

#[test]
#[ignore = "needs a kube-apiserver: run with --ignored"]
fn it_refuses_a_new_fault_and_stands_in_the_way_of_nothing_else() {
    let lab = &scenario::broken_group();
    lab.apply(scenario::secret());
    scenario::lbc_succeeds(lab);
    mount(lab, &issue(lab, "first"));
    let pod = start(lab, &[]);
    pod.until("a refusal", || attempt(lab, &format!("{BREAK} --dry-run=server")).err());

    let refusal = attempt(lab, BREAK).unwrap_err();
    let field = "metadata.annotations[alb.ingress.kubernetes.io/listen-ports] of Ingress shop/catalog";
    assert!(refusal.contains(&format!("would block group edge, and with it {CULPRIT}. At {field}")), "{refusal}");
    assert_eq!(attempt(lab, "annotate ingress catalog -n shop team=shop"), Ok(String::new()));
    lab.kubectl("create -f -", &class("nginx", "k8s.io/ingress-nginx"));
    let foreign =
        "create ingress foreign --class nginx --rule /=web:80 --annotation alb.ingress.kubernetes.io/scheme=x";
    assert_eq!(attempt(lab, foreign), Ok(String::new()));

    a_new_certificate_takes_effect(lab, &pod);
    lab.assert_nothing_was_forbidden();

    assert_eq!(pod.terminate(), Some(0));
    assert_eq!(attempt(lab, &format!("{BREAK} --dry-run=server")), Ok(String::new()));
    let pod = start(lab, &["--webhook-warn"]);
    pod.until("a warning", || attempt(lab, &format!("{BREAK} --dry-run=server")).ok().filter(|it| !it.is_empty()));
    let warning = attempt(lab, BREAK).unwrap();
    assert!(warning.starts_with("Warning: albscope: this would block group edge"), "{warning}");
    drop(pod);

    a_broken_ingress_without_a_class_can_go(lab, &start(lab, &[]));
}

fn a_new_certificate_takes_effect(lab: &Lab, pod: &Engine) {
    let second = issue(lab, "second");
    let bundle = json!([{"op": "replace", "path": "/webhooks/0/clientConfig/caBundle",
                         "value": BASE64_STANDARD.encode(&second.0)}]);
    lab.kubectl(&format!("patch validatingwebhookconfiguration albscope --type json -p {bundle}"), "");
    let dry_run = || attempt(lab, &format!("{BREAK} --dry-run=server"));
    pod.until("the old certificate to be distrusted", || dry_run().ok());
    mount(lab, &second);
    dry_run().unwrap_err();
    pod.logs("reloaded the webhook's certificate");
}

fn a_broken_ingress_without_a_class_can_go(lab: &Lab, pod: &Engine) {
    let further = "annotate ingress catalog -n shop alb.ingress.kubernetes.io/group.order=first --dry-run=server";
    pod.until("a refusal", || attempt(lab, further).err());
    lab.kubectl("delete ingressclass alb", "");
    let release = json!({"metadata": {"finalizers": null}});
    for line in [
        "label ingress catalog -n shop team=shop",
        "delete ingress catalog -n shop --wait=false",
        &format!("patch ingress catalog -n shop --type merge -p {release}"),
        &format!("patch ingress ledger -n finance --type merge -p {release}"),
    ] {
        assert_eq!(attempt(lab, line), Ok(String::new()), "{line}");
    }
    assert_eq!(lab.kubectl("get ingresses -n shop -o name", ""), "");
    // They passed because it said so, and not because it was out of reach.
    pod.answers("/metrics", r#"admissions_total\{outcome="admitted"\} [3-9]"#);
}

/// Installs and starts it, and registers it at its address on loopback.
fn start(lab: &Lab, flags: &[&str]) -> Engine {
    let mut manifests = lab.albscope(&["manifests", "--no-aws", "--all-secrets", "--webhook", "--webhook-ca"]);
    let registration = lab.install(manifests.arg(lab.path("tls.crt")).args(flags));
    lab.kubectl(
        "create --dry-run=server --validate=strict -f -",
        &registration.replace("name: albscope\n", "name: x\n"),
    );
    let pod = lab.start_pod(&mut lab.albscope(&[]));
    pod.answers("/readyz", "200 OK");
    let service = regex::Regex::new(r"service: \{.*path: (\S+)\}").unwrap();
    assert!(service.is_match(&registration));
    lab.apply(service.replace(&registration, format!("url: https://{}$1", pod.address("--webhook-listen"))));
    pod
}

/// What kubectl says on standard error, as the write passes or fails.
fn attempt(lab: &Lab, line: &str) -> Result<String, String> {
    let output = lab.kubectl_command(line).output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() || said.contains("denied the request"), "{said}");
    if output.status.success() { Ok(said) } else { Err(said) }
}

fn class(name: &str, controller: &str) -> String {
    json!({"apiVersion": "networking.k8s.io/v1", "kind": "IngressClass", "metadata": {"name": name},
           "spec": {"controller": controller}})
    .to_string()
}

/// A certificate that is its own authority, and its key.
fn issue(lab: &Lab, name: &str) -> (Vec<u8>, Vec<u8>) {
    let request = format!(
        "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout {name}.key -out {name}.crt \
         -subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
    );
    let made = Command::new("openssl").args(request.split(' ')).current_dir(lab.path("")).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    ["crt", "key"].map(|extension| fs::read(lab.path(&format!("{name}.{extension}"))).unwrap()).into()
}

fn mount(lab: &Lab, (certificate, key): &(Vec<u8>, Vec<u8>)) {
    fs::write(lab.path("tls.crt"), certificate).and_then(|()| fs::write(lab.path("tls.key"), key)).unwrap();
}
