//! The isolate and move actions that are refused on LBC's groups, and the reasons given.

use itertools::Itertools;
use serde_json::json;

use super::moves::{lbc_serving, move_of, on_lbc};
use crate::actions::moves::MoveRequest;
use crate::actions::{ActionContext, Intent, moves};
use crate::diagnose::Analyzer;
use crate::model::{Coverage, GROUP_NAME, Kind, Observation};
use crate::sim::aws::names::certificate_arn;
use crate::sim::tests::{Rig, START, TestApp, app, seconds};
use crate::sim::{Demo, demo};

fn isolate(app: &TestApp) -> Intent {
    Intent::Isolate { ingress: app.key.clone(), undo: false }
}

#[track_caller]
fn assert_refused(rig: &mut Rig, intent: &Intent, reason: &str) {
    let refusal = rig.with_context(|context| context.propose(intent)).expect_err("it is not refused");
    assert!(refusal.0.contains(reason), "{refusal}");
}

/// Asserts that both isolating and moving `leaver` are refused.
#[track_caller]
fn assert_stays(leaver: TestApp, sibling: TestApp, reason: &str) {
    let (mut rig, [leaver, _]) = lbc_serving([leaver, sibling]);
    assert_refused(&mut rig, &isolate(&leaver), reason);
    assert_refused(&mut rig, &move_of(&leaver, "web-2"), reason);
}

#[test]
fn the_only_member_with_a_scheme_stays_since_the_alb_would_be_replaced() {
    assert_stays(app("a").with("scheme", "internet-facing"), app("b"), "replace the internet-facing ALB of web");
}

#[test]
fn the_only_member_with_a_protection_stays() {
    let acl = "arn:aws:wafv2:eu-west-1:111122223333:regional/webacl/web/6f1d2c3b-0a4e-4f58-b7c9-2e8d1a5b3c70";
    for (name, value, reason) in [
        ("inbound-cidrs", "10.0.0.0/8", "the ALB of web: port 443 would admit anyone, where inbound-cidrs"),
        ("wafv2-acl-arn", acl, "No member would set wafv2-acl-arn any more"),
        ("security-groups", "sg-0a1b2c3d", "the ALB of web: it would lose security-groups"),
    ] {
        assert_stays(app("a").with(name, value), app("b"), reason);
    }
}

#[test]
fn a_protection_that_a_sibling_sets_too_holds_nobody() {
    let (mut rig, [a, _]) = lbc_serving(["a", "b"].map(|name| app(name).with("inbound-cidrs", "10.0.0.0/8")));
    for intent in [isolate(&a), move_of(&a, "web-2")] {
        rig.with_context(|context| context.propose(&intent)).unwrap();
    }
}

#[test]
fn a_move_may_not_leave_a_siblings_protection_behind() {
    let (mut rig, [a, _]) = lbc_serving([app("a"), app("b").with("inbound-cidrs", "10.0.0.0/8")]);
    assert_refused(
        &mut rig,
        &move_of(&a, "web-2"),
        "teams/a in web-2: port 443 would admit anyone, where inbound-cidrs",
    );
}

#[test]
fn an_authenticated_route_may_not_fall_through_to_a_catch_all() {
    let (mut rig, [protected]) = lbc_serving([TestApp { auth: Some("sso".into()), ..app("a") }]);
    rig.deploy(&on_lbc(TestApp { has_default_backend: true, ..app("b") }));
    rig.run_for(seconds(1));
    for intent in [isolate(&protected), move_of(&protected, "web-2")] {
        assert_refused(&mut rig, &intent, "which asks for auth, fall through to teams/b without any");
    }
}

#[test]
fn an_alb_that_still_serves_is_not_deleted() {
    let (mut rig, [a]) = lbc_serving([app("a")]);
    assert_refused(&mut rig, &isolate(&a), "delete the ALB of web, which still serves");

    rig.clients = Default::default();
    rig.sim.cluster.lock().annotate(&a.key, GROUP_NAME, None);
    rig.run_for(seconds(1));
    assert_refused(&mut rig, &isolate(&a), "isolating it would delete its ALB");
    assert_refused(&mut rig, &move_of(&a, "web-2"), "delete the ALB of teams/a, which still serves");
}

#[test]
fn nothing_is_decided_on_part_of_a_group() {
    let (rig, [a, _]) = lbc_serving([app("a"), app("b")]);
    let mut analyzer = Analyzer::default();
    for mut list in rig.sim.cluster.lock().store.lists() {
        if let Observation::Listed { kind: Kind::Ingress, coverage, .. } = &mut list {
            *coverage = Coverage::Namespace("teams".into());
        }
        analyzer.observe(list);
    }
    let snapshot = analyzer.snapshot(rig.now);
    for intent in [isolate(&a), move_of(&a, "web-2")] {
        let refusal =
            ActionContext { analyzer: &analyzer, snapshot: &snapshot, now: rig.now }.propose(&intent).unwrap_err();
        assert!(refusal.0.starts_with("Only part of the group is visible"), "{refusal}");
    }
}

