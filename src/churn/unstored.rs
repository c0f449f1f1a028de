//! Update requests that store nothing. They cost the API server nearly as much as those that do.

use std::time::Duration;

use serde::Serialize;

use super::wording::in_tenths;

/// Fewer than this, or a smaller share, can be events that had not arrived yet.
const MIN_UNSTORED: u64 = 10;
const MIN_UNSTORED_PERCENT: u64 = 10;
/// From this rate on, they are a load that someone should look into.
const HEAVY_PER_MINUTE: f64 = 300.0;

/// The API server's count of requests to update one kind.
#[derive(Clone, Copy, Default)]
pub struct Requests {
    pub all: u64,
    pub failed: u64,
}

impl Requests {
    pub fn since(self, earlier: Self) -> Self {
        Self {
            all: self.all.saturating_sub(earlier.all),
            failed: self.failed.saturating_sub(earlier.failed),
        }
    }
}

/// A kind with more update requests than events.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Unstored {
    /// Such as `Deployment.apps`.
    pub kind: String,
    pub requests: u64,
    /// The requests that were identical, held by the webhook, or refused.
    pub unstored: u64,
    /// Those that were refused, mostly for a conflict.
    pub failed: u64,
    #[serde(serialize_with = "in_tenths")]
    pub unstored_per_minute: f64,
    /// Whether this counts as a finding.
    pub heavy: bool,
}

impl Unstored {
    /// `None` unless a good part of the requests had no event.
    pub fn of(kind: String, requests: Requests, events: u64, period: Duration) -> Option<Self> {
        let unstored = requests.all.saturating_sub(events);
        let per_minute = unstored as f64 * 60.0 / period.as_secs_f64().max(1.0);
        let stands_out = unstored >= MIN_UNSTORED.max(requests.all * MIN_UNSTORED_PERCENT / 100);
        stands_out.then_some(Self {
            kind,
            requests: requests.all,
            unstored,
            failed: requests.failed,
            unstored_per_minute: per_minute,
            // A rollout has conflicts too, but most of its requests are stored.
            heavy: per_minute >= HEAVY_PER_MINUTE && unstored > events,
        })
    }
}
