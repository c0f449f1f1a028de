//! An answer while it is being put together.

use super::action::Action;
use super::answer::{Answer, Outcome};
use super::wire::Reply;
use crate::text::printable;

/// An answer whose body has not been written yet.
pub(super) struct Decision {
    pub answer: Answer,
    pub reply: Reply,
}

impl Decision {
    /// Lets the write through as it was sent.
    pub fn new(outcome: Outcome, summary: String) -> Self {
        let answer = Answer {
            body: Vec::new(),
            outcome,
            action: Action::Pass,
            mode: None,
            is_final: true,
            is_on_evidence: false,
            held_bytes: 0,
            manager: None,
            summary,
            trace: None,
        };
        Self {
            answer,
            reply: Reply::default(),
        }
    }

    pub fn skipped(reason: &str) -> Self {
        Self::new(Outcome::Skipped, reason.into())
    }

    pub fn unjudged(cause: &str) -> Self {
        let cause = printable(cause, 200);
        let mut decision = Self::new(Outcome::Unjudged, cause.clone());
        decision.annotate("verdict", Outcome::Unjudged.as_str().into());
        decision.annotate("cause", cause);
        decision
    }

    /// Adds an annotation to the API server's audit log, unless it is empty.
    pub fn annotate(&mut self, key: &'static str, value: String) {
        if !value.is_empty() {
            self.reply.audit_annotations.insert(key, value);
        }
    }

    /// Says, in `audit`, what `nullify` would store otherwise than it was sent.
    pub fn predict(&mut self, rewrites: String) {
        self.reply
            .warnings
            .push(format!("fixpoint would store this write with {rewrites}"));
        let separator = if self.answer.summary.is_empty() {
            ""
        } else {
            "; "
        };
        self.answer.summary += &format!("{separator}would store {rewrites}");
        self.annotate("would-store", rewrites);
    }
}
