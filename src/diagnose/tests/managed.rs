//! The diagnosis of managed groups.

use std::sync::Arc;

use itertools::Itertools;
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::fixtures::*;
use super::{NOW, analyzer};
use crate::diagnose::{Analyzer, GroupReport, GroupState, NextRetry, RetryCertainty};
use crate::model::aws::{
    AlbContents, AwsObservation, AwsScope, Certificate, CertificateStatus, LiveAction, LiveListener, tags,
};
use crate::model::settings::{ANNOTATIONS, EngineSupport, Scheme, SettingKey};
use crate::model::{
    Action, AlbIndex, AlbMove, Coverage, CoverageGap, GroupId, GroupProgress, HoldReason, Kind, MemberProgress,
    MovePhase, NextAttempt, Object, ObjectKey, Observation, Owner, Protocol, ReconcileError,
};
use crate::sim::aws::names;

const OIDC: [(&str, &str); 3] = [
    BOTH,
    ("auth-type", "oidc"),
    (
        "auth-idp-oidc",
        r#"{"issuer":"i","authorizationEndpoint":"a","tokenEndpoint":"t","userInfoEndpoint":"u","secretName":"login"}"#,
    ),
];

fn edge() -> GroupId {
    GroupId::named(Owner::Albscope, "edge")
}

fn key(name: &str) -> ObjectKey {
    ObjectKey::new("shop", name)
}

/// An Ingress created on `day`, with albscope's finalizer and the address of an internal ALB.
fn served(name: &str, day: u8, annotations: &[(&str, &str)]) -> Value {
    published(created(ingress(name, annotations), day)).with("/metadata/finalizers", json!(["group.albscope.dev/edge"]))
}

fn own(objects: impl IntoIterator<Item = Value>) -> Analyzer {
    analyzer([own_class()].into_iter().chain(objects))
}

fn report(analyzer: &mut Analyzer) -> Arc<GroupReport> {
    Arc::clone(analyzer.snapshot(NOW).group(&edge()).unwrap())
}

fn given(objects: impl IntoIterator<Item = Value>, progress: GroupProgress) -> Arc<GroupReport> {
    let mut analyzer = own(objects);
    analyzer.set_progress(&edge(), Some(Arc::new(progress)));
    report(&mut analyzer)
}

/// The state, then each finding as "code culprit effect".
fn verdict(report: &GroupReport) -> String {
    let culprit = |key: &Option<ObjectKey>| key.as_ref().map_or("-", ObjectKey::name).to_owned();
    let findings = report.findings.iter().map(|it| format!("{} {} {}", it.code, culprit(&it.culprit), it.effect));
    assert!(report.findings.iter().all(|it| !it.message.contains("LBC") && !it.fix.contains("LBC")), "{report:#?}");
    std::iter::once(report.state.to_string()).chain(findings).join("; ")
}

fn judged(objects: impl IntoIterator<Item = Value>) -> String {
    verdict(&report(&mut own(objects)))
}

fn pair() -> [Value; 2] {
    let asked = [("scheme", "internal"), ("subnets", "left,right"), ("tags", "team=b")];
    [served("a", 1, &[]), served("b", 2, &asked)]
}

fn holding(hold: HoldReason) -> GroupProgress {
    let member = |hold| MemberProgress { hold, current_alb: Some(AlbIndex(1)), ..MemberProgress::default() };
    GroupProgress {
        members: [(key("a"), member(None)), (key("b"), member(Some(hold)))].into(),
        ..GroupProgress::default()
    }
}

#[test]
fn a_faulty_member_holds_up_nobody() {
    let faulty = || served("b", 2, &OIDC);
    assert_eq!(judged([served("a", 1, &[]), faulty()]), "degraded; oidc-secret-missing b blocks-ingress");
    assert_eq!(judged([ingress("a", &[]), faulty()]), "pending; oidc-secret-missing b blocks-ingress");
    assert_eq!(judged([faulty()]), "blocked; oidc-secret-missing b blocks-ingress");
}

#[test]
fn a_missing_class_holds_back_and_lets_go() {
    let classless = || served("b", 2, &[]).with("/spec/ingressClassName", "gone");
    assert_eq!(judged([served("a", 1, &[]), classless()]), "degraded; class-missing b blocks-ingress");
    let deleted = classless().with("/metadata/deletionTimestamp", NOW.to_string());
    assert_eq!(judged([served("a", 1, &[]), deleted]), "ready");
}

