//! The annotations in which a tool records an object's own state, or its progress with it.
//!
//! Such a record holds the stamp too. If the stamp covered the record in turn, each would outdate
//! the other without end.

use crate::json::{Member, Node};
use crate::rules::builtin;

/// The stamp's key as it stands in a JSON text inside an annotation.
const RECORDED_STAMP: &str = r#""fixpoint.dev/content-hash""#;

/// Tells the records among the annotations of one object.
pub(crate) struct Records<'m> {
    marked_domains: Vec<&'m str>,
}

impl<'m> Records<'m> {
    pub fn among(annotations: &'m [Member<'_>]) -> Self {
        let marked_by = |key: &'m str| {
            builtin()
                .tools
                .iter()
                .find_map(|tool| tool.domain_marked_by(key))
        };
        let mut marked_domains: Vec<_> = annotations
            .iter()
            .filter_map(|(key, _)| marked_by(key))
            .collect();
        marked_domains.sort_unstable();
        Self { marked_domains }
    }

    pub fn include(&self, key: &str, value: Node<'_>) -> bool {
        let is_in_marked_domain = |(domain, _)| self.marked_domains.binary_search(&domain).is_ok();
        // This finds the records of tools that the catalog does not know.
        let holds_stamp = || {
            value
                .as_str()
                .is_some_and(|text| text.contains(RECORDED_STAMP))
        };
        builtin().tools.iter().any(|tool| tool.keeps_record_in(key))
            || key.split_once('/').is_some_and(is_in_marked_domain)
            || holds_stamp()
    }
}
