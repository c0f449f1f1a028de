//! The alert rules and the dashboard.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use fixpoint::admission::Outcome;
use fixpoint::judge::Verdict;
use regex::Regex;
use serde_json::{Value, json};

use super::{documents, items, read};
use crate::support::{Kind, Scratch, repository, run, shared, tool};

const ALERTS: &str = "manifests/chart/files/alerts.yaml";

async fn promtool(args: &[&str]) {
    let mut command = Command::new(tool("promtool"));
    command.args(args).current_dir(repository(""));
    run(command, "").await.ok();
}

fn alerts() -> Vec<Value> {
    items(&documents(&read(ALERTS))[0]["groups"])
        .flat_map(|group| items(&group["rules"]))
        .cloned()
        .collect()
}

fn dashboard_queries() -> Vec<Value> {
    let dashboard: Value =
        serde_json::from_str(&read("manifests/chart/files/dashboard.json")).unwrap();
    let queries: Vec<_> = items(&dashboard["panels"])
        .flat_map(|panel| items(&panel["targets"]))
        .cloned()
        .collect();
    assert!(queries.len() > 10);
    queries
}

/// The first group of each match.
fn all<'t>(pattern: &str, text: &'t str) -> Vec<&'t str> {
    let pattern = Regex::new(&format!("(?-u){pattern}")).unwrap();
    pattern
        .captures_iter(text)
        .map(|found| found.get(1).unwrap().as_str())
        .collect()
}

#[tokio::test]
async fn promtool_accepts_the_alerts_and_the_dashboards_queries() {
    let rule = |query: Value| {
        let expression = query["expr"]
            .as_str()
            .unwrap()
            .replace("$__range", "1h")
            .replace("$__rate_interval", "5m");
        json!({"record": "query", "expr": expression})
    };
    let rules = json!({"groups": [{"name": "all", "rules": Value::from_iter(dashboard_queries().into_iter().map(rule))}]});
    let files = Scratch::new();
    promtool(&[
        "check",
        "rules",
        ALERTS,
        &files.write("dashboard.json", rules.to_string()),
    ])
    .await;
}

