//! Writes rebuilt from public reports of churn, and writes that only look like churn, by every method.

use std::collections::BTreeMap;

use futures::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};

use super::objects::{Method, merged, seconds_ago, stamp, version};
use crate::support::{Cluster, ControlPlane, Kind, Plane, Serve, Status, let_a_second_pass};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Case {
    name: String,
    api_version: String,
    kind: String,
    expect: Fate,
    rules: Option<Value>,
    base: Option<Value>,
    before: Value,
    after: Value,
    stamped: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Fate {
    Held,
    Stored,
}

#[tokio::test]
async fn every_case_meets_its_fate_by_put_merge_patch_and_apply() {
    let files = [
        include_str!("../../data/cases.json"),
        include_str!("../../data/catalog-cases.json"),
    ];
    let read = |file| {
        Vec::<Case>::deserialize(&serde_json::from_str::<Value>(file).unwrap()["cases"]).unwrap()
    };
    let cases: Vec<_> = files.into_iter().flat_map(read).collect();
    assert!(cases.len() > 80);

    let policies = cases
        .iter()
        .filter(|case| case.rules.is_some())
        .map(|case| case.policy().to_string());
    let cluster = Cluster::start(
        Plane::default(),
        Serve::default().policy(&policies.collect::<Vec<_>>().join("\n---\n")),
    )
    .await;
    let definitions: BTreeMap<_, _> = cases
        .iter()
        .filter_map(|case| Some(((case.group(), &case.kind), case.crd()?)))
        .collect();
    join_all(definitions.into_values().map(|crd| cluster.define(crd))).await;
    let plain = cluster.plain_namespace().await;
    let namespaces: std::collections::BTreeSet<_> = cases.iter().map(Case::namespace).collect();
    for namespace in namespaces {
        cluster
            .objects(&Kind::namespace(), "")
            .create(json!({"metadata": {"name": namespace}}))
            .await
            .ok();
        cluster.set_mode(namespace, Some("nullify")).await;
    }

    let mut failures = Vec::new();
    // A few at a time, so that on a busy machine no call takes long enough to fail open.
    for some in cases.chunks(6) {
        let runs = some
            .iter()
            .flat_map(|case| Method::ALL.map(|method| (case, method)))
            .map(async |(case, method)| {
                let (fate, control) =
                    tokio::join!(case.run(&cluster, case.namespace(), method), async {
                        // Without fixpoint the write must be stored, or holding it proves nothing.
                        if case.expect == Fate::Held {
                            case.run(&cluster, &plain, method).await
                        } else {
                            Ok(Fate::Stored)
                        }
                    });
                (fate != Ok(case.expect) || control != Ok(Fate::Stored)).then(|| {
                    format!(
                        "{} by {method:?}: {fate:?}, and {control:?} without fixpoint",
                        case.name
                    )
                })
            });
        failures.extend(join_all(runs).await.into_iter().flatten());
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

impl Case {
    fn group(&self) -> &str {
        fixpoint::names::split_api_version(&self.api_version).0
    }

    fn namespace(&self) -> &str {
        if self.rules.is_some() {
            &self.name
        } else {
            "cases"
        }
    }

    fn policy(&self) -> Value {
        let spec = json!({"match": [{"group": self.group(), "kind": self.kind, "namespaces": [self.name]}], "rules": self.rules});
        json!({"apiVersion": "fixpoint.dev/v1alpha1", "kind": "WritePolicy", "metadata": {"name": self.name}, "spec": spec})
    }

    fn crd(&self) -> Option<Value> {
        let (group, version) = fixpoint::names::split_api_version(&self.api_version);
        (group.contains('.') && group != "coordination.k8s.io").then(|| {
            let mut crd = ControlPlane::schemaless_crd(group, &self.kind, Status::Subresource);
            crd["spec"]["versions"][0]["name"] = version.into();
            crd["metadata"]["annotations"] =
                json!({"api-approved.kubernetes.io": "unapproved, a stand-in"});
            crd
        })
    }

    async fn run(
        &self,
        cluster: &Cluster,
        namespace: &str,
        method: Method,
    ) -> Result<Fate, String> {
        let kind = Kind::new(
            &self.api_version,
            &self.kind,
            &format!("{}s", self.kind.to_lowercase()),
        );
        let mut objects = cluster.objects(&kind, namespace);
        let named =
            json!({"metadata": {"name": format!("{}-{method:?}", self.name).to_lowercase()}});
        let mut base = merged(self.base.as_ref().unwrap_or(&json!({})), &named);
        // Both are read against one clock, so that equal placeholders are equal times.
        let [before, after]: [Value; 2] =
            serde_json::from_value(with_times(&json!([self.before, self.after]))).unwrap();
        let stored = if before.get("status").is_some() {
            let created = method.create(&objects, base).await;
            (objects, base) = (objects.status(), named);
            method
                .write(&objects, &created, merged(&base, &before), before.clone())
                .await
                .ok()
        } else {
            method.create(&objects, merged(&base, &before)).await
        };
        let_a_second_pass().await;
        let result = method
            .write(
                &objects,
                &stored,
                merged(&base, &after),
                merge_patch(&before, &after),
            )
            .await
            .ok();

        // The one kind whose lists the catalog sorts.
        let sorts = self.kind == "ApplicationSet";
        if self.stamped == Some(false) && stamp(&result).is_some() {
            Err("it was stamped".into())
        } else if version(&result) == version(&stored) {
            Ok(Fate::Held)
        } else if holds(&result, &after, sorts) {
            Ok(Fate::Stored)
        } else {
            Err(format!("stored without its values: {result}"))
        }
    }
}

/// Replaces each `@now-4s.120` by the time four seconds ago, with that fraction.
fn with_times(value: &Value) -> Value {
    let now: jiff::Timestamp = seconds_ago(0).parse().unwrap();
    let placeholder = regex::Regex::new(r"@now(?:-([0-9]+)s)?(\.[0-9]+)?").unwrap();
    let text = value.to_string();
    let text = placeholder.replace_all(&text, |parts: &regex::Captures<'_>| {
        let ago = jiff::SignedDuration::from_secs(
            parts
                .get(1)
                .map_or(0, |seconds| seconds.as_str().parse().unwrap()),
        );
        format!(
            "{}{}Z",
            (now - ago).strftime("%FT%T"),
            parts.get(2).map_or("", |fraction| fraction.as_str())
        )
    });
    serde_json::from_str(&text).unwrap()
}

fn merge_patch(from: &Value, to: &Value) -> Value {
    let (Some(from), Some(to)) = (from.as_object(), to.as_object()) else {
        return to.clone();
    };
    let removed = from
        .keys()
        .filter(|key| !to.contains_key(*key))
        .map(|key| (key.clone(), Value::Null));
    removed
        .chain(to.iter().map(|(key, value)| {
            (
                key.clone(),
                merge_patch(from.get(key).unwrap_or(&Value::Null), value),
            )
        }))
        .collect()
}

/// Whether all of `wanted` is there. The API server may have added defaults.
fn holds(found: &Value, wanted: &Value, in_any_order: bool) -> bool {
    match (found, wanted) {
        (Value::Object(found), Value::Object(wanted)) => wanted.iter().all(|(key, wanted)| {
            found
                .get(key)
                .is_some_and(|found| holds(found, wanted, in_any_order))
        }),
        (Value::Array(found), Value::Array(wanted)) if found.len() == wanted.len() => {
            wanted.iter().enumerate().all(|(index, wanted)| {
                let candidates = if in_any_order {
                    found
                } else {
                    &found[index..=index]
                };
                candidates
                    .iter()
                    .any(|found| holds(found, wanted, in_any_order))
            })
        }
        _ => found == wanted,
    }
}
