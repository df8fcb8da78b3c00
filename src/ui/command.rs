//! Parses and completes the commands typed after `:`.

use itertools::Itertools;
use jiff::SignedDuration;

use super::keys::{BINDINGS, KeyAction};
use super::views::{ALL_NAMESPACES, known_namespaces};
use crate::diagnose::hops::{RequestUrl, serving_member};
use crate::session::{Feed, UserRequest};
use crate::text::quoted;

/// The commands that take an argument. Without one, they show the choices.
pub const CONTEXT: &[&str] = &["ctx", "context", "contexts"];
pub const NAMESPACE: &[&str] = &["ns", "namespace", "namespaces"];
pub const DRAIN: &[&str] = &["drain"];
pub const SNAPSHOT: &[&str] = &["snapshot"];
pub const ROUTE: &[&str] = &["route", "url"];

const MAX_HOSTS_OFFERED: usize = 20;

pub enum PromptCommand {
    Route(RequestUrl),
    Drain(SignedDuration),
    Do(KeyAction),
    Ask(UserRequest),
}

#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    #[error("No command {}. Try {}", quoted(.0), names().join(", "))]
    Unknown(String),
    #[error(":{0} takes no argument")]
    Argument(String),
    #[error("No context {}. :ctx lists them", quoted(.0))]
    Context(String),
    #[error("{} is not a namespace's name", quoted(.0))]
    Namespace(String),
    #[error("{} is not a duration, such as 90s, 10m or 2h", quoted(.0))]
    Duration(String),
    #[error(":route takes a host or a URL, as in :route https://shop.example.com/cart")]
    Url,
}

pub fn parse(typed: &str, feed: &Feed) -> Result<PromptCommand, CommandError> {
    let (name, argument) = split(typed.trim());
    let binding = BINDINGS.iter().find(|binding| binding.commands.contains(&name));
    let binding = binding.ok_or_else(|| CommandError::Unknown(name.into()))?;
    if ROUTE.contains(&name) {
        return argument.and_then(|url| url.parse().ok()).map(PromptCommand::Route).ok_or(CommandError::Url);
    }
    let Some(argument) = argument.map(str::to_owned) else { return Ok(PromptCommand::Do(binding.action)) };
    if CONTEXT.contains(&name) {
        if !feed.source.contexts.contains(&argument) {
            return Err(CommandError::Context(argument));
        }
        Ok(PromptCommand::Ask(UserRequest::SwitchContext(argument)))
    } else if NAMESPACE.contains(&name) {
        let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        if argument.len() > 63 || !argument.chars().all(allowed) || argument.trim_matches('-') != argument {
            return Err(CommandError::Namespace(argument));
        }
        Ok(PromptCommand::Ask(UserRequest::SwitchNamespace((argument != ALL_NAMESPACES).then_some(argument))))
    } else if SNAPSHOT.contains(&name) {
        let in_home = argument.strip_prefix("~/").zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
        Ok(PromptCommand::Ask(UserRequest::Save(in_home.or(Some(argument.into())))))
    } else if DRAIN.contains(&name) {
        let drain = argument.parse().ok().filter(|it: &SignedDuration| u32::try_from(it.as_secs()).is_ok());
        drain.filter(|it| !it.is_negative()).map(PromptCommand::Drain).ok_or(CommandError::Duration(argument))
    } else {
        Err(CommandError::Argument(name.into()))
    }
}

/// Returns the full commands that start with `typed`.
pub fn completions(typed: &str, feed: &Feed) -> Vec<String> {
    let (name, argument) = split(typed);
    let with_name = |argument: &str| format!("{name} {argument}");
    let candidates: Vec<String> = match argument {
        None => names().map(str::to_owned).collect(),
        Some(_) if CONTEXT.contains(&name) => feed.source.contexts.iter().map(String::as_str).map(with_name).collect(),
        Some(_) if NAMESPACE.contains(&name) => known_namespaces(feed).map(with_name).collect(),
        Some(start) if ROUTE.contains(&name) => {
            let hosts = known_hosts(feed).filter(|host| host.starts_with(start) && !host.contains('*'));
            hosts.unique().take(MAX_HOSTS_OFFERED).map(with_name).collect()
        }
        Some(_) => Vec::new(),
    };
    candidates.into_iter().filter(|candidate| candidate.starts_with(typed)).collect()
}

/// The request that a filter stands for: a URL, or a host that some Ingress names, with or without a path.
pub fn request_in(typed: &str, feed: &Feed) -> Option<RequestUrl> {
    let request: RequestUrl = typed.parse().ok()?;
    let is_known = || feed.snapshot.groups.iter().any(|report| serving_member(&request, report).is_some());
    (typed.contains("://") || (request.host().contains('.') && is_known())).then_some(request)
}

fn known_hosts(feed: &Feed) -> impl Iterator<Item = &str> {
    feed.snapshot.groups.iter().flat_map(|report| &report.group.members).flat_map(|member| member.rule_hosts())
}

fn split(typed: &str) -> (&str, Option<&str>) {
    typed.split_once(' ').map_or((typed, None), |(name, argument)| (name, Some(argument.trim())))
}

fn names() -> impl Iterator<Item = &'static str> {
    BINDINGS.iter().filter_map(|binding| binding.commands.first().copied())
}
