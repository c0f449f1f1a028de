//! Opens Lists and watch events, down to the objects in them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::documents::read_documents;
use crate::churn::revision::Revision;
use crate::cli::terminal::shown;

/// One piece of news about one object.
pub enum Event {
    Seen(Revision),
    Deleted(Revision),
    /// The API server's reason for ending a watch.
    Failed(String),
}

pub fn is_standard_input(path: &Path) -> bool {
    path == Path::new("-")
}

/// Hands each event in the file to `take`, as soon as its document is complete.
pub fn read(path: &Path, mut take: impl FnMut(Event) -> Result<()>) -> Result<()> {
    let mut name = "standard input".to_owned();
    let mut source: Box<dyn Read> = Box::new(io::stdin());
    if !is_standard_input(path) {
        name = shown(&path.to_string_lossy());
        source = Box::new(File::open(path).with_context(|| format!("cannot open {name}"))?);
    }
    let mut documents = 0;
    let read = read_documents(source, |document| {
        documents += 1;
        let events = unpack(document, Event::Seen)
            .with_context(|| format!("document {documents} is not a Kubernetes object"))?;
        events.into_iter().try_for_each(&mut take)
    });
    read.with_context(|| name.clone())?;
    if documents == 0 {
        bail!("{name} is empty");
    }
    Ok(())
}

/// `event` says what has happened to a bare object.
fn unpack(value: Value, event: fn(Revision) -> Event) -> Result<Vec<Event>> {
    if let Value::Array(items) = value {
        let mut events = Vec::new();
        for item in items {
            events.extend(unpack(item, event)?);
        }
        return Ok(events);
    }
    if !value.is_object() {
        bail!(why_plain_text(value.as_str().unwrap_or_default()));
    }
    if value["kind"].is_null() && value["object"].is_object() {
        return unpack_watch_event(value);
    }
    let item_kind = value["kind"]
        .as_str()
        .and_then(|kind| kind.strip_suffix("List"));
    match item_kind.map(str::to_owned) {
        // A custom kind's own name can end in "List" too, but its objects have names.
        Some(kind) if value["metadata"]["name"].is_null() && value.get("items").is_some() => {
            unpack(items_of(value, &kind), event)
        }
        _ => Ok(vec![event(Revision::new(&value)?)]),
    }
}

/// YAML takes nearly anything for a string, so these mistakes do not show as errors of syntax.
fn why_plain_text(text: &str) -> &'static str {
    if text.contains(":\u{a0}") {
        "a no-break space follows a colon, as in text from a web page; make it a plain space"
    } else if text.starts_with("//") || text.starts_with("/*") {
        "it starts with a comment, which JSON does not allow"
    } else {
        "it is plain text; give kubectl get `-o yaml` or `-o json`"
    }
}

fn unpack_watch_event(mut event: Value) -> Result<Vec<Event>> {
    let object = event["object"].take();
    match event["type"]
        .as_str()
        .context("the watch event has no type")?
    {
        "BOOKMARK" => Ok(Vec::new()),
        "ERROR" => {
            let message = object["message"].as_str().unwrap_or_default();
            Ok(vec![Event::Failed(message.into())])
        }
        "DELETED" => unpack(object, Event::Deleted),
        _ => unpack(object, Event::Seen),
    }
}

/// The API server's own lists state the items' kind and version only once.
fn items_of(mut list: Value, kind: &str) -> Value {
    let mut items = list["items"].take();
    let objects = items.as_array_mut().into_iter().flatten();
    for object in objects.filter_map(Value::as_object_mut) {
        object
            .entry("apiVersion")
            .or_insert_with(|| list["apiVersion"].clone());
        object.entry("kind").or_insert_with(|| kind.into());
    }
    if items.is_null() {
        Value::Array(Vec::new())
    } else {
        items
    }
}
