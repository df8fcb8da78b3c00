//! Everything that has been read from AWS, indexed for the questions that groups ask.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;

use super::{
    AwsError, AwsObservation, AwsPart, AwsScope, Certificate, Contents, Listing, LoadBalancer, Stack, StackEvent,
    TargetHealth,
};
use crate::model::{Arn, Gap, GroupId, Lookup, ObjectKey, Owner, Quotas};

/// Something in AWS that a result can depend on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AwsKey {
    /// The scope, the quotas, or whether a list has arrived.
    Everything,
    /// The load balancer or stack with this DNS name.
    Address(String),
    /// The load balancers and stacks that are tagged for a group.
    Group(GroupId),
    Contents(String),
    Health(String),
    Certificate(String),
    /// The certificates with this very name among their domains.
    Domain(String),
    StackEvents(String),
    /// When something was last read, even if nothing had changed.
    Age(Reading),
}

/// What is read in one go, and so has one age.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reading {
    LoadBalancers,
    Certificates,
    Contents(String),
    Health(String),
}

#[derive(Clone, Debug, Default)]
pub struct AwsStore {
    scope: Option<AwsScope>,
    quotas: Option<Quotas>,
    balancers: Listing<LoadBalancer>,
    stacks: Listing<Stack>,
    certificates: Listing<Certificate>,
    /// Those asked for by ARN: `None` if they do not exist.
    described: HashMap<String, Option<Arc<Certificate>>>,
    contents: HashMap<String, Arc<Contents>>,
    health: HashMap<String, Arc<[TargetHealth]>>,
    events: HashMap<String, Arc<[StackEvent]>>,
    failures: BTreeMap<AwsPart, AwsError>,
    read_at: HashMap<Reading, Timestamp>,
    /// Readings that came without a time.
    unstamped: Vec<Reading>,
}

type Changed<'a> = &'a mut dyn FnMut(AwsKey);

impl AwsStore {
    /// Takes in an observation, and reports what really changed.
    pub fn apply(&mut self, observation: AwsObservation, changed: Changed<'_>) {
        if let Some(part) = observation.part() {
            self.failures.remove(&part);
        }
        match observation {
            AwsObservation::Opened(scope) if self.scope.as_ref() == Some(&scope) => {}
            AwsObservation::Opened(scope) => {
                // What was read in another region or account says nothing about this one.
                *self = Self { scope: Some(scope), ..Self::default() };
                changed(AwsKey::Everything);
            }
            AwsObservation::Quotas(quotas) => {
                if self.quotas.replace(quotas) != Some(quotas) {
                    changed(AwsKey::Everything);
                }
            }
            AwsObservation::LoadBalancers(list) => {
                for gone in self.balancers.replace(list, changed) {
                    self.forget_contents(&gone);
                }
                self.unstamped.push(Reading::LoadBalancers);
            }
            AwsObservation::Contents { load_balancer, contents: Some(contents), at } => {
                self.keep_contents(load_balancer, contents, at, changed);
            }
            AwsObservation::Contents { load_balancer, contents: None, .. } => {
                self.balancers.remove(&load_balancer, changed);
                self.forget_contents(&load_balancer);
            }
            AwsObservation::Health { target_group, mut targets } => {
                targets.sort();
                if is_news(&mut self.health, &target_group, targets.into()) {
                    changed(AwsKey::Health(target_group.clone()));
                }
                self.unstamped.push(Reading::Health(target_group));
            }
            AwsObservation::Certificates(list) => {
                self.certificates.replace(list, changed);
                self.described.retain(|arn, _| !self.certificates.items.contains_key(arn));
                self.unstamped.push(Reading::Certificates);
            }
            AwsObservation::Certificate { arn, found } => {
                match (&found, self.certificates.items.contains_key(&arn)) {
                    (Some(newer), true) => return self.certificates.insert(newer.clone(), changed),
                    (None, true) => self.certificates.remove(&arn, changed),
                    (_, false) => {}
                }
                if is_news(&mut self.described, &arn, found.map(Arc::new)) {
                    changed(AwsKey::Certificate(arn));
                }
            }
            AwsObservation::Stacks(list) => self.keep_stacks(list, changed),
            AwsObservation::StackEvents { stack, events } => {
                if is_news(&mut self.events, &stack, events.into()) {
                    changed(AwsKey::StackEvents(stack));
                }
            }
            AwsObservation::Failed { part, error } => _ = self.failures.insert(part, error),
        }
    }

    /// Dates the readings that have come without a time since the last call.
    pub fn stamp(&mut self, now: Timestamp, changed: Changed<'_>) {
        for reading in self.unstamped.drain(..) {
            self.read_at.insert(reading.clone(), now);
            changed(AwsKey::Age(reading));
        }
    }

    fn keep_contents(&mut self, balancer: String, contents: Contents, at: Timestamp, changed: Changed<'_>) {
        if self.contents.get(&balancer).is_none_or(|held| **held != contents) {
            let old = self.contents.insert(balancer.clone(), Arc::new(contents.clone()));
            let dropped = old.iter().flat_map(|old| &old.target_groups);
            for group in dropped.filter(|old| contents.target_groups.iter().all(|new| new.arn != old.arn)) {
                self.forget_health(&group.arn);
            }
            changed(AwsKey::Contents(balancer.clone()));
        }
        self.read_at.insert(Reading::Contents(balancer.clone()), at);
        changed(AwsKey::Age(Reading::Contents(balancer)));
    }