#[test]
fn a_group_that_params_fix_cannot_be_left() {
    let (mut rig, [a, _]) = lbc_serving([app("a"), app("b")]);
    let parameters = json!({"apiGroup": "elbv2.k8s.aws", "kind": "IngressClassParams", "name": "fixed"});
    let class = json!({"controller": "ingress.k8s.aws/alb", "parameters": parameters});
    for (kind, name, spec) in
        [(Kind::IngressClassParams, "fixed", json!({"group": {"name": "web"}})), (Kind::IngressClass, "alb", class)]
    {
        rig.sim.cluster.lock().apply(kind, json!({"metadata": {"name": name}, "spec": spec}));
    }
    rig.run_for(seconds(1));
    assert_refused(&mut rig, &move_of(&a, "web-2"), "IngressClassParams fixed fix the group of teams/a");
}

#[test]
fn a_source_without_room_for_the_copy_refuses_the_move() {
    let (mut rig, [a, _]) = lbc_serving([app("a"), app("b")]);
    rig.sim.aws.account().quotas.rules = 2;
    assert_refused(&mut rig, &move_of(&a, "web-2"), "web cannot take a copy");
}

#[test]
fn an_action_that_names_a_target_group_cannot_be_copied() {
    let (mut rig, _) = lbc_serving([app("a")]);
    let arn = "arn:aws:elasticloadbalancing:eu-west-1:111122223333:targetgroup/by-hand/0123456789abcdef";
    let b = on_lbc(app("b").with("actions.b", &json!({"type": "forward", "targetGroupARN": arn}).to_string()));
    rig.deploy(&b);
    rig.run_for(seconds(1));
    assert_refused(&mut rig, &move_of(&b, "web-2"), "An action of teams/b names a target group");
}

#[test]
fn the_picker_says_why_each_destination_cannot_take_it() {
    let in_group = |group, name| TestApp { group, ..app(name) };
    let idle = |app: TestApp, seconds: u16| {
        app.with("load-balancer-attributes", &format!("idle_timeout.timeout_seconds={seconds}"))
    };
    let (mut rig, [a, ..]) = lbc_serving([
        idle(app("a"), 60),
        app("b"),
        in_group("roomy", "c"),
        in_group("public", "d").with("scheme", "internet-facing"),
        idle(in_group("patient", "e"), 300),
        in_group("full", "f"),
        in_group("full", "g"),
        in_group("full", "h"),
    ]);
    rig.sim.aws.account().quotas.certificates = 3;
    rig.deploy(&on_lbc(TestApp { auth: Some("missing".into()), ..in_group("stuck", "i") }));
    rig.run_for(seconds(1));

    let offered =
        rig.with_context(|context| moves::destinations(context, &MoveRequest::new(&a.certificates[0], ""))).unwrap();
    let reasons = [
        ("web-2", ""),
        ("roomy", ""),
        ("full", "It has no room: it would need 4 certificates, and takes 3"),
        ("patient", "In patient: idle_timeout.timeout_seconds"),
        ("public", "public is internet-facing, and web is internal"),
        ("stuck", "stuck is blocked: teams/i: OIDC Secret teams/missing does not exist"),
    ];
    assert_eq!(offered.iter().map(|it| &it.to).collect_vec(), reasons.map(|(to, _)| to));
    for (destination, (_, reason)) in offered.iter().zip(reasons) {
        let given = destination.refusal.as_ref().map_or("", |refusal| &refusal.0);
        assert!(given.starts_with(reason) && given.is_empty() == reason.is_empty(), "{destination:?}");
    }
    let gauges = offered[1].gauges.iter().map(|(what, gauge, after)| format!("{what} {} to {after}", gauge.used));
    assert_eq!(gauges.collect_vec(), ["certificates 1 to 2", "rules 1 to 2", "target groups 1 to 2"]);
}

#[test]
fn kiac_offers_only_a_dedicated_alb() {
    let (now, mut analyzer) = (START, Analyzer::default());
    demo::observations(now).into_iter().for_each(|list| analyzer.observe(list));
    Demo::new(now).aws().observations(now).into_iter().for_each(|reading| analyzer.observe_aws(reading));
    let snapshot = analyzer.snapshot(now);
    let (context, certificate) =
        (ActionContext { analyzer: &analyzer, snapshot: &snapshot, now }, certificate_arn("www.spain.example"));

    let offered = moves::destinations(context, &MoveRequest::new(&certificate, "")).unwrap();
    assert_eq!(offered.iter().map(|it| (&*it.to, &it.refusal)).collect_vec(), [(moves::DEDICATED, &None)]);
    let to = |to: &str| {
        Intent::Move(MoveRequest {
            certificate: certificate.clone(),
            more: Vec::new(),
            from: None,
            to: to.into(),
            drain: seconds(1),
        })
    };
    assert!(context.propose(&to("tenants")).unwrap_err().0.starts_with("KIAC places certificates anew at every poll"));
    assert_eq!(
        context.propose(&to(moves::DEDICATED)).unwrap().edits.iter().join("\n"),
        "annotate Ingress shops/spain: set zalando.org/aws-load-balancer-shared=false"
    );
}
