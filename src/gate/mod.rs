//! Lets a controller skip an object that it has reconciled already, and never one that needs it.
//!
//! ```
//! # use std::time::Duration;
//! # use fixpoint::gate::{Gate, Next, Outcome};
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let widget = serde_json::json!({
//!     "metadata": {"name": "web", "uid": "1", "annotations": {"fixpoint.dev/content-hash": "v1:sha256:..."}},
//! });
//! let gate = Gate::new(Duration::from_secs(600));
//! let reconcile = async |_reason| Ok::<_, std::io::Error>(Next::OnChange);
//!
//! let first = gate.run(&widget, &(), reconcile).await;
//! assert!(matches!(first.outcome, Outcome::Reconciled(_)));
//! let second = gate.run(&widget, &(), reconcile).await;
//! assert!(matches!(second.outcome, Outcome::Skipped));
//! // With kube-rs, always end in `Ok(Action::requeue(second.requeue_after))`.
//! # }
//! ```

mod snapshot;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::Value;

use self::snapshot::{Name, Snapshot};

const FIRST_RETRY: Duration = Duration::from_secs(1);

/// Why an object was let through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    FirstSeen,
    /// The name now belongs to an object with another `uid`.
    Recreated,
    Deleting,
    /// The last reconcile failed, panicked or was cancelled.
    LastFailed,
    Unstamped,
    StampChanged,
    GenerationChanged,
    /// The content changed and the stamp did not, as when the webhook is down.
    StampStale,
    StatusChanged,
    RelatedChanged,
    /// The last reconcile answered [`Next::Within`], and that time is up.
    Requested,
    IntervalElapsed,
    /// It has no `uid`, or it or what is related to it cannot be written as JSON.
    Unreadable,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::FirstSeen => "first seen",
            Self::Recreated => "deleted and created again",
            Self::Deleting => "being deleted",
            Self::LastFailed => "the last reconcile failed",
            Self::Unstamped => "no stamp",
            Self::StampChanged => "the stamp changed",
            Self::GenerationChanged => "the generation changed",
            Self::StampStale => "the content changed under a stale stamp",
            Self::StatusChanged => "the status changed",
            Self::RelatedChanged => "something related changed",
            Self::Requested => "the last reconcile asked for it",
            Self::IntervalElapsed => "the maximum interval passed",
            Self::Unreadable => "it cannot be compared",
        })
    }
}

/// When a reconcile that succeeded wants to run again. It always does by the maximum interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Next {
    OnChange,
    /// Also if nothing changes, as when it polls something outside the cluster.
    Within(Duration),
}

#[derive(Debug)]
#[non_exhaustive]
pub enum Outcome<E> {
    Skipped,
    Reconciled(Reason),
    Failed(Reason, E),
}

/// What became of one event.
#[derive(Debug)]
#[must_use = "the maximum interval holds only if the object is requeued"]
#[non_exhaustive]
pub struct Pass<E> {
    pub outcome: Outcome<E>,
    /// Never above the maximum interval. A skip has one too, since each run replaces the timer of the one before.
    pub requeue_after: Duration,
}

struct Entry {
    /// Taken before the reconcile, so that whatever changes meanwhile is a change.
    snapshot: Snapshot,
    at: Instant,
    valid_for: Duration,
    failures: u32,
}

struct Memory {
    entries: HashMap<Name, Entry>,
    swept_at: Instant,
}

type StatusReader = dyn Fn(&Value) -> Value + Send + Sync;

/// Remembers, in about a kilobyte each, the objects that one controller has reconciled.
pub struct Gate {
    max_interval: Duration,
    read_status: Box<StatusReader>,
    memory: Mutex<Memory>,
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gate")
            .field("max_interval", &self.max_interval)
            .finish_non_exhaustive()
    }
}

impl Gate {
    /// A gate for which any change of `status` counts.
    pub fn new(max_interval: Duration) -> Self {
        let memory = Mutex::new(Memory {
            entries: HashMap::new(),
            swept_at: Instant::now(),
        });
        Self {
            max_interval,
            read_status: Box::new(Value::clone),
            memory,
        }
    }

