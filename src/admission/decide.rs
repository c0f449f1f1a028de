//! What each mode does with a verdict, and which writes are left alone.

use jiff::Timestamp;
use serde_json::value::RawValue;

use super::wire::Reply;
use super::{Answer, Endpoint, Mode, Outcome, Review, message};
use crate::compare::{Class, Part};
use crate::json::{Document, Node, Patch, Shape, Unreadable};
use crate::judge::{Judgement, Verdict, Write, judge, set_stamp};
use crate::names::{MODE_LABEL, never_reviewed};
use crate::rules::{KindRules, Rulebook, Stamping};

#[derive(Debug, thiserror::Error)]
pub(super) enum CannotJudge {
    #[error("unknown operation {0:?}")]
    Operation(String),
    #[error("request.{0} is no object")]
    NoObject(&'static str),
    #[error("the object cannot be read: {0}")]
    Unreadable(#[from] Unreadable),
}

fn read<'a>(raw: Option<&'a RawValue>, field: &'static str) -> Result<Document<'a>, CannotJudge> {
    let document = Document::from_raw(raw.ok_or(CannotJudge::NoObject(field))?)?;
    if document.root().shape() == Shape::Object {
        Ok(document)
    } else {
        Err(CannotJudge::NoObject(field))
    }
}

impl Review<'_> {
    pub(super) fn decide(
        &self,
        endpoint: Endpoint,
        rulebook: &Rulebook,
        now: Timestamp,
    ) -> Result<Answer, CannotJudge> {
        let subject = self.subject();
        let part = match subject.subresource {
            _ if never_reviewed(subject.group, subject.kind) => {
                return Ok(self.skip("this kind is never reviewed", None));
            }
            "" => Part::Main,
            "status" => Part::Status,
            _ => return Ok(self.skip("only the status subresource is reviewed", None)),
        };
        let stored = match subject.operation {
            "CREATE" => None,
            "UPDATE" => Some(read(self.request.old_object, "oldObject")?),
            other => return Err(CannotJudge::Operation(other.into())),
        };
        let sent = read(self.request.object, "object")?;
        let (stored, sent) = (stored.as_ref().map(Document::root), sent.root());
        let rules = rulebook.for_kind(
            subject.group,
            subject.version,
            subject.kind,
            subject.namespace,
        );
        if let Some(answer) = self.leave_alone(endpoint, part, stored, sent, &rules) {
            return Ok(answer);
        }

        let field_manager = self
            .request
            .options
            .as_ref()
            .and_then(|options| options.field_manager.as_deref());
        let field_manager = field_manager.filter(|manager| !manager.is_empty());
        let mode = match endpoint.mode() {
            Mode::Reject if is_kubernetes_itself(subject.user, field_manager) => Mode::Nullify,
            mode => mode,
        };
        let write = Write {
            stored,
            sent,
            part,
            now,
            field_manager,
            due_needs_users_limit: mode == Mode::Reject,
        };
        let mut judgement = judge(write, &rules);
        let is_to_deny = mode == Mode::Reject && judgement.verdict() == Verdict::Volatile;

        if endpoint == Endpoint::Validate {
            // Validation sees what will be stored, so a real change in any part counts, whatever the write was addressed to.
            let whole = || {
                judge(
                    Write {
                        part: Part::Whole,
                        ..write
                    },
                    &rules,
                )
                .differences()
                .worst()
            };
            return Ok(match is_to_deny && whole() == Some(Class::Volatile) {
                true => {
                    let reply = Reply {
                        denial: Some(message::denial(&subject, &judgement)),
                        ..Reply::default()
                    };
                    self.report(
                        Outcome::Denied,
                        message::summary(&judgement),
                        &judgement,
                        reply,
                        sent.text().len(),
                    )
                }
                false => self.skip("nothing to deny", None),
            });
        }

        let is_enforced = mode != Mode::Audit && !is_to_deny;
        let patch = if is_enforced {
            judgement.enforcing_patch()?
        } else {
            judgement.observing_patch()
        };
        let (verdict, summary) = (judgement.verdict(), message::summary(&judgement));
        let is_needless = matches!(verdict, Verdict::Spelling | Verdict::Volatile);
        let is_person = !subject.user.starts_with("system:");
        let warning = match verdict {
            _ if is_needless && mode == Mode::Audit => {
                Some(format!("would hold this {}-only write", verdict.as_str()))
            }
            _ if is_needless && is_enforced && is_person => {
                Some(format!("held this {}-only write", verdict.as_str()))
            }
            Verdict::Due if mode == Mode::Audit || is_person => {
                Some("stored this volatile-only write because it was due".into())
            }
            _ => None,
        };
        let reply = Reply {
            patch: patch.into_json(),
            warning: warning.map(|what| format!("fixpoint {what}: {summary}")),
            ..Reply::default()
        };
        let held_bytes = if is_needless && is_enforced {
            sent.text().len()
        } else {
            0
        };
        Ok(self.report(
            Outcome::Judged(verdict),
            summary,
            &judgement,
            reply,
            held_bytes,
        ))
    }

    /// The answer for an object that is being deleted, or whose own label takes it out of this mode.
    fn leave_alone(
        &self,
        endpoint: Endpoint,
        part: Part,
        stored: Option<Node<'_>>,
        sent: Node<'_>,
        rules: &KindRules<'_>,
    ) -> Option<Answer> {
        let [stored_metadata, sent_metadata] =
            [stored, Some(sent)].map(|object| object?.get("metadata"));
        let is_deleting = |metadata: Option<Node<'_>>| {
            metadata
                .and_then(|metadata| metadata.get("deletionTimestamp"))
                .is_some_and(|time| !time.is_empty())
        };
        // On create the API server discards a deletionTimestamp.
        if stored.is_some() && (is_deleting(stored_metadata) || is_deleting(sent_metadata)) {
            return Some(self.skip("the object is being deleted", None));
        }
        let [stored_label, sent_label] = [stored_metadata, sent_metadata]
            .map(|metadata| metadata?.string_at(&["labels", MODE_LABEL]));
        let label = if part == Part::Status {
            &stored_label
        } else {
            &sent_label
        }
        .as_deref();
        let mode = endpoint.mode().as_str();
        // The API server calls an entry when either revision has its label, so also for the write that changes the label.
        let is_leaving =
            self.request.namespace.is_empty() && stored_label.is_some() && label != Some(mode);
        if is_leaving && Mode::ALL.iter().any(|other| label == Some(other.as_str())) {
            return Some(self.skip("the object's label names another mode", None));
        }
        if label != Some("off") && !is_leaving {
            return None;
        }
        let mut patch = Patch::default();
        if endpoint != Endpoint::Validate
            && part == Part::Main
            && rules.stamping() != Stamping::Copied
        {
            set_stamp(&mut patch, sent, None);
        }
        Some(self.skip("the object has opted out", patch.into_json()))
    }

