//! What the server answers to requests that the API server would not send.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

use super::{large_review, record_with, refused, request_head, volatile_review};
use crate::support::{Connection, Serve, Webhook, eventually};

const LIMIT: usize = 16 << 20;

async fn send(webhook: &Webhook, bytes: impl AsRef<[u8]>) -> TlsStream<TcpStream> {
    let mut stream = Connection::tls_stream(webhook.address(), &webhook.ca_pem)
        .await
        .unwrap();
    stream.write_all(bytes.as_ref()).await.unwrap();
    stream.flush().await.unwrap();
    stream
}

async fn status_line(stream: TlsStream<TcpStream>) -> String {
    BufReader::new(stream)
        .lines()
        .next_line()
        .await
        .unwrap()
        .unwrap()
}

fn chunked(body: &str) -> String {
    let head = request_head(0).replace("content-length: 0", "transfer-encoding: chunked");
    format!("{head}{:x}\r\n{body}\r\n0\r\n\r\n", body.len())
}

#[tokio::test]
async fn a_body_that_is_no_review_gets_400_and_the_reason() {
    let webhook = Serve::default().standalone().await;
    let review = volatile_review("web").to_string();
    let without_request =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}).to_string();
    let bodies: [(&[u8], &str); 6] = [
        (b"", "EOF"),
        (b"kind: AdmissionReview", "line 1 column 1"),
        (b"{\"request\": \"\xff\"}", "utf-8"),
        (&review.as_bytes()[..200], "EOF"),
        (without_request.as_bytes(), "request"),
        (&review.replace("\"uid\"", "\"id\"").into_bytes(), "uid"),
    ];
    for (body, reason) in bodies {
        let response = webhook.post("/mutate/nullify", body.to_vec()).await;
        assert!(
            response.code == 400 && response.body.contains(reason),
            "{reason}: {response:?}"
        );
    }
    assert_eq!(refused(&webhook, "malformed").await, 6.0);
    assert_eq!(
        webhook.post("/validate/policy", without_request).await.code,
        400
    );
    assert_eq!(
        webhook
            .post("/mutate/nullify?timeout=2s", review.clone())
            .await
            .code,
        200
    );
    assert_eq!(webhook.post("/mutate/enforce", review).await.code, 404);
    assert_eq!(
        webhook
            .connect()
            .await
            .get("/mutate/nullify")
            .await
            .unwrap()
            .code,
        405
    );
}

#[tokio::test]
async fn past_16_mib_it_gets_413_without_being_buffered() {
    let webhook = Serve::default().standalone().await;
    assert!(
        status_line(send(&webhook, request_head(LIMIT + 1)).await)
            .await
            .contains("413")
    );

    // This client reads only once it has sent everything.
    let before = webhook.process.peak_memory();
    let (mut stream, mut answer) = (
        send(&webhook, request_head(2 * LIMIT) + &" ".repeat(2 * LIMIT)).await,
        String::new(),
    );
    stream.read_to_string(&mut answer).await.unwrap();
    assert!(
        answer.contains("413") && answer.ends_with("the body is over the limit of 16 MiB\n"),
        "{answer}"
    );
    assert!(webhook.process.peak_memory() - before < LIMIT as u64 / 2);

    assert!(
        status_line(send(&webhook, chunked(&" ".repeat(LIMIT + 1))).await)
            .await
            .contains("413")
    );
    assert_eq!(refused(&webhook, "too_large").await, 3.0);
}

#[tokio::test]
async fn up_to_16_mib_it_is_judged() {
    let webhook = Serve::default().standalone().await;
    let mut review = large_review(200_000);
    assert!(
        status_line(send(&webhook, chunked(&review)).await)
            .await
            .contains("200")
    );
    review += &" ".repeat(LIMIT - review.len());
    assert!(webhook.post("/mutate/nullify", review).await.json()["response"]["patch"].is_string());
}

#[tokio::test]
async fn stalled_large_bodies_hold_up_only_large_ones_and_only_for_a_while() {
    let webhook = Serve::default().standalone().await;
    let large = large_review(200_000);
    let mut stalled = Vec::new();
    eventually("a large review is refused", async || {
        for _ in 0..2 {
            stalled.push(send(&webhook, request_head(LIMIT)).await);
        }
        webhook.post("/mutate/nullify", large.clone()).await.code == 503
    })
    .await;
    assert_eq!(
        webhook
            .post("/mutate/nullify", volatile_review("web").to_string())
            .await
            .code,
        200
    );
    assert!(status_line(stalled.remove(0)).await.contains("408"));
    eventually("there is room again", async || {
        webhook.post("/mutate/nullify", large.clone()).await.code == 200
    })
    .await;
}

#[tokio::test]
async fn a_review_that_cannot_be_judged_is_allowed_untouched_logged_and_counted() {
    let webhook = Serve::default().standalone().await;
    let unknown_operation = volatile_review("odd")
        .to_string()
        .replace("UPDATE", "UPSERT");
    let mut deep = volatile_review("deep");
    deep["request"]["oldObject"]["status"]["nest"] = "OLD".into();
    deep["request"]["object"]["status"]["nest"] = "NEW".into();
    let nest = |core| format!("{}{core}{}", "[".repeat(20_000), "]".repeat(20_000));
    let deep = deep
        .to_string()
        .replace("\"OLD\"", &nest(1))
        .replace("\"NEW\"", &nest(2));

    for (name, review) in [("odd", unknown_operation), ("deep", deep)] {
        for route in ["/mutate/nullify", "/validate/reject"] {
            let response = &webhook.post(route, review.clone()).await.json()["response"];
            assert_eq!(
                [&response["uid"], &response["allowed"]],
                [&json!("the-uid"), &json!(true)]
            );
            assert_eq!(response["patch"], Value::Null);
        }
        let record = record_with(&webhook, "name", name).await;
        assert_eq!([&record["verdict"], &record["level"]], ["unjudged", "WARN"]);
    }
    let labels = [("verdict", "unjudged"), ("mode", "nullify")];
    assert_eq!(
        webhook
            .metrics()
            .await
            .sum("fixpoint_reviews_total", &labels),
        2.0
    );
}
