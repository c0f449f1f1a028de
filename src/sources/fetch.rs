//! The rules as they are now, read once, for the commands.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use kube::Client;
use kube::core::ApiResource;

use super::definitions::Definition;
use super::files::Texts;
use super::follow::{get, list};
use super::openapi::{Documents, Location, Reading};
use super::policies::WritePolicy;
use super::pool::{Learnt, schemas};
use crate::client::{Failure, reach};
use crate::rules::{Policy, Rulebook};

/// What a server in the same cluster, given the same files, would go by.
#[non_exhaustive]
pub struct Fetched {
    pub rulebook: Rulebook,
    /// What could not be read, and what follows from that. One line each, to show to the user.
    pub notes: Vec<String>,
    /// Each policy with its file, or with none if it is the cluster's.
    pub policies: Vec<(Option<PathBuf>, Arc<Policy>)>,
}

/// Which schemas to fetch. A large cluster has a hundred megabytes of them.
#[derive(Clone, Copy)]
pub(crate) enum Wanted<'a> {
    Everything,
    Kind(&'a ApiResource),
    Nothing,
}

impl Wanted<'_> {
    fn includes(self, group: &str) -> bool {
        matches!(self, Self::Everything) || matches!(self, Self::Kind(kind) if kind.group == group)
    }
}

/// Fails on an invalid file or a cluster that does not answer. What the user may not read becomes a note.
pub async fn fetch_rulebook(client: Option<&Client>, paths: &[PathBuf]) -> Result<Fetched> {
    let fetched = Fetched::from_files(paths)?;
    let Some(client) = client else {
        return Ok(fetched);
    };
    reach(client).await?;
    fetched.with_cluster(client, Wanted::Everything).await
}

impl Fetched {
    pub(crate) fn from_files(paths: &[PathBuf]) -> Result<Self> {
        let policies = Texts::read(paths, None)?
            .compile()?
            .into_iter()
            .map(|(file, policy)| (Some(file), policy));
        Ok(Self::new(policies.collect(), &[], &[], Vec::new()))
    }

    /// Adds the cluster's policies, and the wanted schemas.
    pub(crate) async fn with_cluster(self, client: &Client, wanted: Wanted<'_>) -> Result<Self> {
        let Self {
            mut policies,
            mut notes,
            ..
        } = self;
        let definitions = async {
            match wanted {
                Wanted::Kind(kind) if kind.group.contains('.') => {
                    get::<Definition>(client, &format!("{}.{}", kind.plural, kind.group)).await
                }
                Wanted::Everything => list::<Definition>(client).await,
                _ => Ok(Default::default()),
            }
        };
        let (definitions, stored) = tokio::join!(definitions, list::<WritePolicy>(client));

        let stored = if_permitted(stored).context("cannot list WritePolicies")?;
        if stored.is_none() {
            notes.push("you may not list writepolicies.fixpoint.dev, so the cluster's policies are left out".into());
        }
        for judged in stored.into_iter().flat_map(|store| store.into_values()) {
            match judged.policy {
                Ok(policy) => policies.push((None, policy)),
                Err(cause) => notes.push(format!("skipping an invalid WritePolicy: {cause}")),
            }
        }

        let definitions =
            if_permitted(definitions).context("cannot read CustomResourceDefinitions")?;
        let custom: Option<Vec<_>> =
            definitions.map(|store| store.into_values().flatten().collect());
        let reading = |location: &Location| match &custom {
            _ if !wanted.includes(&location.group) => Reading::Skip,
            Some(custom) => location.unless_among(custom),
            // Few people may read CRDs, but everyone may read their schemas here.
            None if location.group.contains('.') && !location.is_shipped() => Reading::Custom,
            None => Reading::BuiltIn,
        };
        let mut documents = Documents::default();
        let problems = documents.refresh(client, reading).await;
        notes.extend(
            problems
                .iter()
                .map(|problem| format!("some schemas are left out: {problem}")),
        );
        Ok(Self::new(
            policies,
            &documents.kinds(),
            &custom.unwrap_or_default(),
            notes,
        ))
    }

    fn new(
        policies: Vec<(Option<PathBuf>, Arc<Policy>)>,
        openapi: &[Learnt],
        custom: &[Learnt],
        notes: Vec<String>,
    ) -> Self {
        let compiled = policies.iter().map(|(_, policy)| policy.clone()).collect();
        Self {
            rulebook: Rulebook::new(compiled, schemas(openapi, custom)),
            notes,
            policies,
        }
    }
}

fn if_permitted<T>(outcome: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match outcome {
        Err(failure) if failure.code() == Some(403) => Ok(None),
        outcome => outcome.map(Some),
    }
}