#[test]
fn the_flags_of_lbc_do_not_apply() {
    let lbc = controller("--tolerate-non-existent-backend-service=false");
    let lost = served("a", 1, &[]).with("/spec/rules/0/http/paths/0/backend/service/name", "lost");
    assert_eq!(judged([lbc, lost]), "degraded; service-missing a tolerated");
}

#[test]
fn the_deployed_value_wins_and_else_the_oldest_members() {
    let members = || {
        [("a", 1, "team=x"), ("b", 2, "team=y"), ("c", 3, "team=y")]
            .map(|(name, day, tag)| served(name, day, &[("tags", tag)]))
    };
    assert_eq!(judged(members()), "degraded; setting-conflict b blocks-ingress; setting-conflict c blocks-ingress");
    let deployed = [(SettingKey::new("tags", None, Some("team")), "y".to_owned())].into_iter().collect();
    let report = given(members(), GroupProgress { deployed, ..GroupProgress::default() });
    assert_eq!(verdict(&report), "degraded; setting-conflict a blocks-ingress");

    let faulty = served("a", 1, &[("tags", "team=x"), ("target-type", "pod")]);
    assert_eq!(
        judged([faulty, served("b", 2, &[("tags", "team=y")])]),
        "degraded; setting-conflict a blocks-ingress; value-invalid a blocks-ingress"
    );
}

#[test]
fn only_the_redirect_of_a_member_that_is_served_holds_back_one_on_http() {
    let plain = || served("a", 1, &[("listen-ports", r#"[{"HTTP":80}]"#)]);
    let strict = [BOTH, ("ssl-redirect", "443")];
    assert_eq!(judged([plain(), served("b", 2, &strict)]), "degraded; https-required a blocks-ingress");
    let faulty = served("b", 2, &[strict[0], strict[1], ("target-type", "pod")]);
    assert_eq!(judged([plain(), faulty]), "degraded; value-invalid b blocks-ingress");
}

#[test]
fn a_route_that_falls_through_for_want_of_a_slot_is_an_error_of_its_own() {
    let mut progress = holding(HoldReason::Fault(String::new()));
    progress.members.entry(key("b")).and_modify(|member| member.auth_bypass_on = Some(AlbIndex(1)));
    assert_eq!(
        verdict(&given([served("a", 1, &[]), served("b", 2, &OIDC)], progress)),
        "degraded; oidc-secret-missing b blocks-ingress; auth-route-unguarded b silent-misroute"
    );
}

#[test]
fn a_group_may_outgrow_one_alb() {
    assert_eq!(judged((0..120).map(|n| served(&format!("n{n}"), 1, &[]))), "ready");
}

#[test]
fn http_redirects_a_route_that_asks_for_authentication() {
    let secret = json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "shop", "name": "login"},
        "stringData": {"clientID": "", "clientSecret": ""},
    });
    let report = report(&mut own([secret, served("a", 1, &OIDC)]));
    assert_eq!(verdict(&report), "ready");
    assert_eq!(report.listeners.iter().map(|it| it.rules[0].action.name()).collect_vec(), ["redirect", "forward"]);
}

#[test]
fn what_is_not_implemented_is_reported() {
    let docs = include_str!("../../../docs/operate/migrating.md");
    for known in ANNOTATIONS {
        let code = match known.support {
            EngineSupport::Implemented | EngineSupport::AccessControl => continue,
            EngineSupport::Ignored => "annotation-unimplemented a risk",
            EngineSupport::HoldsBack => "protection-unsupported a blocks-ingress",
        };
        let documented = if known.name.starts_with("frontend-nlb-") { "frontend-nlb-*" } else { known.name };
        assert!(docs.contains(&format!("`{documented}`")), "{documented} is not documented");
        let value = if known.name == JWT.0 { JWT.1 } else { "true" };
        let found = judged([served("a", 1, &[CERTIFIED, (&known.name.replace('*', "web"), value)])]);
        assert!(found.contains(code), "{}: {found}", known.name);
    }
    let named = |name, day| served(name, day, &[("load-balancer-name", name), ("shield-advanced-protection", "false")]);
    assert_eq!(
        judged([named("a", 1), named("b", 2)]),
        "ready; annotation-unimplemented a risk; annotation-unimplemented b risk"
    );
    assert_eq!(
        judged([served("a", 1, &[("wafv2-acl-arn", "arn")])]),
        "blocked; protection-unsupported a blocks-ingress"
    );
}

