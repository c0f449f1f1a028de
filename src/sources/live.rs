//! The rules in force, kept current in the background so that no review waits for them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use kube::Client;
use tokio::sync::watch;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{sleep, timeout};

use super::definitions::Definition;
use super::files::{Reloader, Texts};
use super::follow::{Followed, Store, follow};
use super::openapi::Documents;
use super::policies::{self, WritePolicy};
use super::pool::{Learnt, schemas};
use crate::rules::{Policy, Rulebook};

const FILE_POLL: Duration = Duration::from_secs(1);
/// OpenAPI cannot be watched. It changes only with an upgrade or a new aggregated API.
const OPENAPI_POLL: Duration = Duration::from_secs(60);
const OPENAPI_RETRY: Duration = Duration::from_secs(10);
/// Readiness waits for one round, and the schemas in the binary stand in for whatever that did not bring.
const OPENAPI_ROUND: Duration = Duration::from_secs(15);

/// The background work ends when the last clone is dropped.
#[derive(Clone)]
pub struct LiveRules {
    shared: Arc<Shared>,
    _tasks: Arc<JoinSet<()>>,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Health {
    pub file_policies: usize,
    /// 1 while the files hold an error, and their last good policies stay in force.
    pub invalid_file_policies: usize,
    pub cluster_policies: usize,
    pub invalid_cluster_policies: usize,
    /// Each version of a kind counts.
    pub schema_kinds: usize,
    /// Whether each source in the cluster can be read now.
    pub watches: Vec<(&'static str, bool)>,
}

impl LiveRules {
    /// Fails if a policy file is invalid. It does not wait for the cluster: see [`Self::is_synced`].
    pub async fn start(paths: Vec<PathBuf>, client: Option<Client>) -> Result<Self> {
        let texts = Texts::read(&paths, None)?;
        let sources = Sources {
            files: texts.policies()?,
            has_cluster: client.is_some(),
            ..Default::default()
        };
        let policies = sources.files.len();
        let shared = Arc::new(Shared {
            published: watch::Sender::new(sources.publish()),
            sources: sources.into(),
        });

        let mut tasks = JoinSet::new();
        if !paths.is_empty() {
            tracing::info!(policies, "loaded the policy files");
            tasks.spawn(reload_files(shared.clone(), Reloader::new(paths, texts)));
        }
        if let Some(client) = client {
            let (judged, to_report) = watch::channel(BTreeMap::new());
            tasks.spawn(follow_definitions(shared.clone(), client.clone()));
            tasks.spawn(follow_openapi(shared.clone(), client.clone()));
            tasks.spawn(follow_policies(shared.clone(), client.clone(), judged));
            tasks.spawn(policies::report(client, to_report));
        }
        Ok(Self {
            shared,
            _tasks: Arc::new(tasks),
        })
    }

    pub fn current(&self) -> Arc<Rulebook> {
        self.shared.published.borrow().rulebook.clone()
    }

    /// Whether the cluster has been read once. It stays true through an outage.
    pub fn is_synced(&self) -> bool {
        self.shared.published.borrow().synced
    }

    pub fn health(&self) -> Health {
        self.shared.published.borrow().health.clone()
    }
}

struct Shared {
    sources: Mutex<Sources>,
    /// Apart from `sources`, so that a review does not wait while a rulebook is built.
    published: watch::Sender<Published>,
}

impl Shared {
    fn sources(&self) -> MutexGuard<'_, Sources> {
        self.sources.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `change` says whether it changed anything. A new rulebook has cold caches, so most events should not make one.
    fn update(&self, change: impl FnOnce(&mut Sources) -> bool) {
        let mut sources = self.sources();
        if change(&mut sources) {
            self.published.send_replace(sources.publish());
        }
    }
}

struct Published {
    rulebook: Arc<Rulebook>,
    synced: bool,
    health: Health,
}

#[derive(Default)]
struct Sources {
    has_cluster: bool,
    files: Vec<Arc<Policy>>,
    files_invalid: bool,
    policies: Source<Verdict>,
    definitions: Source<Learnt>,
    openapi: Source<Learnt>,
}

impl Sources {
    fn publish(&self) -> Published {
        let valid: Vec<_> = self
            .policies
            .known
            .iter()
            .filter_map(|verdict| verdict.0.clone())
            .collect();
        let schemas = schemas(&self.openapi.known, &self.definitions.known);
        let watches = [
            (Definition::PLURAL, self.definitions.healthy),
            (WritePolicy::PLURAL, self.policies.healthy),
            ("openapi", self.openapi.healthy),
        ];
        let health = Health {
            file_policies: self.files.len(),
            invalid_file_policies: self.files_invalid.into(),
            cluster_policies: valid.len(),
            invalid_cluster_policies: self.policies.known.len() - valid.len(),
            schema_kinds: schemas.count(),
            watches: watches.into_iter().filter(|_| self.has_cluster).collect(),
        };
        Published {
            rulebook: Arc::new(Rulebook::new([self.files.clone(), valid].concat(), schemas)),
            synced: !self.has_cluster
                || (self.policies.synced && self.definitions.synced && self.openapi.synced),
            health,
        }
    }
}

/// A cluster's policy, or `None` for an invalid one.
struct Verdict(Option<Arc<Policy>>);

impl PartialEq for Verdict {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }
}

struct Source<T> {
    known: Vec<T>,
    synced: bool,
    healthy: bool,
}

impl<T> Default for Source<T> {
    fn default() -> Self {
        Self {
            known: Vec::new(),
            synced: false,
            healthy: false,
        }
    }
}

impl<T: PartialEq> Source<T> {
    /// Takes a new reading, or keeps the last one when there is none. Says whether that changed anything.
    fn observe(&mut self, reading: Option<Vec<T>>, healthy: bool) -> bool {
        let mut changed = std::mem::replace(&mut self.healthy, healthy) != healthy;
        if let Some(known) = reading {
            changed |= !self.synced || self.known != known;
            (self.known, self.synced) = (known, true);
        }
        changed
    }
}

async fn reload_files(shared: Arc<Shared>, mut reloader: Reloader) {
    loop {
        sleep(FILE_POLL).await;
        let Ok((outcome, returned)) = spawn_blocking(move || (reloader.poll(), reloader)).await
        else {
            return;
        };
        reloader = returned;
        let Some(outcome) = outcome else { continue };
        match &outcome {
            Ok(policies) => tracing::info!(policies = policies.len(), "reloaded the policy files"),
            Err(cause) => tracing::error!(cause, "keeping the last good policy files"),
        }
        shared.update(|sources| {
            sources.files_invalid = outcome.map(|policies| sources.files = policies).is_err();
            true
        });
    }
}

async fn follow_definitions(shared: Arc<Shared>, client: Client) {
    follow::<Definition>(client, |store| {
        let kinds = store.map(|store| store.values().flatten().cloned().collect());
        shared.update(|sources| sources.definitions.observe(kinds, store.is_some()));
    })
    .await;
}

async fn follow_policies(
    shared: Arc<Shared>,
    client: Client,
    to_report: watch::Sender<Store<WritePolicy>>,
) {
    follow::<WritePolicy>(client, |store| {
        let verdicts = store.map(|store| {
            store
                .values()
                .map(|judged| Verdict(judged.policy.clone().ok()))
                .collect()
        });
        shared.update(|sources| sources.policies.observe(verdicts, store.is_some()));
        // Only now, so that a policy which reads `Accepted` is in force on at least one replica.
        to_report.send_replace(store.cloned().unwrap_or_default());
    })
    .await;
}

async fn follow_openapi(shared: Arc<Shared>, client: Client) {
    // CRDs have documents too, most of the bytes in a large cluster. Knowing the CRDs saves fetching those.
    let mut changes = shared.published.subscribe();
    while !shared.sources().definitions.synced && changes.changed().await.is_ok() {}

    let mut documents = Documents::default();
    let mut last_problems = Vec::new();
    loop {
        let custom = shared.sources().definitions.known.clone();
        let round = documents.refresh(&client, |location| location.unless_among(&custom));
        let problems = timeout(OPENAPI_ROUND, round)
            .await
            .unwrap_or_else(|_| vec!["it answers slowly".into()]);
        for cause in problems
            .iter()
            .filter(|problem| !last_problems.contains(*problem))
        {
            tracing::warn!(
                cause,
                "cannot learn all of the cluster's OpenAPI; keeping what is known and retrying"
            );
        }
        shared.update(|sources| {
            sources
                .openapi
                .observe(Some(documents.kinds()), problems.is_empty())
        });
        sleep(if problems.is_empty() {
            OPENAPI_POLL
        } else {
            OPENAPI_RETRY
        })
        .await;
        last_problems = problems;
    }
}
