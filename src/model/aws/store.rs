//! The cache of everything read from AWS, indexed for the lookups that evaluating a group makes.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;

use super::{
    AlbContents, AwsError, AwsList, AwsObservation, AwsReadCategory, AwsScope, Certificate, LoadBalancer, NetworkName,
    SecurityGroup, Stack, StackEvent, TargetHealth,
};
use crate::model::{Arn, CoverageGap, GroupId, Lookup, ObjectKey, Owner, Quotas};

/// A key for AWS data that an evaluation's result can depend on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AwsKey {
    /// A change that affects every group: the [`AwsScope`], the quotas, or the first arrival of a list.
    Everything,
    /// The load balancer or stack with this DNS name.
    Address(String),
    /// The load balancers and stacks that are tagged for a group.
    Group(GroupId),
    /// Every stack of KIAC's, in any cluster.
    KiacStacks,
    Contents(String),
    Health(String),
    Certificate(String),
    /// The certificates that have exactly this name among their domains.
    Domain(String),
    StackEvents(String),
    Network(NetworkName),
    /// The time of the last read, which changes even if the data does not.
    Age(AwsReadUnit),
}

/// A set of AWS data that is read in one poll, and so has one timestamp.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AwsReadUnit {
    LoadBalancers,
    Certificates,
    Contents(String),
    Health(String),
    Network(NetworkName),
}

#[derive(Clone, Debug, Default)]
pub struct AwsStore {
    scope: Option<AwsScope>,
    quotas: Option<Quotas>,
    balancers: AwsList<LoadBalancer>,
    stacks: AwsList<Stack>,
    certificates: AwsList<Certificate>,
    /// The certificates fetched by ARN. `None` if the certificate does not exist.
    described: HashMap<String, Option<Arc<Certificate>>>,
    contents: HashMap<String, Arc<AlbContents>>,
    health: HashMap<String, Arc<[TargetHealth]>>,
    events: HashMap<String, Arc<[StackEvent]>>,
    /// Whether each subnet that was asked for by name exists.
    subnets: HashMap<String, bool>,
    security_groups: HashMap<String, Vec<SecurityGroup>>,
    failures: BTreeMap<AwsReadCategory, AwsError>,
    read_at: HashMap<AwsReadUnit, Timestamp>,
    /// The units that were read since the last call of `stamp`, and have no timestamp yet.
    unstamped: Vec<AwsReadUnit>,
}

type OnChange<'a> = &'a mut dyn FnMut(AwsKey);

