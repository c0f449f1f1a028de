//! Changes values inside a JSON text.

use std::borrow::Cow;
use std::ops::Range;

use super::node::Node;

/// Writes `text` in place of a range of a document, which is given as in [`Node::extent`].
#[derive(Debug)]
pub(crate) struct Edit<'a> {
    range: Range<usize>,
    text: Cow<'a, str>,
}

impl<'a> Edit<'a> {
    pub fn replace(target: Node<'_>, text: impl Into<Cow<'a, str>>) -> Self {
        Self {
            range: target.extent(),
            text: text.into(),
        }
    }

    /// Adds members, each written as `"key":value`, at the end of an object.
    pub fn append(object: Node<'_>, members: &[String]) -> Self {
        let closing_brace = object.extent().end - 1;
        let comma = if object.is_empty() { "" } else { "," };
        Self {
            range: closing_brace..closing_brace,
            text: format!("{comma}{}", members.join(",")).into(),
        }
    }

    /// Puts edits in the order that [`splice`] needs.
    pub fn sort(edits: &mut [Self]) {
        edits.sort_unstable_by_key(|edit| edit.range.start);
    }
}

/// Appends `node` to `out` with those of `edits` that lie in it. They must be sorted, and must not
/// overlap.
pub(crate) fn splice(node: Node<'_>, edits: &[Edit<'_>], out: &mut String) {
    let extent = node.extent();
    let first = edits.partition_point(|edit| edit.range.start < extent.start);
    let inside = edits[first..]
        .iter()
        .take_while(|edit| edit.range.start < extent.end);
    let mut copied = 0;
    for edit in inside {
        out.push_str(&node.text()[copied..edit.range.start - extent.start]);
        out.push_str(&edit.text);
        copied = edit.range.end - extent.start;
    }
    out.push_str(&node.text()[copied..]);
}
