//! Learns custom kinds from their CustomResourceDefinitions.

use std::collections::BTreeMap;

use kube::core::GroupVersionKind;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::follow::{Followed, Object};
use super::pool::Learnt;
use super::survey::{Budget, Node, survey};
use crate::rules::SchemaFacts;

/// A CRD's `spec`, less everything that fixpoint does not read.
#[derive(Clone, Debug, Default, Deserialize)]
pub(super) struct Definition {
    group: String,
    versions: Vec<Version>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Version {
    name: String,
    served: bool,
    subresources: Subresources,
    /// Parsed later, so that a schema which cannot be read costs its own kind and not the whole list.
    schema: Option<Box<RawValue>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct Subresources {
    status: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct Validation {
    #[serde(default, rename = "openAPIV3Schema")]
    root: Node,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Status {
    accepted_names: Names,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Names {
    kind: String,
}

impl Followed for Definition {
    type Status = Status;
    type Kept = Vec<Learnt>;
    const GROUP: &str = "apiextensions.k8s.io";
    const VERSION: &str = "v1";
    const KIND: &str = "CustomResourceDefinition";
    const PLURAL: &str = "customresourcedefinitions";
    // A single CRD can weigh a megabyte, and a page is in memory whole.
    const PAGE_SIZE: u32 = 4;

    fn keep(crd: Object<Self>) -> Vec<Learnt> {
        // Of two CRDs that claim one kind, only the one that is served has the name accepted.
        let (group, kind) = (crd.spec.group, crd.status.accepted_names.kind);
        let served = crd
            .spec
            .versions
            .into_iter()
            .filter(|version| version.served && !kind.is_empty());
        let mut budget = Budget::default();
        let learn = |version: Version| {
            let status_subresource = version.subresources.status.is_some();
            let mut facts = SchemaFacts {
                status_subresource,
                custom: true,
                ..Default::default()
            };
            match serde_json::from_str::<Validation>(
                version.schema.as_deref().map_or("{}", RawValue::get),
            ) {
                Ok(schema) => survey(&schema.root, &BTreeMap::new(), &mut budget, &mut facts),
                // The API server has validated it, so only its depth can be at fault.
                Err(_) => budget.exceeded = true,
            }
            Learnt::new(GroupVersionKind::gvk(&group, &version.name, &kind), facts)
        };
        let kinds = served.map(learn).collect();
        if budget.exceeded {
            tracing::warn!(
                crd = crd.metadata.name,
                "the schema is too large or too deep to learn all of it"
            );
        }
        kinds
    }
}
