//! A wake's entry in `managedFields` names an API version, and must not outlive it.

use serde_json::json;

use super::{NAME, conditions, hold_a_write, until_woken};
use crate::support::{ControlPlane, Kind, Status, eventually, shared};

#[tokio::test]
async fn an_applier_whose_object_was_woken_can_retire_its_old_version() {
    let cluster = shared().await;
    let mut crd = ControlPlane::schemaless_crd("waking.example.com", "Mover", Status::Subresource);
    let mut v2 = crd["spec"]["versions"][0].clone();
    v2["name"] = "v2".into();
    let mut v1 = crd["spec"]["versions"][0].clone();
    v1["storage"] = false.into();
    crd["spec"]["versions"] = json!([v1, v2]);
    let old_kind = cluster.define(crd.clone()).await;
    let new_kind = Kind::new("waking.example.com/v2", &old_kind.kind, &old_kind.plural);
    let namespace = cluster.namespace("nullify").await;
    let [old, new] = [old_kind, new_kind].map(|kind| cluster.objects(&kind, &namespace));
    let manifest = json!({"metadata": {"name": NAME}, "spec": {"size": 1}});

    old.apply(manifest.clone()).await.ok();
    old.status().apply(conditions(["A", "B"])).await.ok();
    until_woken(&old, &hold_a_write(&old).await).await;

    new.apply(manifest).await.ok();
    let forcing = new.status().with("force=true");
    forcing.apply(conditions(["A", "B"])).await.ok();
    crd["spec"]["versions"] = json!([v2]);
    cluster.define(crd).await;
    eventually("v1 is gone", async || old.get(NAME).await.code == 404).await;
    new.status().apply(conditions(["A", "C"])).await.ok();
}
