//! Seeded moves, with cancels, skips and kills, on managed groups and on LBC's groups.

use itertools::Itertools;
use jiff::SignedDuration;
use serde_json::json;

use super::churn::{one_in, pick};
use super::play_seeds;
use crate::actions::moves::MoveRequest;
use crate::actions::{Intent, moves};
use crate::model::{Kind, ObjectRef, Owner};
use crate::sim::aws::{AwsFaults, AwsTiming};
use crate::sim::tests::rig::RigFaults;
use crate::sim::tests::{Rig, TestApp, app, key, seconds};

/// The drain time, which has to outlast DNS caches.
const DRAIN: SignedDuration = SignedDuration::from_secs(4);
const DNS_LAG: SignedDuration = SignedDuration::from_secs(3);
const SHARED_HOST: &str = "shop.test";
const TRACKING: &str = "argocd.argoproj.io/tracking-id";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum MoveOutcome {
    Moved,
    CancelledBeforeTheSwitch,
    Returned,
    /// The move's first write failed, or was reverted.
    NeverBegun,
}

#[test]
fn every_seed_moves_within_albscopes_groups_and_fails_no_request() {
    check_outcomes(play_seeds(0..30, Rig::default, |rig, seed| simulate(rig, Owner::Albscope, seed)));
}

#[test]
fn every_seed_moves_between_lbcs_groups_and_fails_no_request() {
    check_outcomes(play_seeds(0..50, Rig::with_lbc, |rig, seed| simulate(rig, Owner::Lbc, seed)));
}

/// Requires enough of each outcome, since an engine that moves nothing also fails no request.
fn check_outcomes(outcomes: Vec<MoveOutcome>) {
    let counts = outcomes.iter().counts();
    println!("{counts:?}");
    for outcome in [MoveOutcome::Moved, MoveOutcome::CancelledBeforeTheSwitch, MoveOutcome::Returned] {
        let count = counts.get(&outcome).copied().unwrap_or_default();
        assert!(outcomes.len() < 20 || count * 20 >= outcomes.len(), "too few end as {outcome:?}: {counts:?}");
    }
}

fn simulate(rig: &mut Rig, owner: Owner, seed: u64) -> MoveOutcome {
    rig.rng.seed(seed);
    let [mover, bystander] = launch(rig, owner);
    inject_faults(rig);
    let (certificate, source) = (rig.issue(SHARED_HOST, 1), rig.address(&mover));
    assert!(begin(rig, &certificate), "no destination takes it");

    let mut has_switched = false;
    let mut run = |rig: &mut Rig, pause| {
        rig.run_at_most(pause, |rig| {
            has_switched |= rig.address(&mover) != source;
            false
        });
    };
    // A cancel at a random time seldom falls within the drain.
    if one_in(rig, 4) {
        rig.run_at_most(seconds(60), |rig| rig.address(&mover) != source);
        let pause = DRAIN.mul_f64(rig.rng.f64());
        run(rig, pause);
        _ = rig.act(&Intent::CancelMove(certificate.clone()));
    }
    for _ in 0..rig.rng.u8(..7) {
        // Some actions directly follow a step of the move, and race with the next step.
        if one_in(rig, 2) {
            let before = rig.log.len();
            rig.run_at_most(seconds(15), |rig| rig.log.len() > before);
        }
        let longest = pick(rig, &[0, 300, 8_000, 20_000]);
        let pause = SignedDuration::from_millis(rig.rng.i64(0..=longest));
        run(rig, pause);
        match rig.rng.u8(..10) {
            0..3 => _ = rig.act(&Intent::CancelMove(certificate.clone())),
            _ => mutate(rig, owner, &certificate, &bystander),
        }
    }

    if rig.sim.aws.account().faults.frozen_zone {
        // Long enough for most drains to end.
        run(rig, seconds(30));
    }
    rig.note("all but the kills stop");
    if owner == Owner::Albscope {
        // A rule's auth and the tag that records it take two AWS calls, so some writes must leave the engine alive.
        rig.faults.kill = rig.faults.kill.min(0.7);
    }
    rig.sim.aws.account().faults = AwsFaults::default();
    rig.add_secret("late");
    rig.wake_lbc();
    rig.run_until("the moves are over", |rig| {
        has_switched |= rig.address(&mover) != source;
        commit_at_source(rig);
        rig.are_operators_idle() && rig.leftover().is_none()
    });
    run_out(rig);

    let is_at_source = rig.address(&mover) == source;
    let has_begun = rig.begun.iter().any(|it| matches!(it, Intent::Move(wanted) if wanted.certificate == certificate));
    let cancels = rig.begun.iter().filter(|it| matches!(it, Intent::CancelMove(_))).count();
    assert_eq!(is_at_source, !has_begun || cancels % 2 == 1, "after {cancels} cancels, it is at the wrong end");
    match is_at_source {
        false => MoveOutcome::Moved,
        true if !has_begun => MoveOutcome::NeverBegun,
        true if has_switched => MoveOutcome::Returned,
        true => MoveOutcome::CancelledBeforeTheSwitch,
    }
}

