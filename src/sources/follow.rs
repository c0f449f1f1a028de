//! Lists and watches a cluster-scoped resource, keeping only what is compiled from each object.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fmt::Debug;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures::{Stream, StreamExt};
use kube::core::{ClusterResourceScope, ObjectMeta};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use tokio::time::{sleep, timeout};

use crate::client::{Failure, answer, watch};

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LAST_RETRY: Duration = Duration::from_secs(10);
/// How soon a resource that is not installed is asked for again.
const ABSENT_RETRY: Duration = Duration::from_secs(2);
/// The length of one watch request, and so the time it takes to notice a connection that died silently.
const WATCH_SECONDS: u32 = 60;
const PAGE_TIMEOUT: Duration = Duration::from_secs(60);

/// The `spec` of a resource that fixpoint follows.
pub(crate) trait Followed:
    Clone + Debug + Default + DeserializeOwned + Send + Sync + 'static
{
    type Status: Clone + Debug + Default + DeserializeOwned + Send + Sync;
    type Kept: Send + Sync;
    const GROUP: &str;
    const VERSION: &str;
    const KIND: &str;
    const PLURAL: &str;
    const PAGE_SIZE: u32;

    fn keep(object: Object<Self>) -> Self::Kept;
}

/// What is kept of each object, by name.
pub(crate) type Store<T> = BTreeMap<String, <T as Followed>::Kept>;

#[derive(Clone, Debug, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Object<T: Followed> {
    #[serde(deserialize_with = "identity_only")]
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: T,
    #[serde(default)]
    pub status: T::Status,
}

/// Skips annotations and `managedFields`, which can each be as large as the rest of the object.
fn identity_only<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Identity {
        name: Option<String>,
        uid: Option<String>,
        generation: Option<i64>,
        resource_version: Option<String>,
    }

    let Identity {
        name,
        uid,
        generation,
        resource_version,
    } = Identity::deserialize(deserializer)?;
    Ok(ObjectMeta {
        name,
        uid,
        generation,
        resource_version,
        ..Default::default()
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

pub(crate) fn api<T: Followed>(client: &Client) -> Api<Object<T>> {
    Api::all(client.clone())
}

/// Reads every object once. A resource that is not installed has none.
pub(crate) async fn list<T: Followed>(client: &Client) -> Result<Store<T>, Failure> {
    let mut store = Store::<T>::new();
    // A command can spare more memory than the server, and is further from the cluster.
    let mut events = pin!(events::<T>(client, T::PAGE_SIZE * 8));
    match fill::<T>(&mut events, &mut store).await {
        Err(failure) if failure.code() != Some(404) => Err(failure),
        _ => Ok(store),
    }
}

/// Like [`list`], for the object of one name.
pub(crate) async fn get<T: Followed>(client: &Client, name: &str) -> Result<Store<T>, Failure> {
    let object = answer(api::<T>(client).get_opt(name)).await?;
    Ok(object
        .into_iter()
        .map(|object| (object.name_any(), T::keep(object)))
        .collect())
}

/// Calls `report` with all objects after each change, and with `None` when the watch breaks. Never returns.
pub(crate) async fn follow<T: Followed>(client: Client, mut report: impl FnMut(Option<&Store<T>>)) {
    let mut retry = FIRST_RETRY;
    let mut last_complaint = None;
    loop {
        let started = Instant::now();
        // Left to resume by itself, a watcher stays silent until an object changes. Listing again shows it is back.
        let Err(failure) = follow_until_failure::<T>(&client, &mut report).await;
        if started.elapsed() > Duration::from_secs(WATCH_SECONDS.into()) {
            (retry, last_complaint) = (FIRST_RETRY, None);
        }
        let (cause, resource) = (failure.to_string(), T::PLURAL);
        let is_news = last_complaint.as_ref() != Some(&cause);
        if failure.code() == Some(404) {
            if is_news {
                tracing::info!(resource, "not installed in this cluster; waiting for it");
            }
            report(Some(&Store::<T>::new()));
            sleep(ABSENT_RETRY).await;
        } else {
            // A watch that falls behind etcd's compaction is routine.
            if failure.code() != Some(410) {
                if is_news {
                    tracing::warn!(
                        resource,
                        cause,
                        "cannot watch; keeping what is known and retrying"
                    );
                }
                report(None);
            }
            sleep(retry).await;
            retry = LAST_RETRY.min(retry * 2);
        }
        last_complaint = Some(cause);
    }
}

async fn follow_until_failure<T: Followed>(
    client: &Client,
    report: &mut impl FnMut(Option<&Store<T>>),
) -> Result<Infallible, Failure> {
    let mut store = Store::<T>::new();
    let mut events = pin!(events::<T>(client, T::PAGE_SIZE));
    fill::<T>(&mut events, &mut store).await?;
    loop {
        report(Some(&store));
        match events.next().await.ok_or(Failure::Silence)?? {
            Event::Apply(object) => store.insert(object.name_any(), T::keep(object)),
            Event::Delete(object) => store.remove(&object.name_any()),
            // The watcher lists again only after an error, which has ended this loop by then.
            Event::Init | Event::InitApply(_) | Event::InitDone => return Err(Failure::Silence),
        };
    }
}

fn events<T: Followed>(client: &Client, page_size: u32) -> impl Events<T> + use<T> {
    watch(
        api(client),
        watcher::Config::default()
            .page_size(page_size)
            .timeout(WATCH_SECONDS),
    )
}

trait Events<T: Followed>: Stream<Item = Result<Event<Object<T>>, Failure>> {}
impl<T: Followed, S: Stream<Item = Result<Event<Object<T>>, Failure>>> Events<T> for S {}

/// Takes the initial list from `events`.
async fn fill<T: Followed>(
    events: &mut (impl Events<T> + Unpin),
    store: &mut Store<T>,
) -> Result<(), Failure> {
    loop {
        match timeout(PAGE_TIMEOUT, events.next())
            .await
            .ok()
            .flatten()
            .ok_or(Failure::Silence)??
        {
            Event::InitApply(object) => drop(store.insert(object.name_any(), T::keep(object))),
            Event::InitDone => return Ok(()),
            Event::Init | Event::Apply(_) | Event::Delete(_) => {}
        }
    }
}
