//! One value inside a [`Document`](super::Document).

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::Range;

use smallvec::SmallVec;

use super::scan::{Span, scan_string};
use crate::value::{Decimal, parse_timestamp, parse_unix_time};

/// The type of a JSON value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// `null`.
    Null,
    /// `true` or `false`.
    Bool,
    /// A number.
    Number,
    /// A string.
    String,
    /// An array.
    List,
    /// An object.
    Object,
}

/// A JSON value, as the text that spells it.
#[derive(Clone, Copy, Debug)]
pub struct Node<'a> {
    pub(super) text: &'a str,
    pub(super) spans: &'a [Span],
}

/// A key and its value.
pub type Member<'a> = (Cow<'a, str>, Node<'a>);

/// An object's members in key order.
pub(crate) type Members<'a> = SmallVec<[Member<'a>; 8]>;

impl<'a> Node<'a> {
    pub(crate) const EMPTY_OBJECT: Node<'static> = Node {
        text: "{}",
        spans: &[Span { bytes: 2, spans: 1 }],
    };

    /// The value as it is written in its document.
    pub fn text(self) -> &'a str {
        self.text
    }

    /// Where the text lies in memory. The start names a value, and a value's range holds those of
    /// its children.
    pub(crate) fn extent(self) -> Range<usize> {
        let start = self.text.as_ptr().addr();
        start..start + self.text.len()
    }

    /// The type of the value.
    pub fn shape(self) -> Shape {
        match self.text.as_bytes().first() {
            Some(b'{') => Shape::Object,
            Some(b'[') => Shape::List,
            Some(b'"') => Shape::String,
            Some(b't' | b'f') => Shape::Bool,
            Some(b'n') | None => Shape::Null,
            Some(_) => Shape::Number,
        }
    }

    /// `null`, `[]` or `{}`.
    pub fn is_empty(self) -> bool {
        match self.shape() {
            Shape::Null => true,
            Shape::List | Shape::Object => self.children(self.shape()).next().is_none(),
            Shape::Bool | Shape::Number | Shape::String => false,
        }
    }

    /// [`Self::is_empty`], or the empty string.
    pub(crate) fn is_blank(self) -> bool {
        self.is_empty() || self.text == r#""""#
    }

    /// The content of a string. Any other value has none.
    pub fn as_str(self) -> Option<Cow<'a, str>> {
        let content = self.text.strip_prefix('"')?.strip_suffix('"')?;
        if content.as_bytes().contains(&b'\\') {
            serde_json::from_str(self.text).ok().map(Cow::Owned)
        } else {
            Some(content.into())
        }
    }

    /// The content of a string, or the text of a number.
    pub(crate) fn as_str_or_number(self) -> Option<Cow<'a, str>> {
        if self.shape() == Shape::Number {
            Some(self.text.into())
        } else {
            self.as_str()
        }
    }

    /// A string that holds a date and a time of day, in one of the ways that controllers print
    /// them.
    pub fn as_timestamp(self) -> Option<jiff::Timestamp> {
        parse_timestamp(&self.as_str()?)
    }

    /// A timestamp, or a number that is as large as a Unix time. Only its value can tell the
    /// latter from a count, so compare the result with a clock.
    pub(crate) fn as_possible_time(self) -> Option<jiff::Timestamp> {
        let text = self.as_str_or_number()?;
        parse_timestamp(&text).or_else(|| parse_unix_time(&text))
    }

    /// A list's items. Any other value has none.
    pub fn items(self) -> impl Iterator<Item = Node<'a>> {
        self.children(Shape::List)
    }

    /// An object's members as written. Any other value has none.
    pub fn members(self) -> impl Iterator<Item = Member<'a>> {
        let mut children = self.children(Shape::Object);
        std::iter::from_fn(move || Some((children.key()?, children.next()?)))
    }

    /// Of two members with one key the last counts, as it does for the API server.
    pub(crate) fn sorted_members(self) -> Members<'a> {
        let mut members: Members<'a> = self.members().collect();
        if !members.is_sorted_by(|a, b| a.0 < b.0) {
            members.reverse();
            members.sort_by(|a, b| a.0.cmp(&b.0));
            members.dedup_by(|a, b| a.0 == b.0);
        }
        members
    }

    /// An object's member. It reads all keys, so look many up in sorted members instead.
    pub fn get(self, key: &str) -> Option<Node<'a>> {
        self.members()
            .filter(|(name, _)| name == key)
            .last()
            .map(|(_, value)| value)
    }

    /// Follows several keys.
    pub fn at(self, keys: &[impl AsRef<str>]) -> Option<Node<'a>> {
        keys.iter()
            .try_fold(self, |node, key| node.get(key.as_ref()))
    }

    /// Follows several keys to a string.
    pub fn string_at(self, keys: &[&str]) -> Option<Cow<'a, str>> {
        self.at(keys)?.as_str()
    }

    /// Whether both are the same JSON value, whatever their key order, escapes and white space.
    pub fn equals(self, other: Node<'_>) -> bool {
        if self.text == other.text {
            return true;
        }
        match (self.shape(), other.shape()) {
            (Shape::String, Shape::String) => self.as_str() == other.as_str(),
            (Shape::Number, Shape::Number) => {
                Decimal::parse(self.text).is_some_and(|a| Decimal::parse(other.text) == Some(a))
            }
            (Shape::List, Shape::List) => {
                let mut others = other.items();
                self.items()
                    .all(|a| others.next().is_some_and(|b| a.equals(b)))
                    && others.next().is_none()
            }
            (Shape::Object, Shape::Object) => join(&self.sorted_members(), &other.sorted_members())
                .all(|(_, a, b)| Node::both_equal(a, b)),
            _ => false,
        }
    }

    /// [`Self::equals`], or both absent.
    pub(crate) fn both_equal(a: Option<Node<'_>>, b: Option<Node<'_>>) -> bool {
        match (a, b) {
            (Some(a), Some(b)) => a.equals(b),
            (a, b) => a.is_none() && b.is_none(),
        }
    }

    fn children(self, of: Shape) -> Children<'a> {
        let rest = if self.shape() == of {
            self.text.get(1..)
        } else {
            None
        };
        Children {
            rest: rest.unwrap_or_default(),
            spans: self.spans.get(1..).unwrap_or_default(),
        }
    }
}

