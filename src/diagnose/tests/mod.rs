//! The analyzer as a whole, on small clusters.

pub mod account;
mod actions;
mod admission;
mod aws_checks;
mod aws_reading;
mod aws_recordings;
mod changes;
mod checks;
mod controllers;
mod examples;
pub mod fixtures;
pub mod gateways;
mod growth;
mod hops;
mod kiac;
mod managed;
mod patches;
mod recordings;
mod refusals;
mod size;
mod target_quota;
mod traffic;
mod unknown_values;

use jiff::Timestamp;
use serde_json::Value;

use super::{Analyzer, Snapshot};

pub const NOW: Timestamp = Timestamp::constant(1_798_190_968, 0);

/// An analyzer that has seen `manifests`. If they are `complete`, it knows that there is nothing else.
pub fn from_files(manifests: &str, complete: bool) -> Analyzer {
    let manifests = crate::files::parse("test.yaml", manifests);
    assert_eq!(manifests.problems().len(), 0, "{:?}", manifests.problems());
    let mut analyzer = Analyzer::default();
    manifests.observations(complete).into_iter().for_each(|observation| analyzer.observe(observation));
    analyzer
}

/// An analyzer that has seen a [cluster](fixtures::cluster) with these objects.
fn analyzer(objects: impl IntoIterator<Item = Value>) -> Analyzer {
    from_files(&fixtures::cluster(objects), true)
}

fn diagnose(objects: impl IntoIterator<Item = Value>) -> Snapshot {
    analyzer(objects).snapshot(NOW)
}
