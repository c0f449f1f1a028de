//! Finds the quantities and the unordered status lists in an OpenAPI schema.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::path::Path;
use crate::rules::SchemaFacts;

/// What controller-gen emits for a `resource.Quantity`. A narrower pattern does not count: it might refuse the
/// canonical spelling, and so fail a write.
const QUANTITY_PATTERN: &str = r"^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$";
const QUANTITY_TYPE: &str = "io.k8s.apimachinery.pkg.api.resource.Quantity";

/// Fields and references followed from the root.
const MAX_DEPTH: usize = 64;
/// References that fan out can make a small document describe any number of fields.
const MAX_VISITS: usize = 200_000;
/// The paths kept for one kind. A pod template takes about 1 kB.
const MAX_PATH_BYTES: usize = 256 * 1024;

/// The few keywords of a schema that matter here. Descriptions, most of its bytes, are skipped unread.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Node {
    #[serde(rename = "$ref")]
    reference: Option<String>,
    all_of: Vec<Node>,
    properties: BTreeMap<String, Node>,
    #[serde(deserialize_with = "schema_or_flag")]
    additional_properties: Option<Box<Node>>,
    items: Option<Box<Node>>,
    pattern: Option<String>,
    #[serde(rename = "enum")]
    choices: Option<serde::de::IgnoredAny>,
    max_length: Option<u64>,
    #[serde(rename = "x-kubernetes-int-or-string")]
    int_or_string: bool,
    #[serde(rename = "x-kubernetes-list-type")]
    list_type: Option<String>,
    #[serde(rename = "x-kubernetes-validations")]
    validations: Vec<Validation>,
    #[serde(rename = "x-kubernetes-group-version-kind")]
    pub kinds: Vec<kube::core::GroupVersionKind>,
}

#[derive(Deserialize)]
struct Validation {
    rule: String,
}

impl Node {
    fn is_quantity(&self) -> bool {
        let takes_any_spelling = self.choices.is_none() && self.max_length.is_none();
        self.int_or_string
            && self.pattern.as_deref() == Some(QUANTITY_PATTERN)
            && takes_any_spelling
    }
}

/// An untagged enum would do, but it copies everything below itself at each level.
fn schema_or_flag<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Box<Node>>, D::Error> {
    struct SchemaOrFlag;

    impl<'de> Visitor<'de> for SchemaOrFlag {
        type Value = Option<Box<Node>>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a schema or a boolean")
        }

        fn visit_bool<E>(self, _: bool) -> Result<Self::Value, E> {
            Ok(None)
        }

        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
            Box::deserialize(MapAccessDeserializer::new(map)).map(Some)
        }
    }

    deserializer.deserialize_any(SchemaOrFlag)
}

/// What one kind may still cost, over all its versions. Past it fields go unlearnt, which only makes them significant.
pub(super) struct Budget {
    visits: usize,
    path_bytes: usize,
    pub exceeded: bool,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            visits: MAX_VISITS,
            path_bytes: MAX_PATH_BYTES,
            exceeded: false,
        }
    }
}

/// Adds to `facts` the paths in `root`, whose references lead into `definitions`.
pub(super) fn survey(
    root: &Node,
    definitions: &BTreeMap<String, Node>,
    budget: &mut Budget,
    facts: &mut SchemaFacts,
) {
    Survey {
        definitions,
        budget,
        facts,
        steps: Vec::new(),
        open_references: Vec::new(),
        open_rules: Vec::new(),
    }
    .visit(root, 0);
}

#[derive(Clone, Copy, PartialEq)]
enum Step<'a> {
    Key(&'a str),
    Any,
}

struct Survey<'a> {
    definitions: &'a BTreeMap<String, Node>,
    budget: &'a mut Budget,
    facts: &'a mut SchemaFacts,
    steps: Vec<Step<'a>>,
    open_references: Vec<&'a str>,
    /// The CEL rules of the schemas around the current one, each with the number of steps that lead to its `self`.
    open_rules: Vec<(usize, &'a str)>,
}

impl<'a> Survey<'a> {
    fn visit(&mut self, node: &'a Node, depth: usize) {
        if depth > MAX_DEPTH || self.budget.visits == 0 {
            self.budget.exceeded = true;
            return;
        }
        self.budget.visits -= 1;

        let name = node
            .reference
            .as_deref()
            .and_then(|reference| reference.rsplit('/').next());
        if node.is_quantity() || name == Some(QUANTITY_TYPE) {
            let is_validated = !node.validations.is_empty() || self.is_read_by_an_open_rule();
            let path = self.path();
            return if is_validated {
                &mut self.facts.validated_quantities
            } else {
                &mut self.facts.quantities
            }
            .extend(path);
        }
        let outer_rules = self.open_rules.len();
        self.open_rules.extend(
            node.validations
                .iter()
                .map(|validation| (self.steps.len(), validation.rule.as_str())),
        );
        if self.steps.first() == Some(&Step::Key("status"))
            && matches!(node.list_type.as_deref(), Some("set" | "map"))
        {
            let path = self.path();
            self.facts.unordered_status_lists.extend(path);
        }
        if let Some((name, target)) = name.and_then(|name| self.definitions.get_key_value(name))
            && !self.open_references.contains(&name.as_str())
        {
            self.open_references.push(name);
            self.visit(target, depth + 1);
            self.open_references.pop();
        }
        for part in &node.all_of {
            self.visit(part, depth + 1);
        }
        for (key, child) in &node.properties {
            self.descend(Step::Key(key), child, depth);
        }
        // A wildcard would also match the named properties, which have schemas of their own.
        let values = node
            .additional_properties
            .as_ref()
            .filter(|_| node.properties.is_empty());
        if let Some(child) = node.items.as_ref().or(values) {
            self.descend(Step::Any, child, depth);
        }
        self.open_rules.truncate(outer_rules);
    }

