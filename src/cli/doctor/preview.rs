//! What `nullify` would change in the objects of one namespace.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::pin::pin;

use clap::ValueEnum;
use futures::StreamExt;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::Value;

use super::finding::{Finding, Topic, listed};
use super::matching::takes_updates;
use super::patient::Patient;
use super::rehearsal::{Effects, Rehearsal};
use crate::admission::StampScope;
use crate::cli::namespace::{Namespace, kubectl_name, objects, to_json};
use crate::cli::terminal::count;
use crate::client::KnownKind;
use crate::compare::Part;
use crate::names::STAMP_ANNOTATION;
use crate::rules::Rulebook;

const PREVIEW: Topic = Topic("preview");
const STAMPS: Topic = Topic("stamps");
const RESPELLING: Topic = Topic("respelling");
const COPIED_STAMPS: Topic = Topic("copiedStamps");
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const EXAMPLE_CHARS: usize = 80;

type Annotations = BTreeMap<String, String>;

#[derive(Default)]
struct StampCounts {
    objects: usize,
    on_update: usize,
    on_create: usize,
}

struct Respelt {
    objects: usize,
    example: String,
}

/// A custom resource that would be stamped.
struct Parent {
    kind: String,
    annotations: Annotations,
}

/// A template for other objects, such as Pods, inside an object.
struct Template {
    /// The object that holds it.
    holder: String,
    owners: Vec<String>,
    annotations: Annotations,
}

#[derive(Default)]
struct Preview {
    /// By kind.
    stamps: BTreeMap<String, StampCounts>,
    /// By field and kind.
    respelt: BTreeMap<String, Respelt>,
    /// By uid.
    parents: HashMap<String, Parent>,
    templates: Vec<Template>,
}

pub(super) async fn examine(
    patient: &Patient,
    namespace: &Namespace,
    rulebook: &Rulebook,
) -> Vec<Finding> {
    let scope = stamp_scope(patient);
    let rehearsal = Rehearsal { rulebook, scope };
    let mut preview = Preview::default();
    let mut unread = Vec::new();
    for kind in patient.kinds.iter().filter(|kind| is_sent(patient, kind)) {
        let mut listed = pin!(objects(patient.api(namespace, kind)));
        while let Some(object) = listed.next().await {
            match object {
                Ok(object) => preview.add(&object, kind, rehearsal.of(&to_json(&object, kind))),
                Err(_) => unread.push(kubectl_name(kind)),
            }
        }
    }

    let mut findings = Vec::new();
    if !unread.is_empty() {
        let kinds = listed(unread);
        findings.push(PREVIEW.unknown(format!("it leaves out what cannot be listed: {kinds}")));
    }
    if patient
        .installation
        .as_ref()
        .is_some_and(|it| it.flag("--policy").is_some())
    {
        findings.push(PREVIEW.unknown("it leaves out the policies in the replicas' own files"));
    }
    findings.push(preview.stamps(scope));
    findings.extend(preview.respellings());
    findings.extend(preview.copied_stamps());
    findings
}

/// The replicas' `--stamp`, or what the shipped manifests say if they cannot be read.
fn stamp_scope(patient: &Patient) -> StampScope {
    let installation = patient.installation.as_ref();
    let Some(installation) = installation.filter(|it| it.pod().is_some()) else {
        return StampScope::Safe;
    };
    let flag = installation.flag("--stamp");
    let scope = flag.and_then(|value| StampScope::from_str(value, true).ok());
    scope.unwrap_or_default()
}

/// The chart can narrow the kinds that the API server sends.
fn is_sent(patient: &Patient, kind: &KnownKind) -> bool {
    patient.installation.as_ref().is_none_or(|installation| {
        let mut webhooks = installation.mutating.webhooks.iter().flatten();
        webhooks.any(|webhook| takes_updates(webhook, kind, Part::Main))
    })
}

