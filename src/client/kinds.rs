//! Works out which kind a person means by `deploy`, `Deployment` or `deployments.v1.apps`.

use std::cmp::Reverse;

use anyhow::{Result, anyhow, bail};
use kube::Client;
use kube::core::{ApiResource, GroupVersionKind, Version};

use super::connection::cause_of;
use crate::names::with_group;
use crate::rules::{Match, Schemas};

/// One version of a kind, and what it may be called. The version is empty when only a rule names the kind.
#[derive(Clone)]
pub(crate) struct KnownKind {
    pub resource: ApiResource,
    pub is_cluster_scoped: bool,
    aliases: Vec<String>,
}

impl KnownKind {
    fn new(group: &str, version: &str, kind: &str, plural: Option<&str>) -> Self {
        let kind = GroupVersionKind::gvk(group, version, kind);
        let guessed = || ApiResource::from_gvk(&kind);
        let resource = plural.map_or_else(guessed, |plural| {
            ApiResource::from_gvk_with_plural(&kind, plural)
        });
        Self {
            resource,
            is_cluster_scoped: false,
            aliases: Vec::new(),
        }
    }

    /// Such as `Deployment.apps`, or `Service` in the core group.
    pub fn name(&self) -> String {
        with_group(&self.resource.kind, &self.resource.group)
    }

    fn answers_to(&self, typed: &str) -> bool {
        let ApiResource {
            group,
            version,
            kind,
            plural,
            ..
        } = &self.resource;
        let (name, qualifier) = typed.split_once('.').unwrap_or((typed, ""));
        let qualifiers = ["", group, version, &format!("{version}.{group}")]
            .map(|q| q.eq_ignore_ascii_case(qualifier));
        qualifiers.contains(&true)
            && [kind, plural]
                .into_iter()
                .chain(&self.aliases)
                .any(|known| known.eq_ignore_ascii_case(name))
    }

    /// The kinds that the cluster serves, each group's preferred version first.
    pub async fn served(client: &Client) -> Result<Vec<Self>> {
        let groups = tokio::try_join!(
            client.list_core_api_versions_aggregated(),
            client.list_api_groups_aggregated()
        );
        let (core, named) = groups
            .map_err(|error| anyhow!("cannot list the cluster's kinds: {}", cause_of(&error)))?;
        let mut kinds = Vec::new();
        for group in core.items.into_iter().chain(named.items) {
            let name = group
                .metadata
                .and_then(|metadata| metadata.name)
                .unwrap_or_default();
            for version in group.versions {
                for resource in version.resources {
                    let Some(kind) = resource.response_kind.and_then(|response| response.kind)
                    else {
                        continue;
                    };
                    let version = version.version.as_deref().unwrap_or_default();
                    kinds.push(Self {
                        is_cluster_scoped: resource.scope.as_deref() == Some("Cluster"),
                        aliases: resource
                            .short_names
                            .into_iter()
                            .chain(resource.singular_resource)
                            .collect(),
                        ..Self::new(&name, version, &kind, resource.resource.as_deref())
                    });
                }
            }
        }
        Ok(kinds)
    }

    /// Kubernetes' own kinds, the newest version first, and then those that `matches` name.
    pub fn offline<'a>(matches: impl Iterator<Item = &'a Match>) -> Vec<Self> {
        let shipped = Schemas::shipped()
            .map(|[group, version, kind, plural]| Self::new(group, version, kind, Some(plural)));
        let mut kinds: Vec<_> = shipped.collect();
        kinds.sort_by_key(|known| Reverse(Version::parse(&known.resource.version).priority()));
        let exact = matches.filter(|entry| entry.kind != "*" && !entry.group.starts_with('*'));
        kinds.extend(exact.map(|entry| Self::new(&entry.group, "", &entry.kind, None)));
        kinds
    }

    /// As with kubectl, a bare name that a built-in kind shares with a custom one means the built-in kind.
    pub fn find(typed: &str, among: &[Self]) -> Result<Option<Self>> {
        let found: Vec<_> = among
            .iter()
            .filter(|known| known.answers_to(typed))
            .collect();
        let is_built_in =
            |known: &&&Self| Schemas::ships(&known.resource.group, &known.resource.version);
        let core = found.iter().find(|known| known.resource.group.is_empty());
        if let Some(built_in) = core.or_else(|| found.iter().find(is_built_in)) {
            return Ok(Some((*built_in).clone()));
        }
        let mut names: Vec<_> = found.iter().map(|known| known.name()).collect();
        names.sort();
        names.dedup();
        if names.len() > 1 {
            bail!("{typed:?} could be {}; name one", names.join(" or "));
        }
        Ok(found.first().copied().cloned())
    }

    /// A custom kind that is spelt out in full needs no look-up.
    pub fn spelt_out(typed: &str) -> Option<Self> {
        let (kind, qualifier) = typed.split_once('.')?;
        let is_version = |text: &str| !matches!(Version::parse(text), Version::Nonconformant(_));
        let (version, group) = qualifier
            .split_once('.')
            .filter(|(first, _)| is_version(first))
            .unwrap_or(("", qualifier));
        let is_name = |text: &str| {
            text.bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
        };
        let is_plausible =
            kind.starts_with(|first: char| first.is_ascii_uppercase()) && group.contains('.');
        (is_plausible && is_name(typed))
            .then(|| Self::new(&group.to_lowercase(), version, kind, None))
    }
}
