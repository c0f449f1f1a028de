//! How findings and suggestions write names and numbers.

use std::fmt::Display;

use serde::Serializer;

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

/// Writes a rate or a duration as precisely as a report needs it.
pub fn in_tenths<S: Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64((number * 10.0).round() / 10.0)
}
