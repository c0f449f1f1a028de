//! A user with few rights.

use serde_json::{Value, json};

use crate::support::{ControlPlane, Kind, eventually};

/// The kubeconfig of a service account that has these RBAC rules in one namespace, and no others.
pub async fn account_with(plane: &ControlPlane, namespace: &str, rules: Value) -> String {
    const RBAC: &str = "rbac.authorization.k8s.io/v1";
    let create = async |kind: Kind, mut object: Value| {
        // The label keeps these objects out of the counts of what is stamped.
        object["metadata"] = json!({"name": "tenant", "labels": {"fixpoint.dev/mode": "off"}});
        plane.objects(&kind, namespace).create(object).await.ok();
    };
    let text = |value: &Value| value[0].as_str().unwrap().to_owned();
    let verb = text(&rules[0]["verbs"]);
    let resource = format!(
        "{}.{}",
        text(&rules[0]["resources"]),
        text(&rules[0]["apiGroups"])
    );
    let binding = json!({
        "roleRef": {"kind": "Role", "name": "tenant"},
        "subjects": [{"kind": "ServiceAccount", "name": "tenant", "namespace": namespace}],
    });
    create(
        Kind::new("v1", "ServiceAccount", "serviceaccounts"),
        json!({}),
    )
    .await;
    create(Kind::new(RBAC, "Role", "roles"), json!({"rules": rules})).await;
    create(Kind::new(RBAC, "RoleBinding", "rolebindings"), binding).await;

    let user = format!("--as=system:serviceaccount:{namespace}:tenant");
    let question = [
        "auth",
        "can-i",
        &verb,
        resource.trim_end_matches('.'),
        &user,
        "-n",
        namespace,
    ];
    let has_rights = async || plane.kubectl(&question).await.code == Some(0);
    eventually("the rights are in effect", has_rights).await;
    plane.service_account_kubeconfig(namespace, "tenant").await
}
