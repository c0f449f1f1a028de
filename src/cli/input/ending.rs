//! YAML that is cut off is mostly still YAML. What gives it away is the revision before it.

use std::borrow::Cow;
use std::cmp::Ordering;

use anyhow::{Result, bail};

use crate::churn::revision::Revision;
use crate::cli::terminal::note;
use crate::json::{Document, Node};

/// What follows a document.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    /// Something that marks its end.
    Complete,
    /// Nothing so far. It comes again once it has ended.
    Paused,
    /// The end of the input, after a whole line.
    AfterLine,
    /// The end of the input, with no line break.
    InLine,
}

/// How the end of a revision compares with that of the one before.
#[derive(PartialEq)]
pub enum Tail {
    Same,
    Changed,
    /// The last value is the beginning of what it was.
    Shortened,
    Missing,
}

impl Tail {
    pub fn of(previous: &Revision, last: &Revision) -> Self {
        let (Ok(before), Ok(after)) =
            (Document::parse(&previous.text), Document::parse(&last.text))
        else {
            return Self::Same;
        };
        let ((old_place, old), (new_place, new)) =
            (last_value(before.root()), last_value(after.root()));
        match new_place.cmp(&old_place) {
            Ordering::Equal if old == new => Self::Same,
            Ordering::Less => Self::Missing,
            _ if new == "null" => Self::Missing,
            Ordering::Equal if old.trim_matches('"').starts_with(new.trim_matches('"')) => {
                Self::Shortened
            }
            _ => Self::Changed,
        }
    }
}

impl Ending {
    /// Refuses a last revision that has surely lost its end, and warns of one that may have.
    pub fn check(self, previous: &Revision, last: &Revision, place: &str) -> Result<()> {
        // Only what comes from a cluster is sure to have its keys in order.
        if !matches!(self, Self::AfterLine | Self::InLine) || previous.resource_version.is_none() {
            return Ok(());
        }
        match (self, Tail::of(previous, last)) {
            (Self::InLine, Tail::Missing | Tail::Shortened) => {
                bail!(
                    "{place}: the last document is cut off; if it is whole, end it with a line break"
                )
            }
            (Self::InLine, Tail::Changed) => note(&format!(
                "{place}: the last line is not ended, and may be cut off"
            )),
            (_, Tail::Missing) => {
                note(&format!(
                    "{place}: the last document ends sooner than the one before, and may be cut off"
                ));
            }
            _ => {}
        }
        Ok(())
    }
}

/// The keys and indexes on the way to the value that kubectl prints last, and its text.
fn last_value(mut value: Node<'_>) -> (Vec<(Cow<'_, str>, usize)>, &str) {
    let mut place = Vec::new();
    loop {
        let member = value
            .sorted_members()
            .pop()
            .map(|(key, member)| ((key, 0), member));
        let item = || {
            value
                .items()
                .enumerate()
                .last()
                .map(|(index, item)| ((Cow::Borrowed(""), index), item))
        };
        let Some((step, child)) = member.or_else(item) else {
            return (place, value.text());
        };
        place.push(step);
        value = child;
    }
}
