//! Keeps the diagnosis of a changing world current.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use strum::VariantArray;

use super::dependencies::Dependencies;
use super::evaluate::{Surroundings, evaluate};
use super::roster::Roster;
use super::unchecked::unchecked;
use super::{GroupReport, Snapshot, verdict};
use crate::model::objects::Ingress;
use crate::model::{
    Change, Controllers, Coverage, Gap, GroupId, Kind, ObjectKey, Observation, Reader, Reads, Usher, World,
};

#[derive(Default)]
pub struct Analyzer {
    world: World,
    /// What has been observed since the last snapshot.
    changes: Vec<Change>,
    controllers: Controllers,
    controller_reads: Reads,
    roster: Roster,
    dependencies: Dependencies,
    reports: BTreeMap<GroupId, Arc<GroupReport>>,
}

/// The work that a batch of changes calls for.
#[derive(Default)]
struct Work {
    detect_controllers: bool,
    reseat_all: bool,
    reseat: BTreeSet<ObjectKey>,
    evaluate_all: bool,
    evaluate: BTreeSet<GroupId>,
}

impl Analyzer {
    /// Takes in news. The work that it causes waits for the next snapshot.
    pub fn observe(&mut self, observation: Observation) {
        self.world.apply(observation, &mut |change| self.changes.push(change));
    }

    pub fn observe_aws(&mut self, _observation: crate::model::aws::AwsObservation) {}

    /// Re-evaluates the groups that changed or expired, and only those.
    pub fn snapshot(&mut self, now: Timestamp) -> Snapshot {
        // Half a world would show faults that are not there, and be evaluated again anyway.
        if Kind::VARIANTS.iter().any(|kind| *self.world.coverage(*kind) == Coverage::Loading) {
            return Snapshot { loading: true, ..Snapshot::default() };
        }
        let mut work = self.take_work(now);
        self.detect_controllers(&mut work, now);
        self.reseat(&mut work);
        self.evaluate(work, now);

        let unchecked = unchecked(&self.world, &self.controllers, &self.dependencies);
        Snapshot {
            loading: unchecked.iter().any(|it| it.why == Gap::Loading),
            groups: self.reports.values().cloned().collect(),
            cluster_findings: verdict::cluster_findings(&self.controllers),
            aws: Arc::default(),
            unchecked,
        }
    }

    /// When the last snapshot goes out of date if nothing is observed.
    pub fn expires(&self) -> Option<Timestamp> {
        [self.dependencies.next_deadline(), self.controller_reads.expires].into_iter().flatten().min()
    }

    /// The Secrets that the last snapshot looked up. No others need be read.
    pub fn wanted_secrets(&self) -> BTreeSet<ObjectKey> {
        self.dependencies.looked_up(Kind::Secret).cloned().collect()
    }

    fn take_work(&mut self, now: Timestamp) -> Work {
        let mut work = Work {
            detect_controllers: self.controller_reads.expires.is_some_and(|moment| moment <= now),
            evaluate: self.dependencies.expired(now).cloned().collect(),
            ..Work::default()
        };
        for change in std::mem::take(&mut self.changes) {
            let Change::Object(object) = change else {
                (work.detect_controllers, work.reseat_all, work.evaluate_all) = (true, true, true);
                continue;
            };
            work.evaluate.extend(self.dependencies.readers_of(&object).iter().cloned());
            work.detect_controllers |= self.controller_reads.objects.binary_search(&object).is_ok();
            match object.kind {
                Kind::Ingress => _ = work.reseat.insert(object.key),
                Kind::IngressClass => (work.detect_controllers, work.reseat_all) = (true, true),
                Kind::IngressClassParams | Kind::Namespace => work.reseat_all = true,
                Kind::Deployment | Kind::Lease | Kind::ValidatingWebhookConfiguration => work.detect_controllers = true,
                _ => {}
            }
        }
        work
    }

    fn detect_controllers(&mut self, work: &mut Work, now: Timestamp) {
        if !work.detect_controllers {
            return;
        }
        let reader = Reader::new(&self.world, now);
        let detected = Controllers::detect(&self.world, &reader);
        self.controller_reads = reader.finish();
        if detected != self.controllers {
            self.controllers = detected;
            (work.reseat_all, work.evaluate_all) = (true, true);
        }
    }

    fn reseat(&mut self, work: &mut Work) {
        if work.reseat_all {
            let held = self.world.all::<Ingress>().map(|ingress| ingress.key());
            work.reseat.extend(held.chain(self.roster.ingresses()).cloned());
        }
        let unclassifiable = self.roster.unclassifiable();
        let usher = Usher::new(&self.world, &self.controllers.lbc.flags);
        for key in &work.reseat {
            let seats = self.world.get::<Ingress>(key).found().map(|ingress| usher.seats(ingress));
            self.roster.seat(key, seats.unwrap_or_default(), &mut work.evaluate);
        }
        work.evaluate_all |= unclassifiable != self.roster.unclassifiable();
    }

    fn evaluate(&mut self, mut work: Work, now: Timestamp) {
        if work.evaluate_all {
            work.evaluate.extend(self.roster.groups().cloned());
        }
        let unclassifiable = &self.roster.unclassifiable();
        let around = Surroundings { world: &self.world, controllers: &self.controllers, unclassifiable, now };
        for id in work.evaluate {
            if let Some(seats) = self.roster.seats(&id) {
                let (report, reads) = evaluate(&id, seats, &around);
                self.dependencies.record(&id, reads);
                self.reports.insert(id.clone(), Arc::new(report));
            } else {
                self.dependencies.forget(&id);
                self.reports.remove(&id);
            }
        }
    }
}
