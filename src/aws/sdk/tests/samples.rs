//! Writes of every kind and rules of every shape.

use crate::model::aws::{AuthKind, LiveHealthCheck, LiveRule};
use crate::model::objects::StringMap;
use crate::model::settings::{ProtocolVersion, TargetType};
use crate::model::*;
use crate::plan::{AuthAction, AwsWrite, NewTargetGroup, RuleSpec, TargetId};

pub fn client() -> OidcClient {
    OidcClient { id: "ledger-client".into(), secret: "hunter2&<>hunter2".into() }
}

pub fn tags() -> StringMap {
    StringMap::from([("albscope.dev/cluster".into(), "prod".into()), ("team".into(), "a + b=c".into())])
}

pub fn probe() -> LiveHealthCheck {
    LiveHealthCheck {
        protocol: Protocol::Http,
        port: None,
        path: "/healthz".into(),
        success_codes: "200-299".into(),
        grpc: false,
        interval: 15,
        timeout: 5,
        healthy_threshold: 2,
        unhealthy_threshold: 3,
    }
}

pub fn target_group(name: &str, vpc_id: &str) -> NewTargetGroup {
    NewTargetGroup {
        name: name.into(),
        vpc_id: vpc_id.into(),
        target_type: TargetType::Ip,
        protocol: Protocol::Http,
        version: ProtocolVersion::Http1,
        port: 8080,
        ipv6: false,
        probe: probe(),
        tags: tags(),
    }
}

pub fn targets(count: usize) -> Vec<TargetId> {
    (0..count).map(|n| TargetId { id: format!("10.0.{}.{}", n / 200, n % 200 + 10), port: 8080 }).collect()
}

fn strings(all: &[&str]) -> Vec<String> {
    all.iter().map(ToString::to_string).collect()
}

fn values(all: &[&str]) -> Patterns {
    Patterns { values: strings(all), regexes: Vec::new() }
}

pub fn plain(action: Action) -> RuleSpec {
    let conditions = Conditions { hosts: values(&["a.example.com"]), paths: values(&["/a", "/a/*"]), others: vec![] };
    RuleSpec { conditions, transforms: Vec::new(), auth_action: None, action }
}

fn session() -> AuthSession {
    let origin = Origin::member(&"finance/ledger".parse().unwrap(), Field::At("spec"));
    AuthSession {
        on_unauthenticated: Some(Sourced { value: "deny".into(), origin }),
        scope: Some("openid email".into()),
        cookie: Some("session".into()),
        timeout_seconds: Some(3600),
    }
}

pub fn behind_oidc(action: Action) -> RuleSpec {
    let url = |path| format!("https://sso.example.com/{path}");
    let provider = Oidc {
        issuer: url(""),
        authorization_endpoint: url("authorize"),
        token_endpoint: url("token"),
        user_info_endpoint: url("me"),
        secret_name: "sso".into(),
        authentication_request_extra_params: StringMap::from([("prompt".into(), "login".into())]),
    };
    let oidc = AuthAction::Oidc { provider, secret: "finance/sso".parse().unwrap(), session: session() };
    RuleSpec { auth_action: Some(oidc), ..plain(action) }
}

/// Rules with every kind of condition, action and auth, forwarding to two target groups.
pub fn rules(groups: [&str; 2]) -> Vec<RuleSpec> {
    let forward = |weights: &[Option<i32>], stickiness| {
        let weighted = |(arn, weight): (&&str, &_)| WeightedTarget {
            target: ForwardTarget::GroupArn(arn.to_string()),
            weight: *weight,
        };
        Action::Forward(Forward { targets: groups.iter().zip(weights).map(weighted).collect(), stickiness })
    };
    let simply = || forward(&[None], None);
    let only = |others| RuleSpec { conditions: Conditions { others, ..Conditions::default() }, ..plain(simply()) };
    let some = |text: &str| Some(text.to_owned());
    let elsewhere = Redirect {
        status: "HTTP_302".into(),
        protocol: some("#{protocol}"),
        host: some("b.example.com"),
        port: some("8443"),
        path: some("/new/#{path}"),
        query: some("a=1&b=2"),
    };
    let cognito = Cognito {
        user_pool_arn: "arn:aws:cognito-idp:eu-west-1:123456789012:userpool/eu-west-1_a".into(),
        user_pool_client_id: "app".into(),
        user_pool_domain: "login".into(),
        ..Cognito::default()
    };
    vec![
        plain(simply()),
        plain(forward(&[Some(40)], None)),
        plain(forward(&[Some(90), Some(10)], Some(600))),
        plain(forward(&[Some(0), None], None)),
        plain(DefaultAction::RedirectToHttps(443).action()),
        plain(Action::Redirect(Box::new(elsewhere))),
        plain(Action::plain_text("503", Some("<b>back & soon</b>"))),
        plain(Action::FixedResponse(FixedResponse { status: "204".into(), content_type: None, body: None })),
        only(vec![
            Condition::Header { name: "X-Canary".into(), patterns: values(&["yes", "always"]) },
            Condition::Method(strings(&["GET", "HEAD"])),
        ]),
        only(vec![
            Condition::SourceIp(strings(&["10.0.0.0/8"])),
            Condition::Query(vec![
                QueryPair { key: some("v"), value: "2".into() },
                QueryPair { key: None, value: "x".into() },
            ]),
        ]),
        behind_oidc(simply()),
        RuleSpec {
            auth_action: Some(AuthAction::Cognito { provider: cognito, session: session() }),
            ..plain(simply())
        },
    ]
}