#[test]
fn an_attached_certificate_gives_way_to_its_successor_in_its_last_week() {
    let day = |days: i64| NOW + SignedDuration::from_hours(24 * days);
    let certificate = |name, days| Certificate {
        arn: names::certificate_arn(name),
        domains: vec!["a.example.com".into()],
        status: CertificateStatus::Issued,
        not_after: Some(day(days)),
        key_type: "RSA_2048".into(),
        is_acme: false,
    };
    let (old, new) = (certificate("old", 10), certificate("new", 300));
    let listener = LiveListener {
        arn: "listener".into(),
        port: 443,
        protocol: Protocol::Https,
        ssl_policy: None,
        default_certificate: Some(old.arn.clone()),
        certificates: vec![old.arn.clone()],
        rules: Vec::new(),
        default: LiveAction { auth: None, action: Action::plain_text("404", None) },
    };
    let contents = Some(AlbContents { listeners: vec![listener], target_groups: Vec::new() });
    let alb =
        names::load_balancer("a", Scheme::Internal, names::tags([(tags::CLUSTER, "demo"), (tags::GROUP, "edge")]));
    let mut analyzer = own([served("a", 1, &[BOTH]).with("/status/loadBalancer/ingress/0/hostname", &*alb.dns_name)]);
    analyzer
        .observe_aws(AwsObservation::Opened(AwsScope { region: Some(names::REGION.into()), ..AwsScope::default() }));
    analyzer.observe_aws(AwsObservation::LoadBalancers(vec![alb.clone()]));
    analyzer.observe_aws(AwsObservation::Contents { load_balancer: alb.arn, contents, at: NOW });
    analyzer.observe_aws(AwsObservation::Certificates(vec![old.clone(), new.clone()]));

    for (at, expected) in [(day(3) - SignedDuration::from_secs(1), old), (day(3), new)] {
        let aws = analyzer.snapshot(at).aws;
        let needed = aws.certificates.iter().filter(|report| !report.needed_by.is_empty());
        assert_eq!(needed.map(|report| &report.arn).collect_vec(), [&expected.arn], "at {at}");
    }
}

#[test]
fn each_hold_has_a_culprit_a_field_and_a_fix() {
    let text = String::from;
    let cases = [
        (
            HoldReason::Unread(text("Secret shop/login")),
            "secret-unreadable",
            "auth-idp-oidc",
            "get on Secret shop/login",
        ),
        (HoldReason::Certificate(text("none")), "certificate-unavailable", "spec.rules", "Issue"),
        (
            HoldReason::Unresolved { annotation: text("subnets"), why: text("no") },
            "aws-name-unresolved",
            "subnets",
            "id",
        ),
        (
            HoldReason::Dissent { setting: text("tags/team"), standing: text("a") },
            "setting-conflict",
            "tags",
            "to \"a\"",
        ),
        (
            HoldReason::SchemeChange { from: text("internet-facing"), to: text("internal") },
            "scheme-change-unapproved",
            "scheme",
            "ingress b albscope.dev/approve-scheme=internal",
        ),
        (
            HoldReason::NoRoom { alb: Some(AlbIndex(1)), lacking: text("rules") },
            "alb-no-room",
            "spec.rules",
            r#"ingress a 'albscope.dev/move={"#,
        ),
        (HoldReason::NoRoom { alb: None, lacking: text("rules") }, "alb-no-room", "spec.rules", "Split shop/b"),
        (HoldReason::Overlap { with: key("a") }, "hosts-on-two-albs", "spec.rules", "bring shop/a over"),
        (HoldReason::TargetGroupInUse(text("legacy")), "target-group-in-use", "spec", "second target group"),
        (HoldReason::Refused(text("bad subnets left, right")), "change-refused", "subnets", "AWS"),
    ];
    for (hold, code, field, fix) in cases {
        let report = given(pair(), holding(hold));
        assert_eq!(verdict(&report), format!("degraded; {code} b blocks-ingress"));
        assert_eq!(report.findings[0].origin.as_ref().unwrap().field.short(), field);
        assert!(report.findings[0].fix.contains(fix), "{}", report.findings[0].fix);
    }
    assert_eq!(verdict(&given(pair(), holding(HoldReason::Fault(text("since fixed"))))), "pending");
}

#[test]
fn a_member_behind_a_protection_is_not_its_culprit() {
    let members = [ingress("a", &[("inbound-cidrs", "office")]), ingress("b", &[])];
    let report = given(members, holding(HoldReason::Behind { culprit: key("a") }));
    assert_eq!(verdict(&report), "blocked; port-kept-shut a blocks-ingress; value-invalid a blocks-ingress");
    assert_eq!(report.held_back().len(), 2);
}

