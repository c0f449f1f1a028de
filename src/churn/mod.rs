//! Finds churn in the revisions of objects. It knows no terminal and no cluster.
//!
//! Two [`revision`]s make a [`step`], which the webhook's own comparison judges. An object's
//! steps add up to its [`history`], from which [`suggest`] draws rules.

pub(crate) mod history;
pub(crate) mod pace;
pub(crate) mod revision;
pub(crate) mod step;
pub(crate) mod suggest;
pub(crate) mod symptom;
pub(crate) mod wording;
mod writer;
