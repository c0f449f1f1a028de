//! The CustomResourceDefinition of WritePolicy, generated from the Rust types.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::follow::Followed;
use super::policies::{Status, WritePolicy};
use crate::rules::{MAX_RULES, PolicySpec, RULE_OPTIONS, TreatAs};

const DESCRIPTION: &str =
    "Tells fixpoint which changes to objects of some kinds are no real change.";

/// What `manifests/chart/files/writepolicy-crd.yaml` holds.
pub fn writepolicy_crd() -> Value {
    let column = |name, kind, path| json!({"name": name, "type": kind, "jsonPath": path});
    let version = json!({
        "name": WritePolicy::VERSION,
        "served": true,
        "storage": true,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            column("Kinds", "string", ".status.kinds"),
            column("Rules", "integer", ".status.rules"),
            column("Accepted", "string", r#".status.conditions[?(@.type=="Accepted")].status"#),
            column("Age", "date", ".metadata.creationTimestamp"),
            column("Message", "string", r#".status.conditions[?(@.type=="Accepted")].message"#),
        ],
        "schema": {"openAPIV3Schema": {
            "description": DESCRIPTION,
            "type": "object",
            "required": ["spec"],
            "properties": {"spec": spec_schema(), "status": schema_of::<Status>()},
        }},
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{}", WritePolicy::PLURAL, WritePolicy::GROUP)},
        "spec": {
            "group": WritePolicy::GROUP,
            "scope": "Cluster",
            "names": {
                "kind": WritePolicy::KIND, "plural": WritePolicy::PLURAL, "singular": "writepolicy",
            },
            "versions": [version],
        },
    })
}

/// It holds what the API server can check by itself, and so also while fixpoint is down.
fn spec_schema() -> Value {
    let mut checks: Vec<_> = RULE_OPTIONS
        .iter()
        .map(|it| json!({"rule": placement_rule(it.name, it.suits), "message": it.refusal()}))
        .collect();
    checks.push(json!({
        "rule": "self.treatAs != 'delimited' || has(self.separator)",
        "message": "treatAs: delimited needs a separator",
    }));
    checks.push(json!({
        "rule": "self.treatAs != 'transient' || (has(self.values) && size(self.values) > 0)",
        "message": "treatAs: transient needs values",
    }));
    let mut spec = schema_of::<PolicySpec>();
    let properties = &mut spec["properties"];
    properties["match"]["minItems"] = 1.into();
    properties["rules"]["maxItems"] = MAX_RULES.into();
    properties["rules"]["items"]["x-kubernetes-validations"] = checks.into();
    accept_unquoted_off(&mut properties["mode"]);
    spec
}

/// The CEL check that an option is set only on a treatment that takes it.
fn placement_rule(option: &str, suits: &[TreatAs]) -> String {
    let is_set = match option.strip_suffix(": true") {
        Some(flag) => format!("has(self.{flag}) && self.{flag}"),
        None => format!("has(self.{option})"),
    };
    let treatments = Vec::from_iter(suits.iter().map(|it| it.as_str())).join("', '");
    format!("!({is_set}) || self.treatAs in ['{treatments}']")
}

/// kubectl and Helm read YAML 1.1, and so send an unquoted `off` as `false`.
fn accept_unquoted_off(mode: &mut Value) {
    let mut choices = mode["enum"].as_array().cloned().unwrap_or_default();
    choices.push(false.into());
    *mode = json!({
        "description": mode["description"],
        "enum": choices,
        "x-kubernetes-preserve-unknown-fields": true,
    });
}

fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value();
    make_structural(&mut schema);
    schema
}

/// Rewrites a schema into the subset that a CRD may have.
fn make_structural(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    for unwanted in ["title", "default", "nullable"] {
        keywords.remove(unwanted);
    }
    // schemars spells an enum that has documented variants, or that is optional, as alternatives.
    for alternatives in ["oneOf", "anyOf", "allOf"] {
        if let Some(alternatives) = keywords.remove(alternatives) {
            keywords.insert("type".into(), "string".into());
            keywords.insert("enum".into(), strings_of(&alternatives).into());
        }
    }
    // The API server would drop a misspelt key, and the rule would then hold more than its author
    // meant. A key that is kept reaches the compiler, which refuses it.
    let is_closed = keywords.remove("additionalProperties").is_some();
    if is_closed {
        keywords.insert("x-kubernetes-preserve-unknown-fields".into(), true.into());
    }
    if let Some(Value::String(description)) = keywords.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    if let Some(items) = keywords.get_mut("items") {
        make_structural(items);
    }
    if let Some(Value::Object(properties)) = keywords.get_mut("properties") {
        properties.values_mut().for_each(make_structural);
    }
}

/// The strings that a list of alternative schemas allows.
fn strings_of(alternatives: &Value) -> Vec<Value> {
    let mut strings = Vec::new();
    for schema in alternatives.as_array().into_iter().flatten() {
        let choices = schema["enum"].as_array().into_iter().flatten();
        strings.extend(choices.filter(|choice| choice.is_string()).cloned());
        strings.extend(strings_of(&schema["oneOf"]));
    }
    strings
}
