//! Follows every target, and keeps a history for each object that exists.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use futures::stream::{AbortHandle, BoxStream, SelectAll, StreamExt, abortable};
use kube::api::{ApiResource, DynamicObject, TypeMeta};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Error, Event};

use super::targets::Target;
use crate::churn::history::History;
use crate::churn::revision::Revision;
use crate::cli::terminal::count;
use crate::client::one_line;
use crate::names::with_group;
use crate::rules::Rulebook;

/// The index of a target, and its news.
type News = (usize, watcher::Result<Event<DynamicObject>>);
/// A namespace and a name.
type Key = (String, String);

#[derive(PartialEq)]
enum Phase {
    Listing,
    Watching,
    Forbidden,
    /// Its definition has been deleted, or it cannot be watched.
    Unserved,
}

struct Kind {
    resource: ApiResource,
    phase: Phase,
    objects: BTreeMap<Key, History>,
    /// During a list, the objects that it has not mentioned yet.
    unlisted: BTreeSet<Key>,
    has_failed: bool,
    abort: AbortHandle,
}

pub struct Watch {
    kinds: Vec<Kind>,
    news: SelectAll<BoxStream<'static, News>>,
    keeps_samples: bool,
    started: Option<Instant>,
    /// Of objects that have been deleted since, too.
    pub writes: u64,
    pub errors: u64,
    last_error: String,
}

impl Watch {
    pub fn start(targets: Vec<Target>, keeps_samples: bool) -> Self {
        let (mut kinds, mut news) = (Vec::new(), SelectAll::new());
        for (
            index,
            Target {
                resource,
                api,
                config,
            },
        ) in targets.into_iter().enumerate()
        {
            let (events, abort) = abortable(watcher::watcher(api, config).default_backoff());
            news.push(events.map(move |event| (index, event)).boxed());
            let (objects, unlisted) = Default::default();
            kinds.push(Kind {
                resource,
                phase: Phase::Listing,
                objects,
                unlisted,
                has_failed: false,
                abort,
            });
        }
        Self {
            kinds,
            news,
            keeps_samples,
            started: None,
            writes: 0,
            errors: 0,
            last_error: String::new(),
        }
    }

    pub async fn next(&mut self) -> News {
        match self.news.next().await {
            Some(news) => news,
            None => std::future::pending().await,
        }
    }

    pub fn has_listed(&self) -> bool {
        self.kinds
            .iter()
            .all(|kind| kind.phase != Phase::Listing || kind.has_failed)
    }

    /// Until now, the kinds that listed first had a head start.
    pub fn start_counting(&mut self) -> Result<()> {
        self.started = Some(Instant::now());
        if self.kinds() == 0 {
            bail!("cannot watch anything: {}", self.notes().join("; "));
        }
        Ok(())
    }

    pub fn elapsed(&self) -> Duration {
        self.started
            .map(|started| started.elapsed())
            .unwrap_or_default()
    }

    pub fn kinds(&self) -> usize {
        self.kinds
            .iter()
            .filter(|kind| kind.phase == Phase::Watching)
            .count()
    }

    pub fn histories(&self) -> impl Iterator<Item = &History> {
        self.kinds.iter().flat_map(|kind| kind.objects.values())
    }

    pub fn forbidden(&self) -> Vec<String> {
        self.names_in(Phase::Forbidden)
    }

