//! Requests that get no verdict. To the API server each is a failed call, and it lets the write through.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;

use super::throttle::Throttle;
use crate::text::printable;

#[derive(Clone, Copy, Debug, Hash, PartialEq)]
pub(super) enum Reason {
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
pub(super) struct Refusal {
    reason: Reason,
    why: String,
}

impl Refusal {
    pub fn new(reason: Reason, why: impl AsRef<str>) -> Self {
        Self {
            reason,
            why: printable(why.as_ref(), 300),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self.reason {
            Reason::Malformed | Reason::Tls => StatusCode::BAD_REQUEST,
            Reason::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Reason::Overloaded => StatusCode::SERVICE_UNAVAILABLE,
            Reason::Timeout => StatusCode::REQUEST_TIMEOUT,
        };
        // The request may be only half read, so the connection is no good for another.
        (status, [(header::CONNECTION, "close")], self.why + "\n").into_response()
    }
}

/// Counts and logs refusals.
pub(super) struct Refusals {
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
