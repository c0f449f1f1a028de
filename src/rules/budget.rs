//! A bound on the work that one review may cause.

use std::sync::atomic::{AtomicUsize, Ordering};

/// What every review may spend. A step is about one path followed into one value.
const STEPS_FOR_ANY_REVIEW: usize = 1 << 20;
/// A list of one-digit numbers in another order, the densest honest input, needs about this many.
const STEPS_PER_BYTE: usize = 6;

/// Counts steps, not time, so that the same review always has the same outcome.
///
/// Once it is used up, the work that spends from it stops early and its results mean nothing.
#[derive(Debug)]
pub(crate) struct Budget {
    /// Only one thread spends. It is atomic so that the rules that hold it stay `Sync`.
    steps_left: AtomicUsize,
}

impl Budget {
    pub fn unlimited() -> Self {
        Self {
            steps_left: usize::MAX.into(),
        }
    }

    /// For a review whose objects have this many bytes together.
    pub fn for_review(bytes: usize) -> Self {
        let steps = bytes
            .saturating_mul(STEPS_PER_BYTE)
            .saturating_add(STEPS_FOR_ANY_REVIEW);
        Self {
            steps_left: steps.into(),
        }
    }

    pub fn spend(&self, steps: usize) {
        let left = self.steps_left.load(Ordering::Relaxed);
        self.steps_left
            .store(left.saturating_sub(steps), Ordering::Relaxed);
    }

    pub fn is_used_up(&self) -> bool {
        self.steps_left.load(Ordering::Relaxed) == 0
    }
}
