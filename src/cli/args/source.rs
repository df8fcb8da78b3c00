//! The flags that say where the objects come from, and which of them go together.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{NonEmptyStringValueParser, PathBufValueParser, TypedValueParser};
use clap::{Args, ValueHint};
use jiff::Timestamp;

use super::EngineArgs;
use super::values::{duration, namespace, rate, region, timestamp};
use crate::files::Input;
use crate::model::LbcVersion;
use crate::session::WriteBarrier;

const FILES_HELP: &str =
    "Read manifests, a cluster dump or a snapshot from a file, a folder or standard input (-); repeatable";

/// Where the objects come from.
#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Source")]
pub struct SourceArgs {
    /// Use a built-in demo cluster
    #[arg(long, global = true)]
    pub demo: bool,

    #[arg(short = 'f', long = "filename", value_name = "PATH", value_hint = ValueHint::AnyPath, help = FILES_HELP)]
    #[arg(value_parser = PathBufValueParser::new().map(Input::Path))]
    pub files: Vec<Input>,

    /// Read what `kubectl kustomize` renders from this folder; it goes wherever -f does
    #[arg(short, long, value_name = "DIR", global = true, value_hint = ValueHint::DirPath)]
    kustomize: Option<PathBuf>,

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

    /// Judge LBC as this release, such as 2.13.3 [default: that of its image, else the newest]
    #[arg(long, value_name = "VERSION", global = true)]
    pub controller_version: Option<LbcVersion>,

    /// The settings file [default: $XDG_CONFIG_HOME/albscope/config.toml]
    #[arg(long, value_name = "FILE", global = true, value_hint = ValueHint::FilePath)]
    pub config: Option<PathBuf>,

    /// Never write, even with --act
    #[arg(long, global = true)]
    pub read_only: bool,

    #[arg(skip)]
    pub barrier: WriteBarrier,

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

    /// The most calls to AWS a second, on average [default: 2; 5 for audit, diff, route and plan]
    #[arg(long, value_name = "CALLS", global = true, value_parser = rate)]
    pub aws_rate: Option<f64>,

    /// Do not read AWS; -f without --live implies this
    #[arg(long, global = true)]
    pub no_aws: bool,
}

/// `-f` after a subcommand. As a global flag it would silently replace any `-f` before it.
#[derive(Debug, Args)]
#[command(next_help_heading = "Source")]
pub struct SubcommandFiles {
    #[arg(short = 'f', long = "filename", value_name = "PATH", value_hint = ValueHint::AnyPath, help = FILES_HELP)]
    #[arg(value_parser = PathBufValueParser::new().map(Input::Path))]
    pub(super) files: Vec<Input>,
}

impl SourceArgs {
    /// Moves `-k` into `files`, so that it counts as `-f` from here on.
    pub(super) fn add_kustomization(&mut self) {
        self.files.extend(self.kustomize.take().map(Input::Kustomization));
    }

    /// Another folder to read as the files are read: rendered, if they come from `-k` alone.
    pub fn input_like_files(&self, path: &Path) -> Input {
        match self.files[..] {
            [Input::Kustomization(_)] if path.is_dir() => Input::Kustomization(path.into()),
            _ => Input::Path(path.into()),
        }
    }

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

    /// The same flags for one namespace, or for all.
    pub fn within(&self, namespace: Option<String>) -> Self {
        Self { namespace, all_namespaces: false, ..self.clone() }
    }

    /// The same flags in observe mode, and with the reason for it.
    pub fn observing(mut self) -> Self {
        self.barrier = match (self.read_only, std::mem::take(&mut self.engine.act)) {
            (true, _) => WriteBarrier::ReadOnly,
            (false, true) => WriteBarrier::NoConsent,
            (false, false) => WriteBarrier::NoFlag,
        };
        self
    }

    pub fn check_writable(&self) -> Result<(), String> {
        let context = self.context.as_ref().map_or("this cluster".into(), |name| format!("context {name}"));
        let remedy = "No flag lifts that: remove read-only from the settings file, or from the command line.";
        if self.read_only { Err(format!("{context} is read-only\n{remedy}")) } else { Ok(()) }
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
