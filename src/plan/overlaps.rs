//! Keeping those who share a host together, since DNS points each host at one ALB.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use itertools::Itertools;

use super::placement::Grounds;
use super::tenant::Tenant;
use crate::model::pattern::{self, Case};
use crate::model::{Hold, Phase, Relocation};

pub fn keep_together(grounds: Grounds<'_>, tenants: &mut [Tenant<'_>]) {
    follow_cancels(tenants);
    follow_moves(tenants);
    refuse_foreign_hosts(grounds, tenants);
    note_sources(tenants);
}

pub fn following(lead: &Relocation) -> Relocation {
    Relocation { phase: Phase::Copying, ..lead.clone() }
}

/// A cancel that was cut short has turned only some of those who share a host. The others turn too.
fn follow_cancels(tenants: &mut [Tenant<'_>]) {
    for leader in 0..tenants.len() {
        let Some(lead) = tenants[leader].open_move().filter(|it| it.is_return).cloned() else { continue };
        for mate in tenants.iter().positions(|it| it.overlaps(&tenants[leader])).collect_vec() {
            if let Some(own) = tenants[mate].open_move().filter(|it| (it.to, it.from) == (lead.from, lead.to)) {
                tenants[mate].relocation = Some(own.reversed());
            }
        }
    }
}

/// Whoever shares a host with a member that is moving has to move too.
fn follow_moves(tenants: &mut [Tenant<'_>]) {
    let mut movers = tenants.iter().positions(|it| it.open_move().is_some()).collect_vec();
    while let Some(mover) = movers.pop() {
        let Some(lead) = tenants[mover].relocation.clone() else { continue };
        let left_behind =
            |it: &Tenant<'_>| it.relocation.is_none() && it.home == Some(lead.from) && it.overlaps(&tenants[mover]);
        for follower in tenants.iter().positions(left_behind).collect_vec() {
            tenants[follower].relocation = Some(following(&lead));
            movers.push(follower);
        }
    }
}

/// A resident cannot take up a host that is served from another ALB. One that has no address yet,
/// and keeps none of its hosts, starts over as a newcomer.
fn refuse_foreign_hosts(grounds: Grounds<'_>, tenants: &mut [Tenant<'_>]) {
    if tenants.iter().flat_map(Tenant::residences).all_equal() {
        return;
    }
    // Where two ask for a host that neither is served on, the weaker claim gives way.
    let claim = |index: &usize| (!tenants[*index].is_held(), Reverse(tenants[*index].seniority()));
    for index in tenants.iter().positions(|tenant| tenant.home.is_some()).sorted_by_cached_key(claim) {
        let (tenant, residences) = (&tenants[index], tenants[index].residences());
        let sites = residences.iter().filter_map(|id| grounds.site(*id));
        let served: BTreeSet<_> = sites.flat_map(|site| site.hosts_of(tenant.key())).collect();
        let is_routed = |host: &str| {
            let mut routed = tenant.wish.routes.iter().flat_map(|route| &route.conditions.hosts.values);
            routed.any(|it| it.eq_ignore_ascii_case(host))
        };
        let new = tenant.hosts.iter().filter(|host| is_routed(host) && !served.contains(*host));
        let elsewhere = |it: &&Tenant<'_>| it.home.is_some() && it.residences().is_disjoint(&residences);
        let holder = |host: &str| tenants.iter().filter(elsewhere).find(|other| other.has_host(host));
        let (taken, holders): (Vec<_>, Vec<_>) = new.filter_map(|it| Some((it.clone(), holder(it)?.key()))).unzip();
        let Some(with) = holders.into_iter().next().cloned() else { continue };

        let tenant = &mut tenants[index];
        if tenant.marks.address.is_none() && tenant.hosts.is_disjoint(&served) && !tenant.is_held() {
            (tenant.home, tenant.relocation) = (None, None);
            continue;
        }
        tenant.hold_back(Hold::Overlap { with });
        // What it cannot have must not stand in the way of those who can. What it has under a wildcard, it keeps.
        tenant.hosts.retain(|host| !taken.contains(host));
        let is_within = |host: &String| taken.iter().any(|it| pattern::covers(it, host, Case::Exact));
        tenant.hosts.extend(served.into_iter().filter(is_within));
    }
}

/// A member at the destination of a move can take up a host whose DNS has yet to get there.
fn note_sources(tenants: &mut [Tenant<'_>]) {
    for mover in 0..tenants.len() {
        let Some(&Relocation { from, to, confirmed: false, .. }) = tenants[mover].open_move() else { continue };
        let is_ahead = |it: &Tenant<'_>| it.relocation.is_none() && it.home == Some(to) && it.overlaps(&tenants[mover]);
        for index in tenants.iter().positions(is_ahead).collect_vec() {
            tenants[index].sources.insert(from);
        }
    }
}
