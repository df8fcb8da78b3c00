//! One incident from start to finish, on the screen and in the metrics, with the printed rights.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::scenario::{self, CULPRIT, MARKER};

const COUNTDOWN: &str = r"\d+m\d\ds";

#[test]
#[ignore = "needs a kube-apiserver: run with --ignored"]
fn from_blocked_to_ready_without_a_write_or_a_leak() {
    let lab = scenario::broken_group();
    lab.install(&mut lab.albscope(&["manifests", "--secret", "finance/ledger-sso"]));
    lab.apply(scenario::secret());
    let exporter = lab.start_pod(&mut lab.albscope(&[]));
    let mut console = lab.console(&[]);
    console.see("pending.*edge|edge.*pending");

    lab.kubectl("delete secret ledger-sso -n finance", "");
    scenario::lbc_fails(&lab);
    console.see(&format!("(blocked.*edge|edge.*blocked).*{CULPRIT}"));
    let edge = r#"\{group="edge",owner="aws-load-balancer-controller""#;
    let retry = format!(r#"failures{edge}\}} 16\n.*retry_timestamp_seconds{edge},certainty="estimated"\}} \d{{10}}"#);
    exporter.answers("/metrics", &format!(r#"(?s)state{edge},state="blocked"\}} 1\n.*{retry}"#));

    lab.apply(scenario::secret());
    let row = format!("(?m)^.*({COUNTDOWN}.*fixed, awaiting retry|fixed, awaiting retry.*{COUNTDOWN}).*$");
    let before = console.see(&row);
    console.until("the countdown to move", |screen| {
        (screen.contains("awaiting") && !screen.contains(&before)).then_some(())
    });
    let report = lab.audit(&[]);
    assert_eq!(report.group("edge")["state"], "pending");
    assert_eq!(report.group("edge")["retry"]["estimated"], true);

    scenario::lbc_succeeds(&lab);
    console.see("ready.*edge|edge.*ready");

    exporter.answers("/metrics", &format!(r#"(?s)state{edge},state="ready"\}} 1\n.*failures{edge}\}} 0\n"#));

    console.press("\r");
    console.see("shop/catalog");
    console.press("y");
    console.see("apiVersion");
    console.press(":log\r");
    console.see("group edge is ready");
    console.press(":q\r");
    let (status, screens) = console.finish();
    assert_eq!(status, 0);

    let mut shown = vec![screens, lab.console_log(), exporter.log()];
    assert_eq!(exporter.terminate(), Some(0));
    for format in ["text", "json", "markdown", "sarif"] {
        let output = lab.albscope(&["audit", "-o", format]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        shown.extend([output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap()));
    }
    for text in shown {
        assert!(!text.contains(MARKER) && !text.contains(&BASE64_STANDARD.encode(MARKER)), "leaked in:\n{text}");
    }

    lab.assert_nothing_was_forbidden();
    let requests = lab.answers();
    let verbs: BTreeSet<_> = requests.iter().map(|request| request["verb"].as_str().unwrap()).collect();
    assert_eq!(verbs, BTreeSet::from(["get", "list", "watch"]));
    let secrets = requests.iter().map(|request| &request["objectRef"]).filter(|object| object["resource"] == "secrets");
    let names: BTreeSet<_> = secrets.map(|object| object["name"].as_str()).collect();
    assert_eq!(names, BTreeSet::from([Some("ledger-sso")]));
}
