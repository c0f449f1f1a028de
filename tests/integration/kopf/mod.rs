//! A real kopf operator does in a `nullify` namespace just what it does in a plain one.
//!
//! kopf records an object's annotations in an annotation of its own, and calls the update handlers
//! whenever the two differ. A stamp that covered that record would change with it, for ever.

mod handling;
pub mod operator;
mod peering;
