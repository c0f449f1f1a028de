//! Rules for a controller that writes "busy", and then "done", in every pass.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::candidate::{Candidate, Churn, Sighting, Sightings};
use super::resting::{State, Wording, resting_state};
use super::witness::{Witness, median};
use crate::churn::caution::{Keys, Pressure};
use crate::churn::pace::Effect;
use crate::churn::place::Place;
use crate::json::{Document, Node};
use crate::rules::{Rule, TreatAs};

/// A state that comes back this often is part of a cycle.
const MIN_VISITS: usize = 2;
/// A field with more values than this is not a phase.
const MAX_STATES: usize = 6;

/// The value at each place that cycles. `None` stands for no value.
type Values = Vec<Option<String>>;

/// What one object shows of one place.
struct Passage {
    place: Place,
    resting: Option<String>,
    passing: BTreeSet<String>,
}

pub fn candidates<'w>(all: &Sightings<'w>) -> Vec<Candidate<'w>> {
    let relevant = all.filter(|it| {
        let keys = Keys::of(&it.change.pattern);
        let mut sides = it.change.old.iter().chain(&it.change.new);
        Effect::of(it.change) == Effect::Progress
            && sides.all(|side| keys.allow_passing(side.shape))
    });
    let mut by_place = BTreeMap::<Place, Vec<(Passage, Sightings<'w>)>>::new();
    for of_one in relevant.by_witness() {
        for passage in passages(&of_one).unwrap_or_default() {
            let sightings = of_one.filter(|it| concerns(it, &passage.place));
            by_place
                .entry(passage.place.clone())
                .or_default()
                .push((passage, sightings));
        }
    }
    by_place
        .into_iter()
        .filter_map(|(place, seen)| candidate(&place, seen))
        .collect()
}

/// One rule for what all objects show of a place.
fn candidate<'w>(place: &Place, seen: Vec<(Passage, Sightings<'w>)>) -> Option<Candidate<'w>> {
    let mut resting = BTreeSet::new();
    let mut passing = BTreeSet::new();
    let mut sightings = Sightings::default();
    for (passage, of_one) in seen {
        resting.insert(passage.resting);
        passing.extend(passage.passing);
        sightings.0.extend(of_one.0);
    }
    // A value at which one object belongs must not be held for another.
    if resting
        .iter()
        .flatten()
        .any(|value| passing.contains(value))
        || sightings.any_matters()
    {
        return None;
    }
    let rule = Rule {
        values: passing.into_iter().collect(),
        ..Rule::new(&place.to_string(), TreatAs::Transient)
    };
    let resting = resting.pop_last()?;
    Some(Candidate {
        rule,
        churn: Churn::Passing { resting },
        sightings,
    })
}

/// Whether a rule for this place covers the change. One rule covers a whole condition.
fn concerns(sighting: &Sighting<'_>, place: &Place) -> bool {
    let covered = condition_around(place).unwrap_or_else(|| place.clone());
    let changed = sighting.change.place.as_ref();
    changed.is_some_and(|changed| changed.is_within(&covered) || covered.is_within(changed))
}

fn condition_around(place: &Place) -> Option<Place> {
    Some(place.parent()).filter(Place::is_condition)
}

