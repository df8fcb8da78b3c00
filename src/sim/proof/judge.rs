//! What must hold at every step. It is judged by what teams asked for and what clients get, never by a plan.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use url::Url;

use super::app::App;
use super::ownership::group_of;
use crate::model::aws::{StackStatus, tags};
use crate::model::objects::{Ingress, StringMap};
use crate::model::{Action, MOVE, ObjectKey, SKIP_AWAIT};
use crate::sim::Sim;
use crate::sim::aws::{Account, Reply, Response};

/// No engine can honour an edit before it has heard of it, nor call back a write that is on its way.
const REACTION: SignedDuration = SignedDuration::from_secs(13);

#[derive(Default)]
pub struct Judge {
    pub(super) cases: BTreeMap<ObjectKey, Case>,
    /// The groups in which an operator has asked for a move.
    pub moving: BTreeSet<&'static str>,
    /// Whether a request may go to a pod that is gone. It must, if the call to deregister the pod cannot be made.
    pub forgives_dead_targets: bool,
}

/// One Ingress that albscope is to serve.
pub(super) struct Case {
    pub app: App,
    urls: Vec<Url>,
    edited: Timestamp,
    /// Whether nothing that was begun for an earlier edit can still be under way.
    is_current: bool,
    /// Since when it has asked for a login, and for CIDRs, on these URLs.
    guarded: Timestamp,
    address: Option<String>,
    has_been_without_address: bool,
    /// The requests that have been served, and so must go on being served.
    promises: BTreeSet<(Url, Via)>,
    /// Whether the operator has vouched for its DNS.
    is_vouched_for: bool,
    /// The certificates that it names and that have been on its ALB.
    placed: BTreeSet<String>,
    /// Where it is less protected than it asks. None may be added, since each was so before it asked.
    exposures: BTreeSet<Exposure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Via {
    Dns,
    Status,
}

/// Each with the address of the ALB.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Exposure {
    WithoutLogin(String, Url),
    OpenToAll(String, u16),
}

impl Judge {
    pub fn asked(&mut self, app: &App, now: Timestamp) {
        let mut case = Case {
            app: app.clone(),
            urls: app.urls(),
            edited: now,
            is_current: false,
            guarded: now,
            address: None,
            has_been_without_address: false,
            promises: BTreeSet::new(),
            is_vouched_for: false,
            placed: BTreeSet::new(),
            exposures: BTreeSet::new(),
        };
        if let Some(old) = self.cases.remove(&app.key).filter(|old| old.app.group == app.group) {
            let backend =
                |it: &App| (it.service.clone(), it.login.clone(), it.setting("target-type").map(String::from));
            let guards = |it: &App| (it.urls(), it.login.is_some(), it.setting("inbound-cidrs").is_some());
            let is_kept = |(url, _): &(Url, Via)| case.urls.contains(url) && backend(app) == backend(&old.app);
            case.promises = old.promises.into_iter().filter(is_kept).collect();
            case.placed =
                old.placed.into_iter().filter(|arn| app.is_secure() && app.certificates.contains(arn)).collect();
            case.guarded = if guards(app) == guards(&old.app) { old.guarded } else { now };
            (case.address, case.exposures) = (old.address, old.exposures);
            case.has_been_without_address = old.has_been_without_address;
        }
        self.cases.insert(app.key.clone(), case);
    }

    pub fn withdrawn(&mut self, key: &ObjectKey) {
        self.cases.remove(key);
    }

    /// The operator has waived the DNS check, and answers for where DNS leads.
    pub fn withdraw_dns(&mut self, key: &ObjectKey) {
        self.cases.get_mut(key).into_iter().for_each(|case| case.is_vouched_for = true);
    }

    /// Someone has broken what serves an Ingress, which the engine could not prevent.
    pub fn disturbed(&mut self, key: &ObjectKey, now: Timestamp) {
        if let Some(case) = self.cases.get_mut(key) {
            (case.edited, case.is_current) = (now, false);
            case.promises.clear();
            case.placed.clear();
        }
    }

