//! What must hold once faults stop: every valid member is served, and nothing is left over.

use std::collections::BTreeSet;

use itertools::Itertools;
use url::Url;

use super::app::{App, key};
use super::judge::{Case, Judge, is_calm};
use super::ownership::{group_of, is_ours};
use crate::model::aws::{CertificateStatus, LiveRule, tags};
use crate::model::objects::{Ingress, StringMap};
use crate::model::{Action, DEFAULT_DRAIN, Kind, MOVE, ObjectKey, ObjectRef, Ordinal, Relocation};
use crate::sim::Sim;
use crate::sim::aws::{Account, Balancer, Firewall, Reply, names};
use crate::sim::cluster::Cluster;

/// The world at one moment.
struct Scene<'a> {
    judge: &'a Judge,
    cluster: &'a Cluster,
    account: &'a Account,
    warned: &'a BTreeSet<ObjectKey>,
}

impl Judge {
    /// What the engine has yet to do, if anything. `warned` are those that the operator is told have no 503.
    pub fn shortfall(&self, sim: &Sim, warned: &BTreeSet<ObjectKey>) -> Option<String> {
        let scene = Scene { judge: self, cluster: &sim.cluster.lock(), account: &sim.aws.account(), warned };
        let of_member = |case: &Case| Some(format!("{}: {}", case.app.key, scene.member_shortfall(case)?));
        self.cases.values().find_map(of_member).or_else(|| scene.leak())
    }
}

