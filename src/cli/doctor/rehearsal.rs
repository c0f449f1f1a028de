//! Plays writes of a stored object through the webhook's own decision, here and in `nullify` mode.
//!
//! A dry run cannot show this, because the API server calls the mode that the namespace has now.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::admission::{Context, Endpoint, Mode, Review, StampScope};
use crate::churn::change::Change;
use crate::churn::revision::Revision;
use crate::churn::step::Step;
use crate::json::Document;
use crate::names::{STAMP_ANNOTATION, split_api_version};
use crate::ownership::ManagedFields;
use crate::rules::Rulebook;

/// The webhook treats service accounts differently.
const PERSON: &str = "a-person";

pub(super) struct Rehearsal<'a> {
    pub rulebook: &'a Rulebook,
    pub scope: StampScope,
}

/// What the webhook would do to real writes of one object.
pub(super) struct Effects {
    pub is_stamped_on_update: bool,
    /// If a person created one like it.
    pub is_stamped_on_create: bool,
    pub respellings: Vec<Change>,
}

#[derive(Clone, Copy)]
struct Write<'a> {
    /// `None` for a create.
    stored: Option<&'a Value>,
    sent: &'a Value,
    subresource: &'a str,
}

impl Rehearsal<'_> {
    pub fn of(&self, object: &Value) -> Effects {
        // A create and a first status send every value anew, so they show each one's fate.
        let created = self.admit(Write {
            stored: None,
            sent: object,
            subresource: "",
        });
        let without_status = with(object, "/status", json!({}));
        let with_status = self.admit(Write {
            stored: Some(&without_status),
            sent: object,
            subresource: "status",
        });
        let mut relabelled = object.clone();
        relabelled["metadata"]["labels"]["fixpoint.dev/doctor"] = "rehearsal".into();
        let updated = self.admit(Write {
            stored: Some(object),
            sent: &relabelled,
            subresource: "",
        });

        let is_stamped = |result: &Option<Value>| {
            let annotations = result.as_ref().map(|it| &it["metadata"]["annotations"]);
            annotations.is_some_and(|annotations| annotations[STAMP_ANNOTATION].is_string())
        };
        let results = created.iter().chain(&with_status);
        let respellings = results.filter_map(|result| self.changes(object, result));
        Effects {
            is_stamped_on_update: is_stamped(&updated),
            is_stamped_on_create: is_stamped(&created),
            respellings: respellings.flatten().collect(),
        }
    }

    /// The object as it would be stored, or `None` if the webhook would not patch it.
    fn admit(&self, write: Write<'_>) -> Option<Value> {
        let body = review_of(write).to_string();
        let context = Context {
            rulebook: self.rulebook,
            now: Timestamp::now(),
            stamps: self.scope,
            recall: None,
        };
        let review = Review::parse(body.as_bytes()).ok()?;
        let answer = review.answer_in(Endpoint::Mutate(Mode::Nullify), &context);
        let answer: Value = serde_json::from_slice(&answer.body).ok()?;
        let patch = BASE64_STANDARD
            .decode(answer["response"]["patch"].as_str()?)
            .ok()?;
        let patch: json_patch::Patch = serde_json::from_slice(&patch).ok()?;
        let mut result = write.sent.clone();
        json_patch::patch(&mut result, &patch).ok()?;
        Some(result)
    }

    /// The differences outside `metadata`.
    fn changes(&self, sent: &Value, result: &Value) -> Option<Vec<Change>> {
        let result = with(result, "/metadata", sent["metadata"].clone());
        let (before, after) = (Revision::new(sent).ok()?, Revision::new(&result).ok()?);
        let step = Step::between(&before, &after, &before.id.rules(self.rulebook)).ok()?;
        Some(step.changes)
    }
}

/// A copy in which this member, if there is one, has another value.
fn with(object: &Value, pointer: &str, value: Value) -> Value {
    let mut copy = object.clone();
    if let Some(member) = copy.pointer_mut(pointer) {
        *member = value;
    }
    copy
}

fn review_of(write: Write<'_>) -> Value {
    let metadata = &write.sent["metadata"];
    let api_version = write.sent["apiVersion"].as_str().unwrap_or_default();
    let (group, version) = split_api_version(api_version);
    json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": "rehearsal",
            "kind": {"group": group, "version": version, "kind": write.sent["kind"]},
            "operation": if write.stored.is_some() { "UPDATE" } else { "CREATE" },
            "subResource": write.subresource,
            "namespace": metadata["namespace"],
            "name": metadata["name"],
            "userInfo": {"username": PERSON},
            "options": {"fieldManager": last_writer(write.sent, write.subresource)},
            "object": write.sent,
            "oldObject": write.stored,
            "dryRun": true,
        },
    })
}

/// The webhook does not rewrite what an applier sends, so it matters who writes this part.
fn last_writer(object: &Value, subresource: &str) -> Option<String> {
    let text = object.to_string();
    let document = Document::parse(&text).ok()?;
    let fields = ManagedFields::of(document.root());
    let writers = fields
        .entries()
        .filter(|entry| entry.subresource == subresource);
    let last = writers.max_by_key(|entry| entry.time())?;
    Some(last.manager.to_string())
}
