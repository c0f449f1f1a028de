//! Replaces values inside a JSON text.

use std::borrow::Cow;

use super::Node;

/// Writes `text` where `target` stands.
#[derive(Debug)]
pub(crate) struct Edit<'a> {
    pub target: Node<'a>,
    pub text: Cow<'a, str>,
}

/// Appends `node` to `out` with those of `edits` that lie in it. They must be in text order and not overlap.
pub(crate) fn splice(node: Node<'_>, edits: &[Edit<'_>], out: &mut String) {
    let extent = node.extent();
    let first = edits.partition_point(|edit| edit.target.extent().start < extent.start);
    let mut copied = 0;
    for edit in edits[first..]
        .iter()
        .take_while(|edit| edit.target.extent().start < extent.end)
    {
        let target = edit.target.extent();
        out.push_str(&node.text()[copied..target.start - extent.start]);
        out.push_str(&edit.text);
        copied = target.end - extent.start;
    }
    out.push_str(&node.text()[copied..]);
}
