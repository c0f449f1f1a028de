//! The write that led from one stored revision to the next, as the webhook judges it.

use std::cmp::Reverse;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::change::{Change, Objects};
use super::revision::Revision;
use crate::compare::{Class, Difference, Part};
use crate::json::Node;
use crate::judge::{Cause, Judgement, Verdict, Write, judge};
use crate::ownership::ManagedFields;
use crate::rules::KindRules;

/// The most differences that are kept of one write. The verdict counts them all.
const MAX_CHANGES: usize = 1000;

/// One write.
pub struct Step {
    pub verdict: Verdict,
    pub cause: Option<Cause>,
    /// An update that only removes fields leaves no trace of its manager.
    pub manager: Option<String>,
    /// When it was written, by `managedFields`.
    pub time: Option<Timestamp>,
    /// How long after the write before it, in whole seconds.
    pub interval: Option<Duration>,
    /// fixpoint made it to wake a controller, and changed no value.
    pub is_wake: bool,
    /// The worst first.
    pub changes: Vec<Change>,
    /// How many more differences there are.
    pub omitted: usize,
}

impl Step {
    /// Fails if a revision is too large or too deep to judge.
    pub fn between(old: &Revision, new: &Revision, rules: &KindRules<'_>) -> Result<Self> {
        let (old_document, new_document) = (old.document()?, new.document()?);
        let objects = Objects {
            old: old_document.root(),
            new: new_document.root(),
            is_secret: old.id.is_secret() || new.id.is_secret(),
        };
        let now = clock(objects.old, objects.new, rules);
        let judgement = judge(
            Write::new(Some(objects.old), objects.new, Part::Whole, now),
            rules,
        );
        let verdict = verdict_on(&judgement, old, new);

        let mut differences: Vec<_> = judgement.differences().iter().collect();
        differences.sort_by_key(|difference| Reverse(class_of(*difference, old)));
        let kept = differences.iter().take(MAX_CHANGES);
        let changes = kept.map(|kept| Change::new(*kept, class_of(*kept, old), objects));

        let (old_fields, new_fields) = (
            ManagedFields::of(objects.old),
            ManagedFields::of(objects.new),
        );
        let times = old_fields.last_write().zip(new_fields.last_write());
        Ok(Self {
            verdict,
            cause: judgement.cause().filter(|_| verdict.is_real()),
            manager: judgement.author().map(String::from),
            time: new_fields.last_write(),
            interval: times.and_then(|(old, new)| new.duration_since(old).try_into().ok()),
            is_wake: differences.is_empty() && differ_only_in_wakes(&old_fields, &new_fields),
            changes: changes.collect(),
            omitted: differences.len().saturating_sub(MAX_CHANGES),
        })
    }

    /// Whether the rules alone hold this write.
    pub fn is_held(&self) -> bool {
        matches!(self.verdict, Verdict::Spelling | Verdict::Volatile)
    }

    /// The changes that no rule holds.
    pub fn significant(&self) -> impl Iterator<Item = &Change> {
        let changes = self.changes.iter();
        changes.filter(|change| change.class == Class::Significant)
    }
}

/// A wake adds, moves or removes an entry of its own in `managedFields`, and does nothing else.
fn differ_only_in_wakes(old: &ManagedFields<'_>, new: &ManagedFields<'_>) -> bool {
    let old_entries = old.entries().map(|entry| entry.node.text());
    let new_entries = new.entries().map(|entry| entry.node.text());
    old_entries.eq(new_entries) && old.list.map(Node::text) != new.list.map(Node::text)
}

/// The time of the newer revision, so that the verdict is the same on any day.
///
/// Without `managedFields`, that is the latest volatile timestamp that moved.
pub(super) fn clock(old: Node<'_>, new: Node<'_>, rules: &KindRules<'_>) -> Timestamp {
    if let Some(time) = ManagedFields::of(new).last_write() {
        return time;
    }
    let write = Write::new(Some(old), new, Part::Whole, Timestamp::UNIX_EPOCH);
    let judgement = judge(write, rules);
    let differences = judgement.differences().iter();
    let volatile = differences.filter(|difference| difference.class() != Class::Significant);
    let times = volatile.filter_map(|difference| difference.sent()?.as_timestamp());
    times.max().unwrap_or(Timestamp::UNIX_EPOCH)
}

/// The judge takes a value with no owner to be due, but kubectl may only have hidden the owner.
fn class_of(difference: Difference<'_>, old: &Revision) -> Class {
    let is_time = |value: Option<Node<'_>>| value.and_then(Node::as_timestamp).is_some();
    let tells_its_age = is_time(difference.stored()) && is_time(difference.sent());
    match difference.class() {
        Class::Due if old.may_hide_managers && !tells_its_age => Class::Volatile,
        class => class,
    }
}

/// The judge's verdict, corrected for `managedFields` that kubectl may have hidden.
pub(super) fn verdict_on(judgement: &Judgement<'_>, old: &Revision, new: &Revision) -> Verdict {
    let hides_one_side = old.may_hide_managers != new.may_hide_managers;
    let is_in_doubt = judgement.verdict() == Verdict::Due
        || (hides_one_side && judgement.cause() == Some(Cause::Ownership));
    if !is_in_doubt {
        return judgement.verdict();
    }
    let differences = judgement.differences().iter();
    match differences
        .map(|difference| class_of(difference, old))
        .max()
    {
        None => Verdict::Identical,
        Some(Class::Spelling) => Verdict::Spelling,
        Some(Class::Volatile) => Verdict::Volatile,
        Some(Class::Due | Class::Significant) => judgement.verdict(),
    }
}
