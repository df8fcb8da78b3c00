//! The command line's grammar.

mod actions;
mod engine;
mod resident;
mod values;

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};
use jiff::Timestamp;
use url::Url;

pub use self::actions::*;
pub use self::engine::EngineArgs;
pub use self::resident::{LogFormat, ManifestsArgs, RunArgs};
use self::values::{duration, namespace, rate, region, requirable, timestamp, web_url};
use crate::model::ObjectKey;

const EXAMPLES: &str = "\
Examples:
  albscope --demo                  the console, on a built-in cluster
  albscope                         the console, on the current kubeconfig context
  albscope audit                   what blocks each ingress group
  helm template . | albscope audit -f -
  albscope route https://shop.example.com/cart
  albscope --act retry intranet    cut the wait for the next attempt short
  albscope wait shop/web --timeout 5m
  albscope run --act --cluster-name prod --vpc-id vpc-0a1b2c3d

Exit status: 0 fine, 1 findings at or above --fail-on or not ready, 2 could not do the job.";

const FILES_HELP: &str = "Read manifests or a cluster dump from a file, a folder or standard input (-); repeatable";

/// What blocks each group of Kubernetes Ingresses on AWS Application Load Balancers.
///
/// Without a command, opens the console.
#[derive(Debug, Parser)]
#[command(name = "albscope", version, after_help = EXAMPLES, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub source: SourceArgs,
    #[command(flatten)]
    pub console: ConsoleArgs,
}

impl Cli {
    /// Parses this process's arguments, or exits with clap's message.
    pub fn from_process() -> Self {
        let mut cli = Self::parse();
        if let Some(
            Command::Audit(AuditArgs { late, .. })
            | Command::Route(RouteArgs { late, .. })
            | Command::Plan(PlanArgs { late, .. })
            | Command::Run(RunArgs { late, .. }),
        ) = &mut cli.command
        {
            cli.source.files.append(&mut late.files);
        }
        cli
    }
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Report every fault, changing nothing
    Audit(AuditArgs),
    /// Say what a finding means and how to fix it
    Explain {
        /// A finding's code; without one, list them all
        code: Option<String>,
    },
    /// Say which rule, Ingress and backend serve a plain GET of a URL
    Route(RouteArgs),
    /// Show what act mode would do to albscope's own groups, changing nothing
    Plan(PlanArgs),
    /// Block until Ingresses are ready; on failure, say at which gate and why
    Wait(WaitArgs),
    #[command(flatten)]
    Operate(Action),
    /// Run the engine without a screen; it writes only with --act
    Run(RunArgs),
    /// Print what to install for `run`, to observe or with --act reconcile; -n says where
    Manifests(ManifestsArgs),
    /// Print the smallest IAM policy that lets albscope read AWS, or with --act reconcile
    IamPolicy,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub fn can_act(&self) -> bool {
        matches!(self, Self::IamPolicy | Self::Manifests(_) | Self::Operate(_) | Self::Run(_))
    }
}

/// Where the objects come from.
#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Source")]
pub struct SourceArgs {
    /// Use a built-in demo cluster
    #[arg(long, global = true)]
    pub demo: bool,

    #[arg(short = 'f', long = "filename", value_name = "PATH", value_hint = ValueHint::AnyPath, help = FILES_HELP)]
    pub files: Vec<PathBuf>,

    /// With -f: no IngressClass, IngressClassParams, Service or Secret exists beyond the files
    #[arg(long, global = true)]
    pub complete: bool,

    /// With -f: lay the files over the cluster, as a check before applying them
    #[arg(long, global = true)]
    pub live: bool,

    /// With -f: judge a dump as of this time, such as 2026-01-05T10:04:00Z
    #[arg(long, value_name = "TIME", global = true, value_parser = timestamp)]
    pub at: Option<Timestamp>,

    /// The kubeconfig file [default: $KUBECONFIG, else ~/.kube/config]
    #[arg(long, value_name = "FILE", global = true, value_hint = ValueHint::FilePath)]
    pub kubeconfig: Option<PathBuf>,

    /// The kubeconfig context [default: the current one]
    #[arg(long, value_name = "NAME", global = true)]
    pub context: Option<String>,

    /// Read only this namespace; with -f, the namespace of objects that name none
    #[arg(short, long, value_name = "NAME", global = true, value_parser = namespace)]
    pub namespace: Option<String>,

    /// Read all namespaces, which is the default; overrides -n
    #[arg(short = 'A', long, global = true)]
    pub all_namespaces: bool,

    /// The user to impersonate
    #[arg(long = "as", value_name = "USER", global = true)]
    pub impersonate: Option<String>,

    /// How long to wait for the API server, such as 30s or 2m; 0 means the default
    #[arg(long, value_name = "DURATION", global = true, value_parser = duration)]
    request_timeout: Option<Duration>,

    #[command(flatten)]
    pub aws: AwsArgs,

