//! Writes JSON patches. A patch that does not apply fails the client's write even when the webhook
//! is set to fail open, so every operation is derived from the very object that it will be applied
//! to.

use json_patch::jsonptr::PointerBuf;

use super::node::{Node, Shape, join, quote};

/// Says that a value is better replaced than changed piece by piece.
struct ReplaceWhole;

#[derive(Debug, Default)]
pub(crate) struct Patch {
    /// Each operation is followed by a comma.
    operations: String,
}

impl Patch {
    /// Turns the member at `keys` from one value into another. Its parent must exist.
    pub fn change(&mut self, keys: &[&str], from: Option<Node<'_>>, to: Option<Node<'_>>) {
        self.member(&mut PointerBuf::from_tokens(keys.iter().copied()), from, to);
    }

    /// Sets the member at `keys` to a JSON text, or removes it. Its parent must exist.
    pub fn set(&mut self, keys: &[&str], value: Option<&str>) {
        let operation = if value.is_some() { "add" } else { "remove" };
        self.push(
            operation,
            &PointerBuf::from_tokens(keys.iter().copied()),
            value,
        );
    }

    pub fn into_json(mut self) -> Option<String> {
        self.operations.pop()?;
        Some(format!("[{}]", self.operations))
    }

    fn member(&mut self, pointer: &mut PointerBuf, from: Option<Node<'_>>, to: Option<Node<'_>>) {
        match (from, to) {
            (Some(from), Some(to)) => self.value(pointer, from, to),
            (None, Some(to)) => self.push("add", pointer, Some(to.text())),
            (Some(_), None) => self.push("remove", pointer, None),
            (None, None) => {}
        }
    }

    fn value(&mut self, pointer: &mut PointerBuf, from: Node<'_>, to: Node<'_>) {
        if from.text() == to.text() {
            return;
        }
        // Many small operations give way to one replacement as soon as that would be shorter.
        let start = self.operations.len();
        let limit = start + pointer.len() + to.text().len();
        let outcome = match (from.shape(), to.shape()) {
            (Shape::Object, Shape::Object) => self.members(pointer, from, to, limit),
            (Shape::List, Shape::List) => self.items(pointer, from, to, limit),
            _ if from.equals(to) => Ok(()),
            _ => Err(ReplaceWhole),
        };
        if outcome.is_err() {
            self.operations.truncate(start);
            self.push("replace", pointer, Some(to.text()));
        }
    }

    fn members(
        &mut self,
        pointer: &mut PointerBuf,
        from: Node<'_>,
        to: Node<'_>,
        limit: usize,
    ) -> Result<(), ReplaceWhole> {
        for (key, from, to) in join(&from.sorted_members(), &to.sorted_members()) {
            if from.map(Node::text) != to.map(Node::text) {
                pointer.push_back(key.as_ref());
                self.member(pointer, from, to);
                pointer.pop_back();
            }
            if self.operations.len() > limit {
                return Err(ReplaceWhole);
            }
        }
        Ok(())
    }

    fn items(
        &mut self,
        pointer: &mut PointerBuf,
        from: Node<'_>,
        to: Node<'_>,
        limit: usize,
    ) -> Result<(), ReplaceWhole> {
        if from.items().count() != to.items().count() {
            return Err(ReplaceWhole);
        }
        for (index, (from, to)) in from.items().zip(to.items()).enumerate() {
            if from.text() != to.text() {
                pointer.push_back(index);
                self.value(pointer, from, to);
                pointer.pop_back();
            }
            if self.operations.len() > limit {
                return Err(ReplaceWhole);
            }
        }
        Ok(())
    }

    fn push(&mut self, operation: &str, pointer: &PointerBuf, value: Option<&str>) {
        self.operations.extend([
            r#"{"op":""#,
            operation,
            r#"","path":"#,
            &quote(pointer.as_str()),
        ]);
        if let Some(value) = value {
            self.operations.extend([r#","value":"#, value]);
        }
        self.operations.push_str("},");
    }
}
