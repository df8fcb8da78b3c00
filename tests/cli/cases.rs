//! The labelled cases, and the recorded cluster in trouble.

use serde_json::Value;

use crate::support::*;

fn is_fault(finding: &&Value) -> bool {
    finding["severity"] != "info"
}

#[test]
fn every_case_gives_its_labelled_culprit_and_effect() {
    let paths: Vec<_> = project("tests/data/cases").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty());
    let mut wrong = Vec::new();
    for path in paths {
        let text = std::fs::read_to_string(&path).unwrap();
        let label = |prefix| text.lines().find_map(|line| line.strip_prefix(prefix)).unwrap();
        let (culprit, effect) = (label("# culprit: "), label("# effect: "));
        let outcome = albscope(&["audit", "--complete", "-o", "json", "-f", path.to_str().unwrap()]);
        let report = outcome.json();
        let faults: Vec<_> = each(&report["findings"]).filter(is_fault).collect();

        let blamed_alone = faults.iter().all(|finding| finding["ingress"] == culprit);
        let explained = culprit == "none" || faults.iter().any(|finding| finding["effect"] == effect);
        let status = i32::from(faults.iter().any(|finding| finding["severity"] == "error"));
        if !blamed_alone || !explained || outcome.status != status || report["groups"][0].is_null() {
            wrong.push(format!(
                "{}: wanted {culprit}, {effect}; status {}: {faults:?}",
                path.display(),
                outcome.status
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn incidents() -> Value {
    albscope(&["audit", "-f", INCIDENTS, "--at", INCIDENTS_AT, "-o", "json"]).json()
}

#[test]
fn the_dump_shows_the_state_of_each_group() {
    let report = incidents();
    let truths = [
        ("storefront", "ready"),
        ("support", "ready"),
        ("finance", "blocked"),
        ("partners", "pending"),
        ("media", "blocked"),
        ("research", "blocked"),
        ("docs", "blocked"),
    ];
    assert_eq!(
        truths.map(|(name, _)| (name, find(&report["groups"], "name", name)["state"].as_str().unwrap())),
        truths
    );

    let partners = find(&report["groups"], "name", "partners");
    assert!(partners["summary"].as_str().unwrap().contains("fixed, awaiting retry"), "{partners}");
    assert_eq!(partners["retry"]["estimated"], true);
    assert!(partners["retry"]["at"].as_str().unwrap() > INCIDENTS_AT, "{partners}");
    assert!(find(&report["groups"], "name", "storefront")["retry"].is_null());
}

#[test]
fn the_dump_shows_each_culprit_and_nobody_else() {
    let report = incidents();
    let errors = each(&report["findings"]).filter(|finding| finding["severity"] == "error");
    let mut found: Vec<_> = errors
        .map(|error| (error["ingress"].as_str().unwrap_or("nobody"), error["effect"].as_str().unwrap()))
        .collect();
    found.sort_unstable();
    found.dedup();
    let truths = [
        ("archive/old", "blocks-deletion"),
        ("blog/old", "blocks-deletion"),
        ("docs/admin", "blocks-group"),
        ("finance/admin", "blocks-group"),
        ("finance/old", "blocks-deletion"),
        ("media/admin", "blocks-group"),
        ("research/admin", "blocks-group"),
        ("research/old", "blocks-deletion"),
    ];
    assert_eq!(found, truths);
}
