//! The writes that change only `managedFields`, and which of them are safe for an object.

use serde_json::{Value, json};

use crate::client::kinds::KnownKind;
use crate::json::Node;
use crate::names::WAKE_MANAGER;
use crate::ownership::ManagedFields;

/// The annotation that a wake sends or claims. It is never stored.
pub(super) const PHANTOM_ANNOTATION: &str = "fixpoint.dev/wake";

/// What the caller may patch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reach {
    /// Only the status subresource, as the webhook's account.
    Status,
    /// The object itself too, as a person usually may. That reaches every object of every kind.
    WholeObject,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Means {
    /// Applies `status: {}`, which shares the ownership of `status` and sets nothing in it.
    Claim,
    /// Applies nothing, which gives that share up. On an object that has no `managedFields`, it
    /// makes the API server start to keep them.
    Release,
    /// Sets `managedFields` on the object itself, to gain or lose an entry of the wake manager.
    Entries(Value),
    /// Sends an annotation to a custom resource's status. The API server drops the annotation, but
    /// records the attempt in `managedFields`, with the time in whole seconds.
    Annotation,
}

impl Means {
    /// The means that keep every value of this object, best first.
    pub fn for_object(object: Node<'_>, kind: &KnownKind, reach: Reach) -> Vec<Self> {
        let fields = ManagedFields::of(object);
        let mut means = Vec::new();
        if kind.has_status_subresource {
            means.extend(apply_for(object, &fields));
        }
        if reach == Reach::WholeObject {
            means.extend(toggled_entries(&fields, kind).map(Self::Entries));
        }
        if kind.has_status_subresource && !kind.is_built_in() {
            means.push(Self::Annotation);
        }
        means
    }
}

/// A claim would create a missing `status`, and a release would prune one that nobody else owns.
/// After a restore from a backup, `managedFields` can name a status that is not there.
fn apply_for(object: Node<'_>, fields: &ManagedFields<'_>) -> Option<Means> {
    if fields.list.is_none() {
        return Some(Means::Release);
    }
    let has_status = object.get("status").is_some_and(|it| !it.is_blank());
    let mut owned_by_others = fields.entries().filter_map(|it| it.fields?.get("f:status"));
    // The key "." stands for `status` itself.
    let is_shared = owned_by_others.any(|owned| owned.members().any(|(key, _)| key != "."));
    if !has_status || !is_shared {
        return None;
    }
    let mut own_entries = all_entries(fields).filter(|entry| is_wake(*entry));
    let is_claimed = own_entries.any(|entry| entry.at(&["fieldsV1", "f:status"]).is_some());
    Some(if is_claimed {
        Means::Release
    } else {
        Means::Claim
    })
}

/// The entries without the one of [`Means::Entries`], or with it if it is missing.
fn toggled_entries(fields: &ManagedFields<'_>, kind: &KnownKind) -> Option<Value> {
    let is_toggled = |entry: &Node<'_>| is_wake(*entry) && entry.get("subresource").is_none();
    let mut entries = Vec::new();
    for other in all_entries(fields).filter(|entry| !is_toggled(entry)) {
        entries.push(serde_json::from_str(other.text()).ok()?);
    }
    if !all_entries(fields).any(|entry| is_toggled(&entry)) {
        // The API server drops an entry that owns nothing, and merges old updates but no applies.
        let phantom = json!({format!("f:{PHANTOM_ANNOTATION}"): {}});
        entries.push(json!({
            "manager": WAKE_MANAGER,
            "operation": "Apply",
            "apiVersion": kind.resource.api_version,
            "fieldsType": "FieldsV1",
            "fieldsV1": {"f:metadata": {"f:annotations": phantom}},
        }));
    } else if entries.is_empty() {
        // One empty entry is how a patch clears `managedFields`.
        entries.push(json!({}));
    }
    Some(entries.into())
}

fn all_entries<'a>(fields: &ManagedFields<'a>) -> impl Iterator<Item = Node<'a>> {
    fields.list.into_iter().flat_map(Node::items)
}

fn is_wake(entry: Node<'_>) -> bool {
    entry.string_at(&["manager"]).as_deref() == Some(WAKE_MANAGER)
}
