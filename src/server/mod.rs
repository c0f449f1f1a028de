//! The webhook server: two ports, and the life cycle around them.

mod admin;
mod audit;
mod body;
pub(crate) mod certificates;
mod connections;
mod judges;
mod listener;
pub(crate) mod log;
mod metrics;
mod refusal;
mod reviews;
mod throttle;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Context;
use prometheus_client::metrics::counter::Counter;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::sources::LiveRules;
use certificates::{Certificates, Identity};
use listener::Listener;

/// How long the requests in flight get to finish. The API server has given up on them long before.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Settings {
    pub listen: SocketAddr,
    pub admin_listen: SocketAddr,
    pub shutdown_delay: Duration,
    pub rules: LiveRules,
    pub certificates: certificates::Source,
    pub dropped_log_lines: Counter,
}

/// What the handlers of both ports share.
struct Server {
    rules: LiveRules,
    certificates: Arc<Certificates>,
    budget: body::Budget,
    judges: judges::Judges,
    audit: audit::Audit,
    metrics: metrics::Metrics,
    refusals: Arc<refusal::Refusals>,
    leaving: AtomicBool,
}

impl Server {
    fn is_leaving(&self) -> bool {
        self.leaving.load(Ordering::Relaxed)
    }
}

/// Serves until SIGTERM or SIGINT.
pub(crate) async fn run(settings: Settings) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    let certificates = settings.certificates.start().await?;
    let webhook_socket = bind(settings.listen, "--listen").await?;
    let admin_socket = bind(settings.admin_listen, "--admin-listen").await?;
    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        listen = %webhook_socket.local_addr()?,
        admin_listen = %admin_socket.local_addr()?,
        "listening"
    );

    let refusals = Arc::new(refusal::Refusals::default());
    let server = Arc::new(Server {
        rules: settings.rules,
        certificates: certificates.clone(),
        budget: body::Budget::default(),
        judges: judges::Judges::start()?,
        audit: audit::Audit::default(),
        metrics: metrics::Metrics::new(&refusals, settings.dropped_log_lines),
        refusals: refusals.clone(),
        leaving: AtomicBool::new(false),
    });
    let stop = CancellationToken::new();
    let webhook = Listener::tls(webhook_socket, certificates, refusals)?;
    let webhook = tokio::spawn(webhook.serve(reviews::routes(server.clone()), stop.clone()));
    // The probes are answered to the very end.
    tokio::spawn(
        Listener::plain(admin_socket)
            .serve(admin::routes(server.clone()), CancellationToken::new()),
    );

    let delay = tokio::select! {
        _ = terminate.recv() => settings.shutdown_delay,
        _ = interrupt.recv() => Duration::ZERO,
    };
    server.leaving.store(true, Ordering::Relaxed);
    tracing::info!(delay_seconds = delay.as_secs_f64(), "shutting down");
    tokio::select! {
        () = tokio::time::sleep(delay) => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    stop.cancel();
    let drained = tokio::time::timeout(DRAIN_TIMEOUT, webhook).await.is_ok();
    tracing::info!(drained, "stopped");
    Ok(())
}

async fn bind(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address} ({flag})"))
}

/// Serves `router` for ever on the webhook's own TLS and HTTP stack. For the benchmark; not a stable interface.
#[doc(hidden)]
pub async fn serve_tls(
    socket: TcpListener,
    cert_pem: &str,
    key_pem: &str,
    router: axum::Router,
) -> anyhow::Result<()> {
    let certificates = Arc::new(Certificates::default());
    certificates.serve(Identity::from_pem(cert_pem.as_bytes(), key_pem.as_bytes())?);
    Listener::tls(socket, certificates, Arc::default())?
        .serve(router, CancellationToken::new())
        .await;
    Ok(())
}
