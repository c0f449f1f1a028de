//! `make demo`: a hot loop stops, on a throwaway control plane. With `--keep`, the cluster stays up afterwards.

mod controller;
#[path = "../support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use serde_json::json;

use controller::Activity;
use support::{Cluster, Kind, Plane, Serve, Status, eventually, eventually_some};

const NAMESPACE: &str = "team-a";
const MEASURED: Duration = Duration::from_secs(3);

#[tokio::main]
async fn main() {
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    // Either way the cluster is dropped, which ends its processes and removes its files.
    tokio::select! {
        () = demo(std::env::args().any(|argument| argument == "--keep")) => {}
        _ = tokio::signal::ctrl_c() => {}
    }
    println!("\nThe control plane is stopped and its files are removed.");
}

async fn demo(keep: bool) {
    println!("Starting etcd, kube-apiserver and fixpoint on loopback...");
    let cluster = Cluster::start(Plane::default(), Serve::default()).await;
    cluster
        .objects(&Kind::namespace(), "")
        .create(json!({"metadata": {"name": NAMESPACE}}))
        .await
        .ok();
    let widgets = cluster.objects(&cluster.crd("Widget", Status::Subresource).await, NAMESPACE);
    widgets
        .create(json!({"metadata": {"name": "web"}, "spec": {"size": 1}}))
        .await
        .ok();

    println!(
        "\n1. A kube-rs controller sets lastTransitionTime on every reconcile. Each write wakes it again.\n"
    );
    let operator = cluster.client_as(&format!(
        "system:serviceaccount:{NAMESPACE}:widget-operator"
    ));
    let activity = controller::start(operator, NAMESPACE);
    eventually("the loop runs", async || activity.stored_writes() > 10).await;
    assert!(measure(&activity).await > 0, "the controller does not loop");

    println!("\n2. The namespace opts in. The controller is not touched.\n");
    set_mode(&cluster, "nullify").await;
    until_quiet(&activity).await;
    assert_eq!(measure(&activity).await, 0, "the loop goes on");

    println!("\n3. A real change still gets through.\n");
    let (reconciles, stored_writes) = (activity.reconciles(), activity.stored_writes());
    kubectl(
        &cluster,
        &[
            "-n",
            NAMESPACE,
            "patch",
            "widget",
            "web",
            "--type=merge",
            "-p",
            r#"{"spec":{"size":3}}"#,
        ],
    )
    .await;
    let widget = eventually_some("the controller reports the new size", async || {
        Some(widgets.get("web").await.ok()).filter(|widget| widget["status"]["size"] == 3)
    })
    .await;
    until_quiet(&activity).await;
    println!(
        "   status.size is {} after {} reconciles and {} stored writes. Then it is quiet again.",
        widget["status"]["size"],
        activity.reconciles() - reconciles,
        activity.stored_writes() - stored_writes,
    );

    println!("\n4. In development and CI, reject mode points at the bug.\n");
    set_mode(&cluster, "reject").await;
    let patch = r#"[{"op":"replace","path":"/status/conditions/0/lastTransitionTime","value":"2030-01-01T00:00:00Z"}]"#;
    let patch = [
        "-n",
        NAMESPACE,
        "patch",
        "widget",
        "web",
        "--subresource=status",
        "--type=json",
        "-p",
        patch,
    ];
    assert!(!kubectl(&cluster, &patch).await, "the write is not denied");

    if keep {
        cluster.set_mode(NAMESPACE, Some("nullify")).await;
        invite(&cluster);
        std::future::pending().await
    }
}

/// Prints the rates, and returns the number of stored writes.
async fn measure(activity: &Activity) -> u64 {
    let (began, reconciles, stored_writes) = (
        Instant::now(),
        activity.reconciles(),
        activity.stored_writes(),
    );
    tokio::time::sleep(MEASURED).await;
    let (reconciles, stored_writes) = (
        activity.reconciles() - reconciles,
        activity.stored_writes() - stored_writes,
    );
    let rate = |count: u64| count as f64 / began.elapsed().as_secs_f64();
    println!(
        "   {reconciles} reconciles in {MEASURED:?}: {:.0} reconciles and {:.0} stored writes a second",
        rate(reconciles),
        rate(stored_writes),
    );
    stored_writes
}

async fn until_quiet(activity: &Activity) {
    eventually("the controller is quiet", async || {
        let before = activity.reconciles();
        tokio::time::sleep(Duration::from_secs(1)).await;
        activity.reconciles() == before
    })
    .await;
}

async fn set_mode(cluster: &Cluster, mode: &str) {
    kubectl(
        cluster,
        &[
            "label",
            "--overwrite",
            "namespace",
            NAMESPACE,
            &format!("fixpoint.dev/mode={mode}"),
        ],
    )
    .await;
    cluster.until_in_effect(NAMESPACE, Some(mode)).await;
}

/// Shows a command and what it prints, and returns whether it succeeded.
async fn kubectl(cluster: &Cluster, args: &[&str]) -> bool {
    let quoted = args.iter().map(|arg| {
        if arg.contains('"') {
            format!("'{arg}'")
        } else {
            arg.to_string()
        }
    });
    println!("   $ kubectl {}", quoted.collect::<Vec<_>>().join(" "));
    let output = cluster.kubectl(args).await;
    for line in output.stdout.lines().chain(output.stderr.lines()) {
        println!("   {line}");
    }
    output.code == Some(0)
}

fn invite(cluster: &Cluster) {
    println!(
        "
The cluster and the controller stay up until Ctrl-C, with {NAMESPACE} back in nullify. In another terminal:

   export KUBECONFIG={kubeconfig}
   export PATH={tools}:\"$PATH\"
   kubectl label namespace {NAMESPACE} fixpoint.dev/mode-    # opt out,
   kubectl -n {NAMESPACE} label widget web poked=yes         # and the next change restarts the loop
   kubectl -n {NAMESPACE} get widgets --watch
   curl http://{admin}/metrics
   tail -f {log}",
        kubeconfig = cluster.kubeconfig(),
        tools = cluster.kubectl_path().parent().expect("a directory").display(),
        admin = cluster.webhook.admin_address(),
        log = cluster.webhook.files.join("fixpoint.log"),
    );
}
