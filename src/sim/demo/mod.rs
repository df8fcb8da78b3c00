//! The demo: a simulated cluster in which a few faults sit among healthy groups.
//!
//! Only the world is simulated. What the console says about it is the real diagnosis, and the
//! simulated LBC fails or succeeds by that same diagnosis.

mod app;
mod lease;
mod pilot;
mod platform;
mod scenario;
mod shops;
#[cfg(test)]
mod tests;

use jiff::{SignedDuration, Timestamp};

use super::aws::SimAws;
use super::kiac::Kiac;
use super::lbc::Lbc;
use super::{Sim, recorder};
use crate::model::Observation;

const HOUSEKEEPING: SignedDuration = SignedDuration::from_secs(10);

/// The demo cluster at its opening moment: a complete list of every kind.
#[cfg(test)]
pub fn observations(now: Timestamp) -> Vec<Observation> {
    Demo::new(now).advance(now)
}

pub struct Demo {
    sim: Sim,
    /// Who holds the Lease of albscope's engine.
    holder: Option<String>,
    lbc: Lbc,
    kiac: Kiac,
    /// When Leases were last renewed, and KIAC last polled.
    renewed: Timestamp,
    /// What the first call of `advance` starts with.
    lists: Vec<Observation>,
}

impl Demo {
    pub fn new(now: Timestamp) -> Self {
        let sim = Sim::default();
        let kiac = {
            let (store, account) = (&mut sim.cluster.lock().store, &mut *sim.aws.account());
            platform::install(store, account, now);
            lease::install(store, now);
            pilot::stage(store, account, now);
            shops::stage(store, account, now)
        };
        let lbc = scenario::stage(&sim, now);
        let lists = sim.cluster.lock().store.lists();
        Self { sim, holder: None, lbc, kiac, renewed: now, lists }
    }

    /// The account behind the cluster. It changes as the demo advances.
    pub fn aws(&self) -> SimAws {
        self.sim.aws.clone()
    }

    pub fn sim(&self) -> &Sim {
        &self.sim
    }

    /// Nobody contends for it here, and it is renewed for as long as the demo runs.
    pub fn hold_lease(&mut self, identity: &str, now: Timestamp) {
        if self.holder.is_none() {
            lease::renew(&mut self.sim.cluster.lock().store, self.holder.insert(identity.into()), now);
        }
    }

    /// Runs the cluster up to `now` and tells what changed. The first call starts with the lists.
    pub fn advance(&mut self, now: Timestamp) -> Vec<Observation> {
        let mut news = std::mem::take(&mut self.lists);
        self.keep_house(now);
        news.extend(self.lbc.accompany(&self.sim, now));
        news
    }

    /// When `advance` next has something to tell.
    pub fn next_due(&self) -> Option<Timestamp> {
        self.lbc.next_due().into_iter().chain(self.sim.next_due()).chain([self.renewed + HOUSEKEEPING]).min()
    }

    fn keep_house(&mut self, now: Timestamp) {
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
