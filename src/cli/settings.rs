//! The settings file: defaults for flags, for every context or for one.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use clap::{CommandFactory, Parser};
use etcetera::BaseStrategy;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::args::{Cli, FlagDefaults};
use crate::text::{clip, decode, printable, quoted};

const LARGEST_FILE: u64 = 1 << 20;
const CONTEXTS: &str = "contexts";
/// The key that has the console read a context in the background.
const WATCH: &str = "watch";
/// The flags that select the context, so that no context can set them.
const SELECTING: [&str; 2] = ["kubeconfig", "context"];
/// The flags that have a setting. Others describe one run, and `--act` is to be typed each time.
const FLAGS: [&str; 25] = [
    "kubeconfig",
    "context",
    "read-only",
    "namespace",
    "all-namespaces",
    "as",
    "request-timeout",
    "controller-version",
    "profile",
    "region",
    "cluster-name",
    "aws-rate",
    "no-aws",
    "vpc-id",
    "subnets",
    "node-security-group",
    "backoff",
    "lease-namespace",
    "lease-duration",
    "theme",
    "ascii",
    "log-file",
    "fail-on",
    "require",
    "ignore",
];

#[derive(Debug, Default)]
pub struct Settings {
    top: FlagDefaults,
    contexts: BTreeMap<String, FlagDefaults>,
}

/// An error's byte offset in the file, and its message.
type SettingsError = (usize, String);

impl Settings {
    /// Reads `chosen`, or else the usual file if it exists.
    pub fn load(chosen: Option<&Path>) -> anyhow::Result<Self> {
        let usual = || Some(etcetera::choose_base_strategy().ok()?.config_dir().join("albscope/config.toml"));
        // A dangling link counts as a file: ignoring it would lift `read-only`.
        let path = chosen.map(PathBuf::from).or_else(|| usual().filter(|path| path.symlink_metadata().is_ok()));
        let Some(path) = path else { return Ok(Self::default()) };
        let name = path.display();
        let text = read(&path).with_context(|| format!("cannot read the settings in {name}"))?;
        Self::parse(&text).map_err(|(offset, cause)| {
            let line = text[..text.floor_char_boundary(offset)].split('\n').count();
            anyhow!("{name}:{line}: {}", printable(&clip(&cause, 400)))
        })
    }

    fn parse(text: &str) -> Result<Self, SettingsError> {
        let file = DeTable::parse(text).map_err(|it| (it.span().unwrap_or_default().start, it.message().to_owned()))?;
        let mut settings = Self { top: section(file.get_ref(), CONTEXTS)?, ..Self::default() };
        for (name, context) in file.get_ref().get(CONTEXTS).map(table).transpose()?.into_iter().flatten() {
            settings.contexts.insert(name.get_ref().to_string(), section(table(context)?, WATCH)?);
        }
        Ok(settings)
    }

    /// The top-level keys, overridden by those of `context`.
    pub fn defaults(&self, context: Option<&str>) -> FlagDefaults {
        let own = context.and_then(|name| self.contexts.get(name));
        // The console shows an EKS context by its cluster's name, so `read-only` under that name has to hold.
        let short = context.and_then(|name| self.contexts.get(name.split_once(":cluster/")?.1));
        let guard = short.into_iter().flatten().filter(|(key, value)| **key == "read-only" && **value == ["true"]);
        self.top
            .iter()
            .chain(guard)
            .chain(own.into_iter().flatten())
            .map(|(key, values)| (*key, values.clone()))
            .collect()
    }

    pub fn contexts(&self) -> impl Iterator<Item = &String> {
        self.contexts.keys()
    }

    pub fn is_watched(&self, context: &str) -> bool {
        self.contexts.get(context).and_then(|keys| keys.get(WATCH)).is_some_and(|value| *value == ["true"])
    }
}

fn read(path: &Path) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= LARGEST_FILE, "it is larger than the limit of {} MiB", LARGEST_FILE >> 20);
    Ok(decode(&bytes)?)
}

fn table<'a, 'i>(value: &'a Spanned<DeValue<'i>>) -> Result<&'a DeTable<'i>, SettingsError> {
    value.get_ref().as_table().ok_or((value.span().start, "expected a table such as [contexts.prod]".into()))
}

/// Reads the top level or one context. `extra` is the one key that it has besides the flags.
fn section(keys: &DeTable<'_>, extra: &'static str) -> Result<FlagDefaults, SettingsError> {
    let known = FLAGS.into_iter().filter(|flag| extra == CONTEXTS || !SELECTING.contains(flag)).chain([extra]);
    let entries = keys.iter().filter(|(key, _)| extra != CONTEXTS || key.get_ref() != CONTEXTS).map(|(key, value)| {
        let (name, value) = (&**key.get_ref(), value.get_ref());
        let flag = known.clone().find(|flag| *flag == name).ok_or_else(|| unknown_key(name, value, known.clone()));
        flag.and_then(|flag| Ok((flag, values(flag, value)?))).map_err(|cause| (key.span().start, cause))
    });
    entries.collect()
}

