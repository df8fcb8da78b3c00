//! The command line, joined with the settings of the context that it selects.

use std::ffi::OsString;

use super::args::{Cli, CliCommand, SourceArgs};
use super::settings::Settings;

pub struct Launch {
    words: Vec<OsString>,
    pub settings: Settings,
}

impl Launch {
    /// `typed` is `words`, parsed without any settings.
    pub fn new(words: Vec<OsString>, typed: &Cli) -> anyhow::Result<Self> {
        let has_settings = typed.command.as_ref().is_none_or(CliCommand::reads_a_source);
        let settings = if has_settings { Settings::load(typed.source.config.as_deref())? } else { Settings::default() };
        Ok(Self { words, settings })
    }

    /// The arguments for the context that is opened first.
    pub fn first(&self) -> Cli {
        let general = Cli::with_defaults(&self.words, &self.settings.defaults(None));
        let has_contexts = general.reads_cluster() && self.settings.contexts().next().is_some();
        let Some(context) = has_contexts.then(|| general.source.target().context_name()).flatten() else {
            return general;
        };
        let mut cli = Cli::with_defaults(&self.words, &self.settings.defaults(Some(&context)));
        // The context is pinned, or a change of the kubeconfig's current one would escape its settings.
        cli.source.context = Some(context);
        cli
    }

    /// The arguments for any other context. The flags that describe the first cluster give way to the settings, or this
    /// cluster would be taken for that one.
    pub fn other(&self, context: &str) -> SourceArgs {
        let defaults = self.settings.defaults(Some(context));
        let mut args = Cli::with_defaults(&self.words, &defaults).source;
        let mut settings = Cli::with_defaults(&self.words[..1], &defaults).source;
        settings.engine.act = args.engine.act;
        (args.controller_version, args.aws.cluster_name) = (settings.controller_version, settings.aws.cluster_name);
        (args.context, args.engine) = (Some(context.into()), settings.engine);
        args
    }
}