    pub fn inspect(&mut self, sim: &Sim, now: Timestamp) {
        let (cluster, account) = (sim.cluster.lock(), sim.aws.account());
        assert!(account.overruns.is_empty(), "a stack has failed on a quota: {:?}", account.overruns);
        let is_calm = is_calm(&account);
        for ingress in cluster.ingresses() {
            let Some(case) = self.cases.get_mut(ingress.key()) else { continue };
            case.is_current |= is_calm && now > case.edited + REACTION;
            // Until its class makes it albscope's, nothing can be done for it.
            if !ingress.metadata.finalizers.iter().any(|finalizer| finalizer.ends_with(case.app.group)) {
                case.guarded = now;
            }
            case.check_address(ingress, &account, self.moving.contains(case.app.group));
            case.check_certificates(&account, is_calm);
            case.check_requests(ingress, &account, self.forgives_dead_targets);
            case.check_protection(&account, is_calm, now);
        }
    }
}

impl Case {
    /// An address is given only to what it serves, and changes only in a move that was asked for.
    fn check_address(&mut self, ingress: &Ingress, account: &Account, may_move: bool) {
        let key = &self.app.key;
        let is_of_group =
            |address: &&str| account.balancer_at(address).is_some_and(|it| group_of(it) == Some(self.app.group));
        let address = ingress.address().filter(is_of_group);
        self.has_been_without_address |= address.is_none();
        if address == self.address.as_deref() {
            return;
        }
        let Some(address) = address else { panic!("{key} has lost its address") };
        let is_asked = may_move && ingress.metadata.annotation(MOVE).is_some();
        assert!(self.address.is_none() || is_asked, "{key} has changed its ALB unasked");
        // One that comes back to a group may still have its old address, which nobody has published anew.
        let is_published = self.address.is_some() || self.has_been_without_address;
        for url in self.urls.iter().filter(|_| is_published && self.app.path.is_some()) {
            let response = account.get_at(address, url);
            assert!(self.is_answered(&response), "{key} got an address at which {url} gives {response:?}");
        }
        self.address = Some(address.to_owned());
        self.placed.clear();
    }

    /// By a rule of its own, or by the redirect that the group asks for.
    pub fn is_answered(&self, response: &Response) -> bool {
        response.ingress.as_deref() == Some(self.app.key.as_str()) || response.reply == Reply::Redirect
    }

    fn check_certificates(&mut self, account: &Account, is_calm: bool) {
        let Some(balancer) = self.address.as_ref().and_then(|address| account.balancer_at(address)) else { return };
        let is_there = |arn: &&String| balancer.listeners.iter().any(|listener| listener.certificates.contains(arn));
        if let Some(lost) = self.placed.iter().find(|arn| !is_there(arn)) {
            panic!("{lost} has left the ALB of {}, which still names it", self.app.key);
        }
        let serves = |arn: &&String| {
            account.certificates.get(*arn).is_some_and(|it| self.promised_hosts().any(|host| it.covers(host)))
        };
        let stack = balancer.description.stack_name().and_then(|name| account.stack(name));
        let is_in_stack = |arn: &&String| stack.is_some_and(|stack| stack.template().contains(arn.as_str()));
        if self.is_current && is_calm && self.app.is_secure() {
            let placed: Vec<_> =
                self.app.certificates.iter().filter(is_there).filter(is_in_stack).filter(serves).cloned().collect();
            self.placed.extend(placed);
        }
    }

    fn promised_hosts(&self) -> impl Iterator<Item = &str> {
        self.promises.iter().filter(|(url, _)| url.scheme() == "https").filter_map(|(url, _)| url.host_str())
    }

    fn check_requests(&mut self, ingress: &Ingress, account: &Account, forgives_dead_targets: bool) {
        let Some(address) = &self.address else { return };
        let is_waived = ingress.metadata.annotation(SKIP_AWAIT).is_some();
        for (url, via) in self.urls.iter().flat_map(|url| [(url, Via::Dns), (url, Via::Status)]) {
            if via == Via::Dns && self.is_vouched_for {
                continue;
            }
            let response = if via == Via::Dns { account.get(url) } else { account.get_at(address, url) };
            let (request, host) = ((url.clone(), via), url.host_str().unwrap_or_default());
            if self.promises.contains(&request) {
                let is_fine = match response.reply {
                    Reply::Served(_) | Reply::Redirect => true,
                    Reply::DeadTarget(_) => forgives_dead_targets,
                    Reply::NoTarget(_) => is_waived,
                    _ => false,
                };
                assert!(
                    is_fine && self.is_answered(&response),
                    "{url} was served, and by {via:?} now gives {response:?}"
                );
                // With `ssl-redirect`, the group has taken away the only port that it listens on.
                if response.reply == Reply::Redirect && !self.app.is_secure() {
                    self.promises.remove(&request);
                }
            } else if self.is_current
                && self.is_as_asked(&response, account)
                && account.has_propagated(host)
                // Elsewhere, its default backend may happen to answer, under a sibling's certificate.
                && (via == Via::Status || account.resolve(host) == Some(address))
            {
                self.promises.insert(request);
            }
        }
    }

