//! The five failures, each resolved from the keyboard in the demo.

#![cfg(unix)]

use tempfile::TempDir;

use crate::support::command;
use crate::terminal::Terminal;

struct Console {
    terminal: Terminal,
    _state: TempDir,
}

impl Console {
    fn acting() -> Self {
        let state = tempfile::tempdir().unwrap();
        let terminal = Terminal::run(command(&["--demo", "--act"]).env("XDG_STATE_HOME", state.path()));
        terminal.see("L take the Lease");
        // A reading of AWS that ends behind a dialog changes it, and it would be asked again.
        terminal.see(r"aws 111122223333 .*\ds old");
        Self { terminal, _state: state }
    }

    #[track_caller]
    fn after(&mut self, keys: &str, pattern: &str) -> &mut Self {
        self.terminal.press(keys);
        self.see(pattern)
    }

    #[track_caller]
    fn see(&mut self, pattern: &str) -> &mut Self {
        self.terminal.see(pattern);
        self
    }

    /// Leaves one group in the list, whose row has to match `row`.
    #[track_caller]
    fn select(&mut self, filter: &str, row: &str) -> &mut Self {
        self.after(&format!(":groups\r/{filter}\r"), &format!("▌{row}"))
    }

    #[track_caller]
    fn agree(&mut self, pattern: &str) -> &mut Self {
        self.see(r"\[ Cancel \]").after("\t\r", pattern)
    }
}

#[test]
fn a_frozen_group_a_stuck_deletion_and_a_long_backoff() {
    let mut console = Console::acting();

    console.select("^intranet$", "✗ blocked +intranet .*finance/ledger");
    console.after("i", r"(?s)Isolate finance/ledger from intranet.*it is no longer blocked.*\[ Cancel \]");
    console.after("\rw", "This console has written nothing yet");
    console.select("^intranet$", "✗ blocked").after("i", "Isolate finance/ledger").agree("▌✓ ready +intranet");
    console.see("✓ worked.*Isolate finance/ledger");
    console.select("^isolated$", "▲ degraded +finance/ledger .*Isolated from intranet");

    console.select("^blog/legacy$", "✗ blocked +blog/legacy").after("x", "Release the deletion of blog/legacy");
    console.agree("✓ worked: blog/legacy is gone").see("Nothing matches the filter");

    console.select("^partners$", "◔ pending +partners .*fixed, awaiting retry");
    console.after("r", "✓ worked: LBC has reconciled partners").see("▌✓ ready +partners");
}

#[test]
fn an_await_that_never_ends() {
    let mut console = Console::acting();
    console.after("L", "Reconcile from this console").agree("ACT · reconciling");
    console.select("^tickets$", r"\S+ \w+ +tickets").after("\r/seat-map\r", "albscope wait would keep waiting");
    console.after("s", "Skip the soft gates of events/seat-map");
    console.agree("albscope wait would pass · healthy target skipped");
}

#[test]
fn a_full_alb_and_a_stack_that_rolls_back() {
    let mut console = Console::acting();

    console.select("^tenants$", "✓ ready +tenants .*25/25").after("m", "what to move");
    console.after("/app.alder\r\r", "▌✓ tenants-2").after("\r", "create Ingress tenants/alder--source");
    console.agree("await healthy copies");

    console.select("^shops/sweden$", "✗ blocked").after("m", "what to move");
    console.after("/sweden\r\r", "▌✓ a dedicated ALB").after("\r", "aws-load-balancer-shared=false").agree("✓ worked");
    console.select("^shops/spain$", "✓ ready").select("^shops/sweden$", "✓ ready");

    console.select("^tenants$", "✓ ready +tenants .*20/25").select("^tenants-2$", "✓ ready +tenants-2 +LBC +1 .* 5/25");
    console.after("w", "✓ worked .*tenants/alder to tenants-2");
}

#[test]
fn an_interrupt_in_the_editor_ends_only_the_edit() {
    let state = tempfile::tempdir().unwrap();
    let editor = [("EDITOR", "echo editing; sleep 100 #"), ("PATH", "/usr/bin:/bin")];
    let terminal = Terminal::run(command(&["--demo"]).env("XDG_STATE_HOME", state.path()).envs(editor));
    let mut console = Console { terminal, _state: state };
    console.see("checkout").select("^checkout$", "✗ blocked").after("e", "editing").after("\x03", "Not edited");
    console.after("T", "timeline").terminal.press(":q\r");
    assert_eq!(console.terminal.finish().0, 0);
}
