//! What a kind's schema says about its fields.

mod shipped;

use std::collections::HashMap;
use std::sync::Arc;

use super::trie::{Case, RuleSet};
use super::{Source, Tier, Treatment};
use crate::path::Path;
use shipped::{SHIPPED, Shipped};

/// All that fixpoint needs from the schema of one version of a kind.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct SchemaFacts {
    pub quantities: Vec<Path>,
    /// More quantities, which a CEL rule may read as text. To respell one could fail this write or a later one.
    pub validated_quantities: Vec<Path>,
    /// The lists under `status` whose list type is `set` or `map`.
    pub unordered_status_lists: Vec<Path>,
    /// The keys of `map` lists and the items of `set` lists. The API server tells these apart by
    /// their text, so no rule may respell them.
    pub list_keys: Vec<Path>,
    /// Whether `status` is written apart from the object.
    pub status_subresource: bool,
    /// Whether the kind's CRD has the annotation `fixpoint.dev/stamp: "true"`.
    pub asks_for_stamp: bool,
    /// Whether a CRD defines the kind.
    pub custom: bool,
}

/// [`SchemaFacts`] as rules.
#[derive(Debug)]
pub struct Schema {
    pub(super) set: RuleSet,
    pub(super) status_subresource: bool,
    pub(super) custom: bool,
}

impl Schema {
    pub fn new(facts: SchemaFacts) -> Self {
        let (mut set, source) = (
            RuleSet::default(),
            Source::named(Tier::Schema, "schema".into()),
        );
        set.rules.reserve_exact(
            facts.quantities.len()
                + facts.validated_quantities.len()
                + facts.unordered_status_lists.len(),
        );
        for path in &facts.quantities {
            set.add(path, Case::Exact, Treatment::Quantity, None, &source);
        }
        for path in &facts.validated_quantities {
            set.add(path, Case::Exact, Treatment::Quantity, Some(false), &source);
        }
        // A list type says how lists merge. That is no licence to sort one.
        for path in &facts.unordered_status_lists {
            set.add(
                path,
                Case::Exact,
                Treatment::Unordered,
                Some(false),
                &source,
            );
        }
        Self {
            set,
            status_subresource: facts.status_subresource,
            custom: facts.custom,
        }
    }
}

/// The schemas of all known kinds. The default knows none.
#[derive(Clone, Debug, Default)]
pub struct Schemas {
    /// By kind: the group, the version and the schema.
    inserted: HashMap<String, Vec<(String, String, Arc<Schema>)>>,
    knows_shipped: bool,
}

impl Schemas {
    /// What is known without a cluster: Kubernetes' own kinds.
    pub fn offline() -> Self {
        Self {
            knows_shipped: true,
            ..Self::default()
        }
    }

    /// Replaces what was known about this version of the kind.
    pub fn insert(&mut self, group: &str, version: &str, kind: &str, schema: Arc<Schema>) {
        let versions = self.inserted.entry(kind.into()).or_default();
        versions.retain(|known| known.0 != group || known.1 != version);
        versions.push((group.into(), version.into(), schema));
    }

    pub fn get(&self, group: &str, version: &str, kind: &str) -> Option<&Schema> {
        self.get_inserted(group, version, kind).or_else(|| {
            self.known_shipped()
                .iter()
                .find(|shipped| shipped.names[..3] == [group, version, kind])
                .map(Shipped::schema)
        })
    }

    fn get_inserted(&self, group: &str, version: &str, kind: &str) -> Option<&Schema> {
        self.inserted
            .get(kind)?
            .iter()
            .find(|known| known.0 == group && known.1 == version)
            .map(|known| &*known.2)
    }

    fn known_shipped(&self) -> &'static [Shipped] {
        if self.knows_shipped { &SHIPPED } else { &[] }
    }
}

#[cfg(feature = "cli")]
impl Schemas {
    /// The group, version, kind and plural of each kind that is known offline.
    pub(crate) fn shipped() -> impl Iterator<Item = [&'static str; 4]> {
        SHIPPED.iter().map(|shipped| shipped.names)
    }

    pub(crate) fn ships(group: &str, version: &str) -> bool {
        Self::shipped().any(|names| names[..2] == [group, version])
    }

    /// Each version of a kind counts.
    pub(crate) fn count(&self) -> usize {
        let shipped = self.known_shipped().iter().map(|shipped| shipped.names);
        let only_shipped = shipped
            .filter(|[group, version, kind, _]| self.get_inserted(group, version, kind).is_none());
        only_shipped.count() + self.inserted.values().map(Vec::len).sum::<usize>()
    }
}