/// The values that one object passes through on its way back to where it belongs.
fn passages(sightings: &Sightings<'_>) -> Option<Vec<Passage>> {
    let witness = sightings.0.first()?.witness;
    let documents = witness
        .samples
        .iter()
        .map(|sample| sample.revision.document().ok());
    let documents: Vec<_> = documents.collect::<Option<_>>()?;
    let places = cycling_places(sightings, &documents);
    let values_in = |document| {
        places
            .iter()
            .map(|place| value_at(place, document))
            .collect()
    };
    let timeline: Vec<Values> = documents.iter().map(values_in).collect();

    let mut stays = stays(witness, &timeline);
    stays.retain(|_, visits| visits.len() >= MIN_VISITS);
    let states: Vec<_> = stays
        .iter()
        .map(|(values, visits)| state(&places, values, visits))
        .collect();
    // The readiness of a Pod or a Node steers traffic, however fast it flaps.
    let is_pod_or_node = witness.id().is_pod_or_node();
    let pressure = if is_pod_or_node {
        Pressure::Occasional
    } else {
        sightings.pressure()
    };
    let resting = stays.keys().nth(resting_state(&states, pressure)?)?;

    let mut passages = Vec::new();
    for (index, place) in places.iter().enumerate() {
        let others = stays.keys().map(|values| &values[index]);
        let others = others.filter(|value| **value != resting[index]);
        // A rule can hold the move into a value, but not the move into none.
        if let Some(passing) = others.cloned().collect::<Option<BTreeSet<_>>>() {
            let resting = resting[index].clone();
            passages.push(Passage {
                place: place.clone(),
                resting,
                passing,
            });
        }
    }
    passages.retain(|passage| !passage.passing.is_empty());
    Some(one_for_each_condition(passages))
}

/// The scalars that keep returning to a few values.
fn cycling_places(sightings: &Sightings<'_>, documents: &[Document<'_>]) -> Vec<Place> {
    let mut moves = BTreeMap::<Place, usize>::new();
    for sighting in &sightings.0 {
        let Some(place) = &sighting.change.place else {
            continue;
        };
        let sides = &documents[sighting.write.step..][..2];
        let values = sides
            .iter()
            .filter_map(|document| place.find(document.root()));
        let scalars: BTreeSet<_> = values.flat_map(|value| place.scalars(value)).collect();
        for scalar in scalars {
            *moves.entry(scalar).or_default() += 1;
        }
    }
    moves.retain(|place, moves| {
        let values: BTreeSet<_> = documents.iter().map(|it| value_at(place, it)).collect();
        let is_time = |document: &Document<'_>| {
            place
                .find(document.root())
                .and_then(Node::as_timestamp)
                .is_some()
        };
        values.len() <= MAX_STATES && *moves > values.len() && !documents.iter().any(is_time)
    });
    moves.into_keys().collect()
}

/// As a rule's `values` spell it.
fn value_at(place: &Place, document: &Document<'_>) -> Option<String> {
    let value = place
        .find(document.root())
        .filter(|value| !value.is_empty())?;
    Some(value.as_str().unwrap_or(value.text().into()).into_owned())
}

/// How long each visit to each state lasted.
fn stays<'t>(witness: &Witness<'_>, timeline: &'t [Values]) -> BTreeMap<&'t Values, Vec<Duration>> {
    let mut stays = BTreeMap::<_, Vec<_>>::new();
    let mut start = 0;
    for visit in timeline.chunk_by(|earlier, later| earlier == later) {
        let end = start + visit.len();
        let steps_out = start..end.min(witness.steps.len());
        let stay = steps_out.filter_map(|step| witness.wait_before(step)).sum();
        stays.entry(&visit[0]).or_default().push(stay);
        start = end;
    }
    stays
}

fn state(places: &[Place], values: &Values, visits: &[Duration]) -> State {
    let parts = places.iter().zip(values);
    let wordings = parts.map(|(place, value)| Wording::of_value(place, value.as_deref()));
    State {
        wording: wordings.fold(Wording::default(), Wording::and),
        stay: median(visits.iter().copied()).unwrap_or_default(),
        lacks_a_value: values.contains(&None),
    }
}

/// A condition's other fields go with the one that a rule names.
///
/// Its reason is the better choice: `Ready` turns false at the start of a pass and on a failure
/// alike, but for another reason, and the failure must be stored at once.
fn one_for_each_condition(passages: Vec<Passage>) -> Vec<Passage> {
    let places: BTreeSet<_> = passages
        .iter()
        .map(|passage| passage.place.clone())
        .collect();
    let is_chosen = |passage: &Passage| {
        let Some(condition) = condition_around(&passage.place) else {
            return true;
        };
        let choices = ["reason", "status"].map(|key| condition.member(key));
        let best = choices.iter().find(|choice| places.contains(choice));
        best.is_none_or(|best| *best == passage.place)
    };
    passages.into_iter().filter(is_chosen).collect()
}
