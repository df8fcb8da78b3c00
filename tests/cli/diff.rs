//! The check for a pull request: `diff`, and an audit that is scoped or silenced.

use std::fs;

use itertools::Itertools;
use serde_json::Value;

use crate::support::*;

const INTERNAL: &str = "
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: ledger
  namespace: finance
  annotations:
    alb.ingress.kubernetes.io/group.name: intranet
    alb.ingress.kubernetes.io/target-type: ip
spec:
  ingressClassName: alb
  rules:
  - host: ledger.example.com
    http:
      paths: [{path: /, pathType: Prefix, backend: {service: {name: ledger, port: {number: 80}}}}]
";

fn annotated(manifest: &str, annotation: &str) -> String {
    manifest.replacen("  annotations:\n", &format!("  annotations:\n    {annotation}\n"), 1)
}

fn with_public_sibling() -> String {
    let sibling = INTERNAL.replace("ledger", "handbook").replace("finance", "docs");
    format!("{INTERNAL}---{}", annotated(&sibling, "alb.ingress.kubernetes.io/scheme: internet-facing"))
}

/// Runs a command with `stored` as the file that `flag` names, and `input` as `-f`.
fn run(command: &str, flag: &str, stored: &str, input: &str, more: &[&str]) -> Outcome {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, stored).unwrap();
    piped(&[&[command, flag, file.path().to_str().unwrap(), "-f", "-"], more].concat(), input)
}

fn diff(old: &str, new: &str, more: &[&str]) -> Outcome {
    run("diff", "--base", old, new, more)
}

fn codes(findings: &Value) -> String {
    each(findings).map(|it| format!("{} {}", it["code"], it["ignored"]).replace('"', "")).join(", ")
}

#[test]
fn a_member_that_puts_an_internal_alb_on_the_internet_fails_the_check() {
    let new = with_public_sibling();
    for format in ["text", "markdown"] {
        let outcome = diff(INTERNAL, &new, &["-o", format, "--at", INCIDENTS_AT]);
        assert_eq!(outcome.status, 1);
        insta::assert_snapshot!(format!("replacement_as_{format}"), outcome.stdout);
    }
    let report = diff(INTERNAL, &new, &["-o", "json"]).json();
    let first = &report["groups"][0]["changes"][0];
    assert_eq!(
        [&first["kind"], &first["change"], &report["findings"][0]["ingress"]],
        ["load-balancer", "changed", "docs/handbook"]
    );
    assert_eq!(diff(INTERNAL, &new, &["-o", "sarif"]).json()["runs"][0]["results"][0]["ruleId"], "alb-replaced");
}

#[test]
fn a_hazard_is_accepted_by_the_flag_and_never_by_an_annotation() {
    let new =
        with_public_sibling().replace("  annotations:\n", "  annotations:\n    albscope.dev/ignore: alb-opened\n");
    let partly =
        diff(INTERNAL, &new, &["-o", "json", "--ignore", "alb-replaced", "--ignore", "alb-opened:finance/ledger"]);
    assert_eq!((partly.status, codes(&partly.json()["findings"]).as_str()), (1, "alb-opened null, alb-replaced flag"));
    assert_eq!(diff(INTERNAL, &new, &["--ignore", "alb-replaced,alb-opened:docs/handbook"]).status, 0);
    assert!(diff(INTERNAL, &new, &["--ignore", "alb-opend"]).stderr.contains("alb-opened"));
}

#[test]
fn no_change_passes_beside_a_blocked_group_and_a_fix_is_resolved() {
    let blocked = annotated(INTERNAL, "alb.ingress.kubernetes.io/scheme: public");
    let same = diff(&blocked, &blocked, &[]);
    assert!(same.status == 0 && same.stdout.contains("No ALB changes") && same.stdout.lines().count() < 5, "{same:?}");
    assert_eq!(codes(&diff(&blocked, INTERNAL, &["-o", "json"]).json()["resolved"]), "value-invalid null");
    assert_eq!(codes(&diff(INTERNAL, "", &["-o", "json"]).json()["findings"]), "alb-deleted null");
}

#[test]
fn a_given_release_is_compared_with_the_one_that_is_seen() {
    let old = "tests/data/controllers/protections-newer-than-controller.yaml";
    let report = albscope(&["diff", "--base", old, "--controller-version", "3.5.0", "-o", "json"]).json();
    assert_eq!(each(&report["resolved"]).filter(|it| it["code"] == "setting-unsupported").count(), 4);
    assert!(report["groups"][0]["changes"].to_string().contains("mutual-authentication"), "{report:#}");
}

#[test]
fn clean_manifests_pass_in_a_few_lines() {
    let outcome = piped(&["audit", "-f", "-"], INTERNAL);
    assert!(outcome.stdout.starts_with("PASSED intranet") && outcome.stdout.lines().count() <= 5, "{outcome:?}");
}

#[test]
fn an_annotation_silences_only_what_does_not_block() {
    let ignoring = |annotation| {
        let manifest =
            annotated(&annotated(INTERNAL, annotation), "albscope.dev/ignore: value-invalid, annotation-misspelt");
        let outcome = piped(&["audit", "-f", "-", "-o", "json", "--fail-on", "warning"], manifest);
        (outcome.status, codes(&outcome.json()["findings"]))
    };
    assert_eq!(ignoring("alb.ingress.kubernetes.io/schema: internal"), (0, "annotation-misspelt annotation".into()));
    assert_eq!(ignoring("alb.ingress.kubernetes.io/scheme: public"), (1, "value-invalid null".into()));
}

#[test]
fn a_baseline_leaves_only_what_is_new() {
    let old = annotated(INTERNAL, "alb.ingress.kubernetes.io/scheme: public");
    let baseline = format!("\u{feff}{}", piped(&["audit", "-f", "-", "-o", "json"], &old).stdout);
    let same = run("audit", "--baseline", &baseline, &old, &[]);
    assert!(same.status == 0 && same.stdout.contains("1 ignored"), "{same:?}");
    let worse = annotated(&old, "alb.ingress.kubernetes.io/ip-address-type: ipv5");
    assert_eq!(run("audit", "--baseline", &baseline, &worse, &[]).status, 1);
    assert_eq!(run("audit", "--baseline", "kind: Ingress", &old, &[]).status, 2);
}

#[test]
fn a_scoped_audit_reports_only_its_groups() {
    let scoped = |name| albscope(&["audit", name, "--demo", "-o", "json"]);
    let report = scoped("shop/web").json();
    let group = &report["groups"][0]["name"];
    assert_eq!(
        (scoped("shop/web").status, each(&report["groups"]).count(), each(&report["loadBalancers"]).count()),
        (0, 1, 1)
    );
    assert!(
        report["loadBalancers"][0]["group"] == *group && report["loadBalancers"][0]["rules"]["used"].is_u64(),
        "{report:#}"
    );
    assert_eq!([scoped("intranet").status, scoped("nowhere").status], [1, 2]);
}
