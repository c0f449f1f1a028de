//! Reads and checks users' policies.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::trie::{Case, RuleSet};
use super::{Match, PolicySpec, Rule, Source, Tier, Treatment};
use crate::path::{Path, Segment};
use crate::text::printable;

/// The most rules in one policy.
pub const MAX_RULES: usize = 256;

/// Why a policy is invalid. It displays as one printable line that names the policy, the rule and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct PolicyError(String);

impl PolicyError {
    fn new(policy: Option<&str>, cause: impl std::fmt::Display) -> Self {
        let policy = policy
            .map(|name| format!("policy {}: ", printable(name, 253)))
            .unwrap_or_default();
        Self(policy + &printable(&cause.to_string(), 600))
    }
}

/// A valid `WritePolicy`.
///
/// ```
/// let policies = fixpoint::rules::Policy::parse_all(
///     "
/// apiVersion: fixpoint.dev/v1alpha1
/// kind: WritePolicy
/// metadata: {name: widgets}
/// spec:
///   match: [{group: example.com, kind: Widget}]
///   rules: [{path: spec.hosts, treatAs: unordered}]
/// ",
/// )?;
/// assert_eq!(policies[0].name(), "widgets");
/// # Ok::<(), fixpoint::rules::PolicyError>(())
/// ```
#[derive(Debug)]
pub struct Policy {
    name: String,
    pub(super) matches: Vec<Match>,
    pub(super) stamp: Option<bool>,
    pub(super) set: RuleSet,
}

/// Only the keys. The values are read apart, so that an error can say whose it is.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[expect(dead_code, reason = "it exists to refuse other keys")]
struct Envelope {
    api_version: IgnoredAny,
    kind: IgnoredAny,
    metadata: IgnoredAny,
    spec: IgnoredAny,
    status: Option<IgnoredAny>,
}

impl Policy {
    pub const API_VERSION: &str = "fixpoint.dev/v1alpha1";
    pub const KIND: &str = "WritePolicy";

    /// Reads YAML or JSON that holds any number of policies, as documents or in a `List`.
    pub fn parse_all(yaml: &str) -> Result<Vec<Self>, PolicyError> {
        let documents: Vec<Value> = serde_saphyr::from_multiple(yaml).map_err(|error| {
            PolicyError::new(
                None,
                format_args!("invalid YAML: {}", error.without_snippet()),
            )
        })?;
        let unlisted = documents.iter().flat_map(|document| {
            match (document["kind"].as_str(), document["items"].as_array()) {
                (Some("List" | "WritePolicyList"), Some(items)) => items.as_slice(),
                _ => std::slice::from_ref(document),
            }
        });
        unlisted
            .filter(|document| !document.is_null())
            .map(Self::from_document)
            .collect()
    }

    /// Reads one whole `WritePolicy` object.
    pub fn from_document(document: &Value) -> Result<Self, PolicyError> {
        let name = document["metadata"]["name"]
            .as_str()
            .filter(|name| !name.is_empty());
        let refuse = |cause: String| PolicyError::new(name, cause);
        if document["apiVersion"] != Self::API_VERSION || document["kind"] != Self::KIND {
            let (api_version, kind) = (&document["apiVersion"], &document["kind"]);
            return Err(refuse(format!(
                "expected apiVersion {} and kind {}, found {api_version} and {kind}",
                Self::API_VERSION,
                Self::KIND
            )));
        }
        Envelope::deserialize(document).map_err(|error| refuse(error.to_string()))?;
        let name = name.ok_or_else(|| refuse("metadata.name is missing".into()))?;
        let entries = |key: &str| {
            document["spec"][key]
                .as_array()
                .into_iter()
                .flatten()
                .enumerate()
        };
        for (index, entry) in entries("match") {
            Match::deserialize(entry)
                .map_err(|error| refuse(format!("match {}: {error}", index + 1)))?;
        }
        for (index, rule) in entries("rules") {
            Rule::deserialize(rule).map_err(|error| {
                refuse(in_rule(
                    index,
                    rule["path"].as_str().unwrap_or("no path"),
                    error,
                ))
            })?;
        }
        Self::compile(
            name,
            &PolicySpec::deserialize(&document["spec"])
                .map_err(|error| refuse(format!("spec: {error}")))?,
        )
    }

