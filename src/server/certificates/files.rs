//! A certificate that someone else renews.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;

use super::served::{Certificates, Identity};
use crate::sources::decoded;

/// The files are polled, because a mounted Secret changes by a symlink swap that inotify misses.
const POLL_INTERVAL: Duration = Duration::from_secs(2);

/// The files that `--tls-cert` and `--tls-key` name.
pub(crate) struct PemFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl PemFiles {
    pub(super) async fn load(&self, certificates: &Certificates) -> anyhow::Result<()> {
        let chain = read(&self.certificate, "--tls-cert").await?;
        let key = read(&self.key, "--tls-key").await?;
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
    let mut text = Vec::new();
    decoded(bytes.as_slice()).read_to_end(&mut text)?;
    Ok(text)
}
