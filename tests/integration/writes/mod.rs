//! What becomes of writes on a real API server.

mod cases;
pub mod clusters;
mod controllers;
mod holding;
mod modes;
pub mod objects;
mod other_webhooks;
mod ownership;
mod parts;
mod spelling;
mod stamps;