    pub fn compile(name: &str, spec: &PolicySpec) -> Result<Self, PolicyError> {
        let refuse = |cause: String| PolicyError::new(Some(name), cause);
        if spec.r#match.is_empty() {
            return Err(refuse(
                r#"match is empty; {group: "*", kind: "*"} matches everything"#.into(),
            ));
        }
        if spec.rules.len() > MAX_RULES {
            return Err(refuse(format!("more than {MAX_RULES} rules")));
        }
        for (index, entry) in spec.r#match.iter().enumerate() {
            check_match(entry).map_err(|cause| refuse(format!("match {}: {cause}", index + 1)))?;
        }
        let (mut set, source) = (
            RuleSet::default(),
            Source::named(Tier::Policy, format!("policy/{name}")),
        );
        for (index, rule) in spec.rules.iter().enumerate() {
            let (path, treatment) =
                check_rule(rule).map_err(|cause| refuse(in_rule(index, &rule.path, cause)))?;
            set.add(&path, Case::Exact, treatment, rule.rewrite, &source);
        }
        Ok(Self {
            name: name.into(),
            matches: spec.r#match.clone(),
            stamp: spec.stamp,
            set,
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}

#[cfg(feature = "cli")]
impl Policy {
    pub(crate) fn matches(&self) -> &[Match] {
        &self.matches
    }

    /// By identity, since a file and the cluster can each have a policy of one name.
    pub(crate) fn holds(&self, rule: &super::CompiledRule) -> bool {
        self.set
            .rules
            .as_ptr_range()
            .contains(&std::ptr::from_ref(rule))
    }
}

fn in_rule(index: usize, path: &str, cause: impl std::fmt::Display) -> String {
    format!("rule {} ({}): {cause}", index + 1, printable(path, 120))
}

/// Refuses what could never match, which would otherwise fail in silence.
pub(super) fn check_match(entry: &Match) -> Result<(), String> {
    let Match {
        group,
        kind,
        namespaces,
    } = entry;
    let is_name = |text: &str| {
        text.bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
    };
    if matches!(group.as_str(), "core" | "v1") {
        Err(format!(r#"group {group:?}: the core group is written """#))
    } else if group != "*" && !is_name(group.strip_prefix("*.").unwrap_or(group)) {
        Err(format!(
            "group {group:?} is no API group; write it in lower case and without a version, such as apps"
        ))
    } else if kind != "*"
        && (kind.is_empty()
            || !kind
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'))
    {
        Err(format!(
            r#"kind {kind:?} is no kind; write it as objects do, such as Deployment, or "*""#
        ))
    } else if namespaces.as_ref().is_some_and(|names| {
        names.is_empty() || names.iter().any(|name| name.is_empty() || !is_name(name))
    }) {
        Err("namespaces must list names of namespaces; leave it out to match all".into())
    } else {
        Ok(())
    }
}

pub(super) fn check_rule(rule: &Rule) -> Result<(Path, Treatment), String> {
    let path: Path = rule
        .path
        .parse()
        .map_err(|error| format!("path: {error}"))?;
    if let [Segment::Key(first), Segment::Key(second), ..] = path.segments.as_slice()
        && first == "metadata"
        && crate::names::is_set_by_server(second)
    {
        return Err(format!(
            "the API server sets metadata.{second}, so it is never compared"
        ));
    }
    Ok((path, Treatment::of(rule)?))
}

#[cfg(test)]
mod tests {
    use super::Policy;

    fn refusal(spec: &str) -> String {
        let yaml = format!(
            "{{apiVersion: fixpoint.dev/v1alpha1, kind: WritePolicy, metadata: {{name: p}}, spec: {spec}}}"
        );
        Policy::parse_all(&yaml).expect_err(spec).to_string()
    }

    #[test]
    fn names_the_rule_and_the_cause() {
        let mistakes = [
            ("treatAs: volatil", "unknown variant `volatil`"),
            (
                "treatAs: volatile, maxStalenes: 1m",
                "unknown field `maxStalenes`",
            ),
            (
                "treatAs: volatile, maxStaleness: 1d",
                r#"maxStaleness: "1d" is neither"#,
            ),
            (
                "treatAs: volatile, maxStaleness: -1m",
                r#"maxStaleness: "-1m" is neither"#,
            ),
            (
                "treatAs: volatile, tolerance: '5'",
                r#"tolerance: "5" is no percentage"#,
            ),
            (
                "treatAs: volatile, tolerance: 5%, mask: a",
                "tolerance is for numbers and mask for text",
            ),
            (
                "treatAs: volatile, mask: 'x*'",
                "mask: it matches the empty text",
            ),
            (
                "treatAs: quantity, tolerance: 5%",
                "tolerance needs treatAs: volatile",
            ),
            (
                "treatAs: duration, rewrite: true",
                "rewrite: true needs treatAs: unordered or quantity",
            ),
            ("treatAs: delimited", "treatAs: delimited needs a separator"),
        ];
        for (options, cause) in mistakes {
            let rules = format!("[{{path: a, treatAs: json}}, {{path: spec.b, {options}}}]");
            let message = refusal(&format!(
                "{{match: [{{group: '', kind: A}}], rules: {rules}}}"
            ));
            assert!(
                message.starts_with(&format!("policy p: rule 2 (spec.b): {cause}")),
                "{message}"
            );
        }
    }

    #[test]
    fn refuses_what_could_never_take_effect() {
        let mistakes = [
            ("{match: []}", "match is empty"),
            (
                "{match: [{group: apps/v1, kind: Deployment}]}",
                r#"match 1: group "apps/v1" is no API group"#,
            ),
            (
                "{match: [{group: core, kind: Service}]}",
                "the core group is written",
            ),
            (
                "{match: [{kind: Service}]}",
                "match 1: missing field `group`",
            ),
            (
                "{match: [{group: '', kind: A, namespaces: ['*']}]}",
                "namespaces must list names",
            ),
            (
                "{match: [{group: '', kind: A}], rule: []}",
                "spec: unknown field `rule`",
            ),
            (
                "{match: [{group: '', kind: A}]}, rules: []",
                "unknown field `rules`",
            ),
            (
                "{match: [{group: '', kind: A}], rules: [{path: metadata.generation, treatAs: volatile}]}",
                "never compared",
            ),
        ];
        for (spec, cause) in mistakes {
            assert!(refusal(spec).contains(cause), "{}", refusal(spec));
        }
    }
}
