//! What the webhook would have done with an object's writes, had it been there.

use std::sync::Arc;

use super::revision::Revision;
use super::step::{clock, verdict_on};
use crate::compare::Part;
use crate::judge::{Evidence, Write, judge};
use crate::rules::{KindRules, PolicyMode};

/// What `nullify` does with a write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Stored,
    Held,
    /// Held by a default that waits until it has seen a loop.
    HeldOnEvidence,
}

impl Fate {
    pub fn is_held(self) -> bool {
        self != Self::Stored
    }
}

/// One object behind a webhook in `nullify`.
pub struct Simulation {
    /// A held value falls due by the age of what is stored, and not of the write before.
    stored: Arc<Revision>,
    /// `None` if only the rules are being tried.
    evidence: Option<Evidence>,
}

impl Simulation {
    /// As one replica would go about it, which has seen none of the object's writes yet.
    pub fn new(stored: Arc<Revision>) -> Self {
        Self {
            stored,
            evidence: Some(Evidence::default()),
        }
    }

    /// Without the defaults that wait for evidence, so that a rule gets the credit that it is due.
    pub fn of_rules_alone(stored: Arc<Revision>) -> Self {
        Self {
            stored,
            evidence: None,
        }
    }

    pub fn stored(&self) -> &Arc<Revision> {
        &self.stored
    }

    /// Offers the write that made this revision.
    pub fn write(
        &mut self,
        new: &Arc<Revision>,
        manager: Option<&str>,
        rules: &KindRules<'_>,
    ) -> Fate {
        let fate = self.review(new, manager, rules).unwrap_or(Fate::Stored);
        if fate == Fate::Stored {
            self.stored = new.clone();
        }
        fate
    }

    /// `None` if the webhook would not judge the write.
    fn review(
        &mut self,
        new: &Revision,
        manager: Option<&str>,
        rules: &KindRules<'_>,
    ) -> Option<Fate> {
        if new.exemption.is_some() || rules.mode() == Some(PolicyMode::Off) {
            return None;
        }
        let (stored, sent) = (self.stored.document().ok()?, new.document().ok()?);
        let (stored, sent) = (stored.root(), sent.root());
        let mut write = Write::new(Some(stored), sent, Part::Whole, clock(stored, sent, rules));
        write.field_manager = manager;
        write.evidence = self.evidence;
        let judgement = judge(write, rules);
        self.evidence = judgement.next_evidence().or(self.evidence);
        Some(if verdict_on(&judgement, &self.stored, new).is_real() {
            Fate::Stored
        } else if judgement.is_on_evidence() {
            Fate::HeldOnEvidence
        } else {
            Fate::Held
        })
    }
}
