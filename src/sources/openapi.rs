//! Learns built-in and aggregated kinds from the API server's OpenAPI v3 documents.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, stream};
use http_body_util::{BodyExt, Limited};
use kube::Client;
use kube::client::Body;
use kube::core::GroupVersionKind;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::definitions::CustomKind;
use super::pool::Learnt;
use super::schema_node::SchemaNode;
use super::survey::{Budget, survey};
use crate::client::{Failure, one_line};
use crate::rules::{SchemaFacts, Schemas};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// An aggregated API that hangs must not hold up the others, but each request costs memory.
const CONCURRENT_REQUESTS: usize = 3;
/// Ten times the largest of Kubernetes' own.
const MAX_DOCUMENT_BYTES: usize = 16 << 20;

/// What has been learnt from each document, by the document's path.
#[derive(Default)]
pub(super) struct Documents(BTreeMap<String, ReadDocument>);

struct ReadDocument {
    location: Location,
    kinds: Vec<Learnt>,
}

/// Whether a document's kinds come from CRDs, which the document does not say.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    BuiltIn,
    Custom,
}

impl Documents {
    /// Reads the documents that have changed and that `origin_of` gives an origin, and returns
    /// what went wrong. A document that cannot be read keeps what it said before. Cancelling this
    /// loses nothing that was read.
    pub async fn refresh(
        &mut self,
        client: &Client,
        origin_of: impl Fn(&Location) -> Option<Origin>,
    ) -> Vec<String> {
        let mut wanted = match index(client).await {
            Ok(locations) => locations,
            Err(error) => return vec![one_line(&error)],
        };
        wanted.retain(|location| origin_of(location).is_some());
        self.0
            .retain(|path, _| wanted.iter().any(|location| location.path == *path));
        wanted.retain(|location| !self.is_current(location));

        let read = |location: Location| {
            let origin = origin_of(&location).unwrap_or(Origin::BuiltIn);
            async move {
                let described = describe(client, &location, origin).await?.into_iter();
                let kinds = described.map(|it| Learnt::new(it.kind, it.facts)).collect();
                anyhow::Ok(ReadDocument { location, kinds })
            }
        };
        let mut answers = stream::iter(wanted)
            .map(read)
            .buffer_unordered(CONCURRENT_REQUESTS);
        let mut problems = Vec::new();
        while let Some(answer) = answers.next().await {
            match answer {
                Ok(document) => {
                    self.0.insert(document.location.path.clone(), document);
                }
                Err(error) => problems.push(one_line(&error)),
            }
        }
        problems
    }

    fn is_current(&self, location: &Location) -> bool {
        let read = self.0.get(&location.path);
        read.is_some_and(|read| read.location == *location)
    }

    pub fn kinds(&self) -> Vec<Learnt> {
        self.0.values().flat_map(|it| &it.kinds).cloned().collect()
    }
}

/// Where one group version's document is.
#[derive(Clone, PartialEq)]
pub(super) struct Location {
    pub group: String,
    pub version: String,
    /// Such as `apis/apps/v1`.
    path: String,
    /// It holds a hash of the document, so it changes when that does.
    query: String,
}

impl Location {
    fn new(path: String, relative_url: &str) -> Option<Self> {
        let (group, version) = match path.split('/').collect::<Vec<_>>()[..] {
            ["api", version] => ("", version),
            ["apis", group, version] => (group, version),
            _ => return None,
        };
        // Behind a proxy the URL's path has a prefix, which the client would add a second time.
        let query = relative_url.split_once('?').map_or("", |(_, query)| query);
        Some(Self {
            group: group.into(),
            version: version.into(),
            query: query.into(),
            path,
        })
    }

    pub fn is_shipped(&self) -> bool {
        Schemas::ships(&self.group, &self.version)
    }

