//! The certificate being served, and the two places it can come from.

mod files;
mod keeper;
mod material;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Context;
use jiff::Timestamp;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

pub(crate) use files::PemFiles;
pub(crate) use keeper::Installation;

pub(crate) enum Source {
    Files(PemFiles),
    Cluster(kube::Client, Installation),
}

impl Source {
    /// Keeps the certificate current from now on. Bad files are an error; a cluster is waited for.
    pub(super) async fn start(self) -> anyhow::Result<Arc<Certificates>> {
        let certificates = Arc::new(Certificates::default());
        match self {
            Self::Files(files) => {
                files.load(&certificates).await?;
                certificates.report(Ok(()));
                tokio::spawn(files.follow(certificates.clone()));
            }
            Self::Cluster(client, installation) => {
                tokio::spawn(keeper::keep(client, installation, certificates.clone()));
            }
        }
        Ok(certificates)
    }
}

pub(super) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

/// A certificate chain and the key that belongs to it.
pub(super) struct Identity {
    key: CertifiedKey,
    expiry: Timestamp,
}

impl Identity {
    pub fn from_pem(chain: &[u8], key: &[u8]) -> anyhow::Result<Self> {
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(chain).collect();
        let chain = chain.context("the certificate is damaged")?;
        let expiry = expiry(chain.first().context("found no PEM certificate")?)?;
        let key = PrivateKeyDer::from_pem_slice(key)
            .ok()
            .context("found no unencrypted PEM private key")?;
        match CertifiedKey::from_der(chain, key, &provider()) {
            Err(rustls::Error::InconsistentKeys(_)) => {
                anyhow::bail!("the key does not belong to the certificate")
            }
            key => Ok(Self { key: key?, expiry }),
        }
    }
}

fn expiry(certificate: &CertificateDer<'_>) -> anyhow::Result<Timestamp> {
    let (_, parsed) =
        x509_parser::parse_x509_certificate(certificate).context("the certificate is damaged")?;
    // The year 9999, which stands for "never", ends after the last `Timestamp`.
    Ok(Timestamp::from_second(parsed.validity().not_after.timestamp()).unwrap_or(Timestamp::MAX))
}

/// What new connections are served, shared between the listener and whoever renews it.
#[derive(Debug, Default)]
pub(super) struct Certificates(Mutex<Current>);

#[derive(Debug, Default)]
struct Current {
    key: Option<Arc<CertifiedKey>>,
    status: Status,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Status {
    /// Whether everything has been in order at least once.
    pub established: bool,
    pub trouble: Option<String>,
    pub serving_expiry: Option<Timestamp>,
    pub ca_expiry: Option<Timestamp>,
}

impl Certificates {
    pub fn serve(&self, Identity { key, expiry }: Identity) {
        let mut current = self.current();
        if current
            .key
            .as_ref()
            .is_none_or(|served| served.cert != key.cert)
        {
            tracing::info!(%expiry, "serving a new certificate");
            current.key = Some(Arc::new(key));
            current.status.serving_expiry = Some(expiry);
        }
    }

    pub fn status(&self) -> Status {
        self.current().status.clone()
    }

    /// Notes how an attempt to bring the certificate up to date went, and logs a trouble once.
    fn report(&self, result: anyhow::Result<()>) {
        let trouble = result.err().map(|error| crate::client::one_line(&error));
        let status = &mut self.current().status;
        match &trouble {
            Some(why) if trouble != status.trouble => {
                tracing::warn!(why, "cannot bring the certificate up to date")
            }
            None if status.trouble.is_some() => {
                tracing::info!("the certificate is up to date again")
            }
            _ => {}
        }
        status.established |= trouble.is_none();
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