    fn is_as_asked(&self, response: &Response, account: &Account) -> bool {
        let is_other_type = |held: &StringMap| {
            held.get(tags::INGRESS) == response.ingress.as_ref()
                && held.get(tags::TARGETS).map(String::as_str) != self.app.setting("target-type")
        };
        self.is_answered(response)
            && matches!(&response.reply, Reply::Served(service) if *service == self.app.service)
            && response.authenticated == self.app.login.is_some()
            && !account.target_groups.values().any(|it| is_other_type(&it.description.tags))
    }

    /// A route is never opened to those who have not logged in, nor a port to those outside its CIDRs.
    fn check_protection(&mut self, account: &Account, is_calm: bool, now: Timestamp) {
        let exposures = self.find_exposures(account);
        if let Some(new) = exposures.difference(&self.exposures).next() {
            let is_stale =
                now <= self.guarded + REACTION || (matches!(new, Exposure::OpenToAll(..)) && !self.is_current);
            assert!(is_stale, "{} has become exposed: {new:?}", self.app.key);
        }
        // A rollback can undo a security group's change, and no engine can help that.
        self.exposures.retain(|it| !is_calm && matches!(it, Exposure::OpenToAll(..)));
        self.exposures.extend(exposures);
    }

    /// Each URL that is served without the login that it asks for, after the address at which it is.
    pub fn served_without_login(&self) -> impl Iterator<Item = (&str, &Url)> {
        self.exposures.iter().filter_map(|exposure| match exposure {
            Exposure::WithoutLogin(address, url) => Some((address.as_str(), url)),
            Exposure::OpenToAll(..) => None,
        })
    }

    fn find_exposures(&self, account: &Account) -> BTreeSet<Exposure> {
        let mut exposures = BTreeSet::new();
        let is_own = |rule: &str| {
            account
                .rule_tags
                .get(rule)
                .and_then(|it| it.get(tags::INGRESS))
                .is_some_and(|it| it == self.app.key.as_str())
        };
        for balancer in account.load_balancers.values().filter(|it| group_of(it) == Some(self.app.group)) {
            let address = &balancer.description.dns_name;
            for url in self.urls.iter().filter(|_| self.app.login.is_some()) {
                let response = account.get_at(address, url);
                let is_forwarded =
                    matches!(response.reply, Reply::Served(_) | Reply::NoTarget(_) | Reply::DeadTarget(_));
                let is_led_here = self.address.as_ref() == Some(address)
                    || account.resolve(url.host_str().unwrap_or_default()) == Some(address);
                if is_forwarded && !response.authenticated && (is_led_here || self.is_answered(&response)) {
                    exposures.insert(Exposure::WithoutLogin(address.clone(), url.clone()));
                }
            }
            let restricted = |port: &u16| self.app.setting("inbound-cidrs").is_some() && self.app.ports.contains(port);
            for listener in balancer.listeners.iter().filter(|listener| restricted(&listener.port)) {
                let serves =
                    listener.rules.iter().any(|it| matches!(it.then.action, Action::Forward(_)) && is_own(&it.arn));
                if serves && account.admitted(balancer, listener.port).contains("0.0.0.0/0") {
                    exposures.insert(Exposure::OpenToAll(address.clone(), listener.port));
                }
            }
        }
        exposures
    }
}

/// Whether no stack is between two templates.
pub(super) fn is_calm(account: &Account) -> bool {
    let mut statuses = account.stacks.values().map(|stack| &stack.description.status);
    statuses.all(|status| !status.is_busy() && *status != StackStatus::UpdateRollbackFailed)
}
