//! The listeners and rules that a group wants on its load balancer.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use url::Url;

use super::objects::PortRef;
use super::{Auth, AuthMethod, Conditions, Field, ObjectKey, Oidc, Origin, Sourced, Transform};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "UPPERCASE")]
#[derive(strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Protocol {
    Http,
    Https,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Listener {
    pub port: u16,
    pub protocol: Protocol,
    /// The explicit certificates' ARNs. The first is the default.
    pub certificates: Vec<String>,
    /// The rules in priority order, starting at priority 1.
    pub rules: Vec<Arc<Route>>,
    pub default: DefaultAction,
}

/// What a listener does with a request that no rule matches.
#[derive(Clone, Debug, PartialEq)]
pub enum DefaultAction {
    NotFound,
    /// `ssl-redirect`: everything goes to HTTPS on this port.
    RedirectToHttps(u16),
    Backend(Arc<Route>),
}

/// One path of an Ingress or its default backend, or one match of a Gateway's route for one hostname.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    pub member: ObjectKey,
    /// The path or match that the route was built from, or `spec.defaultBackend`.
    pub field: Field,
    /// The backend's name, which is the suffix of its `actions`, `conditions` and `transforms` annotations.
    pub backend: String,
    pub conditions: Conditions,
    pub transforms: Vec<Transform>,
    /// The authentication that the route requires. Only an HTTPS listener applies it.
    pub auth: Option<Arc<Auth>>,
    pub action: Action,
    /// The [backend id](Self::backend_id) of each of the action's targets. Empty for an Ingress, whose names give them.
    pub backend_ids: Arc<[String]>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "kebab-case")]
pub enum Action {
    Forward(Forward),
    Redirect(Box<Redirect>),
    FixedResponse(FixedResponse),
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forward {
    pub targets: Vec<WeightedTarget>,
    /// How many seconds a client sticks to one target group.
    pub stickiness: Option<i32>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WeightedTarget {
    pub target: ForwardTarget,
    pub weight: Option<i32>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ForwardTarget {
    Service { service: ObjectKey, port: PortRef },
    GroupArn(String),
    GroupName(String),
}

/// A redirect action. A URL part that is `None` keeps the request's value.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Redirect {
    /// The status code as written. AWS accepts only `HTTP_301` and `HTTP_302`.
    #[serde(rename = "statusCode")]
    pub status: String,
    pub protocol: Option<String>,
    pub host: Option<String>,
    pub port: Option<String>,
    pub path: Option<String>,
    pub query: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FixedResponse {
    #[serde(rename = "statusCode")]
    pub status: String,
    pub content_type: Option<String>,
    #[serde(rename = "messageBody")]
    pub body: Option<String>,
}

impl Listener {
    pub fn prioritised(&self) -> impl Iterator<Item = (u32, &Arc<Route>)> {
        (1..).zip(&self.rules)
    }

    pub fn authenticates(&self, route: &Route) -> bool {
        self.protocol == Protocol::Https && route.auth.is_some()
    }

    /// The rule that answers a plain GET of `url`, or `None` if the listener's default action answers it.
    pub fn answering(&self, url: &Url) -> Option<(u32, &Arc<Route>)> {
        self.prioritised().find(|(_, route)| route.conditions.match_get(url))
    }
}

impl Route {
    /// The host of a [sample URL](Self::sample_url) for a route that takes any host.
    pub const SAMPLE_HOST: &'static str = "any.invalid";

    /// A URL that the route's host and path match on a listener. `None` for a regular expression.
    pub fn sample_url(&self, listener: &Listener) -> Option<Url> {
        let Conditions { hosts, paths, .. } = &self.conditions;
        let host =
            if hosts.is_empty() { Self::SAMPLE_HOST.into() } else { hosts.values.first()?.replace(['*', '?'], "x") };
        let path = if paths.is_empty() { "/".into() } else { paths.values.first()?.replace('*', "").replace('?', "x") };
        Url::parse(&format!("{}://{host}:{}/{}", listener.protocol, listener.port, path.trim_start_matches('/'))).ok()
    }

    pub fn is_default_backend(&self) -> bool {
        matches!(self.field, Field::At(_))
    }

    /// The id in the tags of the target group that the controller makes for one of the route's Services.
    pub fn backend_id(&self, service: &ObjectKey, port: &PortRef) -> String {
        let target = ForwardTarget::Service { service: service.clone(), port: port.clone() };
        let own = self.action.targets().iter().zip(&*self.backend_ids).find(|(each, _)| each.target == target);
        own.map_or_else(|| super::aws::tags::backend_id(&self.member, service, port), |(_, id)| id.clone())
    }

    /// The field that decides the action: the annotation or, of a Gateway's route, the rule's backends or filters.
    pub fn action_origin(&self) -> Origin {
        let part = if matches!(self.action, Action::Forward(_)) { "backendRefs" } else { "filters" };
        let of_rule = |(rule, _)| Field::nested(format_args!("spec.rules[{rule}].{part}"));
        let field =
            self.field.route_position().map_or_else(|| Field::alb(format!("actions.{}", self.backend)), of_rule);
        Origin::member(&self.member, field)
    }

    pub fn oidc(&self) -> Option<&Sourced<Oidc>> {
        if let AuthMethod::Oidc(oidc, _) = &self.auth.as_ref()?.method { Some(oidc) } else { None }
    }
}

impl DefaultAction {
    pub fn route(&self) -> Option<&Arc<Route>> {
        match self {
            Self::Backend(route) => Some(route),
            Self::NotFound | Self::RedirectToHttps(_) => None,
        }
    }

    pub fn action(&self) -> Action {
        match self {
            Self::NotFound => Action::plain_text("404", None),
            Self::RedirectToHttps(port) => Action::Redirect(Box::new(Redirect {
                status: "HTTP_301".into(),
                protocol: Some(Protocol::Https.to_string()),
                port: Some(port.to_string()),
                ..Redirect::default()
            })),
            Self::Backend(route) => route.action.clone(),
        }
    }
}

impl Action {
    /// The existing target groups that the action names by ARN or name, as opposed to those created for a Service.
    pub fn named_targets(&self) -> impl Iterator<Item = &ForwardTarget> {
        self.targets().iter().map(|each| &each.target).filter(|target| !matches!(target, ForwardTarget::Service { .. }))
    }

    /// The redirect, if the action is one to HTTPS.
    pub fn https_redirect(&self) -> Option<&Redirect> {
        match self {
            Self::Redirect(to) if to.protocol.as_deref() == Some("HTTPS") => Some(to),
            _ => None,
        }
    }

    pub fn forward_to(target: ForwardTarget) -> Self {
        Self::Forward(Forward { targets: vec![WeightedTarget { target, weight: None }], stickiness: None })
    }

    pub fn plain_text(status: &str, body: Option<&str>) -> Self {
        Self::FixedResponse(FixedResponse {
            status: status.into(),
            content_type: Some("text/plain".into()),
            body: body.map(Into::into),
        })
    }

    /// Whether two actions are equivalent once AWS has filled in its defaults.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Forward(a), Self::Forward(b)) => {
                let alone = a.targets.len() == 1;
                let weight = |it: &WeightedTarget| it.weight.unwrap_or(1).min(if alone { 1 } else { i32::MAX });
                let same = |a: &WeightedTarget, b: &WeightedTarget| a.target == b.target && weight(a) == weight(b);
                a.stickiness == b.stickiness && super::condition::same_set(&a.targets, &b.targets, same)
            }
            (Self::Redirect(a), Self::Redirect(b)) => a.status == b.status && a.parts() == b.parts(),
            (Self::FixedResponse(a), Self::FixedResponse(b)) => {
                let same = |a: &Option<String>, b: &Option<String>, default| {
                    a.as_deref().unwrap_or(default) == b.as_deref().unwrap_or(default)
                };
                a.status == b.status
                    && same(&a.body, &b.body, "")
                    && same(&a.content_type, &b.content_type, "text/plain")
            }
            _ => false,
        }
    }

