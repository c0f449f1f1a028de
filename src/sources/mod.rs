//! Where rules come from outside a review: schemas from the cluster, and policies from the
//! cluster and from files.

mod crd;
mod decode;
mod definitions;
mod fetch;
mod files;
mod follow;
mod live;
mod openapi;
mod policies;
mod pool;
mod survey;

pub(crate) use crate::client::reach;
pub use crd::writepolicy_crd;
pub(crate) use decode::decoded;
pub(crate) use fetch::Wanted;
pub use fetch::{Fetched, fetch_rulebook};
pub use live::{Health, LiveRules};
pub use openapi::describe_builtin_kinds;
pub use policies::review_policy;
