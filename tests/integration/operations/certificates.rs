//! Certificates that look after themselves, under the shipped RBAC.

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::{Value, json};
use time::{Duration, OffsetDateTime};

use super::record_with;
use super::replicas::Deployment;
use super::writer::Writer;
use crate::support::{
    Connection, ControlPlane, Kind, NAMESPACE, Objects, Plane, SERVICE_HOST, Serve, Webhook,
};
use crate::support::{eventually, eventually_some};

const SECRET: &str = "fixpoint-tls";

fn secrets(plane: &ControlPlane) -> Objects {
    plane.objects(&Kind::new("v1", "Secret", "secrets"), NAMESPACE)
}

async fn stored(plane: &ControlPlane, key: &str) -> String {
    let secret = secrets(plane).get(SECRET).await.ok();
    String::from_utf8(
        BASE64_STANDARD
            .decode(secret["data"][key].as_str().unwrap())
            .unwrap(),
    )
    .unwrap()
}

fn certificates(pem: &str) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem.as_bytes())
        .map(Result::unwrap)
        .collect()
}

/// What a new connection is served, which must verify against `bundle`.
async fn served(replica: &Webhook, bundle: &str) -> Vec<CertificateDer<'static>> {
    let stream = Connection::tls_stream(replica.address(), bundle)
        .await
        .expect("a certificate that verifies");
    stream.get_ref().1.peer_certificates().unwrap().to_vec()
}

