//! The public paths of what `client` and `sources` offer to other programs.

pub use crate::client::Connection;
pub use crate::sources::{
    Fetched, Health, LiveRules, describe_builtin_kinds, fetch_rulebook, review_policy,
    writepolicy_crd,
};
