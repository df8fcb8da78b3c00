//! AWS responds to a write differently than the simulator would.

use futures::FutureExt;
use jiff::SignedDuration;

use super::isolation::with_auth;
use crate::model::HoldReason;
use crate::model::aws::{AwsError, AwsErrorKind};
use crate::plan::{AuthAction, AwsWrite, EngineWrite, TargetId};
use crate::reconcile::{EngineEffect, EngineOutcome};
use crate::sim::Sim;
use crate::sim::aws::Account;
use crate::sim::tests::{Rig, START, TestApp, app, seconds};

/// A rig in which `answer` can supply a write's result. Such a write is not applied.
fn rig_where(answer: impl Fn(&AwsWrite, &Account) -> Option<Result<(), AwsError>> + 'static) -> Rig {
    let sim = Sim::default();
    let (ports, aws) = (sim.ports(), sim.aws.clone());
    Rig::through(sim, move |effect| {
        if let EngineEffect::Write { author, write: EngineWrite::Aws(write) } = &effect
            && let Some(result) = answer(write, &aws.account())
        {
            return EngineOutcome::Written { author: author.clone(), result: result.map_err(Into::into) };
        }
        ports.perform(effect).now_or_never().expect("the simulator never waits")
    })
}

fn error(kind: AwsErrorKind, message: &str) -> Result<(), AwsError> {
    Err(AwsError { action: "elasticloadbalancing".into(), kind, message: message.into() })
}

#[test]
fn a_write_that_is_accepted_and_never_shows_holds_its_member_back_instead_of_looping() {
    let is_ignored = |write: &AwsWrite| matches!(write, AwsWrite::SetHealthCheck { .. });
    let mut rig = rig_where(move |write, _| is_ignored(write).then_some(Ok(())));
    let (blog, shop) = (app("blog"), app("shop"));
    rig.launch(&[&blog, &shop]);

    rig.apply(&shop.clone().with("healthcheck-path", "/ready"));
    let is_told = |rig: &mut Rig| matches!(rig.hold(&shop), Some(HoldReason::Refused(why)) if why.contains("health"));
    rig.run_until("it is told", is_told);
    rig.run_for(SignedDuration::from_mins(10));
    let before = rig.count_writes(is_ignored);
    rig.delete(&blog);
    rig.run_for(SignedDuration::from_mins(5));
    assert!(rig.ingress(&blog).is_none() && rig.serves(&shop));
    rig.run_for(SignedDuration::from_mins(25));
    assert!(rig.count_writes(is_ignored) - before < 100, "unchecked, it is made 900 times");
}

#[test]
fn a_user_pool_that_the_engine_may_not_read_stops_no_sibling() {
    let mut rig = rig_where(|write, _| {
        let (AwsWrite::CreateRule { rule, .. } | AwsWrite::ModifyRule { rule, .. }) = write else { return None };
        let denial = || error(AwsErrorKind::Denied, "not authorized to perform: cognito-idp:DescribeUserPoolClient");
        matches!(rule.auth_action, Some(AuthAction::Cognito { .. })).then(denial)
    });
    let pool = r#"{"userPoolARN":"arn:aws:cognito-idp:eu-west-1:111122223333:userpool/eu-west-1_a","userPoolClientID":"a","userPoolDomain":"a"}"#;
    let first = app("first").with("auth-type", "cognito").with("auth-idp-cognito", pool);
    rig.deploy(&first);
    rig.deploy(&app("second"));

    rig.run_until("the second is served", |rig| rig.serves(&app("second")));
    rig.run_until("the first is told", |rig| matches!(rig.hold(&first), Some(HoldReason::Refused(_))));
}

#[test]
fn a_refusal_to_deregister_a_target_that_is_gone_already_stalls_no_rollout() {
    let mut rig = rig_where(|write, account| {
        let AwsWrite::DeregisterTargets { target_group, targets, .. } = write else { return None };
        let held = &account.target_groups[target_group].targets;
        let is_gone = |target: &TargetId| held.iter().all(|it| it.id != target.id);
        targets.iter().any(is_gone).then(|| error(AwsErrorKind::Refused("InvalidTarget".into()), "not registered"))
    });
    let shop = app("shop");
    rig.launch(&[&shop]);
    rig.run_for(seconds(60));

    rig.judge.disturbed(&shop.key, rig.now);
    rig.sim.aws.account().target_groups.values_mut().for_each(|backend| backend.targets.clear());
    rig.sim.cluster.lock().roll(&shop.key);
    rig.run_until("the new pods have taken over", |rig| rig.sim.cluster.lock().has_rolled_out(&shop.key));
    rig.settle();
    assert!(rig.serves(&shop) && rig.progress("web").errors.is_empty());
}

#[test]
fn a_pass_that_stalls_does_not_go_on_with_an_outdated_plan() {
    let mut rig = Rig::default();
    let (blog, shop) = (app("blog"), app("shop"));
    rig.launch(&[&blog, &shop]);
    rig.run_for(seconds(60));

    // The read for an edit ends while the data is stale, and the edit is undone meanwhile.
    rig.apply(&TestApp { path: Some("/gone".into()), ..shop.clone() });
    rig.faults.latency = seconds(1);
    rig.run_until("the engine reads", |rig| rig.processes[0].is_reading_aws());
    rig.cut_watches(seconds(30));
    rig.apply(&shop);
    let writes = rig.writes.len();
    rig.run_for(seconds(90));
    assert!(
        rig.writes[writes..].iter().all(|(_, write)| !matches!(write, EngineWrite::Aws(_))),
        "{:?}",
        &rig.writes[writes..]
    );
}

#[test]
fn a_rule_that_is_written_again_for_want_of_its_tag_gets_the_tag_in_the_end() {
    let end = START + seconds(300);
    let mut rig = rig_where(move |write, account| {
        let is_throttled = matches!(write, AwsWrite::Tag { .. }) && account.now < end;
        is_throttled.then(|| error(AwsErrorKind::Throttled, "Rate exceeded"))
    });
    let shop = with_auth("shop");
    rig.launch(&[&shop]);
    rig.add_secret("sso");
    rig.run_for(seconds(480));
    assert!(rig.serves(&shop) && rig.hold(&shop).is_none());
}
