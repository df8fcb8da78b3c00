//! The screens of managed groups, with the real engine on the demo and a simulated clock.

use insta::assert_snapshot;

use super::*;
use crate::model::{AlbIndex, AlbMove, GroupId, JournalEntry, MOVE, ObjectKey, Owner};
use crate::session::{EngineMode, EngineState, UserRequest};
use crate::sim::tests::{Rig, seconds};

impl Rig {
    /// Runs the demo until `elapsed` seconds after its start, and opens a console on it.
    fn console_at(&mut self, elapsed: i64) -> TestConsole {
        self.run_for(self.now.duration_until(START + seconds(elapsed)));
        TestConsole { now: self.now, ..TestConsole::new(self.feed()) }
    }
}

fn reconciling() -> Rig {
    Rig::demo(EngineMode::Reconcile, true, false)
}

/// A console in act mode whose header shows `state`.
fn showing(state: EngineState) -> TestConsole {
    let mut feed = Rig::demo(EngineMode::Watch, true, false).feed();
    feed.source.engine = state;
    TestConsole::new(feed)
}

#[test]
fn the_plan_in_observe_mode() {
    let mut operator = Rig::demo(EngineMode::Watch, false, false).console_at(1);
    assert_snapshot!(operator.press("p").screen());
    operator.press("L").sees("Writing needs --act").press("w").sees("Observe mode writes nothing");
}

#[test]
fn the_question_before_the_lease() {
    let mut operator = Rig::demo(EngineMode::Offer, true, false).console_at(1);
    operator.misses("Cancel").sees("L take the Lease");
    assert_snapshot!(operator.press("L").screen());
    operator.press("\r").misses("Cancel").sees("wait for an engine");
    operator.press("L\t\x1b").misses("Cancel").press("LG").sees("workplace").sees("[ Cancel ]");
    assert_eq!(operator.effects, []);
    assert_eq!(operator.press("\t\r").effects, [UiEffect::Ask(UserRequest::TakeLease)]);
}

#[test]
fn the_warning_on_quitting() {
    let mut operator = reconciling().console_at(3);
    assert_snapshot!(operator.press("q").screen());
    assert_eq!(operator.press("\r\x03").sees("Quit while").effects, []);
    assert_eq!(operator.press("\x03").effects, [UiEffect::Quit]);
}

#[test]
fn gates_while_the_alb_is_built() {
    assert_snapshot!(reconciling().console_at(12).press("/tickets\r\r").screen());
}

#[test]
fn a_member_held_back_while_its_siblings_are_served() {
    let mut operator = reconciling().console_at(90);
    assert_snapshot!(operator.press("/workplace\r").screen());
    assert_snapshot!(operator.press("\r").screen());
    assert_snapshot!(operator.press("3").screen());
}

#[test]
fn only_a_backend_has_soft_gates() {
    let mut operator = reconciling().console_at(90);
    operator.press("/tickets\r\r/seat-map\r").sees("✓ served").sees("healthy target (soft)");
    operator.press("\x1b/vanity\r").sees("✓ served").sees("✓ rules").misses("healthy target");
}

#[test]
fn a_move_and_its_drain() {
    let mut rig = reconciling();
    let alb_move = AlbMove::new(AlbIndex(1), AlbIndex(2), SignedDuration::from_mins(10)).annotation();
    let mover = ObjectKey::new("events", "box-office");
    rig.run_for(seconds(90));
    rig.sim.cluster.lock().annotate(&mover, MOVE, Some(&alb_move));
    rig.console_at(93).press("/tickets\r\r").sees("ALB 1 → 2 · copying");
    assert_snapshot!(rig.console_at(200).press("/tickets\r\r").screen());
}

#[test]
fn following_an_engine_that_runs_elsewhere() {
    let mut rig = reconciling();
    rig.run_for(seconds(12));
    let mut feed = rig.feed();
    feed.source.engine = EngineState::Standby { holder: "albscope-7d9f-x2k4".into(), contending: false };
    feed.source.mode = WriteMode::Observe;
    assert_snapshot!(TestConsole::new(feed).wait(12).press("/tickets|workplace\r").screen());
}

#[test]
fn the_journal() {
    let mut rig = reconciling();
    let (group, what) = (GroupId::named(Owner::Albscope, "tickets"), "create a rule".to_owned());
    rig.run_for(seconds(90));
    let (mut feed, at) = (rig.feed(), rig.now);
    feed.journal.extend([JournalEntry { at, group, what, result: Err("Rate exceeded".into()) }]);
    assert_snapshot!(TestConsole::new(feed).wait(90).press("w").screen());
}

#[test]
fn the_header_says_why_nothing_is_reconciled() {
    let halted = EngineState::Halted { why: "give --vpc-id".into() };
    showing(halted).sees("ACT · halted").sees("Not reconciling: give --vpc-id");
    let standby = EngineState::Standby { holder: "pod-1".into(), contending: false };
    showing(standby).sees("pod-1 holds the Lease").press("L").sees("Once pod-1 lets go");
}
