//! A group's ALB configuration, in the form in which two are compared.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;

use crate::diagnose::CheckContext;
use crate::model::settings::{AnnotationScope, KnownAnnotation, Scheme, SettingKey, SourcedMap, TargetSettings};
use crate::model::{
    ALB_PREFIX, AlbAddress, LbcChange, LbcFlags, Listener, MemberConfig, ObjectKey, Origin, Quotas, Route,
};

#[derive(Default)]
pub struct GroupConfig {
    pub members: BTreeSet<ObjectKey>,
    pub is_gateway: bool,
    /// `None` if the group has no ALB.
    pub scheme: Option<Scheme>,
    /// The scheme of the ALB that exists, from AWS or from the members' address.
    pub deployed_scheme: Option<Scheme>,
    /// The shared settings. One has several values while members disagree.
    pub settings: BTreeMap<SettingKey, Vec<ClaimedValue>>,
    /// Each member's settings of target groups and authentication, by name.
    pub member_settings: BTreeMap<(ObjectKey, String), String>,
    pub listeners: Vec<Listener>,
    /// By port, the certificates' ARNs, or the hosts for which one is yet to be discovered.
    pub certificates: BTreeSet<(u16, String)>,
    /// The certificate slots that are needed. `None` if that depends on a discovery that could not be repeated.
    pub slots: Option<usize>,
    /// `None` if the account's quotas were not read.
    pub quotas: Option<Quotas>,
    pub flags: LbcFlags,
}

/// A value of a shared setting, with the oldest member that sets it.
pub struct ClaimedValue {
    pub value: String,
    pub ingress: ObjectKey,
    pub origin: Origin,
}

/// Every route with its listener, in the order in which the ALB evaluates them.
pub fn routes_of(listeners: &[Listener]) -> impl Iterator<Item = (&Listener, &Arc<Route>)> {
    listeners.iter().flat_map(|it| it.rules.iter().chain(it.default.route()).map(move |route| (it, route)))
}

/// How many target groups the routes of these listeners need.
pub fn count_target_groups(listeners: &[Listener]) -> usize {
    let routes = routes_of(listeners).map(|(_, route)| route);
    routes.flat_map(|route| route.action.targets().iter().map(|it| (&route.member, &it.target))).unique().count()
}

impl GroupConfig {
    /// The configuration that the owner would deploy next.
    pub(in crate::diagnose) fn of(cx: &CheckContext<'_>) -> Self {
        let (model, required) = (cx.model, &cx.resources.required_certs);
        let claims = model.by_age().flat_map(|config| config.claims.iter().map(move |claim| (config.key(), claim)));
        let mut settings = BTreeMap::<_, Vec<_>>::new();
        for (ingress, claim) in claims.unique_by(|(_, claim)| (&claim.setting, &claim.value)) {
            let (value, ingress, origin) = (claim.value.clone(), ingress.clone(), claim.origin.clone());
            settings.entry(claim.setting.clone()).or_default().push(ClaimedValue { value, ingress, origin });
        }
        let asked = model.by_age().find_map(|config| Some(config.load_balancer.scheme.as_ref()?.value));
        let published = cx.group.members.iter().find_map(|member| AlbAddress::parse(member.address()?));
        let certificates = required.iter().flat_map(|certs| {
            let undiscovered = certs.hosts.iter().filter(|_| !certs.is_complete).map(|(host, _)| format!("for {host}"));
            certs.ports.iter().copied().cartesian_product(certs.arns.iter().cloned().chain(undiscovered).collect_vec())
        });
        let slots = required.iter().flat_map(|certs| certs.attachments()).unique().count();
        Self {
            members: cx.group.active().map(|member| member.key().clone()).collect(),
            is_gateway: cx.group.id.is_gateway(),
            scheme: asked
                .or(cx.flags.default_scheme.parse().ok())
                .filter(|_| cx.group.staying().next().is_some() && !model.configs.is_empty()),
            deployed_scheme: cx.resources.own().next().map(|alb| alb.balancer.scheme).or(published.map(|it| it.scheme)),
            settings,
            member_settings: model.configs.iter().flat_map(|config| member_settings(config, cx.flags)).collect(),
            listeners: model.listeners.clone(),
            certificates: certificates.collect(),
            slots: required.iter().all(|certs| certs.is_complete).then_some(slots),
            quotas: cx.resources.quotas,
            flags: cx.flags.clone(),
        }
    }

