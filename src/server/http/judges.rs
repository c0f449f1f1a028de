//! The threads on which large reviews are judged.
//!
//! tokio's blocking pool would spread that work over ever new threads, and the allocator keeps for
//! each thread the most memory that it ever needed.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;

/// Each may need over 30 MiB, for a permuted list of as many values as an object may have.
pub(super) const THREADS: usize = 2;

type Job = Box<dyn FnOnce() + Send>;

pub(super) struct Judges(Sender<Job>);

impl Judges {
    pub fn start() -> io::Result<Self> {
        let (queue, jobs) = channel();
        let jobs = Arc::new(Mutex::new(jobs));
        for _ in 0..THREADS {
            let jobs = jobs.clone();
            std::thread::Builder::new()
                .name("judge".into())
                .spawn(move || work(&jobs))?;
        }
        Ok(Self(queue))
    }

    /// `None` if the job panicked. The caller bounds the queue.
    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let (sender, result) = oneshot::channel();
        self.0
            .send(Box::new(move || drop(sender.send(job()))))
            .ok()?;
        result.await.ok()
    }
}

fn work(jobs: &Mutex<Receiver<Job>>) {
    let next = || jobs.lock().ok()?.recv().ok();
    while let Some(job) = next() {
        let _ = catch_unwind(AssertUnwindSafe(job));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_costs_no_thread() {
        let judges = Judges::start().unwrap();
        for _ in 0..=THREADS {
            assert_eq!(judges.run(|| panic!("a bug")).await, None::<()>);
        }
        assert_eq!(judges.run(|| 7).await, Some(7));
    }
}
