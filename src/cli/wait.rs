//! `albscope wait`: blocks until Ingresses, Gateways or routes are ready, and prints each gate as it opens.

use std::time::Duration;

use anyhow::bail;
use tokio::time::Instant;

use super::args::{SourceArgs, WaitArgs};
use super::runner::{CommandRunner, WaitError};
use super::{ExitStatus, output};
use crate::model::{CoverageGap, GateStatus, Lookup, ObjectKey};
use crate::report::readiness::GatePrinter;
use crate::session::{Session, SourceState};

/// How long past the timeout to wait for a pending AWS read.
const GRACE: Duration = Duration::from_secs(30);

pub async fn run(source: &SourceArgs, args: &WaitArgs) -> anyhow::Result<ExitStatus> {
    let deadline = Instant::now() + args.timeout;
    let mut runner = CommandRunner::open(source, Session::read_only_awaited).await?;
    for key in &args.ingresses {
        let analyzer = runner.context().analyzer;
        let is_unread = |it: &ObjectKey| {
            analyzer.world().object(&it.member_object()) == Lookup::Unknown(CoverageGap::OtherNamespaces)
        };
        if analyzer.members_named(key).iter().any(is_unread) {
            bail!("{key} is outside the namespace that is read\nPass -n {}.", key.namespace());
        }
    }
    let grace = deadline.max(Instant::now()) + GRACE;
    runner.runtime.session.await_ingresses(args.ingresses.iter().cloned().collect());
    runner.step().await;
    let is_connected =
        |it: &CommandRunner| it.feed.source.aws.is_none() || it.context().analyzer.world().aws().scope().is_some();
    if runner.until(Instant::now() + GRACE, is_connected).await == Err(WaitError::Signal) {
        bail!(WaitError::Signal);
    }

    let mut tracker = GatePrinter::default();
    let error = loop {
        let all = &runner.feed.actions.readiness;
        output::print(|out| tracker.print_changes(out, all))?;
        let is_frozen = matches!(runner.feed.source.state, SourceState::Frozen { .. });
        let is_current = (is_frozen || runner.feed.source.state == SourceState::Live)
            && runner.runtime.session.missing_evidence().is_none();
        if is_current && all.values().all(|it| it.is_ready()) {
            output::print(|out| GatePrinter::print_summary(out, all))?;
            return Ok(ExitStatus::Fine);
        }
        if is_frozen {
            break WaitError::Frozen;
        }
        let is_loading = all.values().flat_map(|it| &it.gates).any(|it| it.status == GateStatus::Loading);
        if let Err(error) = runner.next(Some(if is_loading { grace } else { deadline })).await {
            break error;
        }
    };
    if let SourceState::Stale { why, .. } = &runner.feed.source.state {
        bail!("{error}, with the cluster out of sight: {why}\nTry again once the API server answers.");
    }
    if let Some(why) = runner.runtime.session.missing_evidence() {
        bail!("{error}, while {why}\nTry again once the API server answers.");
    }
    let all = &runner.feed.actions.readiness;
    output::print(|out| GatePrinter::print_summary(out, all))?;
    output::print_error(format_args!("{error} waiting for {}", GatePrinter::obstacles(all)));
    Ok(ExitStatus::Findings)
}
