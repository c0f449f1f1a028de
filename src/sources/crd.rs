//! The CustomResourceDefinition of WritePolicy, generated from the Rust types.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::follow::Followed;
use super::policies::{Status, WritePolicy};
use crate::rules::{MAX_RULES, PolicySpec};

/// Each option of a rule, as CEL that finds it set, and the `treatAs` values that take it.
const OPTIONS: [(&str, &str, &[&str]); 6] = [
    ("maxStaleness", "has(self.maxStaleness)", &["volatile"]),
    ("tolerance", "has(self.tolerance)", &["volatile"]),
    ("mask", "has(self.mask)", &["volatile"]),
    ("separator", "has(self.separator)", &["delimited"]),
    ("prefix", "has(self.prefix)", &["delimited"]),
    (
        "rewrite: true",
        "has(self.rewrite) && self.rewrite",
        &["unordered", "quantity"],
    ),
];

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
            "description": "Tells fixpoint which changes to objects of some kinds are no real change.",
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
            "names": {"kind": WritePolicy::KIND, "plural": WritePolicy::PLURAL, "singular": "writepolicy"},
            "versions": [version],
        },
    })
}

/// What the API server can check by itself, and so also while fixpoint is down.
fn spec_schema() -> Value {
    let check = |rule: &str, message: &str| json!({"rule": rule, "message": message});
    let mut checks = Vec::from(OPTIONS.map(|(option, is_set, treatments)| {
        let rule = format!(
            "!({is_set}) || self.treatAs in ['{}']",
            treatments.join("', '")
        );
        check(
            &rule,
            &format!("{option} needs treatAs: {}", treatments.join(" or ")),
        )
    }));
    checks.push(check(
        "self.treatAs != 'delimited' || has(self.separator)",
        "treatAs: delimited needs a separator",
    ));

    let mut spec = schema_of::<PolicySpec>();
    spec["properties"]["match"]["minItems"] = 1.into();
    spec["properties"]["rules"]["maxItems"] = MAX_RULES.into();
    spec["properties"]["rules"]["items"]["x-kubernetes-validations"] = checks.into();
    spec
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

fn make_structural(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    for unwanted in ["title", "default", "nullable"] {
        keywords.remove(unwanted);
    }
    // The API server would drop a misspelt key, and the rule would then hold more than its author meant.
    // Kept, the key reaches the compiler, which refuses it.
    if keywords.remove("additionalProperties").is_some() {
        keywords.insert("x-kubernetes-preserve-unknown-fields".into(), true.into());
    }
    if let Some(Value::String(description)) = keywords.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    keywords
        .get_mut("items")
        .into_iter()
        .for_each(make_structural);
    let properties = keywords
        .get_mut("properties")
        .and_then(Value::as_object_mut);
    properties
        .into_iter()
        .flat_map(|properties| properties.values_mut())
        .for_each(make_structural);
}
