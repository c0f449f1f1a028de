use serde_json::{Value, json};

use super::running::{Top, Writers};
use super::time;
use crate::support::{self, Cluster, Kind, Plane, Serve, Status, eventually, fixpoint, run};

/// Changes the image, and stands in for the kubelet until the rollout is complete.
async fn roll_out(cluster: &Cluster, namespace: &str, image: &str) {
    let labels = json!({"app": "web"});
    let containers = json!([{"name": "web", "image": image}]);
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": containers}});
    let spec = json!({"replicas": 6, "selector": {"matchLabels": labels}, "template": template});
    let deployments = cluster
        .objects(&Kind::deployment(), namespace)
        .manager("helm");
    let generation = deployments
        .apply(json!({"metadata": {"name": "web"}, "spec": spec}))
        .await
        .ok()["metadata"]["generation"]
        .clone();
    let pods = cluster.objects(&Kind::new("v1", "Pod", "pods"), namespace);
    eventually("the rollout is complete", async || {
        let all = pods.list().await;
        if let Some(pod) = all.iter().find(|pod| pod["status"]["phase"] != "Running") {
            let conditions = json!([{"type": "Ready", "status": "True"}]);
            let ready = json!({"status": {"phase": "Running", "conditions": conditions}});
            let name = pod["metadata"]["name"].as_str().unwrap();
            _ = pods.status().merge(name, ready).await;
        }
        let status = &deployments.get("web").await.ok()["status"];
        let counts = ["replicas", "updatedReplicas", "availableReplicas"];
        status["observedGeneration"] == generation && counts.iter().all(|count| status[count] == 6)
    })
    .await;
}

#[tokio::test]
async fn names_three_buggy_controllers_beside_a_rollout_and_stops_two() {
    let cluster = Cluster::start(
        Plane::default().controllers("deployment,replicaset"),
        Serve::default(),
    )
    .await;
    let namespace = cluster.namespace("nullify").await;
    let widgets = cluster.objects(
        &cluster.crd("Widget", Status::Subresource).await,
        &namespace,
    );
    for name in ["backup", "frontend", "cache", "starting"] {
        let spec = json!({"hosts": ["a", "b", "c"], "size": 3});
        widgets
            .create(json!({"metadata": {"name": name}, "spec": spec}))
            .await
            .ok();
    }
    roll_out(&cluster, &namespace, "web:1").await;
    let mut controllers = Writers::default();
    controllers.add(
        widgets.status().manager("backup-operator"),
        "backup",
        |n| json!({"status": {"polledAt": time(n)}}),
    );
    controllers.add(widgets.manager("mesh-operator"), "frontend", |n| {
        let mut hosts = ["a", "b", "c"];
        hosts.rotate_left(n % 3);
        json!({"spec": {"hosts": hosts}})
    });
    controllers.add(
        widgets.manager("autoscaler"),
        "cache",
        |_| json!({"spec": {"size": 5}}),
    );
    controllers.add(
        widgets.manager("gitops"),
        "cache",
        |_| json!({"spec": {"size": 3}}),
    );

    let report = Top::start(&cluster, &["-n", &namespace, "-o", "json"]).await;
    let suggest = Top::start(&cluster, &["-n", &namespace, "--suggest"]).await;
    let status = widgets.status();
    let burst = (0..30).map(|n| status.merge("starting", json!({"status": {"polledAt": time(n)}})));
    for reply in futures::future::join_all(burst).await {
        reply.ok();
    }
    roll_out(&cluster, &namespace, "web:2").await;
    controllers.until_each_has_written(60).await;
    let (report, suggested) = (report.finish().await, suggest.finish().await);
    assert_eq!((report.code, suggested.code), (Some(1), Some(0)));
    let (policy, table) = (suggested.stdout, suggested.stderr);

    let report: Value = serde_json::from_str(&report.stdout).unwrap();
    let rows = report["objects"].as_array().unwrap();
    let row = |name: &str| {
        rows.iter()
            .find(|row| row["object"]["name"] == name)
            .expect(name)
    };
    let gist = |row: &Value| {
        json!([
            row["state"],
            row["fields"][0]["path"],
            row["managers"][0]["name"],
            row["held"]
        ])
    };
    assert_eq!(
        gist(row("backup")),
        json!(["loop", "status.polledAt", "backup-operator", 0])
    );
    assert_eq!(
        gist(row("frontend")),
        json!(["loop", "spec.hosts", "mesh-operator", 0])
    );
    assert_eq!(
        row("cache")["fight"],
        json!({"path": "spec.size", "managers": ["autoscaler", "gitops"]})
    );
    assert!(
        row("cache")["advice"]
            .as_str()
            .unwrap()
            .contains("needs a fix in the controllers")
    );
    assert!(
        row("web")["writes"].as_u64() >= Some(5) && row("starting")["writes"] == 30,
        "{report:#}"
    );
    let flagged = rows
        .iter()
        .filter(|row| row["state"] == "loop" || row["state"] == "fight");
    assert_eq!(flagged.count(), 3, "{report:#}");
    assert!(
        table.contains("autoscaler vs gitops")
            && policy.contains("autoscaler and gitops undo each other")
    );

    for path in ["status.polledAt", "spec.hosts"] {
        assert!(policy.contains(&format!("path: '{path}'")), "{policy}");
    }
    cluster
        .kubectl_with_input(&["apply", "-f", "-"], &policy)
        .await
        .ok();
    let versions = async || {
        let version =
            async |name| widgets.get(name).await.ok()["metadata"]["resourceVersion"].clone();
        [
            version("backup").await,
            version("frontend").await,
            version("cache").await,
        ]
    };
    eventually("only the fight goes on", async || {
        let before = versions().await;
        controllers.until_each_has_written(15).await;
        let after = versions().await;
        before[..2] == after[..2] && before[2] != after[2]
    })
    .await;
}

