//! The demo: a simulated cluster with a few broken groups among healthy groups.
//!
//! Only the cluster and AWS are simulated. The console shows the real diagnosis, and the same diagnosis decides
//! whether the simulated LBC fails.

mod app;
mod gateway;
mod lease;
mod managed;
mod platform;
mod pods;
mod scenario;
mod shops;
#[cfg(test)]
mod tests;

use jiff::{SignedDuration, Timestamp};

use super::aws::SimAws;
use super::kiac::SimKiac;
use super::lbc::SimLbc;
use super::{Sim, recorder};
use crate::model::Observation;

const HOUSEKEEPING: SignedDuration = SignedDuration::from_secs(10);

/// The demo's initial state: a complete list of every kind.
#[cfg(test)]
pub fn observations(now: Timestamp) -> Vec<Observation> {
    Demo::new(now).advance(now)
}

pub struct Demo {
    sim: Sim,
    /// The holder of the engine's Lease.
    holder: Option<String>,
    lbc: SimLbc,
    kiac: SimKiac,
    /// When Leases were last renewed, and KIAC last polled.
    renewed: Timestamp,
    /// The initial lists, which the first call of `advance` returns.
    lists: Vec<Observation>,
}

impl Demo {
    pub fn new(now: Timestamp) -> Self {
        let sim = Sim::default();
        let kiac = {
            let (store, account) = (&mut sim.cluster.lock().store, &mut *sim.aws.account());
            platform::install(store, account, now);
            lease::install(store, now);
            managed::stage(store, account, now);
            shops::stage(store, account, now)
        };
        let lbc = scenario::stage(&sim, now);
        let lists = sim.cluster.lock().store.lists();
        Self { sim, holder: None, lbc, kiac, renewed: now, lists }
    }

    pub fn aws(&self) -> SimAws {
        self.sim.aws.clone()
    }

    pub fn sim(&self) -> &Sim {
        &self.sim
    }

    /// Acquires the engine's Lease, which is uncontested and is renewed for as long as the demo runs.
    pub fn hold_lease(&mut self, identity: &str, now: Timestamp) {
        if self.holder.is_none() {
            lease::renew(&mut self.sim.cluster.lock().store, self.holder.insert(identity.into()), now);
        }
    }

    /// Runs the cluster up to `now` and returns the changes. The first call also returns the initial lists.
    pub fn advance(&mut self, now: Timestamp) -> Vec<Observation> {
        let mut changes = std::mem::take(&mut self.lists);
        self.housekeep(now);
        changes.extend(self.lbc.advance(&self.sim, now));
        changes
    }

    /// The time of the demo's next scheduled change.
    pub fn next_due(&self) -> Option<Timestamp> {
        self.lbc.next_due().into_iter().chain(self.sim.next_due()).chain([self.renewed + HOUSEKEEPING]).min()
    }

    fn housekeep(&mut self, now: Timestamp) {
        let cluster = &mut *self.sim.cluster.lock();
        cluster.collect_garbage();
        if self.renewed + HOUSEKEEPING <= now {
            self.renewed = now;
            platform::renew_lease(&mut cluster.store, now);
            self.holder.iter().for_each(|holder| lease::renew(&mut cluster.store, holder, now));
            recorder::expire(&mut cluster.store, now);
            self.kiac.poll(&mut cluster.store, &mut self.sim.aws.account(), now);
        }
    }
}
