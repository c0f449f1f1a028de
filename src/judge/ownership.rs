//! Takes back the changes of ownership that a write made only by values which fixpoint restores.
//!
//! The API server updates `managedFields` before admission. Left so, the object would be written even with every
//! value restored. Restored blindly, an applier would lose a field that it had just claimed, and another applier's
//! next apply would delete it.

use std::borrow::Cow;
use std::collections::HashMap;

use super::managed_fields::{Children, Entry};
use crate::compare::{Encoder, Sections, members_of};
use crate::json::{Edit, Node, join, quote, splice};
use crate::rules::Scope;

/// One place in the stored object, in the sent one, and in what will be stored.
#[derive(Clone, Copy)]
pub(super) struct Revisions<'a> {
    pub stored: Option<Node<'a>>,
    pub sent: Option<Node<'a>>,
    pub result: Option<Node<'a>>,
}

pub(super) struct Ownership {
    /// The `managedFields` to store, if some change is taken back.
    pub corrected: Option<String>,
    /// Whether some change stands.
    pub has_moved: bool,
}

/// `sections` are those in which ownership can move at all.
pub(super) fn settle(
    stored: &[Entry<'_>],
    sent: &[Entry<'_>],
    objects: Revisions<'_>,
    sections: Sections,
    root: &Scope<'_>,
) -> Ownership {
    let mut merge = Merge {
        sections,
        is_apply: false,
        has_moved: false,
        took_back: false,
        encoder: Encoder::default(),
    };
    let mut unmatched: HashMap<_, _> = stored
        .iter()
        .map(|entry| (entry.identity(), entry))
        .collect();
    let mut pairs: Vec<_> = sent
        .iter()
        .map(|entry| (unmatched.remove(&entry.identity()), Some(entry), entry))
        .collect();
    pairs.extend(
        stored
            .iter()
            .filter(|entry| unmatched.contains_key(&entry.identity()))
            .map(|entry| (Some(entry), None, entry)),
    );

    let mut merged = Vec::new();
    for (before, after, entry) in pairs {
        merge.is_apply = entry.is_apply;
        let [before, after] =
            [before, after].map(|entry| entry?.fields.filter(|fields| !fields.is_empty()));
        merged.extend(
            merge
                .fields(before, after, objects, root, true)
                .zip(entry.fields)
                .map(|(text, target)| (entry, Edit { target, text })),
        );
    }
    let corrected = merge.took_back.then(|| {
        let mut list = String::from("[");
        for (entry, fields) in merged {
            list.push_str(if list.len() == 1 { "" } else { "," });
            splice(entry.node, &[fields], &mut list);
        }
        list + "]"
    });
    Ownership {
        corrected,
        has_moved: merge.has_moved,
    }
}

struct Merge {
    sections: Sections,
    is_apply: bool,
    has_moved: bool,
    took_back: bool,
    encoder: Encoder,
}

impl Merge {
    /// The field set that one entry should have at one place, from those it has in the stored and the sent object.
    fn fields<'f>(
        &mut self,
        stored: Option<Node<'f>>,
        sent: Option<Node<'f>>,
        values: Revisions<'_>,
        scope: &Scope<'_>,
        is_root: bool,
    ) -> Option<Cow<'f, str>> {
        let is_unchanged = stored.map(Node::text) == sent.map(Node::text);
        if is_unchanged || !is_root && values.sent.map(Node::text) == values.result.map(Node::text)
        {
            self.has_moved |= !Node::both_equal(stored, sent);
            return sent.map(|fields| fields.text().into());
        }
        let mut children = [values.stored, values.sent, values.result].map(Children::of);
        let mut members = Vec::new();
        for (key, before, after) in
            join(&members_of(stored), &members_of(sent)).filter(|(key, ..)| *key != ".")
        {
            let name = key.strip_prefix("f:");
            let fields = if before.map(Node::text) == after.map(Node::text) {
                after.map(|fields| fields.text().into())
            } else if is_root && !name.is_none_or(|name| self.sections.includes(name)) {
                self.took_back = true;
                before.map(|fields| fields.text().into())
            } else {
                let [stored, sent, result] = children.each_mut().map(|children| children.get(key));
                let scope = sent
                    .or(stored)
                    .map(|value| scope.child(name, value))
                    .unwrap_or_default();
                self.fields(
                    before,
                    after,
                    Revisions {
                        stored,
                        sent,
                        result,
                    },
                    &scope,
                    false,
                )
            };
            members.extend(fields.map(|fields| format!("{}:{fields}", quote(key))));
        }

        let [was_member, is_member] = [stored, sent].map(|fields| {
            fields.is_some_and(|fields| fields.is_empty() || fields.get(".").is_some())
        });
        // An applier claims what it sends, changed or not, but an object only for the sake of what it sends in it.
        let is_claim =
            self.is_apply && is_member && (!members.is_empty() || sent.is_some_and(Node::is_empty));
        let stands = was_member == is_member || self.change_stands(is_claim, values, scope);
        self.has_moved |= stands && was_member != is_member;
        self.took_back |= !stands;
        match (
            if stands { is_member } else { was_member },
            members.is_empty(),
        ) {
            (false, true) => None,
            (true, true) => Some("{}".into()),
            (true, false) => Some(format!(r#"{{".":{{}},{}}}"#, members.join(",")).into()),
            (false, false) => Some(format!("{{{}}}", members.join(",")).into()),
        }
    }

    /// Whether the entry's gain or loss of this very place is one that it would have made with the stored value too.
    fn change_stands(&mut self, is_claim: bool, values: Revisions<'_>, scope: &Scope<'_>) -> bool {
        // An applier that stops sending a field lets go of it, though the server keeps the value.
        if self.is_apply && values.sent.is_none() && scope.is_filled_by_server() {
            return true;
        }
        let is_restored = !Node::both_equal(values.sent, values.result)
            && Node::both_equal(values.stored, values.result);
        // Any other gain or loss comes of a change.
        let is_claim = is_claim && values.result.is_some();
        !is_restored
            || is_claim
                && values.sent.is_some_and(|sent| {
                    !sent.is_empty() && !self.encoder.is_wholly_volatile(sent, scope)
                })
    }
}
