//! Servers that live as long as one test.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

/// A script of `tests/lab` that holds its servers until its standard input closes, so even a
/// killed test leaves nothing running.
pub struct Keeper {
    script: Child,
    folder: TempDir,
    announcement: String,
}

impl Keeper {
    /// Gives the script a new folder as its last argument, and waits for its first line.
    pub fn start(path: &str, args: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let script =
            Command::new(path).args(args).arg(folder.path()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut keeper = Self { script: script.unwrap(), folder, announcement: String::new() };
        BufReader::new(keeper.script.stdout.take().unwrap()).read_line(&mut keeper.announcement).unwrap();
        assert!(!keeper.announcement.is_empty(), "{path} {args:?} did not start");
        keeper
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The script's first line, which says where its servers are.
    pub fn announcement(&self) -> &str {
        self.announcement.trim_end()
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        // Waiting closes its standard input first.
        let _ = self.script.wait();
    }
}
