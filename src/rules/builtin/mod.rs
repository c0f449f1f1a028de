//! The rules that ship with fixpoint. They are data: the policy format, and the few more keys that
//! [`entry`] reads.

mod entry;
mod load;
mod tools;

pub(crate) use entry::{BuiltinEntry, StampHazard};
pub(crate) use load::builtin;
pub(crate) use tools::Tool;
