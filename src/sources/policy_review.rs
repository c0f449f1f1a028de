//! Refuses an invalid WritePolicy when it is applied, and warns of one that matches nothing.

use serde::Deserialize;
use serde_json::json;

use super::doubts::{Among, doubts};
use super::follow::{Followed, Object};
use super::policies::WritePolicy;

/// Answers an AdmissionReview of a WritePolicy. An error means that the body is not such a review.
pub fn review_policy(body: &[u8]) -> Result<Vec<u8>, serde_json::Error> {
    review_policy_among(body, Among::Offline)
}

/// The same, with the kinds that the policy's entries are checked against.
pub(crate) fn review_policy_among(
    body: &[u8],
    among: Among<'_>,
) -> Result<Vec<u8>, serde_json::Error> {
    #[derive(Deserialize)]
    struct Review {
        request: Request,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Request {
        uid: String,
        object: Option<Object<WritePolicy>>,
        old_object: Option<Object<WritePolicy>>,
    }

    let Request {
        uid,
        object,
        old_object,
    } = serde_json::from_slice::<Review>(body)?.request;
    // An invalid policy that was stored during an outage can still be relabelled or deleted.
    let changed =
        object.filter(|new| old_object.is_none_or(|old| old.spec.text() != new.spec.text()));
    let response = match changed.map(|new| WritePolicy::keep(new).compiled) {
        None => json!({"uid": uid, "allowed": true}),
        Some(Ok(compiled)) => {
            let doubts = doubts(&compiled.policy, among);
            let warnings = Vec::from_iter(doubts.iter().map(ToString::to_string));
            json!({"uid": uid, "allowed": true, "warnings": warnings})
        }
        Some(Err(cause)) => {
            json!({"uid": uid, "allowed": false, "status": {"code": 400, "message": cause}})
        }
    };
    serde_json::to_vec(&json!({
        "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response,
    }))
}
