//! How an object's writes spread over the last minute, which tells a loop from a burst.

use std::collections::VecDeque;
use std::time::Duration;

const WINDOW_SECONDS: u64 = 60;
/// More than a controller writes when it starts, and for longer.
const FAST_LOOP: (u64, usize) = (40, 3);
/// Writes at least this many seconds apart, this many times.
const SLOW_LOOP: (u64, usize) = (5, 5);
/// A rollout also steps back now and then, when its controller writes from a stale cache.
const MIN_IDLE_PERCENT: u64 = 75;
const MIN_SILENCE_SECONDS: u64 = 10;

struct Second {
    at: u64,
    writes: u32,
    /// Those that made no progress.
    idle: u32,
}

/// Times count from the start of the watch.
#[derive(Default)]
pub struct Pace(VecDeque<Second>);

impl Pace {
    pub fn record(&mut self, now: Duration, is_idle: bool) {
        let at = now.as_secs();
        self.0.retain(|second| second.at + WINDOW_SECONDS > at);
        match self.0.back_mut() {
            Some(last) if last.at == at => {
                (last.writes, last.idle) = (last.writes + 1, last.idle + u32::from(is_idle))
            }
            _ => self.0.push_back(Second {
                at,
                writes: 1,
                idle: is_idle.into(),
            }),
        }
    }

    fn recent(&self, now: Duration) -> impl Iterator<Item = &Second> + Clone {
        self.0
            .iter()
            .filter(move |second| second.at + WINDOW_SECONDS > now.as_secs())
    }

    pub fn per_minute(&self, now: Duration) -> f64 {
        let writes: u32 = self.recent(now).map(|second| second.writes).sum();
        f64::from(writes) * 60.0 / now.as_secs_f64().clamp(1.0, WINDOW_SECONDS as f64)
    }

    pub fn is_active(&self, now: Duration) -> bool {
        is_going_on(
            &self.recent(now).map(|second| second.at).collect::<Vec<_>>(),
            now,
        )
    }

    pub fn is_loop(&self, now: Duration) -> bool {
        let idle = self.recent(now).filter(|second| second.idle > 0);
        let mut seconds: Vec<_> = idle.clone().map(|second| second.at).collect();
        let idle: u64 = idle.map(|second| u64::from(second.idle)).sum();
        let writes: u64 = self
            .recent(now)
            .map(|second| u64::from(second.writes))
            .sum();
        let is_fast = idle >= FAST_LOOP.0 && seconds.len() >= FAST_LOOP.1;
        let goes_on = is_going_on(&seconds, now);
        seconds.dedup_by(|later, kept| *later < *kept + SLOW_LOOP.0);
        goes_on
            && 100 * idle >= MIN_IDLE_PERCENT * writes
            && (is_fast || seconds.len() >= SLOW_LOOP.1)
    }
}

/// Whether the silence since the last of these seconds is no longer than their rhythm explains.
fn is_going_on(seconds: &[u64], now: Duration) -> bool {
    seconds
        .first()
        .zip(seconds.last())
        .is_some_and(|(first, last)| {
            let usual_gap = (last - first) / (seconds.len() as u64 - 1).max(1);
            now.as_secs().saturating_sub(*last) <= MIN_SILENCE_SECONDS.max(3 * usual_gap)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pace(millis: impl IntoIterator<Item = u64>, is_idle: bool) -> Pace {
        let mut pace = Pace::default();
        millis
            .into_iter()
            .for_each(|at| pace.record(Duration::from_millis(at), is_idle));
        pace
    }

    #[test]
    fn a_burst_of_30_writes_is_never_a_loop() {
        for gap in [1, 100, 300, 600] {
            let last = 29 * gap / 1000;
            let burst = pace((0..30).map(|index| index * gap), true);
            assert!(
                (last..200).all(|now| !burst.is_loop(Duration::from_secs(now))),
                "{gap} ms apart"
            );
        }
        assert!(
            !pace((0..30).map(|index| index * 100).chain([25_000]), true)
                .is_loop(Duration::from_secs(25))
        );
    }

    #[test]
    fn a_loop_is_fast_or_long_makes_no_progress_and_goes_on() {
        for (gap, until) in [(5, 4), (100, 5), (1000, 25), (10_000, 65)] {
            let writes = (0..until * 1000).step_by(gap);
            assert!(
                pace(writes.clone(), true).is_loop(Duration::from_secs(until)),
                "{gap} ms apart"
            );
            assert!(
                !pace(writes.clone(), true).is_loop(Duration::from_secs(until + 31)),
                "{gap} ms apart, ended"
            );
            assert!(
                !pace(writes, false).is_loop(Duration::from_secs(until)),
                "{gap} ms apart, with progress"
            );
        }
    }

    #[test]
    fn progress_with_steps_back_is_no_loop() {
        let mut rollout = Pace::default();
        (0..120)
            .for_each(|index| rollout.record(Duration::from_millis(500 * index), index % 2 == 0));
        assert!(!rollout.is_loop(Duration::from_secs(60)));
    }

    #[test]
    fn keeps_only_a_minute() {
        let hour = pace((0..3_600_000).step_by(500), true);
        assert_eq!(
            (
                hour.0.len(),
                hour.per_minute(Duration::from_millis(3_599_999))
            ),
            (60, 120.0)
        );
    }
}
