//! Shares one compiled schema among all the kinds and versions that have the same facts.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use kube::core::GroupVersionKind;
use sha2::{Digest, Sha256};

use crate::rules::{Schema, SchemaFacts, Schemas};

/// One version of one kind, and all that is kept of its schema.
#[derive(Clone)]
pub(super) struct Learnt {
    pub kind: GroupVersionKind,
    pub schema: Arc<Schema>,
}

impl Learnt {
    pub fn new(kind: GroupVersionKind, facts: SchemaFacts) -> Self {
        Self {
            kind,
            schema: pooled(facts),
        }
    }
}

impl PartialEq for Learnt {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind && Arc::ptr_eq(&self.schema, &other.schema)
    }
}

fn pooled(facts: SchemaFacts) -> Arc<Schema> {
    static POOL: Mutex<BTreeMap<[u8; 32], Weak<Schema>>> = Mutex::new(BTreeMap::new());
    let digest = Sha256::digest(facts.to_lines()).into();
    let mut pool = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(schema) = pool.get(&digest).and_then(Weak::upgrade) {
        return schema;
    }
    let schema = Arc::new(Schema::new(facts));
    pool.retain(|_, schema| schema.strong_count() > 0);
    pool.insert(digest, Arc::downgrade(&schema));
    schema
}

/// The schemas in the binary, corrected and extended by a cluster's.
pub(super) fn schemas<'a>(
    openapi: &'a [Learnt],
    definitions: impl Iterator<Item = &'a Learnt>,
) -> Schemas {
    // The API server accepts a CRD that names a built-in group and version, but never serves it.
    let served = definitions.filter(|it| !Schemas::ships(&it.kind.group, &it.kind.version));
    let mut schemas = Schemas::offline();
    for Learnt { kind, schema } in openapi.iter().chain(served) {
        schemas.insert(&kind.group, &kind.version, &kind.kind, schema.clone());
    }
    schemas
}
