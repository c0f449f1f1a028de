//! The API server's CPU time while the real controller manager rolls out new Deployments.

use std::collections::HashSet;

use futures::StreamExt;

use crate::installations::Installations;
use crate::report::{self, Unit};
use crate::support::{ControlPlane, Kind};
use crate::timing::Effort;
use crate::{samples, watch};

const DEPLOYMENTS: u32 = 100;

pub async fn run(installations: &Installations, effort: Effort) {
    // The first rollout waits for the controllers to start, and fills the API servers' caches.
    roll_out_in_all(installations, 3).await;
    let count = effort.of(DEPLOYMENTS);
    let [shipped, narrowed, bare] = roll_out_in_all(installations, count).await;
    let measure =
        format!("API server CPU to roll out {count} Deployments, against nothing installed");
    report::compare(&measure, shipped, bare, Unit::Seconds);
    let measure = "the same with `wake.apiGroups`";
    report::compare(measure, narrowed, bare, Unit::Seconds);
}

/// The three run at once, so each is disturbed as much as the others.
async fn roll_out_in_all(installations: &Installations, count: u32) -> [f64; 3] {
    let Installations {
        shipped,
        narrowed,
        bare,
    } = installations;
    let namespaces = [
        shipped.namespace("nullify").await,
        narrowed.namespace("nullify").await,
        bare.plain_namespace().await,
    ];
    let cpu_seconds = tokio::join!(
        roll_out(shipped, &namespaces[0], count),
        roll_out(narrowed, &namespaces[1], count),
        roll_out(bare, &namespaces[2], count),
    );
    cpu_seconds.into()
}

/// Returns the CPU seconds that the API server took.
async fn roll_out(plane: &ControlPlane, namespace: &str, count: u32) -> f64 {
    let cpu_seconds = async || {
        let metrics = plane.api_server_metrics().await;
        metrics.sum("process_cpu_seconds_total", &[])
    };
    let deployments = plane.objects(&Kind::deployment(), namespace);
    let create_all = async {
        for number in 0..count {
            let deployment = samples::workload(&format!("web-{number}"));
            deployments.create(deployment).await.ok();
        }
    };
    let finish = async { tokio::join!(create_all, until_available(plane, namespace, count)) };

    let before = cpu_seconds().await;
    tokio::select! {
        _ = finish => {}
        () = play_kubelet(plane, namespace) => panic!("the watch of Pods ended"),
    }
    cpu_seconds().await - before
}

/// Reports each new Pod as ready.
async fn play_kubelet(plane: &ControlPlane, namespace: &str) {
    let pods = plane.objects(&Kind::new("v1", "Pod", "pods"), namespace);
    let status = pods.status().manager("kubelet");
    let path = format!("/api/v1/namespaces/{namespace}/pods");
    let mut events = watch::events(plane, &path, "0").await;
    while let Some(event) = events.next().await {
        if event["type"] == "ADDED" {
            let ready = samples::kubelet_report("True");
            let reported = status.strategic_merge(watch::name_in(&event), ready);
            reported.await.ok();
        }
    }
}

async fn until_available(plane: &ControlPlane, namespace: &str, count: u32) {
    let path = format!("/apis/apps/v1/namespaces/{namespace}/deployments");
    let mut events = watch::events(plane, &path, "0").await;
    let mut available = HashSet::new();
    while available.len() < count as usize {
        let event = events.next().await.expect("the watch goes on");
        if event["object"]["status"]["availableReplicas"] == 1 {
            available.insert(watch::name_in(&event).to_owned());
        }
    }
}