    #[command(flatten)]
    pub engine: EngineArgs,
}

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "AWS")]
pub struct AwsArgs {
    /// The AWS profile [default: the SDK's standard chain]
    #[arg(long, value_name = "NAME", global = true, value_parser = NonEmptyStringValueParser::new())]
    pub profile: Option<String>,

    /// The AWS region [default: the standard chain's, else detected from the cluster]
    #[arg(long, value_name = "NAME", global = true, value_parser = region)]
    pub region: Option<String>,

    /// The name by which AWS tags know the cluster [default: detected]
    #[arg(long, value_name = "NAME", global = true, value_parser = NonEmptyStringValueParser::new())]
    pub cluster_name: Option<String>,

    /// The most calls to AWS a second, on average
    #[arg(long, value_name = "CALLS", global = true, default_value = "2", value_parser = rate)]
    pub aws_rate: f64,

    /// Do not read AWS; -f without --live implies this
    #[arg(long, global = true)]
    pub no_aws: bool,
}

/// `-f` after a subcommand. As a global flag it would silently replace any `-f` before it.
#[derive(Debug, Args)]
#[command(next_help_heading = "Source")]
pub struct LateFiles {
    #[arg(short = 'f', long = "filename", value_name = "PATH", value_hint = ValueHint::AnyPath, help = FILES_HELP)]
    files: Vec<PathBuf>,
}

impl SourceArgs {
    /// The one namespace of the cluster to read, or `None` for all.
    pub fn scope(&self) -> Option<&str> {
        self.namespace.as_deref().filter(|_| !self.all_namespaces)
    }

    /// `None` where AWS is not to be read.
    pub fn aws(&self) -> Option<&AwsArgs> {
        (!self.aws.no_aws && (self.files.is_empty() || self.live)).then_some(&self.aws)
    }

    pub fn request_timeout(&self) -> Option<Duration> {
        self.request_timeout.filter(|timeout| !timeout.is_zero())
    }

    /// Refuses flags that leave too little to plan from.
    pub fn check_whole_view(&self) -> Result<(), &'static str> {
        first_fault([
            (!self.files.is_empty(), "the engine works from the live cluster alone\nDrop -f."),
            (
                self.scope().is_some(),
                "a group can have members in any namespace, so the engine reads them all\nDrop -n.",
            ),
            (self.aws.no_aws, "the engine has to read AWS\nDrop --no-aws."),
        ])
    }

    /// As they apply after a switch in the console. Under the first cluster's name and settings,
    /// another cluster would be taken for it.
    pub fn switched(&self, is_first_context: bool, namespace: Option<String>) -> Self {
        let mut args = Self { namespace, all_namespaces: false, ..self.clone() };
        if !is_first_context {
            (args.aws.cluster_name, args.engine) = (None, EngineArgs { act: self.engine.act, ..EngineArgs::default() });
        }
        args
    }

    /// Refuses flags that contradict each other. Clap cannot, when a subcommand stands between them.
    pub fn validate(&self) -> Result<(), &'static str> {
        let files = !self.files.is_empty();
        first_fault([
            (self.engine.act && files, "--act writes to the live cluster, which -f hides; drop one of them"),
            (self.demo && files, "--demo and -f are two sources; give one"),
            (self.complete && !files, "--complete describes files; add -f PATH"),
            (self.live && !files, "--live lays files over the cluster; add -f PATH, or drop --live"),
            (self.at.is_some() && !files, "--at judges a dump; add -f PATH"),
            (self.live && self.complete, "--complete says that nothing exists beyond the files; drop it or --live"),
            (self.live && self.at.is_some(), "--live reads the cluster as it is now; drop it or --at"),
        ])
    }
}

fn first_fault(faults: impl IntoIterator<Item = (bool, &'static str)>) -> Result<(), &'static str> {
    faults.into_iter().find(|&(applies, _)| applies).map_or(Ok(()), |(_, fault)| Err(fault))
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
    /// The report's format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: AuditFormat,

    /// Exit with status 1 on a finding at least this severe
    #[arg(long, value_name = "SEVERITY", default_value = "error")]
    pub fail_on: FailOn,

    /// Exit with status 2 if any of these is unchecked: aws, controller, or a kind's plural such as secrets
    #[arg(long, value_name = "WHAT", value_delimiter = ',', value_parser = requirable(), hide_possible_values = true)]
    pub require: Vec<String>,

    #[command(flatten)]
    late: LateFiles,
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
    /// An http:// or https:// URL
    #[arg(value_parser = web_url, value_hint = ValueHint::Url)]
    pub url: Url,

    /// The answer's format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: TextOrJson,

    #[command(flatten)]
    late: LateFiles,
}

#[derive(Debug, Args)]
pub struct PlanArgs {
    /// The plan's format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: TextOrJson,

    #[command(flatten)]
    late: LateFiles,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum TextOrJson {
    Text,
    Json,
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_grammar_is_consistent() {
        Cli::command().debug_assert();
    }
}