    pub fn listener(&self, port: u16) -> Option<&Listener> {
        self.listeners.iter().find(|listener| listener.port == port)
    }

    pub fn routes(&self) -> impl Iterator<Item = (&Listener, &Arc<Route>)> {
        routes_of(&self.listeners)
    }

    pub fn values(&self, key: &SettingKey) -> &[ClaimedValue] {
        self.settings.get(key).map_or(&[], Vec::as_slice)
    }

    /// Where a shared setting has to be written, for a fix.
    pub fn place_of_settings(&self) -> &'static str {
        if self.is_gateway { "in the LoadBalancerConfiguration" } else { "on a member that stays" }
    }

    /// Whether the ALB keeps a setting's value when no member sets it any more.
    pub fn keeps_unset(&self, key: &SettingKey) -> bool {
        match key.name() {
            "wafv2-acl-arn" | "wafv2-acl-name" | "waf-acl-id" | "shield-advanced-protection" => {
                self.flags.has(LbcChange::WebAclNone) && !self.is_gateway
            }
            "mutual-authentication" => self.flags.has(LbcChange::MutualTlsOptional),
            name => matches!(name, "load-balancer-attributes" | "listener-attributes" | "load-balancer-name"),
        }
    }
}

fn member_settings(config: &MemberConfig, flags: &LbcFlags) -> Vec<((ObjectKey, String), String)> {
    let is_shown = |name: &&str| {
        let known = KnownAnnotation::find(name).filter(|known| flags.reads(known));
        known.is_some_and(|it| it.scope == AnnotationScope::Service || it.name == "jwt-validation")
            && *name != "target-type"
    };
    if config.member.gateway().is_some() {
        let backends = config.routing.backends.iter();
        let settings = backends.flat_map(|((service, port), backend)| {
            target_settings(&backend.settings).map(move |(name, value)| (format!("{name} of {service}:{port}"), value))
        });
        return settings.map(|(name, value)| ((config.key().clone(), name), value)).collect();
    }
    let services = config.routing.services().map(|service| (Some(&service.metadata.key), &service.metadata));
    let annotated = [(None, config.member.metadata())].into_iter().chain(services).flat_map(|(service, metadata)| {
        metadata.annotations.iter().filter_map(move |(key, value)| {
            let name = key.strip_prefix(ALB_PREFIX).filter(is_shown)?;
            Some((service.map_or(name.to_owned(), |service| format!("{name} on Service {service}")), value.clone()))
        })
    });
    let types = config.routing.backends.iter().filter_map(|((service, port), backend)| {
        Some((format!("target-type of {service}:{port}"), backend.settings.target_type()?.to_string()))
    });
    annotated.chain(types).map(|(name, value)| ((config.key().clone(), name), value)).collect()
}

/// The settings of a route's target group, which a Gateway has from several objects.
fn target_settings(settings: &TargetSettings) -> impl Iterator<Item = (&'static str, String)> + use<> {
    let health = &settings.health_check;
    let port = health.port.as_ref().map(|port| format!(" on port {}", port.value)).unwrap_or_default();
    let (protocol, path, codes) =
        (health.protocol.unwrap_or(settings.protocol), settings.health_path(), settings.success_codes());
    let (interval, timeout) = (health.interval_seconds(), health.timeout_seconds());
    let pairs = |map: &SourcedMap| map.iter().map(|(key, it)| format!("{key}={}", it.value)).join(",");
    let all = [
        ("targetType", settings.target_type().map(|it| it.to_string()).unwrap_or_default()),
        ("protocol", format!("{} {}", settings.protocol, settings.version())),
        ("health check", format!("{protocol} {path}{port} for {codes}, every {interval}s within {timeout}s")),
        ("targetGroupAttributes", pairs(&settings.attributes)),
        ("tags", pairs(&settings.tags)),
    ];
    all.into_iter()
}
