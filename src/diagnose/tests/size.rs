//! Ingresses past a limit, and conflicts among very many.

use itertools::Itertools;
use serde_json::{Value, json};

use super::admission::objections;
use super::fixtures::*;
use super::{NOW, analyzer, diagnose};
use crate::diagnose::{Impact, Snapshot};
use crate::model::{GroupId, Owner};

const TOO_LARGE: &str = "ingress-too-large";

/// The `ingress-too-large` findings, as "culprit: message".
fn too_large(snapshot: &Snapshot) -> Vec<String> {
    let found = snapshot.findings().filter(|it| it.code.name == TOO_LARGE && it.effect.blocks());
    found.map(|it| format!("{}: {}", it.culprit.as_ref().unwrap().name(), it.message)).collect()
}

#[test]
fn each_product_of_sizes_has_a_limit_that_the_finding_names() {
    let secure = Value::from_iter((1..=50).map(|port| json!({"HTTPS": port}))).to_string();
    let certificates = (0..51).map(|n| format!("{CERTIFICATE}{n}")).join(",");
    let padded =
        format!(r#"[{{"field":"source-ip","sourceIpConfig":{{"values":["10.0.0.0/8"]}}}}{}]"#, " ".repeat(9_000));
    let hosts = json!([{"hosts": Value::from_iter((0..=20_000).map(|n| format!("h{n}")))}]);
    let wide = |name, value: &str, paths| {
        with_wildcard_paths("a", &[("listen-ports", &http_ports(1..201)), (name, value)], paths)
    };
    let cases = [
        (ingress("a", &[("listen-ports", &http_ports(1..202))]), "201 ports", "200"),
        (wide("scheme", "internal", 101), "20200 rules", "20000"),
        (ingress("a", &[]).with("/spec/tls", hosts), "20002 hosts", "20000"),
        (ingress("a", &[("listen-ports", &secure), ("certificate-arn", &certificates)]), "2550 certificates", "2500"),
        (wide("conditions.web", &padded, 10), "settings", "8 MiB"),
        (wide("inbound-cidrs", &"10.0.0.0/8,".repeat(8_000), 1), "settings", "8 MiB"),
        (
            wide("scheme", "internal", 1).with("/spec/rules/0/http/paths/0/path", "/*a".repeat(30_000)),
            "settings",
            "8 MiB",
        ),
    ];
    for (large, size, limit) in cases {
        let snapshot = diagnose([large, ingress("b", &[("group.name", "other"), ("scheme", "public")])]);
        let found = too_large(&snapshot);
        assert!(
            matches!(&found[..], [one] if one.starts_with("a: ") && one.contains(size) && one.contains(limit)),
            "{size}: {found:?}"
        );
        assert_eq!(snapshot.findings().map(|it| it.code.name).collect_vec(), [TOO_LARGE, "value-invalid"]);
    }
}

#[test]
fn an_ingress_at_the_limits_is_checked_as_any_other() {
    let snapshot = diagnose([with_wildcard_paths("a", &[("listen-ports", &http_ports(1..201))], 100)]);
    assert_eq!(snapshot.findings().map(|it| it.code.name).collect_vec(), ["rules-over-quota"]);
}

#[test]
fn a_group_past_its_limit_loses_its_largest_members() {
    let ports = http_ports(1..201);
    let member =
        |n: usize| with_wildcard_paths(&format!("m{n}"), &[("listen-ports", &ports), ("ssl-redirect", "443")], 95 + n);
    let snapshot = diagnose((0..6).map(member).chain([ingress("small", &[])]));
    let found = too_large(&snapshot);
    assert!(matches!(&found[..], [one] if one.starts_with("m5: ") && one.contains("100000")), "{found:?}");
}

#[test]
fn the_webhook_refuses_an_ingress_past_a_limit_and_takes_its_repair() {
    let large = ingress("a", &[("listen-ports", &http_ports(1..202))]);
    for class in [class("alb"), own_class()] {
        let found = objections(&[class.clone(), ingress("b", &[])], &large);
        assert!(
            matches!(&found[..], [one] if one.starts_with("this would block") && one.contains(TOO_LARGE)),
            "{found:?}"
        );
        assert_eq!(objections(&[class, large.clone()], &ingress("a", &[])), [""; 0]);
    }
}

#[test]
fn each_auth_route_of_an_ingress_past_a_limit_keeps_a_deny_rule() {
    let elsewhere = r#"[{"field":"host-header","hostHeaderConfig":{"values":["alias.example.com"]}}]"#;
    let open = service("open").with("/metadata/annotations", json!({"alb.ingress.kubernetes.io/auth-type": "none"}));
    let denied = |paths: usize| {
        let protected = (0..paths).map(|n| path(&format!("/admin/{n}"), "web"));
        let public = (0..1001).map(|n| path(&format!("/docs/{n}"), "open"));
        let large = ingress("a", &[("auth-type", "oidc"), ("conditions.web", elsewhere)])
            .with("/spec/rules/0/http/paths", Value::from_iter(protected.chain(public)));
        let mut analyzer = analyzer([own_class(), open.clone(), large]);
        assert_eq!(too_large(&analyzer.snapshot(NOW)).len(), 1);
        let examined = analyzer.examine(&GroupId::named(Owner::Albscope, "edge"), NOW).unwrap();
        assert_eq!(examined.faults[0].code.name, TOO_LARGE);
        let routes = examined.model.configs[0].routing.ordered.iter().filter(|route| route.auth.is_some());
        routes.map(|route| route.conditions.to_string()).collect_vec()
    };
    assert_eq!(denied(2), ["a.example.com | alias.example.com /admin/0", "a.example.com | alias.example.com /admin/1"]);
    assert_eq!(denied(500), ["a.example.com /admin/*", "alias.example.com /admin/*"]);
}

fn disagreeing(members: usize) -> impl Iterator<Item = Value> {
    (0..members).map(|n| ingress(&format!("m{n:03}"), &[("tags", &format!("team={}", n / 2))]))
}

#[test]
fn a_conflict_among_many_is_one_finding_and_holds_back_every_dissenter() {
    let snapshot = diagnose(disagreeing(300).chain([own_class()]));
    let conflicts = snapshot.findings().filter(|it| it.code.name == "setting-conflict").collect_vec();
    assert_eq!(conflicts.len(), 1);
    assert_eq!((conflicts[0].effect, conflicts[0].sides.len()), (Impact::BlocksIngress, 150));
    assert_eq!(conflicts[0].related.iter().join(" "), "shop/m000 shop/m001");
    assert_eq!(snapshot.groups[0].held_back().len(), 298);
}

#[test]
fn the_engine_hears_of_every_member_with_a_second_default_backend() {
    let member = |n| ingress(&format!("m{n}"), &[]).with("/spec/defaultBackend", path("", "web")["backend"].clone());
    let mut analyzer = analyzer((0..50).map(member).chain([own_class()]));
    assert_eq!(analyzer.snapshot(NOW).findings().filter(|it| it.effect.blocks()).count(), 1);
    let examined = analyzer.examine(&GroupId::named(Owner::Albscope, "edge"), NOW).unwrap();
    assert_eq!(examined.faults.iter().filter_map(|it| it.culprit.as_ref()).unique().count(), 49);
}

#[test]
fn the_webhook_tells_a_new_member_to_a_large_conflict_of_its_own_part() {
    let found = objections(&disagreeing(40).collect_vec(), &ingress("z", &[("tags", "team=new")]));
    assert!(matches!(&found[..], [one] if one.contains("of Ingress shop/z")), "{} objections", found.len());
}
