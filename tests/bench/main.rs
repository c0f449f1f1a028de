//! Measures what fixpoint costs, each figure beside its baseline in the same run. See docs/performance.md.
//!
//! `cargo bench -- decisions` runs only that part.

mod decisions;
mod held_put;
mod hot_loop;
#[path = "../integration/knowledge/realistic.rs"]
mod realistic;
mod report;
mod rivals;
mod samples;
mod serving;
#[path = "../support/mod.rs"]
mod support;

use support::{Cluster, Plane, Serve};

const PARTS: [&str; 4] = ["decisions", "held-put", "hot-loop", "serving"];

#[tokio::main]
async fn main() {
    let args: Vec<_> = std::env::args()
        .skip(1)
        .filter(|arg| arg != "--bench")
        .collect();
    let args: Vec<_> = args.iter().map(String::as_str).collect();
    // Some measurements need a process of their own, and this program plays those too.
    match args[..] {
        ["--rivals", address, certificate, key] => {
            return rivals::serve(address, certificate, key).await;
        }
        ["--answer", review] => return decisions::print_memory_for(review),
        _ => assert!(
            args.iter().all(|arg| PARTS.contains(arg)),
            "the parts are {PARTS:?}"
        ),
    }
    let wants = |part| args.is_empty() || args.contains(&part);

    let plane = Plane::default()
        .flag("--feature-gates=MutatingAdmissionPolicy=true")
        .flag("--runtime-config=admissionregistration.k8s.io/v1beta1=true");
    let cluster = Cluster::start(plane, Serve::default()).await;
    let idle_memory = cluster.webhook.process.resident_memory();
    let rivals = rivals::Rivals::install(&cluster).await;
    let recordings = samples::record(&cluster, &rivals).await;

    report::heading();
    if wants("decisions") {
        decisions::run(&recordings);
    }
    if wants("held-put") {
        held_put::run(&cluster, &rivals).await;
    }
    if wants("hot-loop") {
        hot_loop::run(&cluster).await;
    }
    // Last, because it leaves 500 CRDs behind.
    if wants("serving") {
        serving::run(&cluster, &rivals, &recordings.time_changed[0], idle_memory).await;
    }
}
