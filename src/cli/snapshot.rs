//! `albscope snapshot`, and files as the source of a session.

use anyhow::{bail, ensure};
use itertools::Itertools;
use jiff::Timestamp;

use super::args::SourceArgs;
use super::one_shot::{OneShotDiagnosis, ReadScope};
use super::{ExitStatus, block_on, output, plan};
use crate::files::{self, Manifests, snapshot};
use crate::model::Timelines;
use crate::runtime::DataSource;
use crate::session::SessionEvent;
use crate::text::{count, printable};

pub fn run(source: &SourceArgs) -> anyhow::Result<ExitStatus> {
    let reading = OneShotDiagnosis::take(source, ReadScope::Everything)?;
    if !reading.manifests.problems().is_empty() {
        return Ok(reading.report_problems());
    }
    let mut file = reading.analyzer.save(&reading.cluster, &Timelines::default(), reading.now);
    file.timeline = reading.manifests.snapshot.iter().flat_map(|opened| opened.timeline.clone()).collect();
    let is_unplanned = reading.snapshot.managed().any(|report| report.progress.is_none());
    if is_unplanned && source.files.is_empty() && source.check_whole_view().is_ok() {
        // A snapshot is of use without a plan, and `plan` says so on opening it.
        for report in block_on(plan::preview(source)).iter().flat_map(|planned| planned.managed()) {
            file.progress.extend(report.progress.clone().map(|progress| (report.group.id.name.clone(), progress)));
        }
    }
    output::print(|out| snapshot::write(out, &file))?;
    Ok(ExitStatus::Fine)
}

impl SourceArgs {
    /// Reads the files of `-f`.
    pub fn load(&self) -> anyhow::Result<Manifests> {
        let manifests = files::load(&self.files, self.namespace.as_deref());
        ensure!(!self.live || manifests.snapshot.is_none(), "a snapshot stands in for the cluster; drop --live");
        Ok(manifests)
    }

    /// Reads the files, and fails on any problem, since a session would not show that documents are missing.
    pub fn load_whole(&self) -> anyhow::Result<Manifests> {
        let manifests = self.load()?;
        if let [first, ..] = manifests.problems() {
            bail!(
                "{}\nThe input has {}. `albscope audit` with the same -f shows them all, and audits the rest.",
                printable(&first.to_string()),
                count(manifests.problems().len(), "problem"),
            );
        }
        Ok(manifests)
    }

    /// The name of the cluster that a snapshot is of, or else the files' names.
    pub fn name_of(&self, manifests: &Manifests) -> String {
        let paths = self.files.iter().map(files::Input::path);
        let names = paths.map(|path| path.file_name().unwrap_or(path.as_os_str()).to_string_lossy());
        let mut names = names.map(|name| if name == "-" { "standard input".into() } else { name });
        manifests.snapshot.as_ref().map_or_else(|| names.join(", "), |file| file.cluster.clone())
    }

    /// The time as of which the files are judged.
    pub fn time_of(&self, manifests: &Manifests) -> Timestamp {
        self.at.or(manifests.snapshot.as_ref().map(|file| file.at)).unwrap_or_else(Timestamp::now)
    }

    pub fn frozen(&self, manifests: &Manifests) -> DataSource {
        let at = self.time_of(manifests);
        let observations = match &manifests.snapshot {
            Some(file) => file.observations().into_iter().map(|seen| manifests.overlay(seen, at)).collect(),
            None => manifests.observations(self.complete),
        };
        let restore = manifests.snapshot.clone().map(SessionEvent::Restore);
        let unread = observations.into_iter().map(SessionEvent::Cluster).chain(restore).collect();
        DataSource::Files { name: self.name_of(manifests), unread, at }
    }
}
