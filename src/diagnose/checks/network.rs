//! Subnets and security groups that an Ingress names: whether AWS has them, and what they admit.

use itertools::Itertools;

use super::events::causes::{SECURITY_GROUP, SUBNETS};
use crate::diagnose::code::codes;
use crate::diagnose::hops::HopKind;
use crate::diagnose::{CheckContext, Finding, Impact, Severity};
use crate::model::aws::{AwsReadUnit, NetworkName};
use crate::model::settings::SubnetSetting;
use crate::model::{MemberConfig, ObjectKey, Origin, Owner, Sourced};
use crate::text::{quoted, some_of};

codes! {
    LISTENER_PORT_CLOSED = "listener-port-closed" {
        title: "The ALB's own security groups admit nothing on a listener's port",
        meaning: "With the security-groups annotation LBC opens no port itself, so connections to this one time out.",
        remedy: "Add an inbound rule for the port to one of the security groups.",
    }
    BACKEND_RULES_UNMANAGED = "backend-rules-unmanaged" {
        title: "Nobody is known to let the ALB reach its targets",
        meaning: "With the security-groups annotation LBC stops adding rules to the security groups of nodes and pods. \
            Unless those admit the ALB, requests end in a 504. Beside targets that time out, it is given as their cause.",
        remedy: "Set manage-backend-security-group-rules to true, or admit the ALB's security group at the targets.",
    }
}

/// The most names that are looked up for one annotation. An ALB takes five security groups, and a subnet in each zone.
const MAX_NAMES: usize = 10;

/// The subnets and security groups that the members name. albscope's engine looks up those of its own groups.
pub fn names<'a>(cx: &CheckContext<'a>) -> impl Iterator<Item = (NetworkName, &'a ObjectKey, &'a Origin)> {
    let of_member = |config: &'a MemberConfig| {
        let subnets = config.load_balancer.subnets.iter().map(|Sourced { value, origin }| match value {
            SubnetSetting::Listed(names) => (names, origin, NetworkName::Subnet as fn(_) -> _),
            SubnetSetting::Selected(selector) => (&selector.ids, origin, NetworkName::Subnet as fn(_) -> _),
        });
        let groups = config.load_balancer.security_groups.iter();
        let lists = subnets.chain(groups.map(|it| (&it.value, &it.origin, NetworkName::SecurityGroup as fn(_) -> _)));
        lists.flat_map(move |(names, origin, kind)| {
            names.iter().take(MAX_NAMES).map(move |name| (kind(name.clone()), config.key(), origin))
        })
    };
    let is_checked = cx.group.id.owner.runs_lbc();
    cx.model.configs.iter().filter(move |_| is_checked).flat_map(of_member)
}

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    findings.extend(unmanaged_backend_rules(cx));
    if cx.resources.is_trusted() {
        findings.extend(
            names(cx).filter_map(|(name, ingress, origin)| Some(absent(cx, name)?.blame_origin(ingress, origin))),
        );
        findings.extend(closed_ports(cx));
    }
}

fn absent(cx: &CheckContext<'_>, name: NetworkName) -> Option<Finding> {
    let (code, kind, prefix, text) = match &name {
        NetworkName::Subnet(text) => (SUBNETS, "subnet", "subnet-", text),
        NetworkName::SecurityGroup(text) => (SECURITY_GROUP, "security group", "sg-", text),
    };
    // A manifest that is not applied cannot be newer than what it names.
    let is_proposed = cx.group.members.iter().any(|member| member.metadata().is_proposed);
    if cx.world.exists(&name)? || !(is_proposed || cx.is_current(AwsReadUnit::Network(name.clone()))) {
        return None;
    }
    let (by, region) =
        (if text.starts_with(prefix) { "id" } else { "Name tag" }, cx.resources.identity.region.as_deref()?);
    let finding = Finding::blocking(code, format!("No {kind} in {region} has the {by} {}", quoted(text)));
    Some(finding.fix(format!("Name a {kind} of the cluster's VPC, by its id or by its Name tag.")))
}

/// The first member that names security groups of its own, with those groups.
fn own_groups<'a>(cx: &CheckContext<'a>) -> Option<(&'a MemberConfig, &'a Sourced<Vec<String>>)> {
    let mut named = cx.model.configs.iter().filter_map(|it| Some((it, it.load_balancer.security_groups.as_ref()?)));
    named.find(|(_, groups)| !groups.value.is_empty()).filter(|_| cx.group.id.owner.runs_lbc())
}

fn closed_ports(cx: &CheckContext<'_>) -> Option<Finding> {
    let (config, named) = own_groups(cx)?;
    let found = named.value.iter().map(|name| cx.world.security_groups(name).filter(|found| !found.is_empty()));
    let groups = found.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect_vec();
    let is_closed = |port: &u16| groups.iter().all(|group| group.sources(*port).next().is_none());
    let closed = cx.model.listeners.iter().map(|listener| listener.port).filter(is_closed).collect_vec();
    // One closed port of several may be meant, as for HTTP behind a CDN.
    let effect = if closed.len() == cx.model.listeners.len() { Impact::SilentMisroute } else { Impact::Risk };
    let ids = some_of(groups.iter().map(|group| &group.id));
    let message = format!("The ALB listens on port {}, and no inbound rule of {ids} admits it", some_of(&closed));
    (!closed.is_empty())
        .then(|| Finding::new(LISTENER_PORT_CLOSED, effect, message).blame_origin(config.key(), &named.origin))
}

pub fn unmanaged_backend_rules(cx: &CheckContext<'_>) -> Option<Finding> {
    let (config, named) = own_groups(cx)?;
    let asked = cx.model.configs.iter().find_map(|config| config.load_balancer.manage_backend_rules.as_ref());
    // An explicit false shows that somebody has thought about it, but it explains a timeout just as well.
    // Auto Mode's default is unconfirmed.
    if cx.group.id.owner == Owner::AutoMode
        || asked.map_or(cx.flags.manage_backend_security_group_rules && !cx.group.id.is_gateway(), |asked| asked.value)
    {
        return None;
    }
    let message = "security-groups is set without manage-backend-security-group-rules, so LBC does not let the ALB reach the targets";
    let finding = Finding::new(BACKEND_RULES_UNMANAGED, Impact::Risk, message).severity(Severity::Info);
    Some(finding.blame_origin(config.key(), &named.origin).at_hop(HopKind::TargetGroup, None))
}
