//! Keeps one failure from being repeated for every job that would meet it too.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::job::{Job, JobKind, Service};
use crate::model::aws::AwsErrorKind;

/// Failures in a row after which a fault that could be one resource's is taken for a general one.
const PATIENCE: u32 = 3;

/// The jobs that one failure speaks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Service(Service),
    Kind(JobKind),
}

impl Reach {
    fn around(job: &Job) -> [Self; 2] {
        [Self::Service(job.service()), Self::Kind(job.into())]
    }

    pub fn covers(self, job: &Job) -> bool {
        Self::around(job).contains(&self)
    }
}

#[derive(Default)]
pub struct Brakes {
    strikes: BTreeMap<Reach, u32>,
    held_until: BTreeMap<Reach, Timestamp>,
    has_answered: BTreeSet<Service>,
}

impl Brakes {
    /// Notes a failure, and says what is now held back, if anything is.
    pub fn fail(&mut self, job: &Job, kind: &AwsErrorKind, now: Timestamp) -> Option<Reach> {
        use AwsErrorKind::{Denied, Expired, NoCredentials, NoRegion, NotFound, Refused, Throttled, Unreachable};
        let [service, alike] = Reach::around(job);
        let (reach, patience) = match kind {
            Unreachable if self.has_answered.contains(&job.service()) => (service, PATIENCE),
            NoRegion | NoCredentials | Expired | Throttled | Unreachable => (service, 1),
            Denied | NotFound | Refused(_) => (alike, PATIENCE),
        };
        let strikes = self.strikes.entry(reach).or_default();
        *strikes = strikes.saturating_add(1);
        let holds = strikes.checked_sub(patience)? + 1;
        self.held_until.insert(reach, now + pause(kind, holds));
        Some(reach)
    }

    /// Notes a success, and says whether the job's whole service was held back until now.
    pub fn succeed(&mut self, job: &Job) -> bool {
        self.has_answered.insert(job.service());
        let [service_was_held, _] = Reach::around(job).map(|reach| {
            self.strikes.remove(&reach);
            self.held_until.remove(&reach).is_some()
        });
        service_was_held
    }

    pub fn held_until(&self, job: &Job) -> Option<Timestamp> {
        Reach::around(job).iter().filter_map(|reach| self.held_until.get(reach)).max().copied()
    }

    /// Lets one more attempt through everywhere.
    pub fn release(&mut self, now: Timestamp) {
        self.held_until.values_mut().for_each(|until| *until = now);
    }
}

/// The wait after so many failures in a row. A permission takes longer to come back than a login.
pub fn pause(kind: &AwsErrorKind, failures: u32) -> SignedDuration {
    let (first, longest) = match kind {
        AwsErrorKind::Denied | AwsErrorKind::Refused(_) => (30, 300),
        _ => (5, 60),
    };
    SignedDuration::from_secs(i64::min(first << failures.saturating_sub(1).min(8), longest))
}
