//! Why the gate lets an object through.

use std::fmt;

/// Why an object was let through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// The gate remembers no object of this name.
    FirstSeen,
    /// The name now belongs to an object with another `uid`.
    Recreated,
    /// The object has a `deletionTimestamp`.
    Deleting,
    /// The last reconcile failed, panicked or was cancelled.
    LastFailed,
    /// The object has no stamp. See [`Gate::skipping_unstamped`](super::Gate::skipping_unstamped).
    Unstamped,
    /// The stamp differs from the one that the last reconcile saw.
    StampChanged,
    /// `metadata.generation` changed and the stamp did not, as after `kubectl scale`.
    GenerationChanged,
    /// The content changed and the stamp did not, as when the webhook is down.
    StampStale,
    /// A condition changed, or a part of `status` that the controller reads.
    StatusChanged,
    /// What the controller passes as `related` changed.
    RelatedChanged,
    /// The last reconcile answered [`Next::Within`](super::Next::Within), and that time is up.
    Requested,
    /// The last reconcile was the maximum interval ago.
    IntervalElapsed,
    /// It has no `uid`, or it or what is related to it cannot be written as JSON.
    Unreadable,
    /// Only metadata is read, and the stamp may have been copied from another object.
    StampUntrusted,
    /// An object that has no stamp to go by has changed, or may have.
    ContentChanged,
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
            Self::StampUntrusted => "the stamp may be a copy",
            Self::ContentChanged => "the content changed",
        })
    }
}