impl Preview {
    fn add(&mut self, object: &DynamicObject, kind: &KnownKind, effects: Effects) {
        let counts = self.stamps.entry(kind.name()).or_default();
        counts.objects += 1;
        counts.on_update += usize::from(effects.is_stamped_on_update);
        counts.on_create += usize::from(effects.is_stamped_on_create);

        let examples: BTreeMap<_, _> = effects
            .respellings
            .iter()
            .map(|change| (change.pattern.to_string(), change.describe(EXAMPLE_CHARS)))
            .collect();
        for (path, example) in examples {
            let field = self.respelt.entry(format!("{path} of {}", kind.name()));
            field
                .or_insert(Respelt {
                    objects: 0,
                    example,
                })
                .objects += 1;
        }

        if effects.is_stamped_on_update && !kind.is_built_in() {
            let mut annotations = object.annotations().clone();
            annotations.retain(|key, _| key != LAST_APPLIED && key != STAMP_ANNOTATION);
            let parent = Parent {
                kind: kind.name(),
                annotations,
            };
            self.parents
                .insert(object.uid().unwrap_or_default(), parent);
        }
        for annotations in template_annotations(&object.data["spec"]) {
            let owners = object.owner_references().iter();
            self.templates.push(Template {
                holder: format!(
                    "{}/{}",
                    kind.resource.kind.to_lowercase(),
                    object.name_any()
                ),
                owners: owners.map(|owner| owner.uid.clone()).collect(),
                annotations,
            });
        }
    }

    fn stamps(&self, scope: StampScope) -> Finding {
        let mut kinds = Vec::new();
        for (kind, counts) in &self.stamps {
            if counts.on_update > 0 {
                kinds.push(format!(
                    "{kind} ({} of {})",
                    counts.on_update, counts.objects
                ));
            } else if counts.on_create > 0 {
                kinds.push(format!("{kind} (only new ones that a person creates)"));
            }
        }
        let kinds = if kinds.is_empty() {
            "no object".into()
        } else {
            kinds.join(", ")
        };
        let scope = format!("{scope:?}").to_lowercase();
        STAMPS.ok(format!(
            "under --stamp={scope}, a real write would stamp {kinds}"
        ))
    }

    fn respellings(&self) -> Vec<Finding> {
        if self.respelt.is_empty() {
            return vec![RESPELLING.ok("no value would be respelt or sorted")];
        }
        let finding =
            |(field, Respelt { objects, example }): (&String, &Respelt)| {
                RESPELLING.warning(
                format!("{field} would be rewritten in {}: {example}", count(objects, "object")),
                "write it that way at its source, or give it a rule with rewrite: false; otherwise \
                 another manager's apply of the old form can conflict, and `kubectl wait` will not \
                 match it",
            )
            };
        self.respelt.iter().map(finding).collect()
    }

    fn copied_stamps(&self) -> Vec<Finding> {
        let mut holders = BTreeSet::new();
        let mut copying_kinds = BTreeSet::new();
        for template in &self.templates {
            if template.annotations.contains_key(STAMP_ANNOTATION) {
                holders.insert(&template.holder);
                continue;
            }
            let parents = template
                .owners
                .iter()
                .filter_map(|uid| self.parents.get(uid));
            let copied = parents.filter(|parent| template.has_all_annotations_of(parent));
            copying_kinds.extend(copied.map(|parent| &parent.kind));
        }

        let remedy = "set stamp: false in a WritePolicy for the kind that is copied from";
        let mut findings = Vec::new();
        if !holders.is_empty() {
            let holders = listed(holders);
            let message = format!(
                "a stamp has been copied into the pod template of {holders}, so each new stamp \
                 replaces the pods"
            );
            findings.push(COPIED_STAMPS.problem(message, remedy));
        }
        for kind in copying_kinds {
            let message = format!(
                "the annotations of {kind} seem to be copied into pod templates, so a stamp would \
                 be too, and would replace the pods"
            );
            findings.push(COPIED_STAMPS.warning(message, remedy));
        }
        if findings.is_empty() {
            findings.push(COPIED_STAMPS.ok("no pod template holds a stamp"));
        }
        findings
    }
}

impl Template {
    fn has_all_annotations_of(&self, parent: &Parent) -> bool {
        let is_copied = |(key, value)| self.annotations.get(key) == Some(value);
        !parent.annotations.is_empty() && parent.annotations.iter().all(is_copied)
    }
}

/// Each `metadata.annotations` at any depth. Custom resources embed templates anywhere.
fn template_annotations(value: &Value) -> Vec<Annotations> {
    match value {
        Value::Array(items) => items.iter().flat_map(template_annotations).collect(),
        Value::Object(members) => {
            let own = serde_json::from_value(value["metadata"]["annotations"].clone());
            let inner = members.values().flat_map(template_annotations);
            own.into_iter().chain(inner).collect()
        }
        _ => Vec::new(),
    }
}