    /// Errs towards yes: a rule counts if it looks at the old value at all, or names the way here.
    fn is_read_by_an_open_rule(&self) -> bool {
        self.open_rules
            .iter()
            .any(|&(steps, rule)| match self.steps.get(steps) {
                Some(Step::Key(key)) => rule.contains("oldSelf") || rule.contains(key),
                _ => true,
            })
    }

    fn descend(&mut self, step: Step<'a>, child: &'a Node, depth: usize) {
        self.steps.push(step);
        self.visit(child, depth + 1);
        self.steps.pop();
    }

    /// The current path, if the budget can pay for it.
    fn path(&mut self) -> Option<Path> {
        let bytes = self
            .steps
            .iter()
            .map(|step| {
                if let Step::Key(key) = step {
                    key.len() + 1
                } else {
                    3
                }
            })
            .sum();
        let Some(left) = self.budget.path_bytes.checked_sub(bytes) else {
            self.budget.exceeded = true;
            return None;
        };
        self.budget.path_bytes = left;
        Some(
            self.steps
                .iter()
                .fold(Path::root(), |path, step| match step {
                    Step::Key(key) => path.key(key),
                    Step::Any => path.any(),
                }),
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn run(root: Value, definitions: Value) -> (SchemaFacts, Budget) {
        let (root, definitions) = (
            Node::deserialize(root).unwrap(),
            BTreeMap::deserialize(definitions).unwrap(),
        );
        let (mut facts, mut budget) = (SchemaFacts::default(), Budget::default());
        survey(&root, &definitions, &mut budget, &mut facts);
        (facts, budget)
    }

    fn printed(paths: &[Path]) -> Vec<String> {
        paths.iter().map(Path::to_string).collect()
    }

    fn quantity() -> Value {
        json!({"x-kubernetes-int-or-string": true, "pattern": QUANTITY_PATTERN})
    }

    fn reference(name: impl fmt::Display) -> Value {
        json!({"$ref": format!("#/components/schemas/{name}")})
    }

    #[test]
    fn only_an_int_or_string_that_takes_every_quantity_is_one() {
        let with = |key: &str, value: Value| {
            let mut schema = quantity();
            schema[key] = value;
            schema
        };
        let root = json!({"properties": {
            "size": quantity(),
            "odd.key": {"items": quantity()},
            "port": {"x-kubernetes-int-or-string": true},
            "text": {"type": "string", "pattern": QUANTITY_PATTERN},
            "percent": with("pattern", json!("^[0-9]+%$")),
            "choice": with("enum", json!(["0.5", "1"])),
            "short": with("maxLength", json!(3)),
            "open": {"additionalProperties": true},
            "mixed": {"properties": {"name": {}}, "additionalProperties": quantity()},
        }});
        assert_eq!(
            printed(&run(root, json!({})).0.quantities),
            [r#"["odd.key"][*]"#, "size"]
        );
    }

    #[test]
    fn a_quantity_that_a_cel_rule_may_read_is_set_apart() {
        let under = |rule: &str| json!({"properties": {"size": quantity()}, "x-kubernetes-validations": [{"rule": rule}]});
        let rules = [
            ("a", "self == oldSelf"),
            ("b", "self.size.endsWith('Gi')"),
            ("c", "self.min < self.max"),
        ];
        let properties: Value = rules
            .into_iter()
            .map(|(key, rule)| (key, under(rule)))
            .collect();
        let facts = run(json!({"properties": properties}), json!({})).0;
        assert_eq!(printed(&facts.validated_quantities), ["a.size", "b.size"]);
        assert_eq!(printed(&facts.quantities), ["c.size"]);
    }

    #[test]
    fn list_types_count_only_under_status() {
        let list = |kind: &str| json!({"x-kubernetes-list-type": kind});
        let lists = json!({"properties": {"a": list("set"), "b": list("map"), "c": list("atomic"), "d": {}}});
        let root =
            json!({"properties": {"spec": {"properties": {"status": lists}}, "status": lists}});
        assert_eq!(
            printed(&run(root, json!({})).0.unordered_status_lists),
            ["status.a", "status.b"]
        );
    }

    #[test]
    fn a_recursive_schema_is_followed_once() {
        let tree = json!({"properties": {"size": {"allOf": [reference(QUANTITY_TYPE)]}, "child": reference("Tree")}});
        let (facts, budget) = run(reference("Tree"), json!({"Tree": tree}));
        assert_eq!(
            (printed(&facts.quantities), budget.exceeded),
            (vec!["size".to_owned()], false)
        );
    }

    #[test]
    fn references_that_fan_out_or_chain_are_cut_off() {
        for (levels, keys) in [(30, &["a", "b", "c"][..]), (50_000, &["a"])] {
            let level = |n: usize| {
                let children: BTreeMap<_, _> =
                    keys.iter().map(|key| (key, reference(n + 1))).collect();
                (n.to_string(), json!({"properties": children}))
            };
            assert!(
                run(reference(0), (0..levels).map(level).collect())
                    .1
                    .exceeded
            );
        }
    }

    #[test]
    fn a_long_key_is_not_copied_into_every_path_below_it() {
        let leaves: Value = (0..1000).map(|n| (n.to_string(), quantity())).collect();
        let (facts, budget) = run(
            json!({"properties": {"k".repeat(100_000): {"properties": leaves}}}),
            json!({}),
        );
        assert_eq!((facts.quantities.len(), budget.exceeded), (2, true));
    }
}
