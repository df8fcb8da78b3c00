//! The console in a pseudo-terminal.

#![cfg(unix)]

use tempfile::TempDir;

use crate::support::{BLOCKED, albscope, command};
use crate::terminal::Terminal;

fn open(args: &[&str]) -> (Terminal, TempDir) {
    let state = tempfile::tempdir().unwrap();
    (Terminal::run(command(args).env("XDG_STATE_HOME", state.path())), state)
}

#[test]
fn the_demo_shows_a_blocked_group_and_logs_to_a_file() {
    let (mut console, state) = open(&["--demo"]);
    console.see(r"blocked.*\d+m\d\ds");
    console.press("l");
    console.see(r"group \S+ is blocked");
    console.press("q");
    assert_eq!(console.finish().0, 0);
    assert!(std::fs::read_to_string(state.path().join("albscope/albscope.log")).unwrap().contains("is blocked"));
}

#[test]
fn a_signal_restores_the_terminal() {
    for signal in ["TERM", "INT", "HUP"] {
        let (console, _state) = open(&["--demo"]);
        console.see("observe");
        console.signal(signal);
        console.finish();
    }
}

#[test]
fn files_are_shown_as_of_one_moment_and_cannot_be_switched() {
    let (mut console, _state) = open(&["--complete", "-f", BLOCKED]);
    console.see("(?s)as of.*blocked.*finance/ledger");
    console.press(":ns shop\r");
    console.see("Switching needs a live cluster");
}

#[test]
fn without_a_kubeconfig_it_suggests_the_demo() {
    let (console, _state) = open(&[]);
    let (status, shown) = console.finish();
    assert!(status == 2 && shown.contains("no kubeconfig") && shown.contains("--demo"), "{status}: {shown}");
}

#[test]
fn without_a_terminal_it_suggests_the_audit() {
    let outcome = albscope(&["--demo"]);
    assert!(outcome.status == 2 && outcome.stderr.contains("albscope audit"), "{outcome:?}");
}
