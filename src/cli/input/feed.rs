//! Text as it arrives. A thread reads it, so that a pause can be told from the end.

use std::io::{self, BufRead, ErrorKind, Read};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

use encoding_rs_io::DecodeReaderBytesBuilder;

const MAX_DOCUMENT_MIB: usize = 64;
pub const MAX_DOCUMENT_BYTES: usize = MAX_DOCUMENT_MIB << 20;

/// An empty chunk is the end.
type Chunk = io::Result<Vec<u8>>;

pub struct Feed {
    chunks: Receiver<Chunk>,
    waiting: Option<Chunk>,
    chunk: Vec<u8>,
    at: usize,
    has_ended: bool,
    document_bytes: usize,
    /// The line that the next byte is on.
    pub line: usize,
}

impl Feed {
    pub fn start(source: impl Read + Send + 'static, ends_on_interrupt: bool) -> Self {
        let (sender, chunks) = sync_channel(4);
        if ends_on_interrupt {
            let sender = sender.clone();
            tokio::spawn(async move {
                if tokio::signal::ctrl_c().await.is_ok() {
                    std::thread::spawn(move || sender.send(Ok(Vec::new())));
                    // A second one must not wait for a reader that is stuck.
                    _ = tokio::signal::ctrl_c().await;
                    std::process::exit(130);
                }
            });
        }
        std::thread::spawn(move || {
            let mut text = DecodeReaderBytesBuilder::new()
                .utf8_passthru(true)
                .strip_bom(true)
                .build(source);
            let mut buffer = vec![0; 64 << 10];
            loop {
                let chunk = text
                    .read(&mut buffer)
                    .map(|length| buffer[..length].to_vec());
                let is_last = !chunk.as_ref().is_ok_and(|chunk| !chunk.is_empty());
                if sender.send(chunk).is_err() || is_last {
                    break;
                }
            }
        });
        Self {
            chunks,
            waiting: None,
            chunk: Vec::new(),
            at: 0,
            has_ended: false,
            document_bytes: 0,
            line: 1,
        }
    }

    pub fn start_document(&mut self) {
        self.document_bytes = 0;
    }

    /// Whether all has been read, and no more comes for this long.
    pub fn pauses(&mut self, length: Duration) -> bool {
        if self.at < self.chunk.len() || self.has_ended || self.waiting.is_some() {
            return false;
        }
        match self.chunks.recv_timeout(length) {
            Err(RecvTimeoutError::Timeout) => return true,
            received => self.waiting = received.ok(),
        }
        false
    }
}

impl BufRead for Feed {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.document_bytes > MAX_DOCUMENT_BYTES {
            return Err(io::Error::new(
                ErrorKind::InvalidData,
                format!("a document is over {MAX_DOCUMENT_MIB} MiB"),
            ));
        }
        if self.at == self.chunk.len() && !self.has_ended {
            self.chunk = self
                .waiting
                .take()
                .or_else(|| self.chunks.recv().ok())
                .transpose()?
                .unwrap_or_default();
            (self.at, self.has_ended) = (0, self.chunk.is_empty());
        }
        Ok(&self.chunk[self.at..])
    }

    fn consume(&mut self, length: usize) {
        self.line += self.chunk[self.at..][..length]
            .iter()
            .filter(|byte| **byte == b'\n')
            .count();
        self.at += length;
        self.document_bytes += length;
    }
}

impl Read for Feed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}
