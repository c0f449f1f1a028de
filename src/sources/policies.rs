//! WritePolicy objects as the cluster stores them.

use std::sync::Arc;

use kube::core::ObjectMeta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::follow::{Followed, Object};
use crate::rules::Policy;

/// The type of a policy's one condition.
pub(super) const ACCEPTED: &str = "Accepted";

/// A policy's `spec` as stored. It is parsed later, so that an invalid one does not fail the list.
#[derive(Clone, Debug, Default, Deserialize)]
pub(super) struct WritePolicy(Option<Box<RawValue>>);

impl WritePolicy {
    pub fn text(&self) -> &str {
        self.0.as_deref().map_or("null", RawValue::get)
    }

    /// It is compiled as a file's document is, so that both get the same verdict and message.
    fn compile(&self, name: &str) -> Result<Compiled, String> {
        let spec: Value =
            serde_json::from_str(self.text()).map_err(|error| format!("spec: {error}"))?;
        let rules = spec["rules"].as_array().map_or(0, Vec::len);
        let document = json!({
            "apiVersion": Policy::API_VERSION,
            "kind": Self::KIND,
            "metadata": {"name": name},
            "spec": spec,
        });
        let policy = Policy::from_document(&document).map_err(|error| error.to_string())?;
        Ok(Compiled {
            policy: Arc::new(policy),
            rules,
        })
    }
}

/// Whether the policy is in force. Written by fixpoint.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub(super) struct Status {
    /// The kinds that the policy applies to. Empty when it is invalid.
    pub kinds: String,
    /// How many of its rules are in force.
    pub rules: i32,
    /// The `Accepted` condition is False when the policy is invalid and skipped. Its message gives
    /// the cause.
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Condition {
    /// Always `Accepted`.
    pub r#type: String,
    /// `True` or `False`.
    pub status: String,
    /// `Compiled`, `Invalid`, or `Unmatched` for a valid policy with an entry that matches nothing.
    pub reason: String,
    /// The rule or the entry at fault, and the cause.
    pub message: String,
    /// The `metadata.generation` that was judged.
    pub observed_generation: i64,
    /// When `status` last changed.
    pub last_transition_time: String,
}

/// What is kept of a policy in the cluster.
#[derive(Clone)]
pub(super) struct StoredPolicy {
    pub metadata: ObjectMeta,
    /// The error says why it is invalid.
    pub compiled: Result<Compiled, String>,
    /// The `Accepted` condition that it has now.
    pub condition: Option<Condition>,
}

/// A valid policy, and how many rules it has.
#[derive(Clone)]
pub(super) struct Compiled {
    pub policy: Arc<Policy>,
    pub rules: usize,
}

impl Followed for WritePolicy {
    type Status = Status;
    type Kept = StoredPolicy;
    const GROUP: &str = "fixpoint.dev";
    const VERSION: &str = "v1alpha1";
    const KIND: &str = Policy::KIND;
    const PLURAL: &str = "writepolicies";
    const PAGE_SIZE: u32 = 50;

    fn keep(object: Object<Self>) -> StoredPolicy {
        let name = object.metadata.name.as_deref().unwrap_or_default();
        let mut conditions = object.status.conditions.into_iter();
        StoredPolicy {
            compiled: object.spec.compile(name),
            condition: conditions.find(|condition| condition.r#type == ACCEPTED),
            metadata: object.metadata,
        }
    }
}
