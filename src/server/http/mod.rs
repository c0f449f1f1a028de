//! The two ports: their connections, their limits and their routes.

mod admin;
mod body;
mod connections;
mod judges;
mod listener;
mod reviews;

pub(super) use admin::Admin;
pub(super) use listener::Listener;
pub(super) use reviews::Webhook;
