//! Everything that a watch has shown so far.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::history::{History, Recorded};
use super::recreation::{Recreations, Rounds};
use super::revision::{ObjectId, Revision};
use super::totals::{Total, Totals};
use crate::rules::Rulebook;

/// When memory is short, only this many objects of each kind keep their samples.
const SAMPLED_PER_KIND: usize = 50;

/// What to keep besides the counts.
#[derive(Clone, Copy)]
pub struct Keep {
    /// The last revisions of each written object, which suggestions need.
    pub samples: bool,
    /// The most bytes of revisions. Past that, some objects are only counted.
    pub content_bytes: usize,
}

/// What a revision turned out to be.
pub enum Observed {
    /// The first that was seen under its name.
    New,
    /// Another object has taken the name of this one.
    Replaced(History),
    /// The latest revision again.
    Repeat,
    Write(Box<Recorded>),
}

/// The history of each object that exists, and what is known of those that are gone.
pub struct Observations {
    keep: Keep,
    objects: BTreeMap<ObjectId, History>,
    content_bytes: usize,
    totals: Totals,
    recreations: Recreations,
    /// How many updates were counted without being judged.
    unjudged: u64,
}

impl Observations {
    pub fn new(keep: Keep) -> Self {
        Self {
            keep,
            objects: BTreeMap::new(),
            content_bytes: 0,
            totals: Totals::default(),
            recreations: Recreations::default(),
            unjudged: 0,
        }
    }

    /// Takes a revision from a list, which shows where any number of writes have led.
    pub fn listed(&mut self, revision: Revision) {
        let id = revision.id.clone();
        let history = match self.remove(&id) {
            Some(known) if revision.repeats(&known.latest) => known,
            Some(mut known) if revision.continues(&known.latest) => {
                known.resume(revision);
                known
            }
            _ => History::new(revision),
        };
        self.insert(id, history);
    }

    /// Takes a revision from a watch. `now` counts from the start of the watch.
    pub fn observe(&mut self, revision: Revision, rulebook: &Rulebook, now: Duration) -> Observed {
        let id = revision.id.clone();
        let (history, observed) = match self.remove(&id) {
            Some(known) if revision.repeats(&known.latest) => (known, Observed::Repeat),
            Some(mut known) if revision.continues(&known.latest) => {
                let write = self.update(&mut known, revision, rulebook, now);
                (known, Observed::Write(Box::new(write)))
            }
            Some(known) => (self.create(revision, now), Observed::Replaced(known)),
            None => (self.create(revision, now), Observed::New),
        };
        self.insert(id, history);
        observed
    }

    /// Takes two revisions that are meant to be compared, whatever their names and versions.
    pub fn compare(&mut self, old: Revision, new: Revision, rulebook: &Rulebook) -> Recorded {
        let (id, mut history) = (new.id.clone(), History::new(old));
        let write = self.update(&mut history, new, rulebook, Duration::ZERO);
        self.insert(id, history);
        write
    }

    /// Takes the last revision of a deleted object.
    pub fn deleted(&mut self, last: &Revision, now: Duration) {
        self.recreations.deleted(last, now);
        self.remove(&last.id);
    }

    /// Forgets an object.
    pub fn remove(&mut self, id: &ObjectId) -> Option<History> {
        let history = self.objects.remove(id)?;
        self.content_bytes -= history.content_bytes();
        Some(history)
    }

    pub fn histories(&self) -> impl ExactSizeIterator<Item = &History> + Clone {
        self.objects.values()
    }

    pub fn totals(&self) -> impl Iterator<Item = &Total> {
        self.totals.iter()
    }

    /// The names under which objects keep being deleted and created.
    pub fn recreated(&self, now: Duration) -> impl Iterator<Item = (&ObjectId, &Rounds)> {
        self.recreations.ongoing(now)
    }

    /// How many updates were counted, but not compared with the revision before.
    pub fn unjudged(&self) -> u64 {
        self.unjudged
    }

    fn create(&mut self, first: Revision, now: Duration) -> History {
        let manager = first.last_writer();
        self.totals.add_creation(&first.id, manager.clone(), now);
        self.recreations.created(&first.id, manager, now);
        History::new(first)
    }

    fn update(
        &mut self,
        history: &mut History,
        revision: Revision,
        rulebook: &Rulebook,
        now: Duration,
    ) -> Recorded {
        let rules = revision.id.rules(rulebook);
        let write = history.record(revision, &rules, now);
        if write.is_wake() {
            return write;
        }
        if self.keep.samples {
            history.keep_sample(&write, now);
        }
        self.totals.add_update(&write, now);
        self.unjudged += u64::from(write.step.is_err());
        write
    }

    fn insert(&mut self, id: ObjectId, history: History) {
        self.content_bytes += history.content_bytes();
        self.objects.insert(id, history);
        if self.content_bytes > self.keep.content_bytes {
            self.make_room();
        }
    }

    /// Frees an eighth of the limit, so that this seldom runs.
    fn make_room(&mut self) {
        let goal = self.keep.content_bytes - self.keep.content_bytes / 8;
        let mut by_kind = HashMap::<&str, Vec<&mut History>>::new();
        for (id, history) in &mut self.objects {
            if !history.latest.text.is_empty() {
                by_kind.entry(&id.kind).or_default().push(history);
            }
        }
        // Ranking objects within their kind keeps a large kind from crowding out the small ones.
        let mut ranked = Vec::new();
        for mut histories in by_kind.into_values() {
            histories.sort_by_key(|history| Reverse(judged_writes(history)));
            ranked.extend(histories.into_iter().enumerate());
        }
        ranked.sort_by_key(|(rank, _)| Reverse(*rank));

        for (_, history) in ranked
            .iter_mut()
            .filter(|(rank, _)| *rank >= SAMPLED_PER_KIND)
        {
            self.content_bytes -= history.content_bytes();
            history.drop_samples();
            self.content_bytes += history.content_bytes();
        }
        for (_, history) in ranked {
            if self.content_bytes <= goal {
                break;
            }
            self.content_bytes -= history.content_bytes();
            history.resume(history.latest.outline());
        }
    }
}

/// An object that has been written is likely to be written again, so it outranks the others.
fn judged_writes(history: &History) -> Option<u64> {
    history.writes.as_ref().map(|writes| writes.judged)
}
