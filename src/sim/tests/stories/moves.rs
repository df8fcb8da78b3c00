//! Moves, between LBC's groups unless a test's name says otherwise. No client request may fail during a move.

use itertools::Itertools;
use serde_json::json;

use crate::actions::Intent;
use crate::actions::moves::{MoveRequest, MoveStage, NEW};
use crate::model::{AlbMove, COPY_OF, GROUP_NAME, Kind, MOVE, ObjectRef};
use crate::ports::IngressEdit;
use crate::sim::aws::{RequestOutcome, names};
use crate::sim::tests::{CLASS, Rig, TestApp, app, key, seconds};

/// Gives an app LBC's class, and an explicit certificate for its first host.
pub(super) fn on_lbc(app: TestApp) -> TestApp {
    TestApp { class: "alb", certificates: vec![names::arn("acm", &format!("certificate/{}-1", app.hosts[0]))], ..app }
}

/// A rig in which LBC serves the apps, with an operator process.
pub(super) fn lbc_serving<const N: usize>(apps: [TestApp; N]) -> (Rig, [TestApp; N]) {
    let (mut rig, apps) = (Rig::with_lbc(), apps.map(on_lbc));
    rig.add_secret("sso");
    apps.iter().for_each(|app| rig.deploy(app));
    rig.serve(&apps);
    rig.add_operator();
    (rig, apps)
}

pub(super) fn move_of(app: &TestApp, to: &str) -> Intent {
    Intent::Move(MoveRequest {
        certificate: app.certificates[0].clone(),
        more: Vec::new(),
        from: None,
        to: to.into(),
        drain: seconds(20),
    })
}

/// Three apps on one host. Each would shadow the apps before it.
fn nested() -> [TestApp; 3] {
    let at = |name, path: &str| TestApp { hosts: vec!["shop.test".into()], path: Some(path.into()), ..app(name) };
    [TestApp { auth: Some("sso".into()), ..at("api", "/api/admin") }, at("api0", "/api"), at("web", "/")]
}

impl Rig {
    fn reach(&mut self, stage: MoveStage) {
        self.run_until(&stage.to_string(), |rig| {
            rig.actions().move_states.iter().any(|it| it.stage == stage && it.waiting.is_some())
        });
    }

    fn finish_moves(&mut self) {
        self.run_until("the move is over", |rig| rig.are_operators_idle() && rig.leftover().is_none());
    }

    fn members(&self, group: &str) -> String {
        let cluster = self.sim.cluster.lock();
        let members = cluster.ingresses().filter(|it| it.metadata.annotation(GROUP_NAME) == Some(group));
        members.map(|it| it.key().name()).join(" ")
    }
}

#[test]
fn all_on_a_host_move_together_and_keep_their_rule_order() {
    let (mut rig, [first, ..]) = lbc_serving(nested());
    rig.act(&move_of(&first, "web-2")).unwrap();
    rig.reach(MoveStage::Verify);
    assert_eq!(rig.members("web"), "api api--source api0 api0--source web web--source");
    assert_eq!(rig.members("web-2"), "aphz--destination api-z--destination weaz--destination");

    rig.finish_moves();
    assert_eq!([rig.members("web"), rig.members("web-2")], ["", "api api0 web"]);
}

#[test]
fn all_on_a_host_can_be_called_back_during_the_drain() {
    let (mut rig, [first, ..]) = lbc_serving(nested());
    let source = rig.address(&first);
    rig.act(&move_of(&first, "web-2")).unwrap();
    rig.reach(MoveStage::Drain);
    rig.run_for(seconds(15));
    assert_ne!(rig.sim.aws.account().resolve("shop.test"), source.as_deref());

    rig.act(&Intent::CancelMove(first.certificates[0].clone())).unwrap();
    rig.finish_moves();
    assert_eq!((rig.members("web"), rig.address(&first)), ("api api0 web".into(), source));
}

