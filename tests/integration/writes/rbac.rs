//! RBAC skips its check against escalation only if nothing but owners and finalizers changes.

use serde_json::{Value, json};

use super::clusters::{cluster, safe_cluster};
use super::objects::{controlled, create_with_unowned_stamp, merged, role_kind, stamp, with_stamp};
use crate::support::{Cluster, Kind, Objects, eventually};

#[tokio::test]
async fn a_writer_that_may_not_escalate_can_change_owners_and_finalizers() {
    for cluster in [cluster().await, safe_cluster().await] {
        let namespace = cluster.plain_namespace().await;
        let collector = collector(cluster, &namespace).await;
        let secrets = json!({"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]});
        let samples = [
            (role_kind(), json!({"rules": [secrets]})),
            (binding_kind(), binding("unstamped", "someone")),
        ];
        let named = |parts: &Value, name| merged(parts, &json!({"metadata": {"name": name}}));
        for (kind, parts) in &samples {
            let objects = cluster.objects(kind, &namespace);
            objects.create(named(parts, "unstamped")).await.ok();
            let stale = merged(&named(parts, "stale"), &with_stamp(Some("v1:sha256:00")));
            create_with_unowned_stamp(&objects, stale).await;
        }
        cluster.set_mode(&namespace, Some("nullify")).await;

        for (kind, parts) in &samples {
            let objects = cluster.objects(kind, &namespace);
            objects.create(named(parts, "new")).await.ok();
            for name in ["unstamped", "stale", "new"] {
                assert_collects(&objects.through(collector.clone()), name).await;
            }
        }
    }
}

/// Writes as the garbage collector and other finalizing controllers do.
async fn assert_collects(objects: &Objects, name: &str) {
    let created = objects.get(name).await.ok();
    let changes = [
        json!({"metadata": {"finalizers": ["example.com/wait"]}}),
        controlled(),
        json!({"metadata": {"ownerReferences": null, "finalizers": null}}),
    ];
    for change in changes {
        let stored = objects.merge(name, change.clone()).await.ok();
        assert_eq!(stored, merged(&stored, &change));
        assert_eq!(stamp(&stored), stamp(&created), "{name} after {change}");
    }
    let label = json!({"metadata": {"labels": {"a": "b"}}});
    let code = objects.merge(name, label).await.code;
    assert_eq!(code, 403, "the writer may escalate, so this proves nothing");
}

/// The client of a service account that may patch Roles and RoleBindings, and nothing else.
async fn collector(cluster: &Cluster, namespace: &str) -> kube::Client {
    let named = json!({"metadata": {"name": "collector"}});
    let rule = json!({
        "apiGroups": ["rbac.authorization.k8s.io"],
        "resources": ["roles", "rolebindings"],
        "verbs": ["get", "patch"],
    });
    let user = format!("system:serviceaccount:{namespace}:collector");
    let objects = [
        (
            Kind::new("v1", "ServiceAccount", "serviceaccounts"),
            json!({}),
        ),
        (role_kind(), json!({"rules": [rule]})),
        (binding_kind(), binding("collector", &user)),
    ];
    for (kind, parts) in objects {
        let objects = cluster.objects(&kind, namespace);
        objects.create(merged(&named, &parts)).await.ok();
    }
    let path = cluster.service_account_kubeconfig(namespace, "collector");
    let file = kube::config::Kubeconfig::read_from(path.await).unwrap();
    let config = kube::Config::from_custom_kubeconfig(file, &Default::default()).await;
    let mut config = config.unwrap();
    config.proxy_url = None;
    let client = kube::Client::try_from(config).unwrap();
    let roles = cluster.objects(&role_kind(), namespace);
    eventually("the account has its rights", async || {
        roles.through(client.clone()).get("collector").await.is_ok()
    })
    .await;
    client
}

fn binding_kind() -> Kind {
    Kind::new(
        "rbac.authorization.k8s.io/v1",
        "RoleBinding",
        "rolebindings",
    )
}

fn binding(role: &str, user: &str) -> Value {
    json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": role},
        "subjects": [{"kind": "User", "name": user}],
    })
}
