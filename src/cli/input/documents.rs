//! Splits a stream into JSON values or YAML documents. No message quotes the input, which may be a Secret.

use std::io::BufRead;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use serde::Deserialize;
use serde_json::Value;
use serde_json::error::Category;
use serde_saphyr::{Error as YamlError, NonFiniteFloatPolicy};

use super::Ending;
use super::feed::{Feed, MAX_DOCUMENT_BYTES};
use crate::json::MAX_DEPTH;

const PAUSE: Duration = Duration::from_millis(200);
const LONG_PAUSE: Duration = Duration::from_secs(3);
/// What anchors may hold in one document, so that a few lines cannot stand for gigabytes.
const MAX_ANCHORED_VALUES: usize = 100_000;

pub struct Document {
    pub values: Vec<Value>,
    pub line: usize,
    pub ending: Ending,
}

pub struct Documents {
    feed: Feed,
    /// As in kubectl, the first character decides for the whole stream.
    is_json: Option<bool>,
    /// The YAML document so far, and the line on which it starts.
    text: Vec<u8>,
    line: usize,
    has_paused: bool,
}

impl Documents {
    pub fn new(feed: Feed) -> Self {
        Self {
            feed,
            is_json: None,
            text: Vec::new(),
            line: 1,
            has_paused: false,
        }
    }

    pub fn next(&mut self) -> Result<Option<Document>> {
        if self.is_json != Some(false) {
            self.feed.start_document();
            self.text.clear();
            // The first line of YAML keeps its indentation.
            while let Some(&space) = self
                .feed
                .fill_buf()?
                .first()
                .filter(|byte| byte.is_ascii_whitespace())
            {
                self.text.push(space);
                self.feed.consume(1);
            }
            let Some(&first) = self.feed.fill_buf()?.first() else {
                return Ok(None);
            };
            if *self.is_json.get_or_insert(first == b'{' || first == b'[') {
                return self.json().map(Some);
            }
        }
        self.yaml()
    }

    pub fn stays_paused(&mut self) -> bool {
        self.feed.pauses(LONG_PAUSE)
    }

    fn json(&mut self) -> Result<Document> {
        let line = self.feed.line;
        match Value::deserialize(&mut serde_json::Deserializer::from_reader(&mut self.feed)) {
            Ok(value) => Ok(Document {
                values: vec![value],
                line,
                ending: Ending::Complete,
            }),
            Err(error) if error.classify() == Category::Eof => {
                bail!("line {line}: the last document is cut off")
            }
            Err(error) if error.classify() == Category::Io => {
                Err(std::io::Error::from(error).into())
            }
            Err(error) => {
                bail!(
                    "line {}: invalid JSON: {}",
                    line + error.line().saturating_sub(1),
                    without_position(&error)
                )
            }
        }
    }

    fn yaml(&mut self) -> Result<Option<Document>> {
        loop {
            // kubectl writes `---` before a document, so nothing marks the end of the latest.
            if !self.has_paused && self.feed.pauses(PAUSE) {
                self.has_paused = true;
                if let Ok(Some(document)) = self.parse(self.text.len(), Ending::Paused) {
                    return Ok(Some(document));
                }
            }
            let start = self.text.len();
            let has_ended = self.feed.read_until(b'\n', &mut self.text)? == 0;
            self.has_paused = false;
            let ending = match &self.text[start..] {
                _ if has_ended && self.text.ends_with(b"\n") => Ending::AfterLine,
                _ if has_ended => Ending::InLine,
                [b'-', b'-', b'-'] | [b'-', b'-', b'-', b' ' | b'\t' | b'\r' | b'\n', ..] => {
                    Ending::Complete
                }
                _ => continue,
            };
            let document = self.parse(start, ending)?;
            self.line += memchr::memchr_iter(b'\n', &self.text[..start]).count();
            self.text.drain(..start);
            self.feed.start_document();
            if document.is_some() || has_ended {
                return Ok(document);
            }
        }
    }

    /// `None` if it holds only comments.
    fn parse(&self, length: usize, ending: Ending) -> Result<Option<Document>> {
        let text = str::from_utf8(&self.text[..length]).map_err(|error| {
            let line = self.line + memchr::memchr_iter(b'\n', &self.text[..error.valid_up_to()]).count();
            anyhow!("line {line}: the text is neither UTF-8 nor UTF-16 with a byte-order mark; save it as UTF-8")
        })?;
        // kubectl reads YAML 1.1, in which `yes` is true and `0644` is octal.
        let options = serde_saphyr::options! {
            legacy_octal_numbers: true,
            non_finite_float_policy: NonFiniteFloatPolicy::AsString,
            budget: serde_saphyr::budget! {
                // A List or a watch event wraps its objects.
                max_depth: MAX_DEPTH + 2,
                max_nodes: MAX_DOCUMENT_BYTES / 8,
                max_events: MAX_DOCUMENT_BYTES / 4,
                max_recorded_anchor_events: MAX_ANCHORED_VALUES,
                enforce_alias_anchor_ratio: false,
            },
        };
        let parsed = serde_saphyr::from_multiple_with_options::<Value>(text, options);
        let mut values = parsed.map_err(|error| self.explain(error.without_snippet(), ending))?;
        values.retain(|value| !value.is_null());
        Ok((!values.is_empty()).then_some(Document {
            values,
            line: self.line,
            ending,
        }))
    }

    fn explain(&self, error: &YamlError, ending: Ending) -> anyhow::Error {
        let line = self.line
            + error
                .location()
                .map_or(0, |location| location.line().saturating_sub(1) as usize);
        match error {
            YamlError::DuplicateMappingKey { .. } => {
                anyhow!(
                    "line {line}: a key is repeated; if another object starts here, put `---` before it"
                )
            }
            // Inside an alias, the breach comes wrapped.
            _ if matches!(error, YamlError::Budget { .. })
                || error.to_string().contains("budget breached") =>
            {
                anyhow!(
                    "line {line}: nested deeper than {MAX_DEPTH} levels, or too many values or aliases"
                )
            }
            _ if ending == Ending::InLine => {
                anyhow!(
                    "line {line}: the last document is cut off, or is invalid YAML: {}",
                    without_position(error)
                )
            }
            _ => anyhow!("line {line}: invalid YAML: {}", without_position(error)),
        }
    }
}

/// A parser counts lines from the start of the document, and may quote a piece of it.
fn without_position(error: &impl ToString) -> String {
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    let is_quoting = |word: &&str| word.len() > 4 && word.contains(['`', '"', '\'']);
    cause
        .split(' ')
        .take_while(|word| !is_quoting(word))
        .collect::<Vec<_>>()
        .join(" ")
}
