//! Renders the chart with other values than the shipped ones, and installs the result.

use std::process::Command;

use serde_json::Value;

use crate::support::{Cluster, NAMESPACE, Output, Scratch, eventually, repository, run, tool};

/// Helm, cut off from the settings and the cluster of the person who runs the tests.
pub fn helm(home: &Scratch, args: &[&str]) -> Command {
    let mut command = Command::new(tool("helm"));
    command
        .args(args)
        .env_clear()
        .env("HOME", home.path())
        .current_dir(repository(""));
    command
}

/// What `helm template` prints for a release in this namespace.
pub async fn render_in(namespace: &str, values: &Value) -> Output {
    let args = [
        "template",
        "fixpoint",
        "manifests/chart",
        "--values=-",
        "--namespace",
        namespace,
    ];
    run(helm(&Scratch::new(), &args), &values.to_string()).await
}

/// Applies the chart with these values over a cluster's installation, which must not be the shared
/// one. The replica keeps its flags. The API server takes a moment more, so poll for the effect.
pub async fn apply_values(cluster: &Cluster, values: &Value) {
    let manifests = render_in(NAMESPACE, values).await.ok();
    let port = cluster.webhook.address().port();
    cluster.install_from(&manifests, port).await;

    let list_bundles = [
        "get",
        "mutatingwebhookconfiguration/zzz-fixpoint",
        "validatingwebhookconfiguration/fixpoint",
        r#"--output=jsonpath={range .items[*].webhooks[*]}{.clientConfig.caBundle}{"\n"}{end}"#,
    ];
    eventually("every entry has a caBundle", async || {
        let bundles = cluster.kubectl(&list_bundles).await.ok();
        !bundles.lines().any(str::is_empty)
    })
    .await;
}
