//! Learns built-in and aggregated kinds from the API server's OpenAPI v3 documents.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures::{StreamExt, stream};
use http_body_util::{BodyExt, Limited};
use kube::Client;
use kube::client::Body;
use kube::core::GroupVersionKind;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::pool::Learnt;
use super::survey::{Budget, Node, survey};
use crate::client::Failure;
use crate::rules::{SchemaFacts, Schemas};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// More than one, so that an aggregated API that hangs does not hold up the others. Few, to save memory.
const CONCURRENT_REQUESTS: usize = 3;
/// Ten times the largest of Kubernetes' own.
const MAX_DOCUMENT_BYTES: usize = 16 << 20;

/// What has been learnt from each document, by group and version.
#[derive(Default)]
pub(super) struct Documents(BTreeMap<(String, String), (Location, Vec<Learnt>)>);

/// What to make of a document.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Skip,
    BuiltIn,
    /// Its kinds come from CRDs, which a document does not say.
    Custom,
}

impl Documents {
    /// Reads the documents that changed, and returns what went wrong. A document that cannot be read keeps what it
    /// said before. Cancelling this loses nothing that was read.
    pub async fn refresh(
        &mut self,
        client: &Client,
        reading: impl Fn(&Location) -> Reading,
    ) -> Vec<String> {
        let mut locations = match index(client).await {
            Ok(locations) => locations,
            Err(error) => return vec![format!("{error:#}")],
        };
        locations.retain(|location| reading(location) != Reading::Skip);
        self.0
            .retain(|key, _| locations.iter().any(|location| location.key() == *key));
        locations.retain(|location| {
            self.0
                .get(&location.key())
                .is_none_or(|(read, _)| read != location)
        });
        let mut problems = Vec::new();
        let fetch = |location| async move { (describe(client, &location).await, location) };
        let mut answers = stream::iter(locations)
            .map(fetch)
            .buffer_unordered(CONCURRENT_REQUESTS);
        while let Some((answer, location)) = answers.next().await {
            match answer {
                Ok(kinds) => {
                    let custom = reading(&location) == Reading::Custom;
                    let learn = |found: Described| {
                        Learnt::new(
                            found.kind,
                            SchemaFacts {
                                custom,
                                ..found.facts
                            },
                        )
                    };
                    let kinds = kinds.into_iter().map(learn).collect();
                    self.0.insert(location.key(), (location, kinds));
                }
                Err(error) => problems.push(format!("{error:#}")),
            }
        }
        problems
    }

    pub fn kinds(&self) -> Vec<Learnt> {
        self.0
            .values()
            .flat_map(|(_, kinds)| kinds)
            .cloned()
            .collect()
    }
}

/// Where one group version's document is.
#[derive(Clone, PartialEq)]
pub(super) struct Location {
    pub group: String,
    pub version: String,
    /// Holds a hash of the document, so it changes when that does.
    url: String,
}

impl Location {
    fn key(&self) -> (String, String) {
        (self.group.clone(), self.version.clone())
    }

    pub fn is_shipped(&self) -> bool {
        Schemas::ships(&self.group, &self.version)
    }

    /// Skips what is already known from CRDs.
    pub fn unless_among(&self, custom: &[Learnt]) -> Reading {
        let is_known = !self.is_shipped() && custom.iter().any(|learnt| self.serves(&learnt.kind));
        if is_known {
            Reading::Skip
        } else {
            Reading::BuiltIn
        }
    }

    fn serves(&self, kind: &GroupVersionKind) -> bool {
        kind.group == self.group && kind.version == self.version
    }
}

/// A kind that can be updated, as its document describes it.
struct Described {
    kind: GroupVersionKind,
    plural: String,
    facts: SchemaFacts,
}