#[test]
fn copies_carry_no_tracking_owners_or_finalizers_and_hide_from_external_dns() {
    let (mut rig, [a, _]) = lbc_serving([app("a"), app("b")]);
    rig.sim.cluster.lock().edit(&ObjectRef::new(Kind::Ingress, a.key.clone()), |ingress| {
        let metadata = &mut ingress["metadata"];
        metadata["labels"] = json!({"app.kubernetes.io/instance": "a", "kustomize.toolkit.fluxcd.io/name": "a"});
        metadata["ownerReferences"] = json!([{"kind": "Application", "name": "a", "uid": "1"}]);
        metadata["finalizers"] = json!(["group.ingress.k8s.aws/web", "example.com/backup"]);
        for name in
            ["argocd.argoproj.io/tracking-id", "meta.helm.sh/release-name", "external-dns.alpha.kubernetes.io/hostname"]
        {
            metadata["annotations"][name] = json!("a");
        }
    });
    rig.run_for(seconds(1));

    let edits = rig.with_context(|context| context.propose(&move_of(&a, "web-2"))).unwrap().edits;
    assert_eq!(edits.iter().join(", "), "create Ingress teams/a--destination, create Ingress teams/a--source");
    for edit in edits {
        let IngressEdit::Create(copy) = edit else { unreachable!() };
        let fields = json!(copy)["metadata"].as_object().unwrap().keys().sorted().join(" ");
        assert_eq!(fields, "annotations name namespace");
        let is_foreign = |(key, _): &(&String, _)| {
            !key.starts_with("alb.ingress.kubernetes.io/") && !key.starts_with("albscope.dev/")
        };
        assert_eq!(
            copy.metadata.annotations.iter().filter(is_foreign).map(|(key, value)| format!("{key}={value}")).join(" "),
            "external-dns.alpha.kubernetes.io/controller=albscope external-dns.kubernetes.io/controller=albscope"
        );
    }
}

#[test]
fn an_ingress_that_was_never_served_is_simply_regrouped_which_unblocks_its_group() {
    let (mut rig, _) = lbc_serving([app("a"), app("b")]);
    rig.sim.aws.account().quotas.certificates = 2;
    let [excess, waiting] =
        [app("c"), TestApp { hosts: vec!["a.example.com".into()], path: Some("/0".into()), ..app("0") }].map(on_lbc);
    [&excess, &waiting].into_iter().for_each(|app| rig.deploy(app));
    rig.run_for(seconds(60));
    assert_eq!((rig.address(&excess), rig.address(&waiting)), (None, None));

    let proposal = rig.act(&move_of(&excess, "web-2")).unwrap();
    assert_eq!(
        proposal.edits.iter().join("\n"),
        r#"annotate Ingress teams/c: set alb.ingress.kubernetes.io/group.name=web-2 (was "web")"#
    );
    assert!(proposal.later.is_empty());
    rig.serve(&[excess, waiting]);
}

#[test]
fn the_source_goes_on_serving_until_dns_points_away_even_with_skip_await() {
    let (mut rig, [a, _]) = lbc_serving([app("a"), app("b")]);
    rig.sim.aws.account().faults.frozen_zone = true;
    rig.sim.aws.account().timing.health = seconds(0);
    rig.act(&Intent::SkipAwait { ingress: a.key.clone(), undo: false }).unwrap();
    rig.run_for(seconds(1));
    rig.act(&move_of(&a, "web-2")).unwrap();
    rig.reach(MoveStage::Dns);
    rig.run_for(seconds(120));
    assert_eq!(rig.members("web"), "a--source b");

    rig.sim.aws.account().faults.frozen_zone = false;
    rig.finish_moves();
}

#[test]
fn auth_that_is_added_during_the_drain_reaches_both_copies() {
    let (mut rig, [a, _]) = lbc_serving([app("a"), app("b")]);
    rig.act(&move_of(&a, "web-2")).unwrap();
    rig.reach(MoveStage::Drain);
    let protected = TestApp { group: "web-2", auth: Some("sso".into()), ..a };
    rig.apply(&protected);
    rig.run_for(seconds(1));

    assert_eq!(rig.sim.cluster.lock().ingresses().filter(|it| it.metadata.annotation(COPY_OF).is_some()).count(), 2);
    rig.clients.follow(&protected);
    rig.finish_moves();
}