#[test]
fn a_change_of_scheme_is_foreseen_from_the_address() {
    let public = || served("a", 1, &[("scheme", "internet-facing")]);
    assert_eq!(judged([public()]), "blocked; scheme-change-unapproved a blocks-ingress");
    let approved = annotated(public(), "albscope.dev/approve-scheme", "internet-facing");
    assert_eq!(judged([approved]), "ready");
}

#[test]
fn an_error_blocks_once_the_quick_tries_are_spent_and_the_countdown_is_exact() {
    let at = NOW + SignedDuration::from_secs(5);
    let failing = |failures, preview| {
        let errors = vec![ReconcileError::Call { what: "list stacks".into(), error: "denied".into() }];
        given(
            pair(),
            GroupProgress { errors, preview, retry: Some(NextAttempt { at, failures }), ..GroupProgress::default() },
        )
    };
    assert_eq!(verdict(&failing(1, false)), "pending; engine-call-failed - risk");
    assert_eq!(verdict(&failing(4, false)), "blocked; engine-call-failed - blocks-group");
    assert_eq!(failing(4, false).retry, Some(NextRetry { at, failures: Some(4), certainty: RetryCertainty::Exact }));
    assert_eq!((failing(4, true).state, failing(4, true).retry), (GroupState::Ready, None));
}

#[test]
fn without_progress_the_engines_last_event_counts() {
    let event = |name: &str, reason: &str, at: &str| {
        json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"namespace": "shop", "name": name},
            "involvedObject": {"kind": "Ingress", "namespace": "shop", "name": "b"},
            "source": {"component": "albscope"}, "reason": reason, "message": "why", "lastTimestamp": at,
        })
    };
    let held = || event("1", "HeldBack", "2026-02-01T00:00:00Z");
    assert_eq!(judged(pair().into_iter().chain([held()])), "degraded; engine-held-back b blocks-ingress");
    assert_eq!(judged(pair().into_iter().chain([held(), event("2", "Reconciled", "2026-02-01T00:00:09Z")])), "ready");
    let retried = pair().into_iter().chain([held(), event("2", "OperatorAction", "2026-02-01T00:00:09Z")]);
    assert_eq!(judged(retried), "degraded; engine-held-back b blocks-ingress");
}

#[test]
fn an_unfinished_move_is_a_finding() {
    let draining = |minutes| {
        let phase = MovePhase::DrainingSince(NOW - SignedDuration::from_mins(minutes));
        let alb_move = AlbMove { phase, ..AlbMove::new(AlbIndex(1), AlbIndex(2), SignedDuration::from_hours(1)) };
        report(&mut own([annotated(served("a", 1, &[]), "albscope.dev/move", &alb_move.annotation())]))
    };
    assert_eq!(verdict(&draining(5)), "ready; move-unfinished a risk");
    assert!(draining(5).findings[0].message.contains("drains until"));
    assert!(draining(65).findings[0].fix.contains(r#""confirmed":true"#));
}

#[test]
fn a_group_that_nobody_reconciles_is_an_error_only_on_evidence() {
    let lease = |age| {
        json!({
            "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
            "metadata": {"namespace": "kube-system", "name": "albscope"},
            "spec": {"holderIdentity": "pod", "leaseDurationSeconds": 30, "renewTime": NOW - SignedDuration::from_secs(age)},
        })
    };
    let live = |coverage, lease: Option<Value>| {
        let mut analyzer = own(pair());
        let objects = lease.iter().map(|lease| Object::deserialize(Kind::Lease, lease).unwrap()).collect();
        analyzer.observe(Observation::Listed { kind: Kind::Lease, coverage, objects });
        verdict(&report(&mut analyzer))
    };
    assert_eq!(live(Coverage::Complete, None), "blocked; group-unattended - blocks-group");
    assert_eq!(live(Coverage::Complete, Some(lease(600))), "blocked; group-unattended - blocks-group");
    assert_eq!(live(Coverage::Complete, Some(lease(5))), "ready");
    assert_eq!(live(Coverage::Unchecked(CoverageGap::Forbidden), None), "unknown");
    assert_eq!(judged(pair().into_iter().chain([lease(600)])), "ready");
    assert!(own(pair()).snapshot(NOW).unchecked.iter().any(|it| it.what == "engine"));
}
