//! Lists and watches objects.

use std::fmt::Debug;

use futures::{Stream, TryStreamExt};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{Config, Event, watcher};
use kube::{Api, Resource};
use serde::de::DeserializeOwned;

use super::errors::Failure;

/// Lists the objects, and then follows their changes. The stream never ends: after a failure it
/// pauses, for longer each time, and then resumes or lists again.
pub(crate) fn watch<K>(
    api: Api<K>,
    config: Config,
) -> impl Stream<Item = Result<Event<K>, Failure>> + Send
where
    K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    watcher(api, config)
        .default_backoff()
        .map_err(Failure::from)
}
