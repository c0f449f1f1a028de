//! What people read: denials, warnings and summaries. All text from a request passes through `printable`.

use std::fmt::Write;

use super::Subject;
use crate::compare::Difference;
use crate::json::Node;
use crate::judge::{Cause, Judgement};
use crate::rules::Source;
use crate::text::printable;

const MAX_DENIED_FIELDS: usize = 5;
const MAX_VALUE_CHARS: usize = 60;
const MAX_PATH_CHARS: usize = 120;
const MAX_NAME_CHARS: usize = 253;

/// The differences that decided the verdict.
fn deciding<'j>(judgement: &'j Judgement<'_>) -> impl Iterator<Item = Difference<'j>> + Clone {
    let worst = judgement.differences().worst();
    judgement
        .differences()
        .iter()
        .filter(move |difference| Some(difference.class()) == worst)
}

/// One line with no values in it, since those may be confidential and this goes to logs.
pub(super) fn summary(judgement: &Judgement<'_>) -> String {
    match judgement.cause() {
        Some(Cause::Ownership) => return "field ownership".into(),
        Some(Cause::Stamp) => return "stamp requested".into(),
        None => {}
    }
    let mut deciding = deciding(judgement);
    let Some(first) = deciding.next() else {
        return String::new();
    };
    let mut summary = printable(&first.path(), MAX_PATH_CHARS);
    if first.is_reordering() {
        summary.push_str(" reordered");
    }
    // Writing to a `String` cannot fail.
    if let Some(rule) = first.rule() {
        _ = write!(
            summary,
            " ({})",
            printable(&rule.source().name, MAX_NAME_CHARS)
        );
    }
    if let others @ 1.. = deciding.count() {
        _ = write!(summary, " and {others} more");
    }
    summary
}

pub(super) fn denial(subject: &Subject<'_>, judgement: &Judgement<'_>) -> String {
    let name = |parts: &[&str], separator| {
        printable(
            &parts
                .iter()
                .copied()
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join(separator),
            MAX_NAME_CHARS,
        )
    };
    let aside = |label, text: &str| {
        if text.is_empty() {
            String::new()
        } else {
            format!(" ({label}{})", name(&[text], ""))
        }
    };
    let (kind, object) = (
        name(&[subject.kind, subject.group], "."),
        name(&[subject.namespace, subject.name], "/"),
    );
    let mut lines = vec![
        "volatile-only write".into(),
        format!(
            "  object:  {kind} {object}{}",
            aside("", subject.subresource)
        ),
        format!(
            "  writer:  {}{}",
            name(&[subject.user], ""),
            aside("manager ", judgement.manager().unwrap_or_default())
        ),
    ];

    let mut deciding = deciding(judgement);
    let mut sources: Vec<&Source> = Vec::new();
    for (index, difference) in deciding.by_ref().take(MAX_DENIED_FIELDS).enumerate() {
        let show = |value: Option<Node<'_>>| {
            printable(value.map_or("(absent)", Node::text), MAX_VALUE_CHARS)
        };
        let change = match difference.is_reordering() {
            true => "reordered".into(),
            false => format!(
                "{} -> {}",
                show(difference.stored()),
                show(difference.sent())
            ),
        };
        let label = if index == 0 { "changed:" } else { "" };
        lines.push(format!(
            "  {label:8} {}  {change}",
            printable(&difference.path(), MAX_PATH_CHARS)
        ));
        sources.extend(
            difference
                .rule()
                .map(|rule| rule.source())
                .filter(|new| sources.iter().all(|known| known.name != new.name)),
        );
    }
    if let others @ 1.. = deciding.count() {
        lines.push(format!("           and {others} more"));
    }
    lines.push(format!(
        "  rule:    {}",
        name(
            &sources
                .iter()
                .map(|source| &*source.name)
                .collect::<Vec<_>>(),
            ", "
        )
    ));
    let fix = sources
        .first()
        .and_then(|source| source.fix.as_deref())
        .unwrap_or("write this field only when something else changes");
    lines.push(format!(
        "  fix:     {fix}; or mark it `treatAs: significant`; or use mode=nullify"
    ));
    lines.join("\n")
}
