//! Finds which stored item of a list each sent item is a revision of.
//!
//! Pairing only proposes: every pair is then compared, so a poor one can at worst let a needless write through.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::{Detail, Encoder};
use crate::json::Node;
use crate::rules::Scope;

/// The keys that name an item by Kubernetes' conventions, the most telling first.
const IDENTITY: [&str; 7] = ["name", "type", "id", "key", "uid", "kind", "namespace"];

/// The first key that names this item, and its value.
pub(super) fn name_of(item: Node<'_>) -> Option<(&'static str, Node<'_>)> {
    IDENTITY
        .into_iter()
        .zip(identity(item))
        .find_map(|(key, value)| Some((key, value?)))
}

fn identity(item: Node<'_>) -> [Option<Node<'_>>; IDENTITY.len()] {
    let mut values = [None; IDENTITY.len()];
    for (key, value) in item
        .members()
        .filter(|(_, value)| value.text().starts_with('"'))
    {
        if let Some(index) = IDENTITY.iter().position(|known| *known == key) {
            values[index] = Some(value);
        }
    }
    values
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    Significant,
    Volatile,
    Spelling,
}

struct Pairing<'p, 'a> {
    lists: [&'p [Node<'a>]; 2],
    /// The stored and the sent items that have no partner yet.
    single: [Vec<usize>; 2],
    partners: Vec<Option<usize>>,
}

/// For each sent item, the index of its stored partner. It takes n log n time.
pub(super) fn pair<'a>(
    stored: &[Node<'a>],
    sent: &[Node<'a>],
    order: Order,
    scope: &Scope<'_>,
    encoder: &mut Encoder,
) -> Vec<Option<usize>> {
    let is_same = |(a, b): &(&Node<'_>, &Node<'_>)| a.equals(**b);
    let head = stored.iter().zip(sent).take_while(is_same).count();
    let tail = stored[head..]
        .iter()
        .rev()
        .zip(sent[head..].iter().rev())
        .take_while(is_same)
        .count();
    let (stored_tail, sent_tail) = (stored.len() - tail, sent.len() - tail);
    let partners = (0..head)
        .map(Some)
        .chain((head..sent_tail).map(|_| None))
        .chain((stored_tail..stored.len()).map(Some));
    let single = [(head..stored_tail).collect(), (head..sent_tail).collect()];
    let mut pairing = Pairing {
        lists: [stored, sent],
        single,
        partners: partners.collect(),
    };

    let mut encode = |item, detail| encoder.encoded(item, &scope.child(None, item), detail);
    let stayed_in_place = stored.len() == sent.len()
        && (sent_tail - head == 1
            || order == Order::Significant && {
                let mut changed = (head..sent_tail).filter(|&at| {
                    stored[at].text() != sent[at].text()
                        && encode(stored[at], Detail::Stable) != encode(sent[at], Detail::Stable)
                });
                changed.nth(1).is_none()
            });
    if !stayed_in_place {
        pairing.by(|item| Some(item.text()));
        pairing.by_position_next();
        pairing.by(|item| Some(encode(item, Detail::Exact)));
        // An unordered list may be stored sorted, and must then pair the same way. Sorting moves all but equal items.
        if order != Order::Spelling {
            pairing.by_position_next();
        }
        pairing.by(|item| Some(encode(item, Detail::Stable)));
        pairing.by(|item| {
            let names: Vec<Option<Cow<'_, str>>> = identity(item)
                .into_iter()
                .map(|value| value?.as_str())
                .collect();
            names.iter().any(Option::is_some).then_some(names)
        });
    }
    if order != Order::Spelling || pairing.single.iter().all(|single| single.len() == 1) {
        pairing.by_position_next();
        for (&stored, &sent) in pairing.single[0].iter().zip(&pairing.single[1]) {
            pairing.partners[sent] = Some(stored);
        }
    }
    pairing.partners
}

impl<'a> Pairing<'_, 'a> {
    /// Pairs single items that have equal keys, in their present order, and leaves the rest in key order.
    fn by<K: Ord>(&mut self, mut key: impl FnMut(Node<'a>) -> Option<K>) {
        if self.single.iter().any(Vec::is_empty) {
            return;
        }
        let [mut stored, mut sent] = [0, 1].map(|side| {
            let mut keyed: Vec<_> = self.single[side]
                .drain(..)
                .map(|at| (key(self.lists[side][at]), at))
                .collect();
            keyed.sort_by(|a, b| a.0.cmp(&b.0));
            keyed.into_iter().peekable()
        });
        while let (Some(a), Some(b)) = (stored.peek(), sent.peek()) {
            match a.0.cmp(&b.0) {
                Ordering::Equal if a.0.is_some() => {
                    self.partners[b.1] = Some(a.1);
                    stored.next();
                    sent.next();
                }
                Ordering::Greater => self.single[1].extend(sent.next().map(|item| item.1)),
                _ => self.single[0].extend(stored.next().map(|item| item.1)),
            }
        }
        self.single[0].extend(stored.map(|item| item.1));
        self.single[1].extend(sent.map(|item| item.1));
    }

    fn by_position_next(&mut self) {
        self.single
            .iter_mut()
            .for_each(|single| single.sort_unstable());
    }
}