impl AwsStore {
    /// Applies an observation, and reports only actual changes.
    pub fn apply(&mut self, observation: AwsObservation, changed: OnChange<'_>) {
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
                self.unstamped.push(AwsReadUnit::LoadBalancers);
            }
            AwsObservation::Contents { load_balancer, contents: Some(contents), at } => {
                self.store_contents(load_balancer, contents, at, changed);
            }
            AwsObservation::Contents { load_balancer, contents: None, .. } => {
                self.balancers.remove(&load_balancer, changed);
                self.forget_contents(&load_balancer);
            }
            AwsObservation::Health { target_group, mut targets } => {
                targets.sort();
                if store_if_changed(&mut self.health, &target_group, targets.into()) {
                    changed(AwsKey::Health(target_group.clone()));
                }
                self.unstamped.push(AwsReadUnit::Health(target_group));
            }
            AwsObservation::Certificates(list) => {
                self.certificates.replace(list, changed);
                self.described.retain(|arn, _| !self.certificates.items.contains_key(arn));
                self.unstamped.push(AwsReadUnit::Certificates);
            }
            AwsObservation::Certificate { arn, found } => {
                match (&found, self.certificates.items.contains_key(&arn)) {
                    (Some(newer), true) => return self.certificates.insert(newer.clone(), changed),
                    (None, true) => self.certificates.remove(&arn, changed),
                    (_, false) => {}
                }
                if store_if_changed(&mut self.described, &arn, found.map(Arc::new)) {
                    changed(AwsKey::Certificate(arn));
                }
            }
            AwsObservation::Stacks(list) => self.store_stacks(list, changed),
            AwsObservation::StackEvents { stack, events } => {
                if store_if_changed(&mut self.events, &stack, events.into()) {
                    changed(AwsKey::StackEvents(stack));
                }
            }
            AwsObservation::Subnet { name, exists } => {
                let differs = store_if_changed(&mut self.subnets, &name, exists);
                self.note_network(NetworkName::Subnet(name), differs, changed);
            }
            AwsObservation::SecurityGroups { name, found } => {
                let differs = store_if_changed(&mut self.security_groups, &name, found);
                self.note_network(NetworkName::SecurityGroup(name), differs, changed);
            }
            AwsObservation::Failed { part, error } => _ = self.failures.insert(part, error),
        }
    }

    /// Records `now` as the read time of the units that arrived without a timestamp since the last call.
    pub fn stamp(&mut self, now: Timestamp, changed: OnChange<'_>) {
        for unit in self.unstamped.drain(..) {
            self.read_at.insert(unit.clone(), now);
            changed(AwsKey::Age(unit));
        }
    }

    fn note_network(&mut self, name: NetworkName, differs: bool, changed: OnChange<'_>) {
        if differs {
            changed(AwsKey::Network(name.clone()));
        }
        self.unstamped.push(AwsReadUnit::Network(name));
    }

    fn store_contents(&mut self, balancer: String, contents: AlbContents, at: Timestamp, changed: OnChange<'_>) {
        if self.contents.get(&balancer).is_none_or(|cached| **cached != contents) {
            let old = self.contents.insert(balancer.clone(), Arc::new(contents.clone()));
            let dropped = old.iter().flat_map(|old| &old.target_groups);
            for group in dropped.filter(|old| contents.target_groups.iter().all(|new| new.arn != old.arn)) {
                self.forget_health(&group.arn);
            }
            changed(AwsKey::Contents(balancer.clone()));
        }
        self.read_at.insert(AwsReadUnit::Contents(balancer.clone()), at);
        changed(AwsKey::Age(AwsReadUnit::Contents(balancer)));
    }

    fn forget_contents(&mut self, balancer: &str) {
        self.read_at.remove(&AwsReadUnit::Contents(balancer.to_owned()));
        for group in self.contents.remove(balancer).iter().flat_map(|contents| &contents.target_groups) {
            self.forget_health(&group.arn);
        }
    }

    fn forget_health(&mut self, target_group: &str) {
        self.health.remove(target_group);
        self.read_at.remove(&AwsReadUnit::Health(target_group.to_owned()));
    }

    fn store_stacks(&mut self, list: Vec<Stack>, changed: OnChange<'_>) {
        // Drop an earlier operation's events, or they would be reported as the cause of the new operation's failure.
        for stack in &list {
            let has_moved_on = self.stacks.items.get(&stack.id).is_some_and(|cached| cached.changed != stack.changed);
            let newest = self.events.get(&stack.id).and_then(|events| events.first());
            if has_moved_on && newest.is_some_and(|event| event.at < stack.changed) {
                self.events.remove(&stack.id);
            }
        }
        for gone in self.stacks.replace(list, changed) {
            self.events.remove(&gone);
        }
    }

    /// The reads that would fill an empty store with the same data, each with its time, or else with `now`.
    pub fn observations(&self, now: Timestamp) -> Vec<(Timestamp, AwsObservation)> {
        use AwsObservation as Read;
        let at = |unit| self.read_at(&unit).unwrap_or(now);
        let mut all = Vec::from_iter(self.scope.clone().map(|scope| (now, Read::Opened(scope))));
        all.extend(self.quotas.map(|quotas| (now, Read::Quotas(quotas))));
        all.extend(self.balancers.to_list().map(|list| (at(AwsReadUnit::LoadBalancers), Read::LoadBalancers(list))));
        all.extend(self.certificates.to_list().map(|list| (at(AwsReadUnit::Certificates), Read::Certificates(list))));
        all.extend(self.stacks.to_list().map(|list| (now, Read::Stacks(list))));
        for (arn, found) in sorted(&self.described) {
            all.push((now, Read::Certificate { arn, found: found.as_deref().cloned() }));
        }
        for (load_balancer, contents) in sorted(&self.contents) {
            let at = at(AwsReadUnit::Contents(load_balancer.clone()));
            all.push((at, Read::Contents { load_balancer, contents: Some(AlbContents::clone(contents)), at }));
        }
        for (arn, targets) in sorted(&self.health) {
            all.push((
                at(AwsReadUnit::Health(arn.clone())),
                Read::Health { target_group: arn, targets: targets.to_vec() },
            ));
        }
        all.extend(sorted(&self.events).map(|(stack, it)| (now, Read::StackEvents { stack, events: it.to_vec() })));
        for (name, &exists) in sorted(&self.subnets) {
            all.push((at(AwsReadUnit::Network(NetworkName::Subnet(name.clone()))), Read::Subnet { name, exists }));
        }
        for (name, found) in sorted(&self.security_groups) {
            let at = at(AwsReadUnit::Network(NetworkName::SecurityGroup(name.clone())));
            all.push((at, Read::SecurityGroups { name, found: found.clone() }));
        }
        all.extend(self.failures.iter().map(|(&part, error)| (now, Read::Failed { part, error: error.clone() })));
        all
    }

    /// `None` until polling of AWS has started.
    pub fn scope(&self) -> Option<&AwsScope> {
        self.scope.as_ref()
    }

    pub fn quotas(&self) -> Option<Quotas> {
        self.quotas
    }

    pub fn failures(&self) -> &BTreeMap<AwsReadCategory, AwsError> {
        &self.failures
    }

    pub fn read_at(&self, unit: &AwsReadUnit) -> Option<Timestamp> {
        self.read_at.get(unit).copied()
    }

    pub fn balancers(&self) -> &AwsList<LoadBalancer> {
        &self.balancers
    }

    pub fn stacks(&self) -> &AwsList<Stack> {
        &self.stacks
    }

    pub fn certificates(&self) -> &AwsList<Certificate> {
        &self.certificates
    }

    pub fn contents(&self, balancer: &str) -> Option<&Arc<AlbContents>> {
        self.contents.get(balancer)
    }

    pub fn health(&self, target_group: &str) -> Option<&Arc<[TargetHealth]>> {
        self.health.get(target_group)
    }

    pub fn events(&self, stack: &str) -> Option<&Arc<[StackEvent]>> {
        self.events.get(stack)
    }

    pub fn security_groups(&self, name: &str) -> Option<&[SecurityGroup]> {
        self.security_groups.get(name).map(Vec::as_slice)
    }

    pub fn exists(&self, name: &NetworkName) -> Option<bool> {
        match name {
            NetworkName::Subnet(name) => self.subnets.get(name).copied(),
            NetworkName::SecurityGroup(name) => self.security_groups(name).map(|found| !found.is_empty()),
        }
    }

    /// The id of the account that is being read, taken from the cached ARNs.
    pub fn account(&self) -> Option<&str> {
        let mut arns = self.balancers.items.keys().chain(self.certificates.items.keys());
        Some(Arn::parse(arns.next()?)?.account)
    }

    /// Looks up a certificate. ACM's list omits some, so it is missing only if a read of this exact ARN says so.
    pub fn certificate(&self, arn: &str) -> Lookup<&Arc<Certificate>> {
        if let Some(listed) = self.certificates.items.get(arn) {
            return Lookup::Found(listed);
        }
        let region = self.scope.as_ref().and_then(|scope| scope.region.as_deref());
        let is_here = |arn: &Arn<'_>| Some(arn.region) == region && self.account().is_none_or(|id| id == arn.account);
        match (self.described.get(arn), Arn::parse(arn).filter(Arn::is_certificate)) {
            (Some(Some(found)), _) => Lookup::Found(found),
            (_, Some(arn)) if arn.service == "iam" => Lookup::Unknown(CoverageGap::NotRead),
            (_, parsed) if !parsed.as_ref().is_some_and(is_here) => Lookup::Unknown(CoverageGap::NotVisible),
            (Some(None), _) => Lookup::Missing,
            (None, _) => Lookup::Unknown(
                self.failures.get(&AwsReadCategory::Certificates).map_or(CoverageGap::Loading, AwsError::gap),
            ),
        }
    }

    /// The group of the KIAC stack that serves an Ingress, or of a dedicated stack that is being created for it.
    pub fn kiac_group(&self, ingress: &ObjectKey, address: Option<&str>) -> Option<GroupId> {
        let at = address.map(AwsKey::address);
        let owners = at.iter().flat_map(|at| {
            let of_stacks = self.stacks.under(at).filter_map(|stack| stack.ownership());
            of_stacks.chain(self.balancers.under(at).filter_map(|balancer| balancer.ownership()))
        });
        let alone = AwsKey::Group(GroupId::implicit(Owner::Kiac, ingress));
        let dedicated = self.stacks.under(&alone).filter(|_| address.is_none()).filter_map(|stack| stack.ownership());
        owners.chain(dedicated).map(|owner| owner.group).find(|group| group.owner == Owner::Kiac)
    }
}

impl AwsKey {
    pub fn address(name: &str) -> Self {
        Self::Address(name.to_ascii_lowercase())
    }
}

fn sorted<V>(cached: &HashMap<String, V>) -> impl Iterator<Item = (String, &V)> {
    BTreeMap::from_iter(cached).into_iter().map(|(key, value)| (key.clone(), value))
}

/// Stores `value`, and returns whether it differs from the cached value.
fn store_if_changed<V: PartialEq>(cached: &mut HashMap<String, V>, key: &str, value: V) -> bool {
    let differs = cached.get(key) != Some(&value);
    if differs {
        cached.insert(key.to_owned(), value);
    }
    differs
}
