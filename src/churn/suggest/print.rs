//! Suggestions as YAML. Text from objects stays on its comment's line, or inside its quotes.

use std::collections::BTreeSet;
use std::fmt::Write;

use sha2::{Digest, Sha256};

use super::super::history::History;
use super::super::symptom::Symptom;
use super::{Candidate, Evidence, Suggestion, Witness};
use crate::churn::wording::{count, first_and_more, shown};
use crate::rules::{Match, Policy, PolicySpec, Rule, TreatAs};
use crate::text::printable;

const WIDTH: usize = 80;

/// What `kubectl apply -f -` takes, with the fights that no rule can end as comments.
pub fn as_yaml<'h>(
    suggestions: &[Suggestion],
    histories: impl Iterator<Item = &'h History>,
) -> String {
    let documents = suggestions.iter().map(
        |Suggestion {
             writes,
             held_before,
             held,
             yaml,
             ..
         }| {
            let trial = format!(
                "Holds {held} of the last {}, up from {held_before}.",
                count(writes, "write")
            );
            comment("", &format!("{trial} Read each risk first.")) + yaml
        },
    );
    let mut text = documents.collect::<Vec<_>>().join("---\n");
    if suggestions.is_empty() {
        text += &comment(
            "",
            "No rule to suggest: no write that fixpoint would store looked safe to hold.",
        );
    }
    for history in histories {
        if let Some(fight) = history.fights().find(|fight| !fight.is_about_form) {
            text += &comment("", &format!("{}: {}", history.latest.id, fight.advice()));
        }
    }
    text
}

pub(super) fn compiles(rule: &Rule) -> bool {
    let spec = PolicySpec {
        r#match: vec![Match::new("", "A")],
        stamp: None,
        rules: vec![rule.clone()],
        ..PolicySpec::default()
    };
    Policy::compile("trial", &spec).is_ok()
}

