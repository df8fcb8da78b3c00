//! The action commands: each shows a proposal, confirms it, writes, and follows the outcome.

mod follow;
mod intent;

use std::io::{IsTerminal, Write, stderr, stdin};

use anyhow::{Context, bail, ensure};

use super::args::{ActionCommand, ActionFlags, MoveArgs, SourceArgs};
use super::runner::CommandRunner;
use super::{ExitStatus, logging, output};
use crate::actions::Intent;
use crate::actions::moves::MoveRequest;
use crate::report::actions;
use crate::session::{ActionReply, ActionRequest};

/// How many times a proposal may change before the command gives up.
const MAX_ROUNDS: usize = 5;

pub async fn run(mut source: SourceArgs, action: &ActionCommand) -> anyhow::Result<ExitStatus> {
    let is_listing =
        matches!(action, ActionCommand::MoveCert(MoveArgs { to: None, cancel: false, confirm_dns: false, .. }));
    let only_shows = is_listing || action.flags().dry_run;
    if !only_shows {
        source.check_writable().map_err(anyhow::Error::msg)?;
    }
    ensure!(
        source.engine.act || only_shows,
        "this command writes\nAdd --act, or --dry-run to see what it would write."
    );
    // Without `act`, the Kubernetes client refuses every write.
    source.engine.act &= !only_shows;
    // The writes are recorded in the console's log file.
    if source.engine.act && !source.demo {
        logging::init(None)?;
    }

    let mut runner = CommandRunner::open(&source, |_| ()).await?;
    intent::read_aws(&mut runner, action).await?;
    let outcome = match action {
        ActionCommand::MoveCert(args) if is_listing => list(&mut runner, args).await,
        _ => {
            let intent = intent::of(runner.context(), action)?;
            operate(&mut runner, intent, action.flags()).await
        }
    };
    runner.runtime.stop().await;
    outcome
}

async fn operate(runner: &mut CommandRunner, intent: Intent, flags: &ActionFlags) -> anyhow::Result<ExitStatus> {
    let mut question = ActionRequest::Preview(intent.clone());
    for round in 0..=MAX_ROUNDS {
        let proposal = match runner.ask(question).await? {
            ActionReply::Proposed(proposal) => proposal,
            ActionReply::Begun(action, _) => return follow::run(runner, action, &intent, flags).await,
            ActionReply::Refused(why) => bail!(why),
            ActionReply::Destinations(_) => break,
        };
        if round > 0 {
            output::say("The cluster has changed, and nothing was written. As it stands now:\n")?;
        }
        output::print(|out| actions::proposal(out, &proposal, output::palette()))?;
        if flags.dry_run {
            return output::say("Dry run: nothing was written.").map(|()| ExitStatus::Fine);
        }
        if proposal.edits.is_empty() && proposal.postconditions.is_empty() {
            return output::say("There is nothing to write.").map(|()| ExitStatus::Fine);
        }
        // A script's retry needs no --yes, even if it is known to fail.
        if (!proposal.is_routine || (proposal.is_futile && stdin().is_terminal())) && !flags.yes {
            confirm(runner).await?;
        }
        question = ActionRequest::Act { intent: intent.clone(), shown: Some(proposal) };
    }
    bail!("the cluster keeps changing, and nothing was written\nTry again once it has settled.")
}

async fn confirm(runner: &mut CommandRunner) -> anyhow::Result<()> {
    ensure!(stdin().is_terminal(), "there is no terminal to ask on, so nothing was written\nAdd --yes to go ahead.");
    let _ = stderr().write_all(b"Go ahead? [y/N] ");
    let typed = runner.during(tokio::task::spawn_blocking(|| stdin().lines().next())).await;
    let answer = typed.context("nothing was written")??.transpose().context("cannot read the answer")?;
    let is_yes = answer.is_some_and(|it| matches!(it.trim().to_lowercase().as_str(), "y" | "yes"));
    ensure!(is_yes, "declined, so nothing was written");
    Ok(())
}

async fn list(
    runner: &mut CommandRunner,
    args @ MoveArgs { certificate, .. }: &MoveArgs,
) -> anyhow::Result<ExitStatus> {
    if let Some(doing) = runner.context().moving(certificate) {
        output::say(format_args!("It is being moved: {doing}"))?;
        if let Some(move_state) = runner.context().move_state(certificate) {
            let again = MoveRequest::new(certificate, &move_state.record.to);
            output::say(format_args!("To resume: {}", Intent::Move(again).command()))?;
        }
        output::say(format_args!("To cancel: {}", Intent::CancelMove(certificate.clone()).command()))?;
        return Ok(ExitStatus::Fine);
    }
    match runner.ask(ActionRequest::Destinations(intent::move_request(args)?)).await? {
        ActionReply::Destinations(all) => output::print(|out| actions::destinations(out, &all, output::palette()))?,
        ActionReply::Refused(why) => bail!(why),
        ActionReply::Proposed(_) | ActionReply::Begun(..) => bail!("the question went unanswered"),
    }
    Ok(ExitStatus::Fine)
}
