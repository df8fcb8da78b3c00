//! The ALB rules of one HTTPRoute or GRPCRoute: one for each port, hostname and match.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use itertools::Itertools;

use super::GatewayFaultKind as Fault;
use super::listeners::Attachment;
use super::matches::{Precedence, RuleMatch};
use super::settings::Configurations;
use super::{Build, IgnoredSetting};
use crate::model::objects::gateway::{MatchType, PathChange, RouteFilter, RouteRule, RuleAction, UrlChange};
use crate::model::objects::{GatewayRoute, ListenerRuleConfiguration, Secret};
use crate::model::settings::{ValueError, keyed, reserved_tags};
use crate::model::{
    Action, Auth, AuthMethod, AuthSession, Cognito, Condition, Field, FixedResponse, Forward, Kind, Lookup, Member,
    MemberRoutes, Oidc, Origin, Protocol, Redirect, Route, Sourced, Transform, TransformedPart, pattern,
};
use crate::text::quoted;

/// The rules of each listener, each with its place.
pub(super) type ListenerRules<'a> = BTreeMap<(u16, Protocol), Vec<(Precedence<'a>, Arc<Route>)>>;

pub(super) struct RouteBuilder<'a, 'b> {
    pub build: &'b Build<'a>,
    pub configurations: &'b Configurations<'a>,
    pub member: &'a Member,
    route: &'a GatewayRoute,
    pub attachments: &'b [Attachment<'a>],
    pub routing: MemberRoutes,
}

/// The ListenerRuleConfiguration of a rule, and the rule's filter that names it.
type Extension<'a> = (&'a ListenerRuleConfiguration, Field);

/// A rule's ListenerRuleConfiguration cannot be used, so that LBC drops the rule's backends.
struct Unusable;

