//! Installing, upgrading and uninstalling. These change a whole cluster, so each test has its own.

use fixpoint::names::MODE_LABEL;
use serde_json::{Value, json};

use super::chart::{optional_values, render};
use super::guards::assert_a_mistyped_mode_is_pointed_out;
use super::items;
use super::values::helm;
use crate::support::{
    Authority, ControlPlane, Kind, Plane, SERVICE_ACCOUNT, Serve, Status, Webhook,
};
use crate::support::{eventually, let_a_second_pass, repository, run};

const CLUSTER_WIDE: &str = "mutatingwebhookconfigurations,validatingwebhookconfigurations,validatingadmissionpolicies,\
    validatingadmissionpolicybindings,clusterroles,clusterrolebindings,customresourcedefinitions";

#[tokio::test]
async fn on_kubernetes_1_30_install_yaml_applies_works_and_goes_away() {
    let plane = Plane::default().version("1.30.3").start().await;
    assert!(
        plane
            .kubectl(&["version"])
            .await
            .ok()
            .contains("Server Version: v1.30.")
    );
    assert_install_yaml_applies(&plane).await;
    assert_a_mistyped_mode_is_pointed_out(&plane).await;

    let mut webhook = Serve::default().install_in(&plane).await;
    let namespace = plane.namespace("nullify").await;
    assert_a_volatile_write_is_held(&plane, &namespace).await;
    assert_secrets_stay_in_the_api_server(&plane, &namespace, &webhook).await;
    plane.namespace("reject").await;

    webhook.process.kill();
    // With no controllers, the namespace would never finish terminating.
    plane
        .kubectl(&["delete", "--wait=false", "-f", &install_yaml()])
        .await
        .ok();
    assert_nothing_is_left(&plane, &namespace).await;
    assert_optional_values_are_accepted(&plane).await;
}

#[tokio::test]
async fn helm_installs_upgrades_and_uninstalls_in_any_namespace() {
    let plane = Plane::default().start().await;
    let release = async |args: &[&str]| {
        let output = run(
            plane.aim(helm(
                &plane.files,
                &[args, &["--namespace=platform"]].concat(),
            )),
            "",
        )
        .await;
        assert_eq!(output.stderr, "");
        output.ok()
    };
    release(&[
        "install",
        "fixpoint",
        "manifests/chart",
        "--create-namespace",
    ])
    .await;
    let kubeconfig = plane
        .service_account_kubeconfig("platform", SERVICE_ACCOUNT)
        .await;
    let mut webhook = Serve::default()
        .args(&["--namespace=platform"])
        .spawn_as(&kubeconfig);
    webhook.until_ready().await;

    let secrets = plane.objects(&Kind::new("v1", "Secret", "secrets"), "platform");
    let certificates = async || {
        (
            plane.ca_bundle().await,
            secrets.get("fixpoint-tls").await.ok()["data"].take(),
        )
    };
    let before = certificates().await;
    assert!(before.0.contains("CERTIFICATE") && before.1["tls.key"].is_string());
    // A running replica would put back what an upgrade took away.
    webhook.process.kill();
    release(&["upgrade", "fixpoint", "manifests/chart", "--set=replicas=3"]).await;
    assert_eq!(certificates().await, before);

    // The chart now takes over the `caBundle` that fixpoint has owned so far.
    let ca = Authority::new().pem();
    let values =
        json!({"tls": {"source": "secret", "secretName": "mine", "caBundle": ca}}).to_string();
    let values = plane.files.write("values.json", values);
    release(&[
        "upgrade",
        "fixpoint",
        "manifests/chart",
        "--values",
        &values,
        "--force-conflicts",
    ])
    .await;
    assert_eq!(plane.ca_bundle().await, ca);
    release(&["upgrade", "fixpoint", "manifests/chart", "--reset-values"]).await;

    webhook.restart().await;
    lead_calls_to(&plane, &webhook).await;
    let namespace = plane.namespace("nullify").await;
    assert_a_volatile_write_is_held(&plane, &namespace).await;
    assert_a_mistyped_mode_is_pointed_out(&plane).await;

    webhook.process.kill();
    assert!(is_fixpoint_called(&plane, &namespace).await);

    release(&["uninstall", "fixpoint"]).await;
    // Helm leaves the definition, so that a reinstallation finds the users' policies.
    plane
        .objects(&Kind::crd(), "")
        .delete("writepolicies.fixpoint.dev")
        .await
        .ok();
    assert_nothing_is_left(&plane, &namespace).await;
    let namespaced =
        "secrets,services,deployments,serviceaccounts,roles,rolebindings,poddisruptionbudgets";
    assert_eq!(
        plane
            .kubectl(&["get", namespaced, "-n", "platform", "-o", "name"])
            .await
            .ok(),
        ""
    );

    assert_install_yaml_applies(&plane).await;
    assert_optional_values_are_accepted(&plane).await;
}

fn install_yaml() -> String {
    repository("manifests/install.yaml").display().to_string()
}

