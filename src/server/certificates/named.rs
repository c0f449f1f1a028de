//! One object that is known by its name.

use std::fmt;

use anyhow::{Context, Result};
use futures::stream::{BoxStream, StreamExt};
use kube::api::{Api, DynamicObject, Patch, PatchParams, PostParams};
use kube::runtime::watcher::Config;
use kube::{Client, Resource};
use serde_json::{Value, json};

use crate::client::{KnownKind, answer, watch};

const MANAGER: &str = "fixpoint";

/// It is handled as plain JSON, so that the fields of a newer Kubernetes cannot break anything.
pub(super) struct Named {
    pub name: String,
    api: Api<DynamicObject>,
    kind: KnownKind,
}

impl Named {
    /// The namespace is `None` for a cluster-scoped kind.
    pub fn new<K: Resource<DynamicType = ()>>(
        client: &Client,
        namespace: Option<&str>,
        name: String,
    ) -> Self {
        let (group, version) = (K::group(&()), K::version(&()));
        let kind = KnownKind::new(&group, &version, &K::kind(&()), Some(&K::plural(&())));
        Self {
            name,
            api: kind.api(client, namespace),
            kind,
        }
    }

    /// An item whenever the object may have changed.
    pub fn changes(&self) -> BoxStream<'static, ()> {
        let config = Config::default().fields(&format!("metadata.name={}", self.name));
        watch(self.api.clone(), config).map(drop).boxed()
    }

    pub async fn get(&self) -> Result<Option<DynamicObject>> {
        let found = answer(self.api.get_opt(&self.name)).await;
        found.with_context(|| format!("cannot read {self}"))
    }

    pub async fn create(&self, content: Value) -> Result<()> {
        let params = PostParams {
            field_manager: Some(MANAGER.into()),
            ..PostParams::default()
        };
        let object = DynamicObject::new(&self.name, &self.kind.resource).data(content);
        let created = answer(self.api.create(&params, &object)).await;
        created.map(drop).with_context(|| {
            format!("{self} is missing and cannot be created; apply the manifests again")
        })
    }

    /// Sends a strategic merge patch, which fails if the object has changed since `based_on`.
    pub async fn patch(&self, based_on: &DynamicObject, mut patch: Value) -> Result<()> {
        patch["metadata"] = json!({"resourceVersion": based_on.metadata.resource_version});
        let (params, patch) = (PatchParams::apply(MANAGER), Patch::Strategic(patch));
        let patched = answer(self.api.patch(&self.name, &params, &patch)).await;
        patched
            .map(drop)
            .with_context(|| format!("cannot update {self}"))
    }
}

impl fmt::Display for Named {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.kind.resource.kind, self.name)
    }
}
