//! The webhook's routes: bytes in, verdict out.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use tokio::sync::OwnedSemaphorePermit;

use super::Server;
use super::body::Received;
use super::refusal::{Reason, Refusal};
use crate::admission::{Answer, Endpoint, Mode, Outcome, Review};
use crate::judge::Verdict;
use crate::sources::review_policy_among;

#[derive(Clone, Copy)]
enum Route {
    Write(Endpoint),
    Policy,
}

const ROUTES: [(&str, Route); 5] = [
    ("/mutate/audit", Route::Write(Endpoint::Mutate(Mode::Audit))),
    (
        "/mutate/nullify",
        Route::Write(Endpoint::Mutate(Mode::Nullify)),
    ),
    (
        "/mutate/reject",
        Route::Write(Endpoint::Mutate(Mode::Reject)),
    ),
    ("/validate/reject", Route::Write(Endpoint::Validate)),
    ("/validate/policy", Route::Policy),
];

pub(super) fn routes(server: Arc<Server>) -> Router {
    let router = ROUTES
        .into_iter()
        .fold(Router::new(), |router, (path, route)| {
            let server = server.clone();
            router.route(path, post(move |body| respond(server, route, body)))
        });
    // Without this, axum builds each handler's service anew for every request.
    router.with_state(())
}

async fn respond(server: Arc<Server>, route: Route, body: Body) -> Response {
    let mut response = match answer(&server, route, body).await {
        Ok(answer) => (
            [(
                header::CONTENT_TYPE,
                HeaderValue::from_static("application/json"),
            )],
            answer,
        )
            .into_response(),
        Err(refusal) => {
            server.refusals.record(&refusal);
            refusal.into_response()
        }
    };
    if server.is_leaving() {
        // Leaving the Service does not move the connections that the API server has open already.
        response
            .headers_mut()
            .insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

async fn answer(server: &Arc<Server>, route: Route, body: Body) -> Result<Bytes, Refusal> {
    let Received { bytes, share } = server.budget.receive(body).await?;
    // Even a small policy can take long, to compile its patterns.
    if let (Route::Write(endpoint), None) = (route, &share) {
        return judge(server, endpoint, &bytes).map(Bytes::from);
    }
    let (turn, shared) = (server.budget.turn(bytes.len()).await?, server.clone());
    // The thread owns the permits, as it works on when the client hangs up.
    let judged = server.judges.run(move || {
        let _turn = turn;
        let answer = match route {
            Route::Write(endpoint) => judge(&shared, endpoint, &bytes)?,
            Route::Policy => {
                review_policy_among(&bytes, shared.rules.kinds().among()).map_err(|why| {
                    Refusal::new(
                        Reason::Malformed,
                        format!("the body is no AdmissionReview of a WritePolicy: {why}"),
                    )
                })?
            }
        };
        Ok(Bytes::from_owner(Budgeted {
            answer,
            _share: share,
        }))
    });
    judged.await.unwrap_or_else(|| {
        Err(Refusal::new(
            Reason::Malformed,
            "reading the review panicked",
        ))
    })
}

/// A large review's answer can be as large, so it keeps the share until the client has taken it.
struct Budgeted {
    answer: Vec<u8>,
    _share: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Budgeted {
    fn as_ref(&self) -> &[u8] {
        &self.answer
    }
}

fn judge(server: &Server, endpoint: Endpoint, body: &[u8]) -> Result<Vec<u8>, Refusal> {
    let began = Instant::now();
    let review =
        Review::parse(body).map_err(|why| Refusal::new(Reason::Malformed, why.to_string()))?;
    let answer = if server.rules.is_synced() {
        or_unjudged(&review, || {
            review.answer(endpoint, &server.rules.current(), jiff::Timestamp::now())
        })
    } else {
        // A policy that makes a field significant may be among what is missing.
        review.unjudged("the cluster's schemas and policies are not loaded yet")
    };
    server.metrics.time_decision(began.elapsed());
    if is_final(endpoint, &answer) {
        let subject = review.subject();
        server
            .metrics
            .count_review(&subject, endpoint.mode(), &answer);
        server.audit.record(&subject, endpoint.mode(), &answer);
    }
    Ok(answer.body)
}

fn or_unjudged(review: &Review<'_>, judge: impl FnOnce() -> Answer) -> Answer {
    // Judging changes no shared state, so a panic leaves nothing half done. The panic hook logs the place.
    catch_unwind(AssertUnwindSafe(judge)).unwrap_or_else(|_| review.unjudged("fixpoint panicked"))
}

/// In `reject` a write is reviewed twice, and should be reported once.
fn is_final(endpoint: Endpoint, answer: &Answer) -> bool {
    match endpoint {
        Endpoint::Validate => answer.outcome == Outcome::Denied,
        Endpoint::Mutate(Mode::Reject) => {
            answer.outcome != Outcome::Judged(Verdict::Volatile) || answer.held_bytes > 0
        }
        Endpoint::Mutate(_) => true,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_panic_lets_the_write_through_untouched() {
        let kind = json!({"group": "", "version": "v1", "kind": "ConfigMap"});
        let request =
            json!({"uid": "7", "kind": kind, "operation": "CREATE", "object": {"metadata": {}}});
        let body = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
        let body = body.to_string();
        let answer = or_unjudged(&Review::parse(body.as_bytes()).unwrap(), || panic!("a bug"));
        assert_eq!(answer.outcome.as_str(), "unjudged");
        let response = &serde_json::from_slice::<Value>(&answer.body).unwrap()["response"];
        assert_eq!(
            (
                &response["uid"],
                &response["allowed"],
                response.get("patch")
            ),
            (&json!("7"), &json!(true), None)
        );
    }
}
