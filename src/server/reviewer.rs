//! Has the core answer a review, and remembers and reports what it decided.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use super::memory::NoRoom;
use super::telemetry::{Audit, Metrics};
use super::tracker::Tracker;
use crate::admission::{Answer, Context, Endpoint, Malformed, Review, StampScope};
use crate::sources::{LiveRules, answer_policy};

/// Turns the body of a request into the body of its answer.
pub struct Reviewer {
    pub rules: LiveRules,
    pub stamps: StampScope,
    pub tracker: Arc<Tracker>,
    pub metrics: Arc<Metrics>,
    pub audit: Audit,
}

impl Reviewer {
    pub fn review_policy(&self, body: &[u8]) -> Result<Vec<u8>, Malformed> {
        let review = Review::parse(body)?;
        Ok(answer_policy(&review, self.rules.kinds().among()))
    }

    pub fn review_write(&self, endpoint: Endpoint, body: &[u8]) -> Result<Vec<u8>, Malformed> {
        let began = Instant::now();
        let review = Review::parse(body)?;
        let answer = or_unjudged(&review, || self.answer(&review, endpoint));
        self.metrics.time_decision(began.elapsed());
        // The mutating entry has reported a write that the validating one cannot judge.
        let is_repeat = endpoint == Endpoint::Validate && answer.mode.is_none();
        if answer.is_final && !is_repeat {
            let subject = review.subject();
            let mode = answer.mode.unwrap_or(endpoint.mode());
            self.metrics.count_review(&subject, mode, &answer);
            self.audit.record(&subject, mode, &answer);
        }
        Ok(answer.body)
    }

    fn answer(&self, review: &Review<'_>, endpoint: Endpoint) -> Answer {
        if !self.rules.is_synced() {
            // A policy that makes a field significant may be among what is missing.
            return review.unjudged("the cluster's schemas and policies are not loaded yet");
        }
        let subject = review.subject();
        let context = Context {
            rulebook: &self.rules.current(),
            now: jiff::Timestamp::now(),
            stamps: self.stamps,
            recall: Some(&|uid| self.tracker.recall(&subject, uid)),
        };
        let answer = review.answer_in(endpoint, &context);
        match self.tracker.remember(&subject, &answer) {
            Ok(()) => answer,
            Err(NoRoom) => review.unjudged("there is no room to remember a wake in this namespace"),
        }
    }
}

fn or_unjudged(review: &Review<'_>, judge: impl FnOnce() -> Answer) -> Answer {
    // Judging changes no shared state, so a panic leaves nothing half done. The hook logs it.
    catch_unwind(AssertUnwindSafe(judge)).unwrap_or_else(|_| review.unjudged("fixpoint panicked"))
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
        let body = json!({
            "apiVersion": "admission.k8s.io/v1",
            "kind": "AdmissionReview",
            "request": request,
        });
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
