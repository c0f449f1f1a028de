//! Decides which volatile values have been held long enough.
//!
//! fixpoint remembers nothing between reviews. The object itself says when each field's owner last stored a write.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use jiff::Timestamp;

use super::managed_fields::{Children, Entry};
use crate::compare::{Class, Difference, Differences};
use crate::json::Node;
use crate::rules::{CompiledRule, Staleness};

pub(super) fn mark(
    differences: &mut Differences<'_, '_>,
    stored: Node<'_>,
    entries: &[Entry<'_>],
    now: Timestamp,
    needs_users_limit: bool,
) {
    let limit_of = |difference: Difference<'_>| {
        let rule = difference
            .rule()
            .filter(|rule| !needs_users_limit || rule.has_staleness_from_user());
        match rule.and_then(CompiledRule::max_staleness) {
            Some(Staleness::After(limit)) if difference.class() == Class::Volatile => Some(limit),
            _ => None,
        }
    };
    let can_fall_due = differences
        .iter()
        .filter(|difference| limit_of(*difference).is_some());
    let targets: BTreeSet<_> = can_fall_due
        .filter_map(|difference| Some(difference.stored_outwards().next()?.extent().start))
        .collect();
    let owners = LazyCell::new(|| Owners::of(&targets, stored, entries));
    differences.mark_due(|difference| {
        limit_of(difference).is_some_and(|limit| {
            let is_old = |time| !is_apart(time, now, ..=limit);
            let times = difference
                .stored()
                .and_then(Node::as_timestamp)
                .zip(difference.sent().and_then(Node::as_timestamp));
            match times {
                Some((stored, sent))
                    if is_apart(sent.min(now), sent.max(now), ..=limit)
                        && is_apart(stored, sent, limit..) =>
                {
                    true
                }
                Some(_) => owners
                    .last_write(difference)
                    .is_some_and(|time| time < now && is_old(time)),
                None => owners
                    .last_write(difference)
                    .is_none_or(|time| time < now && is_old(time)),
            }
        })
    });
}

/// Whether `later` follows `earlier` by a duration in this range.
fn is_apart(
    earlier: Timestamp,
    later: Timestamp,
    range: impl std::ops::RangeBounds<Duration>,
) -> bool {
    Duration::try_from(later.duration_since(earlier)).is_ok_and(|apart| range.contains(&apart))
}

/// When the owners of some stored values last wrote, by where each value starts.
struct Owners(HashMap<usize, Timestamp>);

impl Owners {
    fn of(targets: &BTreeSet<usize>, stored: Node<'_>, entries: &[Entry<'_>]) -> Self {
        let mut owners = Self(HashMap::new());
        for (fields, time) in entries.iter().filter_map(|entry| {
            entry
                .fields
                .filter(|fields| !fields.is_empty())
                .zip(entry.time())
        }) {
            owners.visit(fields, stored, time, targets);
        }
        owners
    }

    fn visit(
        &mut self,
        fields: Node<'_>,
        value: Node<'_>,
        time: Timestamp,
        targets: &BTreeSet<usize>,
    ) {
        let extent = value.extent();
        // A set with no children owns the value whole. One with children has a share in a list's order.
        if fields.is_empty() || targets.contains(&extent.start) {
            self.0
                .entry(extent.start)
                .and_modify(|latest| *latest = time.max(*latest))
                .or_insert(time);
        }
        if !fields.is_empty()
            && targets
                .range(extent.start + 1..extent.end.max(extent.start + 1))
                .next()
                .is_some()
        {
            let mut children = Children::of(Some(value));
            for (key, fields) in fields.members() {
                if let Some(child) = children
                    .get(&key)
                    .filter(|child| targets.range(child.extent()).next().is_some())
                {
                    self.visit(fields, child, time, targets);
                }
            }
        }
    }

    /// The closest ownership counts, and of several owners there, the last to write.
    fn last_write(&self, difference: Difference<'_>) -> Option<Timestamp> {
        difference
            .stored_outwards()
            .find_map(|value| self.0.get(&value.extent().start).copied())
    }
}
