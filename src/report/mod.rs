//! Renders a snapshot as the commands' output: text, Markdown, JSON and SARIF.

pub mod actions;
mod aws;
pub mod diff;
pub mod explain;
mod json;
mod markdown;
mod phrases;
pub mod plan;
pub mod readiness;
pub mod route;
mod sarif;
mod silence;
mod style;
mod text;

use std::collections::BTreeMap;
use std::io::{self, Write};

use itertools::Itertools;
use jiff::Timestamp;

pub use self::json::write as json;
pub use self::markdown::write as markdown;
pub use self::sarif::write as sarif;
pub use self::silence::{Baseline, IgnoreRule, IgnoredBy, Silencer};
pub use self::style::Palette;
pub use self::text::write as text;
use crate::diagnose::{Finding, GroupReport, GroupState, Severity, Snapshot};
use crate::files::{FileError, FileLocation, Manifests};
use crate::model::{Origin, Owner};

/// The contents of an audit, in any output format.
pub struct Audit<'a> {
    cluster: &'a str,
    snapshot: &'a Snapshot,
    /// The time at which the snapshot was evaluated.
    now: Timestamp,
    /// The findings that were taken out of the snapshot.
    ignored: &'a [(Finding, IgnoredBy)],
    problems: &'a [FileError],
    locations: BTreeMap<Origin, FileLocation>,
}

impl<'a> Audit<'a> {
    pub fn new(
        cluster: &'a str,
        snapshot: &'a Snapshot,
        ignored: &'a [(Finding, IgnoredBy)],
        now: Timestamp,
        manifests: &'a Manifests,
    ) -> Self {
        let findings = snapshot.findings().chain(ignored.iter().map(|(finding, _)| finding));
        let locations = manifests.locate(findings.filter_map(|finding| finding.origin.as_ref()));
        Self { cluster, snapshot, ignored, now, problems: manifests.problems(), locations }
    }

    fn location(&self, finding: &Finding) -> Option<&FileLocation> {
        self.locations.get(finding.origin.as_ref()?)
    }

    /// Every finding, with the reason if it is ignored.
    fn all_findings(&self) -> impl Iterator<Item = (&Finding, Option<IgnoredBy>)> {
        let ignored = self.ignored.iter().map(|(finding, by)| (finding, Some(*by)));
        self.snapshot.findings().map(|finding| (finding, None)).chain(ignored)
    }

    /// The groups that have findings to show or a pending retry, worst first.
    fn notable(&self) -> impl Iterator<Item = &GroupReport> {
        let worst = |report: &GroupReport| report.findings.iter().map(|finding| finding.severity).min();
        let notable = self.snapshot.groups.iter().map(AsRef::as_ref).filter(|report| is_notable(report));
        notable.sorted_by_key(|report| (report.state, worst(report).is_none(), worst(report)))
    }

    /// The names of the groups that are not notable, by state and summary. Manifests that passed have neither.
    fn quiet(&self) -> BTreeMap<Option<(GroupState, &str)>, Vec<&str>> {
        let mut quiet = BTreeMap::<_, Vec<_>>::new();
        for report in self.snapshot.groups.iter().filter(|report| !is_notable(report)) {
            let outcome = (!has_passed(report)).then_some((report.state, report.summary.as_str()));
            quiet.entry(outcome).or_default().push(&*report.group.id.name);
        }
        quiet
    }
}

fn is_notable(report: &GroupReport) -> bool {
    !report.findings.is_empty() || report.retry.is_some()
}

/// Whether the group is of manifests that no check objects to. No controller has seen them, so they are not ready.
fn has_passed(report: &GroupReport) -> bool {
    report.is_proposal()
        && report.group.id.owner != Owner::Other
        && matches!(report.state, GroupState::Pending | GroupState::Unknown)
        && report.retry.is_none()
        && report.findings.iter().all(|finding| finding.severity == Severity::Info)
}

fn write_json(out: &mut impl Write, value: &impl serde::Serialize) -> io::Result<()> {
    writeln!(out, "{}", crate::text::json_printable(&serde_json::to_string_pretty(value)?))
}
