//! What fixpoint is compared with, each in a namespace of its own.

use std::collections::HashMap;
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::routing::post;
use base64::prelude::{BASE64_STANDARD, Engine};
use fixpoint::admission::{Endpoint, Mode, Review};
use fixpoint::rules::Rulebook;
use hyper::body::Bytes;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::samples;
use crate::support::{Authority, Cluster, Connection, Kind, Port, Process, Scratch, eventually};

/// A controller, so that fixpoint adds no warning.
pub const OPERATOR: &str = "system:serviceaccount:team-a:operator";

pub struct Rivals {
    /// Its webhook keeps each review and allows it.
    pub recorded: String,
    /// Its webhook gives the patch that fixpoint gave for the first review of that size, without reading the objects.
    pub replayed: String,
    /// The same, behind fixpoint's `matchConditions`, to show what those cost the API server.
    pub replayed_if_matched: String,
    /// A MutatingAdmissionPolicy holds the write inside the API server.
    pub in_process: String,
    last: Arc<Mutex<Bytes>>,
    /// Where [`serve`] listens, in a process of its own as fixpoint does.
    pub port: Port,
    pub ca_pem: String,
    _process: (Process, Scratch),
}

impl Rivals {
    pub async fn install(cluster: &Cluster) -> Self {
        let (recorded, replayed, in_process) = (
            cluster.plain_namespace().await,
            cluster.plain_namespace().await,
            cluster.plain_namespace().await,
        );
        let replayed_if_matched = cluster.plain_namespace().await;
        let last = Arc::new(Mutex::new(Bytes::new()));
        let keep = last.clone();
        let record = async move |body: Bytes| {
            *keep.lock().unwrap() = body.clone();
            allow(&body, "")
        };
        let router = Router::new()
            .route("/record", post(record))
            .layer(DefaultBodyLimit::disable());

        let (socket, authority) = (
            TcpListener::bind("127.0.0.1:0").await.unwrap(),
            Authority::new(),
        );
        let (address, identity) = (socket.local_addr().unwrap(), authority.issue());
        let (files, port, ca_pem) = (Scratch::new(), Port::reserve(), authority.pem());
        let (certificate, key) = (
            files.write("tls.crt", &identity.certificate),
            files.write("tls.key", &identity.key),
        );
        let mut command = Command::new(std::env::current_exe().unwrap());
        let process = Process::spawn(
            command.args(["--rivals", &port.address().to_string(), &certificate, &key]),
            files.join("log"),
        );
        eventually("the rivals listen", async || {
            Connection::tls(port.address(), &ca_pem).await.is_ok()
        })
        .await;
        tokio::spawn(async move {
            fixpoint::server::serve_tls(
                socket,
                &identity.certificate,
                &identity.key,
                router.with_state(()),
            )
            .await
        });

        let kind = samples::kind(cluster).await;
        let only =
            |namespace: &str| json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
        let rule = |resources: &[&str]| json!([{"operations": ["UPDATE"], "apiGroups": ["example.com"], "apiVersions": ["v1"], "resources": resources}]);
        let shipped = cluster
            .objects(&Kind::mutating_configuration(), "")
            .get("zzz-fixpoint")
            .await
            .ok();
        let webhooks = [
            (address, "record", &recorded, &Value::Null),
            (port.address(), "replay", &replayed, &Value::Null),
            (
                port.address(),
                "replay",
                &replayed_if_matched,
                &shipped["webhooks"][0]["matchConditions"],
            ),
        ];
        let webhooks = webhooks.map(|(address, route, namespace, conditions)| {
            json!({
                "name": format!("{namespace}.example.com"), "admissionReviewVersions": ["v1"], "sideEffects": "None",
                "clientConfig": {"url": format!("https://{address}/{route}"), "caBundle": BASE64_STANDARD.encode(&ca_pem)},
                "namespaceSelector": only(namespace), "rules": rule(&["fleets", "fleets/status"]), "matchConditions": conditions,
            })
        });
        let policy_kind = |kind: &str, plural| {
            cluster.objects(
                &Kind::new("admissionregistration.k8s.io/v1beta1", kind, plural),
                "",
            )
        };
        let policy = json!({
            "matchConstraints": {"namespaceSelector": only(&in_process), "resourceRules": rule(&["fleets/status"])},
            "reinvocationPolicy": "Never",
            "matchConditions": [{"name": "only-times", "expression": ONLY_TIMES_CHANGED}],
            "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": RESTORE}}],
        });
        let named = |spec| json!({"metadata": {"name": "rival"}, "spec": spec});
        policy_kind("MutatingAdmissionPolicy", "mutatingadmissionpolicies")
            .create(named(policy))
            .await
            .ok();
        policy_kind(
            "MutatingAdmissionPolicyBinding",
            "mutatingadmissionpolicybindings",
        )
        .create(named(json!({"policyName": "rival"})))
        .await
        .ok();
        let configuration = json!({"metadata": {"name": "rivals"}, "webhooks": webhooks});
        cluster
            .objects(&Kind::mutating_configuration(), "")
            .create(configuration)
            .await
            .ok();

        let rivals = Self {
            recorded,
            replayed,
            replayed_if_matched,
            in_process,
            last,
            port,
            ca_pem,
            _process: (process, files),
        };
        let [recorded, in_process] = [&rivals.recorded, &rivals.in_process]
            .map(|namespace| cluster.objects(&kind, namespace));
        let (a, b) = (
            samples::create(&recorded, 1).await,
            samples::create(&in_process, 1).await,
        );
        eventually("the rivals are in effect", async || {
            recorded.dry_run().put(a.clone()).await.ok();
            let reply = in_process
                .status()
                .dry_run()
                .put(samples::with_time_changed(b.clone()))
                .await;
            !rivals.last_recorded().is_empty() && reply.body["status"] == b["status"]
        })
        .await;
        rivals
    }

    pub fn last_recorded(&self) -> Bytes {
        self.last.lock().unwrap().clone()
    }
}

