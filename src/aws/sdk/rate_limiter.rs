//! Client-side rate limiting. albscope shares the account's API rate limit with the controllers that it observes.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

/// The bucket's tokens at the start, enough to fill the first screen without waiting.
const INITIAL_BURST: f64 = 20.0;
/// The most tokens that the bucket refills to.
const MAX_BURST: f64 = 5.0;
/// Each throttling error halves the rate, down to this fraction of the configured rate.
const MIN_SHARE: f64 = 0.125;
/// The time that the rate would take to recover from zero to full.
const RECOVERY: Duration = Duration::from_secs(60);
/// Throttling errors within this window halve the rate only once, as concurrent calls are throttled together.
const THROTTLE_WINDOW: Duration = Duration::from_secs(1);

#[derive(Debug)]
struct TokenBucket {
    per_second: f64,
    /// The fraction of `per_second` that throttling has left.
    share: f64,
    tokens: f64,
    as_of: Instant,
    slowed: Option<Instant>,
}

impl TokenBucket {
    fn new(per_second: f64, now: Instant) -> Self {
        // The bounds keep every wait finite, whatever rate was configured.
        let per_second = if per_second >= 0.001 { per_second.min(1e6) } else { 0.001 };
        Self { per_second, share: 1.0, tokens: INITIAL_BURST, as_of: now, slowed: None }
    }

    /// Takes a token, or returns the time until the next token.
    fn take(&mut self, now: Instant) -> Result<(), Duration> {
        self.advance(now);
        if self.tokens < 1.0 {
            let wait = Duration::from_secs_f64((1.0 - self.tokens) / (self.per_second * self.share));
            return Err(wait.max(Duration::from_micros(1)));
        }
        self.tokens -= 1.0;
        Ok(())
    }

    fn slow_down(&mut self, now: Instant) {
        self.advance(now);
        self.tokens = 0.0;
        if self.slowed.is_none_or(|then| now - then >= THROTTLE_WINDOW) {
            self.share = (self.share / 2.0).max(MIN_SHARE);
            self.slowed = Some(now);
        }
    }

    fn advance(&mut self, now: Instant) {
        let elapsed = now - std::mem::replace(&mut self.as_of, now);
        let earned = elapsed.as_secs_f64() * self.per_second * self.share;
        self.tokens = (self.tokens + earned).min(MAX_BURST).max(self.tokens);
        self.share = (self.share + elapsed.div_duration_f64(RECOVERY)).min(1.0);
    }
}

/// The rate limiter of each AWS account, for clients that share it.
#[derive(Clone, Default)]
pub struct CallBudgets(Arc<Mutex<BTreeMap<Option<String>, Arc<RateLimiter>>>>);

impl CallBudgets {
    /// The account's limiter, which is `own` for its first client.
    pub(super) fn of(&self, account: Option<String>, own: &Arc<RateLimiter>) -> Arc<RateLimiter> {
        let mut limiters = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(limiters.entry(account).or_insert_with(|| Arc::clone(own)))
    }
}

pub(super) struct RateLimiter {
    bucket: Mutex<TokenBucket>,
    /// Held while waiting for a token, so that callers are served first come, first served.
    queue: tokio::sync::Mutex<()>,
}

impl RateLimiter {
    pub fn new(calls_per_second: f64) -> Self {
        let bucket = Mutex::new(TokenBucket::new(calls_per_second, Instant::now()));
        Self { bucket, queue: tokio::sync::Mutex::default() }
    }

    /// Waits for a token. A cancelled wait uses no token.
    pub async fn acquire(&self) {
        let _first_in_line = self.queue.lock().await;
        loop {
            let Err(wait) = self.bucket().take(Instant::now()) else { return };
            tokio::time::sleep(wait).await;
        }
    }

    pub fn slow_down(&self) {
        tracing::debug!("AWS is throttling; slowing down");
        self.bucket().slow_down(Instant::now());
    }

    fn bucket(&self) -> MutexGuard<'_, TokenBucket> {
        self.bucket.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The number of calls that the bucket lets a busy caller make in the next `seconds`.
    fn calls_in(bucket: &mut TokenBucket, seconds: f64) -> usize {
        let (mut now, mut calls) = (bucket.as_of, 0);
        let end = now + Duration::from_secs_f64(seconds);
        while now <= end {
            match bucket.take(now) {
                Ok(()) => calls += 1,
                Err(wait) => now += wait,
            }
        }
        calls
    }

    #[test]
    fn a_burst_at_the_start_then_the_rate() {
        let mut bucket = TokenBucket::new(2.0, Instant::now());
        assert_eq!(calls_in(&mut bucket, 0.0), 20);
        assert_eq!(calls_in(&mut bucket, 100.1), 200);
    }

    #[test]
    fn a_quiet_hour_saves_up_little() {
        let mut bucket = TokenBucket::new(2.0, Instant::now());
        calls_in(&mut bucket, 0.0);
        bucket.advance(bucket.as_of + Duration::from_secs(3600));
        assert_eq!(calls_in(&mut bucket, 0.0), 5);
    }

    #[test]
    fn throttling_ends_the_burst_and_halves_the_rate_for_a_while() {
        let mut bucket = TokenBucket::new(2.0, Instant::now());
        (0..4).for_each(|_| bucket.slow_down(bucket.as_of));
        assert_eq!(calls_in(&mut bucket, 0.9), 0);
        bucket.advance(bucket.as_of + Duration::from_millis(1));
        assert_eq!(calls_in(&mut bucket, 4.9), 5);
        calls_in(&mut bucket, 30.0);
        assert!((20..=21).contains(&calls_in(&mut bucket, 10.1)));
    }

    #[test]
    fn lasting_throttling_never_stops_the_calls() {
        let mut bucket = TokenBucket::new(2.0, Instant::now());
        (0..50).for_each(|_| bucket.slow_down(bucket.as_of + THROTTLE_WINDOW));
        assert_eq!(bucket.take(bucket.as_of), Err(Duration::from_secs(4)));
    }

    #[test]
    fn clients_of_one_account_share_a_limiter() {
        let budgets = CallBudgets::default();
        let [a, b, other] = ["1", "1", "2"].map(|id| budgets.of(Some(id.into()), &Arc::new(RateLimiter::new(2.0))));
        assert!(Arc::ptr_eq(&a, &b) && !Arc::ptr_eq(&a, &other));
    }

    #[test]
    fn no_rate_makes_it_panic() {
        for rate in [0.0, -1.0, f64::NAN, f64::INFINITY, f64::MIN_POSITIVE] {
            assert_eq!(calls_in(&mut TokenBucket::new(rate, Instant::now()), 0.0), 20);
        }
    }
}
