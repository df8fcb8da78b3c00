//! What both test binaries use.

mod terminal;

use std::path::Path;
use std::process::Command;

pub use self::terminal::Terminal;

/// The binary, cut off from this machine's kubeconfig, settings and AWS account.
pub fn albscope(home: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_albscope"));
    command.current_dir(env!("CARGO_MANIFEST_DIR")).env_clear().env("HOME", home).envs([
        ("PATH", "/usr/bin:/bin"),
        ("LANG", "C.UTF-8"),
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "test"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:1"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ]);
    command
}
