//! A certificate that someone else renews.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;

use super::{Certificates, Identity};

/// The files are read again and again, because a mounted Secret changes by a symlink swap that inotify on them misses.
const POLL_INTERVAL: Duration = Duration::from_secs(2);

pub(crate) struct PemFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl PemFiles {
    pub(super) async fn load(&self, certificates: &Certificates) -> anyhow::Result<()> {
        let (chain, key) = (
            read(&self.certificate, "--tls-cert").await?,
            read(&self.key, "--tls-key").await?,
        );
        let identity = Identity::from_pem(&chain, &key).with_context(|| {
            format!(
                "cannot use --tls-cert {} with --tls-key {}",
                self.certificate.display(),
                self.key.display()
            )
        })?;
        certificates.serve(identity);
        Ok(())
    }

    /// A pair that is half written or does not match leaves the last good one in place.
    pub(super) async fn follow(self, certificates: Arc<Certificates>) {
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            certificates.report(self.load(&certificates).await);
        }
    }
}

async fn read(path: &Path, flag: &str) -> anyhow::Result<Vec<u8>> {
    let bytes = tokio::fs::read(path)
        .await
        .with_context(|| format!("cannot read {flag} {}", path.display()))?;
    Ok(bytes
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(&bytes)
        .to_vec())
}