#[tokio::test]
async fn a_relist_is_no_write_and_the_watch_goes_on() {
    let mut plane = Plane::default().start().await;
    let (namespace, kind) = (
        plane.plain_namespace().await,
        plane.crd("Widget", Status::Inline).await,
    );
    let widgets = plane.objects(&kind, &namespace);
    // This time never falls due, so it is held however slowly the test runs.
    let heartbeat = |name: &str, n| {
        let ready = json!({"type": "Ready", "lastTransitionTime": time(n)});
        json!({"metadata": {"name": name}, "status": {"conditions": [ready]}})
    };
    for name in ["idle", "busy", "gone"] {
        widgets.create(heartbeat(name, 0)).await.ok();
    }
    let top = Top::start(&plane, &["widgets", "-n", &namespace, "-o", "json"]).await;
    top.process.signal("STOP");
    // After a restart the API server serves no watch from before this write.
    plane.plain_namespace().await;
    plane.restart_api_server().await;
    eventually("widgets are served again", async || {
        widgets.merge("busy", heartbeat("busy", 1)).await.is_ok()
    })
    .await;
    widgets.delete("gone").await.ok();
    top.process.signal("CONT");
    eventually("top lists and watches again", async || {
        let metrics = plane.api_server_metrics().await;
        let of = |name, verb| {
            metrics.sum(
                name,
                &[
                    ("resource", "widgets"),
                    ("scope", "namespace"),
                    ("verb", verb),
                ],
            )
        };
        of("apiserver_request_total", "LIST") > 0.0
            && of("apiserver_longrunning_requests", "WATCH") > 0.0
    })
    .await;
    for n in 2..5 {
        widgets.merge("busy", heartbeat("busy", n)).await.ok();
    }
    eventually("the API server has sent the events", async || {
        let metrics = plane.api_server_metrics().await;
        let sent = |label| metrics.sum("apiserver_watch_events_total", &[label]);
        // Kubernetes 1.34 renamed the label.
        sent(("kind", "Widget")) + sent(("resource", "widgets")) >= 3.0
    })
    .await;

    let output = top.finish().await;
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    let counts = json!([
        output.code,
        report["watchedObjects"],
        report["writes"],
        report["objects"][0]["held"]
    ]);
    assert_eq!(counts, json!([0, 2, 3, 3]), "{report:#}");
    assert!(
        report["notes"][0]
            .as_str()
            .unwrap()
            .contains("writes may be missing"),
        "{report:#}"
    );
}

#[tokio::test]
async fn lists_forbidden_kinds_once_and_watches_the_rest() {
    let cluster = support::shared().await;
    let namespace = cluster.plain_namespace().await;
    for command in [
        "create serviceaccount tenant",
        "create role tenant --verb list,watch --resource configmaps",
        &format!("create rolebinding tenant --role tenant --serviceaccount {namespace}:tenant"),
        "create configmap chosen",
        "create configmap other",
        "label configmap chosen app=web",
    ] {
        let args = Vec::from_iter(command.split(' ').chain(["-n", &namespace]));
        cluster.kubectl(&args).await.ok();
    }
    let kubeconfig = cluster
        .service_account_kubeconfig(&namespace, "tenant")
        .await;
    let top = async |args: &[&str]| {
        run(
            fixpoint(
                &[
                    &[
                        "top",
                        "--kubeconfig",
                        &kubeconfig,
                        "-n",
                        &namespace,
                        "--for",
                        "2s",
                    ],
                    args,
                ]
                .concat(),
            ),
            "",
        )
        .await
    };
    let output = top(&["-l", "app=web"]).await;
    assert!(
        output.code == Some(0) && output.stdout.contains("0 writes to 0 of 1 object in"),
        "{output:?}"
    );
    assert_eq!(
        output.stderr.matches("deployments.apps").count(),
        1,
        "{output:?}"
    );
    assert!(
        output.stderr.contains(" pods,") && !output.stderr.contains(" secrets"),
        "{output:?}"
    );

    let mistakes: [(&[&str], &str); 3] = [
        (&["deploy"], "you may not watch"),
        (&["nonsense"], "no kind \"nonsense\""),
        (&["cm", "-l", "a b"], "cannot watch"),
    ];
    for (args, cause) in mistakes {
        let output = top(args).await;
        assert!(
            output.code == Some(2) && output.stderr.contains(cause),
            "{output:?}"
        );
    }
}
