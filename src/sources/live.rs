//! The rules in force, kept current in the background so that no review waits for them.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use kube::Client;
use tokio::sync::watch;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{sleep, timeout};

use super::definitions::Definition;
use super::doubts::notes_on;
use super::files::{Reloader, Texts};
use super::follow::{Store, follow};
use super::knowledge::{ClusterPolicy, Health, Knowledge, Published, Reading, ServedKinds};
use super::openapi::Documents;
use super::policies::WritePolicy;
use super::policy_status;
use crate::client::{KnownKind, one_line};
use crate::rules::Rulebook;

const FILE_POLL: Duration = Duration::from_secs(1);
/// OpenAPI cannot be watched. It changes only with an upgrade or a new aggregated API.
const OPENAPI_POLL: Duration = Duration::from_secs(60);
const OPENAPI_RETRY: Duration = Duration::from_secs(10);
/// Readiness waits for one round. The schemas in the binary stand in for any that it did not bring.
const OPENAPI_ROUND: Duration = Duration::from_secs(15);

/// The rules from policy files and from a cluster, followed as they change. The background work
/// ends when the last clone is dropped.
#[derive(Clone)]
pub struct LiveRules {
    shared: Arc<Shared>,
    _tasks: Arc<JoinSet<()>>,
}

impl LiveRules {
    /// Fails if a policy file is invalid. It does not wait for the cluster: see
    /// [`Self::is_synced`].
    pub async fn start(paths: Vec<PathBuf>, client: Option<Client>) -> Result<Self> {
        let texts = Texts::read(&paths, None)?;
        let knowledge = Knowledge {
            files: texts.policies()?,
            has_cluster: client.is_some(),
            ..Knowledge::default()
        };
        let policies = knowledge.files.len();
        let shared = Arc::new(Shared {
            published: watch::Sender::new(knowledge.publish()),
            knowledge: knowledge.into(),
        });

        let mut tasks = JoinSet::new();
        if !paths.is_empty() {
            tracing::info!(policies, "loaded the policy files");
            tasks.spawn(reload_files(shared.clone(), Reloader::new(paths, texts)));
            tasks.spawn(warn_of_unmatched_files(shared.clone()));
        }
        if let Some(client) = client {
            let (stored, to_report) = watch::channel(Store::<WritePolicy>::new());
            let published = shared.published.subscribe();
            tasks.spawn(follow_definitions(shared.clone(), client.clone()));
            tasks.spawn(follow_built_in_kinds(shared.clone(), client.clone()));
            tasks.spawn(follow_policies(shared.clone(), client.clone(), stored));
            tasks.spawn(policy_status::report(client, to_report, published));
        }
        Ok(Self {
            shared,
            _tasks: Arc::new(tasks),
        })
    }

    /// The rules as they are now.
    pub fn current(&self) -> Arc<Rulebook> {
        self.shared.published.borrow().rulebook.clone()
    }

    /// Whether the cluster has been read once. It stays true through an outage.
    pub fn is_synced(&self) -> bool {
        self.shared.published.borrow().is_synced
    }

    /// What is loaded, and which sources can be read.
    pub fn health(&self) -> Health {
        self.shared.published.borrow().health.clone()
    }

    pub(crate) fn kinds(&self) -> ServedKinds {
        self.shared.published.borrow().kinds.clone()
    }
}

struct Shared {
    knowledge: Mutex<Knowledge>,
    /// This is apart from `knowledge`, so that a review does not wait while a rulebook is built.
    published: watch::Sender<Published>,
}

impl Shared {
    fn knowledge(&self) -> MutexGuard<'_, Knowledge> {
        self.knowledge
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// `change` says whether it changed anything. A new rulebook has cold caches, so an event that
    /// changes nothing should not make one.
    fn update(&self, change: impl FnOnce(&mut Knowledge) -> bool) {
        let mut knowledge = self.knowledge();
        let has_changed = change(&mut knowledge);
        if has_changed {
            self.published.send_replace(knowledge.publish());
        }
    }

    /// Waits until `holds` is true of what is known.
    async fn until(&self, holds: impl Fn(&Knowledge) -> bool) {
        let mut changes = self.published.subscribe();
        while !holds(&self.knowledge()) {
            // This cannot fail while `self` holds the sender.
            let _ = changes.changed().await;
        }
    }
}

