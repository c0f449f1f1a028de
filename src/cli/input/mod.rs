//! The objects in a file or a stream, as `kubectl get` prints them or as people write them.

mod documents;
mod ending;
mod feed;

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use self::documents::Documents;
pub use self::ending::{Ending, Tail};
use crate::churn::revision::Revision;
use crate::cli::terminal::shown;

pub enum Event {
    Seen(Revision),
    Deleted(Revision),
    /// The API server's reason for ending a watch.
    Failed(String),
}

/// What one document holds.
pub struct Batch {
    pub events: Vec<Event>,
    pub ending: Ending,
    /// The file and the line, for messages.
    pub place: String,
}

pub struct Input {
    name: String,
    documents: Documents,
    is_empty: bool,
}

impl Input {
    /// `-` is standard input, which with `ends_on_interrupt` Ctrl-C ends as if it had been closed.
    pub fn open(path: &Path, ends_on_interrupt: bool) -> Result<Self> {
        let (name, feed) = match path.to_str() {
            Some("-") => (
                "standard input".into(),
                feed::Feed::start(std::io::stdin(), ends_on_interrupt),
            ),
            _ => {
                let name = shown(&path.to_string_lossy());
                let file =
                    std::fs::File::open(path).with_context(|| format!("cannot open {name}"))?;
                (name, feed::Feed::start(file, false))
            }
        };
        Ok(Self {
            name,
            documents: Documents::new(feed),
            is_empty: true,
        })
    }

    /// Waits a few seconds for the rest of a document that has paused.
    pub fn stays_paused(&mut self) -> bool {
        self.documents.stays_paused()
    }

    pub fn next(&mut self) -> Result<Option<Batch>> {
        let Some(document) = self.documents.next().with_context(|| self.name.clone())? else {
            return if self.is_empty {
                bail!("{} is empty", self.name)
            } else {
                Ok(None)
            };
        };
        let (mut events, place) = (Vec::new(), format!("{}: line {}", self.name, document.line));
        self.is_empty = false;
        match document
            .values
            .into_iter()
            .try_for_each(|value| unpack(value, false, &mut events))
        {
            Ok(()) => {}
            Err(_) if document.ending == Ending::Paused => events.clear(),
            Err(cause) if document.ending == Ending::Complete => {
                bail!("{place}: no Kubernetes object: {cause}")
            }
            Err(cause) => bail!("{place}: no Kubernetes object, or one that is cut off: {cause}"),
        }
        Ok(Some(Batch {
            events,
            ending: document.ending,
            place,
        }))
    }
}

/// Opens Lists and watch events.
fn unpack(mut value: Value, is_deleted: bool, events: &mut Vec<Event>) -> Result<()> {
    if let Value::Array(items) = value {
        return items
            .into_iter()
            .try_for_each(|item| unpack(item, is_deleted, events));
    }
    if !value.is_object() {
        bail!("it is plain text; give kubectl get `-o yaml` or `-o json`");
    }
    let item_kind = value["kind"]
        .as_str()
        .and_then(|kind| kind.strip_suffix("List"))
        .map(str::to_owned);
    match (
        item_kind,
        value["type"]
            .as_str()
            .filter(|_| value["kind"].is_null() && value["object"].is_object()),
    ) {
        (_, Some("BOOKMARK")) => {}
        (_, Some("ERROR")) => events.push(Event::Failed(
            value["object"]["message"]
                .as_str()
                .unwrap_or_default()
                .into(),
        )),
        (_, Some(action)) => {
            let is_deleted = action == "DELETED";
            unpack(value["object"].take(), is_deleted, events)?;
        }
        (Some(kind), _) if value["metadata"]["name"].is_null() && value.get("items").is_some() => {
            let mut items = value["items"].take();
            // The API server's own lists say the kind only once.
            for item in items
                .as_array_mut()
                .into_iter()
                .flatten()
                .filter_map(Value::as_object_mut)
            {
                item.entry("apiVersion")
                    .or_insert_with(|| value["apiVersion"].clone());
                item.entry("kind").or_insert_with(|| kind.as_str().into());
            }
            if !items.is_null() {
                unpack(items, is_deleted, events)?;
            }
        }
        _ if value["kind"].is_null() && value["object"].is_object() => {
            bail!("the watch event has no type")
        }
        _ => events.push(Revision::new(&value).map(if is_deleted {
            Event::Deleted
        } else {
            Event::Seen
        })?),
    }
    Ok(())
}
