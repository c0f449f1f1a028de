//! What one object's writes add up to. Everything here has a bound, so memory does not grow with time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::pace::Pace;
use super::revision::Revision;
use super::step::{Change, Step};
use super::symptom::Symptom;
use super::wording::shown;
use crate::compare::Class;
use crate::rules::KindRules;

const MAX_FIELDS: usize = 32;
const MAX_MANAGERS: usize = 8;
const MAX_STATES: usize = 8;
const MAX_SAMPLES: usize = 33;
const MAX_SAMPLE_BYTES: usize = 8 << 20;
/// Adding a field for another manager to remove is also how requests are made, so that takes a few rounds.
const UNDOS_OF_PRESENCE: u64 = 4;

pub struct History {
    pub latest: Arc<Revision>,
    /// Most objects are never written, and so cost only their text.
    pub writes: Option<Box<Writes>>,
}

pub struct Writes {
    pub count: u64,
    pub held: u64,
    pub pace: Pace,
    pub fields: Vec<Field>,
    pub managers: Vec<(String, u64)>,
    /// The last revisions, oldest first, if suggestions are wanted.
    pub samples: VecDeque<Arc<Revision>>,
    /// What would be stored now, had the webhook been there.
    stored: Arc<Revision>,
    /// Fingerprints of the last states, leaving out what looks like churn. The newest is last.
    states: VecDeque<u64>,
}

pub struct Field {
    pub path: String,
    pub writes: u64,
    pub class: Class,
    pub rule: Option<String>,
    pub fix: Option<String>,
    pub fight: Option<Fight>,
    /// The number of the write that last moved it.
    moved_in: u64,
    /// Its value before that write, and that write's manager.
    replaced: (u64, Option<String>),
    undos: u64,
    /// Its last small step, if that was one, and whether such steps have gone both ways.
    drift: (f64, bool),
}

#[derive(Clone, Serialize)]
pub struct Fight {
    pub path: String,
    pub managers: [String; 2],
    #[serde(skip)]
    pub last_undo: Duration,
    /// They disagree only on order or spelling, which a rule can settle.
    #[serde(skip)]
    pub is_about_form: bool,
}

impl Fight {
    pub fn advice(&self) -> String {
        let ([a, b], path) = (
            self.managers.each_ref().map(|manager| shown(manager)),
            shown(&self.path),
        );
        let remedy = match self.is_about_form {
            true => "They differ only in order or spelling, so a rule can stop it.",
            false => {
                "No rule can stop this: it needs a fix in the controllers, so that only one sets the field."
            }
        };
        format!("{a} and {b} undo each other at {path}. {remedy}")
    }
}

impl History {
    pub fn new(first: Revision) -> Self {
        Self {
            latest: Arc::new(first),
            writes: None,
        }
    }

    /// Goes on from this revision, after a gap in which any number of writes were missed.
    pub fn resume(&mut self, revision: Revision) {
        if revision.resource_version != self.latest.resource_version {
            self.latest = Arc::new(revision);
            if let Some(writes) = &mut self.writes {
                writes.stored = self.latest.clone();
                writes.samples.clear();
            }
        }
    }

    /// Counts the write that made this revision, also one that cannot be judged.
    pub fn record(
        &mut self,
        new: Revision,
        rules: &KindRules<'_>,
        now: Duration,
        keeps_samples: bool,
    ) -> Result<Step> {
        let old = std::mem::replace(&mut self.latest, Arc::new(new));
        let (new, writes) = (
            &self.latest,
            self.writes
                .get_or_insert_with(|| Box::new(Writes::after(old.clone()))),
        );
        let step = Step::between(&old, new, rules);
        writes.count += 1;
        let is_idle = step.as_ref().is_ok_and(|step| writes.add(step, now));
        writes.pace.record(now, is_idle);

        // A held value falls due by the age of what is stored, and not of the write before.
        let is_held = match Arc::ptr_eq(&writes.stored, &old) {
            true => step.as_ref().is_ok_and(Step::is_held),
            false => Step::is_absorbed(&writes.stored, new, rules),
        };
        if is_held && new.exemption.is_none() {
            writes.held += 1;
        } else {
            writes.stored = new.clone();
        }
        if keeps_samples {
            writes.keep_sample(&old, new);
        }
        step
    }

    pub fn fights(&self) -> impl Iterator<Item = &Fight> {
        self.writes
            .iter()
            .flat_map(|writes| &writes.fields)
            .filter_map(|field| field.fight.as_ref())
    }
}

impl Writes {
    fn after(stored: Arc<Revision>) -> Self {
        let (pace, fields, managers, samples) = Default::default();
        Self {
            count: 0,
            held: 0,
            pace,
            fields,
            managers,
            samples,
            stored,
            states: [0].into(),
        }
    }

