//! The cluster that the doctor examines, as far as the user may read it.

use std::pin::pin;

use futures::StreamExt;
use kube::api::{Api, DynamicObject, ListParams};
use kube::{Client, ResourceExt};

use super::installation::Installation;
use crate::cli::namespace::{Metadata, Namespace, objects};
use crate::client::{Failure, KnownKind, answer};
use crate::names::{MODE_LABEL, split_api_version};
use crate::rules::Policy;

pub(super) struct Patient {
    pub client: Client,
    /// Every version of every kind.
    pub served: Vec<KnownKind>,
    /// The namespaced kinds that the webhook reviews.
    pub kinds: Vec<KnownKind>,
    /// The one that the user named, or else all that have a mode label.
    pub namespaces: Vec<Namespace>,
    pub installation: Option<Installation>,
}

impl Patient {
    /// The name of an object that the webhook does not leave alone, and that `is_wanted` accepts.
    pub async fn find_object(
        &self,
        namespace: &Namespace,
        kind: &KnownKind,
        is_wanted: impl Fn(&Metadata) -> bool,
    ) -> Option<String> {
        let mut listed = pin!(objects::<Metadata>(
            kind.api(&self.client, Some(&namespace.name))
        ));
        while let Some(Ok(object)) = listed.next().await {
            let is_off = object
                .labels()
                .get(MODE_LABEL)
                .is_some_and(|mode| mode == "off");
            if !is_off && object.metadata.deletion_timestamp.is_none() && is_wanted(&object) {
                return Some(object.name_any());
            }
        }
        None
    }

    pub fn api(&self, namespace: &Namespace, kind: &KnownKind) -> Api<DynamicObject> {
        kind.api(&self.client, Some(&namespace.name))
    }
}

/// The namespaces that have a mode label, whatever its value.
pub(super) async fn labelled_namespaces(client: &Client) -> Result<Vec<Namespace>, Failure> {
    let api = Api::<k8s_openapi::api::core::v1::Namespace>::all(client.clone());
    let list = answer(api.list_metadata(&ListParams::default().labels(MODE_LABEL))).await?;
    let living = list
        .into_iter()
        .filter(|it| it.metadata.deletion_timestamp.is_none());
    let namespaces = living.map(|namespace| Namespace {
        name: namespace.name_any(),
        labels: namespace.metadata.labels,
    });
    Ok(namespaces.collect())
}

pub(super) fn write_policy_kind() -> KnownKind {
    let (group, version) = split_api_version(Policy::API_VERSION);
    KnownKind::new(group, version, Policy::KIND, Some("writepolicies"))
}
