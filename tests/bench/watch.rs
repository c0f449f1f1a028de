//! A bare watch, which costs the API server no list and the benchmark no cache.

use futures::stream::BoxStream;
use futures::{AsyncBufReadExt, StreamExt};
use serde_json::Value;

use crate::support::ControlPlane;

/// The events of the collection at this path, one line each, over a connection of its own.
/// A `since` of "0" starts with an event for each object that exists.
pub async fn lines(plane: &ControlPlane, path: &str, since: &str) -> BoxStream<'static, String> {
    let uri = format!("{path}?watch=true&resourceVersion={since}");
    let request = hyper::Request::get(uri).body(Vec::new()).unwrap();
    let events = plane.client().request_stream(request).await.unwrap();
    events.lines().map(Result::unwrap).boxed()
}

/// The same, parsed.
pub async fn events(plane: &ControlPlane, path: &str, since: &str) -> BoxStream<'static, Value> {
    let lines = lines(plane, path, since).await;
    let parse = |line: String| serde_json::from_str(&line).unwrap();
    lines.map(parse).boxed()
}

/// The name of an event's object.
pub fn name_in(event: &Value) -> &str {
    let name = event["object"]["metadata"]["name"].as_str();
    name.unwrap_or_else(|| panic!("the watch failed: {event}"))
}
