//! The grammar of the operator's commands.

use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use clap::{ArgGroup, Args, Subcommand};

use super::SubcommandFiles;
use super::values::duration;
use crate::model::ObjectKey;

#[derive(Debug, Subcommand)]
pub enum ActionCommand {
    /// Make each group's owner try again now
    Retry {
        /// A group's name, or a member as NS/NAME
        #[arg(value_name = "GROUP", required = true)]
        groups: Vec<String>,
        #[command(flatten)]
        flags: ActionFlags,
    },
    /// Waive an Ingress's soft gates: backend present, and a healthy target
    SkipAwait(ToggleArgs),
    /// Move a certificate, with the Ingresses that need it, to another ALB
    MoveCert(MoveArgs),
    /// Take an Ingress out of LBC's hands, so that its siblings reconcile
    Isolate(ToggleArgs),
    /// Get a deleted Ingress whose class is gone past LBC's webhook
    Release {
        #[arg(value_name = "NS/NAME")]
        ingress: ObjectKey,
        #[command(flatten)]
        flags: ActionFlags,
    },
}

impl ActionCommand {
    pub fn flags(&self) -> &ActionFlags {
        match self {
            Self::Retry { flags, .. }
            | Self::Release { flags, .. }
            | Self::SkipAwait(ToggleArgs { flags, .. })
            | Self::Isolate(ToggleArgs { flags, .. })
            | Self::MoveCert(MoveArgs { flags, .. }) => flags,
        }
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Action")]
pub struct ActionFlags {
    /// Show what would be written, and write nothing; needs no --act
    #[arg(long)]
    pub dry_run: bool,

    /// Go ahead without asking
    #[arg(short, long)]
    pub yes: bool,

    /// Exit once the first writes are made, without following them
    #[arg(long, conflicts_with = "timeout")]
    pub no_wait: bool,

    /// How long to follow it [default: until nothing has happened for a while]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub timeout: Option<Duration>,
}

#[derive(Debug, Args)]
pub struct ToggleArgs {
    #[arg(value_name = "NS/NAME")]
    pub ingress: ObjectKey,

    /// Take it back
    #[arg(long)]
    pub undo: bool,

    #[command(flatten)]
    flags: ActionFlags,
}

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("step").args(["to", "cancel", "confirm_dns"]))]
pub struct MoveArgs {
    /// The certificate
    #[arg(value_name = "ARN", value_parser = NonEmptyStringValueParser::new())]
    pub certificate: String,

    /// More certificates of the same ALB, to move with it
    #[arg(value_name = "MORE", value_parser = NonEmptyStringValueParser::new(), conflicts_with_all = ["cancel", "confirm_dns"])]
    pub more: Vec<String>,

    /// Where to; without it, list the destinations. The same again resumes an unfinished move
    #[arg(long, value_name = "DEST")]
    pub to: Option<String>,

    /// The ALB or group to take it from, where several hold it
    #[arg(long, value_name = "ALB", conflicts_with_all = ["cancel", "confirm_dns"])]
    pub from: Option<String>,

    /// How long the source goes on serving after the switch [default: 1h]
    #[arg(long, value_name = "DURATION", value_parser = duration, conflicts_with_all = ["cancel", "confirm_dns"])]
    pub drain: Option<Duration>,

    /// Take back the move that is under way
    #[arg(long)]
    pub cancel: bool,

    /// Vouch that the moving hosts' DNS points at the destination
    #[arg(long)]
    pub confirm_dns: bool,

    #[command(flatten)]
    flags: ActionFlags,
}

#[derive(Debug, Args)]
pub struct WaitArgs {
    /// Ingresses, Gateways or routes, which need not exist yet; httproute/NS/NAME says which kind
    #[arg(value_name = "NS/NAME", required = true, value_parser = ObjectKey::parse_member)]
    pub ingresses: Vec<ObjectKey>,

    /// When to give up, with status 1; 0 checks once
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    pub timeout: Duration,

    #[command(flatten)]
    pub(super) late: SubcommandFiles,
}
