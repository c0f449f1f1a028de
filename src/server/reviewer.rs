//! Has the core answer a review, and reports what it decided.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use super::telemetry::{Audit, Metrics};
use crate::admission::{Answer, Endpoint, Mode, Outcome, Review};
use crate::judge::Verdict;
use crate::sources::{LiveRules, review_policy_among};

/// Turns the body of a request into the body of its answer.
pub struct Reviewer {
    rules: LiveRules,
    metrics: Arc<Metrics>,
    audit: Audit,
}

impl Reviewer {
    pub fn new(rules: LiveRules, metrics: Arc<Metrics>) -> Self {
        Self {
            rules,
            metrics,
            audit: Audit::default(),
        }
    }

    pub fn review_policy(&self, body: &[u8]) -> Result<Vec<u8>, String> {
        review_policy_among(body, self.rules.kinds().among())
            .map_err(|why| format!("the body is no AdmissionReview of a WritePolicy: {why}"))
    }

    pub fn review_write(&self, endpoint: Endpoint, body: &[u8]) -> Result<Vec<u8>, String> {
        let began = Instant::now();
        let review = Review::parse(body).map_err(|why| why.to_string())?;
        let answer = if self.rules.is_synced() {
            or_unjudged(&review, || {
                review.answer(endpoint, &self.rules.current(), jiff::Timestamp::now())
            })
        } else {
            // A policy that makes a field significant may be among what is missing.
            review.unjudged("the cluster's schemas and policies are not loaded yet")
        };
        self.metrics.time_decision(began.elapsed());
        if is_final(endpoint, &answer) {
            let subject = review.subject();
            self.metrics
                .count_review(&subject, endpoint.mode(), &answer);
            self.audit.record(&subject, endpoint.mode(), &answer);
        }
        Ok(answer.body)
    }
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
