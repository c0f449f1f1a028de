//! An OpenAPI schema, read into the few keywords that fixpoint needs.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// What controller-gen emits for a `resource.Quantity`. A narrower pattern does not count: it might
/// refuse the canonical spelling, and so fail a write.
pub(super) const QUANTITY_PATTERN: &str = concat!(
    r"^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))",
    r"(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$",
);
pub(super) const QUANTITY_TYPE: &str = "io.k8s.apimachinery.pkg.api.resource.Quantity";

/// The schema of one value. Descriptions, which are most of its bytes, are not kept.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SchemaNode {
    #[serde(rename = "$ref")]
    reference: Option<String>,
    pub all_of: Vec<SchemaNode>,
    pub properties: BTreeMap<String, SchemaNode>,
    #[serde(deserialize_with = "schema_or_flag")]
    pub additional_properties: Option<Box<SchemaNode>>,
    pub items: Option<Box<SchemaNode>>,
    pattern: Option<String>,
    #[serde(rename = "enum")]
    choices: Option<serde::de::IgnoredAny>,
    max_length: Option<u64>,
    #[serde(rename = "x-kubernetes-int-or-string")]
    int_or_string: bool,
    #[serde(rename = "x-kubernetes-list-type")]
    pub list_type: Option<String>,
    #[serde(rename = "x-kubernetes-list-map-keys")]
    pub list_map_keys: Vec<String>,
    #[serde(rename = "x-kubernetes-validations")]
    pub validations: Vec<Validation>,
    #[serde(rename = "x-kubernetes-group-version-kind")]
    pub kinds: Vec<kube::core::GroupVersionKind>,
}

#[derive(Deserialize)]
pub(super) struct Validation {
    pub rule: String,
}

impl SchemaNode {
    pub fn referenced_name(&self) -> Option<&str> {
        self.reference.as_deref()?.rsplit('/').next()
    }

    pub fn is_quantity(&self) -> bool {
        let takes_any_spelling = self.choices.is_none() && self.max_length.is_none();
        let has_pattern = self.int_or_string && self.pattern.as_deref() == Some(QUANTITY_PATTERN);
        (has_pattern && takes_any_spelling) || self.referenced_name() == Some(QUANTITY_TYPE)
    }
}

/// An untagged enum would do, but it copies everything below itself at each level.
fn schema_or_flag<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Box<SchemaNode>>, D::Error> {
    struct SchemaOrFlag;

    impl<'de> Visitor<'de> for SchemaOrFlag {
        type Value = Option<Box<SchemaNode>>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a schema or a boolean")
        }

        fn visit_bool<E>(self, _: bool) -> Result<Self::Value, E> {
            Ok(None)
        }

        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
            Box::deserialize(MapAccessDeserializer::new(map)).map(Some)
        }
    }

    deserializer.deserialize_any(SchemaOrFlag)
}
