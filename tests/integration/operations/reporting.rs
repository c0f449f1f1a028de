//! Metrics and logs.

use std::process::Command;

use serde_json::json;

use super::{record_with, status, volatile_review};
use crate::support::{Serve, Status, eventually, repository, run, shared, tool};

#[tokio::test]
async fn each_write_is_counted_and_logged_once() {
    let cluster = shared().await;
    let kind = cluster.crd("Counted", Status::Subresource).await;
    for (mode, verdict) in [
        ("audit", "volatile"),
        ("nullify", "volatile"),
        ("reject", "denied"),
    ] {
        let namespace = cluster.namespace(mode).await;
        let objects = cluster.objects(&kind, &namespace).manager("counter");
        // A patch starts from the API server's cached copy. If that is stale, the same write is reviewed again.
        let cache = objects.with("resourceVersion=0");
        let until_cached = async |stored: serde_json::Value| {
            eventually("the write is cached", async || {
                cache.get("web").await.body == stored
            })
            .await;
        };
        until_cached(
            objects
                .create(json!({"metadata": {"name": "web"}}))
                .await
                .ok(),
        )
        .await;
        until_cached(
            objects
                .status()
                .merge("web", json!({"status": status(0)}))
                .await
                .ok(),
        )
        .await;
        let reply = objects
            .status()
            .merge("web", json!({"status": status(1)}))
            .await;
        assert_eq!(reply.is_ok(), mode != "reject");

        let metrics = cluster.webhook.metrics().await;
        let labels = [
            ("group", "example.com"),
            ("kind", "Counted"),
            ("mode", mode),
        ];
        assert_eq!(
            metrics.sum("fixpoint_reviews_total", &labels),
            3.0,
            "{mode}"
        );
        assert_eq!(
            metrics.sum("fixpoint_held_bytes_total", &labels[..2]) > 0.0,
            mode != "audit"
        );
        let records = || {
            let all = cluster.webhook.records().into_iter();
            all.filter(|record| record["namespace"] == namespace && record["kind"] == "Counted")
                .collect::<Vec<_>>()
        };
        eventually("three writes are logged", async || records().len() >= 3).await;
        let records = records();
        let verdicts: Vec<_> = records.iter().map(|record| &record["verdict"]).collect();
        assert_eq!(verdicts, ["created", "significant", verdict]);
        let fields =
            ["mode", "name", "subresource", "user", "manager"].map(|field| &records[2][field]);
        assert_eq!(fields, [mode, "web", "status", "admin", "counter"]);
        assert!(
            records[2]["summary"]
                .as_str()
                .unwrap()
                .contains("lastTransitionTime"),
            "{}",
            records[2]
        );
    }
}

#[tokio::test]
async fn promtool_accepts_the_page_and_it_has_every_metric_that_is_mentioned() {
    let webhook = Serve::default().standalone().await;
    webhook
        .post("/mutate/nullify", volatile_review("web").to_string())
        .await;
    let page = webhook.metrics().await.0;
    let mut promtool = Command::new(tool("promtool"));
    promtool.args(["check", "metrics"]);
    run(promtool, &page).await.ok();

    let name = regex::Regex::new("fixpoint_[a-z_]+").unwrap();
    let read = |path| std::fs::read_to_string(repository(path)).unwrap();
    for path in [
        "manifests/chart/files/alerts.yaml",
        "manifests/chart/files/dashboard.json",
        "docs/metrics.md",
    ] {
        for mentioned in name.find_iter(&read(path)) {
            assert!(
                page.contains(&format!("\n{}", mentioned.as_str())),
                "{path}: {}",
                mentioned.as_str()
            );
        }
    }
    for family in page
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next())
    {
        assert!(
            read("docs/metrics.md").contains(family),
            "{family} is not documented"
        );
    }
}

#[tokio::test]
async fn invented_kinds_cannot_grow_the_metrics_without_bound() {
    let webhook = Serve::default().standalone().await;
    let (mut connection, review) = (webhook.connect().await, volatile_review("web").to_string());
    for index in 0..520 {
        connection
            .post(
                "/mutate/nullify",
                review.replace("Widget", &format!("Kind{index}")),
            )
            .await
            .unwrap();
    }
    let metrics = webhook.metrics().await;
    assert_eq!(metrics.0.matches("\nfixpoint_reviews_total{").count(), 501);
    assert_eq!(
        metrics.sum("fixpoint_reviews_total", &[("kind", "other")]),
        20.0
    );
}

#[tokio::test]
async fn a_loop_is_rate_limited_but_its_real_change_is_logged() {
    let webhook = Serve::default().standalone().await;
    let (mut connection, mut review) = (webhook.connect().await, volatile_review("looping"));
    for _ in 0..100 {
        connection
            .post("/mutate/nullify", review.to_string())
            .await
            .unwrap();
    }
    review["request"]["object"]["status"]["phase"] = "Failed".into();
    connection
        .post("/mutate/nullify", review.to_string())
        .await
        .unwrap();
    record_with(&webhook, "verdict", "significant").await;
    assert_eq!(
        webhook
            .records()
            .iter()
            .filter(|record| record["verdict"] == "volatile")
            .count(),
        10
    );
    assert_eq!(
        webhook
            .metrics()
            .await
            .sum("fixpoint_reviews_total", &[("verdict", "volatile")]),
        100.0
    );
}

#[tokio::test]
async fn text_from_a_review_cannot_forge_a_line() {
    const FORGERY: &str = "x\"}\nforged 1\r\u{1b}[2J\u{9b}\u{2028}\u{202e}";
    for format in ["json", "text"] {
        let webhook = Serve::default()
            .args(&["--log-format", format])
            .standalone()
            .await;
        let mut review = volatile_review(FORGERY);
        for pointer in [
            "/uid",
            "/kind/kind",
            "/kind/group",
            "/namespace",
            "/userInfo/username",
        ] {
            *review["request"].pointer_mut(pointer).unwrap() = FORGERY.into();
        }
        review["request"]["object"]["status"][FORGERY] = FORGERY.into();
        assert_eq!(
            webhook
                .post("/mutate/nullify", review.to_string())
                .await
                .code,
            200
        );
        eventually("the review is logged", async || {
            webhook.process.log().contains("significant")
        })
        .await;
        for text in [webhook.process.log(), webhook.metrics().await.0] {
            assert!(
                text.contains("forged") && !text.contains("\nforged"),
                "{text}"
            );
            assert!(
                !text.contains(['\r', '\u{1b}', '\u{9b}', '\u{2028}', '\u{202e}']),
                "{text}"
            );
        }
    }
}

#[tokio::test]
async fn a_stuck_standard_error_blocks_neither_reviews_nor_the_exit() {
    let mut webhook = Serve::default()
        .args(&["--shutdown-delay=0s"])
        .standalone()
        .await;
    webhook.restart_unheard().await;
    let (mut connection, mut names) = (webhook.connect().await, 0..);
    let review = volatile_review("NAME").to_string();
    eventually("lines are dropped", async || {
        for name in names.by_ref().take(500) {
            let answer =
                connection.post("/mutate/nullify", review.replace("NAME", &name.to_string()));
            assert_eq!(
                tokio::time::timeout(crate::support::PATIENCE, answer)
                    .await
                    .unwrap()
                    .unwrap()
                    .code,
                200
            );
        }
        webhook
            .metrics()
            .await
            .sum("fixpoint_dropped_log_lines_total", &[])
            > 0.0
    })
    .await;
    webhook.process.signal("TERM");
    assert!(webhook.process.exited().await.success());
}
