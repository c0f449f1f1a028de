//! Three clusters that differ only in what is installed. The fence and the webhook entries cost
//! something in every namespace, so a namespace that has not opted in cannot show all of the cost.

use serde_json::json;

use crate::support::{Cluster, ControlPlane, Plane, Serve};
use crate::values::apply_values;

pub struct Installations {
    pub shipped: Cluster,
    /// The right to wake, and so the fence, is narrowed to one API group.
    pub narrowed: Cluster,
    /// Nothing of fixpoint's is installed.
    pub bare: ControlPlane,
}

impl Installations {
    pub async fn start() -> Self {
        let plane = Plane::default().controllers("deployment,replicaset");
        let (shipped, narrowed, bare) = tokio::join!(
            Cluster::start(plane.clone(), Serve::default()),
            Cluster::start(plane.clone(), Serve::default()),
            plane.start(),
        );
        apply_values(&narrowed, &json!({"wake": {"apiGroups": ["example.com"]}})).await;
        // An API server adopts a changed policy within a second or so.
        tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        Self {
            shipped,
            narrowed,
            bare,
        }
    }
}
