//! What a client waits for a status PUT that changes nothing.

use std::time::Duration;

use crate::installations::Installations;
use crate::report::{self, Unit};
use crate::samples::{self, MEDIUM, SMALL, Size};
use crate::support::{Cluster, ControlPlane, Kind};
use crate::timing::{Effort, StatusWrite, median_waits};

const MODES: [&str; 3] = ["nullify", "reject", "audit"];
const TIME_FOR_EACH_SAMPLE: Duration = Duration::from_secs(8);

#[derive(Clone, Copy)]
enum Sample {
    Custom(Size),
    /// The API server converts a built-in object before it evaluates a condition. No controller
    /// runs for this kind, so the object stays as it is.
    StatefulSet,
}

impl Sample {
    fn name(self) -> &'static str {
        match self {
            Self::Custom(size) => size.name,
            Self::StatefulSet => "a StatefulSet",
        }
    }

    async fn identical_write(self, plane: &ControlPlane, namespace: &str) -> StatusWrite {
        match self {
            Self::Custom(size) => {
                let fleets = samples::fleets(plane, namespace).await;
                StatusWrite::put(plane, "fleets", &samples::create_fleet(&fleets, size).await)
            }
            Self::StatefulSet => {
                let kind = Kind::new("apps/v1", "StatefulSet", "statefulsets");
                let sets = plane.objects(&kind, namespace);
                let stored = sets.create(samples::workload("web")).await.ok();
                StatusWrite::put(plane, &kind.plural, &stored)
            }
        }
    }
}

pub async fn run(installations: &Installations, effort: Effort) {
    let Installations { shipped, bare, .. } = installations;
    let mut namespaces = Vec::new();
    for mode in MODES {
        namespaces.push(shipped.namespace(mode).await);
    }
    namespaces.push(shipped.plain_namespace().await);
    let bare_namespace = bare.plain_namespace().await;

    for sample in [
        Sample::Custom(SMALL),
        Sample::Custom(MEDIUM),
        Sample::StatefulSet,
    ] {
        let mut writes = Vec::new();
        for namespace in &namespaces {
            writes.push(sample.identical_write(shipped, namespace).await);
        }
        writes.push(sample.identical_write(bare, &bare_namespace).await);

        let reviews_before = enforcing_reviews(shipped).await;
        let waits = median_waits(effort.of(TIME_FOR_EACH_SAMPLE), &writes).await;
        let reviews = enforcing_reviews(shipped).await - reviews_before;
        assert_eq!(reviews, 0.0, "the writes were not identical");
        let [nullify, reject, audit, no_webhook, nothing_installed] = waits[..] else {
            unreachable!("there are five writes")
        };
        let write = format!("an identical PUT, {}", sample.name());
        for (mode, wait) in MODES.into_iter().zip([nullify, reject, audit]) {
            let measure = format!("{write}, in `{mode}`, against no webhook");
            report::compare(&measure, wait, no_webhook, Unit::Seconds);
        }
        let measure = format!("{write}, in `nullify`, against nothing installed");
        report::compare(&measure, nullify, nothing_installed, Unit::Seconds);
    }
}

/// The number of reviews so far outside `audit`.
async fn enforcing_reviews(cluster: &Cluster) -> f64 {
    let metrics = cluster.webhook.metrics().await;
    let in_audit = metrics.sum("fixpoint_reviews_total", &[("mode", "audit")]);
    metrics.sum("fixpoint_reviews_total", &[]) - in_audit
}
