//! The gate and the example controller, on a real API server.

#[path = "../../../examples/gate.rs"]
#[expect(dead_code, reason = "its `main` is not called")]
mod example;

use std::time::Duration;

use fixpoint::gate::{Gate, Next, Outcome, Reason};
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::JoinSet;

use crate::support::{self, Cluster, Kind, Objects, PATIENCE, Plane, Serve, repository};

struct Controller {
    log: UnboundedReceiver<String>,
    _task: JoinSet<()>,
}

impl Controller {
    async fn start(cluster: &Cluster, namespace: &str, max_interval: Duration) -> (Self, Objects) {
        let crd = std::fs::read_to_string(repository("examples/gadget-crd.yaml")).unwrap();
        let gadgets = cluster.objects(
            &cluster.define(serde_saphyr::from_str(&crd).unwrap()).await,
            namespace,
        );
        let ((sender, log), mut task) = (unbounded_channel(), JoinSet::new());
        let api = kube::Api::namespaced(cluster.client(), namespace);
        task.spawn(example::run(api, max_interval, move |line| {
            _ = sender.send(line)
        }));
        (Self { log, _task: task }, gadgets)
    }

    /// What it does next with the gadget.
    async fn next(&mut self) -> String {
        loop {
            let line = tokio::time::timeout(PATIENCE, self.log.recv())
                .await
                .expect("the controller wakes")
                .unwrap();
            if let Some(outcome) = line.strip_prefix("web: ") {
                return outcome.into();
            }
        }
    }

    async fn next_run(&mut self) -> String {
        loop {
            match self.next().await {
                outcome if outcome == "skipped" => {}
                outcome => return outcome,
            }
        }
    }
}

#[tokio::test]
async fn skips_what_is_the_same_and_reconciles_every_change() {
    let mut cluster = Cluster::start(Plane::default(), Serve::default()).await;
    let namespace = cluster.namespace("nullify").await;
    let (mut controller, gadgets) =
        Controller::start(&cluster, &namespace, Duration::from_secs(3600)).await;
    let gadget = json!({"metadata": {"name": "web"}, "spec": {"replicas": 1}});
    let stamp = gadgets.create(gadget.clone()).await.ok()["metadata"]["annotations"].clone();
    assert_eq!(controller.next().await, "reconciled (first seen)");
    assert_eq!(controller.next().await, "skipped", "its own status write");

    gadgets.delete("web").await.ok();
    assert_eq!(
        gadgets.create(gadget).await.ok()["metadata"]["annotations"],
        stamp
    );
    assert_eq!(
        controller.next_run().await,
        "reconciled (deleted and created again)"
    );
    assert_eq!(controller.next().await, "skipped");
    gadgets
        .status()
        .merge("web", json!({"status": {"note": "nobody reads this"}}))
        .await
        .ok();
    assert_eq!(controller.next().await, "skipped");

    // The example reads only status.phase.
    for status in ["False", "True"] {
        gadgets
            .status()
            .merge(
                "web",
                json!({"status": {"conditions": [{"type": "Ready", "status": status}]}}),
            )
            .await
            .ok();
        assert_eq!(
            controller.next_run().await,
            "reconciled (the status changed)"
        );
    }

    cluster
        .kubectl(&["scale", "gadget/web", "--replicas=2", "-n", &namespace])
        .await
        .ok();
    assert_eq!(
        controller.next_run().await,
        "reconciled (the generation changed)"
    );

    cluster.webhook.process.kill();
    let edits = [
        (
            json!({"spec": {"replicas": 3}}),
            "reconciled (the generation changed)",
        ),
        (
            json!({"metadata": {"labels": {"tier": "gold"}}}),
            "reconciled (the content changed under a stale stamp)",
        ),
    ];
    for (edit, outcome) in edits {
        assert_eq!(
            gadgets.merge("web", edit).await.ok()["metadata"]["annotations"],
            stamp
        );
        assert_eq!(controller.next_run().await, outcome);
    }
    assert_eq!(gadgets.get("web").await.ok()["status"]["replicas"], 3);
}

#[tokio::test]
async fn comes_back_at_its_maximum_interval_after_failures_and_after_skips() {
    let cluster = support::shared().await;
    let namespace = cluster.namespace("nullify").await;
    let (mut controller, gadgets) =
        Controller::start(cluster, &namespace, Duration::from_secs(2)).await;
    gadgets
        .create(json!({"metadata": {"name": "web"}, "spec": {"replicas": 1, "broken": true}}))
        .await
        .ok();
    assert_eq!(
        controller.next().await,
        "failed (first seen), next in 1s: the gadget is broken"
    );
    for _ in 0..3 {
        assert_eq!(
            controller.next().await,
            "failed (the last reconcile failed), next in 2s: the gadget is broken"
        );
    }
    gadgets
        .merge("web", json!({"spec": {"broken": false}}))
        .await
        .ok();
    while controller.next_run().await.starts_with("failed") {}
    // Its own status write is skipped in between, and must not cancel the timer.
    assert_eq!(
        controller.next_run().await,
        "reconciled (the maximum interval passed)"
    );
}

#[tokio::test]
async fn metadata_alone_skips_by_the_webhooks_stamp_and_never_by_a_copy() {
    let cluster = support::shared().await;
    let gate = Gate::new(Duration::from_secs(3600)).reading_metadata_only();
    let reason = async |namespace: &str| {
        let api = kube::Api::<ConfigMap>::namespaced(cluster.client(), namespace);
        let metadata = api.get_metadata("web").await.unwrap();
        let reconcile = async |_| Ok::<_, ()>(Next::OnChange);
        match gate.run(&metadata, &(), reconcile).await.outcome {
            Outcome::Reconciled(reason) => Some(reason),
            _ => None,
        }
    };
    let edit = json!({"data": {"colour": "red"}});

    let stamped = cluster.namespace("nullify").await;
    let parents = cluster.objects(&Kind::config_map(), &stamped);
    let parent = json!({"metadata": {"name": "web"}, "data": {"colour": "blue"}});
    let annotations = parents.create(parent).await.ok()["metadata"]["annotations"].take();
    assert_eq!(reason(&stamped).await, Some(Reason::FirstSeen));
    assert_eq!(reason(&stamped).await, None);
    parents.merge("web", edit.clone()).await.ok();
    assert_eq!(reason(&stamped).await, Some(Reason::StampChanged));

    // A ConfigMap has no generation, so nothing else in the copy's metadata shows the edit.
    let plain = cluster.plain_namespace().await;
    let copies = cluster.objects(&Kind::config_map(), &plain);
    let copy = json!({"metadata": {"name": "web", "annotations": annotations}});
    copies.manager("operator").create(copy).await.ok();
    assert_eq!(reason(&plain).await, Some(Reason::FirstSeen));
    copies.merge("web", edit).await.ok();
    assert_eq!(reason(&plain).await, Some(Reason::StampUntrusted));
}
