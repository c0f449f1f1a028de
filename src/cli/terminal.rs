//! Colours, widths and JSON, as all three commands print them.

use std::fmt::{Display, Write as _};
use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use crate::text::{is_printable, printable};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// The longest name, path or manager that is shown whole.
pub const MAX_NAME_CHARS: usize = 400;

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

pub fn shown(text: &str) -> String {
    printable(text, MAX_NAME_CHARS)
}

/// Colours reach only a terminal.
pub fn print(text: &str) -> io::Result<()> {
    let mut stdout = anstream::stdout().lock();
    stdout.write_all(text.as_bytes())?;
    stdout.flush()
}

/// Prints beside the result. Nobody may be listening, which is no error.
pub fn aside(text: &str) {
    _ = anstream::stderr().write_all(text.as_bytes());
}

pub fn note(text: &str) {
    aside(&wrap(
        &format!("note: {}", printable(text, 2000)),
        width_of(io::stderr()),
        "      ",
    ));
}

/// What is no terminal has room for anything.
pub fn width_of(stream: impl IsTerminal) -> usize {
    let size = stream
        .is_terminal()
        .then(terminal_size::terminal_size)
        .flatten();
    size.map_or(usize::MAX, |(width, _)| usize::from(width.0).max(40))
}

pub fn length(text: &str) -> usize {
    text.chars().count()
}

/// Cuts out the middle, since names and paths tell most at their ends.
pub fn fit(text: &str, width: usize) -> String {
    let Some(excess @ 1..) = length(text).checked_sub(width) else {
        return text.into();
    };
    let head = width.saturating_sub(1) / 3;
    text.chars()
        .take(head)
        .chain(['…'])
        .chain(text.chars().skip(head + excess + 1))
        .collect()
}

/// Breaks lines between words, indents all but the first, and ends the last.
pub fn wrap(text: &str, width: usize, indent: &str) -> String {
    let (mut wrapped, mut column) = (String::new(), 0);
    for (index, word) in text.split(' ').enumerate() {
        if index > 0 && column > indent.len() && column + 1 + length(word) > width {
            wrapped.extend(["\n", indent]);
            column = indent.len();
        } else if index > 0 {
            wrapped.push(' ');
            column += 1;
        }
        wrapped.push_str(word);
        column += length(word);
    }
    wrapped + "\n"
}

pub fn count(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// One line of JSON.
pub fn json_line(value: &impl Serialize) -> serde_json::Result<String> {
    Ok(escape_unprintable(&serde_json::to_string(value)?) + "\n")
}

/// JSON may hold characters as they are that drive a terminal, or that YAML forbids. Both read `\u` escapes alike.
pub fn escape_unprintable(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            '\n' | ' '..='~' => escaped.push(character),
            // Writing to a `String` cannot fail.
            _ if matches!(character, '\u{feff}' | '\u{fffe}' | '\u{ffff}')
                || !is_printable(character) =>
            {
                _ = write!(escaped, "\\u{:04x}", u32::from(character));
            }
            _ => escaped.push(character),
        }
    }
    escaped
}
