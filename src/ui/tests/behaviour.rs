//! How keys, time and feed updates change the screen.

use serde_json::json;

use super::*;
use crate::diagnose::{NextRetry, RetryCertainty, Snapshot};
use crate::runtime::LogLine;
use crate::session::UserRequest;
use crate::ui::theme::TextRole;

/// Returns a feed of single-Ingress groups, each Ingress labelled with its name.
fn ingresses(names: &[&str]) -> Feed {
    let ingress = |name| {
        let metadata = json!({"namespace": "shop", "name": name, "labels": {"app": name}});
        let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
        let spec = json!({"ingressClassName": "alb", "defaultBackend": backend});
        json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": metadata, "spec": spec})
    };
    manifests(&names.iter().map(ingress).join("\n---\n"))
}

#[test]
fn a_fixed_group_counts_down_on_its_own_row() {
    let mut operator = TestConsole::new(demo());
    let row = operator.press("/partners\r").is_on("fixed, awaiting retry").is_on("~").selected();
    assert_ne!(operator.wait(1).selected(), row);
    operator.wait(2000).is_on("overdue");
}

#[test]
fn a_countdown_says_how_sure_it_is() {
    let mut feed = demo();
    let groups = &mut Arc::make_mut(&mut feed.snapshot).groups;
    groups.retain(|report| &*report.group.id.name == "partners");
    let at = START + SignedDuration::from_secs(1000);
    Arc::make_mut(&mut groups[0]).retry = Some(NextRetry { at, failures: None, certainty: RetryCertainty::UpperBound });
    let mut operator = TestConsole::new(feed);
    operator.is_on("≤16m40s").sees("the Events cannot tell").wait(1002).is_on("~now").wait(60).is_on("overdue");
    operator.app.lose_source();
    operator.is_on("unknown").sees("the data is stale");
}

#[test]
fn the_longest_names_leave_room_for_the_fix_and_its_countdown() {
    let mut feed = demo();
    for report in &mut Arc::make_mut(&mut feed.snapshot).groups {
        let id = &mut Arc::make_mut(report).group.id;
        id.name = format!("{id:-<63}").into();
    }
    TestConsole::new(feed).press("/awaiting\r").is_on("fixed, awaiting retry").is_on("~");
}

#[test]
fn the_clock_stands_still_for_files() {
    let mut feed = demo();
    feed.source.state = SourceState::Frozen { at: START };
    let mut operator = TestConsole::new(feed);
    let screen = operator.sees("as of 2026-01-05 10:00:00 UTC").screen();
    assert_eq!(operator.wait(600).screen(), screen);
}

#[test]
fn data_whose_source_has_ended_is_stale() {
    let mut operator = TestConsole::new(demo());
    operator.sees("● live").app.lose_source();
    operator.misses("● live").sees("STALE DATA");
}

#[test]
fn the_selection_follows_its_group() {
    let mut operator = TestConsole::new(ingresses(&["c", "d", "e"]));
    operator.press("j").is_on("shop/d").app.receive(ingresses(&["a", "b", "c", "d", "e"]));
    operator.is_on("shop/d").press("NN").is_on("shop/d").press("g").is_on("shop/e");
    operator.app.receive(feed(Vec::new()));
    operator.sees("Loading").app.receive(ingresses(&["e", "f"]));
    operator.is_on("shop/e").app.receive(ingresses(&["f"]));
    operator.is_on("shop/f");
}

#[test]
fn a_deleted_group_says_so_on_every_tab() {
    let mut operator = TestConsole::new(ingresses(&["a", "b"]));
    operator.press("\r").app.receive(ingresses(&["b"]));
    for _ in 0..6 {
        operator.sees("no longer there").press("\t");
    }
    operator.press("\x1b").is_on("shop/b");
}

#[test]
fn filters_narrow_as_they_are_typed_and_esc_undoes_them() {
    let mut operator = TestConsole::new(ingresses(&["cart", "web", "webhooks"]));
    operator.press("/web").sees("2 of 3").press("$\r").sees("1 of 3").is_on("shop/web ");
    operator.press("/(").sees("not a valid regular expression").press("\x1b").sees("/web$");
    operator.press("\x1b").sees("shop/cart").is_on("shop/web ");
    operator.press("/!-l app in (web,webhooks)\r").sees("1 of 3").is_on("shop/cart");
    operator.press("/nothing\r").sees("Nothing matches");
}

#[test]
fn faults_only_and_wide_toggle() {
    let mut operator = TestConsole::new(demo());
    operator.resize(100, 50).sees("logistics").press("\x1a").misses("logistics").sees("intranet");
    operator.press("\x1a").sees("logistics").misses("ADDRESS").press("\x17").sees("ADDRESS");
}

#[test]
fn the_offending_annotation_is_highlighted() {
    let frame = TestConsole::new(demo()).press("/intranet\ry").frame();
    let highlight = Theme::find("dark", None).unwrap().style(TextRole::Highlight);
    let cells = frame.content.iter().filter(|cell| (Some(cell.fg), Some(cell.bg)) == (highlight.fg, highlight.bg));
    let text: String = cells.map(|cell| cell.symbol()).collect();
    assert!(text.starts_with("alb.ingress.kubernetes.io/auth-idp-oidc:") && text.contains("ledger-oidc"), "{text}");
    assert!(!text.contains("auth-type"), "{text}");
}

