//! What has been seen so far. This is also the JSON that docs/top.md describes, so fields are only ever added.

use std::cmp::Reverse;
use std::time::Duration;

use serde::Serialize;

use super::watch::Watch;
use crate::churn::history::{Fight, History, Writes};
use crate::churn::revision::ObjectId;
use crate::churn::suggest::Suggestion;
use crate::cli::terminal::shown;
use crate::compare::Class;

/// Some writers correct an object only every few minutes.
const FIGHT_MEMORY: Duration = Duration::from_secs(300);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report<'w> {
    pub seconds: f64,
    pub watched_kinds: usize,
    pub watched_objects: usize,
    pub writes: u64,
    /// Those that were written, the worst first.
    pub objects: Vec<Row<'w>>,
    forbidden_kinds: Vec<String>,
    pub notes: Vec<String>,
    pub suggestions: Option<Vec<Suggestion>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    Fight,
    Loop,
    Active,
    Quiet,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row<'w> {
    pub object: &'w ObjectId,
    pub state: State,
    pub writes: u64,
    pub writes_per_minute: f64,
    pub held: u64,
    pub managers: Vec<Manager<'w>>,
    pub fields: Vec<Field<'w>>,
    pub fight: Option<&'w Fight>,
    pub advice: Option<String>,
    #[serde(skip)]
    pub history: &'w History,
}

#[derive(Serialize)]
pub struct Manager<'w> {
    pub name: &'w str,
    writes: u64,
}

#[derive(Serialize)]
pub struct Field<'w> {
    pub path: &'w str,
    pub writes: u64,
    class: &'static str,
    rule: Option<&'w str>,
}

impl<'w> Report<'w> {
    pub fn of(watch: &'w Watch, notes: &[String]) -> Self {
        let now = watch.elapsed();
        let rows = watch
            .histories()
            .filter_map(|history| Some(Row::of(history, history.writes.as_ref()?, now)));
        let mut objects: Vec<_> = rows.collect();
        objects.sort_by_key(|row| {
            (
                row.state,
                Reverse(row.writes_per_minute as u64),
                Reverse(row.writes),
                row.object,
            )
        });
        Self {
            seconds: tenths(now.as_secs_f64()),
            watched_kinds: watch.kinds(),
            watched_objects: watch.histories().count(),
            writes: watch.writes,
            objects,
            forbidden_kinds: watch.forbidden(),
            notes: notes.iter().cloned().chain(watch.notes()).collect(),
            suggestions: None,
        }
    }

    pub fn findings(&self) -> impl Iterator<Item = &Row<'w>> {
        self.objects
            .iter()
            .take_while(|row| row.state <= State::Loop)
    }
}

impl<'w> Row<'w> {
    fn of(history: &'w History, writes: &'w Writes, now: Duration) -> Self {
        let fights = history
            .fights()
            .filter(|fight| now.saturating_sub(fight.last_undo) < FIGHT_MEMORY);
        let fight = fights.min_by_key(|fight| (fight.is_about_form, &fight.path));
        let state = match fight {
            Some(_) => State::Fight,
            None if writes.pace.is_loop(now) => State::Loop,
            None if writes.pace.is_active(now) => State::Active,
            None => State::Quiet,
        };
        let mut fields: Vec<_> = writes.fields.iter().collect();
        fields.sort_by_key(|field| (Reverse(field.writes), Reverse(field.class), &field.path));
        let advice = (state == State::Loop).then(|| {
            let mut usual = fields
                .iter()
                .take_while(|field| 2 * field.writes >= fields[0].writes);
            let uncovered = usual.find(|field| field.class == Class::Significant);
            match (history.latest.exemption, uncovered, fields.first()) {
                (Some(why), ..) => format!("fixpoint would hold none of this: {why}."),
                (_, Some(field), _) => match &field.rule {
                    Some(rule) => format!(
                        "{} matters by {}, so fix the writer.",
                        shown(&field.path),
                        shown(rule)
                    ),
                    None => format!(
                        "no rule covers {}; --suggest offers one if it looks safe.",
                        shown(&field.path)
                    ),
                },
                (_, _, Some(field)) => {
                    let fix = field
                        .fix
                        .as_ref()
                        .map(|fix| format!(" To fix the writer, {fix}."))
                        .unwrap_or_default();
                    format!(
                        "mode=nullify holds this by {}.{fix}",
                        shown(field.rule.as_deref().unwrap_or("its rules"))
                    )
                }
                _ => "only resourceVersion and managedFields move, so fix the writer.".into(),
            }
        });
        let fields = fields.into_iter().map(|field| Field {
            path: &field.path,
            writes: field.writes,
            class: field.class.as_str(),
            rule: field.rule.as_deref(),
        });
        Self {
            object: &history.latest.id,
            state,
            writes: writes.count,
            writes_per_minute: tenths(writes.pace.per_minute(now)),
            held: writes.held,
            managers: writes
                .managers
                .iter()
                .map(|(name, writes)| Manager {
                    name,
                    writes: *writes,
                })
                .collect(),
            fields: fields.collect(),
            fight,
            advice: fight.map(Fight::advice).or(advice),
            history,
        }
    }
}

fn tenths(number: f64) -> f64 {
    (number * 10.0).round() / 10.0
}
