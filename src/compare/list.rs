//! The order of lists: what a change of it means, and which order a real write stores.

use std::borrow::Cow;

use super::difference::Step;
use super::pairing::{Order, name_of, pair};
use super::{Class, Comparison, Detail};
use crate::json::{Edit, Node, Shape, splice};
use crate::rules::{CompiledRule, Scope, Tier, Treatment};
use crate::value::{Decimal, Quantity};

/// What an item sorts by first, so that people find a sorted list sorted. Its encoding breaks ties.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Headline<'a> {
    Number(Decimal),
    Text(Cow<'a, str>),
    None,
}

impl<'a, 'r> Comparison<'a, 'r> {
    pub(super) fn lists(&mut self, stored_list: Node<'a>, sent_list: Node<'a>, scope: &Scope<'r>) {
        let (stored, sent): (Vec<_>, Vec<_>) =
            (stored_list.items().collect(), sent_list.items().collect());
        let rule = scope.order();
        let order = match rule.map(|rule| &rule.treatment) {
            Some(Treatment::Unordered) => Order::Spelling,
            Some(Treatment::Permutable) => Order::Volatile,
            _ => Order::Significant,
        };
        let partners = match self
            .pairing_budget
            .checked_sub(stored_list.text().len() + sent_list.text().len())
        {
            Some(left) => {
                self.pairing_budget = left;
                pair(&stored, &sent, order, scope, &mut self.encoder)
            }
            None => (0..sent.len())
                .map(|index| (index < stored.len()).then_some(index))
                .collect(),
        };
        let (first_edit, significant_before) = (self.edits.len(), self.significant_count);

        let is_reordered = !partners.iter().flatten().is_sorted();
        if is_reordered {
            let (class, rule) = match order {
                Order::Spelling => (Class::Spelling, rule),
                _ if self.encoder.is_wholly_volatile(sent_list, scope) => {
                    (Class::Volatile, scope.volatile())
                }
                Order::Volatile => (Class::Volatile, rule),
                Order::Significant => (Class::Significant, rule.or(scope.significant())),
            };
            self.record(class, rule, true);
        }
        let mut is_paired = vec![false; stored.len()];
        for (index, (item, partner)) in sent.iter().zip(&partners).enumerate() {
            partner
                .iter()
                .for_each(|&partner| is_paired[partner] = true);
            self.child(
                Step::Item(index),
                partner.map(|partner| stored[partner]),
                Some(*item),
                scope,
                false,
            );
        }
        for (index, item) in stored
            .iter()
            .enumerate()
            .filter(|(index, _)| !is_paired[*index])
        {
            self.child(Step::Item(index), Some(*item), None, scope, false);
        }

        let has_same_items = stored.len() == sent.len() && partners.iter().all(Option::is_some);
        if !has_same_items || self.significant_count > significant_before {
            self.sort(sent_list, scope, first_edit);
        } else if is_reordered && unordered(scope).is_some() {
            let mut in_stored_order: Vec<_> = partners.into_iter().zip(sent).collect();
            in_stored_order.sort_unstable_by_key(|(partner, _)| *partner);
            self.arrange(
                sent_list,
                in_stored_order.into_iter().map(|(_, item)| item),
                first_edit,
            );
        }
    }

    /// Sorts a new or changed list, if its rule says so. The edits inside it start at `first_edit`.
    pub(super) fn sort(&mut self, list: Node<'a>, scope: &Scope<'r>, first_edit: usize) {
        if !unordered(scope).is_some_and(|rule| self.rewrites(rule)) {
            return;
        }
        let keyed = list.items().map(|item| {
            let scope = scope.child(None, item);
            (
                (
                    headline(item, &scope),
                    self.encoder.encoded(item, &scope, Detail::Exact),
                ),
                item,
            )
        });
        let mut items: Vec<_> = keyed.collect();
        if !items.is_sorted_by(|a, b| a.0 <= b.0) {
            items.sort_by(|a, b| a.0.cmp(&b.0));
            self.arrange(list, items.into_iter().map(|(_, item)| item), first_edit);
        }
    }

    /// Replaces the edits inside a list by one that writes its items, so edited, in this order.
    fn arrange(
        &mut self,
        list: Node<'a>,
        items: impl Iterator<Item = Node<'a>>,
        first_edit: usize,
    ) {
        let mut inner = self.edits.split_off(first_edit);
        inner.sort_unstable_by_key(|edit| edit.target.extent().start);
        let mut text = String::with_capacity(list.text().len());
        text.push('[');
        for (index, item) in items.enumerate() {
            text.push_str(if index == 0 { "" } else { "," });
            splice(item, &inner, &mut text);
        }
        text.push(']');
        self.edits.push(Edit {
            target: list,
            text: text.into(),
        });
    }
}

/// The rule that lets a real write store this list in another order than it was sent.
fn unordered<'r>(scope: &Scope<'r>) -> Option<&'r CompiledRule> {
    let keeps_sent_order = || {
        scope
            .find(|treatment| matches!(treatment, Treatment::SentOrder))
            .is_some()
    };
    let rule = scope
        .order()
        .filter(|rule| matches!(rule.treatment, Treatment::Unordered))?;
    (rule.source().tier == Tier::Policy || !keeps_sent_order()).then_some(rule)
}

/// It must be the same for every spelling of the item, or sorting twice would give two orders.
fn headline<'a>(item: Node<'a>, scope: &Scope<'_>) -> Headline<'a> {
    if let Some((key, name)) = name_of(item) {
        return headline(name, &scope.child(Some(key), name));
    }
    let as_written = || match item.shape() {
        Shape::Number => Decimal::parse(item.text()).map(Headline::Number),
        _ => item.as_str().map(Headline::Text),
    };
    match scope.spelling(item).map(|rule| &rule.treatment) {
        None => as_written(),
        Some(Treatment::Quantity) => {
            let quantity = item
                .as_str_or_number()
                .and_then(|text| Quantity::parse(&text));
            quantity
                .map(|quantity| Headline::Number(quantity.amount()))
                .or_else(as_written)
        }
        Some(_) => None,
    }
    .unwrap_or(Headline::None)
}