    /// `None` for a document whose kinds are known already from their CRDs.
    pub fn unless_among(&self, custom: &[CustomKind]) -> Option<Origin> {
        let is_known = !self.is_shipped() && custom.iter().any(|it| self.serves(&it.learnt.kind));
        (!is_known).then_some(Origin::BuiltIn)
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

/// The cluster's documents. Kubernetes' own come first, so that a broken aggregated API cannot
/// delay them.
async fn index(client: &Client) -> Result<Vec<Location>> {
    #[derive(Deserialize)]
    struct Index {
        paths: BTreeMap<String, Link>,
    }
    #[derive(Deserialize)]
    struct Link {
        #[serde(rename = "serverRelativeURL")]
        url: String,
    }

    let index: Index = get(client, "/openapi/v3").await?;
    let links = index.paths.into_iter();
    let mut locations: Vec<_> = links
        .filter_map(|(path, link)| Location::new(path, &link.url))
        .collect();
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
    schemas: BTreeMap<String, SchemaNode>,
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

impl Document {
    /// The kind that a route updates, if it is the route of a whole object.
    fn describe(&self, path: &str, route: &Route, origin: Origin) -> Option<Described> {
        let plural = path.strip_suffix("/{name}")?.rsplit('/').next()?;
        let kind = route.put.as_ref()?.kind.clone()?;
        let schemas = &self.components.schemas;
        let root = schemas.values().find(|it| it.kinds.contains(&kind))?;
        let mut facts = SchemaFacts {
            status_subresource: self.paths.contains_key(&format!("{path}/status")),
            custom: origin == Origin::Custom,
            ..SchemaFacts::default()
        };
        let mut budget = Budget::default();
        survey(root, schemas, &mut budget, &mut facts);
        if budget.is_exceeded {
            tracing::warn!(
                kind.group,
                kind.kind,
                "the schema is too large or too deep to learn all of it"
            );
        }
        Some(Described {
            kind,
            plural: plural.into(),
            facts,
        })
    }
}

async fn describe(client: &Client, location: &Location, origin: Origin) -> Result<Vec<Described>> {
    let url = format!("/openapi/v3/{}?{}", location.path, location.query);
    let document: Document = get(client, &url).await?;
    let routes = document.paths.iter();
    let described = routes.filter_map(|(path, route)| document.describe(path, route, origin));
    // An aggregated server speaks for its own group alone.
    Ok(described.filter(|it| location.serves(&it.kind)).collect())
}

async fn get<T: DeserializeOwned>(client: &Client, url: &str) -> Result<T> {
    let path = url.split_once('?').map_or(url, |(path, _)| path);
    let outcome = tokio::time::timeout(REQUEST_TIMEOUT, download(client, url)).await;
    let outcome = outcome.context("no answer").flatten();
    outcome.with_context(|| format!("cannot read {path}"))
}

/// This holds one copy of the document, where kube's own methods hold three.
async fn download<T: DeserializeOwned>(client: &Client, url: &str) -> Result<T> {
    let request = hyper::Request::get(url)
        .header("accept", "application/json")
        .body(Body::empty())?;
    let response = client.send(request).await.map_err(Failure::from)?;
    ensure!(response.status().is_success(), "{}", response.status());
    // glibc keeps megabytes for good after a large buffer has grown and been freed. One that is
    // reserved whole, and shrunk before it is freed, goes back to the system.
    let mut bytes = Vec::with_capacity(MAX_DOCUMENT_BYTES);
    let mut body = Limited::new(response.into_body(), MAX_DOCUMENT_BYTES);
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(anyhow::Error::from_boxed)?;
        bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
    }
    let parsed = serde_json::from_slice(&bytes);
    bytes.clear();
    bytes.shrink_to(1);
    Ok(parsed?)
}

/// The text of `src/rules/schema/shipped.txt` below its header, from a cluster without CRDs.
pub async fn describe_builtin_kinds(client: &Client) -> Result<String> {
    let mut blocks = Vec::new();
    for location in index(client).await? {
        for found in describe(client, &location, Origin::BuiltIn).await? {
            let (api_version, facts) = (found.kind.api_version(), found.facts.to_lines());
            let (kind, plural) = (found.kind.kind, found.plural);
            blocks.push(format!("{api_version} {kind} {plural}\n{facts}"));
        }
    }
    blocks.sort();
    Ok(blocks.concat())
}
