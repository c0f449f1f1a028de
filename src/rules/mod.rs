//! What counts as no change: users' policies, the built-in catalog, schemas and the defaults, ranked.

mod builtin;
#[cfg(feature = "cli")]
pub(crate) mod cautions;
mod mask;
mod policy;
mod rule;
mod rulebook;
mod schema;
mod scope;
mod spec;
mod trie;

pub(crate) use mask::Budget;
pub use policy::{MAX_RULES, Policy, PolicyError};
pub(crate) use rule::{Change, Treatment};
pub use rule::{CompiledRule, Source, Staleness, Tier};
pub use rulebook::{KindRules, Rulebook, Stamping};
pub use schema::{Schema, SchemaFacts, Schemas};
pub(crate) use scope::Scope;
pub use spec::{Match, PolicySpec, Rule, TreatAs};
