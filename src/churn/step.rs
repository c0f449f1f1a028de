//! The write that led from one stored revision to the next, as the webhook judges it.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::revision::Revision;
use super::symptom::Symptom;
use super::writer;
use crate::compare::{Class, Difference, Part};
use crate::json::{Document, Node};
use crate::judge::{Cause, Verdict, Write, judge};
use crate::path::Path;
use crate::rules::{KindRules, Tier, Treatment};

/// The most differences that are kept of one write. The verdict counts them all.
const MAX_CHANGES: usize = 1000;

pub struct Step {
    pub verdict: Verdict,
    pub cause: Option<Cause>,
    pub manager: Option<String>,
    pub time: Option<Timestamp>,
    /// The worst first.
    pub changes: Vec<Change>,
    pub omitted: usize,
}

pub struct Change {
    pub path: String,
    pub pattern: Path,
    pub class: Class,
    pub rule: Option<String>,
    /// What the rule's author tells a controller's author.
    pub fix: Option<String>,
    /// A rule says that this difference matters.
    pub is_known_to_matter: bool,
    pub is_reordering: bool,
    /// The old and the new value.
    pub sides: [Option<Side>; 2],
    /// What it looks like, if it is significant and looks like churn.
    pub symptom: Option<Symptom>,
}

pub struct Side {
    /// Of the place and the value.
    pub fingerprint: u64,
    /// `None` in a Secret.
    pub json: Option<String>,
}

impl Step {
    pub fn between(old: &Revision, new: &Revision, rules: &KindRules<'_>) -> Result<Self> {
        let [before, after] = [old, new].map(|revision| {
            Document::parse(&revision.text)
                .with_context(|| format!("{} is past fixpoint's limits", revision.id))
        });
        let (before, after) = (before?, after?);
        let (before, after) = (before.root(), after.root());
        let judge_at = |now| judge(Write::new(Some(before), after, Part::Whole, now), rules);

        // The clock is the revision's own, so that the verdict is the same on any day.
        let time = writer::last_write(after);
        let mut judgement = judge_at(time.unwrap_or(Timestamp::UNIX_EPOCH));
        if time.is_none() {
            let volatile = judgement
                .differences()
                .iter()
                .filter(|difference| difference.class() != Class::Significant);
            if let Some(latest) = volatile
                .filter_map(|difference| difference.sent()?.as_timestamp())
                .max()
            {
                judgement = judge_at(latest);
            }
        }
        // With no owner in sight, whatever is no timestamp comes out as due. Here the owner may only be hidden.
        let class_of = |difference: Difference<'_>| {
            let is_time = |value: Option<Node<'_>>| value.and_then(Node::as_timestamp).is_some();
            let tells_its_age = is_time(difference.stored()) && is_time(difference.sent());
            match difference.class() {
                Class::Due if old.may_hide_managers && !tells_its_age => Class::Volatile,
                class => class,
            }
        };
        let mut differences: Vec<_> = judgement
            .differences()
            .iter()
            .map(|found| (class_of(found), found))
            .collect();
        differences.sort_by_key(|(class, _)| std::cmp::Reverse(*class));
        let verdict = match (judgement.verdict(), differences.first()) {
            (Verdict::Due, Some((Class::Volatile, _))) => Verdict::Volatile,
            // Ownership cannot be compared when one side hides it.
            (_, worst)
                if judgement.cause() == Some(Cause::Ownership)
                    && old.may_hide_managers != new.may_hide_managers =>
            {
                match worst {
                    Some((Class::Spelling, _)) => Verdict::Spelling,
                    Some(_) => Verdict::Volatile,
                    None => Verdict::Identical,
                }
            }
            (verdict, _) => verdict,
        };
        let is_secret = old.id.is_secret() || new.id.is_secret();
        let kept = differences.iter().take(MAX_CHANGES);
        Ok(Self {
            verdict,
            cause: judgement.cause().filter(|_| verdict.is_real()),
            manager: writer::manager(&judgement, before, after),
            time,
            changes: kept
                .map(|(class, difference)| Change::new(*difference, *class, is_secret))
                .collect(),
            omitted: differences.len().saturating_sub(MAX_CHANGES),
        })
    }

    pub fn is_held(&self) -> bool {
        matches!(self.verdict, Verdict::Spelling | Verdict::Volatile)
    }

    /// Whether `new` would have left `stored` as it is, after the writes between them had been held.
    pub fn is_absorbed(stored: &Revision, new: &Revision, rules: &KindRules<'_>) -> bool {
        Self::between(stored, new, rules).is_ok_and(|step| !step.verdict.is_real())
    }

    pub fn significant(&self) -> impl Iterator<Item = &Change> {
        self.changes
            .iter()
            .filter(|change| change.class == Class::Significant)
    }
}

