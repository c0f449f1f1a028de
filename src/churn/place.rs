//! One place in an object, named so that it can be found again in another revision.

use std::fmt;

use crate::json::{Node, quote};
use crate::path::write_key;

/// The members that name a list's item, in order of preference.
const ITEM_KEYS: [&str; 2] = ["type", "name"];

/// One level on the way to a place.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Hop {
    Key(String),
    /// The item whose member `key` is the string `name`.
    Item {
        key: &'static str,
        name: String,
    },
}

/// It displays as a rule's path, such as `status.conditions[?(@.type=="Ready")].reason`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place(Vec<Hop>);

impl Place {
    /// Where `target` lies in `object`. There is no such name inside an item that has no name.
    pub fn of(target: Node<'_>, object: Node<'_>) -> Option<Self> {
        let holds_target = |node: &Node<'_>| node.extent().contains(&target.extent().start);
        let mut place = Self::default();
        let mut here = object;
        while here.extent() != target.extent() {
            if let Some((key, member)) = here.members().find(|(_, member)| holds_target(member)) {
                place.0.push(Hop::Key(key.into()));
                here = member;
            } else {
                here = here.items().find(holds_target)?;
                place.0.push(Hop::of_item(here)?);
            }
        }
        Some(place)
    }

    /// The value at this place.
    pub fn find<'a>(&self, object: Node<'a>) -> Option<Node<'a>> {
        self.0.iter().try_fold(object, |here, hop| match hop {
            Hop::Key(key) => here.get(key),
            Hop::Item { .. } => here
                .items()
                .find(|item| Hop::of_item(*item).as_ref() == Some(hop)),
        })
    }

    /// The places of the scalars in `value`, which lies here. An item's own name is left out.
    pub fn scalars(&self, value: Node<'_>) -> Vec<Self> {
        if value.is_empty() {
            return Vec::new();
        }
        if value.members().next().is_none() && value.items().next().is_none() {
            return vec![self.clone()];
        }
        let own_name = match self.0.last() {
            Some(Hop::Item { key, .. }) => Some(*key),
            _ => None,
        };
        let mut places = Vec::new();
        for (key, member) in value.members().filter(|(key, _)| Some(&**key) != own_name) {
            places.extend(self.member(&key).scalars(member));
        }
        for item in value.items() {
            if let Some(hop) = Hop::of_item(item) {
                places.extend(self.then(hop).scalars(item));
            }
        }
        places
    }

    /// The place of a member of the object that lies here.
    pub fn member(&self, key: &str) -> Self {
        self.then(Hop::Key(key.into()))
    }

    /// The place that holds this one.
    pub fn parent(&self) -> Self {
        Self(self.0[..self.0.len().saturating_sub(1)].to_vec())
    }

    /// Whether this place is `other`, or lies inside it.
    pub fn is_within(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0)
    }

    /// The last key, or the name of the item that this place is.
    pub fn name(&self) -> &str {
        match self.0.last() {
            Some(Hop::Key(name) | Hop::Item { name, .. }) => name,
            None => "",
        }
    }

    /// Whether this place is an item with a `type` in a list of conditions.
    pub fn is_condition(&self) -> bool {
        match self.0.as_slice() {
            [.., Hop::Key(list), Hop::Item { key: "type", .. }] => {
                list.to_lowercase().ends_with("conditions")
            }
            _ => false,
        }
    }

    fn then(&self, hop: Hop) -> Self {
        let mut place = self.clone();
        place.0.push(hop);
        place
    }
}

impl Hop {
    fn of_item(item: Node<'_>) -> Option<Self> {
        ITEM_KEYS.into_iter().find_map(|key| {
            let name = item.string_at(&[key])?.into();
            Some(Self::Item { key, name })
        })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut path = String::new();
        for hop in &self.0 {
            match hop {
                Hop::Key(key) => write_key(&mut path, key),
                Hop::Item { key, name } => path += &format!("[?(@.{key}=={})]", quote(name)),
            }
        }
        f.write_str(&path)
    }
}