/// The cluster's documents. Kubernetes' own come first, so that a broken aggregated API cannot delay them.
async fn index(client: &Client) -> Result<Vec<Location>> {
    #[derive(Deserialize)]
    struct Index {
        paths: BTreeMap<String, Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        #[serde(rename = "serverRelativeURL")]
        url: String,
    }

    let index: Index = get(client, "/openapi/v3").await?;
    let locate = |(path, entry): (String, Entry)| {
        let (group, version) = match path.split('/').collect::<Vec<_>>()[..] {
            ["api", version] => ("", version),
            ["apis", group, version] => (group, version),
            _ => return None,
        };
        // Only the hash is taken from the answer: behind a proxy, its path has a prefix that the client adds again.
        let query = entry.url.split_once('?').map_or("", |(_, query)| query);
        Some(Location {
            group: group.into(),
            version: version.into(),
            url: format!("/openapi/v3/{path}?{query}"),
        })
    };
    let mut locations: Vec<_> = index.paths.into_iter().filter_map(locate).collect();
    locations.sort_by_key(|location| !location.is_shipped());
    Ok(locations)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    paths: BTreeMap<String, Route>,
    components: Components,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Components {
    schemas: BTreeMap<String, Node>,
}

#[derive(Deserialize)]
struct Route {
    put: Option<Operation>,
}

#[derive(Deserialize)]
struct Operation {
    #[serde(rename = "x-kubernetes-group-version-kind")]
    kind: Option<GroupVersionKind>,
}

async fn describe(client: &Client, location: &Location) -> Result<Vec<Described>> {
    let Document {
        paths,
        components: Components { schemas },
    } = get(client, &location.url).await?;
    let describe = |(path, route): (&String, &Route)| {
        let plural = path.strip_suffix("/{name}")?.rsplit('/').next()?.to_owned();
        // An aggregated server speaks for its own group alone.
        let kind = route
            .put
            .as_ref()?
            .kind
            .clone()
            .filter(|kind| location.serves(kind))?;
        let root = schemas
            .values()
            .find(|schema| schema.kinds.contains(&kind))?;
        let status_subresource = paths.contains_key(&format!("{path}/status"));
        let (mut facts, mut budget) = (
            SchemaFacts {
                status_subresource,
                ..Default::default()
            },
            Budget::default(),
        );
        survey(root, &schemas, &mut budget, &mut facts);
        if budget.exceeded {
            tracing::warn!(
                kind.group,
                kind.kind,
                "the schema is too large or too deep to learn all of it"
            );
        }
        Some(Described {
            kind,
            plural,
            facts,
        })
    };
    Ok(paths.iter().filter_map(describe).collect())
}

async fn get<T: DeserializeOwned>(client: &Client, url: &str) -> Result<T> {
    let read = async {
        let request = hyper::Request::get(url)
            .header("accept", "application/json")
            .body(Body::empty())?;
        let response = client.send(request).await.map_err(Failure::from)?;
        ensure!(response.status().is_success(), "{}", response.status());
        // One buffer, where kube's methods hold three. Reserved whole and shrunk before it is freed, it goes back to
        // the system; grown and dropped, it would make glibc keep megabytes for good.
        let mut bytes = Vec::with_capacity(MAX_DOCUMENT_BYTES);
        let mut body = Limited::new(response.into_body(), MAX_DOCUMENT_BYTES);
        while let Some(frame) = body.frame().await {
            bytes.extend_from_slice(
                &frame
                    .map_err(anyhow::Error::from_boxed)?
                    .into_data()
                    .unwrap_or_default(),
            );
        }
        let parsed = serde_json::from_slice(&bytes);
        bytes.clear();
        bytes.shrink_to(1);
        anyhow::Ok(parsed?)
    };
    let outcome = tokio::time::timeout(REQUEST_TIMEOUT, read)
        .await
        .unwrap_or_else(|_| Err(anyhow!("no answer")));
    outcome.with_context(|| format!("cannot read {}", url.split('?').next().unwrap_or(url)))
}

/// The text of `src/rules/schema/shipped.txt` below its header, as a cluster without CRDs describes itself.
pub async fn describe_builtin_kinds(client: &Client) -> Result<String> {
    let mut blocks = Vec::new();
    for location in index(client).await? {
        for Described {
            kind,
            plural,
            facts,
        } in describe(client, &location).await?
        {
            blocks.push(format!(
                "{} {} {plural}\n{}",
                kind.api_version(),
                kind.kind,
                facts.to_lines()
            ));
        }
    }
    blocks.sort();
    Ok(blocks.concat())
}
