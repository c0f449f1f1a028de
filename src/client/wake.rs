//! Causes one watch event on an object without changing any of its values.
//!
//! The API server stores nothing for an empty patch, but it does store a write that changes only
//! `managedFields`. Each [`Means`] is a way to make such a write.

use kube::api::{Patch, PatchParams};
use kube::core::Request;
use kube::{Client, Resource};
use serde_json::{Value, json};

use super::errors::{Failure, answer};
use super::kinds::KnownKind;
use crate::names::WAKE_MANAGER;

/// The annotation that a wake sends or claims. It is never stored.
const PHANTOM_ANNOTATION: &str = "fixpoint.dev/wake";
/// How often [`Sleeper::wake_now`] tries on an object that others keep writing.
const ATTEMPTS: usize = 5;

/// What the caller may patch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reach {
    /// Only the status subresource, as the webhook's account.
    Status,
    /// The object itself too, as a person usually may. That reaches every object of every kind.
    WholeObject,
}

/// How an attempt to wake an object ended.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Woken {
    /// There was one watch event, and it carries this `resourceVersion`.
    Sent { resource_version: String },
    /// Someone else wrote first, which caused an event too.
    Superseded,
    /// The object has been deleted.
    Gone,
    /// Within the caller's reach, no write would both cause an event and keep every value.
    Impossible,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Means {
    /// Applies `status: {}`, which shares the ownership of `status` and sets nothing in it.
    Claim,
    /// Applies nothing, which gives that share up. On an object that has no `managedFields`, it
    /// makes the API server start to keep them.
    Release,
    /// Adds the wake manager's entry to `managedFields`, or takes it out, on the object itself.
    Entry,
    /// Sends an annotation to a custom resource's status. The API server drops the annotation, but
    /// records the attempt in `managedFields`, with the time in whole seconds.
    Annotation,
}

/// An object to wake.
pub(crate) struct Sleeper<'a> {
    pub client: &'a Client,
    pub kind: &'a KnownKind,
    /// Ignored for a cluster-scoped kind.
    pub namespace: &'a str,
    pub name: &'a str,
    pub reach: Reach,
}

impl Sleeper<'_> {
    /// Wakes the object as it is now, and tries again if someone else writes at the same moment.
    pub async fn wake_now(&self) -> Result<Woken, Failure> {
        for _ in 0..ATTEMPTS {
            let Some(object) = self.read().await? else {
                return Ok(Woken::Gone);
            };
            let woken = self.wake(&object).await?;
            if woken != Woken::Superseded {
                return Ok(woken);
            }
        }
        Ok(Woken::Superseded)
    }

    /// The stored object, or `None` if it is gone. With [`Reach::Status`] this is a dry run of an
    /// empty patch, which returns the object and needs no right to read.
    pub async fn read(&self) -> Result<Option<Value>, Failure> {
        let object = match self.reach {
            Reach::Status => {
                let nothing = Patch::Merge(json!({}));
                self.patch_status(&params().dry_run(), &nothing).await
            }
            Reach::WholeObject => {
                let request = self.request().get(self.name, &Default::default());
                self.send(request).await
            }
        };
        match object {
            Err(failure) if failure.is_not_found() => Ok(None),
            object => object.map(Some),
        }
    }

    /// Wakes the object if it still has the uid and `resourceVersion` of `object`, which must be
    /// the whole object as the API server gave it.
    pub async fn wake(&self, object: &Value) -> Result<Woken, Failure> {
        let mut refusal = None;
        for means in means_for(object, self.kind, self.reach) {
            match self.try_means(means, object).await {
                Ok(Woken::Impossible) => {}
                // A `status` that is atomic cannot be shared.
                Err(failure) if is_ownership_conflict(&failure) => {}
                Err(failure) if failure.is_conflict() => return Ok(Woken::Superseded),
                Err(failure) if failure.is_not_found() => return Ok(Woken::Gone),
                // The next means may need another right.
                Err(failure) if failure.is_forbidden() => refusal = refusal.or(Some(failure)),
                outcome => return outcome,
            }
        }
        refusal.map_or(Ok(Woken::Impossible), Err)
    }

    async fn try_means(&self, means: Means, object: &Value) -> Result<Woken, Failure> {
        let metadata = &object["metadata"];
        let mut body = json!({
            "apiVersion": self.kind.resource.api_version,
            "kind": self.kind.resource.kind,
            "metadata": {
                "name": self.name,
                "uid": metadata["uid"],
                "resourceVersion": metadata["resourceVersion"],
            },
        });
        let written = match means {
            Means::Claim => {
                body["status"] = json!({});
                self.patch_status(&params(), &Patch::Apply(body)).await?
            }
            Means::Release => self.patch_status(&params(), &Patch::Apply(body)).await?,
            Means::Entry => {
                body["metadata"]["managedFields"] = toggled_entries(object, self.kind);
                let patch = Patch::Merge(body);
                self.send(self.request().patch(self.name, &params(), &patch))
                    .await?
            }
            Means::Annotation => {
                body["metadata"]["annotations"] = json!({PHANTOM_ANNOTATION: ""});
                let patch = Patch::Merge(body);
                // Built-in and aggregated kinds store the annotation, so a dry run asks first.
                let trial = self.patch_status(&params().dry_run(), &patch).await?;
                if trial["metadata"]["annotations"] != metadata["annotations"] {
                    return Ok(Woken::Impossible);
                }
                self.patch_status(&params(), &patch).await?
            }
        };
        Ok(match written["metadata"]["resourceVersion"].as_str() {
            Some(version) if metadata["resourceVersion"] != version => Woken::Sent {
                resource_version: version.into(),
            },
            _ => Woken::Impossible,
        })
    }

    async fn patch_status(
        &self,
        params: &PatchParams,
        patch: &Patch<Value>,
    ) -> Result<Value, Failure> {
        let request = self.request();
        self.send(request.patch_subresource("status", self.name, params, patch))
            .await
    }

    fn request(&self) -> Request {
        let namespace = Some(self.namespace).filter(|_| !self.kind.is_cluster_scoped);
        Request::new(kube::api::DynamicObject::url_path(
            &self.kind.resource,
            namespace,
        ))
    }

    async fn send(
        &self,
        request: Result<hyper::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<Value, Failure> {
        let request = request.map_err(kube::Error::BuildRequest)?;
        answer(self.client.request(request)).await
    }
}

