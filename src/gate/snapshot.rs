//! What the gate keeps of an object.

use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use super::{Reason, StatusReader};
use crate::names::STAMP_ANNOTATION;

/// The kind, namespace and name.
pub(super) type Name = [String; 3];
type Digest = [u8; 32];

pub(super) struct Snapshot {
    pub name: Name,
    pub uid: String,
    is_deleting: bool,
    stamp: Option<String>,
    generation: Option<i64>,
    /// A stamp goes stale when the webhook is down, and `generation` misses labels and some whole kinds.
    content: Digest,
    status: Digest,
    related: Digest,
}

impl Snapshot {
    pub fn of(
        object: &impl Serialize,
        related: &impl Serialize,
        read_status: &StatusReader,
    ) -> Option<Self> {
        let mut object = serde_json::to_value(object).ok()?;
        let status = object.as_object_mut()?.remove("status").unwrap_or_default();
        object
            .get_mut("metadata")?
            .as_object_mut()?
            .retain(|key, _| key != "resourceVersion" && key != "managedFields");
        let metadata = &object["metadata"];
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let mut conditions = Vec::new();
        collect_conditions(&status, "", &mut conditions);
        conditions.sort();
        Some(Self {
            name: [&object["kind"], &metadata["namespace"], &metadata["name"]]
                .map(|v| text(v).unwrap_or_default()),
            uid: text(&metadata["uid"])?,
            is_deleting: !metadata["deletionTimestamp"].is_null(),
            stamp: text(&metadata["annotations"][STAMP_ANNOTATION]),
            generation: metadata["generation"].as_i64(),
            status: digest(json!([read_status(&status), conditions])),
            related: digest(serde_json::to_value(related).ok()?),
            content: digest(object),
        })
    }

    pub fn change_since(&self, last: &Self) -> Option<Reason> {
        let checks = [
            (self.is_deleting, Reason::Deleting),
            (self.stamp.is_none(), Reason::Unstamped),
            (self.stamp != last.stamp, Reason::StampChanged),
            (
                self.generation != last.generation,
                Reason::GenerationChanged,
            ),
            (self.content != last.content, Reason::StampStale),
            (self.status != last.status, Reason::StatusChanged),
            (self.related != last.related, Reason::RelatedChanged),
        ];
        checks
            .into_iter()
            .find_map(|(applies, reason)| applies.then_some(reason))
    }
}

/// The place, type and status of each item in a list whose name ends in `conditions`.
fn collect_conditions(value: &Value, place: &str, found: &mut Vec<String>) {
    match value {
        Value::Object(members) => {
            members.iter().for_each(|(key, member)| {
                collect_conditions(member, &format!("{place}.{key}"), found)
            });
        }
        Value::Array(items) => {
            let are_conditions = place.to_ascii_lowercase().ends_with("conditions");
            for (index, item) in items.iter().enumerate() {
                if are_conditions {
                    let member = |name: &str, capitalized: &str| {
                        item.get(name).or_else(|| item.get(capitalized))
                    };
                    found.push(
                        json!([place, member("type", "Type"), member("status", "Status")])
                            .to_string(),
                    );
                }
                collect_conditions(item, &format!("{place}[{index}]"), found);
            }
        }
        _ => {}
    }
}

fn digest(mut value: Value) -> Digest {
    // Another crate in the build may have turned on serde_json's `preserve_order`.
    value.sort_all_objects();
    Sha256::digest(value.to_string()).into()
}
