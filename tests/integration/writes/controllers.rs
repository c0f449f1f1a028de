//! fixpoint beside Kubernetes' own controllers.

use serde_json::json;

use super::objects::{deployment, merged, stamp};
use crate::support::{Cluster, Kind, Plane, Serve, eventually_some};

/// It would sort a list in a ReplicaSet's pod template but not in its Deployment's, if owned
/// objects were rewritten.
const REPLICA_SET_POLICY: &str = r#"
apiVersion: fixpoint.dev/v1alpha1
kind: WritePolicy
metadata: {name: replica-sets}
spec:
  match: [{group: apps, kind: ReplicaSet}]
  rules: [{path: spec.template.spec.tolerations, treatAs: unordered}]
"#;

#[tokio::test]
async fn a_deployment_rolls_out_and_back_in_a_namespace_labelled_after_it_was_created() {
    let cluster = Cluster::start(
        Plane::default().controllers("deployment,replicaset"),
        // Under `safe`, a Deployment that exists already would gain no stamp to copy.
        Serve::default()
            .policy(REPLICA_SET_POLICY)
            .args(&["--stamp=all"]),
    )
    .await;
    for mode in ["nullify", "reject"] {
        let namespace = cluster.plain_namespace().await;
        let deployments = cluster.objects(&Kind::deployment(), &namespace);
        let replica_sets = cluster.objects(
            &Kind::new("apps/v1", "ReplicaSet", "replicasets"),
            &namespace,
        );
        let pods = cluster.objects(&Kind::new("v1", "Pod", "pods"), &namespace);
        let kubectl = async |command: &str| {
            cluster
                .kubectl(
                    &command
                        .split(' ')
                        .chain(["-n", &namespace])
                        .collect::<Vec<_>>(),
                )
                .await
                .ok()
        };
        // Plays the kubelet until the rollout is complete, and gives the revision and the number of
        // ReplicaSets.
        let settled = async |image: &str| {
            let done = eventually_some("the rollout is complete", async || {
                let running = pods.list().await;
                for pod in &running {
                    let conditions = [json!({"type": "Ready", "status": "True"})];
                    let ready = json!({"status": {"phase": "Running", "conditions": conditions}});
                    // The pod may be gone by now.
                    _ = pods
                        .status()
                        .merge(pod["metadata"]["name"].as_str().unwrap(), ready)
                        .await;
                }
                let now = deployments.get("web").await.ok();
                let is_done = now["status"]["observedGeneration"] == now["metadata"]["generation"]
                    && ["replicas", "updatedReplicas", "availableReplicas"]
                        .iter()
                        .all(|count| now["status"][count] == 1)
                    && running
                        .iter()
                        .map(|pod| &pod["spec"]["containers"][0]["image"])
                        .eq([image]);
                is_done.then_some(now)
            });
            let revision =
                done.await["metadata"]["annotations"]["deployment.kubernetes.io/revision"].take();
            (revision, replica_sets.list().await.len())
        };

        let tolerations = ["b", "a"].map(|key| json!({"key": key, "operator": "Exists"}));
        deployments
            .create(merged(
                &deployment("app:1"),
                &json!({"spec": {"template": {"spec": {"tolerations": tolerations}}}}),
            ))
            .await
            .ok();
        assert_eq!(settled("app:1").await, (json!("1"), 1));

        cluster.set_mode(&namespace, Some(mode)).await;
        kubectl("label deployment web team=a").await;
        assert_eq!(
            settled("app:1").await,
            (json!("1"), 1),
            "stamping started a rollout"
        );
        kubectl("set image deployment/web app=app:2").await;
        assert_eq!(settled("app:2").await, (json!("2"), 2));
        kubectl("rollout undo deployment/web").await;
        assert_eq!(settled("app:1").await, (json!("3"), 2));

        let stamped = deployments.get("web").await.ok();
        let sets = replica_sets.list().await;
        let current = sets
            .iter()
            .find(|set| set["spec"]["replicas"] == 1)
            .unwrap();
        assert!(stamp(&stamped).is_some());
        assert_eq!(
            stamp(current),
            stamp(&stamped),
            "the controller's copy of the stamp was changed"
        );
    }
    assert_eq!(
        cluster.webhook.metrics().await.sum(
            "fixpoint_reviews_total",
            &[("verdict", "denied"), ("group", "apps")]
        ),
        0.0
    );
}