    fn names_in(&self, phase: Phase) -> Vec<String> {
        let names = self
            .kinds
            .iter()
            .filter(|kind| kind.phase == phase)
            .map(Kind::name);
        names.collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn notes(&self) -> Vec<String> {
        let phases = [
            (Phase::Forbidden, "skipped, because you may not watch them"),
            (
                Phase::Unserved,
                "skipped, because the cluster offers no watch for them",
            ),
            (Phase::Listing, "not listed yet"),
        ];
        let named = phases
            .into_iter()
            .map(|(phase, why)| (self.names_in(phase), why));
        let notes = named
            .filter(|(names, _)| !names.is_empty())
            .map(|(names, why)| format!("{why}: {}", names.join(", ")));
        let errors = (self.errors > 0).then(|| {
            format!(
                "{}, so writes may be missing; the last: {}",
                count(self.errors, "watch error"),
                self.last_error
            )
        });
        notes.chain(errors).collect()
    }

    pub fn take(&mut self, (index, event): News, rulebook: &Rulebook) -> Result<()> {
        let now = self.started.map(|started| started.elapsed());
        let kind = &mut self.kinds[index];
        let event = match event {
            Ok(event) => event,
            Err(error) => return self.fail(index, error),
        };
        match event {
            Event::Init => kind.unlisted = kind.objects.keys().cloned().collect(),
            Event::InitDone => {
                std::mem::take(&mut kind.unlisted)
                    .iter()
                    .for_each(|key| _ = kind.objects.remove(key));
                kind.phase = Phase::Watching;
            }
            Event::Delete(object) => _ = kind.objects.remove(&key_of(&object)),
            Event::InitApply(object) => _ = kind.see(object, None, rulebook, false),
            Event::Apply(object) => {
                self.writes += u64::from(kind.see(object, now, rulebook, self.keeps_samples))
            }
        }
        Ok(())
    }

    fn fail(&mut self, index: usize, error: Error) -> Result<()> {
        let kind = &mut self.kinds[index];
        let cause = match error {
            Error::InitialListFailed(cause)
            | Error::WatchStartFailed(cause)
            | Error::WatchFailed(cause) => cause,
            Error::WatchError(status) => kube::Error::Api(status),
            other => kube::Error::Service(other.into()),
        };
        let code = if let kube::Error::Api(status) = &cause {
            status.code
        } else {
            0
        };
        let cause = format!("{}: {}", kind.name(), one_line(&cause.into()));
        match code {
            400 if self.started.is_none() => bail!("cannot watch {cause}"),
            // An API server that has just started refuses everyone for a moment.
            403 if self.started.is_none() || self.errors == 0 => kind.give_up(Phase::Forbidden),
            404 | 405 if self.started.is_none() || self.errors == 0 => {
                kind.give_up(Phase::Unserved)
            }
            _ => (kind.has_failed, self.errors, self.last_error) = (true, self.errors + 1, cause),
        }
        Ok(())
    }
}

impl Kind {
    fn name(&self) -> String {
        with_group(&self.resource.plural, &self.resource.group)
    }

    fn give_up(&mut self, phase: Phase) {
        self.abort.abort();
        self.objects.clear();
        self.phase = phase;
    }

    /// Whether it was a write. With no time it is none: a list shows where any number of writes have led.
    fn see(
        &mut self,
        mut object: DynamicObject,
        now: Option<Duration>,
        rulebook: &Rulebook,
        samples: bool,
    ) -> bool {
        let key = key_of(&object);
        self.unlisted.remove(&key);
        // A list's items come without these, and a watch's with them.
        object.types = Some(TypeMeta {
            api_version: self.resource.api_version.clone(),
            kind: self.resource.kind.clone(),
        });
        let Some(revision) = serde_json::to_value(object)
            .ok()
            .and_then(|object| Revision::new(&object).ok())
        else {
            return false;
        };
        let revision = Revision {
            may_hide_managers: false,
            ..revision
        };
        match (
            self.objects
                .get_mut(&key)
                .filter(|history| revision.continues(&history.latest)),
            now,
        ) {
            (Some(history), Some(now))
                if history.latest.resource_version != revision.resource_version =>
            {
                let rules = revision.id.rules(rulebook);
                // One that is past the limits is counted, and the webhook would let it through too.
                _ = history.record(revision, &rules, now, samples);
                return true;
            }
            (Some(history), _) => history.resume(revision),
            (None, _) => _ = self.objects.insert(key, History::new(revision)),
        }
        false
    }
}

fn key_of(object: &DynamicObject) -> Key {
    (
        object.metadata.namespace.clone().unwrap_or_default(),
        object.metadata.name.clone().unwrap_or_default(),
    )
}
