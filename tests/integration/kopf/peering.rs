//! kopf's replicas keep their leases in a status. A standby evicts a leader whose lease is old.

use jiff::Timestamp;
use serde_json::json;

use super::operator::{Operator, PEER_LIFETIME};
use crate::support::{ControlPlane, Status, eventually_some};
use crate::writes::clusters::cluster;

#[tokio::test]
async fn a_live_peer_renews_its_lease() {
    let cluster = cluster().await;
    Operator::kind(cluster).await;
    let namespace = cluster.namespace("nullify").await;
    let crd = ControlPlane::schemaless_crd("kopf.dev", "KopfPeering", Status::Inline);
    let peerings = cluster.objects(&cluster.define(crd).await, &namespace);
    let peering = json!({"metadata": {"name": "default"}, "status": {}});
    peerings.create(peering).await.ok();
    let _operator = Operator::start_as_peer(cluster, &namespace);

    let last_seen = async || -> Option<Timestamp> {
        let peering = peerings.get("default").await.ok();
        let peer = peering["status"].as_object()?.values().next()?;
        peer["lastseen"].as_str()?.parse().ok()
    };
    let first = eventually_some("the operator announces itself", last_seen).await;
    let second = eventually_some("the lease is renewed", async || {
        last_seen().await.filter(|time| *time != first)
    })
    .await;
    // Doubling leaves room for a busy machine. A lease that is held like any other time takes 60 s.
    let gap = second.duration_since(first).unsigned_abs();
    assert!(gap < 2 * PEER_LIFETIME, "it was renewed after {gap:?}");
}
