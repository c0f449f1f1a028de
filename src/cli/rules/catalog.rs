//! Every built-in entry, with its reason.

use serde::Serialize;

use super::listing::{Row, columns, comment, stamp_treatment, tier_name};
use crate::cli::terminal::{BOLD, paint, wrap};
use crate::names::with_group;
use crate::rules::{BuiltinEntry, Tool, builtin};

const RANKING: &str = "An entry beats those above it. A kind's schema ranks between the defaults \
                       and the catalog, and your policies beat them all.";

/// Its JSON is what `-o json` prints.
#[derive(Serialize)]
pub(super) struct Catalog {
    /// Lowest rank first.
    entries: Vec<ListedEntry>,
    tools: Vec<ListedTool>,
}

/// A tool that compares objects with copies of its own.
#[derive(Serialize)]
struct ListedTool {
    name: &'static str,
    reason: &'static str,
    /// Under `--stamp=safe`, an object with one of these or of `managers` gains no stamp.
    marks: &'static [String],
    managers: &'static [String],
    /// The annotations that the stamp leaves out.
    records: Vec<String>,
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
            tools: builtin().tools.iter().map(ListedTool::new).collect(),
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
        text.extend(self.tools.iter().map(|tool| tool.render(width)));
        text
    }
}

impl ListedTool {
    fn new(tool: &'static Tool) -> Self {
        let domains = tool.record_domains.iter().map(|it| format!("{it}/*"));
        Self {
            name: &tool.name,
            reason: tool.reason.trim(),
            marks: &tool.marks,
            managers: &tool.managers,
            records: tool.records.iter().cloned().chain(domains).collect(),
        }
    }

    fn render(&self, width: usize) -> String {
        let mut text = format!("\n{} (tool)\n", paint(BOLD, self.name));
        text += &comment(self.reason, width);
        for (effect, names) in [
            (
                "no new stamp under --stamp=safe, by label or annotation",
                self.marks,
            ),
            (
                "no new stamp under --stamp=safe, by field manager",
                self.managers,
            ),
            ("annotations that the stamp leaves out", &self.records),
        ] {
            if !names.is_empty() {
                text += &wrap(
                    &format!("  {effect}: {}", names.join(", ")),
                    width,
                    "      ",
                );
            }
        }
        text
    }
}

impl ListedEntry {
    fn new(entry: &'static BuiltinEntry) -> Self {
        let kinds = match entry.matches.as_slice() {
            [] if entry.custom_resources_only => vec!["every custom kind".into()],
            [] => vec!["every kind".into()],
            [only] if only.group == "*" && only.kind == "*" => vec!["every kind".into()],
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
