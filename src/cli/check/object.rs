//! What a check keeps of an object's latest revision.

use std::collections::BTreeSet;

use anyhow::Result;
use kube::ResourceExt;
use kube::api::DynamicObject;

use crate::churn::revision::Revision;
use crate::cli::namespace::to_json;
use crate::client::KnownKind;
use crate::names::WAKE_MANAGER;

const FIXTURES: [&str; 2] = ["configmap/kube-root-ca.crt", "serviceaccount/default"];

pub(super) struct Object {
    /// Its kind's place among those that are watched.
    pub kind: usize,
    pub revision: Revision,
    /// Whether it is woken. The others matter only if one of these owns them.
    pub is_subject: bool,
    /// Their uids.
    pub owners: Vec<String>,
    /// It is a custom resource whose status is missing, or is for an older generation.
    pub awaits_controller: bool,
    /// It has a status, a finalizer or a second writer.
    pub has_been_handled: bool,
}

impl Object {
    /// It starts as no subject.
    pub fn new(object: &DynamicObject, kind_index: usize, kind: &KnownKind) -> Result<Self> {
        let status = &object.data["status"];
        let has_status = status.as_object().is_some_and(|status| !status.is_empty());
        let observed = status["observedGeneration"].as_i64();
        let is_behind = observed.is_some() && observed < object.metadata.generation;
        let expects_status = kind.has_status_subresource && !kind.is_built_in();
        let entries = object.managed_fields().iter();
        let mut writers: BTreeSet<_> = entries.filter_map(|it| it.manager.as_deref()).collect();
        writers.remove(WAKE_MANAGER);
        let owners = object.owner_references().iter();
        Ok(Self {
            kind: kind_index,
            revision: Revision::new(&to_json(object, kind))?,
            is_subject: false,
            owners: owners.map(|owner| owner.uid.clone()).collect(),
            awaits_controller: expects_status && (!has_status || is_behind),
            has_been_handled: has_status || !object.finalizers().is_empty() || writers.len() > 1,
        })
    }

    /// Kubernetes puts these into every namespace, so they are no sign of anything to check.
    pub fn is_fixture(&self) -> bool {
        let id = &self.revision.id;
        id.group().is_empty() && FIXTURES.contains(&id.short().as_str())
    }
}
