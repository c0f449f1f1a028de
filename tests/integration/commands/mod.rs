//! The commands that act on a cluster.

mod account;
mod gate;
mod rules;
mod stamp;
mod wake;
