//! What ships beside the binary: the chart, `install.yaml`, the alerts, the dashboard and scripts.

mod calls;
mod chart;
// The release downloads are for Linux only.
#[cfg(target_os = "linux")]
mod download;
mod fence;
mod files;
mod guards;
mod kinds;
mod lifecycle;
mod monitoring;
mod objects;
mod scripts;
mod value_sets;
pub mod values;
