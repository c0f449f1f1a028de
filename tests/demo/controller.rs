//! An ordinary kube-rs controller with a common bug, and no timer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use futures::StreamExt;
use kube::api::{Api, Patch, PatchParams};
use kube::runtime::controller::{Action, Controller};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{CustomResource, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize)]
#[kube(
    group = "example.com",
    version = "v1",
    kind = "Widget",
    namespaced,
    schema = "disabled"
)]
#[serde(rename_all = "camelCase")]
pub struct WidgetSpec {
    size: u32,
    #[serde(default)]
    needs_database: bool,
}

/// How much has happened so far.
#[derive(Clone, Copy)]
pub struct Activity {
    pub reconciles: u64,
    /// A watch of its own counts these. The API server sends one event for each.
    pub stored_writes: u64,
}

pub struct Operator {
    widgets: Api<Widget>,
    /// The database is outside the cluster, so no event tells the controller about it.
    is_database_up: AtomicBool,
    reconciles: AtomicU64,
    stored_writes: AtomicU64,
}

impl Operator {
    pub fn start(client: kube::Client, namespace: &str) -> Arc<Self> {
        let widgets = Api::<Widget>::namespaced(client, namespace);
        let operator = Arc::new(Self {
            widgets: widgets.clone(),
            is_database_up: AtomicBool::new(false),
            reconciles: AtomicU64::new(0),
            stored_writes: AtomicU64::new(0),
        });
        tokio::spawn(operator.clone().count_stored_writes());

        let retry = |_, _: &_, _| Action::requeue(Duration::from_secs(1));
        let controller = Controller::new(widgets, watcher::Config::default());
        let results = controller.run(reconcile, retry, operator.clone());
        tokio::spawn(results.for_each(|_| async {}));
        operator
    }

    pub fn bring_database_up(&self) {
        self.is_database_up.store(true, Ordering::Relaxed);
    }

    pub fn activity(&self) -> Activity {
        Activity {
            reconciles: self.reconciles.load(Ordering::Relaxed),
            stored_writes: self.stored_writes.load(Ordering::Relaxed),
        }
    }

    pub fn activity_since(&self, earlier: Activity) -> Activity {
        let now = self.activity();
        Activity {
            reconciles: now.reconciles - earlier.reconciles,
            stored_writes: now.stored_writes - earlier.stored_writes,
        }
    }

    async fn count_stored_writes(self: Arc<Self>) {
        let events = watcher(self.widgets.clone(), watcher::Config::default());
        let mut events = events.default_backoff().boxed();
        while let Some(event) = events.next().await {
            if let Ok(watcher::Event::Apply(_)) = event {
                self.stored_writes.fetch_add(1, Ordering::Relaxed);
            }
        }
    }
}

async fn reconcile(widget: Arc<Widget>, operator: Arc<Operator>) -> kube::Result<Action> {
    operator.reconciles.fetch_add(1, Ordering::Relaxed);
    let is_ready = !widget.spec.needs_database || operator.is_database_up.load(Ordering::Relaxed);
    let condition = json!({
        "type": "Ready",
        "status": if is_ready { "True" } else { "False" },
        // The bug: this time should move only when the condition's status does.
        "lastTransitionTime": jiff::Timestamp::now(),
    });
    let status = json!({"status": {"size": widget.spec.size, "conditions": [condition]}});
    let params = PatchParams::apply("widget-operator");
    operator
        .widgets
        .patch_status(&widget.name_any(), &params, &Patch::Merge(status))
        .await?;
    Ok(Action::await_change())
}
