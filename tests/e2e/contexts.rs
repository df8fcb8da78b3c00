//! Several contexts in one console, with their settings.

use std::fs;

use crate::lab::Lab;
use crate::scenario::{self, CULPRIT};

/// A lab that is also the contexts `prod` and `staging`.
fn with_settings(settings: &str) -> Lab {
    let lab = scenario::broken_group();
    lab.grant_everything();
    let twin = |name| format!("{{name: {name}, context: {{cluster: lab, user: viewer}}}}, ");
    lab.edit_kubeconfig("contexts: [", &format!("contexts: [{}{}", twin("prod"), twin("staging")));
    fs::create_dir_all(lab.path(".config/albscope")).unwrap();
    fs::write(lab.path(".config/albscope/config.toml"), format!("no-aws = true\n{settings}")).unwrap();
    lab
}

fn writes(lab: &Lab) -> usize {
    lab.requests().iter().filter(|it| !["get", "list", "watch"].contains(&it["verb"].as_str().unwrap())).count()
}

#[test]
#[ignore = "needs a kube-apiserver: run with --ignored"]
fn a_read_only_context_writes_nothing_and_another_only_once_allowed() {
    let lab = with_settings("[contexts.prod]\nread-only = true");
    let output = lab.albscope(&["--act", "--context", "prod", "isolate", CULPRIT, "--yes"]).output().unwrap();
    assert!(
        output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains("read-only"),
        "{output:?}"
    );

    let mut console = lab.console(&["--act"]);
    console.see(&format!("(?s)ACT.*{CULPRIT}"));
    for (context, reason) in [("prod", "read-only"), ("staging", ":act")] {
        console.press(&format!(":ctx {context}\r"));
        console.see(&format!("(?s)albscope +{context} [^\n]*(observe|read-only) · ● live.*{CULPRIT}"));
        console.press("i");
        console.see(&format!("(?s)Isolate {CULPRIT}.*{reason}"));
        console.press("\t\r");
        console.until("the dialog to close", |screen| (!screen.contains("Isolate")).then_some(()));
        if context == "prod" {
            console.press(":act\r");
            console.see("✗[^\n]*read-only");
        }
    }
    assert_eq!(writes(&lab), 0);

    console.press(":groups\r:act\r");
    console.see("Allow writes to this cluster");
    console.press("\t\r");
    console.see("ACT");
    console.press("i");
    console.see(r"\[ Cancel \]");
    console.press("\t\r");
    console.see("Isolated from edge");
    assert!(writes(&lab) > 0);
}

#[test]
#[ignore = "needs a kube-apiserver: run with --ignored"]
fn a_watched_context_shows_its_counts_and_opens_without_a_reload() {
    let lab = with_settings("[contexts.prod]\nwatch = true");
    let mut console = lab.console(&[]);
    console.see(CULPRIT);
    console.press(":ctx\r");
    console.see("prod .*1 blocked");
    lab.apply(scenario::secret());
    console.see("prod .*1 pending");

    let lists = || {
        lab.requests().iter().filter(|it| it["verb"] == "list" && it["objectRef"]["resource"] == "ingresses").count()
    };
    let before = lists();
    console.press(":ctx prod\r");
    console.see("(?s)albscope +prod .*pending +edge");
    assert_eq!(lists(), before);
}
