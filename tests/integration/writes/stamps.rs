//! When the stamp is set, kept and dropped.

use serde_json::json;

use super::clusters::{cluster, widget_kind, widgets};
use super::objects::{
    assert_held, deployment, merged, ready_at, stamp, true_stamp, web, with_stamp,
};
use crate::support::{Kind, Status};

#[tokio::test]
async fn the_stamp_follows_content_and_nothing_else() {
    let (_, widgets) = widgets("nullify").await;
    let first = widgets
        .create(web(
            json!({"spec": {"hosts": ["a", "b"], "limits": {"memory": "1Gi"}, "seenAt": "1"}}),
        ))
        .await
        .ok();
    assert_eq!(stamp(&first), Some(&*true_stamp(&first)));
    let twin = json!({
        "metadata": {"name": "twin"},
        "spec": {"hosts": ["b", "a"], "limits": {"memory": 1 << 30}, "seenAt": "2"},
    });
    assert_eq!(stamp(&widgets.apply(twin).await.ok()), stamp(&first));
    assert_eq!(
        stamp(&widgets.status().merge("web", ready_at(0)).await.ok()),
        stamp(&first)
    );

    let mut previous = first;
    for change in [
        json!({"spec": {"size": 1}}),
        json!({"metadata": {"labels": {"a": "b"}}}),
        json!({"metadata": {"annotations": null, "labels": null}}),
    ] {
        let result = widgets.merge("web", change).await.ok();
        assert_ne!(stamp(&result), stamp(&previous));
        assert_eq!(stamp(&result), Some(&*true_stamp(&result)));
        previous = result;
    }
}

#[tokio::test]
async fn the_stamp_can_be_asked_for_but_not_forged_or_removed() {
    let cluster = cluster().await;
    let namespace = cluster.plain_namespace().await;
    let widgets = cluster.objects(&widget_kind().await, &namespace);
    let unstamped = widgets
        .create(web(json!({"spec": {"seenAt": "1"}})))
        .await
        .ok();
    cluster.set_mode(&namespace, Some("nullify")).await;
    assert_held(&unstamped, widgets.put(unstamped.clone()).await);
    assert_held(
        &unstamped,
        widgets.merge("web", json!({"spec": {"seenAt": "2"}})).await,
    );

    let stamped = widgets.merge("web", with_stamp(Some("please"))).await.ok();
    assert_eq!(stamp(&stamped), Some(&*true_stamp(&stamped)));
    assert_held(
        &stamped,
        widgets
            .manager("forger")
            .merge("web", with_stamp(Some("v1:sha256:00")))
            .await,
    );
    assert_held(&stamped, widgets.merge("web", with_stamp(None)).await);
}

#[tokio::test]
async fn scaling_leaves_the_stamp_stale_but_raises_the_generation() {
    let cluster = cluster().await;
    let deployments = cluster.objects(&Kind::deployment(), &cluster.namespace("nullify").await);
    let created = deployments.create(deployment("app:1")).await.ok();
    deployments
        .subresource("scale")
        .merge("web", json!({"spec": {"replicas": 3}}))
        .await
        .ok();
    let scaled = deployments.get("web").await.ok();
    assert_eq!(
        (stamp(&scaled), &scaled["metadata"]["generation"]),
        (stamp(&created), &json!(2))
    );
    // To refresh it in a write that changes nothing would raise the generation again.
    assert_held(&scaled, deployments.put(scaled.clone()).await);
    assert_ne!(
        stamp(
            &deployments
                .merge("web", with_stamp(Some("please")))
                .await
                .ok()
        ),
        stamp(&created)
    );
}

#[tokio::test]
async fn an_object_labelled_off_loses_its_stamp_and_is_left_alone() {
    let (_, widgets) = widgets("reject").await;
    widgets
        .create(web(json!({"spec": {"seenAt": "1"}})))
        .await
        .ok();
    assert_eq!(
        stamp(
            &widgets
                .merge(
                    "web",
                    json!({"metadata": {"labels": {"fixpoint.dev/mode": "off"}}})
                )
                .await
                .ok()
        ),
        None
    );
    assert_eq!(
        widgets
            .merge("web", json!({"spec": {"seenAt": "2"}}))
            .await
            .ok()["spec"]["seenAt"],
        "2"
    );
    assert!(
        stamp(
            &widgets
                .merge("web", json!({"metadata": {"labels": null}}))
                .await
                .ok()
        )
        .is_some()
    );
}

#[tokio::test]
async fn a_policy_can_leave_a_kind_unstamped_and_still_hold_its_writes() {
    let cluster = cluster().await;
    let objects = cluster.objects(
        &cluster.crd("Unstamped", Status::Inline).await,
        &cluster.namespace("nullify").await,
    );
    let stored = objects
        .create(merged(
            &web(json!({"spec": {"seenAt": "1"}})),
            &with_stamp(Some("copied")),
        ))
        .await
        .ok();
    assert_eq!(stamp(&stored), None);
    assert_held(
        &stored,
        objects.merge("web", json!({"spec": {"seenAt": "2"}})).await,
    );
}

#[tokio::test]
async fn an_object_with_no_room_for_a_stamp_is_stored_without_one() {
    let (_, widgets) = widgets("nullify").await;
    let full = json!({"metadata": {"annotations": {"a": "x".repeat((256 << 10) - 50)}}});
    assert_eq!(stamp(&widgets.create(web(full)).await.ok()), None);
}

#[tokio::test]
async fn a_workloads_stamp_is_true_of_the_object_as_stored() {
    let cluster = cluster().await;
    let namespace = cluster.namespace("reject").await;
    for kind in ["Deployment", "StatefulSet", "DaemonSet"] {
        let objects = cluster.objects(
            &Kind::new("apps/v1", kind, &format!("{}s", kind.to_lowercase())),
            &namespace,
        );
        let created = objects.create(deployment("app:1")).await.ok();
        let changed = objects
            .strategic_merge("web", deployment("app:2"))
            .await
            .ok();
        for stored in [&created, &changed] {
            assert_eq!(stamp(stored), Some(&*true_stamp(stored)), "{kind}");
        }
        let from_scratch = objects.put(deployment("app:2")).await.ok();
        assert_eq!(
            from_scratch["metadata"]["generation"], changed["metadata"]["generation"],
            "{kind}"
        );
    }
}
