//! A point in time that takes eight bytes.

use std::ops::Add;
use std::time::Duration;

/// Milliseconds since the replica started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(u64);

impl Moment {
    pub const START: Self = Self(0);
    /// Everything is due by then.
    pub const END: Self = Self(u64::MAX);

    /// Zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        let milliseconds = duration.as_millis().try_into().unwrap_or(u64::MAX);
        Self(self.0.saturating_add(milliseconds))
    }
}
