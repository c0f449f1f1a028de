//! What new connections are served, and whether it is up to date.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Context;
use jiff::Timestamp;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use crate::client::one_line;

pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

/// A certificate chain and the key that belongs to it.
pub struct Identity {
    pub key: CertifiedKey,
    expiry: Timestamp,
}

impl Identity {
    pub fn from_pem(chain: &[u8], key: &[u8]) -> anyhow::Result<Self> {
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(chain).collect();
        let chain = chain.context("the certificate is damaged")?;
        let expiry = expiry(chain.first().context("found no PEM certificate")?)?;
        // The parser's error could quote the key.
        let key = PrivateKeyDer::from_pem_slice(key).ok();
        let key = key.context("found no unencrypted PEM private key")?;
        match CertifiedKey::from_der(chain, key, &provider()) {
            Err(rustls::Error::InconsistentKeys(_)) => {
                anyhow::bail!("the key does not belong to the certificate")
            }
            key => Ok(Self { key: key?, expiry }),
        }
    }
}

pub fn expiry(certificate: &CertificateDer<'_>) -> anyhow::Result<Timestamp> {
    let (_, parsed) =
        x509_parser::parse_x509_certificate(certificate).context("the certificate is damaged")?;
    // The year 9999, which stands for "never", ends after the last `Timestamp`.
    Ok(Timestamp::from_second(parsed.validity().not_after.timestamp()).unwrap_or(Timestamp::MAX))
}

/// The current certificate, shared between the listener and whoever renews it.
#[derive(Debug, Default)]
pub struct Certificates(Mutex<Current>);

#[derive(Debug, Default)]
struct Current {
    key: Option<Arc<CertifiedKey>>,
    status: Status,
}

#[derive(Clone, Debug, Default)]
pub struct Status {
    /// Whether everything has been in order at least once.
    pub is_established: bool,
    /// Why the last attempt to bring the certificate up to date failed.
    pub trouble: Option<String>,
    pub serving_expiry: Option<Timestamp>,
    pub ca_expiry: Option<Timestamp>,
}

impl Certificates {
    pub fn serve(&self, Identity { key, expiry }: Identity) {
        let mut current = self.current();
        let served = current.key.as_ref();
        if served.is_none_or(|served| served.cert != key.cert) {
            tracing::info!(%expiry, "serving a new certificate");
            current.key = Some(Arc::new(key));
            current.status.serving_expiry = Some(expiry);
        }
    }

    pub fn status(&self) -> Status {
        self.current().status.clone()
    }

    pub(super) fn set_ca_expiry(&self, expiry: Option<Timestamp>) {
        self.current().status.ca_expiry = expiry;
    }

    /// Notes how an attempt to bring the certificate up to date went, and logs a trouble once.
    pub(super) fn report(&self, result: anyhow::Result<()>) {
        let trouble = result.err().map(|error| one_line(&error));
        let status = &mut self.current().status;
        if trouble != status.trouble {
            match &trouble {
                Some(why) => tracing::warn!(why, "cannot bring the certificate up to date"),
                None => tracing::info!("the certificate is up to date again"),
            }
        }
        status.is_established |= trouble.is_none();
        status.trouble = trouble;
    }

    fn current(&self) -> MutexGuard<'_, Current> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.current().key.clone()
    }
}
