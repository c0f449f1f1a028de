//! Requests that get no verdict. The API server takes each for a failed call, and lets the write
//! through.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;

use super::throttle::Throttle;
use crate::text::printable;

#[derive(Clone, Copy, Debug, Hash, PartialEq)]
pub enum Reason {
    Malformed,
    TooLarge,
    Overloaded,
    Timeout,
    Tls,
}

impl Reason {
    const ALL: [Self; 5] = [
        Self::Malformed,
        Self::TooLarge,
        Self::Overloaded,
        Self::Timeout,
        Self::Tls,
    ];

    fn as_str(self) -> &'static str {
        match self {
            Self::Malformed => "malformed",
            Self::TooLarge => "too_large",
            Self::Overloaded => "overloaded",
            Self::Timeout => "timeout",
            Self::Tls => "tls",
        }
    }
}

#[derive(Debug)]
pub struct Refusal {
    pub reason: Reason,
    /// One printable line.
    pub why: String,
}

impl Refusal {
    pub fn new(reason: Reason, why: impl AsRef<str>) -> Self {
        Self {
            reason,
            why: printable(why.as_ref(), 300),
        }
    }
}

/// Counts and logs refusals.
pub struct Refusals {
    pub counts: Family<[(&'static str, &'static str); 1], Counter>,
    throttle: Throttle,
}

impl Default for Refusals {
    fn default() -> Self {
        let refusals = Self {
            counts: Family::default(),
            throttle: Throttle::default(),
        };
        // `rate()` misses the step with which a series appears.
        for reason in Reason::ALL {
            refusals.count(reason, 0);
        }
        refusals
    }
}

impl Refusals {
    pub fn record(&self, Refusal { reason, why }: &Refusal) {
        self.count(*reason, 1);
        if let Some(suppressed) = self.throttle.admit(reason) {
            tracing::warn!(reason = reason.as_str(), why, suppressed, "refused");
        }
    }

    fn count(&self, reason: Reason, by: u64) {
        self.counts
            .get_or_create(&[("reason", reason.as_str())])
            .inc_by(by);
    }
}