#[test]
fn a_switch_waits_for_a_healthy_target_unless_that_is_skipped() {
    let (mut rig, [a, _]) = lbc_serving([app("a"), app("b")]);
    rig.clients.followed.remove(&a.key);
    rig.sim.cluster.lock().scale(&key("a"), 0, true);
    rig.act(&move_of(&a, "web-2")).unwrap();
    rig.run_for(seconds(60));
    assert!(rig.actions().move_states[0].doing().starts_with("waiting for a healthy target of Service teams/a"));

    rig.act(&Intent::SkipAwait { ingress: a.key.clone(), undo: false }).unwrap();
    rig.finish_moves();
    assert_eq!(rig.members("web-2"), "a");
    assert!(matches!(rig.get("https://a.example.com").reply, RequestOutcome::NoTarget(_)));
}

#[test]
fn a_skip_does_not_waive_an_alb_that_aws_has_yet_to_show() {
    let (mut rig, [a, _]) = lbc_serving([app("a"), app("b")]);
    rig.sim.aws.account().timing.health = seconds(0);
    rig.faults.poll_interval = seconds(60);
    rig.act(&Intent::SkipAwait { ingress: a.key.clone(), undo: false }).unwrap();
    rig.run_for(seconds(0));
    rig.act(&move_of(&a, "web-2")).unwrap();
    rig.run_for(seconds(1));
    assert_eq!(rig.actions().move_states[0].doing(), "waiting for the ALB of web-2 to be active");
    rig.finish_moves();
}

#[test]
fn a_copy_that_another_process_makes_just_after_a_cancel_goes_too() {
    let (mut rig, [a, _]) = lbc_serving([app("a"), app("b")]);
    let Some(IngressEdit::Create(copy)) = rig.act(&move_of(&a, "web-2")).unwrap().edits.pop() else {
        panic!("no copy")
    };
    rig.reach(MoveStage::Verify);
    rig.act(&Intent::CancelMove(a.certificates[0].clone())).unwrap();
    rig.run_for(seconds(2));
    assert_eq!(rig.members("web"), "a b");

    rig.sim.cluster.lock().apply(Kind::Ingress, json!(copy));
    rig.finish_moves();
}

/// Starts moving the `nested` apps to a new ALB of a managed group. Returns them and their old address.
fn own_move(rig: &mut Rig) -> ([TestApp; 3], Option<String>) {
    let apps = nested().map(|app| TestApp { class: CLASS, ..on_lbc(app) });
    rig.add_secret("sso");
    apps.iter().for_each(|app| rig.deploy(app));
    rig.serve(&apps);
    rig.add_operator();
    rig.act(&move_of(&apps[0], NEW)).unwrap();
    let source = rig.address(&apps[0]);
    (apps, source)
}

#[test]
fn on_albscopes_alb_a_cancel_that_reached_one_on_a_host_turns_them_all() {
    let mut rig = Rig::default();
    let (apps, source) = own_move(&mut rig);
    rig.run_for(seconds(1));

    let back = AlbMove::of(&rig.ingress(&apps[1]).unwrap().metadata).unwrap().withdrawn();
    rig.sim.cluster.lock().annotate(&apps[1].key, MOVE, Some(&back.annotation()));
    rig.finish_moves();
    assert!(apps.iter().all(|app| rig.address(app) == source));
}

#[test]
fn on_albscopes_alb_a_wrong_word_on_dns_lets_no_protected_route_fall_through() {
    let mut rig = Rig::default();
    let (apps, _) = own_move(&mut rig);
    rig.sim.aws.account().faults.frozen_zone = true;
    rig.run_for(seconds(1));
    rig.act(&Intent::ConfirmDns(apps[0].certificates[0].clone())).unwrap();
    for app in &apps {
        rig.judge.confirm_dns(&app.key);
        rig.clients.followed.entry(app.key.clone()).and_modify(|it| it.waives_dns = true);
    }
    rig.run_until("the source is gone", |rig| {
        let response = rig.get("https://shop.test/api/admin");
        assert!(response.authenticated || !matches!(response.reply, RequestOutcome::Served(_)), "{response:?}");
        response.reply == RequestOutcome::Refused
    });
}
