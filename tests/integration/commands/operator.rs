//! A small controller that is driven by watch events alone.

use std::time::Duration;

use futures::StreamExt;
use kube::api::{Api, ApiResource, DynamicObject};
use kube::core::GroupVersion;
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::support::{ControlPlane, Kind, Objects, Reply};

pub const MANAGER: &str = "widget-operator";
/// Keeps a hot loop from taking the whole machine.
const PACE: Duration = Duration::from_millis(50);

/// What one reconcile is given.
pub struct Reconcile {
    /// These two write as [`MANAGER`].
    pub objects: Objects,
    pub config_maps: Objects,
    pub object: Value,
    /// How many reconciles came before this one.
    pub number: usize,
}

impl Reconcile {
    pub async fn set_status(&self, status: Value) -> Reply {
        let patch = json!({"status": status});
        self.objects.status().merge("web", patch).await
    }
}

/// Calls `reconcile` for each event about the object `web`, until the result is dropped. An event
/// for the revision that `reconcile` returns is filtered out.
pub fn start<Done>(
    plane: &ControlPlane,
    kind: &Kind,
    namespace: &str,
    reconcile: impl Fn(Reconcile) -> Done + Send + 'static,
) -> JoinSet<()>
where
    Done: Future<Output = Option<Reply>> + Send,
{
    let version: GroupVersion = kind.api_version.parse().unwrap();
    let resource = ApiResource::from_gvk_with_plural(&version.with_kind(&kind.kind), &kind.plural);
    let api = Api::<DynamicObject>::namespaced_with(plane.client(), namespace, &resource);
    let objects = plane.objects(kind, namespace).manager(MANAGER);
    let config_maps = plane
        .objects(&Kind::config_map(), namespace)
        .manager(MANAGER);
    let mut task = JoinSet::new();
    // Like a work queue, this channel merges the events that come during a reconcile.
    let (sender, mut latest) = tokio::sync::watch::channel(Value::Null);
    let config = watcher::Config::default().fields("metadata.name=web");
    let mut events = watcher(api, config)
        .default_backoff()
        .applied_objects()
        .boxed();
    task.spawn(async move {
        while let Some(event) = events.next().await {
            if let Ok(object) = event {
                sender.send_replace(json!(object));
            }
        }
    });
    task.spawn(async move {
        let mut filtered = Value::Null;
        let mut number = 0;
        while latest.changed().await.is_ok() {
            let object = latest.borrow_and_update().clone();
            if object["metadata"]["resourceVersion"] == filtered {
                continue;
            }
            let done = reconcile(Reconcile {
                objects: objects.clone(),
                config_maps: config_maps.clone(),
                object,
                number,
            });
            if let Some(reply) = done.await {
                filtered = reply.body["metadata"]["resourceVersion"].clone();
            }
            number += 1;
            tokio::time::sleep(PACE).await;
        }
    });
    task
}
