//! What the observations amount to: which objects loop, and what can be done about it.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use serde::Serialize;

use super::field::{Field, Fight};
use super::history::{History, Writes};
use super::observations::Observations;
use super::pace::rate_per_minute;
use super::wording::shown;
use crate::compare::Class;
use crate::path::Path;

/// Some writers correct an object only every few minutes.
const FIGHT_MEMORY: Duration = Duration::from_secs(300);
/// A writer that stays away from an object for longer than this is not looping on it.
const MAX_PERIOD: Duration = Duration::from_secs(120);
/// Like objects loop together if this many of them add up to so many needless writes.
const CROWD_OBJECTS: usize = 5;
const CROWD_WRITES: u32 = 40;
const CROWD_WRITES_PER_MINUTE: f64 = 60.0;

/// How an object is doing, the worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    Fight,
    Loop,
    Active,
    Quiet,
}

impl State {
    /// Whether something needs to be fixed.
    pub fn is_finding(self) -> bool {
        self <= Self::Loop
    }
}

/// One object that has been written.
pub struct Assessment<'a> {
    pub history: &'a History,
    pub writes: &'a Writes,
    pub state: State,
    pub writes_per_minute: f64,
    /// The one that is hardest to end.
    pub fight: Option<&'a Fight>,
}

/// What objects share if one controller treats them all the same.
#[derive(PartialEq, Eq, Hash)]
pub struct Likeness<'a> {
    api_version: &'a str,
    kind: &'a str,
    manager: Option<&'a str>,
    field: Option<&'a Path>,
}

/// Every object that has been written, the worst first.
pub fn assess(observations: &Observations, now: Duration) -> Vec<Assessment<'_>> {
    let histories = observations.histories();
    let mut all: Vec<_> = histories
        .filter_map(|history| Assessment::of(history, now))
        .collect();
    mark_crowds(&mut all, now);
    all.sort_by_key(|object| {
        let load = (object.writes_per_minute as u64, object.writes.count);
        (object.state, Reverse(load), &object.history.latest.id)
    });
    all
}

/// Objects that are each rewritten too slowly to stand out can together be a heavy loop.
fn mark_crowds(all: &mut [Assessment<'_>], now: Duration) {
    let mut crowds = HashMap::<_, Vec<_>>::new();
    for object in all.iter_mut().filter(|object| object.recurs(now)) {
        crowds.entry(object.likeness()).or_default().push(object);
    }
    for crowd in crowds.into_values() {
        let needless = crowd
            .iter()
            .map(|object| object.writes.pace.without_progress(now));
        let needless: u32 = needless.sum();
        let is_heavy = crowd.len() >= CROWD_OBJECTS
            && needless >= CROWD_WRITES
            && rate_per_minute(needless, now) >= CROWD_WRITES_PER_MINUTE;
        if is_heavy {
            for object in crowd {
                object.state = object.state.min(State::Loop);
            }
        }
    }
}

impl<'a> Assessment<'a> {
    fn of(history: &'a History, now: Duration) -> Option<Self> {
        let writes = history.writes.as_deref()?;
        let fights = history.fights();
        let recent = fights.filter(|fight| now.saturating_sub(fight.last_undo) < FIGHT_MEMORY);
        let fight = recent.min_by_key(|fight| (fight.subject, &fight.path));
        let state = match fight {
            Some(_) => State::Fight,
            None if writes.pace.is_loop(now) => State::Loop,
            None if writes.pace.is_active(now) => State::Active,
            None => State::Quiet,
        };
        Some(Self {
            history,
            writes,
            state,
            writes_per_minute: writes.pace.per_minute(now),
            fight,
        })
    }

    pub fn likeness(&self) -> Likeness<'a> {
        let id = &self.history.latest.id;
        let busiest = self
            .writes
            .busiest_fields()
            .first()
            .map(|field| &field.pattern);
        Likeness {
            api_version: &id.api_version,
            kind: &id.kind,
            manager: self.writes.managers.first().map(|manager| &*manager.name),
            field: self.fight.map(|fight| &fight.pattern).or(busiest),
        }
    }

    /// Whether its writes make no progress, and its writer can be expected back.
    fn recurs(&self, now: Duration) -> bool {
        let Writes { pace, period, .. } = self.writes;
        let period = period.unwrap_or_default();
        period <= MAX_PERIOD && pace.keeps_period(period, now) && pace.is_mostly_needless(now)
    }

    /// Of the fields that move in most writes, the busiest that no rule covers.
    pub fn uncovered_field(&self) -> Option<&'a Field> {
        let fields = self.writes.busiest_fields();
        let most = fields.first()?.writes;
        let mut usual = fields
            .into_iter()
            .take_while(|field| 2 * field.writes >= most);
        usual.find(|field| field.class == Class::Significant)
    }

    /// What ends the loop or the fight, if there is one.
    pub fn advice(&self) -> Option<String> {
        if !self.state.is_finding() {
            return None;
        }
        if let Some(fight) = self.fight {
            return Some(fight.advice());
        }
        if let Some(why) = self.history.latest.exemption {
            return Some(format!(
                "fixpoint would hold none of this: {}.",
                why.reason()
            ));
        }
        let fields = self.writes.busiest_fields();
        let Some(field) = self.uncovered_field().or(fields.first().copied()) else {
            return Some("only resourceVersion and managedFields move, so fix the writer.".into());
        };
        let path = shown(&field.path);
        let outlook = match field.rule.as_deref().map(shown) {
            _ if self.writes.held_on_evidence > 0 => {
                "mode=nullify holds this with no policy, once it has seen the loop.".into()
            }
            Some(rule) if field.class == Class::Significant => format!("{path} matters by {rule}."),
            Some(rule) => format!("mode=nullify holds this by {rule}."),
            None => format!("no rule covers {path}; --suggest offers one if it looks safe."),
        };
        Some(format!("{outlook} To fix the writer, {}.", field.remedy))
    }
}
