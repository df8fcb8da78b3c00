//! Rule actions and authentication settings that AWS refuses.

use itertools::Itertools;

use super::{RULE_REFUSED, RefusalCollector, conditions};
use crate::model::settings::{ProtocolVersion, ValueError};
use crate::model::{
    Action, AuthMethod, Field, FixedResponse, Forward, ForwardTarget, LbcFlags, MemberConfig, Origin, Protocol,
    Redirect, Route,
};
use crate::text::quoted;

const TARGETS_PER_ACTION: usize = 5;
const LONGEST_BODY: usize = 1024;
const CONTENT_TYPES: [&str; 5] = ["text/plain", "text/css", "text/html", "application/javascript", "application/json"];

pub(super) fn check(
    route: &Route,
    protocol: Protocol,
    config: &MemberConfig,
    flags: &LbcFlags,
    refusals: &mut RefusalCollector<'_>,
) {
    conditions::check(route, config, refusals);
    let action = match &route.action {
        Action::Forward(action) => forward(action, flags).or_else(|| partial_stickiness(action, config)),
        Action::Redirect(action) => redirect(action, protocol),
        Action::FixedResponse(action) => fixed_response(action),
    };
    if action.is_some() {
        refusals.add(RULE_REFUSED, &origin(route, config, "actions"), action);
    }
    match protocol {
        Protocol::Https => authentication(route, refusals),
        Protocol::Http => plain_text_targets(route, config, refusals),
    }
}

/// The route's annotation of this family if there is one, else the path itself.
pub(super) fn origin(route: &Route, config: &MemberConfig, family: &str) -> Origin {
    if route.field.route_position().is_some() && family == "actions" {
        return route.action_origin();
    }
    let annotation = Field::alb(format!("{family}.{}", route.backend));
    let written = annotation.annotation_key().is_some_and(|key| config.member.metadata().annotation(&key).is_some());
    Origin::member(&route.member, if written { annotation } else { route.field.clone() })
}

fn forward(Forward { targets, stickiness }: &Forward, flags: &LbcFlags) -> Option<ValueError> {
    if !(1..=TARGETS_PER_ACTION).contains(&targets.len()) {
        let what = format!("it forwards to {} target groups", targets.len());
        Some(ValueError::advising(what, format!("name from 1 to {TARGETS_PER_ACTION}")))
    } else if targets.len() > 1 && !flags.weighted_target_groups {
        Some(ValueError::advising("the controller's gate WeightedTargetGroups is off", "forward to one target only"))
    } else if let Some(weight) = targets.iter().filter_map(|it| it.weight).find(|weight| !(0..=999).contains(weight)) {
        Some(ValueError::advising(format!("AWS refuses the weight {weight}"), "use weights from 0 to 999"))
    } else {
        let seconds = stickiness.filter(|seconds| !(1..=604_800).contains(seconds))?;
        let what = match seconds {
            0 => "stickiness is enabled without a duration".into(),
            _ => format!("AWS refuses {seconds}s of stickiness"),
        };
        Some(ValueError::advising(what, "set durationSeconds from 1 to 604800"))
    }
}

/// AWS allows target stickiness behind a weighted forward only if the forward has target group stickiness too.
fn partial_stickiness(Forward { targets, stickiness }: &Forward, config: &MemberConfig) -> Option<ValueError> {
    let sticky = targets.iter().filter(|_| targets.len() > 1 && stickiness.is_none()).find(|each| {
        let ForwardTarget::Service { service, port } = &each.target else { return false };
        let backend = config.routing.backends.get(&(service.clone(), port.clone()));
        let enabled = backend.and_then(|backend| backend.settings.attributes.get("stickiness.enabled"));
        enabled.is_some_and(|enabled| enabled.value == "true")
    })?;
    Some(ValueError::advising(
        format!(
            "{} has stickiness.enabled, which AWS refuses behind a weighted forward that is not sticky itself",
            sticky.target
        ),
        match config.member.route() {
            None => {
                "add targetGroupStickinessConfig with enabled and durationSeconds, or drop the target groups' stickiness"
            }
            Some(_) => {
                "name one backend, or give the rule a ListenerRuleConfiguration with a targetGroupStickinessConfig"
            }
        },
    ))
}

