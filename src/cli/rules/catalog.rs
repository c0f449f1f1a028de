//! Every built-in entry, with its reason.

use serde::Serialize;

use super::listing::{Row, columns, comment, stamp_treatment, tier_name};
use crate::cli::terminal::{BOLD, paint, wrap};
use crate::names::with_group;
use crate::rules::{BuiltinEntry, builtin};

const RANKING: &str = "An entry beats those above it. A kind's schema ranks between the defaults \
                       and the catalog, and your policies beat them all.";

/// Its JSON is what `-o json` prints.
#[derive(Serialize)]
pub(super) struct Catalog {
    /// Lowest rank first.
    entries: Vec<ListedEntry>,
}

#[derive(Serialize)]
struct ListedEntry {
    source: &'static str,
    tier: &'static str,
    /// Such as `Deployment.apps`. A `*` stands for any kind or group.
    kinds: Vec<String>,
    reason: Option<&'static str>,
    stamp: Option<&'static str>,
    rules: Vec<Row<'static>>,
}

impl Catalog {
    pub fn new() -> Self {
        let entries = builtin().defaults.iter().chain(&builtin().catalog);
        Self {
            entries: entries.map(ListedEntry::new).collect(),
        }
    }

    pub fn render(&self, width: usize) -> String {
        let mut text = wrap(RANKING, width, "");
        for entry in &self.entries {
            text += &format!("\n{} ({})\n", paint(BOLD, entry.source), entry.tier);
            text += &wrap(
                &format!("  for {}", entry.kinds.join(", ")),
                width,
                "      ",
            );
            text.extend(entry.reason.map(|reason| comment(reason, width)));
            text.extend(entry.stamp.map(|stamp| format!("  stamp: {stamp}\n")));
            text += &columns(entry.rules.iter());
        }
        text
    }
}

impl ListedEntry {
    fn new(entry: &'static BuiltinEntry) -> Self {
        let kinds = match entry.matches.as_slice() {
            [] if entry.custom_resources_only => vec!["every custom kind".into()],
            [] => vec!["every kind".into()],
            matches => matches
                .iter()
                .map(|entry| with_group(&entry.kind, &entry.group))
                .collect(),
        };
        Self {
            source: &entry.source.name,
            tier: tier_name(entry.source.tier),
            kinds,
            reason: entry.source.reason.as_deref(),
            stamp: entry.stamp_hazard.map(stamp_treatment),
            rules: entry.rules().iter().map(Row::new).collect(),
        }
    }
}
