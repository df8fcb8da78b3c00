//! Agreement with what the real controller made of 250 groups at its newest release, and of 71 at two older ones.

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{NOW, from_files};
use crate::diagnose::{Finding, Snapshot};
use crate::model::{Action, AuthMethod, Condition, Conditions, ForwardTarget, Listener, Patterns, Route};

#[derive(Deserialize)]
struct RecordedGroup {
    group: String,
    verdict: String,
    error: Option<String>,
    culprit: Option<String>,
    objects: Vec<Value>,
    listeners: Option<Vec<Value>>,
}

fn recordings() -> impl Iterator<Item = (RecordedGroup, Snapshot)> {
    let older = include_str!("../../../tests/data/recordings/verdicts-older.jsonl").lines();
    include_str!("../../../tests/data/recordings/verdicts.jsonl").lines().chain(older).map(|line| {
        let recorded: RecordedGroup = serde_json::from_str(line).unwrap();
        let snapshot = from_files(&recorded.objects.iter().join("\n---\n"), true).snapshot(NOW);
        (recorded, snapshot)
    })
}

fn blockers<'a>(snapshot: &'a Snapshot, group: &'a str) -> impl Iterator<Item = &'a Finding> {
    let in_group = move |finding: &&Finding| finding.group.as_ref().is_some_and(|id| *id.name == *group);
    snapshot.findings().filter(in_group).filter(|finding| finding.effect.blocks())
}

#[test]
fn the_same_groups_are_blocked_by_the_same_culprits_for_the_same_reasons() {
    let mut disagreements = Vec::new();
    let mut compared = 0;
    for (recorded, snapshot) in recordings() {
        let blockers = blockers(&snapshot, &recorded.group).collect_vec();
        let error = recorded.error.unwrap_or_default();
        let accounts_for_it = |finding: &&Finding| {
            // The recording names either side of a conflict.
            let other_side = finding.related.iter().filter(|_| !finding.sides.is_empty());
            let mut blamed = finding.culprit.iter().chain(other_side);
            finding.code.explains(&error)
                && recorded.culprit.as_ref().is_none_or(|it| blamed.any(|key| key.as_str() == it))
        };
        let agrees =
            if recorded.verdict == "builds" { blockers.is_empty() } else { blockers.iter().any(accounts_for_it) };
        if !agrees {
            let ours = blockers.iter().map(|it| format!("{:?} {}", it.culprit, it.message)).join("; ");
            disagreements.push(format!("{}: LBC said {:?} {error}; we say {ours}", recorded.group, recorded.culprit));
        }
        compared += 1;
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    assert_eq!(compared, 250 + 71);
}

#[test]
fn every_listener_has_the_same_rules_in_the_same_order() {
    let mut compared = 0;
    for (recorded, snapshot) in recordings().filter(|(recorded, _)| recorded.verdict == "builds") {
        let report = snapshot.groups.iter().find(|report| *report.group.id.name == *recorded.group);
        let ours = report.iter().flat_map(|report| &report.listeners).map(listener).collect_vec();
        let mut theirs = recorded.listeners.unwrap_or_default();
        theirs.sort_by_key(|listener| listener["port"].as_u64());
        // The recording has only placeholders for them.
        theirs.iter_mut().for_each(|listener| _ = listener.as_object_mut().unwrap().remove("certificates"));
        assert_eq!(Value::from(ours).to_string(), Value::from(theirs).to_string(), "{}", recorded.group);
        compared += 1;
    }
    assert_eq!(compared, 84 + 36);
}

fn listener(listener: &Listener) -> Value {
    let rules = listener.prioritised().map(|(priority, route)| {
        json!({"priority": priority, "conditions": conditions(&route.conditions), "actions": actions(listener, route)})
    });
    let default = listener.default.route().map(|route| actions(listener, route));
    json!({
        "port": listener.port,
        "protocol": listener.protocol.to_string(),
        "rules": rules.collect_vec(),
        "default": default.unwrap_or_else(|| vec![action(&listener.default.action(), "")]),
    })
}

pub(super) fn conditions(conditions: &Conditions) -> Vec<Value> {
    let config = |patterns: &Patterns| match &patterns.regexes[..] {
        [] => json!({"values": patterns.values}),
        regexes => json!({"regexValues": regexes}),
    };
    let others = conditions.others.iter().map(|condition| match condition {
        Condition::Header { name, patterns } => {
            let mut config = config(patterns);
            config["httpHeaderName"] = json!(name);
            json!({"field": "http-header", "httpHeaderConfig": config})
        }
        Condition::Method(values) => {
            json!({"field": "http-request-method", "httpRequestMethodConfig": {"values": values}})
        }
        Condition::SourceIp(values) => json!({"field": "source-ip", "sourceIPConfig": {"values": values}}),
        Condition::Query(pairs) => {
            let pairs = pairs.iter().map(|pair| json!({"key": pair.key, "value": pair.value})).collect_vec();
            json!({"field": "query-string", "queryStringConfig": {"values": pairs}})
        }
    });
    let Conditions { hosts, paths, .. } = conditions;
    let hosts = (!hosts.is_empty()).then(|| json!({"field": "host-header", "hostHeaderConfig": config(hosts)}));
    let paths = (!paths.is_empty()).then(|| json!({"field": "path-pattern", "pathPatternConfig": config(paths)}));
    others.chain(hosts).chain(paths).collect()
}

pub(super) fn actions(listener: &Listener, route: &Route) -> Vec<Value> {
    let auth = route.auth.iter().filter(|_| listener.authenticates(route)).map(|auth| match auth.method {
        AuthMethod::Oidc(..) => json!({"type": "authenticate-oidc"}),
        AuthMethod::Cognito(..) => json!({"type": "authenticate-cognito"}),
        AuthMethod::Jwt => json!({"type": "jwt-validation"}),
        AuthMethod::Unusable => panic!("{} builds, so its auth is usable", route.member),
    });
    auth.chain([action(&route.action, route.member.as_str())]).collect()
}

fn action(action: &Action, ingress: &str) -> Value {
    let group = |target: &ForwardTarget| match target {
        ForwardTarget::Service { service, port } => format!("{ingress}-{}:{port}", service.name()),
        other => other.to_string(),
    };
    match action {
        Action::Forward(forward) => {
            json!({"type": "forward", "targetGroups": forward.targets.iter().map(|it| group(&it.target)).collect_vec()})
        }
        Action::Redirect(redirect) => json!({"type": "redirect", "status": redirect.status}),
        Action::FixedResponse(response) => json!({"type": "fixed-response", "status": response.status}),
    }
}
