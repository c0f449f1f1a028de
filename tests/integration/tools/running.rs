//! A running `top`, and writers for it to watch.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::Value;
use tokio::task::JoinSet;

use crate::support::{ControlPlane, Objects, Output, Process, Scratch, eventually, fixpoint};

/// The pause after each round of a writer.
const PAUSE: Duration = Duration::from_millis(100);

/// `fixpoint top`, from the moment that it counts writes until it is interrupted.
pub struct Top {
    pub process: Process,
    files: Scratch,
}

impl Top {
    pub async fn start(plane: &ControlPlane, args: &[&str]) -> Self {
        let files = Scratch::new();
        let mut shell = plane.aim(Command::new("sh"));
        shell.args(["-c", r#"exec "$@" >"$0""#, &files.join("stdout")]);
        shell.arg(fixpoint(&[]).get_program());
        shell.args(["top", "--for", "10m"]).args(args);
        let mut process = Process::spawn(&mut shell, files.join("stderr"));
        eventually("top has listed everything", async || {
            process.assert_running();
            process.log().contains("watching ")
        })
        .await;
        Self { process, files }
    }

    pub async fn finish(mut self) -> Output {
        self.process.signal("INT");
        Output {
            code: self.process.exited().await.code(),
            stdout: std::fs::read_to_string(self.files.join("stdout")).unwrap(),
            stderr: self.process.log(),
        }
    }
}

/// Writers that go round on a timer until they are dropped.
#[derive(Default)]
pub struct Writers {
    tasks: JoinSet<()>,
    rounds: Vec<Arc<AtomicUsize>>,
}

impl Writers {
    /// Patches one object. `patch` is given the number of the round.
    pub fn add(&mut self, objects: Objects, name: &'static str, patch: fn(usize) -> Value) {
        self.repeat(move |round| {
            let objects = objects.clone();
            async move { _ = objects.merge(name, patch(round)).await.ok() }
        });
    }

    pub fn repeat<F>(&mut self, round: impl Fn(usize) -> F + Send + 'static)
    where
        F: Future<Output = ()> + Send,
    {
        let rounds = Arc::new(AtomicUsize::new(0));
        self.rounds.push(rounds.clone());
        self.tasks.spawn(async move {
            loop {
                round(rounds.load(Ordering::Relaxed)).await;
                rounds.fetch_add(1, Ordering::Relaxed);
                tokio::time::sleep(PAUSE).await;
            }
        });
    }

    pub async fn until_each_has_written(&self, times: usize) {
        let so_far = || {
            self.rounds
                .iter()
                .map(|rounds| rounds.load(Ordering::Relaxed))
        };
        let before: Vec<_> = so_far().collect();
        eventually("every writer has gone round", async || {
            so_far()
                .zip(&before)
                .all(|(now, before)| now >= before + times)
        })
        .await;
    }
}
