//! `albscope` without a command: opens the data source, and connects its runtime to the console.

use std::collections::BTreeSet;
use std::io::{IsTerminal, stdin, stdout};
use std::sync::Arc;

use anyhow::{Context, ensure};
use futures::FutureExt;
use jiff::SignedDuration;
use tokio::sync::mpsc;

use super::args::{ConsoleArgs, SourceArgs};
use super::launch::Launch;
use super::logging;
use crate::aws::CallBudgets;
use crate::cluster::PluginPrompt;
use crate::files::Manifests;
use crate::model::DEFAULT_DRAIN;
use crate::runtime::{ContextSwitcher, DataSource};
use crate::session::EngineMode;
use crate::ui::{self, ConsoleOptions, Theme};

/// The demo's drain: short enough to watch, and longer than its DNS takes to update.
const DEMO_DRAIN: SignedDuration = SignedDuration::from_secs(15);

pub async fn run(source: SourceArgs, args: ConsoleArgs, launch: Launch) -> anyhow::Result<()> {
    let theme = Theme::load(args.theme.as_deref())?;
    // With manifests on standard input, keys come from the controlling terminal.
    let has_keys = stdin().is_terminal() || source.files.iter().any(|input| input.path().as_os_str() == "-");
    ensure!(
        has_keys && stdout().is_terminal(),
        "the console needs a terminal\nFor a pipe, a file or CI, use `albscope audit`, or try `albscope audit --demo`."
    );
    let log = logging::init(args.log_file.as_deref())?;

    let source = if source.read_only { source.observing() } else { source };
    let (data, overlay) = open(&source).await?;
    let known = data.info().contexts;
    for name in launch.settings.contexts().filter(|name| !known.is_empty() && !known.contains(name)) {
        tracing::warn!("the settings have a context {name}, and the kubeconfig has none of that name");
    }
    let watched: BTreeSet<_> = known.into_iter().filter(|name| launch.settings.is_watched(name)).collect();
    let budgets = (!watched.is_empty()).then(CallBudgets::default);
    let mode = match &data {
        DataSource::Files { .. } => EngineMode::Follow,
        _ if source.engine.act => EngineMode::Offer,
        _ => EngineMode::Watch,
    };
    let first = source.runtime(data, mode, budgets.clone());
    let (drain, first_context) = (if source.demo { DEMO_DRAIN } else { DEFAULT_DRAIN }, first.context());

    let switcher = ContextSwitcher::new(first, watched, move |context| {
        let mut args = if first_context.as_deref() == Some(context) { source.clone() } else { launch.other(context) };
        args.context = Some(context.into());
        let (args, overlay, budgets) = (args.observing(), overlay.clone(), budgets.clone());
        // The console has the terminal, so a credential plugin cannot prompt on it.
        async move { Ok(args.runtime(args.cluster(overlay, PluginPrompt::Never).await?, EngineMode::Watch, budgets)) }
            .boxed()
    });
    let (feed, (requests, inbox)) = (switcher.subscribe(), mpsc::unbounded_channel());
    let mut running = std::pin::pin!(switcher.run(inbox));
    let outcome = tokio::select! {
        outcome = ui::run(ConsoleOptions { feed, requests, log, theme, ascii: args.ascii, focus: args.focus, drain }) => outcome,
        // Exit if a runtime panics, or the screen would keep looking live.
        ended = &mut running => return ended.context("the diagnosis stopped"),
    };
    // Once the console has closed, the runtimes release the Lease and end.
    outcome.and(running.await.context("the diagnosis stopped"))
}

/// Returns the source, and the files to lay over every context.
async fn open(source: &SourceArgs) -> anyhow::Result<(DataSource, Option<Arc<Manifests>>)> {
    if source.demo {
        return Ok((DataSource::demo(), None));
    }
    if source.files.is_empty() {
        return Ok((source.cluster(None, PluginPrompt::Allowed).await?, None));
    }
    let manifests = source.load_whole()?;
    manifests.unchecked(false).iter().for_each(|note| tracing::warn!("{}", note.detail));
    if source.live {
        let overlay = Some(Arc::new(manifests));
        return Ok((source.cluster(overlay.clone(), PluginPrompt::Allowed).await?, overlay));
    }
    Ok((source.frozen(&manifests), None))
}
