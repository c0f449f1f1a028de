//! The fields for which no rule is suggested, however much they look like churn.

use super::super::step::Change;
use super::super::symptom::Symptom;
use crate::path::{Path, Segment};
use crate::rules::{KindRules, Treatment};

/// A program reads all that is under these as the very text it is, in that order.
const VERBATIM: &[&str] = &["env", "envfrom", "args", "command"];

/// Lists in which the first match wins, the first item is the primary, or the items run in turn.
const ORDERED: &[&str] = &[
    "containers",
    "rules",
    "routes",
    "http",
    "tcp",
    "tls",
    "paths",
    "matches",
    "filters",
    "middlewares",
    "patches",
    "transforms",
    "relabelings",
    "pipeline",
    "steps",
    "stages",
    "tasks",
    "hooks",
    "plugins",
    "processors",
    "sources",
    "valuesfrom",
    "valuefiles",
    "mirrors",
    "endpoints",
    "addresses",
    "ips",
    "cidrs",
    "ipfamilies",
    "ingress",
    "egress",
    "subnets",
    "nameservers",
    "dnsservers",
    "searches",
    "history",
    "revisions",
    "queue",
    "order",
    "ranking",
    "priorities",
    "chain",
    "dnsnames",
];

/// Parts of the names of values that others act on.
const ACTED_ON: &[&str] = &[
    "replica",
    "generation",
    "revision",
    "version",
    "restart",
    "checksum",
    "hash",
    "token",
];

/// Parts of the names of times that trigger, schedule or limit work.
const DRIVING_TIMES: &[&str] = &[
    "request",
    "trigger",
    "force",
    "refresh",
    "reload",
    "rollout",
    "deploy",
    "rotat",
    "renew",
    "expir",
    "deadline",
    "notafter",
    "notbefore",
    "until",
    "next",
    "schedul",
    "handled",
    "delet",
    "start",
    "complet",
    "finish",
    "fail",
    "modified",
    "acquire",
    "lease",
    "leader",
    "lock",
    "scale",
    "backup",
];

/// Parts of the names of numbers that count or name things.
const EXACT_NUMBERS: &[&str] = &[
    "ready",
    "available",
    "desired",
    "active",
    "succeeded",
    "fail",
    "scheduled",
    "updated",
    "port",
    "code",
    "index",
    "allowed",
    "healthy",
    "pods",
    "nodes",
    "members",
    "instances",
    "capacity",
    "allocat",
    "hard",
    "used",
];

/// The keys on the way, in lower case and without punctuation. An annotation's domain says nothing about it.
fn keys(pattern: &Path) -> Vec<String> {
    let keys = pattern.segments.iter().filter_map(|segment| match segment {
        Segment::Key(key) => Some(fold(key.rsplit('/').next().unwrap_or(key))),
        _ => None,
    });
    keys.collect()
}

fn fold(key: &str) -> String {
    key.chars()
        .filter(char::is_ascii_alphanumeric)
        .map(|letter| letter.to_ascii_lowercase())
        .collect()
}

/// Whether this is a well-known field whose order or value matters.
pub fn forbids(pattern: &Path, symptom: &Symptom) -> bool {
    let keys = keys(pattern);
    let (first, last) = (
        keys.first().map_or("", |key| key),
        keys.last().map_or("", |key| key),
    );
    let is_named = |parts: &[&str]| parts.iter().any(|part| last.contains(part));
    // Holding a change in a pod template would keep a rollout from starting.
    let is_in_template = first != "status"
        && keys.iter().any(|key| {
            ["template", "templates", "podspec", "containers"]
                .iter()
                .any(|end| key.ends_with(end))
        });
    // Selectors act on labels.
    let is_label = keys
        .iter()
        .any(|key| key.ends_with("labels") || key.ends_with("selector"));
    if is_label || keys.iter().any(|key| VERBATIM.contains(&&**key)) {
        return true;
    }
    match symptom {
        Symptom::RespeltQuantity | Symptom::RespeltDuration | Symptom::RespeltJson => false,
        _ if is_in_template => true,
        Symptom::Permuted | Symptom::PermutedInText => {
            ORDERED.iter().any(|name| last.ends_with(name))
        }
        _ if is_named(ACTED_ON) => true,
        Symptom::LaterTime => is_named(DRIVING_TIMES),
        // Outside the status, text and numbers are what someone asked for.
        Symptom::Counters(_) => first != "status",
        Symptom::Drift(_) => first != "status" || is_named(EXACT_NUMBERS) || last.ends_with("id"),
    }
}

pub fn may_jitter(pattern: &Path) -> bool {
    !forbids(pattern, &Symptom::Drift(0.0))
}

/// Whether a rule could make both sides of this change the same value.
pub fn can_settle(change: &Change) -> bool {
    !change.is_known_to_matter
        && change.symptom.as_ref().is_some_and(|symptom| {
            !matches!(
                symptom,
                Symptom::LaterTime | Symptom::Counters(_) | Symptom::Drift(_)
            ) && !forbids(&change.pattern, symptom)
        })
}

/// Whether a rule for this pattern would outrank a `significant` or `ordered` one, also at a place that has not
/// moved yet: `conditions[*]` includes the one condition that the catalog singles out.
pub fn overrides(pattern: &Path, rules: &KindRules<'_>) -> bool {
    rules.list().any(|rule| {
        let covers_below = matches!(rule.treatment, Treatment::Significant);
        (covers_below || matches!(rule.treatment, Treatment::Ordered))
            && rule
                .path()
                .parse()
                .is_ok_and(|path: Path| meets(&path.segments, &pattern.segments, covers_below))
    })
}

fn meets(rule: &[Segment], pattern: &[Segment], covers_below: bool) -> bool {
    match (rule, pattern) {
        ([], _) => covers_below || pattern.is_empty(),
        ([Segment::Descend, rest @ ..], _) => {
            (0..pattern.len()).any(|at| meets(rest, &pattern[at..], covers_below))
        }
        (_, []) => false,
        ([Segment::Key(a), ..], [Segment::Key(b), ..]) if fold(a) != fold(b) => false,
        // In a difference's pattern, only a list's item has no key.
        ([Segment::Key(_), ..], [Segment::Any, ..]) => false,
        ([_, rule @ ..], [_, pattern @ ..]) => meets(rule, pattern, covers_below),
    }
}
