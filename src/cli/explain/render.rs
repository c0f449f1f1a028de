//! One write, for people and for programs.

use std::fmt::Write;

use anstyle::Style;
use serde_json::{Value, json};

use crate::churn::revision::Revision;
use crate::churn::step::{Change, Step};
use crate::cli::terminal::{BOLD, CYAN, DIM, GREEN, YELLOW, fit, length, paint, shown, wrap};
use crate::judge::{Cause, Verdict};

const MAX_SHOWN_CHANGES: usize = 50;
/// The longest of `significant`, `volatile` and the like.
const LABEL: usize = 11;
/// A longer path does not push its neighbours' values to the right.
const MAX_PATH_COLUMN: usize = 60;
const MAX_VALUES: usize = 160;

pub struct Entry<'a> {
    verdict: &'static str,
    new: &'a Revision,
    step: Option<(&'a Revision, &'a Step)>,
}

impl<'a> Entry<'a> {
    pub fn write(old: &'a Revision, new: &'a Revision, step: &'a Step) -> Self {
        Self {
            verdict: step.verdict.as_str(),
            new,
            step: Some((old, step)),
        }
    }

    pub fn lifecycle(revision: &'a Revision, verdict: &'static str) -> Self {
        Self {
            verdict,
            new: revision,
            step: None,
        }
    }

    fn versions(&self) -> Option<(&str, &str)> {
        let versions = self
            .step?
            .0
            .resource_version
            .as_deref()
            .zip(self.new.resource_version.as_deref());
        versions.filter(|(old, new)| old != new)
    }

    /// Whether something was stored although nothing differs.
    pub fn is_empty_write(&self) -> bool {
        self.versions().is_some()
            && self
                .step
                .is_some_and(|(_, step)| step.verdict == Verdict::Identical)
    }

    fn remark(&self) -> Option<String> {
        let (old, step) = self.step?;
        Some(match step.cause {
            Some(Cause::Ownership) => "It changes which manager owns a field.".into(),
            Some(Cause::Stamp) => "It changes the stamp.".into(),
            None if self.is_empty_write() && (old.may_hide_managers || self.new.may_hide_managers) => {
                "Only resourceVersion moved. kubectl hides managedFields, where the change probably is: \
                 add --show-managed-fields to see the manager."
                    .into()
            }
            None if self.is_empty_write() => "Only resourceVersion and at most managedFields moved.".into(),
            None => format!("It would be stored all the same: {}.", self.new.exemption.filter(|_| step.is_held())?),
        })
    }

    pub fn text(&self, width: usize) -> String {
        let step = self.step.map(|(_, step)| step);
        let mut details = String::new();
        // Writing to a `String` cannot fail.
        if let Some(manager) = step.and_then(|step| step.manager.as_deref()) {
            _ = write!(details, "  by {}", shown(manager));
        }
        if let Some((old, new)) = self.versions() {
            _ = write!(details, "  ({} -> {})", shown(old), shown(new));
        }
        let room = width - LABEL - 2;
        let details = fit(
            &details,
            room.saturating_sub(length(&self.new.id.to_string()))
                .max(room / 2),
        );
        let object = paint(BOLD, fit(&self.new.id.to_string(), room - length(&details)));
        let label = paint(
            style_of(self.verdict).bold(),
            format_args!("{:LABEL$}", self.verdict),
        );
        let mut text = format!("{label}  {object}{details}\n");

        let changes = step.map_or(&[][..], |step| {
            &step.changes[..step.changes.len().min(MAX_SHOWN_CHANGES)]
        });
        let paths = changes.iter().map(|change| length(&shown(&change.path)));
        let column = paths
            .filter(|length| *length <= MAX_PATH_COLUMN)
            .max()
            .unwrap_or(0);
        changes
            .iter()
            .for_each(|change| text += &line(change, column, width));
        if let Some(more @ 1..) = step.map(|step| step.changes.len() + step.omitted - changes.len())
        {
            _ = writeln!(text, "  and {more} more");
        }
        text + &self
            .remark()
            .map(|remark| wrap(&format!("  {remark}"), width, "  "))
            .unwrap_or_default()
    }

    pub fn json(&self) -> serde_json::Result<Value> {
        let step = self.step.map(|(_, step)| step);
        let differences = step
            .into_iter()
            .flat_map(|step| &step.changes)
            .map(|change| {
                let Change {
                    path,
                    class,
                    rule,
                    is_reordering,
                    sides,
                    ..
                } = change;
                let action = match sides {
                    _ if *is_reordering => "reordered",
                    [None, _] => "added",
                    [_, None] => "removed",
                    _ => "changed",
                };
                let mut difference =
                    json!({"path": path, "class": class.as_str(), "rule": rule, "change": action});
                for (key, side) in ["old", "new"].into_iter().zip(sides) {
                    if let Some(json) = side.as_ref().and_then(|side| side.json.as_deref()) {
                        difference[key] = serde_json::from_str(json)?;
                    }
                }
                Ok(difference)
            });
        Ok(json!({
            "type": "write",
            "object": self.new.id,
            "resourceVersion": self.new.resource_version,
            "verdict": self.verdict,
            "manager": step.and_then(|step| step.manager.as_ref()),
            "time": step.and_then(|step| step.time),
            "differences": differences.collect::<serde_json::Result<Vec<_>>>()?,
            "omitted": step.map_or(0, |step| step.omitted),
            "note": self.remark(),
        }))
    }
}

/// The values go on a line of their own where they do not fit beside the path.
fn line(change: &Change, column: usize, width: usize) -> String {
    let (class, indent) = (change.class.as_str(), LABEL + 4);
    let (label, room) = (
        paint(style_of(class), format_args!("{class:LABEL$}")),
        width - indent,
    );
    let rule = change
        .rule
        .as_deref()
        .map(|rule| fit(&format!("  {}", shown(rule)), room / 2))
        .unwrap_or_default();
    let (path, values) = (shown(&change.path), change.describe(room.min(MAX_VALUES)));
    if length(&path).max(column) + 2 + length(&values) + length(&rule) <= room {
        return format!("  {label}  {path:column$}  {values}{}\n", paint(DIM, rule));
    }
    let (path, rule_length, rule) = (fit(&path, room), length(&rule), paint(DIM, rule));
    let below = format!("\n{:indent$}", "");
    match (
        length(&path) + rule_length <= room,
        length(&values) + rule_length <= room,
    ) {
        (true, _) => format!("  {label}  {path}{rule}{below}{values}\n"),
        (_, true) => format!("  {label}  {path}{below}{values}{rule}\n"),
        _ => format!(
            "  {label}  {path}{below}{values}\n{:1$}{rule}\n",
            "",
            indent - 2
        ),
    }
}

fn style_of(verdict: &str) -> Style {
    match verdict {
        "identical" | "spelling" | "volatile" => YELLOW,
        "due" => CYAN,
        _ => GREEN,
    }
}
