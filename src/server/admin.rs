//! The plain-HTTP port for probes and metrics.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;

use super::Server;

pub(super) fn routes(server: Arc<Server>) -> Router {
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
        .with_state(server)
}

/// Once ready, a replica stays so until it leaves: what it last knew serves better than no webhook.
async fn readiness(State(server): State<Arc<Server>>) -> (StatusCode, String) {
    let certificates = server.certificates.status();
    let obstacle = if server.is_leaving() {
        "shutting down".into()
    } else if !certificates.established {
        format!(
            "waiting for a certificate: {}",
            certificates.trouble.as_deref().unwrap_or("starting")
        )
    } else if !server.rules.is_synced() {
        "waiting for the cluster's schemas and policies".into()
    } else {
        return (StatusCode::OK, "ok\n".into());
    };
    (StatusCode::SERVICE_UNAVAILABLE, obstacle + "\n")
}

async fn metrics(State(server): State<Arc<Server>>) -> impl IntoResponse {
    let page = server
        .metrics
        .render(&server.rules.health(), &server.certificates.status());
    (
        [(
            header::CONTENT_TYPE,
            "text/plain; version=0.0.4; charset=utf-8",
        )],
        page,
    )
}
