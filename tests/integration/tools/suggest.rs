use serde_json::{Value, json};

use super::{json_lines, object, on_stream, time, verdicts, widget};
use crate::support::{self, Scratch};

/// Nests a value under keys, where `0` stands for a list of one item.
fn at(path: &str, value: Value) -> Value {
    path.rsplit('>').fold(value, |inner, key| {
        if key == "0" {
            json!([inner])
        } else {
            json!({key: inner})
        }
    })
}

fn times() -> Vec<Value> {
    (0..4).map(time).collect()
}

fn orders() -> Vec<Value> {
    vec![
        json!(["a", "b", "c"]),
        json!(["c", "a", "b"]),
        json!(["b", "a", "c"]),
    ]
}

fn each(values: &[impl Into<Value> + Clone]) -> Vec<Value> {
    values.iter().cloned().map(Into::into).collect()
}

fn writes(path: &str, values: Vec<Value>) -> Vec<Value> {
    values
        .into_iter()
        .enumerate()
        .map(|(n, value)| widget(n, at(path, value)))
        .collect()
}

async fn suggested_rules(stream: Vec<Value>) -> Value {
    let summary = json_lines(&on_stream(&["explain", "--suggest", "-o", "json"], stream).await)
        .pop()
        .unwrap();
    assert!(summary["suggestions"].is_array(), "{summary}");
    summary["suggestions"][0]["policy"]["spec"]["rules"].clone()
}

