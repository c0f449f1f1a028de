//! WritePolicy objects: compiling them, refusing invalid ones, and saying in their status how they fared.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use kube::api::{Patch, PatchParams};
use kube::core::ObjectMeta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::follow::{Followed, Object, api};
use crate::client::Failure;
use crate::rules::Policy;
use crate::text::printable;

const STATUS_RETRY: Duration = Duration::from_secs(5);

/// A policy's `spec` as stored. It is parsed later, so that an invalid one costs itself and not the whole list.
#[derive(Clone, Debug, Default, Deserialize)]
pub(super) struct WritePolicy(Option<Box<RawValue>>);

impl WritePolicy {
    fn text(&self) -> &str {
        self.0.as_deref().map_or("null", RawValue::get)
    }

    /// Goes through the same door as a file's document, so that both get the same verdict and message.
    fn compile(&self, name: &str) -> Result<(Policy, Value), String> {
        let spec: Value =
            serde_json::from_str(self.text()).map_err(|error| format!("spec: {error}"))?;
        let metadata = json!({"name": name});
        let document = json!({"apiVersion": Policy::API_VERSION, "kind": Self::KIND, "metadata": metadata, "spec": spec});
        Ok((
            Policy::from_document(&document).map_err(|error| error.to_string())?,
            spec,
        ))
    }
}

/// Whether the policy is in force. Written by fixpoint.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub(super) struct Status {
    /// The kinds that the policy applies to. Empty when it is invalid.
    kinds: String,
    /// How many of its rules are in force.
    rules: i32,
    /// The `Accepted` condition is False when the policy is invalid and skipped. Its message gives the cause.
    conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    /// Always `Accepted`.
    r#type: String,
    /// `True` or `False`.
    status: String,
    /// `Compiled` or `Invalid`.
    reason: String,
    /// For an invalid policy, the rule at fault and the cause.
    message: String,
    /// The `metadata.generation` that was judged.
    observed_generation: i64,
    /// When `status` last changed.
    last_transition_time: String,
}

#[derive(Clone)]
pub(super) struct Judged {
    pub policy: Result<Arc<Policy>, String>,
    metadata: ObjectMeta,
    kinds: String,
    rules: usize,
    stored: Option<Condition>,
}

impl Followed for WritePolicy {
    type Status = Status;
    type Kept = Judged;
    const GROUP: &str = "fixpoint.dev";
    const VERSION: &str = "v1alpha1";
    const KIND: &str = Policy::KIND;
    const PLURAL: &str = "writepolicies";
    const PAGE_SIZE: u32 = 50;

    fn keep(
        Object {
            metadata,
            spec,
            status,
        }: Object<Self>,
    ) -> Judged {
        let compiled = spec.compile(metadata.name.as_deref().unwrap_or_default());
        let list = |key| {
            compiled
                .iter()
                .filter_map(move |(_, spec)| spec[key].as_array())
                .flatten()
        };
        let kind = |entry: &Value| {
            let parts =
                ["kind", "group"].map(|key| entry[key].as_str().filter(|part| !part.is_empty()));
            parts.into_iter().flatten().collect::<Vec<_>>().join(".")
        };
        Judged {
            kinds: printable(&list("match").map(kind).collect::<Vec<_>>().join(","), 80),
            rules: list("rules").count(),
            policy: compiled.map(|(policy, _)| Arc::new(policy)),
            stored: status
                .conditions
                .into_iter()
                .find(|condition| condition.r#type == "Accepted"),
            metadata,
        }
    }
}

impl Judged {
    fn generation(&self) -> i64 {
        self.metadata.generation.unwrap_or_default()
    }

