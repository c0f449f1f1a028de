//! Knowledge while parts of the cluster are missing, broken or away. Each test has a control plane
//! of its own.

use std::time::Duration;

use serde_json::json;

use super::policies::until_judged;
use super::realistic::quantity;
use super::{crd, is_quantity, is_unordered, policy, unordered, write_policies};
use crate::support::{
    ControlPlane, Kind, Plane, Port, Serve, Webhook, eventually, let_a_second_pass,
};

async fn healthy_watches(webhook: &Webhook) -> f64 {
    let metrics = webhook.metrics().await;
    let watches = ["customresourcedefinitions", "writepolicies", "openapi"];
    watches
        .iter()
        .map(|watch| metrics.sum("fixpoint_watch_healthy", &[("watch", watch)]))
        .sum()
}

async fn until_callable(webhook: &mut Webhook, plane: &ControlPlane) {
    webhook.until_ready().await;
    eventually("the CA is published", async || {
        !plane.ca_bundle().await.is_empty()
    })
    .await;
    webhook.ca_pem = plane.ca_bundle().await;
}

#[tokio::test]
async fn an_invalid_policy_that_slipped_in_is_skipped_and_reported_once() {
    let plane = Plane::default().start().await;
    // Nothing listens here, so the API server's call fails open.
    let nobody = Port::reserve();
    plane.install(nobody.number()).await;
    let policies = write_policies(&plane);
    eventually("policies are served", async || {
        policies.create(unordered("Good", "hosts")).await.is_ok()
    })
    .await;
    let rules = json!([
        {"path": "spec.hosts", "treatAs": "unordered"},
        {"path": "spec.b[", "treatAs": "json"},
    ]);
    policies.create(policy("Bad", rules)).await.ok();
    let mut bottomless = unordered("Deep", "hosts");
    bottomless["spec"]["extra"] = (0..200).fold(json!(1), |inner, _| json!([inner]));
    assert_eq!(policies.create(bottomless).await.code, 201);
    let start = policies.get("bad").await.ok()["metadata"]["resourceVersion"].take();

    let mut replicas = [
        Serve::default().spawn_in(&plane).await,
        Serve::default().spawn_in(&plane).await,
    ];
    for replica in &mut replicas {
        until_callable(replica, &plane).await;
        assert!(
            is_unordered(replica, "Good", "hosts").await
                && !is_unordered(replica, "Bad", "hosts").await
        );
        let invalid = replica.metrics().await.sum(
            "fixpoint_policies",
            &[("source", "cluster"), ("state", "invalid")],
        );
        assert_eq!(invalid, 2.0);
    }
    let condition = until_judged(&policies, "bad").await["status"]["conditions"][0].take();
    assert_eq!(
        (&condition["status"], &condition["reason"]),
        (&json!("False"), &json!("Invalid"))
    );
    assert!(
        condition["message"]
            .as_str()
            .unwrap()
            .contains("rule 2 (spec.b[): path:"),
        "{condition}"
    );

    let_a_second_pass().await;
    replicas[0].restart().await;
    let_a_second_pass().await;
    let watch = format!(
        "/apis/fixpoint.dev/v1alpha1/writepolicies?watch=1&timeoutSeconds=1\
         &fieldSelector=metadata.name=bad&resourceVersion={}",
        start.as_str().unwrap()
    );
    assert_eq!(
        plane
            .kubectl(&["get", "--raw", &watch])
            .await
            .ok()
            .lines()
            .count(),
        1,
        "one status write in all"
    );

    // This test plays a replica of another release, which disagrees. Each of the two replicas may
    // overrule it once, and the restarted one has not done so yet.
    let mut contrary = condition.clone();
    contrary["status"] = "True".into();
    let disagree = async || {
        let status = json!({"status": {"conditions": [contrary]}});
        policies.status().merge("bad", status).await.ok();
    };
    let is_overruled =
        async || policies.get("bad").await.ok()["status"]["conditions"][0]["status"] == "False";
    disagree().await;
    eventually("the other release is overruled", is_overruled).await;
    let mut overruled = 1;
    for _ in 0..3 {
        disagree().await;
        tokio::time::sleep(Duration::from_millis(500)).await;
        overruled += usize::from(is_overruled().await);
    }
    assert!(overruled <= 2, "overruled {overruled} times");

    // With the webhook up, it can still be relabelled, but not edited into another invalid policy.
    plane.install(replicas[0].address().port()).await;
    let still_invalid = json!({"spec": {"stamp": false}});
    eventually("the webhook is called", async || {
        policies
            .dry_run()
            .merge("bad", still_invalid.clone())
            .await
            .code
            == 400
    })
    .await;
    policies
        .merge("bad", json!({"metadata": {"labels": {"team": "a"}}}))
        .await
        .ok();

    policies
        .merge("bad", json!({"spec": unordered("Bad", "hosts")["spec"]}))
        .await
        .ok();
    assert_eq!(
        until_judged(&policies, "bad").await["status"]["conditions"][0]["status"],
        "True"
    );
    for replica in &replicas {
        eventually("the corrected policy is in force", async || {
            is_unordered(replica, "Bad", "hosts").await
        })
        .await;
    }
}

