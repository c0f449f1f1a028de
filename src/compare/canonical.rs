//! One encoding for all spellings of a value. It pairs and sorts list items, and it is what the stamp hashes,
//! which makes it a stored format: see docs/stamp.md.

use std::io::Write;

use crate::json::{Document, Node, Shape};
use crate::rules::{Budget, Change, CompiledRule, Scope, Treatment};
use crate::value::{Decimal, Quantity, duration_nanos};

/// How much of a value its encoding keeps.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    /// All but its spelling.
    Exact,
    /// All but its spelling, wholly volatile fields and masked text.
    Stamp,
    /// Only what no volatile difference can alter.
    Stable,
}

#[derive(Default)]
pub(crate) struct Encoder {
    budget: Budget,
}

impl Encoder {
    pub fn encoded(&mut self, value: Node<'_>, scope: &Scope<'_>, detail: Detail) -> Vec<u8> {
        let mut out = Vec::with_capacity(value.text().len() + 16);
        self.encode(value, scope, detail, &mut out);
        out
    }

    /// Whether a rule takes any change here, and no higher one makes an exception inside the value.
    pub fn is_wholly_volatile(&mut self, value: Node<'_>, scope: &Scope<'_>) -> bool {
        scope.takes_any_change() && !self.encode(value, scope, Detail::Stamp, &mut Vec::new())
    }

    /// Appends the encoding. Returns false, and appends nothing, for a value that is left out whole.
    pub fn encode(
        &mut self,
        value: Node<'_>,
        scope: &Scope<'_>,
        detail: Detail,
        out: &mut Vec<u8>,
    ) -> bool {
        let start = out.len();
        let is_volatile = detail != Detail::Exact && scope.takes_any_change();
        let has_content = match value.shape() {
            Shape::Object => self.object(value, scope, detail, out),
            Shape::List => self.list(value, scope, detail, out),
            _ if is_volatile => false,
            _ => {
                self.scalar(value, scope, detail, out);
                true
            }
        };
        if is_volatile && !has_content {
            out.truncate(start);
        }
        out.len() > start
    }

    fn object(
        &mut self,
        object: Node<'_>,
        scope: &Scope<'_>,
        detail: Detail,
        out: &mut Vec<u8>,
    ) -> bool {
        out.push(b'{');
        let mut has_content = false;
        for (key, value) in &object.sorted_members() {
            has_content |= self.member(key, *value, scope, detail, out);
        }
        out.push(b'}');
        has_content
    }

    /// Appends one member of the object at `parent`, unless it is left out.
    pub fn member(
        &mut self,
        key: &str,
        value: Node<'_>,
        parent: &Scope<'_>,
        detail: Detail,
        out: &mut Vec<u8>,
    ) -> bool {
        let (scope, start) = (parent.child(Some(key), value), out.len());
        if value.is_empty() && scope.empty_is_absent().is_some() {
            return false;
        }
        encode_string(key.as_bytes(), out);
        let has_content = self.encode(value, &scope, detail, out);
        match has_content {
            // Its presence is significant, so it tells items apart.
            false if detail == Detail::Stable && !scope.is_inside_volatile() => out.push(b'v'),
            false => out.truncate(start),
            true => {}
        }
        has_content
    }

    fn list(
        &mut self,
        list: Node<'_>,
        scope: &Scope<'_>,
        detail: Detail,
        out: &mut Vec<u8>,
    ) -> bool {
        let is_multiset = match scope.order().map(|rule| &rule.treatment) {
            Some(Treatment::Unordered) => true,
            Some(Treatment::Permutable) => detail == Detail::Stable,
            _ => false,
        };
        out.push(b'[');
        let (first, mut extents, mut has_content) = (out.len(), Vec::new(), false);
        for item in list.items() {
            let (scope, start) = (scope.child(None, item), out.len());
            if self.encode(item, &scope, detail, out) {
                has_content = true;
            } else if !scope.is_inside_volatile() {
                out.push(b'v');
            }
            if is_multiset {
                extents.push(start - first..out.len() - first);
            }
        }
        if extents.len() > 1 {
            let items = out.split_off(first);
            extents.sort_unstable_by_key(|extent| &items[extent.clone()]);
            extents
                .into_iter()
                .for_each(|extent| out.extend_from_slice(&items[extent]));
        }
        out.push(b']');
        has_content
    }

