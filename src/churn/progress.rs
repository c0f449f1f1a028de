//! Tells a value that works its way towards an end from one that only moves.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::place::Place;
use crate::json::Node;
use crate::rules::cautions::Cautions;

/// Whether `value` says how far some work has come: `40%`, `2 of 5`, or a count below its goal.
pub fn is_progress(value: Node<'_>, place: Option<&Place>, object: Node<'_>) -> bool {
    static FRACTION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\d ?%|\b\d+ ?(?:/|of|out of) ?\d+\b").expect("the pattern is valid")
    });
    let Some(text) = value.as_str_or_number() else {
        return false;
    };
    let (Ok(count), Some(place)) = (text.parse::<f64>(), place) else {
        return FRACTION.is_match(text.as_bytes());
    };
    let cautions = Cautions::get();
    if cautions.progress.has_part_of(place.name()) && count <= 100.0 {
        return true;
    }
    let beside = place.parent().find(object);
    let mut neighbours = [object.get("spec"), beside]
        .into_iter()
        .flatten()
        .flat_map(Node::members);
    neighbours.any(|(key, goal)| {
        let is_ahead = goal.text().parse().is_ok_and(|goal: f64| goal >= count);
        is_ahead && goal.extent() != value.extent() && cautions.goals.has_part_of(&key)
    })
}
