//! The findings that the recordings of the real controller do not cover.

use itertools::Itertools;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::fixtures::*;
use super::{NOW, diagnose, from_files};
use crate::diagnose::Severity;
use crate::model::settings::KnownAnnotation;

/// Each error and warning, as "code culprit effect".
fn faults(objects: impl IntoIterator<Item = Value>) -> Vec<String> {
    let snapshot = diagnose(objects);
    let serious = snapshot.findings().filter(|finding| finding.severity != Severity::Info);
    serious.map(|it| format!("{} {} {}", it.code, it.culprit.as_ref().unwrap().name(), it.effect)).collect()
}

fn routed(ingress: Value, host: &str, path: &str, service: &str) -> Value {
    ingress
        .with("/spec/rules/0/host", host)
        .with("/spec/rules/0/http/paths/0/path", path)
        .with("/spec/rules/0/http/paths/0/backend/service/name", service)
}

#[test]
fn one_annotation_makes_one_fault() {
    let header = r#"[{"field":"http-header","httpHeaderConfig":{"httpHeaderName":"X","values":["1","2","3"]}}]"#;
    let two_hosts = r#"[{"field":"host-header","hostHeaderConfig":{"regexValues":["^a$"]}}]"#;
    let four_methods = r#"[{"field":"http-request-method","httpRequestMethodConfig":{"values":["A","B","C","D"]}}]"#;
    let cases = [
        ("healthcheck-interval-seconds", "301", Some("health-check-refused a blocks-group")),
        ("healthcheck-interval-seconds", "5", Some("health-check-refused a blocks-group")),
        ("healthcheck-interval-seconds", "6", None),
        ("healthy-threshold-count", "1", Some("health-check-refused a blocks-group")),
        ("success-codes", "200-599", Some("health-check-refused a blocks-group")),
        ("success-codes", "200-399,404", None),
        ("healthcheck-path", "healthz", Some("health-check-refused a blocks-group")),
        ("load-balancer-name", "my_alb", Some("setting-refused a blocks-group")),
        ("load-balancer-attributes", "idle_timeout.timeout_seconds=60,", Some("setting-refused a blocks-group")),
        ("subnets", "subnet-1", Some("setting-refused a blocks-group")),
        ("certificate-arn", "my-cert", Some("certificate-unusable a blocks-group")),
        ("certificate-arn", "arn:aws:iam::111122223333:server-certificate/old", None),
        ("backend-protocol-version", "GRPC", Some("rule-refused a blocks-group")),
        ("conditions.web", header, None),
        ("conditions.web", four_methods, Some("rule-refused a blocks-group")),
        ("conditions.web", two_hosts, Some("condition-invalid a blocks-group")),
        ("conditions.web", r#"[{"field":"source_ip"}]"#, Some("condition-ignored a silent-misroute")),
        ("conditions.elsewhere", "not even JSON", None),
        ("customer-owned-ipv4-pool", "", Some("value-invalid a blocks-group")),
        ("ssl-redirect", "443", Some("ssl-redirect-no-listener a blocks-group")),
        ("healthcheck-pth", "/healthz", Some("annotation-misspelt a silent-misroute")),
        ("order", "10", Some("annotation-misspelt a silent-misroute")),
        ("listener-attributes.http-80", "k=v", Some("annotation-misspelt a silent-misroute")),
        ("listener-attributes.HTTP-80", "k=v", None),
        ("target-group-attributes", "slow_start.duration_seconds=10", Some("setting-refused a blocks-group")),
        ("target-group-attributes", "slow_start.duration_seconds=0", None),
        ("frontend-nlb-scheme", "never read", None),
    ];
    for (name, value, expected) in cases {
        let found = faults([ingress("a", &[(name, value)]), ingress("b", &[])]);
        assert_eq!(found.first().map(String::as_str), expected, "{name}: {value}");
    }
}

#[test]
fn every_fault_is_reported_and_not_just_the_first() {
    let a = ingress("a", &[("scheme", "public"), ("healthy-threshold-count", "x")]);
    let b = ingress("b", &[("group.order", "last")]).with("/spec/rules/0/http/paths/0/path", "/b/*");
    assert_eq!(faults([a, b]).len(), 4);
}

#[test]
fn a_conflict_blames_the_undeployed_then_the_minority_then_the_newest() {
    let member = |name, scheme, day| created(ingress(name, &[("scheme", scheme)]), day);
    let (a, b, c) = (member("a", "internal", 3), member("b", "internet-facing", 1), member("c", "internal", 2));
    assert_eq!(faults([a.clone(), b.clone()]), ["setting-conflict a blocks-group"]);
    assert_eq!(faults([a.clone(), b.clone(), c.clone()]), ["setting-conflict b blocks-group"]);

    let address = json!({"loadBalancer": {"ingress": [{"hostname": "k8s-edge-1.eu-west-1.elb.amazonaws.com"}]}});
    let blamed = faults([a, b.with("/status", address), c]);
    assert_eq!(blamed, ["setting-conflict a blocks-group", "setting-conflict c blocks-group"]);
}

#[test]
fn a_conflict_never_advises_an_empty_value() {
    let member = |name, acl, day| created(ingress(name, &[("wafv2-acl-arn", acl)]), day);
    let snapshot = diagnose([member("a", "", 1), member("b", "arn:acl", 2)]);
    let conflict = snapshot.findings().find(|it| it.code.name == "setting-conflict").unwrap();
    assert!(conflict.fix.starts_with("Remove the empty wafv2-acl-arn from"), "{}", conflict.fix);
}

#[test]
fn only_some_differences_are_conflicts() {
    let both = r#"[{"HTTP":80},{"HTTP":8080}]"#;
    let cases: [(&[_], &[_], usize); 6] = [
        (&[("subnets", "s1,s2")], &[("subnets", "s2, s1")], 0),
        (&[("security-groups", "g1,g2")], &[("security-groups", "g2,g1")], 1),
        (
            &[("inbound-cidrs", "10.0.0.0/8")],
            &[("inbound-cidrs", "10.1.0.0/16"), ("listen-ports", r#"[{"HTTP":81}]"#)],
            0,
        ),
        (
            &[("inbound-cidrs", "10.0.0.0/8"), ("listen-ports", both)],
            &[("inbound-cidrs", "::/0"), ("listen-ports", both)],
            1,
        ),
        (&[("wafv2-acl-arn", "x"), ("wafv2-acl-name", "n")], &[("wafv2-acl-arn", "y")], 0),
        (&[("enable-frontend-nlb", "true"), ("frontend-nlb-tags", "a=1")], &[("frontend-nlb-tags", "b=2")], 1),
    ];
    for (first, second, conflicts) in cases {
        assert_eq!(faults([ingress("a", first), ingress("b", second)]).len(), conflicts, "{first:?}");
    }
}

#[test]
fn params_beat_annotations_and_settle_their_conflicts() {
    let member = |name, scheme, idle| ingress(name, &[("scheme", scheme), ("load-balancer-attributes", idle)]);
    let members = [member("a", "nonsense", "k=1"), member("b", "internal", "k=2")];
    let params = with_params(json!({"scheme": "internal", "loadBalancerAttributes": [{"key": "k", "value": "3"}]}));
    assert_eq!(faults(members.into_iter().chain(params)), [""; 0]);
}

#[test]
fn an_invalid_class_blocks_the_group_only_once_claimed() {
    let lost = ingress("a", &[]).with("/spec/ingressClassName", "gone");
    assert_eq!(faults([lost.clone(), ingress("b", &[])]), ["class-missing a blocks-ingress"]);
    assert_eq!(faults([claimed(lost), ingress("b", &[])]), ["class-missing a blocks-group"]);
}

#[test]
fn a_namespace_selector_sees_the_name_label() {
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}});
    let admitting = |name: &str| {
        let params = with_params(json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}}));
        faults([ingress("a", &[]), namespace.clone()].into_iter().chain(params))
    };
    assert_eq!(admitting("shop"), [""; 0]);
    assert_eq!(admitting("blog"), ["class-params-invalid a blocks-ingress"]);
}

