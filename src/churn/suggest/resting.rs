//! Works out at which state of a cycle an object belongs.
//!
//! A watch shows the states in turn, but not where a pass begins. A controller that reconciles
//! without a pause even spends longer at "busy" than at "done". So the wording of the states
//! comes first, and the time spent in them decides what the wording leaves open.

use std::time::Duration;

use crate::churn::caution::Pressure;
use crate::churn::place::Place;
use crate::rules::cautions::Cautions;

/// The score of a word in the catalog, and of one that only has a telling ending.
const KNOWN_WORD: i32 = 2;
const WORD_ENDING: i32 = 1;
/// A state stands out in time if it lasts this many times as long as any other.
const LONGER_BY: u32 = 3;

/// What the wording of a state says about it.
#[derive(Clone, Copy, Default)]
pub struct Wording {
    /// Above zero it sounds settled, and below zero busy.
    score: i32,
    names_work: bool,
    names_failure: bool,
}

/// One state of a cycle.
pub struct State {
    pub wording: Wording,
    /// How long the object usually stays in it.
    pub stay: Duration,
    /// It lacks a value that another state has.
    pub lacks_a_value: bool,
}

impl Wording {
    /// For the value at one place. `None` stands for no value.
    pub fn of_value(place: &Place, value: Option<&str>) -> Self {
        let condition = Some(place.parent()).filter(Place::is_condition);
        let subject = match &condition {
            Some(condition) if place.name() == "status" => condition.name(),
            _ => place.name(),
        };
        match value {
            Some("True" | "true") => Self::of_text(subject),
            Some("False" | "false") => Self::of_text(subject).negated(),
            Some(text) => match (Self::of_text(text), Self::of_text(subject)) {
                // A field such as `reconciling` says by being there that work is under way.
                (Self { score: 0, .. }, of_subject) if of_subject.names_work => of_subject,
                (of_value, _) => of_value,
            },
            None => Self::default(),
        }
    }

    /// The wording of two parts of one state.
    pub fn and(self, other: Self) -> Self {
        Self {
            score: self.score + other.score,
            names_work: self.names_work || other.names_work,
            names_failure: self.names_failure || other.names_failure,
        }
    }

    /// An outcome outweighs the work beside it, as in `ProvisioningFailed`.
    fn of_text(text: &str) -> Self {
        let cautions = Cautions::get();
        let words = words(text);
        let any = |test: &dyn Fn(&str) -> bool| words.iter().any(|word| test(word));
        let names_failure = any(&|word| cautions.failed.has(word));
        let score = if names_failure || any(&|word| cautions.settled.has(word)) {
            KNOWN_WORD
        } else if any(&|word| cautions.busy.has(word)) {
            -KNOWN_WORD
        } else if any(&|word| word.ends_with("ing") && !cautions.neutral.has(word)) {
            -WORD_ENDING
        } else if any(&|word| word.ends_with("ed")) {
            WORD_ENDING
        } else {
            0
        };
        let wording = Self {
            score,
            names_work: score < 0,
            names_failure,
        };
        let is_negated = any(&|word| matches!(word, "not" | "no" | "out"));
        if is_negated {
            wording.negated()
        } else {
            wording
        }
    }

    /// "Not ready" says less than "ready": it can be a pass that has just begun, or a fault.
    fn negated(self) -> Self {
        let score = if self.names_failure {
            WORD_ENDING
        } else {
            -self.score.signum()
        };
        Self {
            score,
            ..Self::default()
        }
    }
}

/// Whether a field that comes and goes reads like a mark that work is under way.
pub fn names_busy_work(key: &str, value: &str) -> bool {
    let name = key.rsplit('/').next().unwrap_or(key);
    let is_busy = |text: &str| {
        words(text)
            .iter()
            .any(|word| Cautions::get().busy.has(word))
    };
    is_busy(name) || (!value.starts_with(['{', '[']) && is_busy(value))
}

