//! Reads `metadata.managedFields`, and finds the values that its field sets name.

use std::borrow::Cow;
use std::collections::HashMap;

use jiff::Timestamp;

use crate::compare::{Detail, Encoder, members_of};
use crate::json::{Document, Node, Side};
use crate::rules::Scope;

/// What one manager owns through one kind of operation.
pub(super) struct Entry<'a> {
    pub node: Node<'a>,
    pub manager: Cow<'a, str>,
    pub is_apply: bool,
    pub subresource: Cow<'a, str>,
    api_version: Cow<'a, str>,
    time: Option<Node<'a>>,
    pub fields: Option<Node<'a>>,
}

impl<'a> Entry<'a> {
    /// The list can be missing: an object created with no fields never gets one.
    pub fn all_in(list: Option<Node<'a>>) -> Vec<Self> {
        list.into_iter()
            .flat_map(Node::items)
            .map(Self::read)
            .collect()
    }

    fn read(node: Node<'a>) -> Self {
        let (manager, subresource, api_version) = Default::default();
        let mut entry = Self {
            node,
            manager,
            is_apply: false,
            subresource,
            api_version,
            time: None,
            fields: None,
        };
        for (key, value) in node.members() {
            let text = || value.as_str().unwrap_or_default();
            match &*key {
                "manager" => entry.manager = text(),
                "operation" => entry.is_apply = text() == "Apply",
                "subresource" => entry.subresource = text(),
                "apiVersion" => entry.api_version = text(),
                "time" => entry.time = Some(value),
                "fieldsV1" => entry.fields = Some(value),
                _ => {}
            }
        }
        entry
    }

    pub fn time(&self) -> Option<Timestamp> {
        self.time?.as_timestamp()
    }

    /// What tells entries apart for the API server. An applier keeps its one entry across versions.
    pub fn identity(&self) -> (&str, bool, &str, &str) {
        (
            &self.manager,
            self.is_apply,
            &self.subresource,
            if self.is_apply { "" } else { &self.api_version },
        )
    }
}

/// Looks up the children of one value by the keys of a field set: `f:name`, `k:{"type":"Ready"}` and `v:"value"`.
pub(super) struct Children<'a> {
    parent: Option<Node<'a>>,
    members: Side<'a>,
    /// A list has one kind of key, so the first look-up decides how its items are indexed.
    items: Option<HashMap<Vec<u8>, Node<'a>>>,
}

impl<'a> Children<'a> {
    pub fn of(parent: Option<Node<'a>>) -> Self {
        Self {
            parent,
            members: members_of(parent),
            items: None,
        }
    }

    pub fn get(&mut self, key: &str) -> Option<Node<'a>> {
        let (prefix, rest) = key.split_at_checked(2)?;
        if prefix == "f:" {
            return self
                .members
                .binary_search_by(|member| (*member.0).cmp(rest))
                .ok()
                .map(|index| self.members[index].1);
        }
        let (parent, wanted) = (self.parent?, Document::parse(rest).ok()?);
        let names = wanted.root().sorted_members();
        let index_key = |item: Node<'_>| {
            let (mut key, mut encoder) = (Vec::new(), Encoder::default());
            let mut add = |value| encoder.encode(value, &Scope::default(), Detail::Exact, &mut key);
            match prefix {
                "k:" => names
                    .iter()
                    .all(|(name, _)| item.get(name).is_some_and(&mut add)),
                _ => prefix == "v:" && add(item),
            }
            .then_some(key)
        };
        let items = self.items.get_or_insert_with(|| {
            parent
                .items()
                .filter_map(|item| Some((index_key(item)?, item)))
                .collect()
        });
        items.get(&index_key(wanted.root())?).copied()
    }
}
