//! Size limits for one Ingress. They are far above AWS's quotas, and bound the work that an Ingress can cause.

use std::cmp::Reverse;

use itertools::Itertools;

use super::objects::Ingress;
use super::settings::ListenerSettings;
use super::{Member, Owner, Protocol};

const MAX_PORTS: usize = 200;
const MAX_CERTIFICATES: usize = 2_500;
/// The limit on an Ingress's rules, and separately on its hosts.
const MAX_RULES: usize = 20_000;
/// The rule limit in managed groups. It is lower, since a member must fit one ALB and is planned even while held back.
pub const MAX_MANAGED_RULES: usize = 1_000;
const MAX_GROUP_RULES: usize = 100_000;
const MAX_SETTINGS_BYTES: usize = 8 << 20;

/// A size limit that an Ingress exceeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExceededLimit {
    pub measure: SizeMeasure,
    pub limit: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SizeMeasure {
    Ports(usize),
    /// The certificates, each counted once per HTTPS port.
    Certificates(usize),
    Rules {
        paths: usize,
        ports: usize,
    },
    Hosts(usize),
    /// The rules of the whole group, in which this member is among the largest.
    GroupRules(usize),
    /// The bytes of hosts, paths and annotations, counted once for every rule, target group and port that uses them.
    /// Reading stops at the limit.
    Settings,
}

impl ExceededLimit {
    pub(super) const SETTINGS: Self = Self { measure: SizeMeasure::Settings, limit: MAX_SETTINGS_BYTES };

    fn past(limit: usize, size: usize, measure: SizeMeasure) -> Option<Self> {
        (size > limit).then_some(Self { measure, limit })
    }

    /// `bytes` is the size of the annotations that were read for the load balancer and its listeners.
    pub(super) fn in_listeners(listeners: &ListenerSettings, bytes: usize) -> Option<Self> {
        let ports = listeners.ports().count();
        let secure = listeners.ports().filter(|(_, protocol)| *protocol == Protocol::Https).count();
        let certificates = secure * listeners.certificates.explicit().len();
        Self::past(MAX_PORTS, ports, SizeMeasure::Ports(ports))
            .or(Self::past(MAX_CERTIFICATES, certificates, SizeMeasure::Certificates(certificates)))
            .or((bytes > bytes_per_port(listeners)).then_some(Self::SETTINGS))
    }

    pub(super) fn in_rules(ingress: &Ingress, listeners: &ListenerSettings, owner: Owner) -> Option<Self> {
        let limit = if owner == Owner::Albscope { MAX_MANAGED_RULES } else { MAX_RULES };
        let (paths, ports) = (ingress.backends().count(), port_count(listeners));
        let hosts = ingress.hosts().unique().count();
        let in_rules = Self::past(limit, paths * ports, SizeMeasure::Rules { paths, ports });
        in_rules.or(Self::past(limit, hosts, SizeMeasure::Hosts(hosts)))
    }
}

/// Marks the members with the most rules, the newest first among equals, until the others are within the group's limit.
pub(super) fn limit_group(members: &[&Member], listeners: &[ListenerSettings], excesses: &mut [Option<ExceededLimit>]) {
    // A member without paths still has each of its listeners checked.
    let rules = |index: usize| members[index].ingress().backends().count().max(1) * port_count(&listeners[index]);
    let sizes = excesses.iter().positions(Option::is_none).map(|index| (rules(index), index)).collect_vec();
    let total = sizes.iter().map(|(rules, _)| rules).sum();
    let Some(excess) = ExceededLimit::past(MAX_GROUP_RULES, total, SizeMeasure::GroupRules(total)) else { return };
    let mut left = total;
    let largest_first = |(rules, index): &(usize, usize)| Reverse((*rules, members[*index].age_key()));
    for (rules, index) in sizes.into_iter().sorted_by_key(largest_first) {
        if left > MAX_GROUP_RULES {
            excesses[index] = Some(excess);
            left -= rules;
        }
    }
}

/// The most bytes that may be read for a member's rules, given that each of its ports repeats them.
pub(super) fn bytes_per_port(listeners: &ListenerSettings) -> usize {
    MAX_SETTINGS_BYTES / port_count(listeners)
}

/// The number of ports, but at least 1: routes are built even if `listen-ports` is invalid.
fn port_count(listeners: &ListenerSettings) -> usize {
    listeners.ports().count().max(1)
}