#[tokio::test]
async fn each_kind_of_churn_gets_a_rule_that_holds_it() {
    let volatile =
        |key: &str, value| json!({"treatAs": "volatile", "maxStaleness": "1m", key: value});
    let quantities = || each(&["1Gi", "1024Mi", "1073741824"]);
    let cases = [
        ("status>polledAt", times(), volatile("only", "timestamps")),
        (
            "status>polledAt",
            each(&[1_772_359_200, 1_772_359_201]),
            volatile("maxStaleness", "1m"),
        ),
        (
            "status>polledAt",
            vec![time(0), time(120)],
            json!({"treatAs": "volatile", "maxStaleness": "10m", "only": "timestamps"}),
        ),
        (
            "status>message",
            each(&["no luck, attempt 9", "no luck, attempt 10"]),
            volatile("mask", r"attempt \d+"),
        ),
        (
            "status>load",
            each(&[100, 103, 99, 101]),
            volatile("tolerance", "5%"),
        ),
        (
            "spec>hosts",
            orders(),
            json!({"treatAs": "unordered", "rewrite": false}),
        ),
        (
            "spec>memory",
            quantities(),
            json!({"treatAs": "quantity", "rewrite": false}),
        ),
        (
            "spec>template>memory",
            quantities(),
            json!({"treatAs": "quantity", "rewrite": false}),
        ),
        (
            "spec>timeout",
            each(&["90s", "1m30s"]),
            json!({"treatAs": "duration"}),
        ),
        (
            "spec>config",
            each(&[r#"{"a":1,"b":2}"#, r#"{"b":2,"a":1}"#]),
            json!({"treatAs": "json"}),
        ),
        (
            "spec>zones",
            each(&["a,b", "b,a"]),
            json!({"treatAs": "delimited", "separator": ","}),
        ),
    ];
    let files = Scratch::new();
    for (path, values, mut rule) in cases {
        let stream = writes(path, values);
        rule["path"] = path.replace('>', ".").into();
        assert_eq!(suggested_rules(stream.clone()).await, json!([rule]));
        let policy = files.write(
            "policy.yaml",
            on_stream(&["explain", "--suggest"], stream.clone())
                .await
                .ok(),
        );
        let after =
            verdicts(&on_stream(&["explain", "-o", "json", "--policy", &policy], stream).await);
        assert!(
            !after.is_empty() && after.iter().all(|v| v == "volatile" || v == "spelling"),
            "{path}: {after:?}"
        );
    }
}

#[tokio::test]
async fn a_write_that_returns_to_the_stored_order_counts_as_held() {
    let stream = writes("spec>hosts", [orders(), orders()].concat());
    let yaml = on_stream(&["explain", "--suggest"], stream).await.ok();
    assert!(
        yaml.starts_with("# Holds 5 of the last 5 writes, up from 0."),
        "{yaml}"
    );
}

#[tokio::test]
async fn nothing_that_matters_is_suggested() {
    let cases = [
        ("status>reconciledAt", times()),
        ("status>expiresAt", times()),
        ("status>nodes>0>addresses", orders()),
        (
            "metadata>annotations>kubectl.kubernetes.io/restartedAt",
            times(),
        ),
        (
            "metadata>annotations>reconcile.fluxcd.io/requestedAt",
            times(),
        ),
        ("spec>template>metadata>annotations>seen", times()),
        ("spec>template>spec>volumes", orders()),
        ("spec>env", orders()),
        ("spec>env>0>value", each(&["1Gi", "1024Mi"])),
        ("spec>args", orders()),
        ("spec>initContainers", orders()),
        ("spec>weight", each(&[100, 103, 99, 101])),
        ("status>readyReplicas", each(&[100, 103, 99, 101])),
        ("status>observedGeneration", each(&[100, 103, 99, 101])),
        ("status>processed", each(&[1000, 1001, 1002, 1003])),
        (
            "status>since",
            vec![time(0), time(1), json!("never"), time(2)],
        ),
    ];
    for (path, values) in cases {
        assert_eq!(
            suggested_rules(writes(path, values)).await,
            Value::Null,
            "{path}"
        );
    }
    let beside_real_changes =
        (0..4).map(|n| widget(n, json!({"status": {"polledAt": time(n), "phase": n}})));
    assert_eq!(
        suggested_rules(beside_real_changes.collect()).await,
        Value::Null
    );
}

#[tokio::test]
async fn no_suggestion_outranks_a_rule_for_a_place_that_has_not_moved() {
    let stream = [0, 1, 2].map(|n| {
        widget(
            n,
            json!({"status": {"checks": [{"type": "A", "at": time(n)}]}}),
        )
    });
    assert_eq!(
        suggested_rules(stream.to_vec()).await[0]["path"],
        "status.checks[*].at"
    );
    let files = Scratch::new();
    let policy = r#"{apiVersion: fixpoint.dev/v1alpha1, kind: WritePolicy, metadata: {name: a},
        spec: {match: [{group: "*", kind: "*"}],
        rules: [{path: 'status.checks[?(@.type=="B")]', treatAs: significant}]}}"#;
    let output = on_stream(
        &[
            "explain",
            "--suggest",
            "--policy",
            &files.write("a.yaml", policy),
        ],
        stream,
    )
    .await;
    assert!(
        output.stdout.starts_with("# No rule to suggest"),
        "{output:?}"
    );

    let load = |n, percent| {
        let status = json!({"status": {"currentCPUUtilizationPercentage": percent}});
        object("autoscaling/v1", "HorizontalPodAutoscaler", n, status)
    };
    assert_eq!(
        suggested_rules(vec![load(1, 100), load(2, 108), load(3, 99)]).await,
        Value::Null
    );
}

#[tokio::test]
async fn text_from_an_object_cannot_break_out_of_a_suggestion() {
    let hostile = "x'\"\\ #\r\n---\nkind: Namespace\u{85}\u{2028}\u{ffff}\u{7f}é😀}]";
    let stream = (0..3).map(|n| {
        let entry = json!({"manager": hostile, "fieldsV1": {"f:status": {}}, "time": time(n)});
        let status = json!({hostile: time(n), "message": format!("attempt {n} {hostile}")});
        let mut widget = widget(
            n,
            json!({"metadata": {"managedFields": [entry]}, "status": status}),
        );
        widget["metadata"]["name"] = hostile.into();
        widget
    });
    let stream: Vec<_> = stream.collect();
    let yaml = on_stream(&["explain", "--suggest"], stream.clone())
        .await
        .ok();
    let apply = ["apply", "--dry-run=server", "-o", "json", "-f", "-"];
    let applied = support::shared()
        .await
        .kubectl_with_input(&apply, &yaml)
        .await
        .ok();
    let applied: Value = serde_json::from_str(&applied).unwrap();
    assert_eq!(applied["spec"]["rules"], suggested_rules(stream).await);
    assert_eq!(
        applied["spec"]["rules"][1]["path"],
        format!("status[{}]", json!(hostile))
    );
}
