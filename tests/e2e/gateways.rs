//! Gateways on a real API server: with their CRDs, without them, and without the rights to read them.

use serde_json::json;

use crate::lab::{Lab, READ, rule};

const MANIFESTS: &str = include_str!("../data/gateway.yaml");
const CRDS: &str = include_str!("../lab/gateway-crds.yaml");

fn install(lab: &Lab, crds: &str, manifests: &str) {
    lab.apply(crds);
    lab.kubectl("wait --for condition=Established crd --all", "");
    lab.apply(manifests);
}

fn grant_printed_roles(lab: &Lab) {
    let roles = lab.albscope(&["--act", "manifests", "--roles-only"]).output().unwrap();
    lab.apply(String::from_utf8(roles.stdout).unwrap());
    for role in ["albscope-observe", "albscope-operate"] {
        lab.kubectl(&format!("create clusterrolebinding {role} --clusterrole {role} --user viewer"), "");
    }
}

#[test]
#[ignore = "needs a kube-apiserver: run with --ignored"]
fn from_the_list_to_the_field_of_the_route_that_freezes_a_gateway() {
    let lab = Lab::start();
    install(&lab, CRDS, MANIFESTS);
    grant_printed_roles(&lab);
    let mut console = lab.console(&["--act", "--no-aws"]);
    console.see("blocked.*edge/public.*HTTPRoute growth/promos");
    console.press("\r");
    console.see("culprit.*HTTPRoute growth/promos");
    console.see("waiting.*HTTPRoute shop/web");
    console.see(r"spec\.rules\[0\]\.filters\[0\]");
    console.press("y");
    console.see("▌ +- type: RequestHeaderModifier");
    console.press("i");
    console.see("That is for Ingresses");

    let removal = r#"[{"op":"remove","path":"/spec/rules/0/filters"}]"#;
    lab.kubectl(&format!("patch httproute promos -n growth --type json -p {removal}"), "");
    console.until("the filter to go", |screen| (!screen.contains("RequestHeaderModifier")).then_some(()));
    console.press("r");
    let annotations = || lab.kubectl("get gateway public -n edge -o jsonpath={.metadata.annotations}", "");
    console.until("the annotation", |_| annotations().contains("albscope.dev/retry").then_some(()));
    assert_eq!(lab.audit(&[]).group("edge/public")["state"], "pending");
}

#[test]
#[ignore = "needs a kube-apiserver: run with --ignored"]
fn forbidden_gateways_are_unchecked_only_where_they_are_installed() {
    let lab = Lab::start();
    let others =
        json!({"apiGroups": ["", "apps", "networking.k8s.io", "discovery.k8s.io"], "verbs": READ, "resources": ["*"]});
    lab.grant(None, &[others]);
    let report = lab.audit(&[]);
    assert!(!report.json.to_string().to_lowercase().contains("gateway"), "{:#}", report.json);
    let asked = lab.requests().into_iter().filter(|it| it["objectRef"]["apiGroup"].to_string().contains("gateway"));
    assert!(asked.into_iter().all(|request| request["objectRef"]["resource"] == "gateways"));

    install(&lab, CRDS, MANIFESTS);
    let report = lab.audit(&[]);
    assert_eq!((report.status, report.unchecked("gateways")), (0, Some("forbidden")));
    assert_eq!(lab.audit(&["--require", "gateways"]).status, 2);
}

#[test]
#[ignore = "needs a kube-apiserver: run with --ignored"]
fn a_tenant_sees_the_gateway_that_their_route_names() {
    let lab = Lab::start();
    install(&lab, CRDS, MANIFESTS);
    lab.grant(None, &[rule(READ, &["gateways", "gatewayclasses"])]);
    lab.grant(Some("growth"), &[rule(READ, &["*"])]);
    let report = lab.audit(&["-n", "growth"]);
    assert_eq!(report.group("edge/public")["state"], "blocked");
    let errors = report.json["findings"].as_array().unwrap().iter().filter(|it| it["severity"] == "error");
    assert_eq!(
        Vec::from_iter(errors.map(|it| &it["subject"])),
        [&json!({"kind": "HTTPRoute", "name": "growth/promos"})]
    );
    assert_eq!(report.unchecked("httproutes"), Some("other-namespaces"));
}

#[test]
#[ignore = "needs a kube-apiserver: run with --ignored"]
fn the_crds_of_an_older_release_are_read_and_switch_a_newer_one_off() {
    let lab = Lab::start();
    let is_lbcs = |crd: &str| crd.contains("group: gateway.k8s.aws");
    let crds = CRDS
        .split("---\n")
        .map(|crd| if is_lbcs(crd) { crd.replace("name: v1\n", "name: v1beta1\n") } else { crd.into() });
    install(&lab, &Vec::from_iter(crds).join("---\n"), &MANIFESTS.replace("k8s.aws/v1", "k8s.aws/v1beta1"));
    lab.grant_everything();
    let codes = |version| {
        let report = lab.audit(&["--controller-version", version]);
        let findings = report.json["findings"].as_array().unwrap().iter();
        Vec::from_iter(findings.map(|it| format!("{} {}", it["severity"], it["code"]).replace('"', "")))
    };
    assert_eq!(codes("3.1.0"), ["warning filter-refused"]);
    assert!(codes("3.5.0").contains(&"error gateways-disabled".to_owned()));
}
