//! The operator's commands, and exactly what each writes.

mod engine;
mod moves;
mod stage;
mod webhook;

use std::process::Command;

use serde_json::json;

use self::stage::{CLASS, Stage, class, culprit, member, with};

const MISSING_SECRET: &str = r#"ingress: default/ledger: secrets "sso" not found"#;

/// Each part has groups of its own, but for those that share `edge`.
#[test]
#[ignore = "needs a kube-apiserver: run with --ignored"]
fn each_action_writes_what_it_showed_and_nothing_else() {
    let stage = &Stage::start();
    stage.serve(&[member("edge", "catalog", &[]), culprit("edge", "ledger", &[])]);
    nothing_is_written_unless_agreed(stage);
    a_retry_follows_the_events(stage);
    an_isolation_unblocks_and_is_undone(stage);
    what_is_confirmed_is_checked_again(stage);
    a_denied_or_conflicting_write_changes_nothing(stage);
    hazards_are_refused(stage);
    gitops_gets_a_patch_and_helm_a_warning(stage);
    a_skip_releases_a_wait(stage);
    a_release_gets_past_the_webhook(stage);
}

fn nothing_is_written_unless_agreed(stage: &Stage) {
    let trace = stage.trace(|| {
        stage.says("isolate default/ledger --yes", 2, &["Add --act"]);
        stage.says("--act isolate default/ledger", 2, &["no terminal", "--yes"]);
        stage.says("--act retry edge --dry-run", 0, &["albscope.dev/retry-at", "doubles"]);
        let shown = ["annotate Ingress default/ledger", "no longer blocked", "- rule", "- certificate", "Dry run"];
        stage.says("--act isolate default/ledger --dry-run --yes", 0, &shown);
        let mut terminal = stage.terminal("--act isolate default/ledger");
        terminal.see("Go ahead");
        terminal.press("\r");
        assert_eq!(terminal.finish().0, 2);
    });
    trace.is(&[], &[]);
}

fn a_retry_follows_the_events(stage: &Stage) {
    let trace = stage.trace(|| {
        let mut terminal = stage.terminal("--act retry edge");
        terminal.see("(?s)will fail.*Go ahead");
        terminal.press("y\r");
        terminal.see("Written");
        stage.report("catalog", Some(MISSING_SECRET));
        terminal.see("LBC failed on edge again");
        assert_eq!(terminal.finish().0, 1);
    });
    trace.is(&["patch ingresses/ledger", "create events"], &["ledger albscope.dev/retry-at=2"]);
    assert_eq!(stage.events("ledger"), ["Retry edge"]);
    stage.lab.wait_for_log("group edge: annotate Ingress default/ledger");
    stage.says("wait default/catalog --timeout 0", 1, &["may be stale", "gate reconciled (oidc-secret-missing)"]);
}

fn an_isolation_unblocks_and_is_undone(stage: &Stage) {
    let waiter = stage.terminal("wait default/catalog");
    waiter.see("edge is blocked");
    let trace = stage.trace(|| {
        let mut terminal = stage.terminal("--act isolate default/ledger");
        terminal.see("Go ahead");
        terminal.press("y\r");
        terminal.see("waiting for LBC");
        stage.report("catalog", None);
        terminal.see("LBC has reconciled edge");
        assert_eq!(terminal.finish().0, 0);
    });
    let requests = ["patch ingresses/ledger", "create events"];
    let record = r#"ledger albscope.dev/isolated={"class":null,"group":"edge"}"#;
    trace.is(&requests, &[record, &format!("ledger {CLASS}=albscope-isolated")]);
    assert_eq!(waiter.finish().0, 0);
    stage.says("wait default/ledger --timeout 0", 1, &["isolated from edge"]);

    // The success that it brings back with it is no answer.
    stage.report("ledger", None);
    let trace = stage.trace(|| {
        let terminal = stage.terminal("--act isolate default/ledger --undo --yes");
        terminal.see("(?s)edge would be blocked.*waiting for LBC");
        stage.report("ledger", Some(MISSING_SECRET));
        stage.report("catalog", Some(MISSING_SECRET));
        assert_eq!(terminal.finish().0, 1);
    });
    trace.is(&requests, &["ledger albscope.dev/isolated=-", &format!("ledger {CLASS}=-")]);
}

fn what_is_confirmed_is_checked_again(stage: &Stage) {
    let trace = stage.trace(|| {
        let mut terminal = stage.terminal("--act isolate default/ledger");
        terminal.see("Go ahead");
        stage.lab.kubectl("annotate ingress ledger alb.ingress.kubernetes.io/inbound-cidrs=10.0.0.0/8", "");
        // By the time that another process sees it, the first has had the news too.
        stage.says("isolate default/ledger --dry-run", 2, &["weaken"]);
        terminal.press("y\r");
        terminal.see("weaken the protection of the ALB of edge");
        assert_eq!(terminal.finish().0, 2);
    });
    trace.is(&[], &["ledger inbound-cidrs="]);
    stage.lab.kubectl("annotate ingress ledger alb.ingress.kubernetes.io/inbound-cidrs-", "");
}