/// The index of the state at which the object belongs, or `None` if there is any doubt.
pub fn resting_state(states: &[State], pressure: Pressure) -> Option<usize> {
    let others = |index: usize| {
        let all = states.iter().enumerate();
        all.filter(move |(other, _)| *other != index)
            .map(|(_, state)| state)
    };
    let by_time = (0..states.len()).find(|index| {
        // A file has only whole seconds, in which a stay of zero can be nearly one.
        let at_most = |stay: Duration| {
            if stay.is_zero() {
                Duration::from_secs(1)
            } else {
                stay
            }
        };
        others(*index).all(|other| at_most(other.stay) * LONGER_BY <= states[*index].stay)
    });
    let best = (0..states.len()).max_by_key(|index| states[*index].wording.score)?;
    let runner_up = others(best).map(|other| other.wording.score).max()?;
    let resting = match states[best].wording.score - runner_up {
        0 => by_time.filter(|longest| states[*longest].wording.score == runner_up)?,
        WORD_ENDING if by_time.is_some_and(|longest| longest != best) => return None,
        _ => best,
    };
    // Unless they say that work is under way, the other states may be real: in a slow cycle, or
    // where a pass clears a result and then works it out again.
    let needs_no_words = pressure == Pressure::HotLoop && !states[resting].lacks_a_value;
    // Two outcomes in turn are a real flapping, which must stay visible.
    let is_passing = |state: &State| {
        let Wording {
            score,
            names_work,
            names_failure,
        } = state.wording;
        let is_outcome = names_failure || (score >= KNOWN_WORD && !names_work);
        !is_outcome && (names_work || needs_no_words)
    };
    others(resting).all(is_passing).then_some(resting)
}

/// The words of `ReconcileSucceeded`, `in-progress` or a sentence, in lower case.
fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for character in text.chars() {
        if character.is_uppercase() && follows_lower_case {
            spaced.push(' ');
        }
        follows_lower_case = character.is_lowercase();
        spaced.push(character.to_ascii_lowercase());
    }
    let words = spaced.split(|character: char| !character.is_alphabetic());
    words
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each state is a phase, and the milliseconds that it lasts.
    fn resting(cycle: &[(&'static str, u64)], pressure: Pressure) -> Option<&'static str> {
        let states = cycle.iter().map(|(phase, millis)| State {
            wording: Wording::of_text(phase),
            stay: Duration::from_millis(*millis),
            lacks_a_value: false,
        });
        resting_state(&states.collect::<Vec<_>>(), pressure).map(|index| cycle[index].0)
    }

    #[test]
    fn a_hot_loop_rests_where_its_wording_or_else_its_timing_says() {
        let cases: [(&[_], _); 12] = [
            (&[("Syncing", 900), ("Synced", 5)], Some("Synced")),
            (&[("Kneading", 900), ("Baked", 5)], Some("Baked")),
            (&[("Running", 5), ("Updating", 900)], Some("Running")),
            (&[("Running", 900), ("Idle", 5)], Some("Idle")),
            (&[("IN_PROGRESS", 5), ("SyncFailed", 5)], Some("SyncFailed")),
            (
                &[("Pending", 5), ("Planned", 5), ("Ready", 5)],
                Some("Ready"),
            ),
            (&[("Kneading", 5), ("Bread", 5)], Some("Bread")),
            (&[("alpha", 5), ("beta", 900)], Some("beta")),
            (&[("alpha", 5), ("beta", 9)], None),
            (&[("Humming", 900), ("Tune", 5)], None),
            (&[("Healthy", 900), ("Degraded", 5)], None),
            (&[("Ready", 900), ("Pending", 5), ("Failed", 5)], None),
        ];
        for (cycle, expected) in cases {
            assert_eq!(resting(cycle, Pressure::HotLoop), expected, "{cycle:?}");
        }
    }

    #[test]
    fn a_slow_cycle_must_say_that_work_is_under_way() {
        let slow = |cycle| resting(cycle, Pressure::Occasional);
        assert_eq!(slow(&[("Checking", 5), ("Ready", 9000)]), Some("Ready"));
        assert_eq!(slow(&[("NotReady", 5), ("Ready", 9000)]), None);
        assert_eq!(slow(&[("web-0", 5), ("web-1", 9000)]), None);
    }
}