#[test]
fn commands_complete_and_become_requests() {
    let mut operator = TestConsole::new(demo());
    operator.press(":ctx pro").sees(":ctx production").press("\t\r:ns shop\r:ns all\r:ctx\rG\r\x12:q\r");
    let expected = [
        UiEffect::Ask(UserRequest::SwitchContext("production".into())),
        UiEffect::Ask(UserRequest::SwitchNamespace(Some("shop".into()))),
        UiEffect::Ask(UserRequest::SwitchNamespace(None)),
        UiEffect::Ask(UserRequest::SwitchContext("staging".into())),
        UiEffect::Ask(UserRequest::Refresh),
        UiEffect::Quit,
    ];
    assert_eq!(operator.effects, expected);
}

#[test]
fn a_bad_command_is_explained_and_does_nothing() {
    let mut operator = TestConsole::new(demo());
    operator.press(":pods\r").sees("No command \"pods\"").press(":ctx prod\r").sees("No context \"prod\"");
    operator.press(":ns a/b\r").sees("not a namespace").wait(10).misses("not a namespace");
    assert_eq!(operator.effects, []);
}

#[test]
fn history_walks_the_views() {
    let mut operator = TestConsole::new(demo());
    operator.press("fl").sees("groups › log").press("[").sees("╭ findings").press("[").sees("╭ groups");
    operator.press("]").sees("╭ findings").press("-").sees("╭ groups").press("-").sees("╭ findings");
}

#[test]
fn a_paste_is_text_and_never_keys() {
    let mut operator = TestConsole::new(demo());
    operator.send(&Event::Paste("q".into())).press("/").send(&Event::Paste("checkout\n".into())).is_on("checkout");
    assert_eq!(operator.effects, []);
}

#[test]
fn copying_a_finding_gives_its_fix() {
    let feed = demo();
    let finding = feed.snapshot.findings().find(|finding| finding.code.name == "oidc-secret-missing").unwrap();
    let mut operator = TestConsole::new(feed.clone());
    operator.press("f/oidc-secret-missing\rc").sees("Sent the fix");
    assert_eq!(operator.effects, [UiEffect::Copy(finding.fix_and_action())]);
}

#[test]
fn focus_opens_the_group_once_it_is_loaded() {
    let mut operator = TestConsole::with(feed(Vec::new()), false, Some("it/helpdesk"));
    operator.sees("Loading").app.receive(demo());
    operator.is_on("it/helpdesk").is_on("behind finance/ledger");
    TestConsole::with(demo(), false, Some("no/such")).sees("Ingress no/such is in none");
}

#[test]
fn the_log_follows_the_newest_line_until_the_operator_moves() {
    let mut operator = TestConsole::new(demo());
    let log = operator.log.clone();
    let write = |text: &str| log.push(LogLine { at: START, level: tracing::Level::INFO, text: text.into() });
    write("first");
    operator.press("l").is_on("first");
    write("second");
    operator.is_on("second").press("j");
    write("third");
    operator.is_on("first");
}

#[test]
fn ascii_mode_leaves_no_glyph_in_any_view() {
    let mut operator = TestConsole::with(aws::polled(), true, None);
    for key in "j\r23456\x1bfd\x1ba\r23tsd\x1bul?G\x1b/".chars() {
        let screen = operator.press(&key.to_string()).screen();
        assert!(screen.is_ascii(), "{screen}");
    }
}

#[test]
fn a_small_terminal_says_what_it_needs() {
    TestConsole::new(demo()).resize(50, 10).sees("Too small: 50x10").resize(60, 12).is_on("intranet");
    assert_eq!(TestConsole::new(demo()).resize(0, 0).screen(), "");
    assert_eq!(TestConsole::new(demo()).resize(1, 1).screen(), "T");
}

/// The demo, with text that is huge, wide and full of escapes wherever the cluster could put it.
fn hostile() -> Feed {
    let text = "\x1b]0;x\x07\u{202e}語\u{301}\t👩‍👩‍👧 ".repeat(3000);
    let feed = demo();
    let groups = feed.snapshot.groups.iter().step_by(2).map(|report| {
        let mut report = (**report).clone();
        report.summary.clone_from(&text);
        for finding in &mut report.findings {
            (finding.message, finding.fix) = (text.clone(), text.clone());
        }
        report.events.iter_mut().for_each(|event| Arc::make_mut(event).message.clone_from(&text));
        Arc::new(report)
    });
    let snapshot = Snapshot { groups: groups.collect(), ..(*feed.snapshot).clone() };
    let state = SourceState::Stale { since: START, why: text.clone() };
    Feed { snapshot: Arc::new(snapshot), source: SourceInfo { name: text, state, ..feed.source.clone() }, ..feed }
}

#[test]
fn no_keys_sizes_or_text_break_the_screen() {
    let keys = "\r\r\r\x1b\x1b\t\tjjkgG123456dycfulats/:?[]-SNARO\x1a\x17\x06\x02語(".chars().collect_vec();
    let feeds = [aws::polled(), hostile(), feed(Vec::new()), ingresses(&["a"])];
    let mut random = fastrand::Rng::with_seed(7);
    let mut operator = TestConsole::new(hostile());
    for _ in 0..600 {
        match random.u8(..20) {
            0 => operator.app.receive(random.choice(&feeds).unwrap().clone()),
            1 => operator.size = (random.u16(40..170), random.u16(8..40)),
            _ => _ = operator.press(&random.choice(&keys).unwrap().to_string()),
        }
        let screen = operator.screen();
        assert!(screen.lines().all(|line| crate::text::printable(line) == line), "{screen:?}");
    }
    let is_safe = |text: &String| text.lines().all(|line| crate::text::printable(line) == line);
    assert!(operator.effects.iter().all(|effect| !matches!(effect, UiEffect::Copy(text) if !is_safe(text))));
}
