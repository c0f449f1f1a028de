//! The certificate being served, and the two places it can come from.

mod files;
mod keeper;
mod material;
mod named;
mod served;

use std::sync::Arc;

pub(crate) use files::PemFiles;
pub(crate) use keeper::Installation;
pub(super) use served::{Certificates, Identity, Status, provider};

/// Where the serving certificate comes from.
pub(crate) enum Source {
    /// Someone else renews it.
    Files(PemFiles),
    /// The replicas make and renew it, and share it in a Secret.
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
                tokio::spawn(keeper::Keeper::new(&client, installation, &certificates).run());
            }
        }
        Ok(certificates)
    }
}
