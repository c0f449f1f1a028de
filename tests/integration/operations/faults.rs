//! Whatever happens to fixpoint, writes succeed and no real change is lost.

use std::time::Duration;

use futures::future::join_all;
use hyper::body::Bytes;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::certificates::assert_ca_bundle_is_restored;
use super::writer::{Writer, failed_calls};
use super::{large_review, refused, request_head, volatile_review};
use crate::knowledge::realistic::quantity;
use crate::support::{
    Cluster, Connection, Kind, Plane, Serve, Status, Webhook, eventually, repository,
};

#[tokio::test]
async fn writes_succeed_while_the_webhook_is_killed_or_hangs() {
    let mut cluster = Cluster::start(Plane::default(), Serve::default()).await;
    let writer = Writer::start(&cluster).await;

    cluster.webhook.process.kill();
    writer.until_more(|tally| tally.unheld).await;
    cluster.webhook.restart().await;
    writer.until_more(|tally| tally.held).await;

    let failed_before = failed_calls(&cluster).await;
    cluster.webhook.process.signal("STOP");
    writer.until_more(|tally| tally.unheld).await;
    cluster.webhook.process.signal("CONT");
    writer.until_more(|tally| tally.held).await;
    assert!(failed_calls(&cluster).await > failed_before);

    let tally = writer.finish().await;
    assert_eq!(tally.failures, [""; 0]);
    // The shipped timeout is 2 seconds. The API server's default of 10 would show on any machine.
    assert!(
        (2..10).contains(&tally.slowest.as_secs()),
        "{:?}",
        tally.slowest
    );
}

#[tokio::test]
async fn watches_recover_when_the_api_server_restarts() {
    let mut cluster = Cluster::start(Plane::default(), Serve::default()).await;
    let writer = Writer::start(&cluster).await;
    cluster.plane.restart_api_server().await;
    assert!(cluster.webhook.is_ready().await);
    writer.until_more(|tally| tally.held).await;

    // One change for each watch: a CRD with a quantity, a policy, and the webhook configurations.
    let mut crd =
        crate::support::ControlPlane::schemaless_crd("example.com", "Latecomer", Status::Inline);
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] =
        json!({"memory": quantity()});
    let latecomers = cluster.objects(
        &cluster.define(crd).await,
        &cluster.namespace("nullify").await,
    );
    let rules = json!([{"path": "hosts", "treatAs": "unordered"}]);
    let spec = json!({"match": [{"group": "example.com", "kind": "Latecomer"}], "rules": rules});
    let policies = cluster.objects(
        &Kind::new("fixpoint.dev/v1alpha1", "WritePolicy", "writepolicies"),
        "",
    );
    policies
        .create(json!({"metadata": {"name": "latecomers"}, "spec": spec}))
        .await
        .ok();
    let stored = latecomers
        .create(json!({"metadata": {"name": "a"}, "memory": "1Gi", "hosts": ["a", "b"]}))
        .await
        .ok();
    eventually("the new schema and the new policy apply", async || {
        latecomers
            .dry_run()
            .merge("a", json!({"memory": "1024Mi", "hosts": ["b", "a"]}))
            .await
            .ok()
            == stored
    })
    .await;
    assert_ca_bundle_is_restored(&cluster).await;

    eventually("every watch is healthy", async || {
        let page = cluster.webhook.metrics().await.0;
        let watches: Vec<_> = page
            .lines()
            .filter(|line| line.starts_with("fixpoint_watch_healthy"))
            .collect();
        watches.len() > 1 && watches.iter().all(|line| line.ends_with(" 1"))
    })
    .await;
    assert!(
        !writer.finish().await.failures.is_empty(),
        "the writer must have met the outage"
    );
}

fn memory_limit() -> u64 {
    let values = std::fs::read_to_string(repository("manifests/chart/values.yaml")).unwrap();
    let values: Value = serde_saphyr::from_str(&values).unwrap();
    values["resources"]["limits"]["memory"]
        .as_str()
        .unwrap()
        .strip_suffix("Mi")
        .unwrap()
        .parse::<u64>()
        .unwrap()
        << 20
}

async fn status_of_post(mut connection: Connection, body: Bytes) -> Option<u16> {
    let response = connection.post("/mutate/nullify", body).await;
    Some(response.ok()?.code)
}

/// Posts the body on many connections at once, and checks meanwhile that small reviews are judged.
async fn flood(webhook: &Webhook, body: &Bytes, count: usize) -> Vec<Option<u16>> {
    let mut posts = Vec::new();
    for _ in 0..count {
        posts.push(status_of_post(webhook.connect().await, body.clone()));
    }
    let posts = tokio::spawn(join_all(posts));
    while !posts.is_finished() {
        let small = volatile_review("small").to_string();
        let answer = webhook.post("/mutate/nullify", small).await;
        assert!(answer.json()["response"]["patch"].is_string());
        assert!(webhook.is_ready().await);
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    posts.await.unwrap()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_flood_stays_within_the_memory_limit_and_small_reviews_are_answered() {
    let cluster = Cluster::start(Plane::default(), Serve::default()).await;
    let (webhook, writer) = (&cluster.webhook, Writer::start(&cluster).await);

    let (mut silent, mut slow) = (Vec::new(), Vec::new());
    for _ in 0..20 {
        silent.push(TcpStream::connect(webhook.address()).await.unwrap());
        let mut not_tls = TcpStream::connect(webhook.address()).await.unwrap();
        not_tls.write_all(&[0xff; 100]).await.unwrap();
        silent.push(not_tls);
        for beginning in [
            "POST /mutate/nul",
            "\0\0 no HTTP\r\n\r\n",
            &(request_head(100_000) + "{"),
        ] {
            let mut stream = Connection::tls_stream(webhook.address(), &webhook.ca_pem)
                .await
                .unwrap();
            stream.write_all(beginning.as_bytes()).await.unwrap();
            slow.push(stream);
        }
    }

    let large = Bytes::from(large_review(6 << 20));
    let codes = flood(webhook, &large, 50).await;
    let judged = codes.iter().filter(|code| **code == Some(200)).count();
    let turned_away = refused(webhook, "overloaded").await + refused(webhook, "timeout").await;
    assert!(judged > 0, "{codes:?}");
    assert!(turned_away >= (50 - judged) as f64, "{codes:?}");
    // On a busy machine a connection can close before its refusal has been read.
    let is_expected = |code: &Option<u16>| matches!(code, Some(200 | 408 | 503) | None);
    assert!(codes.iter().all(is_expected), "{codes:?}");
    let garbage_codes = flood(webhook, &Bytes::from(vec![b'['; 6 << 20]), 5).await;
    assert!(garbage_codes.contains(&Some(400)), "{garbage_codes:?}");

    let peak = webhook.process.peak_memory();
    println!("peak memory {} MiB, answers {codes:?}", peak >> 20);
    assert!(peak < memory_limit(), "{} MiB", peak >> 20);
    eventually("the stalled clients are cut off", async || {
        refused(webhook, "timeout").await >= 60.0
    })
    .await;
    assert_eq!(webhook.post("/mutate/nullify", large).await.code, 200);
    assert_eq!(writer.finish().await.failures, [""; 0]);
}
