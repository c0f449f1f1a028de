//! Policies for churn that no rule covers. Each is read back from the text that will be printed, and tried on the
//! writes that were seen.

mod caution;
mod print;

use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

pub use self::caution::{can_settle, may_jitter};
pub use self::print::as_yaml;
use super::history::History;
use super::revision::Revision;
use super::step::{Change, Step};
use super::symptom::Symptom;
use crate::path::Path;
use crate::rules::{Policy, Rule, Rulebook, TreatAs};
use crate::sources::Fetched;

const MAX_SUGGESTED_RULES: usize = 20;
const MAX_MASKS: usize = 4;
/// The objects of one kind that are tried, the busiest first.
const MAX_WITNESSES: usize = 50;
/// The shortest that holds most of the writes is suggested.
const STALENESS: [&str; 3] = ["1m", "10m", "1h"];
const TOLERANCES: [f64; 4] = [1.0, 2.0, 5.0, 10.0];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Suggestion {
    policy: Value,
    /// The writes that it was tried on, and how many of them are held without it and with it.
    writes: usize,
    held_before: usize,
    held: usize,
    /// One for each rule.
    evidence: Vec<Evidence>,
    #[serde(skip)]
    yaml: String,
}

#[derive(Clone, Serialize)]
struct Evidence {
    path: String,
    seen: String,
    example: String,
    risk: String,
}

/// One object's last revisions, and the step to each but the first.
struct Witness<'h> {
    history: &'h History,
    revisions: Vec<&'h Revision>,
    steps: Vec<Step>,
}

struct Candidate<'w> {
    rule: Rule,
    symptom: &'w Symptom,
    /// Each change that it is meant for, with the index of its witness and of its step.
    sightings: Vec<(usize, usize, &'w Change)>,
}

/// One policy for each kind that has something to gain. A rule must help to hold `min_writes` writes.
pub fn suggest<'h>(
    histories: impl Iterator<Item = &'h History>,
    rules: &Fetched,
    min_writes: usize,
) -> Vec<Suggestion> {
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for history in
        histories.filter(|history| history.latest.exemption.is_none() && history.writes.is_some())
    {
        kinds
            .entry((history.latest.id.group(), &history.latest.id.kind))
            .or_default()
            .push(history);
    }
    let for_kind = |mut histories: Vec<&'h History>| {
        histories.sort_by_key(|history| {
            std::cmp::Reverse(history.writes.as_ref().map(|w| w.count - w.held))
        });
        let witnesses = histories
            .into_iter()
            .filter_map(|history| Witness::of(history, &rules.rulebook));
        policy_for(
            &witnesses.take(MAX_WITNESSES).collect::<Vec<_>>(),
            rules,
            min_writes,
        )
    };
    kinds.into_values().filter_map(for_kind).collect()
}