/// Deploys the apps. Returns an app that has to move with the shared host, and an app with its own host.
fn launch(rig: &mut Rig, owner: Owner) -> [TestApp; 2] {
    let [load_balancer, health] = [(); 2].map(|()| seconds(rig.rng.i64(1..9)));
    rig.sim.aws.account().timing = AwsTiming { dns: DNS_LAG, load_balancer, health, ..AwsTiming::FAST };
    rig.add_secret("sso");

    let on_shared_host =
        |name, path: &str| TestApp { hosts: vec![SHARED_HOST.into()], path: Some(path.into()), ..app(name) };
    let protected = TestApp { auth: Some("sso".into()), ..on_shared_host("m", "/admin") };
    let mut apps = vec![protected, app("by")];
    // A catch-all would receive the protected path if the rules lost their order.
    match rig.rng.u8(..3) {
        0 => apps.push(on_shared_host("n", "/")),
        1 => apps.push(on_shared_host("a", "/").with("group.order", pick(rig, &["1", "100"]))),
        _ => {}
    }
    if owner == Owner::Lbc && one_in(rig, 2) {
        apps.push(TestApp { group: "lab", ..app("lab") });
    }
    for app in &mut apps {
        app.certificates.extend(Some(rig.issue(&app.hosts[0], 1)).filter(|_| !one_in(rig, 3)));
        app.class = if owner == Owner::Lbc { "alb" } else { app.class };
        rig.deploy(app);
        if owner == Owner::Lbc && one_in(rig, 6) {
            rig.sim.cluster.lock().annotate(&app.key, TRACKING, Some("shop"));
        }
    }
    rig.serve(&apps);
    (0..rig.rng.u8(3..8) / 3).for_each(|_| rig.add_operator());
    [apps[0].clone(), apps[1].clone()]
}

fn inject_faults(rig: &mut Rig) {
    let rng = &mut rig.rng;
    let mut chance = |most: f64| if rng.bool() { most * rng.f64() } else { 0.0 };
    let faults = AwsFaults { throttling: chance(0.03), lost_answer: chance(0.1), ..AwsFaults::default() };
    let (latency, lost_answer) = (seconds(1).mul_f64(chance(1.0)), chance(0.1));
    let (poll_interval, lag, kill) =
        (seconds(2) + seconds(10).mul_f64(chance(1.0)), seconds(3).mul_f64(chance(1.0)), chance(0.2));
    // In some seeds every process dies on every write. The latency lets time pass between two deaths.
    let (kill, latency) = if one_in(rig, 10) { (1.0, latency.max(seconds(1) / 10)) } else { (kill, latency) };
    rig.faults = RigFaults { latency, kill, lost_answer, poll_interval };
    rig.note(format!("{:?}, and LBC lags by {lag:#}", rig.faults));
    rig.lbc.iter_mut().for_each(|lbc| (lbc.lag, lbc.rng) = (lag, rig.rng.fork()));
    let is_frozen = one_in(rig, 3);
    let mut account = rig.sim.aws.account();
    (account.faults, account.rng) = (AwsFaults { frozen_zone: is_frozen, ..faults }, rig.rng.fork());
}

