//! The command line's grammar.

mod actions;
mod engine;
mod run;
mod source;
mod values;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, Args, Command, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum, ValueHint};

pub use self::actions::{ActionCommand, ActionFlags, MoveArgs, ToggleArgs, WaitArgs};
pub use self::engine::EngineArgs;
pub use self::run::{LogFormat, ManifestsArgs, RunArgs};
use self::source::SubcommandFiles;
pub use self::source::{AwsArgs, SourceArgs};
use self::values::requirable;
use crate::diagnose::hops::RequestUrl;
use crate::model::ObjectKey;
use crate::report::IgnoreRule;

const EXAMPLES: &str = "\
Examples:
  albscope --demo                  the console, on a built-in cluster
  albscope                         the console, on the current kubeconfig context
  albscope audit                   what blocks each ingress group
  helm template . | albscope audit -f -
  albscope diff -f deploy/         what applying these files would do to each ALB
  albscope route https://shop.example.com/cart
  albscope --act retry intranet    cut the wait for the next attempt short
  albscope snapshot > incident.json
  albscope wait shop/web --timeout 5m
  albscope run --act --cluster-name prod --vpc-id vpc-0a1b2c3d

Exit status: 0 fine, 1 findings at or above --fail-on or not ready, 2 could not do the job.";

/// What blocks each group of Kubernetes Ingresses on AWS Application Load Balancers.
///
/// Without a command, opens the console.
#[derive(Debug, Parser)]
#[command(name = "albscope", version, after_help = EXAMPLES, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<CliCommand>,
    #[command(flatten)]
    pub source: SourceArgs,
    #[command(flatten)]
    pub console: ConsoleArgs,
}

/// The values that flags take unless they are given, by the flags' names.
pub type FlagDefaults = BTreeMap<&'static str, Vec<String>>;

impl Cli {
    /// Parses a command line, or exits with clap's message.
    pub fn with_defaults(words: &[OsString], defaults: &FlagDefaults) -> Self {
        let matches = set_defaults(Self::command(), defaults).get_matches_from(words);
        let mut cli = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        if let Some(
            CliCommand::Audit(AuditArgs { late, .. })
            | CliCommand::Diff(DiffArgs { late, .. })
            | CliCommand::Route(RouteArgs { late, .. })
            | CliCommand::Plan(PlanArgs { late, .. })
            | CliCommand::Wait(WaitArgs { late, .. })
            | CliCommand::Snapshot(late)
            | CliCommand::Run(RunArgs { late, .. }),
        ) = &mut cli.command
        {
            cli.source.files.append(&mut late.files);
        }
        cli.source.add_kustomization();
        cli
    }

    /// Whether the command connects to a kubeconfig context.
    pub fn reads_cluster(&self) -> bool {
        let compares = matches!(&self.command, Some(CliCommand::Diff(diff)) if diff.base.is_empty());
        !self.source.demo && (self.source.files.is_empty() || self.source.live || compares)
    }
}

fn set_defaults(command: Command, defaults: &FlagDefaults) -> Command {
    let with_default = |flag: Arg| match flag.get_long().and_then(|name| defaults.get(name)) {
        Some(values) => flag.default_values(values.clone()),
        None => flag,
    };
    command.mut_args(with_default).mut_subcommands(|subcommand| set_defaults(subcommand, defaults))
}

