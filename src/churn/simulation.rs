//! What the webhook would have done with an object's writes, had it been there.

use std::sync::Arc;

use super::revision::Revision;
use super::step::Step;
use crate::rules::KindRules;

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
}

impl Simulation {
    pub fn new(stored: Arc<Revision>) -> Self {
        Self { stored }
    }

    pub fn stored(&self) -> &Arc<Revision> {
        &self.stored
    }

    /// Offers the write that made this revision.
    pub fn write(&mut self, new: &Arc<Revision>, rules: &KindRules<'_>) -> Fate {
        let step = Step::between(&self.stored, new, rules);
        if new.exemption.is_none() && step.is_ok_and(|step| !step.verdict.is_real()) {
            return Fate::Held;
        }
        self.stored = new.clone();
        Fate::Stored
    }
}
