//! A plain, slow comparison of trees, written from the documented behaviour. It shares no code with the library.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::rules::{Change, DURATIONS, GATES, Limit, QUANTITIES, Treat, below, step_to, treat};

pub const NOW: Timestamp = Timestamp::constant(1_772_359_200, 0);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Identical,
    Spelling,
    Volatile,
    Due,
    Significant,
}

#[derive(Clone, Copy, Default)]
pub struct Reference {
    /// How many seconds ago the owner of the stored fields last wrote, if they have one.
    pub owner_age: Option<i64>,
    pub is_rejecting: bool,
}

impl Reference {
    pub fn compare(self, stored: &Value, sent: &Value, path: &[&str]) -> Class {
        let treatment = treat(path);
        match (treatment, stored, sent) {
            _ if stored == sent => Class::Identical,
            _ if meaning(treatment, stored)
                .is_some_and(|it| Some(it) == meaning(treatment, sent)) =>
            {
                Class::Spelling
            }
            (Treat::Volatile(change, limit), ..) if is_volatile(change, stored, sent, path) => {
                self.held(limit, stored, sent)
            }
            (Treat::Manifest, Value::String(stored), Value::String(sent)) => {
                let [stored, sent] = [stored, sent].map(|text| serde_json::from_str(text).unwrap());
                // The annotation is one field and no timestamp, so with no owner it is due, whatever it holds.
                let inner = Self {
                    owner_age: self.owner_age.or(Some(i64::MAX)),
                    ..self
                };
                inner.compare(&stored, &sent, &[]).max(Class::Spelling)
            }
            (_, Value::Object(stored), Value::Object(sent)) => self.objects(stored, sent, path),
            (_, Value::Array(stored), Value::Array(sent)) if stored.len() == sent.len() => {
                self.lists(stored, sent, path)
            }
            _ => Class::Significant,
        }
    }

    fn objects(
        self,
        stored: &Map<String, Value>,
        sent: &Map<String, Value>,
        path: &[&str],
    ) -> Class {
        let has_marker_of_its_own = |one: &Map<String, Value>, other: &Map<String, Value>| {
            let is_marker = |value: &Value| value.as_object().is_some_and(Map::is_empty);
            one.iter()
                .any(|(key, value)| is_marker(value) && other.get(key).is_none_or(Value::is_null))
        };
        if has_marker_of_its_own(stored, sent) && has_marker_of_its_own(sent, stored) {
            return Class::Significant;
        }
        let classes = stored
            .keys()
            .chain(sent.keys())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(|key| {
                let path = below(path, key);
                let empty_is_absent = path[0] == "status" && treat(&path) != Treat::Significant;
                match (stored.get(key), sent.get(key)) {
                    (stored, sent) if stored == sent => Class::Identical,
                    (stored, sent) if empty_is_absent && is_empty(stored) && is_empty(sent) => {
                        Class::Spelling
                    }
                    (Some(stored), Some(sent)) => self.compare(stored, sent, &path),
                    _ => Class::Significant,
                }
            });
        classes.max().unwrap_or(Class::Identical)
    }

    /// Tries every way to pair the items.
    fn lists(self, stored: &[Value], sent: &[Value], path: &[&str]) -> Class {
        let row = |old| {
            sent.iter()
                .map(|new| self.compare(old, new, &below(path, step_to(new))))
                .collect()
        };
        let table: Vec<Vec<Class>> = stored.iter().map(row).collect();
        let in_place = (0..sent.len())
            .map(|index| table[index][index])
            .max()
            .unwrap_or(Class::Identical);
        let moving = match treat(path) {
            Treat::Unordered => Class::Spelling,
            Treat::Permutable => self.held(Limit::OneMinuteByDefault, &Value::Null, &Value::Null),
            _ => return in_place,
        };
        in_place.min(moving.max(best_pairing(&table, 0)))
    }

    fn held(self, limit: Limit, stored: &Value, sent: &Value) -> Class {
        let seconds = match limit {
            Limit::FiveMinutesByUser => 300,
            Limit::OneMinuteByDefault if !self.is_rejecting => 60,
            _ => return Class::Volatile,
        };
        let is_due = match age(stored).zip(age(sent)) {
            Some((stored, sent)) if sent.abs() <= seconds && stored - sent >= seconds => true,
            Some(_) => self.owner_age.is_some_and(|age| age > seconds),
            None => self.owner_age.is_none_or(|age| age > seconds),
        };
        if is_due { Class::Due } else { Class::Volatile }
    }
}

fn best_pairing(rows: &[Vec<Class>], taken: u32) -> Class {
    let Some((row, rest)) = rows.split_first() else {
        return Class::Identical;
    };
    let free = row
        .iter()
        .enumerate()
        .filter(|(column, class)| taken >> column & 1 == 0 && **class < Class::Significant);
    free.map(|(column, class)| best_pairing(rest, taken | 1 << column).max(*class))
        .min()
        .unwrap_or(Class::Significant)
}

fn age(value: &Value) -> Option<i64> {
    Some(NOW.as_second() - value.as_str()?.parse::<Timestamp>().ok()?.as_second())
}

pub fn is_empty(value: Option<&Value>) -> bool {
    value.is_none_or(|value| {
        value.is_null()
            || value.as_array().is_some_and(Vec::is_empty)
            || value.as_object().is_some_and(Map::is_empty)
    })
}

