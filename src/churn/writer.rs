//! Who made a write that has been stored.
//!
//! Times in `managedFields` count whole seconds, so they cannot tell two quick writers apart. But whoever changes
//! a value owns it afterwards.

use std::collections::HashSet;

use jiff::Timestamp;

use crate::compare::Difference;
use crate::json::{Document, Node};
use crate::judge::Judgement;

/// Each is a walk through the object, and the first nearly always answers.
const MAX_LOOKUPS: usize = 8;

pub fn manager(judgement: &Judgement<'_>, old: Node<'_>, new: Node<'_>) -> Option<String> {
    let differences = judgement.differences().iter();
    // Several managers can share a list's order, so a value tells more.
    let values = differences
        .clone()
        .filter(|difference| !difference.is_reordering());
    let lists = differences
        .clone()
        .filter(|difference| difference.is_reordering());
    let mut changed = values
        .chain(lists)
        .filter_map(Difference::sent)
        .take(MAX_LOOKUPS);
    changed.find_map(|value| owner(new, value)).or_else(|| {
        // An apply that only claims a field gets no time.
        if differences.len() == 0 {
            let known: HashSet<_> = entries(old).map(Node::text).collect();
            let moved = entries(new).filter(|entry| !known.contains(entry.text()));
            return Some(
                moved
                    .max_by_key(|entry| time_of(*entry))?
                    .string_at(&["manager"])?
                    .into(),
            );
        }
        // An update that only removes fields leaves no trace of its author.
        judgement
            .manager()
            .filter(|_| last_write(new) > last_write(old))
            .map(str::to_owned)
    })
}

/// The latest time in `managedFields`.
pub fn last_write(object: Node<'_>) -> Option<Timestamp> {
    entries(object).filter_map(time_of).max()
}

fn entries(object: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    object
        .at(&["metadata", "managedFields"])
        .into_iter()
        .flat_map(Node::items)
}

fn time_of(entry: Node<'_>) -> Option<Timestamp> {
    entry.get("time")?.as_timestamp()
}

/// The closest ownership counts, and of several owners there, the last to write.
fn owner(object: Node<'_>, target: Node<'_>) -> Option<String> {
    let owners = entries(object)
        .filter_map(|entry| Some((depth(entry.get("fieldsV1")?, object, target)?, entry)));
    let (_, entry) = owners
        .filter(|(depth, _)| *depth > 0)
        .max_by_key(|(depth, entry)| (*depth, time_of(*entry)))?;
    Some(entry.string_at(&["manager"])?.into())
}

/// How many levels below `value` this field set owns `target`, or something around it.
fn depth(fields: Node<'_>, value: Node<'_>, target: Node<'_>) -> Option<usize> {
    if fields.is_empty() || value.extent() == target.extent() {
        return Some(0);
    }
    let holds_target = |child: &Node<'_>| child.extent().contains(&target.extent().start);
    let (fields, child) = match value.members().find(|(_, member)| holds_target(member)) {
        Some((key, member)) => (fields.get(&format!("f:{key}"))?, member),
        None => {
            let item = value.items().find(holds_target)?;
            (
                fields.members().find(|(key, _)| names_item(key, item))?.1,
                item,
            )
        }
    };
    Some(depth(fields, child, target)? + 1)
}

fn names_item(key: &str, item: Node<'_>) -> bool {
    match key
        .split_once(':')
        .map(|(prefix, json)| (prefix, Document::parse(json)))
    {
        Some(("v", Ok(value))) => value.root().equals(item),
        Some(("k", Ok(names))) => names
            .root()
            .members()
            .all(|(key, name)| Node::both_equal(item.get(&key), Some(name))),
        _ => false,
    }
}

pub fn last_writer(object: Node<'_>) -> Option<String> {
    let entry = entries(object).max_by_key(|entry| time_of(*entry))?;
    Some(entry.string_at(&["manager"])?.into())
}

pub fn wake_entries(object: Node<'_>) -> Vec<&str> {
    entries(object)
        .filter(|entry| {
            entry.string_at(&["manager"]).as_deref() == Some(crate::names::WAKE_MANAGER)
        })
        .map(Node::text)
        .collect()
}
