//! Reads request bodies within a fixed amount of memory.
//!
//! The limit on connections bounds the small bodies, so they need no permission. Large ones share
//! a budget, and only ever wait for each other.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::judges;
use crate::server::telemetry::{Reason, Refusal};

const MIB: usize = 1 << 20;
/// The API server takes writes of 3 MiB. A review holds two objects, and their JSON can be longer
/// than what was sent.
const MAX_BODY: usize = 16 * MIB;
/// Judging this much takes about a millisecond, which an async thread can spare.
const SMALL_BODY: usize = 128 << 10;
/// The allocator may keep this much for each of the four async threads.
const BUFFERED_BYTES: usize = 32 * MIB;
/// Judging takes memory on top of the body.
const JUDGED_BYTES: usize = MAX_BODY;
/// Half of the time that the API server waits for us.
const MAX_WAIT: Duration = Duration::from_secs(1);
const BODY_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Budget {
    buffered: Arc<Semaphore>,
    judged: Arc<Semaphore>,
}

pub(super) struct Received {
    pub bytes: Vec<u8>,
    /// A large body's share of the budget.
    pub share: Option<OwnedSemaphorePermit>,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            buffered: Arc::new(Semaphore::new(BUFFERED_BYTES)),
            judged: Arc::new(Semaphore::new(JUDGED_BYTES)),
        }
    }
}

impl Budget {
    pub async fn receive(&self, mut body: Body) -> Result<Received, Refusal> {
        let late = |_| {
            Err(Refusal::new(
                Reason::Timeout,
                format!("the body did not arrive within {BODY_TIMEOUT:?}"),
            ))
        };
        let received = timeout(BODY_TIMEOUT, self.read(&mut body))
            .await
            .unwrap_or_else(late);
        if received.is_err() {
            // Hanging up on a client that is still sending would reset the connection before the
            // client has read why.
            tokio::spawn(timeout(BODY_TIMEOUT, async move {
                while let Some(Ok(_)) = body.frame().await {}
            }));
        }
        received
    }

    async fn read(&self, body: &mut Body) -> Result<Received, Refusal> {
        let declared = body
            .size_hint()
            .exact()
            .map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        let mut received = Received {
            bytes: Vec::new(),
            share: None,
        };
        self.make_room(&mut received, declared.unwrap_or(0), declared)
            .await?;
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| {
                Refusal::new(Reason::Malformed, format!("the body broke off: {error}"))
            })?;
            let Some(data) = frame.data_ref() else {
                continue;
            };
            let length = received.bytes.len() + data.len();
            self.make_room(&mut received, length, declared).await?;
            received.bytes.extend_from_slice(data);
        }
        Ok(received)
    }

    async fn make_room(
        &self,
        received: &mut Received,
        length: usize,
        declared: Option<usize>,
    ) -> Result<(), Refusal> {
        if length > MAX_BODY {
            return Err(Refusal::new(
                Reason::TooLarge,
                format!("the body is over the limit of {} MiB", MAX_BODY / MIB),
            ));
        }
        // A body that does not declare its length may turn out to be as large as any.
        let room = match declared {
            Some(declared) => declared,
            None if length > SMALL_BODY => MAX_BODY,
            None => SMALL_BODY,
        };
        if room > SMALL_BODY && received.share.is_none() {
            received.share = Some(take(&self.buffered, room).await?);
        }
        received
            .bytes
            .reserve_exact(room.saturating_sub(received.bytes.len()));
        Ok(())
    }

    /// Waits until a body may be judged on a thread of its own.
    pub async fn turn(&self, length: usize) -> Result<OwnedSemaphorePermit, Refusal> {
        take(&self.judged, length.max(JUDGED_BYTES / judges::THREADS)).await
    }
}

async fn take(budget: &Arc<Semaphore>, bytes: usize) -> Result<OwnedSemaphorePermit, Refusal> {
    let permit = timeout(MAX_WAIT, budget.clone().acquire_many_owned(bytes as u32)).await;
    permit
        .ok()
        .and_then(Result::ok)
        .ok_or_else(|| Refusal::new(Reason::Overloaded, "too many large reviews at once"))
}
