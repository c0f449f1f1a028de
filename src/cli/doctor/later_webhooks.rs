//! Mutating webhooks that run after fixpoint's.
//!
//! One that adds something new to each write, such as a time, turns a held write back into a
//! stored one, and that write has lost its volatile values.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration};
use kube::{Api, ResourceExt};
use serde_json::json;

use super::dry_run::DryRun;
use super::finding::{Finding, Topic, listed};
use super::installation::MUTATING_CONFIGURATION;
use super::matching::{selects, takes_namespace, takes_updates};
use super::patient::Patient;
use crate::churn::change::Change;
use crate::churn::revision::Revision;
use crate::churn::step::Step;
use crate::cli::namespace::{Metadata, Namespace, kubectl_name, to_json};
use crate::client::{KnownKind, answer};
use crate::compare::{Class, Part};
use crate::rules::Rulebook;

const LATER_WEBHOOKS: Topic = Topic("laterWebhooks");
/// Each costs a list for every kind that the webhook takes.
const MAX_NAMESPACES: usize = 5;
const MAX_SAMPLES: usize = 20;
/// How often to try on an object that others keep writing.
const ATTEMPTS: usize = 10;
/// A time that counts whole seconds is another by then.
const BETWEEN_TRIES: Duration = Duration::from_millis(1100);

/// A write that a later webhook would be sent.
struct Sample<'a> {
    namespace: &'a Namespace,
    kind: &'a KnownKind,
    name: String,
    part: Part,
}

/// The webhooks are tried on objects in `namespaces`.
pub(super) async fn examine(
    patient: &Patient,
    namespaces: &[&Namespace],
    rulebook: &Rulebook,
) -> Vec<Finding> {
    let api = Api::<MutatingWebhookConfiguration>::all(patient.client.clone());
    let configurations = match answer(api.list(&Default::default())).await {
        Ok(list) => list.items,
        Err(failure) => return vec![LATER_WEBHOOKS.unknown(failure)],
    };
    let mut findings = Vec::new();
    // The API server calls configurations in the order of their names.
    let is_later = |it: &&MutatingWebhookConfiguration| *it.name_any() > *MUTATING_CONFIGURATION;
    for configuration in configurations.iter().filter(is_later) {
        let name = configuration.name_any();
        let mut webhooks: Vec<_> = configuration.webhooks.iter().flatten().collect();
        webhooks.retain(|webhook| {
            namespaces.iter().any(|it| takes_namespace(webhook, it))
                && patient
                    .kinds
                    .iter()
                    .any(|kind| part_taken(webhook, kind).is_some())
        });
        if webhooks.is_empty() {
            continue;
        }
        let mut samples = Vec::new();
        for webhook in webhooks {
            samples.extend(samples_for(patient, webhook, namespaces).await);
        }
        let tries = samples
            .iter()
            .map(|it| it.restless_fields(patient, rulebook));
        let fields: BTreeSet<_> = join_all(tries).await.into_iter().flatten().collect();
        let rename = format!("rename {name} so that it sorts before {MUTATING_CONFIGURATION}");
        findings.push(if fields.is_empty() {
            let message = format!(
                "{name} runs after fixpoint, and undoes a hold whenever it adds something new to \
                 a write; dry runs on {} of the objects that it takes showed no such thing",
                samples.len()
            );
            LATER_WEBHOOKS.warning(message, rename)
        } else {
            let message = format!(
                "{name} runs after fixpoint, and admission gives {} a new value in every write, \
                 so no write is held there",
                listed(&fields)
            );
            let remedy = format!("mark that field volatile in a WritePolicy, and {rename}");
            LATER_WEBHOOKS.problem(message, remedy)
        });
    }
    if findings.is_empty() {
        findings.push(LATER_WEBHOOKS.ok("no other webhook changes these writes after fixpoint"));
    }
    findings
}

fn part_taken(webhook: &MutatingWebhook, kind: &KnownKind) -> Option<Part> {
    let mut parts = [Part::Main, Part::Status].into_iter();
    parts.find(|part| takes_updates(webhook, kind, *part))
}

/// One object of each kind that the webhook takes.
async fn samples_for<'a>(
    patient: &'a Patient,
    webhook: &MutatingWebhook,
    namespaces: &[&'a Namespace],
) -> Vec<Sample<'a>> {
    let is_selected = |it: &Metadata| selects(webhook.object_selector.as_ref(), it.labels());
    let taken = namespaces.iter().filter(|it| takes_namespace(webhook, it));
    let mut samples = Vec::new();
    for namespace in taken.take(MAX_NAMESPACES) {
        for kind in &patient.kinds {
            if samples.len() < MAX_SAMPLES
                && let Some(part) = part_taken(webhook, kind)
                && let Some(name) = patient.find_object(namespace, kind, is_selected).await
            {
                samples.push(Sample {
                    namespace,
                    kind,
                    name,
                    part,
                });
            }
        }
    }
    samples
}

impl Sample<'_> {
    /// The significant fields that get another value each time that the write is admitted.
    async fn restless_fields(&self, patient: &Patient, rulebook: &Rulebook) -> Vec<String> {
        let first = self.changes_by_admission(patient, rulebook).await;
        tokio::time::sleep(BETWEEN_TRIES).await;
        let second = self.changes_by_admission(patient, rulebook).await;
        let new_value = |change: &Change| change.new.as_ref().map(|side| side.fingerprint);
        let mut fields = Vec::new();
        for change in first.iter().flatten() {
            let differs =
                |it: &Change| it.path == change.path && new_value(it) != new_value(change);
            if change.class == Class::Significant && second.iter().flatten().any(differs) {
                fields.push(format!("{} of {}", change.path, kubectl_name(self.kind)));
            }
        }
        fields
    }

    /// What admission changes in a write that changes nothing. `None` if that cannot be tried.
    async fn changes_by_admission(
        &self,
        patient: &Patient,
        rulebook: &Rulebook,
    ) -> Option<Vec<Change>> {
        let api = patient.api(self.namespace, self.kind);
        let dry_run = DryRun::new(
            &patient.client,
            &self.kind.resource,
            Some(&self.namespace.name),
        );
        for _ in 0..ATTEMPTS {
            let stored = answer(api.get(&self.name)).await.ok()?;
            let nothing = json!({"metadata": {"resourceVersion": stored.resource_version()}});
            let reply = dry_run.merge(&self.name, self.part, nothing).await.ok()?;
            if reply.is_success {
                let before = Revision::new(&to_json(&stored, self.kind)).ok()?;
                let after = Revision::new(&reply.body).ok()?;
                let step = Step::between(&before, &after, &before.id.rules(rulebook)).ok()?;
                return Some(step.changes);
            }
        }
        None
    }
}
