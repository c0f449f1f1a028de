//! Finds the values that the keys of a field set name: `f:name`, `k:{"type":"Ready"}` and
//! `v:"value"`.

use std::collections::HashMap;

use crate::compare::{Detail, Encoder};
use crate::json::{Document, Member, Members, Node};
use crate::rules::Scope;

/// Indexes each object and list once, however many managers own something in it.
#[derive(Default)]
pub(super) struct Finder<'a> {
    /// By where the object starts.
    members: HashMap<usize, Members<'a>>,
    /// By where the list starts. A list has one kind of key, so the first look-up decides how its
    /// items are indexed.
    items: HashMap<usize, HashMap<Vec<u8>, Node<'a>>>,
}

impl<'a> Finder<'a> {
    pub fn child(&mut self, parent: Node<'a>, key: &str) -> Option<Node<'a>> {
        let (prefix, rest) = key.split_at_checked(2)?;
        match prefix {
            "f:" => self.member(parent, rest),
            "k:" | "v:" => {
                let wanted = Document::parse(rest).ok()?;
                let key_fields = (prefix == "k:").then(|| wanted.root().sorted_members());
                self.item(parent, wanted.root(), key_fields.as_deref())
            }
            _ => None,
        }
    }

    fn member(&mut self, object: Node<'a>, name: &str) -> Option<Node<'a>> {
        let members = self
            .members
            .entry(object.extent().start)
            .or_insert_with(|| object.sorted_members());
        let index = members
            .binary_search_by(|(key, _)| (**key).cmp(name))
            .ok()?;
        Some(members[index].1)
    }

    /// With no key fields, the list is a set, whose items are their own keys.
    fn item(
        &mut self,
        list: Node<'a>,
        wanted: Node<'_>,
        key_fields: Option<&[Member<'_>]>,
    ) -> Option<Node<'a>> {
        let index = self.items.entry(list.extent().start).or_insert_with(|| {
            let with_key = |item| Some((index_key(item, key_fields)?, item));
            list.items().filter_map(with_key).collect()
        });
        index.get(&index_key(wanted, key_fields)?).copied()
    }
}

fn index_key(item: Node<'_>, key_fields: Option<&[Member<'_>]>) -> Option<Vec<u8>> {
    let mut key = Vec::new();
    let mut add =
        |value| Encoder::default().encode(value, &Scope::default(), Detail::Exact, &mut key);
    match key_fields {
        Some(fields) => {
            for (name, _) in fields {
                add(item.get(name)?);
            }
        }
        None => _ = add(item),
    }
    Some(key)
}
