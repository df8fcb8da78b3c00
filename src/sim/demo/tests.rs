//! Tests that the demo shows its problems, and that an operator can resolve each.

use itertools::Itertools;

use super::*;
use crate::actions::moves::{DEDICATED, MoveRequest};
use crate::actions::readiness::Readiness;
use crate::actions::{ActionStatus, Intent};
use crate::diagnose::{GroupReport, GroupState, RetryCertainty, Snapshot};
use crate::model::{GroupId, Kind, ObjectKey, Owner};
use crate::session::EngineMode;
use crate::sim::aws::RequestOutcome;
use crate::sim::aws::names::certificate_arn;
use crate::sim::tests::{Rig, START, seconds};

#[test]
fn it_opens_with_objects_of_every_kind() {
    let listed = observations(START).into_iter().filter_map(|observation| match observation {
        Observation::Listed { kind, objects, .. } => (!objects.is_empty()).then_some(kind),
        other => panic!("not a list: {other:?}"),
    });
    assert_eq!(
        listed.filter(|kind| !Kind::TARGETS.contains(kind)).collect_vec(),
        Kind::diagnosed().filter(|kind| *kind != Kind::AutoModeParams).collect_vec()
    );
}

fn console() -> Rig {
    Rig::demo(EngineMode::Follow, true, true)
}

fn problems(snapshot: &Snapshot) -> Vec<String> {
    let unhealthy =
        snapshot.groups.iter().filter(|report| report.state != GroupState::Ready || !report.findings.is_empty());
    let codes = |report: &GroupReport| report.findings.iter().map(|finding| format!(" {}", finding.code)).join("");
    unhealthy.map(|report| format!("{} {}{}", report.group.id, report.state, codes(report))).collect()
}

#[test]
fn it_shows_its_faults_and_no_others() {
    let snapshot = console().feed().snapshot;
    assert_eq!(
        problems(&snapshot),
        [
            "analytics blocked aws-access-denied",
            "blog/legacy blocked deletion-class-missing",
            "checkout blocked setting-conflict",
            "intranet blocked oidc-secret-missing deletion-behind-sibling live-rules-differ",
            "kube-ingress-aws-controller-demo-26c7f9e9-079f-3733-dffe-e5f787795b7f blocked certificate-swap-overflows \
             stack-rolled-back address-lacks-certificate certificates-near-quota",
            "marketing ready rules-near-quota",
            "media degraded no-ready-endpoints",
            "observability degraded auth-on-http annotation-misspelt no-healthy-target health-check-mismatch",
            "partners pending",
            "public-api degraded rule-shadowed",
            "status/page ready certificate-expiring",
            "tenants ready certificates-near-quota",
            "tickets blocked group-unattended",
            "workplace blocked group-unattended oidc-secret-missing",
            "www/public blocked filter-refused live-rules-differ",
        ]
    );
    assert!(snapshot.cluster_findings.is_empty());
}

#[test]
fn the_fixed_group_recovers_and_the_others_keep_counting_down() {
    let mut rig = console();
    assert!(rig.problems_after(120).contains(&"partners pending".to_owned()));
    // Polling AWS rarely is enough, since the countdowns do not depend on AWS.
    rig.faults.poll_interval = seconds(60);
    for elapsed in [180, 1800, 3 * 3600] {
        rig.run_for(rig.now.duration_until(START + seconds(elapsed)));
        let (snapshot, now) = (rig.feed().snapshot, rig.now);
        let counting = snapshot.groups.iter().filter(|report| {
            report.retry.is_some_and(|retry| retry.certainty == RetryCertainty::Estimated && retry.at >= now)
        });
        assert_eq!(
            counting.map(|report| &report.group.id).join(" "),
            "analytics checkout intranet www/public",
            "{elapsed}"
        );
        assert_eq!(problems(&snapshot).len(), 14);
    }
}