/// Unchanged, with strict validation and no warning; and again, as an upgrade does.
async fn assert_install_yaml_applies(plane: &ControlPlane) {
    for how in [&[][..], &[], &["--server-side", "--force-conflicts"]] {
        plane
            .kubectl(
                &[
                    &["apply", "--warnings-as-errors", "-f", &install_yaml()],
                    how,
                ]
                .concat(),
            )
            .await
            .ok();
    }
}

async fn assert_optional_values_are_accepted(plane: &ControlPlane) {
    // Stand-ins that take any fields: the real definitions belong to other projects.
    for (group, kind) in [
        ("cert-manager.io", "Certificate"),
        ("cert-manager.io", "Issuer"),
        ("monitoring.coreos.com", "ServiceMonitor"),
        ("monitoring.coreos.com", "PrometheusRule"),
    ] {
        plane
            .define(ControlPlane::schemaless_crd(group, kind, Status::Inline))
            .await;
    }
    let labels = json!({"pod-security.kubernetes.io/warn": "restricted"});
    plane
        .objects(&Kind::namespace(), "")
        .apply(json!({"metadata": {"name": "platform", "labels": labels}}))
        .await
        .ok();
    for values in optional_values() {
        let apply = [
            "apply",
            "--server-side",
            "--force-conflicts",
            "--dry-run=server",
            "--warnings-as-errors",
            "-f",
            "-",
        ];
        plane
            .kubectl_with_input(&apply, &render(&values).await.ok())
            .await
            .ok();
    }
}

/// No kubelet runs the pods, so the Service and the entries are pointed at a local process.
async fn lead_calls_to(plane: &ControlPlane, webhook: &Webhook) {
    let services = plane.objects(&Kind::new("v1", "Service", "services"), "platform");
    services
        .merge(
            "fixpoint",
            json!({"spec": {"type": "ExternalName", "externalName": "localhost"}}),
        )
        .await
        .ok();
    let configurations = plane.objects(&Kind::mutating_configuration(), "");
    let entries = configurations.get("zzz-fixpoint").await.ok()["webhooks"].take();
    let client = json!({"service": {"port": webhook.address().port()}});
    let entries: Value = items(&entries)
        .map(|entry| json!({"name": entry["name"], "clientConfig": client}))
        .collect();
    configurations
        .strategic_merge("zzz-fixpoint", json!({"webhooks": entries}))
        .await
        .ok();
}

async fn assert_a_volatile_write_is_held(plane: &ControlPlane, namespace: &str) {
    let widgets = plane.objects(&plane.crd("Widget", Status::Subresource).await, namespace);
    widgets
        .create(json!({"metadata": {"name": "web"}, "spec": {"size": 1}}))
        .await
        .ok();
    let write = async |status: &str, time: &str| {
        let conditions = json!([{"type": "Ready", "status": status, "lastTransitionTime": time}]);
        widgets
            .status()
            .merge("web", json!({"status": {"conditions": conditions}}))
            .await
            .ok()
    };
    let stored = write("True", "2026-03-01T10:00:00Z").await;
    let_a_second_pass().await;
    assert_eq!(write("True", "2026-03-01T10:00:02Z").await, stored);
    assert_eq!(
        write("False", "2026-03-01T10:00:04Z").await["status"]["conditions"][0]["status"],
        "False"
    );
}

async fn assert_secrets_stay_in_the_api_server(
    plane: &ControlPlane,
    namespace: &str,
    webhook: &Webhook,
) {
    for (kind, is_sent) in [
        (Kind::new("v1", "Secret", "secrets"), false),
        (Kind::config_map(), true),
    ] {
        plane
            .objects(&kind, namespace)
            .create(json!({"metadata": {"name": "a"}}))
            .await
            .ok();
        assert_eq!(
            webhook
                .metrics()
                .await
                .sum("fixpoint_reviews_total", &[("kind", &kind.kind)])
                > 0.0,
            is_sent
        );
    }
}

/// Whether a write in `nullify` tries to reach the webhook, which must be down. An alert relies on this metric.
async fn is_fixpoint_called(plane: &ControlPlane, namespace: &str) -> bool {
    let failed_calls = async || {
        let metrics = plane.api_server_metrics().await;
        metrics.sum(
            "apiserver_admission_webhook_fail_open_count",
            &[("name", "nullify.fixpoint.dev")],
        )
    };
    let before = failed_calls().await;
    plane
        .objects(&Kind::config_map(), namespace)
        .create(json!({"metadata": {"generateName": "a"}}))
        .await
        .ok();
    failed_calls().await > before
}

async fn assert_nothing_is_left(plane: &ControlPlane, labelled_namespace: &str) {
    eventually("no object of fixpoint's is left", async || {
        !plane
            .kubectl(&["get", CLUSTER_WIDE, "-o", "name"])
            .await
            .ok()
            .contains("fixpoint")
    })
    .await;
    eventually("no call is attempted", async || {
        !is_fixpoint_called(plane, labelled_namespace).await
    })
    .await;
    let (namespaces, typo) = (
        plane.objects(&Kind::namespace(), ""),
        json!({"metadata": {"labels": {MODE_LABEL: "x"}}}),
    );
    eventually("the label is not checked", async || {
        namespaces.merge("default", typo.clone()).await.is_ok()
    })
    .await;
}
