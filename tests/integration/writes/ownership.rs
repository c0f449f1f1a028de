//! Server-side apply, and who owns which field afterwards.

use serde_json::{Value, json};

use super::clusters::{cluster, widgets};
use super::objects::{assert_held, merged, owners, ready_at, stamp, web};
use crate::support::{Kind, let_a_second_pass};

#[tokio::test]
async fn a_claim_made_beside_a_volatile_change_is_kept() {
    let (_, widgets) = widgets("nullify").await;
    let (a, b) = (
        widgets.manager("a"),
        widgets.manager("b").with("force=true"),
    );
    a.apply(web(
        json!({"spec": {"size": 1, "colour": "red", "seenAt": "1"}}),
    ))
    .await
    .ok();
    b.apply(web(json!({"spec": {"size": 1, "seenAt": "2"}})))
        .await
        .ok();
    // Had b's claim been undone, this would delete the field.
    assert_eq!(
        a.apply(web(json!({"spec": {"colour": "red"}}))).await.ok()["spec"]["size"],
        1
    );
}

#[tokio::test]
async fn a_claim_to_a_volatile_field_alone_is_stored_once() {
    let (_, widgets) = widgets("nullify").await;
    let manifest = |time| web(json!({"spec": {"seenAt": time}}));
    widgets.manager("a").apply(manifest("1")).await.ok();
    let b = widgets.manager("b").with("force=true");
    let claimed = b.apply(manifest("2")).await.ok();
    assert_eq!(owners(&claimed, "/f:spec/f:seenAt"), ["b"]);
    assert_held(&claimed, b.apply(manifest("3")).await);
}

#[tokio::test]
async fn two_appliers_that_differ_only_in_volatile_values_come_to_rest() {
    let (_, widgets) = widgets("nullify").await;
    widgets.create(web(json!({"spec": {"size": 1}}))).await.ok();
    let [a, b] = ["a", "b"].map(|manager| widgets.status().manager(manager).with("force=true"));
    // Each takes the time from the other, until there is evidence of a fight. Then they share it.
    let mut shared = Value::Null;
    for (second, applier) in (0..8).zip([&a, &b].into_iter().cycle()) {
        shared = applier.apply(web(ready_at(second))).await.ok();
    }
    let_a_second_pass().await;
    assert_held(&shared, a.apply(web(ready_at(8))).await);
    assert_held(&shared, b.apply(web(ready_at(9))).await);
    let time = "/f:status/f:conditions";
    assert_eq!(owners(&shared, time), ["a", "b"]);
}

#[tokio::test]
async fn a_respelling_inside_a_real_write_takes_no_field_from_its_applier() {
    let (_, widgets) = widgets("nullify").await;
    let applier = widgets.manager("applier");
    applier
        .apply(web(json!({"spec": {"limits": {"cpu": "1"}}})))
        .await
        .ok();
    widgets
        .manager("editor")
        .merge(
            "web",
            json!({"spec": {"size": 2, "limits": {"cpu": "1000m"}}}),
        )
        .await
        .ok();
    // It would conflict if the editor now owned the limit.
    let result = applier
        .apply(web(json!({"spec": {"limits": {"cpu": "2"}}})))
        .await
        .ok();
    assert_eq!(result["spec"], json!({"size": 2, "limits": {"cpu": "2"}}));
}

#[tokio::test]
async fn what_an_applier_sends_is_stored_as_sent_unless_the_rule_insists() {
    let (_, widgets) = widgets("nullify").await;
    let manifest = web(json!({"spec": {"hosts": ["b", "a"], "limits": {"cpu": "1000m"}}}));
    assert_eq!(
        widgets.manager("a").apply(manifest.clone()).await.ok()["spec"],
        manifest["spec"]
    );
    // Conflicts are found before admission, so a sorted list would make this one.
    widgets.manager("b").apply(manifest).await.ok();
    let insisted = widgets
        .manager("c")
        .apply(web(json!({"spec": {"sorted": ["b", "a"]}})))
        .await
        .ok();
    assert_eq!(insisted["spec"]["sorted"], json!(["a", "b"]));
}

#[tokio::test]
async fn a_client_can_still_clear_managed_fields() {
    let (_, widgets) = widgets("nullify").await;
    let stored = widgets.create(web(json!({"spec": {"size": 1}}))).await.ok();
    let cleared = widgets
        .merge("web", json!({"metadata": {"managedFields": [{}]}}))
        .await
        .ok();
    assert_eq!(cleared["metadata"].get("managedFields"), None);
    assert_eq!(stamp(&cleared), stamp(&stored));
}

#[tokio::test]
async fn kubectl_can_still_move_from_client_side_to_server_side_apply() {
    let (namespace, widgets) = widgets("nullify").await;
    let apply = async |flags: &[&str], spec| {
        let manifest = web(json!({"apiVersion": "example.com/v1", "kind": "Widget", "spec": spec}));
        cluster()
            .await
            .kubectl_with_input(
                &[&["apply", "-n", &namespace, "-f", "-"], flags].concat(),
                &manifest.to_string(),
            )
            .await
            .ok();
    };
    apply(&[], json!({"size": 1, "colour": "red"})).await;
    apply(&["--server-side"], json!({"size": 1, "colour": "red"})).await;
    apply(&["--server-side"], json!({"size": 1})).await;
    assert_eq!(widgets.get("web").await.ok()["spec"], json!({"size": 1}));
}

#[tokio::test]
async fn an_applier_can_let_go_of_a_field_that_the_server_keeps() {
    let cluster = cluster().await;
    let services = cluster.objects(
        &Kind::new("v1", "Service", "services"),
        &cluster.namespace("nullify").await,
    );
    let with_port = |port: Value| {
        web(json!({"spec": {"type": "NodePort", "ports": [merged(&json!({"port": 80}), &port)]}}))
    };
    // The server allocates from the top of the range, so these two are free.
    services
        .manager("a")
        .apply(with_port(json!({"nodePort": 30001})))
        .await
        .ok();
    services.manager("a").apply(with_port(json!({}))).await.ok();
    let taken = services
        .manager("b")
        .apply(with_port(json!({"nodePort": 30002})))
        .await
        .ok();
    assert_eq!(taken["spec"]["ports"][0]["nodePort"], 30002);
}
