//! Lets a command step the runtime until a condition holds.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use futures::FutureExt;
use futures::future::{LocalBoxFuture, OptionFuture};
use jiff::Timestamp;
use tokio::time::{Instant, sleep_until};

use super::args::SourceArgs;
use super::{ExitStatus, output};
use crate::actions::ActionContext;
use crate::runtime::{Runtime, stop_signal};
use crate::session::{ActionReply, ActionRequest, EngineMode, Feed, Session, SourceState, UserRequest};

/// How long the first read of the cluster, or of AWS, may take.
pub const READ_TIMEOUT: Duration = Duration::from_mins(5);

pub struct CommandRunner {
    pub runtime: Runtime,
    /// The feed as of the latest step.
    pub feed: Feed,
    /// Resolves on a stop signal. `None` once one has arrived.
    stop: Option<LocalBoxFuture<'static, ()>>,
}

/// Why a command stopped waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WaitError {
    #[error("timed out")]
    Timeout,
    #[error("interrupted")]
    Signal,
    #[error("the snapshot ends while")]
    Frozen,
}

impl CommandRunner {
    /// Connects, and returns once the cluster and the referenced Secrets have been read.
    pub async fn open(source: &SourceArgs, configure: impl FnOnce(&mut Session)) -> anyhow::Result<Self> {
        let mut runtime = if source.files.is_empty() {
            source.connect(EngineMode::Follow).await?
        } else {
            let manifests = source.load_whole()?;
            ensure!(manifests.snapshot.is_some(), "this command works on a live cluster or a snapshot; drop -f");
            source.runtime(source.frozen(&manifests), EngineMode::Follow, None)
        };
        configure(&mut runtime.session);
        let stop = Some(stop_signal().context("cannot listen for signals")?.boxed_local());
        let before_exit = || {
            output::print_error("interrupted during a long evaluation\nWhat was written stands.");
            ExitStatus::Failed as i32
        };
        runtime.activity.monitor().exit_if_stuck(before_exit).context("cannot listen for signals")?;
        let feed = runtime.session.feed().clone();
        let mut this = Self { runtime, feed, stop };
        this.step().await;
        let deadline = Instant::now() + READ_TIMEOUT;
        loop {
            match &this.feed.source.state {
                SourceState::Stale { why, .. } => {
                    bail!("cannot read the cluster: {why}\nTry again once the API server answers.")
                }
                SourceState::Frozen { .. } => return Ok(this),
                SourceState::Live if !this.feed.snapshot.loading => return Ok(this),
                _ => this.next(Some(deadline)).await.context("cannot read the cluster")?,
            }
        }
    }

    pub fn context(&self) -> ActionContext<'_> {
        self.runtime.session.context(Timestamp::now())
    }

    pub async fn step(&mut self) {
        self.runtime.turn().await;
        self.feed = self.runtime.session.feed().clone();
    }

    /// Waits for a change, then steps the runtime.
    pub async fn next(&mut self, deadline: Option<Instant>) -> Result<(), WaitError> {
        let stop = self.stop.as_mut().ok_or(WaitError::Signal)?;
        tokio::select! {
            biased;
            () = stop => self.stop = None,
            Some(()) = OptionFuture::from(deadline.map(sleep_until)) => return Err(WaitError::Timeout),
            () = self.runtime.changed() => {}
        }
        self.step().await;
        self.stop.as_ref().map(drop).ok_or(WaitError::Signal)
    }

    pub async fn until(&mut self, deadline: Instant, is_so: impl Fn(&Self) -> bool) -> Result<(), WaitError> {
        while !is_so(self) {
            self.next(Some(deadline)).await?;
        }
        Ok(())
    }

    /// Keeps stepping the runtime while `work` runs.
    pub async fn during<T>(&mut self, work: impl Future<Output = T>) -> Result<T, WaitError> {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                done = &mut work => return Ok(done),
                result = self.next(None) => result?,
            }
        }
    }

    /// Waits for pending writes. A signal does not interrupt this, as that would leave an action half applied.
    pub async fn settle(&mut self) {
        self.runtime.finish_actions().await;
        self.step().await;
    }

    pub async fn ask(&mut self, question: ActionRequest) -> anyhow::Result<ActionReply> {
        self.runtime.request(UserRequest::Ask(question));
        self.step().await;
        let actions = Arc::clone(&self.feed.actions);
        Ok(actions.answer.as_ref().context("the question went unanswered")?.reply.clone())
    }
}
