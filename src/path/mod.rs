//! The path language of rules: the part of kubectl's JSONPath that does not depend on an item's position.

mod parse;

use std::fmt;

pub use parse::{MAX_PATH_BYTES, MAX_SEGMENTS, PathError};

use crate::json::{Document, Node, Shape, quote};

/// A pattern over the places in an object.
///
/// ```
/// use fixpoint::path::Path;
///
/// let path: Path = "$.spec['hosts'].*".parse()?;
/// assert_eq!(path, Path::root().key("spec").key("hosts").any());
/// assert_eq!(path.to_string(), "spec.hosts[*]");
/// # Ok::<(), fixpoint::path::PathError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path {
    pub(crate) segments: Vec<Segment>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Segment {
    Key(String),
    /// Every member of an object, or item of a list.
    Any,
    /// The members or items that pass a test.
    Filter(Filter),
    /// Any number of levels, none included. Another segment always follows.
    Descend,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Filter {
    field: Vec<String>,
    is_negated: bool,
    literal: Literal,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Literal {
    String(String),
    /// The JSON text of a number or a boolean.
    Other(String),
}

impl Filter {
    /// As in kubectl, a value that lacks the field passes neither `==` nor `!=`.
    pub fn passes(&self, value: Node<'_>) -> bool {
        value.at(&self.field).is_some_and(|field| {
            let is_equal = match &self.literal {
                Literal::String(literal) => field.as_str().is_some_and(|text| text == *literal),
                Literal::Other(literal) => {
                    field.shape() != Shape::String
                        && Document::from_valid(literal)
                            .is_ok_and(|literal| literal.root().equals(field))
                }
            };
            is_equal != self.is_negated
        })
    }
}

impl Path {
    /// The object itself.
    pub fn root() -> Self {
        Self::default()
    }

    #[must_use]
    pub fn key(mut self, key: &str) -> Self {
        self.segments.push(Segment::Key(key.into()));
        self
    }

    /// Every member or item.
    #[must_use]
    pub fn any(mut self) -> Self {
        self.segments.push(Segment::Any);
        self
    }
}

/// Writes `.key`, without the dot if `is_bare`, or `["key"]` where the key needs quotes.
pub(crate) fn write_key(out: &mut impl fmt::Write, key: &str, is_bare: bool) -> fmt::Result {
    if !key.is_empty()
        && key
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-')
    {
        write!(out, "{}{key}", if is_bare { "" } else { "." })
    } else {
        write!(out, "[{}]", quote(key))
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut is_bare = true;
        for segment in &self.segments {
            match segment {
                Segment::Key(key) => write_key(f, key, is_bare)?,
                Segment::Any => f.write_str(if is_bare { "*" } else { "[*]" })?,
                Segment::Descend => f.write_str("..")?,
                Segment::Filter(filter) => {
                    f.write_str("[?(@")?;
                    filter
                        .field
                        .iter()
                        .try_for_each(|key| write_key(f, key, false))?;
                    f.write_str(if filter.is_negated { "!=" } else { "==" })?;
                    match &filter.literal {
                        Literal::String(text) => write!(f, "{})]", quote(text))?,
                        Literal::Other(text) => write!(f, "{text})]")?,
                    }
                }
            }
            is_bare = *segment == Segment::Descend;
        }
        Ok(())
    }
}
