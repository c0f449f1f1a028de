//! The patches that carry out a verdict. None touches `resourceVersion`: restoring it would turn a conflict into
//! a success.

use super::{Cause, Judgement};
use crate::compare::{Class, Sections, members_of};
use crate::json::{Document, Node, Patch, Shape, Unreadable, join, quote, splice};
use crate::names::{STAMP_ANNOTATION, is_set_by_server};
use crate::rules::Stamping;
use crate::stamp;

const STAMP: [&str; 3] = ["metadata", "annotations", STAMP_ANNOTATION];
const MANAGED_FIELDS: [&str; 2] = ["metadata", "managedFields"];

/// The API server refuses an object whose annotations, keys and values, are larger.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

impl Judgement<'_> {
    /// Makes a real write canonical and stamps it, or makes any other a no-op.
    pub(crate) fn enforcing_patch(&mut self) -> Result<Patch, Unreadable> {
        let (sent, mut patch) = (self.write.sent, Patch::default());
        let [stored_fields, sent_fields] = self.managed_fields;
        if let Some(stored) = self.write.stored.filter(|_| !self.verdict.is_real()) {
            change_sections(&mut patch, self.sections, sent, stored);
            if sent_fields.is_some()
                || sent
                    .get("metadata")
                    .is_some_and(|metadata| metadata.shape() == Shape::Object)
            {
                patch.change(&MANAGED_FIELDS, sent_fields, stored_fields);
            }
            return Ok(patch);
        }

        let mut text = String::new();
        let mut edited = None;
        if !self.edits.is_empty() {
            self.edits
                .sort_unstable_by_key(|edit| edit.target.extent().start);
            splice(sent, &self.edits, &mut text);
            edited = Some(Document::from_valid(&text)?);
        }
        let result = edited.as_ref().map_or(sent, Document::root);
        change_sections(&mut patch, self.sections, sent, result);

        // A write that is stored only for its claim takes no field from anyone, so two appliers come to rest.
        let may_take_back =
            self.write.stored.is_some() && (edited.is_some() || !self.sections.others);
        let ownership = self
            .ownership
            .take()
            .or_else(|| may_take_back.then(|| self.ownership_given(result)));
        if let Some(corrected) = ownership.and_then(|ownership| ownership.corrected) {
            let corrected = Document::from_valid(&corrected)?;
            patch.change(
                &MANAGED_FIELDS,
                sent_fields,
                Some(corrected.root()).filter(|list| !list.is_empty()),
            );
        }
        if self.sections.metadata && self.rules.stamping() != Stamping::Copied {
            set_stamp(&mut patch, result, self.stamp_for(result).as_deref());
        }
        Ok(patch)
    }

    /// Leaves the write as sent, but for a stamp that would no longer be true.
    pub(crate) fn observing_patch(&self) -> Patch {
        let (sent, mut patch) = (self.write.sent, Patch::default());
        if let Some(carried) = stamp::carried(sent)
            .filter(|_| self.sections.metadata && self.rules.stamping() != Stamping::Copied)
        {
            let is_kept = self
                .write
                .stored
                .and_then(stamp::carried)
                .is_some_and(|stored| stored == carried);
            let is_true = match self.write.stored {
                Some(stored) if !self.sections.others => {
                    is_kept && stamp::covers_same_metadata(stored, sent, self.rules)
                }
                _ => {
                    is_kept && !self.changes_content()
                        || carried == stamp::compute(sent, self.rules)
                }
            };
            if !is_true {
                set_stamp(&mut patch, sent, None);
            }
        }
        patch
    }

    fn changes_content(&self) -> bool {
        self.write.stored.is_none() || self.differences.worst() > Some(Class::Spelling)
    }

    /// The stamp that a real write should leave.
    fn stamp_for(&self, result: Node<'_>) -> Option<String> {
        let stored_stamp = || Some(stamp::carried(self.write.stored?)?.into_owned());
        match self.write.stored {
            // A new stamp would raise a Deployment's generation, and the spec that was sent here is not the one stored.
            Some(stored) if !self.sections.others => {
                let is_removed =
                    self.rules.stamping() == Stamping::Off && stamp::carried(result).is_none();
                stored_stamp().filter(|_| {
                    !is_removed && stamp::covers_same_metadata(stored, result, self.rules)
                })
            }
            _ if self.rules.stamping() == Stamping::Off => None,
            _ if self.cause == Some(Cause::Ownership) && !self.changes_content() => stored_stamp(),
            _ => Some(stamp::compute(result, self.rules)),
        }
    }
}

/// Turns what the write would store of one object into the same of another.
fn change_sections(patch: &mut Patch, sections: Sections, from: Node<'_>, to: Node<'_>) {
    if from.extent() == to.extent() {
        return;
    }
    for (key, from, to) in join(&sections.content(from), &sections.content(to)) {
        patch.change(&[key], from, to);
    }
    if sections.metadata
        && let Some(metadata) = from
            .get("metadata")
            .filter(|metadata| metadata.shape() == Shape::Object)
    {
        for (key, from, to) in join(&metadata.sorted_members(), &members_of(to.get("metadata"))) {
            if !is_set_by_server(key) {
                patch.change(&["metadata", key], from, to);
            }
        }
    }
}

/// Sets or removes the stamp of `object`.
pub(crate) fn set_stamp(patch: &mut Patch, object: Node<'_>, stamp: Option<&str>) {
    let [metadata, annotations] = [1, 2].map(|depth| {
        object
            .at(&STAMP[..depth])
            .filter(|node| node.shape() == Shape::Object)
    });
    let stamp =
        stamp.filter(|stamp| annotations.is_none_or(|annotations| has_room(annotations, stamp)));
    if stamp::carried(object).as_deref() == stamp {
        return;
    }
    // An operation needs its parent to exist. And an empty map must go: a custom resource would be stored with it
    // but read without, which makes the next write a change.
    let keeps_map = annotations.is_some_and(|map| {
        stamp.is_some() || map.members().any(|(key, _)| key != STAMP_ANNOTATION)
    });
    let depth = 1 + usize::from(metadata.is_some()) + usize::from(keeps_map);
    let wrap = |value, key: &&str| format!("{{{}:{value}}}", quote(key));
    let value = stamp.map(|stamp| STAMP[depth..].iter().rev().fold(quote(stamp), wrap));
    patch.set(&STAMP[..depth], value.as_deref());
}

/// A stamp must never be what makes a write fail.
fn has_room(annotations: Node<'_>, stamp: &str) -> bool {
    let room = MAX_ANNOTATION_BYTES - STAMP_ANNOTATION.len() - stamp.len();
    let others = annotations
        .members()
        .filter(|(key, _)| key != STAMP_ANNOTATION);
    annotations.text().len() <= room
        || others
            .map(|(key, value)| key.len() + value.as_str().map_or(0, |text| text.len()))
            .sum::<usize>()
            <= room
}
