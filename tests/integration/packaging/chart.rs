//! What the chart's values render.

use fixpoint::rules::Policy;
use serde_json::{Value, json};

use super::values::{helm, render_in};
use super::{documents, items, the};
use crate::support::{Authority, Output, Scratch, fixpoint, run};

pub async fn render(values: &Value) -> Output {
    render_in("platform", values).await
}

/// Between them these set every value.
pub fn optional_values() -> [Value; 3] {
    let peers = json!([{"ipBlock": {"cidr": "192.0.2.0/24"}}]);
    let apart =
        json!({"topologyKey": "rack", "labelSelector": {"matchLabels": {"team": "platform"}}});
    let everything = json!({
        "image": "registry.example.com/fixpoint:1",
        "imagePullPolicy": "Always",
        "imagePullSecrets": [{"name": "registry"}],
        "replicas": 3,
        "resources": {"limits": {"memory": "512Mi"}},
        "priorityClassName": "system-cluster-critical",
        "nodeSelector": {"pool": "system"},
        "tolerations": [{"key": "system", "operator": "Exists"}],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}},
        "podAnnotations": {"prometheus.io/scrape": "true"},
        "podLabels": {"team": "platform", "app.kubernetes.io/name": "would-break-the-selector"},
        "podSecurityContext": {"runAsUser": null, "runAsGroup": null},
        "listenAddress": "[::]",
        "webhookPort": 10250,
        "log": {"level": "warn", "format": "text"},
        "createNamespace": true,
        "excludedNamespaces": ["123", "no"],
        "checkModeLabel": false,
        "policies": {"widgets": {
            "match": [{"group": "", "kind": "ConfigMap"}],
            "rules": [{"path": "data[\"a.b\"]", "treatAs": "volatile", "mask": "attempt \\d+: [{{x}}]"}],
        }},
        "tls": {"source": "certManager"},
        "serviceMonitor": {"enabled": true, "interval": "1m", "labels": {"release": "prometheus"}},
        "prometheusRule": {"enabled": true, "labels": {"release": "prometheus"}},
        "dashboard": {"enabled": true},
        "networkPolicy": {"enabled": true, "webhookFrom": peers, "metricsFrom": peers, "apiServerTo": peers},
    });
    let issuer = json!({"source": "certManager", "issuerRef": {"kind": "ClusterIssuer", "name": "internal"}});
    let secret =
        json!({"source": "secret", "secretName": "mine", "caBundle": Authority::new().pem()});
    [
        everything,
        json!({"tls": issuer, "networkPolicy": {"enabled": true}}),
        json!({"tls": secret}),
    ]
}

fn container(objects: &[Value]) -> &Value {
    &the("Deployment", objects)["spec"]["template"]["spec"]["containers"][0]
}

#[tokio::test]
async fn helm_finds_nothing_to_warn_of() {
    run(
        helm(&Scratch::new(), &["lint", "--strict", "manifests/chart"]),
        "",
    )
    .await
    .ok();
}

#[tokio::test]
async fn the_binary_takes_the_arguments_that_the_pod_gives_it() {
    for values in optional_values().iter().chain([&json!({})]) {
        let objects = documents(&render(values).await.ok());
        let args: Vec<_> = items(&container(&objects)["args"])
            .map(|arg| arg.as_str().unwrap())
            .collect();
        // Arguments are checked in order, so a last `--help` stops it just short of serving.
        run(fixpoint(&[&args[..], &["--help"]].concat()), "")
            .await
            .ok();

        let mounts: Vec<_> = items(&container(&objects)["volumeMounts"])
            .map(|it| it["mountPath"].as_str().unwrap())
            .collect();
        for path in args
            .iter()
            .filter_map(|arg| arg.split_once('='))
            .map(|it| it.1)
            .filter(|it| it.starts_with('/'))
        {
            assert!(
                mounts.iter().any(|mount| path.starts_with(mount)),
                "{path} is not mounted"
            );
        }
    }
}

#[tokio::test]
async fn values_reach_every_object_that_depends_on_them() {
    let objects = documents(&render(&optional_values()[0]).await.ok());
    let named = |name: &str| {
        objects
            .iter()
            .find(|object| object["metadata"]["name"] == name)
            .expect(name)
    };

    assert_eq!(container(&objects)["args"][1], "--listen=[::]:10250");
    assert_eq!(
        container(&objects)["ports"][0],
        json!({"name": "webhook", "containerPort": 10250})
    );
    assert_eq!(
        the("NetworkPolicy", &objects)["spec"]["ingress"][0]["ports"],
        json!([{"port": 10250}])
    );

    let configuration = named("zzz-fixpoint");
    let excluded =
        &configuration["webhooks"][0]["namespaceSelector"]["matchExpressions"][1]["values"];
    assert_eq!(*excluded, json!(["kube-system", "platform", "123", "no"]));
    assert_eq!(
        configuration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"],
        "platform/fixpoint-serving"
    );
    let (certificate, pod) = (
        &named("fixpoint-serving")["spec"],
        &the("Deployment", &objects)["spec"]["template"],
    );
    assert_eq!(certificate["dnsNames"], json!(["fixpoint.platform.svc"]));
    assert_eq!(
        certificate["secretName"],
        pod["spec"]["volumes"][0]["secret"]["secretName"]
    );

    let policies = Policy::parse_all(
        named("fixpoint-policies")["data"]["widgets.yaml"]
            .as_str()
            .unwrap(),
    )
    .unwrap();
    assert_eq!(policies[0].name(), "widgets");
    let dashboard = named("fixpoint-dashboard")["data"]["fixpoint.json"]
        .as_str()
        .unwrap();
    assert_eq!(
        dashboard,
        super::read("manifests/chart/files/dashboard.json")
    );
    assert_eq!(
        the("PrometheusRule", &objects)["spec"],
        documents(&super::read("manifests/chart/files/alerts.yaml"))[0]
    );
}

#[tokio::test]
async fn with_certificates_from_elsewhere_it_has_no_right_to_secrets_or_webhook_configurations() {
    for values in optional_values() {
        let objects = documents(&render(&values).await.ok());
        let rules: Vec<_> = objects
            .iter()
            .flat_map(|object| items(&object["rules"]))
            .collect();
        let rules = json!(rules).to_string();
        assert!(
            rules.contains("writepolicies")
                && !rules.contains("secrets")
                && !rules.contains("webhook"),
            "{rules}"
        );
    }
}

#[tokio::test]
async fn a_wrong_value_is_refused_by_name() {
    for (values, name) in [
        (json!({"replicaCount": 3}), "replicaCount"),
        (json!({"log": {"level": "verbose"}}), "level"),
        (json!({"webhookPort": 443}), "webhookPort"),
        (json!({"tls": {"source": "cert-manager"}}), "certManager"),
        (
            json!({"tls": {"source": "secret", "caBundle": "x"}}),
            "tls.secretName",
        ),
        (
            json!({"tls": {"source": "secret", "secretName": "x"}}),
            "tls.caBundle",
        ),
        (json!({"policies": {"widgets": {"rules": []}}}), "match"),
    ] {
        let output = render(&values).await;
        assert!(
            output.code != Some(0) && output.stderr.contains(name),
            "{values}: {}",
            output.stderr
        );
    }
}
