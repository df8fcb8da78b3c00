//! A deployed Gateway: its state, countdown and deletion, and what `wait`, `retry`, `diff` and `route` make of it.

use serde_json::json;

use super::super::fixtures::{SetJsonField, slice};
use super::*;
use crate::actions::readiness::Readiness;
use crate::actions::{ActionContext, ClusterDiff, Intent};
use crate::diagnose::GroupState;
use crate::diagnose::hops::TraceScope;
use crate::model::{Coverage, CoverageGap, GroupId, ObjectKey, Observation};

const UNSUPPORTED: &str =
    "Failed build model due to Unsupported filter type: RequestHeaderModifier. Only request redirect";

/// The programmed Gateway, with the accepted route `shop/a` and `objects`.
fn deployed(objects: impl IntoIterator<Item = Value>) -> Analyzer {
    analyzer([programmed(gateway()), accepted(route("a")), slice(0, true)].into_iter().chain(objects))
}

fn with_context<T>(mut analyzer: Analyzer, read: impl FnOnce(ActionContext<'_>) -> T) -> T {
    let snapshot = analyzer.snapshot(NOW);
    read(ActionContext { analyzer: &analyzer, snapshot: &snapshot, now: NOW })
}

/// Why `wait` would go on, or "ready".
fn wait(analyzer: Analyzer, name: &str) -> String {
    with_context(analyzer, |cx| {
        let members = cx.analyzer.members_named(&ObjectKey::parse_member(name).unwrap());
        let obstacle = members.iter().find_map(|key| Readiness::of(cx, key).obstacle().cloned());
        obstacle.map_or("ready".into(), |gate| format!("{}: {}", gate.kind, gate.status.why_closed().unwrap()))
    })
}

fn failed() -> Value {
    let refused = condition("Accepted", "False", "Check Gateway Events for more information.");
    programmed(gateway()).with("/status/conditions", json!([refused, condition("Programmed", "True", "")]))
}

#[test]
fn wait_is_not_fooled_by_conditions_that_read_true() {
    let heavy = accepted(route("b").with("/spec/rules/0/backendRefs/0/weight", 1000));
    let portless = accepted(route("a").with("/spec/rules/0/backendRefs/0/port", Value::Null));
    let astray = accepted(
        route("a").with("/spec/parentRefs", json!([{"namespace": "edge", "name": "public"}, {"name": "absent"}])),
    );
    let cases = [
        (vec![], "shop/a", "ready"),
        (vec![], "edge/public", "ready"),
        (vec![], "httproute/shop/b", "exists: there is no such HTTPRoute yet"),
        (vec![heavy.clone()], "shop/a", "reconciled: edge/public is blocked, so its address may be stale"),
        (vec![heavy], "edge/public", "reconciled: edge/public is blocked, so its address may be stale"),
        (
            vec![stored(accepted(route("a")), 2)],
            "shop/a",
            "reconciled: LBC has yet to read the last change to HTTPRoute shop/a",
        ),
        (vec![failed()], "shop/a", "reconciled: LBC has not accepted edge/public"),
        (vec![portless.clone()], "shop/a", "reconciled: LBC leaves part of it out"),
        (vec![portless], "edge/public", "ready"),
        (vec![astray], "shop/a", "exists: one of its parents does not exist"),
        (vec![slice(0, false)], "shop/a", "healthy-target: Service shop/web has no ready endpoint"),
    ];
    for (objects, name, expected) in cases {
        assert_eq!(wait(deployed(objects), name), expected);
    }
}

#[test]
fn a_route_is_ready_only_on_all_its_gateways() {
    let both = json!([{"namespace": "edge", "name": "public"}, {"namespace": "edge", "name": "second"}]);
    let (route, second) =
        (accepted(route("a").with("/spec/parentRefs", both)), gateway().with("/metadata/name", "second"));
    assert_eq!(wait(deployed([route.clone(), programmed(second.clone())]), "shop/a"), "ready");
    assert_eq!(wait(deployed([route, stored(second, 1)]), "shop/a"), "reconciled: no address yet");
}

#[test]
fn events_give_a_countdown_and_a_failure_before_the_build_gives_none() {
    let failure = event("edge/public", "FailedBuildModel", UNSUPPORTED, 15, 10);
    let broken = accepted(with_filter(route("b"), header_filter()));
    let snapshot = deployed([failed(), broken, failure.clone()]).snapshot(NOW);
    let seconds = NOW.duration_until(public(&snapshot).retry.unwrap().at).as_secs();
    assert!((70..=73).contains(&seconds), "{seconds}");

    let fixed = deployed([failed(), failure.clone()]).snapshot(NOW);
    assert_eq!((public(&fixed).state, public(&fixed).retry.is_some()), (GroupState::Pending, true));
    let heavy = accepted(route("b").with("/spec/rules/0/backendRefs/0/weight", 1000));
    assert_eq!(public(&deployed([failure, heavy]).snapshot(NOW)).retry, None);
}

#[test]
fn the_warning_that_a_new_alb_is_provisioning_is_no_failure() {
    let message = "Failed update status due to requeue needed after 2m0s: Monitoring provisioning state";
    let snapshot = deployed([event("edge/public", "FailedUpdateStatus", message, 1, 10)]).snapshot(NOW);
    assert_eq!((public(&snapshot).state, faults(&snapshot).len()), (GroupState::Ready, 0));
}

#[test]
fn a_missing_crd_switches_gateways_off() {
    let mut analyzer = deployed([super::super::fixtures::release("3.5.0", "--cluster-name=c")]);
    let coverage = Coverage::Unchecked(CoverageGap::NotInstalled);
    analyzer.observe(Observation::Listed { kind: Kind::ListenerRuleConfiguration, coverage, objects: Vec::new() });
    assert_eq!(faults(&analyzer.snapshot(NOW)), ["error gateways-disabled Gateway edge/public"]);
    let refusal =
        with_context(analyzer, |cx| cx.propose(&Intent::Retry(vec![GroupId::of_gateway("edge/public")])).unwrap_err());
    assert!(refusal.0.starts_with("Nothing would retry"), "{refusal}");
}

#[test]
fn a_stuck_deletion_names_what_holds_it() {
    let deleted = programmed(gateway()).with("/metadata/deletionTimestamp", "2026-01-02T00:00:00Z");
    let protected = settings()
        .with("/spec/loadBalancerAttributes", json!([{"key": "deletion_protection.enabled", "value": "true"}]));
    let heavy = accepted(route("b").with("/spec/rules/0/backendRefs/0/weight", 1000));
    let cases = [
        (protected, "LoadBalancerConfiguration edge/settings"),
        (heavy, "HTTPRoute shop/b"),
        (deleted.clone().with("/spec/gatewayClassName", "gone"), "Gateway edge/public spec.gatewayClassName"),
    ];
    for (cause, expected) in cases {
        let snapshot = deployed([deleted.clone(), cause]).snapshot(NOW);
        assert_eq!(public(&snapshot).state, GroupState::Blocked);
        assert!(
            faults(&snapshot).iter().any(|it| it.starts_with("error") && it.contains(expected)),
            "{:?}",
            faults(&snapshot)
        );
    }
    let unbuilt = deployed([deleted, accepted(with_filter(route("b"), header_filter()))]).snapshot(NOW);
    assert_eq!(public(&unbuilt).state, GroupState::Pending);
}

#[test]
fn a_retry_annotates_the_culprit_or_the_gateway_and_other_actions_refuse() {
    let retry = Intent::Retry(vec![GroupId::of_gateway("edge/public")]);
    let written = |objects: Vec<Value>| {
        with_context(deployed(objects), |cx| cx.propose(&retry).unwrap().edits[0].key().to_string())
    };
    assert_eq!(written(vec![]), "Gateway edge/public");
    assert_eq!(written(vec![accepted(with_filter(route("b"), header_filter()))]), "HTTPRoute shop/b");

    let isolate = Intent::Isolate { ingress: "shop/a".parse().unwrap(), undo: false };
    let refusal = with_context(deployed([]), |cx| cx.propose(&isolate).unwrap_err());
    assert!(refusal.0.starts_with("HTTPRoute shop/a is no Ingress"), "{refusal}");
}

#[test]
fn a_diff_shows_rules_settings_and_hazards_in_a_gateways_words() {
    let public = settings().with("/spec/scheme", "internet-facing").with("/spec/sourceRanges", json!(["10.0.0.0/8"]));
    let diff = with_context(deployed([]), |before| {
        with_context(deployed([public, route("b")]), |after| ClusterDiff::between(before, after, None))
    });
    let lines = diff.groups[0].lines().join("\n");
    for expected in [
        "+ rule b.example.com /* on port 443 of HTTPRoute shop/b",
        "+ sourceRanges",
        "internal becomes internet-facing",
    ] {
        assert!(lines.contains(expected), "{lines}");
    }
    assert_eq!(diff.added.iter().map(|it| it.code).join(" "), "alb-replaced alb-opened");
}

#[test]
fn a_request_is_traced_to_the_endpoints() {
    let mut analyzer = deployed([slice(0, false)]);
    analyzer.snapshot(NOW);
    let trace = analyzer.trace(&"https://a.example.com/cart".parse().unwrap(), TraceScope::Concerned, NOW);
    let hops = trace.routes[0].hops.iter().map(|hop| format!("{} {}", hop.kind, hop.status)).join(", ");
    assert!(hops.contains("rule ok") && hops.ends_with("service broken"), "{hops}");
}

#[test]
fn a_route_that_lbc_refuses_is_never_ready_although_the_gateway_deploys() {
    let refusal = condition("ResolvedRefs", "False", "no grant").with("/reason", "RefNotPermitted");
    let refused = |route: Value| accepted(route).with("/status/parents/0/conditions", json!([refusal]));
    let success = event("edge/public", "SuccessfullyReconciled", "Successfully reconciled", 1, 10);
    let unread = refused(route("a").with("/spec/rules/0/backendRefs/0/namespace", "api"));
    let snapshot = from_files(&cluster([programmed(gateway()), unread, success.clone()]), false).snapshot(NOW);
    assert_eq!(faults(&snapshot), ["warning backend-dropped HTTPRoute shop/a spec.rules"]);
    assert_eq!(public(&snapshot).state, GroupState::Degraded);

    let fixed = deployed([refused(route("a")), success]).snapshot(NOW);
    assert_eq!((public(&fixed).state, faults(&fixed).len()), (GroupState::Pending, 0));
}

#[test]
fn a_listener_sets_last_change_is_awaited() {
    let allowing = programmed(gateway()).with("/spec/allowedListeners", json!({"namespaces": {"from": "All"}}));
    let spec =
        json!({"parentRef": {"namespace": "edge", "name": "public"}, "listeners": [listener("more", "HTTP", 80)]});
    let set = object(Kind::ListenerSet, "shop/set", spec)
        .with("/status", json!({"conditions": [condition("Accepted", "True", "")]}));
    let state = |generation| public(&deployed([allowing.clone(), stored(set.clone(), generation)]).snapshot(NOW)).state;
    assert_eq!([state(1), state(2)], [GroupState::Ready, GroupState::Pending]);
}

#[test]
fn a_route_whose_requests_another_gets_is_not_ready() {
    let loser = accepted(
        upgrade("a").with("/metadata/name", "b").with("/spec/rules/0/filters/0/requestRedirect/hostname", "b.example"),
    );
    assert_eq!(wait(deployed([loser.clone()]), "shop/b"), "reconciled: another route gets its requests");
    assert_eq!(wait(deployed([loser]), "shop/a"), "ready");
}

#[test]
fn a_web_acl_or_a_rules_source_ranges_that_go_are_errors() {
    let hazards = |old: Vec<Value>, new: Vec<Value>| {
        let diff = with_context(deployed(old), |before| {
            with_context(deployed(new), |after| ClusterDiff::between(before, after, None))
        });
        diff.added.iter().map(|it| format!("{} {}", it.severity, it.code)).join(", ")
    };
    let guarded =
        settings().with("/spec/wafV2", json!({"webACL": "arn:aws:wafv2:eu-west-1:111122223333:regional/webacl/a/1"}));
    assert_eq!(hazards(vec![guarded], vec![]), "error alb-opened");
    let limited = |range: &str| {
        vec![
            extension(json!({"conditions": [{"sourceIPConfig": {"values": [range]}}]})),
            accepted(extended(route("a"))),
        ]
    };
    assert_eq!(hazards(limited("10.0.0.0/16"), vec![]), "error alb-opened");
    assert_eq!(hazards(limited("10.0.0.0/16"), limited("10.0.0.0/8")), "error alb-opened");
    assert_eq!(hazards(limited("10.0.0.0/8"), limited("10.0.0.0/16")), "");
}
