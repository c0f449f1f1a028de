//! Reads an object, and sends it a wake that is conditional on what was read.

use kube::api::{DynamicObject, GetParams, Patch, PatchParams};
use kube::core::Request;
use kube::{Client, Resource};
use serde::Deserialize;
use serde_json::{Value, json};

use super::means::{Claims, Means, PHANTOM_ANNOTATION, Reach};
use crate::client::errors::{Failure, answer};
use crate::client::kinds::KnownKind;
use crate::json::{Document, Node};
use crate::names::WAKE_MANAGER;

/// How often [`Sleeper::wake_now`] tries on an object that others keep writing.
const ATTEMPTS: usize = 5;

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

/// An object as the API server gave it. It stays text, which takes a tenth of the memory.
pub(crate) struct Snapshot {
    pub metadata: Metadata,
    text: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Metadata {
    pub uid: String,
    pub resource_version: String,
}

impl Snapshot {
    fn parse(text: String) -> kube::Result<Self> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Metadata,
        }

        let Object { metadata } = serde_json::from_str(&text).map_err(kube::Error::SerdeError)?;
        Ok(Self { metadata, text })
    }

    fn document(&self) -> Result<Document<'_>, Failure> {
        Document::parse(&self.text).map_err(|cause| Failure::Broken(cause.to_string()))
    }

    /// Whether the two agree on all that an apply of [`Claims`] could touch.
    fn has_values_of(&self, other: &Self) -> Result<bool, Failure> {
        let (own, other) = (self.document()?, other.document()?);
        let agree = |path: &[&str]| Node::both_equal(own.root().at(path), other.root().at(path));
        Ok(agree(&["status"]) && agree(&["metadata", "annotations"]))
    }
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
    pub async fn read(&self) -> Result<Option<Snapshot>, Failure> {
        let object = match self.reach {
            Reach::Status => {
                let nothing = Patch::Merge(json!({}));
                self.patch_status(&params().dry_run(), &nothing).await
            }
            Reach::WholeObject => {
                let request = self.request().get(self.name, &GetParams::default());
                self.send(request).await
            }
        };
        match object {
            Err(failure) if failure.is_not_found() => Ok(None),
            object => object.map(Some),
        }
    }

    /// Wakes the object if it still has the uid and the `resourceVersion` that were read.
    pub async fn wake(&self, object: &Snapshot) -> Result<Woken, Failure> {
        let candidates = Means::for_object(object.document()?.root(), self.kind, self.reach);
        let mut refusal = None;
        for means in candidates {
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

    async fn try_means(&self, means: Means, object: &Snapshot) -> Result<Woken, Failure> {
        let written = match means {
            Means::Apply(claims) => {
                let apply = Patch::Apply(self.body(object, claims));
                self.patch_status(&params(), &apply).await?
            }
            Means::TryApply(claims) => {
                let apply = Patch::Apply(self.body(object, claims));
                let trial = self.patch_status(&params().dry_run(), &apply).await?;
                if !trial.has_values_of(object)? {
                    return Ok(Woken::Impossible);
                }
                self.patch_status(&params(), &apply).await?
            }
            Means::Entries(entries) => {
                let mut body = self.body(object, Claims::default());
                body["metadata"]["managedFields"] = entries;
                let request = self
                    .request()
                    .patch(self.name, &params(), &Patch::Merge(body));
                self.send(request).await?
            }
        };
        let resource_version = written.metadata.resource_version;
        if resource_version == object.metadata.resource_version {
            return Ok(Woken::Impossible);
        }
        Ok(Woken::Sent { resource_version })
    }

    fn body(&self, object: &Snapshot, claims: Claims) -> Value {
        let mut body = json!({
            "apiVersion": self.kind.resource.api_version,
            "kind": self.kind.resource.kind,
            "metadata": {
                "name": self.name,
                "uid": object.metadata.uid,
                "resourceVersion": object.metadata.resource_version,
            },
        });
        if claims.status {
            body["status"] = json!({});
        }
        if claims.annotation {
            body["metadata"]["annotations"] = json!({PHANTOM_ANNOTATION: ""});
        }
        body
    }

    async fn patch_status(
        &self,
        params: &PatchParams,
        patch: &Patch<Value>,
    ) -> Result<Snapshot, Failure> {
        let request = self.request();
        self.send(request.patch_subresource("status", self.name, params, patch))
            .await
    }

    fn request(&self) -> Request {
        let namespace = Some(self.namespace).filter(|_| !self.kind.is_cluster_scoped);
        Request::new(DynamicObject::url_path(&self.kind.resource, namespace))
    }

    async fn send(
        &self,
        request: Result<hyper::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<Snapshot, Failure> {
        let request = request.map_err(kube::Error::BuildRequest)?;
        let text = answer(self.client.request_text(request)).await?;
        Ok(Snapshot::parse(text)?)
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
