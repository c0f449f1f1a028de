//! What the gate remembers of each object's last reconcile, and when the next one is due.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::reason::Reason;
use super::snapshot::{Name, Settings, Snapshot};

const FIRST_RETRY: Duration = Duration::from_secs(1);

/// When a reconcile that succeeded wants to run again. It always does by the maximum interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Next {
    /// When the object, or something related to it, changes.
    OnChange,
    /// Also if nothing changes, as when it polls something outside the cluster.
    Within(Duration),
}

pub(super) enum Decision {
    Reconcile(Reason),
    Skip { time_left: Duration },
}

struct LastRun {
    /// It is taken before the reconcile, so that whatever changes meanwhile counts as a change.
    snapshot: Snapshot,
    at: Instant,
    valid_for: Duration,
    failures_in_a_row: u32,
}

pub(super) struct Memory {
    pub max_interval: Duration,
    last_runs: HashMap<Name, LastRun>,
    swept_at: Instant,
}

impl Memory {
    pub fn new(max_interval: Duration) -> Self {
        Self {
            max_interval,
            last_runs: HashMap::new(),
            swept_at: Instant::now(),
        }
    }

    /// Decides on an event. A reconcile that it allows counts as failed until [`Self::finish`]
    /// says otherwise, which covers a panic and a cancellation.
    pub fn begin(&mut self, snapshot: Snapshot, settings: &Settings, now: Instant) -> Decision {
        self.forget_deleted(now);
        let decision = self.decide(&snapshot, settings, now);
        if let Decision::Reconcile(_) = decision {
            let last = self.last_runs.get(&snapshot.name);
            let earlier_failures = last
                .filter(|last| last.snapshot.uid == snapshot.uid)
                .map_or(0, |last| last.failures_in_a_row);
            let run = LastRun {
                snapshot,
                at: now,
                valid_for: Duration::ZERO,
                failures_in_a_row: earlier_failures.saturating_add(1),
            };
            self.last_runs.insert(run.snapshot.name.clone(), run);
        }
        decision
    }

    /// Records how a reconcile ended, and gives the time until the next. A failed one has no
    /// answer, and an unreadable object no name.
    pub fn finish(&mut self, name: Option<&Name>, answer: Option<Next>, now: Instant) -> Duration {
        let run = name.and_then(|name| self.last_runs.get_mut(name));
        let failures = run.as_ref().map_or(1, |run| run.failures_in_a_row.max(1));
        let wanted = match answer {
            Some(Next::OnChange) => Duration::MAX,
            Some(Next::Within(delay)) => delay,
            None => retry_delay(failures),
        };
        let delay = wanted.min(self.max_interval);
        if let Some(run) = run {
            run.at = now;
            run.valid_for = delay;
            run.failures_in_a_row = if answer.is_some() { 0 } else { failures };
        }
        delay
    }

    #[cfg(test)]
    pub fn object_count(&self) -> usize {
        self.last_runs.len()
    }

    fn decide(&self, snapshot: &Snapshot, settings: &Settings, now: Instant) -> Decision {
        let Some(last) = self.last_runs.get(&snapshot.name) else {
            return Decision::Reconcile(Reason::FirstSeen);
        };
        if last.snapshot.uid != snapshot.uid {
            return Decision::Reconcile(Reason::Recreated);
        }
        if let Some(change) = snapshot.change_since(&last.snapshot, settings) {
            return Decision::Reconcile(change);
        }
        let time_left = last.valid_for.saturating_sub(now.duration_since(last.at));
        if last.failures_in_a_row > 0 {
            Decision::Reconcile(Reason::LastFailed)
        } else if !time_left.is_zero() {
            Decision::Skip { time_left }
        } else if last.valid_for < self.max_interval {
            Decision::Reconcile(Reason::Requested)
        } else {
            Decision::Reconcile(Reason::IntervalElapsed)
        }
    }

    /// A controller is not told of deletions, but whatever still exists comes back within the
    /// maximum interval.
    fn forget_deleted(&mut self, now: Instant) {
        if now.duration_since(self.swept_at) <= self.max_interval {
            return;
        }
        let longest_absence = self.max_interval.saturating_mul(2);
        self.last_runs
            .retain(|_, run| now.duration_since(run.at) <= longest_absence);
        self.swept_at = now;
    }
}

fn retry_delay(failures_in_a_row: u32) -> Duration {
    match 2u32.checked_pow(failures_in_a_row - 1) {
        Some(factor) => FIRST_RETRY * factor,
        None => Duration::MAX,
    }
}
