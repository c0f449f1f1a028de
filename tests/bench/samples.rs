//! The objects that are measured, and their reviews as a real API server sends them.

use hyper::body::Bytes;
use serde_json::{Value, json};

use crate::rivals::Rivals;
use crate::support::{Cluster, Kind, Objects, Status, let_a_second_pass};

/// How many items make a review of about 5 kB, 80 kB, 130 kB and 1.3 MB.
pub const ITEMS: [usize; 4] = [7, 258, 425, 4300];

/// One review of each size for each kind of write.
#[derive(Default)]
pub struct Recordings {
    pub time_changed: Vec<Bytes>,
    pub permuted: Vec<Bytes>,
    /// Here the items are in `spec`, so that the stamp covers them all.
    pub real: Vec<Bytes>,
}

pub async fn kind(cluster: &Cluster) -> Kind {
    cluster.crd("Fleet", Status::Subresource).await
}

/// Like the resources of an Argo CD ApplicationSet.
fn resources(order: impl Iterator<Item = usize>) -> Value {
    let resource = |index| {
        json!({
            "group": "argoproj.io", "kind": "Application", "version": "v1alpha1", "namespace": "argocd",
            "name": format!("shop-{index:05}"), "status": "Synced", "health": {"status": "Healthy"},
        })
    };
    order.map(resource).collect()
}

/// Creates an object with this many items in its status, and returns it as stored.
pub async fn create(objects: &Objects, items: usize) -> Value {
    let name = format!("fleet-{items}");
    objects
        .create(
            json!({"metadata": {"name": name, "labels": {"app": "shop"}}, "spec": {"replicas": 3}}),
        )
        .await
        .ok();
    let conditions = ["Progressing", "Ready"].map(|name| {
        json!({"type": name, "status": "True", "reason": "Reconciled", "message": "all up to date", "lastTransitionTime": "2026-03-01T10:00:00Z"})
    });
    let status = json!({"status": {"observedGeneration": 1, "conditions": conditions, "resources": resources(0..items)}});
    objects.status().merge(&name, status).await.ok()
}

pub fn with_time_changed(mut object: Value) -> Value {
    object["status"]["conditions"][1]["lastTransitionTime"] = "2026-03-01T10:00:02Z".into();
    object
}

pub async fn record(cluster: &Cluster, rivals: &Rivals) -> Recordings {
    let objects = cluster
        .objects(&kind(cluster).await, &rivals.recorded)
        .through(cluster.client_as(crate::rivals::OPERATOR));
    let mut recordings = Recordings::default();
    for items in ITEMS {
        let mut stored = create(&objects, items).await;
        let spec = json!({"replicas": 3, "resources": resources(0..items + 3)});
        let mut with_large_spec = objects
            .create(json!({"metadata": {"name": format!("spec-{items}")}, "spec": spec}))
            .await
            .ok();
        let_a_second_pass().await;

        objects
            .status()
            .dry_run()
            .put(with_time_changed(stored.clone()))
            .await
            .ok();
        recordings.time_changed.push(rivals.last_recorded());
        // A prime stride leaves no item beside its old neighbour.
        stored["status"]["resources"] =
            resources((0..items).map(|index| (index * 7919 + 3) % items));
        objects.status().dry_run().put(stored).await.ok();
        recordings.permuted.push(rivals.last_recorded());
        with_large_spec["spec"]["replicas"] = 4.into();
        objects.dry_run().put(with_large_spec).await.ok();
        recordings.real.push(rivals.last_recorded());
    }
    recordings
}
