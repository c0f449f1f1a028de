//! A client that keeps writing through a fault, and then checks that nothing it was promised is
//! lost.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::task::JoinHandle;

use super::status;
use crate::support::{ControlPlane, Objects, Status, eventually};

const NAME: &str = "written";

#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// JSON pointers to the real changes that the API server acknowledged.
    acknowledged: Vec<String>,
    /// Real writes that were stored without their volatile part.
    clipped: Vec<u64>,
    pub held: usize,
    /// Volatile-only writes that were stored, because no webhook answered.
    pub unheld: usize,
    pub failures: Vec<String>,
    pub slowest: Duration,
    stop: bool,
}

pub struct Writer {
    widgets: Objects,
    tally: Arc<Mutex<Tally>>,
    task: JoinHandle<()>,
    /// Calls fail while the API server adopts a first `caBundle`.
    failed_calls_before: f64,
}

impl Writer {
    /// Starts writing in a fresh `nullify` namespace, and returns once writes are being held.
    pub async fn start(plane: &ControlPlane) -> Self {
        let widgets = plane.objects(
            &plane.crd("Ledger", Status::Subresource).await,
            &plane.namespace("nullify").await,
        );
        widgets
            .create(json!({"metadata": {"name": NAME}}))
            .await
            .ok();
        widgets
            .status()
            .merge(NAME, json!({"status": status(0)}))
            .await
            .ok();
        let tally = Arc::<Mutex<Tally>>::default();
        let failed_calls_before = failed_calls(plane).await;
        let task = tokio::spawn(write(widgets.clone(), tally.clone()));
        let writer = Self {
            widgets,
            tally,
            task,
            failed_calls_before,
        };
        writer.until_more(|tally| tally.held).await;
        writer
    }

    /// Waits until a count has gone up by two, and so by a write that began after this call.
    pub async fn until_more(&self, count: impl Fn(&Tally) -> usize) {
        let now = || count(&self.tally.lock().unwrap());
        let before = now();
        eventually("the writer gets further", async || now() >= before + 2).await;
    }

    /// Stops, and checks that every acknowledged real change is stored.
    pub async fn finish(self) -> Tally {
        self.until_more(|tally| tally.acknowledged.len()).await;
        self.tally.lock().unwrap().stop = true;
        self.task.await.unwrap();
        let tally = self.tally.lock().unwrap().clone();
        let stored = self.widgets.get(NAME).await.ok();
        let lost: Vec<_> = tally
            .acknowledged
            .iter()
            .filter(|pointer| stored.pointer(pointer).is_none())
            .collect();
        assert!(lost.is_empty(), "acknowledged but not stored: {lost:?}");
        assert!(
            tally.clipped.is_empty(),
            "stored without their volatile part: {:?}",
            tally.clipped
        );
        tally
    }

    /// The same, and that every write succeeded and was reviewed.
    pub async fn finish_undisturbed(self, plane: &ControlPlane) {
        let failed_calls_before = self.failed_calls_before;
        let tally = self.finish().await;
        assert_eq!((tally.failures, tally.unheld), (vec![], 0));
        assert_eq!(failed_calls(plane).await, failed_calls_before);
    }
}

/// How many webhook calls have failed, by the API server's count.
pub async fn failed_calls(plane: &ControlPlane) -> f64 {
    plane
        .api_server_metrics()
        .await
        .sum("apiserver_admission_webhook_fail_open_count", &[])
}

/// In turn: a volatile change, a real one to the status with a volatile one beside it, a volatile
/// one, a real one to the spec. Each real change adds a key, so a later one cannot cover up its
/// loss.
async fn write(widgets: Objects, tally: Arc<Mutex<Tally>>) {
    for step in 1.. {
        let (key, mut patch) = (format!("step{step}"), json!({"status": status(step)}));
        let real_part = [Some("spec"), None, Some("status"), None][step as usize % 4];
        if let Some(part) = real_part {
            patch[part][&key] = true.into();
        }
        let target = if real_part == Some("spec") {
            widgets.clone()
        } else {
            widgets.status()
        };
        let began = Instant::now();
        let reply = target.merge(NAME, patch).await;
        let has_new_time = reply.body["status"]["conditions"] == status(step)["conditions"];
        {
            let mut tally = tally.lock().unwrap();
            tally.slowest = tally.slowest.max(began.elapsed());
            match real_part {
                _ if !reply.is_ok() => {
                    tally
                        .failures
                        .push(format!("{}: {}", reply.code, reply.message()))
                }
                Some("status") if !has_new_time => tally.clipped.push(step),
                Some(part) => tally.acknowledged.push(format!("/{part}/{key}")),
                None if has_new_time => tally.unheld += 1,
                None => tally.held += 1,
            }
            if tally.stop {
                return;
            }
        }
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}