/// A list's items, or an object's keys and values in turn.
struct Children<'a> {
    rest: &'a str,
    spans: &'a [Span],
}

impl<'a> Children<'a> {
    #[inline]
    fn key(&mut self) -> Option<Cow<'a, str>> {
        let rest = self
            .rest
            .get(self.rest.bytes().position(|byte| byte == b'"')?..)?;
        let (length, has_escape) = scan_string(rest.as_bytes());
        let (key, after) = rest.split_at_checked(length)?;
        self.rest = after;
        if has_escape {
            Node {
                text: key,
                spans: &[],
            }
            .as_str()
        } else {
            key.get(1..length - 1).map(Cow::Borrowed)
        }
    }
}

impl<'a> Iterator for Children<'a> {
    type Item = Node<'a>;

    #[inline]
    fn next(&mut self) -> Option<Node<'a>> {
        let is_filler = |byte: u8| byte <= b' ' || byte == b',' || byte == b':';
        let rest = self
            .rest
            .get(self.rest.bytes().position(|byte| !is_filler(byte))?..)?;
        let (bytes, spans) = match rest.as_bytes().first()? {
            b'}' | b']' => return None,
            b'{' | b'[' => self.spans.first().map(|span| (span.bytes, span.spans))?,
            b'"' => (scan_string(rest.as_bytes()).0, 0),
            _ => (
                rest.bytes()
                    .position(|byte| is_filler(byte) || byte == b'}' || byte == b']')?,
                0,
            ),
        };
        let (text, after) = rest.split_at_checked(bytes)?;
        let (inner, later_spans) = self.spans.split_at_checked(spans)?;
        self.rest = after;
        self.spans = later_spans;
        Some(Node { text, spans: inner })
    }
}

/// The members of an object in key order, or none if there is no object.
pub(crate) fn members_of(object: Option<Node<'_>>) -> Members<'_> {
    object.map(Node::sorted_members).unwrap_or_default()
}

/// `text` as a JSON string.
pub(crate) fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Walks two objects' sorted members together: each key, and its value on either side.
pub(crate) fn join<'s, 'a>(
    mut left: &'s [Member<'a>],
    mut right: &'s [Member<'a>],
) -> impl Iterator<Item = (&'s Cow<'a, str>, Option<Node<'a>>, Option<Node<'a>>)> {
    std::iter::from_fn(move || {
        let order = match (left.first(), right.first()) {
            (Some(a), Some(b)) => a.0.cmp(&b.0),
            (Some(_), None) => Ordering::Less,
            (None, _) => Ordering::Greater,
        };
        let a = if order.is_le() {
            left.split_off_first()
        } else {
            None
        };
        let b = if order.is_ge() {
            right.split_off_first()
        } else {
            None
        };
        Some((
            &a.or(b)?.0,
            a.map(|member| member.1),
            b.map(|member| member.1),
        ))
    })
}

#[cfg(test)]
mod tests {
    use crate::json::Document;

    fn equal(a: &str, b: &str) -> bool {
        Document::parse(a)
            .unwrap()
            .root()
            .equals(Document::parse(b).unwrap().root())
    }

    #[test]
    fn equality_ignores_how_json_is_written() {
        assert!(equal(
            r#"{"a":[1,"x"],"b":{}}"#,
            r#" { "b" : { } , "\u0061" : [ 1.0 , "\u0078" ] } "#
        ));
        assert!(equal(r#"{"a":1,"a":2}"#, r#"{"a":2}"#));
        assert!(equal(r#"["]\"", {"}":"\\"}]"#, r#"["]\"",{"}":"\\"}]"#));
    }

    #[test]
    fn equality_is_exact() {
        for (a, b) in [
            ("9007199254740992", "9007199254740993"),
            ("[1]", "[1,1]"),
            ("[]", "{}"),
            ("1", "\"1\""),
            (r#"{"a":null}"#, "{}"),
        ] {
            assert!(!equal(a, b) && !equal(b, a), "{a} and {b}");
        }
    }
}
