//! The command line: parses the arguments, and runs a command.

mod args;
mod audit;
mod console;
mod headless;
mod launch;
mod live;
mod logging;
mod manifests;
mod one_shot;
mod operate;
mod options;
mod output;
mod plan;
mod route;
mod runner;
mod settings;
mod snapshot;
mod stderr;
mod wait;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::CommandFactory;

use self::args::{Cli, CliCommand, ConsoleArgs, FlagDefaults};
use self::launch::Launch;
use crate::aws::IamPolicy;
use crate::report::explain;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum ExitStatus {
    Fine = 0,
    /// There are findings, or an awaited outcome did not happen.
    Findings = 1,
    /// The job could not be done, or only in part.
    Failed = 2,
}

/// Runs the command line of this process.
pub fn run() -> ExitCode {
    // This fails only if a crypto provider is already installed, which is fine.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let status = dispatch(std::env::args_os().collect()).unwrap_or_else(|error| {
        output::print_error(format_args!("{error:#}"));
        ExitStatus::Failed
    });
    ExitCode::from(status as u8)
}

fn dispatch(words: Vec<OsString>) -> anyhow::Result<ExitStatus> {
    let typed = Cli::with_defaults(&words, &FlagDefaults::new());
    ensure!(
        typed.command.is_none() || typed.console == ConsoleArgs::default(),
        "--theme, --ascii, --log-file and --focus are for the console; drop them, or the command"
    );
    let launch = Launch::new(words, &typed)?;
    let Cli { command, source, console } = launch.first();
    source.validate().map_err(anyhow::Error::msg)?;
    ensure!(
        !source.engine.act || command.as_ref().is_none_or(CliCommand::can_act),
        "this command never writes; drop --act"
    );
    match command {
        None => block_on(console::run(source, console, launch))?,
        Some(CliCommand::Audit(args)) => return audit::audit(&source, &args),
        Some(CliCommand::Diff(args)) => return audit::diff(&source, &args),
        Some(CliCommand::Snapshot(_)) => return snapshot::run(&source),
        Some(CliCommand::Route(args)) => return route::run(&source, &args),
        Some(CliCommand::Plan(args)) => return plan::run(&source, &args),
        Some(CliCommand::Wait(args)) => return block_on(wait::run(&source, &args)),
        Some(CliCommand::Operate(action)) => return block_on(operate::run(source, &action)),
        Some(CliCommand::Run(args)) => return block_on(headless::run(&source, &args)),
        Some(CliCommand::Manifests(args)) => manifests::run(&source, &args)?,
        Some(CliCommand::Explain { code: None }) => output::print(explain::list)?,
        Some(CliCommand::Explain { code: Some(name) }) => {
            let code = explain::find(&name)?;
            output::print(|out| explain::one(out, code, output::palette()))?;
        }
        Some(CliCommand::IamPolicy) => {
            let policy = serde_json::to_string_pretty(&IamPolicy::new(source.access()))?;
            output::print(|out| writeln!(out, "{policy}"))?;
        }
        Some(CliCommand::Completions { shell }) => {
            // The generator panics if a write fails, so it writes to memory.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "albscope", &mut script);
            output::print(|out| out.write_all(&script))?;
        }
    }
    Ok(ExitStatus::Fine)
}

fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Runtime::new().context("cannot start worker threads")?;
    let outcome = runtime.block_on(work);
    // A name lookup or a credential plugin that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
