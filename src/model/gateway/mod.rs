//! The front end for Gateways: from a Gateway, its routes and LBC's configuration objects to the [`GroupModel`].
//!
//! It follows LBC's pipeline, but goes on past a fault, so that all of them can be reported.

mod backends;
mod fault;
mod listeners;
mod matches;
mod membership;
mod rules;
mod settings;
mod status;
mod targets;
mod terms;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use itertools::Itertools;

pub use self::fault::{BackendFault, GatewayFault, GatewayFaultKind, IgnoredSetting, ListenerFault, Rejection};
use self::listeners::{Attachment, Listeners};
pub use self::membership::{gateway_memberships, members_naming, missing_parents};
use self::rules::RouteBuilder;
use self::settings::Configurations;
pub use self::terms::in_gateway_terms;
use super::objects::Gateway;
use super::settings::ListenerSettings;
use super::{
    Coverage, CoverageGap, DefaultAction, Field, Group, GroupModel, Kind, LbcFlags, Listener, Member, MemberConfig,
    ObjectKey, Origin, Protocol, Reader, Sourced,
};

/// The most rules that are built for one Gateway. It is far above AWS's quota, and bounds the work.
const MAX_RULES: usize = 100_000;
const MAX_RULES_OF_ROUTE: usize = 5_000;

/// What only a Gateway's model has.
#[derive(Debug, Default)]
pub struct GatewayModel {
    pub faults: Vec<GatewayFault>,
    /// Whether the class, and every configuration that it or the Gateway names, was found.
    pub has_all_settings: bool,
}

/// A member's hosts on one HTTPS port of a Gateway.
#[derive(Debug)]
pub struct SecurePort {
    pub port: u16,
    pub hosts: Vec<(String, Field)>,
    /// The certificates that are named for the port, which turn discovery off for all its hosts.
    pub explicit: Option<Arc<Sourced<Vec<String>>>>,
}

/// The inputs of a Gateway's build, and the faults found so far.
struct Build<'a> {
    gateway: &'a Gateway,
    /// The Gateway's key as a member.
    key: &'a ObjectKey,
    flags: &'a LbcFlags,
    world: &'a Reader<'a>,
    faults: RefCell<Vec<GatewayFault>>,
    /// The backend id that each `targetGroupName` was first given to.
    target_group_names: RefCell<HashMap<&'a str, String>>,
}

impl Build<'_> {
    fn fault(&self, member: &ObjectKey, origin: Origin, kind: GatewayFaultKind) {
        self.faults.borrow_mut().push(GatewayFault { member: member.clone(), origin, kind });
    }

    /// Notes a fault in a field of the member itself.
    fn fault_at(&self, member: &ObjectKey, field: Field, kind: GatewayFaultKind) {
        self.fault(member, Origin::member(member, field), kind);
    }

    /// Notes the kinds of member that may have gone unseen. Files are taken to hold the members that matter, unless
    /// they are a dump without any route.
    fn note_unseen_members(&self, listeners: &Listeners<'_>) {
        let sets = self.gateway.spec.allowed_listeners.as_ref().map(|_| Kind::ListenerSet);
        let is_absent = |kind: &Kind| self.world.coverage(*kind).gap() == Some(CoverageGap::NotInFiles);
        if self.gateway.metadata.is_stored() && Kind::ROUTES.iter().all(is_absent) {
            self.world.note_blind_spot(Kind::HTTPRoute, CoverageGap::NotInFiles);
        }
        for kind in Kind::ROUTES.into_iter().chain(sets) {
            match self.world.coverage(kind) {
                Coverage::Namespace(read) if sets.is_none() && listeners.admit_only(read) => {}
                Coverage::Unchecked(CoverageGap::NotInFiles | CoverageGap::NotInstalled) => {}
                coverage => coverage.gap().into_iter().for_each(|gap| self.world.note_blind_spot(kind, gap)),
            }
        }
    }
}

pub(super) fn build<'a>(group: &'a Group, flags: &'a LbcFlags, world: &'a Reader<'a>) -> Option<GroupModel> {
    let own = group.members.first()?;
    let (faults, target_group_names) = Default::default();
    let build = Build { gateway: own.gateway()?, key: own.key(), flags, world, faults, target_group_names };
    let configurations = Configurations::resolve(&build);
    let mut listeners = Listeners::of(&build, group);
    build.note_unseen_members(&listeners);

    let (mut configs, mut rules, mut room) = (Vec::new(), BTreeMap::<_, Vec<_>>::new(), MAX_RULES);
    let routes = group.members.iter().filter_map(|member| Some((member, member.route()?)));
    for (member, route) in routes.sorted_by_key(|(member, _)| member.age_key()) {
        let attachments = listeners.attach(&build, member, route);
        let mut config = MemberConfig::blank(member, ports_of(member, &attachments));
        for Attachment { port, protocol, hosts } in &attachments {
            rules.entry((*port, *protocol)).or_default();
            if *protocol == Protocol::Https {
                let own = hosts.iter().filter_map(|(host, index)| {
                    Some(((*host).to_owned(), Field::nested(format_args!("spec.hostnames[{}]", (*index)?))))
                });
                config.secure_ports.push(configurations.secure_port(*port, own.collect()));
            }
        }
        let builder = RouteBuilder::new(&build, &configurations, member, route, &attachments);
        match builder.rule_count() {
            0 => {}
            count if count > room.min(MAX_RULES_OF_ROUTE) => {
                build.fault_at(member.key(), Field::At("spec.rules"), GatewayFaultKind::TooManyRules(count));
            }
            count => {
                room -= count;
                config.routing = builder.build(&mut rules);
            }
        }
        configs.push(config);
    }

    let ports: BTreeMap<_, _> = rules.keys().copied().collect();
    let mut owners = listeners.owner_configs(&build, &configurations, &ports, &configs);
    if let Some(config) = owners.first_mut() {
        configurations.apply(&build, config, &ports, &listeners);
    }
    let listeners = rules.into_iter().map(|((port, protocol), mut rules)| {
        rules.sort_by(|a, b| a.0.cmp(&b.0));
        let explicit = configurations.certificates(port).filter(|_| protocol == Protocol::Https);
        Listener {
            port,
            protocol,
            certificates: explicit.iter().flat_map(|arns| &arns.value).unique().cloned().collect(),
            rules: rules.into_iter().map(|(_, route)| route).collect(),
            default: DefaultAction::NotFound,
        }
    });
    let listeners = listeners.collect();
    owners.append(&mut configs);
    let gateway = GatewayModel { faults: build.faults.take(), has_all_settings: configurations.is_whole };
    // A Gateway that is being deleted asks for nothing, though its faults can hold the deletion up.
    let (configs, listeners) = match own.metadata().is_terminating() {
        true => (owners.into_iter().take(1).collect(), Vec::new()),
        false => (owners, listeners),
    };
    Some(GroupModel { gateway: Some(gateway), ..GroupModel::new(configs, listeners) })
}

fn ports_of(member: &Member, attachments: &[Attachment<'_>]) -> ListenerSettings {
    let ports = attachments.iter().map(|it| (it.port, it.protocol)).collect();
    ListenerSettings::on(Sourced { value: ports, origin: Origin::member(member.key(), Field::At("spec.parentRefs")) })
}
