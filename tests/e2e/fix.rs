//! An incident that is finished in the console: who broke the group, the fix, an edit, and a snapshot.

use std::fs;

use serde_json::Value;

use crate::lab::Lab;
use crate::report::Report;
use crate::scenario::{self, MARKER};
use crate::terminal::Terminal;

const ATTRIBUTES: &str = "alb.ingress.kubernetes.io/load-balancer-attributes";

fn set_timeout(lab: &Lab, seconds: u32, manager: &str) {
    let annotation = format!("{ATTRIBUTES}=idle_timeout.timeout_seconds={seconds}");
    lab.kubectl(
        &format!("annotate -n reports ingress exporter --overwrite --field-manager {manager} {annotation}"),
        "",
    );
}

fn timeout(lab: &Lab) -> String {
    let ingress: Value = serde_json::from_str(&lab.kubectl("get -n reports ingress exporter -o json", "")).unwrap();
    ingress["metadata"]["annotations"][ATTRIBUTES].as_str().unwrap().replace("idle_timeout.timeout_seconds=", "")
}

#[test]
#[ignore = "needs a kube-apiserver: run with --ignored"]
fn who_broke_it_the_fix_and_a_snapshot() {
    let lab = scenario::broken_group();
    lab.apply(scenario::secret());
    lab.kubectl("apply --validate=false -f tests/data/cases/conflicting-idle-timeout.yaml", "");
    set_timeout(&lab, 75, "helm");
    lab.grant_everything();
    let mut console =
        Terminal::run(lab.albscope(&["--act", "--no-aws"]).env("EDITOR", "sed -i s/seconds=75/seconds=90/"));
    console.see("pending +tools");
    // `managedFields` tells time in seconds, and the later writer is to blame.
    std::thread::sleep(std::time::Duration::from_secs(1));
    set_timeout(&lab, 300, "release-bot");
    console.press("/^tools$\r");
    console.see(r"(?s)blocked +tools.*Culprit +reports/exporter.*Changed +by release-bot \d+s ago");
    console.press("T");
    console.see("release-bot +changed Ingress reports/exporter");
    console.press("/release-bot\r");
    console.see(r"seconds=75. → .*seconds=300");

    let file = lab.path("incident.json");
    let path = file.to_str().unwrap();
    console.press(&format!(":snapshot {path}\r"));
    console.see("Saved");
    let (live, saved) = (lab.audit(&["--no-aws"]), Report::of(&mut lab.albscope(&["audit", "-o", "json", "-f", path])));
    assert_eq!(saved.finding("setting-conflict")["changed"]["by"], "release-bot");
    assert_eq!(Vec::from_iter(saved.list("findings")), Vec::from_iter(live.list("findings")));

    console.press(":groups\r/^tools$\rF");
    console.see(r"(?s)no longer blocked.*\[ Cancel \]");
    assert_eq!(timeout(&lab), "300");
    console.press("\t\r");
    console.see("pending +tools");
    assert_eq!(timeout(&lab), "75");

    console.press("\r/exporter\re");
    console.see(r"(?s)seconds=90.*blocked.*\[ Cancel \]");
    assert_eq!(timeout(&lab), "75");
    console.press("\t\r");
    console.see("1 blocked");
    assert_eq!(timeout(&lab), "90");
    console.press(":q\r");
    assert_eq!(console.finish().0, 0);

    let printed = lab.albscope(&["snapshot", "--no-aws"]).output().unwrap().stdout;
    for text in [fs::read_to_string(&file).unwrap(), String::from_utf8(printed).unwrap()] {
        let encoded = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, MARKER);
        assert!(text.contains("ledger-sso") && !text.contains(MARKER) && !text.contains(&encoded));
    }
    lab.server("crash");
    let mut reopened = lab.console(&["-f", path]);
    reopened.see(r"(?s)blocked +tools.*by release-bot");
    reopened.press("T/release-bot\r");
    reopened.see(r"seconds=75. → .*seconds=300");
}
