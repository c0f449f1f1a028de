//! The live table, on the terminal's alternate screen.

use std::io::{self, Write};

use anstream::{AutoStream, ColorChoice};

use super::report::Report;
use super::table;
use crate::cli::terminal::{DIM, fit, paint, shown, width_of};

/// The alternate screen, and no wrapping: some characters take two columns.
const ENTER: &str = "\x1b[?1049h\x1b[?7l";
const LEAVE: &str = "\x1b[?7h\x1b[?1049l";
const HOME: &str = "\x1b[H";
const CLEAR_LINE: &str = "\x1b[2K";
const CLEAR_BELOW: &str = "\x1b[J";
/// A taller screen has room for advice on more objects.
const LINES_FOR_EACH_ADVICE: usize = 10;

pub struct Screen(());

impl Screen {
    pub fn open() -> io::Result<Self> {
        send(ENTER).map(Self)
    }

    pub fn draw(&self, report: &Report<'_>, has_namespaces: bool) -> io::Result<()> {
        let width = width_of(io::stdout());
        let height = terminal_size::terminal_size().map_or(24, |(_, height)| usize::from(height.0));
        let notes = report
            .notes
            .iter()
            .map(|note| format!("note: {}", shown(note)));
        let footer = notes
            .chain(["Ctrl-C ends with a report.".into()])
            .map(|line| paint(DIM, fit(&line, width)));
        let footer = footer.collect::<Vec<_>>().join("\n");
        let advised = height / LINES_FOR_EACH_ADVICE;
        let frame = |rows| {
            format!(
                "{}\n{footer}",
                table::render(report, has_namespaces, width, rows, advised)
            )
        };
        let mut frames = (2..=height.min(report.objects.len())).rev().map(frame);
        let mut frame = frames
            .find(|frame| frame.lines().count() <= height)
            .unwrap_or_else(|| frame(1));
        // Without colours the cursor must still move, so the stream cannot be left to strip all escapes.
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
