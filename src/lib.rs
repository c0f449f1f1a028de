//! Makes Kubernetes writes deterministic.
//!
//! A review travels one way: [`admission`] reads it, [`rules`] says what counts as no change for
//! its kind, [`compare`] finds the differences, and [`judge`] gives the verdict. None of these does
//! any I/O, and they are all that is built with `default-features = false`.

#![deny(missing_docs)]

pub mod admission;
pub mod compare;
pub mod json;
pub mod judge;
pub mod names;
mod ownership;
pub mod path;
pub mod rules;
pub mod stamp;
pub mod text;
pub mod value;

#[cfg(feature = "cli")]
mod churn;
#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "cli")]
mod client;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cluster;
#[cfg(feature = "gate")]
pub mod gate;
#[cfg(feature = "cli")]
pub mod server;
#[cfg(feature = "cli")]
mod sources;
