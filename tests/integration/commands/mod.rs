//! The commands that act on a cluster.

mod gate;
mod rules;
mod stamp;
