//! `albscope run`: the runtime without a screen.

use anyhow::{Context, anyhow, ensure};

use super::args::{LogFormat, RunArgs, SourceArgs};
use super::stderr::StderrQueue;
use super::{ExitStatus, logging, output};
use crate::runtime::stop_signal;
use crate::server::{HttpListeners, ServerOptions};
use crate::session::{EngineMode, EngineState};

pub async fn run(source: &SourceArgs, args: &RunArgs) -> anyhow::Result<ExitStatus> {
    let stderr = StderrQueue::to(std::io::stderr()).context("cannot start the log's thread")?;
    logging::init_headless(args.log_format, stderr.clone())?;
    let outcome = serve(source, args, stderr.clone()).await;
    match &outcome {
        Ok(()) => {}
        // A JSON log collector would drop the fatal error if it were plain text.
        Err(error) if args.log_format == LogFormat::Json && tracing::enabled!(tracing::Level::ERROR) => {
            tracing::error!("{error:#}");
        }
        Err(error) => _ = stderr.push(output::format_error(format_args!("{error:#}"))),
    }
    stderr.flush();
    Ok(outcome.map_or(ExitStatus::Failed, |()| ExitStatus::Fine))
}

/// Refuses flags that `run` could not start with.
pub fn check(source: &SourceArgs) -> anyhow::Result<()> {
    if source.engine.act {
        source.check_writable().map_err(anyhow::Error::msg)?;
        source.check_whole_view().map_err(anyhow::Error::msg)?;
        ensure!(
            source.demo || (source.aws.cluster_name.is_some() && source.engine.vpc_id.is_some()),
            "reconciling needs --cluster-name and --vpc-id\nThe name tags all that is made in AWS, and the ALBs go into the VPC."
        );
    }
    ensure!(source.files.is_empty(), "run follows a live cluster; drop -f, or use `albscope audit -f`");
    Ok(())
}

async fn serve(source: &SourceArgs, args: &RunArgs, stderr: StderrQueue) -> anyhow::Result<()> {
    check(source)?;
    ensure!(
        args.webhook_listen.is_none() || source.scope().is_none(),
        "a group can have members in any namespace, so the webhook reads them all\nDrop -n."
    );
    let mut stop = std::pin::pin!(stop_signal().context("cannot listen for signals")?);
    let RunArgs { listen, webhook_listen, webhook_warn, .. } = *args;
    let (webhook_cert, webhook_key) = (args.webhook_cert.clone(), args.webhook_key.clone());
    let ports =
        HttpListeners::bind(ServerOptions { listen, webhook_listen, webhook_cert, webhook_key, webhook_warn }).await?;
    let mode = if source.engine.act { EngineMode::Reconcile } else { EngineMode::Watch };
    let mut runtime = tokio::select! {
        runtime = source.connect(mode) => runtime?,
        () = &mut stop => return Ok(()),
    };
    runtime.monitor();
    let before_exit = move || {
        tracing::warn!("stopping during a long evaluation; a Lease that is held has to run out");
        stderr.flush();
        ExitStatus::Fine as i32
    };
    runtime.activity.monitor().exit_if_stuck(before_exit).context("cannot listen for signals")?;
    let mut servers = ports.open(runtime.subscribe());
    // If the engine refuses to run at startup, the installation is wrong, so exit. A later refusal may be temporary.
    let mut is_starting = source.engine.act;
    let outcome = loop {
        runtime.turn().await;
        servers.answer(&runtime);
        is_starting &=
            !matches!(runtime.session.engine().state(), Some(EngineState::Leading | EngineState::Standby { .. }));
        if let Some(why) = runtime.session.engine().refusal().filter(|_| is_starting) {
            break Err(anyhow!("{why}"));
        }
        tokio::select! {
            biased;
            () = &mut stop => break Ok(()),
            () = servers.asked() => {}
            () = runtime.changed() => {}
        }
    };
    tracing::info!("stopping");
    servers.close_after(runtime.stop()).await;
    outcome
}
