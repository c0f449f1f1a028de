//! What a kind's schema says about its fields.

mod facts;
mod known;
mod shipped;

pub use facts::{Schema, SchemaFacts};
pub use known::Schemas;
