//! What a comparison found, and where.

use std::borrow::Cow;
use std::fmt::Write;

use super::pairing::name_of;
use crate::json::Node;
use crate::path::{Path, write_key};
use crate::rules::CompiledRule;

/// The kinds of difference, mildest first. The worst one decides a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    /// The same value, written another way.
    Spelling,
    /// Another value that does not matter yet.
    Volatile,
    /// A volatile value that has been held long enough.
    Due,
    Significant,
}

impl Class {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Spelling => "spelling",
            Self::Volatile => "volatile",
            Self::Due => "due",
            Self::Significant => "significant",
        }
    }
}

#[derive(Debug)]
pub(super) enum Step<'a> {
    Key(Cow<'a, str>),
    Item(usize),
}

/// A place where the revisions are not the same bytes. Places share their parents, so that many differences
/// under one long path take little room.
#[derive(Debug)]
pub(super) struct Place<'a> {
    pub parent: Option<usize>,
    pub step: Step<'a>,
    pub stored: Option<Node<'a>>,
    pub sent: Option<Node<'a>>,
}

#[derive(Debug)]
pub(super) struct Record<'r> {
    pub place: usize,
    pub class: Class,
    pub rule: Option<&'r CompiledRule>,
    pub is_reordering: bool,
}

/// Every difference between two revisions.
#[derive(Debug, Default)]
pub struct Differences<'a, 'r> {
    pub(super) places: Vec<Place<'a>>,
    pub(super) records: Vec<Record<'r>>,
}

impl Differences<'_, '_> {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Difference<'_>> + Clone {
        self.records.iter().map(|record| Difference {
            places: &self.places,
            record,
        })
    }

    pub fn worst(&self) -> Option<Class> {
        self.records.iter().map(|record| record.class).max()
    }

    pub(crate) fn mark_due(&mut self, mut is_due: impl FnMut(Difference<'_>) -> bool) {
        for record in self
            .records
            .iter_mut()
            .filter(|record| record.class == Class::Volatile)
        {
            if is_due(Difference {
                places: &self.places,
                record,
            }) {
                record.class = Class::Due;
            }
        }
    }
}

/// One difference. Its path and values are text from the object: pass them through
/// [`printable`](crate::text::printable) before showing them.
#[derive(Clone, Copy, Debug)]
pub struct Difference<'a> {
    places: &'a [Place<'a>],
    record: &'a Record<'a>,
}

impl<'a> Difference<'a> {
    pub fn class(self) -> Class {
        self.record.class
    }

    /// The rule that decided the class. A significant difference has one if a `significant` or `ordered` rule
    /// covers it, or if it went beyond what a `volatile` rule takes.
    pub fn rule(self) -> Option<&'a CompiledRule> {
        self.record.rule
    }

    /// Whether this is a list whose items changed places. Changes inside them are further differences.
    pub fn is_reordering(self) -> bool {
        self.record.is_reordering
    }

    /// `None` if the value appeared.
    pub fn stored(self) -> Option<Node<'a>> {
        self.places[self.record.place].stored
    }

    /// `None` if the value disappeared.
    pub fn sent(self) -> Option<Node<'a>> {
        self.places[self.record.place].sent
    }

    /// For people, such as `status.conditions[type=Ready].message`.
    pub fn path(self) -> String {
        let mut path = String::new();
        for place in self.places_from_root() {
            // Writing to a `String` cannot fail.
            _ = match &place.step {
                Step::Key(key) => write_key(&mut path, key, place.parent.is_none()),
                Step::Item(index) => match place.sent.or(place.stored).and_then(name_of) {
                    Some((key, value)) => {
                        write!(path, "[{key}={}]", value.as_str().unwrap_or_default())
                    }
                    None => write!(path, "[{index}]"),
                },
            };
        }
        path
    }

    /// For a rule, such as `status.conditions[*].message`.
    pub fn pattern(self) -> Path {
        self.places_from_root()
            .fold(Path::root(), |path, place| match &place.step {
                Step::Key(key) => path.key(key),
                Step::Item(_) => path.any(),
            })
    }

    /// The stored value and those around it, innermost first.
    pub(crate) fn stored_outwards(self) -> impl Iterator<Item = Node<'a>> {
        self.places_outwards().filter_map(|place| place.stored)
    }

    fn places_outwards(self) -> impl Iterator<Item = &'a Place<'a>> {
        std::iter::successors(self.places.get(self.record.place), move |place| {
            self.places.get(place.parent?)
        })
    }

    fn places_from_root(self) -> impl Iterator<Item = &'a Place<'a>> {
        self.places_outwards().collect::<Vec<_>>().into_iter().rev()
    }
}