    /// Narrows `status` to what the controller reads. Whatever `read` picks, a condition at any depth that
    /// comes, goes or changes its `status` still counts.
    #[must_use]
    pub fn reading_status(self, read: impl Fn(&Value) -> Value + Send + Sync + 'static) -> Self {
        Self {
            read_status: Box::new(read),
            ..self
        }
    }

    /// Calls `reconcile`, unless nothing has changed since it last succeeded for this object.
    ///
    /// `related` is everything else that it reads, such as the status of the objects that this one owns, or `&()`.
    /// An event about one of those is otherwise skipped, because the object itself is the same.
    ///
    /// An error is returned inside the [`Pass`], so that no error policy can give the object up: the delay doubles
    /// from a second and then stays at the maximum interval.
    pub async fn run<E, Reconcile: Future<Output = Result<Next, E>>>(
        &self,
        object: &impl Serialize,
        related: &impl Serialize,
        reconcile: impl FnOnce(Reason) -> Reconcile,
    ) -> Pass<E> {
        let snapshot = Snapshot::of(object, related, &self.read_status);
        let name = snapshot.as_ref().map(|snapshot| snapshot.name.clone());
        let reason = match snapshot.map_or(Ok(Reason::Unreadable), |snapshot| {
            self.admit(snapshot, Instant::now())
        }) {
            Ok(reason) => reason,
            Err(requeue_after) => {
                return Pass {
                    outcome: Outcome::Skipped,
                    requeue_after,
                };
            }
        };
        let result = reconcile(reason).await;
        let requeue_after =
            self.conclude(name.as_ref(), result.as_ref().ok().copied(), Instant::now());
        let outcome = result.map_or_else(
            |error| Outcome::Failed(reason, error),
            |_| Outcome::Reconciled(reason),
        );
        Pass {
            outcome,
            requeue_after,
        }
    }

    /// The reason to reconcile, or the time left until there is one.
    fn admit(&self, snapshot: Snapshot, now: Instant) -> Result<Reason, Duration> {
        let mut memory = self.memory();
        // A controller is not told of deletions, but what still exists comes back within the interval.
        if now.duration_since(memory.swept_at) > self.max_interval {
            memory
                .entries
                .retain(|_, entry| now.duration_since(entry.at) / 2 <= self.max_interval);
            memory.swept_at = now;
        }
        let last = memory.entries.get(&snapshot.name);
        let (reason, failures) = match last {
            None => (Reason::FirstSeen, 0),
            Some(last) if last.snapshot.uid != snapshot.uid => (Reason::Recreated, 0),
            Some(last) => {
                let left = last.valid_for.saturating_sub(now.duration_since(last.at));
                let reason = match snapshot.change_since(&last.snapshot) {
                    Some(reason) => reason,
                    None if last.failures > 0 => Reason::LastFailed,
                    None if !left.is_zero() => return Err(left),
                    None if last.valid_for < self.max_interval => Reason::Requested,
                    None => Reason::IntervalElapsed,
                };
                (reason, last.failures)
            }
        };
        // It counts as failed until it says otherwise, which covers a panic and a cancellation.
        let entry = Entry {
            snapshot,
            at: now,
            valid_for: Duration::ZERO,
            failures: failures.saturating_add(1),
        };
        memory.entries.insert(entry.snapshot.name.clone(), entry);
        Ok(reason)
    }

    /// Records a reconcile's answer, or its failure, and gives the time until the next.
    fn conclude(&self, name: Option<&Name>, answer: Option<Next>, now: Instant) -> Duration {
        let mut memory = self.memory();
        let entry = name.and_then(|name| memory.entries.get_mut(name));
        let failures = entry.as_ref().map_or(1, |entry| entry.failures);
        let delay = self.max_interval.min(match answer {
            Some(Next::OnChange) => Duration::MAX,
            Some(Next::Within(delay)) => delay,
            None => 2u32
                .checked_pow(failures.saturating_sub(1))
                .map_or(Duration::MAX, |factor| FIRST_RETRY * factor),
        });
        if let Some(entry) = entry {
            (entry.at, entry.valid_for) = (now, delay);
            entry.failures = if answer.is_some() { 0 } else { failures.max(1) };
        }
        delay
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
