//! Suggestions as YAML with comments. Text from objects stays in its comment, or in its quotes.

use serde_saphyr::{FlowMap, SerializeError, ser_options};

use super::policy::Suggestion;
use crate::churn::wording::count;
use crate::text::printable;

const WIDTH: usize = 80;
const MAX_COMMENT_CHARS: usize = 2000;
const RULE_INDENT: &str = "  ";

/// What `kubectl apply -f -` takes. The remarks follow as comments.
pub fn as_yaml(suggestions: &[Suggestion], remarks: &[String]) -> Result<String, SerializeError> {
    let documents = suggestions.iter().map(document);
    let mut yaml = documents.collect::<Result<Vec<_>, _>>()?.join("---\n");
    if suggestions.is_empty() {
        let why = "No rule to suggest: no write that fixpoint would store looked safe to hold.";
        yaml += &comment("", why);
    }
    yaml.extend(remarks.iter().map(|remark| comment("", remark)));
    Ok(yaml)
}

fn document(suggestion: &Suggestion) -> Result<String, SerializeError> {
    let Suggestion {
        held, held_before, ..
    } = suggestion;
    let writes = count(suggestion.writes, "write");
    let trial = format!("Holds {held} of the last {writes}, up from {held_before}.");
    let mut yaml = comment("", &format!("{trial} Read each risk first."));

    // The rules are the last key. They are written one by one, so that each can have its comment.
    let mut head = suggestion.policy.clone();
    let rules = std::mem::take(&mut head.spec.rules);
    yaml += &serde_saphyr::to_string(&head)?;
    yaml += &format!("{RULE_INDENT}rules:\n");
    for (rule, evidence) in rules.iter().zip(&suggestion.evidence) {
        yaml += &comment(RULE_INDENT, &format!("Seen: {}", evidence.seen));
        yaml += &comment(RULE_INDENT, &format!("Such as: {}", evidence.example));
        yaml += &comment(RULE_INDENT, &format!("Risk: {}", evidence.risk));
        let rule =
            serde_saphyr::to_string_with_options(&FlowMap(rule), ser_options! { quote_all: true })?;
        yaml += &format!("{RULE_INDENT}- {}\n", rule.trim_end());
    }
    Ok(yaml)
}

fn comment(indent: &str, text: &str) -> String {
    // YAML forbids these even in a comment.
    let text =
        printable(text, MAX_COMMENT_CHARS).replace(['\u{feff}', '\u{fffe}', '\u{ffff}'], "?");
    let (first, rest) = (format!("{indent}# "), format!("{indent}#   "));
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(&first)
        .subsequent_indent(&rest)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .break_words(false);
    textwrap::fill(&text, options) + "\n"
}
