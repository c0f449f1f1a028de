//! Bounds how many connections are open, and for how long each may stall.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::task::AbortHandle;
use tokio::time::Instant;

use crate::server::telemetry::{Reason, Refusal, Refusals};

/// For a TLS handshake, and for everything from a request's first byte to its answer's last.
const EXCHANGE_TIMEOUT: Duration = Duration::from_secs(10);
/// This is longer than the API server's 90 seconds. If we hung up first, a call could meet the
/// closing connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);

/// The open connections of one port.
pub(super) struct Connections {
    open: Vec<Open>,
    limit: usize,
    refusals: Arc<Refusals>,
}

struct Open {
    activity: Arc<Activity>,
    task: AbortHandle,
}

impl Connections {
    pub fn new(limit: usize, refusals: Arc<Refusals>) -> Self {
        Self {
            open: Vec::new(),
            limit,
            refusals,
        }
    }

    /// At the limit, the connection that has been quiet or stuck longest makes room. Turning the
    /// newcomer away instead would let slow clients lock the API server out.
    pub fn spawn<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        converse: impl FnOnce(Arc<Activity>) -> F,
    ) {
        self.open.retain(|open| !open.task.is_finished());
        if self.open.len() >= self.limit {
            self.close_stalest();
        }
        let activity = Arc::new(Activity(Mutex::new(Phase::begin(State::Busy))));
        let task = tokio::spawn(converse(activity.clone())).abort_handle();
        self.open.push(Open { activity, task });
    }

    fn close_stalest(&mut self) {
        let since = |&index: &usize| self.open[index].activity.phase().since;
        if let Some(stalest) = (0..self.open.len()).min_by_key(since) {
            self.open.swap_remove(stalest).task.abort();
            let why = format!("closed the stalest of {} connections", self.limit);
            self.refusals.record(&Refusal::new(Reason::Overloaded, why));
        }
    }

    pub fn close_overdue(&mut self) {
        self.open.retain(|open| !open.task.is_finished());
        let is_overdue = |open: &mut Open| open.activity.phase().is_overdue();
        for overdue in self.open.extract_if(.., is_overdue) {
            overdue.task.abort();
            if overdue.activity.phase().state == State::Busy {
                let why =
                    format!("closed a connection whose request took over {EXCHANGE_TIMEOUT:?}");
                self.refusals.record(&Refusal::new(Reason::Timeout, why));
            }
        }
    }
}

/// Whether a connection is in the middle of an exchange, and since when.
pub(super) struct Activity(Mutex<Phase>);

#[derive(Clone, Copy, PartialEq)]
enum State {
    Busy,
    Idle,
}

struct Phase {
    state: State,
    since: Instant,
}

impl Phase {
    fn begin(state: State) -> Self {
        Self {
            state,
            since: Instant::now(),
        }
    }

    fn is_overdue(&self) -> bool {
        let limit = match self.state {
            State::Busy => EXCHANGE_TIMEOUT,
            State::Idle => IDLE_TIMEOUT,
        };
        self.since.elapsed() >= limit
    }
}

impl Activity {
    /// Ends the handshake, and follows the plain text from here on.
    pub fn observe<S>(self: Arc<Self>, stream: S) -> Observed<S> {
        self.enter(State::Idle);
        Observed {
            stream,
            activity: self,
            is_answering: false,
        }
    }

    fn phase(&self) -> MutexGuard<'_, Phase> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn enter(&self, state: State) {
        let mut phase = self.phase();
        if phase.state != state {
            *phase = Phase::begin(state);
        }
    }
}

/// A stream that is busy from the first byte read until what it wrote has been flushed.
pub(super) struct Observed<S> {
    stream: S,
    activity: Arc<Activity>,
    is_answering: bool,
}

impl<S: AsyncRead + Unpin> AsyncRead for Observed<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let result = ready!(Pin::new(&mut self.stream).poll_read(cx, buffer));
        self.activity.enter(State::Busy);
        Poll::Ready(result)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Observed<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.is_answering = true;
        Pin::new(&mut self.stream).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let result = ready!(Pin::new(&mut self.stream).poll_flush(cx));
        if self.is_answering {
            self.is_answering = false;
            self.activity.enter(State::Idle);
        }
        Poll::Ready(result)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};

    use super::*;

    /// Opens a connection that answers each line with a newline.
    async fn open(connections: &mut Connections) -> DuplexStream {
        let (client, server) = tokio::io::duplex(64);
        connections.spawn(async |activity| {
            let mut stream = activity.observe(server);
            while let Ok(byte) = stream.read_u8().await {
                if byte == b'\n' {
                    stream.write_u8(byte).await.unwrap();
                }
                stream.flush().await.unwrap();
            }
        });
        pass(connections, 1).await;
        client
    }

    async fn pass(connections: &mut Connections, seconds: u64) {
        tokio::time::sleep(Duration::from_secs(seconds)).await;
        connections.close_overdue();
        tokio::time::sleep(Duration::from_millis(1)).await;
    }

    async fn exchange(client: &mut DuplexStream) {
        client.write_all(b"request\n").await.unwrap();
        client.read_u8().await.unwrap();
    }

    fn is_closed(client: &mut DuplexStream) -> bool {
        client.read_u8().now_or_never().is_some()
    }

    #[tokio::test(start_paused = true)]
    async fn an_idle_connection_outlasts_the_api_servers_pool() {
        let mut connections = Connections::new(8, Arc::default());
        let mut client = open(&mut connections).await;
        exchange(&mut client).await;
        pass(&mut connections, 100).await;
        assert!(!is_closed(&mut client));
        pass(&mut connections, 30).await;
        assert!(is_closed(&mut client));
    }

    #[tokio::test(start_paused = true)]
    async fn trickling_a_request_buys_no_time() {
        let mut connections = Connections::new(8, Arc::default());
        let mut client = open(&mut connections).await;
        for _ in 0..3 {
            client.write_u8(b'x').await.unwrap();
            pass(&mut connections, 4).await;
        }
        assert!(is_closed(&mut client));
    }

    #[tokio::test(start_paused = true)]
    async fn the_stalest_connection_makes_room() {
        let mut connections = Connections::new(2, Arc::default());
        let (mut working, mut silent) =
            (open(&mut connections).await, open(&mut connections).await);
        exchange(&mut working).await;
        let mut newcomer = open(&mut connections).await;
        assert_eq!(
            [&mut working, &mut silent, &mut newcomer].map(is_closed),
            [false, true, false]
        );
    }
}