    fn forget_contents(&mut self, balancer: &str) {
        self.read_at.remove(&Reading::Contents(balancer.to_owned()));
        for group in self.contents.remove(balancer).iter().flat_map(|contents| &contents.target_groups) {
            self.forget_health(&group.arn);
        }
    }

    fn forget_health(&mut self, target_group: &str) {
        self.health.remove(target_group);
        self.read_at.remove(&Reading::Health(target_group.to_owned()));
    }

    fn keep_stacks(&mut self, list: Vec<Stack>, changed: Changed<'_>) {
        // An earlier operation's events would give the new one a cause that is not its own.
        for stack in &list {
            let has_moved_on = self.stacks.items.get(&stack.id).is_some_and(|held| held.changed != stack.changed);
            let newest = self.events.get(&stack.id).and_then(|events| events.first());
            if has_moved_on && newest.is_some_and(|event| event.at < stack.changed) {
                self.events.remove(&stack.id);
            }
        }
        for gone in self.stacks.replace(list, changed) {
            self.events.remove(&gone);
        }
    }

    /// `None` until AWS is opened.
    pub fn scope(&self) -> Option<&AwsScope> {
        self.scope.as_ref()
    }

    pub fn quotas(&self) -> Option<Quotas> {
        self.quotas
    }

    pub fn failures(&self) -> &BTreeMap<AwsPart, AwsError> {
        &self.failures
    }

    pub fn read_at(&self, reading: &Reading) -> Option<Timestamp> {
        self.read_at.get(reading).copied()
    }

    pub fn balancers(&self) -> &Listing<LoadBalancer> {
        &self.balancers
    }

    pub fn stacks(&self) -> &Listing<Stack> {
        &self.stacks
    }

    pub fn certificates(&self) -> &Listing<Certificate> {
        &self.certificates
    }

    pub fn contents(&self, balancer: &str) -> Option<&Arc<Contents>> {
        self.contents.get(balancer)
    }

    pub fn health(&self, target_group: &str) -> Option<&Arc<[TargetHealth]>> {
        self.health.get(target_group)
    }

    pub fn events(&self, stack: &str) -> Option<&Arc<[StackEvent]>> {
        self.events.get(stack)
    }

    /// The account that is being read, as the ARNs in it tell.
    pub fn account(&self) -> Option<&str> {
        let mut arns = self.balancers.items.keys().chain(self.certificates.items.keys());
        Some(Arn::parse(arns.next()?)?.account)
    }

    /// Lists hide some certificates, so only ACM's answer about this very ARN makes one missing.
    pub fn certificate(&self, arn: &str) -> Lookup<&Arc<Certificate>> {
        if let Some(listed) = self.certificates.items.get(arn) {
            return Lookup::Found(listed);
        }
        let region = self.scope.as_ref().and_then(|scope| scope.region.as_deref());
        let is_here = |arn: &Arn<'_>| Some(arn.region) == region && self.account().is_none_or(|it| it == arn.account);
        match (self.described.get(arn), Arn::parse(arn).filter(Arn::is_certificate)) {
            (Some(Some(found)), _) => Lookup::Found(found),
            (_, Some(arn)) if arn.service == "iam" => Lookup::Unknown(Gap::NotRead),
            (_, parsed) if !parsed.as_ref().is_some_and(is_here) => Lookup::Unknown(Gap::NotVisible),
            (Some(None), _) => Lookup::Missing,
            (None, _) => Lookup::Unknown(self.failures.get(&AwsPart::Certificates).map_or(Gap::Loading, AwsError::gap)),
        }
    }

    /// The group of the KIAC stack that an Ingress is on, or that is being made for it alone.
    pub fn kiac_group(&self, ingress: &ObjectKey, address: Option<&str>) -> Option<GroupId> {
        let at = address.map(AwsKey::address);
        let marks = at.iter().flat_map(|at| {
            let of_stacks = self.stacks.under(at).filter_map(|stack| stack.mark());
            of_stacks.chain(self.balancers.under(at).filter_map(|balancer| balancer.mark()))
        });
        let alone = AwsKey::Group(GroupId::implicit(Owner::Kiac, ingress));
        let dedicated = self.stacks.under(&alone).filter(|_| address.is_none()).filter_map(|stack| stack.mark());
        marks.chain(dedicated).map(|mark| mark.group).find(|group| group.owner == Owner::Kiac)
    }
}

impl AwsKey {
    pub fn address(name: &str) -> Self {
        Self::Address(name.to_ascii_lowercase())
    }
}

/// Keeps `value`, and says whether it differs from what was held.
fn is_news<V: PartialEq>(held: &mut HashMap<String, V>, key: &str, value: V) -> bool {
    let differs = held.get(key) != Some(&value);
    if differs {
        held.insert(key.to_owned(), value);
    }
    differs
}
