//! A group's desired state, copied out of the World so that it can be stored and compared.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;

use super::target_groups::spec::TargetGroupSpec;
use crate::diagnose::{CheckedGroup, is_engine_event};
use crate::model::aws::CertificateStatus;
use crate::model::objects::{Event, Ingress, PortRef, Secret, Service, ServiceType};
use crate::model::settings::{
    self, ANNOTATIONS, AlbSettings, KnownAnnotation, Scheme, SettingKey, SubnetSetting, support,
};
use crate::model::{
    APPROVE_SCHEME, AlbMove, CoverageGap, ForwardTarget, GroupId, HoldReason, Kind, Lookup, MAX_MANAGED_RULES, Member,
    MemberConfig, MemberState, ObjectKey, ObjectRef, Protocol, RETRY_AT, Reader, Route, SKIP_AWAIT, World,
};

#[derive(Clone, Debug, PartialEq)]
pub struct DesiredGroup {
    pub group: GroupId,
    /// The members that are not leaving the group, in rule order.
    pub staying: Vec<DesiredMember>,
    /// The settings that the first member's IngressClassParams impose on the whole group.
    pub params_settings: AlbSettings,
    /// The state of every member's Ingress, including members that only wait for their finalizer's removal.
    pub ingress_states: BTreeMap<ObjectKey, IngressState>,
    /// Whether a referenced Secret is still being fetched.
    pub loading: bool,
}

/// The inputs of one member's reconcile. The engine writes none of them, so any change is a reason to retry at once.
#[derive(Clone, Debug, PartialEq)]
pub struct DesiredMember {
    pub key: ObjectKey,
    pub created: Timestamp,
    /// Why the member is held back, if a check found a fault or a Secret cannot be read.
    pub hold: Option<HoldReason>,
    /// Whether the member's class is valid, so that it may be given the finalizer.
    pub claimable: bool,
    /// The member's listen ports. Empty if they cannot be read.
    pub ports: BTreeMap<u16, Protocol>,
    /// The member's hosts in lower case, without those given as regular expressions.
    pub hosts: BTreeSet<String>,
    /// The ARNs of the explicit certificates. Empty if certificates are to be discovered.
    pub certificates: Vec<String>,
    /// The issued certificates that could serve the member, as last polled from AWS.
    pub certificates_seen: BTreeSet<String>,
    pub routes: Vec<Arc<Route>>,
    pub default: Option<Arc<Route>>,
    ordered: Vec<Arc<Route>>,
    pub target_groups: BTreeMap<(ObjectKey, PortRef), TargetGroupSpec>,
    /// The backends that the soft gates wait for.
    pub awaited_backends: BTreeSet<(ObjectKey, PortRef)>,
    /// The version of each OIDC Secret.
    pub secrets: BTreeMap<ObjectKey, String>,
    /// The shared ALB settings that the member asks for.
    pub settings: AlbSettings,
    pub subnets: Option<SubnetSetting>,
    /// The shared settings for which the member may have a value that cannot be read.
    pub unreadable: BTreeSet<&'static str>,
    /// Whether the member asks for an ALB-wide access control that the engine cannot apply.
    pub unprotectable: bool,
    pub approved_scheme: Option<Scheme>,
    pub skip_await: bool,
    pub retry_at: Option<String>,
}

/// The parts of an Ingress that the engine writes.
#[derive(Clone, Debug, PartialEq)]
pub struct IngressState {
    pub uid: String,
    pub version: String,
    pub finalizers: Vec<String>,
    /// Whether the Ingress holds the group's finalizer.
    pub claimed: bool,
    pub address: Option<String>,
    pub alb_move: Option<AlbMove>,
    /// The message of the engine's latest Event.
    pub last_event: Option<String>,
}

impl DesiredGroup {
    /// The desired state of a group that has no members left, but may still have resources to delete.
    pub fn none(group: GroupId) -> Self {
        Self {
            group,
            staying: Vec::new(),
            params_settings: AlbSettings::default(),
            ingress_states: BTreeMap::new(),
            loading: false,
        }
    }

    pub fn of(examination: &CheckedGroup, world: &World, now: Timestamp) -> Self {
        let CheckedGroup { group, model, faults } = examination;
        let faults =
            faults.iter().rev().filter_map(|it| Some((it.culprit.as_ref()?, &it.message))).collect::<BTreeMap<_, _>>();
        let hold =
            |config: &MemberConfig| faults.get(config.key()).map(|message| HoldReason::Fault((*message).clone()));
        let mut secrets = model.configs.iter().flat_map(secrets_of);
        Self {
            group: group.id.clone(),
            staying: model.configs.iter().map(|config| DesiredMember::of(config, hold(config), world, now)).collect(),
            params_settings: model.configs.first().map(|first| params_settings(&first.member)).unwrap_or_default(),
            ingress_states: group.members.iter().map(|it| (it.key().clone(), IngressState::of(it, world))).collect(),
            loading: secrets.any(|key| world.get::<Secret>(&key) == Lookup::Unknown(CoverageGap::Loading)),
        }
    }

