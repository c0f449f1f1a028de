//! The objects that are measured.

use serde_json::{Value, json};

use crate::support::{ControlPlane, Objects, Status};

/// The writer. It is a controller, so that fixpoint adds no warning.
pub const OPERATOR: &str = "system:serviceaccount:team-a:operator";

/// The size of a review, which holds two revisions, and the number of list items that gives it.
#[derive(Clone, Copy)]
pub struct Size {
    pub name: &'static str,
    pub items: usize,
}

impl Size {
    const fn new(name: &'static str, items: usize) -> Self {
        Self { name, items }
    }
}

pub const SMALL: Size = Size::new("5 kB", 7);
pub const MEDIUM: Size = Size::new("80 kB", 258);
pub const TENTH_OF_LARGE: Size = Size::new("130 kB", 425);
pub const LARGE: Size = Size::new("1.3 MB", 4300);

/// The custom resources of one namespace.
pub async fn fleets(plane: &ControlPlane, namespace: &str) -> Objects {
    plane.objects(&plane.crd("Fleet", Status::Subresource).await, namespace)
}

/// A list like the resources of an Argo CD ApplicationSet.
pub fn resources(order: impl Iterator<Item = usize>) -> Value {
    let resource = |index| {
        json!({
            "group": "argoproj.io", "kind": "Application", "version": "v1alpha1",
            "namespace": "argocd", "name": format!("shop-{index:05}"),
            "status": "Synced", "health": {"status": "Healthy"},
        })
    };
    order.map(resource).collect()
}

/// Creates a fleet with a long list in its status, and returns it as stored.
pub async fn create_fleet(fleets: &Objects, size: Size) -> Value {
    let metadata = json!({"generateName": "fleet-", "labels": {"app": "shop"}});
    let fleet = json!({"metadata": metadata, "spec": {"replicas": 3}});
    let created = fleets.create(fleet).await.ok();
    let conditions = ["Progressing", "Ready"].map(|name| {
        json!({
            "type": name, "status": "True", "reason": "Reconciled", "message": "all up to date",
            "lastTransitionTime": "2026-03-01T10:00:00Z",
        })
    });
    let status = json!({"status": {
        "observedGeneration": 1, "conditions": conditions, "resources": resources(0..size.items),
    }});
    let name = created["metadata"]["name"].as_str().unwrap();
    fleets.status().merge(name, status).await.ok()
}

/// Creates a fleet with this many items in its spec, where the stamp covers them.
pub async fn create_fleet_with_long_spec(fleets: &Objects, items: usize) -> Value {
    let spec = json!({"replicas": 3, "resources": resources(0..items)});
    let fleet = json!({"metadata": {"generateName": "spec-"}, "spec": spec});
    fleets.create(fleet).await.ok()
}

pub fn with_time_changed(mut fleet: Value) -> Value {
    fleet["status"]["conditions"][1]["lastTransitionTime"] = "2026-03-01T10:00:02Z".into();
    fleet
}

/// A Pod of an ordinary web application.
pub fn pod(name: &str) -> Value {
    let probe = json!({"httpGet": {"path": "/healthz", "port": "http"}});
    let environment = ["REGION", "DATABASE", "QUEUE", "LOG_LEVEL"]
        .map(|name| json!({"name": name, "value": "a-typical-setting"}));
    let container = json!({
        "name": "app",
        "image": "registry.example.com/shop/web:1.0.0",
        "ports": [{"name": "http", "containerPort": 8080}],
        "env": environment,
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
        "readinessProbe": probe,
        "livenessProbe": probe,
    });
    json!({
        "metadata": {"name": name, "labels": {"app": name}},
        "spec": {"containers": [container]},
    })
}

/// A Deployment or StatefulSet of one such Pod.
pub fn workload(name: &str) -> Value {
    let pod = pod(name);
    let labels = &pod["metadata"]["labels"];
    let template = json!({"metadata": {"labels": labels}, "spec": pod["spec"]});
    json!({
        "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": labels}, "template": template},
    })
}

/// The patch by which a kubelet reports that such a Pod runs. `ready` is `True` or `False`.
pub fn kubelet_report(ready: &str) -> Value {
    const STARTED: &str = "2026-03-01T10:00:00Z";
    let conditions = [
        ("PodScheduled", "True"),
        ("Initialized", "True"),
        ("ContainersReady", ready),
        ("Ready", ready),
    ]
    .map(|(name, status)| json!({"type": name, "status": status, "lastTransitionTime": STARTED}));
    let container = json!({
        "name": "app", "ready": ready == "True", "restartCount": 0,
        "image": "registry.example.com/shop/web:1.0.0",
        "state": {"running": {"startedAt": STARTED}},
    });
    json!({"status": {
        "phase": "Running", "podIP": "198.51.100.7", "startTime": STARTED,
        "conditions": conditions, "containerStatuses": [container],
    }})
}
