//! Logs to standard error from a thread of its own, so that a stuck log collector cannot hold up a
//! review. When the queue is full, lines are dropped and counted.

use std::io::{self, Write};
use std::time::Duration;

use tracing::level_filters::LevelFilter;
pub use tracing_appender::non_blocking::ErrorCounter as DroppedLines;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::text::printable;

const QUEUED_LINES: usize = 2048;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// The values of `--log-format`.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Json,
    Text,
}

/// The running log.
pub struct Log {
    pub dropped_lines: DroppedLines,
    writer: WorkerGuard,
}

/// Sends this process's records and panics to standard error from now on.
pub fn start(level: LevelFilter, format: Format) -> anyhow::Result<Log> {
    let (queue, writer) = NonBlockingBuilder::default()
        .buffered_lines_limit(QUEUED_LINES)
        .thread_name("log")
        .finish(SingleLines);
    let dropped_lines = queue.error_counter();
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(queue)
        .with_ansi(false)
        .with_target(false);
    let layer = match format {
        Format::Json => layer
            .json()
            .flatten_event(true)
            .with_current_span(false)
            .with_span_list(false)
            .boxed(),
        Format::Text => layer.boxed(),
    };
    // Libraries repeat what we report, and at their lower levels could print a Secret.
    let filter = Targets::new().with_target("fixpoint", level);
    let subscriber = tracing_subscriber::registry().with(layer).with(filter);
    tracing::subscriber::set_global_default(subscriber)?;
    std::panic::set_hook(Box::new(|panic| {
        let cause = printable(panic.payload_as_str().unwrap_or_default(), 300);
        let location = panic.location().map(tracing::field::display);
        tracing::error!(cause, location, "panic");
    }));
    Ok(Log {
        dropped_lines,
        writer,
    })
}

impl Log {
    /// Gives the queued lines a moment to get out.
    pub async fn finish(self) {
        // With a full queue the guard complains on standard output, which may be stuck too.
        let flushed = tokio::task::spawn_blocking(|| drop(self.writer));
        let _ = tokio::time::timeout(FLUSH_TIMEOUT, flushed).await;
    }
}

/// Standard error. The queue hands over each record in one call.
struct SingleLines;

impl Write for SingleLines {
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(single_line(record).as_bytes())?;
        Ok(record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Escapes whatever could start a line or drive a terminal, in a way that is valid in JSON too.
fn single_line(record: &[u8]) -> String {
    let mut line = String::with_capacity(record.len());
    for character in String::from_utf8_lossy(record).trim_end().chars() {
        if character.is_control() || matches!(character, '\u{2028}' | '\u{2029}') {
            line += &format!("\\u{:04x}", u32::from(character));
        } else {
            line.push(character);
        }
    }
    line + "\n"
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_record_stays_one_line() {
        let line = super::single_line("a\nb\u{1b}[2J\u{9b}c\u{2028}é\n".as_bytes());
        assert_eq!(line, "a\\u000ab\\u001b[2J\\u009bc\\u2028é\n");
    }
}
