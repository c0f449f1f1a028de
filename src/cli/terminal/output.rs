//! Writes to standard output and standard error.

use std::io::{self, IsTerminal, Write};

use serde::Serialize;

use super::layout::wrap;
use crate::text::{is_printable, printable};

/// A narrower terminal is treated as if it had this many columns.
const MIN_WIDTH: usize = 40;
const MAX_NOTE_CHARS: usize = 2000;

/// Where a report goes.
#[derive(Clone, Copy)]
pub enum Stream {
    Stdout,
    /// For a report beside a result that is piped to another program.
    Stderr,
}

impl Stream {
    pub fn width(self) -> usize {
        match self {
            Self::Stdout => width_of(io::stdout()),
            Self::Stderr => width_of(io::stderr()),
        }
    }

    pub fn print(self, text: &str) -> io::Result<()> {
        match self {
            Self::Stdout => print(text)?,
            Self::Stderr => aside(text),
        }
        Ok(())
    }
}

/// Prints to standard output.
pub fn print(text: &str) -> io::Result<()> {
    let mut stdout = anstream::stdout().lock();
    stdout.write_all(text.as_bytes())?;
    stdout.flush()
}

/// Prints to standard error. It is not an error if nobody reads that.
pub fn aside(text: &str) {
    _ = anstream::stderr().write_all(text.as_bytes());
}

/// Prints a remark to standard error. The text may come from an object.
pub fn note(text: &str) {
    let line = format!("note: {}", printable(text, MAX_NOTE_CHARS));
    aside(&wrap(&line, width_of(io::stderr()), "      "));
}

/// The terminal's width. Output that does not go to a terminal is never wrapped or truncated.
fn width_of(stream: impl IsTerminal) -> usize {
    match terminal_size::terminal_size() {
        Some((width, _)) if stream.is_terminal() => usize::from(width.0).max(MIN_WIDTH),
        _ => usize::MAX,
    }
}

/// One line of JSON.
pub fn json_line(value: &impl Serialize) -> serde_json::Result<String> {
    serde_json::to_string(value).map(finish_json)
}

/// Indented JSON.
pub fn json_document(value: &impl Serialize) -> serde_json::Result<String> {
    serde_json::to_string_pretty(value).map(finish_json)
}

/// Ends the last line, and escapes the characters that JSON allows but that drive a terminal.
fn finish_json(mut json: String) -> String {
    let is_unsafe = |character: char| character != '\n' && !is_printable(character);
    while let Some(character) = json.chars().find(|character| is_unsafe(*character)) {
        json = json.replace(character, &format!("\\u{:04x}", u32::from(character)));
    }
    json + "\n"
}
