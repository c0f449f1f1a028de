//! Keeps whatever repeats from flooding the log.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

const WINDOW: Duration = Duration::from_secs(60);
const RECORDS_PER_WINDOW: u8 = 10;
/// Keys past this many in one window are not limited.
const MAX_KEYS: usize = 20_000;

pub struct Throttle {
    hasher: RandomState,
    window: Mutex<Window>,
}

struct Window {
    began: Instant,
    tallies: HashMap<u64, Tally>,
}

#[derive(Default)]
struct Tally {
    logged: u8,
    suppressed: u64,
}

impl Default for Throttle {
    fn default() -> Self {
        let window = Window {
            began: Instant::now(),
            tallies: HashMap::new(),
        };
        Self {
            hasher: RandomState::new(),
            window: Mutex::new(window),
        }
    }
}

impl Throttle {
    /// How many records about `key` were left out since the last one, or `None` if this one must
    /// be left out too.
    pub fn admit(&self, key: impl Hash) -> Option<u64> {
        let key = self.hasher.hash_one(key);
        let mut window = self.window.lock().unwrap_or_else(PoisonError::into_inner);
        if window.began.elapsed() >= WINDOW {
            window.began = Instant::now();
            // A count of suppressed records waits one window for a record to carry it.
            let tallies = &mut window.tallies;
            tallies.retain(|_, tally| tally.logged > 0 && tally.suppressed > 0);
            tallies.values_mut().for_each(|tally| tally.logged = 0);
        }
        if window.tallies.len() >= MAX_KEYS && !window.tallies.contains_key(&key) {
            return Some(0);
        }
        let tally = window.tallies.entry(key).or_default();
        if tally.logged == RECORDS_PER_WINDOW {
            tally.suppressed += 1;
            return None;
        }
        tally.logged += 1;
        Some(std::mem::take(&mut tally.suppressed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_loop_is_cut_short_and_its_next_record_says_by_how_much() {
        let throttle = Throttle::default();
        assert_eq!(
            (0..100).filter_map(|_| throttle.admit("looping")).count(),
            10
        );
        assert_eq!(throttle.admit("quiet"), Some(0));
        tokio::time::advance(WINDOW).await;
        assert_eq!(
            [throttle.admit("looping"), throttle.admit("looping")],
            [Some(90), Some(0)]
        );
    }

    #[tokio::test(start_paused = true)]
    async fn memory_is_bounded_and_no_first_record_is_lost() {
        let throttle = Throttle::default();
        assert!((0..MAX_KEYS + 100).all(|key| throttle.admit(key).is_some()));
        assert_eq!(throttle.window.lock().unwrap().tallies.len(), MAX_KEYS);
    }
}
