//! What becomes of writes on a real API server.

mod cases;
mod controllers;
mod holding;
mod modes;
mod other_webhooks;
mod ownership;
mod parts;
mod spelling;
mod stamps;

use fixpoint::names::STAMP_ANNOTATION;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::support::{Cluster, Kind, Objects, Plane, Reply, Serve, Status};

const POLICIES: &str = r#"
apiVersion: fixpoint.dev/v1alpha1
kind: WritePolicy
metadata: {name: widgets}
spec:
  match: [{group: example.com, kind: "*"}]
  rules:
    - {path: spec.hosts, treatAs: unordered}
    - {path: spec.sorted, treatAs: unordered, rewrite: true}
    - {path: "spec.limits.*", treatAs: quantity}
    - {path: spec.seenAt, treatAs: volatile, maxStaleness: never}
    - {path: spec.load, treatAs: volatile, tolerance: 5%, maxStaleness: never}
    - {path: status.beat, treatAs: volatile, maxStaleness: 3s}
    - {path: spec.beat, treatAs: volatile, maxStaleness: 1h}
    - {path: 'metadata.annotations["example.com/seen-at"]', treatAs: volatile, maxStaleness: never}
---
apiVersion: fixpoint.dev/v1alpha1
kind: WritePolicy
metadata: {name: unstamped}
spec:
  match: [{group: example.com, kind: Unstamped}]
  stamp: false
"#;

/// One cluster for these tests, with its policies in place from the start.
async fn cluster() -> &'static Cluster {
    static CLUSTER: OnceCell<Cluster> = OnceCell::const_new();
    CLUSTER
        .get_or_init(|| {
            Cluster::start(
                Plane::default().audit_log(),
                Serve::default().policy(POLICIES),
            )
        })
        .await
}

/// A fresh namespace in this mode, and its custom resources of a kind with a status subresource.
async fn widgets(mode: &str) -> (String, Objects) {
    let cluster = cluster().await;
    let namespace = cluster.namespace(mode).await;
    let widgets = cluster.objects(&widget_kind().await, &namespace);
    (namespace, widgets)
}

async fn widget_kind() -> Kind {
    cluster().await.crd("Widget", Status::Subresource).await
}

/// An object named `web` with these parts.
fn web(parts: Value) -> Value {
    merged(&json!({"metadata": {"name": "web"}}), &parts)
}

fn merged(object: &Value, patch: &Value) -> Value {
    let mut object = object.clone();
    json_patch::merge(&mut object, patch);
    object
}

/// A status whose one condition has this transition time, in seconds past some minute.
fn ready_at(second: u32) -> Value {
    let time = format!("2026-03-01T10:00:{second:02}Z");
    json!({"status": {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": time}]}})
}

fn deployment(image: &str) -> Value {
    let pod = json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "app", "image": image}]}});
    web(json!({"spec": {"selector": {"matchLabels": {"app": "web"}}, "template": pod}}))
}

fn seconds_ago(seconds: i64) -> String {
    format!(
        "{:.0}",
        Timestamp::now() - SignedDuration::from_secs(seconds)
    )
}

fn version(object: &Value) -> &str {
    object["metadata"]["resourceVersion"]
        .as_str()
        .expect("a stored object")
}

fn stamp(object: &Value) -> Option<&str> {
    object["metadata"]["annotations"][STAMP_ANNOTATION].as_str()
}

fn with_stamp(stamp: Option<&str>) -> Value {
    json!({"metadata": {"annotations": {STAMP_ANNOTATION: stamp}}})
}

/// The write succeeded, and the object is the stored one to the last field, `resourceVersion` included.
#[track_caller]
fn assert_held(stored: &Value, reply: Reply) {
    assert_eq!(&reply.ok(), stored);
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Method {
    Put,
    Merge,
    Apply,
}

impl Method {
    const ALL: [Self; 3] = [Self::Put, Self::Merge, Self::Apply];

    async fn create(self, objects: &Objects, object: Value) -> Value {
        if self == Self::Apply {
            objects.apply(object).await
        } else {
            objects.create(object).await
        }
        .ok()
    }

    /// Writes as a client does that wants `manifest`, and would get there from `stored` by the merge patch `change`.
    async fn write(
        self,
        objects: &Objects,
        stored: &Value,
        manifest: Value,
        change: Value,
    ) -> Reply {
        match self {
            Self::Put => objects.put(merged(stored, &change)).await,
            Self::Merge => {
                objects
                    .merge(stored["metadata"]["name"].as_str().unwrap(), change)
                    .await
            }
            Self::Apply => objects.apply(manifest).await,
        }
    }
}
