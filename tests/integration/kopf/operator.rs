//! Runs the kopf operator in `tests/kopf` as a child process.

use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use serde::Deserialize;

use crate::support::{ControlPlane, Kind, Process, Scratch, Status, repository};

/// How long a peer counts as alive. kopf renews its entry 5 to 10 seconds before that.
pub const PEER_LIFETIME: Duration = Duration::from_secs(16);

/// A Python that has kopf.
static PYTHON: LazyLock<String> = LazyLock::new(|| {
    let script = repository("tests/kopf/fetch.sh");
    let output = Command::new(&script).stderr(Stdio::inherit()).output();
    let output = output.expect("the script starts");
    assert!(output.status.success(), "{} failed", script.display());
    String::from_utf8_lossy(&output.stdout).trim().into()
});

/// Where kopf keeps its handlers' progress and the state that it last handled.
#[derive(Clone, Copy, Debug)]
pub enum Storage {
    /// In annotations under `kopf.zalando.org`.
    Default,
    /// Under a prefix that kopf marks with a `kopf-managed` annotation.
    CustomPrefix,
    /// Under a prefix that starts with `kopf.`, and so gets no mark.
    UnmarkedPrefix,
    /// Under one prefix of each sort, and with another name for the last handled state.
    TwoPrefixes,
    /// In the status.
    Status,
}

/// A healthy operator. It answers a Parcel's `spec.size` with the same number in `status.packed`.
pub struct Operator {
    process: Process,
    files: Scratch,
}

impl Operator {
    /// Defines the kind that the operator serves. Call this before starting one.
    pub async fn kind(plane: &ControlPlane) -> Kind {
        let crd = ControlPlane::schemaless_crd("example.org", "Parcel", Status::Subresource);
        plane.define(crd).await
    }

    /// Starts an operator that has no peers.
    pub fn start(plane: &ControlPlane, storage: Storage, namespaces: &[&str]) -> Self {
        Self::spawn(plane, storage, namespaces, "--standalone")
    }

    /// Starts an operator that announces itself in the KopfPeering named `default`.
    pub fn start_as_peer(plane: &ControlPlane, namespace: &str) -> Self {
        Self::spawn(plane, Storage::Default, &[namespace], "--peering=default")
    }

    fn spawn(plane: &ControlPlane, storage: Storage, namespaces: &[&str], peering: &str) -> Self {
        let files = Scratch::new();
        let mut command = plane.aim(Command::new(&*PYTHON));
        command
            .args(["-B", "-m", "kopf", "run", peering])
            .args(namespaces.iter().map(|name| format!("--namespace={name}")))
            .arg(repository("tests/kopf/handlers.py"))
            .env("CALLS", files.write("calls.json", ""))
            .env("STORAGE", format!("{storage:?}"))
            .env("PEER_LIFETIME", PEER_LIFETIME.as_secs().to_string());
        let process = Process::spawn(&mut command, files.join("kopf.log"));
        Self { process, files }
    }

    /// The handler calls so far for one object, such as `update of size 2, attempt 1`.
    pub fn calls(&self, namespace: &str, name: &str) -> Vec<String> {
        #[derive(Deserialize)]
        struct Line {
            namespace: String,
            name: String,
            call: String,
        }
        let text = std::fs::read_to_string(self.files.join("calls.json")).expect("the call log");
        // The stream ends at a line that is still being written.
        let lines = serde_json::Deserializer::from_str(&text).into_iter::<Line>();
        lines
            .map_while(Result::ok)
            .filter(|line| line.namespace == namespace && line.name == name)
            .map(|line| line.call)
            .collect()
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("kopf's log ends:\n{}", self.process.log_tail());
        }
    }
}
