//! What a significant difference looks like when it is churn that no rule covers yet.
//! A symptom is only a guess: it decides no verdict.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::compare::Difference;
use crate::json::{Document, Node, Shape};
use crate::value::{Quantity, duration_nanos};

/// A number that moves further than this is taken to mean something.
const MAX_JITTER_PERCENT: f64 = 10.0;
const MAX_MESSAGE_BYTES: usize = 4096;

#[derive(Clone, Debug, PartialEq)]
pub enum Symptom {
    Permuted,
    PermutedInText,
    RespeltQuantity,
    RespeltDuration,
    RespeltJson,
    LaterTime,
    /// Patterns for the counters and times that moved in a message.
    Counters(Vec<String>),
    /// A small step of a number, in percent. It is jitter only if others go the other way.
    Drift(f64),
}

impl Symptom {
    pub fn of(difference: Difference<'_>) -> Option<Self> {
        if difference.is_reordering() {
            return Some(Self::Permuted);
        }
        Self::between(difference.stored()?, difference.sent()?)
    }

    fn between(old: Node<'_>, new: Node<'_>) -> Option<Self> {
        if let Some((old, new)) = old.as_timestamp().zip(new.as_timestamp()) {
            return (old <= new).then_some(Self::LaterTime);
        }
        let are_numbers = old.shape() == Shape::Number && new.shape() == Shape::Number;
        let (old, new) = (old.as_str_or_number()?, new.as_str_or_number()?);
        if let Some((a, b)) = unix_time(&old).zip(unix_time(&new)) {
            // A size in bytes can pass for a time, but seldom moves as slowly as a clock.
            if (0.0..3600.0).contains(&(b - a)) {
                return Some(Self::LaterTime);
            }
        }
        // Without a unit, "1.10" and "1.1" may well be two versions.
        let has_unit = [&old, &new]
            .iter()
            .any(|text| text.ends_with(|last: char| last.is_ascii_alphabetic()));
        if has_unit && duration_nanos(&old).is_some_and(|nanos| duration_nanos(&new) == Some(nanos))
        {
            return Some(Self::RespeltDuration);
        }
        if has_unit
            && Quantity::parse(&old).is_some_and(|amount| Quantity::parse(&new) == Some(amount))
        {
            return Some(Self::RespeltQuantity);
        }
        let amount = |text: &str| {
            Quantity::parse(text)
                .map(|q| q.nanos() as f64 / 1e9)
                .or_else(|| text.parse().ok())
        };
        if let Some((a, b)) = amount(&old).zip(amount(&new)) {
            let percent = (b - a) / a.abs() * 100.0;
            return ((are_numbers || has_unit) && percent.abs() <= MAX_JITTER_PERCENT)
                .then_some(Self::Drift(percent));
        }
        if let (Ok(a), Ok(b)) = (Document::parse(&old), Document::parse(&new)) {
            return a.root().equals(b.root()).then_some(Self::RespeltJson);
        }
        if sorted_items(&old) == sorted_items(&new) {
            return Some(Self::PermutedInText);
        }
        counters(&old, &new).map(Self::Counters)
    }
}

/// Seconds, if this counts seconds, or a thousandth, millionth or billionth of them, from 1970 to about now.
fn unix_time(text: &str) -> Option<f64> {
    let number: f64 = text.parse().ok()?;
    [1.0, 1e3, 1e6, 1e9]
        .into_iter()
        .map(|unit| number / unit)
        .find(|seconds| (1.6e9..2.5e9).contains(seconds))
}

fn sorted_items(text: &str) -> Vec<&str> {
    let mut items: Vec<_> = text.split(',').collect();
    items.sort_unstable();
    items
}

const TIME: &str = r"(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:\.\d+)?";
const ELAPSED: &str = r"(?:\d+(?:\.\d+)?(?:ms|us|ns|h|m|s))+";
/// A number after one of these says what happened, not how often.
const TELLING: [&str; 14] = [
    "code",
    "status",
    "http",
    "error",
    "exit",
    "signal",
    "port",
    "version",
    "revision",
    "generation",
    "replicas",
    "id",
    "step",
    "of",
];

