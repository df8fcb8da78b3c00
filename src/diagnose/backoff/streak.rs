//! How many times in a row a group has failed, as far as one member's Events can tell.

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use super::Clock;
use super::schedule::{self, CAPPED};
use crate::diagnose::history::{Outcome, Report, Trail};

const EVENT_LIFETIME: SignedDuration = SignedDuration::from_hours(1);
/// An object gets this many Warnings freely, and then one for each `REFILL` seconds.
const BURST: f64 = 25.0;
pub const REFILL: f64 = 300.0;

#[derive(Clone, Copy, Debug)]
pub struct Streak {
    pub fewest: u32,
    /// [`u32::MAX`] where the start of the streak was not seen.
    pub most: u32,
    /// Whether an attempt soon after the last Event could leave no trace.
    pub throttled: bool,
}

impl Streak {
    /// `began` is the earliest standing failure on any member, which shows up a late joiner.
    pub fn read(trail: &Trail<'_>, began: Timestamp, has_passed: Clock<'_>) -> Option<Self> {
        let mut standing = trail.standing_failures();
        standing.sort_by_key(|report| report.first);
        let from_start = trail.last_success().is_some() || seconds(began, standing.first()?.first) <= 1.0;
        let (run, restarted) = since_restart(&standing);
        let tally = Tally::of(run)?;

        let (fewest, most) = match trail.last_success().filter(|success| tally.spans(success)) {
            Some(success) => {
                let since: Vec<_> = run.iter().copied().filter(|report| report.first > success.last).collect();
                (Tally::of(&since).map_or(1, |since| since.count), most_since(success, trail, tally))
            }
            None if may_span_expired_success(run, has_passed) && !schedule::fits(tally.count, tally.span()) => {
                (1, u32::MAX)
            }
            None => {
                let fresh = since_possible_restart(run);
                let fewest = Tally::of(fresh)?.count.max(fewest_by_gaps(fresh));
                let whole = (from_start || restarted) && schedule::can_fill(tally.count, tally.span());
                (fewest, if whole { tally.count.max(fewest) } else { u32::MAX })
            }
        };
        let warnings = if restarted { tally } else { Tally::of(&warnings(trail))? };
        Some(Self { fewest, most, throttled: allowance_left(warnings, tally, fewest == most) < 1.0 })
    }

    /// What two members' Events tell together.
    pub fn and(self, other: Self) -> Self {
        let fewest = self.fewest.max(other.fewest);
        Self { fewest, most: self.most.min(other.most).max(fewest), throttled: self.throttled && other.throttled }
    }
}

/// Several reports, added up.
#[derive(Clone, Copy)]
struct Tally {
    count: u32,
    first: Timestamp,
    last: Timestamp,
}

impl Tally {
    fn of(reports: &[Report<'_>]) -> Option<Self> {
        reports.iter().map(|&Report { count, first, last, .. }| Self { count, first, last }).reduce(|a, b| Self {
            count: a.count.saturating_add(b.count),
            first: a.first.min(b.first),
            last: a.last.max(b.last),
        })
    }

    fn span(self) -> f64 {
        seconds(self.first, self.last)
    }

    /// Whether the count was carried over `success`. Within one second, only the pace can tell.
    fn spans(self, success: &Report<'_>) -> bool {
        self.first < success.last || (self.first == success.last && !schedule::fits(self.count, self.span()))
    }
}

fn seconds(from: Timestamp, to: Timestamp) -> f64 {
    to.duration_since(from).as_secs_f64()
}

fn warnings<'w>(trail: &Trail<'w>) -> Vec<Report<'w>> {
    trail.reports().iter().copied().filter(|report| report.outcome != Outcome::Succeeded).collect()
}