#[test]
fn a_classless_ingress_between_two_defaults_blocks_every_group() {
    let default = |name| {
        class(name).with("/metadata/annotations", json!({"ingressclass.kubernetes.io/is-default-class": "true"}))
    };
    let classless = ingress("stray", &[]).with("/spec/ingressClassName", Value::Null);
    assert_eq!(faults([default("alb"), default("other"), ingress("a", &[])]), [""; 0]);
    assert_eq!(
        faults([default("alb"), default("other"), ingress("a", &[]), classless]),
        ["several-default-classes stray blocks-group", "several-default-classes stray blocks-ingress"]
    );
}

#[test]
fn a_service_annotation_replaces_the_ingress_s() {
    let overriding = |value| {
        service("web").with("/metadata/annotations", json!({"alb.ingress.kubernetes.io/backend-protocol": value}))
    };
    assert_eq!(faults([ingress("a", &[("backend-protocol", "TCP")]), overriding("HTTPS")]), [""; 0]);
    let snapshot = diagnose([ingress("a", &[]), overriding("TCP")]);
    assert_eq!(
        snapshot.findings().next().unwrap().fix,
        "Set backend-protocol on Service shop/web to one of HTTP, HTTPS."
    );
}

#[test]
fn a_redirect_on_one_member_empties_an_http_only_sibling() {
    let redirecting = ingress("a", &[("certificate-arn", CERTIFICATE), ("ssl-redirect", "443")]);
    let never_validated = ingress("b", &[("backend-protocol", "TCP")]);
    assert_eq!(faults([redirecting, never_validated]), ["ssl-redirect-drops-routes b silent-misroute"]);
}