impl<'a, 'b> RouteBuilder<'a, 'b> {
    pub fn new(
        build: &'b Build<'a>,
        configurations: &'b Configurations<'a>,
        member: &'a Member,
        route: &'a GatewayRoute,
        attachments: &'b [Attachment<'a>],
    ) -> Self {
        Self { build, configurations, member, route, attachments, routing: MemberRoutes::default() }
    }

    /// An HTTPRoute without rules gets one from the API server, which has no backend.
    fn rules(&self) -> &'a [RouteRule] {
        static DEFAULT: std::sync::LazyLock<[RouteRule; 1]> = std::sync::LazyLock::new(Default::default);
        self.route.spec.rules.as_deref().unwrap_or(if self.member.kind() == Kind::HTTPRoute { &*DEFAULT } else { &[] })
    }

    pub fn rule_count(&self) -> usize {
        let matches: usize =
            self.rules().iter().map(|rule| rule.matches.as_ref().map_or(1, |all| all.len().max(1))).sum();
        matches * self.attachments.iter().map(|it| it.hosts.len().max(1)).sum::<usize>()
    }

    pub fn fault(&self, field: Field, fault: Fault) {
        self.build.fault_at(self.member.key(), field, fault);
    }

    pub fn build(mut self, listeners: &mut ListenerRules<'a>) -> MemberRoutes {
        for (index, rule) in self.rules().iter().enumerate() {
            self.add_rule(index, rule, listeners);
        }
        self.routing
    }

    fn add_rule(&mut self, index: usize, rule: &'a RouteRule, listeners: &mut ListenerRules<'a>) {
        let at = Field::nested(format_args!("spec.rules[{index}]"));
        let extension = self.extension(rule, &at);
        let (action, backend_ids) = self.action(rule, &at, &extension);
        let extension = extension.ok().flatten();
        let auth = extension.as_ref().and_then(|extension| self.auth(extension)).map(Arc::new);
        let matches = RuleMatch::all(self.member.kind(), rule.matches.as_deref());
        let of_extension = extension.as_ref().map_or(&[][..], |(configuration, _)| &configuration.spec.conditions);
        if let Some(unused) = of_extension.iter().position(|it| !matches.iter().any(|each| it.applies_to(each.index)))
            && let Some((configuration, _)) = &extension
        {
            let field = Field::nested(format_args!("spec.conditions[{unused}].matchIndexes"));
            let origin = Origin::new(Kind::ListenerRuleConfiguration, &configuration.metadata.key, field);
            self.build.fault(self.member.key(), origin, Fault::Ignored(IgnoredSetting::Condition(index)));
        }
        for written in matches {
            let position = written.index.filter(|_| written.is_written());
            let field = position.map_or_else(|| at.clone(), |position| at.child(format_args!("matches[{position}]")));
            if let Some((MatchType::PathPrefix, path)) = written.path().filter(|(_, path)| pattern::has_wildcard(path))
            {
                self.fault(field.child("path"), Fault::WildcardInPrefix(path.to_owned()));
            }
            let mut conditions = written.conditions();
            let applying = of_extension.iter().filter(|it| it.applies_to(written.index));
            conditions.others.extend(
                applying.filter_map(|it| Some(Condition::SourceIp(it.source_ip_config.as_ref()?.values.to_vec()))),
            );
            let any_host = Route {
                member: self.member.key().clone(),
                field,
                backend: String::new(),
                conditions,
                transforms: transforms(&rule.filters, written),
                auth: auth.clone(),
                action: action.clone(),
                backend_ids: Arc::clone(&backend_ids),
            };
            let mut by_host = HashMap::new();
            for Attachment { port, protocol, hosts } in self.attachments {
                for host in hosts.iter().map(|(host, _)| *host).pad_using(1, |_| "") {
                    let route = by_host.entry(host).or_insert_with(|| {
                        let mut route = any_host.clone();
                        route.conditions.hosts.values = Vec::from_iter((!host.is_empty()).then(|| host.to_owned()));
                        let route = Arc::new(route);
                        self.routing.routes.push(Arc::clone(&route));
                        route
                    });
                    let place = written.precedence(self.member, index, host);
                    listeners.entry((*port, *protocol)).or_default().push((place, Arc::clone(route)));
                }
            }
        }
    }

    fn extension(&self, rule: &'a RouteRule, at: &Field) -> Result<Option<Extension<'a>>, Unusable> {
        let unusable = |origin, fault| {
            self.build.fault(self.member.key(), origin, fault);
            Err(Unusable)
        };
        let own = |field| Origin::member(self.member.key(), field);
        let named = rule.filters.iter().enumerate().filter_map(|(index, it)| Some((index, it.rule_configuration()?)));
        let (index, name) = match named.at_most_one() {
            Ok(Some(only)) => only,
            Ok(None) => return Ok(None),
            Err(_) => return unusable(own(at.child("filters")), Fault::SeveralRuleConfigurations),
        };
        let (key, field) = (self.member.key().sibling(name), at.child(format_args!("filters[{index}]")));
        let found = match self.build.world.require::<ListenerRuleConfiguration>(&key) {
            Lookup::Found(found) => found,
            Lookup::Missing => return unusable(own(field), Fault::RuleConfigurationMissing(key)),
            Lookup::Unknown(_) => return Ok(None),
        };
        let in_it = |path| Origin::new(Kind::ListenerRuleConfiguration, &key, Field::At(path));
        if let Some(secret) = found.secret().filter(|secret| self.build.world.get::<Secret>(secret) == Lookup::Missing)
        {
            return unusable(in_it("spec.actions"), Fault::SecretMissing(secret));
        }
        // The lack of a status counts only beside a Gateway that has one, and so not in manifests.
        let is_judged =
            found.metadata.is_stored() && (found.status.is_some() || self.build.gateway.status.accepted().is_some());
        if is_judged && found.status.as_ref().is_none_or(|status| status.accepted != Some(true)) {
            let why = found.status.as_ref().and_then(|status| status.message.clone());
            return unusable(in_it("status"), Fault::RuleConfigurationRefused(why));
        }
        let tags = keyed(Some(Sourced { value: found.spec.tags.clone(), origin: in_it("spec.tags") }));
        for Sourced { value, origin } in reserved_tags(&tags, self.build.flags) {
            self.build.fault(self.member.key(), origin, Fault::Invalid(value));
        }
        Ok(Some((found, field)))
    }

    /// The rule's action, and the ids of its target groups: a fixed response, else a redirect, else a forward, else 500.
    fn action(
        &mut self,
        rule: &'a RouteRule,
        at: &Field,
        extension: &Result<Option<Extension<'a>>, Unusable>,
    ) -> (Action, Arc<[String]>) {
        let configuration = extension.as_ref().ok().and_then(Option::as_ref).map(|(configuration, _)| *configuration);
        let routing = configuration.and_then(|it| it.spec.actions.iter().find(|action| !action.authenticates()));
        let fixed = routing.and_then(|action| action.fixed_response_config.as_ref()).map(|response| {
            Action::FixedResponse(FixedResponse {
                status: response.status_code.to_string(),
                content_type: Some(response.content_type.clone().unwrap_or_else(|| "text/plain".into())),
                body: response.message_body.clone(),
            })
        });
        let redirect = self.redirect(rule, at, routing, fixed.is_some());
        if let (Some(configuration), [_]) = (configuration, &*rule.filters)
            && routing.is_some_and(|action| action.redirect_config.is_some())
            && self.member.kind() == Kind::HTTPRoute
        {
            let origin =
                Origin::new(Kind::ListenerRuleConfiguration, &configuration.metadata.key, Field::At("spec.actions"));
            self.build.fault(self.member.key(), origin, Fault::RedirectWithoutFilter);
        }
        let answer = fixed.or(redirect);
        let (targets, ids) =
            if extension.is_ok() { self.targets(rule, at, answer.is_none()) } else { Default::default() };
        if answer.is_some() || targets.iter().all(|target| target.weight == Some(0)) {
            let is_explained = answer.is_some() || extension.is_err() || targets.len() < rule.backend_refs.len();
            // A configuration that was not read may hold the response.
            let is_unknown = configuration.is_none() && rule.filters.iter().any(|it| it.extension_ref.is_some());
            if !is_explained && !is_unknown && routing.is_none_or(|action| action.redirect_config.is_none()) {
                self.fault(at.child("backendRefs"), Fault::NoBackend { has_weightless: !targets.is_empty() });
            }
            return (answer.unwrap_or_else(|| Action::plain_text("500", None)), Arc::default());
        }
        let sticky = routing.and_then(|action| action.forward_config.as_ref()?.target_group_stickiness_config.as_ref());
        let stickiness = sticky.filter(|it| it.enabled == Some(true)).map(|it| it.duration_seconds.unwrap_or(3600));
        (Action::Forward(Forward { targets, stickiness }), ids.into())
    }

    /// Checks the filters as LBC does, which stops reading them at a redirect, and reads none beside a fixed response.
    fn redirect(&self, rule: &RouteRule, at: &Field, routing: Option<&RuleAction>, is_fixed: bool) -> Option<Action> {
        let (is_http, mut redirect) = (self.member.kind() == Kind::HTTPRoute, None);
        for (index, filter) in rule.filters.iter().enumerate() {
            let (field, name) = (|| at.child(format_args!("filters[{index}]")), || filter.r#type.clone());
            match (filter.r#type.as_str(), &filter.request_redirect) {
                ("ExtensionRef", _) => {}
                ("URLRewrite", _) if is_http => {}
                _ if is_fixed || redirect.is_some() => {
                    self.fault(field(), Fault::Ignored(IgnoredSetting::Filter(name())))
                }
                ("RequestRedirect", Some(to)) if is_http => redirect = Some(self.destination(to, &field(), routing)),
                _ => self.fault(field(), Fault::FilterUnsupported(name())),
            }
        }
        redirect.map(|redirect| Action::Redirect(Box::new(redirect)))
    }

    fn destination(&self, to: &UrlChange, at: &Field, routing: Option<&RuleAction>) -> Redirect {
        let path =
            to.path.as_ref().and_then(|path| path.replace_full_path.as_ref().or(path.replace_prefix_match.as_ref()));
        if let Some(path) = path.filter(|path| pattern::has_wildcard(path)) {
            self.fault(at.child("requestRedirect.path"), Fault::WildcardInRedirect(path.clone()));
        }
        let protocol = to.scheme.as_ref().map(|scheme| scheme.to_uppercase());
        let implied_port = protocol.as_deref().map(|protocol| if protocol == "HTTPS" { 443 } else { 80 });
        if let Some(other) = protocol.as_deref().filter(|protocol| protocol.parse::<Protocol>().is_err()) {
            let problem = ValueError::new(format!("{} is not a scheme of HTTP", quoted(other)), "http or https");
            self.fault(at.child("requestRedirect.scheme"), Fault::Invalid(problem));
        }
        let query = routing.and_then(|action| action.redirect_config.as_ref());
        Redirect {
            status: format!("HTTP_{}", to.status_code.unwrap_or(302)),
            protocol,
            host: to.hostname.clone(),
            port: to.port.or(implied_port).map(|port| port.to_string()),
            path: to.path.as_ref().and_then(|path| path.replace_full_path.clone()),
            query: query.map(|config| config.query.clone().unwrap_or_else(|| "#{query}".into())),
        }
    }

    fn auth(&self, (configuration, field): &Extension<'_>) -> Option<Auth> {
        let (index, action) = configuration.spec.actions.iter().find_position(|action| action.authenticates())?;
        let at = Field::nested(format_args!("spec.actions[{index}]"));
        let origin = Origin::new(Kind::ListenerRuleConfiguration, &configuration.metadata.key, at);
        let session = |choice: &Option<String>| AuthSession {
            on_unauthenticated: choice.clone().map(|value| Sourced { value, origin: origin.clone() }),
            scope: None,
            cookie: None,
            timeout_seconds: None,
        };
        let method = match (&action.authenticate_oidc_config, &action.authenticate_cognito_config) {
            (Some(oidc), _) => {
                let value = Oidc {
                    issuer: oidc.issuer.clone(),
                    authorization_endpoint: oidc.authorization_endpoint.clone(),
                    token_endpoint: oidc.token_endpoint.clone(),
                    user_info_endpoint: oidc.user_info_endpoint.clone(),
                    secret_name: oidc.secret.name.to_string(),
                    ..Oidc::default()
                };
                AuthMethod::Oidc(Sourced { value, origin: origin.clone() }, session(&oidc.on_unauthenticated_request))
            }
            (_, Some(cognito)) => {
                let value = Cognito {
                    user_pool_arn: cognito.user_pool_arn.clone(),
                    user_pool_client_id: cognito.user_pool_client_id.clone(),
                    user_pool_domain: cognito.user_pool_domain.clone(),
                    ..Cognito::default()
                };
                AuthMethod::Cognito(
                    Sourced { value, origin: origin.clone() },
                    session(&cognito.on_unauthenticated_request),
                )
            }
            _ if action.jwt_validation_config.is_some() => AuthMethod::Jwt,
            _ => AuthMethod::Unusable,
        };
        Some(Auth { origin: Origin::member(self.member.key(), field.clone()), method })
    }
}

impl RouteFilter {
    /// The name of the ListenerRuleConfiguration that the filter refers to, if it spells the group and kind right.
    pub fn rule_configuration(&self) -> Option<&str> {
        const KIND: Kind = Kind::ListenerRuleConfiguration;
        let reference = self.extension_ref.as_ref().filter(|_| self.r#type == "ExtensionRef")?;
        let is_lbcs =
            reference.group.as_deref() == Some(KIND.api().group()) && reference.kind.as_deref() == Some(KIND.into());
        is_lbcs.then_some(&reference.name)
    }
}

/// The rewrites of a rule. LBC turns a redirect's prefix replacement into one too.
fn transforms(filters: &[RouteFilter], written: RuleMatch<'_>) -> Vec<Transform> {
    let Some((_, prefix)) = written.path() else { return Vec::new() };
    let of_path = |change: &PathChange| {
        let rewrite = match (&change.replace_full_path, change.replace_prefix_match.as_deref()?) {
            (Some(_), _) => return None,
            (None, "") => "/".to_owned(),
            (None, new) if new.ends_with('/') => new.to_owned(),
            (None, new) => format!("{new}$2"),
        };
        Some((TransformedPart::Url, format!("(^{prefix}(/)?)"), rewrite))
    };
    let all = filters.iter().flat_map(|filter| {
        let (path, host) =
            filter.url_rewrite.as_ref().map_or((None, None), |it| (it.path.as_ref(), it.hostname.clone()));
        let whole = path.and_then(|path| path.replace_full_path.clone());
        [
            whole.map(|new| (TransformedPart::Url, "^([^?]*)".to_owned(), new)),
            path.and_then(of_path),
            host.map(|new| (TransformedPart::Host, ".*".to_owned(), new)),
            filter.request_redirect.as_ref().and_then(|it| of_path(it.path.as_ref()?)),
        ]
    });
    all.flatten().map(|(part, from, to)| Transform { part, rewrites: vec![(from, to)] }).collect()
}
