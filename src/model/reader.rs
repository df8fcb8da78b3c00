//! A view of the [`World`] that records every lookup.
//!
//! Each group is evaluated through a [`Reader`]. The recorded lookups are exactly what the result depends on,
//! so no check has to declare its dependencies.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use super::aws::{
    AlbContents, AwsKey, AwsReadUnit, AwsStore, Certificate, LoadBalancer, NetworkName, SecurityGroup, Stack,
    StackEvent, TargetHealth,
};
use super::objects::{Event, Metadata, Resource};
use super::{Coverage, CoverageGap, EndpointCounts, Kind, Lookup, ObjectKey, ObjectRef, Quotas, World, WorldKey};

/// The failure Events that no success has followed yet, by subject. They outlast the Events, which expire.
pub type SeenFailures = HashMap<ObjectRef, Vec<Arc<Event>>>;

pub struct Reader<'w> {
    pub(super) world: &'w World,
    failures: Option<&'w SeenFailures>,
    hides_events: bool,
    now: Timestamp,
    reads: RefCell<ReadSet>,
    blind_spots: RefCell<BTreeSet<(Kind, CoverageGap)>>,
}

/// The objects, AWS resources and time that an evaluation's result depends on.
#[derive(Clone, Debug, Default)]
pub struct ReadSet {
    /// The parts of the cluster that were looked up, sorted and deduplicated.
    pub cluster: Vec<WorldKey>,
    pub aws: BTreeSet<AwsKey>,
    /// The earliest time at which the result may change with no new observation.
    pub expires: Option<Timestamp>,
}

impl<'w> Reader<'w> {
    pub fn new(world: &'w World, now: Timestamp) -> Self {
        Self {
            world,
            failures: None,
            hides_events: false,
            now,
            reads: RefCell::default(),
            blind_spots: RefCell::default(),
        }
    }

    pub fn remembering(self, failures: Option<&'w SeenFailures>) -> Self {
        Self { failures, ..self }
    }

    /// With `hides_events`, objects seem to have no Events, as for a forecast of a change that ends their cause.
    pub fn hiding_events(self, hides_events: bool) -> Self {
        Self { hides_events, ..self }
    }

    pub(super) fn record(&self, key: WorldKey) -> WorldKey {
        self.reads.borrow_mut().cluster.push(key.clone());
        key
    }

    /// Looks up an object that could block the group, and records a blind spot if it cannot be read.
    pub fn require<T: Resource>(&self, key: &ObjectKey) -> Lookup<&'w Arc<T>> {
        let lookup = self.get(key);
        if let Lookup::Unknown(gap) = &lookup {
            self.note_blind_spot(T::KIND, gap.clone());
        }
        lookup
    }

    pub fn get<T: Resource>(&self, key: &ObjectKey) -> Lookup<&'w Arc<T>> {
        self.record(WorldKey::Object(ObjectRef::new(T::KIND, key.clone())));
        self.world.get(key)
    }

    /// The objects whose subject is `subject`, such as a Service's EndpointSlices.
    pub fn about<T: Resource>(&self, subject: ObjectRef) -> impl Iterator<Item = &'w Arc<T>> + use<'w, T> {
        self.world.indexed(T::KIND, self.record(WorldKey::Object(subject))).filter_map(T::of)
    }

    /// An object's Events, with the failures that were seen before they expired. Those of an earlier object of the same
    /// name are left out.
    pub fn events(&self, kind: Kind, object: &Metadata) -> impl Iterator<Item = &'w Arc<Event>> {
        let subject = ObjectRef::new(kind, object.key.clone());
        let seen = self.failures.and_then(|failures| failures.get(&subject)).into_iter().flatten();
        let gone = seen.filter(|event| self.world.get::<Event>(&event.metadata.key).found().is_none());
        self.about::<Event>(subject).chain(gone).filter(|_| !self.hides_events).filter(|event| {
            event.involved_object.uid.as_ref().zip(object.uid.as_ref()).is_none_or(|(its, ours)| its == ours)
        })
    }

    /// A Service's endpoint counts. `None` if it has no EndpointSlice.
    pub fn endpoints(&self, service: &ObjectKey) -> Option<&'w EndpointCounts> {
        self.record(WorldKey::Object(ObjectRef::new(Kind::Service, service.clone())));
        self.world.endpoints(service)
    }

    pub fn is_loading(&self) -> bool {
        self.world.is_loading()
    }

    pub fn coverage(&self, kind: Kind) -> &'w Coverage {
        self.world.coverage(kind)
    }

    /// Whether `moment` has come. If not, the result is evaluated again when it does.
    ///
    /// This is the only clock, so a result cannot depend on the time without saying so.
    pub fn has_passed(&self, moment: Timestamp) -> bool {
        if moment > self.now {
            let mut reads = self.reads.borrow_mut();
            reads.expires = Some(reads.expires.map_or(moment, |earlier| earlier.min(moment)));
        }
        moment <= self.now
    }

    /// Returns the time `wait` from now, and schedules another evaluation for then.
    pub fn after(&self, wait: SignedDuration) -> Option<Timestamp> {
        self.now.checked_add(wait).ok().filter(|moment| !self.has_passed(*moment))
    }

    pub fn note_blind_spot(&self, kind: Kind, gap: CoverageGap) {
        self.blind_spots.borrow_mut().insert((kind, gap));
    }

    /// The kinds that could block the group and could not be read so far, with the reasons.
    pub fn blind_spots(&self) -> Vec<(Kind, CoverageGap)> {
        self.blind_spots.borrow().iter().cloned().collect()
    }

    pub fn finish(self) -> ReadSet {
        let mut reads = self.reads.into_inner();
        reads.cluster.sort_unstable();
        reads.cluster.dedup();
        reads.cluster.shrink_to_fit();
        reads
    }
}

