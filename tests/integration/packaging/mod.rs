//! What ships beside the binary: the chart, `install.yaml`, the alerts and dashboard, and the scripts.

mod chart;
// The release downloads are for Linux only.
#[cfg(target_os = "linux")]
mod download;
mod guards;
mod lifecycle;
mod monitoring;
mod scripts;
pub mod values;

use serde_json::Value;

use crate::support::repository;

fn documents(yaml: &str) -> Vec<Value> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(yaml).expect("valid YAML");
    documents
        .into_iter()
        .filter(|document| !document.is_null())
        .collect()
}

fn read(path: &str) -> String {
    std::fs::read_to_string(repository(path)).expect(path)
}

fn shipped() -> Vec<Value> {
    documents(&read("manifests/install.yaml"))
}

#[track_caller]
fn the<'a>(kind: &str, objects: &'a [Value]) -> &'a Value {
    objects
        .iter()
        .find(|object| object["kind"] == kind)
        .unwrap_or_else(|| panic!("there is no {kind}"))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