fn unknown_key<'a>(name: &str, value: &DeValue<'_>, known: impl Iterator<Item = &'a str>) -> String {
    let nearest = known.min_by_key(|key| strsim::damerau_levenshtein(&clip(name, 100), key)).unwrap_or_default();
    match name {
        "act" => "act is no setting: give --act each time that albscope may write".into(),
        WATCH => "watch belongs to a context: put it under [contexts.NAME]".into(),
        _ if SELECTING.contains(&name) => format!("{name} selects the context: put it above the first table"),
        _ if value.is_table() && nearest != CONTEXTS => {
            format!("unknown table {}; a context's name goes in quotes, as in [contexts.\"a.b\"]", quoted(name))
        }
        _ => format!("unknown key {}; the nearest is {nearest}", quoted(name)),
    }
}

/// A setting's values as its flag would take them, checked by that flag's parser.
fn values(flag: &str, value: &DeValue<'_>) -> Result<Vec<String>, String> {
    let root = Cli::command();
    let argument = root.get_arguments().find(|argument| argument.get_long() == Some(flag));
    if flag == WATCH || argument.is_some_and(|argument| !argument.get_action().takes_values()) {
        return value.as_bool().map(|on| vec![on.to_string()]).ok_or(format!("{flag} takes true or false, unquoted"));
    }
    let word = |value: &DeValue<'_>| match value {
        DeValue::String(text) => Ok(match text.strip_prefix("~/").zip(std::env::home_dir()) {
            Some((rest, home)) => home.join(rest).display().to_string(),
            None => text.to_string(),
        }),
        DeValue::Integer(number) => Ok(number.to_string()),
        DeValue::Float(number) => Ok(number.to_string()),
        DeValue::Table(_) => Err(format!("{flag} takes no table; a context's keys go under [contexts.NAME]")),
        _ => Err(format!("{flag} takes what --{flag} takes, in quotes")),
    };
    let words = match value.as_array() {
        Some(items) => items.iter().map(|item| word(item.get_ref())).collect::<Result<Vec<_>, _>>()?.join(","),
        None => word(value)?,
    };
    let mut trial = ["albscope".to_owned(), format!("--{flag}={words}"), "audit".to_owned()];
    // A flag that the root lacks is `audit`'s, and follows it.
    if argument.is_none() {
        trial.swap(1, 2);
    }
    Cli::try_parse_from(trial).map(|_| vec![words]).map_err(|error| {
        let message = error.to_string();
        let lines = message.trim_start_matches("error: ").lines().take_while(|line| !line.is_empty());
        lines.map(str::trim).collect::<Vec<_>>().join(" ")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(text: &str) -> String {
        Settings::parse(text).unwrap_err().1
    }

    #[test]
    fn a_context_overrides_the_top_level() {
        let text = "region = 'eu-west-1'\naws-rate = 1.5\n[contexts.prod]\nregion = 'us-east-1'\nwatch = true";
        let settings = Settings::parse(text).unwrap();
        let region = |context| settings.defaults(context)["region"].clone();
        assert_eq!(
            [region(None), region(Some("dev")), region(Some("prod"))].concat().join(" "),
            "eu-west-1 eu-west-1 us-east-1"
        );
        assert_eq!(settings.defaults(Some("prod"))["aws-rate"], ["1.5"]);
        assert!(settings.is_watched("prod") && !settings.is_watched("dev"));
    }

    #[test]
    fn only_read_only_holds_under_an_eks_clusters_name() {
        let settings = Settings::parse("[contexts.prod]\nread-only = true\nprofile = 'other'").unwrap();
        let defaults = settings.defaults(Some("arn:aws:eks:eu-west-1:111122223333:cluster/prod"));
        assert_eq!(defaults, [("read-only", vec!["true".to_owned()])].into());
    }

    #[test]
    fn a_mistake_is_named() {
        assert!(error("[contexts.prod]\nreadonly = true").ends_with("the nearest is read-only"));
        assert!(error("[context.prod]").starts_with("context takes"));
        assert!(error("[contexts.k8s.example.com]\nread-only = true").contains("goes in quotes"));
        assert!(error("read-only = 'yes'").contains("true or false"));
        assert!(error("fail-on = 'always'").contains("possible values: error, warning, never"));
        assert!(error("act = true").contains("--act"));
    }

    #[test]
    fn every_setting_is_a_flag_and_is_in_the_manual() {
        let (root, manual) = (Cli::command(), include_str!("../../docs/use/settings.md"));
        let arguments = root.get_arguments().chain(root.find_subcommand("audit").unwrap().get_arguments());
        let flags: Vec<_> = arguments.filter_map(clap::Arg::get_long).collect();
        for flag in FLAGS {
            assert!(flags.contains(&flag) && manual.contains(&format!("`{flag}`")), "{flag}");
        }
    }
}
