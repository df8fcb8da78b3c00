//! `albscope plan`: one preview of every group that is albscope's.

use std::sync::Arc;

use anyhow::{bail, ensure};

use super::args::{PlanArgs, SourceArgs, TextOrJson};
use super::one_shot::{OneShotDiagnosis, ReadScope};
use super::{ExitStatus, block_on, output};
use crate::diagnose::Snapshot;
use crate::report::plan;
use crate::session::{EngineMode, EngineState, SourceState};

pub fn run(source: &SourceArgs, args: &PlanArgs) -> anyhow::Result<ExitStatus> {
    let manifests = source.load()?;
    let snapshot = if manifests.snapshot.is_some() {
        let saved = OneShotDiagnosis::of(source, manifests, ReadScope::Everything)?.snapshot;
        ensure!(
            saved.managed().all(|report| report.progress.is_some()),
            "the snapshot holds no plan\nSave another where `albscope plan` works, with the same flags."
        );
        Arc::new(saved)
    } else {
        source.check_whole_view().map_err(anyhow::Error::msg)?;
        block_on(preview(source))?
    };
    output::print(|out| match args.output {
        TextOrJson::Text => plan::text(out, &snapshot, output::palette()),
        TextOrJson::Json => plan::json(out, &snapshot),
    })?;
    let unplanned = plan::unplanned(&snapshot);
    unplanned.iter().for_each(output::print_error);
    Ok(if unplanned.is_empty() { ExitStatus::Fine } else { ExitStatus::Failed })
}

pub(super) async fn preview(source: &SourceArgs) -> anyhow::Result<Arc<Snapshot>> {
    let mut runtime = source.connect(EngineMode::Plan).await?;
    loop {
        runtime.step(jiff::Timestamp::now());
        let latest = runtime.session.feed().clone();
        match (runtime.session.engine().state(), latest.source.state) {
            (_, SourceState::Stale { why, .. }) => bail!("cannot plan: {why}\nTry again once the API server answers."),
            (Some(EngineState::Absent { why }), _) => bail!("cannot plan: {why}"),
            (Some(EngineState::Idle), _) => return Ok(latest.snapshot),
            _ if runtime.session.engine().is_at_rest() => return Ok(latest.snapshot),
            _ => runtime.changed().await,
        }
    }
}