    /// The status to write, if any. Replicas of different releases may disagree about a policy, so each overrules
    /// another's verdict on a generation only once, and wording alone is never a reason to write.
    fn correction(&self, has_written: bool) -> Option<Status> {
        let (status, reason, message) = match &self.policy {
            Ok(_) => ("True", "Compiled", "in force"),
            Err(cause) => ("False", "Invalid", cause.as_str()),
        };
        let is_current = self
            .stored
            .as_ref()
            .is_some_and(|stored| stored.observed_generation == self.generation());
        let same_verdict = self
            .stored
            .as_ref()
            .filter(|stored| stored.status == status);
        if is_current && (same_verdict.is_some() || has_written) {
            return None;
        }
        let now = || format!("{:.0}", jiff::Timestamp::now());
        let condition = Condition {
            r#type: "Accepted".into(),
            status: status.into(),
            reason: reason.into(),
            message: message.into(),
            observed_generation: self.generation(),
            last_transition_time: same_verdict
                .map_or_else(now, |stored| stored.last_transition_time.clone()),
        };
        let rules = self.rules.try_into().unwrap_or(i32::MAX);
        Some(Status {
            kinds: self.kinds.clone(),
            rules,
            conditions: vec![condition],
        })
    }
}

/// What this replica has done about one generation of one policy.
#[derive(Clone, Copy, Default)]
struct Done {
    written: bool,
    complained: bool,
}

/// Logs each new generation of a policy, and keeps its status true.
pub(super) async fn report(
    client: Client,
    mut policies: watch::Receiver<BTreeMap<String, Judged>>,
) {
    let api = api::<WritePolicy>(&client);
    let mut history = BTreeMap::new();
    loop {
        let current = policies.borrow_and_update().clone();
        let mut earlier = std::mem::take(&mut history);
        for (name, judged) in current {
            let key = (judged.metadata.uid.clone(), judged.generation());
            let done = history
                .entry(key.clone())
                .or_insert(earlier.remove(&key).unwrap_or_else(|| {
                    match &judged.policy {
                        Ok(_) => tracing::info!(
                            policy = name,
                            generation = key.1,
                            "WritePolicy is in force"
                        ),
                        Err(cause) => {
                            tracing::warn!(policy = name, cause, "skipping an invalid WritePolicy")
                        }
                    }
                    Done::default()
                }));
            let Some(status) = judged.correction(done.written) else {
                continue;
            };
            // With the version named, the first replica's write is the only one.
            let metadata = json!({"resourceVersion": judged.metadata.resource_version});
            let patch = Patch::Merge(json!({"metadata": metadata, "status": status}));
            let params = PatchParams {
                field_manager: Some("fixpoint".into()),
                ..Default::default()
            };
            match tokio::time::timeout(STATUS_RETRY, api.patch_status(&name, &params, &patch)).await
            {
                Ok(Ok(_)) => done.written = true,
                Ok(Err(kube::Error::Api(status)))
                    if status.is_conflict() || status.is_not_found() => {}
                Ok(Err(error)) if !done.complained => {
                    tracing::warn!(
                        policy = name,
                        cause = %Failure::from(error),
                        "cannot write the status; retrying"
                    );
                    done.complained = true;
                }
                Ok(Err(_)) | Err(_) => {}
            }
        }
        if let Ok(Err(_closed)) = tokio::time::timeout(STATUS_RETRY, policies.changed()).await {
            return;
        }
    }
}

/// Answers an AdmissionReview of a WritePolicy. An error means that the body is no review.
pub fn review_policy(body: &[u8]) -> Result<Vec<u8>, serde_json::Error> {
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
    // One that slipped in can still be relabelled, or lose a finalizer.
    let changed =
        object.filter(|new| old_object.is_none_or(|old| old.spec.text() != new.spec.text()));
    let response = match changed.and_then(|new| WritePolicy::keep(new).policy.err()) {
        None => json!({"uid": uid, "allowed": true}),
        Some(cause) => {
            json!({"uid": uid, "allowed": false, "status": {"code": 400, "message": cause}})
        }
    };
    serde_json::to_vec(
        &json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}),
    )
}
