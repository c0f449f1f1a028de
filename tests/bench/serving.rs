//! Reviews a second over TLS, and resident memory.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use futures::future::join_all;
use futures::{StreamExt, stream};
use hyper::body::Bytes;

use crate::realistic::Realistic;
use crate::report::{self, Target};
use crate::rivals::Rivals;
use crate::support::{Cluster, Connection, Kind, eventually};

const CONNECTIONS: usize = 32;
const TURN: Duration = Duration::from_secs(2);
const TURNS: u32 = 5;
const CRDS: usize = 500;

pub async fn run(cluster: &Cluster, rivals: &Rivals, review: &Bytes, idle_memory: u64) {
    // Logs are limited for each object, so one name would flatter fixpoint.
    let text = str::from_utf8(review).unwrap();
    let reviews: Vec<Bytes> = (0..200)
        .map(|index| text.replace("fleet-", &format!("{index:05}-")).into())
        .collect();
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..TURNS {
        ours.extend(load(cluster.webhook.address(), &cluster.webhook.ca_pem, &reviews).await);
        theirs.extend(load(rivals.port.address(), &rivals.ca_pem, &reviews).await);
    }
    let rate = |times: &[Duration]| times.len() as f64 / (TURN * TURNS).as_secs_f64();
    let measure = format!("reviews a second, {CONNECTIONS} connections, against allow-all");
    report::compare(
        &measure,
        rate(&ours),
        rate(&theirs),
        report::count,
        Target::AtLeast(0.5),
    );
    let [ours, theirs] = [ours, theirs].map(|mut times| report::percentile(&mut times, 99));
    report::compare("their p99", ours, theirs, report::seconds, Target::None);
    report::memory("resident memory, idle", idle_memory, 20);

    let known_kinds = async || {
        cluster
            .webhook
            .metrics()
            .await
            .sum("fixpoint_schema_kinds", &[])
    };
    let (before, realistic, definitions) = (
        known_kinds().await,
        Realistic::new(&cluster.client()).await,
        cluster.objects(&Kind::crd(), ""),
    );
    stream::iter(0..CRDS)
        .for_each_concurrent(2, async |number| {
            drop(definitions.create(realistic.crd(number)).await.ok())
        })
        .await;
    eventually("fixpoint knows every CRD", async || {
        known_kinds().await >= before + CRDS as f64
    })
    .await;
    load(cluster.webhook.address(), &cluster.webhook.ca_pem, &reviews).await;
    report::memory(
        &format!("resident memory with {CRDS} CRDs, under that load"),
        cluster.webhook.process.resident_memory(),
        64,
    );
}

/// Keeps every connection busy for one turn, and gives the time that each answer took.
async fn load(address: SocketAddr, ca_pem: &str, reviews: &[Bytes]) -> Vec<Duration> {
    let connections = join_all((0..CONNECTIONS).map(|_| Connection::tls(address, ca_pem))).await;
    let end = Instant::now() + TURN;
    let clients = connections
        .into_iter()
        .enumerate()
        .map(|(index, connection)| {
            let (mut connection, reviews) = (connection.unwrap(), reviews.to_vec());
            tokio::spawn(async move {
                let mut times = Vec::new();
                for review in reviews
                    .iter()
                    .cycle()
                    .skip(index * 6)
                    .take_while(|_| Instant::now() < end)
                {
                    let start = Instant::now();
                    let response = connection
                        .post("/mutate/nullify", review.clone())
                        .await
                        .unwrap();
                    times.push(start.elapsed());
                    assert!(
                        response.code == 200 && !response.body.contains("unjudged"),
                        "{response:?}"
                    );
                }
                times
            })
        });
    join_all(clients)
        .await
        .into_iter()
        .flat_map(Result::unwrap)
        .collect()
}
