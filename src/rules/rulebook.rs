//! All rules, and those in force for one kind.

use std::sync::Arc;

use super::trie::RuleSet;
use super::{CompiledRule, Match, Policy, Schemas, Scope, builtin};

/// Users' policies and the known schemas, together with the built-in rules.
#[derive(Debug)]
pub struct Rulebook {
    policies: Vec<Arc<Policy>>,
    schemas: Schemas,
}

/// What becomes of the stamp annotation on a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stamping {
    /// Real writes get the content hash.
    On,
    /// A policy or the catalog says `stamp: false`, so a real write loses the stamp.
    Off,
    /// The annotation is a copy of the owner's, and is left as it is.
    Copied,
}

/// The rules in force for one version of a kind in one namespace.
#[derive(Debug)]
pub struct KindRules<'r> {
    /// Lowest rank first.
    sets: Vec<&'r RuleSet>,
    stamping: Stamping,
    pub(crate) is_custom: bool,
    /// `None` while the kind's schema is unknown.
    pub(crate) has_status_subresource: Option<bool>,
}

impl Rulebook {
    pub fn new(mut policies: Vec<Arc<Policy>>, schemas: Schemas) -> Self {
        builtin::load();
        policies.sort_by(|a, b| a.name().cmp(b.name()));
        Self { policies, schemas }
    }

    /// No policies, and only the schemas of Kubernetes' own kinds.
    pub fn builtin() -> Self {
        Self::new(Vec::new(), Schemas::offline())
    }

    pub fn schemas(&self) -> &Schemas {
        &self.schemas
    }

    #[cfg(feature = "cli")]
    pub(crate) fn catalog_matches<'a>() -> impl Iterator<Item = &'a Match> {
        builtin::load()
            .catalog
            .iter()
            .flat_map(|entry| &entry.matches)
    }

    /// The namespace is empty for a cluster-scoped object.
    pub fn for_kind(
        &self,
        group: &str,
        version: &str,
        kind: &str,
        namespace: &str,
    ) -> KindRules<'_> {
        let covers = |matches: &[Match]| {
            matches
                .iter()
                .any(|entry| entry.covers(group, kind, namespace))
        };
        let (builtin, schema) = (builtin::load(), self.schemas.get(group, version, kind));
        // A CRD's group must have a dot. A built-in group that has one is taken for custom only until its schema is known.
        let is_custom = schema.map_or(group.contains('.'), |schema| schema.custom);
        let mut sets = Vec::with_capacity(8);
        sets.push(if is_custom {
            &builtin.custom_defaults
        } else {
            &builtin.defaults
        });
        let mut stamping = Stamping::On;
        sets.extend(schema.map(|schema| &schema.set));
        for entry in builtin
            .catalog
            .iter()
            .filter(|entry| covers(&entry.matches))
        {
            sets.push(&entry.set);
            stamping = entry.stamping.unwrap_or(stamping);
        }
        for policy in self
            .policies
            .iter()
            .filter(|policy| covers(&policy.matches))
        {
            sets.push(&policy.set);
            if let Some(stamp) = policy.stamp.filter(|_| stamping != Stamping::Copied) {
                stamping = if stamp { Stamping::On } else { Stamping::Off };
            }
        }
        KindRules {
            sets,
            stamping,
            is_custom,
            has_status_subresource: schema.map(|schema| schema.status_subresource),
        }
    }
}

impl<'r> KindRules<'r> {
    pub fn stamping(&self) -> Stamping {
        self.stamping
    }

    /// Every rule, highest rank first.
    pub fn list(&self) -> impl Iterator<Item = &'r CompiledRule> {
        self.sets
            .iter()
            .rev()
            .flat_map(|set| set.rules.iter().rev())
    }

    pub(crate) fn scope(&self) -> Scope<'r> {
        Scope::root(self.sets.iter().copied())
    }
}