#[derive(Debug, Subcommand)]
pub enum CliCommand {
    /// Report every fault, changing nothing
    Audit(AuditArgs),
    /// Show what a change would do to each ALB, and the findings that it adds
    Diff(DiffArgs),
    /// Print all that was observed, AWS included, for -f to open again on any machine
    Snapshot(SubcommandFiles),
    /// Say what a finding means and how to fix it
    Explain {
        /// A finding's code; without one, list them all
        code: Option<String>,
    },
    /// Follow a plain GET of a URL from the ALB to the pods, and say where it fails
    Route(RouteArgs),
    /// Show what act mode would do to albscope's own groups, changing nothing
    Plan(PlanArgs),
    /// Block until Ingresses are ready; on failure, say at which gate and why
    Wait(WaitArgs),
    #[command(flatten)]
    Operate(ActionCommand),
    /// Run the engine without a screen; it writes only with --act
    Run(RunArgs),
    /// Print what to install for `run`, to observe or with --act reconcile; -n says where
    Manifests(ManifestsArgs),
    /// Print the smallest IAM policy that lets albscope read AWS, or with --act reconcile
    IamPolicy,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

impl CliCommand {
    pub fn can_act(&self) -> bool {
        matches!(self, Self::IamPolicy | Self::Manifests(_) | Self::Operate(_) | Self::Run(_))
    }

    pub fn reads_a_source(&self) -> bool {
        !matches!(self, Self::IamPolicy | Self::Manifests(_) | Self::Explain { .. } | Self::Completions { .. })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Args)]
#[command(next_help_heading = "Console")]
pub struct ConsoleArgs {
    /// A built-in theme's name, or a TOML file
    #[arg(long, value_name = "NAME|FILE")]
    pub theme: Option<String>,

    /// Draw with ASCII characters only
    #[arg(long)]
    pub ascii: bool,

    /// Write the log here [default: $XDG_STATE_HOME/albscope/albscope.log]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub log_file: Option<PathBuf>,

    /// Open the group of this Ingress
    #[arg(long, value_name = "NS/NAME")]
    pub focus: Option<ObjectKey>,
}

#[derive(Debug, Args)]
pub struct AuditArgs {
    /// Report only these groups, each by its name or by a member's NS/NAME
    #[arg(value_name = "GROUP")]
    pub groups: Vec<String>,

    /// Ignore the findings that this earlier report of -o json has
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub baseline: Option<PathBuf>,

    #[command(flatten)]
    pub report: ReportArgs,

    #[command(flatten)]
    late: SubcommandFiles,
}

#[derive(Debug, Args)]
pub struct DiffArgs {
    /// Compare with these manifests instead of the cluster; an object that only they have is deleted
    #[arg(long, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub base: Vec<PathBuf>,

    #[command(flatten)]
    pub report: ReportArgs,

    #[command(flatten)]
    late: SubcommandFiles,
}

#[derive(Debug, Args)]
pub struct ReportArgs {
    /// The report's format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: AuditFormat,

    /// Exit with status 1 on a finding at least this severe
    #[arg(long, value_name = "SEVERITY", default_value = "error")]
    pub fail_on: FailOn,

    /// Exit with status 2 if any of these is unchecked: aws, controller, or a kind's plural such as secrets
    #[arg(long, value_name = "WHAT", value_delimiter = ',', value_parser = requirable(), hide_possible_values = true)]
    pub require: Vec<String>,

    /// Count the findings with this code, of any Ingress or of one, without showing them or failing; repeatable
    #[arg(long, value_name = "CODE[:NS/NAME]", value_delimiter = ',')]
    pub ignore: Vec<IgnoreRule>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum AuditFormat {
    Text,
    Json,
    Markdown,
    Sarif,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum FailOn {
    Error,
    Warning,
    Never,
}

#[derive(Debug, Args)]
pub struct RouteArgs {
    /// An http:// or https:// URL, or a host with an optional path
    #[arg(value_hint = ValueHint::Url)]
    pub url: RequestUrl,

    /// Look the host up in DNS, and compare it with the ALB's address
    #[arg(long)]
    pub resolve: bool,

    /// The answer's format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: TextOrJson,

    #[command(flatten)]
    late: SubcommandFiles,
}

#[derive(Debug, Args)]
pub struct PlanArgs {
    /// The plan's format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: TextOrJson,

    #[command(flatten)]
    late: SubcommandFiles,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum TextOrJson {
    Text,
    Json,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_grammar_is_consistent() {
        Cli::command().debug_assert();
    }
}
