//! Talks to an API server: the connection, discovery, watches and errors.

pub(crate) mod connection;
mod errors;
mod kinds;
pub(crate) mod watch;

pub use connection::Connection;
pub(crate) use errors::one_line;
pub(crate) use kinds::KnownKind;
