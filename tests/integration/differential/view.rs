//! The part of an object on which the two namespaces must agree, written from the contract.

use std::collections::BTreeSet;

use fixpoint::names::STAMP_ANNOTATION;
use serde_json::Value;

/// The fields that the defaults hold. The subjects have them only in `status`.
const VOLATILE: [&str; 5] = [
    "lastTransitionTime",
    "lastHeartbeatTime",
    "lastUpdateTime",
    "lastUpdated",
    "lastChecked",
];

/// The status lists that are declared to have no order.
const UNORDERED: [&str; 3] = ["conditions", "shards", "zones"];

pub fn is_volatile(path: &str) -> bool {
    VOLATILE.iter().any(|name| path.ends_with(name))
}

/// One line for each significant value, and one for each owner of such a value.
pub fn view(object: &Value) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    let metadata = &object["metadata"];
    for key in ["labels", "annotations", "finalizers"] {
        add_values(&metadata[key], &format!("metadata.{key}"), &mut lines);
    }
    for key in ["spec", "status"] {
        add_values(&object[key], key, &mut lines);
    }
    // A stamp that follows a label raises a Deployment's generation, as the manual says.
    if object["kind"] != "Deployment" && object["status"].is_null() {
        lines.insert(format!("metadata.generation = {}", metadata["generation"]));
    }
    for entry in metadata["managedFields"].as_array().into_iter().flatten() {
        let [manager, operation, version, subresource] =
            ["manager", "operation", "apiVersion", "subresource"]
                .map(|key| entry[key].as_str().unwrap_or_default());
        let owner = format!("{manager} ({operation} {version} {subresource}) owns ");
        add_fields(&entry["fieldsV1"], &owner, &mut lines);
    }
    lines
}

fn add_values(value: &Value, path: &str, lines: &mut BTreeSet<String>) {
    match value {
        _ if value.is_null() || is_left_out(path) => {}
        Value::Object(members) if !members.is_empty() || is_container(path) => {
            for (key, value) in members {
                add_values(value, &format!("{path}.{key}"), lines);
            }
        }
        Value::Array(items) if UNORDERED.iter().any(|name| path.ends_with(name)) => {
            for item in items {
                let key = item.get("type").or(item.get("name")).unwrap_or(item);
                add_values(item, &format!("{path}[{key}]"), lines);
            }
        }
        _ => _ = lines.insert(format!("{path} = {value}")),
    }
}

fn add_fields(fields: &Value, path: &str, lines: &mut BTreeSet<String>) {
    let members = fields.as_object().expect("a set of fields");
    let is_owned = members.is_empty() || members.contains_key(".");
    if is_owned && !is_left_out(path) && !is_container(path) {
        lines.insert(path.into());
    }
    for (key, fields) in members.iter().filter(|(key, _)| *key != ".") {
        add_fields(fields, &format!("{path}/{key}"), lines);
    }
}

fn is_left_out(path: &str) -> bool {
    is_volatile(path) || path.ends_with(STAMP_ANNOTATION)
}

/// These can be there only for the sake of the stamp, or of a volatile field.
fn is_container(path: &str) -> bool {
    let containers = [
        "metadata.annotations",
        "/f:metadata/f:annotations",
        " /f:status",
    ];
    path == "status" || containers.iter().any(|name| path.ends_with(name))
}
