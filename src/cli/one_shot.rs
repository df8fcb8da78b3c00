//! A single diagnosis of files, the demo or a cluster, for `audit`, `diff` and `route`.

use std::collections::BTreeSet;

use anyhow::ensure;
use futures::FutureExt;
use jiff::Timestamp;

use super::args::SourceArgs;
use super::output::ProgressLine;
use super::{ExitStatus, block_on, live, output};
use crate::actions::{ActionContext, ClusterDiff};
use crate::aws::{PollMode, PollScope, Poller};
use crate::diagnose::hops::{RequestUrl, TraceScope};
use crate::diagnose::{Analyzer, Snapshot, UncheckedItem};
use crate::files::Manifests;
use crate::model::{CoverageGap, GroupId, Observation};
use crate::runtime::SharedAwsReader;
use crate::session::EngineStatusRelay;
use crate::sim::Demo;
use crate::text::{count, quoted};

/// The most input errors to print. The JSON report has them all.
const MAX_ERRORS: usize = 100;

/// What a command is about. The ALBs and pods of other groups are left unread.
#[derive(Clone, Copy)]
pub enum ReadScope<'a> {
    Everything,
    Request(&'a RequestUrl),
    /// The groups with these names or members.
    Groups(&'a [String]),
    /// The groups that the files, or another release of LBC, would change.
    Changes,
}

pub struct OneShotDiagnosis {
    /// The name of the context, of the cluster that a snapshot is of, or of the files.
    pub cluster: String,
    pub analyzer: Analyzer,
    pub snapshot: Snapshot,
    /// The time that the snapshot was evaluated at.
    pub now: Timestamp,
    /// Empty without `-f`.
    pub manifests: Manifests,
    /// The difference from the cluster as it is, where files or a release were laid over it.
    pub diff: ClusterDiff,
}

/// The groups with this name or member.
pub fn groups_named(analyzer: &Analyzer, name: &str) -> anyhow::Result<Vec<GroupId>> {
    let found = analyzer.groups_named(name);
    ensure!(!found.is_empty(), "there is no group {}\n`albscope audit` lists them.", quoted(name));
    Ok(found)
}

impl OneShotDiagnosis {
    pub fn take(source: &SourceArgs, scope: ReadScope<'_>) -> anyhow::Result<Self> {
        Self::of(source, source.load()?, scope)
    }

    /// As [`Self::take`], with the files already read.
    pub fn of(source: &SourceArgs, manifests: Manifests, scope: ReadScope<'_>) -> anyhow::Result<Self> {
        let mut analyzer = Analyzer::default().with_version(source.controller_version);
        let is_overlaid = source.live || (manifests.snapshot.is_some() && source.files.len() > 1);
        let mut before = match scope {
            ReadScope::Changes if source.live || source.files.is_empty() || manifests.snapshot.is_some() => {
                Some(Analyzer::default())
            }
            ReadScope::Everything | ReadScope::Groups(_) if is_overlaid => {
                Some(Analyzer::default().with_version(source.controller_version))
            }
            _ => None,
        };
        let (started, mut cluster) = (source.time_of(&manifests), source.name_of(&manifests));
        let mut overlay = |seen: Observation| {
            before.iter_mut().for_each(|before| before.observe(seen.clone()));
            manifests.overlay(seen, started)
        };
        let (mut now, mut skipped, aws) = (started, Vec::new(), source.aws().map(|args| args.options(true)));
        let poller = if let Some(file) = &manifests.snapshot {
            file.observations().into_iter().for_each(|observation| analyzer.observe(overlay(observation)));
            before.iter_mut().chain([&mut analyzer]).for_each(|analyzer| analyzer.restore(file));
            None
        } else if source.demo {
            cluster = "demo".into();
            let mut demo = Demo::new(now);
            demo.advance(now).into_iter().for_each(|observation| analyzer.observe(overlay(observation)));
            aws.map(|options| options.demo_poller(&demo, PollMode::Once))
        } else if source.live || source.files.is_empty() {
            (cluster, skipped) = block_on(ProgressLine::during(
                "Reading the cluster",
                live::read_once(source, scope, &mut analyzer, overlay),
            ))?;
            now = Timestamp::now();
            aws.map(|options| SharedAwsReader::new(options).poller(PollMode::Once))
        } else {
            manifests.observations(source.complete).into_iter().for_each(|observation| analyzer.observe(observation));
            None
        };
        for analyzer in before.iter_mut().chain([&mut analyzer]) {
            EngineStatusRelay::default().update(analyzer, now);
            analyzer.refresh(now);
        }
        let mut before = before.map(|before| with_fallback_version(before, source, now));

        let groups = match (scope, &mut before) {
            (ReadScope::Groups(names), _) => {
                Some(itertools::process_results(names.iter().map(|name| groups_named(&analyzer, name)), |all| {
                    all.flatten().collect()
                })?)
            }
            (ReadScope::Changes, Some(before)) => Some(compare(before, &mut analyzer, None, now).touched()),
            _ => None,
        };
        if let Some(poller) = poller.filter(|_| groups.as_ref().is_none_or(|groups| !groups.is_empty())) {
            read_aws(poller, scope, groups.as_ref(), &mut analyzer, before.as_mut(), now)?;
        }
        let diff =
            before.map(|mut before| compare(&mut before, &mut analyzer, groups.as_ref(), now)).unwrap_or_default();
        let mut snapshot = analyzer.snapshot(now);
        let every_definition = !source.live
            && manifests.snapshot.is_none()
            && matches!(scope, ReadScope::Everything | ReadScope::Groups(_));
        if every_definition {
            manifests.check_every_definition(&mut snapshot, source.complete, source.controller_version, now);
        }
        groups.iter().for_each(|groups| snapshot.keep_only(groups));
        snapshot.unchecked.extend(manifests.unchecked(every_definition));
        snapshot.unchecked.append(&mut skipped);
        if analyzer.world().aws().scope().is_none()
            && source.aws().is_none()
            && snapshot.unchecked.iter().all(|it| it.what != "aws")
        {
            let detail = "Whether certificates, subnets and security groups exist, and what the ALBs serve now.".into();
            snapshot.unchecked.push(UncheckedItem { what: "aws", why: CoverageGap::NotRead, detail });
        }
        Ok(Self { cluster, analyzer, snapshot, now, manifests, diff })
    }

    /// Prints the errors of the input files, and returns the exit status for them.
    pub fn report_problems(&self) -> ExitStatus {
        if self.manifests.is_blank() {
            output::warn(
                "the input holds no Ingress or route, and nothing that one uses; check the command or path that gave it",
            );
        }
        let problems = self.manifests.problems();
        problems.iter().take(MAX_ERRORS).for_each(output::print_error);
        if let rest @ 1.. = problems.len().saturating_sub(MAX_ERRORS) {
            output::print_error(format_args!("and {}; `audit -o json` lists them all", count(rest, "more problem")));
        }
        if problems.is_empty() { ExitStatus::Fine } else { ExitStatus::Failed }
    }
}

/// The side before a change keeps the release that is seen, so that `--controller-version` shows an upgrade. If none
/// is seen, the flag supplies it.
pub fn with_fallback_version(mut before: Analyzer, source: &SourceArgs, now: Timestamp) -> Analyzer {
    before.refresh(now);
    let is_seen = before.controllers().lbc().iter().any(|lbc| lbc.version.is_some());
    if is_seen { before } else { before.with_version(source.controller_version) }
}

pub fn compare(
    before: &mut Analyzer,
    after: &mut Analyzer,
    only: Option<&BTreeSet<GroupId>>,
    now: Timestamp,
) -> ClusterDiff {
    let (old, new) = (before.snapshot(now), after.snapshot(now));
    let [before, after] =
        [(&*before, &old), (&*after, &new)].map(|(analyzer, snapshot)| ActionContext { analyzer, snapshot, now });
    ClusterDiff::between(before, after, only)
}

/// `now` stays at the time of the cluster read, however long AWS takes, or Leases would seem to expire.
fn read_aws(
    poller: Poller,
    scope: ReadScope<'_>,
    groups: Option<&BTreeSet<GroupId>>,
    analyzer: &mut Analyzer,
    mut before: Option<&mut Analyzer>,
    now: Timestamp,
) -> anyhow::Result<()> {
    let limit = |analyzer: &Analyzer| match scope {
        ReadScope::Request(request) => {
            let trace = analyzer.trace(request, TraceScope::Concerned, now);
            Some(PollScope { groups: trace.groups().cloned().collect(), target_groups: Some(trace.target_groups) })
        }
        // The health of today's targets says nothing about a change.
        _ => Some(PollScope {
            groups: groups?.clone(),
            target_groups: matches!(scope, ReadScope::Changes).then(BTreeSet::new),
        }),
    };
    let mut progress = ProgressLine::new("Reading AWS");
    let reading = poller.read_all(analyzer, limit, now, |observation, (done, total)| {
        before.iter_mut().for_each(|before| before.observe_aws(observation.clone()));
        progress.show(done, total);
    });
    block_on(reading.map(Ok))
}