fn params() -> PatchParams {
    PatchParams::apply(WAKE_MANAGER)
}

fn is_ownership_conflict(failure: &Failure) -> bool {
    let Failure::Refused(status) = failure else {
        return false;
    };
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    causes.any(|cause| cause.reason == "FieldManagerConflict")
}

/// The means that keep every value of this object, best first.
fn means_for(object: &Value, kind: &KnownKind, reach: Reach) -> Vec<Means> {
    let mut means = Vec::new();
    if kind.has_status_subresource {
        means.extend(apply_for(object));
    }
    if reach == Reach::WholeObject {
        means.push(Means::Entry);
    }
    if kind.has_status_subresource && !kind.is_built_in() {
        means.push(Means::Annotation);
    }
    means
}

/// A claim would create a missing `status`, and a release would prune one that nobody else owns.
fn apply_for(object: &Value) -> Option<Means> {
    let entries = entries_of(object);
    if entries.is_empty() {
        return Some(Means::Release);
    }
    let has_status = object["status"]
        .as_object()
        .is_some_and(|status| !status.is_empty());
    let is_shared = entries.iter().any(|entry| {
        entry["manager"] != WAKE_MANAGER
            && entry["fieldsV1"]["f:status"]
                .as_object()
                .is_some_and(|fields| fields.keys().any(|key| key != "."))
    });
    let is_held = entries
        .iter()
        .any(|entry| entry["manager"] == WAKE_MANAGER && entry["fieldsV1"]["f:status"].is_object());
    match (has_status && is_shared, is_held) {
        (false, _) => None,
        (true, false) => Some(Means::Claim),
        (true, true) => Some(Means::Release),
    }
}

fn entries_of(object: &Value) -> &[Value] {
    let entries = object["metadata"]["managedFields"].as_array();
    entries.map_or(&[], Vec::as_slice)
}

/// The object's `managedFields` without the entry of [`Means::Entry`], or with it if it is missing.
fn toggled_entries(object: &Value, kind: &KnownKind) -> Value {
    let stored = entries_of(object);
    let mut entries = stored.to_vec();
    entries.retain(|entry| entry["manager"] != WAKE_MANAGER || !entry["subresource"].is_null());
    if entries.len() == stored.len() {
        // The API server drops an entry that owns nothing, and merges old updates but no applies.
        let phantom = json!({format!("f:{PHANTOM_ANNOTATION}"): {}});
        entries.push(json!({
            "manager": WAKE_MANAGER,
            "operation": "Apply",
            "apiVersion": kind.resource.api_version,
            "fieldsType": "FieldsV1",
            "fieldsV1": {"f:metadata": {"f:annotations": phantom}},
        }));
    } else if entries.is_empty() {
        // One empty entry is how a patch clears `managedFields`.
        entries.push(json!({}));
    }
    entries.into()
}