fn a_denied_or_conflicting_write_changes_nothing(stage: &Stage) {
    let isolate = "--act isolate default/ledger --yes";
    let trace = stage.trace(|| {
        stage.meddle(|_, _| Some("change freeze".into()));
        stage.says(isolate, 2, &["denied the request: change freeze", "Nothing was changed"]);
        stage.meddle(|lab, _| {
            lab.kubectl("label ingress ledger team=finance", "");
            None
        });
        stage.says(isolate, 2, &["changed meanwhile", "Nothing was changed; try again"]);
        stage.meddle(|_, _| None);
        stage.grant(&["get"]);
        stage.says(isolate, 2, &["Grant it patch on ingresses", "Nothing was changed"]);
        stage.grant(&["patch"]);
    });
    trace.is(&["patch ingresses/ledger"; 3], &["ledger labels="]);
}

fn hazards_are_refused(stage: &Stage) {
    let catch_all = with(member("auth", "rest", &[("group.order", "9")]), "spec.rules.0.host", json!(""));
    stage.serve(&[
        culprit("scheme", "public", &[("scheme", "internet-facing")]),
        member("scheme", "follower", &[]),
        culprit("last", "only", &[]),
        culprit("auth", "guarded", &[]),
        catch_all,
    ]);
    let refusals = [
        ("isolate default/public", "replace the internet-facing ALB"),
        ("isolate default/only", "delete the ALB of last"),
        ("isolate default/guarded", "fall through to default/rest"),
        ("isolate default/ledger -n default", "Only part of the group"),
        ("isolate default/ledger --undo", "not isolated"),
        ("isolate default/nobody", "no Ingress default/nobody"),
        ("release default/ledger", "not being deleted"),
        ("retry nothing", "no group"),
    ];
    let trace = stage.trace(|| {
        refusals.iter().for_each(|(line, why)| stage.says(&format!("--act {line} --yes"), 2, &[why]));
    });
    trace.is(&[], &[]);
}

fn gitops_gets_a_patch_and_helm_a_warning(stage: &Stage) {
    let synced = culprit("tools", "synced", &[(CLASS, "alb"), ("argocd.argoproj.io/tracking-id", "tools")]);
    let chart = member("tools", "chart", &[("meta.helm.sh/release-name", "chart")]);
    stage.serve(&[synced, chart]);
    stage.says("isolate default/chart --dry-run", 0, &["Helm deploys default/chart"]);
    let trace = stage.trace(|| {
        let terminal = stage.terminal("--act isolate default/synced --yes");
        terminal.see("(?s)Argo CD would set back.*albscope-isolated.*waiting for the change to reach");
        let record = r#"albscope.dev/isolated={"class":"alb","group":"tools"}"#;
        stage.lab.kubectl(&format!("annotate --overwrite ingress synced {CLASS}=albscope-isolated {record}"), "");
        terminal.see("waiting for LBC");
        stage.report("chart", None);
        assert_eq!(terminal.finish().0, 0);
    });
    assert!(trace.requests.iter().all(|it| it == "create events"), "{trace:?}");
}

fn a_skip_releases_a_wait(stage: &Stage) {
    let waiter = stage.terminal("wait default/late");
    waiter.see("no such Ingress yet");
    stage.apply(&[
        member("fresh", "late", &[("pulumi.com/timeoutSeconds", "60")]),
        json!({"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4", "endpoints": [],
               "metadata": {"name": "web", "labels": {"kubernetes.io/service-name": "web"}}}),
    ]);
    waiter.see("address: waiting");
    stage.publish("late", "fresh");
    waiter.see("(?s)no ready endpoint.*address: ok");
    let skip = "--act skip-await default/late --yes";
    let trace = stage.trace(|| stage.says(skip, 0, &["`pulumi up`", r#""pulumi.com/skipAwait": "true""#]));
    trace.is(&["patch ingresses/late", "create events"], &["late albscope.dev/skip-await=true"]);
    waiter.see("(?s)waived.*default/late is ready");
    assert_eq!(waiter.finish().0, 0);
    stage.trace(|| stage.says(skip, 0, &["skipped already"])).is(&[], &[]);
}

fn a_release_gets_past_the_webhook(stage: &Stage) {
    let foreign = with(member("none", "legacy", &[]), "spec.ingressClassName", json!("nginx"));
    let metadata = json!({"name": "legacy", "finalizers": ["example.com/cleanup"]});
    stage.apply(&[class("nginx", "k8s.io/ingress-nginx")]);
    stage.apply(&[with(foreign, "metadata", metadata)]);
    stage.lab.kubectl("delete ingressclass/nginx ingress/legacy ingress/catalog --wait=false", "");
    let finish = r#"patch ingress legacy --type=merge -p {"metadata":{"finalizers":null}}"#;
    let denied = |mut kubectl: Command| String::from_utf8(kubectl.output().unwrap().stderr).unwrap();
    assert!(denied(stage.lab.kubectl_command(finish)).contains("invalid ingress class"));

    let trace = stage.trace(|| {
        stage.says("--act release default/catalog --yes", 2, &["no finalizer is ever stripped", "default/ledger"]);
        stage.says("--act release default/legacy --yes --timeout 1s", 1, &["waits for example.com/cleanup"]);
    });
    trace.is(&["patch ingresses/legacy", "create events"], &[&format!("legacy {CLASS}=nginx")]);
    stage.lab.kubectl(finish, "");
    assert_eq!(stage.lab.kubectl("get ingress/legacy ingressclass/nginx --ignore-not-found -o name", ""), "");
}
