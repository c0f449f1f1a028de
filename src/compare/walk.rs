//! Walks two revisions together, records their differences, and notes what a real write should store otherwise
//! than it was sent: the stored spelling of an unchanged value, and the canonical form of a changed one.

use std::borrow::Cow;

use super::difference::{Place, Record, Step};
use super::sections::written_metadata;
use super::{Class, Differences, Encoder, Sections, members_of};
use crate::json::{Document, Edit, Member, Node, Shape, join, quote};
use crate::names::STAMP_ANNOTATION;
use crate::rules::{Change, CompiledRule, Scope, Treatment};
use crate::value::Quantity;

/// How many levels of lists that hold the whole object can be paired with care.
const PAIRED_LEVELS: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct Options {
    pub sections: Sections,
    /// The stamp is judged apart, unless it is just an annotation for this kind.
    pub skips_stamp: bool,
    /// Someone compares their own copy of this object with the live one, and would undo a respelling.
    pub is_compared_by_owner: bool,
    /// An applier would conflict with a value that it did not send.
    pub is_apply: bool,
}

pub(crate) struct Comparison<'a, 'r> {
    pub differences: Differences<'a, 'r>,
    /// They do not overlap.
    pub edits: Vec<Edit<'a>>,
    pub(super) encoder: Encoder,
    pub(super) significant_count: usize,
    /// The bytes of lists that may still be paired with care. Each level of nested lists reads the inner ones again.
    pub(super) pairing_budget: usize,
    /// The place that the walk has reached.
    here: Option<usize>,
    rewrites_by_default: bool,
    options: Options,
    root: Scope<'r>,
    is_embedded: bool,
}

impl<'a, 'r> Comparison<'a, 'r> {
    /// With nothing stored, there are no differences, only canonical forms.
    pub fn of(stored: Option<Node<'a>>, sent: Node<'a>, root: Scope<'r>, options: Options) -> Self {
        let mut comparison = Self::new(root, options, Encoder::default());
        comparison.objects(stored, sent);
        comparison
    }

    fn new(root: Scope<'r>, options: Options, encoder: Encoder) -> Self {
        let (differences, edits) = Default::default();
        Self {
            differences,
            edits,
            encoder,
            significant_count: 0,
            pairing_budget: 0,
            here: None,
            rewrites_by_default: false,
            options,
            root,
            is_embedded: false,
        }
    }

    fn objects(&mut self, stored: Option<Node<'a>>, sent: Node<'a>) {
        let Options {
            sections,
            is_compared_by_owner,
            is_apply,
            ..
        } = self.options;
        let root = self.root.clone();
        let outside_status = if is_compared_by_owner {
            root.with_users_rules_only()
        } else {
            root.clone()
        };
        let rewrites_outside_status = !is_compared_by_owner && !is_apply;
        let stored_object = stored.unwrap_or(Node::EMPTY_OBJECT);
        self.pairing_budget = PAIRED_LEVELS * (stored_object.text().len() + sent.text().len());

        self.rewrites_by_default = rewrites_outside_status;
        if sections.metadata {
            let (before, after) = (stored_object.get("metadata"), sent.get("metadata"));
            let scope = outside_status.child(Some("metadata"), after.unwrap_or(Node::EMPTY_OBJECT));
            self.at(Step::Key("metadata".into()), before, after, |this| {
                this.metadata(&written_metadata(before), &written_metadata(after), &scope);
            });
        }
        for (key, before, after) in join(&sections.content(stored_object), &sections.content(sent))
        {
            self.rewrites_by_default = key == "status" || rewrites_outside_status;
            self.child(
                Step::Key(key.clone()),
                before,
                after,
                if key == "status" {
                    &root
                } else {
                    &outside_status
                },
                false,
            );
        }
        if stored.is_none() {
            self.differences = Differences::default();
        }
    }

    fn metadata(&mut self, stored: &[Member<'a>], sent: &[Member<'a>], scope: &Scope<'r>) {
        for (key, before, after) in
            join(stored, sent).filter(|(_, a, b)| a.map(Node::text) != b.map(Node::text))
        {
            if key != "annotations" && key != "labels" {
                self.child(Step::Key(key.clone()), before, after, scope, false);
                continue;
            }
            // The first label is a difference in that label, and not the arrival of a map.
            let skipped =
                (key == "annotations" && self.options.skips_stamp).then_some(STAMP_ANNOTATION);
            let [stored, sent] = [before, after].map(|map| {
                let mut members = members_of(map);
                members.retain(|(key, _)| Some(&**key) != skipped);
                members
            });
            let scope = scope.child(Some(key), after.unwrap_or(Node::EMPTY_OBJECT));
            self.at(Step::Key(key.clone()), before, after, |this| {
                this.members(&stored, &sent, &scope)
            });
        }
    }

