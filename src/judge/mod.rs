//! The verdict on one write, and the patch that carries it out. Both are pure functions of the two revisions,
//! the rules and the time.

mod due;
mod managed_fields;
mod ownership;
mod patch;

use std::collections::HashMap;

use jiff::Timestamp;

use self::managed_fields::Entry;
use self::ownership::{Ownership, Revisions};
pub(crate) use self::patch::set_stamp;
use crate::compare::{Class, Comparison, Differences, Options, Part, Sections};
use crate::json::{Edit, Node};
use crate::rules::{KindRules, Stamping};
use crate::stamp;

/// One write to judge.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Write<'a> {
    /// `None` for a create.
    pub stored: Option<Node<'a>>,
    pub sent: Node<'a>,
    pub part: Part,
    pub now: Timestamp,
    /// The field manager that the request names, if it names one.
    pub field_manager: Option<&'a str>,
    /// Whether a field can be due only by a `maxStaleness` that a user's rule sets, as in `reject` mode.
    pub due_needs_users_limit: bool,
}

impl<'a> Write<'a> {
    pub fn new(stored: Option<Node<'a>>, sent: Node<'a>, part: Part, now: Timestamp) -> Self {
        Self {
            stored,
            sent,
            part,
            now,
            field_manager: None,
            due_needs_users_limit: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Verdict {
    Created,
    Identical,
    Spelling,
    Volatile,
    /// Only volatile values changed, but one has been held long enough.
    Due,
    Significant,
}

impl Verdict {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Identical => "identical",
            Self::Spelling => "spelling",
            Self::Volatile => "volatile",
            Self::Due => "due",
            Self::Significant => "significant",
        }
    }

    /// Whether the write is stored.
    pub fn is_real(self) -> bool {
        matches!(self, Self::Created | Self::Due | Self::Significant)
    }
}

/// What makes a write significant although none of its differences is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// It changes who owns a significant field.
    Ownership,
    /// It asks for the stamp to be set, and the stored one is missing or stale.
    Stamp,
}

pub struct Judgement<'a> {
    verdict: Verdict,
    cause: Option<Cause>,
    differences: Differences<'a, 'a>,
    write: Write<'a>,
    rules: &'a KindRules<'a>,
    sections: Sections,
    edits: Vec<Edit<'a>>,
    /// The stored and the sent list.
    managed_fields: [Option<Node<'a>>; 2],
    stored_entries: Vec<Entry<'a>>,
    sent_entries: Vec<Entry<'a>>,
    /// Ownership with every value taken as restored, when no difference is significant or due.
    ownership: Option<Ownership>,
}

/// Compares two revisions. The webhook, `explain` and `top` all call this.
///
/// ```
/// use fixpoint::compare::Part;
/// use fixpoint::judge::{Verdict, Write, judge};
/// use fixpoint::{json::Document, rules::Rulebook};
///
/// let stored = Document::parse(r#"{"status": {"conditions": [{"type": "Ready", "lastTransitionTime": "2026-03-01T10:00:00Z"}]}}"#)?;
/// let sent = Document::parse(r#"{"status": {"conditions": [{"type": "Ready", "lastTransitionTime": "2026-03-01T10:00:02Z"}]}}"#)?;
/// let rulebook = Rulebook::builtin();
/// let rules = rulebook.for_kind("example.com", "v1", "Widget", "team-a");
///
/// let write = Write::new(Some(stored.root()), sent.root(), Part::Whole, "2026-03-01T10:00:02Z".parse()?);
/// let judgement = judge(write, &rules);
/// assert_eq!(judgement.verdict(), Verdict::Volatile);
/// assert_eq!(judgement.differences().iter().next().unwrap().path(), "status.conditions[type=Ready].lastTransitionTime");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn judge<'a>(write: Write<'a>, rules: &'a KindRules<'a>) -> Judgement<'a> {
    let Write {
        stored, sent, part, ..
    } = write;
    let managed_fields =
        [stored, Some(sent)].map(|object| object?.at(&["metadata", "managedFields"]));
    let [stored_entries, sent_entries] = managed_fields.map(Entry::all_in);
    let sections = Sections::stored_by(part, rules, || {
        stored_entries
            .iter()
            .any(|entry| entry.subresource == "status")
    });
    let options = Options {
        sections,
        skips_stamp: rules.stamping() == Stamping::On,
        is_compared_by_owner: sections.metadata && is_compared_by_owner(sent, &sent_entries),
        // A review does not say that it is an apply. But an apply must name its manager, and leaves it an entry.
        is_apply: sent_entries
            .iter()
            .any(|entry| entry.is_apply && Some(&*entry.manager) == write.field_manager),
    };
    let Comparison {
        differences, edits, ..
    } = Comparison::of(stored, sent, rules.scope(), options);
    let (verdict, cause, ownership) = (Verdict::Created, None, None);
    let mut judgement = Judgement {
        verdict,
        cause,
        differences,
        write,
        rules,
        sections,
        edits,
        managed_fields,
        stored_entries,
        sent_entries,
        ownership,
    };
    if let Some(stored) = stored {
        judgement.verdict = judgement.decide(stored);
    }
    judgement
}

