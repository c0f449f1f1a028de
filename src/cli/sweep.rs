//! Does one thing to every object of some kinds, and says what became of each.

use std::io::{self, IsTerminal};
use std::pin::pin;

use anyhow::{Result, bail};
use futures::StreamExt;
use kube::{Client, ResourceExt};

use super::namespace::{Metadata, kubectl_name, objects};
use super::terminal::{self, shown};
use crate::client::{Failure, KnownKind, one_line};

/// What became of an object.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    Changed,
    Unchanged,
    /// It is gone, or not to be touched.
    Exempt,
}

/// An error that every other object would meet too, so it ends the sweep.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Hopeless(pub &'static str);

/// How many objects met each fate. A kind that cannot be listed counts as one failure.
#[derive(Default)]
pub(super) struct Tally {
    pub changed: usize,
    pub unchanged: usize,
    pub exempt: usize,
    pub failed: usize,
}

impl Tally {
    fn total(&self) -> usize {
        self.changed + self.unchanged + self.exempt + self.failed
    }
}

pub(super) struct Sweep<'a> {
    pub client: &'a Client,
    pub namespace: &'a str,
    pub kinds: &'a [KnownKind],
    /// What to print after the name of an object that was changed, such as `stamped`.
    pub change: &'a str,
}

impl Sweep<'_> {
    /// Calls `visit` for one object after another. An error is printed, and the sweep goes on.
    pub async fn run(
        &self,
        visit: impl AsyncFn(&KnownKind, &Metadata) -> Result<Fate>,
    ) -> Result<Tally> {
        let mut tally = Tally::default();
        let mut forbidden = Vec::new();
        for (index, kind) in self.kinds.iter().enumerate() {
            let position = format!("kind {} of {}", index + 1, self.kinds.len());
            let mut listed = pin!(objects(kind.api(self.client, Some(self.namespace))));
            loop {
                show_progress(&format!("{position}, {} objects so far", tally.total()));
                let object: Metadata = match listed.next().await {
                    None => break,
                    Some(Ok(object)) => object,
                    // Its CRD has been deleted meanwhile.
                    Some(Err(failure)) if failure.is_not_found() => break,
                    Some(Err(failure)) if failure.is_forbidden() => {
                        forbidden.push(kubectl_name(kind));
                        break;
                    }
                    Some(Err(failure)) => {
                        self.record(&mut tally, &kubectl_name(kind), Err(failure.into()))?;
                        break;
                    }
                };
                let fate = visit(kind, &object).await;
                let is_unavailable = fate.as_ref().is_err_and(is_silence);
                let name = format!("{}/{}", kubectl_name(kind), object.name_any());
                self.record(&mut tally, &name, fate)?;
                // Each further object of the kind would take the whole deadline too.
                if is_unavailable {
                    terminal::aside(&format!("skipped the rest of {}\n", kubectl_name(kind)));
                    break;
                }
            }
        }
        show_progress("");
        if !forbidden.is_empty() {
            let kinds = forbidden.join(", ");
            if tally.total() == 0 {
                bail!("found no objects, and you may not list: {kinds}");
            }
            terminal::note(&format!("skipped, because you may not list them: {kinds}"));
        }
        Ok(tally)
    }

    fn record(&self, tally: &mut Tally, name: &str, fate: Result<Fate>) -> Result<()> {
        show_progress("");
        let name = shown(name);
        match fate {
            Ok(Fate::Changed) => {
                // A reader that has left, as `head` does, is no reason to stop half way.
                let _ = terminal::print(&format!("{name} {}\n", self.change));
                tally.changed += 1;
            }
            Ok(Fate::Unchanged) => tally.unchanged += 1,
            Ok(Fate::Exempt) => tally.exempt += 1,
            Err(error) if error.is::<Hopeless>() => return Err(error.context(name)),
            Err(error) => {
                terminal::aside(&format!("failed: {name}: {}\n", one_line(&error)));
                tally.failed += 1;
            }
        }
        Ok(())
    }
}

fn is_silence(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Failure::Silence))
}

/// Replaces the last line of a terminal.
fn show_progress(text: &str) {
    if io::stderr().is_terminal() {
        terminal::aside(&format!("\r{text:<50}\r"));
    }
}