/// What all the spellings of this value have in common, if it parses as its rule says.
fn meaning(treatment: Treat, value: &Value) -> Option<Value> {
    match treatment {
        Treat::Quantity => QUANTITIES
            .iter()
            .position(|row| row.iter().any(|it| it.0 == *value))
            .map(Value::from),
        Treat::Duration => DURATIONS
            .iter()
            .position(|row| row.iter().any(|it| value == it))
            .map(Value::from),
        Treat::Json => serde_json::from_str(value.as_str()?).ok(),
        Treat::Delimited => {
            let mut items: Vec<_> = value.as_str()?.strip_prefix(GATES)?.split(',').collect();
            items.sort_unstable();
            Some(items.into())
        }
        _ => None,
    }
}

fn is_volatile(change: Change, stored: &Value, sent: &Value, path: &[&str]) -> bool {
    let is_absent = |value: &Value| value.is_null() || path[0] == "status" && is_empty(Some(value));
    let is_set =
        |value: &Value| !is_absent(value) && value != "" && value != "0001-01-01T00:00:00Z";
    let unmasked = |value: &Value, label| {
        let (before, rest) = value.as_str()?.split_once(label)?;
        Some((before.to_owned(), rest.split_once(' ')?.1.to_owned()))
    };
    is_set(stored)
        && is_set(sent)
        && match change {
            Change::Any => true,
            Change::Timestamp => age(stored).and(age(sent)).is_some(),
            Change::WithinFivePercent => stored
                .as_i64()
                .zip(sent.as_i64())
                .is_some_and(|(stored, sent)| (stored - sent).abs() * 20 <= stored.abs()),
            Change::After(label) => {
                unmasked(stored, label).is_some_and(|it| Some(it) == unmasked(sent, label))
            }
        }
}

/// Whether two values differ in nothing but spelling.
pub fn is_same(a: &Value, b: &Value) -> bool {
    Reference::default().compare(a, b, &[]) <= Class::Spelling
}

/// What tells a list item from the others.
pub fn identity(item: &Value) -> Option<&Value> {
    item.get("name")
        .or(item.get("type"))
        .filter(|name| name.is_string())
}

/// What a real write should store, but for the order of the unordered lists that it changes.
pub fn merge(stored: Option<&Value>, sent: &Value, path: &[&str], rewrites_spec: bool) -> Value {
    let treatment = treat(path);
    let same =
        stored.filter(|stored| Reference::default().compare(stored, sent, path) <= Class::Spelling);
    match sent {
        Value::Object(members) => (members.iter())
            .map(|(key, value)| {
                (
                    key,
                    merge(
                        stored.and_then(|it| it.get(key)),
                        value,
                        &below(path, key),
                        rewrites_spec,
                    ),
                )
            })
            .collect(),
        Value::Array(items) => {
            let earlier = stored
                .and_then(Value::as_array)
                .map_or(&[][..], Vec::as_slice);
            let merged = items.iter().enumerate().map(|(index, item)| {
                let partner = match identity(item) {
                    Some(name) => earlier.iter().find(|old| identity(old) == Some(name)),
                    None => earlier.get(index),
                };
                merge(partner, item, &below(path, step_to(item)), rewrites_spec)
            });
            merged.collect()
        }
        _ if same.is_some() => same.unwrap().clone(),
        _ if treatment == Treat::Quantity && (rewrites_spec || path[0] == "status") => QUANTITIES
            .iter()
            .flatten()
            .find(|known| known.0 == *sent)
            .map_or(sent, |known| &known.1)
            .clone(),
        _ => sent.clone(),
    }
}

/// Puts every unordered list in an order of the test's own.
pub fn ignoring_order(value: &Value, path: &[&str]) -> Value {
    match value {
        Value::Object(members) => members
            .iter()
            .map(|(key, it)| (key, ignoring_order(it, &below(path, key))))
            .collect(),
        Value::Array(items) => {
            let mut items: Vec<_> = items
                .iter()
                .map(|it| ignoring_order(it, &below(path, step_to(it))))
                .collect();
            if treat(path) == Treat::Unordered {
                items.sort_by_cached_key(Value::to_string);
            }
            items.into()
        }
        _ => value.clone(),
    }
}

/// Whether some list both lost and gained an item. One may then be taken for a revision of the other.
pub fn renames_an_item(stored: &Value, sent: &Value) -> bool {
    match (stored, sent) {
        (Value::Object(stored), _) => stored
            .iter()
            .any(|(key, value)| renames_an_item(value, &sent[key])),
        (Value::Array(stored), Value::Array(sent)) => {
            let lacks =
                |list: &[Value], item| list.iter().all(|other| identity(other) != identity(item));
            stored.iter().any(|old| lacks(sent, old)) && sent.iter().any(|new| lacks(stored, new))
                || stored.iter().any(|old| {
                    sent.iter()
                        .any(|new| identity(old) == identity(new) && renames_an_item(old, new))
                })
        }
        _ => false,
    }
}

/// Whether some list holds objects that no stable field tells apart. Pairing those is a heuristic.
pub fn has_twins(value: &Value) -> bool {
    match value {
        Value::Object(members) => members.values().any(has_twins),
        Value::Array(items) => {
            let names: Vec<_> = items
                .iter()
                .filter(|item| item.is_object())
                .map(identity)
                .collect();
            let is_twin = |(index, name): (usize, &Option<&Value>)| {
                name.is_none() || names[..index].contains(name)
            };
            names.len() > 1 && names.iter().enumerate().any(is_twin) || items.iter().any(has_twins)
        }
        _ => false,
    }
}
