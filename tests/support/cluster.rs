//! A control plane with fixpoint installed, and namespaces that have opted in.

use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::json;
use tokio::sync::OnceCell;

use super::{ControlPlane, Kind, Plane, Serve, Status, Webhook, eventually};

/// The one cluster that tests share, each in its own namespace. A test that breaks things starts
/// its own.
pub async fn shared() -> &'static Cluster {
    static SHARED: OnceCell<Cluster> = OnceCell::const_new();
    SHARED
        .get_or_init(|| Cluster::start(Plane::default().audit_log(), Serve::default()))
        .await
}

pub struct Cluster {
    pub webhook: Webhook,
    pub plane: ControlPlane,
}

impl Cluster {
    pub async fn start(plane: Plane, serve: Serve) -> Self {
        let plane = plane.start().await;
        let webhook = serve.install_in(&plane).await;
        // The API server takes a moment to adopt the configurations, and only `reject` needs both.
        plane.namespace("reject").await;
        Self { webhook, plane }
    }
}

impl Deref for Cluster {
    type Target = ControlPlane;

    fn deref(&self) -> &ControlPlane {
        &self.plane
    }
}

impl ControlPlane {
    /// A fresh namespace that has not opted in.
    pub async fn plain_namespace(&self) -> String {
        static COUNT: AtomicU32 = AtomicU32::new(1);
        let name = format!("test-{}", COUNT.fetch_add(1, Ordering::Relaxed));
        self.objects(&Kind::namespace(), "")
            .create(json!({"metadata": {"name": name}}))
            .await
            .ok();
        name
    }

    /// A fresh namespace in which `audit`, `nullify` or `reject` is in effect.
    pub async fn namespace(&self, mode: &str) -> String {
        let name = self.plain_namespace().await;
        self.set_mode(&name, Some(mode)).await;
        name
    }

    /// Sets or removes a namespace's label, and waits until writes feel it.
    pub async fn set_mode(&self, namespace: &str, mode: Option<&str>) {
        let label = json!({"metadata": {"labels": {"fixpoint.dev/mode": mode}}});
        self.objects(&Kind::namespace(), "")
            .merge(namespace, label)
            .await
            .ok();
        self.until_in_effect(namespace, mode.filter(|mode| *mode != "off"))
            .await;
    }

    /// Tries a volatile-only write until it meets the fate that `mode` gives it.
    pub async fn until_in_effect(&self, namespace: &str, mode: Option<&str>) {
        const STORED: &str = "2026-01-01T00:00:00Z";
        let probe = |time| {
            let condition = json!({"type": "Ready", "status": "True", "lastTransitionTime": time});
            json!({"metadata": {"name": "mode"}, "status": {"conditions": [condition]}})
        };
        let probes = self.objects(&self.crd("ModeProbe", Status::Inline).await, namespace);
        probes.create(probe(STORED)).await.ok();
        eventually(
            &format!("mode {mode:?} is in effect in {namespace}"),
            async || {
                let reply = probes
                    .dry_run()
                    .merge("mode", probe("2026-01-01T00:00:01Z"))
                    .await;
                let felt = match reply.code {
                    403 => Some("reject"),
                    200 if reply.body["status"]["conditions"][0]["lastTransitionTime"]
                        == STORED =>
                    {
                        Some("nullify")
                    }
                    200 => (!reply.warnings.is_empty()).then_some("audit"),
                    _ => panic!("the probe failed: {reply:?}"),
                };
                felt == mode
            },
        )
        .await;
        probes.delete("mode").await.ok();
    }
}