/// Starts a move to a random destination that the picker offers. Returns whether there was any.
fn begin(rig: &mut Rig, certificate: &str) -> bool {
    let offered = rig
        .with_context(|context| moves::destinations(context, &MoveRequest::new(certificate, "")))
        .unwrap_or_default();
    let Some(destination) = rig.rng.choice(offered.iter().filter(|it| it.refusal.is_none()).collect_vec()) else {
        return false;
    };
    let wanted = MoveRequest {
        certificate: certificate.into(),
        more: Vec::new(),
        from: None,
        to: destination.to.clone(),
        drain: DRAIN,
    };
    rig.act(&Intent::Move(wanted)).expect("the picker offers only what can be done");
    true
}

fn mutate(rig: &mut Rig, owner: Owner, certificate: &str, bystander: &TestApp) {
    let sharing =
        rig.clients.followed.values().map(|it| it.app.clone()).filter(|it| it.hosts == [SHARED_HOST]).collect_vec();
    let member = pick(rig, &sharing);
    match rig.rng.u8(..14) {
        0..2 => {
            _ = rig.act(&Intent::SkipAwait { ingress: member.key.clone(), undo: false });
            rig.clients.followed.entry(member.key).and_modify(|it| it.waives_targets = true);
        }
        2 if rig.act(&Intent::ConfirmDns(certificate.into())).is_ok() => {
            for app in sharing {
                rig.judge.confirm_dns(&app.key);
                rig.clients.followed.entry(app.key).and_modify(|it| it.waives_dns = true);
            }
        }
        3..6 => {
            let is_frozen = !rig.sim.aws.account().faults.frozen_zone;
            rig.note(format!("the zone is frozen: {is_frozen}"));
            rig.sim.aws.account().faults.frozen_zone = is_frozen;
        }
        6 => {
            rig.note("the operator's process is killed");
            rig.kill_operator();
        }
        7..9 => {
            let other = rig.issue(&bystander.hosts[0], 1);
            begin(rig, &other);
        }
        9 if owner == Owner::Lbc => block(rig),
        10 if owner == Owner::Lbc && member.auth.is_none() => {
            rig.clients.followed.remove(&member.key);
            rig.delete(&member);
        }
        11 => {
            rig.note(format!("{} changes its health check", member.key));
            rig.sim.cluster.lock().annotate(&member.key, "alb.ingress.kubernetes.io/healthcheck-path", Some("/ok"));
        }
        _ => commit_at_source(rig),
    }
}

/// Blocks the move's source or destination with a new member whose Secret is created late.
fn block(rig: &mut Rig) {
    let group = pick(rig, &["web", "web-2", "lab"]);
    let new_member = TestApp { class: "alb", group, auth: Some("late".into()), ..app("late") };
    if rig.ingress(&new_member).is_none() {
        rig.deploy(&new_member);
    }
}

/// Makes the changes that a move needs in Git, and applies them as a GitOps tool would.
fn commit_at_source(rig: &mut Rig) {
    for patch in rig.actions().move_states.iter().flat_map(|move_state| move_state.at_source.clone()).collect_vec() {
        let patch = patch.patch;
        let reference = ObjectRef::new(Kind::Ingress, key(patch.ingress.name()));
        let held = rig.sim.cluster.lock().store.document(&reference).map(|it| it["metadata"]["annotations"].clone());
        for change in &patch.changes {
            let (key, new) = (change.annotation().unwrap(), change.new.as_ref().and_then(|new| new.as_str()));
            if held.as_ref().is_some_and(|held| held[key] != json!(new)) {
                rig.note(format!("Argo CD syncs {}: {change}", patch.ingress));
                rig.sim.cluster.lock().annotate(&patch.ingress, key, new);
            }
        }
    }
}

/// Checks that every app is served in the end and stays served, whatever the operator waived.
fn run_out(rig: &mut Rig) {
    rig.faults = RigFaults::default();
    let apps = std::mem::take(&mut rig.clients.followed).into_values().map(|it| it.app).collect_vec();
    rig.serve(&apps);
    rig.run_for(DNS_LAG * 2);
    assert_eq!(rig.leftover(), None);
}
