//! One diagnosis of whichever source was chosen.

use jiff::Timestamp;

use super::args::SourceArgs;
use super::{Status, block_on, live, output};
use crate::diagnose::{Analyzer, Snapshot, Unchecked};
use crate::files::{self, Manifests};
use crate::model::{Gap, Observation};
use crate::sim;
use crate::text::count;

/// Enough to act on. The JSON report has them all.
const MAX_COMPLAINTS: usize = 100;

pub struct Reading {
    pub snapshot: Snapshot,
    /// The time that it was judged at.
    pub now: Timestamp,
    /// Empty without `-f`.
    pub manifests: Manifests,
}

impl Reading {
    pub fn take(source: &SourceArgs) -> anyhow::Result<Self> {
        let manifests = files::load(&source.files, source.namespace.as_deref());
        let now = source.at.unwrap_or_else(Timestamp::now);
        let (mut snapshot, now) = if source.demo {
            (diagnose(sim::demo::observations(now), now), now)
        } else if source.live || source.files.is_empty() {
            let overlay = |observation| manifests.overlay(observation, now);
            (block_on(live::read_once(source, &mut Analyzer::default(), overlay))?, Timestamp::now())
        } else {
            (diagnose(manifests.observations(source.complete), now), now)
        };
        snapshot.unchecked.push(Unchecked {
            what: "aws",
            why: Gap::NotRead,
            detail: "Whether certificates, subnets and security groups exist, and what the ALBs serve now.".into(),
        });
        Ok(Self { snapshot, now, manifests })
    }

    /// Tells of the inputs that could not be read.
    pub fn complain_of_problems(&self) -> Status {
        let problems = self.manifests.problems();
        problems.iter().take(MAX_COMPLAINTS).for_each(output::complain);
        if let rest @ 1.. = problems.len().saturating_sub(MAX_COMPLAINTS) {
            output::complain(format_args!("and {}; `audit -o json` lists them all", count(rest, "more problem")));
        }
        if problems.is_empty() { Status::Fine } else { Status::Failed }
    }
}

fn diagnose(observations: Vec<Observation>, now: Timestamp) -> Snapshot {
    let mut analyzer = Analyzer::default();
    observations.into_iter().for_each(|observation| analyzer.observe(observation));
    analyzer.snapshot(now)
}