    fn scalar(&mut self, value: Node<'_>, scope: &Scope<'_>, detail: Detail, out: &mut Vec<u8>) {
        let is_encoded = match (scope.volatile().and_then(CompiledRule::change), detail) {
            (Some(Change::Inside(mask)), Detail::Stamp | Detail::Stable) => {
                value.as_str().and_then(|text| {
                    mask.unmasked(&text, &mut self.budget)
                        .map(|pieces| encode_strings(b'm', &pieces, out))
                })
            }
            (Some(Change::BetweenTimestamps), Detail::Stable) => {
                value.as_timestamp().map(|_| out.push(b'v'))
            }
            (Some(Change::WithinPercent(_)), Detail::Stable) => {
                amount(value).map(|_| out.push(b'v'))
            }
            _ => None,
        };
        if is_encoded
            .or_else(|| self.spelt(value, scope.spelling(value)?, out))
            .is_some()
        {
            return;
        }
        match (value.shape(), value.as_str()) {
            (_, Some(text)) => encode_string(text.as_bytes(), out),
            (Shape::Number, _) => match Decimal::parse(value.text()) {
                Some(number) => encode_number(number, out),
                None => encode_strings(b'x', &[value.text().as_bytes()], out),
            },
            // `n`, `t` or `f`.
            _ => out.extend(value.text().bytes().next()),
        }
    }

    /// Appends the value as its rule reads it, or nothing if it does not parse.
    pub fn spelt(&mut self, value: Node<'_>, rule: &CompiledRule, out: &mut Vec<u8>) -> Option<()> {
        match &rule.treatment {
            Treatment::Quantity => {
                encode_number(Quantity::parse(&value.as_str_or_number()?)?.amount(), out)
            }
            Treatment::Duration => write!(out, "p{};", duration_nanos(&value.as_str()?)?).ok()?,
            Treatment::Json => {
                let text = value.as_str()?;
                let document = Document::parse(&text).ok()?;
                out.push(b'j');
                self.encode(document.root(), &Scope::default(), Detail::Exact, out);
            }
            Treatment::Delimited(by) => {
                let text = value.as_str()?;
                let items = text
                    .strip_prefix(&by.prefix)?
                    .split(&by.separator)
                    .map(str::as_bytes);
                let mut pieces: Vec<_> = [by.prefix.as_bytes()].into_iter().chain(items).collect();
                pieces[1..].sort_unstable();
                encode_strings(b'l', &pieces, out);
            }
            _ => return None,
        }
        Some(())
    }

    /// Whether the change from one scalar to another is one that a `volatile` rule with a condition covers.
    pub fn is_covered(&mut self, change: &Change, stored: Node<'_>, sent: Node<'_>) -> bool {
        match change {
            Change::Any => true,
            Change::BetweenTimestamps => stored.as_timestamp().and(sent.as_timestamp()).is_some(),
            Change::WithinPercent(percent) => amount(stored)
                .zip(amount(sent))
                .is_some_and(|(a, b)| a.is_near(b, *percent)),
            Change::Inside(mask) => stored.as_str().zip(sent.as_str()).is_some_and(|(a, b)| {
                mask.unmasked(&a, &mut self.budget)
                    .is_some_and(|pieces| Some(pieces) == mask.unmasked(&b, &mut self.budget))
            }),
        }
    }
}

/// A number, or a string that holds a number or a quantity.
fn amount(value: Node<'_>) -> Option<Decimal> {
    let text = value.as_str_or_number()?;
    Decimal::parse(&text).or_else(|| Quantity::parse(&text).map(Quantity::amount))
}

pub(crate) fn encode_string(text: &[u8], out: &mut Vec<u8>) {
    fn push_digits(number: usize, out: &mut Vec<u8>) {
        if number >= 10 {
            push_digits(number / 10, out);
        }
        out.push(b"0123456789"[number % 10]);
    }
    // Every key passes through here, and `write!` would take longer than all the rest.
    out.push(b's');
    push_digits(text.len(), out);
    out.push(b':');
    out.extend_from_slice(text);
}

fn encode_strings(tag: u8, texts: &[&[u8]], out: &mut Vec<u8>) {
    out.extend([tag, b'[']);
    texts.iter().for_each(|text| encode_string(text, out));
    out.push(b']');
}

fn encode_number(number: Decimal, out: &mut Vec<u8>) {
    let (digits, exponent) = number.parts();
    // Writing to a `Vec` cannot fail.
    _ = write!(out, "d{digits}e{exponent};");
}
