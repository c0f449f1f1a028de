//! Which parts of an object a write stores. Mutating admission sees the request as sent, with whatever the
//! API server is about to discard or set itself.

use crate::json::{Node, Side};
use crate::names::is_set_by_server;
use crate::rules::KindRules;

/// What a write is addressed to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// The object itself.
    Main,
    /// Its `status` subresource.
    Status,
    /// Nothing is discarded: both revisions are as stored, as in a watch.
    Whole,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sections {
    pub metadata: bool,
    pub status: bool,
    /// `spec`, `data` and whatever else a kind has at the top.
    pub others: bool,
}

impl Sections {
    pub const ALL: Self = Self {
        metadata: true,
        status: true,
        others: true,
    };

    /// For a kind that is not known yet, `status_was_written_apart` stands in for the schema.
    pub fn stored_by(
        part: Part,
        rules: &KindRules<'_>,
        status_was_written_apart: impl FnOnce() -> bool,
    ) -> Self {
        match part {
            Part::Whole => Self::ALL,
            Part::Main => Self {
                status: !rules
                    .has_status_subresource
                    .unwrap_or_else(status_was_written_apart),
                ..Self::ALL
            },
            // Built-in kinds store metadata too: the Deployment controller writes its revision that way.
            Part::Status => Self {
                metadata: !rules.is_custom,
                status: true,
                others: false,
            },
        }
    }

    pub fn includes(self, key: &str) -> bool {
        match key {
            "metadata" => self.metadata,
            "status" => self.status,
            _ => self.others,
        }
    }

    /// The members of an object that the write stores, other than `metadata`.
    pub fn content<'a>(self, object: Node<'a>) -> Side<'a> {
        let mut members = object.sorted_members();
        members.retain(|(key, _)| key != "metadata" && self.includes(key));
        members
    }
}

/// The members of `metadata` that a client decides.
pub(super) fn written_metadata(metadata: Option<Node<'_>>) -> Side<'_> {
    let mut members = members_of(metadata);
    members.retain(|(key, value)| !is_set_by_server(key) && !value.is_empty());
    members
}

pub(crate) fn members_of(object: Option<Node<'_>>) -> Side<'_> {
    object.map(Node::sorted_members).unwrap_or_default()
}
