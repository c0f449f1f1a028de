//! Whether the API server trusts the certificate that fixpoint serves, and for how long.
//!
//! A call that fails is ignored without a word to the writer, so a dry run cannot tell a wrong
//! `caBundle` from a dead webhook. Checking the certificate as the API server does can.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};
use rustls::RootCertStore;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};

use super::finding::{Finding, Topic};
use super::installation::Installation;
use crate::client::{answer, one_line};

const CA_BUNDLE: Topic = Topic("caBundle");
const EXPIRY: Topic = Topic("expiry");
/// fixpoint and cert-manager both renew earlier than this, so less time means that renewal fails.
const EXPIRY_MARGIN: SignedDuration = SignedDuration::from_hours(14 * 24);
const SELF_MANAGED_SECRET: &str = "fixpoint-tls";
const TLS_VOLUME: &str = "tls";

type Certificates = Vec<CertificateDer<'static>>;

pub(super) async fn examine(client: &Client, installation: &Installation) -> Vec<Finding> {
    let mounted = mounted_secret(installation);
    let remedy = match mounted {
        Some(_) => {
            "set tls.caBundle to the CA that signed it, or see why cert-manager does not \
                    inject that CA"
        }
        None => {
            "a running replica restores caBundle by itself, so see that one runs and what it \
                 logs, and that no other tool overwrites the field"
        }
    };
    let pems: BTreeSet<_> = installation
        .client_configs()
        .map(|config| config.ca_bundle.as_ref().map_or(&[][..], |pem| &pem.0))
        .collect();
    let bundles: Vec<_> = pems.into_iter().map(certificates_in).collect();
    if bundles.iter().any(Vec::is_empty) {
        let message = "a webhook's caBundle holds no certificate, so the API server trusts nothing";
        return vec![CA_BUNDLE.problem(message, remedy)];
    }

    let service = &installation.service;
    let name = mounted.or(installation.flag("--tls-secret"));
    let name = name.unwrap_or(SELF_MANAGED_SECRET);
    let secret = format!("Secret {}/{name}", service.namespace);
    let chain = match serving_chain(client, &service.namespace, name).await {
        Ok(chain) => chain,
        Err(error) => {
            let cause = one_line(&error);
            return vec![CA_BUNDLE.unknown(format!("cannot compare it with {secret}: {cause}"))];
        }
    };

    let now = Timestamp::now();
    // A bundle is good for as long as its last CA, and a chain for as long as its first link.
    let bundle_expiries = bundles
        .iter()
        .filter_map(|it| it.iter().filter_map(expiry_of).max());
    let expiry = bundle_expiries
        .chain(chain.iter().filter_map(expiry_of))
        .min();
    // Expiry has a finding of its own, so trust is judged at a time before it.
    let judged_at = expiry.map_or(now, |expiry| expiry.min(now));
    let host = format!("{}.{}.svc", service.name, service.namespace);
    let trust = bundles
        .iter()
        .try_for_each(|bundle| verify(&chain, bundle, &host, judged_at));
    let mut findings = vec![match trust {
        Ok(()) => CA_BUNDLE.ok(format!("it accepts the certificate in {secret}")),
        Err(error) => {
            let cause = one_line(&error);
            let message = format!("it does not accept the certificate in {secret} ({cause})");
            CA_BUNDLE.problem(message, remedy)
        }
    }];
    findings.extend(expiry.map(|expiry| judge_expiry(expiry, now, &secret)));
    findings
}

fn judge_expiry(expiry: Timestamp, now: Timestamp, secret: &str) -> Finding {
    let day = expiry.strftime("%F");
    let remedy = format!("renew {secret}; if fixpoint manages it, its log says why it has not");
    if expiry <= now {
        EXPIRY.problem(format!("a certificate expired on {day}"), remedy)
    } else if expiry.duration_since(now) < EXPIRY_MARGIN {
        EXPIRY.warning(format!("a certificate expires on {day}"), remedy)
    } else {
        EXPIRY.ok(format!("the certificates are valid until {day}"))
    }
}

fn mounted_secret(installation: &Installation) -> Option<&str> {
    let volumes = installation.pod()?.volumes.as_ref()?;
    let volume = volumes.iter().find(|volume| volume.name == TLS_VOLUME)?;
    volume.secret.as_ref()?.secret_name.as_deref()
}

async fn serving_chain(client: &Client, namespace: &str, name: &str) -> Result<Certificates> {
    let secret: Secret = answer(Api::namespaced(client.clone(), namespace).get(name)).await?;
    let pem = secret.data.unwrap_or_default().remove("tls.crt");
    pem.map(|pem| certificates_in(&pem.0))
        .filter(|chain| !chain.is_empty())
        .context("its tls.crt holds no certificate")
}

fn certificates_in(pem: &[u8]) -> Certificates {
    CertificateDer::pem_slice_iter(pem).flatten().collect()
}

fn expiry_of(certificate: &CertificateDer<'_>) -> Option<Timestamp> {
    let (_, parsed) = x509_parser::parse_x509_certificate(certificate).ok()?;
    Timestamp::from_second(parsed.validity().not_after.timestamp()).ok()
}

fn verify(chain: &Certificates, bundle: &Certificates, host: &str, at: Timestamp) -> Result<()> {
    let (leaf, intermediates) = chain.split_first().context("there is no certificate")?;
    // The API server accepts a certificate that is its own CA, which rustls does not.
    if bundle.contains(leaf) {
        return Ok(());
    }
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(bundle.iter().cloned());
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier =
        WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider).build()?;
    let at = UnixTime::since_unix_epoch(Duration::try_from(at.as_duration())?);
    verifier.verify_server_cert(leaf, intermediates, &ServerName::try_from(host)?, &[], at)?;
    Ok(())
}
