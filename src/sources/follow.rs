//! Lists and watches a cluster-scoped resource, keeping only what is compiled from each object.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fmt::Debug;
use std::time::{Duration, Instant};

use futures::stream::{BoxStream, StreamExt};
use kube::core::{ClusterResourceScope, ObjectMeta};
use kube::runtime::watcher::{Config, Event};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use tokio::time::{sleep, timeout};

use crate::client::{Failure, answer, watch};
use crate::names::STAMP_REQUEST_ANNOTATION;

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LAST_RETRY: Duration = Duration::from_secs(10);
/// How soon a resource that is not installed is asked for again.
const ABSENT_RETRY: Duration = Duration::from_secs(2);
/// The length of one watch request, and so the time it takes to notice a dead connection.
const WATCH_SECONDS: u32 = 60;
const PAGE_TIMEOUT: Duration = Duration::from_secs(60);

/// The `spec` of a resource that fixpoint follows.
pub(super) trait Followed:
    Clone + Debug + Default + DeserializeOwned + Send + Sync + 'static
{
    type Status: Clone + Debug + Default + DeserializeOwned + Send + Sync;
    type Kept: Send + Sync;
    const GROUP: &str;
    const VERSION: &str;
    const KIND: &str;
    const PLURAL: &str;
    const PAGE_SIZE: u32;

    /// Compiles an object into the little that stays in memory.
    fn keep(object: Object<Self>) -> Self::Kept;
}

/// What is kept of each object, by name.
pub(super) type Store<T> = BTreeMap<String, <T as Followed>::Kept>;

/// A followed object as it arrives.
#[derive(Clone, Debug, Deserialize)]
#[serde(bound = "")]
pub(super) struct Object<T: Followed> {
    #[serde(deserialize_with = "lean_metadata")]
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: T,
    #[serde(default)]
    pub status: T::Status,
}

/// Drops `managedFields` and other tools' annotations, which can be as large as all the rest.
fn lean_metadata<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Lean {
        name: Option<String>,
        uid: Option<String>,
        generation: Option<i64>,
        resource_version: Option<String>,
        annotations: Option<BTreeMap<String, String>>,
    }

    let lean = Lean::deserialize(deserializer)?;
    let mut annotations = lean.annotations.unwrap_or_default();
    annotations.retain(|key, _| key == STAMP_REQUEST_ANNOTATION);
    Ok(ObjectMeta {
        name: lean.name,
        uid: lean.uid,
        generation: lean.generation,
        resource_version: lean.resource_version,
        annotations: Some(annotations),
        ..ObjectMeta::default()
    })
}

impl<T: Followed> Resource for Object<T> {
    type DynamicType = ();
    type Scope = ClusterResourceScope;

    fn kind(_: &()) -> Cow<'_, str> {
        T::KIND.into()
    }

    fn group(_: &()) -> Cow<'_, str> {
        T::GROUP.into()
    }

    fn version(_: &()) -> Cow<'_, str> {
        T::VERSION.into()
    }

    fn plural(_: &()) -> Cow<'_, str> {
        T::PLURAL.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

pub(super) fn api<T: Followed>(client: &Client) -> Api<Object<T>> {
    Api::all(client.clone())
}

/// Reads every object once. A resource that is not installed has none.
pub(super) async fn list<T: Followed>(client: &Client) -> Result<Store<T>, Failure> {
    // A command can spare more memory than the server, and is further from the cluster.
    let mut events = events::<T>(client, T::PAGE_SIZE * 8);
    match first_list(&mut events).await {
        Err(failure) if failure.is_not_found() => Ok(Store::<T>::new()),
        outcome => outcome,
    }
}

/// Like [`list`], for the object of one name.
pub(super) async fn get<T: Followed>(client: &Client, name: &str) -> Result<Store<T>, Failure> {
    let found = answer(api::<T>(client).get_opt(name)).await?.into_iter();
    Ok(found.map(|it| (it.name_any(), T::keep(it))).collect())
}

/// Calls `report` with all objects after each change, and with `None` when the watch breaks. It
/// never returns.
pub(super) async fn follow<T: Followed>(client: Client, mut report: impl FnMut(Option<&Store<T>>)) {
    let resource = T::PLURAL;
    let mut retry = FIRST_RETRY;
    let mut last_cause = String::new();
    loop {
        let started = Instant::now();
        // A watch that resumes by itself is silent until an object changes. A new list shows at
        // once that it works again.
        let Err(failure) = follow_until_failure::<T>(&client, &mut report).await;
        if started.elapsed() > Duration::from_secs(WATCH_SECONDS.into()) {
            retry = FIRST_RETRY;
            last_cause.clear();
        }
        let cause = failure.to_string();
        let is_news = cause != last_cause;
        match failure.code() {
            Some(404) => {
                if is_news {
                    tracing::info!(resource, "not installed in this cluster; waiting for it");
                }
                report(Some(&Store::<T>::new()));
                retry = ABSENT_RETRY;
            }
            // The API server routinely ends a watch that has fallen behind etcd's compaction.
            Some(410) => {}
            _ => {
                if is_news {
                    let message = "cannot watch; keeping what is known and retrying";
                    tracing::warn!(resource, cause, "{message}");
                }
                report(None);
            }
        }
        last_cause = cause;
        sleep(retry).await;
        retry = LAST_RETRY.min(retry * 2);
    }
}

async fn follow_until_failure<T: Followed>(
    client: &Client,
    report: &mut impl FnMut(Option<&Store<T>>),
) -> Result<Infallible, Failure> {
    let mut events = events::<T>(client, T::PAGE_SIZE);
    let mut store = first_list(&mut events).await?;
    loop {
        report(Some(&store));
        match next(&mut events).await? {
            Event::Apply(object) => store.insert(object.name_any(), T::keep(object)),
            Event::Delete(object) => store.remove(&object.name_any()),
            // The watch lists again only after an error, which has ended this loop by then.
            Event::Init | Event::InitApply(_) | Event::InitDone => return Err(Failure::Silence),
        };
    }
}

type Events<T> = BoxStream<'static, Result<Event<Object<T>>, Failure>>;

fn events<T: Followed>(client: &Client, page_size: u32) -> Events<T> {
    let config = Config::default().page_size(page_size);
    watch(api(client), config.timeout(WATCH_SECONDS)).boxed()
}

async fn next<T: Followed>(events: &mut Events<T>) -> Result<Event<Object<T>>, Failure> {
    events.next().await.unwrap_or(Err(Failure::Silence))
}

/// Takes the initial list from `events`.
async fn first_list<T: Followed>(events: &mut Events<T>) -> Result<Store<T>, Failure> {
    let mut store = Store::<T>::new();
    loop {
        let event = timeout(PAGE_TIMEOUT, next(events)).await;
        match event.unwrap_or(Err(Failure::Silence))? {
            Event::InitApply(object) => {
                store.insert(object.name_any(), T::keep(object));
            }
            Event::InitDone => return Ok(store),
            Event::Init | Event::Apply(_) | Event::Delete(_) => {}
        }
    }
}
