//! Running the binary, and manifests to run it on.

use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

pub const FORMATS: [&str; 4] = ["text", "json", "markdown", "sarif"];
/// Blocked by `finance/ledger`, whose OIDC Secret is missing.
pub const BLOCKED: &str = "tests/data/cases/oidc-secret-missing.yaml";
/// Has a warning, and no error.
pub const MISROUTED: &str = "tests/data/cases/catch-all-shadows-sibling.yaml";
pub const HEALTHY: &str = "tests/data/cases/ok-host-only-rule.yaml";
pub const INCIDENTS: &str = "tests/data/recordings/incidents.yaml";
pub const INCIDENTS_AT: &str = "2026-12-25T09:29:28Z";

#[derive(Debug)]
pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

pub fn project(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn read(path: &str) -> String {
    std::fs::read_to_string(project(path)).unwrap()
}

/// The binary, with no way to find a cluster or an AWS account.
pub fn command(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_albscope"));
    command.args(args).current_dir(project("")).env_clear();
    command.env("KUBECONFIG", project("tests/data/no-such-kubeconfig")).env("AWS_EC2_METADATA_DISABLED", "true");
    command
}

pub fn albscope(args: &[&str]) -> Outcome {
    piped(args, "")
}

pub fn piped(args: &[&str], input: impl AsRef<[u8]>) -> Outcome {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_ref()).and_then(|()| stdin.rewind()).unwrap();
    let output = command(args).stdin(stdin).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub fn audit(format: &str, input: impl AsRef<[u8]>) -> Outcome {
    piped(&["audit", "--complete", "-f", "-", "-o", format], input)
}

pub fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

/// The first item of `list` whose `key` is `value`.
#[track_caller]
pub fn find<'a>(list: &'a Value, key: &str, value: &str) -> &'a Value {
    each(list).find(|item| item[key] == value).unwrap_or_else(|| panic!("no {key} is {value} in {list:#}"))
}

/// The number of the first line that holds `needle`.
pub fn line_of(text: &str, needle: &str) -> usize {
    text.lines().position(|line| line.contains(needle)).unwrap() + 1
}