/// A pattern for each part that differs, if all of them are times, or counters that rose.
fn counters(old: &str, new: &str) -> Option<Vec<String>> {
    // Digits in a name, an address or a fraction belong to that word, and so are no counter.
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r"(?-u)({TIME})|\w+(?:[-./]\w+)*|\W")).expect("the pattern is valid")
    });
    static IS_ELAPSED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("(?-u)^{ELAPSED}$")).expect("the pattern is valid"));
    if !old.contains(' ') || old.len().max(new.len()) > MAX_MESSAGE_BYTES {
        return None;
    }
    let [old, new] = [old, new].map(|text| {
        let tokens = TOKEN.captures_iter(text.as_bytes());
        tokens
            .map(|token| {
                (
                    String::from_utf8_lossy(&token[0]).into_owned(),
                    token.get(1).is_some(),
                )
            })
            .collect::<Vec<_>>()
    });
    let is_word = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphabetic());
    let text_of = |tokens: &[(String, bool)]| {
        regex::escape(&tokens.iter().map(|t| &*t.0).collect::<String>())
    };
    let mut patterns = Vec::new();
    for (at, ((a, was_time), (b, is_time))) in old
        .iter()
        .zip(&new)
        .enumerate()
        .filter(|(_, (a, b))| a != b)
    {
        if *was_time && *is_time {
            patterns.push(TIME.into());
            continue;
        }
        let has_risen = a
            .parse::<u64>()
            .ok()
            .zip(b.parse().ok())
            .is_some_and(|(a, b)| a < b);
        let is_elapsed = IS_ELAPSED.is_match(a.as_bytes()) && IS_ELAPSED.is_match(b.as_bytes());
        let moving = if is_elapsed {
            ELAPSED
        } else {
            has_risen.then_some(r"\d+")?
        };
        // The nearest word ties the pattern to this one number.
        let before = (at.saturating_sub(3)..at)
            .rev()
            .find(|&near| is_word(&new[near].0));
        let after = (at + 1..new.len().min(at + 3)).find(|&near| is_word(&new[near].0));
        let is_telling = before.is_some_and(|near| TELLING.contains(&&*new[near].0.to_lowercase()))
            || after.is_some_and(|near| {
                ["of", "out", "replicas", "pods", "nodes", "ready"].contains(&&*new[near].0)
            })
            || new.get(at + 1).is_some_and(|next| next.0 == "%")
            || at > 1 && new[at - 1].0 == ":";
        patterns.push(match (before, after) {
            _ if is_telling && !is_elapsed => return None,
            (Some(near), _) => format!("{}{moving}", text_of(&new[near..at])),
            (None, near) => format!("{moving}{}", text_of(&new[at + 1..=near?])),
        });
    }
    (old.len() == new.len() && !patterns.is_empty()).then_some(patterns)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn symptom(old: Value, new: Value) -> Option<Symptom> {
        let (old, new) = (old.to_string(), new.to_string());
        Symptom::between(
            Document::parse(&old).unwrap().root(),
            Document::parse(&new).unwrap().root(),
        )
    }

    #[test]
    fn ties_a_counter_to_its_word() {
        let cases = [
            (
                "failed, attempt 9",
                "failed, attempt 10",
                r"attempt \d+".into(),
            ),
            (
                "3 retries so far",
                "4 retries so far",
                r"\d+ retries".into(),
            ),
            ("waiting (try=3)", "waiting (try=4)", r"try=\d+".into()),
            ("down for 59s", "down for 1m0.5s", format!("for {ELAPSED}")),
            (
                "seen 2026-03-01 10:00:00.1 UTC",
                "seen 2026-03-01 10:00:02.25 UTC",
                TIME.into(),
            ),
        ];
        for (old, new, pattern) in cases {
            assert_eq!(
                symptom(json!(old), json!(new)),
                Some(Symptom::Counters(vec![pattern])),
                "{old}"
            );
        }
    }

    #[test]
    fn takes_no_real_change_for_churn() {
        let pairs = [
            ("1.10", "1.1"),
            ("1.30", "1.31"),
            ("nginx:1", "nginx:2"),
            ("pulling nginx:1", "pulling nginx:2"),
            ("running v1.2.3", "running v1.2.4"),
            ("leader is web-1", "leader is web-2"),
            ("bound to 10.0.0.1", "bound to 10.0.0.2"),
            ("failed with status 403", "failed with status 500"),
            ("ready 2/5", "ready 3/5"),
            ("copied 2 of 5", "copied 3 of 5"),
            ("copied 20%", "copied 30%"),
            ("attempt 9", "attempt 1"),
            ("attempt 1", "attempt 2 failed"),
            ("1Gi", "2Gi"),
            ("2026-03-01T10:00:02Z", "2026-03-01T10:00:00Z"),
        ];
        for (old, new) in pairs {
            assert_eq!(symptom(json!(old), json!(new)), None, "{old} -> {new}");
        }
        assert_eq!(symptom(json!(0), json!(1)), None);
    }
}