pub(super) fn policy(
    witnesses: &[Witness<'_>],
    candidates: &[Candidate<'_>],
    staleness: &str,
    evidence: &[Evidence],
) -> String {
    let sighted = candidates.iter().flat_map(|candidate| &candidate.sightings);
    let ids: BTreeSet<_> = sighted
        .map(|(index, ..)| &witnesses[*index].history.latest.id)
        .collect();
    let Some(id) = ids.first() else {
        return String::new();
    };
    let namespaces: BTreeSet<_> = ids.iter().map(|id| scalar(&id.namespace)).collect();
    let mut target = format!("group: {}, kind: {}", scalar(id.group()), scalar(&id.kind));
    // Writing to a `String` cannot fail.
    if ids.iter().all(|id| !id.namespace.is_empty()) {
        _ = write!(
            target,
            ", namespaces: [{}]",
            Vec::from_iter(namespaces).join(", ")
        );
    }
    let (mut rules, mut digest) = (String::new(), Sha256::new_with_prefix(&target));
    for (index, Candidate { rule, .. }) in candidates.iter().enumerate() {
        if let Some(Evidence {
            seen,
            example,
            risk,
            ..
        }) = evidence.get(index)
        {
            for (label, text) in [("Seen", seen), ("Such as", example), ("Risk", risk)] {
                rules += &comment("    ", &format!("{label}: {text}"));
            }
        }
        let line = flow_mapping(rule, staleness);
        digest.update(&line);
        _ = writeln!(rules, "    - {line}");
    }
    // A later suggestion for the same kind has other rules, and must not replace this one.
    let kind: String = id
        .kind
        .to_lowercase()
        .chars()
        .filter(char::is_ascii_alphanumeric)
        .take(40)
        .collect();
    let suffix = digest
        .finalize()
        .iter()
        .take(3)
        .fold(0u32, |number, byte| number << 8 | u32::from(*byte));
    let (api_version, policy_kind) = (Policy::API_VERSION, Policy::KIND);
    format!(
        "apiVersion: {api_version}\nkind: {policy_kind}\nmetadata:\n  name: {kind}-churn-{suffix:06x}\n\
         spec:\n  match:\n    - {{{target}}}\n  rules:\n{rules}"
    )
}

fn flow_mapping(rule: &Rule, staleness: &str) -> String {
    let treat_as = format!("{:?}", rule.treat_as).to_lowercase();
    let options = [
        ("path", Some(scalar(&rule.path))),
        ("treatAs", Some(treat_as)),
        ("mask", rule.mask.as_deref().map(scalar)),
        ("separator", rule.separator.as_deref().map(scalar)),
        ("tolerance", rule.tolerance.clone()),
        (
            "maxStaleness",
            (rule.treat_as == TreatAs::Volatile).then(|| staleness.into()),
        ),
        ("rewrite", rule.rewrite.map(|rewrite| rewrite.to_string())),
    ];
    let options: Vec<_> = options
        .into_iter()
        .filter_map(|(key, value)| Some(format!("{key}: {}", value?)))
        .collect();
    format!("{{{}}}", options.join(", "))
}

fn scalar(text: &str) -> String {
    let yaml = serde_saphyr::to_string(&serde_saphyr::DoubleQuoted(text));
    yaml.unwrap_or_default().trim_end().into()
}

fn comment(indent: &str, text: &str) -> String {
    let (first, rest) = (format!("{indent}# "), format!("{indent}#   "));
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(&first)
        .subsequent_indent(&rest);
    textwrap::fill(
        &printable(text, 2000).replace(['\u{feff}', '\u{fffe}', '\u{ffff}'], "?"),
        options,
    ) + "\n"
}

pub(super) fn evidence(
    candidate: &Candidate<'_>,
    witnesses: &[Witness<'_>],
    staleness: &str,
) -> Evidence {
    let Candidate {
        rule,
        symptom,
        sightings,
    } = candidate;
    let order_risk = "if the order means something, a write that only reorders is lost for good.";
    let spelling_risk = "a reader that compares the text keeps seeing the old spelling.";
    let (what, risk) = match symptom {
        Symptom::Permuted => ("the same items in another order", order_risk.into()),
        Symptom::PermutedInText => (
            "the same comma-separated items in another order",
            order_risk.into(),
        ),
        Symptom::RespeltQuantity => (
            "the same quantity in another spelling",
            spelling_risk.into(),
        ),
        Symptom::RespeltDuration => (
            "the same duration in another spelling",
            spelling_risk.into(),
        ),
        Symptom::RespeltJson => ("the same JSON in another spelling", spelling_risk.into()),
        Symptom::LaterTime if rule.path.starts_with("status") => (
            "a time that moves forward",
            format!(
                "it can be {staleness} behind. Leave this out if anything schedules work by it."
            ),
        ),
        Symptom::LaterTime => (
            "a time that moves forward",
            format!(
                "outside the status a time is often a request. One made within {staleness} of the last is lost."
            ),
        ),
        Symptom::Counters(_) => (
            "a counter or a time in a message",
            format!(
                "it can be {staleness} behind, and a count that is read back from here stops rising."
            ),
        ),
        Symptom::Drift(_) => (
            "a number that jitters",
            format!(
                "it can be off by the tolerance for {staleness}, and so cross a threshold late."
            ),
        ),
    };
    let writes: BTreeSet<_> = sightings
        .iter()
        .map(|(witness, step, _)| (*witness, *step))
        .collect();
    let objects: BTreeSet<_> = writes
        .iter()
        .map(|(witness, _)| witnesses[*witness].history.latest.id.short())
        .collect();
    let managers = writes
        .iter()
        .filter_map(|&(witness, step)| witnesses[witness].steps[step].manager.as_deref());
    let managers = managers.map(shown).collect();
    let list = |preposition: &str, names: BTreeSet<String>| match (names.first(), names.len()) {
        (None, _) => String::new(),
        (Some(name), all) => format!(" {preposition} {}", first_and_more(name, all)),
    };
    Evidence {
        path: rule.path.clone(),
        seen: format!(
            "{what}, in {}{}{}.",
            count(writes.len(), "write"),
            list("to", objects),
            list("by", managers)
        ),
        example: sightings
            .last()
            .map(|(.., change)| change.describe(64))
            .unwrap_or_default(),
        risk,
    }
}
