//! Logs to standard error from a thread of its own, so that a stuck log collector cannot hold up a review.

use std::io::{self, Write};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::prelude::*;

const QUEUED_LINES: usize = 2048;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Format {
    Json,
    Text,
}

enum Message {
    Line(Vec<u8>),
    Flush(SyncSender<()>),
}

/// The queue in front of standard error. When it is full, lines are dropped and counted.
#[derive(Clone)]
pub(crate) struct Log {
    queue: SyncSender<Message>,
    dropped: Counter,
}

pub(crate) fn start(level: LevelFilter, format: Format) -> anyhow::Result<Log> {
    let (queue, messages) = sync_channel(QUEUED_LINES);
    std::thread::Builder::new()
        .name("log".into())
        .spawn(move || copy_to_stderr(&messages))?;
    let log = Log {
        queue,
        dropped: Counter::default(),
    };

    let layer = tracing_subscriber::fmt::layer()
        .with_writer(log.clone())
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
    // Libraries say again what we report, and at their lower levels could print the Secret that they fetch.
    let filter = Targets::new().with_target("fixpoint", level);
    tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(layer).with(filter),
    )?;
    std::panic::set_hook(Box::new(|panic| {
        let cause = crate::text::printable(panic.payload_as_str().unwrap_or_default(), 300);
        tracing::error!(
            cause,
            location = panic.location().map(tracing::field::display),
            "panic"
        );
    }));
    Ok(log)
}

impl Log {
    pub fn dropped_lines(&self) -> Counter {
        self.dropped.clone()
    }

    /// Gives the queued lines a moment to get out.
    pub fn flush(&self) {
        let (done, flushed) = sync_channel(1);
        let _ = self.queue.try_send(Message::Flush(done));
        let _ = flushed.recv_timeout(Duration::from_secs(2));
    }
}

impl<'a> MakeWriter<'a> for Log {
    type Writer = &'a Self;

    fn make_writer(&'a self) -> &'a Self {
        self
    }
}

/// tracing hands over each record in one call.
impl Write for &Log {
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        if self.queue.try_send(Message::Line(record.to_vec())).is_err() {
            self.dropped.inc();
        }
        Ok(record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn copy_to_stderr(messages: &Receiver<Message>) {
    for message in messages {
        match message {
            Message::Line(record) => drop(io::stderr().write_all(single_line(&record).as_bytes())),
            Message::Flush(done) => drop(done),
        }
    }
}

/// Whoever logged it, a record is one line with no terminal escapes. The replacement is valid in a JSON string.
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
