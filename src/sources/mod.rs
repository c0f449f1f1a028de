//! Where rules come from outside a review: schemas from the cluster, and policies from the
//! cluster and from files.

mod crd;
mod definitions;
mod fetch;
mod files;
mod live;
mod openapi;
mod policies;
mod pool;
mod survey;

pub use crd::writepolicy_crd;
pub use fetch::{Fetched, fetch_rulebook};
pub(crate) use fetch::{Wanted, reach};
pub use live::{Health, LiveRules};
pub use openapi::describe_builtin_kinds;
pub use policies::review_policy;
