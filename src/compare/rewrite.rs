//! Says which values a real write stores otherwise than they were sent.

use crate::json::{Node, Shape};
use crate::path::write_key;
use crate::rules::CompiledRule;

/// A sent value that is stored in another spelling, or a list that is stored in another order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rewrite<'a, 'r> {
    pub target: Node<'a>,
    pub rule: &'r CompiledRule,
}

impl Rewrite<'_, '_> {
    pub fn verb(self) -> &'static str {
        if self.target.shape() == Shape::List {
            "sorted"
        } else {
            "respelt"
        }
    }

    /// Where the value stands in the sent object. The path holds no values.
    pub fn path(self, sent: Node<'_>) -> String {
        let target = self.target.extent();
        let holds_target = |child: &Node<'_>| child.extent().contains(&target.start);
        let mut path = String::new();
        let mut here = sent;
        while here.extent() != target {
            if let Some((key, member)) = here.members().find(|(_, member)| holds_target(member)) {
                write_key(&mut path, &key);
                here = member;
            } else if let Some((index, item)) = here
                .items()
                .enumerate()
                .find(|(_, item)| holds_target(item))
            {
                path.push_str(&format!("[{index}]"));
                here = item;
            } else {
                break;
            }
        }
        path
    }
}
