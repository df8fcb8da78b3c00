//! The settings file, from its place on disk to the flags that it sets.

use std::fs;

use crate::support::*;

/// Runs with `settings` as the usual file, and gives the exit status and standard error.
fn with(settings: impl AsRef<[u8]>, args: &[&str]) -> (i32, String) {
    let home = tempfile::tempdir().unwrap();
    fs::create_dir(home.path().join("albscope")).unwrap();
    fs::write(home.path().join("albscope/config.toml"), settings).unwrap();
    let output = command(args).env("HOME", home.path()).env("XDG_CONFIG_HOME", home.path()).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_setting_is_a_default_that_a_flag_overrides() {
    let audit = ["audit", "-f", MISROUTED];
    assert_eq!(with("", &audit).0, 0);
    for settings in ["fail-on = 'warning'", "\u{feff}# CI\r\nfail-on = \"warning\"\r\n"] {
        assert_eq!(with(settings, &audit).0, 1);
        assert_eq!(with(settings, &[&audit[..], &["--fail-on", "error"]].concat()).0, 0);
    }
}

#[test]
fn a_mistake_gets_file_line_and_the_nearest_key() {
    let (status, error) = with("theme = 'dark'\n\n[contexts.prod]\nread_only = true\n", &["audit", "--demo"]);
    assert_eq!(status, 2);
    assert!(error.contains("albscope/config.toml:4: unknown key \"read_only\"; the nearest is read-only"), "{error}");

    let (status, error) = with("", &["audit", "--demo", "--config", "no-such.toml"]);
    assert!(status == 2 && error.contains("cannot read the settings in no-such.toml"), "{error}");
}