#[tokio::test]
async fn each_alert_fires_on_its_fault_alone() {
    const HEALTHY: [(&str, &str); 7] = [
        ("fixpoint_build_info", "1+0x90"),
        (
            r#"fixpoint_reviews_total{kind="A",mode="nullify",verdict="volatile"}"#,
            "0+6000x90",
        ),
        (r#"fixpoint_refused_requests_total{reason="tls"}"#, "3+0x90"),
        (
            r#"fixpoint_certificate_expiry_timestamp_seconds{certificate="ca"}"#,
            "2592000+0x90",
        ),
        (
            r#"fixpoint_policies{source="file",state="valid"}"#,
            "2+0x90",
        ),
        (r#"fixpoint_watch_healthy{watch="certificates"}"#, "1+0x90"),
        (
            r#"apiserver_admission_webhook_fail_open_count{name="another.example.com"}"#,
            "0+1x90",
        ),
    ];
    let faults: [(&str, &[(&str, &str)]); 10] = [
        ("FixpointDown", &[]),
        (
            "FixpointCallsFailing",
            &[(
                r#"apiserver_admission_webhook_fail_open_count{name="audit.fixpoint.dev"}"#,
                "0+1x90",
            )],
        ),
        (
            "FixpointRefusingRequests",
            &[(
                r#"fixpoint_refused_requests_total{reason="overloaded"}"#,
                "0+1x90",
            )],
        ),
        (
            "FixpointCannotJudge",
            &[(r#"fixpoint_reviews_total{verdict="unjudged"}"#, "0+1x90")],
        ),
        (
            "FixpointSlow",
            &[
                (
                    r#"fixpoint_decision_duration_seconds_bucket{le="0.1"}"#,
                    "0+95x90",
                ),
                (
                    r#"fixpoint_decision_duration_seconds_bucket{le="0.5"}"#,
                    "0+100x90",
                ),
                (
                    r#"fixpoint_decision_duration_seconds_bucket{le="+Inf"}"#,
                    "0+100x90",
                ),
            ],
        ),
        (
            "FixpointCertificateExpiring",
            &[(
                "fixpoint_certificate_expiry_timestamp_seconds",
                "86400+0x90",
            )],
        ),
        (
            "FixpointPolicyInvalid",
            &[(r#"fixpoint_policies{state="invalid"}"#, "1+0x90")],
        ),
        (
            "FixpointWatchBroken",
            &[("fixpoint_watch_healthy", "0+0x90")],
        ),
        (
            "FixpointDenyingWrites",
            &[(r#"fixpoint_reviews_total{verdict="denied"}"#, "0+1x90")],
        ),
        (
            "FixpointChurnFound",
            &[(
                r#"fixpoint_reviews_total{mode="audit",verdict="spelling"}"#,
                "0+120x90",
            )],
        ),
    ];
    assert_eq!(faults.len(), alerts().len());
    let case = |(alert, fault): (&str, &[(&str, &str)])| {
        let series = if fault.is_empty() {
            Vec::new()
        } else {
            [&HEALTHY, fault].concat()
        };
        let series: Value = series
            .iter()
            .map(|(series, values)| json!({"series": series, "values": values}))
            .collect();
        json!({"interval": "1m", "input_series": series, "promql_expr_test": [{
            "expr": r#"count by (alertname) (ALERTS{alertstate="firing"})"#,
            "eval_time": "80m",
            "exp_samples": [{"labels": format!(r#"{{alertname="{alert}"}}"#), "value": 1}],
        }]})
    };
    let (tests, files) = (
        json!({"rule_files": [repository(ALERTS)], "tests": faults.map(case)}),
        Scratch::new(),
    );
    promtool(&[
        "test",
        "rules",
        &files.write("tests.json", tests.to_string()),
    ])
    .await;
}

#[tokio::test]
async fn queries_use_only_metrics_labels_and_verdicts_that_exist() {
    // A family of series appears with its first sample, so a write must be held first.
    let cluster = shared().await;
    let config_maps = cluster.objects(&Kind::config_map(), &cluster.namespace("nullify").await);
    let applied = |text| json!({"metadata": {"name": "a", "annotations": {"kubectl.kubernetes.io/last-applied-configuration": text}}});
    config_maps.create(applied("{}")).await.ok();
    config_maps.merge("a", applied("{ }")).await.ok();

    let page = cluster.webhook.metrics().await.0;
    let mut exported = BTreeMap::from([(
        "apiserver_admission_webhook_fail_open_count",
        BTreeSet::from(["name"]),
    )]);
    for line in page.lines().filter(|line| !line.starts_with('#')) {
        let (name, labels) = line.split_once(['{', ' ']).unwrap();
        // Prometheus adds `job`.
        exported
            .entry(name)
            .or_default()
            .extend(all(r#"(\w+)=""#, labels).into_iter().chain(["job"]));
    }
    let verdicts = [
        Outcome::Judged(Verdict::Spelling),
        Outcome::Judged(Verdict::Volatile),
        Outcome::Denied,
        Outcome::Unjudged,
    ]
    .map(Outcome::as_str);

    for query in alerts().into_iter().chain(dashboard_queries()) {
        let expression = query["expr"].as_str().unwrap();
        let [metric] = all(r"\b([a-z]+_[a-z_]+)[\[{)]", expression)[..] else {
            panic!("{expression} needs one metric")
        };
        let labels = exported
            .get(metric)
            .unwrap_or_else(|| panic!("{metric} is not exported"));
        let grouped: Vec<_> = all(r"by \(([\w, ]+)\)", expression)
            .into_iter()
            .flat_map(|list| list.split(", "))
            .collect();
        for label in all(r#"(\w+)[=!]~?=?""#, expression).iter().chain(&grouped) {
            assert!(labels.contains(label), "{metric} has no label {label}");
        }
        let texts = json!([query["annotations"], query["legendFormat"]]).to_string();
        for label in all(r"\{\{ ?(?:\$labels\.)?(\w+)", &texts) {
            assert!(
                grouped.contains(&label),
                "the result of {expression} has no label {label}"
            );
        }
        for verdict in all(r#"verdict=~?"([\w|]+)"#, expression)
            .into_iter()
            .flat_map(|any| any.split('|'))
        {
            assert!(verdicts.contains(&verdict), "{verdict} is no verdict");
        }
    }
}
