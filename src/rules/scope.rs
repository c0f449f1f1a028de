//! The rules that bear on one place in an object.

use smallvec::SmallVec;

use super::trie::{RuleSet, Trie};
use super::{Change, CompiledRule, Tier, Treatment};
use crate::json::Node;

#[derive(Clone, Copy)]
struct Ranked<'r> {
    /// The position of the rule's set among those in force, and of the rule in its set.
    rank: (usize, usize),
    rule: &'r CompiledRule,
}

/// How far some paths of one set have matched.
#[derive(Clone, Copy)]
struct Progress<'r> {
    trie: &'r Trie,
    set: &'r RuleSet,
    set_rank: u32,
    /// It came after `..`, so it stays in play at every depth.
    stays: bool,
}

/// `significant` and `volatile` cover everything under their path. Other rules apply at their path alone.
#[derive(Clone, Default)]
pub(crate) struct Scope<'r> {
    progress: SmallVec<[Progress<'r>; 6]>,
    /// The highest `significant` rule, which cancels all below it.
    floor: Option<Ranked<'r>>,
    volatile: Option<Ranked<'r>>,
    is_inside_volatile: bool,
    users_rules_only: bool,
}

impl<'r> Scope<'r> {
    /// The root of an object. The sets come lowest rank first.
    pub(super) fn root(sets: impl Iterator<Item = &'r RuleSet>) -> Self {
        let mut scope = Self::default();
        for (set, set_rank) in sets.zip(0..) {
            scope.enter(Progress {
                trie: &set.root,
                set,
                set_rank,
                stays: false,
            });
        }
        scope
    }

    /// The same place, where only users' policies say what is no change.
    pub fn with_users_rules_only(&self) -> Self {
        Self {
            users_rules_only: true,
            ..self.clone()
        }
    }

    /// One level down: at a member, or at an item if there is no key.
    pub fn child(&self, key: Option<&str>, value: Node<'_>) -> Self {
        // A rule for a timestamp of some name says nothing about the times inside an object of that name.
        let volatile = self
            .volatile
            .filter(|ranked| !matches!(ranked.rule.change(), Some(Change::BetweenTimestamps)));
        let mut child = Self {
            progress: SmallVec::new(),
            volatile,
            is_inside_volatile: self.takes_any_change(),
            ..*self
        };
        for progress in &self.progress {
            if progress.stays {
                child.add_once(*progress);
            }
            progress.trie.follow(key, value, |trie| {
                child.enter(Progress {
                    trie,
                    stays: false,
                    ..*progress
                })
            });
        }
        child
    }

    /// The same for two revisions of a child. One that moves into or out of a filter is under no rule.
    pub fn shared_child(&self, key: Option<&str>, stored: Node<'_>, sent: Node<'_>) -> Self {
        let has_moved = self
            .progress
            .iter()
            .any(|progress| progress.trie.filters_tell_apart(stored, sent));
        if has_moved {
            Self::default()
        } else {
            self.child(key, sent)
        }
    }

    fn enter(&mut self, progress: Progress<'r>) {
        for ranked in progress.ended() {
            let slot = match ranked.rule.treatment {
                Treatment::Significant => &mut self.floor,
                Treatment::Volatile(_) => &mut self.volatile,
                _ => continue,
            };
            if slot.is_none_or(|held| held.rank < ranked.rank) {
                *slot = Some(ranked);
            }
        }
        self.progress.push(progress);
        if let Some(trie) = &progress.trie.below {
            self.add_once(Progress {
                trie,
                stays: true,
                ..progress
            });
        }
    }

    fn add_once(&mut self, progress: Progress<'r>) {
        if !self
            .progress
            .iter()
            .any(|known| std::ptr::eq(known.trie, progress.trie))
        {
            self.progress.push(progress);
        }
    }

    fn is_in_force(&self, ranked: &Ranked<'r>) -> bool {
        // These two say how Kubernetes works, which holds for every object.
        let is_fact = matches!(
            ranked.rule.treatment,
            Treatment::ServerFills | Treatment::EmbeddedObject
        );
        self.floor.is_none_or(|floor| floor.rank < ranked.rank)
            && (!self.users_rules_only || is_fact || ranked.rule.source.tier == Tier::Policy)
    }

    /// The highest rule in force right here whose treatment is wanted.
    pub fn find(&self, is_wanted: impl Fn(&Treatment) -> bool) -> Option<&'r CompiledRule> {
        let mut best: Option<Ranked<'r>> = None;
        for progress in &self.progress {
            for ranked in progress.ended() {
                if is_wanted(&ranked.rule.treatment)
                    && self.is_in_force(&ranked)
                    && best.is_none_or(|best| best.rank < ranked.rank)
                {
                    best = Some(ranked);
                }
            }
        }
        best.map(|best| best.rule)
    }

    /// What the order of the list here means. With no rule, it is significant.
    pub fn order(&self) -> Option<&'r CompiledRule> {
        self.find(|treatment| {
            matches!(
                treatment,
                Treatment::Unordered | Treatment::Ordered | Treatment::Permutable
            )
        })
    }

    /// How to read this string or number.
    pub fn spelling(&self, value: Node<'_>) -> Option<&'r CompiledRule> {
        self.find(|treatment| match treatment {
            Treatment::Quantity
            | Treatment::Duration
            | Treatment::Json
            | Treatment::EmbeddedObject => true,
            // The prefix chooses, so that each of a container's flags can have its own rule.
            Treatment::Delimited(by) => value
                .as_str()
                .is_some_and(|text| text.starts_with(&by.prefix)),
            _ => false,
        })
    }

    pub fn empty_is_absent(&self) -> Option<&'r CompiledRule> {
        self.find(|treatment| matches!(treatment, Treatment::EmptyIsAbsent))
    }

    pub fn is_filled_by_server(&self) -> bool {
        self.find(|treatment| matches!(treatment, Treatment::ServerFills))
            .is_some()
    }

    pub fn volatile(&self) -> Option<&'r CompiledRule> {
        self.volatile
            .filter(|ranked| self.is_in_force(ranked))
            .map(|ranked| ranked.rule)
    }

    pub fn significant(&self) -> Option<&'r CompiledRule> {
        self.floor.map(|floor| floor.rule)
    }

    /// Whether a `volatile` rule with no condition covers this place.
    pub fn takes_any_change(&self) -> bool {
        matches!(
            self.volatile().and_then(CompiledRule::change),
            Some(Change::Any)
        )
    }

    /// Whether the parent takes any change, so that this value's coming or going is only a change of the parent.
    pub fn is_inside_volatile(&self) -> bool {
        self.is_inside_volatile
    }

    /// Whether no rule's path ends here or below.
    pub fn is_past_all_paths(&self) -> bool {
        self.progress.is_empty()
    }
}

impl<'r> Progress<'r> {
    fn ended(self) -> impl Iterator<Item = Ranked<'r>> {
        self.trie.ends.iter().map(move |&index| Ranked {
            rank: (self.set_rank as usize, index),
            rule: &self.set.rules[index],
        })
    }
}
