//! The actions' keys, dialogs and pickers, with the real action runner on the demo and a simulated clock.

use std::ops::{Deref, DerefMut};

use insta::assert_snapshot;

use super::*;
use crate::actions::{Intent, Proposal};
use crate::model::{GROUP_NAME, GroupId, ObjectKey, Owner};
use crate::session::{ActionReply, ActionRequest, ActionResponse, ActionsState, EngineMode, PollStatus, UserRequest};
use crate::sim::tests::{Rig, seconds};

/// A console whose requests reach a session on the demo.
pub(super) struct ConsoleRig {
    pub rig: Rig,
    operator: TestConsole,
}

impl Deref for ConsoleRig {
    type Target = TestConsole;

    fn deref(&self) -> &TestConsole {
        &self.operator
    }
}

impl DerefMut for ConsoleRig {
    fn deref_mut(&mut self) -> &mut TestConsole {
        &mut self.operator
    }
}

impl ConsoleRig {
    pub fn new(mode: EngineMode, may_write: bool) -> Self {
        let mut rig = Rig::demo(mode, may_write, true);
        let mut console = Self { operator: TestConsole::new(rig.feed()), rig };
        console.after(0);
        console
    }

    pub fn acting() -> Self {
        Self::new(EngineMode::Follow, true)
    }

    pub fn keys(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            let before = self.effects.len();
            self.press(&key.to_string());
            if let Some(UiEffect::Ask(request @ UserRequest::Ask(_))) = self.effects.get(before).cloned() {
                self.rig.request(request);
                self.after(0);
            }
        }
        self
    }

    pub fn after(&mut self, elapsed: i64) -> &mut Self {
        self.rig.run_for(seconds(elapsed));
        self.operator.app.attend().into_iter().for_each(|request| self.rig.request(request));
        let mut feed = self.rig.feed();
        (feed.source.aws, self.operator.now) = (Some(PollStatus::default()), self.rig.now);
        (feed.source.context, feed.source.contexts) = (Some("demo".into()), vec!["demo".into()]);
        self.operator.app.receive(feed);
        self
    }

    #[track_caller]
    pub fn until(&mut self, text: &str) -> &mut Self {
        for _ in 0..40 {
            if self.screen().contains(text) {
                break;
            }
            self.after(5);
        }
        self.sees(text);
        self
    }

    pub fn annotate(&mut self, ingress: &str, key: &str, value: &str) -> &mut Self {
        self.rig.sim.cluster.lock().annotate(&ingress.parse().unwrap(), key, Some(value));
        self.after(1)
    }

    pub fn writes(&mut self) -> usize {
        self.rig.feed().journal.entries().len()
    }
}

#[test]
fn isolating_and_giving_back() {
    let mut console = ConsoleRig::acting();
    console.keys("/^intranet\r").sees("i isolate").misses("x release");
    assert_snapshot!(console.keys("i").screen());
    console.keys("\ri\t\x1bi\t\t\r").misses("Cancel");
    assert_eq!(console.writes(), 0);

    console.keys("i\t\r").until("✓ worked").is_on("✓ ready");
    assert_snapshot!(console.keys("\x1b/isolated\r").screen());
    console.keys("i").sees("Give finance/ledger back to intranet").sees("would be blocked");
    console.keys("\t\r").after(2).keys("\x1b/^intranet\r").is_on("✗ blocked");
}

#[test]
fn observe_mode_shows_the_command() {
    let mut console = ConsoleRig::new(EngineMode::Watch, false);
    assert_snapshot!(console.keys("/blog/legacy\rx").screen());
    let command = "albscope --act release blog/legacy --context demo";
    assert_eq!(console.keys("c").effects.last(), Some(&UiEffect::Copy(command.into())));
    console.keys("\t\r\x1b/^partners\rr").sees("Writing needs --act").sees("albscope --act retry partners");
    assert!(!console.effects.iter().any(|it| matches!(it, UiEffect::Ask(UserRequest::Ask(ActionRequest::Act { .. })))));
}

#[test]
fn a_refusal_says_why() {
    let mut console = ConsoleRig::acting();
    assert_snapshot!(console.keys("/^status\ri").screen());
    console.keys("\r\x1b/^storefront\ri").sees("That takes one Ingress");
}

#[test]
fn a_retry_asks_first_if_it_is_known_to_fail() {
    let mut console = ConsoleRig::acting();
    console.keys("/^(partners|checkout)$\r j ").sees("2 marked").sees("r retry marked");
    console.keys("r").sees("This retry of checkout will fail").sees("[ Cancel ]");
    assert_eq!(console.writes(), 0);
    console.keys("\t\r").misses("marked");
    assert_eq!(console.writes(), 2);
    console.keys("G").until("✗ failed").is_on("✓ ready");
    assert_snapshot!(console.keys("w").screen());
}

#[test]
fn a_retry_of_a_fixed_group_is_one_key() {
    let mut console = ConsoleRig::acting();
    console.keys("/^partners$\r").sees("r retry");
    console.keys("r").misses("Cancel");
    console.until("✓ worked").is_on("✓ ready");
}

#[test]
fn escape_takes_the_marks_off() {
    let mut console = ConsoleRig::acting();
    console.keys(" j ").sees("2 marked");
    console.keys(" ").sees("1 marked");
    console.keys("\x1b").misses("marked");
}

#[test]
fn a_retry_that_would_replace_the_alb_asks_first() {
    let mut console = ConsoleRig::acting();
    console.annotate("finance/expenses", "alb.ingress.kubernetes.io/scheme", "internet-facing");
    console.keys("/^intranet\rr").sees("[ Cancel ]").sees("internal becomes internet-facing");
    assert_eq!(console.writes(), 0);
}