    fn skip(&self, why: &str, patch: Option<String>) -> Answer {
        self.reply(
            Outcome::Skipped,
            why.into(),
            Reply {
                patch,
                ..Reply::default()
            },
        )
    }

    fn report(
        &self,
        outcome: Outcome,
        summary: String,
        judgement: &Judgement<'_>,
        mut reply: Reply,
        held_bytes: usize,
    ) -> Answer {
        // A second invocation finds a held write identical, and the API server logs an annotation that changes.
        if outcome != Outcome::Judged(Verdict::Identical) {
            reply
                .audit_annotations
                .insert("verdict", outcome.as_str().into());
            reply
                .audit_annotations
                .extend((!summary.is_empty()).then(|| ("changed", summary.clone())));
        }
        Answer {
            held_bytes,
            manager: judgement.manager().map(String::from),
            ..self.reply(outcome, summary, reply)
        }
    }
}

/// Nobody who reads a denial can fix these, and they would retry for ever. To pose as one gains a writer only
/// `nullify`, so the field manager's word is enough.
fn is_kubernetes_itself(user: &str, field_manager: Option<&str>) -> bool {
    const COMPONENTS: [&str; 6] = [
        "kube-controller-manager",
        "cloud-controller-manager",
        "kube-scheduler",
        "kube-proxy",
        "kubelet",
        "apiserver",
    ];
    user.starts_with("system:serviceaccount:kube-system:")
        || user.starts_with("system:node:")
        || [user.strip_prefix("system:"), field_manager]
            .into_iter()
            .flatten()
            .any(|name| COMPONENTS.contains(&name))
}
