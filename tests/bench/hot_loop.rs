//! What a controller with the timestamp bug costs a cluster, with fixpoint and without.

use std::cell::Cell;
use std::time::Duration;

use futures::future::join_all;
use futures::{AsyncBufReadExt, Stream, StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::report::{self, Target};
use crate::rivals::OPERATOR;
use crate::samples;
use crate::support::{Cluster, Connection, Metrics};

const OBJECTS: usize = 200;
const WATCHERS: usize = 10;
const WORKERS: usize = 8;
const RUN: Duration = Duration::from_secs(60);
/// The controller also comes back to each object this often, so that with fixpoint it is not simply idle.
const RESYNC: Duration = Duration::from_secs(10);

pub async fn run(cluster: &Cluster) {
    let with = measure(cluster, &cluster.namespace("nullify").await).await;
    let without = measure(cluster, &cluster.plain_namespace().await).await;
    let rows = [
        (
            "etcd revisions",
            report::count as fn(f64) -> String,
            Target::AtMost(0.01),
        ),
        ("API server CPU", report::seconds, Target::None),
        ("etcd growth", report::mebibytes, Target::None),
        ("watch events", report::count, Target::AtMost(0.01)),
        ("writes sent", report::count, Target::None),
    ];
    for (index, (name, show, target)) in rows.into_iter().enumerate() {
        report::compare(
            &format!("{OBJECTS} objects looping for a minute, {name}"),
            with[index],
            without[index],
            show,
            target,
        );
    }
}

async fn measure(cluster: &Cluster, namespace: &str) -> [f64; 5] {
    let objects = cluster
        .objects(&samples::kind(cluster).await, namespace)
        .through(cluster.client_as(OPERATOR));
    let status = objects.status();
    let reconcile = async |index: usize| {
        let condition = json!({"type": "Ready", "status": "True", "lastTransitionTime": jiff::Timestamp::now()});
        status
            .merge(
                &index.to_string(),
                json!({"status": {"conditions": [condition]}}),
            )
            .await
            .ok()
    };
    let mut last = Value::Null;
    for index in 0..OBJECTS {
        objects
            .create(json!({"metadata": {"name": index.to_string()}, "spec": {"replicas": 1}}))
            .await
            .ok();
        last = reconcile(index).await;
    }
    let since = last["metadata"]["resourceVersion"].as_str().unwrap();

    let (events, writes) = (Cell::new(0), Cell::new(0));
    let wakers: Vec<_> = (0..OBJECTS).map(|_| Notify::new()).collect();
    let workers = tokio::sync::Semaphore::new(WORKERS);
    let controller = join_all(wakers.iter().enumerate().map(async |(index, waker)| {
        loop {
            let worker = workers.acquire().await;
            reconcile(index).await;
            drop(worker);
            writes.set(writes.get() + 1);
            _ = tokio::time::timeout(RESYNC, waker.notified()).await;
        }
    }));
    let informer = watch(cluster, namespace, since)
        .await
        .for_each(async |line| {
            let name =
                serde_json::from_str::<Value>(&line).unwrap()["object"]["metadata"]["name"].take();
            wakers[name.as_str().expect(&line).parse::<usize>().unwrap()].notify_one();
        });
    let watches = join_all((0..WATCHERS).map(|_| watch(cluster, namespace, since))).await;
    let watchers = stream::select_all(watches).for_each(async |_| events.set(events.get() + 1));

    let before = totals(cluster).await;
    tokio::select! {
        () = tokio::time::sleep(RUN) => {}
        _ = controller => unreachable!(),
        () = informer => panic!("the controller's watch ended"),
        () = watchers => panic!("the watches ended"),
    }
    let after = totals(cluster).await;
    [
        after[0] - before[0],
        after[1] - before[1],
        after[2] - before[2],
        events.get().into(),
        writes.get().into(),
    ]
}

/// Each watch has a connection of its own.
async fn watch(
    cluster: &Cluster,
    namespace: &str,
    since: &str,
) -> impl Stream<Item = String> + Unpin + use<> {
    let uri = format!(
        "/apis/example.com/v1/namespaces/{namespace}/fleets?watch=true&resourceVersion={since}"
    );
    let events = cluster
        .client()
        .request_stream(hyper::Request::get(uri).body(Vec::new()).unwrap())
        .await
        .unwrap();
    events.lines().map(Result::unwrap).boxed()
}

/// etcd's revision, the API server's CPU seconds, and the bytes that were ever put into etcd.
async fn totals(cluster: &Cluster) -> [f64; 3] {
    let etcd = Metrics(
        Connection::plain(cluster.etcd_address())
            .await
            .unwrap()
            .get("/metrics")
            .await
            .unwrap()
            .body,
    );
    let cpu = cluster
        .api_server_metrics()
        .await
        .sum("process_cpu_seconds_total", &[]);
    [
        etcd.sum("etcd_debugging_mvcc_current_revision", &[]),
        cpu,
        etcd.sum("etcd_debugging_mvcc_total_put_size_in_bytes", &[]),
    ]
}