fn configurations(plane: &ControlPlane) -> [(Objects, &'static str); 2] {
    let validating = Kind::new(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "validatingwebhookconfigurations",
    );
    [
        (
            plane.objects(&Kind::mutating_configuration(), ""),
            "zzz-fixpoint",
        ),
        (plane.objects(&validating, ""), "fixpoint"),
    ]
}

/// Replaces both configurations with ones that lack `caBundle` and carry another tool's edit, and
/// waits until `caBundle` is back and nothing else has changed.
pub async fn assert_ca_bundle_is_restored(plane: &ControlPlane) {
    for (configurations, name) in configurations(plane) {
        let mut expected = configurations.get(name).await.ok();
        expected["webhooks"][0]["timeoutSeconds"] = 3.into();
        let mut replacement = expected.clone();
        for entry in replacement["webhooks"].as_array_mut().unwrap() {
            assert!(
                entry["clientConfig"]
                    .as_object_mut()
                    .unwrap()
                    .remove("caBundle")
                    .is_some()
            );
        }
        configurations.put(replacement).await.ok();
        let is_restored =
            async || configurations.get(name).await.ok()["webhooks"] == expected["webhooks"];
        eventually("caBundle is restored", is_restored).await;
    }
}

#[tokio::test]
async fn replicas_that_start_together_agree_and_keep_the_ca_bundle_in_place() {
    let Deployment {
        replicas,
        plane,
        service_port,
        ..
    } = &Deployment::start().await;
    let writer = Writer::start(plane).await;
    let bundle = stored(plane, "ca.crt").await;
    assert_eq!(certificates(&bundle).len(), 1);
    for replica in replicas {
        assert_eq!(
            served(replica, &bundle).await,
            certificates(&stored(plane, "tls.crt").await)
        );
        record_with(replica, "message", "serving a new certificate").await;
    }
    let records = replicas.iter().flat_map(Webhook::records);
    assert_eq!(
        records
            .filter(|record| record["message"] == "stored certificates")
            .count(),
        1
    );
    let secret = secrets(plane).get(SECRET).await.ok();
    let mut keys: Vec<_> = secret["data"].as_object().unwrap().keys().collect();
    keys.sort();
    assert_eq!(keys, ["ca.crt", "ca.key", "tls.crt", "tls.key"]);

    plane.install(*service_port).await;
    assert_eq!(
        (
            secrets(plane).get(SECRET).await.ok(),
            plane.ca_bundle().await
        ),
        (secret, bundle.clone())
    );
    writer.finish_undisturbed(plane).await;

    assert_ca_bundle_is_restored(plane).await;

    // What the manual says to do when a key has leaked.
    secrets(plane)
        .merge(SECRET, json!({"data": null}))
        .await
        .ok();
    eventually("the old CA is dropped", async || {
        !plane.ca_bundle().await.contains(&bundle)
    })
    .await;
    plane.namespace("reject").await;
}

/// The documented format, made without fixpoint's code: a CA with this key and name, and a
/// certificate from it.
fn secret_data(ca_key: &str, ca_name: &str, time_left: Duration) -> Value {
    let dated = |names: Vec<String>| {
        let mut params = CertificateParams::new(names).unwrap();
        params.not_after = OffsetDateTime::now_utc() + time_left;
        params
    };
    let mut authority = dated(vec![]);
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority
        .distinguished_name
        .push(DnType::CommonName, ca_name);
    let authority =
        CertifiedIssuer::self_signed(authority, KeyPair::from_pem(ca_key).unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = dated(vec![SERVICE_HOST.into()])
        .signed_by(&key, &authority)
        .unwrap();
    json!({
        "ca.crt": authority.pem(),
        "ca.key": ca_key,
        "tls.crt": certificate.pem(),
        "tls.key": key.serialize_pem(),
    })
}

#[tokio::test]
async fn renewing_the_ca_and_the_certificate_fails_no_call() {
    let mut deployment = Deployment::start().await;
    let Deployment {
        replicas, plane, ..
    } = &deployment;
    let writer = Writer::start(plane).await;

    // Years pass: the same CA, and a certificate from it, with a month left.
    let (first_bundle, first_key) = (stored(plane, "ca.crt").await, stored(plane, "ca.key").await);
    let first_ca = certificates(&first_bundle).remove(0);
    let (_, parsed) = x509_parser::parse_x509_certificate(&first_ca).unwrap();
    let name = parsed
        .subject()
        .iter_common_name()
        .next()
        .unwrap()
        .as_str()
        .unwrap();
    let aged = secret_data(&first_key, name, Duration::days(30));
    secrets(plane)
        .merge(SECRET, json!({"stringData": aged}))
        .await
        .ok();

    // Kept-alive connections would hide a bad certificate, so connect anew, as an API server that
    // lags would.
    let mut lagging_bundle = first_bundle;
    eventually(
        "both replicas serve a certificate from a new CA",
        async || {
            let bundle = plane.ca_bundle().await;
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            let mut renewed = true;
            for replica in replicas {
                let chain = served(replica, &lagging_bundle).await;
                renewed &= x509_parser::parse_x509_certificate(&chain[0])
                    .unwrap()
                    .1
                    .issuer()
                    != parsed.subject();
            }
            lagging_bundle = bundle;
            renewed
        },
    )
    .await;
    assert_eq!(
        certificates(&plane.ca_bundle().await).len(),
        2,
        "the old CA stays until it expires"
    );
    let metrics = replicas[0].metrics().await;
    for (certificate, days) in [("serving", 364), ("ca", 3649)] {
        let expiry = metrics.sum(
            "fixpoint_certificate_expiry_timestamp_seconds",
            &[("certificate", certificate)],
        );
        assert!(
            expiry > (OffsetDateTime::now_utc() + Duration::days(days)).unix_timestamp() as f64,
            "{certificate}"
        );
    }

    // This makes the real API server connect anew too.
    deployment.roll().await;
    writer.finish_undisturbed(&deployment.plane).await;
}

#[tokio::test]
async fn a_secret_is_adopted_missed_and_created() {
    let plane = Plane::default().start().await;
    plane.install(1).await;
    let data = secret_data(
        &KeyPair::generate().unwrap().serialize_pem(),
        "an earlier release",
        Duration::days(1000),
    );
    let before = secrets(&plane)
        .merge(SECRET, json!({"stringData": data}))
        .await
        .ok();
    let mut replica = Serve::default().spawn_in(&plane).await;
    replica.until_ready().await;
    let bundle = plane.ca_bundle().await;
    assert_eq!(bundle, data["ca.crt"]);
    assert_eq!(
        served(&replica, &bundle).await,
        certificates(data["tls.crt"].as_str().unwrap())
    );
    assert_eq!(secrets(&plane).get(SECRET).await.ok(), before);

    // The shipped role cannot create Secrets. A running replica carries on, and a new one says what
    // is wrong.
    secrets(&plane).delete(SECRET).await.ok();
    record_with(&replica, "why", "Secret fixpoint-tls is missing").await;
    assert_eq!(
        replica
            .metrics()
            .await
            .sum("fixpoint_watch_healthy", &[("watch", "certificates")]),
        0.0
    );
    assert!(replica.is_ready().await);
    served(&replica, &bundle).await;
    assert_ca_bundle_is_restored(&plane).await;
    let newcomer = Serve::default().spawn_in(&plane).await;
    let explained = async || {
        newcomer
            .admin("/readyz")
            .await
            .ok()
            .filter(|ready| ready.body.contains("is missing"))
    };
    assert_eq!(
        eventually_some("/readyz names the cause", explained)
            .await
            .code,
        503
    );

    let mut privileged = Serve::default().spawn_as(&plane.kubeconfig());
    privileged.until_ready().await;
    let bundle = plane.ca_bundle().await;
    for replica in [&replica, &newcomer, &privileged] {
        let verifies = async || Connection::tls(replica.address(), &bundle).await.is_ok();
        eventually("it serves the new certificate", verifies).await;
    }
}
