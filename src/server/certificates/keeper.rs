//! Keeps the Secret filled and every `caBundle` in step with it.
//!
//! Each replica runs this, and none leads. Every write names the `resourceVersion` it was based on, so of two that
//! race, one wins and the other adopts its result.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{FutureExt, StreamExt};
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Api, ApiResource, DynamicObject, Patch, PatchParams, PostParams};
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::Certificates;
use super::material::Material;

/// How long every API server gets to notice a new `caBundle` before a certificate depends on it.
const PROPAGATION: Duration = Duration::from_secs(10);
/// Renewal falls due without any event.
const RECHECK: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_secs(3);
/// Keeps a quarrel with another writer of `caBundle` from becoming a hot loop.
const PAUSE: Duration = Duration::from_secs(1);
const ROUND_TIMEOUT: Duration = Duration::from_secs(30);
const MANAGER: &str = "fixpoint";

/// The names under which fixpoint is installed.
#[derive(clap::Args)]
pub(crate) struct Installation {
    /// The namespace of the Service and the Secret
    #[arg(long, env = "POD_NAMESPACE", default_value = "fixpoint-system")]
    namespace: String,
    /// The Service through which the API server calls
    #[arg(long, value_name = "NAME", default_value = "fixpoint")]
    service: String,
    /// The Secret in which replicas share their certificates
    #[arg(long, value_name = "NAME", default_value = "fixpoint-tls")]
    tls_secret: String,
    /// The MutatingWebhookConfiguration whose caBundle to keep current
    #[arg(long, value_name = "NAME", default_value = "zzz-fixpoint")]
    mutating_configuration: String,
    /// The ValidatingWebhookConfiguration whose caBundle to keep current
    #[arg(long, value_name = "NAME", default_value = "fixpoint")]
    validating_configuration: String,
}

pub(super) async fn keep(
    client: kube::Client,
    names: Installation,
    certificates: Arc<Certificates>,
) {
    let mutating = ApiResource::erase::<MutatingWebhookConfiguration>(&());
    let validating = ApiResource::erase::<ValidatingWebhookConfiguration>(&());
    let mut keeper = Keeper {
        secret: Object::new(
            &client,
            ApiResource::erase::<Secret>(&()),
            Some(&names.namespace),
            names.tls_secret,
        ),
        configurations: [
            Object::new(&client, mutating, None, names.mutating_configuration),
            Object::new(&client, validating, None, names.validating_configuration),
        ],
        namespace: names.namespace,
        service: names.service,
        published: None,
        certificates: certificates.clone(),
    };
    // Events only say when to look: a round must read its objects in a certain order.
    let watches = keeper
        .configurations
        .iter()
        .chain([&keeper.secret])
        .map(|object| {
            watcher::watch_object(object.api.clone(), &object.name)
                .default_backoff()
                .boxed()
        });
    let mut changes = futures::stream::select_all(watches);
    loop {
        let result = timeout(ROUND_TIMEOUT, keeper.round())
            .await
            .context("the API server does not answer")
            .flatten();
        let wait = match &result {
            Err(error) if lost_a_race(error) => {
                sleep(PAUSE / 4).await;
                continue;
            }
            Err(_) => RETRY,
            Ok(()) if keeper.trusted_bundle().is_none() => PROPAGATION,
            Ok(()) => RECHECK,
        };
        certificates.report(result);
        sleep(PAUSE).await;
        let _ = timeout(wait, changes.next()).await;
        while let Some(Some(_)) = changes.next().now_or_never() {}
    }
}

fn lost_a_race(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 409)
}

struct Keeper {
    secret: Object,
    configurations: [Object; 2],
    namespace: String,
    service: String,
    /// The bundle that the configurations carry, and since when we know that.
    published: Option<(String, Instant)>,
    certificates: Arc<Certificates>,
}

