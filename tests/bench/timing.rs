//! Times rivals in turns, so that whatever else the machine does weighs on all of them alike.

use std::time::{Duration, Instant};

use hyper::Method;
use serde_json::Value;

use crate::samples::OPERATOR;
use crate::support::ControlPlane;

/// How long to measure.
#[derive(Clone, Copy)]
pub enum Effort {
    Full,
    /// Only long enough to show that the measurement works.
    Quick,
}

impl Effort {
    /// The time or the count to use, given that of a full run.
    pub fn of<Amount: std::ops::Div<u32, Output = Amount>>(self, full: Amount) -> Amount {
        match self {
            Self::Full => full,
            Self::Quick => full / 8,
        }
    }
}

/// In seconds. The median is percentile 50.
pub fn percentile(times: &mut [Duration], percent: usize) -> f64 {
    times.sort_unstable();
    times[(times.len() - 1) * percent / 100].as_secs_f64()
}

/// The median time of each function, in seconds.
pub fn median_times(effort: Effort, rivals: [&dyn Fn(); 2]) -> [f64; 2] {
    let end = Instant::now() + effort.of(Duration::from_secs(1));
    let least_rounds = effort.of(24) as usize;
    let mut times = [Vec::new(), Vec::new()];
    while Instant::now() < end || times[0].len() < least_rounds {
        for (rival, times) in rivals.iter().zip(&mut times) {
            // The first run pays for what the other left in the caches and in the allocator.
            rival();
            let start = Instant::now();
            rival();
            times.push(start.elapsed());
        }
    }
    times.map(|mut times| percentile(&mut times, 50))
}

/// A write to one object's status, which can be sent again and again.
pub struct StatusWrite {
    client: kube::Client,
    method: Method,
    content_type: &'static str,
    uri: String,
    /// These are sent in turn.
    bodies: Vec<String>,
}

impl StatusWrite {
    /// The object carries its `resourceVersion`, so if one write were stored, the next would fail.
    pub fn put(plane: &ControlPlane, plural: &str, object: &Value) -> Self {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap();
        let version = text("/apiVersion");
        let root = if version == "v1" { "api" } else { "apis" };
        let namespace = text("/metadata/namespace");
        let name = text("/metadata/name");
        let path = format!("/{root}/{version}/namespaces/{namespace}/{plural}/{name}/status");
        Self {
            client: plane.client_as(OPERATOR),
            method: Method::PUT,
            content_type: "application/json",
            uri: format!("{path}?fieldManager=test"),
            bodies: vec![object.to_string()],
        }
    }

    /// Strategic merge patches, such as the kubelet sends.
    pub fn patches(plane: &ControlPlane, plural: &str, object: &Value, patches: &[Value]) -> Self {
        Self {
            method: Method::PATCH,
            content_type: "application/strategic-merge-patch+json",
            bodies: patches.iter().map(Value::to_string).collect(),
            ..Self::put(plane, plural, object)
        }
    }

    async fn time(&self, round: usize) -> Duration {
        let body = self.bodies[round % self.bodies.len()].clone();
        let request = hyper::Request::builder()
            .method(&self.method)
            .uri(&self.uri)
            .header("content-type", self.content_type)
            .body(body.into_bytes())
            .unwrap();
        let start = Instant::now();
        if let Err(error) = self.client.request_text(request).await {
            panic!("{}: {error}", self.uri);
        }
        start.elapsed()
    }
}

/// The median time that a client waits for each write, in seconds.
pub async fn median_waits(duration: Duration, writes: &[StatusWrite]) -> Vec<f64> {
    let end = Instant::now() + duration;
    let mut times = vec![Vec::new(); writes.len()];
    let mut order: Vec<_> = (0..writes.len()).collect();
    let mut random = fastrand::Rng::with_seed(1);
    while Instant::now() < end {
        // A request leaves garbage for the next to collect, so none may always follow the same one.
        random.shuffle(&mut order);
        for &index in &order {
            let round = times[index].len();
            times[index].push(writes[index].time(round).await);
        }
    }
    let median = |times: &mut Vec<Duration>| percentile(times, 50);
    times.iter_mut().map(median).collect()
}
