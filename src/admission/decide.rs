//! Takes a review from its exemptions to its answer, and lets it pass if anything goes wrong.

use jiff::Timestamp;

use super::answer::Answer;
use super::case::{Case, Context};
use super::decision::Decision;
use super::exemption::Exemption;
use super::message;
use super::mode::Endpoint;
use super::review::Review;
use crate::names::DOCTOR_MANAGER;
use crate::rules::{Budget, Rulebook};
use crate::stamp::StampScope;

#[derive(Debug, thiserror::Error)]
enum CannotJudge {
    #[error("unknown operation {0:?}")]
    Operation(String),
    #[error("request.{0} is not an object")]
    NotAnObject(&'static str),
    #[error("the object cannot be read: {0}")]
    Unreadable(String),
    #[error(
        "it would take too much work: too many rules or field managers for an object of this size"
    )]
    TooMuchWork,
}

impl Review<'_> {
    /// Judges the write as a replica does that has just started with `--stamp=all`. It has seen no
    /// loop, so it stores what it could only guess to be needless. The same arguments always give
    /// the same answer.
    pub fn answer(&self, endpoint: Endpoint, rulebook: &Rulebook, now: Timestamp) -> Answer {
        self.answer_in(
            endpoint,
            &Context {
                rulebook,
                now,
                stamps: StampScope::All,
                recall: None,
            },
        )
    }

    pub(crate) fn answer_in(&self, endpoint: Endpoint, context: &Context<'_>) -> Answer {
        let mut decision = self
            .decide(endpoint, context)
            .unwrap_or_else(|cause| Decision::unjudged(&cause.to_string()));
        if endpoint == Endpoint::Validate && decision.answer.mode.is_none() {
            decision.answer.is_final = false;
        }
        if self.subject().dry_run && self.field_manager() == Some(DOCTOR_MANAGER) {
            decision
                .reply
                .warnings
                .push(message::sign_of_life(endpoint));
        }
        self.finish(decision)
    }

    /// Lets the write through untouched.
    pub fn unjudged(&self, cause: &str) -> Answer {
        self.finish(Decision::unjudged(cause))
    }

    fn finish(&self, Decision { answer, reply }: Decision) -> Answer {
        Answer {
            body: reply.into_body(&self.request.uid),
            ..answer
        }
    }

    fn decide(&self, endpoint: Endpoint, context: &Context<'_>) -> Result<Decision, CannotJudge> {
        let subject = self.subject();
        if let Some(exemption) = Exemption::of_request(&subject) {
            return Ok(Decision::skipped(exemption.reason()));
        }
        let objects = self.objects().map_err(CannotJudge::Unreadable)?;
        let stored = match subject.operation {
            "CREATE" => None,
            "UPDATE" => Some(
                objects
                    .stored
                    .ok_or(CannotJudge::NotAnObject("oldObject"))?,
            ),
            other => return Err(CannotJudge::Operation(other.into())),
        };
        let sent = objects.sent.ok_or(CannotJudge::NotAnObject("object"))?;

        let mut rules = context.rulebook.for_kind(
            subject.group,
            subject.version,
            subject.kind,
            subject.namespace,
        );
        rules.budget =
            Budget::for_review(sent.text().len() + stored.map_or(0, |it| it.text().len()));
        let case = Case::new(self, endpoint, stored, sent, &rules, context);
        let decision = match Exemption::of_write(&subject, stored, sent, endpoint.mode(), &rules) {
            Some(exemption) => case.leave_alone(exemption),
            None if endpoint == Endpoint::Validate => case.validate(),
            None => case
                .mutate()
                .map_err(|cause| CannotJudge::Unreadable(cause.to_string()))?,
        };
        if rules.budget.is_used_up() {
            return Err(CannotJudge::TooMuchWork);
        }
        Ok(decision)
    }
}