#[test]
fn a_rule_is_shadowed_only_when_nothing_can_reach_it() {
    let cases = [
        (("*.example.com", "/"), ("b.example.com", "/v1"), true),
        (("", "/"), ("b.example.com", "/"), true),
        (("b.example.com", "/api"), ("b.example.com", "/api/v2"), true),
        (("b.example.com", "/api"), ("b.example.com", "/apiary"), false),
        (("b.example.com", "/"), ("*.example.com", "/"), false),
        (("", "/internal"), ("b.example.com", "/"), false),
    ];
    for ((host, path), (later_host, later_path), shadowed) in cases {
        let first = routed(ingress("a", &[]), host, path, "web");
        let found = faults([first, routed(ingress("b", &[]), later_host, later_path, "api"), service("api")]);
        assert_eq!(
            found == ["rule-shadowed a silent-misroute"],
            shadowed,
            "{host}{path} before {later_host}{later_path}"
        );
    }
}

/// `a`, which sends HTTP to HTTPS with an action, as was usual before `ssl-redirect`.
fn upgrading(host: &str) -> Value {
    let action = r#"{"Type":"redirect","RedirectConfig":{"Protocol":"HTTPS","Port":"443","StatusCode":"HTTP_301"}}"#;
    routed(ingress("a", &[BOTH, CERTIFIED, ("actions.up", action)]), host, "/", "up")
        .with("/spec/rules/0/http/paths/0/backend/service/port", json!({"name": "use-annotation"}))
}

#[test]
fn an_auth_route_behind_a_redirect_rule_is_not_exposed() {
    let private = ingress("b", &[BOTH, JWT]);
    let fallback =
        private.clone().with("/spec/defaultBackend", json!({"service": {"name": "web", "port": {"number": 80}}}));
    assert_eq!(faults([upgrading("*.example.com"), private.clone()]), [""; 0]);
    assert_eq!(faults([upgrading(""), fallback.clone()]), [""; 0]);
    assert_eq!(faults([upgrading("a.example.com"), private]), ["auth-on-http b silent-misroute"]);
    assert_eq!(faults([upgrading("*.example.com"), fallback]), ["auth-on-http b silent-misroute"]);
}

#[test]
fn a_redirect_rule_hides_a_sibling_that_is_not_on_https() {
    assert_eq!(faults([upgrading(""), ingress("b", &[BOTH])]), [""; 0]);
    assert_eq!(faults([upgrading(""), ingress("b", &[])]), ["rule-shadowed a silent-misroute"]);
}

#[test]
fn a_shadow_that_bypasses_auth_is_an_error() {
    let private = routed(ingress("b", &[CERTIFIED, JWT]), "a.example.com", "/admin", "web");
    let snapshot = diagnose([ingress("a", &[CERTIFIED]), private]);
    let finding = snapshot.findings().next().unwrap();
    assert!(finding.severity == Severity::Error && finding.message.ends_with("without JWT"), "{}", finding.message);
}

#[test]
fn a_regex_shadows_what_it_surely_matches() {
    let regex = |name, path, service| {
        routed(ingress(name, &[("use-regex-path-match", "true")]), "example.com", path, service)
            .with("/spec/rules/0/http/paths/0/pathType", "ImplementationSpecific")
    };
    for (first, shadows) in [("/.*", 1), ("/^/(.*)$", 1), ("/^/v1/", 1), ("/^/v2/.*", 0), ("/^/*$", 0)] {
        let found = faults([regex("a", first, "web"), regex("b", "/^/v1/", "api"), service("api")]);
        assert_eq!(found.len(), shadows, "{first}");
    }
}

#[test]
fn a_literal_root_is_suspect_unless_something_takes_the_rest() {
    let root = ingress("a", &[]).with("/spec/rules/0/http/paths/0/pathType", "ImplementationSpecific");
    assert_eq!(faults([root.clone()]), ["root-path-only a silent-misroute"]);
    assert_eq!(faults([root, routed(ingress("b", &[]), "*.example.com", "/", "web")]), [""; 0]);
}