    pub fn member(&self, key: &ObjectKey) -> Option<&DesiredMember> {
        self.staying.iter().find(|member| member.key == *key)
    }

    /// Whether a member that stays holds the finalizer.
    pub fn has_claimed_member(&self) -> bool {
        self.staying.iter().any(|member| self.ingress_states.get(&member.key).is_some_and(|state| state.claimed))
    }

    /// The members that have left the group and still hold its finalizer.
    pub fn leaving(&self) -> impl Iterator<Item = (&ObjectKey, &IngressState)> {
        let staying: BTreeSet<_> = self.staying.iter().map(|member| &member.key).collect();
        self.ingress_states.iter().filter(move |(key, state)| state.claimed && !staying.contains(key))
    }
}

impl IngressState {
    fn of(member: &Member, world: &World) -> Self {
        let metadata = member.metadata();
        let events = world.about::<Event>(&ObjectRef::new(Kind::Ingress, member.key().clone()));
        let own = events.filter(|event| is_engine_event(event) && event.involved_object.uid == metadata.uid);
        Self {
            uid: metadata.uid.clone().unwrap_or_default(),
            version: metadata.resource_version.clone().unwrap_or_default(),
            finalizers: metadata.finalizers.clone(),
            claimed: member.claimed,
            address: member.address().map(str::to_lowercase),
            alb_move: AlbMove::of(metadata),
            last_event: own.max_by_key(|event| event.last_seen()).map(|event| event.message.clone()),
        }
    }
}

impl DesiredMember {
    fn of(config: &MemberConfig, hold: Option<HoldReason>, world: &World, now: Timestamp) -> Self {
        let MemberConfig { member, listeners, routing, .. } = config;
        let metadata = member.metadata();
        let unreadable = unreadable(config);
        // Some settings apply even while their member is held back.
        let claims = config.claims.iter().filter(|it| support::is_deployed(&it.setting));
        let claims = claims.filter(|claim| !support::holds_reference(claim));
        let claims: AlbSettings = claims.map(|claim| (claim.setting.clone(), claim.value.clone())).collect();
        let secrets: BTreeMap<_, _> = secrets_of(config).map(|key| (key.clone(), world.get::<Secret>(&key))).collect();
        let unread = secrets.iter().find(|(_, secret)| matches!(secret, Lookup::Unknown(_)));
        let backends = routing.backends.iter();
        let target_groups = backends.filter_map(|(id, it)| Some((id.clone(), TargetGroupSpec::of(&id.1, it)?)));
        let subnets = config.load_balancer.subnets.as_ref().filter(|_| claims.value("subnets", None).is_some());
        let hold = hold
            .or_else(|| (!member.is_active()).then(|| HoldReason::Fault("Its class or group name is invalid".into())));
        let hosts = config.hosts().map(str::to_lowercase).unique();
        // A held-back member may have any number of hosts. They are capped, to keep the group's planning fast.
        let hosts = hosts.take(if hold.is_some() { MAX_MANAGED_RULES } else { usize::MAX }).collect();
        Self {
            key: config.key().clone(),
            created: member.age_key().0,
            hold: hold.or_else(|| unread.map(|(key, _)| HoldReason::Unread(format!("Secret {key}")))),
            claimable: member.is_active(),
            ports: listeners.ports().collect(),
            hosts,
            certificates: listeners.certificates.explicit().iter().unique().cloned().collect(),
            certificates_seen: certificates_seen(config, &Reader::new(world, now)),
            routes: routing.routes.clone(),
            default: routing.default.clone(),
            ordered: routing.ordered.clone(),
            target_groups: target_groups.collect(),
            awaited_backends: awaited_backends(member.ingress(), world),
            secrets: secrets.iter().filter_map(|(key, it)| Some((key.clone(), version(it.clone().found()?)))).collect(),
            settings: claims,
            subnets: subnets.map(|subnets| subnets.value.clone()),
            unprotectable: unreadable.iter().any(|name| support::is_access_control(name))
                || support::unimplemented_protections(config).any(|origin| origin.field.short() != "jwt-validation"),
            unreadable,
            approved_scheme: metadata.annotation(APPROVE_SCHEME).and_then(|scheme| scheme.parse().ok()),
            skip_await: metadata.annotation(SKIP_AWAIT) == Some("true"),
            retry_at: metadata.annotation(RETRY_AT).map(Into::into),
        }
    }