    /// The action's type, as AWS names it.
    pub fn name(&self) -> &'static str {
        self.into()
    }

    pub fn targets(&self) -> &[WeightedTarget] {
        match self {
            Self::Forward(forward) => &forward.targets,
            Self::Redirect(_) | Self::FixedResponse(_) => &[],
        }
    }
}

impl Redirect {
    /// The URL that a request for `from` is sent to.
    pub fn destination(&self, from: &Url) -> Option<Url> {
        let [protocol, host, port, path, query] = self.parts();
        let text = format!("{protocol}://{host}:{port}{path}?{query}")
            .replace("#{protocol}", from.scheme())
            .replace("#{host}", from.host_str()?)
            .replace("#{port}", &from.port_or_known_default()?.to_string())
            .replace("#{path}", from.path().strip_prefix('/')?)
            .replace("#{query}", from.query().unwrap_or_default());
        Url::parse(text.trim_end_matches('?')).ok()
    }

    fn parts(&self) -> [&str; 5] {
        let Self { protocol, host, port, path, query, .. } = self;
        [(protocol, "#{protocol}"), (host, "#{host}"), (port, "#{port}"), (path, "/#{path}"), (query, "#{query}")]
            .map(|(part, kept)| part.as_deref().unwrap_or(kept))
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Forward(Forward { targets, .. }) => {
                let targets = targets.iter().format_with(", ", |each, write| match each.weight {
                    Some(weight) if targets.len() > 1 => write(&format_args!("{} (weight {weight})", each.target)),
                    _ => write(&each.target),
                });
                write!(f, "forward to {targets}")
            }
            Self::Redirect(redirect) => redirect.fmt(f),
            Self::FixedResponse(FixedResponse { status, body: None, .. }) => write!(f, "respond {status}"),
            Self::FixedResponse(FixedResponse { status, body: Some(body), .. }) => {
                write!(f, "respond {status} {}", crate::text::quoted(body))
            }
        }
    }
}

impl fmt::Display for Redirect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = self.status.trim_start_matches("HTTP_");
        let [protocol, host, _, path, _] = self.parts();
        let protocol = protocol.to_lowercase();
        write!(f, "redirect {status} to {protocol}://{host}")?;
        if let Some(port) = &self.port {
            write!(f, ":{port}")?;
        }
        f.write_str(path)?;
        self.query.iter().try_for_each(|query| write!(f, "?{query}"))
    }
}

impl fmt::Display for ForwardTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Service { service, port } => write!(f, "{service}:{port}"),
            Self::GroupArn(name) | Self::GroupName(name) => f.write_str(name),
        }
    }
}