async fn reload_files(shared: Arc<Shared>, mut reloader: Reloader) {
    loop {
        sleep(FILE_POLL).await;
        // A hung mount must not block a thread that answers reviews.
        let polled = spawn_blocking(move || (reloader.poll(), reloader)).await;
        let Ok((change, returned)) = polled else {
            return;
        };
        reloader = returned;
        match change {
            Some(Ok(policies)) => shared.update(|knowledge| {
                tracing::info!(policies = policies.len(), "reloaded the policy files");
                knowledge.files = policies;
                knowledge.has_invalid_file = false;
                true
            }),
            Some(Err(cause)) => shared.update(|knowledge| {
                tracing::error!(cause, "keeping the last good policy files");
                knowledge.has_invalid_file = true;
                true
            }),
            None => {}
        }
    }
}

/// A policy in a file has no status, so the log says when it matches nothing.
async fn warn_of_unmatched_files(shared: Arc<Shared>) {
    let mut changes = shared.published.subscribe();
    let mut said = Vec::new();
    loop {
        let Ok(kinds) = (changes.wait_for(|it| it.is_synced).await).map(|it| it.kinds.clone())
        else {
            return;
        };
        let files = shared.knowledge().files.clone();
        let notes = notes_on(&files, kinds.among());
        for cause in notes.iter().filter(|note| !said.contains(*note)) {
            tracing::warn!(cause, "a policy file may not apply");
        }
        said = notes;
        let _ = changes.changed().await;
    }
}

async fn follow_definitions(shared: Arc<Shared>, client: Client) {
    follow::<Definition>(client, |store| {
        let kinds = store.map(|store| store.values().flatten().cloned().collect());
        shared.update(|knowledge| knowledge.definitions.observe(kinds.into()));
    })
    .await;
}

async fn follow_policies(
    shared: Arc<Shared>,
    client: Client,
    to_report: watch::Sender<Store<WritePolicy>>,
) {
    follow::<WritePolicy>(client, |store| {
        let policies = store.map(|store| {
            let compiled = store.values().map(|stored| stored.compiled.as_ref().ok());
            compiled
                .map(|compiled| ClusterPolicy(compiled.map(|it| it.policy.clone())))
                .collect()
        });
        shared.update(|knowledge| knowledge.policies.observe(policies.into()));
        // This comes second, so that a policy which reads `Accepted` is in force on some replica.
        to_report.send_replace(store.cloned().unwrap_or_default());
    })
    .await;
}

/// Polls the schemas and the names of the kinds that no CRD defines.
async fn follow_built_in_kinds(shared: Arc<Shared>, client: Client) {
    // CRDs have documents too, most of the bytes in a large cluster. Those are not fetched.
    shared.until(|it| it.definitions.is_synced).await;
    let mut documents = Documents::default();
    let mut said = Vec::new();
    loop {
        let custom = shared.knowledge().definitions.known.clone();
        let schemas = documents.refresh(&client, |location| location.unless_among(&custom));
        let (problems, served) = tokio::join!(
            timeout(OPENAPI_ROUND, schemas),
            timeout(OPENAPI_ROUND, KnownKind::served(&client))
        );
        let mut problems = problems.unwrap_or_else(|_| vec!["it answers slowly".into()]);
        let served = served.context("discovery answers slowly").flatten();
        problems.extend(served.as_ref().err().map(one_line));
        for cause in problems.iter().filter(|problem| !said.contains(*problem)) {
            tracing::warn!(
                cause,
                "cannot learn all of the cluster's OpenAPI; keeping what is known and retrying"
            );
        }
        let (schemas, pause) = if problems.is_empty() {
            (Reading::Complete(documents.kinds()), OPENAPI_POLL)
        } else {
            (Reading::Partial(documents.kinds()), OPENAPI_RETRY)
        };
        shared.update(|knowledge| {
            let served = served.ok().map(|mut served| {
                // The watch of CRDs knows sooner when one of those goes.
                let defined = &knowledge.definitions.known;
                served.retain(|kind| !defined.iter().any(|it| it.names.resource == kind.resource));
                served
            });
            let has_new_names = knowledge.discovery.observe(served.into());
            let has_new_schemas = knowledge.openapi.observe(schemas);
            has_new_names || has_new_schemas
        });
        said = problems;
        sleep(pause).await;
    }
}