/// A controller compares what it owns with its own copy, and so does Argo CD with what it tracks.
fn is_compared_by_owner(object: Node<'_>, entries: &[Entry<'_>]) -> bool {
    let metadata = object.get("metadata").unwrap_or(Node::EMPTY_OBJECT);
    let mut owners = metadata
        .get("ownerReferences")
        .into_iter()
        .flat_map(Node::items);
    owners.any(|owner| {
        owner
            .get("controller")
            .is_some_and(|is_controller| is_controller.text() == "true")
    }) || metadata
        .at(&["annotations", "argocd.argoproj.io/tracking-id"])
        .is_some()
        || entries.iter().any(|entry| {
            matches!(
                &*entry.manager,
                "argocd-controller" | "argocd-application-controller"
            )
        })
}

impl<'a> Judgement<'a> {
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    pub fn cause(&self) -> Option<Cause> {
        self.cause
    }

    pub fn differences(&self) -> &Differences<'a, 'a> {
        &self.differences
    }

    /// Who wrote: the manager that the request names, or else the one whose `managedFields` entry moved.
    /// Within one second of its last write, a manager that changes only its own fields leaves no such trace;
    /// the last to have written is then taken.
    pub fn manager(&self) -> Option<&str> {
        self.write.field_manager.or_else(|| {
            let stored: HashMap<_, _> = self
                .stored_entries
                .iter()
                .map(|entry| (entry.identity(), entry.node.text()))
                .collect();
            let candidates = self
                .sent_entries
                .iter()
                .filter(|entry| self.write.part != Part::Status || entry.subresource == "status");
            // Whoever only lost fields keeps its old time, and its entry shrinks.
            let writer = candidates.max_by_key(|entry| {
                let (before, after) = (
                    stored.get(&entry.identity()).copied().unwrap_or_default(),
                    entry.node.text(),
                );
                (entry.time(), after != before, after.len() >= before.len())
            });
            writer.map(|entry| &*entry.manager)
        })
    }

    fn decide(&mut self, stored: Node<'a>) -> Verdict {
        let Write {
            sent,
            now,
            due_needs_users_limit,
            ..
        } = self.write;
        if self.differences.worst() == Some(Class::Volatile) {
            due::mark(
                &mut self.differences,
                stored,
                &self.stored_entries,
                now,
                due_needs_users_limit,
            );
        }
        let held = match self.differences.worst() {
            Some(Class::Significant) => return Verdict::Significant,
            Some(Class::Due) => return Verdict::Due,
            Some(Class::Volatile) => Verdict::Volatile,
            Some(Class::Spelling) => Verdict::Spelling,
            None => Verdict::Identical,
        };
        if self.asks_for_stamp()
            && stamp::carried(stored).as_deref() != Some(&stamp::compute(sent, self.rules))
        {
            self.cause = Some(Cause::Stamp);
        } else if self
            .ownership
            .insert(self.ownership_given(stored))
            .has_moved
        {
            self.cause = Some(Cause::Ownership);
        }
        if self.cause.is_some() {
            Verdict::Significant
        } else {
            held
        }
    }

    /// Setting the annotation to another value is how to stamp an object that has not changed.
    fn asks_for_stamp(&self) -> bool {
        self.rules.stamping() == Stamping::On
            && self.sections.others
            && stamp::carried(self.write.sent)
                .is_some_and(|sent| Some(sent) != self.write.stored.and_then(stamp::carried))
    }

    fn ownership_given(&self, result: Node<'_>) -> Ownership {
        let objects = Revisions {
            stored: self.write.stored,
            sent: Some(self.write.sent),
            result: Some(result),
        };
        // Only through the object itself can a client edit `managedFields`, and there it can edit all of them.
        let sections = if self.write.part == Part::Status {
            self.sections
        } else {
            Sections::ALL
        };
        ownership::settle(
            &self.stored_entries,
            &self.sent_entries,
            objects,
            sections,
            &self.rules.scope(),
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::json::Document;
    use crate::rules::Rulebook;

    #[test]
    fn the_writer_is_not_whoever_lost_a_field_to_it_in_the_same_second() {
        let object = |a, b| {
            let entry = |(manager, fields)| json!({"manager": manager, "time": "2026-03-01T10:00:00Z", "fieldsV1": fields});
            json!({"metadata": {"managedFields": ([("a", a), ("b", b)].map(entry))}}).to_string()
        };
        let stored = object(json!({"f:x": {}}), json!({"f:y": {}, "f:z": {}}));
        let sent = object(json!({"f:x": {}, "f:y": {}}), json!({"f:z": {}}));
        let (stored, sent) = (
            Document::parse(&stored).unwrap(),
            Document::parse(&sent).unwrap(),
        );
        let rulebook = Rulebook::builtin();
        let rules = rulebook.for_kind("example.com", "v1", "Widget", "");
        let write = Write::new(
            Some(stored.root()),
            sent.root(),
            Part::Main,
            Timestamp::UNIX_EPOCH,
        );
        assert_eq!(judge(write, &rules).manager(), Some("a"));
    }
}