    /// Runs `compare` one step further down.
    fn at(
        &mut self,
        step: Step<'a>,
        stored: Option<Node<'a>>,
        sent: Option<Node<'a>>,
        compare: impl FnOnce(&mut Self),
    ) {
        let (parent, index, found) = (
            self.here,
            self.differences.places.len(),
            self.differences.records.len(),
        );
        self.differences.places.push(Place {
            parent,
            step,
            stored,
            sent,
        });
        self.here = Some(index);
        compare(self);
        self.here = parent;
        if self.differences.records.len() == found {
            self.differences.places.truncate(index);
        }
    }

    pub(super) fn record(
        &mut self,
        class: Class,
        rule: Option<&'r CompiledRule>,
        is_reordering: bool,
    ) {
        self.significant_count += usize::from(class == Class::Significant);
        self.differences
            .records
            .extend(self.here.map(|place| Record {
                place,
                class,
                rule,
                is_reordering,
            }));
    }

    fn members(&mut self, stored: &[Member<'a>], sent: &[Member<'a>], scope: &Scope<'r>) {
        // `running: {}` giving way to `waiting: {}` is how a union changes its state.
        let is_empty_object = |value: Option<Node<'_>>| {
            value.is_some_and(|value| value.shape() == Shape::Object && value.is_empty())
        };
        let is_unset =
            |value: Option<Node<'_>>| value.is_none_or(|value| value.shape() == Shape::Null);
        let switches_union = stored.iter().any(|member| is_empty_object(Some(member.1)))
            && join(stored, sent).any(|(_, a, b)| is_empty_object(a) && is_unset(b))
            && join(stored, sent).any(|(_, a, b)| is_unset(a) && is_empty_object(b));
        for (key, before, after) in join(stored, sent) {
            if before.map(Node::text) != after.map(Node::text) {
                self.child(Step::Key(key.clone()), before, after, scope, switches_union);
            }
        }
    }

    /// Compares one member or item of the value at `parent`.
    pub(super) fn child(
        &mut self,
        step: Step<'a>,
        stored: Option<Node<'a>>,
        sent: Option<Node<'a>>,
        parent: &Scope<'r>,
        empty_counts: bool,
    ) {
        let key = if let Step::Key(key) = &step {
            Some(&**key)
        } else {
            None
        };
        let scope = match (stored, sent) {
            (Some(stored), Some(sent)) if stored.text() != sent.text() => {
                parent.shared_child(key, stored, sent)
            }
            (Some(value), None) | (None, Some(value)) => parent.child(key, value),
            _ => return,
        };
        // An empty item still takes a place in its list.
        let are_empty = key.is_some()
            && !empty_counts
            && stored.is_none_or(Node::is_empty)
            && sent.is_none_or(Node::is_empty);
        self.at(step, stored, sent, |this| match (stored, sent) {
            (Some(a), Some(b)) if a.shape() == Shape::Object && b.shape() == Shape::Object => {
                this.members(&a.sorted_members(), &b.sorted_members(), &scope);
            }
            (Some(a), Some(b)) if a.shape() == Shape::List && b.shape() == Shape::List => {
                this.lists(a, b, &scope)
            }
            (Some(a), Some(b)) if a.equals(b) => {}
            // A real write stores this as sent: putting back an empty member could undo a change of state beside it.
            _ if are_empty && scope.empty_is_absent().is_some() => {
                this.record(Class::Spelling, scope.empty_is_absent(), false)
            }
            (Some(_), None) if !this.is_embedded && scope.is_filled_by_server() => {}
            _ => this.changed(stored, sent, &scope),
        });
    }

    /// Judges a value that came, went or was replaced.
    fn changed(&mut self, stored: Option<Node<'a>>, sent: Option<Node<'a>>, scope: &Scope<'r>) {
        if let Some((stored, sent)) = stored.zip(sent)
            && let Some(rule) = scope.spelling(sent)
        {
            match self.read_by(rule, stored, sent) {
                Some((Class::Spelling, rule)) => {
                    self.edits.push(Edit {
                        target: sent,
                        text: stored.text().into(),
                    });
                    return self.record(Class::Spelling, rule, false);
                }
                Some((class, rule)) => return self.record(class, rule, false),
                None => {}
            }
        }
        let pair = stored
            .zip(sent)
            .filter(|(a, b)| is_set(*a, scope) && is_set(*b, scope));
        let is_volatile = match scope.volatile().and_then(CompiledRule::change) {
            Some(Change::Any) => {
                (pair.is_some() || scope.is_inside_volatile())
                    && [stored, sent]
                        .into_iter()
                        .flatten()
                        .all(|value| self.encoder.is_wholly_volatile(value, scope))
            }
            Some(change) => {
                pair.is_some_and(|(stored, sent)| self.encoder.is_covered(change, stored, sent))
            }
            None => false,
        };
        self.record(
            if is_volatile {
                Class::Volatile
            } else {
                Class::Significant
            },
            scope.volatile().or(scope.significant()),
            false,
        );
        if let Some(sent) = sent {
            self.canonicalize(sent, scope);
        }
    }

    /// The class that a rule about spelling gives two scalars, if it is milder than significant.
    fn read_by(
        &mut self,
        rule: &'r CompiledRule,
        stored: Node<'a>,
        sent: Node<'a>,
    ) -> Option<(Class, Option<&'r CompiledRule>)> {
        if !matches!(rule.treatment, Treatment::EmbeddedObject) {
            let (mut a, mut b) = (Vec::new(), Vec::new());
            self.encoder.spelt(stored, rule, &mut a)?;
            self.encoder.spelt(sent, rule, &mut b)?;
            return (a == b).then_some((Class::Spelling, Some(rule)));
        }
        let (stored, sent) = (
            stored.as_str().filter(|_| !self.is_embedded)?,
            sent.as_str()?,
        );
        let (stored, sent) = (Document::parse(&stored).ok()?, Document::parse(&sent).ok()?);
        if stored.root().shape() != Shape::Object || sent.root().shape() != Shape::Object {
            return None;
        }
        let options = Options {
            sections: Sections::ALL,
            ..self.options
        };
        let mut inner = Comparison::new(
            self.root.clone(),
            options,
            std::mem::take(&mut self.encoder),
        );
        inner.is_embedded = true;
        inner.objects(Some(stored.root()), sent.root());
        self.encoder = inner.encoder;
        let volatile = inner
            .differences
            .records
            .iter()
            .filter(|record| record.class == Class::Volatile);
        let soonest_due = volatile
            .filter_map(|record| record.rule)
            .min_by_key(|rule| rule.max_staleness());
        match soonest_due {
            _ if inner.significant_count > 0 => None,
            Some(soonest_due) => Some((Class::Volatile, Some(soonest_due))),
            None => Some((Class::Spelling, Some(rule))),
        }
    }

    pub(super) fn rewrites(&self, rule: &CompiledRule) -> bool {
        rule.rewrite.unwrap_or(self.rewrites_by_default)
    }

    /// Gives a new value its canonical form.
    fn canonicalize(&mut self, value: Node<'a>, scope: &Scope<'r>) {
        if scope.is_past_all_paths() {
            return;
        }
        match value.shape() {
            Shape::Object => {
                for (key, member) in value.members() {
                    self.canonicalize(member, &scope.child(Some(&key), member));
                }
            }
            Shape::List => {
                let first_edit = self.edits.len();
                value
                    .items()
                    .for_each(|item| self.canonicalize(item, &scope.child(None, item)));
                self.sort(value, scope, first_edit);
            }
            Shape::String => {
                let rule = scope.spelling(value).filter(|rule| {
                    matches!(rule.treatment, Treatment::Quantity) && self.rewrites(rule)
                });
                let canonical = rule.and_then(|_| {
                    let text = value.as_str()?;
                    Some(Quantity::parse(&text)?.to_string()).filter(|canonical| *canonical != text)
                });
                self.edits.extend(canonical.map(|text| Edit {
                    target: value,
                    text: Cow::Owned(quote(&text)),
                }));
            }
            Shape::Null | Shape::Bool | Shape::Number => {}
        }
    }
}

/// Go writes a field that was never set as null, as an empty string, or as the time zero.
fn is_set(value: Node<'_>, scope: &Scope<'_>) -> bool {
    match value.shape() {
        Shape::Null => false,
        Shape::String => !matches!(value.as_str().as_deref(), Some("" | "0001-01-01T00:00:00Z")),
        _ => !value.is_empty() || scope.empty_is_absent().is_none(),
    }
}
