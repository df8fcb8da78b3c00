//! From a finding to its end: who changed what, the fix, an edit, and the note for the next person.

use insta::assert_snapshot;

use super::operate::ConsoleRig;
use super::*;
use crate::diagnose::tests::fixtures::{self, SetJsonField};

const ATTRIBUTES: &str = "alb.ingress.kubernetes.io/load-balancer-attributes";

impl ConsoleRig {
    /// Presses `e`, and saves the text with one replacement.
    fn edit(&mut self, old: &str, new: &str) -> &mut Self {
        let Some(UiEffect::Edit(text)) = self.press("e").effects.last().cloned() else { panic!("no editor opened") };
        assert!(text.contains(old), "{text}");
        if let Some(UiEffect::Ask(request)) = self.app.edited(Ok(text.replace(old, new))) {
            self.rig.request(request);
        }
        self.after(0)
    }

    fn copied(&mut self) -> String {
        let Some(UiEffect::Copy(text)) = self.press("c").effects.last() else { panic!("nothing was copied") };
        text.clone()
    }
}

#[test]
fn the_offered_fix_is_previewed_applied_and_put_on_the_timeline() {
    let mut console = ConsoleRig::acting();
    console.resize(100, 30);
    assert_snapshot!(console.keys("/^checkout\rF").screen());
    assert_eq!(console.writes(), 0);
    console.keys("\t\r").until("✓ worked").is_on("✓ ready");
    assert_snapshot!(console.keys("T").screen());
}

#[test]
fn observe_mode_and_gitops_get_the_patch_for_the_source() {
    let mut observing = ConsoleRig::new(EngineMode::Watch, false);
    let mut deployed = ConsoleRig::acting();
    deployed.annotate(
        "payments/invoices",
        "argocd.argoproj.io/tracking-id",
        "pay:networking.k8s.io/Ingress:payments/invoices",
    );
    for console in [&mut observing, &mut deployed] {
        let patch = console.keys("/^checkout\rF").copied();
        assert!(patch.contains(&format!("{ATTRIBUTES}: \"idle_timeout.timeout_seconds=60\"")), "{patch}");
        console.keys("\t\r").after(5);
        assert_eq!(console.writes(), 0);
    }
}

#[test]
fn an_edit_says_whether_the_fault_is_gone_before_it_is_written() {
    let mut console = ConsoleRig::acting();
    console.resize(140, 40).press("/^checkout\r");
    console.edit("=300", "=200").sees("[ Cancel ]").sees("stays blocked");
    // The cancelled edit is kept, and so is one that does not parse.
    console
        .keys("\r")
        .annotate("payments/invoices", "note", "unrelated")
        .edit("=200", "=60\n\tbroken")
        .sees("not valid YAML");
    console.edit("\n\tbroken", "").sees("no longer blocked");
    assert_eq!(console.writes(), 0);
    console.keys("\t\r").until("✓ worked").is_on("✓ ready");
}

#[test]
fn an_edit_of_a_name_or_of_an_unknown_field_is_refused() {
    for (old, new, refusal) in [
        ("name: invoices\n  namespace", "name: bills\n  namespace", "metadata.name is none of them"),
        ("pathType:", "pathTyp:", "An Ingress has no field"),
    ] {
        let mut console = ConsoleRig::acting();
        console.resize(140, 40).press("/^checkout\r");
        console.edit(old, new).sees(refusal).misses("[ Cancel ]");
    }
}

#[test]
fn the_note_has_all_that_the_next_person_needs() {
    assert_snapshot!(ConsoleRig::acting().keys("/^checkout\r").copied());
}

#[test]
fn marked_certificates_move_together() {
    let mut console = ConsoleRig::acting();
    console.resize(140, 40);
    console.keys("/^tenants\rmj ").sees("2 marked");
    console.keys("\r\r").sees("tenants/alder, tenants/birch");
    console.keys("\t\r").after(8).sees("New DNS");
    console.keys("w").misses("by hand");
}

#[test]
fn the_member_that_overflowed_is_blamed_and_the_forecast_of_its_move_comes_true() {
    let mut console = ConsoleRig::acting();
    let certificate = crate::sim::aws::names::certificate_arn("status.example.com");
    let annotations = [("group.name", "tenants"), ("certificate-arn", &certificate), ("scheme", "internet-facing")];
    let late = fixtures::ingress("zelkova", &annotations).with("/metadata/namespace", "tenants");
    let late = late.with("/spec/rules/0/http/paths", vec![fixtures::path("/", "maple")]);
    console.rig.sim.cluster.lock().apply(crate::model::Kind::Ingress, late);
    console.resize(160, 50);
    console.after(60).keys("/^tenants$\r").until("TooManyCertificates").is_on("✗ blocked").is_on("tenants/zelkova");
    console.keys("m").sees("1 marked").sees("●status.example.com");
    console.keys("\r\r").sees("no longer blocked");
    console.misses("stays blocked").misses("becomes blocked");
    console.keys("\t\r").until("✓ worked");
    console.keys(":groups\r/^tenants\r").after(30).sees("groups 2 of").misses("✗ blocked ");
}

#[test]
fn writes_in_another_context_wait_for_consent() {
    let mut feed = demo();
    feed.source.barrier = crate::session::WriteBarrier::NoConsent;
    let mut operator = TestConsole::new(feed);
    operator.sees("observe").press(":act\r").sees("Allow writes to this cluster?").press("\r");
    assert_eq!(operator.effects, []);
    operator.press(":act\r\t\r");
    assert_eq!(operator.effects, [UiEffect::Ask(crate::session::UserRequest::AllowWrites)]);
}
