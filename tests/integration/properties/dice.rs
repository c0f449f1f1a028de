//! Seeded choices, and JSON texts that differ only in how they are written.

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::Value;
use sha2::{Digest, Sha256};

pub struct Dice(TestRng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        // XorShift's first numbers follow a small seed too closely.
        Self(TestRng::from_seed(
            RngAlgorithm::XorShift,
            &Sha256::digest(seed.to_le_bytes())[..16],
        ))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0.random_range(0..bound)
    }

    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in 1..items.len() {
            items.swap(last, self.below(last + 1));
        }
    }

    /// The same value with any order of keys, white space and escapes.
    pub fn scrawl(&mut self, value: &Value) -> String {
        let space = self.pick(&["", "", " ", "\n\t", "\r\n "]);
        let comma = format!("{space},{space}");
        match value {
            Value::Object(members) => {
                let member = |(key, value): (&String, _)| {
                    format!("{}{space}:{space}{}", self.quote(key), self.scrawl(value))
                };
                let mut members: Vec<_> = members.iter().map(member).collect();
                self.shuffle(&mut members);
                format!("{{{space}{}{space}}}", members.join(&comma))
            }
            Value::Array(items) => {
                format!(
                    "[{space}{}{space}]",
                    items
                        .iter()
                        .map(|item| self.scrawl(item))
                        .collect::<Vec<_>>()
                        .join(&comma)
                )
            }
            Value::String(text) => self.quote(text),
            _ => value.to_string(),
        }
    }

    fn quote(&mut self, text: &str) -> String {
        match self.below(6) {
            0 => format!(
                "\"{}\"",
                text.encode_utf16()
                    .map(|unit| format!("\\u{unit:04x}"))
                    .collect::<String>()
            ),
            1 => Value::from(text).to_string().replace('/', "\\/"),
            _ => Value::from(text).to_string(),
        }
    }
}
