//! Accepts connections and speaks HTTP/1.1 on them, as the API server and the kubelet do.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::connections::{Activity, Connections};
use crate::server::certificates::{Certificates, provider};
use crate::server::telemetry::{Reason, Refusal, Refusals};

/// Both together stay under the common limit of 1,024 open files.
const MAX_WEBHOOK_CONNECTIONS: usize = 512;
const MAX_ADMIN_CONNECTIONS: usize = 128;
/// hyper's buffer for each connection, and so the limit on a request's headers.
const BUFFER_BYTES: usize = 32 << 10;

/// One port, with or without TLS.
pub struct Listener {
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
    max_connections: usize,
    refusals: Arc<Refusals>,
}

impl Listener {
    pub fn tls(
        socket: TcpListener,
        certificates: Arc<Certificates>,
        refusals: Arc<Refusals>,
    ) -> anyhow::Result<Self> {
        let builder = rustls::ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?;
        let mut config = builder
            .with_no_client_auth()
            .with_cert_resolver(certificates);
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Self {
            socket,
            tls: Some(Arc::new(config).into()),
            max_connections: MAX_WEBHOOK_CONNECTIONS,
            refusals,
        })
    }

    /// What this port refuses is not a write, so it stays out of the metrics.
    pub fn plain(socket: TcpListener) -> Self {
        Self {
            socket,
            tls: None,
            max_connections: MAX_ADMIN_CONNECTIONS,
            refusals: Arc::default(),
        }
    }

    /// Returns once `stop` is cancelled and the requests in flight are answered.
    pub async fn serve(self, router: Router, stop: CancellationToken) {
        let graceful = GracefulShutdown::new();
        let mut connections = Connections::new(self.max_connections, self.refusals.clone());
        let mut sweep = tokio::time::interval(Duration::from_secs(1));
        loop {
            tokio::select! {
                accepted = self.socket.accept() => match accepted {
                    Ok((stream, _)) => {
                        let peer = Peer {
                            router: router.clone(),
                            shutdown: graceful.watcher(),
                        };
                        connections.spawn(|activity| self.converse(stream, activity, peer));
                    }
                    Err(error) => self.pause_after(&error).await,
                },
                _ = sweep.tick() => connections.close_overdue(),
                () = stop.cancelled() => break,
            }
        }
        drop(self.socket);
        graceful.shutdown().await;
    }

    /// The process is most likely out of file descriptors, so trying again at once would spin.
    async fn pause_after(&self, error: &io::Error) {
        let why = format!("cannot accept: {error}");
        self.refusals.record(&Refusal::new(Reason::Overloaded, why));
        tokio::time::sleep(Duration::from_millis(50)).await;
    }

    fn converse(
        &self,
        stream: TcpStream,
        activity: Arc<Activity>,
        peer: Peer,
    ) -> impl Future<Output = ()> + use<> {
        let (tls, refusals) = (self.tls.clone(), self.refusals.clone());
        async move {
            // Nagle's algorithm would hold the end of an answer back for tens of milliseconds.
            let _ = stream.set_nodelay(true);
            let Some(tls) = tls else {
                return peer.speak_http(activity.observe(stream)).await;
            };
            match tls.accept(stream).await {
                Ok(stream) => peer.speak_http(activity.observe(stream)).await,
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                    refusals.record(&Refusal::new(
                        Reason::Tls,
                        format!("the TLS handshake failed: {error}"),
                    ));
                }
                // Load balancers check a port by connecting and hanging up.
                Err(_) => {}
            }
        }
    }
}

struct Peer {
    router: Router,
    shutdown: Watcher,
}

impl Peer {
    async fn speak_http(self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let mut http = http1::Builder::new();
        // hyper's header timeout also cuts idle connections, so `Connections` keeps the time.
        http.header_read_timeout(None).max_buf_size(BUFFER_BYTES);
        let connection =
            http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(self.router));
        if let Err(error) = self.shutdown.watch(connection).await {
            tracing::debug!(%error, "a connection ended badly");
        }
    }
}
