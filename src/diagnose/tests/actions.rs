//! What operators' actions leave in the cluster, and the actions that fixes name.

use itertools::Itertools;
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::fixtures::*;
use super::{NOW, diagnose};
use crate::diagnose::{ActionKind, Finding, GroupState};
use crate::model::{CLASS_ANNOTATION, COPY_OF, GROUP_MOVE, GroupMove, ISOLATED, ISOLATION_CLASS, MovePhase, ObjectKey};

fn findings(objects: impl IntoIterator<Item = Value>) -> Vec<String> {
    let line = |it: &Finding| format!("{} {} {}", it.severity, it.code, it.culprit.as_ref().unwrap().name());
    diagnose(objects).findings().map(line).collect()
}

#[test]
fn an_isolated_ingress_is_listed_until_it_is_given_back() {
    let recorded = annotated(ingress("a", &[]), ISOLATED, r#"{"group":"edge","class":null}"#);
    let snapshot = diagnose([annotated(recorded.clone(), CLASS_ANNOTATION, ISOLATION_CLASS)]);
    let report = snapshot.groups.iter().exactly_one().unwrap();
    assert_eq!((report.state, &*report.summary), (GroupState::Degraded, "shop/a: Isolated from edge, and not served"));
    assert!(report.findings[0].fix.contains("albscope --act isolate shop/a --undo"));
    assert_eq!(findings([recorded]), [""; 0]);
}

#[test]
fn a_move_between_groups_is_a_finding_and_its_copies_add_none() {
    // The original has a fault of its own, which its copy shares.
    let like_a = |name, order| {
        ingress(name, &[("healthcheck-pth", "/"), ("group.order", order)]).with("/spec/rules/0/host", "a.example.com")
    };
    let during = |phase, minutes_ago| {
        let record = GroupMove {
            certificate: CERTIFICATE.into(),
            began: NOW - SignedDuration::from_mins(minutes_ago),
            from: "old".into(),
            to: "edge".into(),
            members: vec![ObjectKey::new("shop", "a")],
            phase,
            drain_seconds: 60,
            confirmed: false,
            is_return: false,
            may_switch: true,
            cancelled: None,
        };
        let copy = annotated(like_a("a--destination", "-1"), COPY_OF, "a");
        findings([like_a("a", "0"), annotated(copy, GROUP_MOVE, &record.annotation())])
    };
    let told =
        |severity| ["warning annotation-misspelt a".to_owned(), format!("{severity} move-unfinished a--destination")];
    assert_eq!(during(MovePhase::Copying, 1), told("info"));
    assert_eq!(during(MovePhase::Copying, 30), told("warning"));
    assert_eq!(during(MovePhase::DrainingSince(NOW), 30), told("info"));
    assert_eq!(during(MovePhase::DrainingSince(NOW - SignedDuration::from_mins(2)), 3), told("warning"));
    assert_eq!(findings([annotated(ingress("a--source", &[]), COPY_OF, "a")]), ["info move-unfinished a--source"]);
}

#[test]
fn isolation_is_advised_only_for_a_live_culprit_with_siblings() {
    let culprit = || ingress("a", &[("listen-ports", "80")]);
    let live = || culprit().with("/metadata/uid", json!("1"));
    let advice = |objects: Vec<Value>| diagnose(objects).findings().exactly_one().ok().unwrap().shortcut();
    assert_eq!(advice(vec![live(), ingress("b", &[])]), Some(ActionKind::Isolate));
    assert_eq!(advice(vec![live()]), None);
    assert_eq!(advice(vec![culprit(), ingress("b", &[])]), None);
}
