//! What a replica remembers of objects: the evidence of loops, and the wakes that it owes.
//!
//! It does no I/O and has no clock. It keeps nothing of an object but its name and some digests.

mod moment;
mod pace;
mod schedule;
#[cfg(test)]
mod simulation;
mod store;

pub(super) use moment::Moment;
pub(super) use pace::Pace;
pub(super) use schedule::{HeldWrite, Sequel};
pub(super) use store::{DueWake, Memory, NoRoom, ObjectKey};
