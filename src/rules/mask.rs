//! Users' regular expressions, with bounds on what they can cost.

use regex::bytes::{Regex, RegexBuilder};

const MAX_PATTERN_BYTES: usize = 1024;
/// For each pattern and thread.
const CACHE_BYTES: usize = 256 << 10;
/// The sizes of compiled program to try, in KiB. Matching costs at worst size times text, so the
/// first that fits is the pattern's price for a byte.
const SIZES: [usize; 4] = [1, 4, 16, 64];

/// The matching that one comparison or one hash may still do. Past it, text is compared as it is.
#[derive(Debug)]
pub(crate) struct MaskBudget(usize);

impl Default for MaskBudget {
    fn default() -> Self {
        Self(8 << 20)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Mask {
    regex: Regex,
    price: usize,
}

impl Mask {
    pub fn new(pattern: &str) -> Result<Self, String> {
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(format!("longer than {MAX_PATTERN_BYTES} bytes"));
        }
        for size in SIZES {
            match RegexBuilder::new(pattern)
                .unicode(false)
                .size_limit(size << 10)
                .dfa_size_limit(CACHE_BYTES)
                .build()
            {
                Ok(regex) if regex.is_match(b"") => {
                    return Err("it matches the empty text; use + in place of *".into());
                }
                Ok(regex) => return Ok(Self { regex, price: size }),
                Err(regex::Error::CompiledTooBig(_)) => {}
                // The last line is the cause. The others draw the pattern.
                Err(error) => {
                    return Err(error
                        .to_string()
                        .lines()
                        .last()
                        .unwrap_or_default()
                        .trim_start_matches("error: ")
                        .into());
                }
            }
        }
        Err("too complex; use smaller repetition counts".into())
    }

    /// For a built-in pattern, which is known never to reach the worst case.
    pub fn trusted(pattern: &str) -> Result<Self, String> {
        let regex = RegexBuilder::new(pattern)
            .unicode(false)
            .dfa_size_limit(CACHE_BYTES)
            .build();
        Ok(Self {
            regex: regex.map_err(|error| error.to_string())?,
            price: 1,
        })
    }

    pub fn pattern(&self) -> &str {
        self.regex.as_str()
    }

    /// The text around the matches. `None` if there is no match, or no budget left to look.
    pub fn unmasked<'t>(&self, text: &'t str, budget: &mut MaskBudget) -> Option<Vec<&'t [u8]>> {
        let (text, mut pieces, mut at) = (text.as_bytes(), Vec::new(), 0);
        let mut matches = self.regex.find_iter(text);
        loop {
            // Each search may read all the rest, however early its match ends.
            budget.0 = budget.0.checked_sub((text.len() - at + 1) * self.price)?;
            let Some(found) = matches.next() else { break };
            pieces.push(&text[at..found.start()]);
            at = found.end();
        }
        (!pieces.is_empty()).then(|| {
            pieces.push(&text[at..]);
            pieces
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_patterns_that_could_cost_too_much() {
        assert_eq!(
            Mask::new("(a{999}){999}").unwrap_err(),
            "too complex; use smaller repetition counts"
        );
        assert_eq!(
            Mask::new(&"a".repeat(1025)).unwrap_err(),
            "longer than 1024 bytes"
        );
        assert_eq!(Mask::new("(a").unwrap_err(), "unclosed group");
    }

    #[test]
    fn stops_when_the_searches_add_up_to_the_budget() {
        // Every search for this reads to the end before it settles for one letter.
        let quadratic = Mask::new(".*[^A-Z]|[A-Z]").unwrap();
        assert_eq!(
            quadratic
                .unmasked(&"A".repeat(100), &mut MaskBudget::default())
                .map(|pieces| pieces.len()),
            Some(101)
        );
        assert_eq!(
            quadratic.unmasked(&"A".repeat(100), &mut MaskBudget(1000)),
            None
        );
    }
}
