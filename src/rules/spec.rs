//! The `WritePolicy` document. This is a stored format, and its comments are what `kubectl explain` prints.

use serde::{Deserialize, Serialize};

/// Says which differences between two revisions of an object are no real change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct PolicySpec {
    /// The kinds that this policy is for. One matching entry is enough.
    pub r#match: Vec<Match>,
    /// Set to false to leave these kinds without the fixpoint.dev/content-hash annotation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stamp: Option<bool>,
    /// A later rule beats an earlier one, and policies follow each other in name order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Rule>,
}

/// A kind, in all its versions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Match {
    /// The API group, without a version: "" for the core group, "*" for any, "*.example.com" for any under that domain.
    pub group: String,
    /// The kind as objects spell it, such as Deployment, or "*" for any.
    pub kind: String,
    /// Only objects in these namespaces. Leave it out for all objects, cluster-scoped ones included.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespaces: Option<Vec<String>>,
}

/// How to treat the fields at one path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Rule {
    /// The fields, in kubectl's JSONPath without indexes: `a.b`, `[*]`, `*`, `..name`, `["odd.key"]`, `[?(@.type=="Ready")]`.
    pub path: String,
    /// With unordered, quantity, duration, json and delimited, another spelling of the same value is no change.
    /// With volatile, another value is held until it is due. significant and ordered cancel rules of lower rank.
    pub treat_as: TreatAs,
    /// For volatile: how long a value may be held, as a duration such as 5m, or never to hold it for good. The default is 1m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_staleness: Option<String>,
    /// For volatile: only a number or quantity this near to the stored one is volatile. A percentage such as 5%.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tolerance: Option<String>,
    /// For volatile: only text inside the matches of this regular expression is volatile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mask: Option<String>,
    /// For delimited: the text between the items.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub separator: Option<String>,
    /// For delimited: the rule applies only to strings that start with this, and the items follow it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    /// For unordered and quantity: whether a new or changed value is stored in canonical form. By default it is, except
    /// outside status in a server-side apply, or on an object that has a controller owner or that Argo CD tracks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rewrite: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum TreatAs {
    Unordered,
    Ordered,
    Quantity,
    Duration,
    Json,
    Delimited,
    Volatile,
    Significant,
}

impl Match {
    pub fn new(group: &str, kind: &str) -> Self {
        Self {
            group: group.into(),
            kind: kind.into(),
            namespaces: None,
        }
    }

    pub(crate) fn covers(&self, group: &str, kind: &str, namespace: &str) -> bool {
        (self.kind == "*" || self.kind == kind)
            && self
                .group
                .strip_prefix('*')
                .map_or(self.group == group, |suffix| group.ends_with(suffix))
            && self
                .namespaces
                .as_ref()
                .is_none_or(|names| names.iter().any(|name| name == namespace))
    }
}

impl Rule {
    pub fn new(path: &str, treat_as: TreatAs) -> Self {
        let path = path.into();
        Self {
            path,
            treat_as,
            max_staleness: None,
            tolerance: None,
            mask: None,
            separator: None,
            prefix: None,
            rewrite: None,
        }
    }
}
