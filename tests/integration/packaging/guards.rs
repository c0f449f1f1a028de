//! What the shipped manifests allow, and keep from happening.

use std::collections::BTreeSet;

use fixpoint::names::{MODE_LABEL, NEVER_REVIEWED};
use serde_json::{Value, json};

use super::{items, shipped, the};
use crate::support::{ControlPlane, Kind, NAMESPACE, SERVICE_ACCOUNT, eventually_some, shared};

#[tokio::test]
async fn the_pod_passes_the_restricted_level_which_its_namespace_enforces() {
    let pods = shared()
        .await
        .objects(&Kind::new("v1", "Pod", "pods"), NAMESPACE)
        .dry_run();
    let mut pod = the("Deployment", &shipped())["spec"]["template"].clone();
    pod["metadata"]["name"] = "fixpoint".into();
    // The Deployment controller adds this label, and the spread constraints name it.
    pod["metadata"]["labels"]["pod-template-hash"] = "1".into();
    let reply = pods.create(pod.clone()).await;
    assert!(reply.is_ok() && reply.warnings.is_empty(), "{reply:?}");

    pod["spec"]["securityContext"]["runAsNonRoot"] = Value::Null;
    assert!(pods.create(pod).await.message().contains("restricted"));
}

#[tokio::test]
async fn the_service_account_can_reach_no_secret_but_its_own() {
    let kind = Kind::new(
        "authorization.k8s.io/v1",
        "SubjectAccessReview",
        "subjectaccessreviews",
    );
    let reviews = shared().await.objects(&kind, "");
    let may = async |verb: &str, [group, resource, namespace, name]: [&str; 4]| {
        let spec = json!({
            "user": format!("system:serviceaccount:{NAMESPACE}:{SERVICE_ACCOUNT}"),
            "groups": ["system:serviceaccounts", format!("system:serviceaccounts:{NAMESPACE}"), "system:authenticated"],
            "resourceAttributes": {"verb": verb, "group": group, "resource": resource, "namespace": namespace, "name": name},
        });
        reviews.create(json!({"spec": spec})).await.ok()["status"]["allowed"] == true
    };
    assert!(may("get", ["", "secrets", NAMESPACE, "fixpoint-tls"]).await);

    for target in [
        ["", "secrets", NAMESPACE, "another"],
        ["", "secrets", NAMESPACE, ""],
        ["", "secrets", "default", "fixpoint-tls"],
        ["", "secrets", "", ""],
        // Each of these would be a way to a Secret.
        ["", "pods", NAMESPACE, ""],
        ["apps", "deployments", NAMESPACE, "fixpoint"],
        [
            "rbac.authorization.k8s.io",
            "rolebindings",
            NAMESPACE,
            "fixpoint",
        ],
        [
            "admissionregistration.k8s.io",
            "mutatingwebhookconfigurations",
            "",
            "another",
        ],
        [
            "admissionregistration.k8s.io",
            "validatingwebhookconfigurations",
            "",
            "another",
        ],
    ] {
        for verb in [
            "get", "list", "watch", "create", "update", "patch", "delete",
        ] {
            assert!(!may(verb, target).await, "it may {verb} {target:?}");
        }
    }
}

pub async fn assert_a_mistyped_mode_is_pointed_out(plane: &ControlPlane) {
    let labelled = |mode| json!({"metadata": {"name": "typo", "labels": {MODE_LABEL: mode}}});
    let (namespace, namespaces) = (
        plane.plain_namespace().await,
        plane.objects(&Kind::namespace(), "").dry_run(),
    );
    let config_maps = plane.objects(&Kind::config_map(), &namespace).dry_run();
    for typo in ["Nullify", "enabled", ""] {
        let advice = format!(
            "label {MODE_LABEL} is \"{typo}\"; valid values are audit, nullify, reject and off"
        );
        // The API server takes a moment to adopt a new policy.
        let refusal = eventually_some("the typo is refused", async || {
            Some(namespaces.create(labelled(typo)).await).filter(|reply| !reply.is_ok())
        });
        assert!(refusal.await.message().ends_with(&advice));
        let relabelled = namespaces
            .merge(
                &namespace,
                json!({"metadata": {"labels": {MODE_LABEL: typo}}}),
            )
            .await;
        assert!(relabelled.message().ends_with(&advice), "{relabelled:?}");

        let warned = config_maps.create(labelled(typo)).await;
        assert!(
            warned.is_ok()
                && warned
                    .warnings
                    .iter()
                    .any(|warning| warning.ends_with(&advice)),
            "{warned:?}"
        );
    }
    for mode in ["audit", "nullify", "reject", "off"] {
        namespaces.create(labelled(mode)).await.ok();
    }
}

#[test]
fn every_entry_leaves_out_what_the_binary_never_reviews() {
    let expected: BTreeSet<_> = NEVER_REVIEWED
        .iter()
        .map(|(group, _, resource)| format!("{group}/{resource}"))
        .collect();
    let objects = shipped();
    let entries = objects.iter().flat_map(|object| items(&object["webhooks"]));
    let entries: Vec<_> = entries
        .filter(|entry| entry["name"] != "writepolicy.fixpoint.dev")
        .collect();
    assert_eq!(entries.len(), 8);
    for entry in entries {
        let (_, list) = entry["matchConditions"][0]["expression"]
            .as_str()
            .unwrap()
            .split_once('[')
            .unwrap();
        let (list, _) = list.split_once(']').unwrap();
        let listed: BTreeSet<_> = list
            .split('\'')
            .skip(1)
            .step_by(2)
            .map(String::from)
            .collect();
        assert_eq!(listed, expected, "{}", entry["name"]);
    }
}

#[test]
fn every_entry_fails_open_within_two_seconds() {
    let objects = shipped();
    let entries = objects.iter().flat_map(|object| items(&object["webhooks"]));
    let settings: BTreeSet<_> = entries
        .map(|it| (it["failurePolicy"].as_str(), it["timeoutSeconds"].as_u64()))
        .collect();
    assert_eq!(settings, [(Some("Ignore"), Some(2))].into());
}
