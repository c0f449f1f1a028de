//! WritePolicy objects in the cluster.

use serde_json::{Value, json};

use super::{crd, group_of, is_held, is_unordered, policy, unordered, write_policies};
use crate::support::{Objects, Serve, eventually, eventually_some, let_a_second_pass, shared};

/// The policy, once its status speaks of its current generation.
pub async fn until_judged(policies: &Objects, name: &str) -> Value {
    eventually_some("the policy has a current status", async || {
        let policy = policies.get(name).await.ok();
        (policy["status"]["conditions"][0]["observedGeneration"]
            == policy["metadata"]["generation"])
            .then_some(policy)
    })
    .await
}

#[tokio::test]
async fn a_policy_is_followed_from_creation_to_deletion() {
    let cluster = shared().await;
    let kind = cluster.define(crd("Router", json!({}), json!({}))).await;
    let routers = cluster.objects(&kind, &cluster.namespace("nullify").await);
    routers
        .create(
            json!({"metadata": {"name": "a"}, "spec": {"hosts": ["a", "b"], "peers": ["a", "b"]}}),
        )
        .await
        .ok();
    let_a_second_pass().await;
    let holds =
        async |list: &str| is_held(&routers, "a", json!({"spec": {list: ["b", "a"]}})).await;
    let put_in_force = async |policy: Value| {
        let apply = ["apply", "-f", "-"];
        let policy = policy.to_string();
        cluster.kubectl_with_input(&apply, &policy).await.ok();
        let wait = "wait --for=condition=Accepted --timeout=100s writepolicy/router";
        cluster.kubectl(&Vec::from_iter(wait.split(' '))).await.ok();
    };

    put_in_force(unordered("Router", "hosts")).await;
    assert!(holds("hosts").await);
    let table = cluster
        .kubectl(&["get", "writepolicy", "router"])
        .await
        .ok();
    let cells: Vec<_> = table.split_whitespace().collect();
    assert_eq!(
        cells[..6],
        ["NAME", "KINDS", "RULES", "ACCEPTED", "AGE", "MESSAGE"]
    );
    assert_eq!(
        cells[6..10],
        [
            "router",
            &format!("Router.{}", group_of("Router")),
            "1",
            "True"
        ]
    );

    put_in_force(unordered("Router", "peers")).await;
    assert!(holds("peers").await && !holds("hosts").await);

    write_policies(cluster).delete("router").await.ok();
    eventually("the policy is gone", async || {
        !is_unordered(&cluster.webhook, "Router", "peers").await
    })
    .await;
    assert!(!holds("peers").await);
}

#[tokio::test]
async fn kubectl_apply_refuses_an_invalid_policy_with_the_rule_and_the_cause() {
    let cluster = shared().await;
    let volatile =
        |key: &str, value: &str| json!({"path": "status.b", "treatAs": "volatile", key: value});
    let mistakes = [
        // The API server finds these by itself, and counts rules from 0.
        (
            json!({"path": "status.b", "treatAs": "volatil"}),
            r#"spec.rules[1].treatAs: Unsupported value: "volatil""#,
        ),
        (
            json!({"treatAs": "json"}),
            "spec.rules[1].path: Required value",
        ),
        (
            json!({"path": "status.b", "treatAs": "json", "tolerance": "5%"}),
            "tolerance needs treatAs: volatile",
        ),
        (
            json!({"path": "status.b", "treatAs": "delimited"}),
            "needs a separator",
        ),
        (
            json!({"path": "status.b", "treatAs": "transient"}),
            "treatAs: transient needs values",
        ),
        (
            json!({"path": "status.b", "treatAs": "volatile", "always": true}),
            "always needs treatAs: sticky",
        ),
        // These need the compiler.
        (
            volatile("path", "status.b[0]"),
            "rule 2 (status.b[0]): path:",
        ),
        (volatile("mask", "(unclosed"), "rule 2 (status.b): mask:"),
        (
            volatile("maxStaleness", "1d"),
            r#"rule 2 (status.b): maxStaleness: "1d""#,
        ),
        (
            volatile("tolerence", "5%"),
            "rule 2 (status.b): unknown field `tolerence`",
        ),
    ];
    for (rule, expected) in mistakes {
        let document = policy(
            "Refused",
            json!([{"path": "spec.a", "treatAs": "json"}, rule]),
        )
        .to_string();
        // Without kubectl's own check, as Helm and Argo CD send it.
        let output = cluster
            .kubectl_with_input(&["apply", "--validate=false", "-f", "-"], &document)
            .await;
        assert!(
            output.code == Some(1) && output.stderr.contains(expected),
            "{expected}: {output:?}"
        );
    }
    assert_eq!(write_policies(cluster).get("refused").await.code, 404);
}

#[tokio::test]
async fn the_api_server_accepts_every_option_that_the_compiler_does() {
    let rules = json!([
        {"path": "spec.a", "treatAs": "volatile", "maxStaleness": "never", "tolerance": "5%"},
        {"path": "spec.b", "treatAs": "volatile", "mask": r"attempt \d+", "rewrite": false},
        {"path": "spec.c", "treatAs": "delimited", "separator": ",", "prefix": "--gates="},
        {"path": "spec.d", "treatAs": "unordered", "rewrite": true},
        {"path": "spec.e", "treatAs": "quantity", "rewrite": true},
        {"path": "spec.f", "treatAs": "sticky", "always": true},
        {"path": "spec.g", "treatAs": "optional"},
        {"path": "status.h", "treatAs": "transient", "values": ["Busy"], "maxStaleness": "5m"},
        {"path": "status..*", "treatAs": "volatile", "only": "timestamps"},
    ]);
    let mut document = policy("Complete", rules);
    document["spec"]["stamp"] = false.into();
    document["spec"]["wake"] = false.into();
    document["spec"]["mode"] = "nullify".into();
    document["spec"]["match"][0]["namespaces"] = json!(["a"]);
    assert_eq!(
        write_policies(shared().await)
            .dry_run()
            .create(document.clone())
            .await
            .ok()["spec"],
        document["spec"]
    );
}

#[tokio::test]
async fn mode_off_needs_no_quotes() {
    let cluster = shared().await;
    let yaml = |mode| {
        format!(
            "apiVersion: fixpoint.dev/v1alpha1\nkind: WritePolicy\nmetadata: {{name: unquoted}}\n\
             spec:\n  match: [{{group: apps, kind: DaemonSet}}]\n  mode: {mode}\n"
        )
    };
    let apply = ["apply", "--dry-run=server", "-f", "-"];
    for (mode, code) in [("off", 0), ("'off'", 0), ("on", 1), ("reject", 1)] {
        let output = cluster.kubectl_with_input(&apply, &yaml(mode)).await;
        assert_eq!(output.code, Some(code), "{mode}: {output:?}");
    }
    let webhook = Serve::default().policy(&yaml("off")).standalone().await;
    assert!(webhook.is_ready().await);
}

#[tokio::test]
async fn kubectl_explain_describes_the_fields() {
    let cluster = shared().await;
    let text = eventually_some("the CRD's OpenAPI is published", async || {
        let output = cluster
            .kubectl(&["explain", "writepolicy.spec.rules"])
            .await;
        (output.code == Some(0)).then_some(output.stdout)
    })
    .await;
    for expected in [
        "maxStaleness\t<string>",
        "how long a value may be held",
        "treatAs\t<string> -required-",
    ] {
        assert!(text.contains(expected), "{expected}: {text}");
    }
}