    /// Whether the write was idle: it changed only what looks like churn, or led back to an earlier state.
    fn add(&mut self, step: &Step, now: Duration) -> bool {
        if let Some(manager) = &step.manager {
            match self.managers.iter_mut().find(|(known, _)| known == manager) {
                Some((_, writes)) => *writes += 1,
                None => {
                    self.managers.truncate(MAX_MANAGERS - 1);
                    self.managers.push((manager.clone(), 1));
                }
            }
            self.managers
                .sort_by_key(|(_, writes)| std::cmp::Reverse(*writes));
        }
        let mut state = self.states.back().copied().unwrap_or_default();
        for (index, change) in step.changes.iter().enumerate() {
            let is_jitter = index < MAX_FIELDS
                && self
                    .field(change)
                    .moves(change, step.manager.as_deref(), now);
            let looks_like_churn = match change.symptom {
                _ if change.class != Class::Significant => true,
                None => false,
                Some(Symptom::Drift(_)) => is_jitter && super::suggest::may_jitter(&change.pattern),
                Some(_) => true,
            };
            if !looks_like_churn {
                state ^= change.fingerprints()[0] ^ change.fingerprints()[1];
            }
        }
        let is_idle = self.states.contains(&state) && step.omitted == 0;
        self.states.retain(|known| *known != state);
        self.states.push_back(state);
        self.states
            .drain(..self.states.len().saturating_sub(MAX_STATES));
        is_idle
    }

    fn field(&mut self, change: &Change) -> &mut Field {
        let index = self
            .fields
            .iter()
            .position(|field| field.path == change.path)
            .unwrap_or_else(|| {
                if self.fields.len() == MAX_FIELDS {
                    self.fields
                        .sort_by_key(|field| std::cmp::Reverse(field.moved_in));
                    self.fields.pop();
                }
                self.fields.push(Field::at(&change.path));
                self.fields.len() - 1
            });
        self.fields[index].moved_in = self.count;
        &mut self.fields[index]
    }

    fn keep_sample(&mut self, old: &Arc<Revision>, new: &Arc<Revision>) {
        if self.samples.is_empty() {
            self.samples.push_back(old.clone());
        }
        self.samples.push_back(new.clone());
        let most = (MAX_SAMPLE_BYTES / new.text.len()).clamp(4, MAX_SAMPLES);
        self.samples
            .drain(..self.samples.len().saturating_sub(most));
    }
}

impl Field {
    fn at(path: &str) -> Self {
        let (writes, rule, fix, fight, moved_in, replaced, undos, drift) = Default::default();
        Self {
            path: path.into(),
            class: Class::Spelling,
            writes,
            rule,
            fix,
            fight,
            moved_in,
            replaced,
            undos,
            drift,
        }
    }

    /// Notes one change, and says whether the field has drifted both ways.
    fn moves(&mut self, change: &Change, manager: Option<&str>, now: Duration) -> bool {
        self.writes += 1;
        // A field is due now and then, and volatile all the while.
        self.class = if change.class == Class::Due {
            Class::Volatile
        } else {
            change.class
        };
        (self.rule, self.fix) = (change.rule.clone(), change.fix.clone());

        let [old, new] = change.fingerprints();
        let (earlier, rival) =
            std::mem::replace(&mut self.replaced, (old, manager.map(str::to_owned)));
        if let Some((rival, manager)) = rival
            .zip(manager)
            .filter(|(rival, manager)| rival != manager && earlier == new)
        {
            self.undos += 1;
            if old != 0 && new != 0 || self.undos >= UNDOS_OF_PRESENCE {
                let mut managers = [rival, manager.into()];
                managers.sort();
                let is_about_form =
                    change.class == Class::Spelling || super::suggest::can_settle(change);
                self.fight = Some(Fight {
                    path: self.path.clone(),
                    managers,
                    last_undo: now,
                    is_about_form,
                });
            }
        }
        if let Some(Symptom::Drift(percent)) = change.symptom {
            self.drift = (percent, self.drift.1 || self.drift.0 * percent < 0.0);
        }
        self.drift.1
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::rules::Rulebook;

    #[test]
    fn stays_the_same_size_however_long_it_watches() {
        let revision = |n: u64| {
            let entry = json!({"manager": format!("m{n}"), "fieldsV1": {"f:data": {}}});
            let metadata = json!({"name": "a", "managedFields": [entry]});
            let object = json!({"apiVersion": "v1", "kind": "A", "metadata": metadata, "data": {format!("k{n}"): n}});
            Revision::new(&object).unwrap()
        };
        let (rulebook, mut history) = (Rulebook::builtin(), History::new(revision(0)));
        let rules = history.latest.id.rules(&rulebook);
        for n in 1..=200 {
            history
                .record(revision(n), &rules, Duration::from_secs(n), true)
                .unwrap();
        }
        let writes = history.writes.unwrap();
        let sizes = [
            writes.fields.len(),
            writes.managers.len(),
            writes.states.len(),
            writes.samples.len(),
        ];
        assert_eq!(
            (writes.count, sizes),
            (200, [MAX_FIELDS, MAX_MANAGERS, MAX_STATES, MAX_SAMPLES])
        );
    }

    #[test]
    fn a_held_heartbeat_falls_due_by_the_age_of_what_is_stored() {
        let revision = |n: i64| {
            let status =
                json!({"lastSeen": jiff::Timestamp::from_second(1_800_000_000 + 40 * n).unwrap()});
            let object = json!({"apiVersion": "a.b/v1", "kind": "A", "metadata": {"name": "a"}, "status": status});
            Revision::new(&object).unwrap()
        };
        let (rulebook, mut history) = (Rulebook::builtin(), History::new(revision(0)));
        let rules = history.latest.id.rules(&rulebook);
        assert!((1..=10).all(|n| {
            history
                .record(revision(n), &rules, Duration::ZERO, false)
                .unwrap()
                .is_held()
        }));
        assert_eq!(history.writes.unwrap().held, 5);
    }
}
