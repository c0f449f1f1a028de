//! The live table, on the terminal's alternate screen.

use std::io::{self, Write};

use anstream::{AutoStream, ColorChoice};

use super::report::Report;
use super::table::{self, Layout};
use crate::cli::terminal::{DIM, fit, paint, shown};

/// The alternate screen, without wrapping: a name that is too long for a line is not split.
const ENTER: &str = "\x1b[?1049h\x1b[?7l";
const LEAVE: &str = "\x1b[?7h\x1b[?1049l";
const HOME: &str = "\x1b[H";
const CLEAR_LINE: &str = "\x1b[2K";
const CLEAR_BELOW: &str = "\x1b[J";
const USUAL_HEIGHT: usize = 24;

/// The terminal is given back when this is dropped.
pub struct Screen(());

impl Screen {
    pub fn open() -> io::Result<Self> {
        send(ENTER).map(Self)
    }

    /// Shows as many rows as there is room for.
    pub fn draw(&self, report: &Report<'_>, layout: Layout) -> io::Result<()> {
        let size = terminal_size::terminal_size();
        let height = size.map_or(USUAL_HEIGHT, |(_, height)| usize::from(height.0));
        let notes = report
            .notes
            .iter()
            .map(|note| format!("note: {}", shown(note)));
        let notes: String = notes
            .map(|note| paint(DIM, fit(&note, layout.width)) + "\n")
            .collect();
        let footer = paint(DIM, "Ctrl-C ends with a full report.");
        let mut frame = String::new();
        for rows in (1..=height).rev() {
            let layout = Layout {
                rows: Some(rows),
                ..layout
            };
            frame = format!("{}\n{notes}{footer}", table::render(report, layout));
            if frame.lines().count() <= height {
                break;
            }
        }
        // Without colours the cursor must still move, so only the frame loses its escapes.
        if AutoStream::choice(&io::stdout()) == ColorChoice::Never {
            frame = anstream::adapter::strip_str(&frame).to_string();
        }
        let lines: Vec<_> = frame
            .lines()
            .take(height)
            .map(|line| format!("{CLEAR_LINE}{line}"))
            .collect();
        send(&format!("{HOME}{}{CLEAR_BELOW}", lines.join("\n")))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        _ = send(LEAVE);
    }
}

fn send(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes())?;
    stdout.flush()
}