impl Scene<'_> {
    fn ingress(&self, app: &App) -> Option<&Ingress> {
        self.cluster.ingresses().find(|it| *it.key() == app.key).map(|it| &**it)
    }

    fn exists(&self, kind: Kind, key: ObjectKey) -> bool {
        self.cluster.store.get(&ObjectRef::new(kind, key)).is_some()
    }

    fn is_classless(&self, app: &App) -> bool {
        !self.exists(Kind::IngressClass, ObjectKey::global(app.class))
    }

    /// One whose class is gone stays in the group that it was in, whichever it names now.
    fn members(&self, group: &str) -> impl Iterator<Item = &App> {
        self.judge.cases.values().map(|case| &case.app).filter(move |app| app.group == group || self.is_classless(app))
    }

    fn home(&self, app: &App) -> Option<&Balancer> {
        self.account.balancer_at(self.ingress(app)?.address()?).filter(|it| group_of(it) == Some(app.group))
    }

    fn balancers(&self, group: &str) -> impl Iterator<Item = &Balancer> {
        self.account.load_balancers.values().filter(move |it| group_of(it) == Some(group))
    }

    fn free_rule_slots(&self, balancer: &Balancer) -> usize {
        self.account.quotas.rules.saturating_sub(balancer.listeners.iter().flat_map(|it| &it.rules).count())
    }

    /// Where it lives, and where it is moving to.
    fn residences(&self, app: &App) -> Vec<&Balancer> {
        let relocation = self.ingress(app).and_then(|ingress| Relocation::of(&ingress.metadata));
        let ends = relocation.iter().flat_map(|it| [it.from, it.to]).collect_vec();
        let is_end = |it: &&Balancer| {
            it.description.stack_name().and_then(Ordinal::of_stack).is_some_and(|it| ends.contains(&it))
        };
        self.balancers(app.group)
            .filter(|it| is_end(it) || self.host_rules(app, it).next().is_some())
            .chain(self.home(app))
            .collect()
    }

    fn host_rules<'b>(&self, app: &App, balancer: &'b Balancer) -> impl Iterator<Item = &'b LiveRule> {
        let owner = |rule: &LiveRule| self.account.tags(&rule.arn)?.get(tags::INGRESS);
        let rules = balancer.listeners.iter().flat_map(|it| &it.rules).filter(|it| !it.conditions.hosts.is_empty());
        rules.filter(move |rule| owner(rule).is_some_and(|it| it == app.key.as_str()))
    }

    /// The ALB that it cannot leave unasked: that of its address, or one that serves a host that it still has.
    fn anchor(&self, app: &App) -> Option<&Balancer> {
        let serves = |balancer: &&Balancer| app.hosts.iter().any(|host| self.serves(app, host, balancer));
        self.home(app).or_else(|| self.balancers(app.group).find(serves))
    }

    fn serves(&self, app: &App, host: &String, balancer: &Balancer) -> bool {
        let mut rules = self.host_rules(app, balancer).filter(|it| !matches!(it.then.action, Action::FixedResponse(_)));
        rules.any(|rule| rule.conditions.hosts.values.contains(host))
    }

    /// Whether its hosts tie it to two ALBs. Of two who share a host, one that is served on it has no excuse.
    fn is_split(&self, app: &App) -> bool {
        let mates = self.members(app.group).filter(|other| other.key != app.key && other.shares_host_with(app));
        let mut mates = mates.filter_map(|mate| Some((mate, &self.anchor(mate)?.description.arn)));
        let Some(anchor) = self.anchor(app) else { return !mates.map(|(_, arn)| arn).all_equal() };
        let lacking = app.hosts.iter().filter(|host| !self.serves(app, host, anchor)).collect_vec();
        mates.any(|(mate, arn)| *arn != anchor.description.arn && lacking.iter().any(|host| mate.hosts.contains(host)))
    }

    fn is_usable(&self, arn: &String) -> bool {
        self.account.certificates.get(arn).is_some_and(|it| it.status == CertificateStatus::Issued)
            && !self.account.unsupported.contains(arn)
    }

    fn can_serve(&self, arn: &String, host: &str) -> bool {
        self.is_usable(arn) && self.account.certificates[arn].covers(host)
    }

    fn is_valid(&self, app: &App) -> bool {
        let is_covered = |host: &String| self.account.certificates.keys().any(|arn| self.can_serve(arn, host));
        let has_certificates = app.certificates.iter().all(|it| self.is_usable(it)) && app.hosts.iter().all(is_covered);
        !self.is_classless(app)
            && app.login.as_ref().is_none_or(|secret| app.is_secure() && self.exists(Kind::Secret, key(secret)))
            && (has_certificates || !app.is_secure())
            && app.settings.values().all(|value| !value.contains("garbled"))
    }

    /// Whether it asks for something that it cannot have while its siblings keep what they have.
    fn is_in_conflict(&self, app: &App) -> bool {
        let siblings = || self.members(app.group).filter(|other| other.key != app.key);
        let disagrees = |other: &App| {
            let (own, theirs) = (app.setting("inbound-cidrs"), other.setting("inbound-cidrs"));
            // What one that is held back has deployed stays, whatever it asks for now.
            let is_unknown = !self.is_valid(other) && (own.is_some() || theirs.is_some() || self.is_classless(other));
            is_unknown || (own.is_some() && theirs.is_some() && own != theirs)
        };
        let party = || siblings().filter(|other| other.shares_host_with(app)).chain([app]);
        let mut homes = party().flat_map(|it| self.residences(it)).unique_by(|it| &it.description.arn).collect_vec();
        if app.has_default_backend {
            homes.extend(self.balancers(app.group));
        }
        let fits_no_alb = app.is_secure() && app.certificates.len() >= self.account.quotas.certificates;
        fits_no_alb
            || siblings().any(disagrees)
            || self.is_split(app)
            || homes.into_iter().any(|balancer| self.lacks_room(app, balancer))
    }

    /// A deployed redirect stays while a sibling asks for it, or is held back and may rely on it.
    fn is_taken_over(&self, app: &App) -> bool {
        let mut stacks = self.balancers(app.group).filter_map(|it| self.account.stack(it.description.stack_name()?));
        let keeps = |it: &App| it.setting("ssl-redirect").is_some() || !self.is_valid(it) || self.is_in_conflict(it);
        !app.is_secure()
            && stacks.any(|stack| stack.template().contains("ssl-redirect"))
            && self.members(app.group).any(keeps)
    }

    fn lacks_room(&self, app: &App, balancer: &Balancer) -> bool {
        let attached = balancer.listeners.iter().flat_map(|it| &it.certificates).collect_vec();
        let is_covered = |host: &&String| attached.iter().any(|arn| self.can_serve(arn, host));
        let missing = match &app.certificates[..] {
            _ if !app.is_secure() => 0,
            [] => app.hosts.iter().filter(|host| !is_covered(host)).count(),
            named => named.iter().filter(|arn| !attached.contains(arn)).count(),
        };
        (missing > 0 && attached.len() + missing >= self.account.quotas.certificates)
            || app.urls().len() + 2 > self.free_rule_slots(balancer)
    }

    /// A route that a sibling answers has no rule to turn into a 503, and a full ALB takes no other.
    fn has_no_slot_for_a_guard(&self, case: &Case, address: &str, url: &Url) -> bool {
        self.warned.contains(&case.app.key)
            && self.is_excused(&case.app)
            && !case.is_answered(&self.account.get_at(address, url))
            && self.account.balancer_at(address).is_some_and(|it| self.free_rule_slots(it) == 0)
    }

    fn is_excused(&self, app: &App) -> bool {
        // A move that lost its annotation is picked up again, and drains for the full hour.
        let relocation = self.ingress(app).and_then(|ingress| Relocation::of(&ingress.metadata));
        !self.is_valid(app)
            || self.is_in_conflict(app)
            || self.is_taken_over(app)
            || relocation.is_some_and(|it| it.drain() == DEFAULT_DRAIN)
    }

    /// Those that a move takes along, and waits for: all who are tied to it by a chain of shared hosts.
    fn party<'b>(&'b self, app: &'b App) -> Vec<&'b App> {
        let (mut party, mut others) = (vec![app], self.members(app.group).collect_vec());
        while let Some(tied) = others.iter().position(|other| party.iter().any(|it| it.shares_host_with(other))) {
            party.push(others.remove(tied));
        }
        party
    }

    fn member_shortfall(&self, case: &Case) -> Option<String> {
        let app = &case.app;
        let is_claimed = self.ingress(app)?.metadata.finalizers.iter().any(|it| it.ends_with(app.group));
        if is_claimed && case.served_without_login().any(|(at, url)| !self.has_no_slot_for_a_guard(case, at, url)) {
            return Some("it is served without its login".into());
        }
        if self.is_excused(app) {
            return None;
        }
        let Some(home) = self.home(app) else { return Some("it has no address".into()) };
        if self.ingress(app)?.metadata.annotation(MOVE).is_some() {
            let waits = self.party(app).into_iter().any(|other| self.is_excused(other));
            return (!waits).then(|| "its move has not ended".into());
        }
        let is_redirected =
            self.members(app.group).any(|it| it.setting("ssl-redirect").is_some() || self.is_excused(it));
        let wrong = app.urls().into_iter().filter(|_| app.path.is_some()).find_map(|url| {
            let response = self.account.get_at(&home.description.dns_name, &url);
            let is_right = match &response.reply {
                Reply::Redirect => url.scheme() == "http" && (is_redirected || app.login.is_some()),
                Reply::Served(service) => *service == app.service && response.authenticated == app.login.is_some(),
                Reply::Fixed(_) => !self.exists(Kind::Service, key(&app.service)),
                _ => false,
            };
            (!is_right || !case.is_answered(&response)).then(|| format!("{url} gives {response:?}"))
        });
        let attached = || home.listeners.iter().flat_map(|it| &it.certificates);
        let missing = app.certificates.iter().find(|arn| app.is_secure() && !attached().contains(arn));
        wrong.or(missing.map(|arn| format!("its ALB lacks {arn}")))
    }

    fn leak(&self) -> Option<String> {
        let account = self.account;
        let owner = |held: &StringMap| {
            let case = self.judge.cases.get(&held.get(tags::INGRESS)?.parse().ok()?)?;

            Some(&case.app)
                .filter(|app| self.is_classless(app) || held.get(tags::GROUP).is_some_and(|group| group == app.group))
        };
        let mut leaks = Vec::new();
        let lingering = self.cluster.ingresses().filter(|it| it.metadata.is_terminating());
        leaks.extend(lingering.map(|it| format!("Ingress {}", it.key())));
        let rules = account.rule_tags.iter().filter(|(_, held)| is_ours(held) && held.contains_key(tags::INGRESS));
        leaks.extend(rules.filter(|(_, held)| owner(held).is_none()).map(|(_, held)| format!("a rule {held:?}")));
        for backend in account.target_groups.values().filter(|it| is_ours(&it.description.tags)) {
            let held = &backend.description.tags;
            let is_wanted = owner(held).is_some_and(|app| backend.load_balancer.is_some() || self.is_excused(app));
            leaks.extend((!is_wanted).then(|| format!("a target group {held:?}")));
        }

        for balancer in account.load_balancers.values() {
            leaks.extend(group_of(balancer).and_then(|group| self.leak_on(balancer, group)));
        }
        if self.judge.cases.is_empty() {
            let stacks = account.stacks.values().map(|it| &it.description).filter(|it| is_ours(&it.tags));
            leaks.extend(stacks.map(|stack| format!("stack {}", stack.name)));
            let is_made = |(id, group): &(&String, &Firewall)| {
                is_ours(&group.tags) || (*id == names::NODE_GROUP && !group.openings.is_empty())
            };
            leaks.extend(account.security_groups.iter().filter(is_made).map(|(id, _)| format!("something in {id}")));
        }
        leaks.extend((account.unsupported.is_empty() && !is_calm(account)).then(|| "a busy stack".to_owned()));
        leaks.first().map(|leak| format!("{leak} is left over"))
    }

    fn leak_on(&self, balancer: &Balancer, group: &str) -> Option<String> {
        if self.members(group).any(|app| self.is_excused(app)) {
            return None;
        }
        let arn = &balancer.description.arn;
        let lives_here = |app: &&App| self.residences(app).iter().any(|it| it.description.arn == *arn);
        let residents = self.members(group).filter(lives_here).collect_vec();
        let is_needed = |arn: &String| {
            let covers = |host: &String| self.account.certificates.get(arn).is_some_and(|it| it.covers(host));
            let discovers = |app: &App| app.certificates.is_empty() && app.hosts.iter().any(covers);
            residents.iter().any(|app| app.is_secure() && (app.certificates.contains(arn) || discovers(app)))
        };
        let ports: BTreeSet<_> = residents.iter().flat_map(|app| &app.ports).collect();
        let port = balancer.listeners.iter().find(|it| !ports.contains(&it.port));
        let certificate = balancer.listeners.iter().flat_map(|it| &it.certificates).find(|arn| !is_needed(arn));
        port.map(|it| format!("port {} of {arn}", it.port)).or(certificate.cloned())
    }
}
