//! The memory as the running server shares it, with its lock, its clock and its digests.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

use super::memory::{HeldWrite, Memory, Moment, NoRoom, ObjectKey, Sequel};
use super::telemetry::{Metrics, WakeResult};
use crate::admission::{Answer, Subject, Trace, WakeNeed};
use crate::client::KnownKind;
use crate::judge::Evidence;
use crate::sources::LiveRules;

const SWEEP_INTERVAL: Duration = Duration::from_secs(60);
const MAX_NAME_BYTES: usize = 253;
const MAX_NAMESPACE_BYTES: usize = 63;

/// Whether the server wakes the writers whose status writes it holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Waking {
    On,
    Off,
}

pub struct Tracker {
    memory: Mutex<Memory>,
    waking: Waking,
    rules: LiveRules,
    metrics: Arc<Metrics>,
    /// The kinds that are owed wakes, by the digest of their group, version and kind.
    kinds: Mutex<HashMap<u64, Arc<KnownKind>>>,
    hasher: RandomState,
    started: Instant,
}

impl Tracker {
    pub fn new(waking: Waking, rules: LiveRules, metrics: Arc<Metrics>) -> Self {
        Self {
            memory: Mutex::default(),
            waking,
            rules,
            metrics,
            kinds: Mutex::default(),
            hasher: RandomState::new(),
            started: Instant::now(),
        }
    }

    pub fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn now(&self) -> Moment {
        Moment::START + self.started.elapsed()
    }

    /// It is keyed at random for each process, so nobody can make two objects collide.
    pub fn digest(&self, value: impl Hash) -> u64 {
        self.hasher.hash_one(value)
    }

    fn key<'a>(&self, subject: &Subject<'a>, uid: &str) -> ObjectKey<'a> {
        ObjectKey {
            namespace: subject.namespace,
            uid: self.digest(uid),
        }
    }

    pub fn recall(&self, subject: &Subject<'_>, uid: &str) -> Evidence {
        self.memory().recall(self.key(subject, uid))
    }

    /// Notes what a write leaves behind. An error means that it must not be held, because its
    /// writer could not be woken.
    pub fn remember(&self, subject: &Subject<'_>, answer: &Answer) -> Result<(), NoRoom> {
        let Some(trace) = answer.trace.as_ref().filter(|_| has_usual_names(subject)) else {
            return Ok(());
        };
        let sequel = self.sequel(subject, answer, trace);
        let owes_wake = matches!(sequel, Sequel::Held { .. });
        let (key, now) = (self.key(subject, &trace.uid), self.now());
        let remembered = self
            .memory()
            .remember(key, subject.name, trace.evidence, sequel, now);
        if owes_wake { remembered } else { Ok(()) }
    }

    fn sequel(&self, subject: &Subject<'_>, answer: &Answer, trace: &Trace) -> Sequel {
        let cannot_wake = |cause| {
            let wakes = &self.metrics.wakes;
            wakes.record(WakeResult::Impossible, subject.group, subject.kind, cause);
            Sequel::Nothing
        };
        match trace.wake {
            WakeNeed::Owed | WakeNeed::NoStatusSubresource if self.waking == Waking::Off => {
                Sequel::Nothing
            }
            WakeNeed::Owed => match self.kind_of(subject) {
                Some(kind) => Sequel::Held {
                    content: trace.evidence.content(),
                    write: HeldWrite {
                        kind,
                        version: self.digest(trace.resource_version.as_str()),
                        writer: self.digest((subject.user, &answer.manager)),
                    },
                },
                None => cannot_wake("the cluster's discovery does not list it"),
            },
            WakeNeed::NoStatusSubresource => cannot_wake("it has no status subresource"),
            WakeNeed::Stored => Sequel::Stored,
            WakeNeed::Reset => Sequel::Changed,
            WakeNeed::Unwanted => Sequel::Nothing,
        }
    }

    /// Anyone can send a review, so a kind's plural and scope come from the cluster.
    fn kind_of(&self, subject: &Subject<'_>) -> Option<Arc<KnownKind>> {
        let served = self.rules.kinds();
        let known = served.get(subject.group, subject.version, subject.kind)?;
        let mut kinds = self.kinds.lock().unwrap_or_else(PoisonError::into_inner);
        let key = self.digest((subject.group, subject.version, subject.kind));
        let shared = kinds.entry(key).or_insert_with(|| known.clone().into());
        if **shared != *known {
            *shared = known.clone().into();
        }
        Some(shared.clone())
    }

    /// Forgets idle objects from time to time. It never returns.
    pub async fn sweep(self: Arc<Self>) {
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            self.memory().forget_idle(self.now());
            let mut kinds = self.kinds.lock().unwrap_or_else(PoisonError::into_inner);
            kinds.retain(|_, kind| Arc::strong_count(kind) > 1);
        }
    }
}

/// The names become part of a URL. No object that has a status is called anything else.
fn has_usual_names(subject: &Subject<'_>) -> bool {
    let is_usual = |name: &str| {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-.:_".contains(&byte);
        name.bytes().all(is_plain) && !matches!(name, "." | "..")
    };
    (1..=MAX_NAME_BYTES).contains(&subject.name.len())
        && subject.namespace.len() <= MAX_NAMESPACE_BYTES
        && is_usual(subject.name)
        && is_usual(subject.namespace)
}
