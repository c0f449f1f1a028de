//! What the fence adds to a kubelet's status write, in a namespace that never opted in.

use std::time::Duration;

use crate::installations::Installations;
use crate::report::{self, Unit};
use crate::samples;
use crate::support::{ControlPlane, Kind};
use crate::timing::{Effort, StatusWrite, median_waits};

const TIME: Duration = Duration::from_secs(20);

pub async fn run(installations: &Installations, effort: Effort) {
    let writes = [
        flapping_pod(&installations.shipped).await,
        flapping_pod(&installations.narrowed).await,
        flapping_pod(&installations.bare).await,
    ];
    let [shipped, narrowed, bare] = median_waits(effort.of(TIME), &writes).await[..] else {
        unreachable!("there are three writes")
    };
    let measure = "a Pod's status write, against nothing installed";
    report::compare(measure, shipped, bare, Unit::Seconds);
    let measure = "the same with `wake.apiGroups`";
    report::compare(measure, narrowed, bare, Unit::Seconds);
}

/// The Pod turns ready and unready, so every write is stored.
async fn flapping_pod(plane: &ControlPlane) -> StatusWrite {
    let kind = Kind::new("v1", "Pod", "pods");
    let pods = plane.objects(&kind, &plane.plain_namespace().await);
    let pod = pods.create(samples::pod("web")).await.ok();
    let reports = ["True", "False"].map(samples::kubelet_report);
    StatusWrite::patches(plane, &kind.plural, &pod, &reports)
}
