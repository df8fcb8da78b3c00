//! `albscope route`.

use serde_json::{Value, json};

use crate::support::*;

/// Each entry's group, priority, Ingress, action, backends and whether it authenticates.
fn routes(file: &str, url: &str) -> Value {
    let answer = albscope(&["route", url, "--complete", "-f", file, "-o", "json"]).json();
    let fields = ["group", "priority", "ingress", "action", "backends", "authenticated"];
    each(&answer["routes"]).map(|route| Value::from_iter(fields.map(|key| route.get(key).unwrap().clone()))).collect()
}

#[test]
fn the_first_matching_rule_answers() {
    let (ledger, catalog) = ("https://LEDGER.example.com/a?b=c", "https://catalog.example.com");
    assert_eq!(routes(BLOCKED, ledger), json!([["edge", 1, "finance/ledger", "forward", ["finance/ledger:80"], true]]));
    assert_eq!(routes(BLOCKED, catalog), json!([["edge", 2, "shop/catalog", "forward", ["shop/catalog:80"], false]]));
}

#[test]
fn without_a_match_the_default_answers() {
    let url = "https://elsewhere.example.com/";
    assert_eq!(routes(BLOCKED, url), json!([["edge", null, null, "fixed-response", [], false]]));
    assert!(albscope(&["route", url, "-f", BLOCKED]).stdout.contains("No rule on port 443 matches"));
}

#[test]
fn only_groups_that_listen_on_the_port_answer() {
    assert_eq!(routes(BLOCKED, "http://ledger.example.com/"), json!([]));
    let outcome = albscope(&["route", "https://ledger.example.com:8443", "-f", BLOCKED]);
    assert!(outcome.status == 0 && outcome.stdout.contains("No group listens on port 8443"), "{outcome:?}");
}

#[test]
fn a_blocked_group_is_said_to_serve_something_older() {
    let text = albscope(&["route", "https://catalog.example.com/", "--complete", "-f", BLOCKED]).stdout;
    assert!(text.contains("forward to shop/catalog:80") && text.contains("something older"), "{text}");
}

#[test]
fn albscopes_own_groups_claim_no_priority_and_redirect_a_login() {
    let in_workplace = |url| {
        let routes = albscope(&["route", "--demo", url, "-o", "json"]).json();
        routes["routes"].as_array().unwrap().iter().find(|it| it["group"] == "workplace").unwrap().clone()
    };
    let plain = in_workplace("http://reviews.staff.example.com/");
    assert!(plain["action"] == "redirect" && plain["priority"].is_null() && plain["position"] == 3, "{plain}");
    assert!(in_workplace("https://payroll.staff.example.com/")["notes"].to_string().contains("held back"));
}

#[test]
fn a_redirect_is_not_said_to_lack_its_login() {
    let served = read("tests/data/cases/auth-on-http-listener.yaml");
    let action = r#"actions.away: '{"type":"redirect","redirectConfig":{"protocol":"HTTPS","statusCode":"HTTP_301"}}'"#;
    let redirected = served
        .replace("target-type: ip", action)
        .replace("                name: console", "                name: away")
        .replace("number: 80", "name: use-annotation");
    let answer = |input| piped(&["route", "http://console.example.com/", "-f", "-"], input).stdout;
    assert!(answer(&served).contains("HTTP does not enforce it"));
    assert!(answer(&redirected).contains("none: it only redirects"), "{}", answer(&redirected));
}
