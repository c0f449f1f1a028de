//! Compiles the built-in data, once.

use std::sync::LazyLock;

use serde::de::DeserializeOwned;

use super::entry::{BuiltinEntry, EntryDocument, Masks};
use super::tools::Tool;
use crate::rules::rule::Tier;
use crate::rules::trie::RuleSet;

const DEFAULTS: &str = include_str!("defaults.yaml");
const CATALOG: [&str; 2] = [
    include_str!("kubernetes.yaml"),
    include_str!("ecosystem.yaml"),
];
const TOOLS: &str = include_str!("tools.yaml");

#[derive(Default)]
pub(crate) struct Builtin {
    /// The defaults one by one, for people to read. Reviews use the two merged sets.
    pub defaults: Vec<BuiltinEntry>,
    /// The defaults for Kubernetes' own kinds.
    pub(in crate::rules) common_defaults: RuleSet,
    pub(in crate::rules) custom_defaults: RuleSet,
    /// Lowest rank first.
    pub catalog: Vec<BuiltinEntry>,
    pub tools: Vec<Tool>,
}

pub(crate) fn builtin() -> &'static Builtin {
    static BUILTIN: LazyLock<Builtin> =
        LazyLock::new(|| compile().expect("the built-in rules are valid"));
    &BUILTIN
}

fn compile() -> Result<Builtin, String> {
    let mut builtin = Builtin {
        tools: parse(TOOLS)?,
        ..Builtin::default()
    };
    let masks = &mut Masks::default();
    for document in parse::<EntryDocument>(DEFAULTS)? {
        let entry = document.compile(Tier::Default, masks)?;
        document.add_rules_to(&mut builtin.custom_defaults, &entry.source, masks)?;
        if !entry.custom_resources_only {
            document.add_rules_to(&mut builtin.common_defaults, &entry.source, masks)?;
        }
        builtin.defaults.push(entry);
    }
    for yaml in CATALOG {
        for document in parse::<EntryDocument>(yaml)? {
            builtin
                .catalog
                .push(document.compile(Tier::Catalog, masks)?);
        }
    }
    Ok(builtin)
}

fn parse<T: DeserializeOwned>(yaml: &str) -> Result<Vec<T>, String> {
    serde_saphyr::from_str(yaml).map_err(|error| error.to_string())
}
