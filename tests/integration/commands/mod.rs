//! The commands that act on a cluster.

mod account;
mod check;
mod doctor;
mod gate;
mod operator;
mod rules;
mod stamp;
mod wake;