const ONLY_TIMES_CHANGED: &str = "has(oldObject.status)
    && object.status.observedGeneration == oldObject.status.observedGeneration
    && object.status.resources == oldObject.status.resources
    && object.status.conditions.map(c, [c.type, c.status, c.reason, c.message])
        == oldObject.status.conditions.map(c, [c.type, c.status, c.reason, c.message])";

const RESTORE: &str = "[JSONPatch{op: 'replace', path: '/status/conditions', value: oldObject.status.conditions},
    JSONPatch{op: 'replace', path: '/metadata/managedFields', value: oldObject.metadata.managedFields}]";

/// The members to add to a response for fixpoint's patch, if the write is one that it holds.
fn patch_for(body: &[u8]) -> String {
    let answer = Review::parse(body).unwrap().answer(
        Endpoint::Mutate(Mode::Nullify),
        &Rulebook::builtin(),
        jiff::Timestamp::now(),
    );
    let patch = &serde_json::from_slice::<Value>(&answer.body).unwrap()["response"]["patch"];
    if answer.held_bytes == 0 {
        String::new()
    } else {
        format!(r#","patchType":"JSONPatch","patch":{patch}"#)
    }
}

/// The least that a webhook can do. The request's uid is the first in the body.
fn allow(body: &[u8], more: &str) -> ([(&'static str, &'static str); 1], String) {
    let start = memchr::memmem::find(body, br#""uid":""#).expect("a uid") + 7;
    let uid = str::from_utf8(&body[start..start + 36]).unwrap();
    let review = format!(
        r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{{"uid":"{uid}","allowed":true{more}}}}}"#
    );
    ([("content-type", "application/json")], review)
}

/// An allow-all handler and the replaying one, on fixpoint's own TLS and HTTP stack.
pub async fn serve(address: &str, certificate: &str, key: &str) {
    let patches = Arc::new(Mutex::new(HashMap::new()));
    let replay = async move |body: Bytes| {
        allow(
            &body,
            patches
                .lock()
                .unwrap()
                .entry(body.len())
                .or_insert_with(|| patch_for(&body)),
        )
    };
    let router = Router::new().route(
        "/mutate/nullify",
        post(async |body: Bytes| allow(&body, "")),
    );
    let router = router
        .route("/replay", post(replay).layer(DefaultBodyLimit::disable()))
        .with_state(());
    let [certificate, key] = [certificate, key].map(|path| std::fs::read_to_string(path).unwrap());
    fixpoint::server::serve_tls(
        TcpListener::bind(address).await.unwrap(),
        &certificate,
        &key,
        router,
    )
    .await
    .unwrap();
}
