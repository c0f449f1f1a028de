//! The content hash. `v1` is a stored format: docs/stamp.md specifies it, and golden vectors pin it.

use std::borrow::Cow;
use std::fmt::Write;

use sha2::{Digest, Sha256};

use crate::compare::{Detail, Encoder, encode_string};
use crate::json::Node;
use crate::names::STAMP_ANNOTATION;
use crate::rules::{KindRules, Scope};

const COVERED_METADATA: [&str; 4] = ["annotations", "finalizers", "labels", "ownerReferences"];
const UNCOVERED_ANNOTATIONS: [&str; 3] = [
    STAMP_ANNOTATION,
    "kubectl.kubernetes.io/last-applied-configuration",
    "deployment.kubernetes.io/revision",
];

/// The stamp that this object's content has under these rules.
///
/// ```
/// use fixpoint::{json::Document, rules::Rulebook, stamp};
///
/// let rulebook = Rulebook::builtin();
/// let rules = rulebook.for_kind("", "v1", "ConfigMap", "default");
/// let a = Document::parse(r#"{"metadata": {"name": "a"}, "data": {"x": "1", "y": "2"}}"#)?;
/// let b = Document::parse(r#"{"metadata": {"name": "b"}, "data": {"y": "2", "x": "1"}}"#)?;
/// assert_eq!(stamp::compute(a.root(), &rules), stamp::compute(b.root(), &rules));
/// # Ok::<(), fixpoint::json::Unreadable>(())
/// ```
pub fn compute(object: Node<'_>, rules: &KindRules<'_>) -> String {
    Sha256::digest(content(object, rules)).iter().fold(
        "v1:sha256:".into(),
        |mut stamp: String, byte| {
            // Writing to a `String` cannot fail.
            _ = write!(stamp, "{byte:02x}");
            stamp
        },
    )
}

/// The stamp that this object carries.
pub fn carried(object: Node<'_>) -> Option<Cow<'_, str>> {
    object.string_at(&["metadata", "annotations", STAMP_ANNOTATION])
}

/// The bytes that [`compute`] hashes.
pub fn content(object: Node<'_>, rules: &KindRules<'_>) -> Vec<u8> {
    let (root, mut encoder, mut out) =
        (rules.scope(), Encoder::default(), Vec::with_capacity(1024));
    out.push(b'{');
    for (key, value) in &object.sorted_members() {
        match &**key {
            "status" => {}
            "metadata" => metadata(
                *value,
                &root.child(Some(key), *value),
                &mut encoder,
                &mut out,
            ),
            _ => _ = encoder.member(key, *value, &root, Detail::Stamp, &mut out),
        }
    }
    out.push(b'}');
    out
}

/// Whether two revisions have the same metadata, as far as the stamp covers it.
pub(crate) fn covers_same_metadata(a: Node<'_>, b: Node<'_>, rules: &KindRules<'_>) -> bool {
    let [a, b] = [a, b].map(|object| {
        let (value, mut out) = (
            object.get("metadata").unwrap_or(Node::EMPTY_OBJECT),
            Vec::new(),
        );
        metadata(
            value,
            &rules.scope().child(Some("metadata"), value),
            &mut Encoder::default(),
            &mut out,
        );
        out
    });
    a == b
}

fn metadata(metadata: Node<'_>, scope: &Scope<'_>, encoder: &mut Encoder, out: &mut Vec<u8>) {
    unless_empty("metadata", out, |out| {
        for (key, value) in &metadata.sorted_members() {
            match &**key {
                _ if !COVERED_METADATA.contains(&&**key) || value.is_empty() => {}
                "annotations" | "labels" => unless_empty(key, out, |out| {
                    let scope = scope.child(Some(key), *value);
                    for (name, value) in &value.sorted_members() {
                        if key == "labels" || !UNCOVERED_ANNOTATIONS.contains(&&**name) {
                            encoder.member(name, *value, &scope, Detail::Stamp, out);
                        }
                    }
                }),
                _ => _ = encoder.member(key, *value, scope, Detail::Stamp, out),
            }
        }
    });
}

/// Appends a member that is an object, unless it turns out to have no members: the API server drops those here.
fn unless_empty(key: &str, out: &mut Vec<u8>, members: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    encode_string(key.as_bytes(), out);
    out.push(b'{');
    let inside = out.len();
    members(out);
    if out.len() == inside {
        out.truncate(start)
    } else {
        out.push(b'}')
    }
}