fn redirect(redirect: &Redirect, from: Protocol) -> Option<ValueError> {
    let to = redirect.protocol.as_deref().unwrap_or("#{protocol}");
    if !matches!(redirect.status.as_str(), "HTTP_301" | "HTTP_302") {
        let what = format!("AWS refuses the redirect status {}", quoted(&redirect.status));
        Some(ValueError::advising(what, "set statusCode to HTTP_301 or HTTP_302"))
    } else if !matches!(to, "HTTP" | "HTTPS" | "#{protocol}") {
        Some(ValueError::advising(format!("AWS refuses the protocol {}", quoted(to)), "say HTTP, HTTPS or #{protocol}"))
    } else if from == Protocol::Https && to == "HTTP" {
        Some(ValueError::advising("AWS refuses to redirect from HTTPS to HTTP", "redirect to HTTPS"))
    } else {
        let path = redirect.path.as_ref().filter(|path| !path.starts_with('/'))?;
        Some(ValueError::advising(format!("AWS refuses the path {}", quoted(path)), "start the path with /"))
    }
}

fn fixed_response(response: &FixedResponse) -> Option<ValueError> {
    if response.status.len() != 3 || !matches!(response.status.parse(), Ok(200..=299 | 400..=599)) {
        let what = format!("AWS refuses the status {}", quoted(&response.status));
        Some(ValueError::advising(what, "use a 2XX, 4XX or 5XX status, or a redirect action"))
    } else if response.body.as_ref().is_some_and(|body| body.chars().count() > LONGEST_BODY) {
        Some(ValueError::advising("messageBody is too long", format!("keep it to {LONGEST_BODY} characters")))
    } else {
        let unknown = response.content_type.as_deref().filter(|name| !CONTENT_TYPES.contains(name))?;
        let what = format!("AWS refuses the content type {}", quoted(unknown));
        Some(ValueError::advising(what, format!("use one of {}", CONTENT_TYPES.join(", "))))
    }
}

fn authentication(route: &Route, refusals: &mut RefusalCollector<'_>) {
    let (origin, fields, session) = match route.auth.as_ref().map(|auth| &auth.method) {
        Some(AuthMethod::Oidc(idp, session)) => {
            let fields = vec![
                ("issuer", &idp.value.issuer),
                ("authorizationEndpoint", &idp.value.authorization_endpoint),
                ("tokenEndpoint", &idp.value.token_endpoint),
                ("userInfoEndpoint", &idp.value.user_info_endpoint),
            ];
            (&idp.origin, fields, session)
        }
        Some(AuthMethod::Cognito(idp, session)) => {
            let fields = vec![
                ("userPoolARN", &idp.value.user_pool_arn),
                ("userPoolClientID", &idp.value.user_pool_client_id),
                ("userPoolDomain", &idp.value.user_pool_domain),
            ];
            (&idp.origin, fields, session)
        }
        _ => return,
    };
    let lacking = fields.iter().filter(|(_, value)| value.is_empty()).map(|(name, _)| name).join(", ");
    let problem =
        (!lacking.is_empty()).then(|| ValueError::advising(format!("it lacks {lacking}"), format!("add {lacking}")));
    refusals.add(RULE_REFUSED, origin, problem);
    refusals.validate(RULE_REFUSED, session.on_unauthenticated.as_ref(), |word| {
        (!matches!(word.as_str(), "authenticate" | "allow" | "deny"))
            .then(|| ValueError::new(format!("AWS refuses {}", quoted(word)), "one of authenticate, allow, deny"))
    });
}

/// An ALB speaks HTTP/2 and gRPC to its targets only from an HTTPS listener.
fn plain_text_targets(route: &Route, config: &MemberConfig, refusals: &mut RefusalCollector<'_>) {
    for each in route.action.targets() {
        let ForwardTarget::Service { service, port } = &each.target else { continue };
        let backend = config.routing.backends.get(&(service.clone(), port.clone()));
        let version = backend.and_then(|backend| backend.settings.version.as_ref());
        let Some(version) = version.filter(|version| version.value != ProtocolVersion::Http1) else { continue };
        let what = format!("AWS refuses {} behind an HTTP listener", version.value);
        let (origin, problem) = match config.member.route() {
            None => (&version.origin, ValueError::new(what, "HTTP1, or serve the route on HTTPS only")),
            Some(_) => (
                &Origin::member(&route.member, Field::At("spec.parentRefs")),
                ValueError::advising(what, "name the HTTPS listener alone, with sectionName"),
            ),
        };
        refusals.add(RULE_REFUSED, origin, Some(problem));
    }
}