#[test]
fn a_change_behind_the_dialog_has_it_shown_again() {
    let mut console = ConsoleRig::acting();
    console.keys("/^intranet\ri").annotate("finance/ledger", "kubernetes.io/ingress.class", "alb");
    console.keys("\t\r").sees("The cluster has changed").sees("[ Cancel ]");
    assert_eq!(console.writes(), 0);
}

#[test]
fn skipping_an_await_and_taking_that_back() {
    let mut console = ConsoleRig::acting();
    console.resize(80, 40);
    console.keys("/^media\r\r").after(1).sees("albscope wait would keep waiting").misses("s skip await");
    console.keys("s\t\r").until("albscope wait would pass").sees("skipped").sees("s await");
    console.keys("s\t\r").until("albscope wait would keep waiting");
}

#[test]
fn a_move_from_the_picker_to_its_end() {
    let mut console = ConsoleRig::acting();
    assert_snapshot!(console.keys("/^tenants\rm").screen());
    assert_snapshot!(console.keys("\r").screen());
    assert_snapshot!(console.keys("G").resize(140, 30).screen());
    console.resize(80, 24);
    console.keys("\r").sees("Move: refused");
    console.keys("\r:drain soon\r").sees("not a duration");
    assert_snapshot!(console.keys(":drain 40s\rg\r").screen());
    assert_snapshot!(console.after(2).keys("\t\r").after(8).screen());
    console.keys("\x1b").sees("→ moving tenants/").sees("m progress").misses("certificates-near-quota");
    console.keys("m").until("no longer moving").until("✓ worked");
}

#[test]
fn a_certificate_on_several_albs_asks_for_the_source() {
    let mut console = ConsoleRig::acting();
    console.keys("t/^k8s-storefront\rm").sees("what to move").sees("k8s-identity");
    console.keys("/k8s-identity\r\r").sees("identity/accounts, identity/login from k8s-identity");
    console.keys("c").sees("Sent the command");
    assert!(matches!(console.effects.last(), Some(UiEffect::Copy(command)) if command.contains("--from k8s-identity")));
}

#[test]
fn escape_withdraws_a_question_that_is_slow_to_answer() {
    let mut console = ConsoleRig::acting();
    console.press("/^intranet\ri").sees("Working out what it would do").press("\x1b").is_on("intranet");
    let Some(UiEffect::Ask(request)) = console.effects.last().cloned() else { panic!("nothing was asked") };
    console.rig.request(request);
    console.after(0).misses("Cancel").misses("Working out");
}

#[test]
fn a_move_is_cancelled_from_its_page() {
    let mut console = ConsoleRig::acting();
    console.keys("/^tenants\r\r/alder\rm\r\t\r").after(1).sees("U cancel move").misses("confirm DNS");
    console.keys("U").sees("delete the copies").sees("[ Cancel ]");
    console.keys("\t\r").until("✓ worked").after(5);
    console.keys("\x1b\x1b").sees("members 5");
}

#[test]
fn a_move_in_one_of_albscopes_own_groups() {
    let mut console = ConsoleRig::new(EngineMode::Reconcile, true);
    console.after(60).keys("/^tickets\r\r/box-office\rm").is_on("a new ALB");
    assert_snapshot!(console.keys("\r\t\r").until("s left").screen());
    console.keys("D").sees("Confirm the DNS of");
    console.keys("\t\r").after(1).sees("confirmed").misses("D confirm DNS");
}

#[test]
fn a_change_that_argo_cd_would_revert_is_a_patch_for_the_source() {
    let mut console = ConsoleRig::acting();
    let tracking_id = "alder:networking.k8s.io/Ingress:tenants/alder";
    console.annotate("tenants/alder", "argocd.argoproj.io/tracking-id", tracking_id);
    console.keys("/^tenants\r\r/alder\rm\r\t\r");
    assert_snapshot!(console.until("Argo CD would set back").screen());
    console.annotate("tenants/alder", GROUP_NAME, "tenants-2").until("s left");
}

#[test]
fn an_answer_waits_for_a_prompt_and_hostile_text_stays_text() {
    const HOSTILE: &str = "a\x1b[2J\x1b]52;c;eA==\x07\u{202e}b\r\nc";
    let text = || vec![HOSTILE.to_owned(), "x".repeat(3000)];
    let difference = crate::actions::GroupDiff::of_notes(&GroupId::named(Owner::Lbc, HOSTILE), text());
    let (title, differences) = (HOSTILE.into(), vec![difference]);
    let postconditions = vec![crate::actions::Postcondition::Move(HOSTILE.into())];
    let (warnings, later, notes) = (text(), text(), text());
    let proposal = Proposal { title, warnings, later, notes, differences, postconditions, ..Proposal::default() };
    let question = ActionRequest::Preview(Intent::Release(ObjectKey::new("blog", "legacy")));
    let answer = Some(ActionResponse { serial: 1, question, reply: ActionReply::Proposed(proposal.into()) });

    let mut feed = demo();
    feed.source.mode = WriteMode::Act;
    let mut operator = TestConsole::new(feed.clone());
    feed.actions = ActionsState { answer, ..ActionsState::default() }.into();
    operator.press("/blog/legacy\rx:").app.receive(feed);
    operator.misses("Cancel").press("\x1b").sees("[ Cancel ]").sees("a�[2J�]52;c;eA==��b  c");
    for size in [(60, 12), (80, 24), (200, 60)] {
        for keys in ["g", "\x06", "G"] {
            let screen = operator.resize(size.0, size.1).press(keys).sees("[ Cancel ]").screen();
            assert!(!screen.lines().any(|line| line.contains(crate::text::is_unsafe)), "{screen}");
        }
    }
}
