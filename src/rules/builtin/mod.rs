//! The rules that ship with fixpoint. They are data: the policy format, and the few more keys of [`Entry`].

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use serde::Deserialize;

use super::mask::Mask;
use super::policy::{check_match, check_rule};
use super::trie::{Case, RuleSet};
use super::{Change, Match, Rule, Source, Stamping, Tier, Treatment};

const DEFAULTS: &str = include_str!("defaults.yaml");
const CATALOG: [&str; 2] = [
    include_str!("kubernetes.yaml"),
    include_str!("ecosystem.yaml"),
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Entry {
    name: String,
    reason: String,
    /// Where the claim was checked. It is for maintainers.
    source: serde::de::IgnoredAny,
    fix: Option<String>,
    /// For the catalog. The defaults are for every kind, or every custom one.
    r#match: Vec<Match>,
    custom_resources_only: bool,
    /// Keys match in any letter case, with or without underscores and hyphens.
    any_case: bool,
    /// `volatile` rules apply only when both values are timestamps.
    timestamps_only: bool,
    /// Each rule also applies to its last key with one of these appended.
    suffixes: Vec<String>,
    stamp: Option<bool>,
    stamp_is_copied: bool,
    rules: Vec<Rule>,
    // Paths for the treatments of the same names.
    permutable: Vec<String>,
    sent_order: Vec<String>,
    empty_is_absent: Vec<String>,
    server_fills: Vec<String>,
    embedded_object: Vec<String>,
}

pub(super) struct CatalogEntry {
    pub matches: Vec<Match>,
    pub stamping: Option<Stamping>,
    pub set: RuleSet,
}

#[derive(Default)]
pub(super) struct Builtin {
    pub defaults: RuleSet,
    pub custom_defaults: RuleSet,
    pub catalog: Vec<CatalogEntry>,
}

pub(super) fn load() -> &'static Builtin {
    // Making a rulebook loads this, so a mistake in the data fails every test and never a request.
    static BUILTIN: LazyLock<Builtin> =
        LazyLock::new(|| compile().expect("the built-in rules are valid"));
    &BUILTIN
}

fn compile() -> Result<Builtin, String> {
    let parse =
        |yaml| serde_saphyr::from_str::<Vec<Entry>>(yaml).map_err(|error| error.to_string());
    let (mut builtin, mut masks) = (Builtin::default(), HashMap::new());
    for entry in parse(DEFAULTS)? {
        entry.add_to(&mut builtin.custom_defaults, Tier::Default, &mut masks)?;
        if !entry.custom_resources_only {
            entry.add_to(&mut builtin.defaults, Tier::Default, &mut masks)?;
        }
    }
    for yaml in CATALOG {
        for entry in parse(yaml)? {
            let mut set = RuleSet::default();
            entry.add_to(&mut set, Tier::Catalog, &mut masks)?;
            let stamping = match entry.stamp {
                _ if entry.stamp_is_copied => Some(Stamping::Copied),
                stamp => stamp.map(|stamp| if stamp { Stamping::On } else { Stamping::Off }),
            };
            builtin.catalog.push(CatalogEntry {
                matches: entry.r#match,
                stamping,
                set,
            });
        }
    }
    Ok(builtin)
}

impl Entry {
    /// `masks` keeps each pattern from being compiled twice, which every command would pay for when it starts.
    fn add_to(
        &self,
        set: &mut RuleSet,
        tier: Tier,
        masks: &mut HashMap<String, Mask>,
    ) -> Result<(), String> {
        let name = format!("built-in/{}", self.name);
        let refuse = |cause: String| format!("{name}: {cause}");
        if self.reason.is_empty() || self.r#match.is_empty() != (tier == Tier::Default) {
            return Err(refuse(
                "an entry needs a reason, and a match if it is in the catalog".into(),
            ));
        }
        self.r#match
            .iter()
            .try_for_each(check_match)
            .map_err(refuse)?;
        let source = Arc::new(Source {
            tier,
            name: name.clone(),
            reason: Some(self.reason.trim().into()),
            fix: self.fix.clone(),
        });
        let case = if self.any_case {
            Case::Any
        } else {
            Case::Exact
        };
        for rule in &self.rules {
            let (path, mut treatment) = check_rule(&Rule {
                mask: None,
                ..rule.clone()
            })
            .map_err(refuse)?;
            if let Treatment::Volatile(volatility) = &mut treatment {
                if let Some(pattern) = &rule.mask {
                    if !masks.contains_key(pattern) {
                        masks.insert(pattern.clone(), Mask::trusted(pattern).map_err(refuse)?);
                    }
                    volatility.change = Change::Inside(masks[pattern].clone());
                } else if self.timestamps_only {
                    volatility.change = Change::BetweenTimestamps;
                }
            }
            set.add(&path, case, treatment, rule.rewrite, &source);
            for suffix in &self.suffixes {
                set.extend_last_to(
                    &format!("{}{suffix}", rule.path)
                        .parse()
                        .map_err(|error| refuse(format!("{suffix}: {error}")))?,
                    case,
                );
            }
        }
        let extras: [(_, fn() -> Treatment); 5] = [
            (&self.permutable, || Treatment::Permutable),
            (&self.sent_order, || Treatment::SentOrder),
            (&self.empty_is_absent, || Treatment::EmptyIsAbsent),
            (&self.server_fills, || Treatment::ServerFills),
            (&self.embedded_object, || Treatment::EmbeddedObject),
        ];
        for (paths, treatment) in extras {
            for path in paths {
                set.add(
                    &path
                        .parse()
                        .map_err(|error| refuse(format!("{path}: {error}")))?,
                    case,
                    treatment(),
                    None,
                    &source,
                );
            }
        }
        Ok(())
    }
}
