//! Which writes the API server sends to a mutating webhook, leaving its `matchConditions` aside.

use std::collections::BTreeMap;

use k8s_openapi::api::admissionregistration::v1::MutatingWebhook;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};

use crate::cli::namespace::Namespace;
use crate::client::KnownKind;
use crate::compare::Part;

/// Whether its `namespaceSelector` takes this namespace, or may, if the labels are not known.
pub(super) fn takes_namespace(webhook: &MutatingWebhook, namespace: &Namespace) -> bool {
    let labels = namespace.labels.as_ref();
    labels.is_none_or(|labels| selects(webhook.namespace_selector.as_ref(), labels))
}

pub(super) fn selects(selector: Option<&LabelSelector>, labels: &BTreeMap<String, String>) -> bool {
    let selector = Selector::try_from(selector.cloned().unwrap_or_default());
    selector.is_ok_and(|selector| selector.matches(labels))
}

/// Whether one of its rules takes updates of this part of a namespaced kind.
pub(super) fn takes_updates(webhook: &MutatingWebhook, kind: &KnownKind, part: Part) -> bool {
    let has = |list: &Option<Vec<String>>, wanted: &str| {
        list.iter().flatten().any(|it| it == "*" || it == wanted)
    };
    let subresource = if part == Part::Status { "status" } else { "" };
    let names_resource = |pattern: &String| {
        let (resource, part) = pattern.split_once('/').unwrap_or((pattern, ""));
        (resource == "*" || resource == kind.resource.plural)
            && (part == "*" || part == subresource)
    };
    let exists = part != Part::Status || kind.has_status_subresource;
    exists
        && webhook.rules.iter().flatten().any(|rule| {
            rule.scope.as_deref() != Some("Cluster")
                && has(&rule.operations, "UPDATE")
                && has(&rule.api_groups, &kind.resource.group)
                && rule.resources.iter().flatten().any(names_resource)
        })
}
