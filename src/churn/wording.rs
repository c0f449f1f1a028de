//! Small pieces of the sentences in findings and suggestions.

use std::fmt::Display;

use crate::text::printable;

/// The longest name, path or manager that is shown whole.
const MAX_NAME_CHARS: usize = 400;

/// A name that came from an object, made safe to print on one line.
pub fn shown(name: &str) -> String {
    printable(name, MAX_NAME_CHARS)
}

/// Such as `1 write` or `2 writes`.
pub fn count(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    let ending = if number == "1" { "" } else { "s" };
    format!("{number} {noun}{ending}")
}

/// Such as `web` or `web and 3 more`.
pub fn first_and_more(first: &str, total: usize) -> String {
    match total {
        0 | 1 => first.into(),
        _ => format!("{first} and {} more", total - 1),
    }
}

/// A rate or a duration, as precise as a report needs it.
pub fn tenths(number: f64) -> f64 {
    (number * 10.0).round() / 10.0
}