fn policy_for(witnesses: &[Witness<'_>], rules: &Fetched, min_writes: usize) -> Option<Suggestion> {
    let held_count = |held: &[Vec<bool>]| held.iter().flatten().filter(|is_held| **is_held).count();
    let replay = |rulebook: &Rulebook| {
        witnesses
            .iter()
            .map(|witness| witness.replay(rulebook))
            .collect::<Vec<_>>()
    };
    let held_before = held_count(&replay(&rules.rulebook));
    let mut candidates = candidates(witnesses, &rules.rulebook);
    // Dropping one rule can leave another with no write to hold, so this goes on until all that remain earn their place.
    while !candidates.is_empty() {
        let trials = STALENESS.iter().filter_map(|staleness| {
            let policy = Policy::parse_all(&print::policy(witnesses, &candidates, staleness, &[]))
                .ok()?
                .pop()?;
            let known = rules.policies.iter().map(|(_, policy)| policy.clone());
            let rulebook = Rulebook::new(
                known.chain([Arc::new(policy)]).collect(),
                rules.rulebook.schemas().clone(),
            );
            Some((staleness, replay(&rulebook)))
        });
        let trials: Vec<_> = trials.collect();
        let gain = |held: &[Vec<bool>]| held_count(held).saturating_sub(held_before);
        let best = trials.iter().map(|(_, held)| gain(held)).max()?;
        let (staleness, held) = trials.iter().find(|(_, held)| 2 * gain(held) >= best)?;

        let tried = candidates.len();
        candidates.retain(|candidate| {
            let writes = candidate
                .sightings
                .iter()
                .map(|&(witness, step, _)| (witness, step));
            writes
                .filter(|&(witness, step)| held[witness][step])
                .collect::<BTreeSet<_>>()
                .len()
                >= min_writes
        });
        if candidates.len() < tried {
            continue;
        }
        let mut steps = witnesses
            .iter()
            .flat_map(|witness| &witness.steps)
            .zip(held.iter().flatten());
        let holds_real_change = steps.any(|(step, is_held)| {
            *is_held && step.significant().any(|change| change.symptom.is_none())
        });
        if holds_real_change || gain(held) == 0 {
            return None;
        }
        let evidence: Vec<_> = candidates
            .iter()
            .map(|c| print::evidence(c, witnesses, staleness))
            .collect();
        let yaml = print::policy(witnesses, &candidates, staleness, &evidence);
        let (policy, writes) = (
            serde_saphyr::from_str(&yaml).ok()?,
            held.iter().map(Vec::len).sum(),
        );
        return Some(Suggestion {
            policy,
            writes,
            held_before,
            held: held_count(held),
            evidence,
            yaml,
        });
    }
    None
}

impl<'h> Witness<'h> {
    /// `None` unless one of its writes is significant only by what looks like churn.
    fn of(history: &'h History, rulebook: &Rulebook) -> Option<Self> {
        let revisions: Vec<_> = history
            .writes
            .as_ref()?
            .samples
            .iter()
            .map(Arc::as_ref)
            .collect();
        let rules = history.latest.id.rules(rulebook);
        let steps = revisions
            .windows(2)
            .map(|pair| Step::between(pair[0], pair[1], &rules).ok());
        let steps: Vec<_> = steps.collect::<Option<_>>()?;
        let is_churn = |step: &Step| {
            step.significant().next().is_some()
                && step.significant().all(|change| change.symptom.is_some())
        };
        steps.iter().any(is_churn).then_some(Self {
            history,
            revisions,
            steps,
        })
    }

    /// Which of its writes these rules would have held, each judged against what would then have been stored.
    fn replay(&self, rulebook: &Rulebook) -> Vec<bool> {
        let (rules, mut stored) = (self.history.latest.id.rules(rulebook), self.revisions[0]);
        let is_held = self.revisions[1..].iter().map(|revision| {
            let is_held = Step::is_absorbed(stored, revision, &rules);
            stored = if is_held { stored } else { revision };
            is_held
        });
        is_held.collect()
    }
}

fn candidates<'w>(witnesses: &'w [Witness<'_>], rulebook: &Rulebook) -> Vec<Candidate<'w>> {
    let mut by_pattern = BTreeMap::<&Path, Vec<_>>::new();
    for (index, witness) in witnesses.iter().enumerate() {
        for (at, step) in witness.steps.iter().enumerate() {
            // No rule holds a value's coming or going, so that is no evidence either way.
            for change in step
                .significant()
                .filter(|change| change.sides.iter().all(Option::is_some))
            {
                by_pattern
                    .entry(&change.pattern)
                    .or_default()
                    .push((index, at, change));
            }
        }
    }
    let candidates = by_pattern
        .into_iter()
        .filter_map(|(pattern, mut sightings)| {
            let symptom = sightings
                .iter()
                .rev()
                .find_map(|(.., change)| change.symptom.as_ref())?;
            let is_fought_over = sightings.iter().any(|(index, _, change)| {
                witnesses[*index]
                    .history
                    .fights()
                    .any(|fight| fight.path == change.path && !fight.is_about_form)
            });
            let is_protected = sightings
                .iter()
                .any(|(.., change)| change.is_known_to_matter)
                || caution::forbids(pattern, symptom)
                || witnesses
                    .iter()
                    .any(|w| caution::overrides(pattern, &w.history.latest.id.rules(rulebook)));
            let seen = sightings.len();
            sightings.retain(|(.., change)| {
                change.symptom.as_ref().map(discriminant) == Some(discriminant(symptom))
            });
            // The rule for a time holds any change, so the field must never have been anything else.
            let is_ambiguous = *symptom == Symptom::LaterTime && sightings.len() < seen;
            let rule = rule_for(pattern, symptom, &sightings)?;
            (!is_fought_over && !is_protected && !is_ambiguous).then_some(Candidate {
                rule,
                symptom,
                sightings,
            })
        });
    let mut candidates: Vec<_> = candidates
        .filter(|candidate| print::compiles(&candidate.rule))
        .collect();
    candidates.sort_by_key(|candidate| std::cmp::Reverse(candidate.sightings.len()));
    candidates.truncate(MAX_SUGGESTED_RULES);
    candidates.sort_by(|a, b| a.rule.path.cmp(&b.rule.path));
    candidates
}

fn rule_for(
    pattern: &Path,
    symptom: &Symptom,
    sightings: &[(usize, usize, &Change)],
) -> Option<Rule> {
    let rule = |treat_as| Rule::new(&pattern.to_string(), treat_as);
    let symptoms = sightings
        .iter()
        .filter_map(|(.., change)| change.symptom.as_ref());
    Some(match symptom {
        // Comparing is enough to stop the churn, and leaves what a real write stores as it is.
        Symptom::Permuted => Rule {
            rewrite: Some(false),
            ..rule(TreatAs::Unordered)
        },
        Symptom::RespeltQuantity => Rule {
            rewrite: Some(false),
            ..rule(TreatAs::Quantity)
        },
        Symptom::PermutedInText => Rule {
            separator: Some(",".into()),
            ..rule(TreatAs::Delimited)
        },
        Symptom::RespeltDuration => rule(TreatAs::Duration),
        Symptom::RespeltJson => rule(TreatAs::Json),
        Symptom::LaterTime => rule(TreatAs::Volatile),
        Symptom::Counters(_) => {
            let masks = symptoms.flat_map(|symptom| {
                if let Symptom::Counters(masks) = symptom {
                    &**masks
                } else {
                    &[]
                }
            });
            let masks: Vec<_> = masks
                .map(String::as_str)
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect();
            Rule {
                mask: Some((masks.len() <= MAX_MASKS).then(|| masks.join("|"))?),
                ..rule(TreatAs::Volatile)
            }
        }
        Symptom::Drift(_) => {
            let steps = symptoms.filter_map(|symptom| {
                if let Symptom::Drift(by) = symptom {
                    Some(*by)
                } else {
                    None
                }
            });
            let (lowest, highest) = steps.fold((0.0f64, 0.0f64), |(low, high), by| {
                (low.min(by), high.max(by))
            });
            // A number that only rises is a count, and one with two values is a switch.
            let values: BTreeSet<_> = sightings
                .iter()
                .flat_map(|(.., change)| change.fingerprints())
                .collect();
            let is_jitter = lowest < 0.0 && highest > 0.0 && values.len() > 2;
            let tolerance = TOLERANCES
                .iter()
                .find(|percent| is_jitter && **percent >= highest.max(-lowest))?;
            Rule {
                tolerance: Some(format!("{tolerance}%")),
                ..rule(TreatAs::Volatile)
            }
        }
    })
}
