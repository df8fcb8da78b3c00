//! Carries observations from a source to the analyzer, and publishes the diagnosis. It knows
//! nothing of terminals.

mod aws;
mod changes;
mod input;
mod session;

use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use jiff::Timestamp;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep};

use self::aws::AwsSide;
pub use self::input::Input;
use self::input::Wake;
use super::args::AwsArgs;
use crate::diagnose::{Analyzer, Snapshot};
use crate::ui::{Feed, Link, Refusal, Request, Source};

/// The rest after each step, during which observations gather into a batch. It lasts as long as
/// the step did, within these bounds, which leaves time for the screen under any load.
const SHORTEST_REST: Duration = Duration::from_millis(20);
const LONGEST_REST: Duration = Duration::from_millis(50);

pub struct Driver {
    input: Input,
    aws: Option<AwsSide>,
    analyzer: Analyzer,
    refusal: Option<Refusal>,
    feed: watch::Sender<Feed>,
}

impl Driver {
    /// Without `aws`, that side is left unchecked.
    pub fn new(input: Input, aws: Option<AwsArgs>) -> (Self, watch::Receiver<Feed>) {
        let snapshot = Arc::new(Snapshot { loading: true, ..Snapshot::default() });
        let aws = aws.map(|args| AwsSide::new(args, &input));
        let source = Source { aws: aws.as_ref().map(AwsSide::link), ..input.source() };
        let (feed, receiver) = watch::channel(Feed { snapshot, source, journal: Default::default() });
        (Self { input, aws, analyzer: Analyzer::default(), refusal: None, feed }, receiver)
    }

    /// Ends when nobody is left to make requests.
    pub async fn run(mut self, mut requests: mpsc::UnboundedReceiver<Request>) {
        loop {
            let started = Instant::now();
            let expires = self.step(Timestamp::now());
            sleep(started.elapsed().clamp(SHORTEST_REST, LONGEST_REST)).await;
            let wake = tokio::select! {
                wake = self.input.changed() => wake,
                Some(()) = OptionFuture::from(self.aws.as_mut().map(|aws| aws.survey.changed())) => Wake::News,
                () = wait_until(expires) => Wake::News,
                request = requests.recv() => {
                    let Some(request) = request else { return };
                    self.aws.iter_mut().for_each(|aws| aws.serve(&request));
                    self.input.serve(request)
                }
            };
            match wake {
                Wake::News => {}
                Wake::Replaced => {
                    self.analyzer = Analyzer::default();
                    self.aws.iter_mut().for_each(|aws| aws.start_over(&self.input));
                }
                Wake::Refused(why) => self.refusal = Some(Refusal { at: Timestamp::now(), why }),
            }
        }
    }

    /// Publishes what has changed, if anything has, and says when time alone will change more.
    fn step(&mut self, now: Timestamp) -> Option<Timestamp> {
        for observation in self.input.take(now) {
            self.analyzer.observe(observation);
        }
        for observation in self.aws.iter_mut().flat_map(|aws| aws.survey.take()) {
            self.analyzer.observe_aws(observation);
        }
        let mut source = Source { refusal: self.refusal.clone(), ..self.input.source() };
        // Old data is judged as of when it was current: its Lease would otherwise seem to lapse.
        let stopped_at = match source.link {
            Link::Stale { since: at, .. } | Link::Frozen { at } => Some(at),
            Link::Connecting | Link::Live => None,
        };
        let snapshot = self.analyzer.snapshot(stopped_at.unwrap_or(now));
        self.input.want_secrets(self.analyzer.wanted_secrets());

        let old = self.feed.borrow().clone();
        let same = changes::is_same(&old.snapshot, &snapshot);
        if !same {
            changes::log(&old.snapshot, &snapshot);
        }
        let snapshot = if same { old.snapshot } else { Arc::new(snapshot) };
        if let Some(aws) = &mut self.aws {
            aws.survey.review(&snapshot);
            source.aws = Some(aws.link());
        }
        if !same || source != old.source {
            self.feed.send_replace(Feed { snapshot, source, journal: Default::default() });
        }
        self.analyzer.expires().filter(|_| stopped_at.is_none())
    }
}

/// Waits for ever if there is no `moment`.
async fn wait_until(moment: Option<Timestamp>) {
    match moment {
        Some(moment) => sleep(Timestamp::now().duration_until(moment).try_into().unwrap_or_default()).await,
        None => std::future::pending().await,
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;

    #[test]
    fn only_news_is_published() {
        let manifests = crate::files::parse("case", include_str!("../../../tests/data/cases/ok-host-only-rule.yaml"));
        let at = Timestamp::UNIX_EPOCH;
        let (mut driver, mut feed) = Driver::new(Input::files("case".into(), manifests.observations(true), at), None);
        assert!(feed.borrow().snapshot.loading);

        driver.step(at);
        assert!(feed.has_changed().unwrap() && !feed.borrow_and_update().snapshot.loading);
        assert_eq!(driver.step(at + SignedDuration::from_hours(1)), None);
        assert!(!feed.has_changed().unwrap());
    }
}