/// A rule with regular expressions in its conditions, and both kinds of transform.
pub fn rewriting(group: &str) -> RuleSpec {
    let regex = |text| Patterns { values: Vec::new(), regexes: strings(&[text]) };
    let header = Condition::Header { name: "User-Agent".into(), patterns: regex(".*bot.*") };
    let rewrite = |part, from: &str, to: &str| Transform { part, rewrites: vec![(from.into(), to.into())] };
    RuleSpec {
        conditions: Conditions { hosts: regex(r"^\w+\.example\.com$"), paths: regex("^/api/.+"), others: vec![header] },
        transforms: vec![
            rewrite(TransformedPart::Url, "^/api/(.+)$", "/$1"),
            rewrite(TransformedPart::Host, ".+", "b"),
        ],
        ..plain(Action::forward_to(ForwardTarget::GroupArn(group.into())))
    }
}

/// Asserts that the rules match as the planner compares them. Otherwise every pass would rewrite the rule.
#[track_caller]
pub fn assert_like(live: &LiveRule, asked: &RuleSpec) {
    let auth = asked.auth_action.as_ref().map(|action| match action {
        AuthAction::Oidc { .. } => AuthKind::Oidc,
        AuthAction::Cognito { .. } => AuthKind::Cognito,
    });
    let is_like = live.conditions.is_like(&asked.conditions) && live.then.action.is_like(&asked.action);
    assert!(is_like && live.transforms == asked.transforms && live.then.auth == auth, "{live:#?}\n{asked:#?}");
}

/// One write of each kind.
pub fn writes() -> Vec<AwsWrite> {
    let name = |text: &str| text.to_owned();
    let rule = Box::new(plain(Action::plain_text("404", None)));
    vec![
        AwsWrite::CreateStack { stack: name("web"), template: name(r#"{"a":"b&c"}"#), tags: tags() },
        AwsWrite::UpdateStack { stack: name("web"), template: name("{}") },
        AwsWrite::ContinueUpdateRollback { stack: name("web") },
        AwsWrite::RollbackStack { stack: name("web") },
        AwsWrite::DeleteStack { stack: name("web") },
        AwsWrite::AddCertificate { listener: name("listener"), certificate: name("certificate") },
        AwsWrite::RemoveCertificate { listener: name("listener"), certificate: name("certificate") },
        AwsWrite::CreateTargetGroup(Box::new(NewTargetGroup {
            version: ProtocolVersion::Grpc,
            ipv6: true,
            probe: LiveHealthCheck { grpc: true, port: Some(9000), ..probe() },
            ..target_group("as-web", "vpc-1")
        })),
        AwsWrite::SetHealthCheck { target_group: name("group"), probe: probe() },
        AwsWrite::SetAttributes { target_group: name("group"), attributes: tags() },
        AwsWrite::DeleteTargetGroup { target_group: name("group") },
        AwsWrite::RegisterTargets { target_group: name("group"), targets: targets(12), outside_vpc: false },
        AwsWrite::DeregisterTargets { target_group: name("group"), targets: targets(1), outside_vpc: false },
        AwsWrite::RegisterTargets { target_group: name("group"), targets: targets(2), outside_vpc: true },
        AwsWrite::DeregisterTargets { target_group: name("group"), targets: targets(2), outside_vpc: true },
        AwsWrite::CreateRule { listener: name("listener"), priority: 7, rule: rule.clone(), tags: tags() },
        AwsWrite::ModifyRule { arn: name("rule"), rule },
        AwsWrite::SetRulePriorities { priorities: vec![(name("one"), 2), (name("two"), 1)] },
        AwsWrite::DeleteRule { arn: name("rule") },
        AwsWrite::Tag { arn: name("rule"), tags: tags() },
    ]
}
