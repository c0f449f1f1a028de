//! Walks two revisions of an object together, member by member.

use std::borrow::Cow;

use super::comparison::{Comparison, Findings, Options};
use super::difference::{Class, Differences, Nature, Step};
use super::transient::ConditionMove;
use crate::json::{Edit, Member, Members, Node, Shape, join, members_of, quote};
use crate::names::STAMP_ANNOTATION;
use crate::rules::{Scope, Treatment};

/// How many levels of lists that hold the whole object can be paired with care.
const PAIRED_LEVELS: usize = 8;

impl<'a, 'r> Comparison<'a, 'r, '_> {
    /// With nothing stored, there are no differences, only canonical forms.
    pub fn run(mut self, stored: Option<Node<'a>>, sent: Node<'a>) -> Findings<'a, 'r> {
        self.whole_objects(stored.unwrap_or(Node::EMPTY_OBJECT), sent);
        if stored.is_none() {
            self.findings.differences = Differences::default();
        }
        self.findings
    }

    pub(super) fn whole_objects(&mut self, stored: Node<'a>, sent: Node<'a>) {
        let Options {
            sections,
            is_compared_by_owner,
            is_apply,
            ..
        } = self.options;
        self.pairing_bytes_left = PAIRED_LEVELS * (stored.text().len() + sent.text().len());
        let root = self.root.clone();
        let outside_status = if is_compared_by_owner {
            root.with_users_rules_only()
        } else {
            root.clone()
        };
        let rewrites_outside_status = !is_compared_by_owner && !is_apply;

        self.rewrites_by_default = rewrites_outside_status;
        if sections.metadata {
            let (before, after) = (stored.get("metadata"), sent.get("metadata"));
            let scope = outside_status.child(Some("metadata"), after.unwrap_or(Node::EMPTY_OBJECT));
            self.at(Step::Key("metadata".into()), before, after, |this| {
                this.metadata(before, after, &scope)
            });
        }

        let mut kept = Vec::new();
        for (key, before, after) in join(&sections.content(stored), &sections.content(sent)) {
            let is_status = key == "status";
            self.rewrites_by_default = is_status || rewrites_outside_status;
            let scope = if is_status { &root } else { &outside_status };
            kept.extend(self.member(key.clone(), before, after, scope));
        }
        self.put_back(Some(sent), &kept);
    }

    fn metadata(&mut self, stored: Option<Node<'a>>, sent: Option<Node<'a>>, scope: &Scope<'r>) {
        let sections = self.options.sections;
        let mut kept = Vec::new();
        for (key, before, after) in join(
            &sections.written_metadata(stored),
            &sections.written_metadata(sent),
        ) {
            let kept_member = if key == "annotations" || key == "labels" {
                self.metadata_map(key.clone(), before, after, scope)
            } else {
                self.member(key.clone(), before, after, scope)
            };
            kept.extend(kept_member);
        }
        self.put_back(sent, &kept);
    }

    /// Compares the labels or the annotations. The API server stores no empty map here, so the
    /// first label is a difference in that label, and not the arrival of a map.
    ///
    /// Returns the map as a member to put back, if it was left out with sticky keys in it.
    fn metadata_map(
        &mut self,
        key: Cow<'a, str>,
        stored: Option<Node<'a>>,
        sent: Option<Node<'a>>,
        parent: &Scope<'r>,
    ) -> Option<String> {
        if stored.map(Node::text) == sent.map(Node::text) {
            return None;
        }
        let skips_stamp = key == "annotations" && self.options.skips_stamp;
        let compared = |map: Option<Node<'a>>| -> Members<'a> {
            let mut members = members_of(map);
            members.retain(|(key, _)| !(skips_stamp && key == STAMP_ANNOTATION));
            members
        };
        let scope = parent.child(Some(&key), sent.unwrap_or(Node::EMPTY_OBJECT));
        let mut kept = Vec::new();
        self.at(Step::Key(key.clone()), stored, sent, |this| {
            kept = this.members(&compared(stored), &compared(sent), &scope);
        });
        self.put_back(sent, &kept);
        let needs_map = sent.is_none() && !kept.is_empty();
        needs_map.then(|| format!("{}:{{{}}}", quote(&key), kept.join(",")))
    }

    fn objects(&mut self, stored: Node<'a>, sent: Node<'a>, scope: &Scope<'r>) {
        let kept = self.members(&stored.sorted_members(), &sent.sorted_members(), scope);
        self.put_back(Some(sent), &kept);
    }

    /// Returns the sticky members that were left out, each written as `"key":value`.
    fn members(
        &mut self,
        stored: &[Member<'a>],
        sent: &[Member<'a>],
        scope: &Scope<'r>,
    ) -> Vec<String> {
        let condition_move = ConditionMove::between(stored, sent, scope);
        let mut kept = Vec::new();
        for (key, before, after) in join(stored, sent) {
            if before.map(Node::text) == after.map(Node::text) {
                continue;
            }
            match condition_move
                .as_ref()
                .filter(|it| it.takes_along(key, before, after, scope))
            {
                Some(it) => self.at(Step::Key(key.clone()), before, after, |this| {
                    this.moved_along(it)
                }),
                None => kept.extend(self.member(key.clone(), before, after, scope)),
            }
        }
        kept
    }

    /// Returns the member, written as `"key":value`, if it was left out but is to be kept.
    fn member(
        &mut self,
        key: Cow<'a, str>,
        stored: Option<Node<'a>>,
        sent: Option<Node<'a>>,
        parent: &Scope<'r>,
    ) -> Option<String> {
        let step = Step::Key(key.clone());
        let Some(kept) = self.sticky_part(&key, stored, sent, parent) else {
            self.child(step, stored, sent, parent);
            return None;
        };
        self.at(step, stored, sent, |this| {
            this.record(kept.class, kept.rule, Nature::Dropped)
        });
        match sent {
            Some(emptied) => {
                self.findings.edits.push(Edit::replace(emptied, kept.text));
                None
            }
            None => Some(format!("{}:{}", quote(&key), kept.text)),
        }
    }

    fn put_back(&mut self, object: Option<Node<'a>>, members: &[String]) {
        if let Some(object) = object
            && object.shape() == Shape::Object
            && !members.is_empty()
        {
            self.findings.edits.push(Edit::append(object, members));
        }
    }

    /// Compares one member or item of the value at `parent`.
    pub(super) fn child(
        &mut self,
        step: Step<'a>,
        stored: Option<Node<'a>>,
        sent: Option<Node<'a>>,
        parent: &Scope<'r>,
    ) {
        let key = step.key();
        let scope = match (stored, sent) {
            (Some(stored), Some(sent)) if stored.text() != sent.text() => {
                parent.shared_child(key, stored, sent)
            }
            (Some(value), None) | (None, Some(value)) => parent.child(key, value),
            _ => return,
        };
        // An empty item still takes a place in its list, so only a member can be as good as absent.
        let is_absent = |value: Option<Node<'_>>| {
            value.is_none_or(|value| scope.same_as_absent(value).is_some())
        };
        let are_both_absent = key.is_some() && is_absent(stored) && is_absent(sent);
        let are_both = |shape, a: Node<'_>, b: Node<'_>| a.shape() == shape && b.shape() == shape;

        self.at(step, stored, sent, |this| match (stored, sent) {
            (Some(a), Some(b)) if are_both(Shape::Object, a, b) => this.objects(a, b, &scope),
            (Some(a), Some(b)) if are_both(Shape::List, a, b) => this.lists(a, b, &scope),
            (Some(a), Some(b)) if a.equals(b) => {}
            _ if are_both_absent => this.absences(stored, sent, &scope),
            (Some(_), None) if !this.is_embedded && scope.is_filled_by_server() => {}
            _ => this.changed(stored, sent, &scope),
        });
    }

    /// Records two ways to write nothing. A real write stores the one that was sent: putting back
    /// an empty member could undo a change of state beside it.
    fn absences(&mut self, stored: Option<Node<'a>>, sent: Option<Node<'a>>, scope: &Scope<'r>) {
        let rule = scope.optional();
        let is_declared = scope.is_inside_volatile()
            || rule.is_some_and(|rule| matches!(rule.treatment, Treatment::Optional));
        let has_list = [stored, sent]
            .into_iter()
            .flatten()
            .any(|value| value.shape() == Shape::List);
        let nature = if has_list && !is_declared {
            Nature::EmptyList
        } else {
            Nature::Plain
        };
        self.record(Class::Spelling, rule, nature);
    }
}
