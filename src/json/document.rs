//! Finds where each object and list ends, once, so that stepping over one later is free.

use serde_json::value::RawValue;

use super::Node;

/// The deepest nesting that is judged. It bounds every recursion over a document.
pub const MAX_DEPTH: usize = 100;

/// The most values in one object that are judged. It bounds the memory that a comparison takes.
pub const MAX_VALUES: usize = 250_000;

/// Why a text cannot be judged.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Unreadable {
    #[error("invalid JSON: {0}")]
    Syntax(#[from] serde_json::Error),
    #[error("nested deeper than {MAX_DEPTH} levels")]
    TooDeep,
    #[error("more than {MAX_VALUES} values")]
    TooManyValues,
}

/// An object or a list.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub bytes: usize,
    /// This span and all those inside it, which follow it in the index.
    pub spans: usize,
}

/// A JSON text and the index that makes it quick to walk.
#[derive(Debug)]
pub struct Document<'a> {
    text: &'a str,
    spans: Vec<Span>,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Unreadable> {
        Self::from_raw(serde_json::from_str(text)?)
    }

    pub fn from_raw(raw: &'a RawValue) -> Result<Self, Unreadable> {
        Self::from_valid(raw.get())
    }

    /// For a text that is known to be JSON, with no space around it.
    pub(crate) fn from_valid(text: &'a str) -> Result<Self, Unreadable> {
        let bytes = text.as_bytes();
        let mut spans: Vec<Span> = Vec::with_capacity(bytes.len().min(1 << 20) / 48);
        let mut open = Vec::with_capacity(16);
        let (mut at, mut commas) = (0, 0);
        while let Some(byte) = bytes.get(at) {
            match byte {
                b'"' => {
                    let (length, has_escape) = scan_string(&bytes[at..]);
                    if has_escape
                        && [r"\ud", r"\uD"]
                            .iter()
                            .any(|escape| text[at..at + length].contains(escape))
                    {
                        // Half a surrogate pair passes for JSON but is no text, so it cannot be compared as text.
                        serde_json::from_slice::<String>(&bytes[at..at + length])?;
                    }
                    at += length;
                    continue;
                }
                b'{' | b'[' if open.len() == MAX_DEPTH => return Err(Unreadable::TooDeep),
                b'{' | b'[' if spans.len() > MAX_VALUES => return Err(Unreadable::TooManyValues),
                b'{' | b'[' => {
                    open.push((spans.len(), at));
                    spans.push(Span { bytes: 0, spans: 0 });
                }
                b'}' | b']' => {
                    if let Some((index, start)) = open.pop() {
                        spans[index] = Span {
                            bytes: at + 1 - start,
                            spans: spans.len() - index,
                        };
                    }
                }
                b',' => commas += 1,
                _ => {}
            }
            at += 1;
        }
        if commas + spans.len() > MAX_VALUES {
            Err(Unreadable::TooManyValues)
        } else {
            Ok(Self { text, spans })
        }
    }

    pub fn root(&self) -> Node<'_> {
        Node {
            text: self.text,
            spans: &self.spans,
        }
    }
}

/// The length, with quotes, of the string that starts `bytes`, and whether it has an escape.
#[inline]
pub(super) fn scan_string(bytes: &[u8]) -> (usize, bool) {
    // Most strings are short keys, for which a call to `memchr` costs more than the search.
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    for at in [1, 9, 17] {
        let Some(word) = bytes
            .get(at..)
            .and_then(<[u8]>::first_chunk)
            .map(|word| u64::from_le_bytes(*word))
        else {
            break;
        };
        let [quotes, escapes] = [b'"', b'\\'].map(|byte| {
            // The lowest bit that this leaves is in the first byte that matches.
            let zeroed = word ^ (ONES * u64::from(byte));
            zeroed.wrapping_sub(ONES) & !zeroed & (ONES << 7)
        });
        if quotes.trailing_zeros() < escapes.trailing_zeros() {
            return (at + quotes.trailing_zeros() as usize / 8 + 1, false);
        } else if escapes != 0 {
            break;
        }
    }
    scan_any_string(bytes)
}

fn scan_any_string(bytes: &[u8]) -> (usize, bool) {
    let (mut at, mut has_escape) = (1, false);
    while let Some(found) = bytes
        .get(at..)
        .and_then(|rest| memchr::memchr2(b'"', b'\\', rest))
    {
        if bytes[at + found] == b'"' {
            return (at + found + 1, has_escape);
        }
        (at, has_escape) = (at + found + 2, true);
    }
    (bytes.len(), has_escape)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_input_past_its_limits() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(Document::parse(&nested(MAX_DEPTH)).is_ok());
        assert!(matches!(
            Document::parse(&nested(MAX_DEPTH + 1)),
            Err(Unreadable::TooDeep)
        ));
        let wide = |count| format!("[{}0]", "0,".repeat(count - 1));
        assert!(Document::parse(&wide(MAX_VALUES)).is_ok());
        assert!(matches!(
            Document::parse(&wide(MAX_VALUES + 1)),
            Err(Unreadable::TooManyValues)
        ));
    }

    #[test]
    fn refuses_half_a_surrogate_pair() {
        assert!(Document::parse(r#"["\ud83d\ude00", "\\ud800"]"#).is_ok());
        assert!(matches!(
            Document::parse(r#"["\ud800"]"#),
            Err(Unreadable::Syntax(_))
        ));
    }
}