/// AWS lookups. Every result depends on [`AwsKey::Everything`], so that key is not recorded.
impl<'w> Reader<'w> {
    fn aws(&self, key: AwsKey) -> &'w AwsStore {
        self.reads.borrow_mut().aws.insert(key);
        self.world.aws()
    }

    pub fn quotas(&self) -> Option<Quotas> {
        self.world.aws().quotas()
    }

    pub fn has_certificates(&self) -> bool {
        self.world.aws().certificates().is_read()
    }

    pub fn has_stacks(&self) -> bool {
        self.world.aws().stacks().is_read()
    }

    pub fn balancers(&self, key: AwsKey) -> impl Iterator<Item = &'w Arc<LoadBalancer>> + use<'w> {
        self.aws(key.clone()).balancers().under(&key)
    }

    pub fn stacks(&self, key: AwsKey) -> impl Iterator<Item = &'w Arc<Stack>> + use<'w> {
        self.aws(key.clone()).stacks().under(&key)
    }

    pub fn contents(&self, balancer: &str) -> Option<&'w Arc<AlbContents>> {
        self.aws(AwsKey::Contents(balancer.to_owned())).contents(balancer)
    }

    pub fn health(&self, target_group: &str) -> Option<&'w Arc<[TargetHealth]>> {
        self.aws(AwsKey::Health(target_group.to_owned())).health(target_group)
    }

    /// The security groups with this id or Name tag. `None` until they have been read.
    pub fn security_groups(&self, name: &str) -> Option<&'w [SecurityGroup]> {
        self.aws(AwsKey::Network(NetworkName::SecurityGroup(name.to_owned()))).security_groups(name)
    }

    /// Whether a subnet or security group exists. `None` until that has been read.
    pub fn exists(&self, name: &NetworkName) -> Option<bool> {
        self.aws(AwsKey::Network(name.clone())).exists(name)
    }

    pub fn stack_events(&self, stack: &str) -> Option<&'w Arc<[StackEvent]>> {
        self.aws(AwsKey::StackEvents(stack.to_owned())).events(stack)
    }

    pub fn certificate(&self, arn: &str) -> Lookup<&'w Arc<Certificate>> {
        self.aws(AwsKey::Certificate(arn.to_owned())).certificate(arn)
    }

    /// The listed certificates that cover a host, in any status.
    pub fn certificates_for(&self, host: &str) -> Vec<&'w Arc<Certificate>> {
        let host = host.to_ascii_lowercase();
        let wildcard = host.split_once('.').map(|(_, parent)| format!("*.{parent}"));
        let keys = wildcard.into_iter().chain([host]).map(AwsKey::Domain);
        keys.flat_map(|key| self.aws(key.clone()).certificates().under(&key)).unique_by(|it| &it.arn).collect()
    }

    /// Whether `unit` was read at `moment` or later. If not, the result is evaluated again after its next read.
    pub fn was_read_since(&self, unit: AwsReadUnit, moment: Timestamp) -> bool {
        let is_fresh = self.world.aws().read_at(&unit).is_some_and(|at| at >= moment);
        if !is_fresh {
            self.aws(AwsKey::Age(unit));
        }
        is_fresh
    }
}