    /// The member's routes in rule order, including the default backend and invalid routes.
    pub fn all_routes(&self) -> impl Iterator<Item = &Arc<Route>> {
        self.ordered.iter()
    }

    pub fn named_targets(&self) -> impl Iterator<Item = &ForwardTarget> {
        self.all_routes().flat_map(|route| route.action.named_targets())
    }

    /// Whether a route matches the host. A host named only for TLS, or by a rule without paths, has no route.
    pub fn has_route_on(&self, host: &str) -> bool {
        self.all_routes().flat_map(|route| &route.conditions.hosts.values).any(|it| it.eq_ignore_ascii_case(host))
    }

    /// Whether the member has rules without a host, which go on every ALB of the group.
    pub fn has_hostless_rules(&self) -> bool {
        self.all_routes().any(|route| route.conditions.hosts.is_empty())
    }

    pub fn https_ports(&self) -> impl Iterator<Item = u16> {
        self.ports.iter().filter(|(_, protocol)| **protocol == Protocol::Https).map(|(port, _)| *port)
    }
}

fn secrets_of(config: &MemberConfig) -> impl Iterator<Item = ObjectKey> {
    let secure = config.routing.all().filter(|_| config.listeners.listens_on(Protocol::Https));
    let names = secure.filter_map(|route| route.oidc()).map(|oidc| &oidc.value.secret_name);
    names.filter(|name| !name.is_empty()).map(|name| config.key().sibling(name))
}

fn certificates_seen(config: &MemberConfig, world: &Reader<'_>) -> BTreeSet<String> {
    let named = config.listeners.certificates.explicit();
    let hosts = config.member.hosts().filter(|_| named.is_empty());
    let explicit = named.iter().filter_map(|arn| world.certificate(arn).found());
    let seen = explicit.chain(hosts.flat_map(|host| world.certificates_for(host)));
    seen.filter(|it| it.status == CertificateStatus::Issued).map(|it| it.arn.clone()).collect()
}

fn version(secret: &Arc<Secret>) -> String {
    secret.metadata.uid.iter().chain(&secret.metadata.resource_version).join("/")
}

fn unreadable(config: &MemberConfig) -> BTreeSet<&'static str> {
    let metadata = config.member.metadata();
    let is_unreadable = |name: &str| {
        // IngressClassParams that were deleted may have set anything.
        matches!(config.member.state, MemberState::InvalidClass(_))
            && config.claims.iter().all(|it| it.setting.name() != name)
            || config.invalid.iter().any(|it| {
                it.origin.field.short().starts_with(name) || it.origin.object.kind == Kind::IngressClassParams
            })
            || config.claims.iter().any(|it| it.setting.name() == name && support::holds_reference(it))
            || config.listeners.ports.is_none() && metadata.alb_annotation(name).is_some()
    };
    let deployed = ANNOTATIONS.iter().filter(|known| known.is_deployed());
    deployed.map(KnownAnnotation::stem).filter(|name| is_unreadable(name)).collect()
}

/// The Service ports whose pods an Ingress waits for. Actions, resources and ExternalName Services have no pods.
pub fn awaited_backends(ingress: &Ingress, world: &World) -> BTreeSet<(ObjectKey, PortRef)> {
    let is_external = |key: &ObjectKey| {
        world.get::<Service>(key).found().is_some_and(|it| it.spec.r#type == ServiceType::ExternalName)
    };
    let direct = ingress.backends().filter_map(|backend| backend.service_port());
    direct.map(|(name, port)| (ingress.key().sibling(name), port)).filter(|(key, _)| !is_external(key)).collect()
}

fn params_settings(first: &Member) -> AlbSettings {
    let Some(params) = &first.params else { return AlbSettings::default() };
    let listeners = params.spec.listeners.iter();
    let of_listeners = listeners.map(|it| ("listener-attributes", it.port.try_into().ok(), &it.listener_attributes));
    let lists = of_listeners.chain([("load-balancer-attributes", None, &params.spec.load_balancer_attributes)]);
    let entries = lists.flat_map(|(name, port, list)| {
        settings::pairs(list).into_iter().map(move |(key, value)| (SettingKey::new(name, port, Some(&key)), value))
    });
    entries.filter(|(key, value)| !support::is_reference(&format!("{key}{value}"))).collect()
}