#[test]
fn a_chart_s_member_may_rely_on_a_certificate_from_elsewhere() {
    let member = ingress("a", &[BOTH]).with("/spec/rules/0/host", "");
    let mut analyzer = from_files(&member.to_string(), false);
    assert_eq!(analyzer.snapshot(NOW).findings().map(|it| it.severity).collect_vec(), [Severity::Info]);
    assert_eq!(faults([member]), ["https-without-certificate a blocks-ingress"]);
}

#[test]
fn the_controller_s_gates_and_region_count() {
    let target = |name| json!({"serviceName": name, "servicePort": 80, "weight": 1});
    let split = json!({"type": "forward", "forwardConfig": {"targetGroups": [target("web"), target("api")]}});
    let canary = ingress("a", &[CERTIFIED, ("actions.web", &split.to_string())])
        .with("/spec/rules/0/http/paths/0/backend/service/port", json!({"name": "use-annotation"}));
    let messages = |flag| {
        let snapshot = diagnose([canary.clone(), service("api"), controller(flag)]);
        snapshot.findings().map(|it| it.message.clone()).join("\n")
    };
    assert_eq!(messages("--aws-region=eu-west-1"), "");
    assert!(messages("--aws-region=us-east-1").ends_with("but the load balancer is in us-east-1"));
    assert!(messages("--feature-gates=WeightedTargetGroups=false").ends_with("WeightedTargetGroups is off"));
}

#[test]
fn a_fix_says_what_was_meant() {
    let advice = |ingress| diagnose([ingress]).findings().map(|it| it.fix.clone()).collect_vec();
    let container_port = ingress("a", &[]).with("/spec/rules/0/http/paths/0/backend/service/port/number", 8080);
    assert_eq!(advice(container_port), ["Name the Service's port, 80; 8080 is its targetPort."]);
    let cases = [
        ("ssl-redirect", "true", r#"Set ssl-redirect to the HTTPS port, such as "443"."#),
        ("ssl-redirect", "443", r#"Add {"HTTPS":443} to listen-ports, or correct ssl-redirect."#),
        ("actions.web", "{}", "Name the port use-annotation, or remove the action."),
        ("minimum-load-balancer-capacity", "100", "Set minimum-load-balancer-capacity to CapacityUnits=<number>."),
    ];
    for (name, value, fix) in cases {
        assert_eq!(advice(ingress("a", &[(name, value)])), [fix]);
    }
}

#[test]
fn a_certificate_from_another_region_is_blamed_on_the_new_member() {
    let elsewhere = CERTIFICATE.replace("eu-west-1", "us-east-1");
    let member = |name, arn, day| created(ingress(name, &[("certificate-arn", arn)]), day);
    assert_eq!(
        faults([member("a", &elsewhere, 2), member("b", CERTIFICATE, 1)]),
        ["certificate-unusable a blocks-group"]
    );
}

#[test]
fn the_member_that_tips_a_quota_is_the_culprit() {
    let members = |n: u8| {
        (1..=n).map(|i| created(ingress(&format!("m{i}"), &[("certificate-arn", &format!("{CERTIFICATE}{i}"))]), i))
    };
    assert_eq!(faults(members(25)), [""; 0]);
    assert_eq!(faults(members(27)), ["certificates-over-quota m26 blocks-group"]);
}

#[test]
fn endpoints_are_judged_only_where_there_is_a_slice() {
    assert_eq!(faults([ingress("a", &[]), slice(1, true)]), [""; 0]);
    assert_eq!(faults([ingress("a", &[]), slice(1, false)]), ["no-ready-endpoints a tolerated"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn whatever_the_annotations_hold_each_finding_names_their_ingress(
        values in prop::collection::vec(
            (
                prop::sample::select(Vec::from_iter(KnownAnnotation::exact_names().chain(["actions.web", "conditions.web", "transforms.web"]))),
                r#"([\[\]{}:,="\\ é0-9-]|true|null|"(type|field|port|HTTP|values|forward)"){0,12}"#,
            ),
            1..12,
        ),
    ) {
        let annotations = values.iter().map(|(name, value)| (*name, value.as_str())).collect_vec();
        let subject = ingress("a", &annotations);
        let snapshot = diagnose([subject]);
        prop_assert!(snapshot.findings().all(|it| it.culprit.as_ref().is_some_and(|key| key.as_str() == "shop/a")));
    }
}
