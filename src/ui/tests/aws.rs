//! The AWS views, on the demo's account as the real poller reads it.

use insta::assert_snapshot;

use super::*;
use crate::aws::{PollMode, Poller};
use crate::diagnose::AlbReport;
use crate::model::aws::{AwsError, AwsErrorKind, AwsObservation, AwsReadCategory, AwsScope};
use crate::session::{PollStatus, UserRequest};
use crate::sim::Demo;

/// The demo, after `read` has told the analyzer about AWS.
fn demo_after(poll: PollStatus, read: impl FnOnce(&Demo, &mut Analyzer)) -> Feed {
    let (mut demo, mut analyzer) = (Demo::new(START), Analyzer::default());
    demo.advance(START).into_iter().for_each(|observation| analyzer.observe(observation));
    read(&demo, &mut analyzer);
    let mut feed = feed(Vec::new());
    (feed.snapshot, feed.source.aws) = (Arc::new(analyzer.snapshot(START)), Some(poll));
    feed
}

pub fn polled() -> Feed {
    let read_at = START - SignedDuration::from_secs(12);
    let mut feed = demo_after(PollStatus { oldest: Some(read_at), ..PollStatus::default() }, |demo, analyzer| {
        let account = demo.aws();
        let connect = move |region| std::future::ready((account.clone(), AwsScope { region, ..AwsScope::default() }));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(Poller::new(PollMode::Once, connect).read_all(analyzer, |_| None, START, |_, _| ()));
    });
    // The poller uses the wall clock.
    each_alb(&mut feed, |alb| alb.usage.iter_mut().for_each(|usage| usage.read_at = read_at));
    feed
}

fn each_alb(feed: &mut Feed, change: impl FnMut(&mut AlbReport)) {
    let aws = Arc::make_mut(&mut Arc::make_mut(&mut feed.snapshot).aws);
    aws.load_balancers.iter_mut().map(Arc::make_mut).for_each(change);
}

fn after(keys: &str) -> String {
    TestConsole::new(polled()).press(keys).screen()
}

#[test]
fn albs() {
    assert_snapshot!(after("a"));
}

#[test]
fn albs_on_a_large_terminal() {
    assert_snapshot!(TestConsole::new(polled()).resize(140, 40).press("a").screen());
}

#[test]
fn certificates_of_an_alb() {
    assert_snapshot!(after("a/rolled back\r\r"));
}

#[test]
fn target_groups() {
    assert_snapshot!(after("a/media\r\r2"));
}

#[test]
fn all_certificates() {
    assert_snapshot!(after("t"));
}

#[test]
fn stacks() {
    assert_snapshot!(after("C"));
}

#[test]
fn a_stack_in_full() {
    assert_snapshot!(after("Cd"));
}

#[test]
fn what_has_not_been_read_is_unknown_and_never_healthy() {
    let mut feed = polled();
    each_alb(&mut feed, |alb| alb.usage = None);
    let mut operator = TestConsole::new(feed);
    operator.press("a").misses("✓ active").misses("/25").press("G").is_on("? unknown");
    operator.press("\r").sees("unknown: it has not been read").press("t").misses("on no ALB");
}

#[test]
fn an_empty_list_says_whether_it_is_being_read_or_cannot_be() {
    let opened = || AwsObservation::Opened(AwsScope::default());
    let reading =
        demo_after(PollStatus { progress: Some((1, 4)), ..PollStatus::default() }, |_, it| it.observe_aws(opened()));
    TestConsole::new(reading).sees("reading 1/4").is_on("blocked").press("a").sees("Reading AWS");

    let error =
        AwsError { action: "acm:ListCertificates".into(), kind: AwsErrorKind::Expired, message: "expired".into() };
    let failed = demo_after(PollStatus { error: Some(error.to_string()), ..PollStatus::default() }, |_, analyzer| {
        analyzer.observe_aws(opened());
        analyzer.observe_aws(AwsObservation::Failed { part: AwsReadCategory::Certificates, error });
    });
    let mut operator = TestConsole::new(failed);
    operator.resize(300, 24).is_on("blocked");
    for key in ["a", "C"] {
        operator.press(key).sees("does not mean that there are none").sees("aws sso login");
    }
    operator.press("t").is_on("? unknown").is_on("none seen").misses("✓ valid").misses("on no ALB");
}

#[test]
fn the_poller_is_told_once_what_is_selected() {
    let mut operator = TestConsole::new(polled());
    operator.press("a/media\r").frame();
    let told = operator.app.attend();
    let Some(UserRequest::Select { load_balancer: Some(alb), .. }) = &told else { panic!("{told:?}") };
    assert!(alb.contains("media"), "{alb}");
    operator.press("\r2").frame();
    assert_eq!(operator.app.attend(), None);
}

#[test]
fn an_alb_that_goes_while_it_is_open_says_so_on_every_tab() {
    let mut operator = TestConsole::new(polled());
    operator.press("a\r").app.receive(demo());
    for _ in 0..3 {
        operator.sees("no longer there").press("\t");
    }
}

#[test]
fn groups_have_a_column_for_certificates_only_while_aws_is_read() {
    TestConsole::new(polled()).resize(160, 40).sees("CERTS");
    TestConsole::new(demo()).resize(160, 40).misses("CERTS");
}

#[test]
fn the_header_names_aws_once_however_many_parts_of_it_failed() {
    let failed = demo_after(PollStatus::default(), |_, analyzer| {
        analyzer.observe_aws(AwsObservation::Opened(AwsScope::default()));
        for (part, action) in
            [(AwsReadCategory::Certificates, "acm:List"), (AwsReadCategory::Stacks, "cloudformation:Describe")]
        {
            let error = AwsError { action: action.into(), kind: AwsErrorKind::Denied, message: "no".into() };
            analyzer.observe_aws(AwsObservation::Failed { part, error });
        }
    });
    assert!(failed.snapshot.unchecked.iter().filter(|gap| gap.what == "aws").count() > 1);
    TestConsole::new(failed).resize(300, 24).sees("unchecked: ").misses("aws, aws");
}
