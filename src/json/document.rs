//! Finds where each object and list ends, once, so that stepping over one later is free.

use serde_json::value::RawValue;

use super::node::Node;
use super::scan::{Span, scan_string};

/// The deepest nesting that is judged. It bounds every recursion over a document.
pub const MAX_DEPTH: usize = 100;

/// The most values in one object that are judged. It bounds the memory that a comparison takes.
pub const MAX_VALUES: usize = 250_000;

/// Why a text cannot be judged.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Unreadable {
    /// The text is not JSON.
    #[error("invalid JSON: {0}")]
    Syntax(#[from] serde_json::Error),
    /// The text is past [`MAX_DEPTH`].
    #[error("nested deeper than {MAX_DEPTH} levels")]
    TooDeep,
    /// The text is past [`MAX_VALUES`].
    #[error("more than {MAX_VALUES} values")]
    TooManyValues,
}

/// A JSON text and the index that makes it quick to walk.
#[derive(Debug)]
pub struct Document<'a> {
    text: &'a str,
    spans: Vec<Span>,
}

impl<'a> Document<'a> {
    /// Checks and indexes a JSON text.
    pub fn parse(text: &'a str) -> Result<Self, Unreadable> {
        Self::from_raw(serde_json::from_str(text)?)
    }

    /// Indexes a text that `serde_json` has checked already.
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

    /// The outermost value.
    pub fn root(&self) -> Node<'_> {
        Node {
            text: self.text,
            spans: &self.spans,
        }
    }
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
