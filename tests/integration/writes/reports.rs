//! What warnings, logs and audit annotations say, and what they keep to themselves.

use serde_json::{Value, json};

use super::clusters::{cluster, widgets};
use super::objects::{Method, controlled, merged, seconds_ago, web};
use crate::support::{ControlPlane, Objects, Reply, Status, eventually_some};

#[tokio::test]
async fn audit_warns_of_a_new_value_exactly_when_nullify_would_respell_or_sort_it() {
    let (_, audited) = widgets("audit").await;
    let (_, nullified) = widgets("nullify").await;
    let specs = [
        ("spec.hosts", json!({"hosts": ["b", "a"]})),
        ("spec.hosts", json!({"hosts": ["a", "b"]})),
        ("spec.sorted", json!({"sorted": ["b", "a"]})),
        ("spec.limits.cpu", json!({"limits": {"cpu": "1000m"}})),
        ("spec.limits.cpu", json!({"limits": {"cpu": "1"}})),
    ];
    let mut predictions = 0;
    for (path, spec) in specs {
        for metadata in [json!({}), controlled()] {
            for method in Method::ALL {
                let change = merged(&metadata, &json!({"spec": spec}));
                let [foreseen, done] = [&audited, &nullified]
                    .map(|objects| create_and_update(objects, method, &change));
                for (foreseen, done) in foreseen.await.into_iter().zip(done.await) {
                    let is_foreseen = foreseen.warnings.iter().any(|text| text.contains(path));
                    let is_rewritten = done.ok()["spec"] != spec;
                    assert_eq!(
                        is_foreseen, is_rewritten,
                        "{change} by {method:?}: {foreseen:?}"
                    );
                    assert_eq!(foreseen.ok()["spec"], spec);
                    predictions += usize::from(is_foreseen);
                }
            }
        }
    }
    assert!(predictions >= 10);
}

/// Sends these parts in a new object, and in an update of another.
async fn create_and_update(objects: &Objects, method: Method, parts: &Value) -> [Reply; 2] {
    let manifest = web(parts.clone());
    let created = match method {
        Method::Apply => objects.apply(manifest.clone()).await,
        Method::Put | Method::Merge => objects.create(manifest.clone()).await,
    };
    objects.delete("web").await.ok();
    let label = json!({"metadata": {"labels": {"a": "b"}}});
    let stored = method.create(objects, web(label)).await;
    let updated = method
        .write(objects, &stored, manifest, parts.clone())
        .await;
    objects.delete("web").await.ok();
    [created, updated]
}

#[tokio::test]
async fn no_value_reaches_the_log_or_an_audit_annotation_not_even_as_part_of_a_path() {
    const SECRET: &str = "hunter2";
    let cluster = cluster().await;
    let keyed = json!({
        "type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["key"],
        "items": {
            "type": "object", "required": ["key"], "properties": {"key": {"type": "string"}},
            "x-kubernetes-preserve-unknown-fields": true,
        },
    });
    let section = json!({
        "type": "object", "properties": {"apiKeys": keyed},
        "x-kubernetes-preserve-unknown-fields": true,
    });
    let mut crd = ControlPlane::schemaless_crd("example.com", "Keyring", Status::Inline);
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "properties": {"spec": section, "status": section}});
    let kind = cluster.define(crd).await;

    let changes: [fn(u32) -> Value; 7] = [
        |n| json!({"spec": {"apiKeys": [{"key": SECRET, "uses": n}]}}),
        |n| json!({"spec": {"users": [{"name": SECRET, "uses": n}]}}),
        |n| json!({"spec": {"hosts": [{"id": SECRET, "uses": n}, {"id": "a"}]}}),
        |n| json!({"spec": {"seenAt": format!("{SECRET}-{n}")}}),
        |n| json!({"status": {"apiKeys": [{"key": SECRET, "uses": n}]}}),
        |n| json!({"status": {"apiKeys": [{"key": SECRET, "lastUpdated": seconds_ago(n.into())}]}}),
        |n| json!({"status": {"users": [{"name": SECRET, "lastUpdated": seconds_ago(n.into())}]}}),
    ];
    for mode in ["audit", "nullify", "reject"] {
        let namespace = cluster.namespace(mode).await;
        let objects = cluster.objects(&kind, &namespace);
        for (index, change) in changes.iter().enumerate() {
            let name = format!("keyring-{index}");
            let named = json!({"metadata": {"name": name}});
            objects.create(merged(&change(9), &named)).await.ok();
            let reply = objects.merge(&name, change(1)).await;
            assert!(reply.is_ok() || reply.code == 403, "{reply:?}");
        }
        let told = eventually_some("each update is logged and audited", async || {
            let mut records = cluster.webhook.records();
            records
                .retain(|record| record["namespace"] == namespace && record["kind"] == "Keyring");
            let mut events = cluster.audit_events();
            events.retain(|event| {
                let object = &event["objectRef"];
                object["namespace"] == namespace && object["resource"] == "keyrings"
            });
            let is_complete = records.len().min(events.len()) >= 2 * changes.len();
            let annotations = events.iter().map(|event| event["annotations"].clone());
            is_complete.then(|| Value::from_iter(records.into_iter().chain(annotations)))
        });
        let told = told.await.to_string();
        assert!(told.contains("spec.apiKeys"), "{told}");
        assert!(!told.contains(SECRET), "in {mode}: {told}");
    }
}
