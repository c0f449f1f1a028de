//! An ordinary kube-rs controller with a common bug.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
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
pub struct WidgetSpec {
    size: u32,
}

pub struct Activity {
    widgets: Api<Widget>,
    reconciles: AtomicU64,
    stored_writes: AtomicU64,
}

impl Activity {
    pub fn reconciles(&self) -> u64 {
        self.reconciles.load(Ordering::Relaxed)
    }

    /// As a watcher of its own counts them: the API server sends one event for each.
    pub fn stored_writes(&self) -> u64 {
        self.stored_writes.load(Ordering::Relaxed)
    }
}

async fn reconcile(widget: Arc<Widget>, activity: Arc<Activity>) -> kube::Result<Action> {
    activity.reconciles.fetch_add(1, Ordering::Relaxed);
    // The bug: this time should move only when the condition's status does.
    let ready =
        json!({"type": "Ready", "status": "True", "lastTransitionTime": jiff::Timestamp::now()});
    let status = Patch::Merge(json!({"status": {"size": widget.spec.size, "conditions": [ready]}}));
    activity
        .widgets
        .patch_status(
            &widget.name_any(),
            &PatchParams::apply("widget-operator"),
            &status,
        )
        .await?;
    Ok(Action::await_change())
}

pub fn start(client: kube::Client, namespace: &str) -> Arc<Activity> {
    let widgets = Api::<Widget>::namespaced(client, namespace);
    let activity = Arc::new(Activity {
        widgets: widgets.clone(),
        reconciles: 0.into(),
        stored_writes: 0.into(),
    });

    let observer = activity.clone();
    let writes = watcher(widgets.clone(), watcher::Config::default()).default_backoff();
    tokio::spawn(writes.for_each(move |event| {
        if let Ok(watcher::Event::Apply(_)) = event {
            observer.stored_writes.fetch_add(1, Ordering::Relaxed);
        }
        async {}
    }));

    let retry = |_, _: &_, _| Action::requeue(Duration::from_secs(1));
    let controller = Controller::new(widgets, watcher::Config::default()).run(
        reconcile,
        retry,
        activity.clone(),
    );
    tokio::spawn(controller.for_each(|_| async {}));
    activity
}