impl Keeper {
    async fn round(&mut self) -> anyhow::Result<()> {
        // The configurations are read before the Secret. Then a bundle newer than ours makes our patch conflict,
        // and is never overwritten.
        let mut configurations = Vec::new();
        for object in &self.configurations {
            configurations.extend(object.get().await?.map(|found| (object, found)));
        }
        let secret = self.secret.get().await?;
        let stored = secret
            .as_ref()
            .map(|secret| Material::from_secret_data(&secret.data["data"]))
            .unwrap_or_default();

        let trusted = self.trusted_bundle() == Some(&stored.bundle)
            && configurations
                .iter()
                .all(|(_, found)| self.outdated_entries(found, &stored.bundle).is_empty());
        let host = format!("{}.{}.svc", self.service, self.namespace);
        let material = stored.renewed(&host, jiff::Timestamp::now(), trusted);
        let material =
            material.with_context(|| format!("cannot issue a certificate for {host}"))?;
        if material != stored {
            let content = json!({"data": material.to_secret_data()});
            match &secret {
                Some(secret) => self.secret.patch(secret, content).await?,
                None => self.secret.create(content).await?,
            }
            tracing::info!(
                secret = self.secret.name,
                new_ca = material.bundle != stored.bundle,
                "stored certificates"
            );
        }
        self.certificates.serve(material.identity()?);
        self.certificates.current().status.ca_expiry = material.ca_expiry();

        for (object, found) in configurations {
            let entries = self.outdated_entries(&found, &material.bundle);
            if !entries.is_empty() {
                self.published = None;
                object.patch(&found, json!({"webhooks": entries})).await?;
                tracing::info!(configuration = object.name, "set caBundle");
            }
        }
        if self
            .published
            .as_ref()
            .is_none_or(|(bundle, _)| *bundle != material.bundle)
        {
            self.published = Some((material.bundle, Instant::now()));
        }
        Ok(())
    }

    fn trusted_bundle(&self) -> Option<&String> {
        self.published
            .as_ref()
            .filter(|(_, since)| since.elapsed() >= PROPAGATION)
            .map(|(bundle, _)| bundle)
    }

    /// A strategic merge patch for each entry that calls our Service and lacks `bundle`.
    fn outdated_entries(&self, configuration: &DynamicObject, bundle: &str) -> Vec<Value> {
        let bundle = BASE64_STANDARD.encode(bundle);
        let is_outdated = |entry: &&Value| {
            let (client, service) = (&entry["clientConfig"], &entry["clientConfig"]["service"]);
            service["name"] == self.service
                && service["namespace"] == self.namespace
                && client["caBundle"] != bundle
        };
        let entries = configuration.data["webhooks"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(is_outdated);
        entries
            .map(|entry| json!({"name": entry["name"], "clientConfig": {"caBundle": bundle}}))
            .collect()
    }
}

/// One named object. It is handled as plain JSON, so that fields of a newer Kubernetes cannot trip us up.
struct Object {
    api: Api<DynamicObject>,
    resource: ApiResource,
    name: String,
}

impl Object {
    fn new(
        client: &kube::Client,
        resource: ApiResource,
        namespace: Option<&str>,
        name: String,
    ) -> Self {
        let api = match namespace {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
            None => Api::all_with(client.clone(), &resource),
        };
        Self {
            api,
            resource,
            name,
        }
    }

    async fn get(&self) -> anyhow::Result<Option<DynamicObject>> {
        self.api
            .get_opt(&self.name)
            .await
            .with_context(|| format!("cannot read {self}"))
    }

    async fn create(&self, content: Value) -> anyhow::Result<()> {
        let params = PostParams {
            field_manager: Some(MANAGER.into()),
            ..PostParams::default()
        };
        let created = self
            .api
            .create(
                &params,
                &DynamicObject::new(&self.name, &self.resource).data(content),
            )
            .await;
        created.map(drop).with_context(|| {
            format!("{self} is missing and cannot be created; apply the manifests again")
        })
    }

    async fn patch(&self, based_on: &DynamicObject, mut patch: Value) -> anyhow::Result<()> {
        patch["metadata"] = json!({"resourceVersion": based_on.metadata.resource_version});
        let params = PatchParams {
            field_manager: Some(MANAGER.into()),
            ..PatchParams::default()
        };
        let patched = self
            .api
            .patch(&self.name, &params, &Patch::Strategic(patch))
            .await;
        patched
            .map(drop)
            .with_context(|| format!("cannot update {self}"))
    }
}

impl std::fmt::Display for Object {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} {}", self.resource.kind, self.name)
    }
}