impl Rig {
    /// Runs an action to success and returns the remaining problems. `meanwhile` is called at each change.
    fn resolve(&mut self, intent: Intent, mut meanwhile: impl FnMut(&Sim)) -> Vec<String> {
        self.act(&intent).unwrap();
        self.run_at_most(seconds(60), |rig| {
            meanwhile(&rig.sim);
            !rig.actions().started.iter().any(|action| action.is_open())
        });
        let status = &self.actions().started.last().unwrap().status;
        assert!(matches!(status, ActionStatus::Done(_)), "{status:?}");
        self.problems_after(0)
    }

    fn problems_after(&mut self, elapsed: i64) -> Vec<String> {
        self.run_for(seconds(elapsed));
        problems(&self.feed().snapshot)
    }
}

fn key(text: &str) -> ObjectKey {
    text.parse().unwrap()
}

fn mentions(problems: &[String], what: &str) -> bool {
    problems.iter().any(|it| it.contains(what))
}

fn move_of(domain: &str, to: &str) -> Intent {
    let drain = SignedDuration::from_secs(15);
    Intent::Move(MoveRequest {
        certificate: certificate_arn(domain),
        more: Vec::new(),
        from: None,
        to: to.into(),
        drain,
    })
}

#[test]
fn isolating_the_culprit_unblocks_its_group_and_undoing_that_blocks_it_again() {
    let (mut rig, ingress) = (console(), key("finance/ledger"));
    let left = rig.resolve(Intent::Isolate { ingress: ingress.clone(), undo: false }, |_| ());
    assert!(!mentions(&left, "intranet blocked") && !mentions(&left, "deletion-behind-sibling"), "{left:?}");

    let undo = rig.with_context(|context| context.propose(&Intent::Isolate { ingress, undo: true })).unwrap();
    assert!(mentions(&undo.warnings, "intranet would be blocked"), "{undo:?}");
}

#[test]
fn a_release_ends_the_stuck_deletion() {
    assert!(!mentions(&console().resolve(Intent::Release(key("blog/legacy")), |_| ()), "blog/legacy"));
}

#[test]
fn a_skip_ends_the_wait_for_pods_that_never_get_ready() {
    let (mut rig, ingress) = (console(), key("media/thumbnails"));
    assert!(!rig.with_context(|context| Readiness::of(context, &ingress)).is_ready());
    rig.resolve(Intent::SkipAwait { ingress: ingress.clone(), undo: false }, |_| ());
    assert!(rig.with_context(|context| Readiness::of(context, &ingress)).is_ready());
}

#[test]
fn a_retry_wakes_the_fixed_group() {
    let left = console().resolve(Intent::Retry(vec![GroupId::named(Owner::Lbc, "partners")]), |_| ());
    assert!(!mentions(&left, "partners"), "{left:?}");
}

#[test]
fn a_move_makes_room_on_the_full_alb_and_fails_no_request() {
    let (mut rig, url) = (console(), "https://login.alder.example".parse().unwrap());
    let left = rig.resolve(move_of("app.alder.example", "tenants-2"), |sim| {
        let response = sim.aws.account().get(&url);
        assert!(matches!(response.reply, RequestOutcome::Served(_)), "{response:?}");
    });
    assert!(!mentions(&left, "tenants"), "{left:?}");
    assert!(rig.sim.aws.account().resolve("app.alder.example").unwrap().starts_with("k8s-tenants2-"));
}

#[test]
fn a_dedicated_alb_ends_the_rollbacks() {
    let mut rig = console();
    rig.resolve(move_of("www.sweden.example", DEDICATED), |_| ());
    let left = [rig.problems_after(10), rig.problems_after(10), rig.problems_after(12)];
    assert!(!mentions(&left[2], "stack-rolled-back") && !mentions(&left[2], "address-lacks-certificate"), "{left:?}");
    let response = rig.sim.aws.account().get(&"https://www.sweden.example".parse().unwrap());
    assert!(matches!(response.reply, RequestOutcome::Served(_)), "{response:?}");
}