/// A message gets a second Event only from a controller that has forgotten the first, and its
/// backoff with it. Says whether that happened.
fn since_restart<'a, 'w>(reports: &'a [Report<'w>]) -> (&'a [Report<'w>], bool) {
    let mut messages = std::collections::HashSet::new();
    let mut start = 0;
    for (index, report) in reports.iter().enumerate() {
        if !messages.insert(&report.event.message) {
            messages = [&report.event.message].into();
            start = index;
        }
    }
    // With request ids the repeat is the combined Event, which the restart's single ones precede.
    let repeats_at_once = reports.get(start).is_some_and(|report| !report.is_combined());
    if start > 0 && repeats_at_once { (reports.split_at(start).1, true) } else { (reports, false) }
}

/// A flurry after a quiet spell is a new leader starting over, or else a run of edits.
fn since_possible_restart<'a, 'w>(reports: &'a [Report<'w>]) -> &'a [Report<'w>] {
    const FLURRY: u32 = 4;
    let starts_over = |&index: &usize| {
        let (before, after) = reports.split_at(index);
        let Some((previous, next)) = before.last().zip(after.first()) else { return false };
        let soon = after.iter().take(FLURRY as usize).filter(|report| seconds(next.first, report.first) <= 10.0);
        let flurry = soon.count() == FLURRY as usize
            || (next.count >= FLURRY
                && !next.is_combined()
                && schedule::fits(next.count, seconds(next.first, next.last)));
        flurry && seconds(previous.last, next.first) > 5.0
    };
    reports.split_at((1..reports.len()).rfind(starts_over).unwrap_or(0)).1
}

/// A long wait shows how far the backoff has come, even once the early Events have expired.
fn fewest_by_gaps(reports: &[Report<'_>]) -> u32 {
    let within = reports.iter().filter(|report| report.count > 1).filter(|_| reports.len() == 1);
    let within = within.map(|report| seconds(report.first, report.last) / f64::from(report.count - 1));
    let latest = reports.iter().sorted_by_key(|report| report.last).tuple_windows().last();
    let between = latest.filter(|(_, last)| last.count == 1).map(|(previous, last)| seconds(previous.last, last.last));
    within
        .chain(between)
        .filter_map(schedule::before_gap)
        .max()
        .filter(|&before| before > 1)
        .map_or(1, |before| before + 1)
}

/// The count runs on over a success, and after an hour nothing shows that there was one.
fn may_span_expired_success(reports: &[Report<'_>], has_passed: Clock<'_>) -> bool {
    let is_old = |report: &Report<'_>| report.first.checked_add(EVENT_LIFETIME).is_ok_and(has_passed);
    reports.iter().max_by_key(|report| report.last).is_some_and(|latest| latest.count > 1 && is_old(latest))
}

/// Takes from a carried-over count what the earlier streak must have used.
fn most_since(success: &Report<'_>, trail: &Trail<'_>, standing: Tally) -> u32 {
    let failures: Vec<_> = trail.reports().iter().copied().filter(Report::is_failure).collect();
    let all = Tally::of(&failures).unwrap_or(standing);
    // Only with one success since the first failure is the time before it known to be one streak.
    let is_only_success = trail.reports().iter().filter(|report| report.is_success()).count() == 1
        && (success.count == 1 || (success.count == 2 && success.first < all.first));
    let earlier = if is_only_success { schedule::fewest_in(seconds(all.first, success.last)) } else { 0 };
    all.count.saturating_sub(earlier).clamp(1, standing.count)
}

/// The fewest Warnings that the object could still be sent, right after the last one.
fn allowance_left(warnings: Tally, streak: Tally, is_one_streak: bool) -> f64 {
    let if_never_full = BURST - f64::from(warnings.count) + warnings.span() / REFILL;
    // Once the delay is capped, the allowance refills faster than timed attempts use it.
    let timed_at_cap = if is_one_streak { schedule::fewest_in(streak.span()).saturating_sub(CAPPED) } else { 0 };
    let refilled_on_the_way = if is_one_streak { streak.span().min(schedule::elapsed(CAPPED)) / REFILL } else { 0.0 };
    let if_once_full = BURST - f64::from(streak.count.saturating_sub(timed_at_cap)) + refilled_on_the_way;
    if_never_full.min(if_once_full)
}