#[tokio::test]
async fn knowledge_outlasts_the_api_server_and_catches_up() {
    let mut plane = Plane::default().start().await;
    let webhook = Serve::default().install_in(&plane).await;
    plane
        .define(crd("Before", json!({"size": quantity()}), json!({})))
        .await;
    write_policies(&plane)
        .create(unordered("Before", "hosts"))
        .await
        .ok();
    let knows = async |kind| {
        is_quantity(&webhook, kind, "size").await && is_unordered(&webhook, kind, "hosts").await
    };
    eventually("both are known", async || knows("Before").await).await;

    plane.api_server.kill();
    eventually("the outage shows", async || {
        healthy_watches(&webhook).await <= 1.0
    })
    .await;
    let never_forgets = async {
        loop {
            assert!(knows("Before").await && webhook.is_ready().await);
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let recovers = async {
        plane.restart_api_server().await;
        plane
            .define(crd("After", json!({"size": quantity()}), json!({})))
            .await;
        write_policies(&plane)
            .create(unordered("After", "hosts"))
            .await
            .ok();
        eventually("the new ones are known", async || knows("After").await).await;
        eventually("the watches are healthy", async || {
            healthy_watches(&webhook).await == 3.0
        })
        .await;
    };
    tokio::select! {
        () = recovers => {}
        _ = never_forgets => {}
    }
}

#[tokio::test]
async fn readiness_waits_for_policies_but_not_for_their_crd_or_an_aggregated_api() {
    let plane = Plane::default().version("1.30.3").start().await;
    let nobody = Port::reserve();
    plane.install(nobody.number()).await;
    plane
        .kubectl(&["delete", "crd", "writepolicies.fixpoint.dev"])
        .await
        .ok();
    let service =
        json!({"namespace": "fixpoint-system", "name": "fixpoint", "port": nobody.number()});
    let spec = json!({
        "group": "broken.example.com", "version": "v1", "service": service,
        "groupPriorityMinimum": 100, "versionPriority": 100,
    });
    let api_services = plane.objects(
        &Kind::new("apiregistration.k8s.io/v1", "APIService", "apiservices"),
        "",
    );
    api_services
        .create(json!({"metadata": {"name": "v1.broken.example.com"}, "spec": spec}))
        .await
        .ok();

    // Unread policies may hold a rule that protects a field.
    let roles = plane.objects(
        &Kind::new(
            "rbac.authorization.k8s.io/v1",
            "ClusterRole",
            "clusterroles",
        ),
        "",
    );
    let rules = roles.get("fixpoint").await.ok()["rules"].take();
    let others: Vec<_> = rules
        .as_array()
        .unwrap()
        .iter()
        .filter(|rule| rule["apiGroups"][0] != "fixpoint.dev")
        .collect();
    roles.merge("fixpoint", json!({"rules": others})).await.ok();
    let mut webhook = Serve::default().spawn_in(&plane).await;
    eventually("the refusal is logged", async || {
        webhook.process.log().contains("is forbidden")
    })
    .await;
    eventually("all else is read", async || {
        healthy_watches(&webhook).await == 2.0
    })
    .await;
    assert!(!webhook.is_ready().await);

    roles.merge("fixpoint", json!({"rules": rules})).await.ok();
    until_callable(&mut webhook, &plane).await;
    // Only this release's OpenAPI knows the version.
    let old = plane
        .fixpoint(&["rules", "flowschemas.v1beta3.flowcontrol.apiserver.k8s.io"])
        .await
        .ok();
    assert!(old.contains("known, with a status subresource"), "{old}");

    plane.install(nobody.number()).await;
    let policies = write_policies(&plane);
    eventually("policies are served", async || {
        policies.create(unordered("Late", "hosts")).await.is_ok()
    })
    .await;
    eventually("the policy is in force", async || {
        is_unordered(&webhook, "Late", "hosts").await
    })
    .await;
}
