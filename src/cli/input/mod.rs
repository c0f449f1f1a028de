//! The objects in a file or a stream, as `kubectl get` prints them or as people write them.

mod documents;
mod events;

pub use self::events::{Event, is_standard_input, read};