impl Change {
    fn new(difference: Difference<'_>, class: Class, is_secret: bool) -> Self {
        let (path, rule) = (difference.path(), difference.rule());
        let side = |value: Node<'_>| {
            let mut hasher = DefaultHasher::new();
            (&path, value.text()).hash(&mut hasher);
            Side {
                fingerprint: hasher.finish(),
                json: (!is_secret).then(|| value.text().into()),
            }
        };
        // A limit that the catalog or a user chose was chosen for this field. The defaults know no field.
        let is_known_to_matter = class == Class::Significant
            && rule.is_some_and(|rule| {
                matches!(rule.treatment, Treatment::Significant | Treatment::Ordered)
                    || rule.source().tier > Tier::Default
            });
        Self {
            pattern: difference.pattern(),
            class,
            rule: rule
                .filter(|_| class != Class::Significant || is_known_to_matter)
                .map(|r| r.source().name.clone()),
            fix: rule
                .and_then(|rule| rule.source().fix.clone())
                .filter(|_| class != Class::Significant),
            is_known_to_matter,
            is_reordering: difference.is_reordering(),
            sides: [difference.stored(), difference.sent()].map(|value| value.map(side)),
            symptom: (class == Class::Significant && !is_secret)
                .then(|| Symptom::of(difference))
                .flatten(),
            path,
        }
    }

    /// Zero stands for no value.
    pub fn fingerprints(&self) -> [u64; 2] {
        self.sides
            .each_ref()
            .map(|side| side.as_ref().map_or(0, |side| side.fingerprint))
    }

    /// For people, in about this many characters. Of long values it shows where they part.
    pub fn describe(&self, room: usize) -> String {
        let texts = self.sides.each_ref().map(|side| {
            side.as_ref()
                .map(|side| side.json.as_deref().unwrap_or("(hidden)"))
        });
        let show = |text: &str, room: usize| {
            let whole = crate::text::printable(text, room);
            if whole.chars().count() > room {
                crate::text::printable(text, room.saturating_sub(3))
            } else {
                whole
            }
        };
        match texts {
            [Some(old), Some(new)] if self.is_reordering => {
                let both = format!("reordered {old} -> {new}");
                if show(&both, room) == both {
                    both
                } else {
                    "reordered".into()
                }
            }
            [Some(old), Some(new)] => {
                let room = room.saturating_sub(4) / 2;
                let common = old
                    .chars()
                    .zip(new.chars())
                    .take_while(|(a, b)| a == b)
                    .count();
                let longest = old.chars().count().max(new.chars().count());
                let skipped = (common + 3)
                    .saturating_sub(room / 2)
                    .min((longest + 3).saturating_sub(room));
                let [old, new] = [old, new].map(|text| match longest > room && skipped > 3 {
                    true => show(
                        &format!("...{}", text.chars().skip(skipped).collect::<String>()),
                        room,
                    ),
                    false => show(text, room),
                });
                format!("{old} -> {new}")
            }
            [None, new] => format!(
                "added {}",
                show(new.unwrap_or_default(), room.saturating_sub(6))
            ),
            [Some(old), None] => format!("removed {}", show(old, room.saturating_sub(8))),
        }
    }
}
