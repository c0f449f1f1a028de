//! What a client waits for a held PUT, through the real API server.

use std::time::{Duration, Instant};

use crate::report::{self, Target};
use crate::rivals::{OPERATOR, Rivals};
use crate::samples::{self, ITEMS};
use crate::support::{Cluster, let_a_second_pass};

pub async fn run(cluster: &Cluster, rivals: &Rivals) {
    let (kind, client) = (samples::kind(cluster).await, cluster.client_as(OPERATOR));
    let namespaces = [
        cluster.namespace("nullify").await,
        rivals.replayed.clone(),
        rivals.replayed_if_matched.clone(),
        rivals.in_process.clone(),
        cluster.plain_namespace().await,
    ];
    let sizes = [
        ("5 kB", ITEMS[0], 1200, Target::AtMost(1.2)),
        ("80 kB", ITEMS[1], 300, Target::AtMost(1.1)),
        ("1.3 MB", ITEMS[3], 40, Target::None),
    ];
    for (size, items, rounds, against_policy) in sizes {
        let mut puts = Vec::new();
        for (index, namespace) in namespaces.iter().enumerate() {
            let objects = cluster.objects(&kind, namespace);
            let stored = samples::create(&objects, items).await;
            // With no webhook, the same no-op takes a write that changes nothing.
            let sent = if index + 1 == namespaces.len() {
                stored.clone()
            } else {
                samples::with_time_changed(stored.clone())
            };
            let uri = format!(
                "/apis/example.com/v1/namespaces/{namespace}/fleets/fleet-{items}/status?fieldManager=test"
            );
            puts.push((uri, sent.to_string().into_bytes(), Vec::<Duration>::new()));
        }
        let_a_second_pass().await;
        for round in 0..rounds {
            for turn in 0..puts.len() {
                // A request leaves garbage for the next to collect. With five rivals, any stride visits all of them.
                let index = (round + turn * (1 + round % 4)) % puts.len();
                let (uri, body, times) = &mut puts[index];
                let request = hyper::Request::put(&*uri)
                    .header("content-type", "application/json")
                    .body(body.clone())
                    .unwrap();
                let start = Instant::now();
                // The body carries its resourceVersion, so had any write been stored, the next would conflict.
                client
                    .request_text(request)
                    .await
                    .unwrap_or_else(|error| panic!("{uri}: {error}"));
                times.push(start.elapsed());
            }
        }
        let medians: Vec<_> = puts
            .iter_mut()
            .map(|put| report::percentile(&mut put.2, 50))
            .collect();
        let baselines = [
            ("a replayed patch", Target::AtMost(1.05)),
            (
                "a replayed patch with the same `matchConditions`",
                Target::None,
            ),
            ("a MutatingAdmissionPolicy", against_policy),
            ("an identical PUT with no webhook", Target::None),
        ];
        for ((baseline, target), median) in baselines.into_iter().zip(&medians[1..]) {
            report::compare(
                &format!("a held PUT, {size}, against {baseline}"),
                medians[0],
                *median,
                report::seconds,
                target,
            );
        }
    }
}
