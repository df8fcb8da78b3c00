//! `audit` on a live cluster.

use std::fs;

use serde_json::json;

use crate::lab::Lab;
use crate::report::Report;
use crate::scenario::{self, CULPRIT};

#[test]
#[ignore = "needs a kube-apiserver: run with --ignored"]
fn every_case_gives_its_label() {
    let lab = Lab::start();
    lab.grant_everything();
    let cases: Vec<_> = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/cases")).unwrap().collect();
    assert!(!cases.is_empty());
    let mut wrong = Vec::new();
    for path in cases.into_iter().map(|entry| entry.unwrap().path()) {
        let case = fs::read_to_string(&path).unwrap();
        lab.apply(&case);
        let report = lab.audit(&[]);
        if !matches_label(&case, &report) {
            wrong.push(format!("{}: {:#}", path.display(), report.json["findings"]));
        }
        // Namespaces stay: nothing in the lab would finish deleting them.
        let kinds = "ingresses,ingressclasses,services,secrets,endpointslices";
        lab.kubectl(&format!("delete {kinds} -A --wait=false --field-selector metadata.name!=kubernetes"), "");
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn matches_label(case: &str, report: &Report) -> bool {
    let label = |name| case.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    let (culprit, effect) = (label("# culprit: "), label("# effect: "));
    if culprit == "none" {
        return report.status == 0 && report.faults().next().is_none();
    }
    // The server stamps both sides of a conflict with the same second, so either may be blamed.
    let tied = case.contains("creationTimestamp");
    report.faults().any(|finding| {
        let other_side = finding["related"].as_array().unwrap().contains(&json!(culprit));
        finding["effect"] == effect && (finding["ingress"] == culprit || (tied && other_side))
    })
}

#[test]
#[ignore = "needs a kube-apiserver: run with --ignored"]
fn missing_crds_are_unchecked_until_they_are_installed() {
    let lab = scenario::broken_group();
    lab.grant_everything();
    let report = lab.audit(&[]);
    assert_eq!(report.blockers(), [CULPRIT]);
    assert_eq!(report.unchecked("ingressclassparams"), Some("not-installed"));
    assert_eq!(report.unchecked("targetgroupbindings"), Some("not-installed"));
    let console = lab.console(&[]);
    console.see(CULPRIT);

    lab.kubectl("apply -f tests/lab/crds.yaml", "");
    lab.kubectl("wait --for condition=established -f tests/lab/crds.yaml", "");
    lab.apply(
        "{apiVersion: elbv2.k8s.aws/v1beta1, kind: IngressClassParams, metadata: {name: alb},
          spec: {group: {name: set-by-params}}}",
    );
    let parameters = json!({"apiGroup": "elbv2.k8s.aws", "kind": "IngressClassParams", "name": "alb"});
    lab.kubectl(&format!("patch ingressclass alb --type=merge -p {}", json!({"spec": {"parameters": parameters}})), "");
    console.see("set-by-params");
    let report = lab.audit(&[]);
    assert_eq!(report.group("set-by-params")["state"], "blocked");
    assert_eq!((report.unchecked("ingressclassparams"), report.unchecked("targetgroupbindings")), (None, None));

    // The schema lets through what albscope cannot parse.
    lab.apply(
        "{apiVersion: elbv2.k8s.aws/v1beta1, kind: IngressClassParams, metadata: {name: aaa-odd}, spec: {tags: 7}}",
    );
    let report = lab.audit(&[]);
    assert_eq!(report.group("set-by-params")["state"], "blocked");
    assert_eq!(report.unchecked("ingressclassparams"), Some("failed"));
}

#[test]
#[ignore = "needs a kube-apiserver: run with --ignored"]
fn files_are_laid_over_the_cluster() {
    let lab = scenario::broken_group();
    lab.grant_everything();
    let file = lab.path("change.json");
    let audit_with = |manifest: serde_json::Value| {
        fs::write(&file, manifest.to_string()).unwrap();
        lab.audit(&["--live", "-f", file.to_str().unwrap()])
    };

    let mended = audit_with(scenario::secret());
    assert_eq!((mended.status, mended.blockers()), (0, vec![]));
    assert_eq!(lab.audit(&[]).blockers(), [CULPRIT]);

    lab.apply(scenario::secret());
    let newcomer = audit_with(json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "Ingress",
        "metadata": {"namespace": "shop", "name": "new", "annotations": {
            "alb.ingress.kubernetes.io/group.name": "edge", "alb.ingress.kubernetes.io/listen-ports": "eighty"}},
        "spec": {"ingressClassName": "alb", "rules": [{"host": "new.example.com"}]},
    }));
    assert_eq!((newcomer.status, newcomer.blockers()), (1, vec!["shop/new"]));
    assert_eq!(newcomer.group("edge")["members"].as_array().unwrap().len(), 3);
}
