//! Causes one watch event on an object without changing any of its values.
//!
//! The API server stores nothing for an empty patch, but it does store a write that changes only
//! `managedFields`.

mod means;
mod sleeper;

pub(crate) use means::Reach;
pub(crate) use sleeper::{Sleeper, Woken};
