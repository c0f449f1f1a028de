//! Learns custom kinds from their CustomResourceDefinitions.

use std::collections::BTreeMap;

use kube::ResourceExt;
use kube::core::GroupVersionKind;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::follow::{Followed, Object};
use super::pool::Learnt;
use super::schema_node::SchemaNode;
use super::survey::{Budget, survey};
use crate::client::KnownKind;
use crate::names::STAMP_REQUEST_ANNOTATION;
use crate::rules::SchemaFacts;

/// A CRD's `spec`, less everything that fixpoint does not read.
#[derive(Clone, Debug, Default, Deserialize)]
pub(super) struct Definition {
    group: String,
    scope: String,
    versions: Vec<Version>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Version {
    name: String,
    served: bool,
    subresources: Subresources,
    /// This is parsed later, so that a schema which cannot be read does not fail the whole list.
    schema: Option<Box<RawValue>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct Subresources {
    status: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct Validation {
    #[serde(default, rename = "openAPIV3Schema")]
    root: SchemaNode,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Status {
    accepted_names: Names,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Names {
    kind: String,
    plural: String,
    singular: String,
    short_names: Vec<String>,
}

/// One served version of a CRD.
#[derive(Clone, PartialEq)]
pub(super) struct CustomKind {
    pub names: KnownKind,
    pub learnt: Learnt,
}

impl Followed for Definition {
    type Status = Status;
    type Kept = Vec<CustomKind>;
    const GROUP: &str = "apiextensions.k8s.io";
    const VERSION: &str = "v1";
    const KIND: &str = "CustomResourceDefinition";
    const PLURAL: &str = "customresourcedefinitions";
    // A single CRD can weigh a megabyte, and a page is in memory whole.
    const PAGE_SIZE: u32 = 4;

    fn keep(crd: Object<Self>) -> Vec<CustomKind> {
        // Of two CRDs that claim one kind, only the one that is served has the name accepted.
        let kind = &crd.status.accepted_names.kind;
        if kind.is_empty() {
            return Vec::new();
        }
        let mut budget = Budget::default();
        let mut kinds = Vec::new();
        for version in crd.spec.versions.iter().filter(|version| version.served) {
            let names = GroupVersionKind::gvk(&crd.spec.group, &version.name, kind);
            kinds.push(CustomKind {
                names: names_of(&crd, version),
                learnt: Learnt::new(names, facts_of(&crd, version, &mut budget)),
            });
        }
        if budget.is_exceeded {
            tracing::warn!(
                crd = crd.metadata.name,
                "the schema is too large or too deep to learn all of it"
            );
        }
        kinds
    }
}

fn names_of(crd: &Object<Definition>, version: &Version) -> KnownKind {
    let names = &crd.status.accepted_names;
    let mut aliases = names.short_names.clone();
    aliases.push(names.singular.clone());
    let plural = Some(names.plural.as_str());
    KnownKind {
        is_cluster_scoped: crd.spec.scope == "Cluster",
        has_status_subresource: version.subresources.status.is_some(),
        aliases,
        ..KnownKind::new(&crd.spec.group, &version.name, &names.kind, plural)
    }
}

fn facts_of(crd: &Object<Definition>, version: &Version, budget: &mut Budget) -> SchemaFacts {
    let request = crd.annotations().get(STAMP_REQUEST_ANNOTATION);
    let mut facts = SchemaFacts {
        status_subresource: version.subresources.status.is_some(),
        asks_for_stamp: request.is_some_and(|value| value == "true"),
        custom: true,
        ..SchemaFacts::default()
    };
    let schema = version.schema.as_deref().map_or("{}", RawValue::get);
    match serde_json::from_str::<Validation>(schema) {
        Ok(schema) => survey(&schema.root, &BTreeMap::new(), budget, &mut facts),
        // The API server has validated the schema, so only its depth can be at fault.
        Err(_) => budget.is_exceeded = true,
    }
    facts
}
